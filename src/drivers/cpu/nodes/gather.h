/* Copies the slices that indices name. */
#ifndef NNPORT_CPU_NODES_GATHER_H
#define NNPORT_CPU_NODES_GATHER_H

#include "drivers/cpu/nodes/nodes.h"

enum { IN_INDICES = IN_DATA + 1 };

/* From [outer][length][slice] to [outer][count][slice]. */
typedef struct {
    size_t outer, length, slice_bytes, count, index_size;
    size_t sharing;        /* so many neighbours among `outer` have the same indices */
    const char *operation; /* to blame for an index out of range */
} gathering;

/* Turns each of `count` tuples of indices into the int64_t number of its slice. */
typedef struct {
    size_t count, depth, index_size;
    uint32_t sizes[NNPORT_MAX_RANK];
    bool skips_negative; /* and gives -1 for such a tuple */
    const char *operation;
} locating;

/* The second is for indices that are known to be in range. */
extern const node_kind nnport_gather_kind, nnport_sure_gather_kind, nnport_locate_kind;

static inline int64_t load_index(const void *indices, size_t size, size_t i) {
    return size == 8 ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
}

#endif
