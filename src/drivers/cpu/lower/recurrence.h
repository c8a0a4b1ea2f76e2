/* Recurrent cells that loop over their steps. */
#ifndef NNPORT_CPU_LOWER_RECURRENCE_H
#define NNPORT_CPU_LOWER_RECURRENCE_H

#include "drivers/cpu/lower/lower.h"

/* The operands of NNPORT_OP_RECURRENCE. Those that are omitted have no value. */
typedef struct {
    view sums, weights, bias, state, cell_state, lengths;
    int32_t cell;
    float clip; /* of the cell state; may be infinite */
    bool backward;
} looped_cell;

/* Returns the state after each step, and leaves the last states in `c`. */
view nnport_loop_cell(program *p, looped_cell *c);

#endif
