/* Reductions and ranking. */
#include "base/alloc.h"
#include "drivers/reference/kernel.h"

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
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0; i < g->count; i++, next_index(index, &g->shape)) {
        const size_t at = member_at(g, index);
        const double value = load_real(g->x, at);
        stored_sum += load_stored(g->x, at);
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
    int64_t sum = 0, product = 1, largest = smallest_stored(g->x->type),
            smallest = largest_stored(g->x->type);
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0; i < g->count; i++, next_index(index, &g->shape)) {
        const int64_t value = load_int(g->x, member_at(g, index));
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

static int reduce(const op_call *call) {
    const tensor *x = &call->in[0], *axes = &call->in[1], *y = &call->out[0];
    nnport_shape kept = x->shape;
    group g = {.x = x, .shape = x->shape};
    for (size_t i = 0, count = shape_count(&axes->shape); i < count; i++)
        kept.dim[load_axis(axes, i, x)] = 1;
    for (uint32_t d = 0; d < kept.rank; d++)
        if (kept.dim[d] != 1) g.shape.dim[d] = 1;
    g.count = shape_count(&g.shape);
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&kept); i < count; i++, next_index(index, &kept)) {
        g.first = element_at(&x->shape, index, kept.rank);
        if (holds_wide_integers(x))
            store_int(y, i, reduce_integers(call->code, &g));
        else
            store_real(y, i, reduce_reals(call, &g));
    }
    return 0;
}

/* The lowest index wins a tie, so a NaN wins only at index 0. */
static int arg_extreme(const op_call *call) {
    const tensor *x = &call->in[0];
    const lanes l = lanes_of(x, load_axis(&call->in[1], 0, x));
    const int better = call->code == ANEURALNETWORKS_ARGMAX ? 1 : -1;
    for (size_t i = 0; i < l.outer * l.inner; i++) {
        const size_t first = lane_start(&l, i);
        size_t best = 0;
        for (size_t j = 1; j < l.length; j++)
            if (compare_stored(x, first + j * l.inner, x, first + best * l.inner) == better)
                best = j;
        store_int(&call->out[0], i, (int64_t)best);
    }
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

static int top_k(const op_call *call) {
    const tensor *x = &call->in[0], *values = &call->out[0], *indices = &call->out[1];
    const size_t length = dim_from_end(&x->shape, 0), k = load_int(&call->in[1], 0);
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

const kernel_row nnport_reduce_kernels[] = {
    {ANEURALNETWORKS_MEAN, reduce},
    {ANEURALNETWORKS_REDUCE_SUM, reduce},
    {ANEURALNETWORKS_REDUCE_PROD, reduce},
    {ANEURALNETWORKS_REDUCE_MAX, reduce},
    {ANEURALNETWORKS_REDUCE_MIN, reduce},
    {ANEURALNETWORKS_REDUCE_ALL, reduce},
    {ANEURALNETWORKS_REDUCE_ANY, reduce},
    {ANEURALNETWORKS_ARGMAX, arg_extreme},
    {ANEURALNETWORKS_ARGMIN, arg_extreme},
    {ANEURALNETWORKS_TOPK_V2, top_k},
    {0},
};
