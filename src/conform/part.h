/* A run of a graph's operations as a graph of its own, computed by any driver on values that are
 * kept outside it. */
#ifndef NNPORT_CONFORM_PART_H
#define NNPORT_CONFORM_PART_H

#include "graph/tensor.h"

/* A graph as `prepare` gets it, with the value of each operand that is known so far. */
typedef struct {
    const nnport_graph *graph;
    uint32_t threads;
    tensor *values;
    uint32_t *last_reader; /* of each operand: a position among the operations */
    uint32_t *renumbered;  /* scratch */
} whole;

/* The outputs are what the last operation writes, and whatever else is needed after it. */
typedef struct {
    nnport_graph graph;
    nnport_operand *operands;
    nnport_operation *operations;
    uint32_t *indices, *inputs, *outputs;
    uint32_t *origin; /* each operand's index in the whole */
    /* The second is the end of the first, and owns its data. */
    nnport_argument *arguments, *results;
} part;

/* Only the inputs of the request have values yet. Close it after a failure too. */
int nnport_whole_open(whole *w, const nnport_graph *graph, const nnport_request *request,
                      nnport_status *st);
/* Frees the values that operations wrote. */
void nnport_whole_close(whole *w);

/* Operations [from, to). Free it after a failure too. */
int nnport_part_cut(const whole *w, uint32_t from, uint32_t to, part *p, nnport_status *st);
/* Fills `results`. The inputs must have values in `w`. */
int nnport_part_run(const whole *w, part *p, const nnport_driver *driver, nnport_status *st);
void nnport_part_free(part *p);

#endif
