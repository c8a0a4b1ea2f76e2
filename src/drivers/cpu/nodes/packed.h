/* The form of packed weights. Each group is its biases, its scales if the weights are bytes,
 * and its panels. */
#ifndef NNPORT_CPU_PACKED_H
#define NNPORT_CPU_PACKED_H

#include "drivers/cpu/nodes/nodes.h"

/* Sets the window's panel, taps and depth for a filter that is read in `tap_count` runs. */
void nnport_plan_panels(const kernels *k, window *w, uint32_t tap_count);
/* Inserts the node that packs n's weights and bias, and has n read its result. */
void nnport_plan_packing(program *p, node *n, pack_layout layout);
/* Packs columns [first, first + count) as one panel, in a format without blocks. Quantised: also
 * takes the zero points' terms off `bias`. */
void nnport_pack_panel(const kernels *k, const window *w, const char *weights, size_t first,
                       size_t count, char *panel, int32_t *bias);
/* The same for a format with blocks. `zero_points` may be NULL. */
void nnport_pack_block_panel(const kernels *k, const window *w, const char *weights,
                             const float *scales, const float *zero_points, size_t first,
                             size_t count, char *panel);

/* Elements in one run of the filter, and the bytes that one column takes in a panel. */
static inline size_t run_length(const window *w) {
    return (size_t)w->channels / w->groups * w->y.kernel * w->x.kernel / w->tap_count;
}
static inline size_t steps_for(const product_format *f, size_t weights) {
    return div_up(weights * f->bits, 32);
}
static inline size_t column_bytes(const window *w) { return (size_t)w->tap_count * w->depth * 4; }
static inline size_t header_bytes(const window *w) {
    return w->padded_columns * (w->format->has_scales ? 8 : 4);
}
static inline size_t group_bytes(const window *w) {
    return header_bytes(w) + w->padded_columns * column_bytes(w);
}

/* ---- Winograd's method. ---- */

static inline size_t tile_count(const window *w, size_t m) {
    return w->batches * div_up(w->y.out, m) * div_up(w->x.out, m);
}
static inline size_t plane_count(const window *w) { return (size_t)(w->tile + 2) * (w->tile + 2); }
static inline size_t winograd_depth(const window *w) {
    return div_up(w->channels, w->quantised ? 2 : 1);
}
static inline size_t winograd_column_bytes(const window *w) {
    return plane_count(w) * w->depth * 4;
}
/* In float, the transformed panels are followed by plain ones and by each input channel's gain. The
 * transform keeps a filter's corners as they are, so a plain panel has only the other taps. */
enum { PLAIN_TAPS = 5 };
static inline bool is_corner(size_t tap) { return tap % 2 == 0 && tap != 4; }
static inline size_t plain_column_bytes(const window *w) {
    return w->quantised ? 0 : PLAIN_TAPS * w->depth * sizeof(float);
}
static inline size_t plain_panels_at(const window *w) {
    return header_bytes(w) + w->padded_columns * winograd_column_bytes(w);
}
static inline size_t gains_at(const window *w) {
    return plain_panels_at(w) + w->padded_columns * plain_column_bytes(w);
}
static inline size_t gains_bytes(const window *w) {
    return w->quantised ? 0 : round_up(w->channels, MAX_LANES) * 4;
}
static inline const winograd_kernels *winograd_of(const kernels *k, const window *w) {
    return &k->winograd[w->quantised ? WINOGRAD_Q8 : w->tile == 2 ? WINOGRAD_2 : WINOGRAD_4];
}

/* The m of the F(m, 3) that is fastest for a convolution, or 0 for none. */
uint32_t nnport_winograd_tile(program *p, const node *n);
/* As nnport_pack_panel, but gives a panel for each plane. `plain` is room for one with all nine
 * taps, and is left with it. */
void nnport_pack_winograd_panel(const kernels *k, const window *w, const char *weights,
                                size_t first, size_t count, char *planes, char *plain);
void nnport_sum_gains(const window *w, const char *weights, float *gains);

/* Without its data. */
depthwise_filter nnport_depthwise_filter(const kernels *k, const window *w);

/* Whether gemm_q8 wants this window's input as uint16_t. */
static inline bool widens(const kernels *k, const window *w) {
    return w->quantised && k->dot_depth == 2;
}

#endif
