/* CAST and BITCAST. Scales and zero points play no part. */
#include "drivers/cpu/operations/operation.h"

/* Floats lose their fraction and saturate, and NaN gives 0. */
INLINE int32_t saturate_32(float a) {
    const float inside = a >= -0x1p31f && a < 0x1p31f ? a : 0;
    return a >= 0x1p31f ? INT32_MAX : a < -0x1p31f ? INT32_MIN : (int32_t)inside;
}

INLINE int64_t saturate_64(float a) {
    return fabsf(a) < 0x1p63f ? (int64_t)a : a > 0 ? INT64_MAX : a < 0 ? INT64_MIN : 0;
}

UNARY_FORMULA(f32_to_i32, 4, int32_t, float, saturate_32(a));
UNARY_FORMULA(f32_to_i64, 16, int64_t, float, saturate_64(a));
UNARY_FORMULA(f32_to_b8, 2, uint8_t, float, a != 0);
UNARY_FORMULA(i64_to_f32, 16, float, int64_t, a);
UNARY_FORMULA(i64_to_i32, 3, uint32_t, uint64_t, a);
UNARY_FORMULA(i64_within_i32, 6, int32_t, int64_t, MIN(MAX(a, INT32_MIN), INT32_MAX));
UNARY_FORMULA(b8_to_f32, 2, float, uint8_t, a != 0);
UNARY_FORMULA(b8_to_i32, 2, int32_t, uint8_t, a != 0);
UNARY_FORMULA(u8_to_i32, 2, int32_t, uint8_t, a);
UNARY_FORMULA(s8_to_i32, 2, int32_t, uint8_t, a - 128);
UNARY_FORMULA(i16_to_i32, 2, int32_t, int16_t, a);
UNARY_FORMULA(u16_to_i32, 2, int32_t, uint16_t, a);
UNARY_FORMULA(i32_to_f32, 2, float, int32_t, a);
UNARY_FORMULA(i32_to_i64, 3, int64_t, int32_t, a);
UNARY_FORMULA(i32_to_b8, 2, uint8_t, int32_t, a != 0);
UNARY_FORMULA(i32_to_u8, 2, uint8_t, int32_t, MIN(MAX(a, 0), UINT8_MAX));
UNARY_FORMULA(i32_to_s8, 2, uint8_t, int32_t, MIN(MAX(a, INT8_MIN), INT8_MAX) + 128);
UNARY_FORMULA(i32_to_i16, 2, int16_t, int32_t, MIN(MAX(a, INT16_MIN), INT16_MAX));
UNARY_FORMULA(i32_to_u16, 2, uint16_t, int32_t, MIN(MAX(a, 0), UINT16_MAX));

/* Most casts go by way of int32. */
static const struct {
    const formula *to_i32, *from_i32;
} ways[] = {
    [F32] = {&f32_to_i32, &i32_to_f32},   [I64] = {&i64_within_i32, &i32_to_i64},
    [B8] = {&b8_to_i32, &i32_to_b8},      [U8] = {&u8_to_i32, &i32_to_u8},
    [S8] = {&s8_to_i32, &i32_to_s8},      [SYM8] = {&s8_to_i32, &i32_to_s8},
    [SYM16] = {&i16_to_i32, &i32_to_i16}, [U16] = {&u16_to_i32, &i32_to_u16},
};

static const struct {
    int32_t from, to;
    const formula *formula;
} direct[] = {
    {F32, I64, &f32_to_i64}, {F32, B8, &f32_to_b8}, {I64, F32, &i64_to_f32},
    {I64, I32, &i64_to_i32}, {B8, F32, &b8_to_f32},
};

static view converted(program *p, view x, int32_t from, int32_t to) {
    if (from == to) return x;
    if (is_byte(from) && to == F32)
        return nnport_apply_map(p, x, (map){MAP_DEQUANTISE, 1, {.zero = from == U8 ? 0 : 128}});
    for (size_t i = 0; i < COUNT_OF(direct); i++)
        if (direct[i].from == from && direct[i].to == to)
            return apply_unary(p, direct[i].formula, x);
    if (from != I32) x = apply_unary(p, ways[from].to_i32, x);
    return to == I32 ? x : apply_unary(p, ways[to].from_i32, x);
}

static void cast(const op *o) {
    program *p = o->p;
    const int32_t from = in_operand(o, INPUT)->type, to = out_operand(o, OUTPUT)->type;
    view x = converted(p, nnport_rounded_input(o, INPUT), from == F16 ? F32 : from,
                       to == F16 ? F32 : to);
    /* Halves are held as floats, but here the rounding is the point. */
    if (from != to && to == F16) x = float_map(p, MAP_FROM_HALF, float_map(p, MAP_TO_HALF, x));
    nnport_set_output(o, OUTPUT, x);
}

static const char *why_not_cast(const op *o) {
    return is_of(in_operand(o, INPUT), ANYTHING) ? NULL : "it has no kernel for this input type";
}

/* It copies, as the bytes may not be aligned for their new type. */
static void bitcast(const op *o) {
    program *p = o->p;
    const nnport_operand *y = out_operand(o, OUTPUT);
    const view from = nnport_input(o, INPUT),
               to = nnport_view(NULL, from.size, from.shape, PLAIN_ORDER);
    view stored = to;
    stored.value = nnport_add_node(p, nnport_copy_node(p, &to, &from, PLAIN_ORDER));
    const bool alike =
        is_signed_byte(in_operand(o, INPUT)->type) == is_signed_byte(y->type) && y->type != F16;
    if (!alike) stored = nnport_view_convert(p, stored, in_operand(o, INPUT)->type, false);
    const view result = nnport_view(stored.value, type_size(y->type), y->shape, PLAIN_ORDER);
    nnport_set_output(o, OUTPUT, alike ? result : nnport_view_convert(p, result, y->type, true));
}

static const char *why_not_bitcast(const op *o) {
    return in_operand(o, INPUT)->type == F16 ? "it holds float16 as float32" : why_not_cast(o);
}

RULES(cast) = {
    {ANEURALNETWORKS_CAST, ANYTHING, cast, .why_not = why_not_cast},
    {NNPORT_OP_BITCAST, ANYTHING, bitcast, .why_not = why_not_bitcast},
    {0},
};
