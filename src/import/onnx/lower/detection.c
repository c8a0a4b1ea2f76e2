/* What detectors end with, and the sampling of their features. */
#include <float.h>

#include "import/onnx/lower/tensors.h"

/* ---- NonMaxSuppression. ---- */

static value *corners_of(net *n, const site *op, value *boxes) {
    if (!flag_attribute(op, "center_point_box")) return boxes;
    value *centres = sliced(n, boxes, 2, 0, 2), *halves = times(n, sliced(n, boxes, 2, 2, 2), 0.5);
    return JOIN(n, 2, subtract(n, centres, halves), add(n, centres, halves));
}

static double number_or(net *n, const site *op, uint32_t i, double otherwise) {
    return optional_input(op, i) ? nnport_number_at(n, op->in[i], 0, "a limit") : otherwise;
}

static value *suppress(net *n, site *op) {
    enum { BOXES, SCORES, MOST, MOST_OVERLAP, LEAST_SCORE };
    value *scores = input(n, op, SCORES);
    expect_rank(n, input(n, op, BOXES), 3, "the boxes");
    expect_rank(n, scores, 3, "the scores");
    const int32_t most = to_int(fmin(number_or(n, op, MOST, 0), last_size(scores)));
    if (most < 1 || is_empty(scores)) return nnport_constant(n, OF_TYPE(I64), SHAPE(0, 3), NULL);
    /* A box stays if its overlap equals the limit. A subnormal number would count as 0. */
    const float overlap =
        fmaxf(nextafterf((float)number_or(n, op, MOST_OVERLAP, 0), INFINITY), FLT_MIN);
    value *selected =
        EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_SELECT_BOXES, corners_of(n, op, op->in[BOXES]), scores,
                int_scalar(n, most), float_scalar(n, overlap),
                float_scalar(n, number_or(n, op, LEAST_SCORE, -INFINITY)));
    return nnport_as_type(n, selected, I64);
}

/* ---- GridSample. ---- */

enum { LINEAR, BILINEAR, NEAREST };
enum { ZEROS, BORDER, REFLECTION };

/* From the grid's range, -1 to 1, to places along an axis. */
static value *places_along(net *n, const site *op, value *grid, double size, uint32_t padding) {
    const bool aligns = flag_attribute(op, "align_corners");
    const double low = aligns ? 0 : -0.5, span = aligns ? size - 1 : size;
    value *x = times(n, plus(n, grid, 1), span / 2);
    if (padding == REFLECTION && span > 0) {
        value *phase = EMIT(n, NNPORT_OP_FLOOR_MOD, x, nnport_literal(n, x, 2 * span));
        x = subtract(n, nnport_literal(n, x, span), apply(n, NN(ABS), plus(n, phase, -span)));
    }
    x = plus(n, x, low);
    return padding == ZEROS ? x : clamp(n, x, 0, size - 1);
}

typedef struct {
    value *index, *weight;
} neighbour;

static neighbour neighbour_at(net *n, value *place, value *weight, double size) {
    value *inside = clamp(n, place, 0, size - 1);
    return (neighbour){
        nnport_as_type(n, inside, I32),
        choose(n, compare(n, NN(EQUAL), inside, place), weight, nnport_literal(n, place, 0))};
}

static value *sample_grid(net *n, site *op) {
    enum { MOST_AXES = 3 };
    value *x = input(n, op, 0), *grid = input(n, op, 1);
    const uint32_t rank = rank_of(x), axes = last_size(grid);
    if (rank_of(grid) != rank || axes + 2 != rank || !axes || axes > MOST_AXES || is_empty(x))
        REFUSE(n->scope, "cannot sample %s by a grid of shape %s", SHAPE_TEXT(&x->shape),
               SHAPE_TEXT(&grid->shape));
    const uint32_t taps = CHOICE(op, "mode", "linear", "bilinear", "nearest") == NEAREST ? 1 : 2;
    const uint32_t padding = CHOICE(op, "padding_mode", "zeros", "border", "reflection");
    const uint32_t batches = x->shape.dim[0], channels = x->shape.dim[1];
    value *points = nnport_reshaped(n, grid, SHAPE(batches, span_of(n, grid, 1, rank - 1), axes));
    neighbour neighbours[MOST_AXES][2];
    for (uint32_t i = 0; i < axes; i++) {
        const double size = x->shape.dim[2 + i];
        value *place = places_along(n, op, item_of(n, points, 2, axes - 1 - i), size, padding);
        value *first = apply(n, taps == 1 ? NNPORT_OP_ROUND : NN(FLOOR), place),
              *one = nnport_literal(n, place, 1);
        value *beyond = subtract(n, place, first);
        neighbours[i][0] = neighbour_at(n, first, taps == 1 ? one : subtract(n, one, beyond), size);
        neighbours[i][1] = neighbour_at(n, plus(n, first, 1), beyond, size);
    }
    value *pixels = transposed(
              n, nnport_reshaped(n, x, SHAPE(batches, channels, span_of(n, x, 2, rank)))),
          *sum = NULL;
    for (uint32_t corner = 0; !corner || (taps > 1 && corner < 1u << axes); corner++) {
        neighbour at = neighbours[0][corner & 1];
        for (uint32_t i = 1; i < axes; i++) {
            const neighbour *next = &neighbours[i][corner >> i & 1];
            at = (neighbour){add(n, times(n, at.index, x->shape.dim[2 + i]), next->index),
                             multiply(n, at.weight, next->weight)};
        }
        value *found =
            EMIT(n, NNPORT_OP_BATCH_GATHER, pixels, int_scalar(n, 1), at.index, int_scalar(n, 1));
        sum = plus_optional(n, multiply(n, found, nnport_with_axis_added(n, at.weight, 2)), sum);
    }
    nnport_shape shape = SHAPE(batches, channels);
    nnport_append_sizes(n, &shape, grid, 1, rank - 1);
    return nnport_reshaped(n, transposed(n, sum), shape);
}

const operator_row nnport_onnx_detection[] = {
    {"NonMaxSuppression", suppress, 5, 0, "center_point_box"},
    {"GridSample", sample_grid, 2, WIDENS, "mode padding_mode align_corners"},
    {0},
};
