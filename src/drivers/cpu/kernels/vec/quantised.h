/* The arithmetic that all quantised kernels share. Four vectors of lanes go with one
 * vector of bytes. */
#ifndef NNPORT_CPU_VEC_QUANTISED_H
#define NNPORT_CPU_VEC_QUANTISED_H

#include "drivers/cpu/kernels/vec/vec.h"

typedef struct {
    vf hi;
    vh zero;
    vb lo;
} vector_limits;

INLINE vector_limits splat_limits(limits l) {
    return (vector_limits){vf_splat(l.hi - (float)l.zero), vh_splat((int16_t)l.zero),
                           vb_splat((uint8_t)l.lo)};
}

/* The one way to requantise: to float, one multiply, to nearest even. The upper limit comes first,
 * as a value too large for an int would come back negative. */
INLINE vi rescale(vi sum, vf scale, const vector_limits *l) {
    return vi_round(vf_cap(vf_from_int(sum) * scale, l->hi));
}

/* Bytes from the first `count` of four rescaled vectors, in the order that undoes zips. */
INLINE vb narrow(const vi v[], const int count, const vector_limits *l) {
    const vh low = vh_add_saturating(vh_pack(v[0], v[count > 1]), l->zero);
    const vh high = count > 2 ? vh_add_saturating(vh_pack(v[2], v[count - 1]), l->zero) : low;
    return vb_max(vb_pack(low, high), l->lo);
}

/* Lanes that each hold a byte of a and a byte of b, as two int16_t. */
INLINE void zip_pairs(vb a, vb b, vi out[4]) {
    const vb low = (vb)vb_zip_low(a, b), high = (vb)vb_zip_high(a, b), zero = {0};
    out[0] = (vi)vb_zip_low(low, zero);
    out[1] = (vi)vb_zip_high(low, zero);
    out[2] = (vi)vb_zip_low(high, zero);
    out[3] = (vi)vb_zip_high(high, zero);
}

INLINE vb add_quantised(vb a, vb b, const quantised_sum *s) {
    const vh factors = (vh)vi_splat_at(&s->a_factor);
    vi v[4];
    zip_pairs(a, b, v);
    EACH (i, 4) v[i] = (vi_madd((vh)v[i], factors) + s->offset) >> vi_splat(s->shift);
    return vb_min(vb_max(vb_pack(vh_pack(v[0], v[1]), vh_pack(v[2], v[3])), vb_splat(s->lo)),
                  vb_splat(s->hi));
}

#endif
