/* Operations that move elements without changing them. Most only make another view. */
#include "base/half.h"
#include "drivers/cpu/lower/lower.h"
#include "ops/families/generate.h"
#include "ops/families/join.h"
#include "ops/families/pad.h"
#include "ops/families/reorder.h"
#include "ops/families/slice.h"
#include "ops/families/space.h"

static void reshape(const op *o) { nnport_set_output(o, OUTPUT, nnport_input(o, INPUT)); }

static void transpose(const op *o) {
    const view x = nnport_input(o, INPUT);
    order permutation = PLAIN_ORDER;
    for (uint32_t i = 0; i < x.shape.rank; i++)
        permutation.dim[i] = (uint8_t)(has_input(o, TRANSPOSE_PERMUTATION)
                                           ? axis_at(o, TRANSPOSE_PERMUTATION, i, x.shape.rank)
                                           : x.shape.rank - 1 - i);
    nnport_set_output(o, OUTPUT, nnport_permute(x, permutation));
}

static void reverse(const op *o) {
    const view x = nnport_input(o, INPUT);
    const uint32_t d = axis_at(o, REVERSE_AXIS, 0, x.shape.rank);
    nnport_set_output(o, OUTPUT, nnport_view_slice(x, d, x.shape.dim[d] - 1, x.shape.dim[d], -1));
}

static void slice(const op *o) {
    view x = nnport_input(o, INPUT);
    for (uint32_t d = 0; d < x.shape.rank; d++)
        x = nnport_view_slice(x, d, nnport_int_at(o, SLICE_BEGIN, d),
                              out_operand(o, OUTPUT)->shape.dim[d], 1);
    nnport_set_output(o, OUTPUT, x);
}

static void strided_slice(const op *o) {
    view x = nnport_input(o, INPUT);
    for (uint32_t d = 0, kept = 0; d < x.shape.rank; d++) {
        const int64_t size = x.shape.dim[d], step = nnport_int_at(o, STRIDED_STRIDES, d),
                      begin = nnport_int_at(o, STRIDED_BEGIN, d);
        const int64_t first = int_param(o, STRIDED_BEGIN_MASK) >> d & 1 ? (step > 0 ? 0 : size - 1)
                              : begin < 0                               ? begin + size
                                                                        : begin;
        x = nnport_view_slice(x, d, clamp_i64(first, 0, size - 1),
                              int_param(o, STRIDED_SHRINK_MASK) >> d & 1
                                  ? 1
                                  : out_operand(o, OUTPUT)->shape.dim[kept++],
                              step);
    }
    nnport_set_output(o, OUTPUT, x);
}

static void split(const op *o) {
    const view x = nnport_input(o, INPUT);
    const uint32_t d = axis_at(o, SPLIT_AXIS, 0, x.shape.rank),
                   size = x.shape.dim[d] / o->operation->output_count;
    for (uint32_t i = 0; i < o->operation->output_count; i++)
        nnport_set_output(o, i, nnport_view_slice(x, d, (size_t)i * size, size, 1));
}

/* As [before][dimension d][after]. */
static view around(program *p, view x, uint32_t d) {
    return nnport_view_reshape(p, x,
                               SHAPE(shape_span(&x.shape, 0, d), x.shape.dim[d],
                                     shape_span(&x.shape, d + 1, x.shape.rank)));
}

static void tile(const op *o) {
    view x = nnport_input(o, INPUT);
    for (uint32_t d = x.shape.rank; d--;) {
        nnport_shape shape = x.shape;
        if ((shape.dim[d] = out_operand(o, OUTPUT)->shape.dim[d]) == x.shape.dim[d]) continue;
        const uint32_t outer = shape_span(&shape, 0, d),
                       inner = shape_span(&x.shape, d, shape.rank);
        const view once = nnport_view_reshape(o->p, x, SHAPE(outer, 1, inner));
        x = nnport_view_reshape(
            o->p, nnport_stretch(once, &SHAPE(outer, shape.dim[d] / x.shape.dim[d], inner)), shape);
    }
    nnport_set_output(o, OUTPUT, x);
}

static void channel_shuffle(const op *o) {
    view x = nnport_input(o, INPUT);
    x = around(o->p, x, axis_at(o, SHUFFLE_AXIS, 0, x.shape.rank));
    const uint32_t *dim = x.shape.dim, groups = int_param(o, SHUFFLE_GROUPS);
    nnport_set_output(
        o, OUTPUT,
        nnport_permute(nnport_view_reshape(o->p, x, SHAPE(dim[0], groups, dim[1] / groups, dim[2])),
                       (order){{0, 2, 1, 3}}));
}

static const char *why_not_join(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    for (uint32_t i = 0; y->type == U16 && i + 1 < o->operation->input_count; i++)
        if (!same_quantisation(in_operand(o, i), y))
            return "it has no kernel that requantises this type";
    return NULL;
}

/* CONCATENATION has its axis last, and PACK first. */
static void join(const op *o) {
    program *p = o->p;
    const nnport_operand *y = out_operand(o, OUTPUT);
    const uint32_t packs = o->operation->code == ANEURALNETWORKS_PACK,
                   count = o->operation->input_count - 1;
    const uint32_t d = axis_at(o, packs ? PACK_AXIS : count, 0, y->shape.rank);
    view *parts = TEMPORARY(p, view, count);
    size_t used = 0;
    for (uint32_t i = packs; i < count + packs; i++) {
        if (!shape_count(&in_operand(o, i)->shape)) continue;
        const view x = nnport_requantised_input(o, i, y);
        nnport_shape slice_shape = y->shape;
        slice_shape.dim[d] = 1;
        parts[used++] = packs ? nnport_view_reshape(p, x, slice_shape) : x;
    }
    nnport_set_output(o, OUTPUT, nnport_view_join(p, parts, used, d));
}

/* What an input holds for a real zero. */
static uint64_t stored_zero(const nnport_operand *t) {
    return is_byte(t->type) || t->type == U16 ? (uint64_t)zero_of(t) : 0;
}

static void pad(const op *o) {
    const nnport_operand *t = in_operand(o, INPUT);
    uint64_t element = stored_zero(t);
    if (has_input(o, PAD_VALUE) && TYPE_BIT(t->type) & FLOATS)
        element = float_bits(nnport_float_param(o, PAD_VALUE));
    else if (has_input(o, PAD_VALUE))
        element = (uint64_t)nnport_int_at(o, PAD_VALUE, 0) + (is_signed_byte(t->type) ? 128 : 0);
    uint32_t before[NNPORT_MAX_RANK], after[NNPORT_MAX_RANK];
    for (size_t d = 0; d < t->shape.rank; d++) {
        before[d] = nnport_int_at(o, PAD_PADDINGS, 2 * d);
        after[d] = nnport_int_at(o, PAD_PADDINGS, 2 * d + 1);
    }
    nnport_set_output(o, OUTPUT, nnport_pad(o->p, nnport_input(o, INPUT), before, after, &element));
    if (element == stored_zero(t))
        o->bindings[nnport_outputs_of(o->graph, o->operation)[0]].padded = o->operation;
}

static void fill(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    uint64_t element = is_of(y, FLOATS) ? float_bits(nnport_float_param(o, FILL_VALUE))
                                        : (uint64_t)nnport_int_at(o, FILL_VALUE, 0);
    if (y->type == B8) element = element != 0;
    const view one = nnport_scalar(o->p, &element, y->type == F16 ? 4 : type_size(y->type));
    nnport_set_output(o, OUTPUT, nnport_stretch(one, &y->shape));
}

static void mirror_pad(const op *o) {
    view x = nnport_input(o, INPUT);
    for (size_t d = x.shape.rank; d--;) {
        const int64_t size = x.shape.dim[d], out = out_operand(o, OUTPUT)->shape.dim[d],
                      edge = int_param(o, MIRROR_MODE);
        if (out == size) continue;
        value *indices = nnport_new_constant(o->p, (size_t)out * sizeof(int32_t));
        for (int64_t i = 0, j = -nnport_int_at(o, PAD_PADDINGS, 2 * d); i < out; i++, j++)
            ((int32_t *)indices->data)[i] = (int32_t)(j < 0      ? -j - edge
                                                      : j < size ? j
                                                                 : 2 * size - 2 + edge - j);
        x = nnport_gather_along(
            o->p, x, d, nnport_view(indices, sizeof(int32_t), SHAPE(out), PLAIN_ORDER), NULL);
    }
    nnport_set_output(o, OUTPUT, x);
}

/* Each phase of the blocks is a slice of the image, with its own part of the padding. */
static view batch_padded_phases(const op *o, view x, const nnport_shape *shape,
                                const uint32_t block_size[2]) {
    program *p = o->p;
    const view y =
        nnport_view(nnport_new_value(p, shape_count(shape) * x.size), x.size, *shape, PLAIN_ORDER);
    const uint32_t phases = block_size[0] * block_size[1], batches = x.shape.dim[0];
    const uint64_t zero = stored_zero(in_operand(o, INPUT));
    node **pieces = TEMPORARY(p, node *, (size_t)phases * MAX_PAD_PIECES);
    size_t count = 0;
    for (uint32_t phase = 0; phase < phases; phase++) {
        view part = x;
        uint32_t before[4] = {0};
        for (uint32_t d = 1; d < 3; d++) {
            const size_t step = block_size[d - 1],
                         own = d == 1 ? phase / block_size[1] : phase % step;
            const size_t padding = nnport_int_at(o, SPACE_PADDINGS, 2 * d - 2);
            before[d] = div_up(padding - MIN(padding, own), step);
            const size_t first = MIN(before[d] * step + own - padding, x.shape.dim[d]);
            part = nnport_view_slice(part, d, first, div_up(x.shape.dim[d] - first, step),
                                     (ptrdiff_t)step);
        }
        const view to = nnport_view_slice(y, 0, (size_t)phase * batches, batches, 1);
        count += nnport_pad_pieces(p, to, part, before, &zero, PLAIN_ORDER, pieces + count);
    }
    nnport_add_pieces(p, pieces, count, y.value);
    return y;
}

/* Each of the four block rearrangements splits an NHWC image into six dimensions and
 * permutes them. */
static view rearranged(const op *o, view x, const nnport_shape *shape) {
    enum { MOST_PHASES = 16 };
    const uint32_t *in = x.shape.dim, *out = shape->dim, down = int_param(o, SPACE_BLOCK);
    const uint32_t across =
        in_operand(o, SPACE_BLOCK)->shape.rank ? nnport_int_at(o, SPACE_BLOCK, 1) : down;
    nnport_shape split = SHAPE(in[0], out[1], down, out[2], across, in[3]);
    order permutation = {{0, 1, 3, 2, 4, 5}};
    if (o->operation->code == ANEURALNETWORKS_DEPTH_TO_SPACE)
        split = SHAPE(in[0], in[1], in[2], down, across, out[3]);
    if (o->operation->code == ANEURALNETWORKS_BATCH_TO_SPACE_ND) {
        split = SHAPE(down, across, out[0], in[1], in[2], in[3]);
        permutation = (order){{2, 3, 0, 4, 1, 5}};
    }
    if (o->operation->code == ANEURALNETWORKS_SPACE_TO_BATCH_ND) {
        if (view_count(&x) < shape_count(shape) && (uint64_t)down * across <= MOST_PHASES)
            return batch_padded_phases(o, x, shape, (uint32_t[]){down, across});
        uint32_t before[4] = {0}, after[4] = {0};
        for (size_t d = 0; d < 2; d++) {
            before[1 + d] = nnport_int_at(o, SPACE_PADDINGS, 2 * d);
            after[1 + d] = nnport_int_at(o, SPACE_PADDINGS, 2 * d + 1);
        }
        x = nnport_pad(o->p, x, before, after, &(uint64_t){stored_zero(in_operand(o, INPUT))});
        permutation = (order){{2, 4, 0, 1, 3, 5}};
    }
    const view blocks = nnport_permute(nnport_view_reshape(o->p, x, split), permutation);
    return nnport_view_reshape(o->p, blocks, *shape);
}

static void rearrange(const op *o) {
    const bool nchw = int_param(o, o->operation->input_count - 1);
    const order layout = nchw ? (order){{0, 2, 3, 1}} : PLAIN_ORDER;
    const view like = nnport_permute((view){.shape = out_operand(o, OUTPUT)->shape}, layout);
    const view y = rearranged(o, nnport_permute(nnport_input(o, INPUT), layout), &like.shape);
    nnport_set_output(o, OUTPUT, nchw ? nnport_permute(y, (order){{0, 3, 1, 2}}) : y);
}

const rule nnport_movement_rules[] = {
    {ANEURALNETWORKS_RESHAPE, ANYTHING, reshape},
    {ANEURALNETWORKS_SQUEEZE, ANYTHING, reshape},
    {ANEURALNETWORKS_EXPAND_DIMS, ANYTHING, reshape},
    {ANEURALNETWORKS_TRANSPOSE, ANYTHING, transpose},
    {ANEURALNETWORKS_REVERSE, ANYTHING, reverse},
    {ANEURALNETWORKS_SLICE, ANYTHING, slice},
    {ANEURALNETWORKS_STRIDED_SLICE, ANYTHING, strided_slice},
    {ANEURALNETWORKS_SPLIT, ANYTHING, split},
    {ANEURALNETWORKS_TILE, ANYTHING, tile},
    {ANEURALNETWORKS_CHANNEL_SHUFFLE, ANYTHING, channel_shuffle},
    {ANEURALNETWORKS_CONCATENATION, ANYTHING, join, .why_not = why_not_join},
    {ANEURALNETWORKS_PACK, ANYTHING, join},
    {ANEURALNETWORKS_PAD, ANYTHING, pad},
    {ANEURALNETWORKS_PAD_V2, ANYTHING, pad},
    {ANEURALNETWORKS_MIRROR_PAD, ANYTHING, mirror_pad},
    {ANEURALNETWORKS_FILL, FLOATS | INTEGERS | TYPE_BIT(B8), fill},
    {ANEURALNETWORKS_SPACE_TO_DEPTH, ANYTHING, rearrange},
    {ANEURALNETWORKS_DEPTH_TO_SPACE, ANYTHING, rearrange},
    {ANEURALNETWORKS_SPACE_TO_BATCH_ND, ANYTHING, rearrange},
    {ANEURALNETWORKS_BATCH_TO_SPACE_ND, ANYTHING, rearrange},
    {0},
};
