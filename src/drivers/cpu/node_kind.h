/* A kind of node plans one (tiles, packing, scratch) and turns ranges of its work into
 * kernel calls. */
#ifndef NNPORT_CPU_NODE_KIND_H
#define NNPORT_CPU_NODE_KIND_H

#include "drivers/cpu/program.h"

enum { MAX_CHAIN = 8 };

/* One thread's part in one run. */
typedef struct {
    char *arena, *scratch;
    const nnport_argument *inputs, *outputs;
    /* What its scratch holds from its last call, which the next may go on from. */
    const node *staged, *chained;
    size_t staged_from, staged_to, chained_to, rows_done[MAX_CHAIN];
    size_t strip;         /* the first of those in hand */
    nnport_status status; /* for a kind that can fail */
} worker;

static inline char *address_of(const worker *w, const value *v) {
    switch (v->place) {
    case IN_ARENA: return w->arena + v->at;
    case IN_INPUT: return w->inputs[v->at].data;
    case IN_OUTPUT: return w->outputs[v->at].data;
    case IN_STRIP: return w->scratch + v->at - w->strip * v->strip_bytes;
    default: return v->data;
    }
}

typedef struct {
    size_t begin, end;
} range;

/* Rows are counted through the batch. A ring keeps only the latest. */
typedef struct {
    char *data;
    size_t pitch, row_bytes, ring;
} image;

static inline char *image_row(const image *im, size_t y) {
    return im->data + (y < im->ring ? y : y % im->ring) * im->row_bytes;
}

typedef struct {
    image in, out, residual;
} images;

struct node_kind {
    void (*plan)(program *p, node *n);
    void (*run)(const node *n, worker *w, size_t begin, size_t end); /* a range of units */
    /* Window nodes that can be chained: part of the output, whose rows do not wrap
     * round a ring. */
    void (*run_rows)(const node *n, worker *w, const images *im, range rows, range channels);
    size_t parameter_size; /* a new node has so many zeroed bytes at `parameters` */
    bool small;            /* its nodes use only `lanes`, `applied`, or the fields beside `loops` */
    bool folds;            /* cheap enough to compute from constants while compiling */
    bool can_fail;         /* so it runs even if nothing reads its result; it never folds */
    bool packs;            /* weights for the store; its nodes have `parameters` or a `packing` */
};

#endif
