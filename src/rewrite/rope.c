/* ROPE, in the two ways that it is written for a row's two halves. */
#include "builder/draft.h"
#include "ops/families/slice.h"
#include "rewrite/match.h"

/* The same run of each row of `whole`. */
typedef struct {
    value *whole;
    int64_t begin;
} columns;

static int64_t strided_begin(const value *v) {
    const value *begins = input_of(v, STRIDED_BEGIN), *strides = input_of(v, STRIDED_STRIDES);
    if (!begins->data || !strides->data) return -1;
    const uint32_t last = v->shape.rank - 1;
    for (uint32_t i = 0; i <= last; i++)
        if (nnport_integer_at(strides, i) != 1) return -1;
    if (nnport_integer_at(input_of(v, STRIDED_BEGIN_MASK), 0) >> last & 1) return 0;
    const int64_t begin = nnport_integer_at(begins, last);
    return begin < 0 ? MAX(begin + last_dim(input_of(v, INPUT)), 0) : begin;
}

static int64_t split_begin(const value *v) {
    const nnport_graph *graph = &v->maker->builder->graph;
    const uint32_t *parts = nnport_outputs_of(graph, &graph->operations[v->operation]);
    return ((int64_t)v->index - parts[0]) * last_dim(v); /* they were declared in order */
}

/* Where v starts in each row of its operation's input; negative unless it is a run of them all. */
static int64_t begin_in_input(const value *v) {
    const int32_t code = nnport_producer_of(v).code;
    if (code != NN(SLICE) && code != NN(STRIDED_SLICE) && code != NN(SPLIT)) return -1;
    const value *x = input_of(v, INPUT);
    if (!nnport_is_made_by(v, code) || x->shape.rank != v->shape.rank ||
        count_of(x) / last_dim(x) != count_of(v) / last_dim(v))
        return -1;
    if (code == NN(STRIDED_SLICE)) return strided_begin(v);
    if (code == NN(SPLIT)) return split_begin(v);
    const value *begins = input_of(v, SLICE_BEGIN);
    return begins->data ? nnport_integer_at(begins, v->shape.rank - 1) : -1;
}

static columns columns_of(value *v) {
    columns c = {v};
    for (int step = 0; step < MOST_STEPS_BACK; step++) {
        const int64_t begin = begin_in_input(c.whole);
        if (begin < 0) break;
        c = (columns){input_of(c.whole, INPUT), c.begin + begin};
    }
    return c;
}

static bool starts_at(value *v, columns from, int64_t offset) {
    const columns c = columns_of(v);
    return c.whole == from.whole && c.begin == from.begin + offset;
}

static bool are_halves(value *low, value *high) {
    return shape_equal(&low->shape, &high->shape) &&
           starts_at(high, columns_of(low), last_dim(low));
}

/* Whether they have an angle for each column of x, and do not make it larger. */
static bool are_angles_for(const value *x, const value *cosines, const value *sines,
                           const value *product) {
    return shape_equal(&cosines->shape, &sines->shape) && cosines->shape.rank &&
           last_dim(cosines) == last_dim(x) && shape_equal(&product->shape, &x->shape);
}

static bool as_exact_binary(value *v, int32_t code, binary *found) {
    return as_binary(v, code, found) && found->result == v;
}

/* The number of parts, if v joins them side by side; else 0. */
static uint32_t parts_joined(const value *v) {
    if (!nnport_is_made_by(v, NN(CONCATENATION))) return 0;
    const uint32_t count = nnport_producer_of(v).input_count - 1;
    return axis_named(input_of(v, count), 0, v->shape.rank) == v->shape.rank - 1 ? count : 0;
}

/* Whether v is x's second half negated, and then its first. */
static bool is_turned(const value *v, value *x) {
    float sign;
    if (parts_joined(v) != 2 || !shape_equal(&v->shape, &x->shape)) return false;
    value *high = nnport_unscaled(input_of(v, 0), &sign), *low = input_of(v, 1);
    return high && sign == -1 && are_halves(low, high) && starts_at(low, columns_of(x), 0);
}

/* x * cosines + turned(x) * sines */
value *nnport_rewrite_rotated_sum(net *n, value *y) {
    binary sum, straight, turned;
    if (!as_exact_binary(y, NN(ADD), &sum)) return NULL;
    EITHER_WAY(sum) {
        if (!as_exact_binary(sum.a, NN(MUL), &straight) ||
            !as_exact_binary(sum.b, NN(MUL), &turned))
            return NULL;
        for (int i = 0; i < 2; i++, swap_operands(&turned))
            for (int j = 0; j < 2; j++, swap_operands(&straight))
                if (is_turned(turned.a, straight.a) &&
                    are_angles_for(straight.a, straight.b, turned.b, y))
                    return EMIT(n, NNPORT_OP_ROPE, straight.a, straight.b, turned.b);
    }
    return NULL;
}

static bool is_product_of(value *v, const value *a, const value *b) {
    binary p;
    return as_exact_binary(v, NN(MUL), &p) && ((p.a == a && p.b == b) || (p.a == b && p.b == a));
}

static bool is_second_half(value *v, const binary *low_cosines, const binary *high_sines) {
    binary sum;
    if (!as_exact_binary(v, NN(ADD), &sum)) return false;
    EITHER_WAY(sum)
    if (is_product_of(sum.a, high_sines->a, low_cosines->b) &&
        is_product_of(sum.b, low_cosines->a, high_sines->b))
        return true;
    return false;
}

static value *emit_halves(net *n, value *y, value *low, value *cosines, value *sines) {
    const columns c = columns_of(low);
    const uint32_t last = y->shape.rank - 1, count = parts_joined(y) - 1;
    value *x = nnport_slice_along(n, c.whole, last, (int32_t)c.begin, 2 * (int32_t)last_dim(low));
    value **parts = NEW(n->scope, value *, count);
    parts[0] = EMIT(n, NNPORT_OP_ROPE, x, cosines, sines);
    for (uint32_t i = 1; i < count; i++) parts[i] = input_of(y, i + 1);
    return nnport_join(n, NULL, last, parts, count);
}

/* low * cosines - high * sines, then high * cosines + low * sines, then any columns that stay. */
value *nnport_rewrite_rotated_halves(net *n, value *y) {
    binary first, low, high;
    if (parts_joined(y) < 2 || last_dim(y) > INT32_MAX ||
        !as_exact_binary(input_of(y, 0), NN(SUB), &first) ||
        !as_exact_binary(first.a, NN(MUL), &low) || !as_exact_binary(first.b, NN(MUL), &high))
        return NULL;
    for (int i = 0; i < 2; i++, swap_operands(&low))
        for (int j = 0; j < 2; j++, swap_operands(&high))
            if (are_halves(low.a, high.a) && are_angles_for(low.a, low.b, high.b, first.result) &&
                is_second_half(input_of(y, 1), &low, &high))
                return emit_halves(n, y, low.a, low.b, high.b);
    return NULL;
}
