/* The end of a tile of a quantised matrix product: narrows, adds the residual and stores. */
#include "drivers/cpu/kernels/vec/quantised.h"

INLINE void store_rows(const gemm_job *j, size_t top, vi acc[][4], const vector_limits *l,
                       const int rows, const int vecs) {
    const size_t columns = j->columns, pitch = j->c_pitch;
    vb y[8];
    EACH (r, rows) y[r] = vb_straighten(narrow(acc[r], vecs, l));
    if (j->residual)
        EACH (r, rows)
            y[r] = add_quantised(
                y[r], vb_load_n(j->residual + (top + r) * j->residual_pitch, columns), &j->sum);
    char *c = j->c + top * pitch;
    EACH (r, rows) vb_store_n(c + r * pitch, y[r], columns);
}
