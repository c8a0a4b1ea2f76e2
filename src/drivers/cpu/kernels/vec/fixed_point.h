/* The arithmetic that the fixed-point kernels share. */
#ifndef NNPORT_CPU_VEC_FIXED_POINT_H
#define NNPORT_CPU_VEC_FIXED_POINT_H

#include "drivers/cpu/kernels/fixed_point.h"
#include "drivers/cpu/kernels/vec/vec.h"

enum { SHORTS = 2 * LANES };

INLINE vh vh_load(const void *p) { return (vh)vi_load(p); }
INLINE void vh_store(void *p, vh v) { vi_store(p, (vi)v); }
INLINE vh vh_select(vh mask, vh yes, vh no) { return (mask & yes) | (~mask & no); }
INLINE vh vh_clamp(vh v, vh lo, vh hi) { return vh_select(v < lo, lo, vh_select(v > hi, hi, v)); }

INLINE vi vi_within(vi v, int32_t limit) {
    const vi outside = (v > limit) | (v < -limit), sign = v >> 31;
    return (outside & ((limit ^ sign) - sign)) | (~outside & v);
}

/* v / 2^n. Halves go down in the lanes where `down` is all ones, and up in those where it is 0. */
INLINE vi vi_shift_ties(vi v, int32_t n, vi down) {
    const int32_t mask = (int32_t)((1u << n) - 1);
    return (v >> n) - ((v & mask) > (mask >> 1) - down);
}

/* With halves rounded away from zero. */
INLINE vi vi_shift_rounding(vi v, int32_t n) { return vi_shift_ties(v, n, v >> 31); }

/* All of a ratio but its right shift. A result past 2^29 may come out as any other that is. */
INLINE vi vi_scale_up(vi v, fixed_ratio ratio) {
    if (ratio.left) v = (vi)((vu)vi_within(v, 1 << (30 - ratio.left)) << ratio.left);
    return vi_multiply_q31(v, vi_splat(ratio.fraction));
}

INLINE vi vi_scale(vi v, fixed_ratio ratio) {
    return vi_shift_rounding(vi_scale_up(v, ratio), ratio.right);
}

/* The first half of the result has the lanes as saturated bytes, once `zero` is added. */
INLINE vb vb_from_shorts(vh v, int16_t zero) {
    v = vh_add_saturating(v, vh_splat(zero));
    return (vb)vh_straighten((vh)vb_pack(v, v));
}

INLINE int64_t vi_sum(vi v) {
    int64_t sum = 0;
    EACH (i, LANES) sum += v[i];
    return sum;
}

#endif
