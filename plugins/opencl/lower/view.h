/* A tensor as a way of walking a buffer. Slicing, permuting and broadcasting only make
 * another view. */
#ifndef NNPORT_OPENCL_VIEW_H
#define NNPORT_OPENCL_VIEW_H

#include "plan.h"

typedef struct {
    uint32_t buffer; /* 0 for no tensor */
    format format;
    int start, rank, size[MAX_LOOPS], step[MAX_LOOPS];
} view;

/* A rank and sizes, or a permutation. */
#define LIST(...) \
    sizeof(int[]){__VA_ARGS__} / sizeof(int), (const int[]) { __VA_ARGS__ }

/* The elements in dimensions `first` up to `end`. */
static inline int span(const view *v, int first, int end) {
    unsigned count = 1; /* may wrap on the way to an empty dimension */
    for (int d = first; d < end; d++) count *= v->size[d];
    return (int)count;
}

static inline int count_of(const view *v) { return span(v, 0, v->rank); }
static inline size_t bytes_of(const view *v) {
    return (size_t)count_of(v) * size_of(v->format.type);
}

static inline bool is_dense(const view *v) {
    for (int d = 0; d < v->rank; d++)
        if (v->size[d] > 1 && v->step[d] != span(v, d + 1, v->rank)) return false;
    return !v->start;
}

/* Of a dense view. */
static inline view reshaped(view v, int rank, const int *sizes) {
    v.rank = rank;
    for (int d = 0; d < rank; d++) v.size[d] = sizes[d];
    for (int d = 0; d < rank; d++) v.step[d] = span(&v, d + 1, rank);
    return v;
}

/* A dense view as [before][dimension d][after]. */
static inline view around(view v, int d) {
    return reshaped(v, LIST(span(&v, 0, d), v.size[d], span(&v, d + 1, v.rank)));
}

static inline view permuted(view v, int rank, const int *order) {
    const view from = v;
    for (int d = 0; d < rank; d++) {
        v.size[d] = from.size[order[d]];
        v.step[d] = from.step[order[d]];
    }
    return v;
}

static inline view sliced(view v, int d, int first, int count, int stride) {
    v.start += first * v.step[d];
    v.size[d] = count;
    if (count > 1) v.step[d] *= stride;
    return v;
}

/* Broadcast to these sizes. */
static inline view stretched(view v, int rank, const int *sizes) {
    const view from = v;
    v.rank = rank;
    for (int d = 0, old = from.rank - rank; d < rank; d++, old++) {
        v.size[d] = sizes[d];
        v.step[d] = old >= 0 && from.size[old] != 1 ? from.step[old] : 0;
    }
    return v;
}

#endif
