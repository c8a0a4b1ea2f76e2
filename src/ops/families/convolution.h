/* The operands of the four convolutions. */
#ifndef NNPORT_OPS_FAMILIES_CONVOLUTION_H
#define NNPORT_OPS_FAMILIES_CONVOLUTION_H

#include <android/NeuralNetworksTypes.h>

#include "ops/common/operands.h"

enum {
    CONV_FILTER = INPUT + 1,
    CONV_BIAS,
    CONV_PAD_LEFT,
    CONV_PAD_RIGHT,
    CONV_PAD_TOP,
    CONV_PAD_BOTTOM,
    CONV_STRIDE_WIDTH,
    CONV_STRIDE_HEIGHT,
    CONV_COUNT, /* the multiplier of DEPTHWISE_CONV_2D, or the groups of GROUPED_CONV_2D */
};

/* The positions of the rest, which depend on the operation; 0 for one that it lacks. */
typedef struct {
    uint32_t activation, nchw, dilation_width, dilation_height;
} conv_tail;

static inline conv_tail conv_tail_of(int32_t code) {
    const bool depthwise = code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const uint32_t first = CONV_COUNT + (depthwise || code == ANEURALNETWORKS_GROUPED_CONV_2D);
    if (depthwise || code == ANEURALNETWORKS_CONV_2D)
        return (conv_tail){first, first + 1, first + 2, first + 3};
    return (conv_tail){first, first + 1};
}

#endif
