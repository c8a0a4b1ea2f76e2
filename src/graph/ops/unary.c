/* Element-wise operations of one input, and conversions. */
#include "graph/ops/shape.h"

static int shape_logistic(const op_call *call) {
    set_unit_quantisation(&call->out[0]);
    return nnport_shape_same(call);
}

static int check_cast(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape, *y = &call->out[0].shape;
    REQUIRE(call->extended || x->rank == NNPORT_UNKNOWN || !shape_is_known(y) || shape_equal(x, y),
            "the output must have the input's shape, %s, not %s", SHAPE_TEXT(x), SHAPE_TEXT(y));
    return 0;
}

static const op_operand up_to_rank_4[] = {{"input", TYPE_T, MAX_RANK_4}, {0}};
static const op_operand converted[] = {{"output", TYPE_U}, {0}};

#define UNARY(NAME, input, shape, flags, ...) \
    OP(NAME), TYPINGS(__VA_ARGS__), input, nnport_one_output, shape, flags
#define CLAMP(NAME)                                                               \
    UNARY(NAME, up_to_rank_4, nnport_shape_same, TAKES_EMPTY | SAME_QUANTISATION, \
          {1, T_FLOAT | T_Q8})
#define FUNCTION(NAME, ...) UNARY(NAME, nnport_one_input, nnport_shape_same, 0, __VA_ARGS__)

const op_row nnport_unary_rows[] = {
    {CLAMP(RELU)},
    {CLAMP(RELU1)},
    {CLAMP(RELU6)},
    {UNARY(LOGISTIC, up_to_rank_4, shape_logistic, TAKES_EMPTY, {1, T_FLOAT | T_Q8})},
    {UNARY(TANH, up_to_rank_4, nnport_shape_signed_unit, TAKES_EMPTY, {1, T_FLOAT}, {3, T_Q8})},
    {UNARY(HARD_SWISH, nnport_one_input, nnport_shape_same, TAKES_EMPTY, {4, T_FLOAT | T_Q8})},
    {UNARY(ELU, OPERANDS({"input", TYPE_T}, {"alpha", TYPE_REAL}), nnport_shape_same, TAKES_EMPTY,
           {4, T_FLOAT})},
    {UNARY(FLOOR, up_to_rank_4, nnport_shape_same, 0, {1, T_FLOAT})},
    {FUNCTION(ABS, {3, T_FLOAT}, {4, T_I32}, {EXTENDED, T_I64})},
    {FUNCTION(NEG, {3, T_FLOAT | T_I32}, {EXTENDED, T_I64})},
    {FUNCTION(EXP, {3, T_FLOAT})},
    {FUNCTION(LOG, {3, T_FLOAT})},
    {FUNCTION(SIN, {3, T_FLOAT})},
    {FUNCTION(SQRT, {3, T_FLOAT})},
    {FUNCTION(RSQRT, {3, T_FLOAT}, {7, T_Q8})},
    {FUNCTION(LOGICAL_NOT, {3, T_B8})},
    {
        OP(QUANTIZE),
        .types = TYPINGS({3, T_FLOAT, T_Q8}, {EXTENDED, T_FLOAT, T_SYM8 | T_PC8 | T_SYM16 | T_U16}),
        .in = nnport_one_input,
        .out = converted,
        .shape = nnport_shape_same,
        .flags = TAKES_EMPTY,
    },
    {
        OP(DEQUANTIZE),
        .types = TYPINGS({1, T_Q8 | T_SYM8 | T_PC8, T_FLOAT}, {EXTENDED, T_SYM16 | T_U16, T_FLOAT}),
        .in = up_to_rank_4,
        .out = converted,
        .shape = nnport_shape_same,
        .flags = TAKES_EMPTY,
    },
    {
        OP(CAST),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_U8, T_FLOAT | T_I32 | T_U8}, {4, T_B8, T_B8},
                         {4, T_S8, T_S8}, {4, T_SYM8, T_SYM8}, {4, T_SYM16, T_SYM16},
                         {4, T_U16, T_U16}, {EXTENDED, T_MOVABLE, T_MOVABLE}),
        .in = nnport_one_input,
        .out = converted,
        .shape = nnport_shape_same,
        .flags = MISSING_IS_BAD_DATA,
        .check = check_cast,
    },
    {0},
};
