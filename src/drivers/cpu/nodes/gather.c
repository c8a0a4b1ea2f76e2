#include "drivers/cpu/nodes/gather.h"

#include <inttypes.h>
#include <string.h>

static void refuse(const node *n, worker *w, const char *operation, size_t position, size_t limit,
                   int64_t index) {
    nnport_status_set(&w->status, ANEURALNETWORKS_OP_FAILED,
                      "%s (operation %u): index %zu must be in [0, %zu), but is %" PRId64,
                      operation, n->sources[0], position, limit, index);
}

static void plan_gather(program *p, node *n) {
    (void)p;
    const gathering *g = n->parameters;
    n->kernel = "gather";
    n->units = g->outer * g->count;
    n->cycles = n->units * (g->slice_bytes > 16 ? 16 : 2) + n->out->bytes / 16;
}

/* Returns where it stopped: at `end`, or at an index out of range. */
static inline __attribute__((always_inline)) size_t copy_slices(const gathering *g, const char *x,
                                                                const void *indices, char *y,
                                                                size_t i, size_t end,
                                                                const size_t bytes) {
    const size_t length = g->length, index_size = g->index_size;
    for (; i < end; i++, y += bytes) {
        const int64_t index = load_index(indices, index_size, i);
        if ((uint64_t)index >= length) break;
        memcpy(y, x + (size_t)index * bytes, bytes);
    }
    return i;
}

static size_t copy_any_slices(const gathering *g, const char *x, const void *indices, char *y,
                              size_t i, size_t end) {
    switch (g->slice_bytes) {
    case 1: return copy_slices(g, x, indices, y, i, end, 1);
    case 2: return copy_slices(g, x, indices, y, i, end, 2);
    case 3: return copy_slices(g, x, indices, y, i, end, 3);
    case 4: return copy_slices(g, x, indices, y, i, end, 4);
    case 8: return copy_slices(g, x, indices, y, i, end, 8);
    case 12: return copy_slices(g, x, indices, y, i, end, 12);
    case 16: return copy_slices(g, x, indices, y, i, end, 16);
    case 32: return copy_slices(g, x, indices, y, i, end, 32);
    default: return copy_slices(g, x, indices, y, i, end, g->slice_bytes);
    }
}

static void run_gather(const node *n, worker *w, size_t begin, size_t end) {
    const gathering *g = n->parameters;
    const void *indices = address_of(w, n->in[IN_INDICES]);
    for (size_t count; begin < end; begin += count) {
        const size_t outer = begin / g->count, column = begin % g->count;
        const size_t first = outer / g->sharing * g->count + column;
        const char *x = address_of(w, n->in[IN_DATA]) + outer * g->length * g->slice_bytes;
        char *y = address_of(w, n->out) + begin * g->slice_bytes;
        count = MIN(end - begin, g->count - column);
        const size_t stop = copy_any_slices(g, x, indices, y, first, first + count);
        if (stop == first + count) continue;
        refuse(n, w, g->operation, stop, g->length, load_index(indices, g->index_size, stop));
        return;
    }
}

static void plan_locate(program *p, node *n) {
    (void)p;
    const locating *l = n->parameters;
    n->kernel = "locate";
    n->units = l->count;
    n->cycles = l->count * (2 * l->depth + 1);
}

static bool has_negative(const locating *l, const void *indices, size_t tuple) {
    for (size_t d = 0; d < l->depth; d++)
        if (load_index(indices, l->index_size, tuple * l->depth + d) < 0) return true;
    return false;
}

static void run_locate(const node *n, worker *w, size_t begin, size_t end) {
    const locating l = *(const locating *)n->parameters;
    const void *indices = address_of(w, n->in[IN_DATA]);
    int64_t *slices = (int64_t *)address_of(w, n->out);
    for (size_t tuple = begin; tuple < end; tuple++) {
        int64_t slice = 0;
        for (size_t d = 0; d < l.depth && slice >= 0; d++) {
            const int64_t index = load_index(indices, l.index_size, tuple * l.depth + d);
            if ((uint64_t)index < l.sizes[d]) {
                slice = slice * l.sizes[d] + index;
            } else if (l.skips_negative && has_negative(&l, indices, tuple)) {
                slice = -1;
            } else {
                refuse(n, w, l.operation, tuple * l.depth + d, l.sizes[d], index);
                return;
            }
        }
        slices[tuple] = slice;
    }
}

const node_kind nnport_gather_kind = {plan_gather, run_gather, .parameter_size = sizeof(gathering),
                                      .can_fail = true};
const node_kind nnport_sure_gather_kind = {plan_gather, run_gather,
                                           .parameter_size = sizeof(gathering), .folds = true};
const node_kind nnport_locate_kind = {plan_locate, run_locate, .parameter_size = sizeof(locating),
                                      .can_fail = true};
