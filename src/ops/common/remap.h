/* The reference for slices, paddings and other moves in which each dimension is mapped alone. */
#ifndef NNPORT_OPS_COMMON_REMAP_H
#define NNPORT_OPS_COMMON_REMAP_H

#include "ops/common/family.h"

typedef struct {
    /* The input coordinate that output coordinate j of dimension d reads. Outside the input means
     * padding. */
    int64_t (*source)(const op_call *call, uint32_t d, int64_t j);
    uint32_t dropped;      /* a bit for each dimension of the input that the output lacks */
    const tensor *padding; /* a scalar; NULL for a real 0 */
} remapping;

int nnport_remap(const op_call *call, remapping how);

static inline int64_t size_of(const op_call *call, uint32_t d) {
    return call->in[INPUT].shape.dim[d];
}

#endif
