/* The fast form of DETECTION_POSTPROCESSING. A unit is one image. Detectors keep tens of their
 * thousands of anchors, so nothing is sorted, and only the anchors that are reached are decoded. */
#include <string.h>

#include "drivers/cpu/nodes/nodes.h"

enum { BUCKET = 64 };

typedef struct {
    float top, left, bottom, right;
} box;

static box decode(const detector *d, const float *anchor, const float *delta) {
    const float y = anchor[0] + anchor[2] * (delta[0] / d->scales[0]),
                x = anchor[1] + anchor[3] * (delta[1] / d->scales[1]);
    const float height = anchor[2] * expf(delta[2] / d->scales[2]),
                width = anchor[3] * expf(delta[3] / d->scales[3]);
    return (box){y - height / 2, x - width / 2, y + height / 2, x + width / 2};
}

static float overlap(box a, box b) {
    const float height = MIN(a.bottom, b.bottom) - MAX(a.top, b.top),
                width = MIN(a.right, b.right) - MAX(a.left, b.left);
    const float shared = height > 0 && width > 0 ? height * width : 0;
    const float areas =
        (a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top);
    return shared > 0 ? shared / (areas - shared) : 0;
}

/* y[i] is the largest of `length` floats at x + i * step. NaN never wins. */
static void maxima(const node *n, const float *x, size_t step, size_t length, float *y,
                   size_t count) {
    n->k->fold[FOLD_MAX_NUMBER](&(fold_job){(const char *)x, (char *)y, count, step * sizeof *x,
                                            length, sizeof *x, .limits = NO_LIMITS});
}

/* The first of the largest. NaN comes last; `skip` is NULL, or marks what is taken. */
static size_t first_largest(const float *x, size_t count, const bool *skip) {
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        if (!(skip && skip[i]) &&
            (best == count || x[i] > x[best] || (isnan(x[best]) && !isnan(x[i]))))
            best = i;
    return best;
}

static void plan(program *p, node *n) {
    (void)p;
    const detector *d = &n->detector;
    n->kernel = "detect";
    n->units = d->batches;
    n->scratch = div_up(d->anchors, BUCKET) * (BUCKET + 1) * sizeof(float) + d->classes;
    n->cycles = n->in[0]->bytes / 8;
}

/* Writes boxes, scores and labels, `slots` of each, and then their count. */
static void detect(const node *n, const float *scores, const float *deltas, const float *anchors,
                   char *out, char *scratch) {
    const detector *d = &n->detector;
    const size_t buckets = div_up(d->anchors, BUCKET), each = MIN(d->classes_each, d->classes - 1);
    float *best = (float *)scratch, *bucket_best = best + buckets * BUCKET;
    bool *emitted = (bool *)(bucket_best + buckets);
    maxima(n, scores + 1, d->classes, d->classes - 1, best, d->anchors);
    for (size_t i = d->anchors; i < buckets * BUCKET; i++) best[i] = -INFINITY;
    maxima(n, best, BUCKET, BUCKET, bucket_best, buckets);

    box *boxes = memset(out, 0, detections_bytes(d));
    float *out_scores = (float *)(boxes + d->slots);
    int32_t *labels = (int32_t *)(out_scores + d->slots);
    size_t count = 0;
    while (count < d->most * each) {
        const size_t bucket = first_largest(bucket_best, buckets, NULL);
        if (!(bucket_best[bucket] > d->min_score)) break;
        const size_t row = bucket * BUCKET + first_largest(best + bucket * BUCKET, BUCKET, NULL);
        best[row] = -INFINITY;
        maxima(n, best + bucket * BUCKET, BUCKET, BUCKET, bucket_best + bucket, 1);

        const box candidate = decode(d, anchors + 4 * row, deltas + row * d->deltas_each);
        size_t kept = 0;
        while (kept < count && !(overlap(candidate, boxes[kept]) >= d->iou_max)) kept += each;
        if (kept < count) continue;
        const float *classes = scores + row * d->classes + 1;
        memset(emitted, 0, d->classes);
        for (size_t i = 0; i < each; i++, count++) {
            const size_t label = first_largest(classes, d->classes - 1, emitted);
            emitted[label] = true;
            boxes[count] = candidate;
            out_scores[count] = classes[label];
            labels[count] = (int32_t)label + d->first_label;
        }
    }
    labels[d->slots] = (int32_t)count;
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const detector *d = &n->detector;
    const float *scores = (const float *)address_of(w, n->in[0]),
                *deltas = (const float *)address_of(w, n->in[1]);
    for (size_t i = begin; i < end; i++)
        detect(n, scores + i * d->anchors * d->classes, deltas + i * d->anchors * d->deltas_each,
               (const float *)address_of(w, n->in[2]),
               address_of(w, n->out) + i * detections_bytes(d), w->scratch);
}

const node_kind nnport_detect_kind = {plan, run};
