/* The operands of RECURRENCE. */
#ifndef NNPORT_OPS_FAMILIES_RECURRENCE_H
#define NNPORT_OPS_FAMILIES_RECURRENCE_H

#include <nnport/ops.h>
#include <stdint.h>

enum {
    RECURRENCE_SUMS,
    RECURRENCE_WEIGHTS,
    RECURRENCE_BIAS,
    RECURRENCE_STATE,
    RECURRENCE_CELL_STATE,
    RECURRENCE_LENGTHS,
    RECURRENCE_CELL,
    RECURRENCE_BACKWARD
};
enum { RECURRENCE_OUT_STATES, RECURRENCE_OUT_CELL_STATE };

static inline uint32_t gates_in_cell(int32_t cell) {
    return cell == NNPORT_CELL_LSTM ? 4 : cell == NNPORT_CELL_GRU ? 3 : 1;
}

#endif
