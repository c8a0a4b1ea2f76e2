/* The operands of the operations that leave the elements as they are. */
#ifndef NNPORT_OPS_FAMILIES_RESHAPE_H
#define NNPORT_OPS_FAMILIES_RESHAPE_H

#include "ops/common/operands.h"

enum { RESHAPE_SHAPE = INPUT + 1 };
enum { SQUEEZE_AXES = INPUT + 1 };
enum { EXPAND_AXIS = INPUT + 1 };
enum { CHECK_HOLDS = INPUT + 1, CHECK_REASON };

#endif
