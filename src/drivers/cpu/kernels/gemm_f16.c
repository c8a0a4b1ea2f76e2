/* The product of floats and weights that stay float16. They are widened in registers, or for many
 * rows a panel at a time, and the sums are those of the float product. */
#include "drivers/cpu/kernels/store_f32.h"

#define ACCUMULATORS (ACCUMULATORS - PANEL_VECS) /* a step has two rows of weights */

typedef vf accumulator;
enum { MAX_ROWS = 8, MAX_VECS = PANEL_VECS, PARTS = 2, STEP_BYTES = PARTS * sizeof(float) };

INLINE const char *take_step(vf acc[][4], const char *const a[], ptrdiff_t k, const char *w,
                             const int rows, const int vecs) {
    EACH (part, PARTS) {
        vf weights[4];
        EACH (v, vecs) weights[v] = vf_load_halves(w + (part * vecs + v) * VEC_BYTES / 2);
        EACH (r, rows) {
            const vf x = vf_splat(((const float *)(a[r] + k))[part]);
            EACH (v, vecs) acc[r][v] = vf_fma(x, weights[v], acc[r][v]);
        }
    }
    return w + vecs * VEC_BYTES;
}

#include "drivers/cpu/kernels/by_broadcast.h"

INLINE void tile(const gemm_job *j, size_t top, lookahead ahead, const int rows, const int vecs) {
    const char *a[MAX_ROWS];
    vf acc[MAX_ROWS][4];
    EACH (r, rows) a[r] = j->a[top + r];
    EACH (r, rows)
        EACH (v, vecs) acc[r][v] = vf_load((const float *)j->bias + v * LANES);
    multiply_rows(acc, a, j, ahead, rows, vecs);
    store_tile(j, top, acc, rows, vecs);
}

#include "drivers/cpu/kernels/gemm_rows.h"

static void widen(const gemm_job *job, char *wider) {
    const char *from = job->panel;
    const size_t bytes = job->tap_count * job->depth * div_up(job->columns, LANES) * VEC_BYTES;
    for (size_t at = 0; at < bytes; at += VEC_BYTES)
        EACH (part, PARTS)
            vf_store(wider + 2 * at + part * VEC_BYTES,
                     vf_load_halves(from + at + part * VEC_BYTES / 2));
}

static void finish_panel(char *panel, size_t steps, size_t vecs) {
    typedef uint16_t halves __attribute__((vector_size(VEC_BYTES / 2)));
    for (; steps; steps--, panel += vecs * VEC_BYTES) {
        vu pairs[MAX_VECS];
        for (size_t v = 0; v < vecs; v++) pairs[v] = (vu)vi_load(panel + v * VEC_BYTES);
        for (size_t v = 0; v < vecs; v++)
            EACH (part, PARTS) {
                const halves row = __builtin_convertvector(pairs[v] >> 16 * part, halves);
                memcpy(panel + (part * vecs + v) * sizeof row, &row, sizeof row);
            }
    }
}

FAMILY(gemm_f16) {
    k->product[FORMAT_F16] = (product_kernels){gemm, .widen = widen};
    k->finish_panel_f16 = finish_panel;
}
