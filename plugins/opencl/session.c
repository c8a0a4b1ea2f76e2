#include "session.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    cl_kernel kernel;
    cl_event event; /* of the last run, if that was timed */
} launch;

typedef struct {
    cl_mem own;   /* what the client's host memory is copied to or from */
    cl_mem bound; /* that, or a buffer of the client's */
} slot;

struct session {
    plan *plan;
    session *next;
    cl_command_queue queue;
    cl_mem arena;
    launch *launches;   /* one per step */
    slot *slots;        /* one per buffer, up to the report's */
    bool has_own_slots; /* whether the kernels' arguments are set to those alone */
    /* The run in hand. */
    nnport_request *request;
    uint64_t started_ns;
    report report;
    cl_event end;
    nnport_done done;
    void *user;
    nnport_status *status;
};

/* ---- Making and keeping sessions. ---- */

static void forget(cl_event *event) {
    if (*event) clReleaseEvent(*event);
    *event = NULL;
}

/* Newest kernel first: in the other order, the time that PoCL takes grows with the square of
 * their number. */
static void destroy(session *s) {
    for (uint32_t i = s->launches ? s->plan->step_count : 0; i--;) {
        forget(&s->launches[i].event);
        if (s->launches[i].kernel) clReleaseKernel(s->launches[i].kernel);
    }
    for (uint32_t i = 0; s->slots && i <= report_buffer(s->plan->graph); i++)
        if (s->slots[i].own) clReleaseMemObject(s->slots[i].own);
    forget(&s->end);
    if (s->arena) clReleaseMemObject(s->arena);
    if (s->queue) clReleaseCommandQueue(s->queue);
    free(s->launches);
    free(s->slots);
    free(s);
}

/* Sets all the kernel's arguments but those that are the run's. */
static int make_kernel(const session *s, const step *t, cl_kernel *kernel, nnport_status *st) {
    const kernel_row *row = &nnport_cl_kernels[t->kernel];
    cl_program program;
    cl_int error;
    TRY(nnport_cl_program(program_for(s->plan->side, t->kernel, t->variant), &program, st));
    *kernel = clCreateKernel(program, row->name, &error);
    TRY(nnport_cl_check(error, "clCreateKernel", st));
    for (int port = Y; port < PORTS; port++) {
        const buffer *b = &s->plan->buffers[t->buffers[port]];
        TRY(CL(clSetKernelArg, *kernel, port, sizeof(cl_mem),
               b->residence == TEMPORARY ? &s->arena : &b->memory));
    }
    TRY(CL(clSetKernelArg, *kernel, PORTS, sizeof(cl_mem), &t->formats_memory));
    return CL(clSetKernelArg, *kernel, PORTS + 1, sizeof(cl_mem), &t->parameters_memory);
}

static int furnish(session *s, uint32_t first_step, nnport_status *st) {
    const plan *p = s->plan;
    cl_int error;
    s->launches = calloc(p->step_count + 1, sizeof *s->launches);
    s->slots = calloc(report_buffer(p->graph) + 1, sizeof *s->slots);
    if (!s->launches || !s->slots) return out_of_memory(st);
    s->queue =
        clCreateCommandQueue(nnport_cl.context, nnport_cl.id, CL_QUEUE_PROFILING_ENABLE, &error);
    TRY(nnport_cl_check(error, "clCreateCommandQueue", st));
    TRY(nnport_cl_allocate(p->arena_bytes, NULL, &s->arena, st));
    for (uint32_t i = FIRST_ARGUMENT; i <= report_buffer(p->graph); i++)
        TRY(nnport_cl_allocate(p->buffers[i].bytes, NULL, &s->slots[i].own, st));
    for (uint32_t i = first_step; i < p->step_count; i++)
        TRY(make_kernel(s, &p->steps[i], &s->launches[i].kernel, st));
    return 0;
}

static int create(plan *p, uint32_t first_step, session **created, nnport_status *st) {
    session *s = calloc(1, sizeof *s);
    if (!s) return out_of_memory(st);
    s->plan = p;
    const int rc = furnish(s, first_step, st);
    if (rc) destroy(s);
    *created = rc ? NULL : s;
    return rc;
}

int nnport_cl_open_session(void *prepared, void **opened, nnport_status *st) {
    TRY(nnport_cl_check_process(st));
    plan *p = prepared;
    pthread_mutex_lock(&p->lock);
    session *s = p->idle;
    if (s) p->idle = s->next;
    pthread_mutex_unlock(&p->lock);
    if (!s) TRY(create(p, p->folded_count, &s, st));
    *opened = s;
    return 0;
}

void nnport_cl_close_session(void *opened) {
    if (nnport_cl.forked) return;
    session *s = opened;
    plan *p = s->plan;
    pthread_mutex_lock(&p->lock);
    s->next = p->idle;
    p->idle = s;
    pthread_mutex_unlock(&p->lock);
}

void nnport_cl_free_sessions(plan *p) {
    for (session *s; (s = p->idle); destroy(s)) p->idle = s->next;
}

/* ---- Queueing a run. ---- */

/* NULL for the report, and in the warm-up. */
static const nnport_argument *argument_of(const session *s, uint32_t b) {
    const nnport_graph *g = s->plan->graph;
    const uint32_t i = b - FIRST_ARGUMENT;
    if (!s->request || b == report_buffer(g)) return NULL;
    return i < g->input_count ? &s->request->inputs[i] : &s->request->outputs[i - g->input_count];
}

/* A client's buffer is set afresh each time, as an equal handle may be another buffer by now. */
static int bind_arguments(session *s, nnport_status *st) {
    const plan *p = s->plan;
    bool own = true;
    for (uint32_t i = FIRST_ARGUMENT; i <= report_buffer(p->graph); i++) {
        const nnport_argument *a = argument_of(s, i);
        s->slots[i].bound = a && a->buffer ? a->buffer : s->slots[i].own;
        own &= s->slots[i].bound == s->slots[i].own;
    }
    if (own && s->has_own_slots) return 0;
    s->has_own_slots = false;
    for (uint32_t i = p->folded_count; i < p->step_count; i++)
        for (int port = Y; port < PORTS; port++) {
            const uint32_t b = p->steps[i].buffers[port];
            if (p->buffers[b].residence == ARGUMENT)
                TRY(CL(clSetKernelArg, s->launches[i].kernel, port, sizeof(cl_mem),
                       &s->slots[b].bound));
        }
    s->has_own_slots = own;
    return 0;
}

static int clear(const session *s, uint32_t b, nnport_status *st) {
    const size_t bytes = s->plan->buffers[b].bytes;
    return bytes
               ? CL(clEnqueueFillBuffer, s->queue, s->slots[b].own, "", 1, 0, bytes, 0, NULL, NULL)
               : 0;
}

static int transfer(const session *s, uint32_t b, nnport_status *st) {
    const nnport_argument *a = argument_of(s, b);
    const size_t bytes = s->plan->buffers[b].bytes;
    if (!a || a->buffer || !bytes) return 0;
    if (b < FIRST_ARGUMENT + s->plan->graph->input_count)
        return CL(clEnqueueWriteBuffer, s->queue, s->slots[b].own, CL_FALSE, 0, bytes, a->data, 0,
                  NULL, NULL);
    return CL(clEnqueueReadBuffer, s->queue, s->slots[b].own, CL_FALSE, 0, bytes, a->data, 0, NULL,
              NULL);
}

static int enqueue_steps(session *s, nnport_status *st) {
    const plan *p = s->plan;
    const nnport_request *r = s->request;
    const size_t group = (size_t)p->side * p->side;
    for (uint32_t i = r ? p->folded_count : 0; i < p->step_count; i++) {
        const bool timed =
            r && (r->profiler || (r->measure && (i == p->folded_count || i == p->step_count - 1)));
        const size_t items = p->steps[i].groups * group;
        launch *l = &s->launches[i];
        forget(&l->event);
        TRY(CL(clEnqueueNDRangeKernel, s->queue, l->kernel, 1, NULL, &items, &group, 0, NULL,
               timed ? &l->event : NULL));
    }
    return 0;
}

static int enqueue(session *s, nnport_status *st) {
    const plan *p = s->plan;
    const uint32_t first_output = FIRST_ARGUMENT + p->graph->input_count,
                   last = report_buffer(p->graph);
    TRY(bind_arguments(s, st));
    for (uint32_t b = FIRST_ARGUMENT; b < first_output; b++)
        TRY(s->request ? transfer(s, b, st) : clear(s, b, st));
    if (p->reports) TRY(clear(s, last, st));
    TRY(enqueue_steps(s, st));
    for (uint32_t b = first_output; b < last; b++) TRY(transfer(s, b, st));
    if (p->reports)
        TRY(CL(clEnqueueReadBuffer, s->queue, s->slots[last].own, CL_FALSE, 0, sizeof s->report,
               &s->report, 0, NULL, NULL));
    forget(&s->end);
    TRY(CL(clEnqueueMarkerWithWaitList, s->queue, 0, NULL, &s->end));
    return CL(clFlush, s->queue);
}

/* After a failure, nothing that was queued still touches the client's memory. */
static int start(session *s, nnport_request *request, nnport_status *st) {
    s->request = request;
    s->started_ns = nnport_cl_now();
    TRY(nnport_cl_check_process(st));
    if (request) TRY(nnport_cl_check_deadline(request->deadline_ns, st));
    const int rc = enqueue(s, st);
    if (rc) clFinish(s->queue);
    return rc;
}

/* ---- Ending a run. ---- */

/* From the start of one step to the end of another, by the device's clock. */
static int time_steps(const session *s, uint32_t first, uint32_t last, uint64_t *nanoseconds,
                      nnport_status *st) {
    cl_ulong begin, end;
    TRY(CL(clGetEventProfilingInfo, s->launches[first].event, CL_PROFILING_COMMAND_START,
           sizeof begin, &begin, NULL));
    TRY(CL(clGetEventProfilingInfo, s->launches[last].event, CL_PROFILING_COMMAND_END, sizeof end,
           &end, NULL));
    *nanoseconds = end - begin;
    return 0;
}

static int tell_profiler(const session *s, uint32_t i, nnport_status *st) {
    const step *t = &s->plan->steps[i];
    nnport_step_profile profile = {
        .size = sizeof profile,
        .source_count = t->source_count,
        .sources = t->sources,
        .device = "nnport-opencl",
        .kernel = t->variant & WIDE_TILES ? "wide_tiles" : nnport_cl_kernels[t->kernel].name,
        .multiplies = t->multiplies,
        .quantised = t->formats.of[A].type == BYTE};
    TRY(time_steps(s, i, i, &profile.nanoseconds, st));
    s->request->profiler(s->request->profiler_user, &profile);
    return 0;
}

/* Blocks on nothing, so that an event's callback may call it. */
static int conclude(const session *s, nnport_status *st) {
    const plan *p = s->plan;
    nnport_request *r = s->request;
    if (s->report.step) {
        const step *t = &p->steps[s->report.step - 1];
        return nnport_cl_fail(st, ANEURALNETWORKS_OP_FAILED,
                              "operation %u (%s): an index must be in [0, %d), but is %" PRId64,
                              t->sources[0],
                              t->code == ANEURALNETWORKS_GATHER ? "GATHER" : "EMBEDDING_LOOKUP",
                              t->lookup.length, s->report.index);
    }
    for (uint32_t i = p->folded_count; r->profiler && i < p->step_count; i++)
        TRY(tell_profiler(s, i, st));
    if (!r->measure) return 0;
    uint64_t on_device = 0;
    if (p->folded_count < p->step_count)
        TRY(time_steps(s, p->folded_count, p->step_count - 1, &on_device, st));
    r->driver_ns = nnport_cl_now() - s->started_ns;
    /* The two clocks may differ in rate. */
    r->hardware_ns = on_device < r->driver_ns ? on_device : r->driver_ns;
    return 0;
}

static int run(session *s, nnport_request *request, nnport_status *st) {
    TRY(start(s, request, st));
    const int rc = CL(clWaitForEvents, 1, &s->end);
    if (rc) clFinish(s->queue);
    return rc || !request ? rc : conclude(s, st);
}

int nnport_cl_warm_up(plan *p, nnport_status *st) {
    TRY(create(p, 0, &p->idle, st));
    return run(p->idle, NULL, st);
}

int nnport_cl_execute(void *prepared, nnport_request *request, nnport_status *st) {
    void *s = request->session;
    if (!s) TRY(nnport_cl_open_session(prepared, &s, st));
    const int rc = run(s, request, st);
    if (!request->session) nnport_cl_close_session(s);
    return rc;
}

static void CL_CALLBACK on_end(cl_event event, cl_int outcome, void *opened) {
    (void)event;
    session *s = opened;
    const nnport_done done = s->done;
    void *user = s->user;
    const int rc = outcome == CL_COMPLETE ? conclude(s, s->status)
                                          : nnport_cl_check(outcome, "a queued run", s->status);
    if (!s->request->session) nnport_cl_close_session(s);
    done(user, rc);
}

/* The callback may pass the session on, to a run that drops the event, before clSetEventCallback
 * has returned. */
static int call_back_at_end(session *s, nnport_status *st) {
    cl_event end = s->end;
    clRetainEvent(end);
    const int rc = CL(clSetEventCallback, end, CL_COMPLETE, on_end, s);
    if (rc) clFinish(s->queue);
    clReleaseEvent(end);
    return rc;
}

int nnport_cl_submit(void *prepared, nnport_request *request, nnport_done done, void *user,
                     nnport_status *st) {
    if (request->profiler) { /* which must be called on this thread */
        done(user, nnport_cl_execute(prepared, request, st));
        return 0;
    }
    void *opened = request->session;
    if (!opened) TRY(nnport_cl_open_session(prepared, &opened, st));
    session *s = opened;
    s->done = done;
    s->user = user;
    s->status = st;
    int rc = start(s, request, st);
    if (!rc) rc = call_back_at_end(s, st);
    if (rc && !request->session) nnport_cl_close_session(s);
    return rc;
}
