/* The end of a tile of a float matrix product: adds the residual, clamps and stores. */
#include "drivers/cpu/kernels/vec/vec.h"

INLINE void store_tile(const gemm_job *j, size_t top, vf acc[][4], const int rows, const int vecs) {
    const size_t last = j->columns - (vecs - 1) * LANES, pitch = j->c_pitch;
    if (j->residual) {
        const char *from = j->residual + top * j->residual_pitch;
        EACH (r, rows) {
            EACH (v, vecs)
                acc[r][v] += v < vecs - 1 ? vf_load(from + v * VEC_BYTES)
                                          : vf_load_n(from + v * VEC_BYTES, last);
            from += j->residual_pitch;
        }
    }
    const vf lo = vf_splat(j->limits.lo), hi = vf_splat(j->limits.hi);
    char *c = j->c + top * pitch;
    EACH (r, rows) {
        EACH (v, vecs - 1) vf_store(c + v * VEC_BYTES, vf_clamp(acc[r][v], lo, hi));
        vf_store_n(c + (vecs - 1) * VEC_BYTES, vf_clamp(acc[r][vecs - 1], lo, hi), last);
        c += pitch;
    }
}
