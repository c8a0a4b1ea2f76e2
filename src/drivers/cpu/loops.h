/* A nest of loops over an output and up to two inputs, each with strides of its own. */
#ifndef NNPORT_CPU_LOOPS_H
#define NNPORT_CPU_LOOPS_H

#include <nnport/driver.h>

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

typedef struct {
    size_t length;
    ptrdiff_t stride[3];
} loop;

/* Innermost first. The first two always exist, if only with a length of 1. A node's loops end after
 * the last that is used. */
typedef struct {
    uint32_t depth;
    size_t count;   /* of all elements */
    size_t size[3]; /* of one, in each array */
    ptrdiff_t offset[3];
    loop loop[NNPORT_MAX_RANK];
} loops;

static inline loops start_loops(size_t out_size, size_t a_size, size_t b_size) {
    const loop once = {1, {(ptrdiff_t)out_size, (ptrdiff_t)a_size, (ptrdiff_t)b_size}};
    return (loops){.count = 1, .size = {out_size, a_size, b_size}, .loop = {once, once}};
}

/* Adds a loop around the others, merged with the last where their strides allow. */
static inline void wrap_loop(loops *l, loop outer) {
    if (outer.length == 1) return;
    l->count *= outer.length;
    bool merges = l->depth > 0;
    for (int i = 0; i < 3 && merges; i++)
        merges = outer.stride[i] ==
                 l->loop[l->depth - 1].stride[i] * (ptrdiff_t)l->loop[l->depth - 1].length;
    if (merges)
        l->loop[l->depth - 1].length *= outer.length;
    else
        l->loop[l->depth++] = outer;
}

static inline size_t loops_bytes(const loops *l) {
    return offsetof(loops, loop) + MAX(l->depth, 2) * sizeof(loop);
}

/* Whether array i is `bytes` long and visited whole, in order. */
static inline bool visits_in_order(const loops *l, int i, size_t bytes) {
    ptrdiff_t stride = (ptrdiff_t)l->size[i];
    for (uint32_t d = 0; d < l->depth; stride *= (ptrdiff_t)l->loop[d++].length)
        if (l->loop[d].stride[i] != stride) return false;
    return !l->offset[i] && (size_t)stride == bytes;
}

/* The largest block of the two inner loops that starts at element `begin` and ends by `end`. */
static inline block block_at(const loops *l, char *const data[3], size_t begin, size_t end) {
    block b = {.count = end - begin, .rows = 1};
    size_t index[NNPORT_MAX_RANK], rest = index[0] = begin;
    if (l->depth > 1) {
        for (uint32_t d = 0; d < l->depth; rest /= l->loop[d++].length)
            index[d] = rest % l->loop[d].length;
        const size_t line = l->loop[0].length, whole_lines = b.count / line;
        if (!index[0] && whole_lines) b.rows = MIN(whole_lines, l->loop[1].length - index[1]);
        b.count = MIN(b.count, line - index[0]);
    }
    for (int i = 0; i < 3 && data[i]; i++) {
        b.data[i] = data[i] + l->offset[i];
        for (uint32_t d = 0; d < l->depth; d++)
            b.data[i] += (ptrdiff_t)index[d] * l->loop[d].stride[i];
        b.step[i] = l->loop[0].stride[i];
        b.pitch[i] = l->loop[1].stride[i];
    }
    return b;
}

/* Visits elements [begin, end), a block at a time. */
static inline __attribute__((always_inline)) void
each_block(const loops *l, char *const data[3], size_t begin, size_t end,
           void (*visit)(const void *context, block b), const void *context) {
    while (begin < end) {
        block b = block_at(l, data, begin, end);
        const size_t each = b.rows * b.count;
        /* Whole blocks follow one another along the third loop, with no division to find them. */
        const bool whole = l->depth > 2 && each == l->loop[0].length * l->loop[1].length;
        size_t blocks = 1;
        if (whole)
            blocks =
                MIN((end - begin) / each, l->loop[2].length - begin / each % l->loop[2].length);
        for (begin += blocks * each;;) {
            visit(context, b);
            if (!--blocks) break;
            for (int i = 0; i < 3 && data[i]; i++) b.data[i] += l->loop[2].stride[i];
        }
    }
}

#endif
