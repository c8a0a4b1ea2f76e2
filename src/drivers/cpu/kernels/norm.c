/* Layer and RMS norms, and rotary embedding. */
#include <math.h>

#include "drivers/cpu/kernels/transformer.h"
#include "drivers/cpu/kernels/vec/vec.h"

INLINE float sum_of_lanes(vf v) {
    EACH (round, __builtin_ctz(LANES)) {
        vf halves[2];
        vf_zip_whole(v, v, halves);
        v = halves[0] + halves[1];
    }
    return v[0];
}

INLINE vf add_term(vf sum, vf x, const bool squared) {
    return squared ? vf_fma(x, x, sum) : sum + x;
}

/* The mean of x less `centre`, or of its square. A long row is summed in blocks. */
INLINE float mean_of(const float *x, size_t width, float centre, const bool squared) {
    enum { SUMS = 4, STRIDE = SUMS * LANES, BLOCK = 64 * STRIDE };
    vf total = {0};
    size_t i = 0;
    while (i + STRIDE <= width) {
        vf sums[SUMS] = {0};
        for (const size_t end = MIN(i + BLOCK, width); i + STRIDE <= end; i += STRIDE)
            EACH (v, SUMS)
                sums[v] = add_term(sums[v], vf_load(x + i + v * LANES) - centre, squared);
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; i < width; i += LANES) {
        const size_t n = MIN(LANES, width - i);
        const vb inside = (vb)(vf_load_n(x + i, n) - centre) & vb_first(n * sizeof(float));
        total = add_term(total, (vf)inside, squared);
    }
    return sum_of_lanes(total) / (float)width;
}

INLINE void scale_lanes(const norm_job *j, const float *x, float *y, size_t at, size_t n,
                        float mean, float scale) {
    vf v = (vf_load_n(x + at, n) - mean) * scale;
    if (j->gain) v *= vf_load_n(j->gain + at, n);
    if (j->bias) v += vf_load_n(j->bias + at, n);
    vf_store_n(y + at, v, n);
}

/* A few rows go through each stage together, as each stage of one row waits for the last. */
static void norm(const norm_job *job) {
    enum { AT_ONCE = 4 };
    const norm_job j = *job;
    for (size_t top = 0; top < j.rows; top += AT_ONCE) {
        const size_t count = MIN(AT_ONCE, j.rows - top);
        const float *x[AT_ONCE];
        float mean[AT_ONCE], scale[AT_ONCE];
        for (size_t r = 0; r < count; r++) {
            x[r] = (const float *)(j.x + (ptrdiff_t)(top + r) * j.x_pitch);
            mean[r] = j.centred ? mean_of(x[r], j.width, 0, false) : 0;
        }
        for (size_t r = 0; r < count; r++)
            scale[r] = 1 / vf_sqrt(vf_splat(mean_of(x[r], j.width, mean[r], true) + j.epsilon))[0];
        for (size_t r = 0; r < count; r++) {
            float *y = j.y + (top + r) * j.width;
            size_t at = 0;
            for (; at + LANES <= j.width; at += LANES)
                scale_lanes(&j, x[r], y, at, LANES, mean[r], scale[r]);
            if (at < j.width) scale_lanes(&j, x[r], y, at, j.width - at, mean[r], scale[r]);
        }
    }
}

INLINE void rotate_lanes(const rotation_job *j, float *y, const float *x, const float *cosines,
                         size_t n) {
    const float *sines = (const float *)(j->sines + ((const char *)cosines - j->rows.data[2]));
    const vf low = vf_load_n(x, n), high = vf_load_n(x + j->half, n);
    vf_store_n(y, low * vf_load_n(cosines, n) - high * vf_load_n(sines, n), n);
    cosines += j->second_angles;
    sines += j->second_angles;
    vf_store_n(y + j->half, high * vf_load_n(cosines, n) + low * vf_load_n(sines, n), n);
}

static void rotate(const rotation_job *job) {
    const rotation_job j = *job;
    for (ptrdiff_t outer = 0; outer < (ptrdiff_t)j.rows.rows; outer++)
        for (ptrdiff_t inner = 0; inner < (ptrdiff_t)j.rows.count; inner++) {
            float *row[3];
            EACH (i, 3)
                row[i] =
                    (float *)(j.rows.data[i] + outer * j.rows.pitch[i] + inner * j.rows.step[i]);
            size_t at = 0;
            for (; at + LANES <= j.half; at += LANES)
                rotate_lanes(&j, row[0] + at, row[1] + at, row[2] + at, LANES);
            if (at < j.half) rotate_lanes(&j, row[0] + at, row[1] + at, row[2] + at, j.half - at);
        }
}

FAMILY(norm) {
    k->norm = norm;
    k->rotate = rotate;
}
