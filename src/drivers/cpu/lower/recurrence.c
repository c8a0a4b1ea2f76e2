#include "drivers/cpu/lower/recurrence.h"

#include "drivers/cpu/nodes/recurrence.h"

static value *packed_weights(program *p, view weights) {
    if (weights.stride[1] != sizeof(float)) weights = nnport_arrange(p, weights, PLAIN_ORDER);
    const uint32_t units = weights.shape.dim[1], gates = weights.shape.dim[0] / units;
    node *n = nnport_new_node(p, &nnport_cell_pack_kind, weights.value,
                              cell_weights_bytes(p->k, gates, units));
    *(cell_weights *)n->parameters =
        (cell_weights){{weights.offset, weights.stride[0], sizeof(float)}, gates, units};
    if (!nnport_reads_only_constants(n)) return nnport_add_node(p, n);
    nnport_make_recipe(n);
    return n->out;
}

static view whole(program *p, view v) { return v.value ? nnport_arrange(p, v, PLAIN_ORDER) : v; }

/* Threads can share a step only if it is a node of its own. That pays for large weights, where the
 * batches are too few to share. */
static bool shares_steps(const program *p, const recurrence *r, const value *weights) {
    enum { MOST_STEPS = 4096 };
    return weights->bytes * r->batches >= l2_bytes() && r->steps <= MOST_STEPS &&
           div_up(r->batches, BATCHES_TOGETHER) < p->threads;
}

view nnport_loop_cell(program *p, looped_cell *c) {
    const uint32_t steps = c->sums.shape.dim[0], batches = c->sums.shape.dim[1];
    const uint32_t units = c->state.shape.dim[1];
    const order by_batch = {{1, 0, 2}};
    const view sums = nnport_is_whole(&c->sums, by_batch) ? c->sums : whole(p, c->sums);
    recurrence r = {c->cell,
                    c->clip,
                    c->backward,
                    .steps = steps,
                    .batches = batches,
                    .units = units,
                    .step_pitch = sums.stride[0] / sizeof(float),
                    .batch_pitch = sums.stride[1] / sizeof(float)};
    value *weights = packed_weights(p, c->weights), *bias = whole(p, c->bias).value;
    value *lengths = whole(p, c->lengths).value;
    c->state = whole(p, c->state);
    c->cell_state = whole(p, c->cell_state);
    if (shares_steps(p, &r, weights)) r.steps = 1;

    const uint32_t count = steps / r.steps;
    const nnport_shape shape = SHAPE(r.steps + (c->cell == NNPORT_CELL_LSTM), batches, units);
    view *parts = TEMPORARY(p, view, count);
    for (uint32_t done = 0; done < count; done++) {
        r.earliest = c->backward ? count - 1 - done : done;
        r.state_at = c->state.offset / sizeof(float);
        r.cell_state_at = c->cell_state.offset / sizeof(float);
        node *n = nnport_new_node(p, &nnport_recurrence_kind, sums.value,
                                  shape_count(&shape) * sizeof(float));
        *(recurrence *)n->parameters = r;
        n->in[IN_WEIGHTS] = weights;
        n->in[IN_BIAS] = bias;
        n->in[IN_STATE] = c->state.value;
        n->in[IN_CELL_STATE] = c->cell_state.value;
        n->in[IN_LENGTHS] = lengths;
        const view all = nnport_view(nnport_add_node(p, n), sizeof(float), shape, PLAIN_ORDER);
        parts[r.earliest] = nnport_view_slice(all, 0, 0, r.steps, 1);
        c->state = nnport_view_slice(all, 0, c->backward ? 0 : r.steps - 1, 1, 1);
        if (c->cell_state.value) c->cell_state = nnport_view_slice(all, 0, r.steps, 1, 1);
    }
    return count > 1 ? nnport_view_join(p, parts, count, 0) : *parts;
}

static view optional(const op *o, uint32_t i) {
    return has_input(o, i) ? nnport_input(o, i) : (view){0};
}

static void lower_recurrence(const op *o) {
    looped_cell c = {nnport_input(o, RECURRENCE_SUMS),   nnport_input(o, RECURRENCE_WEIGHTS),
                     optional(o, RECURRENCE_BIAS),       nnport_input(o, RECURRENCE_STATE),
                     optional(o, RECURRENCE_CELL_STATE), optional(o, RECURRENCE_LENGTHS),
                     int_param(o, RECURRENCE_CELL),      INFINITY,
                     int_param(o, RECURRENCE_BACKWARD)};
    nnport_set_output(o, RECURRENCE_OUT_STATES, nnport_loop_cell(o->p, &c));
    nnport_set_output(o, RECURRENCE_OUT_CELL_STATE,
                      c.cell_state.value ? c.cell_state
                                         : nnport_stretch(float_scalar(o->p, 0), &c.state.shape));
}

const rule nnport_recurrence_rules[] = {
    {NNPORT_OP_RECURRENCE, TYPE_BIT(F32), lower_recurrence},
    {0},
};
