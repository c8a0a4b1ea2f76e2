/* The float depthwise convolution. A packed block is a vector of biases, then a vector
 * for each tap. */
#include "drivers/cpu/kernels/vec/vec.h"

enum { WIDE = 7 };

INLINE void strip(const row_job *j, int32_t x, const int pixels, const int kernel,
                  const int stride) {
    const int32_t first = x * j->stride - j->left;
    const uint32_t width = j->width, row_count = j->row_count;
    const size_t pitch = j->in_pitch, out_pitch = j->out_pitch, channels = j->channels;
    const char *const *rows = j->rows, *w = j->packed;
    const vf lo = vf_splat(j->limits.lo), hi = vf_splat(j->limits.hi);
    char *out = j->out + x * out_pitch;

    for (size_t c = 0; c < channels; c += LANES, out += VEC_BYTES) {
        vf acc[WIDE];
        EACH (p, pixels) acc[p] = vf_load(w);
        w += VEC_BYTES;
        for (uint32_t r = 0; r < row_count; r++, w += (kernel ? kernel : j->kernel) * VEC_BYTES) {
            if (!rows[r]) continue;
            const char *in = rows[r] + c * sizeof(float);
            if (kernel) {
                const int columns = (pixels - 1) * stride + kernel;
                vf weights[7];
                EACH (t, kernel) weights[t] = vf_load_once(w + t * VEC_BYTES);
                in += first * (ptrdiff_t)pitch;
                EACH (i, columns) {
                    const bool inside =
                        (i >= kernel - 1 && i <= columns - kernel) || (uint32_t)(first + i) < width;
                    if (__builtin_expect(inside, 1)) {
                        const vf v = vf_load_once(in);
                        EACH (p, pixels)
                            if (i >= p * stride && i < p * stride + kernel)
                                acc[p] = vf_fma(v, weights[i - p * stride], acc[p]);
                    }
                    in = advance(in, pitch);
                }
            } else {
                for (int32_t t = 0; t < j->kernel; t++)
                    EACH (p, pixels) {
                        const uint32_t column = first + p * j->stride + t * j->dilation;
                        if (column < width)
                            acc[p] = vf_fma(vf_load(in + column * pitch),
                                            vf_load(w + t * VEC_BYTES), acc[p]);
                    }
            }
        }
        char *to = out;
        EACH (p, pixels) acc[p] = vf_clamp(acc[p], lo, hi);
        if (c + LANES <= channels) {
            EACH (p, pixels) {
                vf_store(to, acc[p]);
                to = advance(to, out_pitch);
            }
        } else {
            EACH (p, pixels) {
                vf_store_n(to, acc[p], channels - c);
                to = advance(to, out_pitch);
            }
        }
    }
}

#include "drivers/cpu/kernels/depthwise_row.h"

static void pack(const depthwise_filter *f, char *packed) {
    for (size_t c = 0; c < f->channels; c += LANES) {
        const size_t n = MIN(LANES, f->channels - c);
        vf_store(packed, vf_load_n((const float *)f->bias + c, n));
        packed += VEC_BYTES;
        for (size_t tap = 0; tap < (size_t)f->height * f->width; tap++, packed += VEC_BYTES)
            vf_store(packed, vf_load_n((const float *)f->weights + tap * f->channels + c, n));
    }
}

FAMILY(depthwise_f32) {
    k->pack_depthwise_f32 = pack;
    k->depthwise_f32 = depthwise;
}
