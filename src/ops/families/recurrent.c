/* The float RNNs and LSTMs. */
#include "ops/families/recurrent.h"

#include "ops/common/cell.h"

/* ---- Shapes. ---- */

/* Two of the LSTMs refuse what the others pass over: a negative clip, and a projection bias
 * with no weights. */
static int expect_no_spare_options(const op_call *call, const recurrent_layer *layer) {
    for (const tensor *clip = layer->cell_clip; clip <= layer->projection_clip; clip++)
        REQUIRE(real_of(clip) >= 0, "%s must be at least 0, not %g", name_of(call, clip),
                real_of(clip));
    for (const recurrent_cell *cell = layer->cell; cell < layer->cell + layer->cell_count; cell++)
        if (given(cell->projection_bias))
            TRY(nnport_expect_along(call, cell->projection, cell->projection_bias));
    return 0;
}

static int shape_one_way(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    if (layer.activation) TRY(nnport_expect_recurrent_activation(call, layer.activation));
    return nnport_shape_cell(call, &layer, layer.cell);
}

static int shape_sequence_rnn(const op_call *call) {
    TRY(nnport_expect_range(call, RNN_TIME_MAJOR, 0, 1));
    return shape_one_way(call);
}

static int shape_lstm(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(expect_no_spare_options(call, &layer));
    TRY(shape_one_way(call));
    call->out[LSTM_OUT_SCRATCH].shape = SHAPE(batch_count(&layer));
    return nnport_append_dim(call, &call->out[LSTM_OUT_SCRATCH].shape,
                             (is_coupled(layer.cell) ? 3 : 4) * (int64_t)unit_count(layer.cell));
}

static int shape_rounding_lstm(const op_call *call) {
    const recurrent_cell cell = nnport_recurrent_layer(call).cell[0];
    set_quantisation(cell.y, cell.h->scale, cell.h->zero_point);
    set_quantisation(cell.last_h, cell.h->scale, cell.h->zero_point);
    set_quantisation(cell.last_c, cell.c->scale, 0);
    return shape_one_way(call);
}

static int shape_two_way(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    const recurrent_cell *forward = &layer.cell[0], *backward = &layer.cell[1];
    const uint32_t sequences = layer.merged ? 1 : 2, states = forward->c ? 4 : 2;
    REQUIRE(call->out_count == sequences || call->out_count == sequences + states,
            "there must be %u or %u outputs when merge_outputs is %s, not %u", sequences,
            sequences + states, layer.merged ? "true" : "false", call->out_count);
    TRY(nnport_expect_recurrent_activation(call, layer.activation));
    if (forward->c) TRY(expect_no_spare_options(call, &layer));
    TRY(nnport_expect_along(call, backward->gate[GATE_C].a, forward->gate[GATE_C].a));
    TRY(nnport_expect_along(call, forward->aux, forward->gate[GATE_C].a));
    TRY(nnport_shape_cell(call, &layer, forward));
    TRY(nnport_shape_cell(call, &layer, backward));
    if (!layer.merged) return 0;
    forward->y->shape.rank--;
    return nnport_append_dim(call, &forward->y->shape,
                             (int64_t)output_width(forward) + output_width(backward));
}

/* The norm weights of LSTM came with level 3. */
static int lstm_level(const op_call *call) { return call->in_count > LSTM_NORMS ? 3 : 1; }

/* ---- The reference. Batches are independent, so each runs alone through all its steps. ---- */

/* One batch of one direction. */
typedef struct {
    const recurrent_cell *cell;
    size_t units, width;
    int64_t activation;
    double cell_clip, projection_clip;
    size_t row; /* of x and aux */
    double *h, *c, *gate[GATE_COUNT];
} pass;

static double clip(double v, double limit) {
    return limit > 0 && fabs(v) > limit ? copysign(limit, v) : v;
}

static double weigh_state(const tensor *weights, size_t unit, const double *state) {
    double sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_stored(weights, unit * n + i) * state[i];
    return sum;
}

static void normalise(double *a, size_t count, const tensor *gain) {
    double mean = 0, variance = 0;
    for (size_t u = 0; u < count; u++) mean += a[u] / (double)count;
    for (size_t u = 0; u < count; u++) variance += (a[u] - mean) * (a[u] - mean) / (double)count;
    for (size_t u = 0; u < count; u++)
        a[u] = load_stored(gain, u) * (a[u] - mean) / sqrt(variance + 1e-8);
}

/* The peephole sees the cell state as it stands. */
static double *compute_gate(const pass *p, int k, int64_t activation) {
    const recurrent_gate *g = &p->cell->gate[k];
    double *a = p->gate[k];
    for (size_t u = 0; u < p->units; u++) {
        a[u] = weigh_input(g->w, u, p->cell->x, p->row) + weigh_state(g->r, u, p->h);
        if (given(g->a)) a[u] += weigh_input(g->a, u, p->cell->aux, p->row);
        if (given(g->peephole)) a[u] += load_stored(g->peephole, u) * p->c[u];
    }
    if (given(g->norm)) normalise(a, p->units, g->norm);
    for (size_t u = 0; u < p->units; u++) a[u] = squash(a[u] + load_stored(g->bias, u), activation);
    return a;
}

static void rnn_step(const pass *p) {
    memcpy(p->h, compute_gate(p, GATE_C, p->activation), p->units * sizeof *p->h);
}

/* A quantised state keeps only what its type can store. */
static void round_state(double *state, size_t count, const tensor *t) {
    const double low = (double)smallest_stored(t->type) - t->zero_point;
    const double high = (double)largest_stored(t->type) - t->zero_point;
    for (size_t i = 0; i < count && holds_quantised(t); i++)
        state[i] = t->scale * fmax(low, fmin(round(state[i] / t->scale), high));
}

static void lstm_step(const pass *p) {
    const recurrent_cell *cell = p->cell;
    const double *i = is_coupled(cell) ? NULL : compute_gate(p, GATE_I, ACTIVATION_SIGMOID);
    const double *f = compute_gate(p, GATE_F, ACTIVATION_SIGMOID);
    const double *z = compute_gate(p, GATE_C, p->activation);
    for (size_t u = 0; u < p->units; u++)
        p->c[u] = clip(f[u] * p->c[u] + (i ? i[u] : 1 - f[u]) * z[u], p->cell_clip);
    round_state(p->c, p->units, cell->c);

    double *m = compute_gate(p, GATE_O, ACTIVATION_SIGMOID);
    for (size_t u = 0; u < p->units; u++) m[u] *= squash(p->c[u], p->activation);
    for (size_t o = 0; o < p->width; o++)
        p->h[o] =
            given(cell->projection)
                ? clip(weigh_state(cell->projection, o, m) + load_or_zero(cell->projection_bias, o),
                       p->projection_clip)
                : m[o];
    round_state(p->h, p->width, cell->h);
}

static void load_row(double *to, const tensor *from, size_t at, size_t count) {
    for (size_t i = 0; from && i < count; i++) to[i] = load_real(from, at + i);
}

static void store_row(const tensor *to, size_t at, const double *from, size_t count) {
    for (size_t i = 0; to && i < count; i++) store_real(to, at + i, from[i]);
}

static int run_direction(const recurrent_layer *layer, bool backward, nnport_status *st) {
    const recurrent_cell *cell = &layer->cell[backward];
    pass p = {cell,
              unit_count(cell),
              output_width(cell),
              load_int(layer->activation, 0),
              load_or_zero(layer->cell_clip, 0),
              load_or_zero(layer->projection_clip, 0)};
    double *scratch = alloc_array(p.width + (1 + GATE_COUNT) * p.units, sizeof *scratch);
    if (!scratch) return nnport_out_of_memory(st, "the gates");
    p.h = scratch;
    p.c = p.h + p.width;
    for (size_t k = 0; k < GATE_COUNT; k++) p.gate[k] = p.c + (1 + k) * p.units;

    const size_t batches = batch_count(layer), steps = step_count(layer);
    const size_t y_width = dim_from_end(&cell->y->shape, 0);
    const size_t y_start = backward ? y_width - p.width : 0;
    for (size_t b = 0; b < batches; b++) {
        load_row(p.h, cell->h, b * p.width, p.width);
        load_row(p.c, cell->c, b * p.units, p.units);
        for (size_t done = 0; done < steps; done++) {
            const size_t t = backward ? steps - 1 - done : done;
            p.row = layer->time_major ? t * batches + b : b * steps + t;
            (cell->c ? lstm_step : rnn_step)(&p);
            store_row(cell->y, p.row * y_width + y_start, p.h, p.width);
        }
        store_row(cell->last_h, b * p.width, p.h, p.width);
        store_row(cell->last_c, b * p.units, p.c, p.units);
    }
    free(scratch);
    return 0;
}

static int compute_recurrent(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(run_direction(&layer, false, call->st));
    return layer.cell_count == 2 ? run_direction(&layer, true, call->st) : 0;
}

/* The scratch output means nothing, and is cleared so that it leaks nothing. */
static int compute_lstm(const op_call *call) {
    const tensor *scratch = &call->out[LSTM_OUT_SCRATCH];
    memset(scratch->data, 0, shape_count(&scratch->shape) * type_size(scratch->type));
    return compute_recurrent(call);
}

// clang-format off
#define FLOAT_WEIGHTS(P) GATE_WEIGHTS(P, TYPE_T, TYPE_T, TYPE_T)
#define LSTM_STATES(P) {P "output_state", TYPE_T, .rank = 2}, {P "cell_state", TYPE_T, .rank = 2}
#define LSTM_SCALARS {"activation", SCALAR_I32}, {"cell_clip", TYPE_REAL}, {"projection_clip", TYPE_REAL}
#define AUX_WEIGHTS(P) PER_GATE(P "aux_to_", "_weights", TYPE_T, 2, OPTIONAL, OPTIONAL)
#define RNN_BLOCK(P)                            \
    {P "weights", TYPE_T, .rank = 2},           \
    {P "recurrent_weights", TYPE_T, .rank = 2}, \
    {P "bias", TYPE_T, .rank = 1},              \
    {P "hidden_state", TYPE_T, .rank = 2}
// clang-format on

const op_row nnport_recurrent_rows[] = {
    {
        OP(RNN),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, RNN_BLOCK(""), {"activation", SCALAR_I32}),
        .out = OPERANDS({"hidden_state", TYPE_T}, {"output", TYPE_T}),
        .shape = shape_one_way,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(UNIDIRECTIONAL_SEQUENCE_RNN),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, RNN_BLOCK(""), {"activation", SCALAR_I32},
                       {"time_major", SCALAR_I32}),
        .out = OPERANDS({"output", TYPE_T}, {"hidden_state", TYPE_T, MAY_END, .level = 4}),
        .shape = shape_sequence_rnn,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
    },
    {
        OP(BIDIRECTIONAL_SEQUENCE_RNN),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, RNN_BLOCK("fw_"), RNN_BLOCK("bw_"),
                       {"aux_input", TYPE_T, OPTIONAL, 3}, {"fw_aux_weights", TYPE_T, OPTIONAL, 2},
                       {"bw_aux_weights", TYPE_T, OPTIONAL, 2}, {"activation", SCALAR_I32},
                       {"time_major", SCALAR_BOOL}, {"merge_outputs", SCALAR_BOOL}),
        /* With merge_outputs there is no bw_output, and the states move up. */
        .out = OPERANDS({"fw_output", TYPE_T}, {"bw_output", TYPE_T, MAY_END},
                        {"fw_hidden_state", TYPE_T, MAY_END, .level = 4},
                        {"bw_hidden_state", TYPE_T, MAY_END}),
        .shape = shape_two_way,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
    },
    {
        OP(LSTM),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, FLOAT_WEIGHTS(""), LSTM_STATES(""),
                       LSTM_SCALARS, NORM_WEIGHTS("", TYPE_T, MAY_END)),
        .out = OPERANDS({"scratch", TYPE_T}, {"output_state", TYPE_T}, {"cell_state", TYPE_T},
                        {"output", TYPE_T}),
        .shape = shape_lstm,
        .compute = compute_lstm,
        .sample = nnport_sample_recurrent,
        .level = lstm_level,
    },
    {
        OP(UNIDIRECTIONAL_SEQUENCE_LSTM),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, FLOAT_WEIGHTS(""), LSTM_STATES(""),
                       LSTM_SCALARS, {"time_major", SCALAR_BOOL}, NORM_WEIGHTS("", TYPE_T, 0)),
        .out = OPERANDS({"output", TYPE_T}, {"output_state", TYPE_T, MAY_END, .level = 4},
                        {"cell_state", TYPE_T}),
        .shape = shape_one_way,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
    },
    {
        OWN_OP(ROUNDING_LSTM),
        .types = TYPINGS({EXTENDED, T_F32, T_S8 | T_SYM16}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, FLOAT_WEIGHTS(""),
                       {"output_state", TYPE_U, .rank = 2}, {"cell_state", SYM16, .rank = 2},
                       LSTM_SCALARS, {"time_major", SCALAR_BOOL}, NORM_WEIGHTS("", TYPE_T, 0)),
        .out = OPERANDS({"output", TYPE_U}, {"output_state", TYPE_U}, {"cell_state", SYM16}),
        .shape = shape_rounding_lstm,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
    },
    {
        OP(BIDIRECTIONAL_SEQUENCE_LSTM),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, FLOAT_WEIGHTS("fw_"), FLOAT_WEIGHTS("bw_"),
                       LSTM_STATES("fw_"), LSTM_STATES("bw_"), {"aux_input", TYPE_T, OPTIONAL, 3},
                       AUX_WEIGHTS("fw_"), AUX_WEIGHTS("bw_"), LSTM_SCALARS,
                       {"merge_outputs", SCALAR_BOOL}, {"time_major", SCALAR_BOOL},
                       NORM_WEIGHTS("fw_", TYPE_T, 0), NORM_WEIGHTS("bw_", TYPE_T, 0)),
        /* With merge_outputs there is no bw_output, and the states move up. */
        .out = OPERANDS({"fw_output", TYPE_T}, {"bw_output", TYPE_T, MAY_END},
                        {"fw_output_state", TYPE_T, MAY_END, .level = 4}, {"fw_cell_state", TYPE_T},
                        {"bw_output_state", TYPE_T}, {"bw_cell_state", TYPE_T, MAY_END}),
        .shape = shape_two_way,
        .compute = compute_recurrent,
        .sample = nnport_sample_recurrent,
    },
    {0},
};
