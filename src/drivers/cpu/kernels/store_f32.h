/* The end of a tile of a float matrix product: takes in the residual, clamps and stores. */
#include "drivers/cpu/kernels/vec/vec.h"

INLINE void take_residual(const gemm_job *j, size_t top, vf acc[][4], const bool gates,
                          const int rows, const int vecs) {
    const size_t last = j->columns - (vecs - 1) * LANES;
    const char *from = j->residual + top * j->residual_pitch;
    EACH (r, rows) {
        EACH (v, vecs) {
            const char *at = from + v * VEC_BYTES;
            const vf other = v < vecs - 1 ? vf_load(at) : vf_load_n(at, last);
            acc[r][v] = gates ? acc[r][v] * other : acc[r][v] + other;
        }
        from += j->residual_pitch;
    }
}

INLINE void store_tile(const gemm_job *j, size_t top, vf acc[][4], const int rows, const int vecs) {
    const size_t last = j->columns - (vecs - 1) * LANES, pitch = j->c_pitch;
    if (j->residual && j->gates)
        take_residual(j, top, acc, true, rows, vecs);
    else if (j->residual)
        take_residual(j, top, acc, false, rows, vecs);
    const vf lo = vf_splat(j->limits.lo), hi = vf_splat(j->limits.hi);
    char *c = j->c + top * pitch;
    EACH (r, rows) {
        EACH (v, vecs - 1) vf_store(c + v * VEC_BYTES, vf_clamp(acc[r][v], lo, hi));
        vf_store_n(c + (vecs - 1) * VEC_BYTES, vf_clamp(acc[r][vecs - 1], lo, hi), last);
        c += pitch;
    }
}
