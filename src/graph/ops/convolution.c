/* Convolutions and matrix products. */
#include <inttypes.h>
#include <math.h>

#include "graph/ops/window.h"

enum { PADS_AT = 3 };

/* ---- Weights and bias: inputs 1 and 2. ---- */

static uint32_t output_channel_dim(const op_call *call) {
    return call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 0;
}

static int check_weights(const op_call *call) {
    const tensor *w = &call->in[1];
    if (w->type != PC8) return 0;
    REQUIRE(w->channel_scales, "the per-channel scales of input 1 must be set first");
    REQUIRE(w->channel_dim == output_channel_dim(call),
            "the channelDim of input 1 must be %u, not %u", output_channel_dim(call),
            w->channel_dim);
    return 0;
}

/* Converters round a bias's scale more loosely than NNAPI allows, so extended models are
 * not held to it. */
static int expect_bias(const op_call *call, uint32_t channels) {
    const tensor *x = &call->in[0], *w = &call->in[1], *bias = &call->in[2];
    const double product = x->scale * w->scale;
    REQUIRE(call->extended || !type_is_q8(w->type) ||
                fabs(product - bias->scale) <= 1e-6 * MIN(product, bias->scale),
            "the scale of bias must be the product of the other two inputs' scales, %.9g, not %.9g",
            product, bias->scale);
    return nnport_expect_shape(call, 2, SHAPE(channels));
}

static int level_of_product(const op_call *call) {
    return call->in[1].type != U8 || call->out[0].scale > call->in[0].scale * call->in[1].scale ? 1
                                                                                                : 3;
}

/* ---- Convolutions. ---- */

static int check_conv(const op_call *call) {
    for (uint32_t i = 0; i < 2; i++) {
        const nnport_shape *shape = &call->in[i].shape;
        REQUIRE(shape->rank == 4 || shape->rank == NNPORT_UNKNOWN,
                "input %u must have rank 4, not shape %s", i, SHAPE_TEXT(shape));
    }
    return check_weights(call);
}

/* Every list ends with the activation and the layout, and two of them then with dilations. */
static int read_convolution(const op_call *call, window *w) {
    const bool dilates =
        call->code == ANEURALNETWORKS_CONV_2D || call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const uint32_t nchw_at = call->in_count - (dilates ? 3 : 1);
    const nnport_shape *filter = &call->in[1].shape;
    REQUIRE(shape_count(filter), "filter must not be empty, and has shape %s", SHAPE_TEXT(filter));
    TRY(nnport_read_window(call, PADS_AT, nchw_at, w));
    for (uint32_t i = 0; i < 2; i++) {
        if (dilates) TRY(nnport_expect_range(call, nchw_at + 1 + i, 1, INT32_MAX));
        w->extent[i] =
            (filter->dim[2 - i] - 1) * (int64_t)(dilates ? int_of(&call->in[nchw_at + 1 + i]) : 1) +
            1;
    }
    TRY(expect_activation(call, nchw_at - 1));
    return expect_bias(call, filter->dim[output_channel_dim(call)]);
}

static int pad_convolution(const op_call *call, const tensor *given, normal_form *form) {
    window w;
    TRY(read_convolution(call, &w));
    return nnport_pad_window(call, &w, &given[3], false, form);
}

static int expect_filter_depth(const op_call *call, uint32_t channels) {
    return nnport_expect_shape(call, 1,
                               SHAPE(NNPORT_UNKNOWN, NNPORT_UNKNOWN, NNPORT_UNKNOWN, channels));
}

static int shape_conv(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(expect_filter_depth(call, image_size_of(&call->in[0], w.nchw).channels));
    return nnport_slide_window(call, &w, call->in[1].shape.dim[0]);
}

static int shape_depthwise(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(nnport_expect_shape(call, 1, SHAPE(1, NNPORT_UNKNOWN, NNPORT_UNKNOWN, NNPORT_UNKNOWN)));
    const uint32_t channels = image_size_of(&call->in[0], w.nchw).channels,
                   outputs = call->in[1].shape.dim[3];
    const int64_t multiplier = int_of(&call->in[9]);
    REQUIRE(outputs == channels * multiplier,
            "filter must have %u input channels times the multiplier, %" PRId64
            ", as its last dimension, not %u",
            channels, multiplier, outputs);
    return nnport_slide_window(call, &w, outputs);
}

static int shape_grouped(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(nnport_expect_range(call, 9, 1, INT32_MAX));
    const uint32_t channels = image_size_of(&call->in[0], w.nchw).channels,
                   outputs = call->in[1].shape.dim[0];
    const uint32_t groups = (uint32_t)int_of(&call->in[9]);
    REQUIRE(channels % groups == 0 && outputs % groups == 0,
            "groups must divide the %u input and %u output channels, and is %u", channels, outputs,
            groups);
    TRY(expect_filter_depth(call, channels / groups));
    return nnport_slide_window(call, &w, outputs);
}

/* The paddings are those of the convolution that would take the wanted output back to the input. */
static int pad_transposed(const op_call *call, const tensor *given, normal_form *form) {
    const tensor *wanted = &given[3];
    window w;
    TRY(read_convolution(call, &w));
    REQUIRE(wanted->shape.dim[0] == 4, "output_shape must have shape [4], not %s",
            SHAPE_TEXT(&wanted->shape));
    for (uint32_t i = 0; i < 2; i++) {
        w.size[i] = index_at(wanted, (w.nchw ? 3 : 2) - i);
        REQUIRE(w.size[i] >= 1 || int_of(&given[4]) != ANEURALNETWORKS_PADDING_SAME,
                "the height and width in output_shape must be at least 1, not %" PRId64, w.size[i]);
    }
    return nnport_pad_window(call, &w, &given[4], true, form);
}

static int shape_transposed(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(expect_filter_depth(call, image_size_of(&call->in[0], w.nchw).channels));
    int64_t out[2];
    for (uint32_t i = 0; i < 2; i++) {
        const uint32_t at = PADS_AT + 2 * i;
        TRY(nnport_expect_range(call, at, 0, INT32_MAX));
        out[i] = (w.size[i] - 1) * w.stride[i] - int_of(&call->in[at]) - int_of(&call->in[at + 1]) +
                 w.extent[i];
        REQUIRE(out[i] >= 1, "the paddings must leave an output size of at least 1, not %" PRId64,
                out[i]);
    }
    return nnport_set_image_shape(call, &call->out[0], w.nchw, call->in[0].shape.dim[0], out[1],
                                  out[0], call->in[1].shape.dim[0]);
}

/* ---- Matrix products. ---- */

static int check_fully_connected(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape, *w = &call->in[1].shape, *bias = &call->in[2].shape;
    TRY(check_weights(call));
    if (x->rank == NNPORT_UNKNOWN || w->rank == NNPORT_UNKNOWN || bias->rank == NNPORT_UNKNOWN)
        return 0;
    REQUIRE(call->extended || (x->rank >= 2 && x->rank <= 4),
            "input must have rank 2 to 4, not shape %s", SHAPE_TEXT(x));
    REQUIRE(w->rank == 2, "weights must have rank 2, not shape %s", SHAPE_TEXT(w));
    REQUIRE(!shape_is_known(x) || w->dim[1] == NNPORT_UNKNOWN || !w->dim[1] ||
                shape_count(x) % w->dim[1] == 0,
            "input must hold a whole number of rows of %u, the weights' width, not have shape %s",
            w->dim[1], SHAPE_TEXT(x));
    return nnport_expect_shape(call, 2, SHAPE(w->dim[0]));
}

static int shape_fully_connected(const op_call *call) {
    const nnport_shape *w = &call->in[1].shape;
    REQUIRE(shape_count(w), "weights must not be empty, and has shape %s", SHAPE_TEXT(w));
    TRY(expect_bias(call, w->dim[0]));
    TRY(expect_activation(call, 3));
    TRY(nnport_append_dim(call, &call->out[0].shape,
                          (int64_t)(shape_count(&call->in[0].shape) / w->dim[1])));
    return nnport_append_dim(call, &call->out[0].shape, w->dim[0]);
}

static nnport_shape leading_dims(const nnport_shape *matrices) {
    nnport_shape leading = {matrices->rank - 2};
    memcpy(leading.dim, matrices->dim, leading.rank * sizeof *leading.dim);
    return leading;
}

static int shape_batch_matmul(const op_call *call) {
    const nnport_shape *a = &call->in[0].shape, *b = &call->in[1].shape;
    REQUIRE(
        a->rank >= 2 && b->rank >= 2 && (call->extended || (a->rank == b->rank && a->rank <= 4)),
        "a and b must have %s, not shapes %s and %s",
        call->extended ? "rank 2 or more" : "one rank, from 2 to 4", SHAPE_TEXT(a), SHAPE_TEXT(b));
    const bool swap_a = bool_of(&call->in[2]), swap_b = bool_of(&call->in[3]);
    REQUIRE(dim_from_end(a, swap_a) == dim_from_end(b, !swap_b),
            "cannot multiply rows of %u with columns of %u", dim_from_end(a, swap_a),
            dim_from_end(b, !swap_b));
    const nnport_shape batch_a = leading_dims(a), batch_b = leading_dims(b);
    nnport_shape *y = &call->out[0].shape;
    TRY(nnport_broadcast_shapes(call, &batch_a, &batch_b, y));
    REQUIRE(call->extended || shape_equal(y, &batch_a),
            "the leading dimensions of b must be those of a, %s, or 1, not %s",
            SHAPE_TEXT(&batch_a), SHAPE_TEXT(&batch_b));
    TRY(nnport_append_dim(call, y, dim_from_end(a, !swap_a)));
    return nnport_append_dim(call, y, dim_from_end(b, swap_b));
}

/* T is the type of the input and output, U of the weights and V of the bias. */
// clang-format off
#define FLOAT_TYPINGS(level) {level, T_F32, T_F32, T_F32}, {level, T_F16, T_F16, T_F16}
#define HYBRID_TYPING {EXTENDED, T_F32, T_Q8 | T_SYM8 | T_PC8, T_F32}
#define CONV_TYPINGS(level) \
    TYPINGS(FLOAT_TYPINGS(level), {level, T_U8, T_U8 | T_PC8, T_I32}, {level, T_S8, T_S8 | T_PC8, T_I32}, HYBRID_TYPING)

#define TENSORS {"input", TYPE_T, .rank = 4}, {"filter", TYPE_U, .rank = 4}, {"bias", TYPE_V}
#define LAYOUT_AND_DILATIONS                                                 \
    OPTIONAL_LAYOUT, {"dilation_width", SCALAR_I32, MAY_END, .fallback = 1}, \
    {"dilation_height", SCALAR_I32, .fallback = 1}
/* Both input lists: what follows the strides is the same in each. */
#define WINDOWED(...)                                    \
    .in = OPERANDS(TENSORS, PADS, STRIDES, __VA_ARGS__), \
    .implicit_in = OPERANDS(TENSORS, SCHEME, STRIDES, __VA_ARGS__), .make_explicit = pad_convolution
// clang-format on

const op_row nnport_convolution_rows[] = {
    {
        OP(CONV_2D),
        .types = CONV_TYPINGS(1),
        WINDOWED(ACTIVATION, LAYOUT_AND_DILATIONS),
        .out = nnport_one_output,
        .shape = shape_conv,
        .flags = TAKES_EMPTY,
        .check = check_conv,
        .level = level_of_product,
    },
    {
        OP(DEPTHWISE_CONV_2D),
        .types = CONV_TYPINGS(1),
        WINDOWED({"multiplier", SCALAR_I32}, ACTIVATION, LAYOUT_AND_DILATIONS),
        .out = nnport_one_output,
        .shape = shape_depthwise,
        .flags = TAKES_EMPTY,
        .check = check_weights,
        .level = level_of_product,
    },
    {
        OP(GROUPED_CONV_2D),
        .types = CONV_TYPINGS(3),
        WINDOWED({"groups", SCALAR_I32}, ACTIVATION, {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_grouped,
        .flags = MISSING_IS_BAD_DATA,
        .check = check_weights,
    },
    {
        OP(TRANSPOSE_CONV_2D),
        .types = CONV_TYPINGS(3),
        .in = OPERANDS(TENSORS, PADS, STRIDES, ACTIVATION, {"nchw", SCALAR_BOOL}),
        .implicit_in = OPERANDS(TENSORS, {"output_shape", I32, PARAMETER, .rank = 1}, SCHEME,
                                STRIDES, ACTIVATION, {"nchw", SCALAR_BOOL}),
        .make_explicit = pad_transposed,
        .out = nnport_one_output,
        .shape = shape_transposed,
        .flags = TAKES_EMPTY,
        .check = check_weights,
    },
    {
        OP(FULLY_CONNECTED),
        .types = TYPINGS(FLOAT_TYPINGS(1), {1, T_U8, T_U8, T_I32}, {4, T_S8, T_S8, T_I32},
                         {EXTENDED, T_Q8, T_PC8, T_I32}, HYBRID_TYPING),
        .in = OPERANDS({"input", TYPE_T}, {"weights", TYPE_U}, {"bias", TYPE_V}, ACTIVATION),
        .out = nnport_one_output,
        .shape = shape_fully_connected,
        .flags = TAKES_EMPTY,
        .check = check_fully_connected,
        .level = level_of_product,
    },
    {
        OP(BATCH_MATMUL),
        .types = TYPINGS({6, T_FLOAT | T_I32 | T_S8}),
        .in = OPERANDS({"a", TYPE_T}, {"b", TYPE_T}, {"transpose_a", SCALAR_BOOL},
                       {"transpose_b", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_batch_matmul,
    },
    {0},
};
