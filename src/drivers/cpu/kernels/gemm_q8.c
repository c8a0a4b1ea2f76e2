/* The quantised matrix product. A step takes four bytes of each row, in one dot
 * product or in two. */
#include "drivers/cpu/kernels/store_q8.h"

/* Panels of three vectors would not divide a vector of bytes, and with AVX2 would leave no register
 * for a product. */
enum { MAX_ROWS = 8, MAX_VECS = PANEL_VECS & ~1, PARTS = 4 / DOT_DEPTH };

#ifdef BY_LANE
#include "drivers/cpu/kernels/arm/by_lane_q8.h"
#else
typedef vi accumulator;
enum { STEP_BYTES = 4 * PARTS };

/* With two parts a lane's bytes are stored as w0 w2 w1 w3, so that a shift widens either pair. */
INLINE vi part_of(vi weights, const int part) {
    if (PARTS == 1) return weights;
    return (vi)((vh)(part ? (vu)weights : (vu)weights << 8) >> 8);
}

INLINE const char *take_step(vi acc[][4], const char *const a[], ptrdiff_t k, const char *w,
                             const int rows, const int vecs) {
    EACH (part, PARTS) {
        vi weights[4];
        /* Load again: there is no register to keep them in. */
        if (part && rows > 1) __asm__("" : "+r"(w));
        EACH (v, vecs) weights[v] = part_of(vi_load(w + v * VEC_BYTES), part);
        EACH (r, rows) {
            const vi x = vi_splat_at(a[r] + k + 4 * part);
            EACH (v, vecs) acc[r][v] = vi_dot(acc[r][v], x, weights[v]);
        }
    }
    return w + vecs * VEC_BYTES;
}

#include "drivers/cpu/kernels/by_broadcast.h"
#endif

INLINE void tile(const gemm_job *j, size_t top, lookahead ahead, const int rows, const int vecs) {
    const char *a[MAX_ROWS];
    vi acc[MAX_ROWS][4];
    EACH (r, rows) a[r] = j->a[top + r];
    EACH (r, rows)
        EACH (v, vecs) acc[r][v] = vi_load((const int32_t *)j->bias + v * LANES);

    multiply_rows(acc, a, j, ahead, rows, vecs);
    requantise_tile(j, top, acc, rows, vecs);
}

#include "drivers/cpu/kernels/gemm_rows.h"

#ifndef BY_LANE
static void finish_panel(char *panel, size_t steps, size_t vecs, uint8_t flip, int32_t *sums) {
    const vi ones = vi_splat(PARTS == 1 ? 0x01010101 : 0x00010001);
    for (size_t step = 0; step < steps; step++)
        for (size_t v = 0; v < vecs; v++, panel += VEC_BYTES) {
            vu w = (vu)(vb_load(panel) ^ flip);
            if (PARTS == 2) w = (w & 0xff0000ff) | (w >> 8 & 0xff00) | (w << 8 & 0xff0000);
            vi_store(panel, (vi)w);
            vi sum = vi_load(sums + v * LANES);
            EACH (part, PARTS) sum = vi_dot(sum, ones, part_of((vi)w, part));
            vi_store(sums + v * LANES, sum);
        }
}
#endif

/* LANES rows at a time, so that the sums across lanes are shared among them. */
static void row_terms(const gemm_job *j, size_t bytes, int32_t factor, int32_t *terms) {
    const size_t whole = (bytes - 1) / VEC_BYTES * VEC_BYTES;
    const vb tail = vb_first(bytes - whole);
    for (size_t top = 0; top < j->rows; top += LANES) {
        vi sums[LANES] = {0};
        for (size_t t = 0; t < j->tap_count; t++) {
            const char *a[LANES];
            EACH (r, LANES) a[r] = j->a[MIN(top + r, j->rows - 1)] + j->a_offset + j->taps[t];
            for (size_t i = 0; i < whole; i += VEC_BYTES)
                EACH (r, LANES) sums[r] += vi_byte_sums(vb_load(a[r] + i));
            EACH (r, LANES) sums[r] += vi_byte_sums(vb_load(a[r] + whole) & tail);
        }
        EACH (round, __builtin_ctz(LANES))
            EACH (r, LANES >> (round + 1)) {
                vf halves[2];
                vf_zip_whole((vf)sums[r], (vf)sums[r + (LANES >> (round + 1))], halves);
                sums[r] = vi_add((vi)halves[0], (vi)halves[1]);
            }
        vf_store_n(terms + top, (vf)((vu)sums[0] * (uint32_t)factor), MIN(LANES, j->rows - top));
    }
}

#ifndef BY_LANE
static uint64_t spin(size_t rounds) {
    volatile int32_t unknown = 0;
    const vi x = vi_splat(unknown);
    vi acc[ACCUMULATORS];
    EACH (i, ACCUMULATORS) acc[i] = vi_splat(unknown);
    for (size_t round = 0; round < rounds; round++)
        EACH (i, ACCUMULATORS) acc[i] = vi_dot(acc[i], PARTS == 1 ? x : acc[i], x);
    EACH (i, ACCUMULATORS) unknown = acc[i][0] ^ acc[i][LANES - 1];
    return (uint64_t)rounds * ACCUMULATORS * LANES * DOT_DEPTH;
}
#endif

static void widen_q4(const gemm_job *j, char *wider) {
    const size_t half = j->tap_count * j->depth * div_up(j->columns, LANES) * VEC_BYTES;
    for (size_t at = 0; at < half; at += VEC_BYTES) {
        const vu both = (vu)vb_load(j->panel + at);
        EACH (i, 2) vb_store(wider + i * half + at, (((vb)(both >> 4 * i) & 0xf) ^ 8) - 8);
    }
}

FAMILY(gemm_q8) {
    k->dot_depth = DOT_DEPTH;
    k->panel_vecs[1] = MAX_VECS;
    k->centre = DOT_CENTRE;
    k->product[FORMAT_Q8].multiply = gemm;
    k->product[FORMAT_Q4].widen = widen_q4;
    k->finish_panel_q8 = finish_panel;
    k->row_terms = row_terms;
    k->spin_q8 = spin;
}
