/* Vectors of doubles, no wider than the four results of a butterfly. */
#ifndef NNPORT_CPU_VEC_DOUBLES_H
#define NNPORT_CPU_VEC_DOUBLES_H

#include "drivers/cpu/kernels/vec/vec.h"

#ifdef __AVX2__
enum { DOUBLES = 4 };
typedef double vd __attribute__((vector_size(32)));
INLINE vd vd_zip_low(vd a, vd b) { return (vd){a[0], b[0], a[1], b[1]}; }
INLINE vd vd_zip_high(vd a, vd b) { return (vd){a[2], b[2], a[3], b[3]}; }
INLINE vd vd_evens(vd a, vd b) { return (vd){a[0], a[2], b[0], b[2]}; }
INLINE vd vd_odds(vd a, vd b) { return (vd){a[1], a[3], b[1], b[3]}; }
INLINE vd vd_reverse(vd v) { return (vd){v[3], v[2], v[1], v[0]}; }
INLINE vd vd_load_floats(const float *p) { return (vd){p[0], p[1], p[2], p[3]}; }
#else
enum { DOUBLES = 2 };
typedef double vd __attribute__((vector_size(16)));
INLINE vd vd_zip_low(vd a, vd b) { return (vd){a[0], b[0]}; }
INLINE vd vd_zip_high(vd a, vd b) { return (vd){a[1], b[1]}; }
INLINE vd vd_evens(vd a, vd b) { return vd_zip_low(a, b); }
INLINE vd vd_odds(vd a, vd b) { return vd_zip_high(a, b); }
INLINE vd vd_reverse(vd v) { return (vd){v[1], v[0]}; }
INLINE vd vd_load_floats(const float *p) { return (vd){p[0], p[1]}; }
#endif

typedef double unaligned_vd __attribute__((vector_size(sizeof(vd)), aligned(1), may_alias));
typedef float narrowed_vd __attribute__((vector_size(sizeof(vd) / 2), aligned(1), may_alias));

INLINE vd vd_splat(double x) { return x - (vd){0}; }
INLINE vd vd_load(const double *p) { return *(const unaligned_vd *)p; }
INLINE void vd_store(double *p, vd v) { *(unaligned_vd *)p = v; }
INLINE void vd_store_floats(float *p, vd v) {
    *(narrowed_vd *)p = __builtin_convertvector(v, narrowed_vd);
}

#endif
