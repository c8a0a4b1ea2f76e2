/* RNN, GRU and LSTM. All steps' inputs go through their weights at once. The steps of a usual cell
 * are then one operation, and the others' are unrolled. */
#include <strings.h>

#include "import/onnx/lower/layers.h"

enum { SEQUENCE, WEIGHTS, RECURRENT, BIASES, LENGTHS, FIRST_STATE, FIRST_CELL, PEEPHOLES };
enum { RNN = 1, GRU = 3, LSTM = 4 }; /* by their numbers of gates */
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE };
enum { UPDATE_GATE, RESET_GATE, HIDDEN_GATE };
enum { MOST_ACTIVATIONS = 3 };

/* One direction. */
typedef struct {
    const site *op;
    uint32_t units;
    value *weights, *recurrent;
    value *bias, *recurrent_bias, *peepholes; /* may be NULL */
    activation activations[MOST_ACTIVATIONS];
    float clip;
    value *state, *cell;
} direction;

static value *gates(net *n, const direction *d, value *all, uint32_t axis, uint32_t first,
                    uint32_t count) {
    return all ? sliced(n, all, axis, (int64_t)first * d->units, (int64_t)count * d->units) : NULL;
}

static value *activated(net *n, const direction *d, uint32_t which, value *x) {
    return nnport_activated(n, nnport_clipped(n, x, -d->clip, d->clip), d->activations[which]);
}

static value *recurrence(net *n, const direction *d, value *state, uint32_t first, uint32_t count) {
    return nnport_dense_layer(n, d->op, state, gates(n, d, d->recurrent, 0, first, count),
                              gates(n, d, d->recurrent_bias, 0, first, count));
}

static value *opening(net *n, const direction *d, value *sums, uint32_t gate) {
    value *sum = gates(n, d, sums, 1, gate, 1);
    if (d->peepholes)
        sum = add(n, sum, multiply(n, d->cell, gates(n, d, d->peepholes, 0, gate, 1)));
    return activated(n, d, 0, sum);
}

static void lstm_step(net *n, direction *d, value *projected) {
    value *sums = add(n, recurrence(n, d, d->state, 0, LSTM), projected);
    value *admit = opening(n, d, sums, INPUT_GATE);
    value *keep = flag_attribute(d->op, "input_forget")
                      ? subtract(n, nnport_literal(n, admit, 1), admit)
                      : opening(n, d, sums, FORGET_GATE);
    value *candidate = activated(n, d, 1, gates(n, d, sums, 1, CELL_GATE, 1));
    d->cell = add(n, multiply(n, keep, d->cell), multiply(n, admit, candidate));
    d->state = multiply(n, opening(n, d, sums, OUTPUT_GATE),
                        nnport_activated(n, d->cell, d->activations[2]));
}

static void gru_step(net *n, direction *d, value *projected) {
    const bool resets_last = flag_attribute(d->op, "linear_before_reset");
    value *recurred = recurrence(n, d, d->state, 0, resets_last ? GRU : 2);
    value *openings =
        activated(n, d, 0, add(n, gates(n, d, recurred, 1, 0, 2), gates(n, d, projected, 1, 0, 2)));
    value *update = gates(n, d, openings, 1, UPDATE_GATE, 1),
          *reset = gates(n, d, openings, 1, RESET_GATE, 1);
    value *memory = resets_last ? multiply(n, reset, gates(n, d, recurred, 1, HIDDEN_GATE, 1))
                                : recurrence(n, d, multiply(n, reset, d->state), HIDDEN_GATE, 1);
    value *candidate =
        activated(n, d, 1, add(n, memory, gates(n, d, projected, 1, HIDDEN_GATE, 1)));
    d->state = add(n, candidate, multiply(n, update, subtract(n, d->state, candidate)));
}

static void step(net *n, direction *d, value *projected) {
    if (d->op->code == LSTM)
        lstm_step(n, d, projected);
    else if (d->op->code == GRU)
        gru_step(n, d, projected);
    else
        d->state = activated(n, d, 0, add(n, recurrence(n, d, d->state, 0, RNN), projected));
}

/* `running` is NULL, or [steps, batches, 1]: false where a sequence has ended. */
static value *unroll(net *n, direction *d, value *x, value *running, bool backward) {
    const uint32_t steps = x->shape.dim[0];
    value *projected = nnport_dense_layer(n, d->op, x, d->weights, d->bias);
    value **outputs = NEW(n->scope, value *, steps);
    for (uint32_t i = 0; i < steps; i++) {
        const uint32_t t = backward ? steps - 1 - i : i;
        value *state = d->state, *cell = d->cell,
              *runs = running ? item_of(n, running, 0, t) : NULL;
        step(n, d, item_of(n, projected, 0, t));
        if (runs) d->state = choose(n, runs, d->state, state);
        if (runs && cell) d->cell = choose(n, runs, d->cell, cell);
        outputs[t] = d->state;
    }
    return nnport_reshaped(n, nnport_join(n, NULL, 0, outputs, steps),
                           SHAPE(steps, x->shape.dim[1], d->units));
}

enum { UNUSUAL = -1 };

static bool activates_by(const direction *d, uint32_t which, const char *name) {
    return !strcasecmp(d->activations[which].name, name);
}

/* One of RECURRENCE's, or UNUSUAL. */
static int32_t cell_of(const direction *d) {
    if (d->weights->type != F32 || !isinf(d->clip) || d->peepholes) return UNUSUAL;
    if (d->op->code == RNN)
        return activates_by(d, 0, "Tanh")   ? NNPORT_CELL_TANH
               : activates_by(d, 0, "Relu") ? NNPORT_CELL_RELU
                                            : UNUSUAL;
    if (!activates_by(d, 0, "Sigmoid") || !activates_by(d, 1, "Tanh")) return UNUSUAL;
    if (d->op->code == GRU)
        return flag_attribute(d->op, "linear_before_reset") ? NNPORT_CELL_GRU : UNUSUAL;
    return activates_by(d, 2, "Tanh") && !flag_attribute(d->op, "input_forget") ? NNPORT_CELL_LSTM
                                                                                : UNUSUAL;
}

/* The recurrent biases join the others, but for that which a GRU's reset gate multiplies. */
static value *loop_over(net *n, direction *d, value *x, value *lengths, bool backward) {
    value *joining = d->recurrent_bias, *apart = NULL;
    if (joining && d->op->code == GRU) {
        apart = gates(n, d, joining, 0, HIDDEN_GATE, 1);
        joining = JOIN(n, 0, gates(n, d, joining, 0, 0, 2), full(n, x, SHAPE(d->units), 0));
    }
    value *sums =
        nnport_dense_layer(n, d->op, x, d->weights, joining ? add(n, d->bias, joining) : NULL);
    value *out[] = {nnport_net_value(n, x), nnport_net_value(n, x)}, *none = omitted(n, F32);
    nnport_net_add(n, NNPORT_OP_RECURRENCE,
                   VALUES(sums, d->recurrent, apart ? apart : none, d->state,
                          d->cell ? d->cell : none, lengths ? lengths : omitted(n, I32),
                          int_scalar(n, cell_of(d)), bool_scalar(n, backward)),
                   out, COUNT_OF(out));
    d->state = item_of(n, out[0], 0, backward ? 0 : x->shape.dim[0] - 1);
    if (d->cell) d->cell = out[1];
    return out[0];
}

/* `lengths` is NULL, or [batches]. Outputs are zeros after a sequence's end. */
static value *run_steps(net *n, direction *d, value *x, value *lengths, bool backward) {
    value *running = lengths ? compare(n, NN(LESS), nnport_positions(n, x->shape.dim[0], 0, 3),
                                       nnport_with_axis_added(n, lengths, 1))
                             : NULL;
    value *y = cell_of(d) == UNUSUAL ? unroll(n, d, x, running, backward)
                                     : loop_over(n, d, x, lengths, backward);
    if (!running) return y;
    value *zero = nnport_literal(n, y, 0), *ever_ran = item_of(n, running, 0, 0);
    d->state = choose(n, ever_ran, d->state, zero);
    if (d->cell) d->cell = choose(n, ever_ran, d->cell, zero);
    return choose(n, running, y, zero);
}

/* ---- Reading the operator. ---- */

static float next_parameter(const site *op, const char *name, uint32_t *taken) {
    const attribute *list = attribute_of(op->source, name);
    return list && list->floats && *taken < list->count ? list->floats[(*taken)++] : NAN;
}

/* Only the activations that have parameters take them from the lists. */
static void read_activations(net *n, direction *d, uint32_t index) {
    const uint32_t each = d->op->code == RNN ? 1 : (uint32_t)d->op->code - 1;
    const attribute *names = attribute_of(d->op->source, "activations");
    if (names && !names->count) names = NULL;
    if (names && (!names->texts || names->count < (index + 1) * each))
        REFUSE(n->scope, "expected %u activations for each direction", each);
    uint32_t alphas = 0, betas = 0;
    for (uint32_t i = 0; i < (index + 1) * each; i++) {
        activation a = {names                   ? names->texts[i]
                        : i % each || each == 1 ? "Tanh"
                                                : "Sigmoid",
                        NAN, NAN};
        const uint32_t parameters = nnport_activation_parameters(n, a.name);
        if (parameters > 0) a.alpha = next_parameter(d->op, "activation_alpha", &alphas);
        if (parameters > 1) a.beta = next_parameter(d->op, "activation_beta", &betas);
        d->activations[i % each] = a;
    }
}

static value *share_of(net *n, const site *op, uint32_t i, uint32_t index, nnport_shape shape) {
    value *all = optional_input(op, i);
    if (!all) return NULL;
    if (i == FIRST_STATE || i == FIRST_CELL)
        all = item_of(n, all, flag_attribute(op, "layout"), index);
    else
        all = item_of(n, all, 0, index);
    if (!shape_equal(&all->shape, &shape))
        REFUSE(n->scope, "input %u: expected %s for each direction, found %s", i,
               SHAPE_TEXT(&shape), SHAPE_TEXT(&all->shape));
    return all;
}

static direction direction_of(net *n, const site *op, const value *x, uint32_t index) {
    direction d = {op, last_size(input(n, op, RECURRENT)),
                   .clip = nnport_float_attribute(op, "clip", INFINITY)};
    const uint32_t rows = nnport_size(n, (int64_t)op->code * d.units);
    const nnport_shape state = SHAPE(x->shape.dim[1], d.units);
    input(n, op, WEIGHTS);
    d.weights = share_of(n, op, WEIGHTS, index, SHAPE(rows, last_size(x)));
    d.recurrent = share_of(n, op, RECURRENT, index, SHAPE(rows, d.units));
    value *biases = share_of(n, op, BIASES, index, SHAPE(2 * rows));
    d.bias = biases ? sliced(n, biases, 0, 0, rows) : NULL;
    d.recurrent_bias = biases ? sliced(n, biases, 0, rows, rows) : NULL;
    d.peepholes = share_of(n, op, PEEPHOLES, index, SHAPE(3 * d.units));
    d.state = share_of(n, op, FIRST_STATE, index, state);
    d.cell = share_of(n, op, FIRST_CELL, index, state);
    if (!d.state) d.state = full(n, x, state, 0);
    if (!d.cell && op->code == LSTM) d.cell = full(n, x, state, 0);
    read_activations(n, &d, index);
    return d;
}

/* NULL if no sequence ends early. */
static value *early_ends(net *n, value *lengths, const value *x) {
    if (!lengths) return NULL;
    const uint32_t steps = x->shape.dim[0], batches = x->shape.dim[1];
    lengths = nnport_reshaped(n, as_int32(n, lengths), SHAPE(batches));
    bool all_run = lengths->data;
    for (uint32_t i = 0; all_run && i < batches; i++)
        all_run = nnport_number_at(n, lengths, i, "the lengths") >= steps;
    return all_run ? NULL : lengths;
}

static value *recur(net *n, site *op) {
    enum { FORWARD, REVERSE, BOTH_WAYS };
    const uint32_t way = CHOICE(op, "direction", "forward", "reverse", "bidirectional"),
                   count = 1 + (way == BOTH_WAYS);
    const bool batch_first = flag_attribute(op, "layout");
    value *x = input(n, op, SEQUENCE);
    expect_rank(n, x, 3, "the input");
    if (is_empty(x)) REFUSE(n->scope, "expected an input that is not empty");
    if (batch_first) x = PERMUTED(n, x, 1, 0, 2);
    value *lengths = early_ends(n, optional_input(op, LENGTHS), x);
    value *outputs[2], *states[2], *cells[2];
    for (uint32_t i = 0; i < count; i++) {
        direction d = direction_of(n, op, x, i);
        value *y = run_steps(n, &d, x, lengths, i || way == REVERSE);
        outputs[i] = nnport_with_axis_added(n, y, 1);
        states[i] = nnport_with_axis_added(n, d.state, batch_first);
        cells[i] = nnport_with_axis_added(n, d.cell ? d.cell : d.state, batch_first);
    }
    set_result(op, 1, nnport_join(n, NULL, batch_first, states, count));
    if (op->code == LSTM) set_result(op, 2, nnport_join(n, NULL, batch_first, cells, count));
    value *y = nnport_join(n, NULL, 1, outputs, count);
    return batch_first ? PERMUTED(n, y, 2, 0, 1, 3) : y;
}

/* Bytes [directions, depth, 4 units], with one scale for each direction or each column. */
static value *real_weights(net *n, const site *op, uint32_t i, uint32_t scale_at) {
    value *bytes = input(n, op, i), *scale = input(n, op, scale_at),
          *zero_point = input(n, op, scale_at + 1);
    expect_rank(n, bytes, 3, "the weights");
    const nnport_shape shape =
        SHAPE(bytes->shape.dim[0], rank_of(scale) > 1 ? last_size(bytes) : 1, 1);
    value *centred = subtract(n, as_float32(n, transposed(n, bytes)),
                              nnport_reshaped(n, as_float32(n, zero_point), shape));
    return multiply(n, centred, nnport_reshaped(n, scale, shape));
}

static value *quantised_lstm(net *n, site *op) {
    enum { WEIGHT_SCALE = 8, RECURRENT_SCALE = 10 };
    op->in[WEIGHTS] = real_weights(n, op, WEIGHTS, WEIGHT_SCALE);
    op->in[RECURRENT] = real_weights(n, op, RECURRENT, RECURRENT_SCALE);
    return recur(n, op);
}

#define ATTRIBUTES                                                                    \
    "activation_alpha activation_beta activations clip direction hidden_size layout " \
    "output_sequence"

const operator_row nnport_onnx_recurrent[] = {
    {"RNN", recur, 6, WIDENS, ATTRIBUTES, RNN},
    {"GRU", recur, 6, WIDENS, ATTRIBUTES " linear_before_reset", GRU},
    {"LSTM", recur, 8, WIDENS, ATTRIBUTES " input_forget", LSTM},
    {"DynamicQuantizeLSTM", quantised_lstm, 12, MICROSOFT, ATTRIBUTES " input_forget", LSTM},
    {0},
};
