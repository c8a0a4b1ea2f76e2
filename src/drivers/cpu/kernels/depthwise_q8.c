/* The quantised depthwise convolution. It zips DOT_DEPTH rows together, so that one dot product
 * covers a column of the filter. A packed block holds biases, scales, and weights by group of rows
 * and column, in the zips' order. */
#include "drivers/cpu/kernels/vec/quantised.h"

enum { WIDE = ACCUMULATORS > 12 ? 4 : 2, QUAD_BYTES = 4 * VEC_BYTES };

INLINE void zip_column(const char *const rows[], ptrdiff_t at, vi out[4]) {
    const vb a = vb_load(rows[0] + at), b = vb_load(rows[1] + at);
    if (DOT_DEPTH == 2) {
        zip_pairs(a, b, out);
        return;
    }
    const vb c = vb_load(rows[DOT_DEPTH - 2] + at), d = vb_load(rows[DOT_DEPTH - 1] + at);
    const vh ab_low = vb_zip_low(a, b), ab_high = vb_zip_high(a, b), cd_low = vb_zip_low(c, d),
             cd_high = vb_zip_high(c, d);
    out[0] = vh_zip_low(ab_low, cd_low);
    out[1] = vh_zip_high(ab_low, cd_low);
    out[2] = vh_zip_low(ab_high, cd_high);
    out[3] = vh_zip_high(ab_high, cd_high);
}

INLINE void add_tap(vi acc[4], const vi column[4], const char *w) {
    EACH (v, 4) acc[v] = vi_dot(acc[v], column[v], vi_load(w + v * VEC_BYTES));
}

INLINE void strip(const row_job *j, int32_t x, const int pixels, const int kernel,
                  const int stride) {
    const int32_t first = x * j->stride - j->left;
    const uint32_t width = j->width, row_count = j->row_count;
    const ptrdiff_t pitch = j->in_pitch;
    const size_t out_pitch = j->out_pitch, channels = j->channels;
    const vi padding = DOT_DEPTH == 4 ? (vi)vb_splat(j->in_zero) : (vi)vh_splat(j->in_zero);
    const vector_limits l = splat_limits(j->limits);
    const char *w = j->packed;
    char *out = j->out + x * out_pitch;

    for (size_t c = 0; c < channels; c += VEC_BYTES) {
        const char *scales = w + QUAD_BYTES;
        vi acc[WIDE][4], column[4];
        EACH (p, pixels)
            EACH (v, 4) acc[p][v] = vi_load(w + v * VEC_BYTES);
        w += 2 * QUAD_BYTES;
        uint32_t r = 0;
        do {
            const char *rows[DOT_DEPTH];
            EACH (i, DOT_DEPTH) rows[i] = j->rows[r + i];
            if (kernel) {
                const int columns = (pixels - 1) * stride + kernel;
                ptrdiff_t at = c + first * pitch;
                EACH (i, columns) {
                    const bool inside =
                        (i >= kernel - 1 && i <= columns - kernel) || (uint32_t)(first + i) < width;
                    if (__builtin_expect(inside, 1))
                        zip_column(rows, at, column);
                    else
                        EACH (v, 4) column[v] = padding;
                    EACH (p, pixels)
                        if (i >= p * stride && i < p * stride + kernel)
                            add_tap(acc[p], column, w + (i - p * stride) * QUAD_BYTES);
                    at += pitch;
                    __asm__(
                        ""
                        : "+r"(at),
                          "+r"(w)); /* or offsets and weights get registers that are not there */
                }
                w += kernel * QUAD_BYTES;
            } else {
                for (int32_t t = 0; t < j->kernel; t++, w += QUAD_BYTES)
                    EACH (p, pixels) {
                        const uint32_t at = first + p * j->stride + t * j->dilation;
                        if (at < width)
                            zip_column(rows, c + at * pitch, column);
                        else
                            EACH (v, 4) column[v] = padding;
                        add_tap(acc[p], column, w);
                    }
            }
        } while ((r += DOT_DEPTH) < row_count);

        const size_t n = MIN(VEC_BYTES, channels - c);
        EACH (p, pixels) {
            EACH (v, 4) acc[p][v] = rescale(acc[p][v], vf_load(scales + v * VEC_BYTES), &l);
            vb_store_n(out + p * out_pitch + c, narrow(acc[p], 4, &l), n);
        }
    }
}

#include "drivers/cpu/kernels/depthwise_row.h"

INLINE void column_at(const row_job *j, const char *const rows[], int32_t x, size_t c, vi padding,
                      vi column[4]) {
    if (__builtin_expect((uint32_t)x < (uint32_t)j->width, 1))
        zip_column(rows, (ptrdiff_t)(c + x * j->in_pitch), column);
    else
        EACH (v, 4) column[v] = padding;
}

/* The common filter, three wide and one group of rows high, where there are registers to hold it
 * and a window of three columns. It slides one block of channels along the whole row, so that each
 * column is zipped once and no weight is loaded twice.
 *
 * A filter of three rows that is split in two has a second group. One row on, that meets the same
 * window. */
INLINE void slide(const row_job *job, const char *w, size_t c, const int stride, const bool split) {
    const row_job j = *job;
    const vi padding = (vi)vb_splat(j.in_zero);
    const vector_limits l = splat_limits(j.limits);
    const size_t n = MIN(VEC_BYTES, j.channels - c);
    const char *rows[DOT_DEPTH];
    vi weights[3][4], rest[3][4], window[3][4];
    EACH (i, DOT_DEPTH) rows[i] = j.rows[i];
    EACH (t, 3)
        EACH (v, 4) weights[t][v] = (vi)vf_load_once(w + (2 + t) * QUAD_BYTES + v * VEC_BYTES);
    EACH (t, 3 * split)
        EACH (v, 4) rest[t][v] = (vi)((vu)vi_load(w + (5 + t) * QUAD_BYTES + v * VEC_BYTES) << 8);
    EACH (t, 3 - stride) column_at(&j, rows, t - j.left, c, padding, window[t]);
    char *out = j.out + c;
    for (int32_t x = -j.left, end = x + j.out_width * stride; x < end;
         x += stride, out += j.out_pitch) {
        vi acc[4];
        EACH (t, stride)
            column_at(&j, rows, x + 3 - stride + t, c, padding, window[3 - stride + t]);
        EACH (v, 4) {
            acc[v] = vi_load(w + v * VEC_BYTES);
            EACH (t, 3) acc[v] = vi_dot(acc[v], window[t][v], weights[t][v]);
            EACH (t, 3 * split) acc[v] = vi_dot(acc[v], window[t][v], rest[t][v]);
            acc[v] = rescale(acc[v], vf_load(w + QUAD_BYTES + v * VEC_BYTES), &l);
            EACH (t, 3 - stride) window[t][v] = window[t + stride][v];
        }
        vb_store_n(out, narrow(acc, 4, &l), n);
    }
}

static bool is_zero(const char *bytes, const char *end) {
    vi any = {0};
    for (; bytes < end; bytes += VEC_BYTES) any |= vi_load(bytes);
    int32_t bits = 0;
    EACH (i, LANES) bits |= any[i];
    return !bits;
}

/* Weights with a zero point are split, but in many blocks none is so large as to reach the
 * second group. */
static void slide_or_cut(const row_job *j) {
    const bool split = j->height == 3 && j->row_count == 2 * DOT_DEPTH;
    if ((!split && j->row_count > DOT_DEPTH) || j->kernel != 3 || j->dilation > 1 ||
        j->stride > 2 || DOT_DEPTH < 4 || ACCUMULATORS < 24) {
        depthwise(j);
        return;
    }
    const size_t block_bytes = (split ? 8 : 5) * QUAD_BYTES;
    const char *w = j->packed;
    for (size_t c = 0; c < j->channels; c += VEC_BYTES, w += block_bytes) {
        if (split && !is_zero(w + 5 * QUAD_BYTES, w + block_bytes))
            j->stride == 1 ? slide(j, w, c, 1, true) : slide(j, w, c, 2, true);
        else
            j->stride == 1 ? slide(j, w, c, 1, false) : slide(j, w, c, 2, false);
    }
}

/* What row `slot` of the split filter holds of a weight. */
static int32_t weight_part(const depthwise_filter *f, size_t slot, size_t column, size_t channel) {
    const uint8_t byte =
        ((const uint8_t *)
             f->weights)[(slot % f->height * f->width + column) * f->channels + channel];
    int32_t rest = (int8_t)(byte ^ f->flip) - f->zero;
    if (DOT_DEPTH == 2) return rest;
    for (size_t earlier = slot / f->height; earlier; earlier--)
        rest -= (int32_t)clamp_i64(rest, INT8_MIN, INT8_MAX);
    return (int32_t)clamp_i64(rest, INT8_MIN, INT8_MAX);
}

static void pack(const depthwise_filter *f, char *packed) {
    const size_t slots = (size_t)f->height * f->parts;
    const size_t block_bytes = (2 + div_up(slots, DOT_DEPTH) * f->width) * QUAD_BYTES;
    memset(packed, 0, div_up(f->channels, VEC_BYTES) * block_bytes);
    for (size_t c = 0; c < f->channels; c++) {
        char *lane = packed + c / VEC_BYTES * block_bytes + c % 16 / 4 * VEC_BYTES +
                     c % VEC_BYTES / 16 * 16 + c % 4 * 4;
        uint32_t bias = ((const uint32_t *)f->bias)[c];
        for (size_t slot = 0; slot < slots; slot++)
            for (size_t column = 0; column < f->width; column++) {
                const int16_t weight = (int16_t)weight_part(f, slot, column, c);
                char *at = lane + (2 + slot / DOT_DEPTH * f->width + column) * QUAD_BYTES;
                memcpy(at + slot % DOT_DEPTH * (4 / DOT_DEPTH), &weight, 4 / DOT_DEPTH);
                bias -= (uint32_t)(weight * (f->in_zero - DOT_CENTRE));
            }
        memcpy(lane, &bias, 4);
        memcpy(lane + QUAD_BYTES, &f->scales[c], 4);
    }
}

FAMILY(depthwise_q8) {
    k->pack_depthwise_q8 = pack;
    k->depthwise_q8 = slide_or_cut;
}
