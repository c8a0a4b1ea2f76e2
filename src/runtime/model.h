/* A model: a graph, and the memories and other models that it keeps alive. */
#ifndef NNPORT_RUNTIME_MODEL_H
#define NNPORT_RUNTIME_MODEL_H

#include "builder/builder.h"
#include "graph/deferred.h"
#include "graph/limits.h"
#include "runtime/memory.h"

typedef struct ANeuralNetworksModel rt_model;

/* A DEFERRED operation, as a run meets it. */
typedef struct {
    const deferred_input *in;
    uint32_t in_count;
    uint64_t devices;
    uint32_t ordinal; /* among those that the run has met, from 1 */
} deferred_call;

/* Where an imported model comes from. It outlives the model. */
typedef struct model_origin {
    rt_memory *file; /* in which constants may lie */
    /* Gives a reference to what the operation stands for. */
    int (*compile_deferred)(struct model_origin *self, const deferred_call *call,
                            ANeuralNetworksCompilation **out, nnport_status *st);
} model_origin;

struct ANeuralNetworksModel {
    refcount references;
    bool closed; /* `finish` has been called */
    uint32_t nesting;
    nnport_builder *builder;
    const nnport_graph *graph; /* NULL unless `finish` succeeded */
    model_origin *origin;      /* NULL unless it was imported */
    rt_memory **memories;
    guard *guard;          /* of one of those, or of a referenced model's; may be NULL */
    rt_model **referenced; /* indexed by the `value.offset` of a subgraph operand */
    uint32_t memory_count, memory_capacity, referenced_count, referenced_capacity;
};

int nnport_model_create(rt_model **out, nnport_status *st);
/* A finished model of an importer's graph. It takes the graph unless it fails. */
int nnport_model_adopt(nnport_builder *graph, model_origin *origin, rt_model **out,
                       nnport_status *st);
void nnport_model_release(rt_model *m);
int nnport_model_use_memory(rt_model *m, int32_t index, rt_memory *source, size_t offset,
                            size_t length, nnport_status *st);
int nnport_model_use_model(rt_model *m, int32_t index, rt_model *other, nnport_status *st);
int nnport_model_finish(rt_model *m, nnport_status *st);

#endif
