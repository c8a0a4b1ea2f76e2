/* A graph of one operation, for those who hold an operation's tensors and no model. */
#ifndef NNPORT_OPS_LONE_H
#define NNPORT_OPS_LONE_H

#include "graph/tensor.h"

/* Makes the checks of addOperation on a call in the client's form, which must not be IF or WHILE.
 * The graph has the call's types and shapes but no values, and its outputs are temporaries. It is
 * one allocation, released by free(). */
int nnport_lone_operation(const op_call *call, nnport_graph **graph);

#endif
