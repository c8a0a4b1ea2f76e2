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

/* Narrow rows that follow each other in memory are one run of bytes, which fills whole vectors. */
INLINE void store_run(const gemm_job *j, size_t top, vi acc[][4], const vector_limits *l,
                      const int rows, const int vecs) {
    const int count = rows * vecs;
    const char *residual = j->residual;
    char *c = j->c;
    EACH (i, (count + 3) / 4) {
        const int n = MIN(4, count - 4 * i);
        const size_t at = (top * vecs + 4 * i) * LANES;
        vi four[4];
        EACH (v, n) four[v] = acc[(4 * i + v) / vecs][(4 * i + v) % vecs];
        vb y = vb_straighten(narrow(four, n, l));
        if (residual) y = add_quantised(y, vb_load_n(residual + at, n * LANES), &j->sum);
        vb_store_n(c + at, y, n * LANES);
    }
}

/* From sums that have their bias. */
INLINE void requantise_tile(const gemm_job *j, size_t top, vi acc[][4], const int rows,
                            const int vecs) {
    if (j->row_terms)
        EACH (r, rows)
            EACH (v, vecs) acc[r][v] = vi_add(acc[r][v], vi_splat(j->row_terms[top + r]));
    const vector_limits l = splat_limits(j->limits);
    EACH (r, rows)
        EACH (v, vecs) acc[r][v] = rescale(acc[r][v], vf_load(j->scales + v * LANES), &l);
    const size_t width = (size_t)vecs * LANES;
    if (vecs < 4 && j->columns == width && j->c_pitch == width &&
        (!j->residual || j->residual_pitch == width))
        store_run(j, top, acc, &l, rows, vecs);
    else
        store_rows(j, top, acc, &l, rows, vecs);
}
