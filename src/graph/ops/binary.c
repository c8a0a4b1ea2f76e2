/* Element-wise operations of two or three inputs. */
#include "graph/ops/shape.h"

static int shape_arithmetic(const op_call *call) {
    const tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
    TRY(expect_activation(call, 2));
    REQUIRE(a->type != I32 || call->extended || !int_of(&call->in[2]),
            "activation must be 0 with TENSOR_INT32, not %d", int_of(&call->in[2]));
    if (type_is_q8(a->type) && call->code != ANEURALNETWORKS_MUL && !call->extended) {
        const double least = 0x1p-19 * MAX(a->scale, b->scale);
        REQUIRE(y->scale > least, "the output's scale must be above %g, not %g", least, y->scale);
    }
    return nnport_shape_broadcast(call);
}

/* NNAPI applies the limit only once it knows both ranks. */
static int check_arithmetic(const op_call *call) {
    const tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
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

static int shape_select(const op_call *call) {
    if (call->extended) {
        TRY(nnport_shape_broadcast(call));
        return nnport_broadcast_shapes(call, &call->out[0].shape, &call->in[2].shape,
                                       &call->out[0].shape);
    }
    TRY(nnport_expect_shape(call, 1, call->in[0].shape));
    TRY(nnport_expect_shape(call, 2, call->in[0].shape));
    return nnport_shape_same(call);
}

static const op_operand pair_and_activation[] = {
    {"a", TYPE_T}, {"b", TYPE_T}, {"activation", SCALAR_I32}, {0}};
static const op_operand truth[] = {{"output", B8}, {0}};

#define ARITHMETIC(NAME, ...)                                                           \
    OP(NAME), TYPINGS(__VA_ARGS__, {4, T_I32}, {EXTENDED, T_I64}), pair_and_activation, \
        nnport_one_output, shape_arithmetic, TAKES_EMPTY, check_arithmetic
#define BINARY(NAME, output, flags, ...) \
    OP(NAME), TYPINGS(__VA_ARGS__), nnport_two_inputs, output, nnport_shape_broadcast, flags
#define COMPARISON(NAME) \
    BINARY(NAME, truth, 0, {3, T_FLOAT | T_I32 | T_Q8 | T_B8}, {EXTENDED, T_I64})

const op_row nnport_binary_rows[] = {
    {ARITHMETIC(ADD, {1, T_FLOAT | T_Q8})},
    {ARITHMETIC(SUB, {2, T_FLOAT}, {3, T_Q8})},
    {ARITHMETIC(MUL, {1, T_FLOAT | T_Q8})},
    {ARITHMETIC(DIV, {2, T_FLOAT})},
    {BINARY(MAXIMUM, nnport_one_output, MISSING_IS_BAD_DATA, {3, T_FLOAT | T_I32 | T_Q8},
            {EXTENDED, T_I64})},
    {BINARY(MINIMUM, nnport_one_output, MISSING_IS_BAD_DATA, {3, T_FLOAT | T_I32 | T_Q8},
            {EXTENDED, T_I64})},
    {BINARY(POW, nnport_one_output, MISSING_IS_BAD_DATA, {3, T_FLOAT}, {EXTENDED, T_INDEX})},
    {BINARY(LOGICAL_AND, truth, 0, {3, T_B8})},
    {BINARY(LOGICAL_OR, truth, 0, {3, T_B8})},
    {COMPARISON(EQUAL)},
    {COMPARISON(NOT_EQUAL)},
    {COMPARISON(LESS)},
    {COMPARISON(LESS_EQUAL)},
    {COMPARISON(GREATER)},
    {COMPARISON(GREATER_EQUAL)},
    {
        OP(PRELU),
        .types = TYPINGS({3, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"alpha", TYPE_T}),
        .out = nnport_one_output,
        .shape = nnport_shape_broadcast,
    },
    {
        OP(SELECT),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"condition", B8}, {"a", TYPE_T}, {"b", TYPE_T}),
        .out = nnport_one_output,
        .shape = shape_select,
    },
    {0},
};
