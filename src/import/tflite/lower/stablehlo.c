/* StableHLO's operators on windows of a tensor, and its random bits. */
#include <inttypes.h>

#include "import/tflite/import.h"

/* ---- Options. ---- */

/* Of dimensions, or of a number for each. */
typedef struct {
    uint32_t count;
    int32_t at[2 * NNPORT_MAX_RANK];
} numbers;

static numbers option_numbers(net *n, const site *op, uint32_t slot) {
    const flat_vector stored = nnport_flat_vector(op->options, slot, sizeof(int64_t));
    numbers list = {stored.count};
    if (list.count > COUNT_OF(list.at))
        REFUSE(n->scope, "expected at most %zu numbers in an option, found %u", COUNT_OF(list.at),
               list.count);
    for (uint32_t i = 0; i < list.count; i++)
        list.at[i] = to_int((double)(int64_t)flat_unsigned_at(stored, i));
    return list;
}

/* `count` numbers. An absent list has `usual` for each. */
static numbers option_for_each(net *n, const site *op, uint32_t slot, uint32_t count,
                               int32_t usual) {
    numbers list = option_numbers(n, op, slot);
    if (list.count && list.count != count)
        REFUSE(n->scope, "damaged: expected %u numbers in option %u, found %u", count, slot,
               list.count);
    for (; list.count < count; list.count++) list.at[list.count] = usual;
    return list;
}

/* A bit for each of a list of different dimensions. */
static uint32_t set_of(net *n, numbers dimensions, uint32_t rank) {
    uint32_t set = 0;
    for (uint32_t i = 0; i < dimensions.count; i++) {
        const uint32_t d = (uint32_t)dimensions.at[i];
        if (d >= MIN(rank, 32) || set >> d & 1)
            REFUSE(n->scope, "damaged: expected different dimensions below %u, found %d", rank,
                   dimensions.at[i]);
        set |= 1U << d;
    }
    return set;
}

static value *as_vector(net *n, numbers list) { return nnport_int_vector(n, list.at, list.count); }

/* The operation that a subgraph applies to its two inputs; SELECT if it gives the second. */
static int32_t function_of(net *n, const site *op, int32_t subgraph_index) {
    const model_file *file = op->importer->file;
    const subgraph body = subgraph_at(file, subgraph_index);
    if (!body.operators.count &&
        flat_int_at(body.outputs, 0) == flat_int_at(body.inputs, body.inputs.count - 1LL))
        return NN(SELECT);
    if (body.operators.count != 1)
        REFUSE(n->scope, "expected a body of one operator, found %u", body.operators.count);
    const flat_table table = flat_table_at(body.operators, 0, "operator");
    const flat_vector pair = flat_list(table, OPERATOR_INPUTS);
    const int32_t a = flat_int_at(pair, 0), b = flat_int_at(pair, 1);
    const int32_t first = flat_int_at(body.inputs, 0), second = flat_int_at(body.inputs, 1);
    if (MIN(a, b) != MIN(first, second) || MAX(a, b) != MAX(first, second))
        REFUSE(n->scope, "expected a body whose operator reads its two inputs");
    switch (nnport_builtin_of(code_of(file, table))) {
    case TFL_ADD:
    case TFL_STABLEHLO_ADD: return NN(ADD);
    case TFL_MUL:
    case TFL_STABLEHLO_MULTIPLY: return NN(MUL);
    case TFL_MAXIMUM:
    case TFL_STABLEHLO_MAXIMUM: return NN(MAXIMUM);
    case TFL_MINIMUM:
    case TFL_STABLEHLO_MINIMUM: return NN(MINIMUM);
    case TFL_LOGICAL_AND:
    case TFL_STABLEHLO_AND: return NN(LOGICAL_AND);
    case TFL_LOGICAL_OR:
    case TFL_STABLEHLO_OR: return NN(LOGICAL_OR);
    default:
        REFUSE(n->scope, "expected a body that is a sum, product, maximum, minimum, and, or or");
    }
}

/* ---- Padding. ---- */

/* For each dimension. The first two may be negative, and a dilation is 1 more than the gaps. */
typedef struct {
    numbers before, after, dilation;
} spreading;

static value *spread_along(net *n, value *x, uint32_t axis, const spreading *by) {
    const int32_t before = by->before.at[axis], after = by->after.at[axis];
    x = nnport_dilate(n, x, axis, by->dilation.at[axis]);
    x = nnport_pad_along(n, x, axis, MAX(before, 0), MAX(after, 0));
    const double whole = nnport_dim(n, x, axis), first = MIN(-(double)MIN(before, 0), whole);
    const double size = whole + MIN(before, 0) + MIN(after, 0);
    return nnport_slice_along(n, x, axis, to_int(first), to_int(MAX(size, 0)));
}

static value *spread(net *n, value *x, value *filler, const spreading *by) {
    bool fills = false;
    for (uint32_t axis = 0; axis < x->shape.rank; axis++)
        fills |= by->before.at[axis] > 0 || by->after.at[axis] > 0 || by->dilation.at[axis] > 1;
    value *is_own = fills ? filled(n, OF_TYPE(B8), nnport_shape_of(n, x), 1) : NULL;
    for (uint32_t axis = 0; axis < x->shape.rank; axis++) {
        x = spread_along(n, x, axis, by);
        if (fills) is_own = spread_along(n, is_own, axis, by);
    }
    return fills ? choose(n, is_own, x, filler) : x;
}

static value *pad(net *n, site *op) {
    enum { BEFORE, AFTER, GAPS };
    value *x = input(n, op, 0);
    const uint32_t rank = nnport_rank(n, x);
    spreading by = {option_for_each(n, op, BEFORE, rank, 0), option_for_each(n, op, AFTER, rank, 0),
                    option_for_each(n, op, GAPS, rank, 0)};
    for (uint32_t axis = 0; axis < rank; axis++)
        by.dilation.at[axis] = to_int(by.dilation.at[axis] + 1.0);
    return spread(n, x, input(n, op, 1), &by);
}

/* ---- Reducing windows. ---- */

typedef struct {
    int32_t function;
    numbers size, stride, dilation;
} sliding;

static value *every_nth(net *n, value *x, uint32_t axis, int32_t stride) {
    if (stride == 1) return x;
    numbers steps = {x->shape.rank};
    for (uint32_t d = 0; d < steps.count; d++) steps.at[d] = d == axis ? stride : 1;
    value *unused = as_vector(n, (numbers){steps.count});
    value *all = int_scalar(n, (1 << steps.count) - 1);
    return EMIT(n, NN(STRIDED_SLICE), x, unused, unused, as_vector(n, steps), all, all,
                int_scalar(n, 0));
}

/* Runs of 1, 2, 4... taps each come from two of half the length, and a window is a few of those. So
 * a running maximum over n elements costs n log n. */
static value *reduce_along(net *n, value *x, uint32_t axis, const sliding *w) {
    const int64_t taps = w->size.at[axis], dilation = w->dilation.at[axis];
    if (taps < 1 || dilation < 1 || w->stride.at[axis] < 1)
        REFUSE(n->scope,
               "expected a window size, stride and dilation of at least 1, found %" PRId64
               ", %d and %" PRId64,
               taps, w->stride.at[axis], dilation);
    const int64_t size = nnport_dim(n, x, axis), starts = size - (taps - 1) * dilation;
    if (starts < 1) return nnport_slice_along(n, x, axis, 0, 0);
    value *runs = x, *total = NULL;
    for (int64_t length = 1;; length *= 2) {
        if (taps & length) {
            const int64_t done = taps & (length - 1);
            value *part =
                nnport_slice_along(n, runs, axis, (int32_t)(done * dilation), (int32_t)starts);
            total = total ? combined(n, w->function, total, part) : part;
        }
        if (total && 2 * length > taps) return every_nth(n, total, axis, w->stride.at[axis]);
        const int32_t count = (int32_t)(size - (2 * length - 1) * dilation);
        value *earlier = nnport_slice_along(n, runs, axis, 0, count);
        value *later = nnport_slice_along(n, runs, axis, (int32_t)(length * dilation), count);
        runs = combined(n, w->function, earlier, later);
    }
}

static value *computable(net *n, value *x, int32_t function) {
    if (function == NN(LOGICAL_AND) || function == NN(LOGICAL_OR))
        return nnport_cast(n, x, OF_TYPE(B8));
    return is_plain_narrow(x) ? as_int32(n, x) : nnport_real(n, x);
}

/* `padding` may be NULL. */
static value *reduce_windows(net *n, const site *op, const sliding *w, const spreading *padding) {
    enum { SOURCE, START };
    if (w->function == NN(SELECT)) REFUSE(n->scope, "expected a body of one operator, found 0");
    value *x = computable(n, stored_input(n, op, SOURCE), w->function);
    value *start = nnport_reshape(n, computable(n, stored_input(n, op, START), w->function),
                                  as_vector(n, (numbers){0}));
    if (padding) x = spread(n, x, start, padding);
    for (uint32_t axis = 0; axis < x->shape.rank; axis++) x = reduce_along(n, x, axis, w);
    x = combined(n, w->function, x, start);
    return is_plain_narrow(op->form)
               ? nnport_wrap(n, x, op->form, 8 * (uint32_t)type_size(op->form->type))
               : x;
}

static value *reduce_window(net *n, site *op) {
    enum { SIZES, STRIDES, BASE_DILATIONS, DILATIONS, PADDING, BODY };
    const uint32_t rank = nnport_rank(n, stored_input(n, op, 0));
    const sliding w = {
        function_of(n, op, flat_int(op->options, BODY)), option_for_each(n, op, SIZES, rank, 1),
        option_for_each(n, op, STRIDES, rank, 1), option_for_each(n, op, DILATIONS, rank, 1)};
    const numbers pairs = option_for_each(n, op, PADDING, 2 * rank, 0);
    spreading padding = {.dilation = option_for_each(n, op, BASE_DILATIONS, rank, 1)};
    for (size_t axis = 0; axis < rank; axis++) {
        padding.before.at[axis] = pairs.at[2 * axis];
        padding.after.at[axis] = pairs.at[2 * axis + 1];
    }
    return reduce_windows(n, op, &w, &padding);
}

/* The older operator, whose windows are inputs. */
static value *reduce_given_window(net *n, site *op) {
    enum { SIZES = 2, STRIDES, DILATIONS };
    static const int32_t functions[] = {NN(ADD),     NN(MUL),         NN(MINIMUM),
                                        NN(MAXIMUM), NN(LOGICAL_AND), NN(LOGICAL_OR)};
    const uint32_t chosen = (uint32_t)flat_int(op->options, 0);
    if (chosen - 1 >= COUNT_OF(functions))
        REFUSE(n->scope, "expected a reduce_function from 1 to %zu, found %u", COUNT_OF(functions),
               chosen);
    sliding w = {functions[chosen - 1]};
    for (uint32_t axis = 0; axis < nnport_rank(n, stored_input(n, op, 0)); axis++) {
        w.size.at[axis] = int_at(n, stored_input(n, op, SIZES), axis, "the window's shape");
        w.stride.at[axis] = int_at(n, stored_input(n, op, STRIDES), axis, "the strides");
        w.dilation.at[axis] = int_at(n, stored_input(n, op, DILATIONS), axis, "the dilations");
    }
    return reduce_windows(n, op, &w, NULL);
}

/* ---- Gathering and scattering. Both pair a batch of windows of x with a tensor that lists them.
 * Tuples name places in the first dimensions of x, and the rest is taken whole. ---- */

typedef struct {
    value *x;
    value *starts;     /* int64 [windows, indexed.count] */
    numbers batch;     /* the shape that the windows are arranged in */
    numbers indexed;   /* the dimension of x that each start is for */
    numbers size;      /* of a window, in each dimension of x */
    uint32_t dropped;  /* the dimensions of x that the list lacks, as a set */
    numbers list_axes; /* where the list has the batch's dimensions, and then a window's */
} window_batch;

/* Slots of the options. */
typedef struct {
    uint32_t window_axes, dropped, indexed, vector_axis;
} batch_options;

/* Dimension `axis` of the indices holds one window's starts; past the last, it has one. */
static void read_starts(net *n, value *indices, uint64_t axis, window_batch *b) {
    if (axis == nnport_rank(n, indices)) indices = expand_dims(n, indices, -1);
    if (axis >= indices->shape.rank ||
        nnport_dim(n, indices, (int64_t)axis) != (int32_t)b->indexed.count)
        REFUSE(n->scope, "damaged: expected %u indices along dimension %" PRIu64, b->indexed.count,
               axis);
    numbers order = {0};
    double count = 1;
    for (uint32_t d = 0; d < indices->shape.rank; d++) {
        if (d == axis) continue;
        order.at[order.count++] = (int32_t)d;
        b->batch.at[b->batch.count++] = nnport_dim(n, indices, d);
        count *= nnport_dim(n, indices, d);
    }
    order.at[order.count++] = (int32_t)axis;
    indices = EMIT(n, NN(TRANSPOSE), nnport_cast(n, indices, OF_TYPE(I64)), as_vector(n, order));
    b->starts = RESHAPE(n, indices, to_int(count), (int32_t)b->indexed.count);
}

/* All but the windows' size. */
static window_batch batch_of(net *n, const site *op, batch_options slots) {
    window_batch b = {input(n, op, 0), .indexed = option_numbers(n, op, slots.indexed)};
    const uint32_t rank = nnport_rank(n, b.x);
    set_of(n, b.indexed, rank);
    b.dropped = set_of(n, option_numbers(n, op, slots.dropped), rank);
    read_starts(n, stored_input(n, op, 1), flat_unsigned(op->options, slots.vector_axis, 8, 0), &b);

    const numbers window_axes = option_numbers(n, op, slots.window_axes);
    const uint32_t kept = rank - (uint32_t)__builtin_popcount(b.dropped);
    if (window_axes.count != kept)
        REFUSE(n->scope, "damaged: expected %u dimensions of a window, found %u", kept,
               window_axes.count);
    const uint32_t list_rank = b.batch.count + kept, in_window = set_of(n, window_axes, list_rank);
    for (uint32_t d = 0; d < list_rank; d++)
        if (!(in_window >> d & 1)) b.list_axes.at[b.list_axes.count++] = (int32_t)d;
    for (uint32_t i = 0; i < kept; i++) b.list_axes.at[b.list_axes.count++] = window_axes.at[i];
    return b;
}

static value *wide_vector(net *n, const int32_t *at, uint32_t count) {
    return nnport_cast(n, nnport_int_vector(n, at, count), OF_TYPE(I64));
}

/* [windows, places in each, depth]. With `within`, each window first moves to lie inside x;
 * without, a place outside it has a negative index. */
static value *tuples_of(net *n, const window_batch *b, bool within) {
    const uint32_t rank = b->x->shape.rank;
    int32_t sizes[NNPORT_MAX_RANK], columns[NNPORT_MAX_RANK], strides[NNPORT_MAX_RANK];
    uint32_t depth = MIN(rank, 1);
    for (uint32_t d = 0; d < rank; d++) {
        sizes[d] = nnport_dim(n, b->x, d);
        columns[d] = (int32_t)b->indexed.count; /* one of zeros */
        for (uint32_t i = 0; i < b->indexed.count; i++)
            if (b->indexed.at[i] == (int32_t)d) columns[d] = (int32_t)i;
        if (columns[d] < (int32_t)b->indexed.count || b->size.at[d] != sizes[d]) depth = d + 1;
    }
    double places = 1;
    for (uint32_t d = depth; d--;) {
        strides[d] = to_int(places);
        places *= b->size.at[d];
    }
    value *starts =
        gather(n, nnport_pad_along(n, b->starts, 1, 0, 1), 1, nnport_int_vector(n, columns, depth));
    value *limits = wide_vector(n, sizes, depth), *extents = wide_vector(n, b->size.at, depth);
    if (within) {
        starts = EMIT(n, NN(MAXIMUM), starts, nnport_literal(n, starts, 0));
        starts = EMIT(n, NN(MINIMUM), starts, subtract(n, limits, extents));
    }
    value *counted = expand_dims(n, count_to(n, nnport_literal(n, starts, places)), 1);
    value *offsets =
        EMIT(n, NNPORT_OP_FLOOR_MOD, divide(n, counted, wide_vector(n, strides, depth)), extents);
    value *tuples = add(n, expand_dims(n, starts, 1), offsets);
    if (within) return tuples;
    return choose(n, compare(n, NN(LESS), tuples, limits), tuples, nnport_literal(n, tuples, -1));
}

static value *permuted(net *n, value *x, numbers order) {
    return order.count ? EMIT(n, NN(TRANSPOSE), x, as_vector(n, order)) : x;
}

static value *gather_windows(net *n, site *op) {
    enum { OFFSET_DIMS, COLLAPSED_DIMS, INDEX_MAP, INDEX_VECTOR_DIM, SLICE_SIZES };
    window_batch b =
        batch_of(n, op, (batch_options){OFFSET_DIMS, COLLAPSED_DIMS, INDEX_MAP, INDEX_VECTOR_DIM});
    b.size = option_for_each(n, op, SLICE_SIZES, b.x->shape.rank, 1);
    numbers shape = b.batch, order = {b.list_axes.count};
    for (uint32_t d = 0; d < b.size.count; d++) {
        if (b.size.at[d] < 0 || b.size.at[d] > nnport_dim(n, b.x, d))
            REFUSE(n->scope, "expected a slice size from 0 to %d, found %d", nnport_dim(n, b.x, d),
                   b.size.at[d]);
        if (!(b.dropped >> d & 1)) shape.at[shape.count++] = b.size.at[d];
    }
    for (uint32_t i = 0; i < order.count; i++) order.at[b.list_axes.at[i]] = (int32_t)i;
    value *list = EMIT(n, NNPORT_OP_GATHER_ND, b.x, tuples_of(n, &b, true));
    return permuted(n, nnport_reshape(n, list, as_vector(n, shape)), order);
}

static int32_t combiner_of(net *n, const site *op, int32_t function) {
    if (function == NN(SELECT)) return NNPORT_COMBINE_REPLACE;
    if (function == NN(ADD)) return NNPORT_COMBINE_SUM;
    if (op->declared[0]->type == COMPLEX)
        REFUSE(n->scope, "expected a body that replaces or adds complex numbers");
    if (function == NN(MUL)) return NNPORT_COMBINE_PRODUCT;
    return function == NN(MAXIMUM) || function == NN(LOGICAL_OR) ? NNPORT_COMBINE_MAX
                                                                 : NNPORT_COMBINE_MIN;
}

static value *scatter_windows(net *n, site *op) {
    enum { WINDOW_DIMS = 1, INSERTED_DIMS, INDEX_MAP, INDEX_VECTOR_DIM, BODY = 6 };
    expect_outputs(n, op, 1);
    const int32_t combiner = combiner_of(n, op, function_of(n, op, flat_int(op->options, BODY)));
    window_batch b =
        batch_of(n, op, (batch_options){WINDOW_DIMS, INSERTED_DIMS, INDEX_MAP, INDEX_VECTOR_DIM});
    value *list = nnport_cast(n, input(n, op, 2), b.x);
    expect_rank(n, list, b.list_axes.count, "the updates");
    list = permuted(n, list, b.list_axes);
    for (uint32_t d = 0, next = b.batch.count; d < b.x->shape.rank; d++)
        b.size.at[d] = b.dropped >> d & 1 ? 1 : nnport_dim(n, list, next++);
    if (is_empty(list)) return b.x;
    value *tuples = tuples_of(n, &b, false);
    numbers shape = {2, {nnport_dim(n, tuples, 0), nnport_dim(n, tuples, 1)}};
    for (uint32_t d = (uint32_t)nnport_dim(n, tuples, 2); d < b.x->shape.rank; d++)
        shape.at[shape.count++] = b.size.at[d];
    return EMIT(n, NNPORT_OP_SCATTER_ND, b.x, tuples, nnport_reshape(n, list, as_vector(n, shape)),
                int_scalar(n, combiner));
}

/* ---- Random bits. ---- */

static value *random_bits(net *n, site *op) {
    enum { THREEFRY = 2 };
    expect_outputs(n, op, 2);
    value **out = op->results, *shape = nnport_shape_of(n, op->declared[1]);
    out[0] = nnport_net_value(n, OF_TYPE(U64));
    out[1] = nnport_net_value(n, op->declared[1]);
    value *threefry = bool_scalar(n, flat_byte(op->options, 0) == THREEFRY);
    nnport_net_add(n, NNPORT_OP_RANDOM_BITS, VALUES(stored_input(n, op, 0), shape, threefry), out,
                   2);
    return out[0];
}

const operator_row nnport_lower_stablehlo[] = {
    {TFL_STABLEHLO_PAD, pad, MOVES},
    {TFL_STABLEHLO_REDUCE_WINDOW, reduce_window, AS_STORED},
    {TFL_REDUCE_WINDOW, reduce_given_window, AS_STORED},
    {TFL_STABLEHLO_GATHER, gather_windows, MOVES},
    {TFL_STABLEHLO_SCATTER, scatter_windows, MOVES},
    {TFL_STABLEHLO_RNG_BIT_GENERATOR, random_bits, AS_STORED},
    {0},
};
