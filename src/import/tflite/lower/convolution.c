/* Convolutions, matrix products, pools and resizes. */
#include <float.h>
#include <math.h>

#include "import/tflite/lower/sequence.h"
#include "import/tflite/lower/window.h"

typedef struct {
    value *x, *weights, *bias;
} layer;

/* An integer bias counts in steps of the input's scale times the weights', whatever scale the file
 * gives it. Its own counts only where they have no such product. */
static value *real_bias(net *n, const site *op, uint32_t x_at, uint32_t weights_at,
                        uint32_t bias_at) {
    value *bias = op->in[bias_at];
    if (!is_integer(bias)) return RESHAPE(n, nnport_real(n, bias), -1);
    const value *x = op->in[x_at];
    value *scales = nnport_tensor_scales(n, input_tensor(op, weights_at));
    if (scales && is_quantised(x))
        return multiply(n, nnport_cast(n, RESHAPE(n, bias, -1), scales),
                        times(n, RESHAPE(n, scales, -1), x->scale));
    value *real = nnport_tensor_dequantise(n, input_tensor(op, bias_at), bias);
    if (!real)
        REFUSE(n->scope,
               "expected a scale for the integer bias, or for both the input and the weights");
    return RESHAPE(n, real, -1);
}

/* A float operator that reads integer weights asks for its input to be quantised as it runs. One
 * that reads them through a DEQUANTIZE does not. Small layers would gain nothing. */
static value *as_asked(net *n, const site *op, value *x) {
    enum { INPUT_AT, WEIGHTS_AT, FEWEST_WEIGHTS = 16384 };
    const uint8_t type = flat_byte(input_tensor(op, WEIGHTS_AT), TENSOR_TYPE);
    const nnport_shape *weights = &op->in[WEIGHTS_AT]->shape;
    const bool asked = flat_byte(input_tensor(op, INPUT_AT), TENSOR_TYPE) == TYPE_FLOAT32 &&
                       (type == TYPE_INT8 || type == TYPE_UINT8 || type == TYPE_INT4 ||
                        type == TYPE_UINT4 || type == TYPE_INT2);
    const bool large = shape_is_known(weights) && shape_count(weights) >= FEWEST_WEIGHTS;
    return asked && large && op->importer->file->source->keeps_narrow
               ? EMIT(n, NNPORT_OP_ALLOW_ROUNDING, x)
               : x;
}

/* `axis` is the weights' dimension of output channels. `hybrid` says whether the operation takes
 * int8 weights with a float input. It may change `op->form`. */
static layer layer_of(net *n, site *op, uint32_t x_at, uint32_t weights_at, uint32_t bias_at,
                      uint32_t axis, bool hybrid) {
    value *stored_x = stored_input(n, op, x_at), *w = stored_input(n, op, weights_at);
    const uint32_t channels = (uint32_t)nnport_dim(n, w, axis);
    const bool has_bias = has_input(op, bias_at) && !is_empty(op->in[bias_at]);
    if (has_bias && w->type == PC8 && w->channel_dim != axis && is_integer(op->in[bias_at]))
        REFUSE(n->scope, "expected weights with scales along dimension %u, found %u", axis,
               w->channel_dim);
    if (has_bias && op->in[bias_at]->type != I32) compute_in_float(op);
    if (op->native) {
        const value form = {.type = I32, .scale = w->type == PC8 ? 0 : stored_x->scale * w->scale};
        value *bias = has_bias ? nnport_cast(n, RESHAPE(n, op->in[bias_at], -1), &form)
                               : nnport_constant(n, &form, SHAPE(channels), NULL);
        return (layer){stored_x, w, bias};
    }
    value *bias = has_bias ? real_bias(n, op, x_at, weights_at, bias_at)
                           : nnport_constant(n, OF_TYPE(F32), SHAPE(channels), NULL);
    w = weights_for(n, w, stored_x);
    if (!hybrid || !(w->type == SYM8 || (w->type == PC8 && w->channel_dim == axis)))
        w = nnport_real(n, w);
    return (layer){nnport_real(n, stored_x), w, bias};
}

enum { PADDING, STRIDE_W, STRIDE_H };

static bool is_same(const site *op) { return flat_byte(op->options, PADDING) == PADDING_SAME; }
static int32_t dilation_at(const site *op, uint32_t slot) {
    return (int32_t)flat_unsigned(op->options, slot, 4, 1);
}

/* The rows (axis 1) or columns (axis 2) of a convolution, whose dilations are at `dilation_w` and
 * the next slot. */
static window filter_window(net *n, const site *op, uint32_t axis, uint32_t dilation_w) {
    const window w = {nnport_dim(n, stored_input(n, op, 1), axis),
                      flat_int(op->options, STRIDE_W + (axis == 1)),
                      dilation_at(op, dilation_w + (axis == 1))};
    return slide(n, stored_input(n, op, 0), axis, is_same(op), w);
}

/* The result, if it is empty as the image is, or is smaller than the window; otherwise NULL. */
static value *empty_image(net *n, const site *op, window rows, window columns, int32_t channels) {
    const value *x = op->in[0];
    const int64_t height = places_along(n, x, 1, rows), width = places_along(n, x, 2, columns);
    if (height < 0 || width < 0 || (height && width && channels)) return NULL;
    const nnport_shape shape =
        SHAPE(x->shape.dim[0], (uint32_t)height, (uint32_t)width, (uint32_t)channels);
    return nnport_constant(n, op->form, shape, NULL);
}

static value *conv_2d(net *n, const value *form, layer l, window rows, window columns,
                      value *activation) {
    return EMIT_AS(n, form, NN(CONV_2D), l.x, l.weights, l.bias, WINDOW_INPUTS(n, rows, columns),
                   activation, bool_scalar(n, false), int_scalar(n, columns.dilation),
                   int_scalar(n, rows.dilation));
}

static value *depthwise_2d(net *n, const value *form, layer l, window rows, window columns,
                           int32_t multiplier, value *activation) {
    return EMIT_AS(n, form, NN(DEPTHWISE_CONV_2D), l.x, l.weights, l.bias,
                   WINDOW_INPUTS(n, rows, columns), int_scalar(n, multiplier), activation,
                   bool_scalar(n, false), int_scalar(n, columns.dilation),
                   int_scalar(n, rows.dilation));
}

/* NNAPI has no dilation for groups. Zeros in the filter would do instead, but would make NaN of
 * an infinity. */
static value *dilated_groups(net *n, layer l, window rows, window columns, uint32_t groups,
                             value *activation) {
    if (nnport_dim(n, l.weights, 3) == 1) {
        const int32_t multiplier = nnport_dim(n, l.weights, 0) / (int32_t)groups;
        l.weights = EMIT(n, NN(TRANSPOSE), l.weights, INTS(n, 3, 1, 2, 0));
        return depthwise_2d(n, l.x, l, rows, columns, multiplier, activation);
    }
    value **parts = nnport_split(n, l.x, 3, groups);
    value **weights = nnport_split(n, l.weights, 0, groups);
    value **biases = nnport_split(n, l.bias, 0, groups);
    for (uint32_t i = 0; i < groups; i++)
        parts[i] =
            conv_2d(n, l.x, (layer){parts[i], weights[i], biases[i]}, rows, columns, activation);
    return nnport_join(n, NULL, 3, parts, groups);
}

static value *convolution(net *n, site *op) {
    enum { ACTIVATION = 3, DILATION_W };
    const window rows = filter_window(n, op, 1, DILATION_W);
    const window columns = filter_window(n, op, 2, DILATION_W);
    value *empty = empty_image(n, op, rows, columns, nnport_dim(n, op->in[1], 0));
    if (empty) return empty;
    const uint32_t depth = op->in[0]->shape.dim[3];
    const uint32_t filter_depth = (uint32_t)nnport_dim(n, op->in[1], 3);
    const uint32_t groups = depth == NNPORT_UNKNOWN || !filter_depth ? 1 : depth / filter_depth;
    const bool dilated = rows.dilation > 1 || columns.dilation > 1;
    if (groups > 1 && dilated) compute_in_float(op);
    layer l = layer_of(n, op, 0, 1, 2, 0, groups <= 1);
    if (groups <= 1) l.x = as_asked(n, op, l.x);
    value *activation = fused(n, op, ACTIVATION);
    if (groups <= 1) return conv_2d(n, op->form, l, rows, columns, activation);
    if (dilated) return dilated_groups(n, l, rows, columns, groups, activation);
    return EMIT_AS(n, op->form, NN(GROUPED_CONV_2D), l.x, l.weights, l.bias,
                   WINDOW_INPUTS(n, rows, columns), int_scalar(n, groups), activation,
                   bool_scalar(n, false));
}

static value *depthwise(net *n, site *op) {
    enum { MULTIPLIER = 3, ACTIVATION, DILATION_W };
    const window rows = filter_window(n, op, 1, DILATION_W);
    const window columns = filter_window(n, op, 2, DILATION_W);
    value *empty = empty_image(n, op, rows, columns, nnport_dim(n, op->in[1], 3));
    if (empty) return empty;
    const layer l = layer_of(n, op, 0, 1, 2, 3, true);
    /* Converters do not all fill the option in. */
    const uint32_t depth = l.x->shape.dim[3];
    const int32_t multiplier = depth && depth != NNPORT_UNKNOWN
                                   ? (int32_t)(l.weights->shape.dim[3] / depth)
                                   : flat_int(op->options, MULTIPLIER);
    return depthwise_2d(n, op->form, l, rows, columns, multiplier, fused(n, op, ACTIVATION));
}

value *nnport_transposed_convolution(net *n, site *op, transposed_convolution c) {
    const layer l = layer_of(n, op, c.x, c.weights, c.bias, 0, false);
    const window rows = slide_back(n, l.x, 1, c.height, c.same,
                                   (window){nnport_dim(n, l.weights, 1), c.stride_h, 1});
    const window columns = slide_back(n, l.x, 2, c.width, c.same,
                                      (window){nnport_dim(n, l.weights, 2), c.stride_w, 1});
    return EMIT_AS(n, op->form, NN(TRANSPOSE_CONV_2D), l.x, l.weights, l.bias,
                   WINDOW_INPUTS(n, rows, columns), c.activation, bool_scalar(n, false));
}

static value *transposed(net *n, site *op) {
    const value *shape = stored_input(n, op, 0);
    return nnport_transposed_convolution(
        n, op,
        (transposed_convolution){2, 1, 3, is_same(op), flat_int(op->options, STRIDE_H),
                                 flat_int(op->options, STRIDE_W),
                                 int_at(n, shape, 1, "the output shape"),
                                 int_at(n, shape, 2, "the output shape"), fused(n, op, 3)});
}

/* ---- Three dimensions: the planes that one output plane reads are laid side by side as
 * channels. ---- */

enum { ACTIVATION_3D = 4 };

/* Depth, rows and columns are axes 1 to 3; the options come as depth, width, height. */
static window window_3d(net *n, const site *op, uint32_t axis) {
    const uint32_t slot = axis == 1 ? 1 : 5 - axis;
    return (window){nnport_dim(n, stored_input(n, op, 1), axis - 1), flat_int(op->options, slot),
                    dilation_at(op, slot + 4)};
}

/* x is [N, D, H, W, C] and the weights [out, H, W, D, C]. */
static value *convolve_3d(net *n, const site *op, layer l, const window w[3]) {
    expect_rank(n, l.x, 5, "the input");
    value *x = nnport_pad_along(n, l.x, 1, w[0].head, w[0].tail);
    const int32_t span = to_int((double)(nnport_dim(n, x, 1) - reach_of(w[0]) + 1));
    value **taps = NEW(n->scope, value *, (size_t)w[0].taps);
    for (int32_t i = 0; i < w[0].taps; i++) {
        value *planes = nnport_slice_along(n, x, 1, i * w[0].dilation, MAX(span, 0));
        taps[i] = EMIT(n, NN(STRIDED_SLICE), planes, INTS(n, 0, 0, 0, 0, 0), INTS(n, 0, 0, 0, 0, 0),
                       INTS(n, 1, w[0].stride, 1, 1, 1), int_scalar(n, 31), int_scalar(n, 31),
                       int_scalar(n, 0));
    }
    x = nnport_join(n, NULL, 4, taps, (uint32_t)w[0].taps);
    l.x = RESHAPE(n, x, -1, nnport_dim(n, x, 2), nnport_dim(n, x, 3), nnport_dim(n, x, 4));
    l.weights = RESHAPE(n, l.weights, nnport_dim(n, l.weights, 0), w[1].taps, w[2].taps, -1);
    value *y = conv_2d(n, op->form, l, w[1], w[2], fused(n, op, ACTIVATION_3D));
    return RESHAPE(n, y, nnport_dim(n, x, 0), -1, nnport_dim(n, y, 1), nnport_dim(n, y, 2),
                   nnport_dim(n, y, 3));
}

static value *convolution_3d(net *n, site *op) {
    layer l = layer_of(n, op, 0, 1, 2, 4, false);
    window w[3];
    for (uint32_t i = 0; i < 3; i++)
        w[i] = slide(n, l.x, i + 1, is_same(op), window_3d(n, op, i + 1));
    l.weights = EMIT(n, NN(TRANSPOSE), l.weights, INTS(n, 4, 1, 2, 0, 3));
    return convolve_3d(n, op, l, w);
}

/* The same as a convolution, by the mirrored filter, of the input with zeros in between. */
static value *transposed_3d(net *n, site *op) {
    layer l = layer_of(n, op, 2, 1, 3, 3, false);
    window w[3];
    for (uint32_t i = 0; i < 3; i++) {
        const int32_t size = int_at(n, stored_input(n, op, 0), i + 1, "the output shape");
        const window back = slide_back(n, l.x, i + 1, size, is_same(op), window_3d(n, op, i + 1));
        const int32_t most = (int32_t)reach_of(back) - 1;
        l.x = nnport_dilate(n, l.x, i + 1, back.stride);
        l.x = nnport_pad_along(n, l.x, i + 1, most - back.head, to_int((double)most - back.tail));
        l.weights = reverse(n, l.weights, i);
        w[i] = (window){back.taps, 1, back.dilation};
    }
    l.weights = EMIT(n, NN(TRANSPOSE), l.weights, INTS(n, 3, 1, 2, 0, 4));
    return convolve_3d(n, op, l, w);
}

/* ---- Matrix products. ---- */

/* The least power of two that is not below x, which is positive and normal. */
static value *power_of_two_above(net *n, value *x) {
    enum { FRACTION_BITS = 23 };
    value *bits = plus(n, EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_BITCAST, x), (1 << FRACTION_BITS) - 1);
    value *exponent = EMIT(n, NNPORT_OP_RIGHT_SHIFT, bits, nnport_literal(n, bits, FRACTION_BITS));
    return EMIT_AS(n, x, NNPORT_OP_BITCAST, times(n, exponent, 1 << FRACTION_BITS));
}

/* Rounds each run of inputs to 4 bits, in steps of a power of two. */
static value *round_to_4_bits(net *n, value *x, int32_t depth, double dilation) {
    enum { RUN = 32, LOWEST = -8, HIGHEST = 7 };
    if (depth % RUN)
        REFUSE(n->scope, "quant_spec: expected a depth that is a multiple of %d, found %d", RUN,
               depth);
    value *runs = RESHAPE(n, x, -1, RUN);
    value *peak = reduce(n, NN(REDUCE_MAX), EMIT(n, NN(ABS), runs), 1, true);
    value *least_step = divide(n, peak, nnport_literal(n, peak, HIGHEST + dilation));
    value *step = power_of_two_above(n, clamp(n, least_step, FLT_MIN, FLT_MAX));
    value *levels = clamp(n, EMIT(n, NNPORT_OP_ROUND, divide(n, runs, step)), LOWEST, HIGHEST);
    return RESHAPE(n, multiply(n, levels, step), -1, depth);
}

/* Weights of 2 bits that each count half a step more: twice the weight plus 1, in
 * half the scale. */
static value *centred(net *n, const value *w) {
    int8_t *odd;
    value *result = nnport_constant(n, w, w->shape, (void *)&odd);
    for (size_t i = 0; i < shape_count(&w->shape); i++)
        odd[i] = (int8_t)(2 * ((const int8_t *)w->data)[i] + 1);
    result->scale /= 2;
    if (w->type != PC8) return result;
    float *scales = NEW(n->scope, float, w->shape.dim[0]);
    for (uint32_t i = 0; i < w->shape.dim[0]; i++) scales[i] = w->channel_scales[i] / 2;
    result->channel_scales = scales;
    return result;
}

/* A quant_spec names arithmetic that the model was trained with. */
static layer as_specified(net *n, const site *op, layer l, flat_vector stored) {
    const flat_bytes map = {n->scope, nnport_flat_span(stored.bytes, stored.at, stored.count),
                            stored.count};
    const char *spec = nnport_flex_string(&map, "spec");
    const bool is_centred = !strcmp(spec, "cint2_fp32_int4_e8m0_drq");
    if (!is_centred && strcmp(spec, "int2_fp32_int4_e8m0_drq") != 0)
        REFUSE(n->scope, "the quant_spec \"%.80s\" is not supported", spec);
    const double dilation = nnport_flex_number(&map, "act_dilation", NAN);
    if (!isfinite(dilation) || dilation < 0 || nnport_flex_count(&map) != 2)
        REFUSE(
            n->scope,
            "quant_spec: expected an act_dilation of at least 0, and nothing else beside the spec");
    if (is_quantised(op->in[0]) || !is_quantised(l.weights) ||
        flat_byte(input_tensor(op, 1), TENSOR_TYPE) != TYPE_INT2)
        REFUSE(n->scope, "quant_spec: expected a float input, and symmetric INT2 weights with a "
                         "scale for each output");
    l.x = round_to_4_bits(n, l.x, nnport_dim(n, l.weights, 1), dilation);
    if (is_centred) l.weights = centred(n, l.weights);
    return l;
}

/* SHUFFLED4x16INT8: uint8 weights with their top bits flipped, in tiles of 4 rows by 16 columns. A
 * second output is LiteRT's working room. */
static void unshuffle(net *n, site *op) {
    enum { ROWS = 4, COLUMNS = 16 };
    value *w = stored_input(n, op, 1);
    const int32_t units = nnport_dim(n, w, 0), depth = nnport_dim(n, w, 1);
    if (w->type != U8 || units % ROWS || depth % COLUMNS)
        REFUSE(n->scope, "expected shuffled uint8 weights in whole tiles of %d by %d", ROWS,
               COLUMNS);
    const value flipped = {.type = S8, .scale = w->scale, .zero_point = w->zero_point - 128};
    value *tiles = RESHAPE(n, w, units / ROWS, depth / COLUMNS, ROWS, COLUMNS);
    tiles = EMIT(n, NN(TRANSPOSE), tiles, INTS(n, 0, 2, 1, 3));
    op->in[1] = EMIT_AS(n, &flipped, NNPORT_OP_BITCAST, RESHAPE(n, tiles, units, depth));
    compute_in_float(op);
    if (op->out_count > 1) op->results[1] = stored_input(n, op, 0);
}

static value *no_units(net *n, const site *op, layer l) {
    const int32_t rows = nnport_dim(n, RESHAPE(n, l.x, -1, nnport_dim(n, l.weights, 1)), 0);
    return nnport_constant(n, op->form, SHAPE((uint32_t)rows, 0), NULL);
}

static value *fully_connected(net *n, site *op) {
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_RANK, QUANT_SPEC = 5 };
    if (flat_byte(op->options, WEIGHTS_FORMAT)) unshuffle(n, op);
    layer l = layer_of(n, op, 0, 1, 2, 0, true);
    value *x = l.x;
    const flat_vector spec = nnport_flat_vector(op->options, QUANT_SPEC, 1);
    if (spec.count)
        l = as_specified(n, op, l, spec);
    else
        l.x = as_asked(n, op, x);
    value *y = nnport_dim(n, l.weights, 0) ? EMIT_AS(n, op->form, NN(FULLY_CONNECTED), l.x,
                                                     l.weights, l.bias, fused(n, op, ACTIVATION))
                                           : no_units(n, op, l);
    y = nnport_project_row(n, op, y);
    if (!flat_byte(op->options, KEEP_RANK)) return y;
    value *leading = nnport_slice_along(n, nnport_shape_of(n, x), 0, 0,
                                        (int32_t)nnport_axis(n, -1, nnport_rank(n, x)));
    return nnport_reshape(n, y, JOIN(n, 0, leading, INTS(n, nnport_dim(n, l.weights, 0))));
}

static value *batch_matmul(net *n, site *op) {
    if (stored_input(n, op, 0)->type != S8 || stored_input(n, op, 1)->type != S8 ||
        op->form->type != S8)
        compute_in_float(op);
    value *a = input(n, op, 0), *b = input(n, op, 1);
    if (a->shape.rank != NNPORT_UNKNOWN && b->shape.rank != NNPORT_UNKNOWN) {
        a = nnport_raise_rank(n, a, b->shape.rank);
        b = nnport_raise_rank(n, b, a->shape.rank);
    }
    return EMIT_AS(n, op->native ? op->form : a, NN(BATCH_MATMUL), as_asked(n, op, a), b,
                   bool_scalar(n, flat_byte(op->options, 0)),
                   bool_scalar(n, flat_byte(op->options, 1)));
}

/* ---- Pools and resizes. ---- */

static value *pool_of(net *n, const site *op, value *x, value *activation) {
    enum { WIDTH = 3, HEIGHT };
    const flat_table o = op->options;
    const window rows =
        slide(n, x, 1, is_same(op), (window){flat_int(o, HEIGHT), flat_int(o, STRIDE_H), 1});
    const window columns =
        slide(n, x, 2, is_same(op), (window){flat_int(o, WIDTH), flat_int(o, STRIDE_W), 1});
    value *empty = empty_image(n, op, rows, columns, nnport_dim(n, x, 3));
    if (empty) return empty;
    return EMIT(n, op->row->code, x, WINDOW_INPUTS(n, rows, columns), int_scalar(n, columns.taps),
                int_scalar(n, rows.taps), activation, bool_scalar(n, false));
}

enum { POOL_ACTIVATION = 5 };

static value *pool(net *n, site *op) {
    return pool_of(n, op, input(n, op, 0), fused(n, op, POOL_ACTIVATION));
}

/* The mean of stored int16 has its halves rounded away from zero. A nudge outweighs float32's
 * error in them. */
static value *average_pool(net *n, site *op) {
    value *x = stored_input(n, op, 0);
    expect_outputs(n, op, 1);
    if ((x->type != SYM16 && x->type != S16) || !same_form(x, op->declared[0])) return pool(n, op);
    const value whole = {.type = SYM16, .scale = 1};
    value *mean =
        pool_of(n, op, nnport_real(n, nnport_cast(n, x, &whole)), int_scalar(n, NN(FUSED_NONE)));
    value *rounded = nnport_convert(n, times(n, mean, 1 + 0x1p-22), &whole);
    return activated(n, op, POOL_ACTIVATION, nnport_cast(n, rounded, x));
}

/* Picks along one axis. Positions are in float32, as in the operation. */
static value *nearest_along(net *n, value *x, uint32_t axis, int32_t size, bool align, bool half) {
    if (size < 1) REFUSE(n->scope, "expected a size of at least 1, found %d", size);
    const float from = (float)nnport_dim(n, x, axis);
    const float ratio = align && size > 1 ? (from - 1) / (float)(size - 1) : from / (float)size;
    value *at = count_to(n, nnport_literal(n, OF_TYPE(F32), size));
    at = times(n, plus(n, at, half ? 0.5 : 0), ratio);
    /* Twice the position is exact, and rounds halves up. */
    value *halves = nnport_cast(n, times(n, at, 2), OF_TYPE(I32));
    value *nearest = divide(n, plus(n, halves, align), INTS(n, 2));
    return gather(n, x, axis, clamp(n, nearest, 0, from - 1));
}

/* NNAPI's operations take no integers, no empty channels, and only one of the two options. */
static value *resize(net *n, site *op) {
    enum { SIZE = 1 };
    const bool bilinear = op->row->code == NN(RESIZE_BILINEAR);
    const uint32_t first_option = bilinear ? 2 : 0;
    const bool align = flat_byte(op->options, first_option);
    const bool half = flat_byte(op->options, first_option + 1);
    value *x = input(n, op, 0), *size = stored_input(n, op, SIZE);
    const bool fits = bilinear || (!(align && half) && (x->type == F32 || type_is_q8(x->type)));
    if (fits && !is_empty(x))
        return EMIT(n, op->row->code, x, parameter_at(n, size, 1), parameter_at(n, size, 0),
                    bool_scalar(n, false), bool_scalar(n, align), bool_scalar(n, half));
    expect_rank(n, x, 4, "the input");
    for (uint32_t i = 0; i < 2; i++)
        x = nearest_along(n, x, i + 1, int_at(n, size, i, "the size"), align, half);
    return x;
}

const operator_row nnport_lower_convolution[] = {
    {TFL_CONV_2D, convolution, ANY_SCALE},
    {TFL_DEPTHWISE_CONV_2D, depthwise, ANY_SCALE},
    {TFL_TRANSPOSE_CONV, transposed, ANY_SCALE},
    {TFL_CONV_3D, convolution_3d},
    {TFL_CONV_3D_TRANSPOSE, transposed_3d},
    {TFL_FULLY_CONNECTED, fully_connected, ANY_SCALE},
    {TFL_BATCH_MATMUL, batch_matmul, ANY_SCALE},
    {TFL_AVERAGE_POOL_2D, average_pool, SAME_SCALE, NN(AVERAGE_POOL_2D)},
    {TFL_MAX_POOL_2D, pool, SAME_SCALE, NN(MAX_POOL_2D)},
    {TFL_L2_POOL_2D, pool, REAL, NN(L2_POOL_2D)},
    {TFL_RESIZE_BILINEAR, resize, SAME_SCALE, NN(RESIZE_BILINEAR)},
    {TFL_RESIZE_NEAREST_NEIGHBOR, resize, SAME_SCALE, NN(RESIZE_NEAREST_NEIGHBOR)},
    {0},
};
