/* Operations that leave the elements as they are: they change a shape, report one, or check. */
#include "ops/families/reshape.h"

#include "ops/common/family.h"

static int shape_reshape(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    nnport_shape *y = &call->out[OUTPUT].shape;
    uint32_t open = NNPORT_UNKNOWN;
    for (uint32_t i = 0; i < shape_count(&call->in[RESHAPE_SHAPE].shape); i++) {
        const int64_t size = index_at(&call->in[RESHAPE_SHAPE], i);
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

static void sample_reshape(sampler *s) {
    uint32_t left =
        (uint32_t)shape_count(&put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape);
    nnport_shape shape = {(uint32_t)between(s->dice, 1, 4)};
    for (uint32_t i = shape.rank; --i; left /= shape.dim[i])
        for (shape.dim[i] = some_size(s, 12); left % shape.dim[i];) shape.dim[i]--;
    shape.dim[0] = left;
    if (one_in(s->dice, 3)) shape.dim[roll(s->dice) % shape.rank] = (uint32_t)-1;
    put_shape(s, shape);
}

static int shape_squeeze(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    uint32_t ones = 0;
    for (uint32_t i = 0; i < x->rank; i++) ones |= (uint32_t)(x->dim[i] == 1) << i;
    uint32_t axes = ones;
    if (!call->in[SQUEEZE_AXES].omitted)
        TRY(nnport_resolve_axes(call, &call->in[SQUEEZE_AXES], x->rank, &axes));
    REQUIRE(!(axes & ~ones), "dimension %d of %s must be 1 to be dropped",
            __builtin_ctz(axes & ~ones), SHAPE_TEXT(x));
    call->out[OUTPUT].shape = shape_without(x, axes);
    return 0;
}

static void sample_squeeze(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 2, MOST_SAMPLED);
    const int32_t axis = between(s->dice, 0, (int32_t)shape.rank - 1);
    shape.dim[axis] = 1;
    put_moved(s, shape);
    if (one_in(s->dice, 3))
        nnport_omit(s);
    else
        nnport_put_list(s, SHAPE(1), &axis);
}

static int shape_expand_dims(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[EXPAND_AXIS]), call->in[INPUT].shape.rank + 1,
                            &axis));
    return nnport_insert_dims(call, &call->in[INPUT].shape, axis, &SHAPE(1));
}

static void sample_expand_dims(sampler *s) {
    put_axis(s, put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape.rank + 1);
}

static int shape_rank(const op_call *call) {
    call->out[OUTPUT].shape.rank = 0;
    return 0;
}

static int compute_rank(const op_call *call) {
    store_int(&call->out[OUTPUT], 0, call->in[INPUT].shape.rank);
    return 0;
}

static int shape_shape(const op_call *call) {
    call->out[OUTPUT].shape = SHAPE(call->in[INPUT].shape.rank);
    return 0;
}

static int compute_shape(const op_call *call) {
    for (uint32_t d = 0; d < call->in[INPUT].shape.rank; d++)
        store_int(&call->out[OUTPUT], d, call->in[INPUT].shape.dim[d]);
    return 0;
}

static int compute_check(const op_call *call) {
    const tensor *holds = &call->in[CHECK_HOLDS], *reason = &call->in[CHECK_REASON];
    const int length = (int)MIN(reason->shape.dim[0], sizeof call->st->why);
    for (size_t i = 0, count = shape_count(&holds->shape); i < count; i++)
        if (!load_int(holds, i))
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "%.*s", length,
                               length ? (char *)reason->data : "");
    return nnport_compute_copy(call);
}

static void sample_passing_check(sampler *s) {
    const tensor *holds = nnport_put(s, put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED))->shape);
    for (size_t i = 0; i < shape_count(&holds->shape); i++) store_int(holds, i, true);
    nnport_put(s, SHAPE(some_size(s, 40)));
}

const op_row nnport_reshape_rows[] = {
    {
        OP(RESHAPE),
        .types = MOVING({1, T_FLOAT | T_Q8}, {6, T_I32}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"shape", I32, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_reshape,
        .compute = nnport_compute_copy,
        .sample = sample_reshape,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {
        OP(SQUEEZE),
        .types = MOVING({2, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"axes", I32, PARAMETER | OPTIONAL, 1}),
        .out = nnport_one_output,
        .shape = shape_squeeze,
        .compute = nnport_compute_copy,
        .sample = sample_squeeze,
        .flags = SAME_QUANTISATION,
    },
    {
        OP(EXPAND_DIMS),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_expand_dims,
        .compute = nnport_compute_copy,
        .sample = sample_expand_dims,
        .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA,
    },
    {
        OP(RANK),
        .types = TYPINGS({4, T_FLOAT | T_I32 | T_B8 | T_Q8 | T_SYM8 | T_PC8 | T_SYM16 | T_U16},
                         {EXTENDED, T_I64}),
        .in = OPERANDS({"input", TYPE_T, SHAPE_ONLY}),
        .out = OPERANDS({"rank", SCALAR_I32}),
        .shape = shape_rank,
        .compute = compute_rank,
    },
    {
        OWN_OP(SHAPE),
        .types = TYPINGS({EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"input", TYPE_T, SHAPE_ONLY}),
        .out = OPERANDS({"output", I32}),
        .shape = shape_shape,
        .compute = compute_shape,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(CHECK),
        .types = TYPINGS({EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"input", TYPE_T}, {"holds", B8}, {"reason", U8, .rank = 1}),
        .out = nnport_one_output,
        .shape = nnport_shape_same,
        .compute = compute_check,
        .sample = sample_passing_check,
        .flags = TAKES_EMPTY | SAME_QUANTISATION,
    },
    {0},
};
