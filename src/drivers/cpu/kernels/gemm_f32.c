/* The float matrix product. */
#include "drivers/cpu/kernels/store_f32.h"

enum { MAX_ROWS = 8, MAX_VECS = PANEL_VECS };

#ifdef BY_LANE
#include "drivers/cpu/kernels/arm/by_lane_f32.h"
#else
typedef vf accumulator;
enum { STEP_BYTES = sizeof(float) };

INLINE const char *take_step(vf acc[][4], const char *const a[], ptrdiff_t k, const char *w,
                             const int rows, const int vecs) {
    vf weights[4];
    EACH (v, vecs) weights[v] = vf_load_once(w + v * VEC_BYTES);
    EACH (r, rows) {
        const vf x = vf_splat(*(const float *)(a[r] + k));
        EACH (v, vecs) acc[r][v] = vf_fma(x, weights[v], acc[r][v]);
    }
    return w + vecs * VEC_BYTES;
}

#include "drivers/cpu/kernels/by_broadcast.h"
#endif

INLINE void tile(const gemm_job *j, size_t top, lookahead ahead, const int rows, const int vecs) {
    const char *a[MAX_ROWS];
    vf acc[MAX_ROWS][4];
    EACH (r, rows) a[r] = j->a[top + r];
    EACH (r, rows)
        EACH (v, vecs) acc[r][v] = vf_load((const float *)j->bias + v * LANES);

    if (VEC_BYTES == 64 && j->residual)
        EACH (r, rows)
            EACH (v, vecs)
                __builtin_prefetch(j->residual + (top + r) * j->residual_pitch + v * VEC_BYTES);

    multiply_rows(acc, a, j, ahead, rows, vecs);

    store_tile(j, top, acc, rows, vecs);
}

#include "drivers/cpu/kernels/gemm_rows.h"

static uint64_t spin(size_t rounds) {
    volatile float unknown = 0;
    const vf x = vf_splat(unknown);
    vf acc[ACCUMULATORS];
    EACH (i, ACCUMULATORS) acc[i] = vf_splat(unknown);
    for (size_t round = 0; round < rounds; round++)
        EACH (i, ACCUMULATORS) acc[i] = vf_fma(acc[i], x, x);
    EACH (i, ACCUMULATORS) unknown = acc[i][0] + acc[i][LANES - 1];
    return (uint64_t)rounds * ACCUMULATORS * LANES;
}

FAMILY(gemm_f32) {
    k->lanes = LANES;
    k->panel_vecs[0] = MAX_VECS;
    k->product[FORMAT_F32].multiply = k->product[FORMAT_SPARSE_F32].multiply = gemm;
    k->spin_f32 = spin;
}
