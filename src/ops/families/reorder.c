/* Operations that reorder elements. */
#include "ops/families/reorder.h"

#include "ops/common/remap.h"

/* ---- TRANSPOSE. ---- */

/* An omitted permutation reverses the dimensions. */
static int reverse_by_default(const op_call *call, const tensor *given, normal_form *form) {
    const uint32_t rank = given[INPUT].shape.rank;
    REQUIRE(rank, "input must have rank 1 or more, not 0");
    for (uint32_t i = 0; i < rank; i++) form->elements[i] = (int32_t)(rank - 1 - i);
    form->in[TRANSPOSE_PERMUTATION] =
        (tensor){.type = I32, .shape = SHAPE(rank), .data = form->elements};
    form->origin[TRANSPOSE_PERMUTATION] = MADE_UP;
    return 0;
}

static int shape_transpose(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    TRY(nnport_expect_shape(call, TRANSPOSE_PERMUTATION, SHAPE(x->rank)));
    TRY(nnport_expect_range(call, TRANSPOSE_PERMUTATION, 0, (int32_t)x->rank - 1));
    for (uint32_t i = 0, seen = 0; i < x->rank; i++) {
        const uint32_t axis = (uint32_t)index_at(&call->in[TRANSPOSE_PERMUTATION], i);
        REQUIRE(!(seen >> axis & 1), "permutation must name each axis once, and has %u twice",
                axis);
        seen |= 1u << axis;
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, x->dim[axis]));
    }
    return 0;
}

static int compute_transpose(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *permutation = &call->in[TRANSPOSE_PERMUTATION];
    const tensor *y = &call->out[OUTPUT];
    const uint32_t rank = x->shape.rank;
    size_t steps[NNPORT_MAX_RANK];
    for (uint32_t d = 0; d < rank; d++) steps[d] = lanes_of(x, load_axis(permutation, d, x)).inner;
    EACH_INDEX (at, y->shape) {
        size_t from = 0;
        for (uint32_t d = 0; d < rank; d++) from += at.index[d] * steps[d];
        copy_elements(y, at.flat, x, from, 1);
    }
    return 0;
}

static void sample_transpose(sampler *s) {
    nnport_shape order = {put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape.rank};
    for (uint32_t i = 0; i < order.rank; i++) {
        const size_t place = roll(s->dice) % (i + 1);
        order.dim[i] = order.dim[place];
        order.dim[place] = i;
    }
    if (one_in(s->dice, 6))
        nnport_omit(s);
    else
        put_shape(s, order);
}

/* ---- REVERSE. ---- */

static int check_reverse(const op_call *call) {
    TRY(nnport_expect_shape(call, REVERSE_AXIS, SHAPE(1)));
    return nnport_check_like_input(call);
}

static int shape_reverse(const op_call *call) {
    REQUIRE(call->extended || call->in[INPUT].shape.rank <= 8,
            "input must have rank 8 or less, not shape %s", SHAPE_TEXT(&call->in[INPUT].shape));
    TRY(nnport_expect_range(call, REVERSE_AXIS, 0, (int32_t)call->in[INPUT].shape.rank - 1));
    return nnport_shape_same(call);
}

static int64_t reversed(const op_call *call, uint32_t d, int64_t j) {
    return d == load_axis(&call->in[REVERSE_AXIS], 0, &call->in[INPUT]) ? size_of(call, d) - 1 - j
                                                                        : j;
}

static int compute_reverse(const op_call *call) {
    return nnport_remap(call, (remapping){reversed});
}

static void sample_reverse(sampler *s) {
    const int32_t axis = between(
        s->dice, 0, (int32_t)put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape.rank - 1);
    nnport_put_list(s, SHAPE(1), &axis);
}

/* ---- CHANNEL_SHUFFLE. ---- */

static int shape_shuffle(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[SHUFFLE_AXIS]), call->in[INPUT].shape.rank,
                            &axis));
    TRY(nnport_expect_divisor(call, SHUFFLE_GROUPS, call->in[INPUT].shape.dim[axis]));
    return nnport_shape_same(call);
}

static int64_t shuffled(const op_call *call, uint32_t d, int64_t j) {
    if (d != load_axis(&call->in[SHUFFLE_AXIS], 0, &call->in[INPUT])) return j;
    const int64_t groups = int_of(&call->in[SHUFFLE_GROUPS]);
    return j % groups * (size_of(call, d) / groups) + j / groups;
}

static int compute_shuffle(const op_call *call) {
    return nnport_remap(call, (remapping){shuffled});
}

static void sample_shuffle(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED / 4);
    const int32_t groups = between(s->dice, 1, 4);
    const int32_t axis = between(s->dice, 0, (int32_t)shape.rank - 1);
    shape.dim[axis] *= (uint32_t)groups;
    put_moved(s, shape);
    nnport_put_scalar(s, groups);
    nnport_put_scalar(s, axis);
}

const op_row nnport_reorder_rows[] = {
    {
        OP(TRANSPOSE),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"permutation", I32, PARAMETER | OPTIONAL}),
        .make_explicit = reverse_by_default,
        .out = nnport_one_output,
        .shape = shape_transpose,
        .compute = compute_transpose,
        .sample = sample_transpose,
        .flags = SAME_QUANTISATION | TAKES_EMPTY,
    },
    {
        OP(REVERSE),
        .types = MOVING({7, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_reverse,
        .compute = compute_reverse,
        .sample = sample_reverse,
        .check = check_reverse,
    },
    {
        OP(CHANNEL_SHUFFLE),
        .types = MOVING({3, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"groups", SCALAR_I32}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_shuffle,
        .compute = compute_shuffle,
        .sample = sample_shuffle,
        .flags = SAME_QUANTISATION,
    },
    {0},
};
