/* The operands of the paddings and of TILE. */
#ifndef NNPORT_OPS_FAMILIES_PAD_H
#define NNPORT_OPS_FAMILIES_PAD_H

#include "ops/common/operands.h"

enum { PAD_PADDINGS = INPUT + 1, PAD_VALUE }; /* only PAD_V2 has a value */
enum { MIRROR_MODE = PAD_PADDINGS + 1 };
enum { TILE_MULTIPLES = INPUT + 1 };

#endif
