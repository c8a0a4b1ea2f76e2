/* nnport-opencl: the driver's entries. To prepare a graph is to turn its operations into launches
 * of a few kernels (lower/), to order those and place their tensors (schedule.c), and to build the
 * programs (programs.c). Shapes are arguments, so one program serves every model. A run is one
 * batch of enqueues and one wait (session.c). */
#include <stdlib.h>

#include "session.h"

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)context;
    TRY(nnport_cl_open(host, st));
    /* These rank the device, and are not measurements: on a CPU behind nnport-cpu, and on anything
     * else before it. */
    const bool on_cpu = nnport_cl.type & CL_DEVICE_TYPE_CPU;
    const nnport_figures figures =
        on_cpu ? (nnport_figures){0.3f, 0.3f} : (nnport_figures){0.005f, 0.005f};
    *info = (nnport_device_info){.size = sizeof *info,
                                 .flags = NNPORT_TAKES_EXTENDED | NNPORT_KEEPS_CONSTANTS,
                                 .name = "nnport-opencl",
                                 .version = nnport_cl.version,
                                 .description = nnport_cl.description,
                                 .feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8,
                                 .type = on_cpu ? ANEURALNETWORKS_DEVICE_CPU
                                         : nnport_cl.type & CL_DEVICE_TYPE_GPU
                                             ? ANEURALNETWORKS_DEVICE_GPU
                                             : ANEURALNETWORKS_DEVICE_ACCELERATOR,
                                 .float32 = figures,
                                 .float16 = figures,
                                 .quantised = figures,
                                 .other = figures,
                                 .run_ns = 50000,
                                 .byte_ns = 0.2f};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context;
    TRY(nnport_cl_check_process(st));
    for (uint32_t i = 0; i < graph->operation_count; i++)
        nnport_cl_judge(graph, &graph->operations[i], &verdicts[i]);
    return 0;
}

/* ---- Preparing. ---- */

static void release(void *prepared) {
    if (nnport_cl.forked) return;
    plan *p = prepared;
    nnport_cl_free_sessions(p);
    for (uint32_t i = 0; i < p->step_count; i++) {
        if (p->steps[i].formats_memory) clReleaseMemObject(p->steps[i].formats_memory);
        if (p->steps[i].parameters_memory) clReleaseMemObject(p->steps[i].parameters_memory);
    }
    for (uint32_t i = 0; i < p->buffer_count; i++) {
        if (p->buffers[i].memory) clReleaseMemObject(p->buffers[i].memory);
        if (p->buffers[i].owned) free((void *)p->buffers[i].data);
    }
    pthread_mutex_destroy(&p->lock);
    free(p->buffers);
    free(p->steps);
    free(p);
}

static int by_data(const void *first, const void *second) {
    const buffer *a = first, *b = second;
    if (a->data != b->data) return (uintptr_t)a->data < (uintptr_t)b->data ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Takes over the weights that a plan for other shapes has uploaded. */
static int share_constants(plan *p, const plan *earlier, nnport_status *st) {
    buffer *known = calloc(earlier->buffer_count, sizeof *known);
    if (!known) return out_of_memory(st);
    size_t count = 0;
    for (const buffer *b = earlier->buffers; b < earlier->buffers + earlier->buffer_count; b++)
        if (b->shareable && b->memory) known[count++] = *b;
    qsort(known, count, sizeof *known, by_data);
    for (buffer *b = p->buffers; b < p->buffers + p->buffer_count; b++) {
        const buffer *same = b->shareable ? bsearch(b, known, count, sizeof *known, by_data) : NULL;
        if (same && !clRetainMemObject(same->memory)) b->memory = same->memory;
    }
    free(known);
    return 0;
}

static int upload(plan *p, nnport_status *st) {
    for (step *t = p->steps; t < p->steps + p->step_count; t++) {
        TRY(nnport_cl_allocate(sizeof t->formats, &t->formats, &t->formats_memory, st));
        TRY(nnport_cl_allocate(nnport_cl_kernels[t->kernel].parameters_size, &t->loops,
                               &t->parameters_memory, st));
    }
    for (uint32_t i = 0; i < p->step_count; i++)
        for (int port = Y; port < PORTS; port++) {
            buffer *b = &p->buffers[p->steps[i].buffers[port]];
            if (!b->memory && (b->residence == CONSTANT || b->residence == FOLDED))
                TRY(nnport_cl_allocate(b->bytes, b->data, &b->memory, st));
        }
    return 0;
}

/* Not a result: a kernel cannot run in work-groups of the plan's size. */
enum { GROUPS_TOO_LARGE = -1 };

static int make_plan(plan *p, const nnport_prepare_options *options, nnport_status *st) {
    TRY(nnport_cl_lower(p, st));
    TRY(nnport_cl_schedule(p, st));
    for (uint32_t i = 0; i < PROGRAM_COUNT; i++) {
        if (!p->programs[i]) continue;
        size_t limit;
        TRY(nnport_cl_check_deadline(options->deadline_ns, st));
        TRY(nnport_cl_group_limit(i, &limit, st));
        if (limit < (size_t)p->side * p->side) return GROUPS_TOO_LARGE;
    }
    if (options->earlier) TRY(share_constants(p, options->earlier, st));
    TRY(upload(p, st));
    return nnport_cl_warm_up(p, st);
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    TRY(nnport_cl_check_process(st));
    for (int side = nnport_cl.side; side >= 2; side /= 2) {
        plan *p = malloc(sizeof *p);
        if (!p) return out_of_memory(st);
        *p = (plan){.graph = graph, .side = side, .lock = PTHREAD_MUTEX_INITIALIZER};
        const int rc = make_plan(p, options, st);
        if (rc) release(p);
        *prepared = rc ? NULL : p;
        if (rc != GROUPS_TOO_LARGE) return rc;
    }
    return nnport_cl_fail(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT,
                          "a kernel cannot run in work-groups of 4 items");
}

/* ---- Caching. Only programs are worth saving: the rest of a plan takes less time to make than
 * to read. ---- */

static int save(void *prepared, void **data, size_t *length, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    return nnport_cl_save_programs(((const plan *)prepared)->programs, data, length, st);
}

static int restore(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    TRY(nnport_cl_load_programs(data, length, st));
    return prepare(context, graph, options, prepared, st);
}

/* ---- The client's buffers, each of which is a cl_mem. ---- */

static int create_buffer(void *context, size_t length, void **created, nnport_status *st) {
    (void)context;
    TRY(nnport_cl_check_process(st));
    cl_mem memory;
    TRY(nnport_cl_allocate(length, NULL, &memory, st));
    *created = memory;
    return 0;
}

static int read_buffer(void *memory, void *data, size_t length, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    return length ? CL(clEnqueueReadBuffer, nnport_cl.transfers, memory, CL_TRUE, 0, length, data,
                       0, NULL, NULL)
                  : 0;
}

/* A blocking write only promises that `data` can be reused. Other queues see it once it
 * has finished. */
static int write_buffer(void *memory, const void *data, size_t length, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    if (length)
        TRY(CL(clEnqueueWriteBuffer, nnport_cl.transfers, memory, CL_TRUE, 0, length, data, 0, NULL,
               NULL));
    return CL(clFinish, nnport_cl.transfers);
}

static void free_buffer(void *memory) {
    if (!nnport_cl.forked) clReleaseMemObject(memory);
}

const nnport_driver *nnport_plugin(void) {
    static const nnport_driver driver = {.size = sizeof driver,
                                         .version = NNPORT_DRIVER_VERSION,
                                         .describe = describe,
                                         .supports = supports,
                                         .prepare = prepare,
                                         .execute = nnport_cl_execute,
                                         .release = release,
                                         .open_session = nnport_cl_open_session,
                                         .close_session = nnport_cl_close_session,
                                         .submit = nnport_cl_submit,
                                         .create_buffer = create_buffer,
                                         .read_buffer = read_buffer,
                                         .write_buffer = write_buffer,
                                         .free_buffer = free_buffer,
                                         .save = save,
                                         .restore = restore};
    return &driver;
}
