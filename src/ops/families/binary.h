/* The operands of element-wise operations of two or three inputs. */
#ifndef NNPORT_OPS_FAMILIES_BINARY_H
#define NNPORT_OPS_FAMILIES_BINARY_H

#include "ops/common/operands.h"

enum { BINARY_A, BINARY_B, BINARY_ACTIVATION }; /* only ADD, SUB, MUL and DIV have the last */
enum { SELECT_CONDITION, SELECT_A, SELECT_B };

#endif
