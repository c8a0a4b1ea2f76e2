/* The operands of the operations that find or rank elements. */
#ifndef NNPORT_OPS_FAMILIES_SEARCH_H
#define NNPORT_OPS_FAMILIES_SEARCH_H

#include "ops/common/operands.h"

enum { ARG_AXIS = INPUT + 1 }; /* of ARGMAX and ARGMIN */
enum { TOP_K_COUNT = INPUT + 1 };
enum { TOP_K_OUT_VALUES, TOP_K_OUT_INDICES };
enum { UNIQUE_OUT_VALUES, UNIQUE_OUT_POSITIONS };

#endif
