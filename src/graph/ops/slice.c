/* Operations that select from a tensor, or join several. */
#include <inttypes.h>

#include "graph/ops/shape.h"

static int shape_slice(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    TRY(nnport_expect_shape(call, 1, SHAPE(x->rank)));
    TRY(nnport_expect_shape(call, 2, SHAPE(x->rank)));
    for (uint32_t i = 0; i < x->rank; i++) {
        const int64_t begin = index_at(&call->in[1], i), size = index_at(&call->in[2], i),
                      left = x->dim[i] - begin;
        REQUIRE(begin >= 0 && left >= 0, "begin[%u] must be from 0 to %u, not %" PRId64, i,
                x->dim[i], begin);
        REQUIRE(size >= -1 && size <= left, "size[%u] must be from -1 to %" PRId64 ", not %" PRId64,
                i, left, size);
        TRY(nnport_append_dim(call, &call->out[0].shape, size == -1 ? left : size));
    }
    return 0;
}

static bool mask_has(const tensor *mask, uint32_t axis) {
    return (uint32_t)int_of(mask) >> axis & 1;
}

/* A bound of a Python slice. */
static int64_t bound_of(int64_t value, int64_t size, bool backwards) {
    return clamp_i64(value < 0 ? value + size : value, -(int64_t)backwards, size - backwards);
}

static int shape_strided_slice(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape;
    for (uint32_t i = 1; i <= 3; i++) TRY(nnport_expect_shape(call, i, SHAPE(x->rank)));
    for (uint32_t i = 0; i < x->rank; i++) {
        const int64_t size = x->dim[i], stride = index_at(&call->in[3], i);
        REQUIRE(stride, "strides[%u] must not be 0", i);
        const bool backwards = stride < 0;
        const int64_t first = mask_has(&call->in[4], i)
                                  ? (backwards ? size - 1 : 0)
                                  : bound_of(index_at(&call->in[1], i), size, backwards);
        const int64_t stop = mask_has(&call->in[5], i)
                                 ? (backwards ? -1 : size)
                                 : bound_of(index_at(&call->in[2], i), size, backwards);
        const int64_t distance = backwards ? first - stop : stop - first;
        const int64_t count = distance > 0 ? (distance - 1) / imaxabs(stride) + 1 : 0;
        if (mask_has(&call->in[6], i))
            REQUIRE(count == 1 && !backwards,
                    "dimension %u must select 1 element with a positive stride to be dropped, not "
                    "%" PRId64 " with stride %" PRId64,
                    i, count, stride);
        else
            TRY(nnport_append_dim(call, &call->out[0].shape, count));
    }
    return 0;
}

static int shape_gather(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), call->in[0].shape.rank, &axis));
    const nnport_shape rest = shape_without(&call->in[0].shape, 1u << axis);
    return nnport_insert_dims(call, &rest, axis, &call->in[2].shape);
}

static int shape_split(const op_call *call) {
    const tensor *x = &call->in[0];
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), x->shape.rank, &axis));
    if ((int64_t)int_of(&call->in[2]) != call->out_count)
        return nnport_fail(call->st, ANEURALNETWORKS_BAD_DATA,
                           "count must be the number of outputs, %u, not %d", call->out_count,
                           int_of(&call->in[2]));
    TRY(nnport_expect_divisor(call, 2, x->shape.dim[axis]));
    for (uint32_t i = 0; i < call->out_count; i++) {
        call->out[i].shape = x->shape;
        call->out[i].shape.dim[axis] /= call->out_count;
        set_quantisation(&call->out[i], x->scale, x->zero_point);
    }
    return 0;
}

static int shape_concatenation(const op_call *call) {
    const uint32_t count = call->in_count - 1;
    nnport_shape each = call->in[0].shape;
    TRY(nnport_expect_range(call, count, 0, (int32_t)each.rank - 1));
    const uint32_t axis = (uint32_t)int_of(&call->in[count]);
    each.dim[axis] = NNPORT_UNKNOWN;
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(nnport_shapes_agree(&call->in[i].shape, &each),
                "input %u must have shape %s like input 0, not %s", i, SHAPE_TEXT(&each),
                SHAPE_TEXT(&call->in[i].shape));
        total += call->in[i].shape.dim[axis];
    }
    for (uint32_t i = 0; i < each.rank; i++)
        TRY(nnport_append_dim(call, &call->out[0].shape, i == axis ? total : each.dim[i]));
    return 0;
}

static int level_of_concatenation(const op_call *call) {
    const tensor *y = &call->out[0];
    for (uint32_t i = 0; i + 1 < call->in_count; i++)
        if (call->in[i].scale != y->scale || call->in[i].zero_point != y->zero_point) return 3;
    return 1;
}

static int check_pack(const op_call *call) {
    const uint32_t packed = call->out[0].shape.rank;
    REQUIRE(packed, "the output must have rank 1 or more, not 0");
    uint32_t rank = packed == NNPORT_UNKNOWN ? packed : packed - 1;
    for (uint32_t i = 1; i < call->in_count; i++) {
        const nnport_shape *x = &call->in[i].shape;
        TRY(nnport_expect_output_quantisation(call, i));
        if (rank == NNPORT_UNKNOWN) rank = x->rank;
        REQUIRE(x->rank == rank || x->rank == NNPORT_UNKNOWN,
                "input %u must have rank %u, not shape %s", i, rank, SHAPE_TEXT(x));
    }
    return 0;
}

static int shape_pack(const op_call *call) {
    const nnport_shape *each = &call->in[1].shape;
    TRY(nnport_expect_range(call, 0, 0, (int32_t)each->rank));
    for (uint32_t i = 2; i < call->in_count; i++)
        REQUIRE(shape_equal(&call->in[i].shape, each),
                "input %u must have shape %s like input 1, not %s", i, SHAPE_TEXT(each),
                SHAPE_TEXT(&call->in[i].shape));
    return nnport_insert_dims(call, each, (uint32_t)int_of(&call->in[0]),
                              &SHAPE(call->in_count - 1));
}

const op_row nnport_slice_rows[] = {
    {
        OP(SLICE),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"begin", I32, PARAMETER}, {"size", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_slice,
        .flags = TAKES_EMPTY,
    },
    {
        OP(STRIDED_SLICE),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"begin", I32, PARAMETER},
                       {"end", I32, PARAMETER}, {"strides", I32, PARAMETER},
                       {"begin_mask", SCALAR_I32}, {"end_mask", SCALAR_I32},
                       {"shrink_mask", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_strided_slice,
    },
    {
        OP(GATHER),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8, T_I32}, {EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"indices", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_gather,
    },
    {
        OP(SPLIT),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"count", SCALAR_I32}),
        .out = OPERANDS({"part", TYPE_T, REPEATS}),
        .shape = shape_split,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(CONCATENATION),
        .types = MOVING({1, T_FLOAT | T_Q8}),
        .in = OPERANDS({"part", TYPE_T, REPEATS | MAX_RANK_4}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_concatenation,
        .flags = TAKES_EMPTY,
        .level = level_of_concatenation,
    },
    {
        OP(PACK),
        .types = MOVING({6, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"axis", SCALAR_I32}, {"part", TYPE_T, REPEATS}),
        .out = nnport_one_output,
        .shape = shape_pack,
        .check = check_pack,
    },
    {0},
};
