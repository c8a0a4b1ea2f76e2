#include <search.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/plan.h"
#include "runtime/run.h"

static int by_model(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)((const routine *)a)->model,
                    y = (uintptr_t)((const routine *)b)->model;
    return (x > y) - (x < y);
}

static void keep_routine(void *r) { (void)r; }

/* `placed` is a tree of the routines so far, since a model may be referred to many times. */
static int place_model(partition *p, const rt_model *m, void **placed, routine **out,
                       nnport_status *st) {
    routine *const *found = tfind(&(routine){.model = m}, placed, by_model);
    if (found) {
        *out = *found;
        return 0;
    }
    for (uint32_t i = 0; i < m->memory_count; i++)
        TRY(nnport_memory_check_mapped(m->memories[i], st));

    routine *r = *out = calloc(1, sizeof *r);
    if (!r) return nnport_out_of_memory(st, "a compiled model");
    routine **link = p->routines ? &p->routines->next : &p->routines;
    r->next = *link;
    *link = r;
    r->model = m;
    r->number = p->routine_count++;
    const nnport_graph *g = r->graph = m->graph;
    if (!(r->placements = alloc_array(g->operation_count, sizeof(placement))) ||
        !tsearch(r, placed, by_model))
        return nnport_out_of_memory(st, "a compiled model");
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const nnport_operation *op = &g->operations[i];
        for (uint32_t k = 0; k < 2 && has_callees(op); k++) {
            const nnport_operand *callee =
                &g->operands[nnport_inputs_of(g, op)[first_callee(op) + k]];
            TRY(place_model(p, m->referenced[callee->value.offset], placed,
                            &r->placements[i].callees[k], st));
            r->placements[i].callees[k]->in_loop |= op->code == ANEURALNETWORKS_WHILE;
        }
    }
    return nnport_routine_place(p, r, st);
}

int nnport_partition_place(const rt_model *m, const partition_options *options, partition **out,
                           nnport_status *st) {
    partition *p = calloc(1, sizeof *p);
    if (!p) return nnport_out_of_memory(st, "a compiled model");
    p->options = *options;
    void *placed = NULL;
    routine *main_routine;
    const int rc = place_model(p, m, &placed, &main_routine, st);
    tdestroy(placed, keep_routine);
    if (rc)
        nnport_partition_free(p);
    else
        *out = p;
    return rc;
}

void nnport_partition_free(partition *p) {
    if (!p) return;
    for (routine *r = p->routines, *next; r; r = next) {
        next = r->next;
        for (int i = 0; i < IDLE_FRAMES; i++) nnport_frame_free(r->idle_frames[i]);
        for (uint32_t i = 0; i < r->part_count; i++) nnport_plans_release(r->parts[i].plans);
        free(r->placements);
        free(r->ties);
        free(r->reasons);
        free(r->parts);
        free(r->part_operations);
        free(r->part_locals);
        free(r->part_ports);
        free(r);
    }
    free(p);
}

size_t nnport_partition_footprint(const partition *p) {
    size_t bytes = 0;
    for (const routine *r = p->routines; r; r = r->next) {
        const nnport_graph *g = r->graph;
        bytes += sizeof *r + graph_footprint(g, FIRST_CLIENT_POOL) +
                 g->operation_count * sizeof(placement) +
                 g->index_count * (sizeof(port) + 2 * sizeof(uint32_t)) +
                 r->slot_count * sizeof(slot);
        /* A part without a plan will get some. */
        for (const part *pt = r->parts; pt < r->parts + r->part_count; pt++)
            bytes += pt->plans    ? pt->plans->footprint
                     : pt->device ? plan_budget(pt->operation_count) / 16
                                  : 0;
    }
    return bytes;
}

void nnport_partition_trim(partition *p) {
    enum { MOST_KEPT = 16 << 10 };
    for (routine *r = p->routines; r; r = r->next)
        for (int i = 0; i < IDLE_FRAMES; i++) {
            frame *f = atomic_load_explicit(&r->idle_frames[i], memory_order_relaxed)
                           ? atomic_exchange(&r->idle_frames[i], NULL)
                           : NULL;
            size_t bytes = 0;
            for (size_t k = 0; f && k < f->own_count; k++) bytes += f->own[k].capacity;
            if (bytes > MOST_KEPT)
                nnport_frame_free(f);
            else
                nnport_frame_release(f);
        }
}

/* The runtime itself reads parameters and writes what it folds, and a shape that depends on data
 * needs extra room. */
static bool only_device_touches(const routine *r, const part *pt, const port *at) {
    if (!pt->device || at->parameter) return false;
    for (uint32_t i = 0; i < pt->operation_count && at >= pt->ports + pt->input_count; i++) {
        const nnport_operation *op = &r->graph->operations[pt->operations[i]];
        for (uint32_t k = 0; k < op->output_count; k++)
            if (nnport_outputs_of(r->graph, op)[k] == pt->operands[at->local])
                return r->placements[pt->operations[i]].where != FOLDED && !has_data_shapes(op);
    }
    return true;
}

const rt_device *nnport_partition_keeper(const partition *p, bool output, uint32_t index) {
    const routine *r = p->routines;
    const uint32_t wanted = output ? r->graph->input_count + index : index;
    const rt_device *keeper = NULL;
    for (const part *pt = r->parts; p->uses_plug_in && pt < r->parts + r->part_count; pt++)
        for (const port *at = pt->ports; at < pt->ports + pt->input_count + pt->output_count;
             at++) {
            if (at->slot != wanted) continue;
            if (!only_device_touches(r, pt, at) || (keeper && keeper != pt->device)) return NULL;
            keeper = pt->device;
        }
    return keeper && keeper->driver.create_buffer ? keeper : NULL;
}

/* ---- Planning ahead: a walk over the parts, with values of which at most the shapes and
 * parameters are known. ---- */

static bool can_plan(const routine *r, const part *pt, slot *const *slots) {
    if (is_in_runtime(r, pt->operations[0])) return false;
    for (const port *in = pt->ports; in < pt->ports + pt->input_count; in++)
        if (!shape_is_known(&slots[in->slot]->layout.shape) ||
            (in->parameter && !slots[in->slot]->data))
            return false;
    return true;
}

static int plan_part(partition *p, routine *r, part *pt, slot *const *slots, context *c) {
    const port *outputs = pt->ports + pt->input_count;
    for (uint32_t i = 0; i < pt->output_count; i++)
        *slots[outputs[i].slot] =
            (slot){layout_of(&r->graph->operands[pt->operands[outputs[i].local]])};
    if (!can_plan(r, pt, slots)) return 0;

    plan *made;
    const int rc = nnport_plan_get(r, pt, slots, c, &made);
    if (c->culprit || rc == ANEURALNETWORKS_OUT_OF_MEMORY) return rc;
    /* The compute will meet the same fault, unless it omits an operand or takes another branch. */
    if (rc) {
        p->doomed |= r == p->routines;
        return 0;
    }
    for (uint32_t i = 0; i < pt->output_count; i++) {
        const plan_port *out = &made->ports[pt->input_count + i];
        if (!out->bounded) *slots[outputs[i].slot] = (slot){out->layout, .data = (void *)out->data};
    }
    nnport_plan_release(made); /* the cache keeps it, and so `data`, alive */
    return 0;
}

/* Finds the constants that a part in the runtime reads. */
static int keep_arguments(routine *r, const part *pt, nnport_status *st) {
    port *const ports = r->part_ports + (pt->ports - r->part_ports);
    for (port *at = ports; at < ports + pt->input_count; at++) {
        const nnport_span bytes = r->graph->operands[pt->operands[at->local]].value;
        if (at->slot != NONE || !bytes.length) continue;
        at->constant =
            nnport_guard_keep(r->model->guard, nnport_span_data(r->graph, bytes), bytes.length);
        if (!at->constant) return nnport_out_of_memory(st, "a constant");
    }
    return 0;
}

static int plan_ahead(partition *p, routine *r, context *c) {
    slot *values = alloc_array(r->slot_count, sizeof *values),
         **slots = alloc_array(r->slot_count, sizeof(slot *));
    int rc = values && slots ? 0 : nnport_out_of_memory(c->st, "a compiled model");
    for (uint32_t i = 0; i < r->slot_count && !rc; i++) {
        slots[i] = &values[i];
        if (i < r->graph->input_count)
            values[i].layout = layout_of(&r->graph->operands[r->graph->inputs[i]]);
    }
    for (part *pt = r->parts; pt < r->parts + r->part_count && !rc; pt++) {
        p->uses_plug_in |= pt->device && !pt->device->built_in;
        p->submits |= pt->device && pt->device->driver.submit;
        if (deadline_passed(c->request.deadline_ns))
            rc = nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                             "the compilation's deadline has passed");
        else
            rc = plan_part(p, r, pt, slots, c);
        if (!rc) rc = keep_arguments(r, pt, c->st);
    }
    free(values);
    free(slots);
    return rc;
}

static uint32_t first_skippable(const routine *r) {
    for (uint32_t at = r->part_count; at--;) {
        const part *pt = &r->parts[at];
        for (uint32_t i = 0; i < pt->operation_count; i++) {
            const nnport_operation *op = &r->graph->operations[pt->operations[i]];
            if (is_in_runtime(r, pt->operations[i]) || has_data_shapes(op)) return at + 1;
        }
        for (uint32_t i = 0; i < pt->input_count; i++)
            if (pt->ports[i].parameter && pt->ports[i].slot >= r->graph->input_count) return at;
    }
    return 0;
}

int nnport_partition_compile(partition *p, context *c) {
    const routine *first = p->routines;
    if (first->unsupported != NONE) {
        const nnport_operation *op = &first->graph->operations[first->unsupported];
        return nnport_fail(c->st, ANEURALNETWORKS_BAD_DATA, "operation %u (%s): %s", op->source,
                           nnport_op_name(op->code),
                           first->reasons + first->placements[first->unsupported].why);
    }
    for (routine *r = p->routines; r; r = r->next) {
        TRY(nnport_routine_cut(r, c->st));
        nnport_log(NNPORT_LOG_INFO, "a model of %u operations runs in %u parts",
                   r->graph->operation_count, r->part_count);
        r->first_skippable = r == first ? first_skippable(r) : NONE;
        TRY(plan_ahead(p, r, c));
    }
    return 0;
}
