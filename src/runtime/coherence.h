/* Brackets the CPU's access to a dma-buf, which a device may share without sharing the
 * CPU's caches. */
#ifndef NNPORT_RUNTIME_COHERENCE_H
#define NNPORT_RUNTIME_COHERENCE_H

#include "runtime/memory.h"

/* Both do nothing for other memory. `rc` is the result of the access, which `end` returns unless it
 * fails itself. */
int nnport_access_begin(rt_memory *m, bool writes, nnport_status *st);
int nnport_access_end(rt_memory *m, bool writes, int rc, nnport_status *st);

#endif
