#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* glibc names it from 2.35 */
#endif

enum { SLOW_PAGE_NS = 2000000, MOST_SLOW_PAGES = 3 };
enum { LEAST_POPULATED = 32 << 10 }; /* one call then costs less than the faults */

/* A huge page usually comes five times faster than its small ones, and five times slower if the
 * kernel must compact memory for it or a virtual machine fetch it back from the host. After a few
 * such pages the rest are small, for the kernel to merge at its leisure. */
static void populate(char *pages, size_t bytes) {
    for (int slow = 0; bytes >= HUGE_PAGE && slow < MOST_SLOW_PAGES;
         pages += HUGE_PAGE, bytes -= HUGE_PAGE) {
        const uint64_t start = now_ns();
        madvise(pages, HUGE_PAGE, MADV_POPULATE_WRITE);
        slow += now_ns() - start > SLOW_PAGE_NS;
    }
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    madvise(pages, bytes, MADV_POPULATE_WRITE);
    madvise(pages, bytes, MADV_HUGEPAGE);
}

/* Whole small pages, from the start of a huge one. */
static char *map_aligned(size_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    bytes = round_up(bytes, (size_t)getpagesize());
    char *mapped =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    const size_t before = -(uintptr_t)mapped % HUGE_PAGE;
    if (before) munmap(mapped, before);
    munmap(mapped + before + bytes, HUGE_PAGE - before);
    madvise(mapped + before, bytes, MADV_HUGEPAGE);
    return mapped + before;
}

static size_t worth_populating(size_t bytes, size_t needed) {
    return MIN(round_up(needed, HUGE_PAGE), round_up(bytes, (size_t)getpagesize()));
}

void *nnport_map_pages(size_t bytes, size_t needed) {
    char *pages = bytes < HUGE_PAGE ? nnport_alloc_aligned(bytes) : map_aligned(bytes);
    if (!pages) return NULL;
    const size_t before = (uintptr_t)pages % (size_t)getpagesize();
    if (bytes >= HUGE_PAGE)
        populate(pages, worth_populating(bytes, needed));
    else if (needed >= LEAST_POPULATED)
        madvise(pages - before, before + needed, MADV_POPULATE_WRITE);
    return pages;
}

void nnport_unmap_pages(void *pages, size_t bytes) {
    if (bytes < HUGE_PAGE)
        free(pages);
    else if (pages)
        munmap(pages, bytes);
}

static void free_arena(arena *a) {
    if (a) nnport_unmap_pages(a, sizeof *a + a->bytes);
}

/* Fresh pages can cost more than the run that uses them, so a large arena takes its own along. */
static arena *enlarge(arena *a, size_t bytes, size_t needed) {
    const size_t had = sizeof *a + a->bytes, kept = had / HUGE_PAGE * HUGE_PAGE;
    char *pages = map_aligned(bytes);
    if (!pages) {
        free_arena(a);
        return NULL;
    }
    /* Before Linux 6.17 a move must stay within one mapping, and each enlargement adds one. */
    for (size_t at = 0; at < kept; at += HUGE_PAGE) {
        char *from = (char *)a + at, *to = pages + at;
        if (mremap(from, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to) continue;
        /* The page at `to` may be gone, and already another thread's. */
        munmap(from, had - at);
        munmap(pages, at);
        munmap(to + HUGE_PAGE, bytes - at - HUGE_PAGE);
        return NULL;
    }
    if (had > kept) munmap((char *)a + kept, had - kept);
    populate(pages + kept, MAX(worth_populating(bytes, needed), kept) - kept);
    return (arena *)pages;
}

arena *nnport_borrow_arena(arenas *all, size_t bytes, size_t needed) {
    arena *a = NULL;
    for (size_t i = 0; i < COUNT_OF(all->idle) && !a; i++)
        if (atomic_load_explicit(&all->idle[i], memory_order_relaxed))
            a = atomic_exchange(&all->idle[i], NULL);
    if (a && a->bytes >= bytes) return a;
    const size_t whole = saturating_add(sizeof *a, bytes);
    if (a && sizeof *a + a->bytes >= HUGE_PAGE) {
        a = enlarge(a, whole, needed);
    } else {
        free_arena(a);
        a = nnport_map_pages(whole, needed);
    }
    if (a) a->bytes = bytes;
    return a;
}

void nnport_return_arena(arenas *all, arena *a) {
    for (size_t i = 0; i < COUNT_OF(all->idle); i++)
        if (atomic_compare_exchange_strong(&all->idle[i], &(arena *){NULL}, a)) return;
    free_arena(a);
}

void nnport_free_arenas(arenas *all) {
    for (size_t i = 0; i < COUNT_OF(all->idle); i++) free_arena(all->idle[i]);
}
