/* The detection family. T is the type of scores and maps, and U that of coordinates. */
#include "graph/ops/shape.h"

/* Per output cell and axis. NNAPI sets no limit, but the work grows with the square of this. */
enum { MAX_ROI_SAMPLES = 1024 };

/* Quantised coordinates count eighths of a pixel. */
static const float COORDINATE_SCALE = 0.125f;

static int expect_coordinates(const op_call *call, uint32_t input, nnport_shape shape) {
    TRY(nnport_expect_shape(call, input, shape));
    return type_is_quantised(call->in[input].type)
               ? nnport_expect_quantisation(call, input, COORDINATE_SCALE, 0)
               : 0;
}

static void set_coordinates(tensor *out, nnport_shape shape) {
    out->shape = shape;
    set_quantisation(out, COORDINATE_SCALE, 0);
}

/* For the operations that take no boxes, but nothing else empty. */
static int expect_elements(const op_call *call, uint32_t input) {
    const nnport_shape *shape = &call->in[input].shape;
    REQUIRE(shape_count(shape), "%s must not be empty, but has shape %s",
            nnport_input_name(call, input), SHAPE_TEXT(shape));
    return 0;
}

static int shape_roi_pooling(const op_call *call) {
    const tensor *in = call->in;
    const bool nchw = bool_of(&in[call->in_count - 1]);
    const uint32_t boxes = in[1].shape.dim[0];
    TRY(expect_coordinates(call, 1, SHAPE(boxes, 4)));
    TRY(nnport_expect_shape(call, 2, SHAPE(boxes)));
    for (uint32_t axis = 0; axis < 2; axis++) {
        TRY(nnport_expect_range(call, 3 + axis, 1, INT32_MAX));
        TRY(nnport_expect_positive(call, 5 + axis));
    }
    return nnport_set_image_shape(call, call->out, nchw, boxes, int_of(&in[3]), int_of(&in[4]),
                                  image_size_of(in, nchw).channels);
}

static int shape_roi_align(const op_call *call) {
    TRY(expect_elements(call, 0));
    TRY(nnport_expect_range(call, 7, 0, MAX_ROI_SAMPLES));
    TRY(nnport_expect_range(call, 8, 0, MAX_ROI_SAMPLES));
    return shape_roi_pooling(call);
}

static int shape_bbox_transform(const op_call *call) {
    const uint32_t boxes = call->in[1].shape.dim[0], width = call->in[1].shape.dim[1];
    REQUIRE(width && width % 4 == 0, "deltas must have a positive multiple of 4 columns, not %u",
            width);
    TRY(expect_coordinates(call, 0, SHAPE(boxes, 4)));
    TRY(nnport_expect_shape(call, 2, SHAPE(boxes)));
    TRY(expect_coordinates(call, 3, SHAPE(NNPORT_UNKNOWN, 2)));
    TRY(expect_elements(call, 3));
    set_coordinates(call->out, SHAPE(boxes, width));
    return 0;
}

/* Scores, then boxes, then indices. */
static void set_results(const op_call *call, uint32_t at_most) {
    for (uint32_t i = 0; i < call->out_count; i++) call->out[i].shape = SHAPE(at_most);
    set_coordinates(&call->out[1], SHAPE(at_most, 4));
}

static int expect_classes(const op_call *call) {
    const uint32_t classes = dim_from_end(&call->in[0].shape, 0);
    REQUIRE(classes >= 2 && classes < UINT32_MAX / 4,
            "scores must have from 2 to %u classes, background included, not %u",
            UINT32_MAX / 4 - 1, classes);
    return 0;
}

static int shape_box_with_nms_limit(const op_call *call) {
    const uint32_t rows = call->in[0].shape.dim[0], classes = call->in[0].shape.dim[1];
    TRY(expect_classes(call));
    TRY(expect_coordinates(call, 1, SHAPE(rows, 4 * classes)));
    TRY(nnport_expect_shape(call, 2, SHAPE(rows)));
    if (rows) TRY(nnport_expect_range(call, 5, 0, 2));
    set_results(call, rows * (classes - 1));
    return 0;
}

static int shape_generate_proposals(const op_call *call) {
    const bool nchw = bool_of(&call->in[10]);
    const image_size size = image_size_of(&call->in[0], nchw);
    TRY(expect_coordinates(call, 2, SHAPE(size.channels, 4)));
    TRY(expect_coordinates(call, 3, SHAPE(size.batches, 2)));
    nnport_shape deltas = call->in[0].shape;
    deltas.dim[nchw ? 1 : 3] *= 4;
    TRY(nnport_expect_shape(call, 1, deltas));
    uint32_t per_image = size.height * size.width * size.channels;
    for (const tensor *limit = &call->in[6]; limit <= &call->in[7]; limit++)
        if (int_of(limit) > 0) per_image = MIN(per_image, (uint32_t)int_of(limit));
    set_results(call, size.batches * per_image);
    return 0;
}

static int shape_detection(const op_call *call) {
    const tensor *in = call->in;
    const uint32_t batches = in[0].shape.dim[0], anchors = in[0].shape.dim[1];
    const bool regular = bool_of(&in[7]);
    TRY(expect_classes(call));
    TRY(nnport_expect_shape(call, 1, SHAPE(batches, anchors, NNPORT_UNKNOWN)));
    REQUIRE(in[1].shape.dim[2] >= 4, "deltas must have at least 4 values for each anchor, not %u",
            in[1].shape.dim[2]);
    TRY(nnport_expect_shape(call, 2, SHAPE(anchors, 4)));
    for (uint32_t scale = 3; scale <= 6; scale++) TRY(nnport_expect_positive(call, scale));
    TRY(nnport_expect_range(call, 8, 1, INT32_MAX));
    TRY(nnport_expect_range(call, regular ? 10 : 9, 1, INT32_MAX));
    REQUIRE(real_of(&in[11]) >= 0 || call->extended, "min_score must be at least 0, not %g",
            real_of(&in[11]));
    REQUIRE(real_of(&in[12]) >= 0, "max_iou must be at least 0, not %g", real_of(&in[12]));

    nnport_shape slots = SHAPE(batches);
    TRY(nnport_append_dim(call, &slots, (int64_t)int_of(&in[8]) * (regular ? 1 : int_of(&in[9]))));
    call->out[0].shape = call->out[2].shape = slots;
    call->out[1].shape = SHAPE(batches, slots.dim[1], 4);
    call->out[3].shape = SHAPE(batches);
    return 0;
}

static int shape_heatmap(const op_call *call) {
    const image_size size = image_size_of(&call->in[0], bool_of(&call->in[2]));
    REQUIRE(size.height == size.width && size.width >= 2,
            "heatmaps must be square and at least 2 x 2, not %u x %u", size.height, size.width);
    TRY(expect_coordinates(call, 1, SHAPE(size.batches, 4)));
    call->out[0].shape = SHAPE(size.batches, size.channels);
    set_coordinates(&call->out[1], SHAPE(size.batches, size.channels, 2));
    return 0;
}

static const op_typing with_coordinates[] = {
    {3, T_F32, T_F32}, {3, T_F16, T_F16}, {3, T_Q8, T_U16}, {0}};

// clang-format off
#define ROI_INPUTS                                                                               \
    {"input", TYPE_T, .rank = 4}, {"boxes", TYPE_U, .rank = 2}, {"batch_indices", I32, .rank = 1}, \
    {"output_height", SCALAR_I32}, {"output_width", SCALAR_I32},                                 \
    {"stride_height", TYPE_REAL}, {"stride_width", TYPE_REAL}
// clang-format on

const op_row nnport_detection_rows[] = {
    {
        OP(ROI_ALIGN),
        .types = with_coordinates,
        .in = OPERANDS(ROI_INPUTS, {"samples_height", SCALAR_I32}, {"samples_width", SCALAR_I32},
                       {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_roi_align,
        .flags = TAKES_EMPTY,
    },
    {
        OP(ROI_POOLING),
        .types = with_coordinates,
        .in = OPERANDS(ROI_INPUTS, {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_roi_pooling,
        .flags = SAME_QUANTISATION,
    },
    {
        OP(AXIS_ALIGNED_BBOX_TRANSFORM),
        .types = with_coordinates,
        .in = OPERANDS({"boxes", TYPE_U, .rank = 2}, {"deltas", TYPE_T, .rank = 2},
                       {"batch_indices", I32, .rank = 1}, {"image_sizes", TYPE_U, .rank = 2}),
        .out = OPERANDS({"output", TYPE_U}),
        .shape = shape_bbox_transform,
        .flags = TAKES_EMPTY,
    },
    {
        OP(BOX_WITH_NMS_LIMIT),
        .types = with_coordinates,
        .in = OPERANDS({"scores", TYPE_T, .rank = 2}, {"boxes", TYPE_U, .rank = 2},
                       {"batch_indices", I32, .rank = 1}, {"min_score", TYPE_REAL},
                       {"limit", SCALAR_I32}, {"kernel", SCALAR_I32}, {"max_iou", TYPE_REAL},
                       {"sigma", TYPE_REAL}, {"drop_score", TYPE_REAL}),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_U}, {"classes", I32},
                        {"batch_indices", I32}),
        .shape = shape_box_with_nms_limit,
        .flags = TAKES_EMPTY | DATA_SHAPES | SAME_QUANTISATION,
    },
    {
        OP(GENERATE_PROPOSALS),
        .types =
            TYPINGS({3, T_F32, T_F32, T_F32}, {3, T_F16, T_F16, T_F16}, {3, T_Q8, T_U16, T_SYM16}),
        .in = OPERANDS({"scores", TYPE_T, .rank = 4}, {"deltas", TYPE_T, .rank = 4},
                       {"anchors", TYPE_V, .rank = 2}, {"image_sizes", TYPE_U, .rank = 2},
                       {"stride_height", TYPE_REAL}, {"stride_width", TYPE_REAL},
                       {"limit_before_nms", SCALAR_I32}, {"limit_after_nms", SCALAR_I32},
                       {"max_iou", TYPE_REAL}, {"min_size", TYPE_REAL}, {"nchw", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_U}, {"batch_indices", I32}),
        .shape = shape_generate_proposals,
        .flags = DATA_SHAPES | SAME_QUANTISATION,
    },
    {
        OP(DETECTION_POSTPROCESSING),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"scores", TYPE_T, .rank = 3}, {"deltas", TYPE_T, .rank = 3},
                       {"anchors", TYPE_T, .rank = 2}, {"scale_y", TYPE_REAL},
                       {"scale_x", TYPE_REAL}, {"scale_height", TYPE_REAL},
                       {"scale_width", TYPE_REAL}, {"regular_nms", SCALAR_BOOL},
                       {"max_detections", SCALAR_I32}, {"max_classes", SCALAR_I32},
                       {"max_per_class", SCALAR_I32}, {"min_score", TYPE_REAL},
                       {"max_iou", TYPE_REAL}, {"background_label", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"boxes", TYPE_T}, {"labels", I32}, {"counts", I32}),
        .shape = shape_detection,
    },
    {
        OP(HEATMAP_MAX_KEYPOINT),
        .types = with_coordinates,
        .in = OPERANDS({"heatmaps", TYPE_T, .rank = 4}, {"boxes", TYPE_U, .rank = 2},
                       {"nchw", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"keypoints", TYPE_U}),
        .shape = shape_heatmap,
    },
    {0},
};
