/* Operators that pick, place or find elements by index. */
#include <float.h>

#include "import/dtype.h"
#include "import/tflite/import.h"

/* int64 stays, so that a failure gives the index as it is. */
static value *index_input(net *n, const site *op, uint32_t i) {
    value *indices = stored_input(n, op, i);
    return is_index(indices) ? indices : as_int32(n, indices);
}

/* NNPORT_OP_SCATTER_ND would skip a negative one. */
static value *place_input(net *n, const site *op, uint32_t i) {
    return not_negative(n, index_input(n, op, i), "an index must not be negative");
}

/* ---- Picking. ---- */

/* A table stays as it is stored, and only the rows that are picked become floats. A device
 * that reads through DEQUANTIZE sees to that itself, and may share the table with a dense layer. */
static value *look_up(net *n, const site *op, value *table, int32_t axis, value *indices) {
    const bool is_matrix = table->data && table->shape.rank == 2 && !axis;
    if (is_matrix && (table->type == PC8 || table->type == SYM8) && op->form->type == F32 &&
        op->importer->file->source->keeps_narrow)
        return gather(n, nnport_real(n, table), axis, indices);
    if (table->type != PC8) return gather(n, table, axis, indices);
    if (table->channel_dim || axis || !table->data)
        return gather(n, nnport_real(n, table), axis, indices);
    value *plain = nnport_net_value(n, &(value){.type = S8, .scale = 1});
    value *scales = nnport_net_value(n, OF_TYPE(F32));
    plain->shape = scales->shape = table->shape;
    for (uint32_t i = 1; i < table->shape.rank; i++) scales->shape.dim[i] = 1;
    plain->data = table->data;
    scales->data = table->channel_scales;
    return multiply(n, nnport_real(n, gather(n, plain, 0, indices)), gather(n, scales, 0, indices));
}

static value *gather_along(net *n, site *op) {
    value *indices = index_input(n, op, 1);
    const int32_t axis = flat_int(op->options, 0), shared = flat_int(op->options, 1);
    if (!shared) return look_up(n, op, stored_input(n, op, 0), axis, indices);
    return EMIT(n, NNPORT_OP_BATCH_GATHER, input(n, op, 0), int_scalar(n, axis), indices,
                int_scalar(n, shared < 0 ? (int64_t)shared + nnport_rank(n, indices) : shared));
}

static value *gather_nd(net *n, site *op) {
    return EMIT(n, NNPORT_OP_GATHER_ND, input(n, op, 0), index_input(n, op, 1));
}

static value *embedding(net *n, site *op) {
    const value *z = stored_input(n, op, 1);
    if (z->type == COMPLEX) {
        value *real = gather(n, z->parts[0], 0, index_input(n, op, 0));
        return complex_of(n, real, gather(n, z->parts[1], 0, index_input(n, op, 0)));
    }
    return look_up(n, op, weights_for(n, stored_input(n, op, 1), op->form), 0,
                   index_input(n, op, 0));
}

static value *hashtable_lookup(net *n, site *op) {
    expect_outputs(n, op, 2);
    value *out[] = {nnport_net_value(n, input(n, op, 2)),
                    nnport_net_value(n, &(value){.type = U8, .scale = 1})};
    nnport_net_add(n, NN(HASHTABLE_LOOKUP),
                   VALUES(input(n, op, 0), input(n, op, 1), input(n, op, 2)), out, 2);
    op->results[1] = out[1];
    return out[0];
}

static value *lsh_projection(net *n, site *op) {
    enum { SPARSE = 1, DENSE, NNAPI_SPARSE };
    value *data = stored_input(n, op, 1), *weights = has_input(op, 2) ? input(n, op, 2) : NULL;
    const uint8_t mode = flat_byte(op->options, 0);
    if (data->type != F32 && data->type != I32) { /* only the bytes of each row count */
        data = nnport_to_stored(n, data, nnport_tensor_dtype(input_tensor(op, 1)));
        const value bytes = {.type = U8, .scale = 1};
        data = data->type == B8 ? nnport_cast(n, data, &bytes)
                                : EMIT_AS(n, &bytes, NNPORT_OP_BITCAST, data);
    }
    if (!weights)
        weights = mode == DENSE ? filled(n, OF_TYPE(F32), INTS(n, nnport_dim(n, data, 0)), 1)
                                : omitted(n, F32);
    return EMIT_AS(n, OF_TYPE(I32), NN(LSH_PROJECTION), input(n, op, 0), data, weights,
                   int_scalar(n, mode == SPARSE ? NNAPI_SPARSE : mode));
}

static value *select_elements(net *n, site *op) {
    value *condition = stored_input(n, op, 0), *a = nnport_convert(n, input(n, op, 1), op->form);
    /* In the first version a vector of conditions picks whole rows. */
    if (op->row->builtin == TFL_SELECT && condition->shape.rank == 1)
        while (condition->shape.rank < nnport_rank(n, a)) condition = expand_dims(n, condition, -1);
    return choose(n, condition, a, nnport_convert(n, input(n, op, 2), op->form));
}

static value *reverse_sequence(net *n, site *op) {
    value *x = input(n, op, 0);
    value *lengths =
        expand_dims(n, not_negative(n, int_input(n, op, 1), "a length must not be negative"), 1);
    const uint32_t rank = nnport_rank(n, x), time = nnport_axis(n, flat_int(op->options, 0), rank);
    const uint32_t batch = nnport_axis(n, flat_int(op->options, 1), rank);
    value *steps = count_to(n, INTS(n, nnport_dim(n, x, time)));
    value *sources = choose(n, compare(n, NN(LESS), steps, lengths),
                            subtract(n, plus(n, lengths, -1), steps), steps);
    int32_t order[NNPORT_MAX_RANK]; /* swaps the batch with the first dimension */
    for (uint32_t i = 0; i < rank; i++) order[i] = (int32_t)(i == batch ? 0 : i ? i : batch);
    value *swap = nnport_int_vector(n, order, rank);
    value *y = EMIT(n, NNPORT_OP_BATCH_GATHER, EMIT(n, NN(TRANSPOSE), x, swap),
                    int_scalar(n, order[time]), sources, int_scalar(n, 1));
    return EMIT(n, NN(TRANSPOSE), y, swap);
}

/* ---- Placing. ---- */

static value *scatter(net *n, value *x, value *indices, value *updates, int32_t combiner) {
    return EMIT(n, NNPORT_OP_SCATTER_ND, x, indices, updates, int_scalar(n, combiner));
}

/* A tensor whose shape starts with `outer`, and has the sum of the slices of x at each place. */
static value *sums_at(net *n, value *outer, value *places, value *x) {
    value *shape = JOIN(n, 0, outer, nnport_slice_along(n, nnport_shape_of(n, x), 0, 1, -1));
    return scatter(n, filled(n, x, shape, 0), places, x, NNPORT_COMBINE_SUM);
}

static value *scatter_nd(net *n, site *op) {
    value *updates = input(n, op, 1), *zeros = filled(n, updates, stored_input(n, op, 2), 0);
    return scatter(n, zeros, place_input(n, op, 0), updates, NNPORT_COMBINE_SUM);
}

static value *sparse_to_dense(net *n, site *op) {
    value *shape = stored_input(n, op, 1);
    value *indices = RESHAPE(n, place_input(n, op, 0), -1, nnport_dim(n, shape, 0));
    value *count = nnport_slice_along(n, nnport_shape_of(n, indices), 0, 0, 1);
    return scatter(n, nnport_broadcast(n, input(n, op, 3), shape), indices,
                   nnport_broadcast(n, input(n, op, 2), count), NNPORT_COMBINE_REPLACE);
}

/* Combines the slices of x that have one id, for each of `count` ids. */
static value *combine_segments(net *n, value *x, value *ids, value *count, int32_t combiner) {
    const double most = x->type == F32 ? FLT_MAX : x->type == F64 ? DBL_MAX : 0x1p63;
    const double start[] = {[NNPORT_COMBINE_PRODUCT] = 1,
                            [NNPORT_COMBINE_MAX] = x->type == U32 || x->type == U64 ? 0 : -most,
                            [NNPORT_COMBINE_MIN] = most};
    value *slice_shape =
        nnport_slice_along(n, nnport_shape_of(n, x), 0, (int32_t)nnport_rank(n, ids), -1);
    value *shape = JOIN(n, 0, RESHAPE(n, count, 1), slice_shape);
    shape->shape = SHAPE(nnport_rank(n, x) - ids->shape.rank + 1);
    return scatter(n, filled(n, x, shape, start[combiner]), expand_dims(n, ids, -1), x, combiner);
}

static value *segments(net *n, site *op) {
    return combine_segments(n, input(n, op, 0), index_input(n, op, 1), int_input(n, op, 2),
                            op->row->code);
}

static value *sorted_segments(net *n, site *op) {
    value *ids = place_input(n, op, 1);
    value *last =
        EMIT(n, NN(MAXIMUM), reduce(n, NN(REDUCE_MAX), ids, 0, true), nnport_literal(n, ids, -1));
    return combine_segments(n, input(n, op, 0), ids, as_int32(n, plus(n, last, 1)),
                            NNPORT_COMBINE_SUM);
}

/* Each entry of a sparse tensor picks a row of a table. The weighted rows are combined along the
 * sparse tensor's last dimension. */
static value *sparse_embedding(net *n, site *op) {
    enum { IDS, PLACES, DENSE_SHAPE, WEIGHTS, TABLE };
    enum { SUM, MEAN, ROOT_OF_SQUARES };
    value *rows = gather(n, input(n, op, TABLE), 0, index_input(n, op, IDS));
    value *weights = input(n, op, WEIGHTS), *dense_shape = int_input(n, op, DENSE_SHAPE);
    while (nnport_rank(n, weights) < nnport_rank(n, rows)) weights = expand_dims(n, weights, -1);
    const int32_t depth = nnport_dim(n, dense_shape, 0) - 1;
    if (depth < 0) REFUSE(n->scope, "expected a dense shape of rank 1 or more, found 0");
    value *places = nnport_slice_along(n, place_input(n, op, PLACES), 1, 0, depth);
    value *bags = nnport_slice_along(n, dense_shape, 0, 0, depth);
    value *sums = sums_at(n, bags, places, multiply(n, rows, weights));
    const uint8_t combiner = flat_byte(op->options, 0);
    if (combiner == SUM) return sums;
    value *totals =
        sums_at(n, bags, places, combiner == MEAN ? weights : multiply(n, weights, weights));
    if (combiner == ROOT_OF_SQUARES) totals = EMIT(n, NN(SQRT), totals);
    value *counts = sums_at(n, bags, places, filled(n, weights, nnport_shape_of(n, weights), 1));
    return choose(n, compare_with(n, NN(GREATER), counts, 0), divide(n, sums, totals), sums);
}

static value *update_slice(net *n, site *op) {
    return EMIT(n, NNPORT_OP_UPDATE_SLICE, input(n, op, 0),
                nnport_cast(n, input(n, op, 1), input(n, op, 0)), stored_input(n, op, 2));
}

static value *one_hot(net *n, site *op) {
    value *indices = stored_input(n, op, 0);
    const uint32_t rank = nnport_rank(n, indices) + 1;
    const uint32_t axis = nnport_axis(n, flat_int(op->options, 0), rank);
    value *classes = count_to(n, nnport_cast(n, int_input(n, op, 1), indices));
    for (uint32_t i = axis + 1; i < rank; i++) classes = expand_dims(n, classes, -1);
    return choose(n, compare(n, NN(EQUAL), expand_dims(n, indices, (int32_t)axis), classes),
                  input(n, op, 2), input(n, op, 3));
}

static value *on_diagonal(net *n, int32_t rows, int32_t columns) {
    return compare(n, NN(EQUAL), expand_dims(n, count_to(n, INTS(n, rows)), 1),
                   count_to(n, INTS(n, columns)));
}

static value *diagonal_matrix(net *n, site *op) {
    value *x = input(n, op, 0);
    const int32_t size = nnport_dim(n, x, -1);
    return choose(n, on_diagonal(n, size, size), expand_dims(n, x, -1), nnport_literal(n, x, 0));
}

static value *set_diagonal(net *n, site *op) {
    value *x = input(n, op, 0), *diagonal = nnport_cast(n, input(n, op, 1), x);
    const int32_t rows = nnport_dim(n, x, -2), columns = nnport_dim(n, x, -1);
    return choose(n, on_diagonal(n, rows, columns),
                  expand_dims(n, diagonal, rows <= columns ? -1 : -2), x);
}

/* ---- Finding. ---- */

static value *range(net *n, site *op) {
    return EMIT(n, NNPORT_OP_RANGE, input(n, op, 0), input(n, op, 1), input(n, op, 2));
}

static value *where(net *n, site *op) {
    value *x = input(n, op, 0), *y = EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_NONZERO, x);
    y->shape = SHAPE(NNPORT_UNKNOWN, x->shape.rank);
    return y;
}

static value *unique(net *n, site *op) {
    expect_outputs(n, op, 2);
    value *x = input(n, op, 0), **out = op->results;
    out[0] = nnport_net_value(n, x);
    out[1] = nnport_net_value(n, OF_TYPE(I32));
    nnport_net_add(n, NNPORT_OP_UNIQUE, VALUES(x), out, 2);
    out[0]->shape = SHAPE(NNPORT_UNKNOWN);
    out[1]->shape = x->shape;
    return out[0];
}

const operator_row nnport_lower_indexing[] = {
    {TFL_GATHER, gather_along, MOVES},
    {TFL_GATHER_ND, gather_nd, MOVES},
    {TFL_EMBEDDING_LOOKUP, embedding, AS_STORED},
    {TFL_EMBEDDING_LOOKUP_SPARSE, sparse_embedding},
    {TFL_HASHTABLE_LOOKUP, hashtable_lookup, MOVES},
    {TFL_LSH_PROJECTION, lsh_projection},
    {TFL_SELECT, select_elements, MOVES},
    {TFL_SELECT_V2, select_elements, MOVES},
    {TFL_REVERSE_SEQUENCE, reverse_sequence, MOVES},
    {TFL_SCATTER_ND, scatter_nd, MOVES},
    {TFL_SPARSE_TO_DENSE, sparse_to_dense, MOVES},
    {TFL_SEGMENT_SUM, sorted_segments},
    {TFL_UNSORTED_SEGMENT_SUM, segments, REAL, NNPORT_COMBINE_SUM},
    {TFL_UNSORTED_SEGMENT_PROD, segments, REAL, NNPORT_COMBINE_PRODUCT},
    {TFL_UNSORTED_SEGMENT_MAX, segments, REAL, NNPORT_COMBINE_MAX},
    {TFL_UNSORTED_SEGMENT_MIN, segments, REAL, NNPORT_COMBINE_MIN},
    {TFL_DYNAMIC_UPDATE_SLICE, update_slice, MOVES},
    {TFL_ONE_HOT, one_hot, MOVES},
    {TFL_MATRIX_DIAG, diagonal_matrix, MOVES},
    {TFL_MATRIX_SET_DIAG, set_diagonal, MOVES},
    {TFL_RANGE, range},
    {TFL_WHERE, where, AS_STORED},
    {TFL_UNIQUE, unique, MOVES},
    {0},
};
