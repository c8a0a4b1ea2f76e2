/* Winograd's F(4, 3) in integers, at the points 0, +-1, +-2 and infinity. It is exact.
 *
 * Transformed inputs and weights fit int16_t. The transforms leave out their fractions, so they
 * give 576 times each sum, and that only modulo 2^32: see MAX_WINOGRAD_SUM. */
#include "drivers/cpu/kernels/vec/quantised.h"

enum { SIDE = 6, INVERSE_OF_9 = 0x38e38e39 };

INLINE void weights_1d(const vh g[3], vh u[SIDE]) {
    const vh near = -g[0] - g[2], far = g[0] + g[2] * 4;
    u[0] = g[0] * 6;
    u[5] = g[2] * 6;
    u[1] = near - g[1];
    u[2] = near + g[1];
    u[3] = far + g[1] * 2;
    u[4] = far - g[1] * 2;
}

INLINE void input_1d(const vh d[SIDE], vh v[SIDE]) {
    const vh near_even = d[4] - d[2] * 4, near_odd = d[3] - d[1] * 4;
    const vh far_even = d[4] - d[2], far_odd = d[3] - d[1];
    v[0] = far_even + (d[0] - d[2]) * 4;
    v[5] = d[5] - d[3] - far_odd * 4;
    v[1] = near_even + near_odd;
    v[2] = near_even - near_odd;
    v[3] = far_even + far_odd * 2;
    v[4] = far_even - far_odd * 2;
}

INLINE void output_1d(const vu p[SIDE], vu y[4]) {
    const vu near_even = (p[1] + p[2]) * 4, near_odd = (p[1] - p[2]) * 4;
    const vu far_even = p[3] + p[4], far_odd = p[3] - p[4];
    y[0] = p[0] + near_even + far_even;
    y[1] = near_odd + far_odd * 2;
    y[2] = near_even + far_even * 4;
    y[3] = near_odd + far_odd * 8 + p[5] * 4;
}

static void weights(const char *filter, size_t tap, size_t vecs, char *planes, size_t plane) {
    for (size_t at = 0; at < vecs * VEC_BYTES; at += VEC_BYTES) {
        vh half[3][SIDE], g[3], u[SIDE];
        EACH (y, 3) {
            EACH (x, 3) g[x] = (vh)vi_load(filter + (y * 3 + x) * tap + at);
            weights_1d(g, half[y]);
        }
        EACH (x, SIDE) {
            EACH (y, 3) g[y] = half[y][x];
            weights_1d(g, u);
            EACH (y, SIDE) vi_store(planes + (x * SIDE + y) * plane + at, (vi)u[y]);
        }
    }
}

static bool input(const winograd_job *job) {
    const winograd_job j = *job;
    const uint32_t rows = (1u << j.bottom) - (1u << j.top),
                   columns = (1u << j.right) - (1u << j.left);
    const vh zero = vh_splat(j.in_zero);
    for (size_t c = 0; c < j.channels; c += 2 * LANES) {
        vh half[SIDE][SIDE], d[SIDE], v[SIDE];
        EACH (y, SIDE) {
            const uint32_t inside = rows >> y & 1 ? columns : 0;
            const char *from = j.pixels + y * j.row_bytes + c;
            EACH (x, SIDE) {
                d[x] = inside >> x & 1 ? vh_from_bytes(vb_load(from)) - zero : (vh){0};
                from = advance(from, j.pitch);
            }
            input_1d(d, half[y]);
        }
        char *to = j.planes + c * sizeof(int16_t);
        EACH (x, SIDE) {
            EACH (y, SIDE) d[y] = half[y][x];
            input_1d(d, v);
            EACH (y, SIDE) {
                vi_store(to, (vi)v[y]);
                to = advance(to, j.plane);
            }
        }
    }
    return true;
}

static void output(const winograd_job *job) {
    const winograd_job j = *job;
    const vector_limits l = splat_limits(j.limits);
    const size_t vecs = div_up(j.channels, LANES);
    vi results[4][4][4];
    for (size_t v = 0; v < vecs; v++) {
        const vi bias = vi_load((const int32_t *)j.bias + v * LANES);
        const vf scales = vf_load(j.scales + v * LANES);
        const char *from = j.planes + v * VEC_BYTES;
        vu half[SIDE][4], p[SIDE], sums[4];
        EACH (x, SIDE) {
            EACH (y, SIDE) {
                p[y] = (vu)vf_load_once(from);
                from = advance(from, j.plane);
            }
            output_1d(p, half[x]);
        }
        EACH (y, 4) {
            EACH (x, SIDE) p[x] = half[x][y];
            output_1d(p, sums);
            EACH (x, 4)
                results[y][x][v] =
                    rescale(vi_add((vi)(sums[x] * INVERSE_OF_9) >> 6, bias), scales, &l);
        }
    }
    for (size_t y = 0; y < j.bottom; y++)
        for (size_t x = 0; x < j.right; x++) {
            const size_t at = y * j.row_bytes + x * j.pitch;
            vi pixel[4];
            EACH (v, 4) pixel[v] = results[y][x][MIN((size_t)v, vecs - 1)];
            vb bytes = vb_straighten(narrow(pixel, 4, &l));
            if (j.residual)
                bytes = add_quantised(bytes, vb_load_n(j.residual + at, j.channels), j.sum);
            vb_store_n(j.pixels + at, bytes, j.channels);
        }
}

FAMILY(winograd_q8) { k->winograd[WINOGRAD_Q8] = (winograd_kernels){weights, input, output}; }
