/* Element-wise operators and conversions. */
#include <math.h>

#include "import/dtype.h"
#include "import/tflite/import.h"

static value *unary(net *n, site *op) {
    return EMIT_AS(n, op->form, op->row->code, input(n, op, 0));
}
static value *binary(net *n, site *op) {
    return EMIT_AS(n, op->form, op->row->code, input(n, op, 0), input(n, op, 1));
}

/* The conversion to the output's declared type is all there is to these. */
static value *identity(net *n, site *op) { return stored_input(n, op, 0); }

/* Elsewhere int32 and int64 count as they are stored. */
static value *dequantise(net *n, site *op) {
    value *x = stored_input(n, op, 0);
    value *real = is_integer(x) ? nnport_tensor_dequantise(n, input_tensor(op, 0), x) : NULL;
    return real ? real : x;
}

/* An output with a scale for each channel is held as the real numbers that it stands for. */
static value *quantise(net *n, site *op) {
    value *x = dequantise(n, op);
    expect_outputs(n, op, 1);
    const flat_table y = output_tensor(op, 0);
    if (op->form->type != F32 || !nnport_tensor_scales(n, y)) return x;
    return nnport_tensor_dequantise(n, y,
                                    nnport_tensor_quantise(n, y, nnport_convert(n, x, op->form)));
}

/* Integers that do not fit wrap, where NNAPI would saturate. */
static value *cast_stored(net *n, value *x, const value *like) {
    if (!is_quantised(like) || is_float(x) || x->type == B8 || x->type == like->type)
        return nnport_cast(n, x, like);
    return nnport_wrap(n, x, like, 8 * (uint32_t)type_size(like->type));
}

static value *cast(net *n, site *op) {
    value *x = stored_input(n, op, 0);
    expect_outputs(n, op, 1);
    const bool from_complex = x->type == COMPLEX;
    value *y = cast_stored(n, from_complex ? x->parts[0] : x, op->form);
    if (from_complex && y->type == B8)
        return EMIT(n, NN(LOGICAL_OR), y, nnport_cast(n, x->parts[1], y));
    if (op->declared[0]->type != COMPLEX) return y;
    return complex_of(n, y,
                      from_complex ? nnport_cast(n, x->parts[1], y)
                                   : filled(n, y, nnport_shape_of(n, y), 0));
}

/* The operation takes booleans as bytes, and bfloat16 only to and from other halves. */
static value *bitcast(net *n, site *op) {
    static const value bytes = {.type = U8, .scale = 1}, halves = {.type = U16, .scale = 1};
    expect_outputs(n, op, 1);
    const nnport_dtype from = nnport_tensor_dtype(input_tensor(op, 0));
    const nnport_dtype to = nnport_tensor_dtype(output_tensor(op, 0));
    value *x = nnport_to_stored(n, stored_input(n, op, 0), from);
    if (x->type == B8) x = nnport_cast(n, x, &bytes);
    if (x->type == BF16) x = EMIT_AS(n, &halves, NNPORT_OP_BITCAST, x);
    const value *form = nnport_stored_form(n, op->declared[0], to);
    if (form->type == BF16) x = EMIT_AS(n, &halves, NNPORT_OP_BITCAST, x);
    return nnport_from_stored(n, EMIT_AS(n, form->type == B8 ? &bytes : form, NNPORT_OP_BITCAST, x),
                              to);
}

/* Zero and NaN stay as they are. */
static value *sign(net *n, site *op) { return nnport_sign(n, input(n, op, 0)); }

/* Whether an operator computes on integers of 8 or 16 bits that stand for themselves,
 * and so wrap. */
static bool wraps(const site *op) {
    for (uint32_t i = 0; i < op->in_count; i++)
        if (!op->in[i] || !is_plain_narrow(op->in[i])) return false;
    return op->out_count == 1 && is_plain_narrow(op->declared[0]);
}

/* Such integers are computed in int32. */
static value *operand(net *n, const site *op, uint32_t i) {
    return wraps(op) ? as_int32(n, stored_input(n, op, i)) : input(n, op, i);
}

static value *wrapped(net *n, const site *op, value *y) {
    return wraps(op) ? cast_stored(n, y, op->declared[0]) : y;
}

static value *change_sign(net *n, site *op) {
    return wrapped(n, op, EMIT(n, op->row->code, operand(n, op, 0)));
}

static value *divisor(net *n, const site *op) {
    value *b = operand(n, op, 1);
    if (!is_integer(b)) return b;
    return nnport_checked(n, b, compare_with(n, NN(NOT_EQUAL), b, 0), "integer division by zero");
}

static value *complex_arithmetic(net *n, int32_t code, value *const *a, value *const *b) {
    if (code == NN(ADD) || code == NN(SUB))
        return complex_of(n, arithmetic(n, code, a[0], b[0]), arithmetic(n, code, a[1], b[1]));
    return complex_of(n, subtract(n, multiply(n, a[0], b[0]), multiply(n, a[1], b[1])),
                      add(n, multiply(n, a[0], b[1]), multiply(n, a[1], b[0])));
}

static value *fused_binary(net *n, site *op) {
    value *a = operand(n, op, 0), *b = operand(n, op, 1);
    const int32_t code = op->row->code;
    if (wraps(op)) return activated(n, op, 0, wrapped(n, op, arithmetic(n, code, a, b)));
    if (a->type == COMPLEX && b->type == COMPLEX)
        return complex_arithmetic(n, code, a->parts, b->parts);
    return EMIT_AS(n, op->form, code, a, b, fused(n, op, 0));
}

/* TFLite's integer division rounds toward zero, and NNAPI's down. */
static value *quotient(net *n, site *op) {
    value *a = operand(n, op, 0), *b = divisor(n, op);
    if (!is_integer(a)) return EMIT(n, NN(DIV), a, b, fused(n, op, 0));
    value *down = divide(n, a, b);
    value *inexact = compare_with(n, NN(NOT_EQUAL), EMIT(n, NNPORT_OP_FLOOR_MOD, a, b), 0);
    value *too_low = EMIT(n, NN(LOGICAL_AND), inexact, compare_with(n, NN(LESS), down, 0));
    return activated(n, op, 0, wrapped(n, op, add(n, down, nnport_cast(n, too_low, down))));
}

static value *floor_divide(net *n, site *op) {
    value *y = divide(n, operand(n, op, 0), divisor(n, op));
    return is_integer(y) ? wrapped(n, op, y) : EMIT(n, NN(FLOOR), y);
}

static value *floor_modulo(net *n, site *op) {
    return EMIT(n, NNPORT_OP_FLOOR_MOD, operand(n, op, 0), divisor(n, op));
}

static value *power(net *n, site *op) {
    value *exponent = operand(n, op, 1);
    if (is_integer(exponent))
        exponent = not_negative(n, exponent, "an integer's exponent must not be negative");
    return wrapped(n, op, EMIT(n, NN(POW), operand(n, op, 0), exponent));
}

static value *add_all(net *n, site *op) {
    value *sum = operand(n, op, 0);
    for (uint32_t i = 1; i < op->in_count; i++) sum = add(n, sum, operand(n, op, i));
    return wrapped(n, op, sum);
}

static value *square(net *n, site *op) {
    value *x = operand(n, op, 0);
    return wrapped(n, op, multiply(n, x, x));
}

static value *squared_difference(net *n, site *op) {
    value *difference = subtract(n, operand(n, op, 0), operand(n, op, 1));
    return wrapped(n, op, multiply(n, difference, difference));
}

static value *ceiling(net *n, site *op) {
    return EMIT(n, NN(NEG), EMIT(n, NN(FLOOR), EMIT(n, NN(NEG), input(n, op, 0))));
}
static value *relu_0_to_1(net *n, site *op) { return clamp(n, input(n, op, 0), 0, 1); }
static value *elu(net *n, site *op) {
    return EMIT(n, NN(ELU), input(n, op, 0), float_scalar(n, 1));
}

static value *gelu(net *n, site *op) {
    return EMIT(n, NNPORT_OP_GELU, input(n, op, 0), bool_scalar(n, flat_byte(op->options, 0)));
}

static value *leaky_relu(net *n, site *op) {
    value *alpha = nnport_literal(n, OF_TYPE(F32), flat_float(op->options, 0));
    return EMIT(n, NN(PRELU), input(n, op, 0), alpha);
}

static value *combine(net *n, site *op) {
    if (stored_input(n, op, 0)->type == COMPLEX) return fused_binary(n, op);
    return wrapped(n, op, combined(n, op->row->code, operand(n, op, 0), operand(n, op, 1)));
}

static value *clamp_between(net *n, site *op) {
    return EMIT(n, NN(MINIMUM), EMIT(n, NN(MAXIMUM), input(n, op, 1), input(n, op, 0)),
                input(n, op, 2));
}

static value *fake_quantise(net *n, site *op) {
    enum { LOW, HIGH, BITS, NARROW };
    const int32_t bits = flat_int(op->options, BITS);
    const float low = flat_float(op->options, LOW), high = flat_float(op->options, HIGH);
    if (bits < 2 || bits > 24 || !(low < high))
        REFUSE(n->scope, "expected 2 to 24 bits and a rising range, found %d bits for %g to %g",
               bits, low, high);
    /* The range moves so that 0 is one of its levels. */
    const float first = flat_byte(op->options, NARROW) ? 1 : 0, last = (float)((1 << bits) - 1);
    const float scale = (high - low) / (last - first);
    const float zero = roundf(fminf(fmaxf(first - low / scale, first), last));
    const float start = (first - zero) * scale, end = (last - zero) * scale;
    value *level = times(n, plus(n, clamp(n, input(n, op, 0), start, end), -start), 1 / scale);
    return plus(n, times(n, EMIT(n, NN(FLOOR), plus(n, level, 0.5)), scale), start);
}

static value *bucketise(net *n, site *op) {
    const flat_vector stored = flat_list(op->options, 0);
    value *x = nnport_cast(n, input(n, op, 0), OF_TYPE(F32));
    float *numbers;
    value *boundaries = nnport_constant(n, x, SHAPE(stored.count), (void *)&numbers);
    for (uint32_t i = 0; i < stored.count; i++) numbers[i] = flat_float_at(stored, i);
    /* Counted from the last bucket, where NaN belongs. */
    value *ahead = as_int32(n, compare(n, NN(LESS), expand_dims(n, x, -1), boundaries));
    return subtract(n, nnport_literal(n, ahead, stored.count),
                    reduce(n, NN(REDUCE_SUM), ahead, -1, false));
}

static value *bitwise(net *n, site *op) {
    const value *wide = is_integer(op->form) ? op->form : OF_TYPE(I32);
    value *a = nnport_cast(n, input(n, op, 0), wide), *b = nnport_cast(n, input(n, op, 1), wide);
    if (op->row->code == NNPORT_OP_RIGHT_SHIFT && is_quantised(op->form))
        b = clamp(n, b, 0, 8.0 * (double)type_size(op->form->type) - 1);
    return cast_stored(n, EMIT(n, op->row->code, a, b), op->form);
}

const operator_row nnport_lower_arithmetic[] = {
    {TFL_ADD, fused_binary, ANY_SCALE, NN(ADD)},
    {TFL_SUB, fused_binary, ANY_SCALE, NN(SUB)},
    {TFL_MUL, fused_binary, ANY_SCALE, NN(MUL)},
    {TFL_DIV, quotient},
    {TFL_MAXIMUM, binary, ANY_SCALE, NN(MAXIMUM)},
    {TFL_MINIMUM, binary, ANY_SCALE, NN(MINIMUM)},
    {TFL_PRELU, binary, ANY_SCALE, NN(PRELU)},
    {TFL_POW, power},
    {TFL_ATAN2, binary, REAL, NNPORT_OP_ATAN2},
    {TFL_FLOOR_MOD, floor_modulo},
    {TFL_FLOOR_DIV, floor_divide},
    {TFL_SQUARED_DIFFERENCE, squared_difference},
    {TFL_ADD_N, add_all},
    {TFL_EQUAL, binary, ANY_SCALE, NN(EQUAL)},
    {TFL_NOT_EQUAL, binary, ANY_SCALE, NN(NOT_EQUAL)},
    {TFL_LESS, binary, ANY_SCALE, NN(LESS)},
    {TFL_LESS_EQUAL, binary, ANY_SCALE, NN(LESS_EQUAL)},
    {TFL_GREATER, binary, ANY_SCALE, NN(GREATER)},
    {TFL_GREATER_EQUAL, binary, ANY_SCALE, NN(GREATER_EQUAL)},
    {TFL_LOGICAL_AND, binary, REAL, NN(LOGICAL_AND)},
    {TFL_LOGICAL_OR, binary, REAL, NN(LOGICAL_OR)},
    {TFL_LOGICAL_NOT, unary, REAL, NN(LOGICAL_NOT)},
    {TFL_BITWISE_XOR, bitwise, AS_STORED, NNPORT_OP_BITWISE_XOR},
    {TFL_RIGHT_SHIFT, bitwise, AS_STORED, NNPORT_OP_RIGHT_SHIFT},

    {TFL_RELU, unary, SAME_SCALE, NN(RELU)},
    {TFL_RELU6, unary, SAME_SCALE, NN(RELU6)},
    {TFL_RELU_N1_TO_1, unary, SAME_SCALE, NN(RELU1)},
    {TFL_RELU_0_TO_1, relu_0_to_1},
    {TFL_LEAKY_RELU, leaky_relu},
    {TFL_ELU, elu},
    {TFL_GELU, gelu},
    {TFL_HARD_SWISH, unary, ANY_SCALE, NN(HARD_SWISH)},
    {TFL_LOGISTIC, unary, UNIT, NN(LOGISTIC)},
    {TFL_TANH, unary, SIGNED_UNIT, NN(TANH)},
    {TFL_ABS, change_sign, REAL, NN(ABS)},
    {TFL_NEG, change_sign, REAL, NN(NEG)},
    {TFL_SIGN, sign},
    {TFL_SQUARE, square},
    {TFL_SQRT, unary, REAL, NN(SQRT)},
    {TFL_RSQRT, unary, ANY_SCALE, NN(RSQRT)},
    {TFL_EXP, unary, REAL, NN(EXP)},
    {TFL_LOG, unary, REAL, NN(LOG)},
    {TFL_SIN, unary, REAL, NN(SIN)},
    {TFL_COS, unary, REAL, NNPORT_OP_COS},
    {TFL_FLOOR, unary, REAL, NN(FLOOR)},
    {TFL_CEIL, ceiling},
    {TFL_ROUND, unary, REAL, NNPORT_OP_ROUND},
    {TFL_BUCKETIZE, bucketise},

    {TFL_QUANTIZE, quantise, AS_STORED},
    {TFL_DEQUANTIZE, dequantise, AS_STORED},
    {TFL_DENSIFY, identity, AS_STORED},
    {TFL_FAKE_QUANT, fake_quantise},
    {TFL_CAST, cast, AS_STORED},
    {TFL_BITCAST, bitcast, AS_STORED},

    {TFL_STABLEHLO_ADD, combine, REAL, NN(ADD)},
    {TFL_STABLEHLO_SUBTRACT, fused_binary, REAL, NN(SUB)},
    {TFL_STABLEHLO_MULTIPLY, combine, REAL, NN(MUL)},
    {TFL_STABLEHLO_DIVIDE, quotient},
    {TFL_STABLEHLO_MAXIMUM, combine, REAL, NN(MAXIMUM)},
    {TFL_STABLEHLO_MINIMUM, combine, REAL, NN(MINIMUM)},
    {TFL_STABLEHLO_AND, bitwise, AS_STORED, NNPORT_OP_BITWISE_AND},
    {TFL_STABLEHLO_SHIFT_LEFT, bitwise, AS_STORED, NNPORT_OP_LEFT_SHIFT},
    {TFL_STABLEHLO_CLAMP, clamp_between},
    {0},
};
