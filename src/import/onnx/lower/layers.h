/* Products with weights, and what pools share with convolutions. */
#ifndef NNPORT_ONNX_LAYERS_H
#define NNPORT_ONNX_LAYERS_H

#include "import/onnx/lower/quantisation.h"

/* The operands of a product as its operation takes them: floats, or else bytes. */
typedef struct {
    value *x, *weights, *bias;
    const value *form; /* of the result */
} layer;

/* `order` permutes the weights, whose output channels are then along `channel_axis`. `bias` may be
 * NULL. */
layer nnport_layer_of(net *n, const site *op, layer given, const uint32_t *order,
                      uint32_t channel_axis);
static inline value *layer_result(net *n, value *y) {
    return is_quantised(y) ? nnport_dequantised(n, y) : y;
}

/* x * scale + shift as a change to the layer that makes x, or NULL if that cannot be. One of the
 * two may be NULL. */
value *nnport_folded_into_layer(net *n, value *x, value *scale, value *shift);

/* x plus a bias, unless that is NULL. */
value *nnport_with_bias(net *n, value *x, value *bias);

/* As NumPy's. */
value *nnport_matmul(net *n, const site *op, value *a, value *b);
/* x [..., depth] times the transpose of weights [columns, depth], plus a bias unless it is NULL. */
value *nnport_dense_layer(net *n, const site *op, value *x, value *weights, value *bias);
/* Lets a product of x with narrow weights round it to 8 bits. Unless `step` is NULL, x is first
 * rounded to multiples of that. */
value *nnport_roundable(net *n, const site *op, value *x, value *step);

/* These take the operator's attributes, and floats in place of its inputs. */
value *nnport_gemm(net *n, site *op, value *a, value *b, value *c);
value *nnport_convolve(net *n, site *op, value *x, value *weights, value *bias);
value *nnport_average_pool(net *n, const site *op, value *x);
value *nnport_global_average(net *n, value *x);
/* The activation that a fused operator names, if any. */
value *nnport_fused_activation(net *n, const site *op, value *y);

/* ---- Windows. ---- */

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"
#define CONVOLUTION_ATTRIBUTES WINDOW_ATTRIBUTES " group"

enum { MOST_SPATIAL = 3, FIRST_SPATIAL = 2 };

/* One spatial axis: output o reads inputs o * stride - head + tap * dilation. */
typedef struct {
    int64_t size, taps, stride, dilation, head, tail, out;
} slide;

typedef struct {
    uint32_t rank;
    slide axes[MOST_SPATIAL];
} sliding;

#define SINGLE_PLACE ((slide){.size = 1, .taps = 1, .stride = 1, .dilation = 1, .out = 1})

static inline int64_t extent_of(const slide *a) { return (a->taps - 1) * a->dilation + 1; }

enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };
static inline uint32_t padding_rule(const site *op) {
    return CHOICE(op, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
}

/* Element i of an attribute that has `count`, or `least` if it is not given. */
int64_t nnport_window_number(net *n, const site *op, const char *name, uint32_t i, uint32_t count,
                             int64_t least);
/* The attributes as they are given, for the weights' taps or else those of kernel_shape. */
sliding nnport_read_sliding(net *n, const site *op, const value *x, const value *weights);
/* The same with the paddings that its rule asks for, and the sizes of the output. */
sliding nnport_slide_over(net *n, const site *op, const value *x, const value *weights);
/* A line becomes an image of one row. */
value *nnport_as_image(net *n, value *x, sliding *s);

/* In the order of NNAPI's operands. */
#define WINDOW_INPUTS(n, rows, columns)                                                       \
    int_scalar(n, (columns).head), int_scalar(n, (columns).tail), int_scalar(n, (rows).head), \
        int_scalar(n, (rows).tail), int_scalar(n, (columns).stride), int_scalar(n, (rows).stride)

#endif
