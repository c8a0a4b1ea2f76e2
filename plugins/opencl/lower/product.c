/* Convolutions and matrix products. */
#include "lower/lower.h"

/* What product.cl needs for wide tiles: two of 16 by 68 sums. */
enum { WIDE_LOCAL_BYTES = 2 * 16 * 68 * 4 };

static size_t tile_count(const builder *b, const product *p, int slices, uint32_t variant) {
    const int tile = b->plan->side * span_of(variant);
    return (size_t)slices * divide_up(p->rows, tile) * divide_up(p->columns, tile);
}

/* Wide tiles load half as much per product. They are chosen if they still occupy the device, and
 * are nearly as full. */
static bool suits_wide_tiles(const builder *b, const product *p, int slices) {
    const size_t wide = tile_count(b, p, slices, WIDE_TILES), narrow = tile_count(b, p, slices, 0);
    return nnport_cl.local_bytes >= WIDE_LOCAL_BYTES &&
           wide >= 4 * (size_t)nnport_cl.compute_units && 3 * wide <= narrow;
}

/* `ports` runs up to the bias. */
static void emit_product(builder *b, kernel_id kernel, const product *p, int slices,
                         const view ports[SCALES]) {
    uint32_t variant = variant_for(ports[INPUT].format.type, ports[WEIGHTS].format.type);
    size_t items;
    if (kernel == KERNEL_depthwise) {
        items = (size_t)(p->rows / p->across.outputs) *
                divide_up(p->across.outputs, DEPTHWISE_COLUMNS) * divide_up(p->columns, 4);
    } else if (p->rows <= 4 && p->depth >= 2 * group_size(b) &&
               count_of(&ports[Y]) <= MOST_ELEMENTS / group_size(b)) {
        kernel = KERNEL_dots;
        items = (size_t)count_of(&ports[Y]) * group_size(b);
    } else {
        if (suits_wide_tiles(b, p, slices)) variant |= WIDE_TILES;
        items = tile_count(b, p, slices, variant) * group_size(b);
    }
    step *s = nnport_cl_emit(
        b, kernel, items,
        PORT_LIST(ports[Y], ports[INPUT], ports[WEIGHTS], ports[BIAS], nnport_cl_scales(b, 1)));
    s->variant = variant;
    s->product = *p;
    s->multiplies = (uint64_t)count_of(&ports[p->transposed ? INPUT : Y]) * p->depth;
    if (p->transposed && p->tap_depth) s->multiplies = s->multiplies / p->tap_depth * p->columns;
}

/* Looks through a PAD of the height and the width: taps outside the input read a real
 * zero anyway. */
static view unpadded(const builder *b, view x, product *p) {
    const nnport_operation *origin = b->bindings[input_index(b, 0)].origin;
    if (!origin || origin->code != ANEURALNETWORKS_PAD) return x;
    const uint32_t *operands = nnport_inputs_of(b->graph, origin);
    const view inner = nnport_cl_operand(b, operands[0]);
    if (inner.size[0] != x.size[0] || inner.size[3] != x.size[3] ||
        p->down.head > MOST_ELEMENTS / 2 || p->across.head > MOST_ELEMENTS / 2)
        return x;
    p->down.size = inner.size[1];
    p->down.head += (int)nnport_cl_integer(b, operands[1], 2);
    p->across.size = inner.size[2];
    p->across.head += (int)nnport_cl_integer(b, operands[1], 4);
    return inner;
}

/* All four start with x, w, bias, four paddings and two strides. The depthwise and grouped ones
 * then have a count. Activation and layout follow, and dilations where there are any. */
static void convolve(builder *b) {
    const bool depthwise = code_of(b) == ANEURALNETWORKS_DEPTHWISE_CONV_2D,
               grouped = code_of(b) == ANEURALNETWORKS_GROUPED_CONV_2D;
    const uint32_t tail = depthwise || grouped ? 10 : 9;
    const bool nchw = int_input(b, tail + 1), dilated = tail + 2 < b->operation->input_count;
    const view w = input(b, 1), y = nnport_cl_image_output(b, nchw);
    view x = nnport_cl_image_input(b, nchw);
    const int groups = grouped ? int_input(b, 9) : 1, columns = y.size[3] / groups;
    const int tap_depth = depthwise ? 1 : w.size[3], depth = w.size[1] * w.size[2] * tap_depth;
    product p = {
        .down = {x.size[1], y.size[1], w.size[1], int_input(b, 5), int_input(b, 8),
                 dilated ? int_input(b, tail + 3) : 1},
        .across = {x.size[2], y.size[2], w.size[2], int_input(b, 3), int_input(b, 7),
                   dilated ? int_input(b, tail + 2) : 1},
        .transposed = code_of(b) == ANEURALNETWORKS_TRANSPOSE_CONV_2D,
        .rows = span(&y, 0, 3),
        .columns = columns,
        .depth = depth,
        .tap_depth = tap_depth,
        .pixel_step = x.size[3],
        .row_step = y.size[3],
        .input_slice = tap_depth,
        .weights_slice = columns * depth,
        .output_slice = columns,
        .channel_slice = columns,
        .clamp = bounds_of(int_input(b, tail)),
    };
    if (!nchw && !p.transposed) x = unpadded(b, x, &p);
    if (!p.transposed) nnport_cl_check_reach(b, p.down, p.across);
    if (depthwise) /* a multiplier repeats each channel */
        x = nnport_cl_dense(
            b, stretched(reshaped(x, LIST(count_of(&x), 1)), LIST(count_of(&x), int_input(b, 9))));
    emit_product(b, depthwise ? KERNEL_depthwise : KERNEL_tiles, &p, groups,
                 (const view[]){y, x, w, input(b, 2)});
    nnport_cl_finish_image(b, nchw, y);
}

/* A product of plain matrices: each row is an image of one pixel. */
static product matrices(int rows, int columns, int depth) {
    const sweep point = {.size = 1, .outputs = 1, .taps = 1, .stride = 1, .dilation = 1};
    return (product){point,
                     point,
                     .rows = rows,
                     .columns = columns,
                     .depth = depth,
                     .tap_depth = depth,
                     .pixel_step = depth,
                     .row_step = columns,
                     .clamp = bounds_of(0)};
}

static void fully_connected(builder *b) {
    const view w = input(b, 1), y = output(b, 0);
    product p = matrices(count_of(&y) / w.size[0], w.size[0], w.size[1]);
    p.clamp = bounds_of(int_input(b, 3));
    emit_product(b, KERNEL_tiles, &p, 1, (const view[]){y, input(b, 0), w, input(b, 2)});
}

/* Input i with the depth last, as one matrix, or else as one for each of the output's. */
static view factor(builder *b, uint32_t i, bool swapped, int *slice_step) {
    view x = input(b, i), y = output(b, 0);
    int order[MAX_LOOPS] = {0};
    for (int d = 0; d < x.rank; d++) order[d] = swapped && d >= x.rank - 2 ? 2 * x.rank - 3 - d : d;
    x = permuted(x, x.rank, order);
    const bool single = span(&x, 0, x.rank - 2) == 1;
    *slice_step = single ? 0 : span(&x, x.rank - 2, x.rank);
    y.size[y.rank - 2] = x.size[x.rank - 2];
    y.size[y.rank - 1] = x.size[x.rank - 1];
    return nnport_cl_dense(b, single ? x : stretched(x, y.rank, y.size));
}

static void batch_matmul(builder *b) {
    int input_slice, weights_slice;
    const view y = output(b, 0), x = factor(b, 0, int_input(b, 2), &input_slice);
    const view w = factor(b, 1, !int_input(b, 3), &weights_slice);
    /* With one matrix of weights, the batch is just more rows. */
    const int batch_rank = weights_slice ? y.rank - 2 : 0;
    product p = matrices(span(&y, batch_rank, y.rank - 1), y.size[y.rank - 1], x.size[x.rank - 1]);
    p.input_slice = input_slice;
    p.weights_slice = weights_slice;
    p.output_slice = p.rows * p.columns;
    emit_product(b, KERNEL_tiles, &p, span(&y, 0, batch_rank), (const view[]){y, x, w, {0}});
}

const rule nnport_cl_product_rules[] = {
    RULE(CONV_2D, REALS, convolve),
    RULE(DEPTHWISE_CONV_2D, REALS, convolve),
    RULE(GROUPED_CONV_2D, REALS, convolve),
    RULE(TRANSPOSE_CONV_2D, REALS, convolve),
    RULE(FULLY_CONNECTED, REALS, fully_connected),
    RULE(BATCH_MATMUL, REALS, batch_matmul),
    {0},
};
