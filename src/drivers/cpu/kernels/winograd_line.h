/* The jobs of Winograd's method along one axis. A tile is eight positions, of which F(6, 3) makes
 * six results and F(4, 5) four. A longer filter is cut into groups of four taps, and group g meets
 * the gth tile further on. The last plane is only for a filter that ends in a fifth tap, or with
 * F(6, 3) in a third. */
#ifndef NNPORT_CPU_WINOGRAD_LINE_KERNELS_H
#define NNPORT_CPU_WINOGRAD_LINE_KERNELS_H

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

enum { LINE_POINTS = 8 };

typedef struct {
    uint32_t taps, results, groups, planes;
} line_form;

/* For two taps or more. */
static inline line_form line_form_for(uint32_t taps) {
    const uint32_t results = taps > 3 ? 4 : 6, groups = div_up(taps - 1, results);
    const bool ends_whole = taps == (groups - 1) * results + LINE_POINTS + 1 - results;
    return (line_form){taps, results, groups, LINE_POINTS - !ends_whole};
}

/* From a panel of all the taps to one for each plane, in which the groups follow each other. */
struct line_weights_job {
    line_form form;
    const char *panel;
    size_t tap_bytes;
    char *planes;
};

/* A position's energy is the sum of its squares, each times its channel's gain. */
typedef struct {
    float total, least; /* of a tile's positions that are inside */
} line_energy;

/* One tile. */
struct line_job {
    line_form form;
    char *pixels; /* at its first position, which may lie outside the image */
    ptrdiff_t step;
    uint32_t first, end; /* the positions that are inside */
    size_t channels;
    char *planes;
    size_t plane;

    /* For the input, which overreads and fills whole vectors. */
    const float *gains; /* for each channel, the sum of its weights' squares; whole vectors */
    line_energy *energy;

    /* For the output. */
    const float *bias;    /* whole vectors */
    const char *residual; /* NULL, or laid out as `pixels` */
    limits limits;
};

#endif
