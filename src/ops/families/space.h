/* The operands of the operations that trade blocks of pixels for channels or batches. The layout
 * flag is the last of each. */
#ifndef NNPORT_OPS_FAMILIES_SPACE_H
#define NNPORT_OPS_FAMILIES_SPACE_H

#include "ops/common/operands.h"

enum { SPACE_BLOCK = INPUT + 1, SPACE_PADDINGS }; /* only SPACE_TO_BATCH_ND has paddings */

#endif
