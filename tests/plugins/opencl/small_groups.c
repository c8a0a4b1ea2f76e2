/* Preloaded, this makes every kernel allow only GROUP_LIMIT items in a work-group, whatever the
 * device allows. */
#define CL_TARGET_OPENCL_VERSION 120
#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop
#include <dlfcn.h>
#include <stdlib.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static size_t limit(void) {
    const char *text = getenv("GROUP_LIMIT");
    return text ? strtoul(text, NULL, 10) : SIZE_MAX;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's vary
 * with its version */
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t size, void *value,
                                size_t *length) {
    const cl_int error = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, value, length);
    if (!error && value && name == CL_KERNEL_WORK_GROUP_SIZE) *(size_t *)value = limit();
    return error;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *items, const size_t *group,
                              cl_uint wait_count, const cl_event *waits, cl_event *event) {
    if (*group > limit()) return CL_INVALID_WORK_GROUP_SIZE;
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, wait_count,
                                        waits, event);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
