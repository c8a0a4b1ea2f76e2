/* The detection operations that give one result for each box. */
#include "drivers/reference/box.h"

/* A box's extent along one axis of the feature map, and how many output cells share it. */
typedef struct {
    float low, high;
    size_t pixels, cells;
    int64_t samples; /* per cell, in ROI_ALIGN; 0 for about one to a pixel */
} extent;

typedef struct {
    const tensor *map;
    image layout;
    size_t batch;
    extent y, x;
} region;

static bool is_within_map(const extent *e) {
    return e->low >= 0 && e->low <= e->high && e->high <= (float)e->pixels;
}

static int load_region(const op_call *call, size_t index, region *r) {
    const float y_scale = 1 / load_float(&call->in[5], 0),
                x_scale = 1 / load_float(&call->in[6], 0);
    box b;
    TRY(load_batch(&call->in[2], index, r->layout.batches, &r->batch, call->st));
    TRY(load_box(&call->in[1], index, &b, call->st));
    r->y.low = b.y1 * y_scale, r->y.high = b.y2 * y_scale;
    r->x.low = b.x1 * x_scale, r->x.high = b.x2 * x_scale;
    if (is_within_map(&r->y) && is_within_map(&r->x)) return 0;
    return nnport_fail(
        call->st, ANEURALNETWORKS_OP_FAILED,
        "box %zu must lie within the map's (0, 0, %zu, %zu), but maps to (%g, %g, %g, %g)", index,
        r->x.pixels, r->y.pixels, r->x.low, r->y.low, r->x.high, r->y.high);
}

static double region_cell(const region *r, size_t row, size_t column, size_t channel) {
    return load_real(r->map, image_at(&r->layout, r->batch, row, column, channel));
}

static float cell_size(const extent *e) { return fmaxf(e->high - e->low, 1) / (float)e->cells; }
static size_t sample_count(const extent *e) {
    return e->samples ? (size_t)e->samples : (size_t)ceilf(cell_size(e));
}

/* The two pixels that a sample lies between, and how near it is to the second. */
typedef struct {
    size_t first, second;
    double share;
} sample;

static sample sample_at(const extent *e, size_t cell, size_t j) {
    const float gap = cell_size(e) / (float)sample_count(e);
    const float position = cell_size(e) * (float)cell + e->low + gap / 2 + gap * (float)j;
    const size_t first = (size_t)position, last = e->pixels - 1;
    return first >= last ? (sample){last, last, 0}
                         : (sample){first, first + 1, position - (float)first};
}

static double mean_of_samples(const region *r, size_t row, size_t column, size_t channel) {
    const size_t rows = sample_count(&r->y), columns = sample_count(&r->x);
    double sum = 0;
    for (size_t j = 0; j < rows; j++)
        for (size_t i = 0; i < columns; i++) {
            const sample y = sample_at(&r->y, row, j), x = sample_at(&r->x, column, i);
            sum += (1 - y.share) * (1 - x.share) * region_cell(r, y.first, x.first, channel) +
                   (1 - y.share) * x.share * region_cell(r, y.first, x.second, channel) +
                   y.share * (1 - x.share) * region_cell(r, y.second, x.first, channel) +
                   y.share * x.share * region_cell(r, y.second, x.second, channel);
        }
    return sum / ((double)rows * (double)columns);
}

/* Where a cell of ROI_POOLING starts, or with `ceilf` where the one before it ends. */
static size_t cell_edge(const extent *e, size_t cell, float (*to_whole)(float)) {
    const float first = roundf(e->low), size = (roundf(e->high) - first + 1) / (float)e->cells;
    const size_t edge = (size_t)to_whole(size * (float)cell + first);
    return MIN(edge, e->pixels);
}

static double largest_in_cell(const region *r, size_t row, size_t column, size_t channel) {
    const size_t top = cell_edge(&r->y, row, floorf), bottom = cell_edge(&r->y, row + 1, ceilf);
    const size_t left = cell_edge(&r->x, column, floorf),
                 right = cell_edge(&r->x, column + 1, ceilf);
    if (top >= bottom || left >= right) return 0;
    double largest = NAN;
    for (size_t y = top; y < bottom; y++)
        for (size_t x = left; x < right; x++)
            largest = fmax(largest, region_cell(r, y, x, channel));
    return largest;
}

static int pool_regions(const op_call *call) {
    const bool align = call->code == ANEURALNETWORKS_ROI_ALIGN,
               nchw = load_int(&call->in[call->in_count - 1], 0);
    const image in = image_of(&call->in[0], nchw), out = image_of(&call->out[0], nchw);
    region r = {&call->in[0], in, .y = {.pixels = in.height, .cells = out.height},
                .x = {.pixels = in.width, .cells = out.width}};
    if (align) r.y.samples = load_int(&call->in[7], 0), r.x.samples = load_int(&call->in[8], 0);
    for (size_t n = 0; n < out.batches; n++) {
        TRY(load_region(call, n, &r));
        for (size_t y = 0; y < out.height; y++)
            for (size_t x = 0; x < out.width; x++)
                for (size_t c = 0; c < out.channels; c++)
                    store_real(&call->out[0], image_at(&out, n, y, x, c),
                               align ? mean_of_samples(&r, y, x, c) : largest_in_cell(&r, y, x, c));
    }
    return 0;
}

static int bbox_transform(const op_call *call) {
    const tensor *deltas = &call->in[1], *sizes = &call->in[3];
    const size_t classes = deltas->shape.dim[1] / 4;
    for (size_t r = 0; r < deltas->shape.dim[0]; r++) {
        box b;
        size_t batch;
        TRY(load_batch(&call->in[2], r, sizes->shape.dim[0], &batch, call->st));
        TRY(load_box(&call->in[0], r, &b, call->st));
        for (size_t i = r * classes; i < (r + 1) * classes; i++)
            store_box(&call->out[0], i, transform_box(b, deltas, 4 * i, 1, sizes, batch));
    }
    return 0;
}

typedef struct {
    float score, x, y;
} keypoint;

/* The peak of the quadratic through a 3 x 3 neighbourhood, at most 1.5 pixels from its centre. */
static keypoint fit_peak(float g[3][3], float epsilon) {
    const float gx = (g[1][2] - g[1][0]) / 2, gy = (g[2][1] - g[0][1]) / 2;
    const float xx = g[1][0] - 2 * g[1][1] + g[1][2], yy = g[0][1] - 2 * g[1][1] + g[2][1];
    const float xy = (g[2][2] - g[2][0] - g[0][2] + g[0][0]) / 4, determinant = xx * yy - xy * xy;
    if (fabsf(determinant) < epsilon + epsilon * xx * yy) return (keypoint){g[1][1], 0, 0};
    float dx = (xy * gy - yy * gx) / determinant, dy = (xy * gx - xx * gy) / determinant;
    const float reach = fmaxf(fabsf(dx), fabsf(dy));
    if (reach > 1.5f) dx *= 1.5f / reach, dy *= 1.5f / reach;
    return (keypoint){g[1][1] + gx * dx + gy * dy +
                          ((xx * dx + xy * dy) * dx + (xy * dx + yy * dy) * dy) / 2,
                      dx, dy};
}

/* Neighbour 0, 1 or 2 of a position, mirrored at the edges. */
static size_t neighbour(size_t position, size_t which, size_t size) {
    return position + which == 0 ? 1 : position + which > size ? size - 2 : position + which - 1;
}

/* The position is a fraction of the heatmap's side. */
static keypoint find_keypoint(const region *r, size_t channel) {
    const size_t side = r->layout.height;
    size_t row = 0, column = 0;
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++)
            if (region_cell(r, y, x, channel) > region_cell(r, row, column, channel))
                row = y, column = x;
    float around[3][3];
    for (size_t j = 0; j < 3; j++)
        for (size_t i = 0; i < 3; i++)
            around[j][i] =
                (float)region_cell(r, neighbour(row, j, side), neighbour(column, i, side), channel);
    const keypoint peak = fit_peak(around, r->map->type == F16 ? 1e-3f : 1e-5f);
    return (keypoint){peak.score, ((float)column + peak.x + 0.5f) / (float)side,
                      ((float)row + peak.y + 0.5f) / (float)side};
}

static int heatmap_max_keypoint(const op_call *call) {
    region r = {&call->in[0], image_of(&call->in[0], load_int(&call->in[2], 0))};
    for (size_t at = 0; r.batch < r.layout.batches; r.batch++) {
        box b;
        TRY(load_box(&call->in[1], r.batch, &b, call->st));
        for (size_t k = 0; k < r.layout.channels; k++, at++) {
            const keypoint point = find_keypoint(&r, k);
            store_real(&call->out[0], at, point.score);
            store_real(&call->out[1], 2 * at, point.x * (b.x2 - b.x1) + b.x1);
            store_real(&call->out[1], 2 * at + 1, point.y * (b.y2 - b.y1) + b.y1);
        }
    }
    return 0;
}

const kernel_row nnport_region_kernels[] = {
    {ANEURALNETWORKS_ROI_ALIGN, pool_regions},
    {ANEURALNETWORKS_ROI_POOLING, pool_regions},
    {ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM, bbox_transform},
    {ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT, heatmap_max_keypoint},
    {0},
};
