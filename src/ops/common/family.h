/* What a file of ops/families/ is written with. For each operation it has a shape function, a
 * reference loop, a sample if the row cannot state one, and last the row: see ops/table.h. */
#ifndef NNPORT_OPS_COMMON_FAMILY_H
#define NNPORT_OPS_COMMON_FAMILY_H

#include <inttypes.h>
#include <nnport/ops.h>

#include "base/alloc.h"
#include "ops/common/image.h"
#include "ops/common/index.h"
#include "ops/common/sampler.h"
#include "ops/common/shape.h"

/* Both give NaN if either number is. */
static inline double larger(double a, double b) { return b > a || isnan(b) ? b : a; }

static inline double smaller(double a, double b) { return b < a || isnan(b) ? b : a; }

/* A fused activation, on a real value. NaN passes through. */
static inline double activate(double value, int64_t fuse_code) {
    if (fuse_code == ANEURALNETWORKS_FUSED_NONE) return value;
    const double low = fuse_code == ANEURALNETWORKS_FUSED_RELU1 ? -1 : 0;
    const double high = fuse_code == ANEURALNETWORKS_FUSED_RELU1   ? 1
                        : fuse_code == ANEURALNETWORKS_FUSED_RELU6 ? 6
                                                                   : INFINITY;
    return value < low ? low : value > high ? high : value;
}

#endif
