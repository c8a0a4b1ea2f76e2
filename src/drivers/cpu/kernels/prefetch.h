/* How products ask for their weights before they need them. A core with AVX-512 does so from
 * several pages at once: Sapphire Rapids reads its memory 30% faster from two, and 40% from four.
 */
#ifndef NNPORT_CPU_PREFETCH_H
#define NNPORT_CPU_PREFETCH_H

#include "drivers/cpu/kernels/vec/vec.h"

/* From how many places the next panel is prefetched, with each row of one of `vecs` vectors. */
#define STREAMS(vecs) (1 + ((vecs)*VEC_BYTES > 128))

/* Where the tiles of a job stand in the next panel. */
typedef struct {
    const char *at;
    size_t step, apart; /* for each row of the panel, and between the streams */
} lookahead;

INLINE void look_ahead(lookahead *l, const int vecs) {
    __builtin_prefetch(l->at, 0, 2);
    if (STREAMS(vecs) > 1) __builtin_prefetch(l->at + l->apart, 0, 2);
    l->at += l->step;
}

enum { STREAMED_PAGES = 4, PAGE_BYTES = 4096, GROUP_BYTES = STREAMED_PAGES * PAGE_BYTES };

/* As `at` passes through an aligned group of pages, so many bytes at a time, this fetches all of
 * the group, from each of its pages at once. */
INLINE void fetch_from_pages(const char *at, const int bytes) {
    const size_t within = (uintptr_t)at % GROUP_BYTES;
    const char *first = at - within + within / STREAMED_PAGES;
    EACH (line, (bytes / STREAMED_PAGES + 63) / 64)
        EACH (page, STREAMED_PAGES) __builtin_prefetch(first + page * PAGE_BYTES + 64 * line, 0, 2);
}

/* For a kernel that is reading so many bytes at `at`, and goes on from there: the next panel
 * follows this one. */
INLINE void fetch_ahead(const char *at, const int bytes) {
    enum { DISTANCE = 2048 };
    if (VEC_BYTES == 64 && bytes > 128)
        fetch_from_pages(at + GROUP_BYTES, bytes);
    else
        EACH (line, (bytes + 63) / 64) __builtin_prefetch(at + DISTANCE + 64 * line, 0, 2);
}

#endif
