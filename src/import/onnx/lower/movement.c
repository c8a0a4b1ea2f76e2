/* Operators that rearrange elements by shapes alone. */
#include <inttypes.h>

#include "import/onnx/lower/quantisation.h"

static value *shape_of(net *n, site *op) {
    const value *x = input(n, op, 0);
    const int64_t rank = rank_of(x);
    const int64_t start = nnport_int_attribute(op, "start", 0),
                  end = nnport_int_attribute(op, "end", rank);
    int64_t sizes[NNPORT_MAX_RANK];
    uint32_t count = 0;
    const int64_t last = clamp_i64(end < 0 ? end + rank : end, 0, rank);
    for (int64_t i = clamp_i64(start < 0 ? start + rank : start, 0, rank); i < last; i++)
        sizes[count++] = x->shape.dim[i];
    return nnport_int64_vector(n, (int_list){sizes, count});
}

static value *size_of(net *n, site *op) {
    return nnport_literal(n, OF_TYPE(I64), (double)element_count(input(n, op, 0)));
}

static value *reshape(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list sizes = nnport_int_parameter(n, op, 1, "shape");
    const bool zero_copies = !flag_attribute(op, "allowzero");
    nnport_shape shape = {0};
    int64_t open = -1;
    for (uint32_t i = 0; i < sizes.count; i++) {
        const bool opens = sizes.at[i] == -1 && open < 0;
        if (opens) open = i;
        nnport_append_size(n, &shape,
                           opens                         ? 1
                           : !sizes.at[i] && zero_copies ? nnport_dim(n, x, i)
                                                         : sizes.at[i]);
    }
    if (open >= 0 && shape_count(&shape))
        shape.dim[open] = nnport_size(n, (int64_t)(element_count(x) / shape_count(&shape)));
    return nnport_reshaped(n, x, shape);
}

static value *flatten(net *n, site *op) {
    value *x = input(n, op, 0);
    const int64_t given = nnport_int_attribute(op, "axis", 1);
    const uint32_t axis = given == rank_of(x) ? rank_of(x) : nnport_axis(n, given, rank_of(x));
    return nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, axis), span_of(n, x, axis, rank_of(x))));
}

static value *squeeze(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list axes = nnport_int_parameter(n, op, 1, "axes");
    const uint32_t dropped = nnport_axis_set(n, axes, rank_of(x));
    nnport_shape shape = {0};
    for (uint32_t i = 0; i < rank_of(x); i++) {
        const uint32_t size = x->shape.dim[i];
        if (dropped >> i & 1 && size != 1)
            REFUSE(n->scope, "axis %u: expected a size of 1, found %u", i, size);
        if (axes.count ? !(dropped >> i & 1) : size != 1) shape.dim[shape.rank++] = size;
    }
    return nnport_reshaped(n, x, shape);
}

static value *unsqueeze(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list axes = nnport_int_parameter(n, op, 1, "axes");
    nnport_shape shape = x->shape;
    for (uint32_t i = 0; i < axes.count; i++) nnport_append_size(n, &shape, 1);
    const uint32_t added = nnport_axis_set(n, axes, shape.rank);
    for (uint32_t i = 0, next = 0; i < shape.rank; i++)
        shape.dim[i] = added >> i & 1 ? 1 : x->shape.dim[next++];
    return nnport_reshaped(n, x, shape);
}

static value *transpose(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list given = nnport_int_attributes(op, "perm");
    const uint32_t rank = rank_of(x);
    if (given.at) nnport_expect_count(n, given, rank, "perm");
    nnport_axis_set(n, given, rank);
    uint32_t order[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = 0; i < rank; i++)
        order[i] = given.at ? nnport_axis(n, given.at[i], rank) : rank - 1 - i;
    return nnport_permuted(n, x, order);
}

/* Most are of a few sizes, for a shape. NULL if the parts are anything else. */
static value *joined_sizes(net *n, const site *op) {
    int64_t sizes[2 * NNPORT_MAX_RANK];
    uint32_t count = 0;
    for (uint32_t i = 0; i < op->in_count; i++) {
        const value *part = op->in[i];
        if (!part->data || part->type != I64 || rank_of(part) != 1 ||
            last_size(part) > COUNT_OF(sizes) - count)
            return NULL;
        memcpy(sizes + count, part->data, length_of(part));
        count += last_size(part);
    }
    return nnport_int64_vector(n, (int_list){sizes, count});
}

static value *concatenate(net *n, site *op) {
    const uint32_t axis = axis_attribute(n, op, 1, rank_of(input(n, op, 0)));
    for (uint32_t i = 0; i < op->in_count; i++) input(n, op, i);
    value *y = joined_sizes(n, op);
    if (!y) y = nnport_quantised_join(n, op, axis);
    return y ? y : nnport_join(n, NULL, axis, op->in, op->in_count);
}

static value *split(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = axis_attribute(n, op, 0, rank_of(x)), size = x->shape.dim[axis];
    const int_list sizes = nnport_int_parameter(n, op, 1, "split");
    if (sizes.count) nnport_expect_count(n, sizes, op->out_count, "split");
    if (nnport_int_attribute(op, "num_outputs", op->out_count) != op->out_count)
        REFUSE(n->scope, "damaged: num_outputs is not the number of its outputs, %u",
               op->out_count);
    const int64_t each = (int64_t)div_up(size, op->out_count);
    int64_t first = 0;
    for (uint32_t i = 0; i < op->out_count; i++) {
        const int64_t count = nnport_size(n, sizes.count ? sizes.at[i] : MIN(each, size - first));
        op->results[i] = sliced(n, x, axis, first, count);
        first += count;
    }
    if (first != size)
        REFUSE(n->scope, "expected parts that add up to %u, found %" PRId64, size, first);
    return op->results[0];
}

static value *slice_one(net *n, value *x, uint32_t axis, int64_t start, int64_t end, int64_t step) {
    const int64_t size = x->shape.dim[axis];
    if (!step) REFUSE(n->scope, "a step must not be 0");
    if (!size) return x;
    step = clamp_i64(step, -size, size);
    const int64_t backward = step < 0;
    start = clamp_i64(start < 0 ? start + size : start, 0, size - backward);
    end = clamp_i64(end < 0 ? end + size : end, -backward, size - backward);
    const int64_t distance = backward ? start - end : end - start;
    const int64_t count = distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
    return count == size && step == 1 ? x : nnport_strided(n, x, axis, start, count, step);
}

static value *slice(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list starts = nnport_int_parameter(n, op, 1, "starts"),
                   ends = nnport_int_parameter(n, op, 2, "ends");
    const int_list axes = nnport_int_parameter(n, op, 3, "axes"),
                   steps = nnport_int_parameter(n, op, 4, "steps");
    nnport_expect_count(n, ends, starts.count, "ends");
    if (axes.count) nnport_expect_count(n, axes, starts.count, "axes");
    if (steps.count) nnport_expect_count(n, steps, starts.count, "steps");
    nnport_axis_set(n, axes, rank_of(x));
    for (uint32_t i = 0; i < starts.count; i++) {
        const uint32_t axis = nnport_axis(n, axes.count ? axes.at[i] : i, rank_of(x));
        x = slice_one(n, x, axis, starts.at[i], ends.at[i], steps.count ? steps.at[i] : 1);
    }
    return x;
}

static value *expand(net *n, site *op) {
    value *x = input(n, op, 0);
    const nnport_shape wanted = nnport_shape_from(n, nnport_int_parameter(n, op, 1, "shape"));
    return nnport_expanded(n, x, nnport_common_shape(n, &x->shape, &wanted));
}

static value *tile(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list given = nnport_int_parameter(n, op, 1, "repeats");
    nnport_expect_count(n, given, rank_of(x), "repeats");
    const nnport_shape repeats = nnport_shape_from(n, given);
    return shape_count(&repeats) == 1 ? x : EMIT(n, NN(TILE), x, sizes_of(n, &repeats));
}

/* ---- Padding. ---- */

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

static int64_t padding_source(uint32_t mode, int64_t position, int64_t size) {
    if (mode == PAD_EDGE || size == 1) return clamp_i64(position, 0, size - 1);
    const int64_t period = mode == PAD_WRAP ? size : 2 * size - 2;
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase;
}

static value *pad_with_own(net *n, value *x, uint32_t axis, int64_t head, int64_t tail,
                           uint32_t mode) {
    x = nnport_padded_along(n, x, axis, MIN(head, 0), MIN(tail, 0), NULL);
    if (head <= 0 && tail <= 0) return x;
    const int64_t size = x->shape.dim[axis];
    if (!size) REFUSE(n->scope, "axis %u is empty, so it has nothing to pad with", axis);
    head = nnport_size(n, MAX(head, 0));
    tail = nnport_size(n, MAX(tail, 0));
    if (mode == PAD_REFLECT && head < size && tail < size)
        return JOIN(n, axis, nnport_strided(n, x, axis, head, head, -1), x,
                    nnport_strided(n, x, axis, size - 2, tail, -1));
    int32_t *sources;
    value *indices =
        nnport_table(n, I32, SHAPE(nnport_size(n, head + size + tail)), (void *)&sources);
    for (int64_t i = 0; i < last_size(indices); i++)
        sources[i] = (int32_t)padding_source(mode, i - head, size);
    return gather(n, x, axis, indices);
}

static value *pad(net *n, site *op) {
    value *x = input(n, op, 0), *filler = optional_input(op, 2);
    const int_list pads = nnport_int_parameter(n, op, 1, "pads"),
                   axes = nnport_int_parameter(n, op, 3, "axes");
    const uint32_t count = axes.at ? axes.count : rank_of(x);
    nnport_axis_set(n, axes, rank_of(x));
    nnport_expect_count(n, pads, 2 * count, "pads");
    int64_t heads[NNPORT_MAX_RANK] = {0}, tails[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t axis = axes.at ? nnport_axis(n, axes.at[i], rank_of(x)) : i;
        heads[axis] = pads.at[i];
        tails[axis] = pads.at[count + i];
    }
    const uint32_t mode = CHOICE(op, "mode", "constant", "reflect", "edge", "wrap");
    if (mode != PAD_CONSTANT) {
        for (uint32_t i = 0; i < rank_of(x); i++)
            x = pad_with_own(n, x, i, heads[i], tails[i], mode);
        return x;
    }
    if (has_attribute(op, "value"))
        filler = nnport_literal(n, x, nnport_float_attribute(op, "value", 0));
    return nnport_padded(n, x, heads, tails, filler && !is_empty(filler) ? filler : NULL);
}

static value *centre_crop_or_pad(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list sizes = nnport_int_parameter(n, op, 1, "shape"),
                   axes = nnport_int_attributes(op, "axes");
    nnport_expect_count(n, sizes, axes.at ? axes.count : rank_of(x), "shape");
    for (uint32_t i = 0; i < sizes.count; i++) {
        const uint32_t axis = nnport_axis(n, axes.at ? axes.at[i] : i, rank_of(x));
        const int64_t growth = (int64_t)nnport_size(n, sizes.at[i]) - x->shape.dim[axis];
        x = nnport_padded_along(n, x, axis, growth / 2, growth - growth / 2, NULL);
    }
    return x;
}

/* ---- Blocks of an image. ---- */

static value *depth_to_space(net *n, site *op) {
    value *x = input(n, op, 0);
    expect_rank(n, x, 4, "the input");
    const uint32_t *dim = x->shape.dim, block = nnport_size_attribute(op, "blocksize");
    const uint32_t depth = dim[1] / block / block;
    const nnport_shape shape = SHAPE(dim[0], depth, nnport_size(n, (int64_t)dim[2] * block),
                                     nnport_size(n, (int64_t)dim[3] * block));
    if (CHOICE(op, "mode", "DCR", "CRD"))
        x = PERMUTED(n, nnport_reshaped(n, x, SHAPE(dim[0], depth, block, block, dim[2], dim[3])),
                     0, 1, 4, 2, 5, 3);
    else
        x = PERMUTED(n, nnport_reshaped(n, x, SHAPE(dim[0], block, block, depth, dim[2], dim[3])),
                     0, 3, 4, 1, 5, 2);
    return nnport_reshaped(n, x, shape);
}

static value *space_to_depth(net *n, site *op) {
    value *x = input(n, op, 0);
    expect_rank(n, x, 4, "the input");
    const uint32_t *dim = x->shape.dim, block = nnport_size_attribute(op, "blocksize");
    const uint32_t height = dim[2] / block, width = dim[3] / block;
    value *y = nnport_reshaped(n, x, SHAPE(dim[0], dim[1], height, block, width, block));
    y = CHOICE(op, "mode", "DCR", "CRD") ? PERMUTED(n, y, 0, 1, 3, 5, 2, 4)
                                         : PERMUTED(n, y, 0, 3, 5, 1, 2, 4);
    return nnport_reshaped(n, y, SHAPE(dim[0], span_of(n, y, 1, 4), height, width));
}

static value *dropout(net *n, site *op) {
    value *x = input(n, op, 0);
    const value *ratio = optional_input(op, 1), *training = optional_input(op, 2);
    if (training && nnport_number_at(n, training, 0, "training_mode") != 0 &&
        (!ratio || nnport_number_at(n, ratio, 0, "ratio") != 0))
        REFUSE(n->scope, "training is not supported");
    if (wants_output(op, 1))
        op->results[1] = full(n, op->source->opset < 10 ? x : OF_TYPE(B8), x->shape, 1);
    return x;
}

const operator_row nnport_onnx_movement[] = {
    {"Identity", NULL, 1},
    {"Dropout", dropout, 3, 0, "ratio seed is_test"},
    {"Shape", shape_of, 1, READS_NO_ELEMENTS | UNPACKS, "start end"},
    {"Size", size_of, 1, READS_NO_ELEMENTS | UNPACKS},
    {"Reshape", reshape, 2, PICKS, "shape allowzero"},
    {"Flatten", flatten, 1, PICKS, "axis"},
    {"Squeeze", squeeze, 2, PICKS, "axes"},
    {"Unsqueeze", unsqueeze, 2, PICKS, "axes"},
    {"Transpose", transpose, 1, PICKS, "perm"},
    {"Concat", concatenate, ANY_NUMBER, HAS_8_BIT_FORM, "axis"},
    {"Split", split, 2, PICKS, "axis split num_outputs"},
    {"Slice", slice, 5, PICKS, "starts ends axes"},
    {"Expand", expand, 2},
    {"Tile", tile, 2},
    {"Pad", pad, 4, 0, "mode pads value"},
    {"CenterCropPad", centre_crop_or_pad, 2, 0, "axes"},
    {"DepthToSpace", depth_to_space, 1, PICKS, "blocksize mode"},
    {"SpaceToDepth", space_to_depth, 1, PICKS, "blocksize mode"},
    {0},
};
