/* The operands of the reductions and of CUMSUM. */
#ifndef NNPORT_OPS_FAMILIES_REDUCTION_H
#define NNPORT_OPS_FAMILIES_REDUCTION_H

#include "ops/common/operands.h"

enum { REDUCE_AXES = INPUT + 1, REDUCE_KEEP_DIMS };
enum { CUMSUM_AXIS = INPUT + 1, CUMSUM_EXCLUSIVE, CUMSUM_REVERSE };

#endif
