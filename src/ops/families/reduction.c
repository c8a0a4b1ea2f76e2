/* Reductions, and running sums. */
#include "ops/families/reduction.h"

#include "ops/common/family.h"

static int shape_reduce(const op_call *call) {
    const bool keep = load_int(&call->in[REDUCE_KEEP_DIMS], 0) > 0;
    const nnport_shape *x = &call->in[INPUT].shape;
    uint32_t axes;
    TRY(nnport_resolve_axes(call, &call->in[REDUCE_AXES], x->rank, &axes));
    call->out[OUTPUT].shape = keep ? *x : shape_without(x, axes);
    for (uint32_t i = 0; keep && i < x->rank; i++)
        if (axes >> i & 1) call->out[OUTPUT].shape.dim[i] = 1;
    return 0;
}

/* The elements that make one output: those at `first` plus any index of `shape`, which is 1 in each
 * kept dimension. */
typedef struct {
    const tensor *x;
    size_t first, count;
    nnport_shape shape;
} group;

static size_t member_at(const group *g, const uint32_t *index) {
    return g->first + element_at(&g->x->shape, index, g->shape.rank);
}

static double reduce_reals(const op_call *call, const group *g) {
    double stored_sum = 0, sum = 0, product = 1, largest = -INFINITY, smallest = INFINITY;
    size_t zeros = 0;
    EACH_INDEX (at, g->shape) {
        const size_t from = member_at(g, at.index);
        const double value = load_real(g->x, from);
        stored_sum += load_stored(g->x, from);
        sum += value;
        product *= value;
        largest = larger(largest, value);
        smallest = smaller(smallest, value);
        zeros += value == 0;
    }
    switch (call->code) {
    case ANEURALNETWORKS_MEAN: return real_of_stored(g->x, stored_sum / (double)g->count);
    case ANEURALNETWORKS_REDUCE_SUM: return sum;
    /* On Android a zero beats any factor. In an extended model it beats only finite ones, which may
     * overflow first. */
    case ANEURALNETWORKS_REDUCE_PROD:
        return zeros && (isfinite(sum) || !call->extended) ? 0 : product;
    case ANEURALNETWORKS_REDUCE_MAX: return largest;
    case ANEURALNETWORKS_REDUCE_MIN: return smallest;
    case ANEURALNETWORKS_REDUCE_ALL: return zeros == 0;
    default: return zeros < g->count;
    }
}

static int64_t reduce_integers(int32_t code, const group *g) {
    int64_t sum = 0;
    int64_t product = 1;
    int64_t largest = smallest_stored(g->x->type);
    int64_t smallest = largest_stored(g->x->type);
    EACH_INDEX (at, g->shape) {
        const int64_t value = load_int(g->x, member_at(g, at.index));
        sum = wrapping_add(sum, value);
        product = wrapping_mul(product, value);
        largest = MAX(value, largest);
        smallest = MIN(value, smallest);
    }
    switch (code) {
    case ANEURALNETWORKS_MEAN: return g->count ? sum / (int64_t)g->count : 0;
    case ANEURALNETWORKS_REDUCE_SUM: return sum;
    case ANEURALNETWORKS_REDUCE_PROD: return product;
    case ANEURALNETWORKS_REDUCE_MAX: return largest;
    default: return smallest;
    }
}

static int compute_reduce(const op_call *call) {
    const tensor *x = &call->in[INPUT], *axes = &call->in[REDUCE_AXES], *y = &call->out[OUTPUT];
    nnport_shape kept = x->shape;
    group g = {.x = x, .shape = x->shape};
    for (size_t i = 0, count = shape_count(&axes->shape); i < count; i++)
        kept.dim[load_axis(axes, i, x)] = 1;
    for (uint32_t d = 0; d < kept.rank; d++)
        if (kept.dim[d] != 1) g.shape.dim[d] = 1;
    g.count = shape_count(&g.shape);
    EACH_INDEX (at, kept) {
        g.first = element_at(&x->shape, at.index, kept.rank);
        if (holds_wide_integers(x))
            store_int(y, at.flat, reduce_integers(call->code, &g));
        else
            store_real(y, at.flat, reduce_reals(call, &g));
    }
    return 0;
}

static void sample_reduce(sampler *s) {
    const int32_t least_rank = one_in(s->dice, 8) ? 1 : 2;
    const nnport_shape shape =
        nnport_some_shape(s, least_rank, s->row->code == ANEURALNETWORKS_REDUCE_PROD ? 12 : 600);
    const tensor *x = nnport_put_within(s, shape, -2, 2);
    for (size_t i = 0; x->type == B8 && i < shape_count(&shape); i++)
        store_int(x, i, one_in(s->dice, 6) != (s->row->code == ANEURALNETWORKS_REDUCE_ALL));
    const int32_t rank = (int32_t)shape.rank;
    const int32_t count = between(s->dice, 1, one_in(s->dice, 2) ? rank : 1);
    int32_t axes[NNPORT_MAX_RANK];
    for (int32_t i = 0; i < count; i++) axes[i] = between(s->dice, -rank, rank - 1);
    nnport_put_list(s, SHAPE((uint32_t)count), axes);
    put_between(s, 0, 1);
}

static int shape_cumsum(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[CUMSUM_AXIS]), call->in[INPUT].shape.rank,
                            &axis));
    return nnport_shape_same(call);
}

static int compute_cumsum(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const lanes l = lanes_of(x, load_axis(&call->in[CUMSUM_AXIS], 0, x));
    const bool exclusive = load_int(&call->in[CUMSUM_EXCLUSIVE], 0);
    const bool backward = load_int(&call->in[CUMSUM_REVERSE], 0);
    for (size_t lane = 0; lane < l.outer * l.inner; lane++) {
        int64_t whole = 0;
        double real = 0;
        for (size_t j = 0; j < l.length; j++) {
            const size_t at = lane_start(&l, lane) + (backward ? l.length - 1 - j : j) * l.inner;
            if (holds_wide_integers(x)) {
                const int64_t before = whole;
                whole = wrapping_add(whole, load_int(x, at));
                store_int(y, at, exclusive ? before : whole);
            } else {
                const double before = real;
                real += load_real(x, at);
                store_real(y, at, exclusive ? before : real);
            }
        }
    }
    return 0;
}

#define REDUCE(keep_type, more_flags, ...)                                             \
    .types = TYPINGS(__VA_ARGS__),                                                     \
    .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"axes", I32, PARAMETER, .rank = 1}, \
                   {"keep_dims", keep_type}),                                          \
    .out = nnport_one_output, .shape = shape_reduce, .compute = compute_reduce,        \
    .sample = sample_reduce, .flags = SAME_QUANTISATION | EXTENDED_TAKES_EMPTY | (more_flags)

const op_row nnport_reduction_rows[] = {
    {OP(MEAN), REDUCE(SCALAR_I32, MISSING_IS_BAD_DATA, {2, T_FLOAT | T_Q8},
                      {EXTENDED, T_INDEX | T_U32 | T_F64})},
    {OP(REDUCE_SUM), REDUCE(SCALAR_BOOL, 0, {3, T_FLOAT}, {EXTENDED, T_INDEX | T_U32 | T_F64})},
    {OP(REDUCE_PROD), REDUCE(SCALAR_BOOL, 0, {3, T_FLOAT}, {EXTENDED, T_INDEX | T_U32 | T_F64})},
    {OP(REDUCE_MAX),
     REDUCE(SCALAR_BOOL, 0, {3, T_FLOAT | T_Q8}, {EXTENDED, T_INDEX | T_U32 | T_F64 | T_SYM16})},
    {OP(REDUCE_MIN),
     REDUCE(SCALAR_BOOL, 0, {3, T_FLOAT | T_Q8}, {EXTENDED, T_INDEX | T_U32 | T_F64 | T_SYM16})},
    {OP(REDUCE_ALL), REDUCE(SCALAR_BOOL, 0, {3, T_B8})},
    {OP(REDUCE_ANY), REDUCE(SCALAR_BOOL, 0, {3, T_B8})},
    {
        OWN_OP(CUMSUM),
        .types = TYPINGS({EXTENDED, T_FLOAT | T_F64 | T_WHOLE}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32, AXIS}, {"exclusive", SCALAR_BOOL},
                       {"reverse", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_cumsum,
        .compute = compute_cumsum,
        .flags = TAKES_EMPTY,
    },
    {0},
};
