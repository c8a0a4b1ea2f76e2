#include "runtime/execution.h"

#include <sched.h>

#include "base/clock.h"
#include "runtime/coherence.h"
#include "runtime/run.h"

int nnport_execution_create(rt_compilation *c, rt_execution **out, nnport_status *st) {
    const nnport_graph *g = c->model->graph;
    const uint32_t count = g->input_count + g->output_count;
    /* Not calloc, which glibc serves without its per-thread cache. */
    rt_execution *e = malloc(sizeof *e + count * sizeof(binding));
    if (!e) return nnport_out_of_memory(st, "an execution");
    *e = (rt_execution){.compilation = c,
                        .input_count = g->input_count,
                        .binding_count = count,
                        .loop.timeout_ns = DEFAULT_LOOP_TIMEOUT_NS};
    for (uint32_t i = 0; i < count; i++) e->bindings[i].bound = false;
    ref_take(&c->references);
    *out = e;
    return 0;
}

static void destroy(rt_execution *e) {
    for (binding *b = e->bindings; b < e->bindings + e->binding_count; b++) {
        if (!b->bound) continue;
        slot_free(&b->slot);
        nnport_memory_release(b->memory);
    }
    nnport_compilation_release(e->compilation);
    if (e->undo.log) free(e->undo.log);
    if (e->attributes.keys) nnport_attributes_free(&e->attributes);
    free(e);
}

void nnport_execution_free(rt_execution *e) {
    if (e && (atomic_fetch_or(&e->state, FREED) & PHASE) != COMPUTING) destroy(e);
}

/* ---- Changes of phase. ---- */

/* Changes the state, if its phase is one of `phases` (a bit each). It waits for a thread that
 * reads results. */
static bool enter(rt_execution *e, uint32_t phases, uint32_t next) {
    for (;;) {
        uint32_t state = atomic_load_explicit(&e->state, memory_order_acquire);
        if (!(phases >> (state & PHASE) & 1)) return false;
        if (state & BEING_READ)
            sched_yield();
        else if (atomic_compare_exchange_weak(&e->state, &state, next))
            return true;
    }
}

/* The execution may be gone when this returns. */
static int complete(rt_execution *e, int result) {
    e->result = result;
    for (const binding *b = e->bindings + e->input_count; b < e->bindings + e->binding_count; b++)
        if (b->bound && b->memory) nnport_memory_written(b->memory, !result);
    if (atomic_exchange(&e->state, COMPLETED) & FREED) destroy(e);
    return result;
}

static int begin(rt_execution *e, bool fenced, nnport_status *st) {
    if (!enter(e, 1 << PREPARING | e->reusable << COMPLETED, COMPUTING))
        return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "%s",
                           e->reusable
                               ? "the execution is already running"
                               : "the execution has been started before, and is not reusable");
    e->fenced = fenced;
    e->deadline_ns = e->timeout_ns ? saturating_add(now_ns(), e->timeout_ns) : 0;
    e->fenced_timeout_ns = e->waiting_since = 0;
    if (e->bound_count == e->binding_count) return 0;
    uint32_t i = 0;
    while (e->bindings[i].bound) i++;
    const bool input = i < e->input_count;
    return complete(e, nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "%s %u has not been set",
                                   input ? "input" : "output", input ? i : i - e->input_count));
}

/* ---- The compute itself. ---- */

/* Ends the access to the memories of the first `count` bindings. */
static int end_access(rt_execution *e, uint32_t count, int rc, nnport_status *st) {
    for (uint32_t i = 0; e->may_synchronise && i < count; i++)
        if (e->bindings[i].memory)
            rc = nnport_access_end(e->bindings[i].memory, i >= e->input_count, rc, st);
    return rc;
}

/* The access lasts for the whole compute, and so covers the copies to and from a helper
 * process too. */
static int begin_access(rt_execution *e, nnport_status *st) {
    for (uint32_t i = 0; e->may_synchronise && i < e->binding_count; i++) {
        rt_memory *m = e->bindings[i].memory;
        const int rc = m ? nnport_access_begin(m, i >= e->input_count, st) : 0;
        if (!rc) continue;
        end_access(e, i, rc, st);
        return rc;
    }
    return 0;
}

static int load_bindings(rt_execution *e, nnport_status *st) {
    for (uint32_t i = 0; i < e->binding_count; i++) {
        binding *b = &e->bindings[i];
        if (b->memory) TRY(nnport_memory_check_mapped(b->memory, st));
        if (i >= e->input_count) {
            b->slot.layout.shape = b->declared;
            b->too_small = false;
        } else if (b->memory && !e->fenced && !b->memory->initialised) {
            return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                               "the memory of input %u has not been initialised", i);
        } else if (b->slot.owned) {
            memcpy(b->slot.data, b->buffer, b->length);
        }
    }
    return 0;
}

static size_t output_size(const rt_execution *e, uint32_t index) {
    const nnport_graph *g = e->compilation->model->graph;
    return byte_size(g->operands[g->outputs[index]].type,
                     &e->bindings[e->input_count + index].slot.layout.shape);
}

/* Every shape is exact by now, whatever the sizes of the client's buffers. */
static int deliver_outputs(rt_execution *e, nnport_status *st) {
    binding *outputs = e->bindings + e->input_count;
    const uint32_t count = e->binding_count - e->input_count;
    int rc = 0;
    for (uint32_t i = 0; i < count; i++) {
        binding *b = &outputs[i];
        const nnport_shape *shape = &b->slot.layout.shape;
        if (b->slot.layout.omitted) continue;
        if (!nnport_shapes_agree(shape, &b->declared))
            return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                               "output %u has the shape %s, but was set as %s", i,
                               SHAPE_TEXT(shape), SHAPE_TEXT(&b->declared));
        b->too_small = !b->grows && output_size(e, i) > b->length;
        if (b->too_small && !rc)
            rc =
                nnport_fail(st, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
                            "output %u has the shape %s and needs %zu bytes, but its buffer has %u",
                            i, SHAPE_TEXT(shape), output_size(e, i), b->length);
    }
    for (uint32_t i = 0; i < count && !rc; i++) {
        const slot *v = &outputs[i].slot;
        if (v->owned && v->on_device)
            rc = nnport_memory_write(outputs[i].memory, v->data, st);
        else if (v->owned && output_size(e, i) <= outputs[i].length)
            memcpy(outputs[i].buffer, v->data, output_size(e, i));
    }
    return rc;
}

/* Gives the bindings in a device's memory stand-ins in the host's, for other devices to work on. */
static int leave_device(rt_execution *e, nnport_status *st) {
    for (binding *b = e->bindings; b < e->bindings + e->binding_count; b++) {
        if (!b->slot.on_device) continue;
        b->slot.capacity = 0;
        TRY(slot_reserve(&b->slot, b->length, st));
        if (b < e->bindings + e->input_count) TRY(nnport_memory_read(b->memory, b->slot.data, st));
    }
    return 0;
}

static void return_to_device(rt_execution *e) {
    for (binding *b = e->bindings; b < e->bindings + e->binding_count; b++) {
        if (!b->slot.on_device) continue;
        slot_free(&b->slot);
        b->slot = (slot){b->slot.layout, false, true, b->slot.limit, b->buffer, b->length};
    }
}

static inline int set_up(rt_execution *e, context *c, nnport_status *st) {
    const uint64_t start =
        e->deadline_ns || e->fenced_timeout_ns || e->waiting_since ? now_ns() : 0;
    uint64_t deadline = e->deadline_ns;
    if (deadline && start >= deadline)
        return nnport_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT,
                           "the deadline passed before the work began");
    if (e->fenced_timeout_ns && (!deadline || e->fenced_timeout_ns < deadline - start))
        deadline = saturating_add(start, e->fenced_timeout_ns);
    TRY(begin_access(e, st));
    const int rc = load_bindings(e, st);
    if (rc) {
        end_access(e, e->binding_count, rc, st);
        return rc;
    }

    /* Field by field: clearing the whole struct first is a measurable part of a small compute. */
    nnport_request *r = &c->request;
    r->size = sizeof *r;
    r->threads = threads_of(e->compilation);
    r->deadline_ns = deadline;
    r->profiler = e->profiler;
    r->profiler_user = e->profiler_user;
    r->measure = e->measured;
    r->session = NULL;
    r->same_arguments = false;
    r->attribute_count = e->attributes.given_count;
    r->attributes = e->attributes.given;
    c->loop = &e->loop;
    c->undo = &e->undo;
    e->undo.length = 0;
    c->deferrals = c->deferrals_met = 0;
    c->checks_file = false;
    c->waited_ns = e->waiting_since ? start - e->waiting_since : 0;
    c->st = st;
    return 0;
}

static inline int run_frame(rt_execution *e, const partition *p, frame *f, context *c) {
    static _Atomic uint64_t serial;
    for (uint32_t i = 0; i < e->binding_count; i++) f->slots[i] = &e->bindings[i].slot;
    if (p->uses_plug_in && e->reusable && !e->serial) e->serial = ++serial;
    f->execution = e->serial;
    c->options = &p->options;
    c->hardware_ns = c->driver_ns = 0;
    c->culprit = NULL;
    c->shapes_only = false;
    return nnport_frame_run(f, c);
}

static int run_partition(rt_execution *e, partition *p, context *c) {
    frame *f = nnport_frame_acquire(p->routines);
    if (!f) {
        c->culprit = NULL;
        return nnport_out_of_memory(c->st, "a compute");
    }
    const int rc = run_frame(e, p, f, c);
    nnport_frame_release(f);
    return rc;
}

static int recover(rt_execution *e, context *c, int rc) {
    nnport_undo(&e->undo);
    partition *fallback = nnport_compilation_fallback(e->compilation, c);
    if (fallback && !(rc = leave_device(e, c->st))) rc = run_partition(e, fallback, c);
    /* Only a driver can have said so at this point, and it cannot say of which output. */
    if (rc == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE)
        for (uint32_t i = e->input_count; i < e->binding_count; i++)
            e->bindings[i].too_small = true;
    return rc;
}

/* `rc` is what the compilation's own partition gave. */
static inline int conclude(rt_execution *e, context *c, int rc) {
    if (!rc || !(rc = recover(e, c, rc))) {
        e->durations[ANEURALNETWORKS_DURATION_ON_HARDWARE] = c->hardware_ns;
        e->durations[ANEURALNETWORKS_DURATION_IN_DRIVER] =
            saturating_add(c->driver_ns, c->waited_ns);
        e->durations[ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE] = c->hardware_ns;
        e->durations[ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER] = c->driver_ns;
        rc = deliver_outputs(e, c->st);
    }
    if (rc) nnport_undo(&e->undo);
    if (e->uses_buffers) return_to_device(e);
    return end_access(e, e->binding_count, rc, c->st);
}

static int run(rt_execution *e, nnport_status *st) {
    context c;
    TRY(set_up(e, &c, st));
    return conclude(e, &c, run_partition(e, e->compilation->partition, &c));
}

/* The same for a job, which pauses while a driver has a part, and so holds no thread. */
static int run_or_pause(rt_execution *e, rt_event *event, nnport_status *st) {
    partition *p = e->compilation->partition;
    frame *f = e->paused;
    int rc;
    if (f) {
        rc = nnport_frame_resume(f);
    } else {
        context c;
        TRY(set_up(e, &c, st));
        if (!(f = nnport_frame_acquire(p->routines)))
            return end_access(e, e->binding_count, nnport_out_of_memory(st, "a compute"), st);
        f->context = c;
        f->event = event;
        rc = run_frame(e, p, f, &f->context);
    }
    e->paused = rc == SUBMITTED ? f : NULL;
    if (e->paused) return rc;
    f->event = NULL;
    rc = conclude(e, &f->context, rc);
    nnport_frame_release(f);
    return rc;
}

/* ---- The ways to compute, which differ only in who calls `run`, and when. ---- */

int nnport_execution_compute(rt_execution *e, nnport_status *st) {
    TRY(begin(e, false, st));
    return complete(e, run(e, st));
}

static bool run_job(void *argument, rt_event *event, nnport_status *st) {
    rt_execution *e = argument;
    /* A profiler is called on the thread that computes. */
    const bool may_pause = e->compilation->partition->submits && !e->profiler;
    const int rc = !e->paused && st->code ? st->code
                   : may_pause            ? run_or_pause(e, event, st)
                                          : run(e, st);
    if (rc == SUBMITTED) return false;
    st->code = complete(e, rc);
    return true;
}

static job job_of(rt_execution *e) {
    return (job){run_job, e, e->compilation->options.priority, e->fenced};
}

static int launch(rt_execution *e, rt_event *const *dependencies, uint32_t count, rt_event **out,
                  nnport_status *st) {
    const job work = job_of(e);
    const int rc = nnport_event_launch(&work, dependencies, count, out, st);
    return rc ? complete(e, rc) : 0;
}

int nnport_execution_start(rt_execution *e, rt_event **out, nnport_status *st) {
    TRY(begin(e, false, st));
    return launch(e, NULL, 0, out, st);
}

static int check_fenced(const rt_execution *e, uint64_t timeout_ns, nnport_status *st) {
    if (timeout_ns && !is_single_device(e->compilation))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "a duration needs a compilation for exactly one device");
    for (uint32_t i = e->input_count; i < e->binding_count; i++) {
        const binding *b = &e->bindings[i];
        if (!b->slot.layout.omitted && !shape_is_known(&b->declared))
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                               "output %u has the shape %s, expected a fully known one",
                               i - e->input_count, SHAPE_TEXT(&b->declared));
    }
    return 0;
}

int nnport_execution_start_fenced(rt_execution *e, rt_event *const *dependencies, uint32_t count,
                                  uint64_t timeout_ns, rt_event **out, nnport_status *st) {
    TRY(begin(e, true, st));
    bool pending;
    int rc = check_fenced(e, timeout_ns, st);
    if (rc || (rc = nnport_events_check(dependencies, count, &pending, st))) return complete(e, rc);
    e->fenced_timeout_ns = timeout_ns;
    if (pending && e->measured) e->waiting_since = now_ns();

    /* Clients expect a failure to launch from this call. A driver without `submit` launches
     * by executing. */
    const partition *p = e->compilation->partition;
    if (pending || !(p->uses_plug_in || p->doomed)) return launch(e, dependencies, count, out, st);
    const job work = job_of(e);
    return nnport_event_run(&work, out, st);
}

/* ---- Results. ---- */

static int start_reading(rt_execution *e, nnport_status *st) {
    if (enter(e, 1 << COMPLETED, COMPLETED | BEING_READ)) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "the execution has not completed");
}

static int stop_reading(rt_execution *e, int rc) {
    atomic_store_explicit(&e->state, COMPLETED, memory_order_release);
    return rc;
}

static int failed_before(const rt_execution *e, nnport_status *st) {
    return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "the execution failed, with code %d",
                       e->result);
}

static int output_shape(const rt_execution *e, int32_t index, uint32_t *rank, uint32_t *dimensions,
                        nnport_status *st) {
    if (e->result && e->result != ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE)
        return failed_before(e, st);
    TRY(nnport_check_position(e->compilation, true, index, st));
    const binding *b = &e->bindings[e->input_count + (uint32_t)index];
    const nnport_shape *shape = &b->slot.layout.shape;
    *rank = shape->rank == NNPORT_UNKNOWN ? 0 : shape->rank;
    if (dimensions && !*rank)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "output %d has no dimensions", index);
    for (uint32_t i = 0; dimensions && i < *rank; i++)
        dimensions[i] = shape->dim[i] == NNPORT_UNKNOWN ? 0 : shape->dim[i];
    if (!b->too_small) return 0;
    return nnport_fail(st, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
                       "output %d of shape %s did not fit in %u bytes", index, SHAPE_TEXT(shape),
                       b->length);
}

int nnport_execution_output_shape(rt_execution *e, int32_t index, uint32_t *rank,
                                  uint32_t *dimensions, nnport_status *st) {
    TRY(start_reading(e, st));
    return stop_reading(e, output_shape(e, index, rank, dimensions, st));
}

int nnport_execution_duration(rt_execution *e, int32_t code, uint64_t *nanoseconds,
                              nnport_status *st) {
    *nanoseconds = UINT64_MAX;
    TRY(start_reading(e, st));
    if (e->result) return stop_reading(e, failed_before(e, st));
    if (!e->measured)
        return stop_reading(
            e, nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "timing was not switched on"));
    *nanoseconds = e->durations[code];
    return stop_reading(e, 0);
}
