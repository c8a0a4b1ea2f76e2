/* Pools and resizes, and the layout of images. Kernels know only NHWC: a run of NCHW operations is
 * transposed at its two ends. */
#include "lower/lower.h"

static view channels_last(view nchw) { return permuted(nchw, LIST(0, 2, 3, 1)); }

view nnport_cl_image_input(builder *b, bool nchw) {
    if (!nchw) return input(b, 0);
    view x = channels_last(input(b, 0));
    uint32_t *known = &b->bindings[input_index(b, 0)].channels_last;
    x.buffer = *known = *known ? *known : nnport_cl_dense(b, x).buffer;
    return reshaped(x, x.rank, x.size);
}

view nnport_cl_image_output(builder *b, bool nchw) {
    return nchw ? nnport_cl_temporary(b, channels_last(output(b, 0))) : output(b, 0);
}

void nnport_cl_finish_image(builder *b, bool nchw, view y) {
    if (!nchw) return;
    nnport_cl_copy(b, output(b, 0), permuted(y, LIST(0, 3, 1, 2)));
    b->bindings[output_index(b, 0)].channels_last = y.buffer;
}

static window window_over(const view *x, const view *y) {
    return (window){.items = span(y, 0, 3) * divide_up(y->size[3], 4),
                    .channels = y->size[3],
                    .down = {x->size[1], y->size[1]},
                    .across = {x->size[2], y->size[2]}};
}

static void pool(builder *b) {
    const bool nchw = int_input(b, 10);
    const view x = nnport_cl_image_input(b, nchw), y = nnport_cl_image_output(b, nchw);
    window w = window_over(&x, &y);
    w.operation = b->variant;
    w.clamp = bounds_of(int_input(b, 9));
    w.across.head = int_input(b, 1);
    w.across.stride = int_input(b, 5);
    w.across.taps = int_input(b, 7);
    w.down.head = int_input(b, 3);
    w.down.stride = int_input(b, 6);
    w.down.taps = int_input(b, 8);
    nnport_cl_check_reach(b, w.down, w.across);
    nnport_cl_emit(b, KERNEL_pool, w.items, PORT_LIST(y, x))->window = w;
    nnport_cl_finish_image(b, nchw, y);
}

void nnport_cl_check_reach(builder *b, sweep down, sweep across) {
    for (int i = 0; i < 2; i++) {
        const sweep s = i ? across : down;
        if ((s.outputs - 1.0) * s.stride + s.taps * fmax(s.dilation, 1) + s.head > INT32_MAX)
            nnport_cl_refuse(b, "its window reaches past position 2^31");
    }
}

static float ratio_of(sweep s, bool align_corners) {
    return align_corners && s.outputs > 1 ? (float)(s.size - 1) / (float)(s.outputs - 1)
                                          : (float)s.size / (float)s.outputs;
}

static void resize(builder *b) {
    const bool nchw = int_input(b, 3);
    const view x = nnport_cl_image_input(b, nchw), y = nnport_cl_image_output(b, nchw);
    window w = window_over(&x, &y);
    w.nearest = code_of(b) == ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR;
    w.align_corners = int_input(b, 4);
    w.half_pixel = int_input(b, 5);
    w.down_ratio = ratio_of(w.down, w.align_corners);
    w.across_ratio = ratio_of(w.across, w.align_corners);
    nnport_cl_emit(b, KERNEL_resize, w.items, PORT_LIST(y, x))->window = w;
    nnport_cl_finish_image(b, nchw, y);
}

const rule nnport_cl_window_rules[] = {
    RULE(AVERAGE_POOL_2D, REALS, pool, MEAN),        RULE(MAX_POOL_2D, REALS, pool, MAXIMUM),
    RULE(L2_POOL_2D, REALS, pool, ROOT_MEAN_SQUARE), RULE(RESIZE_BILINEAR, REALS, resize),
    RULE(RESIZE_NEAREST_NEIGHBOR, REALS, resize),    {0},
};
