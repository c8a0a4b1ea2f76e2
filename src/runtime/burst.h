/* A burst: a turn that one execution at a time can take. A plain compute already keeps its scratch
 * between runs, so there is nothing more for a burst to hold. */
#ifndef NNPORT_RUNTIME_BURST_H
#define NNPORT_RUNTIME_BURST_H

#include "runtime/execution.h"

typedef struct ANeuralNetworksBurst rt_burst;

int nnport_burst_create(const rt_compilation *c, rt_burst **out, nnport_status *st);
/* A burst in use is freed when its compute ends. */
void nnport_burst_free(rt_burst *b);
int nnport_burst_compute(rt_burst *b, rt_execution *e, nnport_status *st);

#endif
