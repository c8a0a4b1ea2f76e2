/* Custom operators: the object detection API's, MediaPipe's, and those of LiteRT's quantisers. */
#include <float.h>
#include <math.h>

#include "import/tflite/lower/custom.h"
#include "import/tflite/lower/window.h"

static value *flex_float(net *n, const flat_bytes *map, const char *key) {
    return float_scalar(n, nnport_flex_number(map, key, 0));
}

/* The neighbour of a threshold on one side. Subnormal numbers would count as 0. */
static float next_to(double threshold, float side) {
    const float next = nextafterf((float)threshold, side);
    return fabsf(next) < FLT_MIN ? copysignf(FLT_MIN, side) : next;
}

/* Gives each box `room` places in a list that has `used` for each. */
static value *with_room(net *n, value *list, int32_t used, int32_t room) {
    if (used == room) return list;
    const int32_t batches = nnport_dim(n, list, 0), boxes = nnport_dim(n, list, 1) / used;
    const int32_t places = to_int((double)boxes * room);
    value *spread =
        nnport_pad_along(n, RESHAPE(n, list, batches, boxes, used, -1), 2, 0, room - used);
    return list->shape.rank == 2 ? RESHAPE(n, spread, batches, places)
                                 : RESHAPE(n, spread, batches, places, -1);
}

static value *detect(net *n, site *op) {
    expect_outputs(n, op, 4);
    const flat_bytes o = custom_options(op);
    value *scores = input(n, op, 1);
    /* NNAPI always skips a first, background class. */
    if (nnport_dim(n, scores, 2) == flex_int(&o, "num_classes", 0))
        scores = nnport_pad_along(n, scores, 2, 1, 0);
    /* TFLite keeps a score that equals its threshold, and a box whose overlap does; NNAPI
     * keeps neither. */
    const float min_score = next_to(nnport_flex_number(&o, "nms_score_threshold", 0), -INFINITY);
    const float iou_max = next_to(nnport_flex_number(&o, "nms_iou_threshold", 0), INFINITY);
    const bool regular = flex_int(&o, "use_regular_nms", 0);
    const int32_t classes_each = flex_int(&o, "max_classes_per_detection", 1);
    const int32_t most = flex_int(&o, "max_detections", 0);
    const int32_t per_box = regular ? 1 : MIN(classes_each, nnport_dim(n, scores, 2) - 1);
    value *out[4]; /* scores, boxes, labels, counts */
    for (int i = 0; i < 4; i++) out[i] = nnport_net_value(n, OF_TYPE(i < 2 ? F32 : I32));
    nnport_net_add(
        n, NN(DETECTION_POSTPROCESSING),
        VALUES(scores, input(n, op, 0), input(n, op, 2), flex_float(n, &o, "y_scale"),
               flex_float(n, &o, "x_scale"), flex_float(n, &o, "h_scale"),
               flex_float(n, &o, "w_scale"), bool_scalar(n, regular), int_scalar(n, most),
               int_scalar(n, per_box), int_scalar(n, flex_int(&o, "detections_per_class", 100)),
               float_scalar(n, min_score), float_scalar(n, iou_max), bool_scalar(n, false)),
        out, 4);
    /* TFLite's lists always have room for several classes a box, and its count is of boxes. */
    const int32_t spare = regular ? to_int((classes_each - 1.0) * most) : 0;
    for (int i = 0; !regular && i < 3; i++) out[i] = with_room(n, out[i], per_box, classes_each);
    op->results[1] = nnport_pad_along(n, out[2], 1, 0, spare);
    op->results[2] = nnport_pad_along(n, out[0], 1, 0, spare);
    op->results[3] = per_box > 1 ? divide(n, out[3], INTS(n, per_box)) : out[3];
    return nnport_pad_along(n, out[1], 1, 0, spare);
}

/* MediaPipe's options are a struct of int32. */
enum { PADDING, STRIDE_W, STRIDE_H, FILTER_W, FILTER_H, POOL_ACTIVATION };
enum { MEDIAPIPE_SAME = 1 };

static int32_t field(const site *op, uint32_t index) {
    const flat_bytes options = custom_options(op);
    return (int32_t)flat_read(&options, 4ULL * index, 4);
}

static int32_t transposed_size(net *n, const site *op, uint32_t axis, int32_t stride) {
    const double size = nnport_dim(n, stored_input(n, op, 0), axis);
    const double taps = nnport_dim(n, stored_input(n, op, 1), axis);
    return to_int(field(op, PADDING) == MEDIAPIPE_SAME ? size * stride
                                                       : (size - 1) * stride + taps);
}

static value *transposed_with_bias(net *n, site *op) {
    const int32_t stride_h = field(op, STRIDE_H), stride_w = field(op, STRIDE_W);
    return nnport_transposed_convolution(
        n, op,
        (transposed_convolution){0, 1, 2, field(op, PADDING) == MEDIAPIPE_SAME, stride_h, stride_w,
                                 transposed_size(n, op, 1, stride_h),
                                 transposed_size(n, op, 2, stride_w),
                                 int_scalar(n, NN(FUSED_NONE))});
}

/* The two operators below share an index: an element's position in its window, held as a float. */
static void expect_tiling_windows(net *n, const site *op) {
    const int32_t height = field(op, FILTER_H), width = field(op, FILTER_W);
    if (height < 1 || width < 1 || height > INT16_MAX || width > INT16_MAX ||
        height != field(op, STRIDE_H) || width != field(op, STRIDE_W))
        REFUSE(n->scope, "expected strides equal to the window, %d by %d, found %d by %d", height,
               width, field(op, STRIDE_H), field(op, STRIDE_W));
    if (custom_options(op).size > sizeof(int32_t) * POOL_ACTIVATION && field(op, POOL_ACTIVATION))
        REFUSE(n->scope, "expected no fused activation, found %d", field(op, POOL_ACTIVATION));
}

static value *pool_with_indices(net *n, site *op) {
    expect_outputs(n, op, 2);
    expect_tiling_windows(n, op);
    value *x = input(n, op, 0);
    const int32_t batches = nnport_dim(n, x, 0);
    const int32_t depth = nnport_dim(n, x, 3);
    const int32_t height = field(op, FILTER_H);
    const int32_t width = field(op, FILTER_W);
    const bool same = field(op, PADDING) == MEDIAPIPE_SAME;
    const window h = slide(n, x, 1, same, (window){height, height, 1});
    const window w = slide(n, x, 2, same, (window){width, width, 1});
    if (h.tail || w.tail)
        x = EMIT(n, NN(PAD_V2), x,
                 RESHAPE(n, INTS(n, 0, 0, h.head, h.tail, w.head, w.tail, 0, 0), 4, 2),
                 float_scalar(n, -FLT_MAX));
    const int32_t rows = nnport_dim(n, x, 1) / height, columns = nnport_dim(n, x, 2) / width;
    x = nnport_slice_along(n, nnport_slice_along(n, x, 1, 0, rows * height), 2, 0, columns * width);
    x = EMIT(n, NN(TRANSPOSE), RESHAPE(n, x, batches, rows, height, columns, width, depth),
             INTS(n, 0, 1, 3, 2, 4, 5));
    x = RESHAPE(n, x, batches, rows, columns, -1, depth);
    op->results[1] = EMIT_AS(n, OF_TYPE(I32), NN(ARGMAX), x, int_scalar(n, 3));
    return reduce(n, NN(REDUCE_MAX), x, 3, false);
}

static value *unpool(net *n, site *op) {
    expect_tiling_windows(n, op);
    value *x = input(n, op, 0);
    const int32_t batches = nnport_dim(n, x, 0);
    const int32_t rows = nnport_dim(n, x, 1);
    const int32_t columns = nnport_dim(n, x, 2);
    const int32_t depth = nnport_dim(n, x, 3);
    const int32_t height = field(op, FILTER_H), width = field(op, FILTER_W);
    value *spread = INTS(n, batches, rows, 1, columns, 1, depth);
    value *positions = RESHAPE(n, count_to(n, INTS(n, height * width)), height, 1, width, 1);
    value *chosen =
        compare(n, NN(EQUAL), nnport_reshape(n, int_input(n, op, 1), spread), positions);
    value *y = choose(n, chosen, nnport_reshape(n, x, spread), nnport_literal(n, x, 0));
    return RESHAPE(n, y, batches, to_int((double)rows * height), -1, depth);
}

/* Sylvester's matrix, over the root of its size. */
static value *hadamard_matrix(net *n, uint32_t size) {
    float *entries;
    value *matrix = nnport_constant(n, OF_TYPE(F32), SHAPE(size, size), (void *)&entries);
    for (uint32_t row = 0; row < size; row++)
        for (uint32_t column = 0; column < size; column++)
            *entries++ = (__builtin_parity(row & column) ? -1.0f : 1.0f) / sqrtf((float)size);
    return matrix;
}

/* A large matrix is the Kronecker product of small ones, which are applied in turn. LiteRT does not
 * use the option random_binary_vector. */
static value *rotate(net *n, site *op) {
    enum { LARGEST_FACTOR = 32 };
    const flat_bytes options = custom_options(op);
    const int32_t size = flex_int(&options, "hadamard_size", 0);
    value *x = input(n, op, 0), *y = x;
    if (size < 1 || size & (size - 1) || nnport_dim(n, x, -1) % size)
        REFUSE(n->scope, "hadamard_size: expected a power of two that divides %d, found %d",
               nnport_dim(n, x, -1), size);
    for (int32_t done = 1; done < size && !is_empty(x);) {
        const int32_t factor = MIN(size / done, LARGEST_FACTOR);
        value *matrix = hadamard_matrix(n, (uint32_t)factor), *plain = bool_scalar(n, false);
        if (done == 1)
            y = EMIT(n, NN(BATCH_MATMUL), RESHAPE(n, y, -1, factor), matrix, plain, plain);
        else
            y = EMIT(n, NN(BATCH_MATMUL), matrix, RESHAPE(n, y, -1, factor, done), plain, plain);
        done *= factor;
    }
    return nnport_reshape(n, y, nnport_shape_of(n, x));
}

/* The error of a quantised tensor. A tolerance counts in its steps, and under 0.1 is off. */
static value *verify(net *n, site *op) {
    const flat_bytes options = custom_options(op);
    value *error = subtract(n, input(n, op, 0), input(n, op, 1));
    const float tolerance = (float)nnport_flex_number(&options, "tolerance", 0);
    if (!flex_int(&options, "log_if_failed", 0) || tolerance < 0.1) return error;
    value *beyond =
        compare_with(n, NN(GREATER), EMIT(n, NN(ABS), error), tolerance * op->in[0]->scale);
    return nnport_checked(n, error, EMIT(n, NN(LOGICAL_NOT), beyond),
                          "a quantised value is further from its float than the tolerance allows");
}

const operator_row nnport_lower_custom[] = {
    {TFL_CUSTOM, rotate, .custom = "aeq.hadamard_rotation"},
    {TFL_CUSTOM, verify, .custom = "NumericVerify"},
    {TFL_CUSTOM, detect, .custom = "TFLite_Detection_PostProcess"},
    {TFL_CUSTOM, transposed_with_bias, .custom = "Convolution2DTransposeBias"},
    {TFL_CUSTOM, pool_with_indices, .custom = "MaxPoolingWithArgmax2D"},
    {TFL_CUSTOM, unpool, .custom = "MaxUnpooling2D"},
    {0},
};
