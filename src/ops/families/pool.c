/* Pools. Quantised values are averaged as stored. */
#include "ops/families/pool.h"

#include "ops/common/window.h"

enum { GIVEN_SCHEME = INPUT + 1 }; /* in the list that has one */

static int read_pool(const op_call *call, window *w) {
    TRY(nnport_read_window(call, POOL_PAD_LEFT, POOL_NCHW, w));
    for (uint32_t i = 0; i < 2; i++) {
        TRY(nnport_expect_range(call, POOL_FILTER_WIDTH + i, 1, INT32_MAX));
        w->extent[i] = int_of(&call->in[POOL_FILTER_WIDTH + i]);
    }
    return expect_activation(call, POOL_ACTIVATION);
}

static int pad_pool(const op_call *call, const tensor *given, normal_form *form) {
    window w;
    TRY(read_pool(call, &w));
    return nnport_pad_window(call, &w, &given[GIVEN_SCHEME], false, form);
}

static int shape_pool(const op_call *call) {
    window w;
    TRY(read_pool(call, &w));
    return nnport_slide_window(call, &w, image_size_of(&call->in[INPUT], w.nchw).channels);
}

typedef struct {
    size_t begin, end;
} range;

/* The part of an output position's window that lies inside the input. */
static range window_of(size_t output, size_t size, const tensor *head, const tensor *stride,
                       const tensor *taps) {
    const int64_t first = (int64_t)output * load_int(stride, 0) - load_int(head, 0);
    return (range){clamp_i64(first, 0, (int64_t)size),
                   clamp_i64(first + load_int(taps, 0), 0, (int64_t)size)};
}

static double pool_at(const op_call *call, const image *input, pixel p) {
    const tensor *in = call->in;
    const range rows = window_of(p.row, input->height, &in[POOL_PAD_TOP], &in[POOL_STRIDE_HEIGHT],
                                 &in[POOL_FILTER_HEIGHT]);
    const range columns = window_of(p.column, input->width, &in[POOL_PAD_LEFT],
                                    &in[POOL_STRIDE_WIDTH], &in[POOL_FILTER_WIDTH]);
    const double count = (double)((rows.end - rows.begin) * (columns.end - columns.begin));
    double largest = -INFINITY, sum = 0, squares = 0;
    for (size_t r = rows.begin; r < rows.end; r++)
        for (size_t c = columns.begin; c < columns.end; c++) {
            const double value = load_stored(&in[INPUT], image_at(input, p.batch, r, c, p.channel));
            largest = larger(largest, value);
            sum += value;
            squares += value * value;
        }
    switch (call->code) {
    case ANEURALNETWORKS_MAX_POOL_2D: return largest;
    case ANEURALNETWORKS_AVERAGE_POOL_2D: return sum / count;
    default: return sqrt(squares / count);
    }
}

static int compute_pool(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const int64_t activation = load_int(&call->in[POOL_ACTIVATION], 0);
    const bool nchw = load_int(&call->in[POOL_NCHW], 0);
    const image input = image_of(x, nchw), output = image_of(y, nchw);
    EACH_PIXEL (p, output)
        store_real(y, pixel_at(&output, p),
                   activate(real_of_stored(x, pool_at(call, &input, p)), activation));
    return 0;
}

static void sample_pool(sampler *s) {
    const geometry g = nnport_some_geometry(s, false);
    put_image(s, &g, some_size(s, 40));
    nnport_put_padding_and_strides(s, &g);
    for (int i = 0; i < 2; i++) nnport_put_scalar(s, g.filter[i]);
    nnport_put_stated(s);
    nnport_put_scalar(s, g.nchw);
}

// clang-format off
#define IMAGE {"input", TYPE_T, .rank = 4}
#define TAIL STRIDES, {"filter_width", SCALAR_I32}, {"filter_height", SCALAR_I32}, ACTIVATION, OPTIONAL_LAYOUT
// clang-format on
static const op_operand with_pads[] = {IMAGE, PADS, TAIL, {0}};
static const op_operand with_scheme[] = {IMAGE, SCHEME, TAIL, {0}};

#define POOL(set)                                                             \
    .types = TYPINGS({1, set}), .in = with_pads, .implicit_in = with_scheme,  \
    .make_explicit = pad_pool, .out = nnport_one_output, .shape = shape_pool, \
    .compute = compute_pool, .sample = sample_pool, .flags = TAKES_EMPTY | SAME_QUANTISATION

const op_row nnport_pool_rows[] = {
    {OP(AVERAGE_POOL_2D), POOL(T_FLOAT | T_Q8)},
    {OP(MAX_POOL_2D), POOL(T_FLOAT | T_Q8)},
    {OP(L2_POOL_2D), POOL(T_FLOAT)},
    {0},
};
