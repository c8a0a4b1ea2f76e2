/* AVX2 with FMA and F16C, and with AVX-VNNI if WITH_VNNI is defined. */
#include "drivers/cpu/kernels/vec/x86.h"

VECTOR_TYPES(32);
enum { ACCUMULATORS = 12, PANEL_VECS = 3 };

#define PS(v) ((__m256)(v))
#define SI(v) ((__m256i)(v))

INLINE vf vf_fma(vf a, vf b, vf c) { return (vf)_mm256_fmadd_ps(PS(a), PS(b), PS(c)); }
INLINE vf vf_min(vf a, vf b) { return (vf)_mm256_min_ps(PS(a), PS(b)); }
INLINE vf vf_max(vf a, vf b) { return (vf)_mm256_max_ps(PS(a), PS(b)); }
INLINE vf vf_sqrt(vf v) { return (vf)_mm256_sqrt_ps(PS(v)); }
INLINE vf vf_floor(vf v) { return (vf)_mm256_floor_ps(PS(v)); }
INLINE vi vi_round(vf v) { return (vi)_mm256_cvtps_epi32(PS(v)); }

INLINE vf vf_load_n(const void *p, size_t n) {
    if (n == LANES) return (vf)_mm256_loadu_ps(p);
    return (vf)_mm256_maskload_ps(p, SI(((vi){0, 1, 2, 3, 4, 5, 6, 7}) < (int32_t)n));
}

/* Masked stores are microcoded on AMD's cores, and there is none for bytes. */
INLINE void vb_store_n(void *p, vb v, size_t n) {
    if (n == VEC_BYTES) {
        _mm256_storeu_si256(p, SI(v));
        return;
    }
    char *at = p;
    __m128i part = _mm256_castsi256_si128(SI(v));
    if (n & 16) {
        _mm_storeu_si128(p, part);
        part = _mm256_extracti128_si256(SI(v), 1);
        at += 16;
    }
    if (!(n & 15)) return;
    uint64_t rest = (uint64_t)_mm_cvtsi128_si64(part);
    if (n & 8) {
        memcpy(at, &rest, 8);
        rest = (uint64_t)_mm_extract_epi64(part, 1);
        at += 8;
    }
    if (n & 4) {
        memcpy(at, &rest, 4);
        rest >>= 32;
        at += 4;
    }
    if (n & 2) {
        memcpy(at, &rest, 2);
        rest >>= 16;
        at += 2;
    }
    if (n & 1) memcpy(at, &rest, 1);
}

INLINE void vf_store_n(void *p, vf v, size_t n) { vb_store_n(p, (vb)v, 4 * n); }

INLINE vb vb_load_n(const void *p, size_t n) {
    if (n == 16) return (vb)_mm256_set_m128i(_mm_setzero_si128(), _mm_loadu_si128(p));
    if (__builtin_constant_p(n) && n == 8)
        return (vb)_mm256_set_m128i(_mm_setzero_si128(), _mm_loadl_epi64(p));
    if (n % 4 == 0) return (vb)vf_load_n(p, n / 4);
    vb v = {0};
    memcpy(&v, p, n);
    return v;
}

INLINE vf vf_from_halves(vb v) { return (vf)_mm256_cvtph_ps(_mm256_castsi256_si128(SI(v))); }
INLINE vf vf_load_halves(const void *p) { return (vf)_mm256_cvtph_ps(_mm_loadu_si128(p)); }
INLINE vb vf_to_halves(vf v) {
    return (vb)_mm256_castsi128_si256(_mm256_cvtps_ph(PS(v), _MM_FROUND_TO_NEAREST_INT));
}
INLINE vi vi_from_bytes(vb v) { return (vi)_mm256_cvtepu8_epi32(_mm256_castsi256_si128(SI(v))); }
INLINE vh vh_from_bytes(vb v) { return (vh)_mm256_cvtepu8_epi16(_mm256_castsi256_si128(SI(v))); }

INLINE vi vi_madd(vh a, vh b) { return (vi)_mm256_madd_epi16(SI(a), SI(b)); }
INLINE uint32_t vi_signs(vi v) { return (uint32_t)_mm256_movemask_ps(PS(v)); }
INLINE vi vi_byte_sums(vb v) { return (vi)_mm256_sad_epu8(SI(v), _mm256_setzero_si256()); }

#ifdef WITH_VNNI
enum { DOT_DEPTH = 4 };
INLINE vi vi_dot(vi sum, vi a, vi w) { return (vi)DPBUSD("%{vex%} ", sum, a, w); }
INLINE vi vi_dot_shorts(vi sum, vi a, vi w) { return (vi)DPWSSD("%{vex%} ", sum, a, w); }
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
INLINE vh vh_multiply_pairs(vb a, vb b) { return (vh)_mm256_maddubs_epi16(SI(a), SI(b)); }
INLINE vh vh_max(vh a, vh b) { return (vh)_mm256_max_epi16(SI(a), SI(b)); }
/* Lane i comes from lane i ^ `apart`, which is 1 or 2. */
INLINE vi vi_swap(vi v, const int apart) {
    return (vi)(apart == 1 ? _mm256_shuffle_epi32(SI(v), 0xb1) : _mm256_shuffle_epi32(SI(v), 0x4e));
}
#endif

INLINE vh vh_pack(vi a, vi b) { return (vh)_mm256_packs_epi32(SI(a), SI(b)); }
INLINE vb vb_pack(vh a, vh b) { return (vb)_mm256_packus_epi16(SI(a), SI(b)); }
INLINE vh vh_add_saturating(vh a, vh b) { return (vh)_mm256_adds_epi16(SI(a), SI(b)); }
INLINE vb vb_min(vb a, vb b) { return (vb)_mm256_min_epu8(SI(a), SI(b)); }
INLINE vb vb_max(vb a, vb b) { return (vb)_mm256_max_epu8(SI(a), SI(b)); }
INLINE vh vb_zip_low(vb a, vb b) { return (vh)_mm256_unpacklo_epi8(SI(a), SI(b)); }
INLINE vh vb_zip_high(vb a, vb b) { return (vh)_mm256_unpackhi_epi8(SI(a), SI(b)); }
INLINE vi vh_zip_low(vh a, vh b) { return (vi)_mm256_unpacklo_epi16(SI(a), SI(b)); }
INLINE vi vh_zip_high(vh a, vh b) { return (vi)_mm256_unpackhi_epi16(SI(a), SI(b)); }
INLINE vb vb_straighten(vb v) {
    return (vb)_mm256_permutevar8x32_epi32(SI(v), SI(((vi){0, 4, 1, 5, 2, 6, 3, 7})));
}

INLINE vh vh_straighten(vh v) { return (vh)_mm256_permute4x64_epi64(SI(v), 0xd8); }
INLINE vh vh_multiply_q15(vh a, vh b) { return (vh)_mm256_mulhrs_epi16(SI(a), SI(b)); }

INLINE vi vi_multiply_q31(vi a, vi b) {
    typedef uint64_t longs __attribute__((vector_size(VEC_BYTES)));
    const longs even = (longs)_mm256_mul_epi32(SI(a), SI(b)) + (1 << 30);
    const longs odd = (longs)_mm256_mul_epi32(SI((longs)a >> 32), SI((longs)b >> 32)) + (1 << 30);
    return (vi)_mm256_blend_epi32(SI(even >> 31), SI(odd << 1), 0xaa);
}

INLINE void vf_zip_whole(vf a, vf b, vf out[2]) {
    const __m256 low = _mm256_unpacklo_ps(PS(a), PS(b)), high = _mm256_unpackhi_ps(PS(a), PS(b));
    out[0] = (vf)_mm256_permute2f128_ps(low, high, 0x20);
    out[1] = (vf)_mm256_permute2f128_ps(low, high, 0x31);
}

/* Moves between the halves of a vector are slow, so they come once, at the end. */
#define OWN_TRANSPOSE
INLINE void vf_transpose(vf v[LANES]) {
    EACH (round, 2) {
        vf zipped[LANES];
        EACH (i, LANES / 2) {
            const int first = i / 2 * 4 + i % 2;
            zipped[2 * i] = (vf)_mm256_unpacklo_ps(PS(v[first]), PS(v[first + 2]));
            zipped[2 * i + 1] = (vf)_mm256_unpackhi_ps(PS(v[first]), PS(v[first + 2]));
        }
        EACH (i, LANES) v[i] = zipped[i];
    }
    EACH (i, LANES / 2) {
        const __m256 upper = PS(v[i]), lower = PS(v[i + 4]);
        v[i] = (vf)_mm256_permute2f128_ps(upper, lower, 0x20);
        v[i + 4] = (vf)_mm256_permute2f128_ps(upper, lower, 0x31);
    }
}

#define OWN_SELECT_BY_SIGN
INLINE vf vf_select_by_sign(vf sign, vf if_set, vf if_clear) {
    return (vf)_mm256_blendv_ps(PS(if_clear), PS(if_set), PS(sign));
}

#define OWN_ANY
INLINE bool vi_any(vi mask) { return _mm256_movemask_ps(PS(mask)); }

/* One step of Newton's method on the estimate, but for 0 and infinity, where that would be NaN. */
#define OWN_RSQRT
INLINE vf vf_rsqrt(vf v) {
    const vf guess = (vf)_mm256_rsqrt_ps(PS(v)), error = vf_fma(v * guess, -guess, 1 - (vf){0});
    const vf better = vf_fma(error, guess * 0.5f, guess);
    return (vf)_mm256_blendv_ps(PS(better), PS(guess), PS(error != error)); /* NOLINT */
}

/* A shuffle looks up the low four bits, or gives 0 if the top bit is set. Blends go by the other
 * three. */
INLINE vb vb_lookup(const uint8_t *table, vb v) {
    __m256i found[8];
    EACH (i, 8) {
        __m256i halves[2];
        EACH (top, 2) {
            const __m128i entries = _mm_loadu_si128((const void *)(table + 128 * top + 16 * i));
            halves[top] =
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), SI(top ? v ^ 0x80 : v));
        }
        found[i] = _mm256_or_si256(halves[0], halves[1]);
    }
    EACH (bit, 3)
        EACH (i, 4 >> bit)
            found[i] = _mm256_blendv_epi8(found[2 * i], found[2 * i + 1],
                                          _mm256_slli_epi16(SI(v), 3 - bit));
    return (vb)found[0];
}
