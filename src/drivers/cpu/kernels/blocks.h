/* Panels of 8-bit or 4-bit numbers that stand for (number - zero point) * scale.
 *
 * A block is a row of scales, perhaps one of zero points, and then its steps. A lane is four signed
 * bytes, or eight numbers plus 8 in nibbles: the first four in the low ones. A lone block is padded
 * with zeros to whole chunks, and any others are whole steps. */
#ifndef NNPORT_CPU_BLOCKS_H
#define NNPORT_CPU_BLOCKS_H

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

enum {
    CHUNK = 16, /* elements: a dynamic product takes so many at a time, and needs such blocks */
    NIBBLE_ORIGIN = 8,
    MAX_DYNAMIC_DEPTH = 1 << 15, /* so that no sum overflows */
};

static inline size_t total_depth(const block_layout *b) { return (size_t)b->count * b->depth; }
static inline size_t block_steps(const block_layout *b, size_t bits) {
    return (b->count > 1 ? b->depth : round_up(b->depth, CHUNK)) * bits / 32;
}
/* These two are for one column. */
static inline size_t numbers_bytes(const block_layout *b) {
    return b->scale_size + b->zero_point_size;
}
static inline size_t block_bytes(const block_layout *b, size_t bits) {
    return numbers_bytes(b) + block_steps(b, bits) * 4;
}

/* Moves steps into a panel that has its scales and zero points. */
struct finishing_job {
    block_layout blocks;
    size_t vecs;
    const char *steps; /* of all blocks, with nibbles in their stored order */
    uint8_t flip;      /* turns their bytes into the format's */
    char *panel;
    /* Whole vectors of results: each column's sum, which without scales is an int32_t, and what the
     * set's dynamic product wants to know of the sizes of the weights. The latter start
     * as zeros. */
    void *column_sums;
    uint8_t *bounds;
};

#endif
