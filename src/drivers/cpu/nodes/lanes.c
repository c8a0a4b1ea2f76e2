/* The nodes that work along one axis: reductions and softmax. */
#include "drivers/cpu/nodes/nodes.h"

/* A long sum is taken in blocks, for a few results at a time. */
enum { BLOCK = 1024, SUMS_AT_ONCE = MAX_PANEL };

static bool sums_in_blocks(const along_axis *l) {
    return !l->fold.kernel && l->fold.kind == FOLD_SUM && l->length > LONGEST_SUM;
}

static void sum_blocks(const kernels *k, fold_job job, char *sums) {
    const size_t blocks = div_up(job.length, BLOCK), bytes = job.count * sizeof(float);
    for (size_t i = 0; i < blocks; i++)
        k->fold[FOLD_SUM](&(fold_job){job.x + i * BLOCK * job.pitch, sums + i * bytes, job.count,
                                      job.step, MIN(BLOCK, job.length - i * BLOCK), job.pitch,
                                      .scale = 1, .limits = NO_LIMITS});
    job.x = sums;
    job.step = sizeof(float);
    job.length = blocks;
    job.pitch = bytes;
    k->fold[FOLD_SUM](&job);
}

static void plan_fold(program *p, node *n) {
    (void)p;
    const along_axis *l = &n->lanes;
    n->kernel = "reduce";
    n->units = l->outer * l->inner;
    n->least_units = l->inner > 1 ? MIN(l->inner, MAX_PANEL) : 1;
    n->cycles = n->in[0]->bytes / n->k->lanes + n->units;
    if (sums_in_blocks(l))
        n->scratch = div_up(l->length, BLOCK) * MIN(n->units, SUMS_AT_ONCE) * sizeof(float);
}

static void run_fold(const node *n, worker *w, size_t begin, size_t end) {
    const along_axis *l = &n->lanes;
    fold_job job = l->fold.job;
    job.length = l->length;
    job.step = l->inner > 1 ? l->size : l->length * l->size;
    job.pitch = l->inner * l->size;
    for (; begin < end; begin += job.count) {
        const size_t outer = begin / l->inner, inner = begin % l->inner;
        job.count = l->inner > 1 ? MIN(end - begin, l->inner - inner) : end - begin;
        job.x = address_of(w, n->in[0]) + outer * l->length * job.pitch + inner * l->size;
        job.y = address_of(w, n->out) + begin * l->size;
        if (sums_in_blocks(l)) {
            job.count = MIN(job.count, SUMS_AT_ONCE);
            sum_blocks(n->k, job, w->scratch);
        } else {
            (l->fold.kernel ? l->fold.kernel : n->k->fold[l->fold.kind])(&job);
        }
    }
}

static void plan_softmax(program *p, node *n) {
    (void)p;
    n->kernel = "softmax";
    n->units = n->lanes.outer;
    n->scratch = n->lanes.size == 1 ? 4 * n->lanes.length + 1024 : 0;
    n->cycles = n->lanes.outer * (n->lanes.length + 60);
}

static void run_softmax(const node *n, worker *w, size_t begin, size_t end) {
    const along_axis *l = &n->lanes;
    const void *x = address_of(w, n->in[0]) + begin * l->length * l->size;
    void *y = address_of(w, n->out) + begin * l->length * l->size;
    if (l->size == sizeof(float))
        n->k->softmax(x, y, l->length, end - begin, l->beta);
    else
        n->k->softmax_q8(x, y, l->length, end - begin, l->beta, w->scratch);
}

const node_kind nnport_fold_kind = {plan_fold, run_fold, .small = true, .folds = true};
const node_kind nnport_softmax_kind = {plan_softmax, run_softmax, .small = true};
