/* The quantised depthwise convolution without a dot product: smlal on bytes widened once for all
 * the taps that they meet. A packed block holds biases, scales, and each tap's weights as int16_t,
 * which fill half of their room. */
#include "drivers/cpu/kernels/vec/quantised.h"

enum { WIDE = 4, QUAD_BYTES = 4 * VEC_BYTES, TAP_BYTES = 2 * VEC_BYTES };

static size_t block_bytes(size_t taps) { return (2 + taps) * QUAD_BYTES; }

/* Sixteen channels, as two vectors of int16_t. */
typedef struct {
    int16x8_t half[2];
} widened;

INLINE widened load_weights(const char *w) {
    return (widened){{S16(vi_load(w)), S16(vi_load(w + VEC_BYTES))}};
}

/* The zero point is taken off, so padding adds nothing and is skipped. */
INLINE widened load_pixel(const char *in, vb zero) {
    const uint8x16_t x = U8(vb_load(in));
    return (widened){
        {S16(vsubl_u8(vget_low_u8(x), vget_low_u8(U8(zero)))), S16(vsubl_high_u8(x, U8(zero)))}};
}

INLINE void add_tap(vi acc[4], widened x, widened w) {
    EACH (i, 2) {
        acc[2 * i] =
            (vi)vmlal_s16(S32(acc[2 * i]), vget_low_s16(x.half[i]), vget_low_s16(w.half[i]));
        acc[2 * i + 1] = (vi)vmlal_high_s16(S32(acc[2 * i + 1]), x.half[i], w.half[i]);
    }
}

INLINE void strip(const row_job *j, int32_t x, const int pixels, const int kernel,
                  const int stride) {
    const int32_t first = x * j->stride - j->left;
    const uint32_t width = j->width, row_count = j->row_count;
    const size_t pitch = j->in_pitch, out_pitch = j->out_pitch, channels = j->channels;
    const vb zero = vb_splat(j->in_zero);
    const vector_limits l = splat_limits(j->limits);
    const char *packed = j->packed;
    char *out = j->out + x * out_pitch;

    for (size_t c = 0; c < channels;
         c += VEC_BYTES, packed += block_bytes((size_t)row_count * j->kernel)) {
        const char *w = packed + 2 * QUAD_BYTES;
        vi acc[WIDE][4];
        EACH (p, pixels)
            EACH (v, 4) acc[p][v] = vi_load(packed + v * VEC_BYTES);
        for (uint32_t r = 0; r < row_count; r++, w += (kernel ? kernel : j->kernel) * TAP_BYTES) {
            const char *in = j->rows[r] + c;
            if (kernel) {
                const int columns = (pixels - 1) * stride + kernel;
                in += first * (ptrdiff_t)pitch;
                EACH (i, columns) {
                    const bool inside =
                        (i >= kernel - 1 && i <= columns - kernel) || (uint32_t)(first + i) < width;
                    if (__builtin_expect(inside, 1)) {
                        const widened pixel = load_pixel(in, zero);
                        EACH (p, pixels)
                            if (i >= p * stride && i < p * stride + kernel)
                                add_tap(acc[p], pixel,
                                        load_weights(w + (i - p * stride) * TAP_BYTES));
                    }
                    in += pitch;
                    if (kernel > 3)
                        __asm__("" : "+r"(w)); /* or the weights get registers that are not there */
                }
            } else {
                for (int32_t t = 0; t < j->kernel; t++)
                    EACH (p, pixels) {
                        const uint32_t column = first + p * j->stride + t * j->dilation;
                        if (column < width)
                            add_tap(acc[p], load_pixel(in + column * pitch, zero),
                                    load_weights(w + t * TAP_BYTES));
                    }
            }
        }
        const size_t n = MIN(VEC_BYTES, channels - c);
        EACH (p, pixels) {
            EACH (v, 4)
                acc[p][v] = rescale(acc[p][v], vf_load(packed + QUAD_BYTES + v * VEC_BYTES), &l);
            vb_store_n(out + p * out_pitch + c, narrow(acc[p], 4, &l), n);
        }
    }
}

#include "drivers/cpu/kernels/depthwise_row.h"

static void pack(const depthwise_filter *f, char *packed) {
    const size_t taps = (size_t)f->height * f->width;
    for (size_t c = 0; c < f->channels; c += VEC_BYTES, packed += block_bytes(taps)) {
        const size_t n = MIN(VEC_BYTES, f->channels - c);
        memset(packed, 0, block_bytes(taps));
        memcpy(packed, (const int32_t *)f->bias + c, n * sizeof(int32_t));
        memcpy(packed + QUAD_BYTES, f->scales + c, n * sizeof(float));
        for (size_t tap = 0; tap < taps; tap++) {
            const int8x16_t w =
                S8(vb_load_n((const char *)f->weights + tap * f->channels + c, n) ^ f->flip);
            char *to = packed + 2 * QUAD_BYTES + tap * TAP_BYTES;
            vi_store(to, (vi)((vh)vmovl_s8(vget_low_s8(w)) - (int16_t)f->zero));
            vi_store(to + VEC_BYTES, (vi)((vh)vmovl_high_s8(w) - (int16_t)f->zero));
        }
    }
}

FAMILY(depthwise_q8) {
    k->pack_depthwise_q8 = pack;
    k->depthwise_q8 = depthwise;
}
