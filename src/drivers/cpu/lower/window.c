#include "drivers/cpu/lower/window.h"

static const order channels_last = {{0, 2, 3, 1}}, channels_first = {{0, 3, 1, 2}};

view nnport_image_operand(const op *o, uint32_t operand, bool nchw) {
    const order layout = nchw ? channels_last : PLAIN_ORDER;
    return nnport_permute(nnport_arranged_operand(o, operand, layout), layout);
}

void nnport_set_image(const op *o, view y, bool nchw) {
    nnport_set_output(o, 0, nchw ? nnport_permute(y, channels_first) : y);
}

void nnport_read_axes(const op *o, uint32_t first, bool nchw, window *w) {
    const nnport_shape *x = &in_operand(o, 0)->shape, *y = &out_operand(o, 0)->shape;
    w->batches = x->dim[0], w->channels = x->dim[nchw ? 1 : 3],
    w->out_channels = y->dim[nchw ? 1 : 3];
    w->y = (axis){x->dim[1 + nchw],       y->dim[1 + nchw], 0, int_param(o, first + 5), 1,
                  int_param(o, first + 2)};
    w->x = (axis){x->dim[2 + nchw],   y->dim[2 + nchw], 0, int_param(o, first + 4), 1,
                  int_param(o, first)};
}

uint32_t nnport_unpadded_input(const op *o, bool nchw, window *w) {
    op pad = *o;
    if (!(pad.operation = o->bindings[in_index(o, 0)].padded)) return in_index(o, 0);
    const nnport_shape *x = &in_operand(&pad, 0)->shape;
    axis down = w->y, across = w->x;
    down.size = x->dim[1 + nchw], down.before += nnport_int_at(&pad, 1, 2 * (1 + nchw));
    across.size = x->dim[2 + nchw], across.before += nnport_int_at(&pad, 1, 2 * (2 + nchw));
    if (x->dim[0] != w->batches || x->dim[nchw ? 1 : 3] != w->channels || !shape_count(x) ||
        !meets_input(&down) || !meets_input(&across))
        return in_index(o, 0);
    w->y = down, w->x = across;
    return in_index(&pad, 0);
}

/* A lone window has no stride, and a lone tap no dilation; huge ones would only swell
 * what is staged. */
static void drop_idle_steps(axis *a) {
    if (a->out == 1) a->stride = 1;
    if (a->kernel == 1) a->dilation = 1;
}

view nnport_add_window(program *p, const node_kind *kind, window w, view x) {
    const nnport_shape shape = SHAPE(w.batches, w.y.out, w.x.out, w.out_channels);
    drop_idle_steps(&w.y), drop_idle_steps(&w.x);
    /* A convolution's work is divided by rows, so a single row is stood on end. */
    if (kind == &nnport_conv_kind && w.y.size == 1 && w.y.out == 1 && w.y.kernel == 1 &&
        !w.y.before) {
        const axis row = w.x;
        w.x = w.y, w.y = row;
    }
    node *n = nnport_new_node(p, kind, x.value, shape_count(&shape) * x.size);
    n->window = w;
    return nnport_view(nnport_add_node(p, n), x.size, shape, PLAIN_ORDER);
}
