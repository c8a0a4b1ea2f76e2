/* A binary heap of int64_t, with the least on top. An entry is a key with an index below it. */
#ifndef NNPORT_CPU_HEAP_H
#define NNPORT_CPU_HEAP_H

#include "drivers/cpu/operations/operation.h"

INLINE int64_t entry_of(int32_t key, size_t index) {
    return key * (INT64_C(1) << 32) + (int64_t)index;
}
INLINE int32_t key_of(int64_t entry) { return (int32_t)(entry >> 32); }

/* The hole goes all the way down, which needs no branch, and the entry then rises to its place. */
static inline void sink(int64_t *heap, size_t count, size_t top, int64_t entry) {
    size_t hole = top;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += heap[MIN(child + 1, count - 1)] < heap[child];
        heap[hole] = heap[child];
    }
    for (; hole > top && entry < heap[(hole - 1) / 2]; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

static inline void make_heap(int64_t *heap, size_t count) {
    for (size_t i = count / 2; i--;) sink(heap, count, i, heap[i]);
}

#endif
