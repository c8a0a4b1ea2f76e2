/* Convolutions. Their operations are told that channels come first, and a driver settles the layout
 * of the whole graph. */
#include "import/onnx/lower/layers.h"

static const uint32_t channels_last[] = {0, 2, 3, 1};

static uint32_t group_count(net *n, const site *op, const value *x) {
    const uint32_t groups = has_attribute(op, "group") ? nnport_size_attribute(op, "group") : 1;
    if (x->shape.dim[1] % groups)
        REFUSE(n->scope, "%u groups do not divide %u channels", groups, x->shape.dim[1]);
    return groups;
}

static value *convolve_image(net *n, const site *op, layer given, const slide axes[2],
                             uint32_t groups);

/* NNAPI has no dilation for groups. */
static value *group_by_group(net *n, const site *op, layer given, const slide axes[2],
                             uint32_t groups) {
    value **parts = nnport_split(n, given.x, 1, groups),
          **weights = nnport_split(n, given.weights, 0, groups);
    value **biases = given.bias ? nnport_split(n, given.bias, 0, groups) : NULL;
    for (uint32_t i = 0; i < groups; i++)
        parts[i] = convolve_image(n, op, (layer){parts[i], weights[i], biases ? biases[i] : NULL},
                                  axes, 1);
    return nnport_join(n, NULL, 1, parts, groups);
}

static value *convolve_image(net *n, const site *op, layer given, const slide axes[2],
                             uint32_t groups) {
    const slide rows = axes[0], columns = axes[1];
    value *none = int_scalar(n, NN(FUSED_NONE)), *nchw = bool_scalar(n, true);
    if (groups > 1 && groups == given.x->shape.dim[1]) {
        const layer l = nnport_layer_of(n, op, given, (const uint32_t[]){1, 2, 3, 0}, 3);
        value *multiplier = int_scalar(n, last_size(l.weights) / groups);
        return layer_result(n,
                            EMIT_AS(n, l.form, NN(DEPTHWISE_CONV_2D), l.x, l.weights, l.bias,
                                    WINDOW_INPUTS(n, rows, columns), multiplier, none, nchw,
                                    int_scalar(n, columns.dilation), int_scalar(n, rows.dilation)));
    }
    if (groups > 1 && (rows.dilation > 1 || columns.dilation > 1))
        return group_by_group(n, op, given, axes, groups);
    const layer l = nnport_layer_of(n, op, given, channels_last, 0);
    if (groups > 1)
        return layer_result(n, EMIT_AS(n, l.form, NN(GROUPED_CONV_2D), l.x, l.weights, l.bias,
                                       WINDOW_INPUTS(n, rows, columns), int_scalar(n, groups), none,
                                       nchw));
    return layer_result(n, EMIT_AS(n, l.form, NN(CONV_2D), l.x, l.weights, l.bias,
                                   WINDOW_INPUTS(n, rows, columns), none, nchw,
                                   int_scalar(n, columns.dilation), int_scalar(n, rows.dilation)));
}

/* The sum, over the filter's planes, of convolutions of the planes that each meets. */
static value *convolve_volume(net *n, const site *op, layer given, const sliding *s,
                              uint32_t groups) {
    const slide *planes = &s->axes[0];
    value *x = nnport_padded_along(n, given.x, FIRST_SPATIAL, planes->head, planes->tail, NULL);
    x = nnport_with_axis_moved(n, x, FIRST_SPATIAL, 1);
    const uint32_t *dim = x->shape.dim, images = nnport_size(n, dim[0] * planes->out);
    value *sum = NULL;
    int64_t tap = 0;
    do {
        value *met = nnport_strided(n, x, 1, tap * planes->dilation, planes->out, planes->stride);
        const layer l = {nnport_reshaped(n, met, SHAPE(images, dim[2], dim[3], dim[4])),
                         item_of(n, given.weights, FIRST_SPATIAL, tap), tap ? NULL : given.bias};
        sum = plus_optional(n, convolve_image(n, op, l, s->axes + 1, groups), sum);
    } while (++tap < planes->taps);
    const uint32_t *out = sum->shape.dim;
    sum = nnport_reshaped(n, sum, SHAPE(dim[0], (uint32_t)planes->out, out[1], out[2], out[3]));
    return nnport_with_axis_moved(n, sum, 1, FIRST_SPATIAL);
}

static value *as_line(net *n, value *image) {
    value *stored = stored_bytes_of(image);
    return layer_result(n, nnport_with_axis_dropped(n, stored ? stored : image, FIRST_SPATIAL));
}

static value *convolve(net *n, const site *op, layer given, sliding s, uint32_t groups) {
    if (given.x->type != F32) REFUSE(n->scope, "expected float or float16");
    if (given.x->shape.dim[1] != (uint64_t)groups * given.weights->shape.dim[1])
        REFUSE(n->scope, "expected %llu channels, found an input of shape %s",
               (unsigned long long)groups * given.weights->shape.dim[1],
               SHAPE_TEXT(&given.x->shape));
    if (s.rank == 3) return convolve_volume(n, op, given, &s, groups);
    if (s.rank == 2) return convolve_image(n, op, given, s.axes, groups);
    given.x = nnport_as_image(n, given.x, &s);
    given.weights = nnport_as_image(n, given.weights, &s);
    return as_line(n, convolve_image(n, op, given, s.axes, groups));
}

value *nnport_convolve(net *n, site *op, value *x, value *weights, value *bias) {
    const sliding s = nnport_slide_over(n, op, x, weights);
    return convolve(n, op, (layer){x, weights, bias}, s, group_count(n, op, x));
}

static value *convolution(net *n, site *op) {
    enum { RESIDUAL = 3 };
    value *y = nnport_convolve(n, op, input(n, op, 0), input(n, op, 1), optional_input(op, 2));
    return nnport_fused_activation(n, op, plus_optional(n, y, optional_input(op, RESIDUAL)));
}

/* ---- Transposed. ---- */

/* The head and the tail are what is cut from the whole result. A negative tail adds to it. */
static sliding slide_back(net *n, const site *op, const value *x, const value *weights) {
    sliding s = nnport_read_sliding(n, op, x, weights);
    const uint32_t rule = padding_rule(op);
    const int_list extra = nnport_int_attributes(op, "output_padding"),
                   wanted = nnport_int_attributes(op, "output_shape");
    if (extra.count) nnport_expect_count(n, extra, s.rank, "output_padding");
    if (wanted.count && wanted.count != rank_of(x))
        nnport_expect_count(n, wanted, s.rank, "output_shape");
    for (uint32_t i = 0; i < s.rank; i++) {
        slide *a = &s.axes[i];
        const int64_t whole = nnport_size(n, (a->size - 1) * a->stride + extent_of(a));
        const int64_t uncut = whole + (extra.count ? nnport_size(n, extra.at[i]) : 0);
        a->out = uncut - a->head - a->tail;
        if (wanted.count || rule >= SAME_UPPER) {
            a->out = nnport_size(n, wanted.count ? wanted.at[wanted.count - s.rank + i]
                                                 : a->size * a->stride);
            a->head = (MAX(uncut - a->out, 0) + (rule != SAME_UPPER)) / 2;
        }
        a->tail = whole - a->head - nnport_size(n, a->out);
    }
    return s;
}

/* A convolution, by the mirrored filter, of the input with zeros in between. */
static value *by_dilating(net *n, const site *op, layer l, sliding s, uint32_t groups) {
    const uint32_t *dim = l.weights->shape.dim;
    nnport_shape shape = l.weights->shape;
    shape.dim[0] = nnport_size(n, (int64_t)groups * dim[1]);
    shape.dim[1] = dim[0] / groups;
    const uint32_t taps = span_of(n, l.weights, FIRST_SPATIAL, shape.rank);
    value *grouped = nnport_reshaped(n, l.weights, SHAPE(groups, dim[0] / groups, dim[1], taps));
    l.weights = nnport_reshaped(n, reverse(n, PERMUTED(n, grouped, 0, 2, 1, 3), 3), shape);
    for (uint32_t i = 0; i < s.rank; i++) {
        slide *a = &s.axes[i];
        const int64_t head = extent_of(a) - 1 - a->head, tail = extent_of(a) - 1 - a->tail;
        l.x = nnport_dilate(n, l.x, FIRST_SPATIAL + i, (int32_t)a->stride);
        l.x = nnport_padded_along(n, l.x, FIRST_SPATIAL + i, head, tail, NULL);
        *a = (slide){.taps = a->taps, .stride = 1, .dilation = a->dilation, .out = a->out};
    }
    return convolve(n, op, l, s, groups);
}

/* Of a line or an image, with one group and no dilation. */
static value *spread(net *n, const site *op, layer l, sliding s) {
    const bool is_line = s.rank == 1;
    l.x = nnport_as_image(n, l.x, &s);
    l.weights = nnport_as_image(n, l.weights, &s);
    l = nnport_layer_of(n, op, l, (const uint32_t[]){1, 2, 3, 0}, 0);
    value *y = layer_result(n, EMIT_AS(n, l.form, NN(TRANSPOSE_CONV_2D), l.x, l.weights, l.bias,
                                       WINDOW_INPUTS(n, s.axes[0], s.axes[1]),
                                       int_scalar(n, NN(FUSED_NONE)), bool_scalar(n, true)));
    return is_line ? as_line(n, y) : y;
}

static value *spread_each_group(net *n, const site *op, layer l, sliding s, uint32_t groups) {
    value **parts = nnport_split(n, l.x, 1, groups),
          **weights = nnport_split(n, l.weights, 0, groups);
    value **biases = l.bias ? nnport_split(n, l.bias, 0, groups) : NULL;
    for (uint32_t i = 0; i < groups; i++)
        parts[i] = spread(n, op, (layer){parts[i], weights[i], biases ? biases[i] : NULL}, s);
    return nnport_join(n, NULL, 1, parts, groups);
}

static value *transposed_convolution(net *n, site *op) {
    enum { LEAST_GROUP_DEPTH = 4 }; /* for a group to be worth an operation of its own */
    const layer l = {input(n, op, 0), input(n, op, 1), optional_input(op, 2)};
    const sliding s = slide_back(n, op, l.x, l.weights);
    const uint32_t groups = group_count(n, op, l.x);
    bool is_plain = s.rank < 3, has_gaps = false;
    for (uint32_t i = 0; i < s.rank; i++) {
        is_plain &= s.axes[i].dilation == 1;
        has_gaps |= s.axes[i].stride > 1;
    }
    if (is_plain && groups == 1) return spread(n, op, l, s);
    if (is_plain && has_gaps && l.x->shape.dim[1] / groups >= LEAST_GROUP_DEPTH)
        return spread_each_group(n, op, l, s, groups);
    return by_dilating(n, op, l, s, groups);
}

const operator_row nnport_onnx_convolution[] = {
    {"Conv", convolution, 3, WIDENS | HAS_8_BIT_FORM, CONVOLUTION_ATTRIBUTES},
    {"FusedConv", convolution, 4, WIDENS | MICROSOFT,
     CONVOLUTION_ATTRIBUTES " activation activation_params"},
    {"ConvTranspose", transposed_convolution, 3, WIDENS | HAS_8_BIT_FORM,
     CONVOLUTION_ATTRIBUTES " output_padding output_shape"},
    {0},
};
