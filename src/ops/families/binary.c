/* Element-wise operations of two or three inputs, with broadcasting. */
#include "ops/families/binary.h"

#include "ops/common/family.h"

/* ---- Arithmetic. ---- */

static int shape_arithmetic(const op_call *call) {
    const tensor *a = &call->in[BINARY_A], *b = &call->in[BINARY_B], *y = &call->out[OUTPUT];
    TRY(expect_activation(call, BINARY_ACTIVATION));
    REQUIRE(a->type != I32 || call->extended || !int_of(&call->in[BINARY_ACTIVATION]),
            "activation must be 0 with TENSOR_INT32, not %d", int_of(&call->in[BINARY_ACTIVATION]));
    if (type_is_q8(a->type) && call->code != ANEURALNETWORKS_MUL && !call->extended) {
        const double least = 0x1p-19 * MAX(a->scale, b->scale);
        REQUIRE(y->scale > least, "the output's scale must be above %g, not %g", least, y->scale);
    }
    return nnport_shape_broadcast(call);
}

/* NNAPI applies the limit only once it knows both ranks. */
static int check_arithmetic(const op_call *call) {
    const tensor *a = &call->in[BINARY_A], *b = &call->in[BINARY_B], *y = &call->out[OUTPUT];
    if (call->extended) return 0;
    const uint32_t rank = MAX(a->shape.rank, b->shape.rank);
    REQUIRE(rank == NNPORT_UNKNOWN || rank <= 4, "a and b must have rank 4 or less, not %u and %u",
            a->shape.rank, b->shape.rank);
    REQUIRE(call->code != ANEURALNETWORKS_MUL || !type_is_q8(a->type) ||
                y->scale > a->scale * b->scale,
            "the output's scale must be above the product of the inputs' scales, %g, not %g",
            a->scale * b->scale, y->scale);
    return 0;
}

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
    for (uint64_t bits = exponent; bits; bits >>= 1) {
        if (bits & 1) power = wrapping_mul(power, base);
        base = wrapping_mul(base, base);
    }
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
    case NNPORT_OP_BITWISE_AND: return a & b;
    case NNPORT_OP_BITWISE_OR: return a | b;
    case NNPORT_OP_LEFT_SHIFT: return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0;
    case NNPORT_OP_RIGHT_SHIFT: return a >> clamp_i64(b, 0, 63);
    default: return MIN(a, b);
    }
}

/* Where the upper half of U64 makes a difference. */
static uint64_t unsigned_arithmetic(int32_t code, uint64_t a, uint64_t b) {
    switch (code) {
    case ANEURALNETWORKS_DIV: return b ? a / b : 0;
    case ANEURALNETWORKS_MAXIMUM: return MAX(a, b);
    case ANEURALNETWORKS_MINIMUM: return MIN(a, b);
    case NNPORT_OP_FLOOR_MOD: return b ? a % b : 0;
    case NNPORT_OP_RIGHT_SHIFT: return a >> MIN(b, 63);
    default: return (uint64_t)integer_arithmetic(code, (int64_t)a, (int64_t)b);
    }
}

static int64_t whole_arithmetic(const op_call *call, int64_t a, int64_t b) {
    const int32_t type = call->out[OUTPUT].type;
    if (type == U64) return (int64_t)unsigned_arithmetic(call->code, (uint64_t)a, (uint64_t)b);
    if (type == U32 && call->code == NNPORT_OP_RIGHT_SHIFT) b = MIN(b, 31);
    return integer_arithmetic(call->code, a, b);
}

/* The activation sees the result after it has wrapped. */
static void store_activated(const tensor *y, size_t i, int64_t value, int64_t activation) {
    store_int(y, i, value);
    const double stored = load_stored(y, i), clamped = activate(stored, activation);
    if (clamped != stored) store_stored(y, i, clamped);
}

static int compute_arithmetic(const op_call *call) {
    const tensor *a = &call->in[BINARY_A], *b = &call->in[BINARY_B], *y = &call->out[OUTPUT];
    const bool fused = call->in_count > BINARY_ACTIVATION;
    const int32_t activation = fused ? int_of(&call->in[BINARY_ACTIVATION]) : 0;
    EACH_INDEX (at, y->shape) {
        const size_t j = element_at(&a->shape, at.index, y->shape.rank);
        const size_t k = element_at(&b->shape, at.index, y->shape.rank);
        if (holds_wide_integers(y)) {
            const int64_t result = whole_arithmetic(call, load_int(a, j), load_int(b, k));
            store_activated(y, at.flat, result, activation);
        } else {
            const double result = real_arithmetic(call->code, load_real(a, j), load_real(b, k));
            store_real(y, at.flat, activate(result, activation));
        }
    }
    return 0;
}

/* Now and then with dimensions of 1, or fewer of them. */
static nnport_shape broadcast_part(sampler *s, nnport_shape shape) {
    if (!one_in(s->dice, 3)) return shape;
    for (uint32_t i = 0; i < shape.rank; i++)
        if (one_in(s->dice, 2)) shape.dim[i] = 1;
    return shape_without(&shape, (1u << between(s->dice, 0, (int32_t)shape.rank - 1)) - 1);
}

static void sample_pair(sampler *s) {
    const nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED);
    const tensor *a = nnport_put(s, broadcast_part(s, shape));
    tensor *b = nnport_put(s, broadcast_part(s, shape));
    if (!one_in(s->dice, 3)) return;
    quantise_like(b, a);
    quantise_like(s->out, a);
}

static void sample_division(sampler *s) {
    sample_pair(s);
    const tensor *b = &s->in[BINARY_B];
    for (size_t i = 0; i < shape_count(&b->shape); i++)
        if (fabs(load_stored(b, i)) < 0.25) store_stored(b, i, 1);
}

/* Squares and cubes are what real models have. */
static void sample_power(sampler *s) {
    const nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED);
    const bool whole = holds_wide_integers(s->out);
    nnport_put_within(s, broadcast_part(s, shape), whole ? -4 : 0.25, 3);
    if (one_in(s->dice, 3))
        nnport_put_list(s, SHAPE(1), &(int32_t){between(s->dice, 2, 3)});
    else
        nnport_put_within(s, broadcast_part(s, shape), whole ? 0 : -2, 3);
}

/* ---- Comparisons and logic. ---- */

static bool relation_holds(int32_t code, double a, double b) {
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

/* Quantised values are compared in float32 by definition. */
static double compared_value(const tensor *t, size_t i) {
    return holds_quantised(t) ? (float)load_real(t, i) : load_real(t, i);
}

/* Integers that may not fit a double are
 * compared first. */
static int compute_relation(const op_call *call) {
    const tensor *a = &call->in[BINARY_A], *b = &call->in[BINARY_B], *y = &call->out[OUTPUT];
    const bool whole = holds_wide_integers(a);
    EACH_INDEX (at, y->shape) {
        const size_t j = element_at(&a->shape, at.index, y->shape.rank);
        const size_t k = element_at(&b->shape, at.index, y->shape.rank);
        const double left = whole ? compare_stored(a, j, b, k) : compared_value(a, j);
        const double right = whole ? 0 : compared_value(b, k);
        store_int(y, at.flat, relation_holds(call->code, left, right));
    }
    return 0;
}

/* Few values, so that some are equal, and none so near another that rounding could swap them. */
static void sample_comparison(sampler *s) {
    sample_pair(s);
    for (tensor *t = &s->in[BINARY_A]; t <= &s->in[BINARY_B]; t++) {
        if (t->type == B8) continue;
        quantise_as(t, one_in(s->dice, 2) ? 0.5f : 0.25f,
                    (t->type == U8 ? 128 : 0) + between(s->dice, -50, 50));
        for (size_t i = 0; i < shape_count(&t->shape); i++)
            store_real(t, i, between(s->dice, -3, 3));
    }
}

/* ---- SELECT. ---- */

static int shape_select(const op_call *call) {
    if (call->extended) {
        TRY(nnport_shape_broadcast(call));
        return nnport_broadcast_shapes(call, &call->out[OUTPUT].shape, &call->in[SELECT_B].shape,
                                       &call->out[OUTPUT].shape);
    }
    TRY(nnport_expect_shape(call, SELECT_A, call->in[SELECT_CONDITION].shape));
    TRY(nnport_expect_shape(call, SELECT_B, call->in[SELECT_CONDITION].shape));
    return nnport_shape_same(call);
}

static int compute_select(const op_call *call) {
    const tensor *condition = &call->in[SELECT_CONDITION], *y = &call->out[OUTPUT];
    const uint32_t rank = y->shape.rank;
    EACH_INDEX (at, y->shape) {
        const bool first = load_int(condition, element_at(&condition->shape, at.index, rank));
        const tensor *chosen = &call->in[first ? SELECT_A : SELECT_B];
        copy_values(y, at.flat, chosen, element_at(&chosen->shape, at.index, rank), 1);
    }
    return 0;
}

static const op_operand pair_and_activation[] = {{"a", TYPE_T}, {"b", TYPE_T}, ACTIVATION, {0}};
static const op_operand truth[] = {{"output", B8}, {0}};

#define FUSED(...)                                                                        \
    .types = TYPINGS(__VA_ARGS__, {4, T_I32}, {EXTENDED, T_I64 | T_U32 | T_U64 | T_F64}), \
    .in = pair_and_activation, .out = nnport_one_output, .shape = shape_arithmetic,       \
    .compute = compute_arithmetic, .flags = TAKES_EMPTY, .check = check_arithmetic
#define ARITHMETIC(...)                                                               \
    .types = TYPINGS(__VA_ARGS__), .in = nnport_two_inputs, .out = nnport_one_output, \
    .shape = nnport_shape_broadcast, .compute = compute_arithmetic
#define EXTREME                                                                         \
    ARITHMETIC({3, T_FLOAT | T_I32 | T_Q8}, {EXTENDED, T_I64 | T_U32 | T_U64 | T_F64}), \
        .sample = sample_pair, .flags = MISSING_IS_BAD_DATA
#define RELATION(...)                                                     \
    .types = TYPINGS(__VA_ARGS__), .in = nnport_two_inputs, .out = truth, \
    .shape = nnport_shape_broadcast, .compute = compute_relation, .sample = sample_comparison
#define COMPARISON \
    RELATION({3, T_FLOAT | T_I32 | T_Q8 | T_B8}, {EXTENDED, T_I64 | T_U32 | T_U64 | T_F64})

const op_row nnport_binary_rows[] = {
    {OP(ADD), FUSED({1, T_FLOAT | T_Q8}), .sample = sample_pair},
    {OP(SUB), FUSED({2, T_FLOAT}, {3, T_Q8}), .sample = sample_pair},
    {OP(MUL), FUSED({1, T_FLOAT | T_Q8}), .sample = sample_pair},
    {OP(DIV), FUSED({2, T_FLOAT}), .sample = sample_division},
    {OP(MAXIMUM), EXTREME},
    {OP(MINIMUM), EXTREME},
    {OP(POW), ARITHMETIC({3, T_FLOAT}, {EXTENDED, T_INDEX | T_F64}), .sample = sample_power,
     .flags = MISSING_IS_BAD_DATA},
    {OWN_OP(ATAN2), ARITHMETIC({EXTENDED, T_FLOAT | T_F64}), .sample = sample_pair,
     .flags = TAKES_EMPTY},
    {OWN_OP(FLOOR_MOD), ARITHMETIC({EXTENDED, T_FLOAT | T_F64 | T_WHOLE}),
     .sample = sample_division, .flags = TAKES_EMPTY},
    {OWN_OP(BITWISE_XOR), ARITHMETIC({EXTENDED, T_WHOLE}), .sample = sample_pair,
     .flags = TAKES_EMPTY},
    {OWN_OP(BITWISE_AND), ARITHMETIC({EXTENDED, T_WHOLE}), .sample = sample_pair,
     .flags = TAKES_EMPTY},
    {OWN_OP(BITWISE_OR), ARITHMETIC({EXTENDED, T_WHOLE}), .sample = sample_pair,
     .flags = TAKES_EMPTY},
    {OWN_OP(LEFT_SHIFT), ARITHMETIC({EXTENDED, T_WHOLE}), .sample = sample_power,
     .flags = TAKES_EMPTY},
    {OWN_OP(RIGHT_SHIFT), ARITHMETIC({EXTENDED, T_WHOLE}), .sample = sample_power,
     .flags = TAKES_EMPTY},
    {
        OP(PRELU),
        .types = TYPINGS({3, T_FLOAT | T_Q8}, {EXTENDED, T_F64}),
        .in = OPERANDS({"input", TYPE_T}, {"alpha", TYPE_T}),
        .out = nnport_one_output,
        .shape = nnport_shape_broadcast,
        .compute = compute_arithmetic,
        .sample = sample_pair,
    },
    {OP(LOGICAL_AND), RELATION({3, T_B8})},
    {OP(LOGICAL_OR), RELATION({3, T_B8})},
    {OP(EQUAL), COMPARISON},
    {OP(NOT_EQUAL), COMPARISON},
    {OP(LESS), COMPARISON},
    {OP(LESS_EQUAL), COMPARISON},
    {OP(GREATER), COMPARISON},
    {OP(GREATER_EQUAL), COMPARISON},
    {
        OP(SELECT),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"condition", B8}, {"a", TYPE_T}, {"b", TYPE_T}),
        .out = nnport_one_output,
        .shape = shape_select,
        .compute = compute_select,
    },
    {0},
};
