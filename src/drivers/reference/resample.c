/* Pools and resizes. Quantised values are averaged and interpolated as stored. */
#include "drivers/reference/kernel.h"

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
    const range rows = window_of(p.row, input->height, &in[3], &in[6], &in[8]);
    const range columns = window_of(p.column, input->width, &in[1], &in[5], &in[7]);
    const double count = (double)((rows.end - rows.begin) * (columns.end - columns.begin));
    double largest = -INFINITY, sum = 0, squares = 0;
    for (size_t r = rows.begin; r < rows.end; r++)
        for (size_t c = columns.begin; c < columns.end; c++) {
            const double value = load_stored(&in[0], image_at(input, p.batch, r, c, p.channel));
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

static int pool(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    const int64_t activation = load_int(&call->in[9], 0);
    const bool nchw = load_int(&call->in[10], 0);
    const image input = image_of(x, nchw), output = image_of(y, nchw);
    EACH_PIXEL (p, output)
        store_real(y, pixel_at(&output, p),
                   activate(real_of_stored(x, pool_at(call, &input, p)), activation));
    return 0;
}

/* Two neighbours along the height or the width, and the weight of the second. */
typedef struct {
    size_t low, high;
    double weight;
} neighbours;

/* Positions are in float32 by definition, which decides which neighbour is the nearest. */
static neighbours neighbours_of(const op_call *call, size_t output, size_t from_size,
                                size_t to_size) {
    const bool align = load_int(&call->in[4], 0), half = load_int(&call->in[5], 0);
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

static int resize(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    const bool nchw = load_int(&call->in[3], 0);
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

const kernel_row nnport_resample_kernels[] = {
    {ANEURALNETWORKS_AVERAGE_POOL_2D, pool},
    {ANEURALNETWORKS_MAX_POOL_2D, pool},
    {ANEURALNETWORKS_L2_POOL_2D, pool},
    {ANEURALNETWORKS_RESIZE_BILINEAR, resize},
    {ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, resize},
    {0},
};
