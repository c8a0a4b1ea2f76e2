/* The operands of the two resizes. */
#ifndef NNPORT_OPS_FAMILIES_RESIZE_H
#define NNPORT_OPS_FAMILIES_RESIZE_H

#include "ops/common/operands.h"

enum {
    RESIZE_WIDTH = INPUT + 1,
    RESIZE_HEIGHT,
    RESIZE_NCHW,
    RESIZE_ALIGN_CORNERS,
    RESIZE_HALF_PIXEL_CENTRES
};

#endif
