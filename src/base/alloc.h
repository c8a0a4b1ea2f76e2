/* Allocation beyond malloc's. Everything here is released with free(). */
#ifndef NNPORT_BASE_ALLOC_H
#define NNPORT_BASE_ALLOC_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { CACHE_LINE = 64 };

/* Uninitialised and aligned to a cache line. NULL only on failure, even for a length of 0. */
void *nnport_alloc_aligned(size_t length);
/* Zeroed. NULL only on failure, even for a count of 0. */
static inline void *alloc_array(size_t count, size_t size) {
    return calloc(count ? count : 1, size);
}

/* Makes room for `needed` elements in a growing array. On failure it returns false and
 * changes nothing. */
#define RESERVE(array, capacity, needed) \
    nnport_reserve(&(array), &(capacity), needed, sizeof *(array))
bool nnport_reserve(void *array_address, uint32_t *capacity, uint64_t needed, size_t size);

#endif
