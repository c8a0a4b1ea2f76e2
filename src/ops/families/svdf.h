/* The operands of SVDF and of INTEGER_SVDF, which has no activation. */
#ifndef NNPORT_OPS_FAMILIES_SVDF_H
#define NNPORT_OPS_FAMILIES_SVDF_H

#include "ops/common/operands.h"

enum {
    SVDF_FEATURE_WEIGHTS = INPUT + 1,
    SVDF_TIME_WEIGHTS,
    SVDF_BIAS,
    SVDF_STATE,
    SVDF_RANK,
    SVDF_ACTIVATION
};
enum { SVDF_OUT_STATE, SVDF_OUT_VALUES };

#endif
