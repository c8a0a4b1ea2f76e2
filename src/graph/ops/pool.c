/* Pools and resizes. */
#include <math.h>

#include "graph/ops/window.h"

static int read_pool(const op_call *call, window *w) {
    TRY(nnport_read_window(call, 1, 10, w));
    for (uint32_t i = 0; i < 2; i++) {
        TRY(nnport_expect_range(call, 7 + i, 1, INT32_MAX));
        w->extent[i] = int_of(&call->in[7 + i]);
    }
    return expect_activation(call, 9);
}

static int pad_pool(const op_call *call, const tensor *given, normal_form *form) {
    window w;
    TRY(read_pool(call, &w));
    return nnport_pad_window(call, &w, &given[1], false, form);
}

static int shape_pool(const op_call *call) {
    window w;
    TRY(read_pool(call, &w));
    return nnport_slide_window(call, &w, image_size_of(&call->in[0], w.nchw).channels);
}

static int size_resize(const op_call *call, const tensor *given, normal_form *form) {
    const image_size x = image_size_of(&call->in[0], bool_of(&call->in[3]));
    for (uint32_t i = 1; i <= 2; i++) {
        const float size = floorf((float)(i == 1 ? x.width : x.height) * real_of(&given[i]));
        REQUIRE(size >= 1 && size < 0x1p31f,
                "a factor of %g gives a %s of %g, which must be from 1 to %d", real_of(&given[i]),
                nnport_input_name(call, i), size, INT32_MAX);
        form->scalars[i] = (int32_t)size;
    }
    return 0;
}

static int shape_resize(const op_call *call) {
    const bool nchw = bool_of(&call->in[3]);
    const image_size x = image_size_of(&call->in[0], nchw);
    TRY(nnport_expect_pixels(call, 0));
    TRY(nnport_expect_range(call, 1, 1, INT32_MAX));
    TRY(nnport_expect_range(call, 2, 1, INT32_MAX));
    REQUIRE(!bool_of(&call->in[4]) || !bool_of(&call->in[5]),
            "align_corners and half_pixel_centres must not both be true");
    return nnport_set_image_shape(call, &call->out[0], nchw, x.batches, int_of(&call->in[2]),
                                  int_of(&call->in[1]), x.channels);
}

// clang-format off
#define IMAGE {"input", TYPE_T, .rank = 4}
#define POOL_TAIL STRIDES, {"filter_width", SCALAR_I32}, {"filter_height", SCALAR_I32}, ACTIVATION, OPTIONAL_LAYOUT
static const op_operand explicit_pool[] = {IMAGE, PADS, POOL_TAIL, {0}};
static const op_operand implicit_pool[] = {IMAGE, SCHEME, POOL_TAIL, {0}};

#define POOL(NAME, types)                                                                                         \
    OP(NAME), TYPINGS({1, types}), explicit_pool, nnport_one_output, shape_pool, TAKES_EMPTY | SAME_QUANTISATION, \
    .implicit_in = implicit_pool, .make_explicit = pad_pool

#define RESIZE_TAIL(layout_flags)                                                             \
    {"nchw", SCALAR_BOOL, layout_flags}, {"align_corners", SCALAR_BOOL, MAY_END, .level = 4}, \
    {"half_pixel_centres", SCALAR_BOOL, MAY_END}
#define RESIZE(NAME, layout_flags, ...)                                                                   \
    OP(NAME), TYPINGS(__VA_ARGS__),                                                                       \
    OPERANDS(IMAGE, {"width", SCALAR_I32}, {"height", SCALAR_I32}, RESIZE_TAIL(layout_flags)),            \
    nnport_one_output, shape_resize, TAKES_EMPTY | SAME_QUANTISATION, .make_explicit = size_resize,       \
    .implicit_in = OPERANDS(IMAGE, {"width_factor", TYPE_REAL, .level = 3}, {"height_factor", TYPE_REAL}, \
                            RESIZE_TAIL(layout_flags))
// clang-format on

const op_row nnport_pool_rows[] = {
    {POOL(AVERAGE_POOL_2D, T_FLOAT | T_Q8)},
    {POOL(MAX_POOL_2D, T_FLOAT | T_Q8)},
    {POOL(L2_POOL_2D, T_FLOAT)},
    {RESIZE(RESIZE_BILINEAR, MAY_END, {1, T_FLOAT}, {3, T_Q8})},
    {RESIZE(RESIZE_NEAREST_NEIGHBOR, 0, {3, T_FLOAT | T_Q8})},
    {0},
};
