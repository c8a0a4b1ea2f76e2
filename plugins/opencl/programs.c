#include "programs.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sources.inc"

#define KERNEL_ROW(name, family, parameters) {#name, family##_FAMILY, sizeof(parameters)},
const kernel_row nnport_cl_kernels[] = {KERNELS(KERNEL_ROW)};

static const struct {
    const char *name, *prelude, *text;
} families[] = {
    [MAP_FAMILY] = {"map", "\n", map_cl},
    [LANES_FAMILY] = {"lanes", "\n", lanes_cl},
    [WINDOW_FAMILY] = {"window", "\n", window_cl},
    [PRODUCT_FAMILY] = {"product", epilogue_cl, product_cl},
    [DEPTHWISE_FAMILY] = {"depthwise", epilogue_cl, depthwise_cl},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cl_program programs[PROGRAM_COUNT];
static _Atomic size_t group_limits[PROGRAM_COUNT]; /* 0 until asked for */

/* The reason gets as much of the build log as fits, and the host's log all of it. */
static void add_build_log(cl_program program, nnport_status *st) {
    size_t length;
    if (clGetProgramBuildInfo(program, nnport_cl.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &length))
        return;
    char *text = calloc(length + 1, 1);
    if (text &&
        !clGetProgramBuildInfo(program, nnport_cl.id, CL_PROGRAM_BUILD_LOG, length, text, NULL)) {
        const size_t used = strlen(st->why);
        snprintf(st->why + used, sizeof st->why - used, ": %s", text);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            nnport_cl.host->log(NNPORT_LOG_ERROR, line);
    }
    free(text);
}

/* Builds a new program, which is kept if that succeeds and released otherwise. */
static int build(uint32_t number, cl_program program, const char *origin, nnport_status *st) {
    const uint32_t variant = number % VARIANT_COUNT;
    const uint64_t start = nnport_cl_now();
    char options[160], text[256];
    snprintf(options, sizeof options,
             "-cl-std=CL1.2 -w -DSIDE=%d -DSPAN=%d -DINPUT_TYPE=%u -DWEIGHTS_TYPE=%u%s",
             side_of(number), span_of(variant), variant & 3, variant >> 2 & 3,
             nnport_cl.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    const char *name = families[family_of(number)].name;
    snprintf(text, sizeof text, "clBuildProgram of %s.cl", name);
    const int rc =
        nnport_cl_check(clBuildProgram(program, 1, &nnport_cl.id, options, NULL, NULL), text, st);
    if (rc) {
        add_build_log(program, st);
        clReleaseProgram(program);
        return rc;
    }
    programs[number] = program;
    snprintf(text, sizeof text, "nnport-opencl: built %s.cl, variant %u, from %s in %.0f ms", name,
             variant, origin, (double)(nnport_cl_now() - start) * 1e-6);
    nnport_cl.host->log(NNPORT_LOG_INFO, text);
    return 0;
}

static int compile(uint32_t number, nnport_status *st) {
    const family f = family_of(number);
    const char *texts[] = {parameters_h, tensor_cl, families[f].prelude, families[f].text};
    cl_int error;
    cl_program program = clCreateProgramWithSource(nnport_cl.context, sizeof texts / sizeof *texts,
                                                   texts, NULL, &error);
    TRY(nnport_cl_check(error, "clCreateProgramWithSource", st));
    return build(number, program, "source", st);
}

int nnport_cl_program(uint32_t number, cl_program *program, nnport_status *st) {
    pthread_mutex_lock(&lock);
    const int rc = programs[number] ? 0 : compile(number, st);
    *program = programs[number];
    pthread_mutex_unlock(&lock);
    return rc;
}

static int lower_to_kernel_limit(cl_program program, const char *name, size_t *limit,
                                 nnport_status *st) {
    cl_int error;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    TRY(nnport_cl_check(error, "clCreateKernel", st));
    size_t own;
    const int rc = CL(clGetKernelWorkGroupInfo, kernel, nnport_cl.id, CL_KERNEL_WORK_GROUP_SIZE,
                      sizeof own, &own, NULL);
    clReleaseKernel(kernel);
    if (!rc && own < *limit) *limit = own;
    return rc;
}

int nnport_cl_group_limit(uint32_t number, size_t *limit, nnport_status *st) {
    *limit = group_limits[number];
    if (*limit) return 0;
    cl_program program;
    TRY(nnport_cl_program(number, &program, st));
    *limit = SIZE_MAX;
    for (size_t i = 0; i < sizeof nnport_cl_kernels / sizeof *nnport_cl_kernels; i++)
        if (nnport_cl_kernels[i].family == family_of(number))
            TRY(lower_to_kernel_limit(program, nnport_cl_kernels[i].name, limit, st));
    group_limits[number] = *limit;
    return 0;
}

/* ---- Binaries. ---- */

/* Saved bytes are one size_t for each program, its length or 0, and then the binaries
 * in that order. */

static int copy_binaries(const size_t *lengths, unsigned char *to, nnport_status *st) {
    for (uint32_t i = 0; i < PROGRAM_COUNT; to += lengths[i++])
        if (lengths[i])
            TRY(CL(clGetProgramInfo, programs[i], CL_PROGRAM_BINARIES, sizeof to, &to, NULL));
    return 0;
}

static int save(const bool *used, void **data, size_t *length, nnport_status *st) {
    size_t lengths[PROGRAM_COUNT] = {0}, total = sizeof lengths;
    for (uint32_t i = 0; i < PROGRAM_COUNT; total += lengths[i++])
        if (used[i])
            TRY(CL(clGetProgramInfo, programs[i], CL_PROGRAM_BINARY_SIZES, sizeof *lengths,
                   &lengths[i], NULL));
    unsigned char *bytes = nnport_cl.host->allocate(total);
    if (!bytes) return out_of_memory(st);
    memcpy(bytes, lengths, sizeof lengths);
    const int rc = copy_binaries(lengths, bytes + sizeof lengths, st);
    if (rc)
        nnport_cl.host->deallocate(bytes);
    else {
        *data = bytes;
        *length = total;
    }
    return rc;
}

static int load(const unsigned char *bytes, size_t length, nnport_status *st) {
    size_t lengths[PROGRAM_COUNT], at = sizeof lengths;
    if (length < at)
        return nnport_cl_fail(st, ANEURALNETWORKS_BAD_DATA,
                              "the saved programs have no whole table");
    memcpy(lengths, bytes, sizeof lengths);
    for (uint32_t i = 0; i < PROGRAM_COUNT; at += lengths[i++]) {
        if (lengths[i] > length - at)
            return nnport_cl_fail(st, ANEURALNETWORKS_BAD_DATA,
                                  "saved program %u has %zu of its %zu bytes", i, length - at,
                                  lengths[i]);
        if (!lengths[i] || programs[i]) continue;
        const unsigned char *binary = bytes + at;
        cl_int error;
        cl_program program = clCreateProgramWithBinary(nnport_cl.context, 1, &nnport_cl.id,
                                                       &lengths[i], &binary, NULL, &error);
        TRY(nnport_cl_check(error, "clCreateProgramWithBinary", st));
        TRY(build(i, program, "a binary", st));
    }
    return 0;
}

int nnport_cl_save_programs(const bool used[PROGRAM_COUNT], void **data, size_t *length,
                            nnport_status *st) {
    pthread_mutex_lock(&lock);
    const int rc = save(used, data, length, st);
    pthread_mutex_unlock(&lock);
    return rc;
}

int nnport_cl_load_programs(const void *data, size_t length, nnport_status *st) {
    pthread_mutex_lock(&lock);
    const int rc = load(data, length, st);
    pthread_mutex_unlock(&lock);
    return rc;
}
