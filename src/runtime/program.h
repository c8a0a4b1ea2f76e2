/* A model compiled for a set of devices.
 *
 * A program has one routine for the model and one for each model that it refers to. A routine is a list of steps. A
 * step is an IF, a WHILE, or a part of the graph that one device computes; such a step has a plan (plan.h) for each
 * set of shapes and parameters that it has met lately. Steps hand tensors on through the slots of a frame (run.h). */
#ifndef NNPORT_RUNTIME_PROGRAM_H
#define NNPORT_RUNTIME_PROGRAM_H

#include "graph/ops.h"
#include "runtime/cache.h"
#include "runtime/extension.h"
#include "runtime/model.h"
#include "runtime/stores.h"

#define NONE UINT32_MAX

enum { IDLE_FRAMES = 32 };

typedef struct plan plan;
typedef struct frame frame;
typedef struct routine routine;

/* Where an operation runs: the index of a device, or one of these. */
enum { IN_RUNTIME = MAX_DEVICES, FOLDED, UNSUPPORTED };

typedef struct {
    uint32_t where;
    uint32_t why;        /* an offset in the routine's `reasons` */
    routine *callees[2]; /* of an IF or a WHILE */
} placement;

/* A tensor that enters or leaves a step. */
typedef struct {
    uint32_t slot;        /* NONE for a constant that an IF or a WHILE reads */
    uint32_t local;       /* its place in the step's `operands` */
    bool parameter;       /* plans depend on its value */
    const void *constant; /* the bytes, if it has no slot */
} port;

typedef struct {
    const rt_device *device; /* NULL for an IF or a WHILE, and if every operation is folded */
    uint32_t operation_count, operand_count, input_count, output_count;
    const uint32_t *operations; /* positions in the routine's graph, in running order */
    const uint32_t *operands;   /* the graph's index for each operand that they use */
    const uint32_t *locals;     /* each operation's inputs and outputs in turn, as places in `operands` */
    const port *ports;          /* inputs, then outputs; for an IF or a WHILE, its operand list as it stands */
    plan *plans;                /* the cache, most recently used first, under the runtime's lock */
} step;

struct routine {
    const rt_model *model;
    const nnport_graph *graph;
    routine *next;
    uint32_t number; /* in the order of making */
    bool in_loop;    /* a WHILE refers to it */

    placement *placements; /* one for each operation */
    uint32_t unsupported;  /* an operation that has no place, or NONE */
    char *reasons;
    uint32_t reasons_length, reasons_capacity;

    step *steps;
    uint32_t step_count;
    uint32_t first_skippable; /* no shape depends on what this step or a later one computes */
    uint32_t slot_count;      /* the graph's inputs, its outputs, then tensors between steps */
    uint32_t max_ports;       /* of any step */
    uint32_t *step_indices;   /* what the steps point into */
    port *step_ports;

    _Atomic(frame *) idle_frames[IDLE_FRAMES];
};

typedef struct {
    device_set devices;
    int32_t preference, priority;
    const attributes *attributes;
    cache *cache;
    stores *stores;
    const char *fell_back_from; /* NULL, or the failure that this program makes up for. Read only while placing. */
} program_options;

typedef struct {
    program_options options;
    routine *routines; /* the main one, then its callees */
    bool uses_plug_in; /* some step is on a device that is not built in */
    bool submits;      /* and some such device has `submit` */
    uint32_t routine_count;
    const rt_device *mute; /* a device that failed to say which operations it takes, and so was given none */
    nnport_status why_mute;
    bool doomed; /* compiling found a fault that, by the API's rules, only a compute may report */
} program;

/* What ends a WHILE, besides its condition and the deadline. */
typedef struct {
    uint64_t timeout_ns;
    bool (*stop)(void *user); /* may be NULL */
    void *stop_user;
} loop_limits;

/* What one compilation or compute passes down. */
typedef struct {
    const program_options *options;
    const loop_limits *loop;
    uint64_t waited_ns;              /* for dependencies, if the compute is measured */
    nnport_request request;          /* threads, deadline, profiler and `measure`, for every step */
    uint64_t hardware_ns, driver_ns; /* summed over steps; UINT64_MAX once one could not say */
    const rt_device *culprit;        /* the device that failed, if one did */
    bool shapes_only;                /* an output does not fit, and the shapes of the others need no more computing */
    bool checks_file;                /* the caller is already reading under the model's guard */
    nnport_status *st;
} context;

static inline bool is_control_flow(const nnport_operation *op) {
    return op->code == ANEURALNETWORKS_IF || op->code == ANEURALNETWORKS_WHILE;
}

/* Where the two models are among the inputs of an IF or a WHILE; the data follows them. */
static inline uint32_t first_callee(const nnport_operation *op) { return op->code == ANEURALNETWORKS_IF; }

static inline bool has_data_shapes(const nnport_operation *op) {
    const op_row *row = nnport_op_row(op->code);
    return row && row->flags & DATA_SHAPES;
}

/* Decides where each operation runs, and no more. The model must outlive the program. */
int nnport_program_place(const rt_model *m, const program_options *options, program **out, nnport_status *st);
/* Cuts the routines into steps, and has drivers prepare those for which nothing is left open. */
int nnport_program_compile(program *p, context *c);
void nnport_program_free(program *p);
/* The one device that touches an input or output of the model, if it could do so in a buffer of its own; else NULL. */
const rt_device *nnport_program_keeper(const program *p, bool output, uint32_t index);

/* The stages of those, for one routine. */
int nnport_routine_place(program *p, routine *r, nnport_status *st);
int nnport_routine_partition(routine *r, nnport_status *st);

#endif
