/* The transforms of winograd_line.h. They interpolate at 0, +-1, +-2, +-1/2 and infinity. */
#include "drivers/cpu/kernels/winograd_line.h"

#include <math.h>

#include "drivers/cpu/kernels/vec/vec.h"

INLINE vf mul_add(vf a, float b, vf c) { return vf_fma(a, vf_splat(b), c); }

/* A plane is the filter's polynomial at a point, over that point's distances from the others. */
static void weights(const line_weights_job *job) {
    static const float points[] = {1, 2, 0.5f}, factors[] = {-2.0f / 9, 1.0f / 90, 32.0f / 45};
    const line_weights_job j = *job;
    const line_form f = j.form;
    const size_t plane = f.groups * j.tap_bytes;
    for (uint32_t group = 0; group < f.groups; group++) {
        const uint32_t first = group * f.results;
        const uint32_t count = group + 1 < f.groups ? f.results : f.taps - first;
        for (size_t at = 0; at < j.tap_bytes; at += VEC_BYTES) {
            char *to = j.planes + group * j.tap_bytes + at;
            vf g[5];
            EACH (i, 5)
                g[i] = (uint32_t)i < count ? vf_load(j.panel + (first + i) * j.tap_bytes + at)
                                           : (vf){0};
            vf_store(to, g[0]);
            EACH (i, 3) {
                const float square = points[i] * points[i];
                const vf even = mul_add(mul_add(g[4], square, g[2]), square, g[0]);
                const vf odd = mul_add(g[3], square, g[1]) * points[i];
                vf_store(to + (2 * i + 1) * plane, (even + odd) * factors[i]);
                vf_store(to + (2 * i + 2) * plane, (even - odd) * factors[i]);
            }
            if (f.planes == LINE_POINTS) vf_store(to + 7 * plane, f.results == 4 ? g[4] : g[2]);
        }
    }
}

INLINE void load_positions(const line_job *j, size_t at, vf d[LINE_POINTS], const bool whole) {
    const char *from = j->pixels + at;
    EACH (i, LINE_POINTS) {
        const bool inside = whole || ((uint32_t)i >= j->first && (uint32_t)i < j->end);
        d[i] = inside ? vf_load_once(from) : (vf){0};
        from = advance(from, j->step);
    }
}

INLINE void find_energy(const line_job *j, const bool whole) {
    const size_t bytes = j->channels * sizeof(float);
    enum { SUMS = MAX((int)LINE_POINTS, (int)LANES) };
    vf sums[SUMS] = {0};
    for (size_t at = 0; at < bytes; at += VEC_BYTES) {
        const vb real = vb_first(MIN(VEC_BYTES, bytes - at));
        const vf gain = vf_load((const char *)j->gains + at);
        const char *from = j->pixels + at;
        EACH (i, LINE_POINTS) {
            const bool inside = whole || ((uint32_t)i >= j->first && (uint32_t)i < j->end);
            const vf x = inside ? (vf)(vb_load(from) & real) : (vf){0};
            sums[i] = vf_fma(x * x, gain, sums[i]);
            from = advance(from, j->step);
        }
    }
    float each[SUMS];
    EACH (i, SUMS / LANES) vf_store(each + i * LANES, vf_sum_each(sums + i * LANES));
    line_energy energy = {0, INFINITY};
    for (uint32_t i = whole ? 0 : j->first; i < (whole ? LINE_POINTS : j->end); i++) {
        energy.total += each[i];
        energy.least = MIN(energy.least, each[i]);
    }
    *j->energy = energy;
}

INLINE void transform_input(const line_job j, const bool whole) {
    find_energy(&j, whole);
    for (size_t at = 0; at < j.channels * sizeof(float); at += VEC_BYTES) {
        vf d[LINE_POINTS], v[LINE_POINTS];
        load_positions(&j, at, d, whole);
        const vf even[] = {mul_add(d[4], -4.25f, d[2] + d[6]),
                           mul_add(d[4], -1.25f, mul_add(d[2], 0.25f, d[6])),
                           mul_add(d[4], -5, mul_add(d[2], 4, d[6]))};
        const vf middle = d[3] * -2.5f;
        const vf odd[] = {mul_add(d[3], -4.25f, d[1] + d[5]),
                          mul_add(d[5], 2, mul_add(d[1], 0.5f, middle)),
                          mul_add(d[5], 0.5f, mul_add(d[1], 2, middle))};
        v[0] = mul_add(d[4] - d[2], 5.25f, d[0] - d[6]);
        v[7] = mul_add(d[3] - d[5], 5.25f, d[7] - d[1]);
        EACH (i, 3) {
            v[2 * i + 1] = even[i] + odd[i];
            v[2 * i + 2] = even[i] - odd[i];
        }
        char *to = j.planes + at;
        EACH (i, LINE_POINTS) {
            vf_store(to, v[i]);
            to = advance(to, (ptrdiff_t)j.plane);
        }
    }
}

static void input(const line_job *job) {
    if (!job->first && job->end == LINE_POINTS)
        transform_input(*job, true);
    else
        transform_input(*job, false);
}

INLINE void transform_output(const line_job j, const int results) {
    const vf lo = vf_splat(j.limits.lo), hi = vf_splat(j.limits.hi);
    for (size_t c = 0; c < j.channels; c += LANES) {
        const size_t at = c * sizeof(float), n = MIN(LANES, j.channels - c);
        const char *from = j.planes + at;
        vf p[LINE_POINTS], y[6];
        EACH (i, LINE_POINTS) {
            p[i] = i < 7 || j.form.planes == LINE_POINTS ? vf_load_once(from) : (vf){0};
            from = advance(from, (ptrdiff_t)j.plane);
        }
        vf sides[2][3];
        EACH (i, 3) {
            sides[0][i] = p[2 * i + 1] + p[2 * i + 2];
            sides[1][i] = p[2 * i + 1] - p[2 * i + 2];
        }
        EACH (i, results) {
            const vf *side = sides[i % 2];
            const float power = (float)(1 << i);
            y[i] = mul_add(side[1], power, mul_add(side[2], 1 / power, side[0]));
        }
        y[0] += p[0];
        y[results - 1] += p[7];
        const vf bias = vf_load(j.bias + c);
        EACH (i, results) {
            if ((uint32_t)i >= j.end) break;
            vf v = y[i] + bias;
            if (j.residual) v += vf_load_n(j.residual + i * j.step + at, n);
            vf_store_n(j.pixels + i * j.step + at, vf_clamp(v, lo, hi), n);
        }
    }
}

static void output(const line_job *job) {
    if (job->form.results == 4)
        transform_output(*job, 4);
    else
        transform_output(*job, 6);
}

FAMILY(winograd_line) {
    k->line_weights = weights;
    k->line_input = input;
    k->line_output = output;
}
