/* The operands of conversions between element types. */
#ifndef NNPORT_OPS_FAMILIES_CONVERT_H
#define NNPORT_OPS_FAMILIES_CONVERT_H

#include "ops/common/operands.h"

enum { UNPACK_BYTES, UNPACK_SHAPE, UNPACK_BITS };
enum { ROUNDING_STEP = INPUT + 1 };
enum { BLOCKS_SCALES = INPUT + 1, BLOCKS_ZERO_POINTS }; /* of DEQUANTIZE_BLOCKS */

#endif
