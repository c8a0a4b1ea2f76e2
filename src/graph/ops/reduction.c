/* Reductions and ranking. */
#include "graph/ops/shape.h"

static int shape_reduce(const op_call *call) {
    const bool keep =
        call->code == ANEURALNETWORKS_MEAN ? int_of(&call->in[2]) > 0 : bool_of(&call->in[2]);
    const nnport_shape *x = &call->in[0].shape;
    uint32_t axes;
    TRY(nnport_resolve_axes(call, &call->in[1], x->rank, &axes));
    call->out[0].shape = keep ? *x : shape_without(x, axes);
    for (uint32_t i = 0; keep && i < x->rank; i++)
        if (axes >> i & 1) call->out[0].shape.dim[i] = 1;
    return 0;
}

static int shape_arg_extreme(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), call->in[0].shape.rank, &axis));
    call->out[0].shape = shape_without(&call->in[0].shape, 1u << axis);
    return 0;
}

static int shape_top_k(const op_call *call) {
    nnport_shape y = call->in[0].shape;
    REQUIRE(y.rank, "input must have rank 1 or more, not 0");
    TRY(nnport_expect_range(call, 1, !call->extended, (int32_t)MIN(y.dim[y.rank - 1], INT32_MAX)));
    y.dim[y.rank - 1] = (uint32_t)int_of(&call->in[1]);
    call->out[0].shape = call->out[1].shape = y;
    return 0;
}

#define REDUCE(NAME, keep_type, flags, ...)                                          \
    OP(NAME), TYPINGS(__VA_ARGS__),                                                  \
        OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"axes", I32, PARAMETER, .rank = 1}, \
                 {"keep_dims", keep_type}),                                          \
        nnport_one_output, shape_reduce, SAME_QUANTISATION | EXTENDED_TAKES_EMPTY | (flags)
#define ARG_EXTREME(NAME)                                                                  \
    OP(NAME), TYPINGS({3, T_FLOAT | T_I32 | T_Q8, T_I32}, {EXTENDED, T_MOVABLE, T_INDEX}), \
        OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}), OPERANDS({"index", TYPE_U}),    \
        shape_arg_extreme, MISSING_IS_BAD_DATA

const op_row nnport_reduction_rows[] = {
    {REDUCE(MEAN, SCALAR_I32, MISSING_IS_BAD_DATA, {2, T_FLOAT | T_Q8}, {EXTENDED, T_INDEX})},
    {REDUCE(REDUCE_SUM, SCALAR_BOOL, 0, {3, T_FLOAT}, {EXTENDED, T_INDEX})},
    {REDUCE(REDUCE_PROD, SCALAR_BOOL, 0, {3, T_FLOAT}, {EXTENDED, T_INDEX})},
    {REDUCE(REDUCE_MAX, SCALAR_BOOL, 0, {3, T_FLOAT | T_Q8}, {EXTENDED, T_INDEX | T_SYM16})},
    {REDUCE(REDUCE_MIN, SCALAR_BOOL, 0, {3, T_FLOAT | T_Q8}, {EXTENDED, T_INDEX | T_SYM16})},
    {REDUCE(REDUCE_ALL, SCALAR_BOOL, 0, {3, T_B8})},
    {REDUCE(REDUCE_ANY, SCALAR_BOOL, 0, {3, T_B8})},
    {ARG_EXTREME(ARGMAX)},
    {ARG_EXTREME(ARGMIN)},
    {
        OP(TOPK_V2),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8}, {EXTENDED, T_I64 | T_SYM16}),
        .in = OPERANDS({"input", TYPE_T}, {"k", SCALAR_I32}),
        .out = OPERANDS({"values", TYPE_T}, {"indices", I32}),
        .shape = shape_top_k,
        .flags = SAME_QUANTISATION,
    },
    {0},
};
