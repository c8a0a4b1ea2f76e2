/* The operands of the operations that read or write a box of a tensor. */
#ifndef NNPORT_OPS_FAMILIES_SLICE_H
#define NNPORT_OPS_FAMILIES_SLICE_H

#include "ops/common/operands.h"

enum { SLICE_BEGIN = INPUT + 1, SLICE_SIZE };
enum {
    STRIDED_BEGIN = INPUT + 1,
    STRIDED_END,
    STRIDED_STRIDES,
    STRIDED_BEGIN_MASK,
    STRIDED_END_MASK,
    STRIDED_SHRINK_MASK,
};
enum { UPDATE_VALUES = INPUT + 1, UPDATE_START };

#endif
