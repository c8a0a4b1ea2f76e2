/* Sampling an image within boxes, and the grids that GridSample takes. */
#include "import/onnx/lower/layers.h"

/* ---- RoiAlign. NNAPI's operation fails on a box that leaves the image, so this gathers. ---- */

enum { AVERAGE, LARGEST };
enum { HALF_PIXEL, OUTPUT_HALF_PIXEL };

static uint32_t mode_of(const site *op) { return CHOICE(op, "mode", "avg", "max"); }
static int64_t sampling_ratio(const site *op) {
    return nnport_int_attribute(op, "sampling_ratio", 0);
}

/* What the cells of each box read along one axis: two pixels for each sample. */
typedef struct {
    value *pixels, *weights; /* [boxes, cells, taps] */
} taps;

/* Where the boxes start along one axis, and the size of their cells: each [boxes, 1, 1]. */
typedef struct {
    value *start, *cell;
} extents;

/* `side` is the place of the axis in a box: x1, y1, x2, y2. */
static extents extents_of(net *n, const site *op, value *boxes, uint32_t side, uint32_t cells) {
    const bool shifts =
        op->source->opset >= 16 && CHOICE(op, "coordinate_transformation_mode", "half_pixel",
                                          "output_half_pixel") == HALF_PIXEL;
    boxes = times(n, boxes, nnport_float_attribute(op, "spatial_scale", 1));
    if (shifts) boxes = plus(n, boxes, -0.5);
    value *start = sliced(n, boxes, 2, side, 1);
    value *size = subtract(n, sliced(n, boxes, 2, side + 2, 1), start);
    return (extents){start, over(n, shifts ? size : at_least(n, size, 1), cells)};
}

static value *real_positions(net *n, const value *like, uint32_t count, uint32_t axis) {
    return nnport_as_type(n, nnport_positions(n, count, axis, 3), like->type);
}

/* A sample that is over a pixel away from the image has no weight. */
static taps taps_around(net *n, value *places, value *weights, double size) {
    value *near = compare(n, NN(EQUAL), clamp(n, places, -1, size), places);
    weights = choose(n, near, weights, nnport_literal(n, weights, 0));
    places = clamp(n, places, 0, size - 1);
    value *first = apply(n, NN(FLOOR), places), *second = at_most(n, plus(n, first, 1), size - 1);
    value *share = multiply(n, weights, subtract(n, places, first));
    return (taps){nnport_as_type(n, JOIN(n, 2, first, second), I32),
                  JOIN(n, 2, subtract(n, weights, share), share)};
}

/* Boxes may differ in their numbers of samples. The spare ones repeat the last, which leaves a
 * maximum as it is; in an average they have no weight. */
static taps taps_along(net *n, const site *op, extents e, uint32_t cells, uint32_t size) {
    const int64_t ratio = sampling_ratio(op);
    value *counts = ratio > 0 ? nnport_literal(n, e.cell, (double)ratio)
                              : times(n, apply(n, NN(FLOOR), times(n, e.cell, -1)), -1);
    value *some = at_least(n, counts, 1);
    value *most = nnport_reduced(n, NN(REDUCE_MAX), some, 1);
    value *samples = real_positions(n, some, nnport_size(n, int_at(n, most, 0, "the boxes")), 2);
    value *kept = EMIT(n, NN(MINIMUM), samples, plus(n, some, -1));
    value *starts = add(n, e.start, multiply(n, real_positions(n, some, cells, 1), e.cell));
    value *places = add(n, starts, divide(n, multiply(n, plus(n, kept, 0.5), e.cell), some));
    const bool averages = mode_of(op) == AVERAGE;
    value *weights =
        nnport_as_type(n, compare(n, NN(LESS), averages ? samples : kept, counts), some->type);
    return taps_around(n, places, averages ? divide(n, weights, some) : weights, size);
}

static uint32_t cell_count(const site *op, const char *name) {
    return has_attribute(op, name) ? nnport_size_attribute(op, name) : 1;
}

/* ONNX's maximum is that of the weighted pixels, not of their sums. */
static value *align_regions(net *n, site *op) {
    enum { IMAGES, BOXES, BATCH_INDICES };
    enum { X, Y, TAP_AXIS = 3 };
    value *x = input(n, op, IMAGES), *boxes = input(n, op, BOXES);
    expect_rank(n, x, 4, "the images");
    expect_rank(n, boxes, 2, "the boxes");
    const uint32_t *dim = x->shape.dim, count = boxes->shape.dim[0];
    const nnport_shape shape =
        SHAPE(count, dim[1], cell_count(op, "output_height"), cell_count(op, "output_width"));
    if (!shape_count(&shape)) return nnport_constant(n, x, shape, NULL);
    if (is_empty(x) || !is_float(x)) REFUSE(n->scope, "expected images of floats, not empty");
    /* Without a ratio the boxes decide how many taps there are, so those are worked out here. */
    const bool folded = n->fold_all;
    if (sampling_ratio(op) <= 0) nnport_data_of(n, boxes, "the boxes");
    n->fold_all = true;
    boxes = nnport_reshaped(n, boxes, SHAPE(count, 1, 4));
    const taps rows =
        taps_along(n, op, extents_of(n, op, boxes, Y, shape.dim[2]), shape.dim[2], dim[2]);
    const taps columns =
        taps_along(n, op, extents_of(n, op, boxes, X, shape.dim[3]), shape.dim[3], dim[3]);
    n->fold_all = folded;

    const uint32_t area = span_of(n, x, 2, 4);
    value *pixels = nnport_reshaped(n, PERMUTED(n, x, 0, 2, 3, 1),
                                    SHAPE(nnport_size(n, (int64_t)dim[0] * area), dim[1]));
    value *origins = gather(n, times(n, nnport_positions(n, dim[0], 0, 1), area), 0,
                            nnport_reshaped(n, input(n, op, BATCH_INDICES), SHAPE(count, 1, 1)));
    value *lines = nnport_with_axis_added(n, add(n, origins, times(n, rows.pixels, dim[3])), 2);
    value *line_weights = nnport_with_axis_added(n, rows.weights, 2);
    const bool averages = mode_of(op) == AVERAGE;
    value *y = NULL;
    /* One row of taps at a time bounds the memory. */
    for (uint32_t tap = 0; tap < last_size(lines); tap++) {
        value *places = add(n, sliced(n, lines, TAP_AXIS, tap, 1),
                            nnport_with_axis_added(n, columns.pixels, 1));
        value *weights = multiply(n, sliced(n, line_weights, TAP_AXIS, tap, 1),
                                  nnport_with_axis_added(n, columns.weights, 1));
        value *terms = multiply(n, gather(n, pixels, 0, places),
                                nnport_with_axis_added(n, weights, TAP_AXIS + 1));
        value *part =
            nnport_reduced(n, averages ? NN(REDUCE_SUM) : NN(REDUCE_MAX), terms, 1u << TAP_AXIS);
        y = y ? combined(n, averages ? NN(ADD) : NN(MAXIMUM), y, part) : part;
    }
    return PERMUTED(n, nnport_with_axis_dropped(n, y, TAP_AXIS), 0, 3, 1, 2);
}

/* ---- AffineGrid. ---- */

/* The centres of the pixels along one axis of `shape`, where the image spans -1 to 1. */
static value *centres(net *n, const site *op, const value *like, nnport_shape shape,
                      uint32_t axis) {
    const double size = shape.dim[axis], span = size - flag_attribute(op, "align_corners");
    value *places =
        nnport_as_type(n, nnport_positions(n, shape.dim[axis], axis, shape.rank), like->type);
    places = over(n, plus(n, times(n, places, 2), 1 - size), fmax(span, 1));
    return nnport_expanded(n, places, shape);
}

static value *affine_grid(net *n, site *op) {
    enum { MOST_AXES = 3 };
    value *theta = input(n, op, 0);
    expect_rank(n, theta, 3, "theta");
    const uint32_t axes = theta->shape.dim[1];
    if (axes < 2 || axes > MOST_AXES || !is_float(theta))
        REFUSE(n->scope, "expected matrices of floats with 2 or 3 rows, found %s",
               SHAPE_TEXT(&theta->shape));
    const int_list sizes = nnport_int_parameter(n, op, 1, "size");
    nnport_expect_count(n, sizes, FIRST_SPATIAL + axes, "size");
    nnport_shape image = nnport_shape_from(n, (int_list){sizes.at + FIRST_SPATIAL, axes});
    nnport_append_size(n, &image, 1);
    value *coordinates[MOST_AXES + 1];
    for (uint32_t i = 0; i < axes; i++) coordinates[i] = centres(n, op, theta, image, axes - 1 - i);
    coordinates[axes] = full(n, theta, image, 1);
    value *points = nnport_join(n, NULL, axes, coordinates, axes + 1);
    nnport_shape shape = SHAPE(theta->shape.dim[0]);
    nnport_append_sizes(n, &shape, points, 0, axes);
    nnport_append_size(n, &shape, axes);
    points = nnport_reshaped(n, points, SHAPE(span_of(n, points, 0, axes), axes + 1));
    return nnport_reshaped(n, nnport_matmul(n, op, points, transposed(n, theta)), shape);
}

const operator_row nnport_onnx_sampling[] = {
    {"RoiAlign", align_regions, 3, WIDENS,
     "mode coordinate_transformation_mode output_height output_width sampling_ratio spatial_scale"},
    {"AffineGrid", affine_grid, 2, WIDENS, "align_corners"},
    {0},
};
