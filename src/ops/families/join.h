/* The operands of the operations that join tensors or split one. CONCATENATION has its parts
 * first, and its axis last. */
#ifndef NNPORT_OPS_FAMILIES_JOIN_H
#define NNPORT_OPS_FAMILIES_JOIN_H

#include "ops/common/operands.h"

enum { SPLIT_AXIS = INPUT + 1, SPLIT_COUNT };
enum { PACK_AXIS, PACK_FIRST_PART };

#endif
