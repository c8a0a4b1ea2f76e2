/* The one OpenCL device of the process, and how failures are told. */
#ifndef NNPORT_OPENCL_DEVICE_H
#define NNPORT_OPENCL_DEVICE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <nnport/driver.h>

typedef struct {
    const nnport_host *host;
    cl_device_id id;
    cl_context context;
    cl_command_queue transfers; /* for the client's buffers; runs have their own queues */
    cl_device_type type;
    cl_uint compute_units;
    cl_ulong local_bytes, largest_buffer;
    bool exact_division;
    bool forked; /* this is a child of the process that opened it */
    int side;    /* work-groups have at most side * side items: 2, 4 or 8 */
    char version[512], description[384];
} device;

/* Constant once it is open, but for a fork. */
extern device nnport_cl;

/* Opens the device that NNPORT_OPENCL_DEVICE names; by default the first GPU, or else the first
 * of any kind. */
int nnport_cl_open(const nnport_host *host, nnport_status *st);

/* Fills the status, and returns the code. */
int nnport_cl_fail(nnport_status *st, int code, const char *reason, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for the result of an OpenCL function; 0 for success. */
int nnport_cl_check(cl_int error, const char *function, nnport_status *st);
/* Fails in a child of fork, which has none of the implementation's threads and would wait for
 * them for ever. */
int nnport_cl_check_process(nnport_status *st);
/* Fails if the deadline, 0 for none, has passed. */
int nnport_cl_check_deadline(uint64_t deadline_ns, nnport_status *st);
uint64_t nnport_cl_now(void);

/* `data` is NULL, or what a read-only buffer is to hold. */
int nnport_cl_allocate(size_t length, const void *data, cl_mem *memory, nnport_status *st);

static inline int out_of_memory(nnport_status *st) {
    nnport_cl_fail(st, ANEURALNETWORKS_OUT_OF_MEMORY, "out of host memory");
    return ANEURALNETWORKS_OUT_OF_MEMORY;
}

#define TRY(call)                    \
    do {                             \
        const int failure = (call);  \
        if (failure) return failure; \
    } while (0)
#define CL(function, ...) nnport_cl_check(function(__VA_ARGS__), #function, st)

#endif
