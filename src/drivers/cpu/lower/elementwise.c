/* Element-wise operations. A quantised one without a kernel of its own goes through float, and a
 * later pass turns that into a table where it can. */
#include <nnport/ops.h>

#include "drivers/cpu/lower/lower.h"
#include "drivers/cpu/lower/narrow.h"
#include "ops/families/binary.h"
#include "ops/families/convert.h"
#include "ops/families/unary.h"

static void apply(const op *o, map m) {
    nnport_set_float_output(o, OUTPUT, nnport_apply_map(o->p, nnport_float_input(o, INPUT), m));
}
static void unary(const op *o) { apply(o, (map){.kind = (map_kind)o->variant}); }
static void elu(const op *o) { apply(o, (map){MAP_ELU, nnport_float_param(o, ELU_ALPHA)}); }
static void gelu(const op *o) {
    apply(o, (map){.kind = int_param(o, GELU_APPROXIMATE) ? MAP_GELU_TANH : MAP_GELU});
}
static void relu(const op *o) {
    apply(o, (map){MAP_CLAMP, .limits = nnport_limits(&(nnport_operand){F32}, o->variant)});
}
static void round_down(const op *o) {
    nnport_set_output(o, OUTPUT, float_map(o->p, MAP_FLOOR, nnport_rounded_input(o, INPUT)));
}

static void convert(const op *o) {
    nnport_set_float_output(o, OUTPUT,
                            in_operand(o, INPUT)->type == F16 ? nnport_rounded_input(o, INPUT)
                                                              : nnport_float_input(o, INPUT));
}

static void unpack(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    const map m = {int_param(o, UNPACK_BITS) == 4 ? MAP_UNPACK_4 : MAP_UNPACK_2,
                   .limits.zero = origin_of(y)};
    const view packed = nnport_arrange(o->p, nnport_input(o, UNPACK_BYTES), PLAIN_ORDER);
    nnport_set_output(
        o, OUTPUT, nnport_view(nnport_apply_map(o->p, packed, m).value, 1, y->shape, PLAIN_ORDER));
}

static void dequantise_blocks(const op *o) {
    narrow stored = {nnport_input(o, INPUT), origin_of(in_operand(o, INPUT)),
                     nnport_input(o, BLOCKS_SCALES)};
    if (has_input(o, BLOCKS_ZERO_POINTS)) stored.zero_points = nnport_input(o, BLOCKS_ZERO_POINTS);
    nnport_set_output(o, OUTPUT, nnport_widen(o->p, stored));
}

static const char *why_not_convert(const op *o) {
    return in_operand(o, INPUT)->type == U16 ? "it has no kernel for this input type" : NULL;
}

/* The factors have 15 bits, which keeps the error below an eighth of a step for ratios of
 * scales up to 16. */
static bool plan_sum(const op *o, limits l, quantised_sum *sum) {
    const nnport_operand *a = in_operand(o, BINARY_A), *b = in_operand(o, BINARY_B);
    const double scale = out_operand(o, OUTPUT)->scale, a_ratio = a->scale / scale,
                 b_ratio = b->scale / scale;
    if (!(MAX(a_ratio, b_ratio) < 15.99)) return false;
    int shift = 22;
    while (ldexp(MAX(a_ratio, b_ratio), shift) > INT16_MAX) shift--;
    const int16_t a_factor = (int16_t)lrint(ldexp(a_ratio, shift));
    const int16_t b_factor =
        (int16_t)lrint(ldexp(o->variant == PAIR_SUB ? -b_ratio : b_ratio, shift));
    const int32_t offset =
        (2 * l.zero + 1) * (1 << (shift - 1)) - zero_of(a) * a_factor - zero_of(b) * b_factor;
    *sum =
        (quantised_sum){a_factor, b_factor, offset, (uint8_t)shift, (uint8_t)l.lo, (uint8_t)l.hi};
    return true;
}

static void binary(const op *o) {
    const int32_t activation =
        o->operation->input_count > BINARY_ACTIVATION ? int_param(o, BINARY_ACTIVATION) : 0;
    const nnport_operand *a = in_operand(o, BINARY_A), *b = in_operand(o, BINARY_B),
                         *y = out_operand(o, OUTPUT);
    pair f = {(pair_kind)o->variant, nnport_limits(y, activation)};
    if (is_byte(y->type) && (f.kind == PAIR_ADD || f.kind == PAIR_SUB) &&
        plan_sum(o, f.limits, &f.sum)) {
        f.kind = PAIR_ADD_Q8;
    } else if (is_byte(y->type) && f.kind == PAIR_MUL) {
        f.kind = PAIR_MUL_Q8;
        f.a_zero = (int16_t)zero_of(a);
        f.b_zero = (int16_t)zero_of(b);
        f.scale = requantising_scale(a->scale, b->scale, y->scale);
    } else {
        f.limits = nnport_limits(&(nnport_operand){F32}, activation);
        nnport_set_float_output(o, OUTPUT,
                                nnport_apply_pair(o->p, nnport_float_input(o, BINARY_A),
                                                  nnport_float_input(o, BINARY_B), f));
        return;
    }
    nnport_set_output(
        o, OUTPUT,
        nnport_apply_pair(o->p, nnport_input(o, BINARY_A), nnport_input(o, BINARY_B), f));
}

/* Requantising keeps the order, so it can come first. */
static void extreme(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    if (!is_byte(y->type)) {
        binary(o);
        return;
    }
    const pair f = {o->variant == PAIR_MAX ? PAIR_MAX_Q8 : PAIR_MIN_Q8};
    const view a = nnport_requantised_input(o, BINARY_A, y),
               b = nnport_requantised_input(o, BINARY_B, y);
    nnport_set_output(o, OUTPUT, nnport_apply_pair(o->p, a, b, f));
}

const rule nnport_elementwise_rules[] = {
    {ANEURALNETWORKS_ADD, NUMBERS, binary, PAIR_ADD},
    {ANEURALNETWORKS_SUB, NUMBERS, binary, PAIR_SUB},
    {ANEURALNETWORKS_MUL, NUMBERS, binary, PAIR_MUL},
    {ANEURALNETWORKS_DIV, FLOATS, binary, PAIR_DIV},
    {ANEURALNETWORKS_MAXIMUM, NUMBERS, extreme, PAIR_MAX},
    {ANEURALNETWORKS_MINIMUM, NUMBERS, extreme, PAIR_MIN},
    {ANEURALNETWORKS_PRELU, NUMBERS, binary, PAIR_PRELU},
    {ANEURALNETWORKS_RELU, NUMBERS, relu, ANEURALNETWORKS_FUSED_RELU},
    {ANEURALNETWORKS_RELU1, NUMBERS, relu, ANEURALNETWORKS_FUSED_RELU1},
    {ANEURALNETWORKS_RELU6, NUMBERS, relu, ANEURALNETWORKS_FUSED_RELU6},
    {ANEURALNETWORKS_HARD_SWISH, NUMBERS, unary, MAP_HARD_SWISH},
    {ANEURALNETWORKS_LOGISTIC, NUMBERS, unary, MAP_LOGISTIC},
    {ANEURALNETWORKS_TANH, NUMBERS, unary, MAP_TANH},
    {ANEURALNETWORKS_RSQRT, NUMBERS, unary, MAP_RSQRT},
    {ANEURALNETWORKS_SQRT, FLOATS, unary, MAP_SQRT},
    {ANEURALNETWORKS_EXP, FLOATS, unary, MAP_EXP},
    {ANEURALNETWORKS_LOG, FLOATS, unary, MAP_LOG},
    {ANEURALNETWORKS_ABS, FLOATS, unary, MAP_ABS},
    {ANEURALNETWORKS_NEG, FLOATS, unary, MAP_NEG},
    {ANEURALNETWORKS_FLOOR, FLOATS, round_down},
    {ANEURALNETWORKS_ELU, FLOATS, elu},
    {NNPORT_OP_GELU, FLOATS, gelu},
    {ANEURALNETWORKS_QUANTIZE, TYPE_BIT(U8) | TYPE_BIT(S8) | TYPE_BIT(SYM16), convert},
    {ANEURALNETWORKS_DEQUANTIZE, FLOATS, convert, .why_not = why_not_convert},
    {NNPORT_OP_UNPACK, TYPE_BIT(U8) | TYPE_BIT(S8) | TYPE_BIT(SYM8) | TYPE_BIT(PC8), unpack},
    {NNPORT_OP_DEQUANTIZE_BLOCKS, FLOATS, dequantise_blocks},
    {0},
};
