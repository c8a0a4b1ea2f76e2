/* The matrix product between the integer Winograd transforms. A step takes two int16_t
 * of each row. */
#include "drivers/cpu/kernels/vec/vec.h"

typedef vi accumulator;
enum { MAX_ROWS = 8, MAX_VECS = PANEL_VECS & ~1, STEP_BYTES = 2 * sizeof(int16_t) };

INLINE const char *take_step(vi acc[][4], const char *const a[], ptrdiff_t k, const char *w,
                             const int rows, const int vecs) {
    vi weights[4];
    EACH (v, vecs) weights[v] = (vi)vf_load_once(w + v * VEC_BYTES);
    EACH (r, rows) {
        const vi x = vi_splat_at(a[r] + k);
        EACH (v, vecs) acc[r][v] = vi_dot_shorts(acc[r][v], x, weights[v]);
    }
    return w + vecs * VEC_BYTES;
}

#include "drivers/cpu/kernels/by_broadcast.h"

INLINE void tile(const gemm_job *j, size_t top, lookahead ahead, const int rows, const int vecs) {
    const char *a[MAX_ROWS];
    vi acc[MAX_ROWS][4];
    EACH (r, rows) a[r] = j->a[top + r];
    EACH (r, rows)
        EACH (v, vecs) acc[r][v] = (vi){0};

    multiply_rows(acc, a, j, ahead, rows, vecs);

    const size_t pitch = j->c_pitch;
    char *c = j->c + top * pitch;
    EACH (r, rows)
        EACH (v, vecs) vi_store(c + r * pitch + v * VEC_BYTES, acc[r][v]);
}

#include "drivers/cpu/kernels/gemm_rows.h"

FAMILY(gemm_i16) { k->gemm_i16 = gemm; }
