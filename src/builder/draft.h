/* A graph while it is being built; shared by the files that build one. */
#ifndef NNPORT_BUILDER_DRAFT_H
#define NNPORT_BUILDER_DRAFT_H

#include "builder/builder.h"

struct nnport_builder {
    nnport_graph graph; /* holds the counts, and its pointers follow the arrays below */
    nnport_operand *operands;
    const void **uncopied; /* for each operand in the pool of large values, the client's bytes */
    nnport_operation *operations;
    uint32_t *indices;
    uint32_t *ends; /* the inputs, then the outputs */
    nnport_pool *pools;
    char *small_values, *large_values;
    const nnport_graph **referenced;
    uint32_t referenced_count;
    bool operands_settled; /* none has changed since the operations that use it were checked */
    nnport_builder *owned; /* another that is freed with it, and so on */
    struct {
        uint32_t operands, uncopied, operations, indices, pools, small_values, referenced;
    } room;
};

static inline const nnport_builder *builder_of(const nnport_graph *graph) {
    return (const nnport_builder *)graph;
}

/* Gives a per-channel operand scales that lie in a pool, and have been checked. */
int nnport_builder_share_channel_scales(nnport_builder *b, uint32_t index, uint32_t axis,
                                        const nnport_pool *pool, const float *scales,
                                        nnport_status *st);

/* Such as "a constant". */
const char *nnport_lifetime_text(uint32_t lifetime);

#endif
