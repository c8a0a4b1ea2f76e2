/* Plain C on the compiler's generic vectors. It also states what each operation means for
 * the other sets. */
#include <math.h>

#include "base/half.h"

VECTOR_TYPES(16);
enum {
    ACCUMULATORS = 8, /* vectors that a kernel can keep in registers beside its operands */
    PANEL_VECS = 2,
    DOT_DEPTH = 2,
};

/* The vector of `type` whose lane i is `expression`. */
#define LANEWISE(type, expression)                                                        \
    __extension__({                                                                       \
        type lanes = {0};                                                                 \
        for (size_t i = 0; i < VEC_BYTES / sizeof lanes[0]; i++) lanes[i] = (expression); \
        lanes;                                                                            \
    })

/* Rounds twice here: fmaf is a slow library call where the hardware lacks it. */
INLINE vf vf_fma(vf a, vf b, vf c) { return a * b + c; }
INLINE vf vf_min(vf a, vf b) { return (vf)(((a < b) & (vi)a) | (~(a < b) & (vi)b)); }
INLINE vf vf_max(vf a, vf b) { return (vf)(((a > b) & (vi)a) | (~(a > b) & (vi)b)); }
INLINE vf vf_sqrt(vf v) { return LANEWISE(vf, sqrtf(v[i])); }
INLINE vf vf_floor(vf v) { return LANEWISE(vf, floorf(v[i])); }
/* To nearest even, for values below 2^22. Those far below zero give some int that is, too. */
INLINE vi vi_round(vf v) { return (vi)(vf_max(v, -0x1p22f - (vf){0}) + 0x1.8p23f) - 0x4b400000; }

/* The first n elements, from 1 to a whole vector; the rest load as 0. */
INLINE vb vb_load_n(const void *p, size_t n) {
    vb v = {0};
    if (n == VEC_BYTES)
        memcpy(&v, p, VEC_BYTES);
    else
        memcpy(&v, p, n);
    return v;
}

INLINE void vb_store_n(void *p, vb v, size_t n) {
    if (n == VEC_BYTES)
        memcpy(p, &v, VEC_BYTES);
    else
        memcpy(p, &v, n);
}

INLINE vf vf_load_n(const void *p, size_t n) { return (vf)vb_load_n(p, 4 * n); }
INLINE void vf_store_n(void *p, vf v, size_t n) { vb_store_n(p, (vb)v, 4 * n); }

/* Conversions from and to the first part of a vector. */
INLINE vf vf_from_halves(vb v) { return LANEWISE(vf, half_to_float((uint16_t)((vh)v)[i])); }
INLINE vf vf_load_halves(const void *p) { return vf_from_halves(vb_load_n(p, VEC_BYTES / 2)); }
INLINE vb vf_to_halves(vf v) {
    return (vb)LANEWISE(vh, i < LANES ? (int16_t)float_to_half(v[i % LANES]) : 0);
}
INLINE vi vi_from_bytes(vb v) { return LANEWISE(vi, v[i]); }
INLINE vh vh_from_bytes(vb v) { return LANEWISE(vh, v[i]); }

/* The sum of the two products in each lane, which wraps. */
INLINE vi vi_madd(vh a, vh b) {
    return (vi)LANEWISE(vu,
                        (uint32_t)(a[2 * i] * b[2 * i]) + (uint32_t)(a[2 * i + 1] * b[2 * i + 1]));
}
/* Adds each lane's DOT_DEPTH products: of unsigned by signed bytes if that is 4, of
 * int16_t if it is 2. */
INLINE vi vi_dot(vi sum, vi a, vi w) { return (vi)((vu)sum + (vu)vi_madd((vh)a, (vh)w)); }
/* The same, always of int16_t. */
INLINE vi vi_dot_shorts(vi sum, vi a, vi w) { return vi_dot(sum, a, w); }
/* Lanes that add up to the sum of the bytes. */
INLINE vi vi_byte_sums(vb v) {
    return LANEWISE(vi, v[4 * i] + v[4 * i + 1] + v[4 * i + 2] + v[4 * i + 3]);
}

/* Bit i is the sign of lane i. */
INLINE uint32_t vi_signs(vi v) {
    return (v[0] < 0) | (v[1] < 0) << 1 | (v[2] < 0) << 2 | (v[3] < 0) << 3;
}

/* Packs saturate. */
INLINE vh vh_pack(vi a, vi b) {
    return LANEWISE(vh, (int16_t)clamp_i64((i < 4 ? a : b)[i % 4], INT16_MIN, INT16_MAX));
}
INLINE vb vb_pack(vh a, vh b) {
    return LANEWISE(vb, (uint8_t)clamp_i64((i < 8 ? a : b)[i % 8], 0, UINT8_MAX));
}
INLINE vh vh_add_saturating(vh a, vh b) {
    return LANEWISE(vh, (int16_t)clamp_i64(a[i] + b[i], INT16_MIN, INT16_MAX));
}
INLINE vb vb_min(vb a, vb b) { return LANEWISE(vb, MIN(a[i], b[i])); }
INLINE vb vb_max(vb a, vb b) { return LANEWISE(vb, MAX(a[i], b[i])); }

INLINE vh vb_zip_low(vb a, vb b) { return (vh)LANEWISE(vb, (i % 2 ? b : a)[i / 2]); }
INLINE vh vb_zip_high(vb a, vb b) { return (vh)LANEWISE(vb, (i % 2 ? b : a)[8 + i / 2]); }
INLINE vi vh_zip_low(vh a, vh b) { return (vi)LANEWISE(vh, (i % 2 ? b : a)[i / 2]); }
INLINE vi vh_zip_high(vh a, vh b) { return (vi)LANEWISE(vh, (i % 2 ? b : a)[4 + i / 2]); }
/* Puts the bytes packed from four vectors of successive lanes into their order. */
INLINE vb vb_straighten(vb v) { return v; }

/* The same for what one pack has made of two vectors. */
INLINE vh vh_straighten(vh v) { return v; }

/* Products of fractions, with halves rounded up. The two must not both be -1. */
INLINE vh vh_multiply_q15(vh a, vh b) {
    return LANEWISE(vh, (int16_t)((a[i] * b[i] + (1 << 14)) >> 15));
}
INLINE vi vi_multiply_q31(vi a, vi b) {
    return LANEWISE(vi, (int32_t)(((int64_t)a[i] * b[i] + (1 << 30)) >> 31));
}

/* Interleaves across the whole width. */
INLINE void vf_zip_whole(vf a, vf b, vf out[2]) {
    out[0] = (vf){a[0], b[0], a[1], b[1]};
    out[1] = (vf){a[2], b[2], a[3], b[3]};
}

INLINE vb vb_lookup(const uint8_t *table, vb v) { return LANEWISE(vb, table[v[i]]); }
