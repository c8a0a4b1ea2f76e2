/* The operands of the operations that reorder elements. */
#ifndef NNPORT_OPS_FAMILIES_REORDER_H
#define NNPORT_OPS_FAMILIES_REORDER_H

#include "ops/common/operands.h"

enum { TRANSPOSE_PERMUTATION = INPUT + 1 };
enum { REVERSE_AXIS = INPUT + 1 };
enum { SHUFFLE_GROUPS = INPUT + 1, SHUFFLE_AXIS };

#endif
