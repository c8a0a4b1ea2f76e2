/* The padding of a sliding window, which NNAPI's normal form wants spelled out. */
#ifndef NNPORT_TFLITE_LOWER_WINDOW_H
#define NNPORT_TFLITE_LOWER_WINDOW_H

#include "import/tflite/import.h"

/* Along one dimension. */
typedef struct {
    int32_t taps, stride, dilation;
    int32_t head, tail;
} window;

static inline int64_t reach_of(window w) { return ((int64_t)w.taps - 1) * w.dilation + 1; }

static inline window slide(net *n, const value *x, uint32_t axis, bool same, window w) {
    if (w.taps < 1 || w.stride < 1 || w.dilation < 1 || reach_of(w) > INT32_MAX)
        REFUSE(n->scope,
               "expected a filter size, stride and dilation of at least 1, found %d, %d and %d",
               w.taps, w.stride, w.dilation);
    const int64_t size = same && w.stride > 1 ? nnport_dim(n, x, axis) : 1;
    const int64_t total = same ? MAX((size - 1) / w.stride * w.stride + reach_of(w) - size, 0) : 0;
    w.head = (int32_t)(total / 2);
    w.tail = (int32_t)total - w.head;
    return w;
}

/* How many places the window has along dimension `axis` of x. As in LiteRT, it is negative for one
 * that is too large by two strides or more. */
static inline int64_t places_along(net *n, const value *x, uint32_t axis, window w) {
    const int64_t size = nnport_dim(n, x, axis);
    return size ? (size + w.head + w.tail - reach_of(w) + w.stride) / w.stride : 0;
}

/* The window whose transpose takes dimension `axis` of x to `size`. Its tail may be negative. */
static inline window slide_back(net *n, const value *x, uint32_t axis, int32_t size, bool same,
                                window w) {
    w = slide(n, &(value){.shape = SHAPE((uint32_t)size)}, 0, same, w);
    w.tail =
        to_int((double)((nnport_dim(n, x, axis) - 1LL) * w.stride + reach_of(w) - w.head - size));
    return w;
}

/* Six inputs of an operation: four paddings, then two strides. */
#define WINDOW_INPUTS(n, rows, columns)                                                       \
    int_scalar(n, (columns).head), int_scalar(n, (columns).tail), int_scalar(n, (rows).head), \
        int_scalar(n, (rows).tail), int_scalar(n, (columns).stride), int_scalar(n, (rows).stride)

/* TRANSPOSE_CONV_2D of inputs that may be anywhere in the operator's list; there
 * need be no bias. */
typedef struct {
    uint32_t x, weights, bias;
    bool same;
    int32_t stride_h, stride_w, height, width;
    value *activation;
} transposed_convolution;
value *nnport_transposed_convolution(net *n, site *op, transposed_convolution c);

#endif
