/* The fused recurrent operators. NNAPI orders their tensors as TFLite does, and returns the state
 * that TFLite updates in place. */
#include <math.h>

#include "import/tflite/lower/lstm.h"
#include "import/tflite/lower/sequence.h"

enum { MOST_INPUTS = 61, MOST_OUTPUTS = 6 };

/* An operation's lists, as they are put together. */
typedef struct {
    value *in[MOST_INPUTS], *out[MOST_OUTPUTS];
    uint32_t count;
} operands;

/* As floats. An input that is missing or empty is omitted. */
static void take(net *n, const site *op, operands *o, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++) {
        value *v = has_input(op, i) && !is_empty(op->in[i]) ? op->in[i] : omitted(n, F32);
        if (is_integer(v)) v = times(n, nnport_cast(n, v, OF_TYPE(F32)), v->file_scale);
        o->in[o->count++] = nnport_real(n, i ? weights_for(n, v, stored_input(n, op, 0)) : v);
    }
}

static void push(operands *o, value *const *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) o->in[o->count++] = values[i];
}

static value **compute(net *n, int32_t code, operands *o, uint32_t out_count) {
    for (uint32_t i = 0; i < out_count; i++) o->out[i] = nnport_net_value(n, OF_TYPE(F32));
    nnport_net_add(n, code, o->in, o->count, o->out, out_count);
    return o->out;
}

static value *activation_at(net *n, const site *op, uint32_t slot) {
    return int_scalar(n, flat_byte(op->options, slot));
}
static value *float_at(net *n, const site *op, uint32_t slot) {
    return float_scalar(n, flat_float(op->options, slot));
}

/* ---- LSTMs. ---- */

/* A state tensor may have any shape of the right size. */
static void shape_states(net *n, operands *o) {
    const value *recurrent = o->in[FIRST_RECURRENT + GATES - 1];
    o->in[HIDDEN] = RESHAPE(n, o->in[HIDDEN], -1, nnport_dim(n, recurrent, 1));
    o->in[CELL] = RESHAPE(n, o->in[CELL], -1, nnport_dim(n, recurrent, 0));
}

/* The weights, the states and the three options that every LSTM starts with. */
static void take_cell(net *n, const site *op, operands *o) {
    take(n, op, o, 0, FIRST_NORM);
    const int32_t units = nnport_dim(n, o->in[4], 0);
    for (uint32_t i = FIRST_RECURRENT; i < FIRST_RECURRENT + 4; i++) {
        if (o->in[i]->omitted || o->in[i]->shape.rank != 1) continue;
        value *index = count_to(n, INTS(n, units)); /* only the diagonal is stored */
        o->in[i] = multiply(
            n, nnport_cast(n, compare(n, NN(EQUAL), expand_dims(n, index, 1), index), o->in[i]),
            o->in[i]);
    }
    shape_states(n, o);
    push(o, VALUES(activation_at(n, op, ACTIVATION), float_at(n, op, CELL_CLIP),
                   float_at(n, op, PROJECTION_CLIP)));
}

/* ---- LSTMs in fixed point. What fits none of the format's schemes is computed in float32. ---- */

/* Whether inputs are missing, or have this type and no zero point. */
static bool are_symmetric(const site *op, uint32_t first, uint32_t end, int32_t type) {
    for (uint32_t i = first; i < end; i++)
        if (is_given(op, i) && (op->in[i]->type != type || op->in[i]->zero_point)) return false;
    return true;
}

/* As stored, with int8 labelled as symmetric. */
static void take_stored(net *n, const site *op, operands *o, uint32_t first, uint32_t end,
                        int32_t type) {
    for (uint32_t i = first; i < end; i++) {
        value *v = is_given(op, i) ? op->in[i] : omitted(n, type);
        if (v->omitted && type != I32) v->scale = 1;
        if (v->type == S8 && type == SYM8)
            v = v->data ? weights_for(n, v, op->in[0])
                        : nnport_cast(n, v, &(value){.type = SYM8, .scale = v->scale});
        o->in[o->count++] = v;
    }
}

/* The scheme with 16-bit gates. Its tanh takes a cell state of 0 to 6 integer bits. */
static bool is_integer_lstm(const site *op) {
    enum { WITH_16_BIT_GATES = GATES + 1 };
    if (!is_of_type(op, 0, S8) || !is_of_type(op, HIDDEN, S8) || !is_of_type(op, CELL, SYM16))
        return false;
    for (uint32_t i = FIRST_RECURRENT; i < FIRST_PEEPHOLE; i++)
        if (is_given(op, i) && op->in[i]->shape.rank != 2) return false;
    const double exact = log2((double)op->in[CELL]->scale), exponent = round(exact);
    return intermediates_of(op).count == WITH_16_BIT_GATES && op->out_count == 1 &&
           op->declared[0]->type == S8 && flat_byte(op->options, ACTIVATION) == TANH &&
           fabs(exact - exponent) < 0.001 && exponent >= -15 && exponent <= -9 &&
           are_symmetric(op, 1, FIRST_PEEPHOLE, S8) &&
           are_symmetric(op, FIRST_PEEPHOLE, FIRST_BIAS, SYM16) &&
           are_symmetric(op, FIRST_BIAS, PROJECTION, I32) &&
           are_symmetric(op, PROJECTION, PROJECTION_BIAS, S8) &&
           are_symmetric(op, PROJECTION_BIAS, HIDDEN, I32) &&
           are_symmetric(op, FIRST_NORM, END_OF_NORMS, SYM16);
}

/* Gates are in Q3.12 unless they are normalised. Before a projection, the format's kernels store
 * the hidden state with its zero point negated, which decides where it saturates. */
static void push_scales(net *n, const site *op, operands *o) {
    for (uint32_t g = 0; g < GATES; g++)
        push(o,
             VALUES(float_scalar(
                 n, is_given(op, FIRST_NORM + g) ? intermediate(n, op, g)->file_scale : 0x1p-12)));
    const value *hidden = intermediate(n, op, GATES);
    const int32_t zero_point =
        is_given(op, PROJECTION) ? MIN(-hidden->zero_point, INT8_MAX) : hidden->zero_point;
    push(o, VALUES(int_scalar(n, zero_point), float_scalar(n, hidden->file_scale)));
}

static value *integer_lstm(net *n, site *op, value *sequence, bool time_major) {
    operands o = {.in = {sequence}, .count = 1};
    take_stored(n, op, &o, 1, FIRST_PEEPHOLE, SYM8);
    take_stored(n, op, &o, FIRST_PEEPHOLE, FIRST_BIAS, SYM16);
    take_stored(n, op, &o, FIRST_BIAS, PROJECTION, I32);
    take_stored(n, op, &o, PROJECTION, PROJECTION_BIAS, SYM8);
    take_stored(n, op, &o, PROJECTION_BIAS, HIDDEN, I32);
    push(&o, VALUES(op->in[HIDDEN], op->in[CELL]));
    shape_states(n, &o);
    take_stored(n, op, &o, FIRST_NORM, END_OF_NORMS, SYM16);
    push(&o, VALUES(float_at(n, op, CELL_CLIP), float_at(n, op, PROJECTION_CLIP)));
    push_scales(n, op, &o);
    push(&o, VALUES(bool_scalar(n, time_major)));
    value *out[] = {nnport_net_value(n, op->in[HIDDEN]), nnport_net_value(n, op->in[CELL]),
                    nnport_net_value(n, op->declared[0])};
    nnport_net_add(n, NNPORT_OP_INTEGER_LSTM, o.in, o.count, out, COUNT_OF(out));
    nnport_update_input(n, op, HIDDEN, out[0]);
    nnport_update_input(n, op, CELL, out[1]);
    return out[2];
}

enum { BASIC_HIDDEN = 1, BASIC_WEIGHTS, BASIC_BIAS, BASIC_CELL };

/* The scheme of QUANTIZED_16BIT_LSTM. */
static bool is_integer_basic_lstm(const site *op) {
    static const value unit = {.type = U8, .scale = 0x1p-7f, .zero_point = 128},
                       cell = {.type = SYM16, .scale = 0x1p-11f};
    const value *weights = op->in[BASIC_WEIGHTS], *bias = op->in[BASIC_BIAS];
    return same_form(op->in[0], &unit) && same_form(op->in[BASIC_HIDDEN], &unit) &&
           same_form(op->in[BASIC_CELL], &cell) && weights->type == U8 && weights->data &&
           bias->type == I32 && bias->data && bias->file_scale != 0;
}

/* Part of a constant matrix, or of a vector. Unlike a slice it is a constant, however large. */
static value *constant_part(net *n, const value *whole, const value *form, size_t first,
                            nnport_shape shape) {
    const size_t size = type_size(whole->type), row_bytes = dim_from_end(&shape, 0) * size;
    char *to;
    value *part = nnport_constant(n, form, shape, (void *)&to);
    for (size_t row = 0; row < dim_from_end(&shape, 1); row++)
        memcpy(to + row * row_bytes,
               (const char *)whole->data + (first + row * dim_from_end(&whole->shape, 0)) * size,
               row_bytes);
    return part;
}

/* That operation lays its recurrent weights before the others, whatever data they then meet. It
 * also wants the scale of the weights to match that of the bias, which is the only one that the
 * format reads. */
static void integer_basic_lstm(net *n, site *op) {
    static const size_t place_of_gate[GATES] = {0, 2, 1, 3};
    const value *weights = op->in[BASIC_WEIGHTS], *bias = op->in[BASIC_BIAS];
    const value bias_form = {.type = I32, .scale = bias->file_scale};
    const value weights_form = {
        .type = U8, .scale = 128 * bias->file_scale, .zero_point = weights->zero_point};
    expect_rank(n, weights, 2, "the weights");
    const uint32_t rows = weights->shape.dim[0];
    const uint32_t depth = weights->shape.dim[1];
    const uint32_t units = rows / GATES;
    if (rows % GATES || depth <= units || shape_count(&bias->shape) != rows)
        REFUSE(n->scope, "damaged: weights of %u by %u do not fit four gates and their bias", rows,
               depth);
    operands o = {.in = {op->in[0]}, .count = 1 + 3 * GATES};
    for (uint32_t g = 0; g < GATES; g++) {
        const size_t top = place_of_gate[g] * units;
        o.in[1 + g] = constant_part(n, weights, &weights_form, top * depth + units,
                                    SHAPE(units, depth - units));
        o.in[1 + GATES + g] =
            constant_part(n, weights, &weights_form, top * depth, SHAPE(units, units));
        o.in[1 + 2 * GATES + g] = constant_part(n, bias, &bias_form, top, SHAPE(units));
    }
    push(&o, VALUES(op->in[BASIC_CELL], op->in[BASIC_HIDDEN]));
    op->results[0] = nnport_net_value(n, op->in[BASIC_HIDDEN]);
    op->results[1] = nnport_net_value(n, op->in[BASIC_CELL]);
    nnport_net_add(n, NN(QUANTIZED_16BIT_LSTM), o.in, o.count,
                   VALUES(op->results[1], op->results[0]));
}

/* ---- The LSTM operators. ---- */

/* Inputs x, h, weights, bias, c; outputs h, c and two that held its working. The gates come
 * as i, c, f, o. */
static value *basic_lstm(net *n, site *op) {
    expect_outputs(n, op, 4);
    value *bias = input(n, op, 3), **out = op->results;
    if (is_integer(bias)) bias = times(n, nnport_cast(n, bias, OF_TYPE(F32)), bias->file_scale);
    out[2] = JOIN(n, 1, input(n, op, 0), input(n, op, 1));
    out[3] =
        EMIT(n, NN(FULLY_CONNECTED), out[2], input(n, op, 2), bias, int_scalar(n, NN(FUSED_NONE)));
    const int32_t units = nnport_dim(n, out[3], 1) / 4;
    value *gate[4];
    for (int32_t i = 0; i < 4; i++)
        gate[i] = EMIT(n, i == 1 ? NN(TANH) : NN(LOGISTIC),
                       nnport_slice_along(n, out[3], 1, i * units, units));
    out[1] = add(n, multiply(n, gate[0], gate[1]), multiply(n, gate[2], input(n, op, 4)));
    out[0] = multiply(n, gate[3], EMIT(n, NN(TANH), out[1]));
    if (is_integer_basic_lstm(op)) integer_basic_lstm(n, op);
    nnport_update_input(n, op, BASIC_HIDDEN, out[0]);
    nnport_update_input(n, op, BASIC_CELL, out[1]);
    return out[0];
}

static value *lstm(net *n, site *op) {
    enum { IS_BASIC = 3 };
    if (flat_byte(op->options, IS_BASIC)) return basic_lstm(n, op);
    if (nnport_has_8_bit_gates(op)) return nnport_lstm_with_8_bit_gates(n, op);
    if (is_integer_lstm(op)) {
        value *y = integer_lstm(n, op, expand_dims(n, op->in[0], 0), true);
        return RESHAPE(n, y, -1, nnport_dim(n, op->in[FIRST_RECURRENT + GATES - 1], 1));
    }
    operands o = {0};
    take_cell(n, op, &o);
    take(n, op, &o, FIRST_NORM, END_OF_NORMS);
    value **out = compute(n, NN(LSTM), &o, 4);
    nnport_update_input(n, op, HIDDEN, out[1]);
    nnport_update_input(n, op, CELL, out[2]);
    return out[3];
}

/* In float32, a quantised LSTM still rounds its states at every step. */
static bool rounds_states(const site *op) {
    return is_quantised(op->in[0]) && has_input(op, HIDDEN) && has_input(op, CELL) &&
           op->in[CELL]->type == SYM16 &&
           (op->in[HIDDEN]->type == S8 || op->in[HIDDEN]->type == SYM16);
}

static value *sequence_lstm(net *n, site *op) {
    enum { TIME_MAJOR = 3 };
    if (is_integer_lstm(op))
        return integer_lstm(n, op, op->in[0], flat_byte(op->options, TIME_MAJOR));
    operands o = {0};
    take_cell(n, op, &o);
    push(&o, VALUES(bool_scalar(n, flat_byte(op->options, TIME_MAJOR))));
    take(n, op, &o, FIRST_NORM, END_OF_NORMS);
    value **out = o.out;
    if (rounds_states(op)) {
        for (uint32_t i = HIDDEN; i <= CELL; i++)
            o.in[i] = nnport_reshape(n, op->in[i], nnport_shape_of(n, o.in[i]));
        for (uint32_t i = 0; i < 3; i++)
            out[i] = nnport_net_value(n, op->in[i < 2 ? HIDDEN : CELL]);
        nnport_net_add(n, NNPORT_OP_ROUNDING_LSTM, o.in, o.count, out, 3);
    } else {
        compute(n, NN(UNIDIRECTIONAL_SEQUENCE_LSTM), &o, 3);
    }
    nnport_update_input(n, op, HIDDEN, out[1]);
    nnport_update_input(n, op, CELL, out[2]);
    return out[0];
}

static value *bidirectional_lstm(net *n, site *op) {
    enum { MERGE = 3, TIME_MAJOR, FIRST_STATE = 35, TENSOR_COUNT = 48 };
    const bool merge = flat_byte(op->options, MERGE);
    expect_outputs(n, op, 2 - merge);
    operands o = {0};
    take(n, op, &o, 0, TENSOR_COUNT);
    push(&o, VALUES(activation_at(n, op, ACTIVATION), float_at(n, op, CELL_CLIP),
                    float_at(n, op, PROJECTION_CLIP), bool_scalar(n, merge),
                    bool_scalar(n, flat_unsigned(op->options, TIME_MAJOR, 1, 1))));
    while (o.count < MOST_INPUTS) push(&o, VALUES(omitted(n, F32)));
    value **out = compute(n, NN(BIDIRECTIONAL_SEQUENCE_LSTM), &o, op->out_count + 4);
    for (uint32_t i = 0; i < 4; i++)
        nnport_update_input(n, op, FIRST_STATE + i, out[op->out_count + i]);
    op->results[op->out_count - 1] = out[op->out_count - 1];
    return out[0];
}

/* ---- RNNs and SVDF. ---- */

enum { STATE = 4 };

static value *rnn(net *n, site *op) {
    operands o = {0};
    take(n, op, &o, 0, STATE + 1);
    push(&o, VALUES(activation_at(n, op, 0)));
    value **out = compute(n, NN(RNN), &o, 2);
    nnport_update_input(n, op, STATE, out[0]);
    return out[1];
}

static value *sequence_rnn(net *n, site *op) {
    operands o = {0};
    take(n, op, &o, 0, STATE + 1);
    push(&o, VALUES(activation_at(n, op, 1), int_scalar(n, flat_byte(op->options, 0) != 0)));
    value **out = compute(n, NN(UNIDIRECTIONAL_SEQUENCE_RNN), &o, 2);
    nnport_update_input(n, op, STATE, out[1]);
    return out[0];
}

static value *bidirectional_rnn(net *n, site *op) {
    const bool merge = flat_byte(op->options, 2);
    expect_outputs(n, op, 2 - merge);
    operands o = {0};
    take(n, op, &o, 0, 12);
    push(&o, VALUES(activation_at(n, op, 1), bool_scalar(n, flat_byte(op->options, 0)),
                    bool_scalar(n, merge)));
    value **out = compute(n, NN(BIDIRECTIONAL_SEQUENCE_RNN), &o, op->out_count + 2);
    nnport_update_input(n, op, STATE, out[op->out_count]);
    nnport_update_input(n, op, 2 * STATE, out[op->out_count + 1]);
    op->results[op->out_count - 1] = out[op->out_count - 1];
    return out[0];
}

enum { FEATURE_WEIGHTS = 1, TIME_WEIGHTS, SVDF_BIAS };

/* The format's integer kernel must be given RELU, and leaves it to the range of the output. */
static bool is_integer_svdf(const site *op) {
    return is_of_type(op, 0, S8) && are_symmetric(op, FEATURE_WEIGHTS, TIME_WEIGHTS, S8) &&
           is_of_type(op, TIME_WEIGHTS, SYM16) && are_symmetric(op, SVDF_BIAS, STATE, I32) &&
           is_of_type(op, STATE, SYM16) && op->out_count == 1 && op->declared[0]->type == S8 &&
           flat_byte(op->options, 1) <= NN(FUSED_RELU);
}

static value *integer_svdf(net *n, site *op) {
    operands o = {.in = {op->in[0]}, .count = 1};
    take_stored(n, op, &o, FEATURE_WEIGHTS, TIME_WEIGHTS, SYM8);
    take_stored(n, op, &o, TIME_WEIGHTS, STATE + 1, I32);
    push(&o, VALUES(int_scalar(n, flat_int(op->options, 0))));
    value *out[] = {nnport_net_value(n, op->in[STATE]), nnport_net_value(n, op->declared[0])};
    nnport_net_add(n, NNPORT_OP_INTEGER_SVDF, o.in, o.count, out, COUNT_OF(out));
    nnport_update_input(n, op, STATE, out[0]);
    return out[1];
}

/* TFLite shifts the memory before a step and NNAPI after it, which the outputs do not show. */
static value *svdf(net *n, site *op) {
    if (is_integer_svdf(op)) return integer_svdf(n, op);
    operands o = {0};
    take(n, op, &o, 0, STATE + 1);
    push(&o, VALUES(int_scalar(n, flat_int(op->options, 0)), activation_at(n, op, 1)));
    value **out = compute(n, NN(SVDF), &o, 2);
    nnport_update_input(n, op, STATE, out[0]);
    return out[1];
}

const operator_row nnport_lower_recurrent[] = {
    {TFL_LSTM, lstm},
    {TFL_UNIDIRECTIONAL_SEQUENCE_LSTM, sequence_lstm},
    {TFL_BIDIRECTIONAL_SEQUENCE_LSTM, bidirectional_lstm},
    {TFL_RNN, rnn},
    {TFL_UNIDIRECTIONAL_SEQUENCE_RNN, sequence_rnn},
    {TFL_BIDIRECTIONAL_SEQUENCE_RNN, bidirectional_rnn},
    {TFL_SVDF, svdf},
    {0},
};
