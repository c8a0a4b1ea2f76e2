/* The operands of the three pools. */
#ifndef NNPORT_OPS_FAMILIES_POOL_H
#define NNPORT_OPS_FAMILIES_POOL_H

#include "ops/common/operands.h"

enum {
    POOL_PAD_LEFT = INPUT + 1,
    POOL_PAD_RIGHT,
    POOL_PAD_TOP,
    POOL_PAD_BOTTOM,
    POOL_STRIDE_WIDTH,
    POOL_STRIDE_HEIGHT,
    POOL_FILTER_WIDTH,
    POOL_FILTER_HEIGHT,
    POOL_ACTIVATION,
    POOL_NCHW,
};

#endif
