/* Operators that pick or place elements by indices. */
#include "import/onnx/lower/tensors.h"

static bool has_no_negative(net *n, const value *indices) {
    if (!indices->data) return false;
    nnport_scope_spend(n->scope, element_count(indices) / 64);
    for (size_t i = 0; i < element_count(indices); i++)
        if (nnport_number_at(n, indices, i, "the indices") < 0) return false;
    return true;
}

/* `sizes` broadcast against the indices. An index that stays negative is made too large, as every
 * operation refuses that. */
static value *from_start(net *n, value *indices, value *sizes) {
    if (!is_index(indices)) REFUSE(n->scope, "expected int32 or int64 indices");
    if (has_no_negative(n, indices)) return indices;
    sizes = nnport_as_type(n, sizes, indices->type);
    value *from_end = add(n, indices, sizes);
    from_end = choose(n, compare_with(n, NN(LESS), from_end, 0), sizes, from_end);
    return choose(n, compare_with(n, NN(LESS), indices, 0), from_end, indices);
}

static value *along_axis(net *n, value *indices, const value *x, uint32_t axis) {
    return from_start(n, indices, nnport_literal(n, indices, x->shape.dim[axis]));
}

value *nnport_gathered(net *n, value *x, uint32_t axis, value *indices) {
    const double lone = is_index(indices) ? nnport_lone_number(n, indices) : NAN;
    if (isnan(lone)) return gather(n, x, axis, along_axis(n, indices, x, axis));
    nnport_shape shape = {0};
    nnport_append_sizes(n, &shape, x, 0, axis);
    nnport_append_sizes(n, &shape, indices, 0, rank_of(indices));
    nnport_append_sizes(n, &shape, x, axis + 1, rank_of(x));
    const int64_t index = to_int(lone);
    return nnport_reshaped(n, sliced(n, x, axis, index < 0 ? index + x->shape.dim[axis] : index, 1),
                           shape);
}

static value *gather_slices(net *n, site *op) {
    value *x = input(n, op, 0);
    return nnport_gathered(n, x, axis_attribute(n, op, 0, rank_of(x)), input(n, op, 1));
}

/* For each position of the indices, the element of x at that index along the axis. */
static value *picked(net *n, value *x, uint32_t axis, value *indices) {
    const uint32_t last = rank_of(x) - 1;
    expect_rank(n, indices, rank_of(x), "the indices");
    if (is_empty(indices)) return nnport_constant(n, x, indices->shape, NULL);
    for (uint32_t i = 0; i <= last; i++)
        if (i != axis) x = sliced(n, x, i, 0, indices->shape.dim[i]);
    value *y = EMIT(n, NNPORT_OP_BATCH_GATHER, nnport_with_axis_moved(n, x, axis, last),
                    int_scalar(n, last), nnport_with_axis_moved(n, indices, axis, last),
                    int_scalar(n, last));
    return nnport_with_axis_moved(n, y, last, axis);
}

static value *gather_elements(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = axis_attribute(n, op, 0, rank_of(x));
    return picked(n, x, axis, along_axis(n, input(n, op, 1), x, axis));
}

/* Tuples of indices into the dimensions of x from `first` on. */
static value *tuples_into(net *n, value *indices, const value *x, uint32_t first) {
    nnport_expect_rank_from(n, indices, 1);
    const uint32_t depth = last_size(indices);
    if (!depth || depth > rank_of(x) - first)
        REFUSE(n->scope, "expected tuples of 1 to %u indices, found %u", rank_of(x) - first, depth);
    return from_start(n, indices, nnport_int_vector(n, x->shape.dim + first, depth));
}

/* The position along an axis of each element of a shape, as tuples of one index. */
static value *coordinates(net *n, nnport_shape shape, uint32_t axis, int32_t type) {
    value *positions = nnport_positions(n, shape.dim[axis], axis, shape.rank + 1);
    nnport_append_size(n, &shape, 1);
    return nnport_expanded(n, nnport_as_type(n, positions, type), shape);
}

static value *gather_tuples(net *n, site *op) {
    value *x = input(n, op, 0), *indices = input(n, op, 1);
    const uint32_t shared = nnport_axis(n, nnport_int_attribute(op, "batch_dims", 0),
                                        MIN(rank_of(x), rank_of(indices)));
    nnport_shape tuples = indices->shape;
    tuples.rank--;
    value *parts[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < shared; i++) parts[i] = coordinates(n, tuples, i, indices->type);
    parts[shared] = tuples_into(n, indices, x, shared);
    if (shared) parts[0] = nnport_join(n, NULL, tuples.rank, parts, shared + 1);
    return EMIT(n, NNPORT_OP_GATHER_ND, x, parts[0]);
}

static value *scattered(net *n, const site *op, value *x, value *tuples) {
    value *updates = input(n, op, 2);
    static const int32_t combiners[] = {NNPORT_COMBINE_REPLACE, NNPORT_COMBINE_SUM,
                                        NNPORT_COMBINE_PRODUCT, NNPORT_COMBINE_MAX,
                                        NNPORT_COMBINE_MIN};
    const int32_t combiner = combiners[CHOICE(op, "reduction", "none", "add", "mul", "max", "min")];
    return is_empty(updates)
               ? x
               : EMIT(n, NNPORT_OP_SCATTER_ND, x, tuples, updates, int_scalar(n, combiner));
}

static value *scatter_tuples(net *n, site *op) {
    value *x = input(n, op, 0);
    return scattered(n, op, x, tuples_into(n, input(n, op, 1), x, 0));
}

static value *scatter_elements(net *n, site *op) {
    value *x = input(n, op, 0), *indices = input(n, op, 1);
    const uint32_t rank = rank_of(x), axis = axis_attribute(n, op, 0, rank);
    expect_rank(n, indices, rank, "the indices");
    if (is_empty(indices)) return x;
    /* Each update gets one index, into x as a vector. */
    value *places = nnport_as_type(n, along_axis(n, indices, x, axis), I64);
    places = nnport_checked(n, places, compare_with(n, NN(LESS), places, x->shape.dim[axis]),
                            "an index is out of range");
    places = times(n, places, span_of(n, x, axis + 1, rank));
    for (uint32_t i = 0; i < rank; i++) {
        if (i == axis) continue;
        if (indices->shape.dim[i] > x->shape.dim[i])
            REFUSE(n->scope, "indices of shape %s do not fit in %s", SHAPE_TEXT(&indices->shape),
                   SHAPE_TEXT(&x->shape));
        value *positions =
            nnport_as_type(n, nnport_positions(n, indices->shape.dim[i], i, rank), I64);
        places = add(n, places, times(n, positions, span_of(n, x, i + 1, rank)));
    }
    value *y = scattered(n, op, flattened(n, x), nnport_with_axis_added(n, places, rank));
    return nnport_reshaped(n, y, x->shape);
}

static value *non_zero(net *n, site *op) {
    value *x = nnport_raise_rank(n, input(n, op, 0), 1);
    if (is_empty(x)) return nnport_constant(n, OF_TYPE(I64), SHAPE(rank_of(x), 0), NULL);
    value *places = EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_NONZERO, x);
    return nnport_cast(n, EMIT(n, NN(TRANSPOSE), places, INTS(n, 1, 0)), OF_TYPE(I64));
}

static value *compress(net *n, site *op) {
    value *x = input(n, op, 0), *condition = input(n, op, 1);
    expect_rank(n, condition, 1, "the condition");
    if (!has_attribute(op, "axis")) x = flattened(n, x);
    const uint32_t axis = axis_attribute(n, op, 0, rank_of(x));
    if (is_empty(condition)) return sliced(n, x, axis, 0, 0);
    value *places = EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_NONZERO, condition);
    return gather(n, x, axis, EMIT(n, NN(SQUEEZE), places, INTS(n, 1)));
}

static value *reverse_sequences(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t time = nnport_axis(n, nnport_int_attribute(op, "time_axis", 0), rank_of(x));
    const uint32_t batch = nnport_axis(n, nnport_int_attribute(op, "batch_axis", 1), rank_of(x));
    if (time + batch != 1) REFUSE(n->scope, "expected 0 and 1 as the axes of time and batch");
    if (is_empty(x)) return x;
    x = nnport_with_axis_moved(n, x, batch, 0);
    value *lengths = nnport_reshaped(n, as_int32(n, input(n, op, 1)), SHAPE(x->shape.dim[0], 1));
    value *steps = nnport_positions(n, x->shape.dim[1], 1, 2);
    value *sources = choose(n, compare(n, NN(LESS), steps, lengths),
                            subtract(n, plus(n, lengths, -1), steps), steps);
    value *y = EMIT(n, NNPORT_OP_BATCH_GATHER, x, int_scalar(n, 1), sources, int_scalar(n, 1));
    return nnport_with_axis_moved(n, y, 0, batch);
}

static value *one_hot(net *n, site *op) {
    value *indices = nnport_as_type(n, input(n, op, 0), I64),
          *values = flattened(n, input(n, op, 2));
    const uint32_t rank = rank_of(indices) + 1, axis = axis_attribute(n, op, -1, rank);
    const uint32_t depth = nnport_size(n, int_at(n, input(n, op, 1), 0, "the depth"));
    indices =
        from_start(n, nnport_with_axis_added(n, indices, axis), nnport_literal(n, indices, depth));
    value *hot = compare(n, NN(EQUAL), indices,
                         nnport_as_type(n, nnport_positions(n, depth, axis, rank), I64));
    return choose(n, hot, item_of(n, values, 0, 1), item_of(n, values, 0, 0));
}

static value *triangle(net *n, site *op) {
    value *x = input(n, op, 0), *k = optional_input(op, 1);
    nnport_expect_rank_from(n, x, 2);
    if (is_empty(x)) return x;
    value *rows = nnport_as_type(n, nnport_positions(n, dim_from_end(&x->shape, 1), 0, 2), I64);
    value *columns = nnport_as_type(n, nnport_positions(n, last_size(x), 1, 2), I64);
    value *diagonal = k ? add(n, rows, nnport_reshaped(n, k, (nnport_shape){0})) : rows;
    const int32_t side = nnport_int_attribute(op, "upper", 1) ? NN(GREATER_EQUAL) : NN(LESS_EQUAL);
    return choose(n, compare(n, side, columns, diagonal), x, nnport_literal(n, x, 0));
}

const operator_row nnport_onnx_indexing[] = {
    {"Gather", gather_slices, 2, PICKS | UNPACKS, "axis"},
    {"GatherElements", gather_elements, 2, 0, "axis"},
    {"GatherND", gather_tuples, 2, 0, "batch_dims"},
    {"ScatterND", scatter_tuples, 3, WIDENS, "reduction"},
    {"ScatterElements", scatter_elements, 3, WIDENS, "axis reduction"},
    {"Scatter", scatter_elements, 3, 0, "axis"},
    {"NonZero", non_zero, 1},
    {"Compress", compress, 2, 0, "axis"},
    {"ReverseSequence", reverse_sequences, 2, 0, "batch_axis time_axis"},
    {"OneHot", one_hot, 3, 0, "axis"},
    {"Trilu", triangle, 2, 0, "upper"},
    {0},
};
