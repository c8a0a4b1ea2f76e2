/* Convolutions and matrix products. Sums are in double, which is exact for quantised values, and
 * are rounded once. */
#include "drivers/reference/kernel.h"

/* Elements `step` apart, from `first` on. */
typedef struct {
    const tensor *of;
    size_t first, step;
} vector;

static size_t vector_at(vector v, size_t i) { return v.first + i * v.step; }

static bool holds_int8(const tensor *t) {
    return t->type == S8 || t->type == SYM8 || t->type == PC8;
}

/* The sum of products of the stored values less their zero points. The last loop serves every type;
 * the others only spare the usual ones its switches. */
static inline double dot(vector a, vector b, size_t count) {
    const void *p = a.of->data, *q = b.of->data;
    const double za = a.of->zero_point, zb = b.of->zero_point;
    double sum = 0;
    if (a.of->type == F32 && b.of->type == F32)
        for (size_t i = 0; i < count; i++)
            sum +=
                (double)((const float *)p)[vector_at(a, i)] * ((const float *)q)[vector_at(b, i)];
    else if (a.of->type == U8 && b.of->type == U8)
        for (size_t i = 0; i < count; i++)
            sum += (((const uint8_t *)p)[vector_at(a, i)] - za) *
                   (((const uint8_t *)q)[vector_at(b, i)] - zb);
    else if (holds_int8(a.of) && holds_int8(b.of))
        for (size_t i = 0; i < count; i++)
            sum += (((const int8_t *)p)[vector_at(a, i)] - za) *
                   (((const int8_t *)q)[vector_at(b, i)] - zb);
    else
        for (size_t i = 0; i < count; i++)
            sum += (load_stored(a.of, vector_at(a, i)) - za) *
                   (load_stored(b.of, vector_at(b, i)) - zb);
    return sum;
}

static int64_t integer_dot(vector a, vector b, size_t count) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = wrapping_add(
            sum, wrapping_mul(load_int(a.of, vector_at(a, i)), load_int(b.of, vector_at(b, i))));
    return sum;
}

static double scale_of(const tensor *t, size_t channel) {
    return t->type == PC8 ? t->channel_scales[channel] : holds_quantised(t) ? t->scale : 1;
}

/* The real value of a sum for one output channel, bias included. An integer bias is in the
 * units of the sum. */
static double add_bias(const op_call *call, double sum, size_t channel) {
    const tensor *x = &call->in[0], *w = &call->in[1], *bias = &call->in[2];
    const double unit = scale_of(x, 0) * scale_of(w, channel), offset = load_stored(bias, channel);
    return holds_floats(bias) ? sum * unit + offset : (sum + offset) * unit;
}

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

/* All four start with x, w, bias, four paddings and two strides. The depthwise and grouped ones
 * then have a count that the shapes imply. Activation and layout follow, and dilations where there
 * are any. */
static int convolve(const op_call *call) {
    const tensor *in = call->in, *y = &call->out[0];
    const bool depthwise = call->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const tensor *tail = &in[depthwise || call->code == ANEURALNETWORKS_GROUPED_CONV_2D ? 10 : 9];
    const int64_t activation = load_int(&tail[0], 0);
    const bool nchw = load_int(&tail[1], 0), dilated = tail + 2 < in + call->in_count;
    const image input = image_of(&in[0], nchw), filter = image_of(&in[1], false),
                output = image_of(y, nchw);
    const size_t depth = depthwise ? 1 : filter.channels;
    const convolution k = {
        .x = &in[0],
        .w = &in[1],
        .input = input,
        .rows = {(int64_t)input.height, (int64_t)filter.height, load_int(&in[5], 0),
                 load_int(&in[8], 0), dilated ? load_int(&tail[3], 0) : 1},
        .columns = {(int64_t)input.width, (int64_t)filter.width, load_int(&in[3], 0),
                    load_int(&in[7], 0), dilated ? load_int(&tail[2], 0) : 1},
        .transposed = call->code == ANEURALNETWORKS_TRANSPOSE_CONV_2D,
        .depth = depth,
        .outputs_per_group = output.channels / (input.channels / depth),
        .filter_step = depthwise ? 1 : filter.batch_step,
        .tap_step = filter.column_step,
    };
    EACH_PIXEL (p, output) {
        const double sum = convolve_at(&k, p.batch, (int64_t)p.row, (int64_t)p.column, p.channel);
        store_real(y, pixel_at(&output, p), activate(add_bias(call, sum, p.channel), activation));
    }
    return 0;
}

static int fully_connected(const op_call *call) {
    const tensor *x = &call->in[0], *w = &call->in[1], *y = &call->out[0];
    const size_t units = w->shape.dim[0], depth = w->shape.dim[1];
    const int64_t activation = load_int(&call->in[3], 0);
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const size_t row = i / units, unit = i % units;
        const double sum = dot((vector){x, row * depth, 1}, (vector){w, unit * depth, 1}, depth);
        store_real(y, i, activate(add_bias(call, sum, unit), activation));
    }
    return 0;
}

/* A row or a column of the matrix of `t` that belongs to an index of the product, which has
 * `rank` dimensions. */
static vector matrix_line(const tensor *t, const uint32_t *index, uint32_t rank, bool column,
                          size_t line) {
    const size_t height = dim_from_end(&t->shape, 1), width = dim_from_end(&t->shape, 0);
    nnport_shape batches = t->shape;
    batches.rank -= 2;
    const size_t matrix = element_at(&batches, index, rank - 2) * height * width;
    return column ? (vector){t, matrix + line, width} : (vector){t, matrix + line * width, 1};
}

static size_t matmul_depth(const op_call *call) {
    return dim_from_end(&call->in[0].shape, load_int(&call->in[2], 0));
}

static int batch_matmul(const op_call *call) {
    const tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
    const bool swap_a = load_int(&call->in[2], 0), swap_b = load_int(&call->in[3], 0);
    const uint32_t rank = y->shape.rank;
    const size_t depth = matmul_depth(call);
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&y->shape); i < count;
         i++, next_index(index, &y->shape)) {
        const vector row = matrix_line(a, index, rank, swap_a, index[rank - 2]);
        const vector column = matrix_line(b, index, rank, !swap_b, index[rank - 1]);
        if (holds_wide_integers(a))
            store_int(y, i, integer_dot(row, column, depth));
        else
            store_real(y, i,
                       dot(row, column, depth) * scale_of(a, 0) * scale_of(b, index[rank - 1]));
    }
    return 0;
}

uint64_t nnport_reference_multiplies(const op_call *call) {
    const tensor *in = call->in;
    const uint64_t outputs = shape_count(&call->out[0].shape);
    switch (call->code) {
    case ANEURALNETWORKS_CONV_2D:
    case ANEURALNETWORKS_GROUPED_CONV_2D:
    case ANEURALNETWORKS_FULLY_CONNECTED:
        return outputs * shape_span(&in[1].shape, 1, in[1].shape.rank);
    case ANEURALNETWORKS_DEPTHWISE_CONV_2D: return outputs * shape_span(&in[1].shape, 1, 3);
    case ANEURALNETWORKS_TRANSPOSE_CONV_2D:
        return shape_count(&in[0].shape) * shape_span(&in[1].shape, 0, 3);
    case ANEURALNETWORKS_BATCH_MATMUL: return outputs * matmul_depth(call);
    default: return 0;
    }
}

const kernel_row nnport_product_kernels[] = {
    {ANEURALNETWORKS_CONV_2D, convolve},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, convolve},
    {ANEURALNETWORKS_GROUPED_CONV_2D, convolve},
    {ANEURALNETWORKS_TRANSPOSE_CONV_2D, convolve},
    {ANEURALNETWORKS_FULLY_CONNECTED, fully_connected},
    {ANEURALNETWORKS_BATCH_MATMUL, batch_matmul},
    {0},
};
