/* Finds the outputs that are an input with slices written into it, and may so share its memory.
 * Each update on the way must be the last operation to read what it updates. */
#include <nnport/ops.h>

#include "runtime/partition.h"

typedef struct {
    uint32_t writer, last_reader; /* operations, or NONE */
    uint32_t input;               /* its position among the graph's, or NONE */
} origin;

static bool may_update(const routine *r, const origin *origins, uint32_t position) {
    if (position == NONE) return false;
    const nnport_graph *g = r->graph;
    const nnport_operation *op = &g->operations[position];
    if (op->code != NNPORT_OP_UPDATE_SLICE || r->placements[position].where >= MAX_DEVICES)
        return false;
    const uint32_t *in = nnport_inputs_of(g, op);
    return origins[in[UPDATED]].last_reader == position && in[UPDATED] != in[UPDATE] &&
           in[UPDATED] != in[UPDATE_START];
}

static uint32_t updated_by(const nnport_graph *g, uint32_t position) {
    return nnport_inputs_of(g, &g->operations[position])[UPDATED];
}

static void tie(routine *r, const origin *origins, uint32_t output) {
    const nnport_graph *g = r->graph;
    uint32_t at = g->outputs[output];
    do {
        if (!may_update(r, origins, origins[at].writer)) return;
        at = updated_by(g, origins[at].writer);
    } while (g->operands[at].lifetime == NNPORT_TEMPORARY);
    r->ties[output] = origins[at].input;
    if (r->ties[output] == NONE) return;
    for (at = g->outputs[output]; origins[at].writer != NONE;
         at = updated_by(g, origins[at].writer)) {
        r->placements[origins[at].writer].where = IN_RUNTIME;
        r->placements[origins[at].writer].updates = output;
    }
}

int nnport_routine_tie(routine *r, nnport_status *st) {
    const nnport_graph *g = r->graph;
    origin *origins = alloc_array(g->operand_count, sizeof *origins);
    if (!origins || !(r->ties = alloc_array(g->output_count, sizeof *r->ties))) {
        free(origins);
        return nnport_out_of_memory(st, "placement");
    }
    memset(origins, 0xff, g->operand_count * sizeof *origins);
    memset(r->ties, 0xff, g->output_count * sizeof *r->ties);
    for (uint32_t i = 0; i < g->input_count; i++) origins[g->inputs[i]].input = i;
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const nnport_operation *op = &g->operations[i];
        for (uint32_t k = 0; k < op->input_count; k++)
            origins[nnport_inputs_of(g, op)[k]].last_reader = i;
        for (uint32_t k = 0; k < op->output_count; k++)
            origins[nnport_outputs_of(g, op)[k]].writer = i;
    }
    for (uint32_t i = 0; i < g->output_count; i++) tie(r, origins, i);
    free(origins);
    return 0;
}
