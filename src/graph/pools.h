/* Where a graph keeps its constants. */
#ifndef NNPORT_GRAPH_POOLS_H
#define NNPORT_GRAPH_POOLS_H

#include <nnport/driver.h>

/* The pools of a finished graph. The client's memories follow these two, which have no file. */
enum { POOL_OF_SMALL_VALUES, POOL_OF_LARGE_VALUES, FIRST_CLIENT_POOL };

static inline bool same_pool(const nnport_pool *a, const nnport_pool *b) {
    return a->data == b->data && a->length == b->length && a->fd == b->fd &&
           a->fd_offset == b->fd_offset;
}

#endif
