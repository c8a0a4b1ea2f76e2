#include "drivers/cpu/lower/window.h"

static const order channels_last = {{0, 2, 3, 1}}, channels_first = {{0, 3, 1, 2}};

view nnport_image_operand(const op *o, uint32_t operand, bool nchw) {
    const order layout = nchw ? channels_last : PLAIN_ORDER;
    return nnport_permute(nnport_arranged_operand(o, operand, layout), layout);
}

void nnport_set_image(const op *o, view y, bool nchw) {
    nnport_set_output(o, OUTPUT, nchw ? nnport_permute(y, channels_first) : y);
}

void nnport_read_axes(const op *o, uint32_t first, bool nchw, window *w) {
    enum { LEFT, RIGHT, TOP, BOTTOM, STRIDE_WIDTH, STRIDE_HEIGHT };
    const uint32_t *x = in_operand(o, INPUT)->shape.dim, *y = out_operand(o, OUTPUT)->shape.dim;
    const uint32_t height = 1 + nchw, width = 2 + nchw, channel = nchw ? 1 : 3;
    w->batches = x[0];
    w->channels = x[channel];
    w->out_channels = y[channel];
    w->y = (axis){x[height], y[height], .stride = int_param(o, first + STRIDE_HEIGHT),
                  .dilation = 1, .before = int_param(o, first + TOP)};
    w->x = (axis){x[width], y[width], .stride = int_param(o, first + STRIDE_WIDTH), .dilation = 1,
                  .before = int_param(o, first + LEFT)};
}

/* The axis as it slides over what a PAD was given, along that one's dimension `dim`. */
static axis unpadded(axis a, const op *pad, uint32_t dim) {
    enum { PADDED, PADDINGS };
    a.size = in_operand(pad, PADDED)->shape.dim[dim];
    a.before += nnport_int_at(pad, PADDINGS, 2 * dim);
    return a;
}

uint32_t nnport_unpadded_input(const op *o, bool nchw, window *w) {
    op pad = *o;
    pad.operation = o->bindings[in_index(o, INPUT)].padded;
    if (!pad.operation) return in_index(o, INPUT);
    const nnport_shape *x = &in_operand(&pad, INPUT)->shape;
    const axis down = unpadded(w->y, &pad, 1 + nchw), across = unpadded(w->x, &pad, 2 + nchw);
    if (x->dim[0] != w->batches || x->dim[nchw ? 1 : 3] != w->channels || !shape_count(x) ||
        !meets_input(&down) || !meets_input(&across))
        return in_index(o, INPUT);
    w->y = down;
    w->x = across;
    return in_index(&pad, INPUT);
}

/* A lone window has no stride, and a lone tap no dilation; huge ones would only swell
 * what is staged. */
static void drop_idle_steps(axis *a) {
    if (a->out == 1) a->stride = 1;
    if (a->kernel == 1) a->dilation = 1;
}

node *nnport_window_node(program *p, const node_kind *kind, window w, limits l, view x) {
    drop_idle_steps(&w.y);
    drop_idle_steps(&w.x);
    /* A convolution's work is divided by rows, so a single row is stood on end. */
    const bool one_row = w.y.size == 1 && w.y.out == 1 && w.y.kernel == 1 && !w.y.before;
    if (kind == &nnport_conv_kind && one_row) {
        const axis row = w.x;
        w.x = w.y;
        w.y = row;
    }
    node *n = nnport_new_node(p, kind, x.value, out_pixels(&w) * w.out_channels * x.size);
    n->window = w;
    n->element_size = x.size;
    n->epilogue.limits = l;
    return n;
}
