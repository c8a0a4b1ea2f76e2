/* The operands of the operations that make a tensor from parameters. */
#ifndef NNPORT_OPS_FAMILIES_GENERATE_H
#define NNPORT_OPS_FAMILIES_GENERATE_H

#include "ops/common/operands.h"

enum { FILL_SHAPE, FILL_VALUE };
enum { RANGE_START, RANGE_LIMIT, RANGE_STEP };
enum { UNIFORM_SHAPE, UNIFORM_KEY, UNIFORM_BLOCK };
enum { BITS_STATE, BITS_SHAPE, BITS_THREEFRY };
enum { BITS_OUT_STATE, BITS_OUT_VALUES };
enum { MULTINOMIAL_LOGITS, MULTINOMIAL_COUNT, MULTINOMIAL_SEEDS };

#endif
