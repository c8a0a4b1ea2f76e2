/* The weights of a convolution that uses Winograd's method. After the header come the transformed
 * panels, each as one panel for every plane. In float they are followed by plain panels, and by
 * each input channel's gain. */
#ifndef NNPORT_CPU_WINOGRAD_H
#define NNPORT_CPU_WINOGRAD_H

#include "drivers/cpu/nodes/nodes.h"

enum { FILTER_TAPS = 9 };
/* The transform keeps a filter's corners as they are, so a plain panel has only the other taps. */
enum { PLAIN_TAPS = 5 };
static inline bool is_corner(size_t tap) { return tap % 2 == 0 && tap != 4; }

/* Lanes in a layer: bounds the memory that the larger filters take. */
enum { MOST_TRANSFORMED_WEIGHTS = 6 << 20 };

/* Of a vector of weights, in multiplies of one vector. Its fetch overlaps its uses. */
static inline uint64_t weight_cost(size_t uses) {
    enum { FETCH_COST = 14 };
    return MAX(uses, FETCH_COST) + 3;
}

extern const node_kind nnport_pack_winograd_kind;

/* The m of the F(m, 3) that is fastest for a convolution, or 0 for none. */
uint32_t nnport_winograd_tile(program *p, const node *n);
bool nnport_suits_winograd_line(const program *p, const node *n);
/* For each of a filter's input channels, the sum of its weights' squares, and zeros to whole
 * vectors. */
void nnport_sum_gains(const product *m, const char *weights, size_t channels, float *gains);
/* Chooses the layout, once the product has its tile. */
void nnport_plan_winograd_panels(const kernels *k, product *m);
/* Writes a panel's planes at job->panel, and leaves in job->scratch a panel of all nine taps. */
void nnport_transform_panel(const product *m, const panel_job *job);

static inline size_t tile_count(const window *w, size_t tile) {
    return w->batches * div_up(w->y.out, tile) * div_up(w->x.out, tile);
}
static inline bool in_integers(const product *m) { return m->format->element_size == 1; }
static inline size_t plane_count(const product *m) { return (size_t)(m->tile + 2) * (m->tile + 2); }
static inline size_t winograd_column_bytes(const product *m) {
    return plane_count(m) * m->steps * 4;
}
static inline size_t plain_column_bytes(const product *m) {
    return in_integers(m) ? 0 : PLAIN_TAPS * m->steps * sizeof(float);
}
static inline size_t plain_panels_at(const product *m) {
    return header_bytes(m) + m->padded_columns * winograd_column_bytes(m);
}
static inline size_t gains_at(const product *m) {
    return plain_panels_at(m) + m->padded_columns * plain_column_bytes(m);
}
static inline size_t gains_bytes(const product *m) {
    return in_integers(m) ? 0 : round_up(m->steps, MAX_LANES) * sizeof(float);
}
static inline const winograd_kernels *winograd_of(const kernels *k, const product *m) {
    return &k->winograd[in_integers(m) ? WINOGRAD_Q8 : m->tile == 2 ? WINOGRAD_2 : WINOGRAD_4];
}

#endif
