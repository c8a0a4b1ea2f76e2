#include "device.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

device nnport_cl;

/* ---- Failures. ---- */

int nnport_cl_fail(nnport_status *st, int code, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(st->why, sizeof st->why, reason, arguments);
    va_end(arguments);
    return st->code = code;
}

/* The errors of the functions that this driver calls. */
#define NAMED(error) [-CL_##error] = "CL_" #error
// clang-format off
static const char *const error_names[] = {
    NAMED(DEVICE_NOT_FOUND), NAMED(DEVICE_NOT_AVAILABLE), NAMED(COMPILER_NOT_AVAILABLE),
    NAMED(MEM_OBJECT_ALLOCATION_FAILURE), NAMED(OUT_OF_RESOURCES), NAMED(OUT_OF_HOST_MEMORY),
    NAMED(PROFILING_INFO_NOT_AVAILABLE), NAMED(BUILD_PROGRAM_FAILURE), NAMED(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(INVALID_VALUE), NAMED(INVALID_PLATFORM), NAMED(INVALID_DEVICE), NAMED(INVALID_CONTEXT),
    NAMED(INVALID_QUEUE_PROPERTIES), NAMED(INVALID_COMMAND_QUEUE), NAMED(INVALID_MEM_OBJECT), NAMED(INVALID_BINARY),
    NAMED(INVALID_BUILD_OPTIONS), NAMED(INVALID_PROGRAM), NAMED(INVALID_PROGRAM_EXECUTABLE), NAMED(INVALID_KERNEL_NAME),
    NAMED(INVALID_KERNEL), NAMED(INVALID_ARG_VALUE), NAMED(INVALID_ARG_SIZE), NAMED(INVALID_KERNEL_ARGS),
    NAMED(INVALID_WORK_GROUP_SIZE), NAMED(INVALID_WORK_ITEM_SIZE), NAMED(INVALID_EVENT), NAMED(INVALID_OPERATION),
    NAMED(INVALID_BUFFER_SIZE), NAMED(INVALID_GLOBAL_WORK_SIZE),
};
// clang-format on

static int code_of(cl_int error) {
    switch (error) {
    case CL_OUT_OF_HOST_MEMORY: return ANEURALNETWORKS_OUT_OF_MEMORY;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES: return ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT;
    case CL_DEVICE_NOT_AVAILABLE: return ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    default: return ANEURALNETWORKS_OP_FAILED;
    }
}

int nnport_cl_check(cl_int error, const char *function, nnport_status *st) {
    if (error == CL_SUCCESS) return 0;
    const size_t row = -(int64_t)error;
    const char *name = row < sizeof error_names / sizeof *error_names ? error_names[row] : NULL;
    return nnport_cl_fail(st, code_of(error), "%s failed with %s (%d)", function,
                          name ? name : "an error", error);
}

int nnport_cl_check_process(nnport_status *st) {
    if (!nnport_cl.forked) return 0;
    return nnport_cl_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                          "OpenCL was opened before a fork, and works only in the parent");
}

uint64_t nnport_cl_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int nnport_cl_check_deadline(uint64_t deadline_ns, nnport_status *st) {
    if (!deadline_ns || nnport_cl_now() < deadline_ns) return 0;
    return nnport_cl_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, "the deadline has passed");
}

/* ---- Choosing and opening. ---- */

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 32 };

typedef struct {
    cl_platform_id platform;
    cl_device_id id;
    cl_device_type type;
    char name[256], version[256];
} candidate;

#define ASK(id, what, answer) CL(clGetDeviceInfo, id, CL_##what, sizeof(answer), &(answer), NULL)

static int examine(candidate *c, nnport_status *st) {
    TRY(ASK(c->id, DEVICE_TYPE, c->type));
    TRY(ASK(c->id, DEVICE_NAME, c->name));
    return ASK(c->id, DEVICE_VERSION, c->version);
}

/* The devices of OpenCL 1.2 or later. A platform or a device that does not answer is left out. */
static int list_devices(candidate *list) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count;
    int count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count)) return 0;
    for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS; i++) {
        cl_device_id ids[MOST_DEVICES];
        cl_uint id_count;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &id_count))
            continue;
        for (cl_uint j = 0; j < id_count && count < MOST_DEVICES && j < MOST_DEVICES; j++) {
            list[count] = (candidate){platforms[i], ids[j]};
            count += !examine(&list[count], &(nnport_status){0}) &&
                     strverscmp(list[count].version, "OpenCL 1.2") >= 0;
        }
    }
    return count;
}

/* `wanted` is a position in the list, or part of a name. Gives -1 if it is neither. */
static int choose(const candidate *list, int count, const char *wanted) {
    char *end;
    const long position = strtol(wanted, &end, 10);
    if (*wanted && !*end && position >= 0 && position < count) return (int)position;
    for (int i = 0; i < count; i++)
        if (*wanted ? (*end || end - wanted > 2) && strcasestr(list[i].name, wanted)
                    : list[i].type & CL_DEVICE_TYPE_GPU)
            return i;
    return *wanted ? -1 : 0;
}

static int refuse_choice(const candidate *list, int count, const char *wanted, nnport_status *st) {
    nnport_cl_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                   "NNPORT_OPENCL_DEVICE is \"%.64s\", but the devices are", wanted);
    for (int i = 0; i < count; i++) {
        const size_t used = strlen(st->why);
        snprintf(st->why + used, sizeof st->why - used, "%s %d (%s)", i ? "," : "", i,
                 list[i].name);
    }
    return st->code;
}

static int read_limits(device *d, nnport_status *st) {
    size_t group, items[16];
    cl_device_fp_config floats;
    TRY(ASK(d->id, DEVICE_MAX_COMPUTE_UNITS, d->compute_units));
    TRY(ASK(d->id, DEVICE_LOCAL_MEM_SIZE, d->local_bytes));
    TRY(ASK(d->id, DEVICE_MAX_MEM_ALLOC_SIZE, d->largest_buffer));
    TRY(ASK(d->id, DEVICE_MAX_WORK_GROUP_SIZE, group));
    TRY(ASK(d->id, DEVICE_MAX_WORK_ITEM_SIZES, items));
    TRY(ASK(d->id, DEVICE_SINGLE_FP_CONFIG, floats));
    d->exact_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    if (items[0] < group) group = items[0];
    d->side = group >= 64 ? 8 : group >= 16 ? 4 : 2;
    if (group >= 4) return 0;
    return nnport_cl_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                          "work-groups must hold 4 items, but hold %zu", group);
}

static int open_device(device *d, const candidate *c, nnport_status *st) {
    char driver[256];
    cl_int error;
    d->id = c->id;
    d->type = c->type;
    TRY(read_limits(d, st));
    TRY(ASK(d->id, DRIVER_VERSION, driver));
    snprintf(d->version, sizeof d->version,
             NNPORT_VERSION "-" KERNELS_DIGEST "/%d on %.150s, %.150s, driver %.150s",
             d->side * d->side, c->name, c->version, driver);
    snprintf(d->description, sizeof d->description, "OpenCL kernels on %s%s", c->name,
             c->type & CL_DEVICE_TYPE_CPU ? ", which is the CPU" : "");
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)c->platform, 0};
    d->context = clCreateContext(properties, 1, &d->id, NULL, NULL, &error);
    TRY(nnport_cl_check(error, "clCreateContext", st));
    d->transfers = clCreateCommandQueue(d->context, d->id, 0, &error);
    if (error) clReleaseContext(d->context);
    return nnport_cl_check(error, "clCreateCommandQueue", st);
}

static void note_fork(void) { nnport_cl.forked = true; }

int nnport_cl_open(const nnport_host *host, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    if (nnport_cl.transfers) return 0;
    if (pthread_atfork(NULL, NULL, note_fork)) return out_of_memory(st);
    candidate list[MOST_DEVICES];
    const int count = list_devices(list);
    if (!count)
        return nnport_cl_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                              "there is no device of OpenCL 1.2 or later");
    const char *wanted = getenv("NNPORT_OPENCL_DEVICE");
    if (!wanted) wanted = "";
    const int chosen = choose(list, count, wanted);
    nnport_cl.host = host;
    return chosen < 0 ? refuse_choice(list, count, wanted, st)
                      : open_device(&nnport_cl, &list[chosen], st);
}

int nnport_cl_allocate(size_t length, const void *data, cl_mem *memory, nnport_status *st) {
    if (length > nnport_cl.largest_buffer)
        return nnport_cl_fail(
            st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT,
            "a buffer of %zu bytes is needed, but the device's largest has %" PRIu64, length,
            (uint64_t)nnport_cl.largest_buffer);
    cl_int error;
    const bool filled = data && length; /* OpenCL has no empty buffers */
    *memory = clCreateBuffer(nnport_cl.context,
                             filled ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE,
                             length ? length : 1, filled ? (void *)data : NULL, &error);
    return nnport_cl_check(error, "clCreateBuffer", st);
}
