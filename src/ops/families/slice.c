/* Operations that read or write a box of a tensor. */
#include "ops/families/slice.h"

#include "ops/common/remap.h"

/* ---- SLICE. ---- */

static int shape_slice(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    TRY(nnport_expect_shape(call, SLICE_BEGIN, SHAPE(x->rank)));
    TRY(nnport_expect_shape(call, SLICE_SIZE, SHAPE(x->rank)));
    for (uint32_t i = 0; i < x->rank; i++) {
        const int64_t begin = index_at(&call->in[SLICE_BEGIN], i);
        const int64_t size = index_at(&call->in[SLICE_SIZE], i);
        const int64_t left = x->dim[i] - begin;
        REQUIRE(begin >= 0 && left >= 0, "begin[%u] must be from 0 to %u, not %" PRId64, i,
                x->dim[i], begin);
        REQUIRE(size >= -1 && size <= left, "size[%u] must be from -1 to %" PRId64 ", not %" PRId64,
                i, left, size);
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, size == -1 ? left : size));
    }
    return 0;
}

static int64_t sliced(const op_call *call, uint32_t d, int64_t j) {
    return load_int(&call->in[SLICE_BEGIN], d) + j;
}

static int compute_slice(const op_call *call) { return nnport_remap(call, (remapping){sliced}); }

static void sample_slice(sampler *s) {
    nnport_shape begin;
    nnport_shape size =
        nnport_some_box(s, &put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape, &begin);
    if (one_in(s->dice, 4)) size.dim[0] = (uint32_t)-1;
    put_shape(s, begin);
    put_shape(s, size);
}

/* ---- STRIDED_SLICE. ---- */

static bool mask_has(const tensor *mask, uint32_t axis) {
    return (uint32_t)int_of(mask) >> axis & 1;
}

/* A bound of a Python slice. */
static int64_t bound_of(int64_t value, int64_t size, bool backwards) {
    return clamp_i64(value < 0 ? value + size : value, -(int64_t)backwards, size - backwards);
}

static int shape_strided_slice(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    for (uint32_t i = STRIDED_BEGIN; i <= STRIDED_STRIDES; i++)
        TRY(nnport_expect_shape(call, i, SHAPE(x->rank)));
    for (uint32_t i = 0; i < x->rank; i++) {
        const int64_t size = x->dim[i], stride = index_at(&call->in[STRIDED_STRIDES], i);
        REQUIRE(stride, "strides[%u] must not be 0", i);
        const bool backwards = stride < 0;
        const int64_t first =
            mask_has(&call->in[STRIDED_BEGIN_MASK], i)
                ? (backwards ? size - 1 : 0)
                : bound_of(index_at(&call->in[STRIDED_BEGIN], i), size, backwards);
        const int64_t stop = mask_has(&call->in[STRIDED_END_MASK], i)
                                 ? (backwards ? -1 : size)
                                 : bound_of(index_at(&call->in[STRIDED_END], i), size, backwards);
        const int64_t distance = backwards ? first - stop : stop - first;
        const int64_t count = distance > 0 ? (distance - 1) / imaxabs(stride) + 1 : 0;
        if (mask_has(&call->in[STRIDED_SHRINK_MASK], i))
            REQUIRE(count == 1 && !backwards,
                    "dimension %u must select 1 element with a positive stride to be dropped, not "
                    "%" PRId64 " with stride %" PRId64,
                    i, count, stride);
        else
            TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, count));
    }
    return 0;
}

static int64_t strided(const op_call *call, uint32_t d, int64_t j) {
    const int64_t size = size_of(call, d), stride = load_int(&call->in[STRIDED_STRIDES], d);
    int64_t first = load_int(&call->in[STRIDED_BEGIN], d);
    if (first < 0) first += size;
    if (load_int(&call->in[STRIDED_BEGIN_MASK], 0) & 1 << d) first = stride > 0 ? 0 : size - 1;
    return clamp_i64(first, 0, size - 1) + j * stride;
}

static int compute_strided_slice(const op_call *call) {
    const uint32_t dropped = (uint32_t)int_of(&call->in[STRIDED_SHRINK_MASK]);
    return nnport_remap(call, (remapping){strided, dropped});
}

static void sample_strided_slice(sampler *s) {
    const nnport_shape *x = &put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape;
    nnport_shape begin, size = nnport_some_box(s, x, &begin);
    int32_t lists[3][NNPORT_MAX_RANK], masks[3] = {0};
    for (uint32_t i = 0; i < x->rank; i++) {
        const int32_t low = (int32_t)begin.dim[i];
        const int32_t high = low + (int32_t)size.dim[i];
        const int32_t all = (int32_t)x->dim[i];
        const bool shrink = size.dim[i] == 1 && one_in(s->dice, 3);
        const bool backwards = !shrink && one_in(s->dice, 4);
        lists[0][i] = (backwards ? high - 1 : low) - (!shrink && one_in(s->dice, 4) ? all : 0);
        lists[1][i] = backwards ? low - 1 - all : high;
        lists[2][i] = (backwards ? -1 : 1) * (shrink ? 1 : between(s->dice, 1, 3));
        for (int k = 0; k < 3; k++)
            masks[k] |= (k == 2 ? shrink : !shrink && one_in(s->dice, 5)) << i;
    }
    for (int k = 0; k < 3; k++) nnport_put_list(s, SHAPE(x->rank), lists[k]);
    for (int k = 0; k < 3; k++) nnport_put_scalar(s, masks[k]);
}

/* ---- UPDATE_SLICE. ---- */

static int shape_update_slice(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape, *update = &call->in[UPDATE_VALUES].shape;
    TRY(nnport_expect_shape(call, UPDATE_START, SHAPE(x->rank)));
    bool fits = update->rank == x->rank;
    for (uint32_t i = 0; fits && i < x->rank; i++) fits = update->dim[i] <= x->dim[i];
    REQUIRE(fits, "an update of shape %s does not fit in %s", SHAPE_TEXT(update), SHAPE_TEXT(x));
    return nnport_shape_same(call);
}

static int compute_update_slice(const op_call *call) {
    const tensor *update = &call->in[UPDATE_VALUES], *y = &call->out[OUTPUT];
    copy_elements(y, 0, &call->in[INPUT], 0, shape_count(&y->shape));
    EACH_INDEX (at, update->shape) {
        size_t to = 0;
        for (uint32_t d = 0; d < y->shape.rank; d++) {
            const int64_t room = y->shape.dim[d] - update->shape.dim[d];
            const int64_t start = clamp_i64(load_int(&call->in[UPDATE_START], d), 0, room);
            to = to * y->shape.dim[d] + (size_t)start + at.index[d];
        }
        copy_elements(y, to, update, at.flat, 1);
    }
    return 0;
}

static void sample_update_slice(sampler *s) {
    const tensor *x = put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED));
    nnport_shape begin;
    quantise_like(nnport_put(s, nnport_some_box(s, &x->shape, &begin)), x);
    put_shape(s, begin);
}

const op_row nnport_slice_rows[] = {
    {
        OP(SLICE),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"begin", I32, PARAMETER}, {"size", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_slice,
        .compute = compute_slice,
        .sample = sample_slice,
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
        .compute = compute_strided_slice,
        .sample = sample_strided_slice,
    },
    {
        OWN_OP(UPDATE_SLICE),
        .types = TYPINGS({EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"update", TYPE_T}, {"start", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_update_slice,
        .compute = compute_update_slice,
        .sample = sample_update_slice,
        .flags = TAKES_EMPTY | SAME_QUANTISATION,
    },
    {0},
};
