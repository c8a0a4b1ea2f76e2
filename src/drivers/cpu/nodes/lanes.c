/* The nodes that work along one axis: reductions, softmax, the index of the best, and gather. */
#include <string.h>

#include "drivers/cpu/nodes/nodes.h"

/* A long sum is taken in blocks, for a few results at a time. */
enum { BLOCK = 1024, SUMS_AT_ONCE = MAX_PANEL };

static bool sums_in_blocks(const lanes *l) {
    return l->fold.kind == FOLD_SUM && l->length > LONGEST_SUM;
}

static void sum_blocks(const kernels *k, fold_job job, char *sums) {
    const size_t blocks = div_up(job.length, BLOCK), bytes = job.count * sizeof(float);
    for (size_t i = 0; i < blocks; i++)
        k->fold[FOLD_SUM](&(fold_job){job.x + i * BLOCK * job.pitch, sums + i * bytes, job.count,
                                      job.step, MIN(BLOCK, job.length - i * BLOCK), job.pitch,
                                      .scale = 1, .limits = NO_LIMITS});
    job.x = sums, job.step = sizeof(float), job.length = blocks, job.pitch = bytes;
    k->fold[FOLD_SUM](&job);
}

static void plan_fold(program *p, node *n) {
    (void)p;
    const lanes *l = &n->lanes;
    n->kernel = "reduce";
    n->units = l->outer * l->inner;
    n->least_units = l->inner > 1 ? MIN(l->inner, MAX_PANEL) : 1;
    n->cycles = n->in[0]->bytes / n->k->lanes + n->units;
    if (sums_in_blocks(l))
        n->scratch = div_up(l->length, BLOCK) * MIN(n->units, SUMS_AT_ONCE) * sizeof(float);
}

static void run_fold(const node *n, worker *w, size_t begin, size_t end) {
    const lanes *l = &n->lanes;
    fold_job job = l->fold.job;
    job.length = l->length;
    job.step = l->inner > 1 ? l->size : l->length * l->size;
    job.pitch = l->inner * l->size;
    for (; begin < end; begin += job.count) {
        const size_t outer = begin / l->inner, inner = begin % l->inner;
        job.count = l->inner > 1 ? MIN(end - begin, l->inner - inner) : end - begin;
        job.x = address_of(w, n->in[0]) + outer * l->length * job.pitch + inner * l->size;
        job.y = address_of(w, n->out) + begin * l->size;
        if (sums_in_blocks(l))
            job.count = MIN(job.count, SUMS_AT_ONCE), sum_blocks(n->k, job, w->scratch);
        else
            n->k->fold[l->fold.kind](&job);
    }
}

static void plan_softmax(program *p, node *n) {
    (void)p;
    n->kernel = "softmax";
    n->units = n->lanes.outer;
    n->scratch = n->lanes.size == 1 ? 4 * n->lanes.length + 256 : 0;
    n->cycles = n->lanes.outer * (n->lanes.length + 60);
}

static void run_softmax(const node *n, worker *w, size_t begin, size_t end) {
    const lanes *l = &n->lanes;
    const void *x = address_of(w, n->in[0]) + begin * l->length * l->size;
    void *y = address_of(w, n->out) + begin * l->length * l->size;
    if (l->size == sizeof(float)) {
        n->k->softmax(x, y, l->length, end - begin, l->beta);
        return;
    }
    for (size_t at = 0; at < (end - begin) * l->length; at += l->length)
        n->k->softmax_q8((const uint8_t *)x + at, (uint8_t *)y + at, l->length, l->beta,
                         w->scratch);
}

static void plan_arg_best(program *p, node *n) {
    (void)p;
    n->kernel = "arg best";
    n->units = n->lanes.outer * n->lanes.inner;
    n->cycles = n->units * n->lanes.length * 2;
}

static inline __attribute__((always_inline)) int32_t index_of_best(const lanes *l, const char *x,
                                                                   const bool bytes) {
    const float sign = l->smallest ? -1 : 1;
    float best = 0;
    size_t where = 0;
    for (size_t i = 0; i < l->length; i++, x += l->inner * l->size) {
        const float v = sign * (bytes ? (float)*(const uint8_t *)x : *(const float *)x);
        if (v > best || !i) best = v, where = i;
    }
    return (int32_t)where;
}

static void run_arg_best(const node *n, worker *w, size_t begin, size_t end) {
    const lanes *l = &n->lanes;
    int32_t *y = (int32_t *)address_of(w, n->out);
    for (size_t i = begin; i < end; i++) {
        const char *x = address_of(w, n->in[0]) +
                        (i / l->inner * l->length * l->inner + i % l->inner) * l->size;
        y[i] = l->size == 1 ? index_of_best(l, x, true) : index_of_best(l, x, false);
    }
}

static void plan_gather(program *p, node *n) {
    (void)p;
    n->kernel = "gather";
    n->units = n->lanes.outer * n->lanes.indices.count;
    n->cycles = n->units * 16 + n->out->bytes / 16;
}

static void run_gather(const node *n, worker *w, size_t begin, size_t end) {
    const lanes *l = &n->lanes;
    const size_t bytes = l->inner * l->size;
    const char *x = address_of(w, n->in[0]) + begin / l->indices.count * l->length * bytes;
    const void *indices = address_of(w, n->in[1]);
    char *y = address_of(w, n->out) + begin * bytes;
    for (size_t i = begin % l->indices.count; begin < end; begin++, y += bytes) {
        const int64_t index =
            l->indices.size == 8 ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
        if ((uint64_t)index >= l->length) {
            w->failed = n, w->bad_position = i, w->bad_index = index;
            return;
        }
        memcpy(y, x + (size_t)index * bytes, bytes);
        if (++i == l->indices.count) i = 0, x += l->length * bytes;
    }
}

const node_kind nnport_fold_kind = {plan_fold, run_fold, .folds = true};
const node_kind nnport_softmax_kind = {plan_softmax, run_softmax};
const node_kind nnport_arg_best_kind = {plan_arg_best, run_arg_best};
const node_kind nnport_gather_kind = {plan_gather, run_gather};
