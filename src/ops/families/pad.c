/* Padding and tiling. */
#include "ops/families/pad.h"

#include "ops/common/remap.h"

/* ---- PAD, PAD_V2 and MIRROR_PAD. ---- */

static int shape_pad(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    TRY(nnport_expect_shape(call, PAD_PADDINGS, SHAPE(x->rank, 2)));
    TRY(nnport_expect_range(call, PAD_PADDINGS, 0, INT32_MAX));
    for (size_t i = 0; i < x->rank; i++)
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape,
                              index_at(&call->in[PAD_PADDINGS], 2 * i) + x->dim[i] +
                                  index_at(&call->in[PAD_PADDINGS], 2 * i + 1)));
    return 0;
}

static int shape_pad_with_value(const op_call *call) {
    const int32_t type = call->in[INPUT].type;
    if (type_is_quantised(type)) {
        const int32_t low = (int32_t)smallest_stored(type), high = (int32_t)largest_stored(type);
        TRY(nnport_expect_range(call, PAD_VALUE, low, high));
    }
    return shape_pad(call);
}

static int64_t padded(const op_call *call, uint32_t d, int64_t j) {
    return j - load_int(&call->in[PAD_PADDINGS], 2 * (size_t)d);
}

static int compute_pad(const op_call *call) {
    const tensor *value = call->in_count > PAD_VALUE ? &call->in[PAD_VALUE] : NULL;
    return nnport_remap(call, (remapping){padded, .padding = value});
}

static int check_mirror_pad(const op_call *call) {
    TRY(nnport_expect_shape(call, PAD_PADDINGS, SHAPE(call->in[INPUT].shape.rank, 2)));
    return nnport_check_like_input(call);
}

static int shape_mirror_pad(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    TRY(nnport_expect_range(call, MIRROR_MODE, 0, 1));
    for (uint32_t i = 0; i < 2 * x->rank; i++) {
        const int64_t padding = index_at(&call->in[PAD_PADDINGS], i);
        const int64_t limit = (int64_t)x->dim[i / 2] - 1 + int_of(&call->in[MIRROR_MODE]);
        REQUIRE(padding <= limit,
                "the paddings of dimension %u must be at most %" PRId64 ", not %" PRId64, i / 2,
                limit, padding);
    }
    return shape_pad(call);
}

static int64_t mirrored(const op_call *call, uint32_t d, int64_t j) {
    const int64_t size = size_of(call, d);
    const int64_t repeats_edge = load_int(&call->in[MIRROR_MODE], 0);
    const int64_t k = padded(call, d, j);
    return k < 0 ? -k - repeats_edge : k >= size ? 2 * size - 2 + repeats_edge - k : k;
}

static int compute_mirror_pad(const op_call *call) {
    return nnport_remap(call, (remapping){mirrored});
}

static void sample_pad(sampler *s) {
    const tensor *x = put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED / 8));
    const bool mirror = s->row->code == ANEURALNETWORKS_MIRROR_PAD;
    const int32_t mode = between(s->dice, 0, 1);
    int32_t paddings[2 * NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < 2 * x->shape.rank; i++)
        paddings[i] =
            between(s->dice, 0, mirror ? MIN((int32_t)x->shape.dim[i / 2] - 1 + mode, 3) : 2);
    nnport_put_list(s, SHAPE(x->shape.rank, 2), paddings);
    if (next_entry(s)->name) nnport_put_scalar(s, mirror ? mode : between(s->dice, 0, 100));
}

/* ---- TILE. ---- */

static int shape_tile(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    TRY(nnport_expect_shape(call, TILE_MULTIPLES, SHAPE(x->rank)));
    TRY(nnport_expect_range(call, TILE_MULTIPLES, !call->extended, INT32_MAX));
    for (uint32_t i = 0; i < x->rank; i++)
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape,
                              x->dim[i] * index_at(&call->in[TILE_MULTIPLES], i)));
    return 0;
}

static int64_t tiled(const op_call *call, uint32_t d, int64_t j) { return j % size_of(call, d); }

static int compute_tile(const op_call *call) { return nnport_remap(call, (remapping){tiled}); }

static void sample_tile(sampler *s) {
    nnport_shape multiples = put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED / 16))->shape;
    for (uint32_t i = 0; i < multiples.rank; i++) multiples.dim[i] = some_size(s, 3);
    put_shape(s, multiples);
}

const op_row nnport_pad_rows[] = {
    {
        OP(PAD),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"paddings", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_pad,
        .compute = compute_pad,
        .sample = sample_pad,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA | EXTENDED_TAKES_EMPTY,
        .level = level_of_padding,
    },
    {
        OP(PAD_V2),
        .types = TYPINGS({3, T_F32, 1 << SCALAR_F32}, {3, T_F16, 1 << SCALAR_F16},
                         {3, T_Q8, 1 << SCALAR_I32},
                         {EXTENDED, T_INDEX | T_SYM8 | T_Q16, 1 << SCALAR_I32}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"paddings", I32, PARAMETER},
                       {"value", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_pad_with_value,
        .compute = compute_pad,
        .sample = sample_pad,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA | EXTENDED_TAKES_EMPTY,
    },
    {
        OP(MIRROR_PAD),
        .types = MOVING({7, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"paddings", I32, PARAMETER}, {"mode", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_mirror_pad,
        .compute = compute_mirror_pad,
        .sample = sample_pad,
        .check = check_mirror_pad,
    },
    {
        OP(TILE),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"multiples", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_tile,
        .compute = compute_tile,
        .sample = sample_tile,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {0},
};
