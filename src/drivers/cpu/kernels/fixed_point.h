/* The jobs of the integer LSTMs and SVDF, whose formats fix every rounding. Qn means n
 * fraction bits. */
#ifndef NNPORT_CPU_FIXED_POINT_H
#define NNPORT_CPU_FIXED_POINT_H

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES };

enum {
    FIXED_BLOCK = 32,           /* columns; whole vectors of int16_t in every set */
    FIXED_DEPTH_STEP = 8,       /* the rows of a block are padded to a multiple of this */
    MAX_FIXED_LENGTH = 1 << 15, /* of a row of weights, and of a gate */
};

/* Shift left, multiply by a Q31 fraction with halves rounded up, and shift right with halves
 * rounded away from 0. */
typedef struct {
    int32_t left, fraction, right;
} fixed_ratio;

/* The weights of a block of columns. Each step has four successive unsigned weights of
 * each column. */
typedef struct {
    int32_t bias[FIXED_BLOCK];
    fixed_ratio ratio;
    _Alignas(64) uint8_t steps[][FIXED_BLOCK][4];
} fixed_block;

static inline size_t fixed_block_bytes(size_t depth) {
    return sizeof(fixed_block) + round_up(depth, FIXED_DEPTH_STEP) * FIXED_BLOCK;
}

/* y = ratio (bias + sum of (x - 128) (weight - weight_zero)) + addend, saturated to int16_t, in
 * whole blocks. The bias must leave room for the rest in 32 bits. */
struct fixed_product_job {
    const char *x, *blocks, *addend; /* the last may be NULL */
    char *y;
    size_t rows, depth, columns, x_pitch, addend_pitch, y_pitch;
    int32_t weight_zero;
    bool narrows; /* y is then just `columns` bytes, within the limits */
    limits limits;
    char *scratch; /* fixed_row_bytes for each row */
};

static inline size_t fixed_row_bytes(size_t depth) {
    return 2 * round_up(depth, 4 * MAX_LANES) + 4 * MAX_LANES;
}

/* What a gate does between its products and its activation. The arrays are NULL, or padded with
 * zeros to whole blocks. */
typedef struct {
    const int16_t *peephole, *norm;
    const int16_t *bias_low, *bias_high; /* the halves of the int32_t that follows the norm */
    fixed_ratio peephole_ratio, norm_ratio;
    /* For so many of the first units, the right shift of the peephole rounds halves up. */
    size_t halves_up;
    int32_t flat_variance; /* stands in for one below 1 */
} fixed_gate;

typedef struct {
    size_t units;
    bool coupled; /* there is no input gate */
    bool basic;   /* it rounds as QUANTIZED_16BIT_LSTM does, and has none of what follows */
    fixed_gate gates[GATES];
    int32_t cell_bits; /* the integer bits of the cell state, from 0 to 6 */
    int16_t cell_min, cell_max, hidden_zero;
    fixed_ratio hidden_ratio;
} fixed_cell;

/* One step of one batch, from the sums of each gate that there is, padded with zeros to
 * whole blocks. */
struct fixed_cell_job {
    const fixed_cell *cell;
    const int16_t *sums, *old_c;
    int16_t *c; /* may be old_c */
    uint8_t *hidden;
    int16_t *scratch; /* whole blocks, for one gate more than GATES */
};

/* y[u] = ratio (bias[u] + the product of row u of `memory` and of `weights`) + zero.
 * The sum wraps. */
struct fixed_filter_job {
    const int16_t *memory, *weights;
    const int32_t *bias; /* may be NULL */
    uint8_t *y;
    size_t units, length;
    fixed_ratio ratio;
    int16_t zero;
};

#endif
