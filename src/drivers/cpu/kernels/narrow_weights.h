/* The product of floats and weights that stay narrow. It widens them in registers, which suits a
 * few rows, or a whole panel for the float kernel. The including file defines MAX_ROWS, the PARTS
 * that a step has, HAS_BLOCKS, HAS_SCALES and part_of(step, part, v, vecs) which gives one weight
 * of each column of vector v, as it is stored. */
#include "drivers/cpu/kernels/store_f32.h"

enum { MAX_VECS = PANEL_VECS };

typedef struct {
    const char *steps;
    size_t step_count;
    vf scale[4], zero[4];
} weight_block;

/* Without blocks, each run is one. */
INLINE weight_block start_block(const gemm_job *j, const char *w, const int vecs) {
    weight_block b = {w, j->depth};
    if (!HAS_BLOCKS) return b;
    EACH (v, vecs) {
        b.scale[v] = vf_load(w + v * VEC_BYTES);
        b.zero[v] = vf_splat(j->zero_point);
        if (j->has_zero_points) b.zero[v] += vf_load(w + (vecs + v) * VEC_BYTES);
    }
    b.steps += (1 + j->has_zero_points) * vecs * VEC_BYTES;
    b.step_count = j->block_steps;
    return b;
}

INLINE vf weights_at(const weight_block *b, const char *w, const int part, const int v,
                     const int vecs) {
    const vf stored = part_of(w, part, v, vecs);
    return HAS_BLOCKS ? (stored - b->zero[v]) * b->scale[v] : stored;
}

INLINE void tile(const gemm_job *j, size_t top, const char *ahead, size_t ahead_step,
                 const int rows, const int vecs) {
    const char *a[MAX_ROWS];
    vf acc[MAX_ROWS][4];
    EACH (r, rows) {
        a[r] = j->a[top + r];
        EACH (v, vecs)
            acc[r][v] = HAS_SCALES ? (vf){0} : vf_load((const float *)j->bias + v * LANES);
    }
    const char *w = j->panel;
    for (size_t t = 0; t < j->tap_count; t++) {
        ptrdiff_t k = j->a_offset + j->taps[t];
        for (const char *end = w + j->depth * vecs * VEC_BYTES; w != end;) {
            const weight_block b = start_block(j, w, vecs);
            w = b.steps;
            for (size_t left = b.step_count; left;
                 left--, k += PARTS * sizeof(float), w += vecs * VEC_BYTES) {
                if (rows > 1) ahead = prefetch(ahead, ahead_step, vecs);
                EACH (part, PARTS) {
                    vf weights[4];
                    if (rows > 1)
                        __asm__(""
                                : "+r"(w)); /* load again: there is no register to keep them in */
                    EACH (v, vecs) weights[v] = weights_at(&b, w, part, v, vecs);
                    EACH (r, rows) {
                        const vf x = vf_splat(((const float *)(a[r] + k))[part]);
                        EACH (v, vecs) acc[r][v] = vf_fma(x, weights[v], acc[r][v]);
                    }
                }
            }
        }
    }
    if (HAS_SCALES)
        EACH (r, rows)
            EACH (v, vecs)
                acc[r][v] = vf_fma(acc[r][v], vf_load(j->scales + v * LANES),
                                   vf_load((const float *)j->bias + v * LANES));
    store_tile(j, top, acc, rows, vecs);
}

#include "drivers/cpu/kernels/gemm_rows.h"

INLINE void widen_vectors(const gemm_job *job, char *wider, const int vecs) {
    const gemm_job j = *job;
    vf scales[4];
    EACH (v, vecs) scales[v] = HAS_SCALES ? vf_load(j.scales + v * LANES) : (vf){0};
    const char *w = j.panel;
    for (const char *end = w + j.tap_count * j.depth * vecs * VEC_BYTES; w != end;) {
        const weight_block b = start_block(&j, w, vecs);
        w = b.steps;
        for (size_t left = b.step_count; left; left--, w += vecs * VEC_BYTES)
            EACH (part, PARTS)
                EACH (v, vecs) {
                    const vf weights = weights_at(&b, w, part, v, vecs);
                    vf_store(wider, HAS_SCALES ? weights * scales[v] : weights);
                    wider += VEC_BYTES;
                }
    }
}

static void widen(const gemm_job *job, char *wider) {
    EACH (i, MAX_VECS)
        if (div_up(job->columns, LANES) == (size_t)i + 1) widen_vectors(job, wider, i + 1);
}
