/* The transforms of Winograd's F(m, 3), for m of 2 and 4. F(4, 3) interpolates at 0, +-1/sqrt 2,
 * +-sqrt 2 and infinity, which has a quarter of the error of the usual 0, +-1, +-2. Each transform
 * is applied along both axes. */
#include <math.h>

#include "drivers/cpu/kernels/vec/vec.h"

#define ROOT_2 1.41421356237f

INLINE vf mul_add(vf a, float b, vf c) { return vf_fma(a, vf_splat(b), c); }

INLINE void weights_1d(const vf g[3], vf u[6], const int m) {
    u[0] = g[0];
    u[m + 1] = g[2];
    if (m == 2) {
        u[1] = (g[0] + g[2] + g[1]) * 0.5f;
        u[2] = (g[0] + g[2] - g[1]) * 0.5f;
        return;
    }
    const vf near = mul_add(g[2], 0.5f, g[0]), far = mul_add(g[2], 2, g[0]);
    u[1] = mul_add(g[1], ROOT_2 / 2, near) * (-2.0f / 3);
    u[2] = mul_add(g[1], -ROOT_2 / 2, near) * (-2.0f / 3);
    u[3] = mul_add(g[1], ROOT_2, far) * (1.0f / 6);
    u[4] = mul_add(g[1], -ROOT_2, far) * (1.0f / 6);
}

INLINE void input_1d(const vf d[6], vf v[6], const int m) {
    if (m == 2) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
        return;
    }
    const vf near_even = mul_add(d[2], -2, d[4]), near_odd = mul_add(d[1], -2, d[3]);
    const vf far_even = mul_add(d[2], -0.5f, d[4]), far_odd = mul_add(d[1], -0.5f, d[3]);
    v[0] = mul_add(d[2], -2.5f, d[0] + d[4]);
    v[5] = mul_add(d[3], -2.5f, d[1] + d[5]);
    v[1] = mul_add(near_odd, ROOT_2 / 2, near_even);
    v[2] = mul_add(near_odd, -ROOT_2 / 2, near_even);
    v[3] = mul_add(far_odd, ROOT_2, far_even);
    v[4] = mul_add(far_odd, -ROOT_2, far_even);
}

INLINE void output_1d(const vf p[6], vf y[4], const int m) {
    const vf near_even = p[1] + p[2], near_odd = p[1] - p[2];
    if (m == 2) {
        y[0] = p[0] + near_even;
        y[1] = near_odd + p[3];
        return;
    }
    const vf far_even = p[3] + p[4], far_odd = p[3] - p[4];
    y[0] = p[0] + near_even + far_even;
    y[1] = mul_add(far_odd, ROOT_2, near_odd * (ROOT_2 / 2));
    y[2] = mul_add(far_even, 2, near_even * 0.5f);
    y[3] = mul_add(far_odd, 2 * ROOT_2, mul_add(near_odd, ROOT_2 / 4, p[5]));
}

INLINE void weights(const char *filter, size_t tap, size_t vecs, char *planes, size_t plane,
                    const int m) {
    for (size_t at = 0; at < vecs * VEC_BYTES; at += VEC_BYTES) {
        vf half[3][6], g[3], u[6];
        EACH (y, 3) {
            EACH (x, 3) g[x] = vf_load(filter + (y * 3 + x) * tap + at);
            weights_1d(g, half[y], m);
        }
        EACH (x, m + 2) {
            EACH (y, 3) g[y] = half[y][x];
            weights_1d(g, u, m);
            EACH (y, m + 2) vf_store(planes + (x * (m + 2) + y) * plane + at, u[y]);
        }
    }
}

/* The transforms mix all of a tile's pixels, so each output gets rounding errors of the size of the
 * largest, and any infinity or NaN. That is as good as a direct sum only if the output's own window
 * holds a pixel of a like size. Every window holds one of the tile's four middle pixels, so the
 * whole is compared with each of those, by their sums of squares, each channel weighted by its
 * gain. */
typedef struct {
    const char *middle[4];
    vf energy[5]; /* of those, and of the whole */
} survey;

INLINE survey start_survey(const winograd_job *j, const int m) {
    survey s = {0};
    EACH (i, 4) {
        const size_t y = clamp_i64(m / 2 + i / 2, j->top, j->bottom - 1);
        const size_t x = clamp_i64(m / 2 + i % 2, j->left, j->right - 1);
        s.middle[i] = j->pixels + y * j->row_bytes + x * j->pitch;
    }
    return s;
}

/* Takes in the vector of channels at byte `at`, whose squares over the whole tile are given. */
INLINE void extend_survey(survey *s, const winograd_job *j, size_t at, vf whole) {
    const vb real = vb_first(MIN(VEC_BYTES, j->channels * sizeof(float) - at));
    const vf gain = vf_load((const char *)j->gains + at);
    EACH (i, 4) {
        const vf x = (vf)(vb_load(s->middle[i] + at) & real);
        s->energy[i] = vf_fma(x * x, gain, s->energy[i]);
    }
    s->energy[4] = vf_fma((vf)((vb)whole & real), gain, s->energy[4]);
}

INLINE bool is_even(const survey *s) {
    vf margins[LANES];
    EACH (i, LANES) margins[i] = mul_add(s->energy[i % 4], MOST_ENERGY_RATIO, -s->energy[4]);
    const vf sums = vf_sum_each(margins);
    const vi good = (sums >= 0) & (sums < INFINITY);
    return good[0] & good[1] & good[2] & good[3];
}

INLINE bool input(const winograd_job *job, const int m) {
    const winograd_job j = *job;
    const uint32_t rows = (1u << j.bottom) - (1u << j.top),
                   columns = (1u << j.right) - (1u << j.left);
    survey s = start_survey(&j, m);
    for (size_t at = 0; at < j.channels * sizeof(float); at += VEC_BYTES) {
        vf half[6][6], d[6], v[6], squares = {0};
        EACH (y, m + 2) {
            const uint32_t inside = rows >> y & 1 ? columns : 0;
            const char *from = j.pixels + y * j.row_bytes + at;
            vf row_squares = {0};
            EACH (x, m + 2) {
                d[x] = inside >> x & 1 ? vf_load_once(from) : (vf){0};
                row_squares = vf_fma(d[x], d[x], row_squares);
                from = advance(from, j.pitch);
            }
            squares += row_squares;
            input_1d(d, half[y], m);
        }
        extend_survey(&s, &j, at, squares);
        char *to = j.planes + at;
        EACH (x, m + 2) {
            EACH (y, m + 2) d[y] = half[y][x];
            input_1d(d, v, m);
            EACH (y, m + 2) {
                vf_store(to, v[y]);
                to = advance(to, j.plane);
            }
        }
    }
    return is_even(&s);
}

INLINE void output(const winograd_job *job, const int m) {
    const winograd_job j = *job;
    const vf lo = vf_splat(j.limits.lo), hi = vf_splat(j.limits.hi);
    for (size_t c = 0; c < j.channels; c += LANES) {
        const size_t at = c * sizeof(float), n = MIN(LANES, j.channels - c);
        const char *from = j.planes + at;
        vf half[6][4], p[6], result[4];
        EACH (x, m + 2) {
            EACH (y, m + 2) {
                p[y] = vf_load_once(from);
                from = advance(from, j.plane);
            }
            output_1d(p, half[x], m);
        }
        EACH (y, m) {
            if ((uint32_t)y >= j.bottom) break;
            EACH (x, m + 2) p[x] = half[x][y];
            output_1d(p, result, m);
            EACH (x, m) {
                if ((uint32_t)x >= j.right) break;
                vf v = result[x] + vf_load((const float *)j.bias + c);
                if (j.residual) v += vf_load_n(j.residual + y * j.row_bytes + x * j.pitch + at, n);
                vf_store_n(j.pixels + y * j.row_bytes + x * j.pitch + at, vf_clamp(v, lo, hi), n);
            }
        }
    }
}

static void weights_2(const char *f, size_t tap, size_t vecs, char *to, size_t plane) {
    weights(f, tap, vecs, to, plane, 2);
}
static void weights_4(const char *f, size_t tap, size_t vecs, char *to, size_t plane) {
    weights(f, tap, vecs, to, plane, 4);
}
static bool input_2(const winograd_job *job) { return input(job, 2); }
static bool input_4(const winograd_job *job) { return input(job, 4); }
static void output_2(const winograd_job *job) { output(job, 2); }
static void output_4(const winograd_job *job) { output(job, 4); }

FAMILY(winograd) {
    k->winograd[WINOGRAD_2] = (winograd_kernels){weights_2, input_2, output_2};
    k->winograd[WINOGRAD_4] = (winograd_kernels){weights_4, input_4, output_4};
}
