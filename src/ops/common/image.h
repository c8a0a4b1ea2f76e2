/* Tensors of rank 4 in either layout, so that formulas can be written in NHWC. */
#ifndef NNPORT_OPS_COMMON_IMAGE_H
#define NNPORT_OPS_COMMON_IMAGE_H

#include "graph/tensor.h"

/* Steps count elements. */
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
