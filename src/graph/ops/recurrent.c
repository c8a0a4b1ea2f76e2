/* The RNNs, the LSTMs and SVDF. */
#include "graph/recurrent.h"

#include <math.h>
#include <nnport/ops.h>

#include "graph/ops/shape.h"

static uint32_t position_of(const op_call *call, const tensor *t) {
    return (uint32_t)(t - call->in);
}
static const char *name_of(const op_call *call, const tensor *t) {
    return nnport_input_name(call, position_of(call, t));
}

static int expect_shape(const op_call *call, const tensor *t, nnport_shape shape) {
    return t ? nnport_expect_shape(call, position_of(call, t), shape) : 0;
}

/* An optional operand must be given exactly when `leader` is. */
static int expect_along(const op_call *call, const tensor *t, const tensor *leader) {
    const char *const state = given(leader) ? "given" : "omitted";
    REQUIRE(!t || given(t) == given(leader), "%s must be %s, as %s is %s", name_of(call, t), state,
            name_of(call, leader), state);
    return 0;
}

static int expect_recurrent_activation(const op_call *call, const tensor *t) {
    const int32_t code = int_of(t);
    REQUIRE((code >= 0 && code <= ACTIVATION_TANH) || code == ACTIVATION_SIGMOID,
            "activation must be from 0 to 4, or 6, not %d", code);
    return 0;
}

static nnport_shape sequence_of(const recurrent_layer *layer, uint32_t width) {
    const uint32_t *dim = layer->cell[0].x->shape.dim;
    return layer->sequence ? SHAPE(dim[0], dim[1], width) : SHAPE(dim[0], width);
}

/* All gates have the same terms as the forget gate, except that a coupled input gate has none. */
static int expect_lstm_options(const op_call *call, const recurrent_cell *cell) {
    const recurrent_gate *i = &cell->gate[GATE_I], *f = &cell->gate[GATE_F];
    const bool coupled = is_coupled(cell);
    TRY(expect_along(call, i->r, i->w));
    TRY(expect_along(call, i->bias, i->w));
    TRY(expect_along(call, i->a, coupled ? i->w : f->a));
    TRY(expect_along(call, i->norm, coupled ? i->w : f->norm));
    /* A spare one is ignored. */
    if (!coupled || given(i->peephole)) TRY(expect_along(call, i->peephole, f->peephole));
    for (const recurrent_gate *g = &cell->gate[GATE_C]; g <= &cell->gate[GATE_O]; g++) {
        TRY(expect_along(call, g->a, f->a));
        TRY(expect_along(call, g->peephole, f->peephole));
        TRY(expect_along(call, g->norm, f->norm));
    }
    return 0;
}

static int shape_cell(const op_call *call, const recurrent_layer *layer,
                      const recurrent_cell *cell) {
    const uint32_t batches = batch_count(layer), units = unit_count(cell);
    const uint32_t width = given(cell->projection) ? output_width(cell) : units;
    if (cell->c) TRY(expect_lstm_options(call, cell));
    TRY(expect_shape(call, cell->x, sequence_of(layer, NNPORT_UNKNOWN)));
    TRY(expect_shape(call, cell->aux, sequence_of(layer, NNPORT_UNKNOWN)));
    for (const recurrent_gate *g = cell->gate; g < cell->gate + GATE_COUNT; g++) {
        TRY(expect_shape(call, g->w, SHAPE(units, dim_from_end(&cell->x->shape, 0))));
        TRY(expect_shape(call, g->r, SHAPE(units, width)));
        if (cell->aux)
            TRY(expect_shape(call, g->a, SHAPE(units, dim_from_end(&cell->aux->shape, 0))));
        TRY(expect_shape(call, g->peephole, SHAPE(units)));
        TRY(expect_shape(call, g->norm, SHAPE(units)));
        TRY(expect_shape(call, g->bias, SHAPE(units)));
    }
    TRY(expect_shape(call, cell->projection, SHAPE(width, units)));
    if (given(cell->projection)) TRY(expect_shape(call, cell->projection_bias, SHAPE(width)));
    TRY(expect_shape(call, cell->h, SHAPE(batches, width)));
    TRY(expect_shape(call, cell->c, SHAPE(batches, units)));
    cell->y->shape = sequence_of(layer, width);
    if (cell->last_h) cell->last_h->shape = cell->h->shape;
    if (cell->last_c) cell->last_c->shape = SHAPE(batches, units);
    return 0;
}

/* Two of the LSTMs refuse what the others pass over: a negative clip, and a projection bias
 * with no weights. */
static int expect_no_spare_options(const op_call *call, const recurrent_layer *layer) {
    for (const tensor *clip = layer->cell_clip; clip <= layer->projection_clip; clip++)
        REQUIRE(real_of(clip) >= 0, "%s must be at least 0, not %g", name_of(call, clip),
                real_of(clip));
    for (const recurrent_cell *cell = layer->cell; cell < layer->cell + layer->cell_count; cell++)
        if (given(cell->projection_bias))
            TRY(expect_along(call, cell->projection, cell->projection_bias));
    return 0;
}

static int shape_one_way(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    if (layer.activation) TRY(expect_recurrent_activation(call, layer.activation));
    return shape_cell(call, &layer, layer.cell);
}

static int shape_sequence_rnn(const op_call *call) {
    TRY(nnport_expect_range(call, 6, 0, 1));
    return shape_one_way(call);
}

static int shape_lstm(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(expect_no_spare_options(call, &layer));
    TRY(shape_one_way(call));
    call->out[0].shape = SHAPE(batch_count(&layer));
    return nnport_append_dim(call, &call->out[0].shape,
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
    TRY(expect_recurrent_activation(call, layer.activation));
    if (forward->c) TRY(expect_no_spare_options(call, &layer));
    TRY(expect_along(call, backward->gate[GATE_C].a, forward->gate[GATE_C].a));
    TRY(expect_along(call, forward->aux, forward->gate[GATE_C].a));
    TRY(shape_cell(call, &layer, forward));
    TRY(shape_cell(call, &layer, backward));
    if (!layer.merged) return 0;
    forward->y->shape.rank--;
    return nnport_append_dim(call, &forward->y->shape,
                             (int64_t)output_width(forward) + output_width(backward));
}

/* The n of a cell state whose scale is about 2^n. */
static int expect_cell_exponent(const op_call *call, const tensor *c, int low, int high) {
    const double exact = log2((double)c->scale), n = round(exact);
    REQUIRE(fabs(exact - n) < 0.001 && n >= low && n <= high,
            "the scale of %s must be 2^n for a whole n from %d to %d, not 2^%g", name_of(call, c),
            low, high, exact);
    return 0;
}

static int shape_lstm16(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    const recurrent_cell *cell = layer.cell;
    const tensor *first = cell->gate[GATE_I].w;
    TRY(nnport_expect_quantisation(call, position_of(call, cell->x), 1.0f / 128, 128));
    TRY(nnport_expect_quantisation(call, position_of(call, cell->h), 1.0f / 128, 128));
    TRY(expect_cell_exponent(call, cell->c, -11, -11));
    for (const recurrent_gate *g = cell->gate; g < cell->gate + GATE_COUNT; g++) {
        TRY(nnport_expect_quantisation(call, position_of(call, g->w), first->scale,
                                       first->zero_point));
        TRY(nnport_expect_quantisation(call, position_of(call, g->r), first->scale,
                                       first->zero_point));
        TRY(nnport_expect_quantisation(call, position_of(call, g->bias), first->scale / 128, 0));
    }
    set_quantisation(cell->last_c, cell->c->scale, 0);
    set_quantisation(cell->y, cell->h->scale, cell->h->zero_point);
    return shape_cell(call, &layer, cell);
}

static int shape_quantised_lstm(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(expect_cell_exponent(call, layer.cell->c, -15, -9));
    for (uint32_t k = is_coupled(layer.cell) ? GATE_F : GATE_I; k < GATE_COUNT; k++)
        TRY(nnport_expect_positive(call, QLSTM_GATE_SCALES + k));
    TRY(nnport_expect_range(call, QLSTM_HIDDEN_ZERO_POINT, INT8_MIN, INT8_MAX));
    TRY(nnport_expect_positive(call, QLSTM_HIDDEN_SCALE));
    return shape_cell(call, &layer, layer.cell);
}

static int shape_filters(const op_call *call) {
    const tensor *x = &call->in[0], *time_weights = &call->in[2], *state = &call->in[4];
    const uint32_t batches = x->shape.dim[0], filters = time_weights->shape.dim[0];
    TRY(nnport_expect_range(call, 5, 1, INT32_MAX));
    const uint32_t rank = (uint32_t)int_of(&call->in[5]);
    REQUIRE(filters % rank == 0, "rank must divide the number of filters, %u, but is %u", filters,
            rank);
    TRY(nnport_expect_shape(call, 1, SHAPE(filters, x->shape.dim[1])));
    TRY(nnport_expect_shape(call, 3, SHAPE(filters / rank)));
    TRY(nnport_expect_shape(call, 4, SHAPE(batches, (uint32_t)shape_count(&time_weights->shape))));
    call->out[0].shape = state->shape;
    call->out[1].shape = SHAPE(batches, filters / rank);
    return 0;
}

static int shape_svdf(const op_call *call) {
    TRY(expect_recurrent_activation(call, &call->in[6]));
    return shape_filters(call);
}

static int shape_integer_svdf(const op_call *call) {
    set_quantisation(&call->out[0], call->in[4].scale, 0);
    return shape_filters(call);
}

/* Runs of operands. P is a prefix for the names, such as "fw_". */
// clang-format off
#define PER_GATE(before, after, type, rank, first_flags, flags) \
    {before "input" after, type, first_flags, rank},            \
    {before "forget" after, type, flags, rank},                 \
    {before "cell" after, type, flags, rank},                   \
    {before "output" after, type, flags, rank}
#define LSTM_WEIGHTS(P, matrix, peephole, bias)                         \
    PER_GATE(P "input_to_", "_weights", matrix, 2, OPTIONAL, 0),        \
    PER_GATE(P "recurrent_to_", "_weights", matrix, 2, OPTIONAL, 0),    \
    {P "cell_to_input_weights", peephole, OPTIONAL, 1},                 \
    {P "cell_to_forget_weights", peephole, OPTIONAL, 1},                \
    {P "cell_to_output_weights", peephole, OPTIONAL, 1},                \
    PER_GATE(P, "_gate_bias", bias, 1, OPTIONAL, 0),                    \
    {P "projection_weights", matrix, OPTIONAL, 2},                      \
    {P "projection_bias", bias, OPTIONAL, 1}
#define FLOAT_WEIGHTS(P) LSTM_WEIGHTS(P, TYPE_T, TYPE_T, TYPE_T)
#define LSTM_STATES(P) {P "output_state", TYPE_T, .rank = 2}, {P "cell_state", TYPE_T, .rank = 2}
#define LSTM_SCALARS {"activation", SCALAR_I32}, {"cell_clip", TYPE_REAL}, {"projection_clip", TYPE_REAL}
#define NORM_WEIGHTS(P, type, first_flags) PER_GATE(P, "_norm_weights", type, 1, OPTIONAL | (first_flags), OPTIONAL)
#define AUX_WEIGHTS(P) PER_GATE(P "aux_to_", "_weights", TYPE_T, 2, OPTIONAL, OPTIONAL)
#define RNN_BLOCK(P)                            \
    {P "weights", TYPE_T, .rank = 2},           \
    {P "recurrent_weights", TYPE_T, .rank = 2}, \
    {P "bias", TYPE_T, .rank = 1},              \
    {P "hidden_state", TYPE_T, .rank = 2}
#define QUANTISED_LSTM_INPUTS(input_rank)                                          \
    {"input", TYPE_T, .rank = (input_rank)},                                       \
    LSTM_WEIGHTS("", SYM8, SYM16, I32),                                            \
    {"output_state", TYPE_T, .rank = 2}, {"cell_state", SYM16, .rank = 2},         \
    NORM_WEIGHTS("", SYM16, 0),                                                    \
    {"cell_clip", SCALAR_F32, OPTIONAL}, {"projection_clip", SCALAR_F32, OPTIONAL}, \
    PER_GATE("", "_gate_scale", SCALAR_F32, 0, 0, 0),                              \
    {"hidden_zero_point", SCALAR_I32}, {"hidden_scale", SCALAR_F32}
// clang-format on

/* The norm weights of LSTM came with level 3. */
static int lstm_level(const op_call *call) { return call->in_count > 23 ? 3 : 1; }

const op_row nnport_recurrent_rows[] = {
    {
        OP(RNN),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, RNN_BLOCK(""), {"activation", SCALAR_I32}),
        .out = OPERANDS({"hidden_state", TYPE_T}, {"output", TYPE_T}),
        .shape = shape_one_way,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(UNIDIRECTIONAL_SEQUENCE_RNN),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, RNN_BLOCK(""), {"activation", SCALAR_I32},
                       {"time_major", SCALAR_I32}),
        .out = OPERANDS({"output", TYPE_T}, {"hidden_state", TYPE_T, MAY_END, .level = 4}),
        .shape = shape_sequence_rnn,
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
    },
    {
        OP(LSTM),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, FLOAT_WEIGHTS(""), LSTM_STATES(""),
                       LSTM_SCALARS, NORM_WEIGHTS("", TYPE_T, MAY_END)),
        .out = OPERANDS({"scratch", TYPE_T}, {"output_state", TYPE_T}, {"cell_state", TYPE_T},
                        {"output", TYPE_T}),
        .shape = shape_lstm,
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
    },
    {
        .code = NNPORT_OP_ROUNDING_LSTM,
        .name = "ROUNDING_LSTM",
        .types = TYPINGS({EXTENDED, T_F32, T_S8 | T_SYM16}),
        .in = OPERANDS({"input", TYPE_T, .rank = 3}, FLOAT_WEIGHTS(""),
                       {"output_state", TYPE_U, .rank = 2}, {"cell_state", SYM16, .rank = 2},
                       LSTM_SCALARS, {"time_major", SCALAR_BOOL}, NORM_WEIGHTS("", TYPE_T, 0)),
        .out = OPERANDS({"output", TYPE_U}, {"output_state", TYPE_U}, {"cell_state", SYM16}),
        .shape = shape_rounding_lstm,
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
    },
    {
        OP(QUANTIZED_16BIT_LSTM),
        .types = TYPINGS({3, T_U8}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2},
                       PER_GATE("input_to_", "_weights", TYPE_T, 2, 0, 0),
                       PER_GATE("recurrent_to_", "_weights", TYPE_T, 2, 0, 0),
                       PER_GATE("", "_gate_bias", I32, 1, 0, 0), {"cell_state", SYM16, .rank = 2},
                       {"output_state", TYPE_T, .rank = 2}),
        .out = OPERANDS({"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_lstm16,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(QUANTIZED_LSTM),
        .types = TYPINGS({4, T_S8}),
        .in = OPERANDS(QUANTISED_LSTM_INPUTS(2)),
        .out = OPERANDS({"output_state", TYPE_T}, {"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_quantised_lstm,
    },
    {
        .code = NNPORT_OP_INTEGER_LSTM,
        .name = "INTEGER_LSTM",
        .types = TYPINGS({EXTENDED, T_S8}),
        .in = OPERANDS(QUANTISED_LSTM_INPUTS(3), {"time_major", SCALAR_BOOL}),
        .out = OPERANDS({"output_state", TYPE_T}, {"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_quantised_lstm,
    },
    {
        OP(SVDF),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, {"feature_weights", TYPE_T, .rank = 2},
                       {"time_weights", TYPE_T, .rank = 2}, {"bias", TYPE_T, OPTIONAL, 1},
                       {"state", TYPE_T, .rank = 2}, {"rank", SCALAR_I32},
                       {"activation", SCALAR_I32}),
        .out = OPERANDS({"state", TYPE_T}, {"output", TYPE_T}),
        .shape = shape_svdf,
    },
    {
        .code = NNPORT_OP_INTEGER_SVDF,
        .name = "INTEGER_SVDF",
        .types = TYPINGS({EXTENDED, T_S8}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, {"feature_weights", SYM8, .rank = 2},
                       {"time_weights", SYM16, .rank = 2}, {"bias", I32, OPTIONAL, 1},
                       {"state", SYM16, .rank = 2}, {"rank", SCALAR_I32}),
        .out = OPERANDS({"state", SYM16}, {"output", TYPE_T}),
        .shape = shape_integer_svdf,
    },
    {0},
};
