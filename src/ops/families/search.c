/* Operations that find or rank elements. */
#include "ops/families/search.h"

#include "ops/common/family.h"

/* ---- By size. ---- */

static int shape_arg_extreme(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[ARG_AXIS]), call->in[INPUT].shape.rank, &axis));
    call->out[OUTPUT].shape = shape_without(&call->in[INPUT].shape, 1u << axis);
    return 0;
}

/* The lowest index wins a tie, so a NaN wins only at index 0. */
static int compute_arg_extreme(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const lanes l = lanes_of(x, load_axis(&call->in[ARG_AXIS], 0, x));
    const int better = call->code == ANEURALNETWORKS_ARGMAX ? 1 : -1;
    for (size_t i = 0; i < l.outer * l.inner; i++) {
        const size_t first = lane_start(&l, i);
        size_t best = 0;
        for (size_t j = 1; j < l.length; j++)
            if (compare_stored(x, first + j * l.inner, x, first + best * l.inner) == better)
                best = j;
        store_int(&call->out[OUTPUT], i, (int64_t)best);
    }
    return 0;
}

static void sample_distinct(sampler *s) {
    nnport_put_distinct(s, nnport_some_shape(s, 1, MOST_DISTINCT), -2, 2);
}

static int shape_top_k(const op_call *call) {
    nnport_shape y = call->in[INPUT].shape;
    REQUIRE(y.rank, "input must have rank 1 or more, not 0");
    TRY(nnport_expect_range(call, TOP_K_COUNT, !call->extended,
                            (int32_t)MIN(y.dim[y.rank - 1], INT32_MAX)));
    y.dim[y.rank - 1] = (uint32_t)int_of(&call->in[TOP_K_COUNT]);
    call->out[TOP_K_OUT_VALUES].shape = y;
    call->out[TOP_K_OUT_INDICES].shape = y;
    return 0;
}

/* Descending, with NaN above all numbers to make the order total. Among equals the higher index
 * comes first. */
static int by_rank(const void *first, const void *second, void *values) {
    const tensor *x = values;
    const size_t i = *(const size_t *)first, j = *(const size_t *)second;
    int order = compare_stored(x, j, x, i);
    if (!order) order = !isnan(load_stored(x, i)) - !isnan(load_stored(x, j));
    return order ? order : (j > i) - (j < i);
}

static int compute_top_k(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *values = &call->out[TOP_K_OUT_VALUES];
    const tensor *indices = &call->out[TOP_K_OUT_INDICES];
    const size_t length = dim_from_end(&x->shape, 0), k = load_int(&call->in[TOP_K_COUNT], 0);
    size_t *ranked = alloc_array(length, sizeof *ranked);
    if (!ranked) return nnport_out_of_memory(call->st, "sorting a row");
    for (size_t row = 0, rows = shape_count(&x->shape) / length; row < rows; row++) {
        for (size_t j = 0; j < length; j++) ranked[j] = row * length + j;
        qsort_r(ranked, length, sizeof *ranked, by_rank, (void *)x);
        for (size_t j = 0; j < k; j++) {
            copy_elements(values, row * k + j, x, ranked[j], 1);
            store_int(indices, row * k + j, (int64_t)(ranked[j] % length));
        }
    }
    free(ranked);
    return 0;
}

static void sample_top_k(sampler *s) {
    sample_distinct(s);
    put_between(s, 1, (int32_t)dim_from_end(&s->in[INPUT].shape, 0));
}

/* ---- By value. ---- */

static int shape_nonzero(const op_call *call) {
    TRY(nnport_append_dim(call, &call->out[OUTPUT].shape,
                          (int64_t)shape_count(&call->in[INPUT].shape)));
    return nnport_append_dim(call, &call->out[OUTPUT].shape, call->in[INPUT].shape.rank);
}

static int compute_nonzero(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    tensor *y = &call->out[OUTPUT];
    uint32_t found = 0;
    /* A row at a time, as no driver has a faster loop. */
    const uint32_t rank = x->shape.rank, width = dim_from_end(&x->shape, 0);
    const uint8_t *truths = x->type == B8 ? x->data : NULL;
    nnport_shape rows = x->shape;
    rows.rank -= rank > 0;
    int32_t *next = y->data;
    EACH_INDEX (row, rows)
        for (uint32_t column = 0; column < width; column++) {
            const size_t at = row.flat * width + column;
            if (truths ? !truths[at] : load_stored(x, at) == 0) continue;
            for (uint32_t d = 0; d < rank; d++)
                *next++ = (int32_t)(d < rows.rank ? row.index[d] : column);
            found++;
        }
    y->shape.dim[0] = found;
    return 0;
}

static int shape_unique(const op_call *call) {
    call->out[UNIQUE_OUT_POSITIONS].shape = call->in[INPUT].shape;
    return nnport_shape_same(call);
}

/* The table holds 1 more than each value's position, by open addressing. A NaN equals nothing, so
 * it goes to the last slot, which no search reaches. */
static int compute_unique(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    tensor *values = &call->out[UNIQUE_OUT_VALUES];
    const size_t count = x->shape.dim[0], slots = 2 * count;
    uint32_t *table = alloc_array(slots + 1, sizeof *table), found = 0;
    if (!table) return nnport_out_of_memory(call->st, "a table of values");
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = holds_floats(x) ? float_bits((float)load_stored(x, i) + 0.0f)
                                             : (uint64_t)load_int(x, i);
        size_t slot = (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 31) % slots;
        while (table[slot] && compare_stored(values, table[slot] - 1, x, i))
            slot = (slot + 1) % slots;
        if (isnan(load_stored(x, i))) slot = slots;
        if (!table[slot] || slot == slots) {
            copy_elements(values, found, x, i, 1);
            table[slot] = ++found;
        }
        store_int(&call->out[UNIQUE_OUT_POSITIONS], i, table[slot] - 1);
    }
    values->shape.dim[0] = found;
    free(table);
    return 0;
}

/* Many zeros and repeats. */
static void sample_sparse(sampler *s) {
    const tensor *x = put_moved(s, s->row->code == NNPORT_OP_UNIQUE ? SHAPE(some_size(s, 40))
                                                                    : nnport_some_shape(s, 1, 200));
    for (size_t i = 0; i < shape_count(&x->shape); i++) store_real(x, i, one_in(s->dice, 2));
}

#define ARG_EXTREME                                                                       \
    .types = TYPINGS({3, T_FLOAT | T_I32 | T_Q8, T_I32}, {EXTENDED, T_MOVABLE, T_INDEX}), \
    .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32, AXIS}),                        \
    .out = OPERANDS({"index", TYPE_U}), .shape = shape_arg_extreme,                       \
    .compute = compute_arg_extreme, .sample = sample_distinct, .flags = MISSING_IS_BAD_DATA

const op_row nnport_search_rows[] = {
    {OP(ARGMAX), ARG_EXTREME},
    {OP(ARGMIN), ARG_EXTREME},
    {
        OP(TOPK_V2),
        .types =
            TYPINGS({3, T_FLOAT | T_I32 | T_Q8}, {EXTENDED, T_I64 | T_U32 | T_U64 | T_F64 | T_Q16}),
        .in = OPERANDS({"input", TYPE_T}, {"k", SCALAR_I32}),
        .out = OPERANDS({"values", TYPE_T}, {"indices", I32}),
        .shape = shape_top_k,
        .compute = compute_top_k,
        .sample = sample_top_k,
        .flags = SAME_QUANTISATION,
    },
    {
        OWN_OP(NONZERO),
        .types = TYPINGS({EXTENDED, T_MOVABLE}),
        .in = nnport_one_input,
        .out = OPERANDS({"output", I32}),
        .shape = shape_nonzero,
        .compute = compute_nonzero,
        .sample = sample_sparse,
        .flags = TAKES_EMPTY | DATA_SHAPES,
    },
    {
        OWN_OP(UNIQUE),
        .types = TYPINGS({EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"input", TYPE_T, .rank = 1}),
        .out = OPERANDS({"values", TYPE_T}, {"positions", I32}),
        .shape = shape_unique,
        .compute = compute_unique,
        .sample = sample_sparse,
        .flags = TAKES_EMPTY | DATA_SHAPES | SAME_QUANTISATION,
    },
    {0},
};
