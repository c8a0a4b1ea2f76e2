/* The fixed-point functions that define the quantised LSTMs. Their results are part of those
 * operations, bit for bit: the libm functions miss the cell states by several steps. Qn below means
 * n fraction bits. */
#ifndef NNPORT_OPS_COMMON_FIXED_POINT_H
#define NNPORT_OPS_COMMON_FIXED_POINT_H

#include "base/arith.h"

static inline int64_t saturate8(int64_t v) { return clamp_i64(v, INT8_MIN, INT8_MAX); }
static inline int64_t saturate16(int64_t v) { return clamp_i64(v, INT16_MIN, INT16_MAX); }

/* v / 2^n, with halves rounded away from zero. */
static inline int64_t shift_rounding(int64_t v, int n) {
    const int64_t half = (INT64_C(1) << n) >> 1;
    return v < 0 ? -((half - v) >> n) : (half + v) >> n;
}

static inline int64_t multiply_q15(int64_t a, int64_t b) {
    return saturate16((a * b + (1 << 14)) >> 15);
}

/* The number fraction * 2^(exponent - 31). */
typedef struct {
    int64_t fraction;
    int exponent;
} multiplier;

/* The ratio is rounded to float32 first, and must not be negative. */
multiplier nnport_fixed_multiplier(double ratio);
multiplier nnport_fixed_inverse_sqrt(int64_t v);
/* The product, saturated to 32 bits. */
int64_t nnport_fixed_scale(int64_t v, multiplier m);

static inline int64_t rescale(int64_t v, double ratio) {
    return nnport_fixed_scale(v, nnport_fixed_multiplier(ratio));
}

/* From Q12 to Q15. */
int64_t nnport_fixed_sigmoid(int64_t a);
/* From 16 bits with 0 to 6 integer bits, to Q15. */
int64_t nnport_fixed_tanh(int64_t a, int integer_bits);

#endif
