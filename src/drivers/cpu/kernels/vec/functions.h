/* Elementary functions on vectors, within a few units in the last place. They use no library, so
 * the portable ones give the same bits everywhere. */
#ifndef NNPORT_CPU_VEC_FUNCTIONS_H
#define NNPORT_CPU_VEC_FUNCTIONS_H

#include <math.h>

#include "drivers/cpu/kernels/vec/vec.h"

INLINE vf polynomial(vf x, const float coefficients[], const int count) {
    vf sum = vf_splat(coefficients[0]);
    EACH (i, count - 1) sum = vf_fma(sum, x, vf_splat(coefficients[i + 1]));
    return sum;
}

/* Splits e^x 2^shift into power * (1 + result), where the power of two has to be a normal float. */
INLINE vf shifted_exp_parts(vf x, vf *power, const int shift) {
    /* A minimax fit of (e^r - 1) / r on [-ln 2 / 2, ln 2 / 2]. */
    static const float fit[] = {0.00829031505f, 0.0418979302f, 0.166676357f, 0.499991506f,
                                0.999999702f};
    const vf magic = vf_splat(0x1.8p23f + 127 + (float)shift),
             shifted = vf_fma(x, vf_splat(0x1.715476p0f), magic), n = shifted - magic;
    const vf r = vf_fma(n, vf_splat(-0x1.7f7d1cp-20f), vf_fma(n, vf_splat(-0x1.62e4p-1f), x));
    *power = (vf)((vu)shifted << 23);
    return polynomial(r, fit, 5) * r;
}

INLINE vf exp_parts(vf x, vf *power) { return shifted_exp_parts(x, power, 0); }

/* Zero below -87.7; for x up to 88. */
INLINE vf exp_below_88(vf x) {
    vf power;
    const vf rest = exp_parts(vf_max(vf_splat(-88), x), &power);
    return vf_fma(rest, power, power);
}

/* Zero below -87. It is twice its half, whose power of two cannot overflow. */
INLINE vf vf_exp(vf x) {
    vf power;
    const vf rest = shifted_exp_parts(vf_clamp(x, vf_splat(-87.3f), vf_splat(89)), &power, -1);
    return vf_fma(rest, vf_splat(2), vf_splat(2)) * power;
}

/* For x up to 88. */
INLINE vf vf_expm1(vf x) {
    vf power;
    const vf rest = exp_parts(vf_max(vf_splat(-20), x), &power);
    return vf_fma(rest, power, power - 1);
}

/* numerator / (1 + e^-x). The upper limit makes the power infinite, and so the result 0. */
INLINE vf over_one_plus_exp(vf numerator, vf x) {
    vf power;
    const vf rest = exp_parts(vf_clamp(-x, vf_splat(-20), vf_splat(88.9f)), &power);
    return numerator / vf_fma(rest + 1, power, vf_splat(1));
}

/* With x = m 2^e and m near 1, ln m is twice the inverse hyperbolic tangent of (m -
 * 1) / (m + 1). */
INLINE vf vf_log(vf x) {
    static const float series[] = {2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2};
    const vi e = (vi)((vu)x - 0x3f3504f3) >> 23;
    const vf m = (vf)((vu)x - ((vu)e << 23)), s = (m - 1) / (m + 1);
    const vf log =
        vf_fma(vf_from_int(e), vf_splat(0x1.62e43p-1f), s * polynomial(s * s, series, 5));
    const vf special = vf_select(x == 0, vf_splat(-INFINITY), vf_select(x < 0, vf_splat(NAN), x));
    return vf_select((x > 0) & (x < INFINITY), log, special);
}

/* A minimax fit on [0, 8], as a quotient. It passes 1 before 10. */
INLINE vf vf_tanh(vf x) {
    static const float above[] = {1.52920446e-8f, 2.19388501e-5f, 0.00357429746f, 0.134467822f, 1};
    static const float below[] = {8.54753248e-7f, 0.000341569216f, 0.0261747441f, 0.467801115f, 1};
    const vf near = vf_clamp(x, vf_splat(-10), vf_splat(10)), square = near * near;
    const vf y = near * polynomial(square, above, 5) / polynomial(square, below, 5);
    return vf_clamp(y, vf_splat(-1), vf_splat(1));
}

/* x times the normal distribution function, whose tail is 2 to the power of a polynomial. Both fits
 * are minimax, and the error is under 3e-7 up to 1, and then in proportion. */
INLINE vf vf_gelu(vf x) {
    static const float log_tail[] = {2.65741619e-05f,
                                     -0.000711018511f,
                                     0.0078856945f,
                                     -0.0531052426f,
                                     -0.459001809f,
                                     -1.1511277f,
                                     -1};
    static const float two_to_the[] = {0.00132647168f, 0.00967151299f, 0.0555073395f,
                                       0.240222424f,   0.693147004f,   1};
    const vf size = vf_abs(x), magic = vf_splat(0x1.8p23f);
    const vf exponent = polynomial(size, log_tail, 7), shifted = exponent + magic;
    const vu tail =
        (vu)polynomial(exponent - (shifted - magic), two_to_the, 6) + ((vu)shifted << 23);
    const vf near_tail = (vf)((vi)tail & (size < 6));
    return x * vf_select_by_sign(x, near_tail, 1 - near_tail);
}

#endif
