/* The rows of a dynamic product.
 *
 * An element stands for (centre + number) * step, with a step and a centre for each row. A number
 * that the dot products cannot take is an outlier: its byte stands for 0, and it is multiplied
 * apart. The step is at most 1/255 of the row's range; rows of bytes have none. */
#ifndef NNPORT_CPU_DYNAMIC_ROWS_H
#define NNPORT_CPU_DYNAMIC_ROWS_H

#include "drivers/cpu/kernels/blocks.h"

enum { TILE_ROWS = 32, MOST_PIECE_BYTES = 24, PADDED_DEPTH = 4 * MAX_LANES };

typedef struct {
    int16_t number;
    uint16_t at;
} outlier;

/* Of all the tiles but the last. */
static inline size_t tile_height(size_t rows) {
    return rows <= TILE_ROWS ? rows : div_up(rows, div_up(rows, TILE_ROWS));
}

/* Prepared rows begin with one of these for each tile. */
typedef struct {
    float steps[TILE_ROWS];
    int32_t centres[TILE_ROWS]; /* less what is added to the bytes */
    bool wide;                  /* it would have too many outliers: see x86/byte_pairs.h */
    const void *pieces;         /* [chunk][row], or for AMX [row][chunk]: see byte_dots.h */
    const uint16_t *norms;      /* [chunk] */
    const float *block_sums;    /* [block][row], of the bytes; only with zero points */
    const outlier *outliers[TILE_ROWS + 1]; /* a row's end where the next one's begin */
    char *widened_panel;                    /* room for AMX to widen one of nibbles in */
} row_tile;

/* Whether a set with AMX uses it for the job. */
static inline bool suits_amx(const gemm_job *j) {
    enum { FEWEST_ROWS = 4, SHORTEST_BLOCK = 128 }; /* or moving the sums would take all the gain */
    return j->rows >= FEWEST_ROWS && j->blocks.depth >= SHORTEST_BLOCK;
}

/* Of the rows for AMX. An odd number of cache lines spreads a strip over the sets of L1. */
static inline size_t row_pitch(const block_layout *b) {
    return round_up(total_depth(b), PADDED_DEPTH) | PADDED_DEPTH;
}

static inline size_t prepared_bytes(const block_layout *b, size_t rows) {
    enum { WORKING_BYTES = 8, MOST_SKIPPED = 8 * OVERREAD };
    const size_t depth = round_up(total_depth(b), PADDED_DEPTH), chunks = depth / CHUNK;
    const size_t tile = sizeof(row_tile) + chunks * sizeof(uint16_t) + MOST_SKIPPED;
    const size_t row = chunks * MOST_PIECE_BYTES + PADDED_DEPTH + b->count * sizeof(float);
    const size_t panel = rows > 1 ? depth * MAX_PANEL : 0;
    return depth * WORKING_BYTES + panel + div_up(rows, TILE_ROWS) * tile +
           (rows + div_up(rows, TILE_ROWS)) * row + rows * depth * sizeof(outlier);
}

#endif
