/* Pools. Those that NNAPI lacks gather their windows, an axis at a time, and reduce them. */
#include "import/onnx/lower/layers.h"

/* With ceil_mode, the last window may reach past the padding. */
static int64_t tail_reached(const slide *a) {
    return MAX((a->out - 1) * a->stride + extent_of(a) - a->head - a->size, 0);
}

/* NULL if the operation cannot take the windows. It leaves the padding out of averages. */
static value *by_operation(net *n, int32_t code, value *x, sliding s, bool nchw) {
    if (x->type != F32 && !type_is_q8(x->type)) return NULL;
    for (slide *a = s.axes; a < s.axes + s.rank; a++) {
        a->tail = tail_reached(a);
        if (a->dilation > 1 || a->head >= a->taps || a->tail >= a->taps) return NULL;
    }
    value *image = nnport_as_image(n, x, &s);
    const slide rows = s.axes[0], columns = s.axes[1];
    value *y = EMIT(n, code, image, WINDOW_INPUTS(n, rows, columns), int_scalar(n, columns.taps),
                    int_scalar(n, rows.taps), int_scalar(n, NN(FUSED_NONE)), bool_scalar(n, nchw));
    return image == x ? y : nnport_with_axis_dropped(n, y, FIRST_SPATIAL);
}

/* A volume is pooled across its planes, each taken as the channels of one pixel, and then within
 * them. */
static value *pooled(net *n, int32_t code, value *x, sliding s) {
    if (s.rank < 3) return by_operation(n, code, x, s, true);
    if (is_empty(x)) return NULL;
    const uint32_t *dim = x->shape.dim, volumes = span_of(n, x, 0, 2);
    value *y = nnport_reshaped(n, x, SHAPE(volumes, dim[2], 1, span_of(n, x, 3, 5)));
    y = by_operation(n, code, y, (sliding){2, {s.axes[0], SINGLE_PLACE}}, false);
    if (!y) return NULL;
    const uint32_t planes = y->shape.dim[1];
    y = nnport_reshaped(n, y, SHAPE(1, span_of(n, y, 0, 2), dim[3], dim[4]));
    y = by_operation(n, code, y, (sliding){2, {s.axes[1], s.axes[2]}}, true);
    return y ? nnport_reshaped(n, y,
                               SHAPE(dim[0], dim[1], planes, y->shape.dim[2], y->shape.dim[3]))
             : NULL;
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
    value *y = pooled(n, NN(MAX_POOL_2D), real, s);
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
    value *y = pooled(n, NN(AVERAGE_POOL_2D), x, s);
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

/* ---- Back from windows to an image. ---- */

static nnport_shape unpooled_shape(net *n, const site *op, const value *x) {
    enum { OUTPUT_SHAPE = 2 };
    const int_list given = nnport_int_parameter(n, op, OUTPUT_SHAPE, "output_shape");
    if (given.count) return nnport_shape_from(n, given);
    const sliding s = nnport_read_sliding(n, op, x, NULL);
    nnport_shape shape = SHAPE(x->shape.dim[0], x->shape.dim[1]);
    for (const slide *a = s.axes; a < s.axes + s.rank; a++)
        nnport_append_size(n, &shape, (a->size - 1) * a->stride + a->taps - a->head - a->tail);
    return shape;
}

static value *max_unpool(net *n, site *op) {
    value *x = input(n, op, 0);
    value *zeros = full(n, x, unpooled_shape(n, op, x), 0);
    if (is_empty(x)) return zeros;
    x = flattened(n, x);
    value *places = nnport_reshaped(n, input(n, op, 1), SHAPE(last_size(x), 1));
    places = not_negative(n, places, "an index is negative");
    value *y = EMIT(n, NNPORT_OP_SCATTER_ND, flattened(n, zeros), places, x,
                    int_scalar(n, NNPORT_COMBINE_REPLACE));
    return nnport_reshaped(n, y, zeros->shape);
}

static slide block_slide(net *n, const site *op, int_list sizes, int_list taps, uint32_t i) {
    const uint32_t rank = sizes.count;
    slide a = {.size = nnport_size(n, sizes.at[i]),
               .taps = nnport_size(n, taps.at[i]),
               .stride = nnport_window_number(n, op, "strides", i, rank, 1),
               .dilation = nnport_window_number(n, op, "dilations", i, rank, 1),
               .head = nnport_window_number(n, op, "pads", i, 2 * rank, 0),
               .tail = nnport_window_number(n, op, "pads", rank + i, 2 * rank, 0)};
    const int64_t room = a.head + a.size + a.tail - extent_of(&a);
    if (!a.taps || room < 0) REFUSE(n->scope, "expected blocks that fit in the padded image");
    a.out = nnport_size(n, room / a.stride + 1);
    return a;
}

/* [taps, windows]: the pixel that each tap of each window lies on, or -1 in the padding. Returns
 * the same for an image with one more axis. */
static value *pixels_with_axis(net *n, const value *pixels, const slide *a) {
    const uint32_t taps = pixels->shape.dim[0], windows = pixels->shape.dim[1];
    const nnport_shape shape =
        SHAPE(nnport_size(n, taps * a->taps), nnport_size(n, windows * a->out));
    int32_t *next;
    value *more = nnport_table(n, I32, shape, (void *)&next);
    for (int64_t tap = 0; tap < shape.dim[0]; tap++) {
        const int32_t *outer = (const int32_t *)pixels->data + tap / a->taps * windows;
        const int64_t first = tap % a->taps * a->dilation - a->head;
        for (uint32_t i = 0; i < windows; i++)
            for (int64_t out = 0; out < a->out; out++) {
                const int64_t place = first + out * a->stride;
                const bool inside = outer[i] >= 0 && place >= 0 && place < a->size;
                *next++ = inside ? (int32_t)(outer[i] * a->size + place) : -1;
            }
    }
    return more;
}

static value *columns_to_image(net *n, site *op) {
    enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };
    value *x = input(n, op, COLUMNS);
    expect_rank(n, x, 3, "the columns");
    const int_list sizes = nnport_int_parameter(n, op, IMAGE_SHAPE, "image_shape");
    const int_list block = nnport_int_parameter(n, op, BLOCK_SHAPE, "block_shape");
    nnport_expect_count(n, block, sizes.count, "block_shape");
    nnport_shape shape = SHAPE(x->shape.dim[0], 0);
    uint32_t area = 1;
    value *pixels = nnport_table(n, I32, SHAPE(1, 1), NULL);
    for (uint32_t i = 0; i < sizes.count; i++) {
        const slide a = block_slide(n, op, sizes, block, i);
        nnport_append_size(n, &shape, a.size);
        area = nnport_size(n, area * a.size);
        pixels = pixels_with_axis(n, pixels, &a);
    }
    const uint32_t taps = pixels->shape.dim[0], count = span_of(n, pixels, 0, 2);
    if (x->shape.dim[1] % taps || last_size(x) != last_size(pixels))
        REFUSE(n->scope, "expected %u blocks of a multiple of %u, found %s", last_size(pixels),
               taps, SHAPE_TEXT(&x->shape));
    shape.dim[1] = x->shape.dim[1] / taps;
    if (!shape_count(&shape)) return nnport_constant(n, x, shape, NULL);
    const uint32_t planes = span_of(n, x, 0, 2) / taps;
    value *y = EMIT(n, NNPORT_OP_SCATTER_ND, full(n, x, SHAPE(area, planes), 0),
                    nnport_reshaped(n, pixels, SHAPE(count, 1)),
                    transposed(n, nnport_reshaped(n, x, SHAPE(planes, count))),
                    int_scalar(n, NNPORT_COMBINE_SUM));
    return nnport_reshaped(n, transposed(n, y), shape);
}

const operator_row nnport_onnx_pooling[] = {
    {"MaxPool", max_pool, 1, PICKS, WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {"AveragePool", average_pool, 1, WIDENS, WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"LpPool", lp_pool, 1, WIDENS, WINDOW_ATTRIBUTES " ceil_mode p", SLIDES},
    {"GlobalMaxPool", global_pool, 1, WIDENS, .code = NN(REDUCE_MAX)},
    {"GlobalAveragePool", global_pool, 1, WIDENS, .code = NN(MEAN)},
    {"GlobalLpPool", lp_pool, 1, WIDENS, "p", IS_GLOBAL},
    {"MaxUnpool", max_unpool, 3, WIDENS, "kernel_shape pads strides"},
    {"Col2Im", columns_to_image, 3, WIDENS, "dilations pads strides"},
    {0},
};
