#include "ops/common/fixed_point.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static int64_t saturate32(int64_t v) { return clamp_i64(v, INT32_MIN, INT32_MAX); }
static int64_t multiply_q31(int64_t a, int64_t b) { return saturate32((a * b + (1 << 30)) >> 31); }

multiplier nnport_fixed_multiplier(double ratio) {
    multiplier m;
    /* exact, so below 2^31. */
    m.fraction = (int64_t)(frexpf((float)fmin(ratio, FLT_MAX), &m.exponent) * 0x1p31f);
    return m.exponent < -31 ? (multiplier){0, 0} : m;
}

/* Newton's method in Q28, on v brought into [2^27, 2^29). */
multiplier nnport_fixed_inverse_sqrt(int64_t v) {
    if (v <= 1) return (multiplier){INT32_MAX, 0};
    int shift = 11;
    for (; v >= 1 << 29; v /= 4) shift++;
    for (; v < 1 << 27; v *= 4) shift--;
    const int64_t half_v = shift_rounding(v >> 1, 1);
    const int64_t three_halves = 3 << 27;
    const int64_t half_sqrt2_q31 = 1518500250;
    int64_t x = 1 << 28;
    for (int i = 0; i < 5; i++) {
        const int64_t cube = saturate32(64 * multiply_q31(multiply_q31(x, x), x));
        x = saturate32(8 * (multiply_q31(three_halves, x) - multiply_q31(half_v, cube)));
    }
    x = multiply_q31(x, half_sqrt2_q31);
    return shift < 0 ? (multiplier){x << -shift, 0} : (multiplier){x, -shift};
}

/* From 2^32 on the product saturates whatever the factor, so capping it there only prevents
 * an overflow. */
int64_t nnport_fixed_scale(int64_t v, multiplier m) {
    const double raised = fmax(-0x1p32, fmin(ldexp((double)v, MAX(m.exponent, 0)), 0x1p32));
    return shift_rounding(multiply_q31((int64_t)raised, m.fraction), MAX(-m.exponent, 0));
}

/* e^a in Q15 for a <= 0: a series around -1/8 for the part within a quarter, then one factor
 * per higher bit. */
static int64_t exp_of_negative(int64_t a, int integer_bits) {
    /* e^-1/4, e^-1/2, e^-1, ... */
    static const int64_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    const int64_t quarter = 1 << (13 - integer_bits), exp_minus_eighth = 28918, third = 10923;
    if (a == 0) return INT16_MAX;
    if (a < -128 * quarter) return 0;
    const int64_t part = (a & (quarter - 1)) - quarter, quarters = (part - a) / quarter;
    const int64_t x = part * (1 << integer_bits) + 4096, x2 = multiply_q15(x, x);
    const int64_t x3 = multiply_q15(x2, x), x4 = multiply_q15(x2, x2);
    const int64_t higher = shift_rounding(multiply_q15(shift_rounding(x4, 2) + x3, third) + x2, 1);
    int64_t y = saturate16(exp_minus_eighth + multiply_q15(exp_minus_eighth, x + higher));
    for (size_t bit = 0; bit < COUNT_OF(factors); bit++)
        if (quarters >> bit & 1) y = multiply_q15(y, factors[bit]);
    return y;
}

/* 2 / (1 + e) in Q13, by Newton's method from the estimate 48/17 - 32/17 d. */
static int64_t two_over_one_plus(int64_t e) {
    const int64_t d = (e + 32768) >> 1;
    int64_t x = 23130 + multiply_q15(d, -15420);
    for (int i = 0; i < 3; i++) x += saturate16(4 * multiply_q15(x, 8192 - multiply_q15(d, x)));
    return x;
}

int64_t nnport_fixed_sigmoid(int64_t a) {
    const int64_t p = saturate16(2 * two_over_one_plus(exp_of_negative(-llabs(a), 3)));
    return a > 0 ? p : a < 0 ? INT16_MAX - p : 16384;
}

int64_t nnport_fixed_tanh(int64_t a, int integer_bits) {
    const int64_t t =
        saturate16(4 * (two_over_one_plus(exp_of_negative(-llabs(a), integer_bits + 1)) - 8192));
    return a > 0 ? t : a < 0 ? -t : 0;
}
