/* How a picture lies in a tensor. */
#ifndef NNPORT_CLI_LAYOUT_H
#define NNPORT_CLI_LAYOUT_H

#include "tensor.h"

typedef struct {
    uint32_t rows; /* the axis of rows; columns come next */
    uint32_t channels;
    bool planar; /* the channels come first */
} layout;

/* [1,]H,W,C, or else [1,]C,H,W, or else H,W. False if the tensor can hold no picture. */
bool layout_find(const tensor *t, layout *found);

#endif
