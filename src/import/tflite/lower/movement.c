/* Operators that rearrange elements, and those that tell or make a shape. */
#include "import/tflite/lower/sequence.h"

static value *option_vector(net *n, const site *op, uint32_t slot) {
    const flat_vector stored = flat_list(op->options, slot);
    return nnport_int_vector(n, nnport_flat_span(stored.bytes, stored.at, 4ULL * stored.count),
                             stored.count);
}

static uint32_t axis_input(net *n, const site *op, uint32_t i, const value *x) {
    return nnport_axis(n, int_at(n, stored_input(n, op, i), 0, "the axis"), nnport_rank(n, x));
}

/* ---- Shapes. ---- */

static value *shape(net *n, site *op) {
    value *x = stored_input(n, op, 0);
    return nnport_shape_of(n, x->type == COMPLEX ? x->parts[0] : x);
}

static value *rank(net *n, site *op) {
    return nnport_literal(n, OF_TYPE(I32), nnport_rank(n, stored_input(n, op, 0)));
}

static value *broadcast_shapes(net *n, site *op) {
    value *a = input(n, op, 0), *b = input(n, op, 1);
    const int32_t longer = nnport_dim(n, a, 0) - nnport_dim(n, b, 0);
    a = JOIN(n, 0, filled(n, a, INTS(n, MAX(-longer, 0)), 1), a);
    b = JOIN(n, 0, filled(n, b, INTS(n, MAX(longer, 0)), 1), b);
    value *sizes = choose(n, compare_with(n, NN(EQUAL), a, 1), b, a);
    value *fits =
        EMIT(n, NN(LOGICAL_OR), compare_with(n, NN(EQUAL), b, 1), compare(n, NN(EQUAL), b, sizes));
    return nnport_checked(n, sizes, fits,
                          "cannot broadcast two sizes that differ, unless one is 1");
}

static value *reshape(net *n, site *op) {
    value *x = input(n, op, 0);
    value *target = option_vector(n, op, 0);
    if (has_input(op, 1) && is_integer(op->in[1]) &&
        (op->in[1]->shape.rank == 1 || is_empty(target)))
        return nnport_reshape(n, x, op->in[1]);
    /* Old files spell the shape of a scalar [0]. */
    if (target->shape.dim[0] == 1 && !int_at(n, target, 0, "the shape") && !is_empty(x))
        target->shape.dim[0] = 0;
    return nnport_reshape(n, x, target);
}

static value *squeeze(net *n, site *op) {
    value *axes = option_vector(n, op, 0);
    return EMIT(n, NN(SQUEEZE), input(n, op, 0), is_empty(axes) ? omitted(n, I32) : axes);
}

static value *expand(net *n, site *op) {
    return expand_dims(n, input(n, op, 0), int_at(n, stored_input(n, op, 1), 0, "the axis"));
}

/* ---- Repeating. ---- */

static value *tile(net *n, site *op) {
    value *x = input(n, op, 0), *multiples = int_input(n, op, 1);
    return is_empty(multiples) ? x : EMIT(n, NN(TILE), x, multiples);
}

static value *broadcast_to(net *n, site *op) {
    return nnport_broadcast(n, input(n, op, 0), stored_input(n, op, 1));
}

static value *fill(net *n, site *op) {
    return nnport_broadcast(n, input(n, op, 1), stored_input(n, op, 0));
}

static value *zeros_like(net *n, site *op) {
    value *x = input(n, op, 0);
    return filled(n, x, nnport_shape_of(n, x), x->zero_point);
}

/* ---- Reordering. ---- */

static value *transpose(net *n, site *op) {
    value *x = input(n, op, 0), *order = int_input(n, op, 1);
    if (is_empty(order)) return x;
    value *negative = as_int32(n, compare(n, NN(LESS), order, nnport_literal(n, order, 0)));
    return EMIT(n, NN(TRANSPOSE), x, add(n, order, times(n, negative, nnport_dim(n, order, 0))));
}

static value *reverse_axes(net *n, site *op) {
    value *x = input(n, op, 0);
    const value *axes = stored_input(n, op, 1);
    const uint32_t x_rank = nnport_rank(n, x);
    for (size_t i = 0; !axes->data || i < shape_count(&axes->shape);
         i++) /* int_at refuses computed axes */
        x = reverse(n, x, nnport_axis(n, int_at(n, axes, i, "the axes"), x_rank));
    return x;
}

static value *rearrange_blocks(net *n, site *op) {
    return EMIT(n, op->row->code, input(n, op, 0), int_scalar(n, flat_int(op->options, 0)),
                bool_scalar(n, false));
}

/* Both take one or two spatial dimensions, and NNAPI two. */
static value *space_to_batch(net *n, site *op) {
    value *x = input(n, op, 0), *block = int_input(n, op, 1), *paddings = int_input(n, op, 2);
    if (nnport_rank(n, x) != 3)
        return EMIT(n, NN(SPACE_TO_BATCH_ND), x, block, paddings, bool_scalar(n, false));
    value *y = EMIT(n, NN(SPACE_TO_BATCH_ND), expand_dims(n, x, 2), JOIN(n, 0, block, INTS(n, 1)),
                    nnport_pad_along(n, paddings, 0, 0, 1), bool_scalar(n, false));
    return EMIT(n, NN(SQUEEZE), y, INTS(n, 2));
}

static value *batch_to_space(net *n, site *op) {
    value *x = input(n, op, 0), *block = int_input(n, op, 1);
    const bool line = nnport_rank(n, x) == 3;
    value *y = EMIT(n, NN(BATCH_TO_SPACE_ND), line ? expand_dims(n, x, 2) : x,
                    line ? JOIN(n, 0, block, INTS(n, 1)) : block, bool_scalar(n, false));
    if (line) y = EMIT(n, NN(SQUEEZE), y, INTS(n, 2));
    const value *crops = stored_input(n, op, 2);
    for (uint32_t axis = 1; axis < 3U - line; axis++) {
        const int32_t head = int_at(n, crops, 2 * axis - 2, "the crops");
        const int32_t tail = int_at(n, crops, 2 * axis - 1, "the crops");
        y = nnport_slice_along(n, y, axis, head,
                               to_int((double)nnport_dim(n, y, axis) - head - tail));
    }
    return y;
}

/* ---- Joining and cutting. ---- */

static value *concatenate(net *n, site *op) {
    value **parts = NEW(n->scope, value *, op->in_count);
    for (uint32_t i = 0; i < op->in_count; i++) {
        value *x = input(n, op, i);
        parts[i] =
            type_is_q8(x->type) && x->type == op->form->type ? x : nnport_convert(n, x, op->form);
    }
    const uint32_t axis = nnport_axis(n, flat_int(op->options, 0), nnport_rank(n, input(n, op, 0)));
    return activated(n, op, 1, nnport_join(n, op->form, axis, parts, op->in_count));
}

static value *pack(net *n, site *op) {
    const uint32_t axis =
        nnport_axis(n, flat_int(op->options, 1), nnport_rank(n, input(n, op, 0)) + 1);
    value **parts = NEW(n->scope, value *, op->in_count);
    for (uint32_t i = 0; i < op->in_count; i++)
        parts[i] = expand_dims(n, nnport_convert(n, input(n, op, i), op->form), (int32_t)axis);
    return nnport_join(n, op->form, axis, parts, op->in_count);
}

static value *unpack(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = nnport_axis(n, flat_int(op->options, 1), nnport_rank(n, x));
    if (x->shape.dim[axis] != NNPORT_UNKNOWN) expect_outputs(n, op, x->shape.dim[axis]);
    for (uint32_t i = 0; i < op->out_count; i++)
        op->results[i] = EMIT(n, NN(SQUEEZE), nnport_slice_along(n, x, axis, (int32_t)i, 1),
                              INTS(n, (int32_t)axis));
    return op->results[0];
}

static value *split(net *n, site *op) {
    value *x = input(n, op, 1);
    const int32_t axis = int_at(n, stored_input(n, op, 0), 0, "the axis");
    if (x->shape.rank != NNPORT_UNKNOWN) nnport_axis(n, axis, x->shape.rank);
    op->results = nnport_split(n, x, axis, op->out_count);
    return op->results[0];
}

static value *split_by_sizes(net *n, site *op) {
    value *x = input(n, op, 0);
    const value *sizes = stored_input(n, op, 1);
    const uint32_t axis = axis_input(n, op, 2, x);
    double rest = nnport_dim(n, x, axis), begin = 0;
    for (uint32_t i = 0; i < op->out_count; i++) rest -= MAX(int_at(n, sizes, i, "the sizes"), 0);
    for (uint32_t i = 0; i < op->out_count; i++) {
        const int32_t given = int_at(n, sizes, i, "the sizes");
        const int32_t size = given == -1 ? to_int(MAX(rest, 0)) : given;
        op->results[i] = nnport_slice_along(n, x, axis, to_int(begin), size);
        begin += size;
    }
    if (begin != x->shape.dim[axis])
        REFUSE(n->scope, "expected sizes that add up to %u, found %.0f", x->shape.dim[axis], begin);
    return op->results[0];
}

static value *slice(net *n, site *op) {
    value *x = input(n, op, 0);
    if (!x->shape.rank) return x;
    value *size = int_input(n, op, 2), *y = nnport_slice(n, x, int_input(n, op, 1), size);
    if (shape_is_known(&y->shape) || !size->data) return y;
    /* Only its start depends on data, so what follows need not wait for a run. */
    nnport_shape shape = {x->shape.rank};
    for (uint32_t d = 0; d < shape.rank; d++) {
        const int32_t length = int_at(n, size, d, "the size");
        if (length < 1 || (uint32_t)length > x->shape.dim[d]) return y;
        shape.dim[d] = (uint32_t)length;
    }
    y->shape = shape;
    return y;
}

/* Any bound or step past 32 bits means the same as the largest within them. */
static value *saturated(net *n, value *x) {
    if (x->type != I64) return as_int32(n, x);
    value *within = clamp(n, x, INT32_MIN, INT32_MAX);
    within->shape = x->shape;
    return nnport_cast(n, within, OF_TYPE(I32));
}

/* For each entry of a STRIDED_SLICE, the dimension of x that it cuts; any dimension if
 * it cuts none. */
static value *dimensions_cut(net *n, int32_t count, uint32_t ellipsis, uint32_t new_axes,
                             int32_t skipped) {
    int32_t dimensions[NNPORT_MAX_RANK] = {0};
    for (int32_t i = 0, d = 0; i < count; i++) {
        if (ellipsis >> i & 1)
            d += skipped;
        else if (!(new_axes >> i & 1))
            dimensions[i] = d++;
    }
    return nnport_int_vector(n, dimensions, (uint32_t)count);
}

/* The ends that lie `offsets` past the begins, once those are masked, counted from the start and
 * put within `sizes`. */
static value *ends_at_offsets(net *n, value *sizes, value *begin, value *offsets, value *step,
                              uint32_t begin_mask) {
    uint8_t *bits;
    value *masked = nnport_constant(n, OF_TYPE(B8), begin->shape, (void *)&bits);
    for (uint32_t i = 0; i < begin->shape.dim[0]; i++) bits[i] = begin_mask >> i & 1;
    const value *wide = OF_TYPE(I64);
    value *backwards = compare_with(n, NN(LESS), step, 0);
    sizes = nnport_cast(n, sizes, wide);
    begin = nnport_cast(n, begin, wide);
    value *lowest = EMIT(n, NN(NEG), nnport_cast(n, backwards, wide));
    value *highest = add(n, sizes, lowest);
    begin = choose(n, compare_with(n, NN(LESS), begin, 0), add(n, begin, sizes), begin);
    begin = EMIT(n, NN(MINIMUM), EMIT(n, NN(MAXIMUM), begin, lowest), highest);
    begin = choose(n, masked, choose(n, backwards, highest, lowest), begin);
    value *end = add(n, begin, nnport_cast(n, offsets, wide));
    /* An end before the first element must not count from the last. */
    return saturated(
        n, choose(n, compare_with(n, NN(LESS), end, 0), nnport_literal(n, end, INT32_MIN), end));
}

/* TFLite lists entries, which may stand for a new dimension or for several; NNAPI wants one for
 * each dimension. */
/* Of x[i], whatever i is: each dimension is dropped, or else is `whole` in steps of 1. */
static nnport_shape shape_of_element(net *n, const value *x, const value *step, uint32_t whole,
                                     uint32_t dropped) {
    nnport_shape shape = {0};
    for (uint32_t d = 0; d < x->shape.rank; d++) {
        if (dropped >> d & 1) continue;
        if (!(whole >> d & 1) || !step->data || int_at(n, step, d, "the step") != 1 || is_empty(x))
            return (nnport_shape){NNPORT_UNKNOWN};
        shape.dim[shape.rank++] = x->shape.dim[d];
    }
    return shape;
}

static value *strided_slice(net *n, site *op) {
    enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };
    value *x = input(n, op, 0), *begin = saturated(n, stored_input(n, op, 1));
    value *end = saturated(n, stored_input(n, op, 2)), *step = saturated(n, stored_input(n, op, 3));
    const int32_t count = nnport_dim(n, begin, 0);
    if (count > NNPORT_MAX_RANK)
        REFUSE(n->scope, "expected at most %d entries, found %d", NNPORT_MAX_RANK, count);
    uint32_t mask[END_IS_OFFSET];
    for (uint32_t i = 0; i < END_IS_OFFSET; i++)
        mask[i] = (uint32_t)flat_int(op->options, i) & ((1U << count) - 1);
    mask[NEW_AXIS_MASK] &= ~mask[ELLIPSIS_MASK];
    const int32_t rank = (int32_t)nnport_rank(n, x) + __builtin_popcount(mask[NEW_AXIS_MASK]);
    /* Dimensions that an ellipsis stands for. */
    const int32_t skipped = rank - count + !!mask[ELLIPSIS_MASK];
    if (rank > NNPORT_MAX_RANK || skipped < 0 || __builtin_popcount(mask[ELLIPSIS_MASK]) > 1)
        REFUSE(n->scope, "%d entries and their masks do not fit a tensor of rank %u", count,
               x->shape.rank);
    if (!rank) return x;
    if (flat_byte(op->options, END_IS_OFFSET) && x->shape.rank) {
        expect_rank(n, begin, 1, "the begins");
        value *cut = dimensions_cut(n, count, mask[ELLIPSIS_MASK], mask[NEW_AXIS_MASK], skipped);
        end = ends_at_offsets(n, gather(n, nnport_shape_of(n, x), 0, cut), begin, end, step,
                              mask[BEGIN_MASK]);
        mask[END_MASK] = 0; /* LiteRT lets an offset overrule it */
    }
    if (count == rank && !(mask[ELLIPSIS_MASK] | mask[NEW_AXIS_MASK] | mask[SHRINK_MASK]))
        return EMIT(n, NN(STRIDED_SLICE), x, begin, end, step, int_scalar(n, mask[BEGIN_MASK]),
                    int_scalar(n, mask[END_MASK]), int_scalar(n, 0));

    /* For each dimension, where its begin, end and step are in the lists below. Place `count` is
     * "all of it". */
    int32_t begin_at[NNPORT_MAX_RANK], end_at[NNPORT_MAX_RANK], step_at[NNPORT_MAX_RANK];
    for (int32_t d = 0; d < rank; d++) begin_at[d] = end_at[d] = step_at[d] = count;
    uint32_t from_start = (1U << rank) - 1, to_end = from_start, shrink = 0;
    for (int32_t i = 0, d = 0; i < count; i++, d++) {
        if (mask[ELLIPSIS_MASK] >> i & 1) {
            d += skipped - 1;
        } else if (mask[NEW_AXIS_MASK] >> i & 1) {
            x = expand_dims(n, x, d);
        } else if (mask[SHRINK_MASK] >> i & 1) {
            begin_at[d] = mask[BEGIN_MASK] >> i & 1 ? count : i;
            end_at[d] = count + 1 + begin_at[d];
            from_start ^= 1U << d;
            to_end ^= 1U << d;
            shrink |= 1U << d;
        } else {
            begin_at[d] = end_at[d] = step_at[d] = i;
            from_start ^= (~mask[BEGIN_MASK] >> i & 1) << d;
            to_end ^= (~mask[END_MASK] >> i & 1) << d;
        }
    }
    begin = JOIN(n, 0, begin, INTS(n, 0));
    value *is_last = compare(n, NN(EQUAL), begin, nnport_literal(n, begin, -1));
    end = JOIN(n, 0, end, INTS(n, 0), choose(n, is_last, INTS(n, INT32_MAX), plus(n, begin, 1)));
    step = JOIN(n, 0, step, INTS(n, 1));
    begin = gather(n, begin, 0, nnport_int_vector(n, begin_at, (uint32_t)rank));
    end = gather(n, end, 0, nnport_int_vector(n, end_at, (uint32_t)rank));
    step = gather(n, step, 0, nnport_int_vector(n, step_at, (uint32_t)rank));
    value *y = EMIT(n, NN(STRIDED_SLICE), x, begin, end, step, int_scalar(n, from_start),
                    int_scalar(n, to_end), int_scalar(n, shrink));
    if (!shape_is_known(&y->shape))
        y->shape = shape_of_element(n, x, step, from_start & to_end, shrink);
    return y;
}

/* ---- Padding. ---- */

/* Whether each element of a padded tensor is one of x's own. */
static value *ones_like(net *n, value *x) {
    return filled(n, OF_TYPE(B8), nnport_shape_of(n, x), 1);
}

static value *pad(net *n, site *op) {
    value *x = input(n, op, 0), *paddings = int_input(n, op, 1);
    if (is_empty(paddings)) return x;
    if (!has_input(op, 2)) return EMIT(n, NN(PAD), x, paddings);
    value *filler = nnport_cast(n, input(n, op, 2), x);
    if (!filler->data || (x->type != F32 && x->type != I32 && !type_is_q8(x->type)))
        return choose(n, EMIT(n, NN(PAD), ones_like(n, x), paddings), EMIT(n, NN(PAD), x, paddings),
                      filler);
    const double number = nnport_number_at(n, filler, 0, "the padding value");
    return EMIT(n, NN(PAD_V2), x, paddings,
                nnport_literal(n, OF_TYPE(x->type == F32 ? SCALAR_F32 : SCALAR_I32), number));
}

static value *mirror_pad(net *n, site *op) {
    return EMIT(n, NN(MIRROR_PAD), input(n, op, 0), int_input(n, op, 1),
                int_scalar(n, flat_byte(op->options, 0)));
}

static value *dilate(net *n, site *op) {
    value *x = input(n, op, 0), *own = ones_like(n, x);
    for (uint32_t axis = 0; axis < nnport_rank(n, x); axis++) {
        const int32_t factor = int_at(n, stored_input(n, op, 1), axis, "the dilations");
        x = nnport_dilate(n, x, axis, factor);
        own = nnport_dilate(n, own, axis, factor);
    }
    return choose(n, own, x, input(n, op, 2));
}

const operator_row nnport_lower_movement[] = {
    {TFL_SHAPE, shape, AS_STORED},
    {TFL_RANK, rank, AS_STORED},
    {TFL_BROADCAST_ARGS, broadcast_shapes},
    {TFL_RESHAPE, reshape, MOVES},
    {TFL_SQUEEZE, squeeze, MOVES},
    {TFL_EXPAND_DIMS, expand, MOVES},
    {TFL_TILE, tile, MOVES},
    {TFL_BROADCAST_TO, broadcast_to, MOVES},
    {TFL_FILL, fill, MOVES},
    {TFL_ZEROS_LIKE, zeros_like, MOVES},
    {TFL_TRANSPOSE, transpose, MOVES},
    {TFL_REVERSE_V2, reverse_axes, MOVES},
    {TFL_SPACE_TO_DEPTH, rearrange_blocks, MOVES, NN(SPACE_TO_DEPTH)},
    {TFL_DEPTH_TO_SPACE, rearrange_blocks, MOVES, NN(DEPTH_TO_SPACE)},
    {TFL_SPACE_TO_BATCH_ND, space_to_batch, MOVES},
    {TFL_BATCH_TO_SPACE_ND, batch_to_space, MOVES},
    {TFL_CONCATENATION, concatenate, MOVES},
    {TFL_PACK, pack, MOVES},
    {TFL_UNPACK, unpack, MOVES},
    {TFL_SPLIT, split, MOVES},
    {TFL_SPLIT_V, split_by_sizes, MOVES},
    {TFL_SLICE, slice, MOVES},
    {TFL_STRIDED_SLICE, strided_slice, MOVES},
    {TFL_PAD, pad, MOVES},
    {TFL_PADV2, pad, MOVES},
    {TFL_MIRROR_PAD, mirror_pad, MOVES},
    {TFL_DILATE, dilate, MOVES},
    {0},
};
