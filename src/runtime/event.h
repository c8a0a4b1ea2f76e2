/* Events, and the threads that run the jobs behind them. A job that waits for other events
 * holds no thread. */
#ifndef NNPORT_RUNTIME_EVENT_H
#define NNPORT_RUNTIME_EVENT_H

#include "base/status.h"

typedef struct ANeuralNetworksEvent rt_event;

typedef struct {
    /* Leaves its result in `st`, which at first holds the failure of a dependency, or code 0. If it
     * returns false it has paused, and is called again after one nnport_event_resume. */
    bool (*run)(void *argument, rt_event *event, nnport_status *st);
    void *argument;
    int32_t priority; /* a PriorityCode */
    bool fenced;      /* whether the event has a descriptor to give */
} job;

/* Has the job run once all dependencies have ended. On failure it never runs. */
int nnport_event_launch(const job *work, rt_event *const *dependencies, uint32_t count,
                        rt_event **out, nnport_status *st);
/* Runs the job on this thread until it ends or pauses. A failure by then is this call's, and leaves
 * no event. The job is called even if it cannot begin, with that failure. */
int nnport_event_run(const job *work, rt_event **out, nnport_status *st);
/* May come before the job has returned. */
void nnport_event_resume(rt_event *e);
/* An event that ends when a duplicate of `fd` polls ready. */
int nnport_event_from_fence(int fd, rt_event **out, nnport_status *st);
/* Fails if one of the events has failed. Otherwise says, without blocking, whether any
 * has yet to end. */
int nnport_events_check(rt_event *const *events, uint32_t count, bool *pending, nnport_status *st);

/* Gives the event's result. If no worker has begun its job yet, the caller runs it. */
int nnport_event_wait(rt_event *e, nnport_status *st);
/* A new descriptor, which the caller closes. */
int nnport_event_get_fence(rt_event *e, int *fd, nnport_status *st);
/* Waits for the event's job, if it has one, since that writes to the client's buffers. */
void nnport_event_free(rt_event *e);

#endif
