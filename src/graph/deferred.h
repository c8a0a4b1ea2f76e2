/* The operation that stands for operators which are imported only as a model runs. */
#ifndef NNPORT_GRAPH_DEFERRED_H
#define NNPORT_GRAPH_DEFERRED_H

#include "base/shape.h"

/* Its prefix is never handed out, so no client can add it. No driver is shown it. */
enum { DEFERRED_OPERATION = INT32_MAX };

/* An input of it, as a run has it. The first is a constant that describes the operators. */
typedef struct {
    int32_t type;
    nnport_shape shape;
    const void *data;
} deferred_input;

#endif
