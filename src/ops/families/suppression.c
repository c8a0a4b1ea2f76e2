/* Operations that choose among boxes by non-maximum suppression. */
#include "ops/families/suppression.h"

#include "ops/common/box.h"

/* Every output is a list, and one is of boxes. */
static void set_results(const op_call *call, uint32_t boxes, uint32_t at_most) {
    for (uint32_t i = 0; i < call->out_count; i++) call->out[i].shape = SHAPE(at_most);
    nnport_set_coordinates(&call->out[boxes], SHAPE(at_most, 4));
}

static void shrink_outputs(const op_call *call, size_t count) {
    for (uint32_t i = 0; i < call->out_count; i++) call->out[i].shape.dim[0] = (uint32_t)count;
}

/* ---- BOX_WITH_NMS_LIMIT. ---- */

enum { HARD, LINEAR, GAUSSIAN };

static int shape_limit(const op_call *call) {
    const uint32_t rows = call->in[LIMIT_SCORES].shape.dim[0];
    const uint32_t classes = call->in[LIMIT_SCORES].shape.dim[1];
    TRY(nnport_expect_classes(call, LIMIT_SCORES));
    TRY(nnport_expect_coordinates(call, LIMIT_BOXES, SHAPE(rows, 4 * classes)));
    TRY(nnport_expect_shape(call, LIMIT_BATCH_INDICES, SHAPE(rows)));
    if (rows) TRY(nnport_expect_range(call, LIMIT_KERNEL, HARD, GAUSSIAN));
    set_results(call, LIMIT_OUT_BOXES, rows * (classes - 1));
    return 0;
}

static int by_label(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->label == b->label ? nnport_by_score(a, b) : a->label < b->label ? -1 : 1;
}

/* What the kernel of BOX_WITH_NMS_LIMIT multiplies a score by. */
static float damping(const tensor *in, float iou) {
    const int64_t kernel = load_int(&in[LIMIT_KERNEL], 0);
    if (kernel == GAUSSIAN) return expf(-iou * iou / load_float(&in[LIMIT_SIGMA], 0));
    return iou >= load_float(&in[LIMIT_MAX_IOU], 0) ? (kernel == LINEAR ? 1 - iou : 0) : 1;
}

/* Like nnport_suppress, but each box that is kept lowers the scores of the rest, which drop out
 * below a threshold. */
static size_t suppress_softly(const tensor *in, candidate *list, size_t count, size_t limit) {
    size_t kept = 0;
    for (; kept < count && kept < limit; kept++) {
        for (size_t i = kept + 1; i < count; i++)
            if (nnport_by_score(&list[i], &list[kept]) < 0) swap(&list[i], &list[kept]);
        size_t left = kept + 1;
        for (size_t i = left; i < count; i++) {
            list[i].score *= damping(in, intersection_over_union(list[i].box, list[kept].box));
            if (!(list[i].score < load_float(&in[LIMIT_DROP_SCORE], 0))) list[left++] = list[i];
        }
        count = left;
    }
    return kept;
}

/* Leaves the results for the image of rows [first, end) in `list`, by rising class. */
static int limit_image(const op_call *call, uint32_t first, uint32_t end, candidate *list,
                       size_t *count) {
    const tensor *in = call->in;
    const size_t classes = in[LIMIT_SCORES].shape.dim[1], limit = load_limit(&in[LIMIT_COUNT], 0);
    size_t pooled = 0;
    for (uint32_t label = 1; label < classes; label++) {
        size_t found = 0;
        for (uint32_t row = first; row < end; row++) {
            candidate c = {.score = load_float(&in[LIMIT_SCORES], row * classes + label),
                           .label = label,
                           .row = row};
            if (!(c.score > load_float(&in[LIMIT_MIN_SCORE], 0))) continue;
            TRY(load_box(&in[LIMIT_BOXES], row * classes + label, &c.box, call->st));
            list[pooled + found++] = c;
        }
        pooled += suppress_softly(in, list + pooled, found, limit);
    }
    *count = nnport_keep_best(list, pooled, limit);
    qsort(list, *count, sizeof *list, by_label);
    return 0;
}

/* Each run of equal batch indices is one image. */
static int limit_images(const op_call *call, candidate *list) {
    const tensor *batches = &call->in[LIMIT_BATCH_INDICES], *out = call->out;
    const uint32_t rows = batches->shape.dim[0];
    size_t at = 0;
    for (uint32_t first = 0, end; first < rows; first = end) {
        size_t batch, count;
        TRY(load_batch(batches, first, (size_t)INT32_MAX + 1, &batch, call->st));
        for (end = first + 1; end < rows && load_int(batches, end) == (int64_t)batch;) end++;
        TRY(limit_image(call, first, end, list, &count));
        for (size_t i = 0; i < count; i++, at++) {
            store_real(&out[LIMIT_OUT_SCORES], at, list[i].score);
            store_box(&out[LIMIT_OUT_BOXES], at, list[i].box);
            store_int(&out[LIMIT_OUT_CLASSES], at, list[i].label);
            store_int(&out[LIMIT_OUT_BATCH_INDICES], at, (int64_t)batch);
        }
    }
    shrink_outputs(call, at);
    return 0;
}

static int compute_limit(const op_call *call) {
    return nnport_with_candidates(call, shape_count(&call->in[LIMIT_SCORES].shape), limit_images);
}

static void sample_limit(sampler *s) {
    const uint32_t boxes = some_size(s, 20);
    const uint32_t classes = 1 + some_size(s, 4);
    const uint32_t batches = some_size(s, 2);
    nnport_put_distinct(s, SHAPE(boxes, classes), 0, 1);
    nnport_put_boxes(s, SHAPE(boxes, 4 * classes), 30);
    nnport_put_batch_indices(s, boxes, batches);
    nnport_put_scalar(s, 0.3003);
    nnport_put_scalar(s, one_in(s->dice, 2) ? -1 : 5);
}

/* ---- GENERATE_PROPOSALS. ---- */

static int shape_proposals(const op_call *call) {
    const bool nchw = bool_of(&call->in[PROPOSAL_NCHW]);
    const image_size size = image_size_of(&call->in[PROPOSAL_SCORES], nchw);
    TRY(nnport_expect_coordinates(call, PROPOSAL_ANCHORS, SHAPE(size.channels, 4)));
    TRY(nnport_expect_coordinates(call, PROPOSAL_IMAGE_SIZES, SHAPE(size.batches, 2)));
    nnport_shape deltas = call->in[PROPOSAL_SCORES].shape;
    deltas.dim[nchw ? 1 : 3] *= 4;
    TRY(nnport_expect_shape(call, PROPOSAL_DELTAS, deltas));
    uint32_t per_image = size.height * size.width * size.channels;
    for (const tensor *limit = &call->in[PROPOSAL_LIMIT_BEFORE];
         limit <= &call->in[PROPOSAL_LIMIT_AFTER]; limit++)
        if (int_of(limit) > 0) per_image = MIN(per_image, (uint32_t)int_of(limit));
    set_results(call, PROPOSAL_OUT_BOXES, size.batches * per_image);
    return 0;
}

/* One candidate for each anchor at each position of an image. */
static int place_anchors(const op_call *call, size_t batch, candidate *list) {
    const tensor *in = call->in;
    const image scores = image_of(&in[PROPOSAL_SCORES], load_int(&in[PROPOSAL_NCHW], 0));
    const image deltas = image_of(&in[PROPOSAL_DELTAS], load_int(&in[PROPOSAL_NCHW], 0));
    uint32_t row = 0;
    for (size_t y = 0; y < scores.height; y++)
        for (size_t x = 0; x < scores.width; x++)
            for (size_t a = 0; a < scores.channels; a++, row++) {
                const float down = (float)y * load_float(&in[PROPOSAL_STRIDE_HEIGHT], 0);
                const float across = (float)x * load_float(&in[PROPOSAL_STRIDE_WIDTH], 0);
                box b;
                TRY(load_box(&in[PROPOSAL_ANCHORS], a, &b, call->st));
                b = (box){b.x1 + across, b.y1 + down, b.x2 + across, b.y2 + down};
                b = transform_box(b, &in[PROPOSAL_DELTAS], image_at(&deltas, batch, y, x, 4 * a),
                                  deltas.channel_step, &in[PROPOSAL_IMAGE_SIZES], batch);
                list[row] = (candidate){
                    b, load_float(&in[PROPOSAL_SCORES], image_at(&scores, batch, y, x, a)), 0, row};
            }
    return 0;
}

static bool is_plausible(box b, float min_size, float image_height, float image_width) {
    const float w = b.x2 - b.x1, h = b.y2 - b.y1;
    return w > min_size && h > min_size && b.x1 + w / 2 < image_width &&
           b.y1 + h / 2 < image_height;
}

static int propose(const op_call *call, candidate *list) {
    const tensor *in = call->in, *sizes = &in[PROPOSAL_IMAGE_SIZES], *out = call->out;
    size_t at = 0;
    for (size_t batch = 0; batch < sizes->shape.dim[0]; batch++) {
        TRY(place_anchors(call, batch, list));
        const size_t best = nnport_keep_best(list, shape_span(&in[PROPOSAL_SCORES].shape, 1, 4),
                                             load_limit(&in[PROPOSAL_LIMIT_BEFORE], 1));
        size_t count = 0;
        for (size_t i = 0; i < best; i++)
            if (is_plausible(list[i].box, load_float(&in[PROPOSAL_MIN_SIZE], 0),
                             load_float(sizes, 2 * batch), load_float(sizes, 2 * batch + 1)))
                list[count++] = list[i];
        count = nnport_suppress(list, count, load_limit(&in[PROPOSAL_LIMIT_AFTER], 1),
                                load_float(&in[PROPOSAL_MAX_IOU], 0));
        for (size_t i = 0; i < count; i++, at++) {
            store_real(&out[PROPOSAL_OUT_SCORES], at, list[i].score);
            store_box(&out[PROPOSAL_OUT_BOXES], at, list[i].box);
            store_int(&out[PROPOSAL_OUT_BATCH_INDICES], at, (int64_t)batch);
        }
    }
    shrink_outputs(call, at);
    return 0;
}

static int compute_proposals(const op_call *call) {
    return nnport_with_candidates(call, shape_span(&call->in[PROPOSAL_SCORES].shape, 1, 4),
                                  propose);
}

static void sample_proposals(sampler *s) {
    const bool nchw = one_in(s->dice, 3);
    const uint32_t batches = some_size(s, 2);
    const uint32_t height = some_size(s, 4);
    const uint32_t width = some_size(s, 4);
    const uint32_t anchors = some_size(s, 3);
    nnport_put_distinct(s, image_shape(nchw, batches, height, width, anchors), 0, 1);
    nnport_put_within(s, image_shape(nchw, batches, height, width, 4 * anchors), -0.5, 0.5);
    nnport_put_boxes(s, SHAPE(anchors, 4), 12);
    nnport_put_coordinates(s, SHAPE(batches, 2), 32);
    while (s->in_count < PROPOSAL_NCHW) nnport_put_stated(s);
    nnport_put_scalar(s, nchw);
}

/* ---- NON_MAX_SUPPRESSION. ---- */

static int shape_suppression(const op_call *call) {
    TRY(nnport_expect_shape(call, NMS_BOXES, SHAPE(call->in[NMS_SCORES].shape.dim[0], 4)));
    for (uint32_t i = NMS_LIMIT; i <= NMS_SIGMA; i++) TRY(nnport_expect_one_element(call, i));
    TRY(nnport_append_dim(call, &call->out[NMS_OUT_INDICES].shape, int_of(&call->in[NMS_LIMIT])));
    call->out[NMS_OUT_SCORES].shape = call->out[NMS_OUT_INDICES].shape;
    call->out[NMS_OUT_COUNT].shape = SHAPE(1);
    return 0;
}

static box box_of_corners(const tensor *boxes, size_t i) {
    const float *c = (const float *)boxes->data + 4 * i;
    return (box){fminf(c[1], c[3]), fminf(c[0], c[2]), fmaxf(c[1], c[3]), fmaxf(c[0], c[2])};
}

static int compute_suppression(const op_call *call) {
    const tensor *boxes = &call->in[NMS_BOXES];
    const float iou_max = load_float(&call->in[NMS_MAX_IOU], 0);
    const float least = load_float(&call->in[NMS_MIN_SCORE], 0);
    const float sigma = load_float(&call->in[NMS_SIGMA], 0);
    const size_t count = boxes->shape.dim[0];
    const size_t limit = shape_count(&call->out[NMS_OUT_INDICES].shape);
    float *scores = alloc_array(count, sizeof *scores); /* `least` once a box is kept or gone */
    if (!scores) return nnport_out_of_memory(call->st, "the boxes' scores");
    for (size_t i = 0; i < count; i++) scores[i] = load_float(&call->in[NMS_SCORES], i);
    size_t kept = 0;
    for (; kept < limit; kept++) {
        size_t best = count;
        for (size_t i = 0; i < count; i++)
            if (scores[i] > (best < count ? scores[best] : least)) best = i;
        if (best == count) break;
        store_int(&call->out[NMS_OUT_INDICES], kept, (int64_t)best);
        store_real(&call->out[NMS_OUT_SCORES], kept, scores[best]);
        scores[best] = least;
        for (size_t i = 0; i < count; i++) {
            if (!(scores[i] > least)) continue;
            const float iou =
                intersection_over_union(box_of_corners(boxes, best), box_of_corners(boxes, i));
            scores[i] = iou >= iou_max ? least
                        : sigma > 0    ? scores[i] * expf(-0.5f / sigma * iou * iou)
                                       : scores[i];
        }
    }
    store_int(&call->out[NMS_OUT_COUNT], 0, (int64_t)kept);
    for (; kept < limit; kept++) {
        store_int(&call->out[NMS_OUT_INDICES], kept, 0);
        store_real(&call->out[NMS_OUT_SCORES], kept, 0);
    }
    free(scores);
    return 0;
}

static void sample_suppression(sampler *s) {
    const uint32_t boxes = some_size(s, 20);
    nnport_put_boxes(s, SHAPE(boxes, 4), 30);
    nnport_put_distinct(s, SHAPE(boxes), 0, 1);
    nnport_put_within(s, SHAPE(1), 1, 9);
    for (int i = 0; i < 3; i++) nnport_put_within(s, SHAPE(1), 0.1, 0.5);
}

/* ---- SELECT_BOXES. ---- */

static int shape_selection(const op_call *call) {
    const uint32_t *dim = call->in[NMS_SCORES].shape.dim;
    TRY(nnport_expect_shape(call, NMS_BOXES, SHAPE(dim[0], dim[2], 4)));
    TRY(nnport_expect_range(call, NMS_LIMIT, 0, INT32_MAX));
    const int64_t each = MIN((int64_t)dim[2], int_of(&call->in[NMS_LIMIT]));
    TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, each * dim[0] * dim[1]));
    return nnport_append_dim(call, &call->out[OUTPUT].shape, 3);
}

/* Nearly all of a detector's scores are too low, and no driver has a faster loop. */
static size_t find_candidates(const op_call *call, size_t batch, size_t label, candidate *list) {
    enum { AT_ONCE = 32 };
    const uint32_t *dim = call->in[NMS_SCORES].shape.dim;
    const float *scores = (float *)call->in[NMS_SCORES].data + (batch * dim[1] + label) * dim[2];
    const float least = load_float(&call->in[NMS_MIN_SCORE], 0);
    size_t count = 0;
    for (size_t first = 0; first < dim[2]; first += AT_ONCE) {
        int any = first + AT_ONCE > dim[2];
        if (!any)
            for (size_t i = 0; i < AT_ONCE; i++) any |= scores[first + i] > least;
        for (size_t i = first; any && i < MIN(first + AT_ONCE, dim[2]); i++)
            if (scores[i] > least)
                list[count++] =
                    (candidate){box_of_corners(&call->in[NMS_BOXES], batch * dim[2] + i), scores[i],
                                .row = (uint32_t)i};
    }
    return count;
}

static int select_boxes(const op_call *call, candidate *list) {
    const tensor *in = call->in;
    const uint32_t *dim = in[NMS_SCORES].shape.dim;
    size_t found = 0;
    for (uint32_t batch = 0; batch < dim[0]; batch++)
        for (uint32_t label = 0; label < dim[1]; label++) {
            const size_t kept =
                nnport_suppress(list, find_candidates(call, batch, label, list),
                                load_limit(&in[NMS_LIMIT], 0), load_float(&in[NMS_MAX_IOU], 0));
            for (size_t i = 0; i < kept; i++, found++) {
                const uint32_t row[] = {batch, label, list[i].row};
                memcpy((char *)call->out[OUTPUT].data + found * sizeof row, row, sizeof row);
            }
        }
    shrink_outputs(call, found);
    return 0;
}

static int compute_selection(const op_call *call) {
    return nnport_with_candidates(call, call->in[NMS_SCORES].shape.dim[2], select_boxes);
}

static void sample_selection(sampler *s) {
    const uint32_t batches = some_size(s, 2);
    const uint32_t classes = some_size(s, 3);
    const uint32_t boxes = some_size(s, 20);
    nnport_put_boxes(s, SHAPE(batches, boxes, 4), 30);
    nnport_put_distinct(s, SHAPE(batches, classes, boxes), 0, 1);
}

const op_row nnport_suppression_rows[] = {
    {
        OP(BOX_WITH_NMS_LIMIT),
        .types = nnport_with_coordinates,
        .in = OPERANDS({"scores", TYPE_T, .rank = 2}, {"boxes", TYPE_U, .rank = 2},
                       {"batch_indices", I32, .rank = 1}, {"min_score", TYPE_REAL},
                       {"limit", SCALAR_I32}, {"kernel", SCALAR_I32, .sample = {HARD, GAUSSIAN}},
                       MAX_IOU, {"sigma", TYPE_REAL, .sample = {0.5f, 0.5f}},
                       MIN_SCORE("drop_score")),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_U}, {"classes", I32},
                        {"batch_indices", I32}),
        .shape = shape_limit,
        .compute = compute_limit,
        .sample = sample_limit,
        .flags = TAKES_EMPTY | DATA_SHAPES | SAME_QUANTISATION,
    },
    {
        OP(GENERATE_PROPOSALS),
        .types =
            TYPINGS({3, T_F32, T_F32, T_F32}, {3, T_F16, T_F16, T_F16}, {3, T_Q8, T_U16, T_SYM16}),
        .in = OPERANDS({"scores", TYPE_T, .rank = 4}, {"deltas", TYPE_T, .rank = 4},
                       {"anchors", TYPE_V, .rank = 2}, {"image_sizes", TYPE_U, .rank = 2},
                       {"stride_height", TYPE_REAL, .sample = {4, 4}},
                       {"stride_width", TYPE_REAL, .sample = {4, 4}},
                       {"limit_before_nms", SCALAR_I32, .sample = {0, 20}},
                       {"limit_after_nms", SCALAR_I32, .sample = {0, 9}}, MAX_IOU,
                       {"min_size", TYPE_REAL, .sample = {1, 1}}, {"nchw", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_U}, {"batch_indices", I32}),
        .shape = shape_proposals,
        .compute = compute_proposals,
        .sample = sample_proposals,
        .flags = DATA_SHAPES | SAME_QUANTISATION,
    },
    {
        OWN_OP(NON_MAX_SUPPRESSION),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = OPERANDS({"boxes", TYPE_T}, {"scores", TYPE_T, .rank = 1}, {"limit", I32, PARAMETER},
                       {"iou_max", TYPE_T}, {"min_score", TYPE_T}, {"sigma", TYPE_T}),
        .out = OPERANDS({"indices", I32}, {"scores", TYPE_T}, {"count", I32}),
        .shape = shape_suppression,
        .compute = compute_suppression,
        .sample = sample_suppression,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(SELECT_BOXES),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = OPERANDS({"boxes", TYPE_T}, {"scores", TYPE_T, .rank = 3},
                       {"limit", SCALAR_I32, .sample = {1, 9}}, MAX_IOU, MIN_SCORE("min_score")),
        .out = OPERANDS({"selected", I32}),
        .shape = shape_selection,
        .compute = compute_selection,
        .sample = sample_selection,
        .flags = TAKES_EMPTY | DATA_SHAPES,
    },
    {0},
};
