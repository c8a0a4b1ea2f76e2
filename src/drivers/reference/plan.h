/* A graph made ready to run: a place for each operand. */
#ifndef NNPORT_REFERENCE_PLAN_H
#define NNPORT_REFERENCE_PLAN_H

#include "base/pages.h"
#include "graph/tensor.h"

/* A run borrows one arena: the tensors of the operation in hand, then the temporaries. */
typedef struct {
    const nnport_graph *graph;
    /* By operand: a temporary's offset in the workspace, or an input's or output's position in
     * the request. */
    size_t *places;
    size_t workspace_length;
    arenas *arenas, own_arenas; /* the store's, or without one its own */
} reference_plan;

int nnport_reference_plan_create(const nnport_graph *graph, reference_plan **out,
                                 nnport_status *st);
void nnport_reference_plan_free(reference_plan *plan);

#endif
