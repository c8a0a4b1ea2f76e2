/* DETECTION_POSTPROCESSING: a detector's boxes, from its anchors. */
#include "ops/families/detection.h"

#include "ops/common/box.h"

static int shape_detection(const op_call *call) {
    const tensor *in = call->in;
    const uint32_t batches = in[DETECT_SCORES].shape.dim[0];
    const uint32_t anchors = in[DETECT_SCORES].shape.dim[1];
    const bool regular = bool_of(&in[DETECT_REGULAR]);
    TRY(nnport_expect_classes(call, DETECT_SCORES));
    TRY(nnport_expect_shape(call, DETECT_DELTAS, SHAPE(batches, anchors, NNPORT_UNKNOWN)));
    REQUIRE(in[DETECT_DELTAS].shape.dim[2] >= 4,
            "deltas must have at least 4 values for each anchor, not %u",
            in[DETECT_DELTAS].shape.dim[2]);
    TRY(nnport_expect_shape(call, DETECT_ANCHORS, SHAPE(anchors, 4)));
    for (uint32_t scale = DETECT_SCALE_Y; scale <= DETECT_SCALE_WIDTH; scale++)
        TRY(nnport_expect_positive(call, scale));
    TRY(nnport_expect_range(call, DETECT_MAX_DETECTIONS, 1, INT32_MAX));
    TRY(nnport_expect_range(call, regular ? DETECT_MAX_PER_CLASS : DETECT_MAX_CLASSES, 1,
                            INT32_MAX));
    REQUIRE(real_of(&in[DETECT_MIN_SCORE]) >= 0 || call->extended,
            "min_score must be at least 0, not %g", real_of(&in[DETECT_MIN_SCORE]));
    REQUIRE(real_of(&in[DETECT_MAX_IOU]) >= 0, "max_iou must be at least 0, not %g",
            real_of(&in[DETECT_MAX_IOU]));

    nnport_shape slots = SHAPE(batches);
    TRY(nnport_append_dim(call, &slots,
                          (int64_t)int_of(&in[DETECT_MAX_DETECTIONS]) *
                              (regular ? 1 : int_of(&in[DETECT_MAX_CLASSES]))));
    call->out[DETECT_OUT_SCORES].shape = slots;
    call->out[DETECT_OUT_LABELS].shape = slots;
    call->out[DETECT_OUT_BOXES].shape = SHAPE(batches, slots.dim[1], 4);
    call->out[DETECT_OUT_COUNTS].shape = SHAPE(batches);
    return 0;
}

/* Anchors are (y, x, height, width), and so are the deltas and
 * their scales. */
static box decode_anchor(const tensor *in, size_t batch, size_t row) {
    float anchor[4], delta[4];
    for (size_t i = 0; i < 4; i++) {
        anchor[i] = load_float(&in[DETECT_ANCHORS], 4 * row + i);
        delta[i] = load_float(&in[DETECT_DELTAS], (batch * in[DETECT_DELTAS].shape.dim[1] + row) *
                                                          in[DETECT_DELTAS].shape.dim[2] +
                                                      i) /
                   load_float(&in[DETECT_SCALE_Y + i], 0);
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
    for (uint32_t row = 0; row < in[DETECT_SCORES].shape.dim[1]; row++) {
        const size_t at = scores_of(&in[DETECT_SCORES], batch, row);
        const float score = largest_of(&in[DETECT_SCORES], at + first, at + end);
        if (score > load_float(&in[DETECT_MIN_SCORE], 0))
            list[count++] = (candidate){decode_anchor(in, batch, row), score, first, row};
    }
    return nnport_suppress(list, count, limit, load_float(&in[DETECT_MAX_IOU], 0));
}

static size_t detect_per_class(const tensor *in, size_t batch, candidate *list) {
    size_t pooled = 0;
    for (uint32_t label = 1; label < in[DETECT_SCORES].shape.dim[2]; label++)
        pooled += select_anchors(in, batch, label, label + 1,
                                 load_limit(&in[DETECT_MAX_PER_CLASS], 1), list + pooled);
    return nnport_keep_best(list, pooled, load_limit(&in[DETECT_MAX_DETECTIONS], 1));
}

/* The chosen anchors wait at the end of the list, past where their classes can reach. */
static size_t detect_per_anchor(const tensor *in, size_t batch, candidate *list) {
    const uint32_t classes = in[DETECT_SCORES].shape.dim[2];
    candidate *chosen = list + (size_t)in[DETECT_SCORES].shape.dim[1] * (classes - 1);
    const size_t count =
        select_anchors(in, batch, 1, classes, load_limit(&in[DETECT_MAX_DETECTIONS], 1), chosen);
    size_t emitted = 0;
    for (const candidate *c = chosen; c < chosen + count; c++) {
        const size_t at = scores_of(&in[DETECT_SCORES], batch, c->row);
        for (uint32_t label = 1; label < classes; label++)
            list[emitted + label - 1] =
                (candidate){c->box, load_float(&in[DETECT_SCORES], at + label), label, c->row};
        emitted +=
            nnport_keep_best(list + emitted, classes - 1, load_limit(&in[DETECT_MAX_CLASSES], 1));
    }
    return emitted;
}

static int detect(const op_call *call, candidate *list) {
    const tensor *in = call->in, *out = call->out;
    const size_t slots = out[DETECT_OUT_SCORES].shape.dim[1];
    const int64_t first_label = load_int(&in[DETECT_BACKGROUND_LABEL], 0) ? 0 : 1;
    for (size_t batch = 0, at = 0; batch < out[DETECT_OUT_SCORES].shape.dim[0]; batch++) {
        const size_t count = load_int(&in[DETECT_REGULAR], 0) ? detect_per_class(in, batch, list)
                                                              : detect_per_anchor(in, batch, list);
        for (size_t i = 0; i < slots; i++, at++) {
            const candidate c = i < count ? list[i] : (candidate){.label = (uint32_t)first_label};
            store_real(&out[DETECT_OUT_SCORES], at, c.score);
            /* Y comes first here. */
            store_box(&out[DETECT_OUT_BOXES], at, (box){c.box.y1, c.box.x1, c.box.y2, c.box.x2});
            store_int(&out[DETECT_OUT_LABELS], at, c.label - first_label);
        }
        store_int(&out[DETECT_OUT_COUNTS], batch, (int64_t)count);
    }
    return 0;
}

static int compute_detection(const op_call *call) {
    return nnport_with_candidates(call, shape_span(&call->in[DETECT_SCORES].shape, 1, 3), detect);
}

static void sample_detection(sampler *s) {
    const uint32_t batches = some_size(s, 2);
    const uint32_t anchors = some_size(s, 12);
    const uint32_t classes = 1 + some_size(s, 4);
    nnport_put_distinct(s, SHAPE(batches, anchors, classes), 0, 1);
    nnport_put(s, SHAPE(batches, anchors, 4));
    nnport_put_within(s, SHAPE(anchors, 4), 0.25, 1);
}

// clang-format off
#define SCALE(name, usual) {name, TYPE_REAL, .sample = {usual, usual}}
#define LIMIT(name, most) {name, SCALAR_I32, .sample = {1, most}}
// clang-format on

const op_row nnport_detection_rows[] = {
    {
        OP(DETECTION_POSTPROCESSING),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"scores", TYPE_T, .rank = 3}, {"deltas", TYPE_T, .rank = 3},
                       {"anchors", TYPE_T, .rank = 2}, SCALE("scale_y", 10), SCALE("scale_x", 10),
                       SCALE("scale_height", 5), SCALE("scale_width", 5),
                       {"regular_nms", SCALAR_BOOL}, LIMIT("max_detections", 6),
                       LIMIT("max_classes", 1), LIMIT("max_per_class", 3), MIN_SCORE("min_score"),
                       MAX_IOU, {"background_label", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_T}, {"labels", I32}, {"counts", I32}),
        .shape = shape_detection,
        .compute = compute_detection,
        .sample = sample_detection,
    },
    {0},
};
