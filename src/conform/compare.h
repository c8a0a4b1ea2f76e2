/* Whether a result is near enough to the right one. */
#ifndef NNPORT_CONFORM_COMPARE_H
#define NNPORT_CONFORM_COMPARE_H

#include "conform/case.h"

/* An element passes if |actual - expected| <= absolute + relative * |expected|, as stored. */
typedef struct {
    double absolute, relative;
} tolerance;

/* What a device may differ from the reference by. With `half`, it may have computed
 * float32 in float16. */
tolerance nnport_tolerance_against_reference(const tensor *expected, bool half);
/* BROKEN_RULE, with the first bad element and their number as the reason. */
int nnport_compare(const tensor *expected, const void *actual, tolerance allowed,
                   nnport_status *st);
/* Checks the shape and the contents of a case's output. */
int nnport_check_output(const test_case *c, uint32_t output, const nnport_shape *shape,
                        const void *actual, nnport_status *st);

#endif
