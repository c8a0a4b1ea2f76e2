#include "runtime/run.h"

#include "base/clock.h"
#include "base/log.h"
#include "runtime/plan.h"

static frame *create_frame(routine *r) {
    const uint32_t bound = r->graph->input_count + r->graph->output_count;
    const size_t spare = 2 * (size_t)r->graph->output_count + r->max_ports,
                 count = spare + r->slot_count - bound;
    frame *f = calloc(1, sizeof *f + count * sizeof(slot) + r->max_ports * sizeof(nnport_argument) +
                             r->slot_count * sizeof(slot *) +
                             r->part_count * (sizeof(plan *) + sizeof(driver_session)));
    if (!f) return NULL;
    f->routine = r;
    f->own_count = count;
    f->carried = f->own;
    f->borrowed = f->own + spare - r->max_ports;
    f->arguments = (nnport_argument *)(f->own + count);
    f->slots = (slot **)(f->arguments + r->max_ports);
    f->plans = (plan **)(f->slots + r->slot_count);
    f->sessions = (driver_session *)(f->plans + r->part_count);
    for (uint32_t i = bound; i < r->slot_count; i++) f->slots[i] = &f->own[spare + i - bound];
    return f;
}

void nnport_frame_free(frame *f) {
    if (!f) return;
    for (size_t i = 0; i < f->own_count; i++) slot_free(&f->own[i]);
    for (uint32_t i = 0; i < f->routine->part_count; i++) nnport_frame_drop_plan(f, i);
    free(f);
}

frame *nnport_frame_acquire(routine *r) {
    for (_Atomic(frame *) *idle = r->idle_frames; idle < r->idle_frames + IDLE_FRAMES; idle++) {
        frame *f =
            atomic_load_explicit(idle, memory_order_relaxed) ? atomic_exchange(idle, NULL) : NULL;
        if (f) return f;
    }
    return create_frame(r);
}

void nnport_frame_release(frame *f) {
    if (!f) return;
    _Atomic(frame *) *const idle = f->routine->idle_frames;
    for (int i = 0; i < IDLE_FRAMES; i++)
        if (atomic_compare_exchange_strong(&idle[i], &(frame *){NULL}, f)) return;
    nnport_frame_free(f);
}

int nnport_check_declared(const frame *f, const part *pt, const port *output, nnport_status *st) {
    const uint32_t operand = pt->operands[output->local];
    const layout *found = &f->slots[output->slot]->layout;
    const nnport_shape *declared = &f->routine->graph->operands[operand].shape;
    if (found->omitted || nnport_shapes_agree(&found->shape, declared)) return 0;
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                       "operand %u has the shape %s, but is declared as %s", operand,
                       SHAPE_TEXT(&found->shape), SHAPE_TEXT(declared));
}

static int execute(frame *f, const part *pt, const plan *p, context *c) {
    c->request.inputs = f->arguments;
    c->request.outputs = f->arguments + p->graph.input_count;
    c->request.hardware_ns = c->request.driver_ns = UINT64_MAX;
    if (!p->device->built_in) return nnport_dispatch(f, (uint32_t)(pt - f->routine->parts), c);
    return end_execute(p->device, p->device->driver.execute(p->prepared, &c->request, blank(c->st)),
                       c);
}

/* A driver may shrink a shape that depends on data, and do nothing else to it. */
static int accept_shape(const plan *p, const nnport_shape *reported, nnport_shape *shape,
                        context *c) {
    bool within = reported->rank == shape->rank;
    for (uint32_t i = 0; i < shape->rank; i++) within &= reported->dim[i] <= shape->dim[i];
    if (within) {
        memcpy(shape->dim, reported->dim, shape->rank * sizeof *shape->dim);
        return 0;
    }
    c->culprit = p->device;
    return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED,
                       "%s reports an output shape that does not fit in %s", p->device->info.name,
                       SHAPE_TEXT(shape));
}

static int accept_shapes(frame *f, const part *pt, const plan *p, context *c) {
    const nnport_argument *outputs = f->arguments + p->graph.input_count;
    for (uint32_t i = pt->input_count; i < pt->input_count + pt->output_count; i++) {
        const plan_port *at = &p->ports[i];
        if (!at->bounded || at->layout.omitted) continue;
        if (at->argument != NONE)
            TRY(accept_shape(p, &outputs[at->argument].shape,
                             &f->slots[pt->ports[i].slot]->layout.shape, c));
        TRY(nnport_check_declared(f, pt, &pt->ports[i], c->st));
    }
    return 0;
}

/* Returns whether the outputs fit in the client's buffers. */
static bool set_layouts(frame *f, const part *pt, const plan *p) {
    bool fit = true;
    for (uint32_t i = pt->input_count; i < pt->input_count + pt->output_count; i++) {
        slot *v = f->slots[pt->ports[i].slot];
        if (!v->layout.omitted) v->layout = p->ports[i].layout;
        fit &= !v->limit || p->ports[i].length <= v->limit;
    }
    return fit;
}

static int run_plan(frame *f, const part *pt, const plan *p, context *c) {
    const uint32_t port_count = pt->input_count + pt->output_count;
    nnport_argument *outputs = f->arguments + p->graph.input_count;
    bool bounded = false;
    if (p->is_prepared)
        nnport_log(NNPORT_LOG_DEBUG, "computing %u operations on %s", p->graph.operation_count,
                   p->device->info.name);
    for (uint32_t i = 0; i < port_count; i++) {
        const plan_port *at = &p->ports[i];
        slot *v = f->slots[pt->ports[i].slot];
        const bool output = i >= pt->input_count;
        if (output)
            TRY(at->data ? slot_store(v, at->data, at->length, c->st)
                         : slot_reserve(v, at->length, c->st));
        if (at->argument != NONE)
            (output ? outputs : f->arguments)[at->argument] =
                (nnport_argument){v->data, at->length, at->layout.shape};
        bounded |= at->bounded;
    }
    if (p->is_prepared) TRY(execute(f, pt, p, c));
    return bounded ? accept_shapes(f, pt, p, c) : 0;
}

static int run_parts(frame *f, uint32_t first, context *c) {
    const routine *r = f->routine;
    for (uint32_t i = first; i < r->part_count; i++) {
        part *pt = &r->parts[i];
        if (deadline_passed(c->request.deadline_ns))
            return nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                               "the deadline has passed");
        if (!pt->device && is_in_runtime(r, pt->operations[0])) {
            TRY(nnport_run_in_runtime(f, pt, c));
            continue;
        }
        if (!f->plans[i] || !plan_matches(f->plans[i], pt, f->slots)) {
            nnport_frame_drop_plan(f, i);
            TRY(nnport_plan_get(r, pt, f->slots, c, &f->plans[i]));
        }
        c->shapes_only |= !set_layouts(f, pt, f->plans[i]) && i >= r->first_skippable;
        if (!c->shapes_only) TRY(run_plan(f, pt, f->plans[i], c));
    }
    return 0;
}

int nnport_frame_run(frame *f, context *c) { return run_parts(f, 0, c); }

int nnport_frame_resume(frame *f) {
    TRY(nnport_dispatch_end(f, f->outcome, &f->context));
    TRY(accept_shapes(f, &f->routine->parts[f->at], f->plans[f->at], &f->context));
    return run_parts(f, f->at + 1, &f->context);
}
