/* Fences: descriptors that are quiet until some work ends, and then stay ready, with
 * POLLERR if it failed. */
#ifndef NNPORT_RUNTIME_FENCE_H
#define NNPORT_RUNTIME_FENCE_H

#include "base/status.h"

typedef enum { FENCE_PENDING, FENCE_SIGNALLED, FENCE_FAILED } fence_state;

/* Makes a pending fence and the descriptor that ends it. If the process dies first, the
 * fence fails. */
int nnport_fence_create(int *fence, int *trigger, nnport_status *st);
/* Closes `trigger`. */
void nnport_fence_end(int trigger, bool failed);
/* Takes any pollable descriptor, and never reads it. */
fence_state nnport_fence_poll(int fence, bool block);
/* How one that has polled ready ended. */
fence_state nnport_fence_outcome(int fence, bool polled_error);

#endif
