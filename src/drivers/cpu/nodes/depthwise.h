/* What the depthwise kernels are told of a product whose groups are single channels. */
#ifndef NNPORT_CPU_DEPTHWISE_H
#define NNPORT_CPU_DEPTHWISE_H

#include "drivers/cpu/node_kind.h"

/* Without its data. */
static inline depthwise_filter depthwise_filter_of(const kernels *k, const product *m,
                                                   uint32_t height, uint32_t width) {
    /* A signed byte less the zero point lies in [-128 - zero, 127 - zero], and each part holds
     * [-128, 127]. */
    const bool splits = k->dot_depth == 4 && m->weight_zero;
    return (depthwise_filter){.flip = (uint8_t)m->flip,
                              .height = height,
                              .width = width,
                              .channels = m->groups,
                              .parts = splits ? 2 + (m->weight_zero == INT8_MIN) : 1,
                              .zero = m->weight_zero,
                              .in_zero = m->in_zero};
}

/* The input row under a tap of the filter, or NULL in the padding. */
static inline const char *row_under(const window *w, const image *in, uint32_t batch, uint32_t y,
                                    uint32_t tap, size_t offset) {
    const uint32_t row = y * w->y.stride + tap * w->y.dilation - w->y.before;
    return row < w->y.size ? image_row(in, (size_t)batch * w->y.size + row) + offset : NULL;
}

#endif
