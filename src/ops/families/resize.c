/* Resizes. Quantised values are interpolated as stored. */
#include "ops/families/resize.h"

#include "ops/common/window.h"

static int size_resize(const op_call *call, const tensor *given, normal_form *form) {
    const image_size x = image_size_of(&call->in[INPUT], bool_of(&call->in[RESIZE_NCHW]));
    for (uint32_t i = RESIZE_WIDTH; i <= RESIZE_HEIGHT; i++) {
        const float size =
            floorf((float)(i == RESIZE_WIDTH ? x.width : x.height) * real_of(&given[i]));
        REQUIRE(size >= 1 && size < 0x1p31f,
                "a factor of %g gives a %s of %g, which must be from 1 to %d", real_of(&given[i]),
                nnport_input_name(call, i), size, INT32_MAX);
        form->scalars[i] = (int32_t)size;
    }
    return 0;
}

static int shape_resize(const op_call *call) {
    const bool nchw = bool_of(&call->in[RESIZE_NCHW]);
    const image_size x = image_size_of(&call->in[INPUT], nchw);
    TRY(nnport_expect_pixels(call, INPUT));
    TRY(nnport_expect_range(call, RESIZE_WIDTH, 1, INT32_MAX));
    TRY(nnport_expect_range(call, RESIZE_HEIGHT, 1, INT32_MAX));
    REQUIRE(!bool_of(&call->in[RESIZE_ALIGN_CORNERS]) ||
                !bool_of(&call->in[RESIZE_HALF_PIXEL_CENTRES]),
            "align_corners and half_pixel_centres must not both be true");
    return nnport_set_image_shape(call, &call->out[OUTPUT], nchw, x.batches,
                                  int_of(&call->in[RESIZE_HEIGHT]), int_of(&call->in[RESIZE_WIDTH]),
                                  x.channels);
}

/* Two neighbours along the height or the width, and the weight of the second. */
typedef struct {
    size_t low, high;
    double weight;
} neighbours;

/* Positions are in float32 by definition, which decides which neighbour is the nearest. */
static neighbours neighbours_of(const op_call *call, size_t output, size_t from_size,
                                size_t to_size) {
    const bool align = load_int(&call->in[RESIZE_ALIGN_CORNERS], 0);
    size_t half = load_int(&call->in[RESIZE_HALF_PIXEL_CENTRES], 0);
    const size_t last = from_size - 1;
    const float ratio = align && to_size > 1 ? (float)last / (float)(to_size - 1)
                                             : (float)from_size / (float)to_size;
    float position = ((float)output + (half ? 0.5f : 0)) * ratio;
    if (call->code == ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR)
        position = align ? roundf(position) : floorf(position);
    else if (half)
        position = fmaxf(position - 0.5f, 0);
    const size_t low = MIN((size_t)position, last);
    return low == last ? (neighbours){last, last, 0}
                       : (neighbours){low, low + 1, position - (double)low};
}

/* A neighbour of weight 0 plays no part, even if it is infinite. */
static double blend(double low, double high, double weight) {
    return weight == 0 ? low : low * (1 - weight) + high * weight;
}

static double blend_columns(const tensor *x, const image *input, pixel p, size_t row,
                            neighbours columns) {
    return blend(load_stored(x, image_at(input, p.batch, row, columns.low, p.channel)),
                 load_stored(x, image_at(input, p.batch, row, columns.high, p.channel)),
                 columns.weight);
}

static int compute_resize(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const bool nchw = load_int(&call->in[RESIZE_NCHW], 0);
    const image input = image_of(x, nchw), output = image_of(y, nchw);
    EACH_PIXEL (p, output) {
        const neighbours rows = neighbours_of(call, p.row, input.height, output.height);
        const neighbours columns = neighbours_of(call, p.column, input.width, output.width);
        const double upper = blend_columns(x, &input, p, rows.low, columns);
        const double lower = blend_columns(x, &input, p, rows.high, columns);
        store_real(y, pixel_at(&output, p), real_of_stored(x, blend(upper, lower, rows.weight)));
    }
    return 0;
}

static void sample_resize(sampler *s) {
    const geometry g = nnport_some_geometry(s, false);
    const int32_t corners = between(s->dice, 0, 3);
    put_image(s, &g, some_size(s, 20));
    for (int i = 0; i < 2; i++)
        nnport_put_scalar(s,
                          is_implicit(s) ? between(s->dice, 1, 5) / 2.0 : between(s->dice, 1, 16));
    nnport_put_scalar(s, g.nchw);
    nnport_put_scalar(s, corners == 1);
    nnport_put_scalar(s, corners == 2);
}

// clang-format off
#define IMAGE {"input", TYPE_T, .rank = 4}
#define TAIL(layout_flags)                                                                    \
    {"nchw", SCALAR_BOOL, layout_flags}, {"align_corners", SCALAR_BOOL, MAY_END, .level = 4}, \
    {"half_pixel_centres", SCALAR_BOOL, MAY_END}
#define RESIZE(layout_flags, ...)                                                             \
    .types = TYPINGS(__VA_ARGS__),                                                            \
    .in = OPERANDS(IMAGE, {"width", SCALAR_I32}, {"height", SCALAR_I32}, TAIL(layout_flags)), \
    .implicit_in = OPERANDS(IMAGE, {"width_factor", TYPE_REAL, .level = 3},                   \
                            {"height_factor", TYPE_REAL}, TAIL(layout_flags)),                \
    .make_explicit = size_resize, .out = nnport_one_output, .shape = shape_resize,            \
    .compute = compute_resize, .sample = sample_resize, .flags = TAKES_EMPTY | SAME_QUANTISATION
// clang-format on

const op_row nnport_resize_rows[] = {
    {OP(RESIZE_BILINEAR), RESIZE(MAY_END, {1, T_FLOAT}, {3, T_Q8})},
    {OP(RESIZE_NEAREST_NEIGHBOR), RESIZE(0, {3, T_FLOAT | T_Q8})},
    {0},
};
