/* The plain, depthwise, grouped and transposed convolutions. */
#include "ops/families/convolution.h"

#include "ops/common/weights.h"
#include "ops/common/window.h"

/* Where the lists with a padding scheme have it. */
enum { GIVEN_SCHEME = CONV_BIAS + 1 };
enum { GIVEN_OUTPUT_SHAPE = CONV_BIAS + 1, GIVEN_TRANSPOSED_SCHEME };

/* ---- Shapes. ---- */

static uint32_t output_channel_dim(const op_call *call) {
    return call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 0;
}

static int check_filter(const op_call *call) {
    return nnport_check_weights(call, output_channel_dim(call));
}

static int check_conv(const op_call *call) {
    for (uint32_t i = INPUT; i <= CONV_FILTER; i++) {
        const nnport_shape *shape = &call->in[i].shape;
        REQUIRE(shape->rank == 4 || shape->rank == NNPORT_UNKNOWN,
                "input %u must have rank 4, not shape %s", i, SHAPE_TEXT(shape));
    }
    return check_filter(call);
}

static int64_t dilation_of(const op_call *call, uint32_t direction) {
    const uint32_t at = conv_tail_of(call->code).dilation_width;
    return at ? int_of(&call->in[at + direction]) : 1;
}

static int read_convolution(const op_call *call, window *w) {
    const conv_tail tail = conv_tail_of(call->code);
    const nnport_shape *filter = &call->in[CONV_FILTER].shape;
    REQUIRE(shape_count(filter), "filter must not be empty, and has shape %s", SHAPE_TEXT(filter));
    TRY(nnport_read_window(call, CONV_PAD_LEFT, tail.nchw, w));
    w->any_padding = call->extended || call->code == ANEURALNETWORKS_GROUPED_CONV_2D;
    for (uint32_t i = WIDTH; i <= HEIGHT; i++) {
        if (tail.dilation_width)
            TRY(nnport_expect_range(call, tail.dilation_width + i, 1, INT32_MAX));
        w->extent[i] = (filter->dim[2 - i] - 1) * dilation_of(call, i) + 1;
    }
    TRY(expect_activation(call, tail.activation));
    return nnport_expect_bias(call, filter->dim[output_channel_dim(call)]);
}

static int pad_convolution(const op_call *call, const tensor *given, normal_form *form) {
    window w;
    TRY(read_convolution(call, &w));
    return nnport_pad_window(call, &w, &given[GIVEN_SCHEME], false, form);
}

static int expect_filter_depth(const op_call *call, uint32_t channels) {
    return nnport_expect_shape(call, CONV_FILTER,
                               SHAPE(NNPORT_UNKNOWN, NNPORT_UNKNOWN, NNPORT_UNKNOWN, channels));
}

static int shape_conv(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(expect_filter_depth(call, image_size_of(&call->in[INPUT], w.nchw).channels));
    return nnport_slide_window(call, &w, call->in[CONV_FILTER].shape.dim[0]);
}

static int shape_depthwise(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(nnport_expect_shape(call, CONV_FILTER,
                            SHAPE(1, NNPORT_UNKNOWN, NNPORT_UNKNOWN, NNPORT_UNKNOWN)));
    const uint32_t channels = image_size_of(&call->in[INPUT], w.nchw).channels;
    const uint32_t outputs = call->in[CONV_FILTER].shape.dim[3];
    const int64_t multiplier = int_of(&call->in[CONV_COUNT]);
    REQUIRE(outputs == channels * multiplier,
            "filter must have %u input channels times the multiplier, %" PRId64
            ", as its last dimension, not %u",
            channels, multiplier, outputs);
    return nnport_slide_window(call, &w, outputs);
}

static int shape_grouped(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(nnport_expect_range(call, CONV_COUNT, 1, INT32_MAX));
    const uint32_t channels = image_size_of(&call->in[INPUT], w.nchw).channels;
    const uint32_t outputs = call->in[CONV_FILTER].shape.dim[0];
    const uint32_t groups = (uint32_t)int_of(&call->in[CONV_COUNT]);
    REQUIRE(channels % groups == 0 && outputs % groups == 0,
            "groups must divide the %u input and %u output channels, and is %u", channels, outputs,
            groups);
    TRY(expect_filter_depth(call, channels / groups));
    return nnport_slide_window(call, &w, outputs);
}

/* The paddings are those of the convolution that would take the wanted output back to the input. */
static int pad_transposed(const op_call *call, const tensor *given, normal_form *form) {
    const tensor *wanted = &given[GIVEN_OUTPUT_SHAPE];
    window w;
    TRY(read_convolution(call, &w));
    REQUIRE(wanted->shape.dim[0] == 4, "output_shape must have shape [4], not %s",
            SHAPE_TEXT(&wanted->shape));
    for (uint32_t i = 0; i < 2; i++) {
        w.size[i] = index_at(wanted, (w.nchw ? 3 : 2) - i);
        REQUIRE(w.size[i] >= 1 ||
                    int_of(&given[GIVEN_TRANSPOSED_SCHEME]) != ANEURALNETWORKS_PADDING_SAME,
                "the height and width in output_shape must be at least 1, not %" PRId64, w.size[i]);
    }
    return nnport_pad_window(call, &w, &given[GIVEN_TRANSPOSED_SCHEME], true, form);
}

static int shape_transposed(const op_call *call) {
    window w;
    TRY(read_convolution(call, &w));
    TRY(expect_filter_depth(call, image_size_of(&call->in[INPUT], w.nchw).channels));
    int64_t out[2];
    for (uint32_t i = 0; i < 2; i++) {
        const uint32_t at = CONV_PAD_LEFT + 2 * i;
        TRY(nnport_expect_range(call, at, 0, INT32_MAX));
        out[i] = (w.size[i] - 1) * w.stride[i] - int_of(&call->in[at]) - int_of(&call->in[at + 1]) +
                 w.extent[i];
        REQUIRE(out[i] >= 1, "the paddings must leave an output size of at least 1, not %" PRId64,
                out[i]);
    }
    return nnport_set_image_shape(call, &call->out[OUTPUT], w.nchw, call->in[INPUT].shape.dim[0],
                                  out[HEIGHT], out[WIDTH], call->in[CONV_FILTER].shape.dim[0]);
}

/* ---- The reference. ---- */

/* How a filter moves along the height or the width. */
typedef struct {
    int64_t size, taps, head, stride, dilation;
} sweep;

/* Each output channel sums over the `depth` input channels of its group. */
typedef struct {
    const tensor *x, *w;
    image input;
    sweep rows, columns;
    bool transposed;
    size_t depth, outputs_per_group;
    size_t filter_step, tap_step; /* in `w`, from one output channel and from one tap to the next */
} convolution;

/* The input position that an output position reads through a tap; negative if there is none. */
static int64_t source_of(const sweep *s, bool transposed, int64_t output, int64_t tap) {
    int64_t position = output * s->stride - s->head + tap * s->dilation;
    if (transposed) {
        const int64_t spread = output + s->head - tap;
        position = spread % s->stride ? -1 : spread / s->stride;
    }
    return position < s->size ? position : -1;
}

static double convolve_at(const convolution *k, size_t batch, int64_t row, int64_t column,
                          size_t channel) {
    const size_t first_input = channel / k->outputs_per_group * k->depth;
    double sum = 0;
    for (int64_t u = 0; u < k->rows.taps; u++) {
        const int64_t r = source_of(&k->rows, k->transposed, row, u);
        for (int64_t v = 0; r >= 0 && v < k->columns.taps; v++) {
            const int64_t c = source_of(&k->columns, k->transposed, column, v);
            if (c < 0) continue;
            const vector x = {k->x, image_at(&k->input, batch, r, c, first_input),
                              k->input.channel_step};
            const vector w = {
                k->w, channel * k->filter_step + (u * k->columns.taps + v) * k->tap_step, 1};
            sum += dot(x, w, k->depth);
        }
    }
    return sum;
}

static int compute_convolution(const op_call *call) {
    const tensor *in = call->in, *y = &call->out[OUTPUT];
    const conv_tail tail = conv_tail_of(call->code);
    const bool depthwise = call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const bool nchw = bool_of(&in[tail.nchw]);
    const image input = image_of(&in[INPUT], nchw), output = image_of(y, nchw);
    const image filter = image_of(&in[CONV_FILTER], false);
    const size_t depth = depthwise ? 1 : filter.channels;
    const convolution k = {
        .x = &in[INPUT],
        .w = &in[CONV_FILTER],
        .input = input,
        .rows = {(int64_t)input.height, (int64_t)filter.height, int_of(&in[CONV_PAD_TOP]),
                 int_of(&in[CONV_STRIDE_HEIGHT]), dilation_of(call, HEIGHT)},
        .columns = {(int64_t)input.width, (int64_t)filter.width, int_of(&in[CONV_PAD_LEFT]),
                    int_of(&in[CONV_STRIDE_WIDTH]), dilation_of(call, WIDTH)},
        .transposed = call->code == ANEURALNETWORKS_TRANSPOSE_CONV_2D,
        .depth = depth,
        .outputs_per_group = output.channels / (input.channels / depth),
        .filter_step = depthwise ? 1 : filter.batch_step,
        .tap_step = filter.column_step,
    };
    const int32_t activation = int_of(&in[tail.activation]);
    EACH_PIXEL (p, output) {
        const double sum = convolve_at(&k, p.batch, (int64_t)p.row, (int64_t)p.column, p.channel);
        store_real(y, pixel_at(&output, p), activate(add_bias(call, sum, p.channel), activation));
    }
    return 0;
}

static uint64_t count_multiplies(const op_call *call) {
    const nnport_shape *filter = &call->in[CONV_FILTER].shape;
    if (call->code == ANEURALNETWORKS_TRANSPOSE_CONV_2D)
        return shape_count(&call->in[INPUT].shape) * shape_span(filter, 0, 3);
    const uint32_t end = call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 4;
    return shape_count(&call->out[OUTPUT].shape) * shape_span(filter, 1, end);
}

/* ---- Samples. ---- */

static void sample_convolution(sampler *s) {
    const bool depthwise = s->row->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const bool grouped = s->row->code == ANEURALNETWORKS_GROUPED_CONV_2D;
    const bool transposed = s->row->code == ANEURALNETWORKS_TRANSPOSE_CONV_2D;
    const geometry g = nnport_some_geometry(s, !grouped && !transposed);
    const uint32_t width = (uint32_t)g.filter[WIDTH], height = (uint32_t)g.filter[HEIGHT];
    const uint32_t groups = depthwise ? some_size(s, 70) : grouped ? some_size(s, 4) : 1;
    const uint32_t in = depthwise ? 1 : some_size(s, grouped ? 12 : 40);
    const int32_t most_out = depthwise ? 3 : grouped ? 12 : 70;
    const uint32_t out = depthwise && !one_in(s->dice, 3) ? 1 : some_size(s, most_out);
    s->channel_dim = depthwise ? 3 : 0;
    put_image(s, &g, groups * in);
    const nnport_shape filter =
        depthwise ? SHAPE(1, height, width, groups * out) : SHAPE(groups * out, height, width, in);
    nnport_put_weights_and_bias(s, filter, height * width * in);
    if (transposed && is_implicit(s)) {
        const nnport_shape wanted =
            image_shape(g.nchw, g.batches, g.size[HEIGHT] * g.stride[HEIGHT],
                        g.size[WIDTH] * g.stride[WIDTH], out);
        nnport_put_list(s, SHAPE(4), (const int32_t *)wanted.dim);
    }
    nnport_put_padding_and_strides(s, &g);
    if (depthwise || grouped) nnport_put_scalar(s, depthwise ? out : groups);
    nnport_put_stated(s);
    nnport_put_scalar(s, g.nchw);
    for (int i = 0; next_entry(s)->name && i < 2; i++) nnport_put_scalar(s, g.dilation[i]);
}

// clang-format off
#define CONV_TYPINGS(level)                                      \
    TYPINGS(FLOAT_TYPINGS(level), {level, T_U8, T_U8 | T_PC8, T_I32}, \
            {level, T_S8, T_S8 | T_PC8, T_I32}, HYBRID_TYPING)
#define TENSORS {"input", TYPE_T, .rank = 4}, {"filter", TYPE_U, .rank = 4}, {"bias", TYPE_V}
#define LAYOUT_AND_DILATIONS                                                 \
    OPTIONAL_LAYOUT, {"dilation_width", SCALAR_I32, MAY_END, .fallback = 1}, \
    {"dilation_height", SCALAR_I32, .fallback = 1}
/* Both input lists: what follows the strides is the same in each. */
#define WINDOWED(...)                                    \
    .in = OPERANDS(TENSORS, PADS, STRIDES, __VA_ARGS__), \
    .implicit_in = OPERANDS(TENSORS, SCHEME, STRIDES, __VA_ARGS__), .make_explicit = pad_convolution
// clang-format on
#define CONVOLUTION                                                                         \
    .out = nnport_one_output, .compute = compute_convolution, .sample = sample_convolution, \
    .multiplies = count_multiplies

const op_row nnport_convolution_rows[] = {
    {
        OP(CONV_2D),
        .types = CONV_TYPINGS(1),
        WINDOWED(ACTIVATION, LAYOUT_AND_DILATIONS),
        CONVOLUTION,
        .shape = shape_conv,
        .flags = TAKES_EMPTY,
        .check = check_conv,
        .level = nnport_level_of_product,
    },
    {
        OP(DEPTHWISE_CONV_2D),
        .types = CONV_TYPINGS(1),
        WINDOWED({"multiplier", SCALAR_I32}, ACTIVATION, LAYOUT_AND_DILATIONS),
        CONVOLUTION,
        .shape = shape_depthwise,
        .flags = TAKES_EMPTY,
        .check = check_filter,
        .level = nnport_level_of_product,
    },
    {
        OP(GROUPED_CONV_2D),
        .types = CONV_TYPINGS(3),
        WINDOWED({"groups", SCALAR_I32}, ACTIVATION, {"nchw", SCALAR_BOOL}),
        CONVOLUTION,
        .shape = shape_grouped,
        .flags = MISSING_IS_BAD_DATA,
        .check = check_filter,
    },
    {
        OP(TRANSPOSE_CONV_2D),
        .types = CONV_TYPINGS(3),
        .in = OPERANDS(TENSORS, PADS, STRIDES, ACTIVATION, {"nchw", SCALAR_BOOL}),
        .implicit_in = OPERANDS(TENSORS, {"output_shape", I32, PARAMETER, .rank = 1}, SCHEME,
                                STRIDES, ACTIVATION, {"nchw", SCALAR_BOOL}),
        .make_explicit = pad_transposed,
        CONVOLUTION,
        .shape = shape_transposed,
        .flags = TAKES_EMPTY,
        .check = check_filter,
    },
    {0},
};
