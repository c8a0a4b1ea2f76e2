/* What every reference kernel shares.
 *
 * A kernel is called only after the operation's shape function has passed: the operands are in
 * normal form, the parameters are valid and each output has its shape. It is not called when all of
 * its outputs are empty or omitted. It checks nothing but tensor data, such as indices, and its
 * reasons need not name the operation. */
#ifndef NNPORT_REFERENCE_KERNEL_H
#define NNPORT_REFERENCE_KERNEL_H

#include "drivers/reference/index.h"

typedef int (*reference_kernel)(const op_call *call);

/* Each file lists its kernels in an array of these that ends with {0}, and kernels.c
 * lists the arrays. */
typedef struct {
    int32_t code;
    reference_kernel run;
} kernel_row;

/* NULL if the operation has none. */
reference_kernel nnport_reference_kernel(int32_t code);

/* The multiply-adds in the formula of a convolution or matrix product; 0 for any
 * other operation. */
uint64_t nnport_reference_multiplies(const op_call *call);

static inline bool has_work(const op_call *call) {
    for (uint32_t i = 0; i < call->out_count; i++)
        if (!call->out[i].omitted && shape_count(&call->out[i].shape)) return true;
    return false;
}

/* Both give NaN if either number is. */
static inline double larger(double a, double b) { return b > a || isnan(b) ? b : a; }
static inline double smaller(double a, double b) { return b < a || isnan(b) ? b : a; }

/* A fused activation, on a real value. NaN passes through. */
static inline double activate(double value, int64_t fuse_code) {
    if (fuse_code == ANEURALNETWORKS_FUSED_NONE) return value;
    const double low = fuse_code == ANEURALNETWORKS_FUSED_RELU1 ? -1 : 0;
    const double high = fuse_code == ANEURALNETWORKS_FUSED_RELU1   ? 1
                        : fuse_code == ANEURALNETWORKS_FUSED_RELU6 ? 6
                                                                   : INFINITY;
    return value < low ? low : value > high ? high : value;
}

/* A tensor of rank 4 in either layout, so that formulas can be written in NHWC. Steps
 * count elements. */
typedef struct {
    size_t batches, height, width, channels;
    size_t batch_step, row_step, column_step, channel_step;
} image;

static inline image image_of(const tensor *t, bool nchw) {
    const size_t n = t->shape.dim[0], a = t->shape.dim[1], b = t->shape.dim[2], c = t->shape.dim[3];
    if (nchw) return (image){n, b, c, a, a * b * c, c, 1, b * c};
    return (image){n, a, b, c, a * b * c, b * c, c, 1};
}

static inline size_t image_at(const image *im, size_t batch, size_t row, size_t column,
                              size_t channel) {
    return batch * im->batch_step + row * im->row_step + column * im->column_step +
           channel * im->channel_step;
}

typedef struct {
    size_t batch, row, column, channel;
} pixel;

static inline size_t pixel_at(const image *im, pixel p) {
    return image_at(im, p.batch, p.row, p.column, p.channel);
}

static inline pixel next_pixel(const image *im, pixel p) {
    if (p.channel + 1 < im->channels) return (pixel){p.batch, p.row, p.column, p.channel + 1};
    if (p.column + 1 < im->width) return (pixel){p.batch, p.row, p.column + 1, 0};
    return p.row + 1 < im->height ? (pixel){p.batch, p.row + 1, 0, 0}
                                  : (pixel){p.batch + 1, 0, 0, 0};
}

/* Visits every element of an image that is not empty. */
#define EACH_PIXEL(p, im) for (pixel p = {0}; (p).batch < (im).batches; (p) = next_pixel(&(im), p))

#endif
