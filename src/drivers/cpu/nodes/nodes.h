/* The kinds of node that rules and passes share. */
#ifndef NNPORT_CPU_NODES_H
#define NNPORT_CPU_NODES_H

#include "base/cores.h"
#include "drivers/cpu/folding.h"
#include "drivers/cpu/node_kind.h"

enum {
    /* Of floats in one running sum, which loses more of each term as it grows. */
    LONGEST_SUM = 16384,
};

/* These may choose blocks and groups, but never a layout or the order of a sum. */
static inline size_t l1_bytes(void) { return nnport_cache_sizes().l1; }
static inline size_t l2_bytes(void) { return nnport_cache_sizes().l2; }

extern const node_kind nnport_conv_kind, nnport_winograd_kind, nnport_winograd_line_kind,
    nnport_depthwise_kind, nnport_narrow_depthwise_kind, nnport_scaling_kind, nnport_pooling_kind,
    nnport_matmul_kind, nnport_lookup_kind;
extern const node_kind nnport_map_kind, nnport_pair_kind, nnport_copy_kind, nnport_formula_kind;
extern const node_kind nnport_fold_kind, nnport_softmax_kind, nnport_resize_kind,
    nnport_detect_kind;
extern const node_kind nnport_row_chain_kind, nnport_channel_chain_kind, nnport_strips_kind,
    nnport_siblings_kind;
extern const node_kind nnport_fixed_product_kind, nnport_fixed_cell_kind, nnport_fixed_filter_kind;
extern const node_kind nnport_reference_kind;

static inline void apply_pair(const kernels *k, const pair *f, const block *b) {
    if (f->formula)
        f->formula->run_pair(b);
    else
        k->pair[f->kind](f, b);
}

/* As apply_pair, but faster where one input repeats a short line. */
void nnport_run_pair(const kernels *k, const pair *f, block b);
size_t nnport_map_in_size(map_kind kind);
size_t nnport_map_out_size(map_kind kind);
/* Copies elements [begin, end) of the loops' second array to the first. */
void nnport_copy_range(const kernels *k, const loops *l, char *to, char *from, size_t begin,
                       size_t end);

/* ---- Shared by the window nodes. ---- */

static inline bool is_window_node(const node *n) {
    return n->kind->run_rows || n->kind == &nnport_winograd_kind ||
           n->kind == &nnport_winograd_line_kind;
}
static inline bool is_quantised(const node *n) { return n->element_size == 1; }
static inline size_t in_pixels(const window *w) {
    return (size_t)w->batches * w->y.size * w->x.size;
}
static inline size_t out_pixels(const window *w) {
    return (size_t)w->batches * w->y.out * w->x.out;
}

/* Each output pixel reads one input pixel, and never padding. */
static inline bool is_pointwise(const window *w) {
    return w->y.kernel == 1 && w->x.kernel == 1 && !w->y.before && !w->x.before &&
           (uint64_t)(w->y.out - 1) * w->y.stride < w->y.size &&
           (uint64_t)(w->x.out - 1) * w->x.stride < w->x.size;
}

/* In how many runs a convolution reads a patch: one for each row of the filter, if it can. */
static inline uint32_t runs_of_filter(const window *w, const product *m) {
    return w->y.kernel * (m->groups == 1 && w->x.dilation == 1 ? 1 : w->x.kernel);
}

/* The width of a channel chain's slices: a whole number of vectors, and if it can be, of panels. */
static inline size_t slice_channels(const node *conv) {
    const size_t widest = 4 * conv->k->lanes;
    return is_quantised(conv) ? widest : widest / conv->product.panel * conv->product.panel;
}

/* Two threads do well with any even split. More want some units to spare. */
static inline size_t wanted_units(const program *p) {
    return p->threads > 2 ? 2 * (size_t)p->threads : 1;
}

bool nnport_is_narrow_depthwise(const node *n);
images nnport_images_of(const node *n, const worker *w);
/* Makes a unit `block_rows` by `block_channels`, and runs such units through `run_rows`. */
void nnport_plan_grid(node *n, size_t block_rows, size_t block_channels);
/* Makes a unit one row, of which `least` are worth taking at once. Where that gives the threads too
 * few, the channels are split too, at multiples of `width`. */
void nnport_plan_rows(const program *p, node *n, size_t least, size_t width);
void nnport_run_grid(const node *n, worker *w, size_t begin, size_t end);
/* Applies the epilogue's `after` to a range of channels of `count` pixels. */
void nnport_apply_after(const node *n, char *pixels, size_t pitch, size_t count, range channels);
/* Has a convolution prepare and multiply this many rows of its output at a time, and sets
 * its scratch. */
void nnport_plan_conv_block(node *n, size_t rows);

#endif
