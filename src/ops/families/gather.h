/* The operands of the operations that read or write at indices. */
#ifndef NNPORT_OPS_FAMILIES_GATHER_H
#define NNPORT_OPS_FAMILIES_GATHER_H

#include "ops/common/operands.h"

enum { GATHER_AXIS = INPUT + 1, GATHER_INDICES, GATHER_BATCH_RANK }; /* and of BATCH_GATHER */
enum { ND_INDICES = INPUT + 1, SCATTER_UPDATES, SCATTER_COMBINER };  /* of GATHER_ND, SCATTER_ND */

#endif
