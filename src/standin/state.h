/* An interpreter is a session. For each graph of the file that is in use it has a signature, and
 * the tensors that clients see. */
#ifndef NNPORT_STANDIN_STATE_H
#define NNPORT_STANDIN_STATE_H

#include <nnport/module.h>
#include <pthread.h>
#include <stdatomic.h>

#include "report.h"

enum { TENSOR_ALIGNMENT = 64, NOT_AN_OUTPUT = -1 };

typedef struct graph graph;

/* One that is no input, output, variable or constant is inner. It has no data until somebody asks
 * for that, and is an output of the signature from then on. */
typedef struct {
    TfLiteTensor shown;
    graph *graph;
    bool is_input;
    bool is_watched; /* a variable of the session, which is copied in and out at each run */
    int32_t output;  /* its first position among the signature's outputs, or NOT_AN_OUTPUT */
    /* The client's, if the allocation type says so. Otherwise its own: a copy of a constant, of a
     * variable, of packed 4-bit values, or of an output whose shape depends on data, which thus
     * moves only when it grows. */
    TfLiteCustomAllocation memory;
    TfLiteAffineQuantization affine;
} tensor;

struct graph {
    TfLiteInterpreter *interpreter;
    uint32_t index;
    const nnport_file_graph *file;
    nnport_signature *signature; /* NULL until tensors are first allocated */
    bool ready;                  /* allocated since the last resize */
    bool was_resized;            /* ever */
    bool has_watched;            /* any of its tensors */
    bool has_run;                /* since then, or since the variables were reset */
    uint32_t output_count;       /* the file's, and the inner tensors that are kept */
    uint32_t computed_count;     /* those of them that the last run had */
    tensor **outputs;
    void **arguments; /* of a run: the inputs, then the outputs */
    tensor tensors[];
};

struct TfLiteInterpreter {
    reporter reporter;
    nnport_session *session;
    const nnport_file_outline *outline;
    bool cancellable;
    atomic_bool cancelled;
    /* Keeps a canceller from `graphs` while they or their signatures change. */
    pthread_mutex_t lock;
    graph *graphs[]; /* by number; NULL until used, but for the main one */
};

static inline reporter reporter_of(const graph *g) { return g->interpreter->reporter; }
static inline int32_t index_of(const tensor *t) { return (int32_t)(t - t->graph->tensors); }
static inline bool is_constant(const tensor *t) {
    return t->shown.allocation_type == kTfLiteMmapRo;
}
static inline bool is_state(const tensor *t) { return t->shown.is_variable && !t->is_input; }
static inline bool is_custom(const tensor *t) { return t->shown.allocation_type == kTfLiteCustom; }

#endif
