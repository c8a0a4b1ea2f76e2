/* The end of a dynamic product: from the sums of row r of a tile that starts at `top`, to its
 * results. */
#include "drivers/cpu/kernels/block_weights.h"
#include "drivers/cpu/kernels/dynamic_rows.h"

INLINE void store_row(const gemm_job *j, const row_tile *t, size_t top, size_t r, vf y[][4],
                      const int vecs) {
    EACH (v, vecs) {
        const vf bias = vf_load((const float *)j->bias + v * LANES);
        y[0][v] = vf_fma(y[0][v], vf_splat(t->steps[r]), bias);
    }
    store_tile(j, top + r, y, 1, vecs);
}

INLINE vf centre_term(const gemm_job *j, const row_tile *t, size_t r, const int v) {
    return vf_from_int(vi_splat(t->centres[r])) *
           vf_load((const float *)j->column_sums + v * LANES);
}

INLINE void add_outliers(const char *steps, const row_tile *t, size_t r, vi sums[],
                         const int vecs) {
    for (const outlier *o = t->outliers[r]; o != t->outliers[r + 1]; o++) {
        const char *step = steps + (size_t)(o->at / 4) * vecs * VEC_BYTES;
        EACH (v, vecs) {
            const vi weights = integer_in(load_signed(step + v * VEC_BYTES, 8), o->at % 4, 8);
            sums[v] = vi_add(sums[v], weights * o->number);
        }
    }
}

/* For one block of bytes, whose sums are integers to the end. */
INLINE void finish_integer_row(const gemm_job *j, const row_tile *t, size_t top, size_t r,
                               const vi integers[], const int vecs) {
    vi sums[MAX_VECS];
    EACH (v, vecs) sums[v] = integers[v];
    add_outliers(j->panel + numbers_bytes(&j->blocks) * vecs * LANES, t, r, sums, vecs);
    vf y[1][4];
    EACH (v, vecs) {
        vf sum = vf_from_int(sums[v]);
        if (j->blocks.zero_point_size)
            sum -= zero_points_of(&j->blocks, j->panel, v, vecs) * t->block_sums[r];
        y[0][v] = vf_fma(sum, scales_of(&j->blocks, j->panel, v), centre_term(j, t, r, v));
    }
    store_row(j, t, top, r, y, vecs);
}

INLINE void add_scaled_outlier(const gemm_job *j, outlier o, vf y[], const int bits,
                               const int vecs) {
    const block_layout *b = &j->blocks;
    const uint32_t parts = 32 / bits, at = o.at % b->depth;
    const char *start = j->panel + o.at / b->depth * block_bytes(b, bits) * vecs * LANES;
    const char *step = start + (numbers_bytes(b) + (size_t)at / parts * 4) * vecs * LANES;
    EACH (v, vecs) {
        const vf stored = number_in(load_signed(step + v * VEC_BYTES, bits), at % parts, bits);
        const vf weights = stored - zero_points_of(b, start, v, vecs);
        y[v] = vf_fma(weights, scales_of(b, start, v) * (float)o.number, y[v]);
    }
}

/* For any blocks, whose sums have been scaled and added to the term of the centre. */
INLINE void finish_scaled_row(const gemm_job *j, const row_tile *t, size_t top, size_t r, vf y[][4],
                              const int bits, const int vecs) {
    for (const outlier *o = t->outliers[r]; o != t->outliers[r + 1]; o++)
        add_scaled_outlier(j, *o, y[0], bits, vecs);
    store_row(j, t, top, r, y, vecs);
}
