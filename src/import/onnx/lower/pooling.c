/* Pools. Those that NNAPI lacks gather their windows, an axis at a time, and reduce them. */
#include "import/onnx/lower/layers.h"

/* With ceil_mode, the last window may reach past the padding. */
static int64_t tail_reached(const slide *a) {
    return MAX((a->out - 1) * a->stride + extent_of(a) - a->head - a->size, 0);
}

/* NULL if the operation cannot take the windows. It leaves the padding out of averages. */
static value *by_operation(net *n, int32_t code, value *x, sliding s) {
    if (s.rank > 2 || !(x->type == F32 || type_is_q8(x->type))) return NULL;
    for (slide *a = s.axes; a < s.axes + s.rank; a++) {
        a->tail = tail_reached(a);
        if (a->dilation > 1 || a->head >= a->taps || a->tail >= a->taps) return NULL;
    }
    value *image = nnport_as_image(n, x, &s);
    const slide rows = s.axes[0], columns = s.axes[1];
    value *y = EMIT(n, code, image, WINDOW_INPUTS(n, rows, columns), int_scalar(n, columns.taps),
                    int_scalar(n, rows.taps), int_scalar(n, NN(FUSED_NONE)), bool_scalar(n, true));
    return image == x ? y : nnport_with_axis_dropped(n, y, FIRST_SPATIAL);
}

/* Replaces an axis by two: the windows, and their taps. `filler` is NULL for zeros. */
static value *windows_along(net *n, value *x, uint32_t axis, const slide *a, value *filler) {
    int32_t *sources;
    value *indices =
        nnport_table(n, I32, SHAPE((uint32_t)a->out, (uint32_t)a->taps), (void *)&sources);
    for (int64_t out = 0; out < a->out; out++)
        for (int64_t tap = 0; tap < a->taps; tap++) {
            const int64_t source = out * a->stride + tap * a->dilation - a->head;
            *sources++ = (int32_t)(source < 0 ? a->size : MIN(source, a->size));
        }
    return gather(n, nnport_padded_along(n, x, axis, 0, 1, filler), axis, indices);
}

static value *reduced_windows(net *n, int32_t code, value *x, const sliding *s, value *filler) {
    for (uint32_t axis = FIRST_SPATIAL; axis < FIRST_SPATIAL + s->rank; axis++) {
        x = windows_along(n, x, axis, &s->axes[axis - FIRST_SPATIAL], filler);
        x = nnport_with_axis_dropped(n, nnport_reduced(n, code, x, 2u << axis), axis + 1);
    }
    return x;
}

/* The output's shape, and then all the taps of each window. */
static value *whole_windows(net *n, value *x, const sliding *s, value *filler) {
    const uint32_t rank = rank_of(x);
    for (uint32_t axis = FIRST_SPATIAL; axis < rank; axis++) {
        x = windows_along(n, x, axis, &s->axes[axis - FIRST_SPATIAL], filler);
        x = nnport_with_axis_moved(n, x, axis + 1, rank_of(x) - 1);
    }
    nnport_shape shape = x->shape;
    shape.dim[rank] = span_of(n, x, rank, rank_of(x));
    shape.rank = rank + 1;
    return nnport_reshaped(n, x, shape);
}

/* Where each element lies in x, whose spatial axes may be counted in reverse. */
static value *flat_places(net *n, const value *x, bool column_major) {
    const uint32_t rank = rank_of(x);
    uint32_t order[NNPORT_MAX_RANK] = {0, 1};
    nnport_shape shape = x->shape;
    for (uint32_t i = FIRST_SPATIAL; i < rank; i++) {
        order[i] = column_major ? rank + 1 - i : i;
        shape.dim[i] = x->shape.dim[order[i]];
    }
    return nnport_permuted(
        n, nnport_reshaped(n, nnport_positions(n, span_of(n, x, 0, rank), 0, 1), shape), order);
}

static value *max_pool(net *n, site *op) {
    value *x = input(n, op, 0);
    const sliding s = nnport_slide_over(n, op, x, NULL);
    value *real = x->type == F16 ? nnport_widened(n, x) : x;
    value *lowest = nnport_literal(n, real,
                                   x->type == U8   ? 0
                                   : x->type == S8 ? INT8_MIN
                                                   : -INFINITY);
    if (wants_output(op, 1)) {
        value *last = int_scalar(n, rank_of(x));
        value *best =
            EMIT_AS(n, OF_TYPE(I32), NN(ARGMAX), whole_windows(n, real, &s, lowest), last);
        value *places =
            whole_windows(n, flat_places(n, x, flag_attribute(op, "storage_order")), &s, NULL);
        op->results[1] =
            nnport_as_type(n, EMIT(n, NNPORT_OP_BATCH_GATHER, places, last, best, last), I64);
    }
    value *y = by_operation(n, NN(MAX_POOL_2D), real, s);
    return nnport_narrowed(n, y ? y : reduced_windows(n, NN(REDUCE_MAX), real, &s, lowest),
                           x->type);
}

value *nnport_average_pool(net *n, const site *op, value *x) {
    sliding s = nnport_slide_over(n, op, x, NULL);
    for (uint32_t i = 0; i < s.rank && flag_attribute(op, "count_include_pad"); i++) {
        slide *a = &s.axes[i];
        /* ONNX's own tests and ONNX Runtime divide such a window by different counts. */
        if (a->dilation > 1 && tail_reached(a) > a->tail)
            REFUSE(n->scope,
                   "count_include_pad is not supported where a dilated window passes the padding");
        x = nnport_padded_along(n, x, FIRST_SPATIAL + i, a->head, a->tail, NULL);
        a->size += a->head + a->tail;
        a->head = a->tail = 0;
    }
    value *y = by_operation(n, NN(AVERAGE_POOL_2D), x, s);
    if (y) return y;
    nnport_shape plane = x->shape;
    plane.dim[0] = plane.dim[1] = 1;
    value *counts = reduced_windows(n, NN(REDUCE_SUM), full(n, x, plane, 1), &s, NULL);
    return divide(n, reduced_windows(n, NN(REDUCE_SUM), x, &s, NULL), counts);
}

static value *average_pool(net *n, site *op) { return nnport_average_pool(n, op, input(n, op, 0)); }

static const uint32_t spatial_axes = UINT32_MAX << FIRST_SPATIAL;

value *nnport_global_average(net *n, value *x) {
    return nnport_reduced(n, NN(MEAN), x, spatial_axes);
}

static value *global_pool(net *n, site *op) {
    return nnport_reduced(n, op->code, input(n, op, 0), spatial_axes);
}

enum { SLIDES, IS_GLOBAL };

static value *lp_pool(net *n, site *op) {
    value *x = input(n, op, 0);
    const double p = has_attribute(op, "p") ? nnport_size_attribute(op, "p") : 2;
    value *sums = EMIT(n, NN(POW), apply(n, NN(ABS), x), nnport_literal(n, x, p));
    if (op->code == IS_GLOBAL) {
        sums = nnport_reduced(n, NN(REDUCE_SUM), sums, spatial_axes);
    } else {
        const sliding s = nnport_slide_over(n, op, x, NULL);
        sums = reduced_windows(n, NN(REDUCE_SUM), sums, &s, NULL);
    }
    return EMIT(n, NN(POW), sums, nnport_literal(n, x, 1 / p));
}

const operator_row nnport_onnx_pooling[] = {
    {"MaxPool", max_pool, 1, PICKS, WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {"AveragePool", average_pool, 1, WIDENS, WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"LpPool", lp_pool, 1, WIDENS, WINDOW_ATTRIBUTES " ceil_mode p", SLIDES},
    {"GlobalMaxPool", global_pool, 1, WIDENS, .code = NN(REDUCE_MAX)},
    {"GlobalAveragePool", global_pool, 1, WIDENS, .code = NN(MEAN)},
    {"GlobalLpPool", lp_pool, 1, WIDENS, "p", IS_GLOBAL},
    {0},
};
