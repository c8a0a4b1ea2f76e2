/* If, Loop and Scan. */
#include "import/loop.h"
#include "import/onnx/lower/tensors.h"

static const onnx_graph *graph_attribute(net *n, const site *op, const char *name,
                                         uint32_t own_inputs, uint32_t outputs) {
    const attribute *a = attribute_of(op->source, name);
    if (!a || !a->graph) REFUSE(n->scope, "damaged: it has no %s", name);
    const onnx_graph *g = a->graph;
    if (g->inputs.count - g->captured_count != own_inputs || g->outputs.count != outputs)
        REFUSE(n->scope, "damaged: expected %u inputs and %u outputs of its %s, found %u and %u",
               own_inputs, outputs, name, g->inputs.count - g->captured_count, g->outputs.count);
    return g;
}

static value **walk_through(net *n, const site *op, const onnx_graph *g, value *const *inputs) {
    return nnport_walk_graph(op->walk->pass, n, g->number, inputs, g->inputs.count);
}

static value *branch(net *n, site *op) {
    const bool holds = nnport_number_at(n, input(n, op, 0), 0, "the condition") != 0;
    const onnx_graph *g =
        graph_attribute(n, op, holds ? "then_branch" : "else_branch", 0, op->out_count);
    value **results = walk_through(n, op, g, op->in + g->first_captured);
    for (uint32_t i = 0; i < op->out_count; i++) op->results[i] = results[i];
    return results[0];
}

/* ---- What Loop and Scan share. ---- */

/* The results of each turn so far, for one output. */
typedef struct {
    value **turns;
    uint32_t count;
} series;

typedef struct {
    const site *op;
    const onnx_graph *body;
    uint32_t carried_count, series_count;
    /* Of the loop's values: where those that the body reads start, and where the series are once
     * the turns are no longer unrolled. */
    uint32_t first_scanned, first_captured, first_series;
    series *unrolled; /* NULL after that */
    uint32_t scanned_count;
    int64_t limit; /* of the turns */
} repetition;

enum { COUNTER, FIRST_CARRIED };

static void extend(net *n, series *s, value *item) {
    if (!(s->count & (s->count - 1))) {
        value **turns = NEW(n->scope, value *, 2 * (size_t)s->count + 1);
        s->turns = s->count ? memcpy(turns, s->turns, s->count * sizeof(value *)) : turns;
    }
    s->turns[s->count++] = item;
}

/* Takes the body's results from its carried values on. Returns whether there are turns left. */
static value *end_turn(net *n, repetition *r, value **values, value *const *results) {
    for (uint32_t i = 0; i < r->carried_count; i++) values[FIRST_CARRIED + i] = results[i];
    for (uint32_t i = 0; i < r->series_count; i++) {
        value *item = expand_dims(n, results[r->carried_count + i], 0),
              **whole = &values[r->first_series + i];
        if (r->unrolled)
            extend(n, &r->unrolled[i], item);
        else
            *whole = JOIN(n, 0, *whole, item);
    }
    values[COUNTER] = plus(n, values[COUNTER], 1);
    return compare_with(n, NN(LESS), values[COUNTER], (double)r->limit);
}

/* A series of no turns has the sizes that the body declares. */
static value *empty_series(net *n, const repetition *r, uint32_t index) {
    const int32_t number =
        r->body->outputs.numbers[r->body->outputs.count - r->series_count + index];
    const declaration *d = r->body->tensors[number].declared;
    if (!d->type)
        REFUSE(n->scope, "the body must declare the types of its outputs, as it never runs");
    nnport_shape shape = SHAPE(0);
    for (uint32_t i = 0; d->sizes.shape.rank != NNPORT_UNKNOWN && i < d->sizes.shape.rank; i++)
        nnport_append_size(n, &shape,
                           d->sizes.shape.dim[i] == NNPORT_UNKNOWN ? 0 : d->sizes.shape.dim[i]);
    return nnport_constant(n, PLAIN(d->type->operand), shape, NULL);
}

/* The carried values, and then the scanned ones, are `given`. Sets the operator's results. */
static void repeat(net *n, site *op, repetition *r, value *const *given, bool starts,
                   value *(*turn)(net *, value **, void *)) {
    r->first_scanned = FIRST_CARRIED + r->carried_count;
    r->first_captured = r->first_scanned + r->scanned_count;
    r->first_series = r->first_captured + r->body->captured_count;
    r->unrolled = NEW(n->scope, series, r->series_count);
    const uint32_t count = r->first_series + r->series_count;
    value **values = NEW(n->scope, value *, count);
    bool *changes = NEW(n->scope, bool, count);
    values[COUNTER] = nnport_literal(n, OF_TYPE(I64), 0);
    for (uint32_t i = FIRST_CARRIED; i < r->first_series; i++)
        values[i] = i < r->first_captured ? given[i - FIRST_CARRIED]
                                          : op->in[r->body->first_captured + i - r->first_captured];
    for (uint32_t i = 0; i < count; i++) changes[i] = i < r->first_scanned || i >= r->first_series;

    const loop l = {values, changes, count, turn, r};
    value *goes_on = nnport_unroll(n, &l, nnport_literal(n, OF_TYPE(B8), starts && r->limit > 0));
    for (uint32_t i = 0; i < r->series_count; i++) {
        const series *s = &r->unrolled[i];
        values[r->first_series + i] =
            s->count ? nnport_join(n, NULL, 0, s->turns, s->count) : empty_series(n, r, i);
    }
    r->unrolled = NULL;
    if (goes_on) nnport_loop_at_run_time(op->walk, &l, goes_on);
    for (uint32_t i = 0; i < op->out_count; i++)
        op->results[i] = values[i < r->carried_count ? FIRST_CARRIED + i
                                                     : r->first_series + i - r->carried_count];
}

static value **body_inputs(net *n, const repetition *r, value *const *values) {
    const uint32_t count = r->body->inputs.count, captured = r->body->captured_count;
    value **inputs = NEW(n->scope, value *, count);
    for (uint32_t i = 0; i < captured; i++)
        inputs[count - captured + i] = values[r->first_captured + i];
    return inputs;
}

/* ---- Loop. ---- */

enum { LIMIT, CONDITION, FIRST_GIVEN };

static value *loop_turn(net *n, value **values, void *user) {
    repetition *r = user;
    value **inputs = body_inputs(n, r, values);
    inputs[0] = values[COUNTER];
    inputs[CONDITION] = nnport_literal(n, OF_TYPE(B8), true);
    for (uint32_t i = 0; i < r->carried_count; i++)
        inputs[FIRST_GIVEN + i] = values[FIRST_CARRIED + i];
    value **results = walk_through(n, r->op, r->body, inputs);
    value *more = end_turn(n, r, values, results + 1);
    if (more->data && nnport_number_at(n, more, 0, "the condition") == 0) return more;
    return both(n, more, results[0]);
}

static value *loop_while(net *n, site *op) {
    const value *limit = optional_input(op, LIMIT), *condition = optional_input(op, CONDITION);
    repetition r = {op, .carried_count = MAX(op->in_count, FIRST_GIVEN) - FIRST_GIVEN,
                    .limit = INT64_MAX};
    if (op->out_count < r.carried_count)
        REFUSE(n->scope, "damaged: it has fewer outputs than it carries");
    for (uint32_t i = FIRST_GIVEN; i < op->in_count; i++) input(n, op, i);
    r.series_count = op->out_count - r.carried_count;
    r.body = graph_attribute(n, op, "body", FIRST_GIVEN + r.carried_count, 1 + op->out_count);
    if (limit && nnport_number_at(n, limit, 0, "the number of turns") < 0x1p62)
        r.limit = (int64_t)fmax(nnport_number_at(n, limit, 0, "the number of turns"), 0);
    const bool starts = !condition || nnport_number_at(n, condition, 0, "the condition") != 0;
    repeat(n, op, &r, op->in + MIN(op->in_count, FIRST_GIVEN), starts, loop_turn);
    return op->results[0];
}

/* ---- Scan. ---- */

static value *scan_turn(net *n, value **values, void *user) {
    repetition *r = user;
    value **inputs = body_inputs(n, r, values);
    for (uint32_t i = 0; i < r->carried_count; i++) inputs[i] = values[FIRST_CARRIED + i];
    for (uint32_t i = 0; i < r->scanned_count; i++)
        inputs[r->carried_count + i] =
            nnport_gathered(n, values[r->first_scanned + i], 0, values[COUNTER]);
    return end_turn(n, r, values, walk_through(n, r->op, r->body, inputs));
}

static int64_t listed(net *n, const site *op, const char *name, uint32_t i, uint32_t count) {
    const int_list list = nnport_int_attributes(op, name);
    if (list.count) nnport_expect_count(n, list, count, name);
    return list.count ? list.at[i] : 0;
}

static value *scan(net *n, site *op) {
    if (op->source->opset < 9) REFUSE(n->scope, "expected an opset of at least 9");
    repetition r = {op, .scanned_count = nnport_size_attribute(op, "num_scan_inputs")};
    if (r.scanned_count > op->in_count || op->in_count - r.scanned_count > op->out_count)
        REFUSE(n->scope, "damaged: it cannot scan %u of %u inputs", r.scanned_count, op->in_count);
    r.carried_count = op->in_count - r.scanned_count;
    r.series_count = op->out_count - r.carried_count;
    r.body = graph_attribute(n, op, "body", op->in_count, op->out_count);
    for (uint32_t i = 0; i < r.carried_count; i++) input(n, op, i);
    for (uint32_t i = 0; i < r.scanned_count; i++) {
        value *x = input(n, op, r.carried_count + i);
        x = nnport_with_axis_moved(
            n, x, nnport_axis(n, listed(n, op, "scan_input_axes", i, r.scanned_count), rank_of(x)),
            0);
        if (i && x->shape.dim[0] != r.limit) REFUSE(n->scope, "expected sequences of one length");
        r.limit = x->shape.dim[0];
        op->in[r.carried_count + i] =
            listed(n, op, "scan_input_directions", i, r.scanned_count) ? reverse(n, x, 0) : x;
    }
    repeat(n, op, &r, op->in, true, scan_turn);
    for (uint32_t i = 0; i < r.series_count; i++) {
        value **y = &op->results[r.carried_count + i];
        const int64_t axis = listed(n, op, "scan_output_axes", i, r.series_count);
        if (listed(n, op, "scan_output_directions", i, r.series_count)) *y = reverse(n, *y, 0);
        if (!axis) continue;
        uint32_t order[NNPORT_MAX_RANK];
        const uint32_t rank = nnport_rank(n, *y), place = nnport_axis(n, axis, rank);
        for (uint32_t d = 0; d < rank; d++) order[d] = d == place ? 0 : d + (d < place);
        *y = EMIT(n, NN(TRANSPOSE), *y, nnport_int_vector(n, order, rank));
    }
    return op->results[0];
}

const operator_row nnport_onnx_control[] = {
    {"If", branch, 1, 0, "then_branch else_branch"},
    {"Loop", loop_while, ANY_NUMBER, 0, "body"},
    {"Scan", scan, ANY_NUMBER, 0,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
    {0},
};
