/* nnapi-reference: runs the plain loops of the operation table. It is the oracle for every
 * other driver. */
#ifndef NNPORT_REFERENCE_H
#define NNPORT_REFERENCE_H

#include "graph/tensor.h"

extern const nnport_driver nnport_reference_driver;

/* The `evaluate` entry of the host table. */
int nnport_reference_evaluate(const nnport_graph *graph, uint32_t operation,
                              const void *const *inputs, void *const *outputs, nnport_status *st);

#endif
