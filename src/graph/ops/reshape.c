/* Operations that change, make or report a shape, and those that reorder elements. */
#include <inttypes.h>

#include "graph/infer.h"
#include "graph/ops/shape.h"

static int shape_reshape(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    nnport_shape *y = &call->out[0].shape;
    uint32_t open = NNPORT_UNKNOWN;
    for (uint32_t i = 0; i < shape_count(&call->in[1].shape); i++) {
        const int64_t size = index_at(&call->in[1], i);
        REQUIRE(size >= 1 || size == -1 || (!size && call->extended),
                "element %u of shape must be -1 or at least 1, not %" PRId64, i, size);
        REQUIRE(size != -1 || open == NNPORT_UNKNOWN,
                "only one element of shape may be -1, not both %u and %u", open, i);
        if (size == -1) open = i;
        TRY(nnport_append_dim(call, y, size == -1 ? 1 : size));
    }
    const uint64_t count = shape_count(x), given = shape_count(y);
    if (open != NNPORT_UNKNOWN)
        y->dim[open] = !given || count % given ? NNPORT_UNKNOWN : (uint32_t)(count / given);
    REQUIRE(shape_is_known(y) && shape_count(y) == count,
            "cannot give the %" PRIu64 " elements of %s the shape %s", count, SHAPE_TEXT(x),
            SHAPE_TEXT(y));
    return 0;
}

static int shape_squeeze(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    uint32_t ones = 0;
    for (uint32_t i = 0; i < x->rank; i++) ones |= (uint32_t)(x->dim[i] == 1) << i;
    uint32_t axes = ones;
    if (!call->in[1].omitted) TRY(nnport_resolve_axes(call, &call->in[1], x->rank, &axes));
    REQUIRE(!(axes & ~ones), "dimension %d of %s must be 1 to be dropped",
            __builtin_ctz(axes & ~ones), SHAPE_TEXT(x));
    call->out[0].shape = shape_without(x, axes);
    return 0;
}

static int shape_expand_dims(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), call->in[0].shape.rank + 1, &axis));
    return nnport_insert_dims(call, &call->in[0].shape, axis, &SHAPE(1));
}

static int shape_scalar(const op_call *call) {
    call->out[0].shape.rank = 0;
    return 0;
}

/* An omitted permutation reverses the dimensions. */
static int reverse_by_default(const op_call *call, const tensor *given, normal_form *form) {
    const uint32_t rank = given[0].shape.rank;
    REQUIRE(rank, "input must have rank 1 or more, not 0");
    for (uint32_t i = 0; i < rank; i++) form->elements[i] = (int32_t)(rank - 1 - i);
    form->in[1] = (tensor){.type = I32, .shape = SHAPE(rank), .data = form->elements};
    form->origin[1] = MADE_UP;
    return 0;
}

static int shape_transpose(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    TRY(nnport_expect_shape(call, 1, SHAPE(x->rank)));
    TRY(nnport_expect_range(call, 1, 0, (int32_t)x->rank - 1));
    for (uint32_t i = 0, seen = 0; i < x->rank; i++) {
        const uint32_t axis = (uint32_t)index_at(&call->in[1], i);
        REQUIRE(!(seen >> axis & 1), "permutation must name each axis once, and has %u twice",
                axis);
        seen |= 1u << axis;
        TRY(nnport_append_dim(call, &call->out[0].shape, x->dim[axis]));
    }
    return 0;
}

static int check_reverse(const op_call *call) {
    TRY(nnport_expect_shape(call, 1, SHAPE(1)));
    return nnport_check_like_input(call);
}

static int shape_reverse(const op_call *call) {
    REQUIRE(call->extended || call->in[0].shape.rank <= 8,
            "input must have rank 8 or less, not shape %s", SHAPE_TEXT(&call->in[0].shape));
    TRY(nnport_expect_range(call, 1, 0, (int32_t)call->in[0].shape.rank - 1));
    return nnport_shape_same(call);
}

static int shape_channel_shuffle(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[2]), call->in[0].shape.rank, &axis));
    TRY(nnport_expect_divisor(call, 1, call->in[0].shape.dim[axis]));
    return nnport_shape_same(call);
}

const op_row nnport_reshape_rows[] = {
    {
        OP(RESHAPE),
        .types = MOVING({1, T_FLOAT | T_Q8}, {6, T_I32}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"shape", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_reshape,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {
        OP(SQUEEZE),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in =
            OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"axes", I32, PARAMETER | OPTIONAL, .rank = 1}),
        .out = nnport_one_output,
        .shape = shape_squeeze,
        .flags = SAME_QUANTISATION,
    },
    {
        OP(EXPAND_DIMS),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_expand_dims,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {
        OP(FILL),
        .types = TYPINGS({4, T_F32, 1 << SCALAR_F32}, {4, T_F16, 1 << SCALAR_F16},
                         {4, T_I32, 1 << SCALAR_I32}, {EXTENDED, T_I64, 1 << SCALAR_I32},
                         {EXTENDED, T_B8, 1 << SCALAR_BOOL}),
        .in = OPERANDS({"shape", I32, PARAMETER, .rank = 1}, {"value", TYPE_U}),
        .out = nnport_one_output,
        .shape = nnport_shape_listed,
    },
    {
        OP(RANK),
        .types = TYPINGS({4, (T_MOVABLE & ~T_I64) | T_PC8}, {EXTENDED, T_I64}),
        .in = OPERANDS({"input", TYPE_T, SHAPE_ONLY}),
        .out = OPERANDS({"rank", SCALAR_I32}),
        .shape = shape_scalar,
    },
    {
        OP(TRANSPOSE),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"permutation", I32, PARAMETER | OPTIONAL}),
        .make_explicit = reverse_by_default,
        .out = nnport_one_output,
        .shape = shape_transpose,
        .flags = SAME_QUANTISATION | TAKES_EMPTY,
    },
    {
        OP(REVERSE),
        .types = MOVING({7, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_reverse,
        .check = check_reverse,
    },
    {
        OP(CHANNEL_SHUFFLE),
        .types = MOVING({3, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"groups", SCALAR_I32}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_channel_shuffle,
        .flags = SAME_QUANTISATION,
    },
    {0},
};
