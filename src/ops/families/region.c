/* The detection operations that give one result for each box. */
#include "ops/families/region.h"

#include "ops/common/box.h"

/* For the operations that take no boxes, but nothing else empty. */
static int expect_elements(const op_call *call, uint32_t input) {
    const nnport_shape *shape = &call->in[input].shape;
    REQUIRE(shape_count(shape), "%s must not be empty, but has shape %s",
            nnport_input_name(call, input), SHAPE_TEXT(shape));
    return 0;
}

/* ---- ROI_ALIGN and ROI_POOLING. ---- */

/* Per output cell and axis. NNAPI sets no limit, but the work grows with the square of this. */
enum { MAX_ROI_SAMPLES = 1024 };

static int shape_roi_pooling(const op_call *call) {
    const tensor *in = call->in;
    const bool nchw = bool_of(&in[call->in_count - 1]);
    const uint32_t boxes = in[ROI_BOXES].shape.dim[0];
    TRY(nnport_expect_coordinates(call, ROI_BOXES, SHAPE(boxes, 4)));
    TRY(nnport_expect_shape(call, ROI_BATCH_INDICES, SHAPE(boxes)));
    for (uint32_t axis = 0; axis < 2; axis++) {
        TRY(nnport_expect_range(call, ROI_OUTPUT_HEIGHT + axis, 1, INT32_MAX));
        TRY(nnport_expect_positive(call, ROI_STRIDE_HEIGHT + axis));
    }
    return nnport_set_image_shape(call, call->out, nchw, boxes, int_of(&in[ROI_OUTPUT_HEIGHT]),
                                  int_of(&in[ROI_OUTPUT_WIDTH]), image_size_of(in, nchw).channels);
}

static int shape_roi_align(const op_call *call) {
    TRY(expect_elements(call, INPUT));
    TRY(nnport_expect_range(call, ROI_SAMPLES_HEIGHT, 0, MAX_ROI_SAMPLES));
    TRY(nnport_expect_range(call, ROI_SAMPLES_WIDTH, 0, MAX_ROI_SAMPLES));
    return shape_roi_pooling(call);
}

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
    const float y_scale = 1 / load_float(&call->in[ROI_STRIDE_HEIGHT], 0);
    const float x_scale = 1 / load_float(&call->in[ROI_STRIDE_WIDTH], 0);
    box b;
    TRY(load_batch(&call->in[ROI_BATCH_INDICES], index, r->layout.batches, &r->batch, call->st));
    TRY(load_box(&call->in[ROI_BOXES], index, &b, call->st));
    r->y.low = b.y1 * y_scale;
    r->y.high = b.y2 * y_scale;
    r->x.low = b.x1 * x_scale;
    r->x.high = b.x2 * x_scale;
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
} probe;

static probe probe_at(const extent *e, size_t cell, size_t j) {
    const float gap = cell_size(e) / (float)sample_count(e);
    const float position = cell_size(e) * (float)cell + e->low + gap / 2 + gap * (float)j;
    const size_t first = (size_t)position, last = e->pixels - 1;
    return first >= last ? (probe){last, last, 0}
                         : (probe){first, first + 1, position - (float)first};
}

static double mean_of_samples(const region *r, size_t row, size_t column, size_t channel) {
    const size_t rows = sample_count(&r->y), columns = sample_count(&r->x);
    double sum = 0;
    for (size_t j = 0; j < rows; j++)
        for (size_t i = 0; i < columns; i++) {
            const probe y = probe_at(&r->y, row, j), x = probe_at(&r->x, column, i);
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
    const size_t left = cell_edge(&r->x, column, floorf);
    const size_t right = cell_edge(&r->x, column + 1, ceilf);
    if (top >= bottom || left >= right) return 0;
    double largest = NAN;
    for (size_t y = top; y < bottom; y++)
        for (size_t x = left; x < right; x++)
            largest = fmax(largest, region_cell(r, y, x, channel));
    return largest;
}

static int compute_regions(const op_call *call) {
    const bool align = call->code == ANEURALNETWORKS_ROI_ALIGN;
    const bool nchw = load_int(&call->in[call->in_count - 1], 0);
    const image in = image_of(&call->in[INPUT], nchw), out = image_of(&call->out[OUTPUT], nchw);
    region r = {&call->in[INPUT], in, .y = {.pixels = in.height, .cells = out.height},
                .x = {.pixels = in.width, .cells = out.width}};
    if (align) {
        r.y.samples = int_of(&call->in[ROI_SAMPLES_HEIGHT]);
        r.x.samples = int_of(&call->in[ROI_SAMPLES_WIDTH]);
    }
    for (size_t n = 0; n < out.batches; n++) {
        TRY(load_region(call, n, &r));
        for (size_t y = 0; y < out.height; y++)
            for (size_t x = 0; x < out.width; x++)
                for (size_t c = 0; c < out.channels; c++)
                    store_real(&call->out[OUTPUT], image_at(&out, n, y, x, c),
                               align ? mean_of_samples(&r, y, x, c) : largest_in_cell(&r, y, x, c));
    }
    return 0;
}

static void sample_regions(sampler *s) {
    const bool nchw = one_in(s->dice, 3);
    const uint32_t batches = some_size(s, 2), side = 2 + some_size(s, 8), boxes = some_size(s, 6);
    const uint32_t stride = 1u << between(s->dice, 0, 2);
    put_moved(s, image_shape(nchw, batches, side, side + 1, some_size(s, 9)));
    nnport_put_boxes(s, SHAPE(boxes, 4), (side - 1) * stride);
    nnport_put_batch_indices(s, boxes, batches);
    for (int i = 0; i < 2; i++) put_between(s, 1, 4);
    for (int i = 0; i < 2; i++) nnport_put_scalar(s, stride);
    for (int i = 0; i < 2 && s->row->code == ANEURALNETWORKS_ROI_ALIGN; i++) put_between(s, 0, 3);
    nnport_put_scalar(s, nchw);
}

/* ---- AXIS_ALIGNED_BBOX_TRANSFORM. ---- */

static int shape_transform(const op_call *call) {
    const uint32_t boxes = call->in[TRANSFORM_DELTAS].shape.dim[0];
    const uint32_t width = call->in[TRANSFORM_DELTAS].shape.dim[1];
    REQUIRE(width && width % 4 == 0, "deltas must have a positive multiple of 4 columns, not %u",
            width);
    TRY(nnport_expect_coordinates(call, TRANSFORM_BOXES, SHAPE(boxes, 4)));
    TRY(nnport_expect_shape(call, TRANSFORM_BATCH_INDICES, SHAPE(boxes)));
    TRY(nnport_expect_coordinates(call, TRANSFORM_IMAGE_SIZES, SHAPE(NNPORT_UNKNOWN, 2)));
    TRY(expect_elements(call, TRANSFORM_IMAGE_SIZES));
    nnport_set_coordinates(call->out, SHAPE(boxes, width));
    return 0;
}

static int compute_transform(const op_call *call) {
    const tensor *deltas = &call->in[TRANSFORM_DELTAS], *sizes = &call->in[TRANSFORM_IMAGE_SIZES];
    const size_t classes = deltas->shape.dim[1] / 4;
    for (size_t r = 0; r < deltas->shape.dim[0]; r++) {
        box b;
        size_t batch;
        TRY(load_batch(&call->in[TRANSFORM_BATCH_INDICES], r, sizes->shape.dim[0], &batch,
                       call->st));
        TRY(load_box(&call->in[TRANSFORM_BOXES], r, &b, call->st));
        for (size_t i = r * classes; i < (r + 1) * classes; i++)
            store_box(&call->out[OUTPUT], i, transform_box(b, deltas, 4 * i, 1, sizes, batch));
    }
    return 0;
}

static void sample_transform(sampler *s) {
    const uint32_t boxes = some_size(s, 6), batches = some_size(s, 2);
    nnport_put_boxes(s, SHAPE(boxes, 4), 30);
    nnport_put_within(s, SHAPE(boxes, 4 * some_size(s, 3)), -0.5, 0.5);
    nnport_put_batch_indices(s, boxes, batches);
    nnport_put_coordinates(s, SHAPE(batches, 2), 32);
}

/* ---- HEATMAP_MAX_KEYPOINT. ---- */

static int shape_heatmap(const op_call *call) {
    const image_size size =
        image_size_of(&call->in[HEATMAP_MAPS], bool_of(&call->in[HEATMAP_NCHW]));
    REQUIRE(size.height == size.width && size.width >= 2,
            "heatmaps must be square and at least 2 x 2, not %u x %u", size.height, size.width);
    TRY(nnport_expect_coordinates(call, HEATMAP_BOXES, SHAPE(size.batches, 4)));
    call->out[HEATMAP_OUT_SCORES].shape = SHAPE(size.batches, size.channels);
    nnport_set_coordinates(&call->out[HEATMAP_OUT_KEYPOINTS],
                           SHAPE(size.batches, size.channels, 2));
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
    if (reach > 1.5f) {
        dx *= 1.5f / reach;
        dy *= 1.5f / reach;
    }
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
            if (region_cell(r, y, x, channel) > region_cell(r, row, column, channel)) {
                row = y;
                column = x;
            }
    float around[3][3];
    for (size_t j = 0; j < 3; j++)
        for (size_t i = 0; i < 3; i++)
            around[j][i] =
                (float)region_cell(r, neighbour(row, j, side), neighbour(column, i, side), channel);
    const keypoint peak = fit_peak(around, r->map->type == F16 ? 1e-3f : 1e-5f);
    return (keypoint){peak.score, ((float)column + peak.x + 0.5f) / (float)side,
                      ((float)row + peak.y + 0.5f) / (float)side};
}

static int compute_heatmap(const op_call *call) {
    region r = {&call->in[HEATMAP_MAPS],
                image_of(&call->in[HEATMAP_MAPS], load_int(&call->in[HEATMAP_NCHW], 0))};
    for (size_t at = 0; r.batch < r.layout.batches; r.batch++) {
        box b;
        TRY(load_box(&call->in[HEATMAP_BOXES], r.batch, &b, call->st));
        for (size_t k = 0; k < r.layout.channels; k++, at++) {
            const keypoint point = find_keypoint(&r, k);
            store_real(&call->out[HEATMAP_OUT_SCORES], at, point.score);
            store_real(&call->out[HEATMAP_OUT_KEYPOINTS], 2 * at, point.x * (b.x2 - b.x1) + b.x1);
            store_real(&call->out[HEATMAP_OUT_KEYPOINTS], 2 * at + 1,
                       point.y * (b.y2 - b.y1) + b.y1);
        }
    }
    return 0;
}

/* Each map is a smooth hill, as the fit of a peak to noise is ill-conditioned. */
static void sample_heatmap(sampler *s) {
    const bool nchw = one_in(s->dice, 3);
    const uint32_t boxes = some_size(s, 4), side = 2 + some_size(s, 3), points = some_size(s, 4);
    const tensor *maps = put_moved(s, image_shape(nchw, boxes, side, side, points));
    for (uint32_t map = 0; map < boxes * points; map++) {
        const double top = between(s->dice, 1, (int32_t)side - 2) + 0.2;
        const double left = between(s->dice, 1, (int32_t)side - 2) - 0.2;
        const double peak = real_between(s->dice, 0.8, 1.4);
        for (uint32_t y = 0, at = 0; y < side; y++)
            for (uint32_t x = 0; x < side; x++, at++)
                store_real(maps,
                           nchw ? map * side * side + at
                                : (map / points * side * side + at) * points + map % points,
                           peak * exp(-0.5 * (pow(y - top, 2) + pow(x - left, 2))));
    }
    nnport_put_boxes(s, SHAPE(boxes, 4), 30);
    nnport_put_scalar(s, nchw);
}

// clang-format off
#define ROI_INPUTS                                                                                 \
    {"input", TYPE_T, .rank = 4}, {"boxes", TYPE_U, .rank = 2}, {"batch_indices", I32, .rank = 1}, \
    {"output_height", SCALAR_I32}, {"output_width", SCALAR_I32},                                   \
    {"stride_height", TYPE_REAL}, {"stride_width", TYPE_REAL}
// clang-format on

const op_row nnport_region_rows[] = {
    {
        OP(ROI_ALIGN),
        .types = nnport_with_coordinates,
        .in = OPERANDS(ROI_INPUTS, {"samples_height", SCALAR_I32}, {"samples_width", SCALAR_I32},
                       {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_roi_align,
        .compute = compute_regions,
        .sample = sample_regions,
        .flags = TAKES_EMPTY | CHECKS_INDICES,
    },
    {
        OP(ROI_POOLING),
        .types = nnport_with_coordinates,
        .in = OPERANDS(ROI_INPUTS, {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_roi_pooling,
        .compute = compute_regions,
        .sample = sample_regions,
        .flags = SAME_QUANTISATION | CHECKS_INDICES,
    },
    {
        OP(AXIS_ALIGNED_BBOX_TRANSFORM),
        .types = nnport_with_coordinates,
        .in = OPERANDS({"boxes", TYPE_U, .rank = 2}, {"deltas", TYPE_T, .rank = 2},
                       {"batch_indices", I32, .rank = 1}, {"image_sizes", TYPE_U, .rank = 2}),
        .out = OPERANDS({"output", TYPE_U}),
        .shape = shape_transform,
        .compute = compute_transform,
        .sample = sample_transform,
        .flags = TAKES_EMPTY | CHECKS_INDICES,
    },
    {
        OP(HEATMAP_MAX_KEYPOINT),
        .types = nnport_with_coordinates,
        .in = OPERANDS({"heatmaps", TYPE_T, .rank = 4}, {"boxes", TYPE_U, .rank = 2},
                       {"nchw", SCALAR_BOOL}),
        .out = OPERANDS({"scores", TYPE_T}, {"keypoints", TYPE_U}),
        .shape = shape_heatmap,
        .compute = compute_heatmap,
        .sample = sample_heatmap,
    },
    {0},
};
