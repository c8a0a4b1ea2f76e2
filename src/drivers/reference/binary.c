/* Element-wise operations of two or three inputs, with broadcasting. */
#include <nnport/ops.h>

#include "drivers/reference/kernel.h"

/* The remainder that has the sign of b. */
static double real_modulo(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_arithmetic(int32_t code, double a, double b) {
    switch (code) {
    case ANEURALNETWORKS_ADD: return a + b;
    case ANEURALNETWORKS_SUB: return a - b;
    case ANEURALNETWORKS_MUL: return a * b;
    case ANEURALNETWORKS_DIV: return a / b;
    case ANEURALNETWORKS_MAXIMUM: return larger(a, b);
    case ANEURALNETWORKS_MINIMUM: return smaller(a, b);
    case ANEURALNETWORKS_POW: return pow(a, b);
    case NNPORT_OP_ATAN2: return atan2(a, b);
    case NNPORT_OP_FLOOR_MOD: return real_modulo(a, b);
    default: return a >= 0 ? a : a * b; /* PRELU */
    }
}

static int64_t floor_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return wrapping_mul(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t integer_modulo(int64_t a, int64_t b) {
    return b ? wrapping_sub(a, wrapping_mul(floor_divide(a, b), b)) : 0;
}

/* A negative exponent gives the reciprocal, without its fraction. */
static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t power = 1;
    for (uint64_t bits = exponent; bits; bits >>= 1, base = wrapping_mul(base, base))
        if (bits & 1) power = wrapping_mul(power, base);
    return power;
}

static int64_t integer_arithmetic(int32_t code, int64_t a, int64_t b) {
    switch (code) {
    case ANEURALNETWORKS_ADD: return wrapping_add(a, b);
    case ANEURALNETWORKS_SUB: return wrapping_sub(a, b);
    case ANEURALNETWORKS_MUL: return wrapping_mul(a, b);
    case ANEURALNETWORKS_DIV: return floor_divide(a, b);
    case ANEURALNETWORKS_POW: return integer_power(a, b);
    case ANEURALNETWORKS_MAXIMUM: return MAX(a, b);
    case NNPORT_OP_FLOOR_MOD: return integer_modulo(a, b);
    case NNPORT_OP_BITWISE_XOR: return a ^ b;
    case NNPORT_OP_RIGHT_SHIFT: return a >> clamp_i64(b, 0, 63);
    default: return MIN(a, b);
    }
}

/* The activation sees the result after it has wrapped. */
static void store_activated(const tensor *y, size_t i, int64_t value, int64_t activation) {
    store_int(y, i, value);
    const double stored = load_stored(y, i), clamped = activate(stored, activation);
    if (clamped != stored) store_stored(y, i, clamped);
}

static int arithmetic(const op_call *call) {
    const tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
    const int64_t activation =
        call->in_count > 2 ? load_int(&call->in[2], 0) : ANEURALNETWORKS_FUSED_NONE;
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&y->shape); i < count;
         i++, next_index(index, &y->shape)) {
        const size_t j = element_at(&a->shape, index, y->shape.rank),
                     k = element_at(&b->shape, index, y->shape.rank);
        if (holds_wide_integers(y))
            store_activated(y, i, integer_arithmetic(call->code, load_int(a, j), load_int(b, k)),
                            activation);
        else
            store_real(y, i,
                       activate(real_arithmetic(call->code, load_real(a, j), load_real(b, k)),
                                activation));
    }
    return 0;
}

static bool relation_holds(int32_t code, float a, float b) {
    switch (code) {
    case ANEURALNETWORKS_EQUAL: return a == b;
    case ANEURALNETWORKS_NOT_EQUAL: return a != b;
    case ANEURALNETWORKS_LESS: return a < b;
    case ANEURALNETWORKS_LESS_EQUAL: return a <= b;
    case ANEURALNETWORKS_GREATER: return a > b;
    case ANEURALNETWORKS_GREATER_EQUAL: return a >= b;
    case ANEURALNETWORKS_LOGICAL_AND: return a != 0 && b != 0;
    default: return a != 0 || b != 0;
    }
}

/* Quantised values are compared in float32 by definition. Integers that may not fit one are
 * compared first. */
static int relation(const op_call *call) {
    const tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&y->shape); i < count;
         i++, next_index(index, &y->shape)) {
        const size_t j = element_at(&a->shape, index, y->shape.rank),
                     k = element_at(&b->shape, index, y->shape.rank);
        if (holds_wide_integers(a))
            store_int(y, i, relation_holds(call->code, (float)compare_stored(a, j, b, k), 0));
        else
            store_int(y, i,
                      relation_holds(call->code, (float)load_real(a, j), (float)load_real(b, k)));
    }
    return 0;
}

static int select_elements(const op_call *call) {
    const tensor *condition = &call->in[0], *y = &call->out[0];
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&y->shape); i < count;
         i++, next_index(index, &y->shape)) {
        const bool first = load_int(condition, element_at(&condition->shape, index, y->shape.rank));
        const tensor *chosen = &call->in[first ? 1 : 2];
        copy_values(y, i, chosen, element_at(&chosen->shape, index, y->shape.rank), 1);
    }
    return 0;
}

const kernel_row nnport_binary_kernels[] = {
    {ANEURALNETWORKS_ADD, arithmetic},
    {ANEURALNETWORKS_SUB, arithmetic},
    {ANEURALNETWORKS_MUL, arithmetic},
    {ANEURALNETWORKS_DIV, arithmetic},
    {ANEURALNETWORKS_MAXIMUM, arithmetic},
    {ANEURALNETWORKS_MINIMUM, arithmetic},
    {ANEURALNETWORKS_POW, arithmetic},
    {ANEURALNETWORKS_PRELU, arithmetic},
    {NNPORT_OP_ATAN2, arithmetic},
    {NNPORT_OP_FLOOR_MOD, arithmetic},
    {NNPORT_OP_BITWISE_XOR, arithmetic},
    {NNPORT_OP_RIGHT_SHIFT, arithmetic},
    {ANEURALNETWORKS_EQUAL, relation},
    {ANEURALNETWORKS_NOT_EQUAL, relation},
    {ANEURALNETWORKS_LESS, relation},
    {ANEURALNETWORKS_LESS_EQUAL, relation},
    {ANEURALNETWORKS_GREATER, relation},
    {ANEURALNETWORKS_GREATER_EQUAL, relation},
    {ANEURALNETWORKS_LOGICAL_AND, relation},
    {ANEURALNETWORKS_LOGICAL_OR, relation},
    {ANEURALNETWORKS_SELECT, select_elements},
    {0},
};
