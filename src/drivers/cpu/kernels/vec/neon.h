/* AArch64's Advanced SIMD, with the dot product and the int8 matrix product if the compiler
 * targets them. */
#include <arm_neon.h>

VECTOR_TYPES(16);
enum { ACCUMULATORS = 20, PANEL_VECS = 4 };

#define BY_LANE /* the matrix products take their inner loops from arm/ */

#define F32(v) ((float32x4_t)(v))
#define S32(v) ((int32x4_t)(v))
#define S16(v) ((int16x8_t)(v))
#define S8(v) ((int8x16_t)(v))
#define U8(v) ((uint8x16_t)(v))

INLINE vf vf_fma(vf a, vf b, vf c) { return (vf)vfmaq_f32(F32(c), F32(a), F32(b)); }
INLINE vf vf_min(vf a, vf b) { return (vf)vbslq_f32(vcltq_f32(F32(a), F32(b)), F32(a), F32(b)); }
INLINE vf vf_max(vf a, vf b) { return (vf)vbslq_f32(vcgtq_f32(F32(a), F32(b)), F32(a), F32(b)); }
INLINE vf vf_sqrt(vf v) { return (vf)vsqrtq_f32(F32(v)); }
INLINE vf vf_floor(vf v) { return (vf)vrndmq_f32(F32(v)); }
INLINE vi vi_round(vf v) { return (vi)vcvtnq_s32_f32(F32(v)); }

/* A limit is never NaN, so one instruction does for each. */
#define OWN_LIMITS
INLINE vf vf_clamp(vf v, vf lo, vf hi) {
    return (vf)vminq_f32(vmaxq_f32(F32(v), F32(lo)), F32(hi));
}
INLINE vf vf_cap(vf v, vf hi) { return (vf)vminnmq_f32(F32(v), F32(hi)); }

INLINE vb vb_load_n(const void *p, size_t n) {
    if (__builtin_expect(n == VEC_BYTES, 1)) return (vb)vld1q_u8(p);
    const char *at = (const char *)p + n;
    uint64_t rest = 0, first;
    uint32_t word;
    uint16_t half;
    if (n & 1) rest = (uint8_t) * --at;
    if (n & 2) {
        memcpy(&half, at -= 2, 2);
        rest = rest << 16 | half;
    }
    if (n & 4) {
        memcpy(&word, at - 4, 4);
        rest = rest << 32 | word;
    }
    if (!(n & 8)) return (vb)(uint64x2_t){rest, 0};
    memcpy(&first, p, 8);
    return (vb)(uint64x2_t){first, rest};
}

INLINE void vb_store_n(void *p, vb v, size_t n) {
    if (__builtin_expect(n == VEC_BYTES, 1)) {
        vst1q_u8(p, U8(v));
        return;
    }
    char *at = p;
    uint64_t rest = ((uint64x2_t)v)[0];
    if (n & 8) {
        memcpy(at, &rest, 8);
        rest = ((uint64x2_t)v)[1];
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

INLINE vf vf_load_n(const void *p, size_t n) { return (vf)vb_load_n(p, 4 * n); }
INLINE void vf_store_n(void *p, vf v, size_t n) { vb_store_n(p, (vb)v, 4 * n); }

INLINE vf vf_from_halves(vb v) { return (vf)vcvt_f32_f16((float16x4_t)vget_low_u8(U8(v))); }
INLINE vf vf_load_halves(const void *p) { return (vf)vcvt_f32_f16((float16x4_t)vld1_u8(p)); }
INLINE vb vf_to_halves(vf v) {
    return (vb)vcombine_u8((uint8x8_t)vcvt_f16_f32(F32(v)), vdup_n_u8(0));
}
INLINE vh vh_from_bytes(vb v) { return (vh)vmovl_u8(vget_low_u8(U8(v))); }
INLINE vi vi_from_bytes(vb v) { return (vi)vmovl_s16(vget_low_s16(S16(vh_from_bytes(v)))); }

INLINE vi vi_madd(vh a, vh b) {
    return (vi)vpaddq_s32(vmull_s16(vget_low_s16(S16(a)), vget_low_s16(S16(b))),
                          vmull_high_s16(S16(a), S16(b)));
}

#ifdef __ARM_FEATURE_MATMUL_INT8
enum { DOT_DEPTH = 4 };
INLINE vi vi_dot(vi sum, vi a, vi w) { return (vi)vusdotq_s32(S32(sum), U8(a), S8(w)); }
#else
/* Nothing here multiplies unsigned by signed bytes, so the activations are made signed first. */
#define DOT_CENTRE 128
#ifdef __ARM_FEATURE_DOTPROD
enum { DOT_DEPTH = 4 };
INLINE vi vi_dot(vi sum, vi a, vi w) {
    return (vi)vdotq_s32(S32(sum), S8((vb)a ^ DOT_CENTRE), S8(w));
}
#else
enum { DOT_DEPTH = 1 }; /* there is no vi_dot */
#endif
#endif

#ifdef __ARM_FEATURE_DOTPROD
INLINE vi vi_byte_sums(vb v) { return (vi)vdotq_u32(vdupq_n_u32(0), U8(v), vdupq_n_u8(1)); }
#else
INLINE vi vi_byte_sums(vb v) { return (vi)vpaddlq_u16(vpaddlq_u8(U8(v))); }
#endif

INLINE uint32_t vi_signs(vi v) { return (uint32_t)vaddvq_s32(S32((v < 0) & ((vi){1, 2, 4, 8}))); }

INLINE vh vh_pack(vi a, vi b) { return (vh)vqmovn_high_s32(vqmovn_s32(S32(a)), S32(b)); }
INLINE vb vb_pack(vh a, vh b) { return (vb)vqmovun_high_s16(vqmovun_s16(S16(a)), S16(b)); }
INLINE vh vh_add_saturating(vh a, vh b) { return (vh)vqaddq_s16(S16(a), S16(b)); }
INLINE vb vb_min(vb a, vb b) { return (vb)vminq_u8(U8(a), U8(b)); }
INLINE vb vb_max(vb a, vb b) { return (vb)vmaxq_u8(U8(a), U8(b)); }
INLINE vh vb_zip_low(vb a, vb b) { return (vh)vzip1q_u8(U8(a), U8(b)); }
INLINE vh vb_zip_high(vb a, vb b) { return (vh)vzip2q_u8(U8(a), U8(b)); }
INLINE vi vh_zip_low(vh a, vh b) { return (vi)vzip1q_s16(S16(a), S16(b)); }
INLINE vi vh_zip_high(vh a, vh b) { return (vi)vzip2q_s16(S16(a), S16(b)); }
INLINE vb vb_straighten(vb v) { return v; }

INLINE vh vh_straighten(vh v) { return v; }
INLINE vh vh_multiply_q15(vh a, vh b) { return (vh)vqrdmulhq_s16(S16(a), S16(b)); }
INLINE vi vi_multiply_q31(vi a, vi b) { return (vi)vqrdmulhq_s32(S32(a), S32(b)); }

INLINE void vf_zip_whole(vf a, vf b, vf out[2]) {
    out[0] = (vf)vzip1q_f32(F32(a), F32(b));
    out[1] = (vf)vzip2q_f32(F32(a), F32(b));
}

/* Sixty-four entries at a time. An index outside them leaves its byte as it is. */
INLINE vb vb_lookup(const uint8_t *table, vb v) {
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), U8(v));
    EACH (i, 3) found = vqtbx4q_u8(found, vld1q_u8_x4(table += 64), U8(v -= 64));
    return (vb)found;
}
