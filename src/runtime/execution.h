/* An execution: buffers bound to a compilation's inputs and outputs, and the one path that every
 * compute takes. */
#ifndef NNPORT_RUNTIME_EXECUTION_H
#define NNPORT_RUNTIME_EXECUTION_H

#include "runtime/compilation.h"
#include "runtime/event.h"
#include "runtime/slot.h"

#define DEFAULT_LOOP_TIMEOUT_NS UINT64_C(2000000000)
#define MAX_LOOP_TIMEOUT_NS UINT64_C(15000000000)

typedef struct {
    slot slot; /* the client's buffer, or a stand-in if that is misaligned or too small */
    nnport_shape declared; /* by the model and the set call */
    uint32_t length;
    void *buffer;
    rt_memory *memory;
    bool bound;
    bool too_small;
    bool grows; /* a result that is too large stays in the stand-in */
} binding;

/* The phases of an execution, and flags beside them. */
enum { PREPARING, COMPUTING, COMPLETED, PHASE = 3, BEING_READ = 4, FREED = 8 };

typedef struct ANeuralNetworksExecution {
    _Atomic uint32_t state;
    rt_compilation *compilation;
    uint32_t input_count, binding_count, bound_count;

    bool reusable, padded, measured;
    bool uses_buffers;    /* some binding is in a device's own memory */
    bool may_synchronise; /* some binding may be in a dma-buf */
    uint64_t serial; /* of a reusable execution, once it has met a driver that is not built in */
    uint64_t timeout_ns;
    loop_limits loop;
    undo_log undo;
    nnport_profiler profiler;
    void *profiler_user;
    attributes attributes;

    /* Of the present or last compute. */
    bool fenced;
    int result;
    frame *paused; /* while a driver has a submitted part */
    uint64_t deadline_ns;
    uint64_t fenced_timeout_ns;
    uint64_t waiting_since; /* 0 unless it is measured and had to wait for dependencies */
    uint64_t durations[4];  /* by DurationCode */

    binding bindings[]; /* inputs, then outputs */
} rt_execution;

static inline uint32_t execution_phase(const rt_execution *e) { return e->state & PHASE; }

int nnport_execution_create(rt_compilation *c, rt_execution **out, nnport_status *st);
/* An execution in flight is freed when it completes. */
void nnport_execution_free(rt_execution *e);

/* What a set call offers: `buffer`, or a range of `memory`, or neither for an omitted operand. */
typedef struct {
    const ANeuralNetworksOperandType *type;
    const void *buffer;
    rt_memory *memory;
    size_t offset, length;
} offered_buffer;

int nnport_execution_bind(rt_execution *e, bool output, int32_t index, const offered_buffer *offer,
                          nnport_status *st);

typedef uint32_t placing;
enum { BOUND_DIRECTLY, BOUND_THROUGH_COPY = 1, BOUND_GROWING = 2 };

/* For a session, which has checked the length: points a binding, counted from the first input, at
 * other memory. */
int nnport_execution_rebind(rt_execution *e, uint32_t index, void *buffer, size_t length,
                            placing how, nnport_status *st);

/* The same for an aligned buffer, if that changes no more than an address. Returns whether so. */
static inline bool execution_swap(rt_execution *e, uint32_t index, void *buffer, size_t length) {
    binding *b = &e->bindings[index];
    if (!b->bound || b->slot.data != b->buffer || b->slot.capacity != length) return false;
    if (buffer != b->buffer) e->serial = 0;
    b->slot.data = b->buffer = buffer;
    return true;
}

int nnport_execution_compute(rt_execution *e, nnport_status *st);
int nnport_execution_start(rt_execution *e, rt_event **out, nnport_status *st);
int nnport_execution_start_fenced(rt_execution *e, rt_event *const *dependencies, uint32_t count,
                                  uint64_t timeout_ns, rt_event **out, nnport_status *st);

/* These give the results of the last compute, and are safe while another thread starts the next.
 * `dimensions` may be NULL. */
int nnport_execution_output_shape(rt_execution *e, int32_t index, uint32_t *rank,
                                  uint32_t *dimensions, nnport_status *st);
int nnport_execution_duration(rt_execution *e, int32_t code, uint64_t *nanoseconds,
                              nnport_status *st);

#endif
