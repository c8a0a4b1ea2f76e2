/* SIN and COS. */
#include "drivers/cpu/operations/operation.h"

/* With x = r + n pi, and n a whole number for the sine or a half for the cosine, either is sin r
 * up to its sign. The C library takes the angles that are too large for that. */
INLINE vf sine_or_cosine(vf x, const bool cosine) {
    /* Parts so short that their products with n are exact. */
    static const float pi[] = {0x1.92p1f, 0x1.fap-11f, 0x1.54p-19f, 0x1.10b46p-29f};
    /* A minimax fit of (sin r - r) / r^3. */
    static const float fit[] = {2.60209464e-6f, -0.000198080075f, 0.00833304563f, -0.166666588f};
    const float magic = 0x1.8p23f, half = cosine ? 0.5f : 0, largest = 1e5f;
    const vf shifted = vf_fma(x, vf_splat((float)M_1_PI), vf_splat(half)) + magic;
    const vf n = shifted - magic - half;
    vf r = x;
    EACH (i, 4) r = vf_fma(n, vf_splat(-pi[i]), r);
    const vf sine = vf_fma(polynomial(r * r, fit, 4) * (r * r), r, r);
    vf y = (vf)((vu)sine ^ (vu)shifted << 31);
    const vi large = vf_abs(x) > largest;
    if (__builtin_expect(vi_any(large), 0))
        for (int i = 0; i < LANES; i++)
            if (large[i]) y[i] = cosine ? cosf(x[i]) : sinf(x[i]);
    return y;
}

INLINE vf vf_sin(vf x) { return sine_or_cosine(x, false); }
INLINE vf vf_cos(vf x) { return sine_or_cosine(x, true); }

VECTOR_FORMULA(sine, 12, vf_sin);
VECTOR_FORMULA(cosine, 12, vf_cos);

RULES(sine) = {
    {ANEURALNETWORKS_SIN, FLOATS, nnport_lower_formula, .formula = &sine},
    {NNPORT_OP_COS, FLOATS, nnport_lower_formula, .formula = &cosine},
    {0},
};
