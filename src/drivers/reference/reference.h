/* nnapi-reference: every operation as plain loops. It is the oracle for every other driver. */
#ifndef NNPORT_REFERENCE_H
#define NNPORT_REFERENCE_H

#include "graph/tensor.h"

extern const nnport_driver nnport_reference_driver;

/* Computes one operation whose shape function has passed. Where an output's shape depends on data,
 * it shrinks from its upper bound to the true shape. */
int nnport_reference_compute(const op_call *call);
/* The `evaluate` entry of the host table. */
int nnport_reference_evaluate(const nnport_graph *graph, uint32_t operation,
                              const void *const *inputs, void *const *outputs, nnport_status *st);

#endif
