#include <search.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/plan.h"
#include "runtime/run.h"

static int by_model(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)((const routine *)a)->model, y = (uintptr_t)((const routine *)b)->model;
    return (x > y) - (x < y);
}

static void keep_routine(void *r) { (void)r; }

/* `placed` is a tree of the routines so far, since a model may be referred to many times. */
static int place_model(program *p, const rt_model *m, void **placed, routine **out, nnport_status *st) {
    routine *const *found = tfind(&(routine){.model = m}, placed, by_model);
    if (found) return *out = *found, 0;
    for (uint32_t i = 0; i < m->memory_count; i++) TRY(nnport_memory_check_mapped(m->memories[i], st));

    routine *r = *out = calloc(1, sizeof *r);
    if (!r) return nnport_out_of_memory(st, "a compiled model");
    routine **link = p->routines ? &p->routines->next : &p->routines;
    r->next = *link;
    *link = r;
    r->model = m;
    r->number = p->routine_count++;
    const nnport_graph *g = r->graph = m->graph;
    if (!(r->placements = alloc_array(g->operation_count, sizeof(placement))) || !tsearch(r, placed, by_model))
        return nnport_out_of_memory(st, "a compiled model");
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const nnport_operation *op = &g->operations[i];
        for (uint32_t k = 0; k < 2 && is_control_flow(op); k++) {
            const nnport_operand *callee = &g->operands[nnport_inputs_of(g, op)[first_callee(op) + k]];
            TRY(place_model(p, m->referenced[callee->value.offset], placed, &r->placements[i].callees[k], st));
            r->placements[i].callees[k]->in_loop |= op->code == ANEURALNETWORKS_WHILE;
        }
    }
    return nnport_routine_place(p, r, st);
}

int nnport_program_place(const rt_model *m, const program_options *options, program **out, nnport_status *st) {
    program *p = calloc(1, sizeof *p);
    if (!p) return nnport_out_of_memory(st, "a compiled model");
    p->options = *options;
    void *placed = NULL;
    routine *main_routine;
    const int rc = place_model(p, m, &placed, &main_routine, st);
    tdestroy(placed, keep_routine);
    if (rc)
        nnport_program_free(p);
    else
        *out = p;
    return rc;
}

void nnport_program_free(program *p) {
    if (!p) return;
    for (routine *r = p->routines, *next; r; r = next) {
        next = r->next;
        for (int i = 0; i < IDLE_FRAMES; i++) nnport_frame_free(r->idle_frames[i]);
        for (uint32_t i = 0; i < r->step_count; i++) nnport_plans_release(r->steps[i].plans);
        free(r->placements);
        free(r->reasons);
        free(r->steps);
        free(r->step_indices);
        free(r->step_ports);
        free(r);
    }
    free(p);
}

/* The runtime itself reads parameters and writes what it folds, and a shape that depends on data needs extra room. */
static bool only_device_touches(const routine *r, const step *s, const port *at) {
    if (!s->device || at->parameter) return false;
    for (uint32_t i = 0; i < s->operation_count && at >= s->ports + s->input_count; i++) {
        const nnport_operation *op = &r->graph->operations[s->operations[i]];
        for (uint32_t k = 0; k < op->output_count; k++)
            if (nnport_outputs_of(r->graph, op)[k] == s->operands[at->local])
                return r->placements[s->operations[i]].where != FOLDED && !has_data_shapes(op);
    }
    return true;
}

const rt_device *nnport_program_keeper(const program *p, bool output, uint32_t index) {
    const routine *r = p->routines;
    const uint32_t slot = output ? r->graph->input_count + index : index;
    const rt_device *keeper = NULL;
    for (const step *s = r->steps; p->uses_plug_in && s < r->steps + r->step_count; s++)
        for (const port *at = s->ports; at < s->ports + s->input_count + s->output_count; at++) {
            if (at->slot != slot) continue;
            if (!only_device_touches(r, s, at) || (keeper && keeper != s->device)) return NULL;
            keeper = s->device;
        }
    return keeper && keeper->driver.create_buffer ? keeper : NULL;
}

/* ---- Planning ahead: a walk over the steps, with values of which at most the shapes and parameters are known. ---- */

static bool can_plan(const routine *r, const step *s, value *const *slots) {
    if (r->placements[s->operations[0]].where == IN_RUNTIME) return false;
    for (const port *in = s->ports; in < s->ports + s->input_count; in++)
        if (!shape_is_known(&slots[in->slot]->layout.shape) || (in->parameter && !slots[in->slot]->data)) return false;
    return true;
}

static int plan_step(program *p, routine *r, step *s, value *const *slots, context *c) {
    const port *outputs = s->ports + s->input_count;
    for (uint32_t i = 0; i < s->output_count; i++)
        *slots[outputs[i].slot] = (value){layout_of(&r->graph->operands[s->operands[outputs[i].local]])};
    if (!can_plan(r, s, slots)) return 0;

    plan *made;
    const int rc = nnport_plan_get(r, s, slots, c, &made);
    if (c->culprit || rc == ANEURALNETWORKS_OUT_OF_MEMORY) return rc;
    /* The compute will meet the same fault, unless it omits an operand or takes another branch. */
    if (rc) return p->doomed |= r == p->routines, 0;
    for (uint32_t i = 0; i < s->output_count; i++) {
        const plan_port *out = &made->ports[s->input_count + i];
        if (!out->bounded) *slots[outputs[i].slot] = (value){out->layout, .data = (void *)out->data};
    }
    nnport_plan_release(made); /* the cache keeps it, and so `data`, alive */
    return 0;
}

/* Finds the constants that an IF or a WHILE passes on. */
static int keep_arguments(routine *r, const step *s, nnport_status *st) {
    port *const ports = r->step_ports + (s->ports - r->step_ports);
    for (port *at = ports; at < ports + s->input_count; at++) {
        const nnport_span bytes = r->graph->operands[s->operands[at->local]].value;
        if (at->slot != NONE || !bytes.length) continue;
        at->constant = nnport_guard_keep(r->model->guard, nnport_span_data(r->graph, bytes), bytes.length);
        if (!at->constant) return nnport_out_of_memory(st, "a constant");
    }
    return 0;
}

static int plan_ahead(program *p, routine *r, context *c) {
    value *values = alloc_array(r->slot_count, sizeof *values), **slots = alloc_array(r->slot_count, sizeof(value *));
    int rc = values && slots ? 0 : nnport_out_of_memory(c->st, "a compiled model");
    for (uint32_t i = 0; i < r->slot_count && !rc; i++) {
        slots[i] = &values[i];
        if (i < r->graph->input_count) values[i].layout = layout_of(&r->graph->operands[r->graph->inputs[i]]);
    }
    for (step *s = r->steps; s < r->steps + r->step_count && !rc; s++) {
        p->uses_plug_in |= s->device && !s->device->built_in;
        p->submits |= s->device && s->device->driver.submit;
        if (deadline_passed(c->request.deadline_ns))
            rc = nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, "the compilation's deadline has passed");
        else
            rc = plan_step(p, r, s, slots, c);
        if (!rc) rc = keep_arguments(r, s, c->st);
    }
    free(values);
    free(slots);
    return rc;
}

static uint32_t first_skippable(const routine *r) {
    for (uint32_t at = r->step_count; at--;) {
        const step *s = &r->steps[at];
        for (uint32_t i = 0; i < s->operation_count; i++) {
            const nnport_operation *op = &r->graph->operations[s->operations[i]];
            if (is_control_flow(op) || has_data_shapes(op)) return at + 1;
        }
        for (uint32_t i = 0; i < s->input_count; i++)
            if (s->ports[i].parameter && s->ports[i].slot >= r->graph->input_count) return at;
    }
    return 0;
}

int nnport_program_compile(program *p, context *c) {
    const routine *first = p->routines;
    if (first->unsupported != NONE) {
        const nnport_operation *op = &first->graph->operations[first->unsupported];
        return nnport_fail(c->st, ANEURALNETWORKS_BAD_DATA, "operation %u (%s): %s", op->source,
                           nnport_op_name(op->code), first->reasons + first->placements[first->unsupported].why);
    }
    for (routine *r = p->routines; r; r = r->next) {
        TRY(nnport_routine_partition(r, c->st));
        nnport_log(NNPORT_LOG_INFO, "a model of %u operations runs in %u steps", r->graph->operation_count,
                   r->step_count);
        r->first_skippable = r == first ? first_skippable(r) : NONE;
        TRY(plan_ahead(p, r, c));
    }
    return 0;
}
