/* AVX-512 F, BW, DQ and VL, and with VNNI if WITH_VNNI is defined. */
#include "drivers/cpu/kernels/vec/x86.h"

VECTOR_TYPES(64);
enum { ACCUMULATORS = 24, PANEL_VECS = 4 };

#define PS(v) ((__m512)(v))
#define SI(v) ((__m512i)(v))

INLINE vf vf_fma(vf a, vf b, vf c) { return (vf)_mm512_fmadd_ps(PS(a), PS(b), PS(c)); }
INLINE vf vf_min(vf a, vf b) { return (vf)_mm512_min_ps(PS(a), PS(b)); }
INLINE vf vf_max(vf a, vf b) { return (vf)_mm512_max_ps(PS(a), PS(b)); }
INLINE vf vf_sqrt(vf v) { return (vf)_mm512_sqrt_ps(PS(v)); }
INLINE vf vf_floor(vf v) {
    return (vf)_mm512_roundscale_ps(PS(v), _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
INLINE vi vi_round(vf v) { return (vi)_mm512_cvtps_epi32(PS(v)); }

INLINE vf vf_load_n(const void *p, size_t n) { return (vf)_mm512_maskz_loadu_ps((1u << n) - 1, p); }
INLINE void vf_store_n(void *p, vf v, size_t n) { _mm512_mask_storeu_ps(p, (1u << n) - 1, PS(v)); }
INLINE vb vb_load_n(const void *p, size_t n) {
    return (vb)_mm512_maskz_loadu_epi8(~0ull >> (64 - n), p);
}
INLINE void vb_store_n(void *p, vb v, size_t n) {
    _mm512_mask_storeu_epi8(p, ~0ull >> (64 - n), SI(v));
}

INLINE vf vf_from_halves(vb v) { return (vf)_mm512_cvtph_ps(_mm512_castsi512_si256(SI(v))); }
INLINE vf vf_load_halves(const void *p) { return (vf)_mm512_cvtph_ps(_mm256_loadu_si256(p)); }
INLINE vb vf_to_halves(vf v) {
    return (vb)_mm512_castsi256_si512(_mm512_cvtps_ph(PS(v), _MM_FROUND_TO_NEAREST_INT));
}
INLINE vi vi_from_bytes(vb v) { return (vi)_mm512_cvtepu8_epi32(_mm512_castsi512_si128(SI(v))); }
INLINE vh vh_from_bytes(vb v) { return (vh)_mm512_cvtepu8_epi16(_mm512_castsi512_si256(SI(v))); }

INLINE vi vi_madd(vh a, vh b) { return (vi)_mm512_madd_epi16(SI(a), SI(b)); }
INLINE uint32_t vi_signs(vi v) { return _mm512_movepi32_mask(SI(v)); }
INLINE vi vi_byte_sums(vb v) { return (vi)_mm512_sad_epu8(SI(v), _mm512_setzero_si512()); }

#ifdef WITH_VNNI
enum { DOT_DEPTH = 4 };
INLINE vi vi_dot(vi sum, vi a, vi w) { return (vi)DPBUSD("", sum, a, w); }
INLINE vi vi_dot_shorts(vi sum, vi a, vi w) { return (vi)DPWSSD("", sum, a, w); }
#else
enum { DOT_DEPTH = 2 };
INLINE vi vi_dot(vi sum, vi a, vi w) {
    vi dot = (vi)((vu)sum + (vu)vi_madd((vh)a, (vh)w));
    KEEP_IN_REGISTER(dot);
    return dot;
}
INLINE vi vi_dot_shorts(vi sum, vi a, vi w) { return vi_dot(sum, a, w); }

/* The sums of two products of unsigned by signed bytes. They saturate. */
#define BYTE_PAIRS
INLINE vh vh_multiply_pairs(vb a, vb b) { return (vh)_mm512_maddubs_epi16(SI(a), SI(b)); }
INLINE vh vh_max(vh a, vh b) { return (vh)_mm512_max_epi16(SI(a), SI(b)); }
INLINE vi vi_swap(vi v, const int apart) {
    return (vi)(apart == 1 ? _mm512_shuffle_epi32(SI(v), _MM_PERM_CDAB)
                           : _mm512_shuffle_epi32(SI(v), _MM_PERM_BADC));
}
#endif

INLINE vh vh_pack(vi a, vi b) { return (vh)_mm512_packs_epi32(SI(a), SI(b)); }
INLINE vb vb_pack(vh a, vh b) { return (vb)_mm512_packus_epi16(SI(a), SI(b)); }
INLINE vh vh_add_saturating(vh a, vh b) { return (vh)_mm512_adds_epi16(SI(a), SI(b)); }
INLINE vb vb_min(vb a, vb b) { return (vb)_mm512_min_epu8(SI(a), SI(b)); }
INLINE vb vb_max(vb a, vb b) { return (vb)_mm512_max_epu8(SI(a), SI(b)); }
INLINE vh vb_zip_low(vb a, vb b) { return (vh)_mm512_unpacklo_epi8(SI(a), SI(b)); }
INLINE vh vb_zip_high(vb a, vb b) { return (vh)_mm512_unpackhi_epi8(SI(a), SI(b)); }
INLINE vi vh_zip_low(vh a, vh b) { return (vi)_mm512_unpacklo_epi16(SI(a), SI(b)); }
INLINE vi vh_zip_high(vh a, vh b) { return (vi)_mm512_unpackhi_epi16(SI(a), SI(b)); }

INLINE vb vb_straighten(vb v) {
    return (vb)_mm512_permutexvar_epi32(
        SI(((vi){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15})), SI(v));
}

INLINE vh vh_straighten(vh v) {
    return (vh)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), SI(v));
}
INLINE vh vh_multiply_q15(vh a, vh b) { return (vh)_mm512_mulhrs_epi16(SI(a), SI(b)); }

INLINE vi vi_multiply_q31(vi a, vi b) {
    typedef uint64_t longs __attribute__((vector_size(VEC_BYTES)));
    const longs even = (longs)_mm512_mul_epi32(SI(a), SI(b)) + (1 << 30);
    const longs odd = (longs)_mm512_mul_epi32(SI((longs)a >> 32), SI((longs)b >> 32)) + (1 << 30);
    return (vi)_mm512_mask_mov_epi32(SI(even >> 31), 0xaaaa, SI(odd << 1));
}

INLINE void vf_zip_whole(vf a, vf b, vf out[2]) {
    const vi low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    out[0] = (vf)_mm512_permutex2var_ps(PS(a), SI(low), PS(b));
    out[1] = (vf)_mm512_permutex2var_ps(PS(a), SI(low + 8), PS(b));
}

#define OWN_SELECT_BY_SIGN
INLINE vf vf_select_by_sign(vf sign, vf if_set, vf if_clear) {
    return (vf)_mm512_mask_mov_epi32(SI(if_clear), vi_signs((vi)sign), SI(if_set));
}

#define OWN_ANY
INLINE bool vi_any(vi mask) { return _mm512_test_epi32_mask(SI(mask), SI(mask)); }

/* One step of Newton's method on the estimate, but for 0 and infinity, where that would be NaN. */
#define OWN_RSQRT
INLINE vf vf_rsqrt(vf v) {
    const vf guess = (vf)_mm512_rsqrt14_ps(PS(v)), error = vf_fma(v * guess, -guess, 1 - (vf){0});
    const vi failed = error != error; /* NOLINT(misc-redundant-expression) */
    return vf_select_by_sign((vf)failed, guess, vf_fma(error, guess * 0.5f, guess));
}

/* Byte permutes would need VBMI, which the first cores with VNNI lack: this looks up pairs and
 * picks from each. */
INLINE __m512i look_up_low_bytes(const uint8_t *table, __m512i index) {
    const __m512i word = _mm512_srli_epi16(index, 1);
    __m512i half[2];
    EACH (i, 2)
        half[i] = _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128 * i), word,
                                            _mm512_loadu_si512(table + 128 * i + 64));
    const __m512i both = _mm512_mask_mov_epi16(
        half[0], _mm512_test_epi16_mask(index, _mm512_set1_epi16(128)), half[1]);
    return _mm512_srlv_epi16(both,
                             _mm512_slli_epi16(_mm512_and_si512(index, _mm512_set1_epi16(1)), 3));
}

INLINE vb vb_lookup(const uint8_t *table, vb v) {
    const __m512i even = look_up_low_bytes(table, SI(v)),
                  odd = look_up_low_bytes(table, _mm512_srli_epi16(SI(v), 8));
    return (vb)_mm512_mask_mov_epi8(even, 0xaaaaaaaaaaaaaaaa, _mm512_slli_epi16(odd, 8));
}
