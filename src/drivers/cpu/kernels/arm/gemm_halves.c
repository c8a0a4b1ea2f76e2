/* The product in float16 arithmetic, which multiplies twice as fast as float32. Its sums move into
 * floats every few steps, so the error does not grow with the depth.
 *
 * Prepared rows are halves, in groups of four: a vector holds one step of each row of a group. */
#include "drivers/cpu/kernels/store_f32.h"

enum { GROUP = 4, STEPS_IN_HALVES = 16 };

typedef float16x8_t halves;

INLINE size_t group_pitch(const gemm_job *j) { return j->tap_count * j->depth * VEC_BYTES; }

INLINE uint32x4_t load_steps(const char *x, size_t floats) {
    const vf low = vf_load_n(x, MIN(floats, LANES));
    const vf high = floats > LANES ? vf_load_n(x + VEC_BYTES, MIN(floats - LANES, LANES)) : (vf){0};
    return (uint32x4_t)vcvt_high_f16_f32(vcvt_f16_f32(F32(low)), F32(high));
}

static void prepare(const gemm_job *job, char *prepared) {
    const gemm_job j = *job;
    for (size_t top = 0; top < j.rows; top += GROUP)
        for (size_t t = 0; t < j.tap_count; t++, prepared += j.depth * VEC_BYTES) {
            const char *a[GROUP];
            EACH (r, GROUP) a[r] = j.a[MIN(top + r, j.rows - 1)] + j.a_offset + j.taps[t];
            for (size_t step = 0; step < j.depth; step += LANES) {
                uint32x4x4_t rows;
                EACH (r, GROUP) rows.val[r] = load_steps(a[r] + step * 8, 2 * (j.depth - step));
                vst4q_u32((uint32_t *)(prepared + step * VEC_BYTES), rows);
            }
        }
}

/* The intrinsic wants its lane as a literal, and lets the compiler spread lanes over registers. */
#define LANE(n) \
    case n: __asm__("fmla %0.8h, %1.8h, %2.h[" #n "]" : "+w"(sum) : "w"(weights), "x"(x)); break;

INLINE halves multiply_lane(halves sum, halves weights, halves x, const int lane) {
    switch (lane) {
        LANE(0) LANE(1) LANE(2) LANE(3) LANE(4) LANE(5) LANE(6) LANE(7) default : break;
    }
    return sum;
}

INLINE void take_step(halves sums[][2], const char *a, size_t pitch, const char *w, const int rows,
                      const int vecs) {
    halves x[2];
    EACH (g, (rows + GROUP - 1) / GROUP) x[g] = (halves)vb_load(a + g * pitch);
    EACH (part, 2)
        EACH (h, (vecs + 1) / 2) {
            const char *at = w + (part * vecs + 2 * h) * VEC_BYTES / 2;
            const halves weights = (halves)vb_load_n(at, 2 * h + 1 < vecs ? 16 : 8);
            EACH (r, rows)
                sums[r][h] = multiply_lane(sums[r][h], weights, x[r / GROUP], r % GROUP * 2 + part);
        }
}

/* For a row that float16 cannot hold, or whose sums it cannot. */
static void multiply_in_floats(const gemm_job *j, size_t row, vf sums[], size_t vecs) {
    const char *w = j->panel;
    memcpy(sums, j->bias, vecs * VEC_BYTES);
    for (size_t t = 0; t < j->tap_count; t++) {
        const float *x = (const float *)(j->a[row] + j->a_offset + j->taps[t]);
        for (size_t k = 0; k < 2 * j->depth; k++)
            for (size_t v = 0; v < vecs; v++, w += VEC_BYTES / 2)
                sums[v] = vf_fma(vf_splat(x[k]), vf_load_halves(w), sums[v]);
    }
}

INLINE void tile(const gemm_job *j, size_t top, const int rows, const int vecs) {
    const size_t pitch = group_pitch(j);
    const char *a = j->prepared + top / GROUP * pitch, *const end = a + pitch, *w = j->panel;
    vf totals[2 * GROUP][4];
    EACH (r, rows)
        EACH (v, vecs) totals[r][v] = vf_load((const float *)j->bias + v * LANES);
    while (a < end) {
        halves sums[2 * GROUP][2] = {0};
        const char *const stop = a + MIN(end - a, STEPS_IN_HALVES * VEC_BYTES);
        for (; a < stop; a += VEC_BYTES, w += vecs * VEC_BYTES)
            take_step(sums, a, pitch, w, rows, vecs);
        EACH (r, rows)
            EACH (v, vecs)
                totals[r][v] += (vf)(v % 2 ? vcvt_high_f32_f16(sums[r][v / 2])
                                           : vcvt_f32_f16(vget_low_f16(sums[r][v / 2])));
    }
    for (size_t r = 0; r < MIN((size_t)rows, j->rows - top); r++) {
        vf marks = {0};
        EACH (v, vecs) marks += totals[r][v] * 0;
        if (vi_any(marks != 0)) multiply_in_floats(j, top + r, totals[r], vecs);
        store_tile(j, top + r, totals + r, 1, vecs);
    }
}

INLINE void tiles(const gemm_job *j, const int vecs) {
    size_t top = 0;
    for (; top + GROUP < j->rows; top += 2 * GROUP) tile(j, top, 2 * GROUP, vecs);
    if (top + 1 < j->rows)
        tile(j, top, GROUP, vecs);
    else if (top < j->rows)
        tile(j, top, 1, vecs);
}

static void gemm(const gemm_job *job) {
    EACH (less, PANEL_VECS)
        if (div_up(job->columns, LANES) == (size_t)PANEL_VECS - less) tiles(job, PANEL_VECS - less);
}

FAMILY(gemm_halves) {
    k->product[FORMAT_HALVES] = k->product[FORMAT_ROUNDED_HALVES] =
        (product_kernels){gemm, .prepare = prepare};
}
