/* A session has all that one run of a plan needs: a queue, an arena, and a kernel with its
 * arguments set for each step. A run without a session of the client's borrows one of
 * the plan's. */
#ifndef NNPORT_OPENCL_SESSION_H
#define NNPORT_OPENCL_SESSION_H

#include "plan.h"

/* Computes the folded buffers, and runs the other steps on zeros: platforms finish compiling at the
 * first launch. */
int nnport_cl_warm_up(plan *p, nnport_status *st);
void nnport_cl_free_sessions(plan *p);

/* The driver's entries of these names. */
int nnport_cl_open_session(void *prepared, void **opened, nnport_status *st);
void nnport_cl_close_session(void *opened);
int nnport_cl_execute(void *prepared, nnport_request *request, nnport_status *st);
int nnport_cl_submit(void *prepared, nnport_request *request, nnport_done done, void *user,
                     nnport_status *st);

#endif
