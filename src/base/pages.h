/* Large blocks of memory, and the arenas that runs borrow. */
#ifndef NNPORT_BASE_PAGES_H
#define NNPORT_BASE_PAGES_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/alloc.h"

enum { HUGE_PAGE = 2 << 20 };

/* Memory aligned to a cache line, and in huge pages where it is large enough to fill them. The
 * first `needed` bytes are sure to be used. NULL on failure. */
void *nnport_map_pages(size_t bytes, size_t needed);
void nnport_unmap_pages(void *pages, size_t bytes);

/* A run's temporaries. */
typedef struct {
    size_t bytes;
    _Alignas(CACHE_LINE) char data[];
} arena;

/* Arenas between runs. Each grows to the largest that was asked for, so all plans of a
 * module share one. */
typedef struct {
    _Atomic(arena *) idle[8];
} arenas;

/* Uninitialised; the sizes are as for nnport_map_pages. NULL on failure. */
arena *nnport_borrow_arena(arenas *all, size_t bytes, size_t needed);
void nnport_return_arena(arenas *all, arena *a);
void nnport_free_arenas(arenas *all);

#endif
