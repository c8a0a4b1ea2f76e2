/* ERF. */
#include "drivers/cpu/operations/operation.h"

/* Near 0 by its series, which keeps small results exact. Further out by formula 7.1.26 of
 * Abramowitz and Stegun. */
INLINE vf vf_erf(vf x) {
    static const float series[] = {1.0f / 9360, -1.0f / 1320, 1.0f / 216, -1.0f / 42,
                                   1.0f / 10,   -1.0f / 3,    1};
    static const float fit[] = {1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f,
                                0.254829592f};
    const vf size = vf_abs(x), square = x * x;
    const vf near = polynomial(square, series, 7) * x * (float)M_2_SQRTPI;
    const vf t = 1 / vf_fma(size, vf_splat(0.3275911f), vf_splat(1));
    const vf far = 1 - polynomial(t, fit, 5) * t * exp_below_88(-square);
    return vf_select(size >= 0.625f, vf_with_sign(far, x), near);
}

VECTOR_FORMULA(error_function, 20, vf_erf);

RULES(erf) = {
    {NNPORT_OP_ERF, FLOATS, nnport_lower_formula, .formula = &error_function},
    {0},
};
