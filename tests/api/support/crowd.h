/* Sixteen threads that share models, compilations and the pool, compute in every way, and check
 * each answer. */
#ifndef NNPORT_TESTS_API_CROWD_H
#define NNPORT_TESTS_API_CROWD_H

#include "fixtures.h"

void gather_crowd(void);
/* Has each thread do so many things, chosen from a seed. Returns the executions since the
 * crowd gathered. */
size_t run_crowd(int rounds);
void dismiss_crowd(void);

#endif
