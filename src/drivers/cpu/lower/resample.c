/* Pools and resizes. */
#include "drivers/cpu/lower/window.h"
#include "ops/families/pool.h"
#include "ops/families/resize.h"

/* Whether a PAD's zeros can never be a window's maximum, because its input came through a ReLU. */
static bool pads_below_input(const op *o) {
    op pad = *o;
    if (!(pad.operation = o->bindings[in_index(o, INPUT)].padded)) return false;
    const node *n = nnport_input(&pad, INPUT).value->producer;
    const float zero =
        is_byte(in_operand(o, INPUT)->type) ? (float)zero_of(in_operand(o, INPUT)) : 0;
    return n && n->kind == &nnport_conv_kind && n->epilogue.limits.lo >= zero;
}

static view add_pool(program *p, window w, fold_kind kind, limits l, view x) {
    node *n = nnport_window_node(p, &nnport_pooling_kind, w, l, x);
    n->pool = kind;
    return add_window(p, n, &w);
}

/* Down the columns, with each row taken as one pixel, whose channels fill the vectors. */
static view pool_columns(program *p, axis y, fold_kind kind, limits l, view x) {
    const uint32_t *dim = x.shape.dim, channels = dim[2] * dim[3];
    const window w = {dim[0], channels, channels, y, pointwise_axis(1)};
    const view pooled = add_pool(p, w, kind, l, nnport_arrange(p, x, PLAIN_ORDER));
    return nnport_view_reshape(p, pooled, SHAPE(dim[0], y.out, dim[2], dim[3]));
}

static bool has_few_channels(const program *p, const window *w, size_t size) {
    return w->channels * size <= p->k->lanes * sizeof(float) / 4;
}

/* Along the rows and then down the columns. That takes fewer taps, and keeps each sum short. */
static view pool_in_two(program *p, window w, fold_kind kind, limits l, view x) {
    const order turned = {{0, 2, 1, 3}};
    const limits none = x.size == 1 ? (limits){0, UINT8_MAX} : NO_LIMITS;
    window across = w;
    across.y = pointwise_axis(w.y.size);
    if (has_few_channels(p, &w, x.size))
        x = nnport_permute(pool_columns(p, w.x, kind, none, nnport_permute(x, turned)), turned);
    else
        x = add_pool(p, across, kind, none, x);
    return pool_columns(p, w.y, kind, l, x);
}

/* Costs are in taps of one vector. */
static bool gains_in_two(const program *p, const window *w, size_t size) {
    enum { PASS_COST = 6, TURN_COST = 24 };
    const uint64_t vector = p->k->lanes * sizeof(float), bytes = w->channels * size;
    const uint64_t outputs = (uint64_t)w->y.out * w->x.out,
                   between = (uint64_t)w->y.size * w->x.out;
    const uint64_t down = MIN(w->y.kernel, w->y.size), along = MIN(w->x.kernel, w->x.size);
    const double direct = (double)outputs * (double)(down * along * div_up(bytes, vector));
    const double taps = (double)between * (double)(along + PASS_COST) + (double)(outputs * down);
    const double turning = has_few_channels(p, w, size) ? (double)between * TURN_COST : 0;
    const uint64_t taken = turning ? bytes : round_up(bytes, vector);
    return w->x.out <= w->x.size && w->y.size > 1 && (uint64_t)w->x.size * bytes <= LONGEST_SIDE &&
           (uint64_t)w->y.size * bytes <= LONGEST_SIDE &&
           (taps + turning) * (double)taken / (double)vector < 0.8 * direct;
}

enum { POOL_L2 = -1 };

static void pool(const op *o) {
    program *p = o->p;
    const bool nchw = int_param(o, POOL_NCHW), bytes = is_byte(in_operand(o, INPUT)->type),
               largest = o->variant == FOLD_MAX;
    limits activation = nnport_limits(out_operand(o, OUTPUT), int_param(o, POOL_ACTIVATION));
    activation.zero = origin_of(in_operand(o, INPUT)); /* it averages what is stored */
    window w;
    nnport_read_axes(o, POOL_PAD_LEFT, nchw, &w);
    w.x.kernel = int_param(o, POOL_FILTER_WIDTH);
    w.y.kernel = int_param(o, POOL_FILTER_HEIGHT);
    const uint64_t area = (uint64_t)MIN(w.y.kernel, w.y.size) * MIN(w.x.kernel, w.x.size);
    const uint64_t row_averages = in_pixels(&w) / w.x.size * w.channels * w.x.out;
    if (has_long_side(&w) ||
        (!largest && area > LONGEST_SUM && nnport_out_of_proportion(o, row_averages))) {
        nnport_hand_over(o);
        return;
    }
    view x = nnport_image_operand(o,
                                  largest && pads_below_input(o)
                                      ? nnport_unpadded_input(o, nchw, &w)
                                      : in_index(o, INPUT),
                                  nchw),
         y;
    const bool quantised = bytes && (largest || area <= MAX_BYTES_SUMMED);
    const fold_kind kind = largest     ? (bytes ? FOLD_MAX_Q8 : FOLD_MAX)
                           : quantised ? FOLD_MEAN_Q8
                                       : FOLD_SUM;

    const bool widened = bytes && !quantised;
    if (widened) x = nnport_apply_map(p, x, (map){MAP_DEQUANTISE, 1, {.zero = activation.zero}});
    if (o->variant == POOL_L2) x = float_pair(p, x, PAIR_MUL, x);
    const limits l = widened || o->variant == POOL_L2 ? NO_LIMITS : activation;
    if (w.y.out * w.x.out == 1 && w.y.kernel - w.y.before >= w.y.size &&
        w.x.kernel - w.x.before >= w.x.size)
        y = nnport_apply_fold(
            p, x, 1 << 1 | 1 << 2, kind,
            (fold_job){.scale = 1 / ((float)w.y.size * (float)w.x.size), .limits = l});
    else if ((kind == FOLD_SUM && area > LONGEST_SUM) ||
             (kind != FOLD_MEAN_Q8 && gains_in_two(p, &w, x.size)))
        y = pool_in_two(p, w, kind, l, x);
    else
        y = add_pool(p, w, kind, l, x);
    if (o->variant == POOL_L2)
        y = nnport_apply_map(p, float_map(p, MAP_SQRT, y), (map){MAP_CLAMP, .limits = activation});
    if (widened) y = nnport_apply_map(p, y, (map){MAP_QUANTISE, 1, activation});
    nnport_set_image(o, y, nchw);
}

/* Where output i of a resize falls in the input, before any rounding. */
static float position(const op *o, uint32_t size, uint32_t out, uint32_t i) {
    const float ratio = int_param(o, RESIZE_ALIGN_CORNERS) && out > 1
                            ? (float)(size - 1) / (float)(out - 1)
                            : (float)size / (float)out;
    return ((float)i + (int_param(o, RESIZE_HALF_PIXEL_CENTRES) ? 0.5f : 0)) * ratio;
}

static const blend *blends(const op *o, uint32_t size, uint32_t out, uint32_t step) {
    blend *b = NEW(o->p, blend, out);
    for (uint32_t i = 0; i < out; i++) {
        const float at = fmaxf(
            position(o, size, out, i) - (int_param(o, RESIZE_HALF_PIXEL_CENTRES) ? 0.5f : 0), 0);
        const uint32_t left = MIN((uint32_t)at, size - 1), right = MIN(left + 1, size - 1);
        /* A lone pixel is taken as two halves of itself: a weight of 0 would make NaN
         * of an infinity. */
        const bool lone = left == right || at == (float)left;
        b[i] = lone ? (blend){left * step, left * step, 0.5f}
                    : (blend){left * step, right * step, at - (float)left};
    }
    return b;
}

static void resize_bilinear(const op *o) {
    program *p = o->p;
    const bool nchw = int_param(o, RESIZE_NCHW), bytes = is_byte(in_operand(o, INPUT)->type);
    view x = nnport_image_operand(o, in_index(o, INPUT), nchw);
    if (bytes) x = nnport_apply_map(p, x, (map){MAP_DEQUANTISE, 1});
    const uint32_t *dim = x.shape.dim, width = int_param(o, RESIZE_WIDTH),
                   height = int_param(o, RESIZE_HEIGHT);
    const nnport_shape shape = SHAPE(dim[0], height, width, dim[3]);
    node *n = nnport_new_node(p, &nnport_resize_kind, x.value, shape_count(&shape) * sizeof(float));
    n->resize = (resize){dim[0],
                         dim[1],
                         dim[2],
                         height,
                         width,
                         dim[3],
                         blends(o, dim[1], height, 1),
                         blends(o, dim[2], width, dim[3])};
    const view y = nnport_view(nnport_add_node(p, n), sizeof(float), shape, PLAIN_ORDER);
    nnport_set_image(o, bytes ? nnport_apply_map(p, y, (map){MAP_QUANTISE, 1, {0, UINT8_MAX}}) : y,
                     nchw);
}

static uint32_t nearest(const op *o, uint32_t size, uint32_t out, uint32_t i) {
    const float at = position(o, size, out, i);
    return (uint32_t)MIN((uint64_t)(int_param(o, RESIZE_ALIGN_CORNERS) ? roundf(at) : at),
                         size - 1);
}

static bool repeats_evenly(const op *o, uint32_t size, uint32_t out) {
    bool evenly = out % size == 0;
    for (uint32_t i = 0; evenly && i < out; i++)
        evenly = nearest(o, size, out, i) == i / (out / size);
    return evenly;
}

static void resize_nearest(const op *o) {
    const bool nchw = int_param(o, RESIZE_NCHW);
    view x = nnport_image_operand(o, in_index(o, INPUT), nchw);
    const uint32_t *in = x.shape.dim, width = int_param(o, RESIZE_WIDTH),
                   height = int_param(o, RESIZE_HEIGHT);
    if (repeats_evenly(o, in[1], height) && repeats_evenly(o, in[2], width)) {
        const view once = nnport_view_reshape(o->p, x, SHAPE(in[0], in[1], 1, in[2], 1, in[3]));
        const view repeated =
            nnport_stretch(once, &SHAPE(in[0], in[1], height / in[1], in[2], width / in[2], in[3]));
        nnport_set_image(o, nnport_view_reshape(o->p, repeated, SHAPE(in[0], height, width, in[3])),
                         nchw);
        return;
    }
    /* Rows go first if they get fewer, so that what lies between is no larger than the
     * input or the output. */
    const bool rows_first = height < in[1];
    for (uint32_t turn = 0; turn < 2; turn++) {
        const uint32_t d = rows_first ? 1 + turn : 2 - turn, size = x.shape.dim[d],
                       out = d == 1 ? height : width;
        value *indices = nnport_new_constant(o->p, out * sizeof(uint32_t));
        for (uint32_t i = 0; i < out; i++)
            ((uint32_t *)indices->data)[i] = nearest(o, size, out, i);
        x = nnport_gather_along(
            o->p, x, d, nnport_view(indices, sizeof(uint32_t), SHAPE(out), PLAIN_ORDER), NULL);
    }
    nnport_set_image(o, x, nchw);
}

const rule nnport_resample_rules[] = {
    {ANEURALNETWORKS_AVERAGE_POOL_2D, NUMBERS, pool, FOLD_SUM},
    {ANEURALNETWORKS_MAX_POOL_2D, NUMBERS, pool, FOLD_MAX},
    {ANEURALNETWORKS_L2_POOL_2D, FLOATS, pool, POOL_L2},
    {ANEURALNETWORKS_RESIZE_BILINEAR, NUMBERS, resize_bilinear},
    {ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, NUMBERS, resize_nearest},
    {0},
};
