/* opencl [MODEL.tflite]...: races nnport-opencl's float32 matrix product against CLBlast's on the
 * same device, and times each model there.
 *
 * A time is the median of whole calls, from queueing to the end of the wait, with the matrices
 * already on the device. CLBlast gets the faster of its two layouts for the second matrix. The exit
 * status is 1 if the products differ. */
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <nnport/nnport.h>
#include <nnport/tflite.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "cli/timing.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 200, RUNS_NS = 300000000 };

typedef struct {
    uint32_t rows, columns, depth;
} sizes;

/* Squares; layers of ResNet-50, MobileNet and MiniLM; and a classifier. */
static const sizes products[] = {{256, 256, 256}, {512, 512, 512},  {1024, 1024, 1024},
                                 {3136, 64, 576}, {196, 1024, 256}, {49, 512, 4608},
                                 {12544, 96, 16}, {128, 1536, 384}, {1, 1000, 2048}};

static ANeuralNetworksDevice *device;
static cl_context context;
static cl_command_queue queue;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "opencl: %s\n", what);
    exit(2);
}

static void check(int result) { require(!result, nnport_last_error()); }

static double median_ms(void (*run)(void *), void *job) {
    double times[MOST_RUNS];
    size_t count = 0;
    run(job);
    for (const uint64_t end = now_ns() + RUNS_NS;
         count < LEAST_RUNS || (count < MOST_RUNS && now_ns() < end);) {
        const uint64_t start = now_ns();
        run(job);
        times[count++] = (double)(now_ns() - start) * 1e-6;
    }
    return quantile(times, count, 0.5);
}

/* Small integers, whose products both sides must sum exactly. */
static float *new_matrix(size_t count) {
    float *values = malloc(count * sizeof *values);
    require(values, "out of memory");
    for (size_t i = 0; i < count; i++) values[i] = (float)(lrand48() % 9 - 4);
    return values;
}

/* ---- CLBlast. ---- */

/* On the device that the driver's description names. */
static void open_queue(const char *description) {
    cl_platform_id platforms[16];
    cl_device_id ids[16];
    cl_uint platform_count = 0, count;
    clGetPlatformIDs(COUNT_OF(platforms), platforms, &platform_count);
    for (cl_uint i = 0; i < MIN(platform_count, COUNT_OF(platforms)); i++) {
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, COUNT_OF(ids), ids, &count)) continue;
        for (cl_uint j = 0; j < MIN(count, COUNT_OF(ids)) && !queue; j++) {
            char name[256];
            if (clGetDeviceInfo(ids[j], CL_DEVICE_NAME, sizeof name, name, NULL) ||
                !strstr(description, name))
                continue;
            context = clCreateContext(NULL, 1, &ids[j], NULL, NULL, NULL);
            queue = clCreateCommandQueue(context, ids[j], 0, NULL);
        }
    }
    require(queue, "cannot open the driver's device for CLBlast");
}

typedef struct {
    sizes s;
    CLBlastTranspose layout;
    cl_mem x, w, y;
} gemm;

static void run_clblast(void *job) {
    const gemm *g = job;
    const size_t w_step = g->layout == CLBlastTransposeYes ? g->s.depth : g->s.columns;
    require(!CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, g->layout, g->s.rows,
                          g->s.columns, g->s.depth, 1, g->x, 0, g->s.depth, g->w, 0, w_step, 0,
                          g->y, 0, g->s.columns, &queue, NULL) &&
                !clFinish(queue),
            "CLBlastSgemm failed");
}

static cl_mem upload(float *values, size_t count) {
    cl_mem memory =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
    require(memory, "clCreateBuffer failed");
    return memory;
}

static double time_clblast(sizes s, float *x, float *w, float *y) {
    gemm g = {s, CLBlastTransposeNo, upload(x, s.rows * s.depth), upload(w, s.columns * s.depth),
              upload(y, s.rows * s.columns)};
    const double plain = median_ms(run_clblast, &g);
    g.layout = CLBlastTransposeYes;
    const double transposed = median_ms(run_clblast, &g);
    require(!clEnqueueReadBuffer(queue, g.y, CL_TRUE, 0, s.rows * s.columns * sizeof *y, y, 0, NULL,
                                 NULL),
            "clEnqueueReadBuffer failed");
    clReleaseMemObject(g.x);
    clReleaseMemObject(g.w);
    clReleaseMemObject(g.y);
    return MIN(plain, transposed);
}

/* ---- nnport. ---- */

static ANeuralNetworksCompilation *compile_product(sizes s, const float *w) {
    const uint32_t dims[][2] = {{s.rows, s.depth}, {s.columns, s.depth}, {s.rows, s.columns}};
    const uint32_t inputs[] = {0, 1, 3, 4}, output = 2;
    ANeuralNetworksModel *model;
    ANeuralNetworksCompilation *compilation;
    check(ANeuralNetworksModel_create(&model));
    for (size_t i = 0; i < COUNT_OF(dims); i++)
        check(ANeuralNetworksModel_addOperand(
            model, &(ANeuralNetworksOperandType){ANEURALNETWORKS_TENSOR_FLOAT32, 2, dims[i]}));
    for (int32_t i = 3; i <= 4; i++) {
        check(ANeuralNetworksModel_addOperand(model,
                                              &(ANeuralNetworksOperandType){ANEURALNETWORKS_BOOL}));
        check(ANeuralNetworksModel_setOperandValue(model, i, &(uint8_t){i == 4}, 1));
    }
    check(ANeuralNetworksModel_setOperandValue(model, 1, w, s.columns * s.depth * sizeof *w));
    check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_BATCH_MATMUL, COUNT_OF(inputs),
                                            inputs, 1, &output));
    check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, &output));
    check(ANeuralNetworksModel_finish(model));
    check(ANeuralNetworksCompilation_createForDevices(
        model, (const ANeuralNetworksDevice *[]){device}, 1, &compilation));
    check(ANeuralNetworksCompilation_finish(compilation));
    ANeuralNetworksModel_free(model);
    return compilation;
}

static ANeuralNetworksMemory *device_memory(const ANeuralNetworksCompilation *compilation,
                                            bool is_input) {
    ANeuralNetworksMemoryDesc *description;
    ANeuralNetworksMemory *memory;
    check(ANeuralNetworksMemoryDesc_create(&description));
    check((is_input ? ANeuralNetworksMemoryDesc_addInputRole
                    : ANeuralNetworksMemoryDesc_addOutputRole)(description, compilation, 0, 1));
    check(ANeuralNetworksMemoryDesc_finish(description));
    check(ANeuralNetworksMemory_createFromDesc(description, &memory));
    ANeuralNetworksMemoryDesc_free(description);
    return memory;
}

/* Between host memory and a device's, which the API only does through a file. */
static void exchange(ANeuralNetworksMemory *memory, float *values, size_t count, bool to_device) {
    const size_t length = count * sizeof *values;
    FILE *file = tmpfile();
    ANeuralNetworksMemory *mapped;
    require(file && fwrite(values, length, 1, file) && !fflush(file),
            "cannot write a temporary file");
    check(ANeuralNetworksMemory_createFromFd(length, PROT_READ | PROT_WRITE, fileno(file), 0,
                                             &mapped));
    check(to_device ? ANeuralNetworksMemory_copy(mapped, memory)
                    : ANeuralNetworksMemory_copy(memory, mapped));
    require(pread(fileno(file), values, length, 0) == (ssize_t)length,
            "cannot read a temporary file");
    ANeuralNetworksMemory_free(mapped);
    fclose(file);
}

static void run_execution(void *execution) { check(ANeuralNetworksExecution_compute(execution)); }

static double time_nnport(sizes s, float *x, float *w, float *y) {
    ANeuralNetworksCompilation *compilation = compile_product(s, w);
    ANeuralNetworksMemory *input = device_memory(compilation, true),
                          *output = device_memory(compilation, false);
    ANeuralNetworksExecution *execution;
    exchange(input, x, s.rows * s.depth, true);
    check(ANeuralNetworksExecution_create(compilation, &execution));
    check(ANeuralNetworksExecution_setReusable(execution, true));
    check(ANeuralNetworksExecution_setInputFromMemory(execution, 0, NULL, input, 0, 0));
    check(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, output, 0, 0));
    const double ms = median_ms(run_execution, execution);
    exchange(output, y, s.rows * s.columns, false);
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksMemory_free(input);
    ANeuralNetworksMemory_free(output);
    ANeuralNetworksCompilation_free(compilation);
    return ms;
}

/* ---- The tables. ---- */

static bool race(sizes s) {
    const size_t outputs = s.rows * s.columns;
    float *x = new_matrix(s.rows * s.depth), *w = new_matrix(s.columns * s.depth);
    float *ours = new_matrix(outputs), *theirs = new_matrix(outputs);
    const double nnport = time_nnport(s, x, w, ours), clblast = time_clblast(s, x, w, theirs);
    const double operations = 2e-6 * (double)outputs * s.depth;
    bool same = true;
    for (size_t i = 0; i < outputs; i++) same &= ours[i] == theirs[i];
    printf("| %u x %u x %u | %.1f | %.1f | %.2f%s |\n", s.rows, s.columns, s.depth,
           operations / nnport, operations / clblast, clblast / nnport,
           same ? "" : ", but the results differ");
    free(x);
    free(w);
    free(ours);
    free(theirs);
    return same;
}

static void run_model(void *runner) { check(nnport_runner_run(runner)); }

/* On inputs of zeros, which are valid indices too: no kernel's time depends on its data. */
static void time_model(const char *path) {
    nnport_runner *runner;
    const uint64_t start = now_ns();
    check(nnport_runner_open(
        path, &(nnport_runner_options){sizeof(nnport_runner_options), .device = "nnport-opencl"},
        &runner));
    const double opening = (double)(now_ns() - start) * 1e-6;
    printf("| %s | %.0f | %.2f |\n", basename(path), opening, median_ms(run_model, runner));
    nnport_runner_close(runner);
}

int main(int count, char **arguments) {
    const nnport_device_info *info;
    setlinebuf(stdout);
    check(nnport_find_device("nnport-opencl", &device));
    check(nnport_device_get_info(device, &info));
    open_queue(info->description);
    printf("%s\n%s\n\n", info->description, info->version);
    puts("| Rows x columns x depth | nnport, GFLOP/s | CLBlast, GFLOP/s | Ratio "
         "|\n|---|---|---|---|");
    bool same = true;
    for (size_t i = 0; i < COUNT_OF(products); i++) same &= race(products[i]);
    if (count > 1) puts("\n| Model | Opening, ms | Run, ms |\n|---|---|---|");
    for (int i = 1; i < count; i++) time_model(arguments[i]);
    return !same;
}
