/* A model: a graph, and the memories and other models that it keeps alive. */
#ifndef NNPORT_RUNTIME_MODEL_H
#define NNPORT_RUNTIME_MODEL_H

#include "graph/builder.h"
#include "graph/limits.h"
#include "runtime/memory.h"

typedef struct ANeuralNetworksModel rt_model;

struct ANeuralNetworksModel {
    refcount references;
    bool closed; /* `finish` has been called */
    uint32_t nesting;
    nnport_builder *builder;
    const nnport_graph *graph; /* NULL unless `finish` succeeded */
    rt_memory **memories;
    guard *guard;          /* of one of those, or of a referenced model's; may be NULL */
    rt_model **referenced; /* indexed by the `value.offset` of a subgraph operand */
    uint32_t memory_count, memory_capacity, referenced_count, referenced_capacity;
};

int nnport_model_create(rt_model **out, nnport_status *st);
/* A finished model of an importer's graph, whose constants may lie in `file`, which outlives it. It
 * takes the graph unless it fails. */
int nnport_model_adopt(nnport_builder *graph, rt_memory *file, rt_model **out, nnport_status *st);
void nnport_model_release(rt_model *m);
int nnport_model_use_memory(rt_model *m, int32_t index, rt_memory *source, size_t offset,
                            size_t length, nnport_status *st);
int nnport_model_use_model(rt_model *m, int32_t index, rt_model *other, nnport_status *st);
int nnport_model_finish(rt_model *m, nnport_status *st);

#endif
