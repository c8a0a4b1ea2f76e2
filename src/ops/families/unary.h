/* The operands of element-wise operations of one tensor. */
#ifndef NNPORT_OPS_FAMILIES_UNARY_H
#define NNPORT_OPS_FAMILIES_UNARY_H

#include "ops/common/operands.h"

enum { ELU_ALPHA = INPUT + 1 };
enum { GELU_APPROXIMATE = INPUT + 1 };

#endif
