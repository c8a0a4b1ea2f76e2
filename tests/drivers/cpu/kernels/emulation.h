/* x86's intrinsics in plain C: SIMDe's, and the few that its packaged version lacks. */
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#include "amx_emulation.h"
#include "base/half.h"

#define KEEP_IN_REGISTER(v) (void)(v)

#define DPBUSD(encoding, sum, a, w)                                                            \
    __extension__({                                                                            \
        vu dot = (vu)(sum);                                                                    \
        for (int i = 0; i < VEC_BYTES; i++) dot[i / 4] += ((vb)(a))[i] * (int8_t)((vb)(w))[i]; \
        dot;                                                                                   \
    })
#define DPWSSD(encoding, sum, a, w) ((vu)(sum) + (vu)vi_madd((vh)(a), (vh)(w)))

/* The 64 bytes of `type` whose lane i is `expression`, in which x is `operand` as a
 * vector of `from`. */
#define EACH_LANE(type, from, operand, expression)                                \
    __extension__({                                                               \
        typedef from lanes_in __attribute__((vector_size(sizeof(operand))));      \
        const lanes_in x = (lanes_in)(operand);                                   \
        type y __attribute__((vector_size(64))) = {0};                            \
        for (size_t i = 0; i < 64 / sizeof(type); i++) y[i] = (type)(expression); \
        (__m512i) y;                                                              \
    })

static inline void copy_masked(void *to, const void *from, uint64_t mask, size_t size) {
    for (size_t i = 0; i < 64 / size; i++)
        if (mask >> i & 1) memcpy((char *)to + i * size, (const char *)from + i * size, size);
}

static inline __m512i load_masked(uint64_t mask, const void *from, size_t size) {
    __m512i v = {0};
    copy_masked(&v, from, mask, size);
    return v;
}

#undef _MM_FROUND_NO_EXC
#undef _mm512_roundscale_ps
#undef _mm512_rsqrt14_ps
#undef _mm512_madd_epi16
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_epi32
#undef _mm512_cvtps_ph
#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_epi8
#undef _mm512_shuffle_epi32
// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's intrinsics
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_roundscale_ps(v, rounding) EACH_LANE(float, float, v, floorf(x[i]))
#define _mm512_rsqrt14_ps(v) EACH_LANE(float, float, v, (1 - 0x1p-14f) / sqrtf(x[i]))
#define _mm512_cvtepu8_epi16(v) EACH_LANE(int16_t, uint8_t, v, x[i])
#define _mm512_cvtepu8_epi32(v) EACH_LANE(int32_t, uint8_t, v, x[i])
#define _mm512_cvtph_ps(v) EACH_LANE(float, uint16_t, v, half_to_float(x[i]))
#define _mm512_cvtps_epi32(v) \
    EACH_LANE(int32_t, float, v, fabsf(x[i]) < 0x1p31f ? lrintf(x[i]) : INT32_MIN)
#define _mm512_cvtps_ph(v, rounding) \
    _mm512_castsi512_si256(EACH_LANE(uint16_t, float, v, float_to_half(x[i % 16])))
#define _MM_PERM_CDAB 0xb1
#define _MM_PERM_BADC 0x4e
#define _mm512_shuffle_epi32(v, order) \
    EACH_LANE(int32_t, int32_t, v, x[i / 4 * 4 + ((order) >> i % 4 * 2 & 3)])
#define _mm512_maskz_loadu_ps(mask, p) load_masked(mask, p, 4)
#define _mm512_maskz_loadu_epi8(mask, p) load_masked(mask, p, 1)
#define _mm512_mask_storeu_ps(p, mask, v) copy_masked(p, (__m512[]){v}, mask, 4)
#define _mm512_mask_storeu_epi8(p, mask, v) copy_masked(p, (__m512i[]){v}, mask, 1)

/* SIMDe's reads the masked lanes too. */
#undef _mm256_maskload_ps
#define _mm256_maskload_ps(p, mask) \
    _mm512_castsi512_si256(load_masked(_mm256_movemask_ps((__m256)(mask)), p, 4))
// NOLINTEND(bugprone-reserved-identifier)
