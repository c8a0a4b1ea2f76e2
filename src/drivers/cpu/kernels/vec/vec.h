/* Vectors for kernels. VEC_H names one instruction set's header; what can be said in terms of it is
 * here.
 *
 * Arithmetic uses C's operators. Zips and packs work within each 16 bytes, as x86's do, so a pack
 * undoes a zip. */
#ifndef NNPORT_CPU_VEC_H
#define NNPORT_CPU_VEC_H

#include <string.h>

#include "base/arith.h"
#include "drivers/cpu/kernels/families.h"

/* EACH is a loop of constant length. Inlined and unrolled, arrays of vectors stay in registers.
 * Builds whose speed does not matter, which are the sanitized and emulated ones, define PLAIN_LOOPS
 * and compile ten times faster. */
#ifdef PLAIN_LOOPS
#define INLINE static __attribute__((unused))
#else
#define INLINE static inline __attribute__((always_inline, unused))
#endif
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#if defined(PLAIN_LOOPS)
#define EACH(i, n) for (int i = 0; (i) < (n); (i)++)
#elif defined(__clang__)
#define EACH(i, n) _Pragma("clang loop unroll(full)") for (int i = 0; (i) < (n); (i)++)
#else
#define EACH(i, n) _Pragma("GCC unroll 32") for (int i = 0; (i) < (n); (i)++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

/* Goes before a plain loop whose rounds are independent, and has the compiler vectorise it. */
#ifdef PLAIN_LOOPS
#define SIMD
#else
#define SIMD _Pragma("omp simd")
#endif

#define VECTOR_TYPES(bytes)                                  \
    enum { VEC_BYTES = (bytes), LANES = VEC_BYTES / 4 };     \
    typedef float vf __attribute__((vector_size(bytes)));    \
    typedef int32_t vi __attribute__((vector_size(bytes)));  \
    typedef uint32_t vu __attribute__((vector_size(bytes))); \
    typedef int16_t vh __attribute__((vector_size(bytes)));  \
    typedef uint8_t vb __attribute__((vector_size(bytes)))

#include VEC_H

#ifndef DOT_CENTRE
#define DOT_CENTRE 0 /* what vi_dot takes off each unsigned byte */
#endif

/* Defines the function that puts a file's kernels into the table. */
#define FAMILY(name) FAMILY_OF(name, ISA)
#define FAMILY_OF(name, isa) \
    FAMILY_INIT(name, isa);  \
    FAMILY_INIT(name, isa)

/* Steps a pointer in a way that the compiler cannot turn into one register for each offset. */
INLINE char *advance(const char *p, ptrdiff_t step) {
    p += step;
    __asm__("" : "+r"(p));
    return (char *)p;
}

typedef float unaligned_vf __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));
typedef int32_t unaligned_vi __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));

INLINE vf vf_load(const void *p) { return *(const unaligned_vf *)p; }
INLINE vi vi_load(const void *p) { return *(const unaligned_vi *)p; }
INLINE vb vb_load(const void *p) { return (vb)vi_load(p); }
INLINE void vf_store(void *p, vf v) { *(unaligned_vf *)p = v; }
INLINE void vi_store(void *p, vi v) { *(unaligned_vi *)p = v; }
INLINE void vb_store(void *p, vb v) { vi_store(p, (vi)v); }

INLINE vf vf_splat(float x) { return x - (vf){0}; }
INLINE vi vi_splat(int32_t x) { return x + (vi){0}; }
INLINE vh vh_splat(int16_t x) { return x + (vh){0}; }
INLINE vb vb_splat(uint8_t x) { return x + (vb){0}; }

/* A load whose result is used several times. GCC would fold it into each use on x86, where loads
 * then set the pace. */
INLINE vf vf_load_once(const void *p) {
    vf v = vf_load(p);
#ifdef KEEP_IN_REGISTER
    KEEP_IN_REGISTER(v);
#endif
    return v;
}

INLINE vi vi_splat_at(const void *p) {
    int32_t x;
    memcpy(&x, p, sizeof x);
    return vi_splat(x);
}

INLINE vi vi_add(vi a, vi b) { return (vi)((vu)a + (vu)b); } /* wraps */
INLINE vf vf_from_int(vi v) { return __builtin_convertvector(v, vf); }
INLINE vf vf_select(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }
INLINE vi vi_select(vi mask, vi yes, vi no) { return (mask & yes) | (~mask & no); }
INLINE vf vf_abs(vf v) { return (vf)((vi)v & INT32_MAX); }
INLINE vf vf_with_sign(vf magnitude, vf sign) {
    return (vf)((vi)magnitude | ((vi)sign & INT32_MIN));
}
#ifndef OWN_LIMITS
/* vf_min and vf_max give their second operand if either is NaN. So NaN passes through a clamp,
 * but not a cap. */
INLINE vf vf_clamp(vf v, vf lo, vf hi) { return vf_min(hi, vf_max(lo, v)); }
INLINE vf vf_cap(vf v, vf hi) { return vf_min(v, hi); }
#endif

#ifndef OWN_SELECT_BY_SIGN
INLINE vf vf_select_by_sign(vf sign, vf if_set, vf if_clear) {
    return vf_select((vi)sign < 0, if_set, if_clear);
}
#endif

#ifndef OWN_RSQRT
INLINE vf vf_rsqrt(vf v) { return 1 / vf_sqrt(v); }
#endif

INLINE vi vf_is_nan(vf a) { return a != a; } /* NOLINT(misc-redundant-expression) */

#ifndef OWN_ANY
INLINE bool vi_any(vi mask) {
    typedef uint64_t longs __attribute__((vector_size(VEC_BYTES)));
    uint64_t bits = 0;
    EACH (i, LANES / 2) bits |= ((longs)mask)[i];
    return bits;
}
#endif

/* NaN if either is. */
INLINE vf vf_maximum(vf a, vf b) { return (vf)((vi)vf_max(a, b) | vf_is_nan(a)); }
INLINE vf vf_minimum(vf a, vf b) { return (vf)((vi)vf_min(a, b) | vf_is_nan(a)); }

/* All ones in the first n bytes, for n up to VEC_BYTES. */
INLINE vb vb_first(size_t n) {
    static const uint64_t edge[16] = {~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull};
    return vb_load((const char *)edge + 64 - n);
}

/* Lane i is the sum of v[i]'s lanes, taken in the same order for each. Spoils v. */
INLINE vf vf_sum_each(vf v[LANES]) {
    EACH (round, __builtin_ctz(LANES))
        EACH (i, LANES >> (round + 1)) {
            vf halves[2];
            vf_zip_whole(v[i], v[i + (LANES >> (round + 1))], halves);
            v[i] = halves[0] + halves[1];
        }
    return v[0];
}

#ifndef OWN_TRANSPOSE
INLINE void vf_transpose(vf v[LANES]) {
    EACH (round, __builtin_ctz(LANES)) {
        vf zipped[LANES];
        EACH (i, LANES / 2) vf_zip_whole(v[i], v[i + LANES / 2], &zipped[2 * i]);
        EACH (i, LANES) v[i] = zipped[i];
    }
}
#endif

#endif
