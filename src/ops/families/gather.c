/* Operations that read or write at indices. */
#include "ops/families/gather.h"

#include "ops/common/family.h"

static int check_index(const op_call *call, int64_t index, uint32_t size) {
    if (index >= 0 && index < size) return 0;
    return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                       "an index must be in [0, %u), but is %" PRId64, size, index);
}

/* ---- Along one axis. ---- */

static int shape_gather(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[GATHER_AXIS]), call->in[INPUT].shape.rank,
                            &axis));
    const nnport_shape rest = shape_without(&call->in[INPUT].shape, 1u << axis);
    return nnport_insert_dims(call, &rest, axis, &call->in[GATHER_INDICES].shape);
}

static int compute_gather(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *indices = &call->in[GATHER_INDICES];
    const tensor *y = &call->out[OUTPUT];
    const lanes l = lanes_of(x, load_axis(&call->in[GATHER_AXIS], 0, x));
    for (size_t j = 0, count = shape_count(&indices->shape); j < count; j++) {
        const int64_t index = load_int(indices, j);
        if (index < 0 || index >= (int64_t)l.length)
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                               "element %zu of the indices must be in [0, %zu), but is %" PRId64, j,
                               l.length, index);
        for (size_t i = 0; i < l.outer; i++)
            copy_elements(y, (i * count + j) * l.inner, x, (i * l.length + index) * l.inner,
                          l.inner);
    }
    return 0;
}

static int shape_batch_gather(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape, *indices = &call->in[GATHER_INDICES].shape;
    nnport_shape *y = &call->out[OUTPUT].shape;
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[GATHER_AXIS]), x->rank, &axis));
    TRY(nnport_expect_range(call, GATHER_BATCH_RANK, 0, (int32_t)MIN(axis, indices->rank)));
    const uint32_t shared = (uint32_t)int_of(&call->in[GATHER_BATCH_RANK]);
    REQUIRE(!memcmp(x->dim, indices->dim, shared * sizeof *x->dim),
            "the first %u dimensions of %s and %s must be equal", shared, SHAPE_TEXT(x),
            SHAPE_TEXT(indices));
    TRY(nnport_append_dims(call, y, x, 0, axis));
    TRY(nnport_append_dims(call, y, indices, shared, indices->rank));
    return nnport_append_dims(call, y, x, axis + 1, x->rank);
}

static int compute_batch_gather(const op_call *call) {
    const tensor *x = &call->in[INPUT], *indices = &call->in[GATHER_INDICES];
    const uint32_t axis = load_axis(&call->in[GATHER_AXIS], 0, x);
    const uint32_t shared = (uint32_t)load_int(&call->in[GATHER_BATCH_RANK], 0);
    const lanes l = lanes_of(x, axis);
    const size_t per_batch = shape_span(&x->shape, shared, axis);
    const size_t picks = shape_span(&indices->shape, shared, indices->shape.rank);
    for (size_t outer = 0; outer < l.outer; outer++)
        for (size_t i = 0; i < picks; i++) {
            const int64_t index = load_int(indices, outer / per_batch * picks + i);
            TRY(check_index(call, index, x->shape.dim[axis]));
            copy_elements(&call->out[OUTPUT], (outer * picks + i) * l.inner, x,
                          (outer * l.length + (size_t)index) * l.inner, l.inner);
        }
    return 0;
}

static void sample_gather(sampler *s) {
    const nnport_shape *x = &put_moved(s, nnport_some_shape(s, 1, MOST_SAMPLED / 4))->shape;
    const uint32_t axis = put_axis(s, x->rank), count = some_size(s, 9);
    const bool batched = s->row->code == NNPORT_OP_BATCH_GATHER && axis;
    nnport_put_indices(s, batched || one_in(s->dice, 4) ? SHAPE(x->dim[0], count) : SHAPE(count),
                       x->dim[axis]);
    if (next_entry(s)->name) nnport_put_scalar(s, batched);
}

/* ---- By tuples of indices. ---- */

/* The slices of the input that the indices name. */
static int shape_of_slices(const op_call *call, nnport_shape *shape) {
    const nnport_shape *x = &call->in[INPUT].shape, *indices = &call->in[ND_INDICES].shape;
    REQUIRE(
        indices->rank && dim_from_end(indices, 0) <= x->rank,
        "the last dimension of indices must be at most the input's rank, %u, and their shape is %s",
        x->rank, SHAPE_TEXT(indices));
    TRY(nnport_append_dims(call, shape, indices, 0, indices->rank - 1));
    return nnport_append_dims(call, shape, x, dim_from_end(indices, 0), x->rank);
}

static int shape_gather_nd(const op_call *call) {
    return shape_of_slices(call, &call->out[OUTPUT].shape);
}

static int shape_scatter_nd(const op_call *call) {
    nnport_shape updates = {0};
    TRY(shape_of_slices(call, &updates));
    TRY(nnport_expect_shape(call, SCATTER_UPDATES, updates));
    TRY(nnport_expect_range(call, SCATTER_COMBINER, NNPORT_COMBINE_REPLACE, NNPORT_COMBINE_MIN));
    return nnport_shape_same(call);
}

/* Which slice of the input the i-th tuple of indices names. */
static int locate(const op_call *call, size_t i, size_t *slice) {
    const uint32_t depth = dim_from_end(&call->in[ND_INDICES].shape, 0);
    const uint32_t *sizes = call->in[INPUT].shape.dim;
    *slice = 0;
    for (uint32_t d = 0; d < depth; d++) {
        const int64_t index = load_int(&call->in[ND_INDICES], i * depth + d);
        TRY(check_index(call, index, sizes[d]));
        *slice = *slice * sizes[d] + (size_t)index;
    }
    return 0;
}

static size_t tuple_count(const tensor *indices) {
    return shape_span(&indices->shape, 0, indices->shape.rank - 1);
}

static size_t slice_size(const tensor *x, const tensor *indices) {
    return shape_span(&x->shape, dim_from_end(&indices->shape, 0), x->shape.rank);
}

static int compute_gather_nd(const op_call *call) {
    const size_t size = slice_size(&call->in[INPUT], &call->in[ND_INDICES]);
    for (size_t i = 0, count = tuple_count(&call->in[ND_INDICES]), slice; i < count; i++) {
        TRY(locate(call, i, &slice));
        copy_elements(&call->out[OUTPUT], i * size, &call->in[INPUT], slice * size, size);
    }
    return 0;
}

static void combine(int64_t combiner, const tensor *y, size_t at, const tensor *updates,
                    size_t from) {
    const bool product = combiner == NNPORT_COMBINE_PRODUCT;
    if (combiner != NNPORT_COMBINE_SUM && !product) {
        const int order = compare_stored(updates, from, y, at);
        const bool wins = combiner == NNPORT_COMBINE_MAX ? order > 0 : order < 0;
        if (combiner == NNPORT_COMBINE_REPLACE || wins || isnan(load_stored(updates, from)))
            copy_elements(y, at, updates, from, 1);
    } else if (holds_floats(y)) {
        const double a = load_real(y, at), b = load_real(updates, from);
        store_real(y, at, product ? a * b : a + b);
    } else {
        store_int(
            y, at,
            (product ? wrapping_mul : wrapping_add)(load_int(y, at), load_int(updates, from)));
    }
}

static int compute_scatter_nd(const op_call *call) {
    const tensor *indices = &call->in[ND_INDICES], *y = &call->out[OUTPUT];
    const size_t size = slice_size(y, indices), depth = dim_from_end(&indices->shape, 0);
    copy_elements(y, 0, &call->in[INPUT], 0, shape_count(&y->shape));
    for (size_t i = 0, count = tuple_count(indices), slice; i < count; i++) {
        bool skipped = false;
        for (size_t d = 0; d < depth; d++) skipped |= load_int(indices, i * depth + d) < 0;
        if (skipped) continue;
        TRY(locate(call, i, &slice));
        for (size_t j = 0; j < size; j++)
            combine(load_int(&call->in[SCATTER_COMBINER], 0), y, slice * size + j,
                    &call->in[SCATTER_UPDATES], i * size + j);
    }
    return 0;
}

static void sample_tuples(sampler *s) {
    const tensor *x = put_moved(s, nnport_some_shape(s, 2, MOST_SAMPLED / 4));
    const uint32_t depth = (uint32_t)between(s->dice, 1, 2), count = some_size(s, 9);
    nnport_put_indices(s, SHAPE(count, depth),
                       depth == 1 ? x->shape.dim[0] : MIN(x->shape.dim[0], x->shape.dim[1]));
    if (s->invalid) store_int(&s->in[ND_INDICES], 0, 1000);
    if (s->row->code == NNPORT_OP_GATHER_ND) return;
    nnport_shape updates = shape_without(&x->shape, depth - 1);
    updates.dim[0] = count;
    quantise_like(nnport_put_within(s, updates, -1, 1), x);
    put_between(s, NNPORT_COMBINE_REPLACE,
                holds_floats(x) || holds_wide_integers(x) ? NNPORT_COMBINE_MIN : 0);
}

const op_row nnport_gather_rows[] = {
    {
        OP(GATHER),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8, T_I32}, {EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"indices", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_gather,
        .compute = compute_gather,
        .sample = sample_gather,
        .flags = CHECKS_INDICES,
    },
    {
        OWN_OP(BATCH_GATHER),
        .types = TYPINGS({EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"indices", TYPE_U},
                       {"batch_rank", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_batch_gather,
        .compute = compute_batch_gather,
        .sample = sample_gather,
        .flags = TAKES_EMPTY | SAME_QUANTISATION | CHECKS_INDICES,
    },
    {
        OWN_OP(GATHER_ND),
        .types = TYPINGS({EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"indices", TYPE_U}),
        .out = nnport_one_output,
        .shape = shape_gather_nd,
        .compute = compute_gather_nd,
        .sample = sample_tuples,
        .flags = TAKES_EMPTY | SAME_QUANTISATION | CHECKS_INDICES,
    },
    {
        OWN_OP(SCATTER_ND),
        .types = TYPINGS({EXTENDED, T_MOVABLE, T_INDEX}),
        .in = OPERANDS({"input", TYPE_T}, {"indices", TYPE_U}, {"updates", TYPE_T},
                       {"combiner", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_scatter_nd,
        .compute = compute_scatter_nd,
        .sample = sample_tuples,
        .flags = TAKES_EMPTY | SAME_QUANTISATION,
    },
    {0},
};
