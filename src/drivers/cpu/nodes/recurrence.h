/* The nodes of a float recurrent cell that loops over its steps. */
#ifndef NNPORT_CPU_RECURRENCE_H
#define NNPORT_CPU_RECURRENCE_H

#include "drivers/cpu/kernels/cell.h"
#include "drivers/cpu/nodes/nodes.h"

/* The parameters of the kind that packs IN_DATA, which is a column for each unit of each gate. */
typedef struct {
    matrix stored;
    uint32_t gates, units;
} cell_weights;

/* IN_DATA is the sums, and IN_WEIGHTS is packed. IN_BIAS and the last two are optional. */
enum { IN_STATE = IN_BIAS + 1, IN_CELL_STATE, IN_LENGTHS };

/* Its result is the state after each step, in the order of time, and then the last cell state. */
typedef struct {
    int32_t cell;
    float clip;
    bool backward;
    uint32_t earliest, steps; /* its part of the sequence */
    uint32_t batches, units;
    size_t step_pitch, batch_pitch; /* of the sums, in floats */
    size_t state_at, cell_state_at; /* in their inputs, in floats */
} recurrence;

enum { BATCHES_TOGETHER = 6 };

extern const node_kind nnport_cell_pack_kind, nnport_recurrence_kind;

static inline size_t cell_weights_bytes(const kernels *k, size_t gates, size_t units) {
    return round_up(units, k->lanes) * gates * units * sizeof(float);
}

#endif
