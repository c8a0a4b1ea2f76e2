/* The float LSTMs, RNNs and SVDF. The inputs of all steps go through their weights at once. Plain
 * cells then loop over the steps, and the rest are unrolled. Views without a value stand for
 * omitted operands. */
#include <nnport/ops.h>
#include <string.h>

#include "drivers/cpu/lower/recurrence.h"
#include "ops/families/recurrent.h"
#include "ops/families/svdf.h"

enum { MOST_STEPS = 4096 };        /* of a sequence whose length is declared */
enum { MOST_STACKED = 128 * 128 }; /* weights of one gate */
enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES };
enum { RELU = 1, TANH = 4, SIGMOID = 6 };

/* One direction. An RNN has only the cell gate. */
typedef struct {
    view weights[GATES], aux_weights[GATES], recurrent[GATES], peephole[GATES], bias[GATES],
        norm[GATES];
    view projection, projection_bias, h, c;
    const nnport_operand *h_type, *c_type; /* NULL, or what the states are rounded to */
    int32_t activation;
    float cell_clip, projection_clip;
} cell;

static view optional(const op *o, uint32_t i) {
    return i && has_input(o, i) ? nnport_float_input(o, i) : (view){0};
}
static view add(program *p, view a, view b) { return b.value ? float_pair(p, a, PAIR_ADD, b) : a; }
static view times(program *p, view a, view b) { return float_pair(p, a, PAIR_MUL, b); }
static view clip(program *p, view x, float limit) {
    return limit > 0 ? nnport_apply_map(p, x, (map){MAP_CLAMP, .limits = {-limit, limit}}) : x;
}

static view activate(program *p, view x, int32_t code) {
    if (code == TANH || code == SIGMOID)
        return float_map(p, code == TANH ? MAP_TANH : MAP_LOGISTIC, x);
    return code ? nnport_apply_map(
                      p, x, (map){MAP_CLAMP, .limits = nnport_limits(&(nnport_operand){F32}, code)})
                : x;
}

static view rounded(program *p, view x, const nnport_operand *type) {
    return type ? nnport_dequantise(p, nnport_quantise(p, x, type), type) : x;
}

/* The views that are given, side by side along a dimension. */
static view join_gates(program *p, const view parts[GATES], uint32_t dim) {
    if (!parts[FORGET_GATE].value) return parts[CELL_GATE];
    const bool coupled = !parts[INPUT_GATE].value;
    return nnport_view_join(p, parts + coupled, GATES - coupled, dim);
}

/* Each gate's product with the rows of x, side by side. `biases` may be NULL. */
static view weigh(program *p, view x, const view weights[GATES], const view biases[GATES]) {
    view products[GATES] = {0};
    for (int g = 0; g < GATES; g++)
        if (weights[g].value)
            products[g] =
                nnport_dense(p, x, weights[g], biases ? biases[g] : (view){0}, FLOAT_PRODUCT);
    return join_gates(p, products, 1);
}

/* A gate's columns of such products. */
static view columns_of(const cell *c, int g, view all) {
    const uint32_t units = c->weights[g].shape.dim[0];
    size_t first = 0;
    for (int before = 0; before < g; before++) first += c->weights[before].value ? units : 0;
    return nnport_view_slice(all, 1, first, units, 1);
}

/* A gate before its activation. `sums` have their biases already, unless those come
 * after a norm. */
static view gate(program *p, const cell *c, int g, view sums) {
    view a = columns_of(c, g, sums);
    if (c->peephole[g].value) a = add(p, a, times(p, c->c, c->peephole[g]));
    return c->norm[g].value
               ? add(p, times(p, nnport_standardise(p, a, 1 << 1, 1e-8f), c->norm[g]), c->bias[g])
               : a;
}

/* Plain gates share one logistic, of all the sums. */
static view opening(program *p, const cell *c, int g, view sums, view *shared) {
    if (c->peephole[FORGET_GATE].value || c->norm[FORGET_GATE].value)
        return float_map(p, MAP_LOGISTIC, gate(p, c, g, sums));
    if (!shared->value) *shared = float_map(p, MAP_LOGISTIC, sums);
    return columns_of(c, g, *shared);
}

static void step(program *p, cell *c, view sums) {
    const view candidate = activate(p, gate(p, c, CELL_GATE, sums), c->activation);
    if (!c->c.value) {
        c->h = candidate;
        return;
    }
    view shared = {0};
    const view forget = opening(p, c, FORGET_GATE, sums, &shared);
    const view admit = c->weights[INPUT_GATE].value
                           ? opening(p, c, INPUT_GATE, sums, &shared)
                           : float_pair(p, float_scalar(p, 1), PAIR_SUB, forget);
    c->c = rounded(
        p, clip(p, add(p, times(p, forget, c->c), times(p, admit, candidate)), c->cell_clip),
        c->c_type);
    const view show = opening(p, c, OUTPUT_GATE, sums, &shared);
    c->h = times(p, show, activate(p, c->c, c->activation));
    if (c->projection.value)
        c->h = clip(p, nnport_dense(p, c->h, c->projection, c->projection_bias, FLOAT_PRODUCT),
                    c->projection_clip);
    c->h = rounded(p, c->h, c->h_type);
}

static view project(program *p, view sequence, const view weights[GATES],
                    const view biases[GATES]) {
    const uint32_t *dim = sequence.shape.dim;
    const view y =
        weigh(p, nnport_view_reshape(p, sequence, SHAPE(dim[0] * dim[1], dim[2])), weights, biases);
    return nnport_view_reshape(p, y, SHAPE(dim[0], dim[1], y.shape.dim[1]));
}

/* A loop's weights are a copy in float32. For large ones that pays only over many steps, and if
 * they are not stored narrow. */
static bool suits_loop(const cell *c, uint32_t steps) {
    enum { MANY_STEPS = 128 };
    const view *weights = &c->recurrent[CELL_GATE];
    const bool pays = view_count(weights) <= MOST_STACKED
                          ? steps > 1
                          : steps >= MANY_STEPS && weights->value && !weights->value->recipe;
    if (!pays || c->aux_weights[CELL_GATE].value || c->h_type) return false;
    if (!c->c.value) return c->activation == TANH || c->activation == RELU;
    return c->activation == TANH && c->weights[INPUT_GATE].value && !c->projection.value &&
           !c->peephole[FORGET_GATE].value && !c->norm[FORGET_GATE].value;
}

static view loop_over(program *p, cell *c, view x, bool time_major, bool backward) {
    for (int i = 0; i < 3 && c->c.value; i++) {
        view *gates = (view *[]){c->weights, c->recurrent, c->bias}[i];
        const view reordered[GATES] = {gates[INPUT_GATE], gates[OUTPUT_GATE], gates[FORGET_GATE],
                                       gates[CELL_GATE]};
        memcpy(gates, reordered, sizeof reordered);
    }
    const order by_time = time_major ? PLAIN_ORDER : (order){{1, 0, 2}};
    looped_cell looped = {nnport_permute(project(p, x, c->weights, c->bias), by_time),
                          join_gates(p, c->recurrent, 0),
                          .state = c->h,
                          .cell_state = c->c,
                          .cell = c->c.value              ? NNPORT_CELL_LSTM
                                  : c->activation == TANH ? NNPORT_CELL_TANH
                                                          : NNPORT_CELL_RELU,
                          .clip = c->cell_clip > 0 ? c->cell_clip : INFINITY,
                          .backward = backward};
    const view states = nnport_loop_cell(p, &looped);
    c->h = looped.state;
    c->c = looped.cell_state;
    return nnport_permute(states, by_time);
}

/* Returns the sequence of outputs, and leaves the final state in the cell. */
static view run_steps(program *p, cell *c, view x, view aux, bool time_major, bool backward) {
    const uint32_t time = !time_major, steps = x.shape.dim[time], batches = x.shape.dim[!time];
    if (suits_loop(c, steps)) return loop_over(p, c, x, time_major, backward);
    view projected = project(p, x, c->weights, c->norm[CELL_GATE].value ? NULL : c->bias);
    if (c->aux_weights[CELL_GATE].value)
        projected = add(p, projected, project(p, aux, c->aux_weights, NULL));
    /* Small matrices are worth a copy that lets all gates take one product. */
    const bool stacks = steps > 1 && view_count(&c->recurrent[CELL_GATE]) <= MOST_STACKED;
    const view stacked[GATES] = {[CELL_GATE] = stacks ? join_gates(p, c->recurrent, 0) : (view){0}};
    view *outputs = TEMPORARY(p, view, steps);
    for (uint32_t i = 0; i < steps; i++) {
        const uint32_t t = backward ? steps - 1 - i : i;
        const view now = nnport_view_reshape(p, nnport_view_slice(projected, time, t, 1, 1),
                                             SHAPE(batches, projected.shape.dim[2]));
        step(p, c, add(p, weigh(p, c->h, stacks ? stacked : c->recurrent, NULL), now));
        outputs[t] = nnport_view_reshape(
            p, c->h, SHAPE(time ? batches : 1, time ? 1 : batches, c->h.shape.dim[1]));
    }
    return steps > 1 ? nnport_view_join(p, outputs, steps, time) : *outputs;
}

/* Where each of a direction's runs of inputs starts; 0 for none. */
typedef struct {
    uint32_t weights, states, activation, norms, aux_weights;
} cell_inputs;

static cell lstm_cell(const op *o, cell_inputs at) {
    cell c = {.projection = optional(o, at.weights + LSTM_PROJECTION),
              .projection_bias = optional(o, at.weights + LSTM_PROJECTION_BIAS),
              .h = optional(o, at.states),
              .c = optional(o, at.states + LSTM_CELL_STATE - LSTM_OUTPUT_STATE),
              .activation = int_param(o, at.activation),
              .cell_clip = nnport_float_param(o, at.activation + LSTM_CELL_CLIP - LSTM_ACTIVATION),
              .projection_clip =
                  nnport_float_param(o, at.activation + LSTM_PROJECTION_CLIP - LSTM_ACTIVATION)};
    for (uint32_t g = 0; g < GATES; g++) {
        c.weights[g] = optional(o, at.weights + LSTM_INPUT_WEIGHTS + g);
        c.recurrent[g] = optional(o, at.weights + LSTM_RECURRENT_WEIGHTS + g);
        c.bias[g] = optional(o, at.weights + LSTM_BIASES + g);
        c.norm[g] = optional(o, at.norms + g);
        if (g != CELL_GATE)
            c.peephole[g] = optional(o, at.weights + LSTM_PEEPHOLES + MIN(g, CELL_GATE));
        if (at.aux_weights) c.aux_weights[g] = optional(o, at.aux_weights + g);
    }
    return c;
}

static cell rnn_cell(const op *o, cell_inputs at) {
    cell c = {.h = optional(o, at.weights + RNN_STATE), .activation = int_param(o, at.activation)};
    c.weights[CELL_GATE] = optional(o, at.weights + RNN_INPUT_WEIGHTS);
    c.recurrent[CELL_GATE] = optional(o, at.weights + RNN_RECURRENT_WEIGHTS);
    c.bias[CELL_GATE] = optional(o, at.weights + RNN_BIAS);
    c.aux_weights[CELL_GATE] = optional(o, at.aux_weights);
    return c;
}

static const cell_inputs plain_rnn = {RNN_WEIGHTS, .activation = RNN_ACTIVATION};

/* Sets the state outputs from `first` on, if there are any. Returns the index after them. */
static uint32_t set_state(const op *o, uint32_t first, const cell *c) {
    if (first >= o->operation->output_count) return first;
    nnport_set_float_output(o, first++, c->h);
    if (c->c.value) nnport_set_float_output(o, first++, c->c);
    return first;
}

static void one_step(const op *o, cell *c) {
    const view x = nnport_input(o, INPUT);
    run_steps(o->p, c, nnport_view_reshape(o->p, x, SHAPE(1, x.shape.dim[0], x.shape.dim[1])),
              (view){0}, true, false);
}

static void lstm(const op *o) {
    cell c =
        lstm_cell(o, (cell_inputs){LSTM_WEIGHTS, LSTM_OUTPUT_STATE, LSTM_ACTIVATION, LSTM_NORMS});
    one_step(o, &c);
    nnport_set_output(
        o, LSTM_OUT_SCRATCH,
        nnport_stretch(float_scalar(o->p, 0), &out_operand(o, LSTM_OUT_SCRATCH)->shape));
    nnport_set_output(o, set_state(o, LSTM_OUT_OUTPUT_STATE, &c), c.h);
}

static void rnn(const op *o) {
    cell c = rnn_cell(o, plain_rnn);
    one_step(o, &c);
    nnport_set_output(o, set_state(o, RNN_OUT_STATE, &c), c.h);
}

enum { IS_RNN, IS_LSTM };

static uint32_t time_major_at(const op *o) {
    switch (o->operation->code) {
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN: return RNN_TIME_MAJOR;
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM:
    case NNPORT_OP_ROUNDING_LSTM: return SEQUENCE_LSTM_TIME_MAJOR;
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN: return BI_RNN_TIME_MAJOR;
    default: return BI_LSTM_TIME_MAJOR;
    }
}

/* The sizes bound those of the nodes of one step. */
static bool claim_steps(const op *o, bool time_major, uint64_t directions, bool normalised) {
    const uint64_t each = (o->variant == IS_RNN ? 8 : normalised ? 88 : 32) << 10;
    return nnport_claim_memory(o, directions * in_operand(o, INPUT)->shape.dim[!time_major] * each);
}

static void unidirectional(const op *o) {
    const bool is_lstm = o->variant == IS_LSTM, time_major = int_param(o, time_major_at(o));
    if (!claim_steps(o, time_major, 1, has_input(o, SEQUENCE_LSTM_NORMS + CELL_GATE))) return;
    const cell_inputs plain_lstm = {LSTM_WEIGHTS, LSTM_OUTPUT_STATE, LSTM_ACTIVATION,
                                    SEQUENCE_LSTM_NORMS};
    cell c = is_lstm ? lstm_cell(o, plain_lstm) : rnn_cell(o, plain_rnn);
    if (o->operation->code == NNPORT_OP_ROUNDING_LSTM) {
        c.h_type = in_operand(o, LSTM_OUTPUT_STATE);
        c.c_type = in_operand(o, LSTM_CELL_STATE);
    }
    nnport_set_float_output(
        o, OUTPUT, run_steps(o->p, &c, nnport_input(o, INPUT), (view){0}, time_major, false));
    set_state(o, SEQUENCE_OUT_OUTPUT_STATE, &c);
}

static void bidirectional(const op *o) {
    static const cell_inputs directions[][2] = {
        [IS_RNN] = {{BI_RNN_FW_WEIGHTS, 0, BI_RNN_ACTIVATION, 0, BI_RNN_FW_AUX_WEIGHTS},
                    {BI_RNN_BW_WEIGHTS, 0, BI_RNN_ACTIVATION, 0, BI_RNN_BW_AUX_WEIGHTS}},
        [IS_LSTM] = {{BI_LSTM_FW_WEIGHTS, BI_LSTM_FW_STATES, BI_LSTM_ACTIVATION, BI_LSTM_FW_NORMS,
                      BI_LSTM_FW_AUX_WEIGHTS},
                     {BI_LSTM_BW_WEIGHTS, BI_LSTM_BW_STATES, BI_LSTM_ACTIVATION, BI_LSTM_BW_NORMS,
                      BI_LSTM_BW_AUX_WEIGHTS}}};
    const bool is_lstm = o->variant == IS_LSTM, time_major = int_param(o, time_major_at(o));
    const bool merge = int_param(o, is_lstm ? BI_LSTM_MERGE : BI_RNN_MERGE);
    const bool normalised =
        has_input(o, BI_LSTM_FW_NORMS + CELL_GATE) || has_input(o, BI_LSTM_BW_NORMS + CELL_GATE);
    if (!claim_steps(o, time_major, 2, normalised)) return;
    const view x = nnport_input(o, INPUT);
    const view aux = optional(o, is_lstm ? BI_LSTM_AUX_INPUT : BI_RNN_AUX_INPUT);
    view sequences[2];
    for (uint32_t back = 0, state_at = 2 - merge; back < 2; back++) {
        cell c = (is_lstm ? lstm_cell : rnn_cell)(o, directions[o->variant][back]);
        const bool reads_aux = back && aux.value && !c.aux_weights[CELL_GATE].value;
        sequences[back] = run_steps(o->p, &c, reads_aux ? aux : x, aux, time_major, back);
        if (!merge) nnport_set_output(o, back, sequences[back]);
        state_at = set_state(o, state_at, &c);
    }
    if (merge) nnport_set_output(o, OUTPUT, nnport_view_join(o->p, sequences, 2, 2));
}

static void svdf(const op *o) {
    program *p = o->p;
    const view x = nnport_input(o, INPUT), in_time = nnport_float_input(o, SVDF_TIME_WEIGHTS);
    const uint32_t batches = x.shape.dim[0], filters = in_time.shape.dim[0],
                   slots = in_time.shape.dim[1], rank = int_param(o, SVDF_RANK);
    const view parts[] = {
        nnport_view_slice(
            nnport_view_reshape(p, nnport_input(o, SVDF_STATE), SHAPE(batches, filters, slots)), 2,
            0, slots - 1, 1),
        nnport_view_reshape(p,
                            nnport_dense(p, x, nnport_float_input(o, SVDF_FEATURE_WEIGHTS),
                                         (view){0}, FLOAT_PRODUCT),
                            SHAPE(batches, filters, 1))};
    const view memory = slots > 1 ? nnport_view_join(p, parts, 2, 2) : parts[1];
    const view terms = nnport_view_reshape(p, times(p, memory, in_time),
                                           SHAPE(batches, filters / rank, rank * slots));
    const view sums =
        nnport_view_reshape(p, float_sum(p, terms, 1 << 2, 1), SHAPE(batches, filters / rank));
    nnport_set_output(o, SVDF_OUT_STATE,
                      nnport_pad(p, nnport_view_slice(memory, 2, 1, slots - 1, 1), (uint32_t[3]){0},
                                 (uint32_t[3]){0, 0, 1}, &(float){0}));
    nnport_set_output(
        o, SVDF_OUT_VALUES,
        activate(p, add(p, sums, optional(o, SVDF_BIAS)), int_param(o, SVDF_ACTIVATION)));
}

static const char *why_not_sequence(const op *o) {
    const nnport_shape *x = &in_operand(o, INPUT)->shape;
    if (x->rank != 3 || in_operand(o, time_major_at(o))->lifetime != NNPORT_CONSTANT) return NULL;
    const uint32_t steps = x->dim[!int_param(o, time_major_at(o))];
    return steps != NNPORT_UNKNOWN && steps > MOST_STEPS
               ? "it unrolls sequences, of at most 4096 steps"
               : NULL;
}

const rule nnport_recurrent_rules[] = {
    {ANEURALNETWORKS_LSTM, FLOATS, lstm},
    {ANEURALNETWORKS_RNN, FLOATS, rnn},
    {ANEURALNETWORKS_SVDF, FLOATS, svdf},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, FLOATS, unidirectional, IS_LSTM,
     why_not_sequence},
    {NNPORT_OP_ROUNDING_LSTM, TYPE_BIT(S8) | TYPE_BIT(SYM16), unidirectional, IS_LSTM,
     why_not_sequence},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN, FLOATS, unidirectional, IS_RNN, why_not_sequence},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM, FLOATS, bidirectional, IS_LSTM, why_not_sequence},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN, FLOATS, bidirectional, IS_RNN, why_not_sequence},
    {0},
};
