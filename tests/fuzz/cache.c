/* Changes a file of the compilation cache, mends its length and checksum if the input says so, and
 * compiles with it. That must succeed and run, and a file that was refused must be rebuilt. The
 * example driver reads the bytes past the checksum. The OpenCL driver's reader of its own gets the
 * input as it is. */
#define XXH_INLINE_ALL
#include <fcntl.h>
#include <glob.h>
#include <nnport/nnport.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/arith.h"
#include "fuzz.h"
#include "tape.h"

#ifdef WITH_OPENCL
#include "programs.h"

static XXH64_hash_t binaries_read;

/* No program is ever made, so the driver keeps nothing from one input to the next. */
cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices,
                                     const cl_device_id *device_list, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *binary_status,
                                     cl_int *errcode_ret) {
    (void)context, (void)num_devices, (void)device_list, (void)binary_status;
    binaries_read ^= XXH3_64bits(*binaries, *lengths);
    *errcode_ret = **binaries == 0xff ? CL_INVALID_BINARY : CL_SUCCESS;
    return NULL;
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program, void *),
                      void *user_data) {
    (void)program, (void)num_devices, (void)device_list, (void)options, (void)pfn_notify,
        (void)user_data;
    return CL_SUCCESS;
}

static void discard(nnport_log_level level, const char *message) { (void)level, (void)message; }

static void load_programs(const uint8_t *data, size_t size) {
    static const nnport_host host = {sizeof host, discard};
    nnport_status st = {0};
    nnport_cl.host = &host;
    REQUIRE(!nnport_cl_load_programs(data, size, &st) || st.why[0]);
}
#else
static void load_programs(const uint8_t *data, size_t size) { (void)data, (void)size; }
#endif

#define OK(call) REQUIRE(!ANeuralNetworks##call)

/* As src/runtime/cache.c writes it. */
typedef struct {
    XXH128_hash_t contents, checksum;
    uint64_t length;
    uint8_t saved[256];
} cache_file;

enum { HEADER = offsetof(cache_file, saved), LENGTH = 4, OPERATIONS = 3 };
enum { MEND_LENGTH = 1, MEND_CHECKSUM = 2, RESIZE = 4 };

static char folder[] = "/tmp/nnport-fuzz-XXXXXX", path[256];
static ANeuralNetworksModel *model;
static ANeuralNetworksDevice *example;
static cache_file genuine;
static size_t genuine_size;

/* Adds x to itself, and to each sum in turn. */
static void build_model(void) {
    const ANeuralNetworksOperandType floats = {ANEURALNETWORKS_TENSOR_FLOAT32, 1,
                                               (uint32_t[]){LENGTH}};
    OK(Model_create(&model));
    OK(Model_addOperand(model, &(ANeuralNetworksOperandType){ANEURALNETWORKS_INT32}));
    OK(Model_setOperandValue(model, 0, &(int32_t){ANEURALNETWORKS_FUSED_NONE}, 4));
    OK(Model_addOperand(model, &floats));
    for (uint32_t sum = 2; sum < 2 + OPERATIONS; sum++) {
        OK(Model_addOperand(model, &floats));
        OK(Model_addOperation(model, ANEURALNETWORKS_ADD, 3, (uint32_t[]){1, sum - 1, 0}, 1, &sum));
    }
    OK(Model_identifyInputsAndOutputs(model, 1, &(uint32_t){1}, 1, &(uint32_t){1 + OPERATIONS}));
    OK(Model_finish(model));
}

/* Returns whether the cache served. */
static bool compile_and_run(float out[LENGTH]) {
    static const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];
    static const float x[LENGTH] = {1, 2, 3, 4};
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksExecution *execution;
    nnport_report report = {sizeof report};
    OK(Compilation_createForDevices(model, (const ANeuralNetworksDevice *[]){example}, 1,
                                    &compilation));
    OK(Compilation_setCaching(compilation, folder, token));
    OK(Compilation_finish(compilation));
    OK(Execution_create(compilation, &execution));
    OK(Execution_setInput(execution, 0, NULL, x, sizeof x));
    OK(Execution_setOutput(execution, 0, NULL, out, sizeof x));
    OK(Execution_compute(execution));
    REQUIRE(!nnport_compilation_get_report(compilation, &report) &&
            report.cache_hits + report.cache_misses == 1);
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    return report.cache_hits;
}

static size_t read_file(cache_file *file) {
    const int fd = open(path, O_RDONLY);
    const ssize_t size = read(fd, file, sizeof *file);
    REQUIRE(size > HEADER && !close(fd));
    return (size_t)size;
}

/* A draft that was left behind would keep the folder from going. */
static void remove_folder(void) { REQUIRE(!unlink(path) && !rmdir(folder)); }

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    glob_t found;
    REQUIRE(mkdtemp(folder) && !nnport_register_driver(nnport_plugin()) &&
            !nnport_find_device("example", &example));
    build_model();
    compile_and_run((float[LENGTH]){0});
    snprintf(path, sizeof path, "%s/*", folder);
    REQUIRE(!glob(path, 0, NULL, &found));
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    genuine_size = read_file(&genuine);
    return atexit(remove_folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    load_programs(data, size);
    tape t = {data, size};
    cache_file file = genuine;
    const uint8_t flags = next_byte(&t);
    const size_t length = flags & RESIZE ? next_byte(&t) : genuine_size;
    for (int edits = next_byte(&t) % 8; edits--;) {
        const size_t at = next_byte(&t);
        next_bytes(&t, (char *)&file + at, sizeof file - at);
    }
    if (flags & MEND_LENGTH) file.length = length - HEADER;
    if (flags & MEND_CHECKSUM && length >= HEADER)
        file.checksum = XXH3_128bits(file.saved, length - HEADER);
    const int fd = open(path, O_WRONLY);
    REQUIRE(write(fd, &file, length) == (ssize_t)length && !ftruncate(fd, (off_t)length) &&
            !close(fd));

    float out[LENGTH];
    const bool intact = length == genuine_size && !memcmp(&file, &genuine, length),
               hit = compile_and_run(out);
    REQUIRE(hit || !intact);
    REQUIRE(!hit || intact || flags & MEND_CHECKSUM);
    /* Forged bytes that the driver takes may give other numbers. */
    for (int i = 0; i < LENGTH && (intact || !hit); i++)
        REQUIRE(out[i] == (float)((1 + i) * (1 + OPERATIONS)));
    REQUIRE(hit || (read_file(&file) == genuine_size && !memcmp(&file, &genuine, genuine_size)));
    return 0;
}
