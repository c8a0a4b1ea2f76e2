/* What the rules for images share. Nodes see every image as NHWC. */
#ifndef NNPORT_CPU_LOWER_WINDOW_H
#define NNPORT_CPU_LOWER_WINDOW_H

#include "drivers/cpu/lower/lower.h"

/* An operand as a whole NHWC value. */
view nnport_image_operand(const op *o, uint32_t operand, bool nchw);
void nnport_set_image(const op *o, view y, bool nchw);
/* Reads the paddings and strides that start at input `first`. */
void nnport_read_axes(const op *o, uint32_t first, bool nchw, window *w);
/* Input 0, or what it was before a PAD whose zeros the window's own padding can stand for. */
uint32_t nnport_unpadded_input(const op *o, bool nchw, window *w);
/* A node that slides over x, which is whole. It is in no list yet. */
node *nnport_window_node(program *p, const node_kind *kind, window w, limits l, view x);

/* Appends such a node, which was given this window, and returns its result. */
static inline view add_window(program *p, node *n, const window *w) {
    const nnport_shape shape = SHAPE(w->batches, w->y.out, w->x.out, w->out_channels);
    return nnport_view(nnport_add_node(p, n), n->element_size, shape, PLAIN_ORDER);
}

/* Whether every window meets the input, as the depthwise and pooling kernels assume. */
static inline bool meets_input(const axis *a) {
    return a->before < axis_span(a) &&
           (uint64_t)(a->out - 1) * a->stride < (uint64_t)a->before + a->size;
}

/* Kernels count the pixels of a row in 32 bits with a sign, and add a window's extent
 * to the count. */
enum { LONGEST_SIDE = 1 << 30 };

static inline bool has_long_side(const window *w) {
    return MAX(MAX(w->y.size, w->y.out), MAX(w->x.size, w->x.out)) > LONGEST_SIDE;
}

#endif
