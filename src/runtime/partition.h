/* A model, placed on a set of devices and cut into parts.
 *
 * A partition has one routine for the model and one for each model that it refers to. A routine is
 * a list of parts. A part is control flow, an update in place, or operations that one device
 * computes together; those have a plan (plan.h) for each set of shapes and parameters that they
 * have met lately. Parts hand tensors on through the slots of a frame (run.h). */
#ifndef NNPORT_RUNTIME_PARTITION_H
#define NNPORT_RUNTIME_PARTITION_H

#include "ops/table.h"
#include "runtime/cache.h"
#include "runtime/extension.h"
#include "runtime/model.h"
#include "runtime/stores.h"
#include "runtime/update.h"

#define NONE UINT32_MAX

enum { IDLE_FRAMES = 32, MOST_PLANS = 128 };

/* The bytes that the plans of a graph may take together, besides the latest. */
static inline size_t plan_budget(uint32_t operation_count) {
    return (6 << 20) + ((size_t)operation_count << 17);
}

typedef struct plan plan;
typedef struct frame frame;
typedef struct routine routine;

/* Where an operation runs: the index of a device, or one of these. */
enum { IN_RUNTIME = MAX_DEVICES, FOLDED, UNSUPPORTED };

typedef struct {
    uint32_t where;
    uint32_t why;        /* an offset in the routine's `reasons` */
    uint32_t updates;    /* of an UPDATE_SLICE in the runtime: the output that it writes into */
    routine *callees[2]; /* of an IF or a WHILE */
} placement;

/* A tensor that enters or leaves a part. */
typedef struct {
    uint32_t slot;        /* NONE for a constant that an IF or a WHILE reads */
    uint32_t local;       /* its place in the part's `operands` */
    bool parameter;       /* plans depend on its value */
    const void *constant; /* the bytes, if it has no slot */
} port;

typedef struct {
    const rt_device *device; /* NULL for an IF or a WHILE, and if every operation is folded */
    uint32_t operation_count, operand_count, input_count, output_count;
    const uint32_t *operations; /* positions in the routine's graph, in running order */
    const uint32_t *operands;   /* the graph's index for each operand that they use */
    /* Each operation's inputs and outputs in turn, as places in `operands`. */
    const uint32_t *locals;
    /* Inputs, then outputs; for an IF or a WHILE, its operand list as it stands. */
    const port *ports;
    plan *plans; /* the cache, most recently used first, under the runtime's lock */
} part;

struct routine {
    const rt_model *model;
    const nnport_graph *graph;
    routine *next;
    uint32_t number; /* in the order of making */
    bool in_loop;    /* a WHILE refers to it */

    placement *placements; /* one for each operation */
    uint32_t *ties; /* NULL, or for each output the input whose memory it may share, or NONE */
    uint32_t unsupported; /* an operation that has no place, or NONE */
    char *reasons;
    uint32_t reasons_length, reasons_capacity;

    part *parts;
    uint32_t part_count;
    uint32_t first_skippable; /* no shape depends on what this part or a later one computes */
    uint32_t slot_count;      /* the graph's inputs, its outputs, then tensors between parts */
    uint32_t max_ports;       /* of any part */
    uint32_t *part_operations, *part_locals; /* what the parts point into */
    port *part_ports;

    _Atomic(frame *) idle_frames[IDLE_FRAMES];
};

typedef struct {
    device_set devices;
    int32_t preference, priority;
    const attributes *attributes;
    cache *cache;
    stores *stores;
    /* The runtime takes the UPDATE_SLICE operations that tie outputs to inputs. */
    bool updates_in_place;
    /* NULL, or the failure that this partition makes up for. Read only while placing. */
    const char *fell_back_from;
} partition_options;

typedef struct {
    partition_options options;
    routine *routines; /* the main one, then its callees */
    bool uses_plug_in; /* some part is on a device that is not built in */
    bool submits;      /* and some such device has `submit` */
    uint32_t routine_count;
    /* A device that failed to say which operations it takes, and so was given none. */
    const rt_device *mute;
    nnport_status why_mute;
    bool doomed; /* compiling found a fault that, by the API's rules, only a compute may report */
} partition;

/* What ends a WHILE, besides its condition and the deadline. */
typedef struct {
    uint64_t timeout_ns;
    bool (*stop)(void *user); /* may be NULL */
    void *stop_user;
} loop_limits;

/* What one compilation or compute passes down. */
typedef struct {
    const partition_options *options;
    const loop_limits *loop;
    undo_log *undo;
    uint32_t deferrals;              /* that are running, one inside another */
    uint32_t deferrals_met;          /* so far in this compute */
    uint64_t waited_ns;              /* for dependencies, if the compute is measured */
    nnport_request request;          /* threads, deadline, profiler and `measure`, for every part */
    uint64_t hardware_ns, driver_ns; /* summed over parts; UINT64_MAX once one could not say */
    const rt_device *culprit;        /* the device that failed, if one did */
    /* An output does not fit, and the shapes of the others need no more computing. */
    bool shapes_only;
    bool checks_file; /* the caller is already reading under the model's guard */
    nnport_status *st;
} context;

static inline bool has_callees(const nnport_operation *op) {
    return op->code == ANEURALNETWORKS_IF || op->code == ANEURALNETWORKS_WHILE;
}

static inline bool is_control_flow(const nnport_operation *op) {
    return has_callees(op) || op->code == DEFERRED_OPERATION;
}

/* Where the two models are among the inputs of an IF or a WHILE; the data follows them. */
static inline uint32_t first_callee(const nnport_operation *op) {
    return op->code == ANEURALNETWORKS_IF;
}

/* Such a part is one operation, and its ports are that operation's operands. */
static inline bool is_in_runtime(const routine *r, uint32_t operation) {
    return r->placements[operation].where == IN_RUNTIME;
}

static inline bool is_update(const routine *r, uint32_t operation) {
    return is_in_runtime(r, operation) && !is_control_flow(&r->graph->operations[operation]);
}

static inline bool has_data_shapes(const nnport_operation *op) {
    const op_row *row = nnport_op_row(op->code);
    return row && row->flags & DATA_SHAPES;
}

/* Decides where each operation runs, and no more. The model must outlive the partition. */
int nnport_partition_place(const rt_model *m, const partition_options *options, partition **out,
                           nnport_status *st);
/* Cuts the routines into parts, and has drivers prepare those for which nothing is left open. */
int nnport_partition_compile(partition *p, context *c);
void nnport_partition_free(partition *p);
/* The one device that touches an input or output of the model, if it could do so in a buffer of its
 * own; else NULL. */
const rt_device *nnport_partition_keeper(const partition *p, bool output, uint32_t index);

/* The input whose very memory an output may be given, or NONE. */
static inline uint32_t nnport_partition_tie(const partition *p, uint32_t output) {
    return p->routines->ties ? p->routines->ties[output] : NONE;
}
/* The bytes that it and its present plans take, but for what the stores hold. */
size_t nnport_partition_footprint(const partition *p);
/* Frees the large buffers that idle frames keep between parts. */
void nnport_partition_trim(partition *p);

/* The stages of those, for one routine. */
int nnport_routine_place(partition *p, routine *r, nnport_status *st);
int nnport_routine_tie(routine *r, nnport_status *st);
int nnport_routine_cut(routine *r, nnport_status *st);

#endif
