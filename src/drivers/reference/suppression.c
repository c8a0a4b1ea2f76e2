/* The detection operations that choose among boxes by non-maximum suppression. */
#include "base/alloc.h"
#include "drivers/reference/box.h"

typedef struct {
    box box;
    float score;
    uint32_t label, row;
} candidate;

/* Best first and NaN last. Ties go to the lower label, then to the lower row. */
static int by_score(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score)) return isnan(a->score) ? 1 : -1;
    if (islessgreater(a->score, b->score)) return a->score > b->score ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static int by_label(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->label == b->label ? by_score(a, b) : a->label < b->label ? -1 : 1;
}

static size_t keep_best(candidate *list, size_t count, size_t limit) {
    qsort(list, count, sizeof *list, by_score);
    return MIN(count, limit);
}

/* A scalar that sets no limit where it is below `least`. */
static size_t load_limit(const tensor *t, int64_t least) {
    return load_int(t, 0) < least ? SIZE_MAX : (size_t)load_int(t, 0);
}

static void swap(candidate *a, candidate *b) {
    const candidate first = *a;
    *a = *b;
    *b = first;
}

/* Restores a heap that grows downwards from `root`, so that its best candidate is
 * last in memory. */
static void sift_down(candidate *root, size_t count, size_t node) {
    for (size_t child; (child = 2 * node + 1) < count; node = child) {
        if (child + 1 < count && by_score(root - child - 1, root - child) < 0) child++;
        if (by_score(root - node, root - child) < 0) break;
        swap(root - node, root - child);
    }
}

/* Hard suppression. It moves the candidates that are kept to the front, best first, and returns
 * their number. Detectors keep tens of their thousands of boxes, so a heap at the back of the list
 * orders only those reached. */
static size_t suppress(candidate *list, size_t count, size_t limit, float iou_max) {
    if (!count) return 0;
    candidate *root = list + count - 1;
    for (size_t node = count / 2; node--;) sift_down(root, count, node);
    size_t kept = 0;
    while (count && kept < limit) {
        candidate *best = root - --count;
        swap(root, best);
        sift_down(root, count, 0);
        size_t i = 0;
        while (i < kept && !(intersection_over_union(best->box, list[i].box) >= iou_max)) i++;
        if (i == kept) list[kept++] = *best;
    }
    return kept;
}

/* Runs `select` with room for `count` candidates. */
static int with_candidates(const op_call *call, size_t count,
                           int (*select)(const op_call *, candidate *)) {
    candidate *list = alloc_array(count, sizeof *list);
    const int rc =
        list ? select(call, list) : nnport_out_of_memory(call->st, "the candidate boxes");
    free(list);
    return rc;
}

static void shrink_outputs(const op_call *call, size_t count) {
    for (uint32_t i = 0; i < call->out_count; i++) call->out[i].shape.dim[0] = (uint32_t)count;
}

/* What the kernel of BOX_WITH_NMS_LIMIT multiplies a score by. */
static float damping(const tensor *in, float iou) {
    enum { HARD, LINEAR, GAUSSIAN };
    const int64_t kernel = load_int(&in[5], 0);
    if (kernel == GAUSSIAN) return expf(-iou * iou / load_float(&in[7], 0));
    return iou >= load_float(&in[6], 0) ? (kernel == LINEAR ? 1 - iou : 0) : 1;
}

/* Like `suppress`, but each box that is kept lowers the scores of the rest, which drop out
 * below a threshold. */
static size_t suppress_softly(const tensor *in, candidate *list, size_t count, size_t limit) {
    size_t kept = 0;
    for (; kept < count && kept < limit; kept++) {
        for (size_t i = kept + 1; i < count; i++)
            if (by_score(&list[i], &list[kept]) < 0) swap(&list[i], &list[kept]);
        size_t left = kept + 1;
        for (size_t i = left; i < count; i++) {
            list[i].score *= damping(in, intersection_over_union(list[i].box, list[kept].box));
            if (!(list[i].score < load_float(&in[8], 0))) list[left++] = list[i];
        }
        count = left;
    }
    return kept;
}

/* Leaves the results for the image of rows [first, end) in `list`, by rising class. */
static int limit_image(const op_call *call, uint32_t first, uint32_t end, candidate *list,
                       size_t *count) {
    const tensor *in = call->in;
    const size_t classes = in[0].shape.dim[1], limit = load_limit(&in[4], 0);
    size_t pooled = 0;
    for (uint32_t label = 1; label < classes; label++) {
        size_t found = 0;
        for (uint32_t row = first; row < end; row++) {
            candidate c = {
                .score = load_float(&in[0], row * classes + label), .label = label, .row = row};
            if (!(c.score > load_float(&in[3], 0))) continue;
            TRY(load_box(&in[1], row * classes + label, &c.box, call->st));
            list[pooled + found++] = c;
        }
        pooled += suppress_softly(in, list + pooled, found, limit);
    }
    *count = keep_best(list, pooled, limit);
    qsort(list, *count, sizeof *list, by_label);
    return 0;
}

/* Each run of equal batch indices is one image. */
static int limit_images(const op_call *call, candidate *list) {
    const tensor *batches = &call->in[2], *out = call->out;
    const uint32_t rows = batches->shape.dim[0];
    size_t at = 0;
    for (uint32_t first = 0, end; first < rows; first = end) {
        size_t batch, count;
        TRY(load_batch(batches, first, (size_t)INT32_MAX + 1, &batch, call->st));
        for (end = first + 1; end < rows && load_int(batches, end) == (int64_t)batch;) end++;
        TRY(limit_image(call, first, end, list, &count));
        for (size_t i = 0; i < count; i++, at++) {
            store_real(&out[0], at, list[i].score);
            store_box(&out[1], at, list[i].box);
            store_int(&out[2], at, list[i].label);
            store_int(&out[3], at, (int64_t)batch);
        }
    }
    shrink_outputs(call, at);
    return 0;
}

static int box_with_nms_limit(const op_call *call) {
    return with_candidates(call, shape_count(&call->in[0].shape), limit_images);
}

/* One candidate for each anchor at each position of an image. */
static int place_anchors(const op_call *call, size_t batch, candidate *list) {
    const tensor *in = call->in;
    const image scores = image_of(&in[0], load_int(&in[10], 0)),
                deltas = image_of(&in[1], load_int(&in[10], 0));
    uint32_t row = 0;
    for (size_t y = 0; y < scores.height; y++)
        for (size_t x = 0; x < scores.width; x++)
            for (size_t a = 0; a < scores.channels; a++, row++) {
                const float down = (float)y * load_float(&in[4], 0),
                            across = (float)x * load_float(&in[5], 0);
                box b;
                TRY(load_box(&in[2], a, &b, call->st));
                b = (box){b.x1 + across, b.y1 + down, b.x2 + across, b.y2 + down};
                b = transform_box(b, &in[1], image_at(&deltas, batch, y, x, 4 * a),
                                  deltas.channel_step, &in[3], batch);
                list[row] =
                    (candidate){b, load_float(&in[0], image_at(&scores, batch, y, x, a)), 0, row};
            }
    return 0;
}

static bool is_plausible(box b, float min_size, float image_height, float image_width) {
    const float w = b.x2 - b.x1, h = b.y2 - b.y1;
    return w > min_size && h > min_size && b.x1 + w / 2 < image_width &&
           b.y1 + h / 2 < image_height;
}

static int propose(const op_call *call, candidate *list) {
    const tensor *in = call->in, *sizes = &in[3], *out = call->out;
    size_t at = 0;
    for (size_t batch = 0; batch < sizes->shape.dim[0]; batch++) {
        TRY(place_anchors(call, batch, list));
        const size_t best = keep_best(list, shape_span(&in[0].shape, 1, 4), load_limit(&in[6], 1));
        size_t count = 0;
        for (size_t i = 0; i < best; i++)
            if (is_plausible(list[i].box, load_float(&in[9], 0), load_float(sizes, 2 * batch),
                             load_float(sizes, 2 * batch + 1)))
                list[count++] = list[i];
        count = suppress(list, count, load_limit(&in[7], 1), load_float(&in[8], 0));
        for (size_t i = 0; i < count; i++, at++) {
            store_real(&out[0], at, list[i].score);
            store_box(&out[1], at, list[i].box);
            store_int(&out[2], at, (int64_t)batch);
        }
    }
    shrink_outputs(call, at);
    return 0;
}

static int generate_proposals(const op_call *call) {
    return with_candidates(call, shape_span(&call->in[0].shape, 1, 4), propose);
}

/* DETECTION_POSTPROCESSING: anchors are (y, x, height, width), and so are the deltas and
 * their scales. */
static box decode_anchor(const tensor *in, size_t batch, size_t row) {
    float anchor[4], delta[4];
    for (size_t i = 0; i < 4; i++) {
        anchor[i] = load_float(&in[2], 4 * row + i);
        delta[i] = load_float(&in[1], (batch * in[1].shape.dim[1] + row) * in[1].shape.dim[2] + i) /
                   load_float(&in[3 + i], 0);
    }
    return box_around(anchor[1] + anchor[3] * delta[1], anchor[0] + anchor[2] * delta[0],
                      anchor[3] * expf(delta[3]), anchor[2] * expf(delta[2]));
}

/* Where an anchor's class scores start. */
static size_t scores_of(const tensor *scores, size_t batch, size_t row) {
    return (batch * scores->shape.dim[1] + row) * scores->shape.dim[2];
}

/* NaN never wins. */
static float largest_of(const tensor *t, size_t at, size_t end) {
    float largest = -INFINITY;
    for (; at < end; at++) {
        const float value = load_float(t, at);
        largest = MAX(value, largest);
    }
    return largest;
}

/* Suppresses among the anchors, each scored by the best of its classes [first, end). */
static size_t select_anchors(const tensor *in, size_t batch, uint32_t first, uint32_t end,
                             size_t limit, candidate *list) {
    size_t count = 0;
    for (uint32_t row = 0; row < in[0].shape.dim[1]; row++) {
        const size_t at = scores_of(&in[0], batch, row);
        const float score = largest_of(&in[0], at + first, at + end);
        if (score > load_float(&in[11], 0))
            list[count++] = (candidate){decode_anchor(in, batch, row), score, first, row};
    }
    return suppress(list, count, limit, load_float(&in[12], 0));
}

static size_t detect_per_class(const tensor *in, size_t batch, candidate *list) {
    size_t pooled = 0;
    for (uint32_t label = 1; label < in[0].shape.dim[2]; label++)
        pooled +=
            select_anchors(in, batch, label, label + 1, load_limit(&in[10], 1), list + pooled);
    return keep_best(list, pooled, load_limit(&in[8], 1));
}

/* The chosen anchors wait at the end of the list, past where their classes can reach. */
static size_t detect_per_anchor(const tensor *in, size_t batch, candidate *list) {
    const uint32_t classes = in[0].shape.dim[2];
    candidate *chosen = list + (size_t)in[0].shape.dim[1] * (classes - 1);
    const size_t count = select_anchors(in, batch, 1, classes, load_limit(&in[8], 1), chosen);
    size_t emitted = 0;
    for (const candidate *c = chosen; c < chosen + count; c++) {
        const size_t at = scores_of(&in[0], batch, c->row);
        for (uint32_t label = 1; label < classes; label++)
            list[emitted + label - 1] =
                (candidate){c->box, load_float(&in[0], at + label), label, c->row};
        emitted += keep_best(list + emitted, classes - 1, load_limit(&in[9], 1));
    }
    return emitted;
}

static int detect(const op_call *call, candidate *list) {
    const tensor *in = call->in, *out = call->out;
    const size_t slots = out[0].shape.dim[1];
    const int64_t first_label = load_int(&in[13], 0) ? 0 : 1;
    for (size_t batch = 0, at = 0; batch < out[0].shape.dim[0]; batch++) {
        const size_t count = load_int(&in[7], 0) ? detect_per_class(in, batch, list)
                                                 : detect_per_anchor(in, batch, list);
        for (size_t i = 0; i < slots; i++, at++) {
            const candidate c = i < count ? list[i] : (candidate){.label = (uint32_t)first_label};
            store_real(&out[0], at, c.score);
            /* Y comes first here. */
            store_box(&out[1], at, (box){c.box.y1, c.box.x1, c.box.y2, c.box.x2});
            store_int(&out[2], at, c.label - first_label);
        }
        store_int(&out[3], batch, (int64_t)count);
    }
    return 0;
}

static int detection_postprocessing(const op_call *call) {
    return with_candidates(call, shape_span(&call->in[0].shape, 1, 3), detect);
}

const kernel_row nnport_suppression_kernels[] = {
    {ANEURALNETWORKS_BOX_WITH_NMS_LIMIT, box_with_nms_limit},
    {ANEURALNETWORKS_GENERATE_PROPOSALS, generate_proposals},
    {ANEURALNETWORKS_DETECTION_POSTPROCESSING, detection_postprocessing},
    {0},
};
