/* Runs routines. */
#ifndef NNPORT_RUNTIME_RUN_H
#define NNPORT_RUNTIME_RUN_H

#include "runtime/event.h"
#include "runtime/partition.h"
#include "runtime/slot.h"

/* Not a result yet: a driver has the run, and will resume the frame's event. */
enum { SUBMITTED = INT32_MIN };

/* What a driver keeps between the runs of one part in one frame. */
typedef struct {
    void *handle;
    /* The frame's at the last run, if the arguments were all the client's; else 0. */
    uint64_t execution;
    bool asked;
} driver_session;

/* The scratch of one run of a routine. Frames are kept, with their buffers, so that later runs
 * allocate nothing. */
struct frame {
    routine *routine;
    /* Whoever runs the frame points the first ones at the routine's inputs and outputs. */
    slot **slots;
    slot *carried; /* two for each output, for a WHILE whose body this is */
    plan **plans;  /* what each part used last, which spares most runs the cache and its lock */
    nnport_argument *arguments;
    slot *borrowed; /* one for each port, for the constants that an IF or a WHILE passes on */
    driver_session *sessions;

    /* For drivers that are not built in. */
    /* The serial number of a reusable execution whose main routine this is, or 0. */
    uint64_t execution;
    rt_event *event; /* NULL unless the run may pause at a submitted part */
    context context; /* of such a run */
    uint32_t at;     /* the part that a driver has */
    int outcome;     /* of that, once it was submitted and is done */
    uint64_t dispatched_ns;

    size_t own_count;
    slot own[]; /* `carried`, `borrowed`, and the tensors between parts */
};

/* NULL if there is no memory. */
frame *nnport_frame_acquire(routine *r);
/* Both accept NULL. */
void nnport_frame_release(frame *f);
void nnport_frame_free(frame *f);

/* Gives each output that is not omitted its layout and data, in a buffer of its own if the one it
 * has is too small. */
int nnport_frame_run(frame *f, context *c);
/* Goes on, once the part that was SUBMITTED is done. */
int nnport_frame_resume(frame *f);
int nnport_run_in_runtime(frame *f, const part *pt, context *c);
/* Fails if what a part computed for a port contradicts the shape that the model declares. */
int nnport_check_declared(const frame *f, const part *pt, const port *output, nnport_status *st);

/* Has the driver of part `at` run the request in `c`. If that is SUBMITTED, its outcome goes to the
 * second function. */
int nnport_dispatch(frame *f, uint32_t at, context *c);
int nnport_dispatch_end(frame *f, int code, context *c);
/* Lets go of a part's plan and session. */
void nnport_frame_drop_plan(frame *f, uint32_t at);

/* Takes note of what a driver made of the request in `c`. */
static inline int end_execute(const rt_device *d, int code, context *c) {
    if (code) return nnport_device_failure(c->culprit = d, code, c->st);
    c->hardware_ns = saturating_add(c->hardware_ns, c->request.hardware_ns);
    c->driver_ns = saturating_add(c->driver_ns, c->request.driver_ns);
    return 0;
}

#endif
