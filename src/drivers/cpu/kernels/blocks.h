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
    MAX_DYNAMIC_DEPTH = UINT16_MAX / CHUNK * CHUNK,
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
    /* Whole vectors of results: each column's sum, and what the set's dynamic product wants to
     * know of the sizes of the weights. The latter start as zeros. */
    float *column_sums;
    uint8_t *bounds;
};

/* ---- The rows of a dynamic product.
 *
 * An element stands for (centre + number) * step, with a step and a centre for each row. A number
 * that the dot products cannot take is an outlier: its byte stands for 0, and it is multiplied
 * apart. The step is at most 1/255 of the row's range. ---- */

enum { TILE_ROWS = 16, MOST_PIECE_BYTES = 24, PADDED_DEPTH = 4 * MAX_LANES };

typedef struct {
    float number;
    uint32_t at : 16, block : 12, row : 4; /* `at` is within the block */
} outlier;

/* Prepared rows begin with one of these for every TILE_ROWS. */
typedef struct {
    float steps[TILE_ROWS], centres[TILE_ROWS]; /* the latter less what is added to the bytes */
    const struct piece *pieces;                 /* [chunk][row]: see byte_dots.h */
    const uint16_t *norms;                      /* likewise; [chunk] */
    const float *block_sums; /* [block][row], of the bytes; only with zero points */
    const outlier *outliers, *outliers_end;
} row_tile;

static inline size_t prepared_bytes(const block_layout *b, size_t rows) {
    enum { WORKING_BYTES = 8, MOST_SKIPPED = 6 * OVERREAD };
    const size_t depth = round_up(total_depth(b), PADDED_DEPTH), chunks = depth / CHUNK;
    const size_t tile = sizeof(row_tile) + chunks * sizeof(uint16_t) + MOST_SKIPPED;
    const size_t row = chunks * MOST_PIECE_BYTES + b->count * sizeof(float);
    return depth * WORKING_BYTES + div_up(rows, TILE_ROWS) * tile + round_up(rows, 2) * row +
           rows * depth * sizeof(outlier);
}

#endif
