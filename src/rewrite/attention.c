/* ATTENTION: a product with the softmax of a product, however its heads are arranged. Copies of
 * keys, values and masks for the heads that share them are not made. */
#include <math.h>

#include "ops/families/binary.h"
#include "ops/families/normalisation.h"
#include "ops/families/product.h"
#include "rewrite/layout.h"

enum { MOST_MASKS = 3 };

/* Added to the scores; or if `fill` is not 0, true where a score stays, or else where it goes. */
typedef struct {
    layout layout;
    float fill;
    bool keeps_if_true;
} mask;

typedef struct {
    uint32_t places;
    layout scores; /* as far back as they have been followed */
    layout queries, keys, values;
    mask masks[MOST_MASKS]; /* from the last to be applied */
    uint32_t mask_count;
    float scale, cap;
    bool zero_for_nan;
} attention;

/* ---- Products. ---- */

/* The layout of one of a product's operands. Each has one dimension of the result, and one that is
 * summed over. */
static bool factor_layout(const split_layout *result, uint32_t side, role summed, layout *l) {
    const value *y = result->layout.tensor;
    const uint32_t batch_rank = y->shape.rank - 2;
    const bool sums_last = side == nnport_integer_at(input_of(y, MATMUL_TRANSPOSE_A + side), 0);
    *l = (layout){input_of(y, side)};
    const digit sum = {summed, 1, dim_from_end(&l->tensor->shape, !sums_last)};
    return nnport_add_broadcast_digits(l, result, batch_rank) &&
           (sums_last || nnport_add_digit(l, sum)) &&
           nnport_add_digits_of(l, result, batch_rank + side) &&
           (!sums_last || nnport_add_digit(l, sum));
}

static bool is_float_product(const value *y) {
    return nnport_is_made_by(y, NN(BATCH_MATMUL)) && input_of(y, MATMUL_A)->type == F32 &&
           input_of(y, MATMUL_B)->type == F32 && count_of(y) <= INT32_MAX;
}

/* The weights are the operand on this side of the last product. */
static bool find_values(attention *a, value *y, uint32_t side) {
    const uint32_t queries = dim_from_end(&y->shape, !side), width = dim_from_end(&y->shape, side);
    const uint32_t batches = (uint32_t)(count_of(y) / queries / width);
    const digit last[] = {{ROLE_ROW, 1, queries}, {ROLE_WIDTH, 1, width}};
    layout whole = {y};
    nnport_add_digit(&whole, (digit){ROLE_ROW, queries, batches});
    nnport_add_digit(&whole, last[side]);
    nnport_add_digit(&whole, last[!side]);
    split_layout result;
    if (!nnport_split_layout(&whole, &y->shape, &result) ||
        !factor_layout(&result, side, ROLE_PLACE, &a->scores) ||
        !factor_layout(&result, !side, ROLE_PLACE, &a->values))
        return false;
    a->places = 1;
    for (uint32_t i = 0; i < a->scores.count; i++)
        if (a->scores.digits[i].role == ROLE_PLACE) a->places = a->scores.digits[i].size;
    nnport_trace_moves(&a->values, true);
    return count_of(a->scores.tensor) == (uint64_t)batches * queries * a->places;
}

/* Goes back through moves, and through multiplications by a number, which join the scale. */
static void trace_scaled(attention *a, layout *l, bool repeats) {
    for (int step = 0; step < MOST_STEPS_BACK; step++) {
        float factor;
        nnport_trace_moves(l, repeats);
        value *x = nnport_unscaled(l->tensor, &factor);
        if (!x || !isnormal(a->scale * factor)) return;
        a->scale *= factor;
        l->tensor = x;
    }
}

static bool find_keys(attention *a) {
    const value *y = a->scores.tensor;
    split_layout result;
    if (!is_float_product(y) || !nnport_split_layout(&a->scores, &y->shape, &result)) return false;
    const uint32_t side = nnport_dimension_is(&result, y->shape.rank - 1, ROLE_PLACE, a->places);
    if (!nnport_dimension_is(&result, y->shape.rank - 2 + side, ROLE_PLACE, a->places) ||
        !factor_layout(&result, side, ROLE_DEPTH, &a->keys) ||
        !factor_layout(&result, !side, ROLE_DEPTH, &a->queries))
        return false;
    trace_scaled(a, &a->queries, true);
    trace_scaled(a, &a->keys, true);
    return true;
}

/* ---- From the weights back to the scores. ---- */

/* PyTorch gives a query that sees nothing zeros, by replacing its weights where they are NaN. */
static value *before_nan_check(const value *y) {
    binary test;
    if (!nnport_is_made_by(y, NN(SELECT)) || nnport_lone_float(input_of(y, SELECT_A)) != 0)
        return NULL;
    value *x = input_of(y, SELECT_B);
    const bool checks = as_binary(input_of(y, SELECT_CONDITION), NN(NOT_EQUAL), &test) &&
                        test.a == x && test.b == x && count_of(y) == count_of(x);
    return checks ? x : NULL;
}

static bool find_softmax(attention *a) {
    nnport_trace_moves(&a->scores, false);
    value *unchecked = before_nan_check(a->scores.tensor);
    a->zero_for_nan = unchecked != NULL;
    const value *y = a->scores.tensor = unchecked ? unchecked : a->scores.tensor;
    split_layout split;
    if (!nnport_is_made_by(y, NN(SOFTMAX)) || nnport_producer_of(y).input_count <= SOFTMAX_AXIS ||
        !nnport_split_layout(&a->scores, &y->shape, &split))
        return false;
    a->scale = nnport_lone_float(input_of(y, SOFTMAX_BETA));
    a->scores.tensor = input_of(y, INPUT);
    const uint32_t axis = axis_named(input_of(y, SOFTMAX_AXIS), 0, y->shape.rank);
    return nnport_dimension_is(&split, axis, ROLE_PLACE, a->places);
}

/* Of a sum's two operands, the scores are the one that comes from a product by the shorter way. */
static int steps_from_product(value *v, int most) {
    const int32_t code = nnport_producer_of(v).code;
    if (code == NN(BATCH_MATMUL)) return 0;
    const bool arithmetic = code == NN(ADD) || code == NN(MUL) || code == NN(DIV);
    const uint32_t inputs = code == NN(SELECT) ? 3 : arithmetic ? 2 : 1;
    if (!most || !(inputs > 1 || code == NN(RESHAPE) || code == NN(TRANSPOSE) || code == NN(TANH)))
        return MOST_STEPS_BACK;
    int steps = MOST_STEPS_BACK;
    for (uint32_t i = 0; i < inputs; i++) {
        const int further = 1 + steps_from_product(input_of(v, i), most - 1);
        steps = MIN(steps, further);
    }
    return steps;
}

/* Returns the scores before the mask, or NULL if y is not made by one. */
static value *before_mask(value *y, mask *m) {
    enum { MOST_STEPS_TO_PRODUCT = 6 };
    binary sum;
    if (as_binary(y, NN(ADD), &sum)) {
        if (steps_from_product(sum.b, MOST_STEPS_TO_PRODUCT) <
            steps_from_product(sum.a, MOST_STEPS_TO_PRODUCT))
            swap_operands(&sum);
        *m = (mask){{sum.b}};
        return sum.a;
    }
    if (!nnport_is_made_by(y, NN(SELECT))) return NULL;
    const bool keeps_if_true = !input_of(y, SELECT_A)->data;
    const float fill = nnport_lone_float(input_of(y, keeps_if_true ? SELECT_B : SELECT_A));
    *m = (mask){{input_of(y, SELECT_CONDITION)}, fill, keeps_if_true};
    /* Any other number would have to compete with the scores that stay. */
    return fill <= NNPORT_HIDING_MASK ? input_of(y, keeps_if_true ? SELECT_A : SELECT_B) : NULL;
}

static bool find_masks(attention *a) {
    for (; a->scale == 1 && a->mask_count < MOST_MASKS; a->mask_count++) {
        nnport_trace_moves(&a->scores, false);
        value *y = a->scores.tensor;
        mask *m = &a->masks[a->mask_count];
        value *x = before_mask(y, m);
        if (!x) break;
        split_layout split;
        if (count_of(x) != count_of(y) || !nnport_split_layout(&a->scores, &y->shape, &split) ||
            !nnport_add_broadcast_digits(&m->layout, &split, y->shape.rank))
            return false;
        nnport_trace_moves(&m->layout, true);
        a->scores.tensor = x;
    }
    return true;
}

/* outer * tanh(inner * product), as cap * tanh(scale * product / cap). */
static bool find_cap(attention *a) {
    trace_scaled(a, &a->scores, false);
    if (!nnport_is_made_by(a->scores.tensor, NN(TANH))) return true;
    a->cap = a->scale;
    a->scores.tensor = input_of(a->scores.tensor, INPUT);
    trace_scaled(a, &a->scores, false);
    return a->cap > 0;
}

/* ---- The operation. ---- */

static bool divide_rows(const attention *a, row_digits *rows) {
    for (uint32_t i = 0; i < a->mask_count; i++)
        if (!nnport_divide_rows(rows, &a->masks[i].layout)) return false;
    return nnport_divide_rows(rows, &a->queries) && nnport_divide_rows(rows, &a->keys) &&
           nnport_divide_rows(rows, &a->values);
}

static bool differs_from_row_to_row(const layout *l) {
    for (uint32_t i = 0; i < l->count; i++)
        if (l->digits[i].role == ROLE_ROW && l->digits[i].unit == 1) return true;
    return false;
}

static value *emit_mask(net *n, const attention *a, const row_digits *rows, uint32_t row_dims) {
    value *sum = NULL;
    for (const mask *m = a->masks + a->mask_count; m-- != a->masks;) {
        value *x = nnport_lay_out(n, &m->layout, rows, row_dims, (const role[]){ROLE_PLACE}, 1);
        if (!m->fill) {
            sum = sum ? add(n, sum, x) : x;
            continue;
        }
        value *kept = sum ? sum : nnport_literal(n, OF_TYPE(F32), 0);
        value *fill = nnport_literal(n, kept, m->fill);
        sum = m->keeps_if_true ? choose(n, x, kept, fill) : choose(n, x, fill, kept);
    }
    return sum ? sum : omitted(n, F32);
}

static value *emit_attention(net *n, const attention *a, const row_digits *rows) {
    static const role of_keys[] = {ROLE_PLACE, ROLE_DEPTH}, of_values[] = {ROLE_PLACE, ROLE_WIDTH};
    /* The last digit counts the queries, unless each has keys or values of its own. */
    const bool lone =
        !rows->count || differs_from_row_to_row(&a->keys) || differs_from_row_to_row(&a->values);
    const uint32_t dims = rows->count + lone;
    value *queries = nnport_lay_out(n, &a->queries, rows, dims, (const role[]){ROLE_DEPTH}, 1);
    value *keys = nnport_lay_out(n, &a->keys, rows, dims - 1, of_keys, 2);
    value *values = nnport_lay_out(n, &a->values, rows, dims - 1, of_values, 2);
    value *masks = emit_mask(n, a, rows, dims);
    value *y = EMIT(n, NNPORT_OP_ATTENTION, queries, keys, values, masks, float_scalar(n, a->scale),
                    float_scalar(n, a->cap), bool_scalar(n, a->zero_for_nan));
    /* Rows that differ in nothing were computed once. */
    int32_t sizes[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i <= dims; i++)
        sizes[i] =
            (int32_t)(i < rows->count ? rows->units[i] / rows->units[i + 1] : y->shape.dim[i]);
    return nnport_broadcast(n, y, nnport_int_vector(n, sizes, dims + 1));
}

static value *transposed_into(net *n, value *x, const nnport_shape *shape) {
    const uint32_t width = dim_from_end(shape, 1), queries = dim_from_end(shape, 0);
    x = nnport_reshape_to(n, x, &SHAPE((uint32_t)(count_of(x) / queries / width), queries, width));
    return nnport_reshape_to(n, EMIT(n, NN(TRANSPOSE), x, INTS(n, 0, 2, 1)), shape);
}

value *nnport_rewrite_attention(net *n, value *y) {
    for (uint32_t side = 0; side < 2 && is_float_product(y); side++) {
        attention a = {0};
        if (!find_values(&a, y, side) || !find_softmax(&a) || !find_masks(&a) || !find_cap(&a) ||
            !find_keys(&a))
            continue;
        const uint32_t count = (uint32_t)(count_of(y) / dim_from_end(&y->shape, side));
        row_digits rows = {count > 1, {count, 1}};
        /* Products with weights are better off packed. */
        if (nnport_is_of_constants(a.keys.tensor) || nnport_is_of_constants(a.values.tensor) ||
            !divide_rows(&a, &rows))
            continue;
        value *result = emit_attention(n, &a, &rows);
        return side ? transposed_into(n, result, &y->shape)
                    : nnport_reshape_to(n, result, &y->shape);
    }
    return NULL;
}

/* A driver may leave the heads in the order in which the next product wants them. The shape that
 * the file's own product had would force them out of it. */
value *nnport_rewrite_attention_shape(net *n, value *y) {
    value *x = nnport_unshaped(y);
    const bool skips = x != input_of(y, INPUT) && nnport_is_made_by(x, NNPORT_OP_ATTENTION);
    return skips ? nnport_reshape_to(n, x, &y->shape) : NULL;
}
