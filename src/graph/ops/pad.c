/* Padding and tiling. */
#include <inttypes.h>

#include "graph/ops/shape.h"

static int shape_pad(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    TRY(nnport_expect_shape(call, 1, SHAPE(x->rank, 2)));
    TRY(nnport_expect_range(call, 1, 0, INT32_MAX));
    for (size_t i = 0; i < x->rank; i++)
        TRY(nnport_append_dim(call, &call->out[0].shape,
                              index_at(&call->in[1], 2 * i) + x->dim[i] +
                                  index_at(&call->in[1], 2 * i + 1)));
    return 0;
}

static int shape_pad_with_value(const op_call *call) {
    const int32_t type = call->in[0].type;
    if (type_is_quantised(type)) {
        const int32_t values = 1 << 8 * type_size(type),
                      low = type == U8 || type == U16 ? 0 : -values / 2;
        TRY(nnport_expect_range(call, 2, low, low + values - 1));
    }
    return shape_pad(call);
}

static int check_mirror_pad(const op_call *call) {
    TRY(nnport_expect_shape(call, 1, SHAPE(call->in[0].shape.rank, 2)));
    return nnport_check_like_input(call);
}

static int shape_mirror_pad(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    TRY(nnport_expect_range(call, 2, 0, 1));
    for (uint32_t i = 0; i < 2 * x->rank; i++) {
        const int64_t padding = index_at(&call->in[1], i),
                      limit = (int64_t)x->dim[i / 2] - 1 + int_of(&call->in[2]);
        REQUIRE(padding <= limit,
                "the paddings of dimension %u must be at most %" PRId64 ", not %" PRId64, i / 2,
                limit, padding);
    }
    return shape_pad(call);
}

static int shape_tile(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    TRY(nnport_expect_shape(call, 1, SHAPE(x->rank)));
    TRY(nnport_expect_range(call, 1, !call->extended, INT32_MAX));
    for (uint32_t i = 0; i < x->rank; i++)
        TRY(nnport_append_dim(call, &call->out[0].shape, x->dim[i] * index_at(&call->in[1], i)));
    return 0;
}

const op_row nnport_pad_rows[] = {
    {
        OP(PAD),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"paddings", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_pad,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA | EXTENDED_TAKES_EMPTY,
        .level = level_of_padding,
    },
    {
        OP(PAD_V2),
        .types = TYPINGS({3, T_F32, 1 << SCALAR_F32}, {3, T_F16, 1 << SCALAR_F16},
                         {3, T_Q8, 1 << SCALAR_I32},
                         {EXTENDED, T_INDEX | T_SYM8 | T_SYM16 | T_U16, 1 << SCALAR_I32}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"paddings", I32, PARAMETER},
                       {"value", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_pad_with_value,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA | EXTENDED_TAKES_EMPTY,
    },
    {
        OP(MIRROR_PAD),
        .types = MOVING({7, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"paddings", I32, PARAMETER}, {"mode", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_mirror_pad,
        .check = check_mirror_pad,
    },
    {
        OP(TILE),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"multiples", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_tile,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {0},
};
