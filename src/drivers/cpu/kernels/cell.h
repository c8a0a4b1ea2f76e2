/* The job of one step of a float recurrent cell, as NNPORT_OP_RECURRENCE defines it. */
#ifndef NNPORT_CPU_CELL_H
#define NNPORT_CPU_CELL_H

#include "drivers/cpu/kernels/kernels.h"
#include "ops/families/recurrence.h"

/* Units are in blocks of one vector. A block's weights are [unit of the state][gate] vectors. */
struct cell_job {
    int32_t cell;
    float clip; /* of the cell state */
    size_t rows, units, first_block, end_block;
    const float *sums;
    size_t sums_pitch; /* in floats */
    const float *weights, *bias;
    /* Rows of `units`. The two cell states may be the same. */
    const float *state, *cell_state;
    float *next_state, *next_cell_state;
};

#endif
