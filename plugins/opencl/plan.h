/* A prepared graph: a list of kernel launches, and the buffers that they use. */
#ifndef NNPORT_OPENCL_PLAN_H
#define NNPORT_OPENCL_PLAN_H

#include <pthread.h>

#include "programs.h"

typedef enum {
    NOWHERE,   /* buffer 0, which unused ports name */
    TEMPORARY, /* in a session's arena */
    CONSTANT,  /* uploaded once */
    FOLDED,    /* computed once, from constants alone */
    ARGUMENT   /* an input, an output, or the report of a bad index */
} residence;

typedef struct {
    residence residence;
    size_t bytes;
    const void *data; /* of a constant */
    bool owned;       /* whether that is the plan's to free */
    bool shareable;   /* whether plans of the same model have the same bytes at that address */
    cl_mem memory;    /* of a constant or a folded buffer that some step uses */
    uint32_t block;   /* of a temporary, in the arena */
} buffer;

/* The arguments' buffers come first: the inputs, the outputs, and then the report. */
enum { FIRST_ARGUMENT = 1 };

/* What a gather writes when an index is out of range. */
typedef struct {
    int32_t step; /* counted from 1; 0 if all is well */
    int32_t unused;
    int64_t index;
} report;

enum { MAX_SOURCES = 3 };

typedef struct {
    kernel_id kernel;
    uint32_t variant;
    size_t groups;
    uint32_t buffers[PORTS];
    formats formats;
    union {
        loops loops;
        lanes lanes;
        lookup lookup;
        window window;
        product product;
    };
    cl_mem formats_memory, parameters_memory; /* those two on the device */
    int32_t code;                             /* of its first operation */
    uint32_t source_count, sources[MAX_SOURCES];
    uint64_t multiplies;
} step;

typedef struct session session;

typedef struct {
    const nnport_graph *graph;
    int side; /* every work-group has side * side items */
    step *steps;
    buffer *buffers;
    uint32_t step_count, buffer_count;
    uint32_t folded_count; /* the first steps, which only the warm-up runs */
    size_t arena_bytes;
    bool reports;
    bool programs[PROGRAM_COUNT];
    pthread_mutex_t lock;
    session *idle; /* a list, under the lock */
} plan;

static inline uint32_t report_buffer(const nnport_graph *graph) {
    return FIRST_ARGUMENT + graph->input_count + graph->output_count;
}

/* lower/lower.c */
void nnport_cl_judge(const nnport_graph *graph, const nnport_operation *operation,
                     nnport_verdict *verdict);
/* Fills the steps and the buffers. All the steps that write a buffer come before any
 * that reads it. */
int nnport_cl_lower(plan *p, nnport_status *st);

/* schedule.c */
/* Drops the steps that no output needs, puts those that only depend on constants first, and lays
 * out the arena. */
int nnport_cl_schedule(plan *p, nnport_status *st);

#endif
