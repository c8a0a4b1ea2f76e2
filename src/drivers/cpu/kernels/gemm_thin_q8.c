/* Matrix products of so few columns that the lanes go along the depth instead. */
#include "drivers/cpu/kernels/store_f32.h"
#include "drivers/cpu/kernels/store_q8.h"

typedef uint16_t unsigned_vh __attribute__((vector_size(VEC_BYTES)));

/* One sum of floats or of integers for each column. */
typedef vi thin_sums[THIN_COLUMNS];

INLINE vi add(vi a, vi b, const bool of_bytes) {
    return of_bytes ? vi_add(a, b) : (vi)((vf)a + (vf)b);
}

/* The first lanes get the columns' totals. */
INLINE vi add_lanes(thin_sums sums, const bool of_bytes) {
    vf halves[2];
    EACH (round, 2)
        EACH (i, 2 >> round) {
            vf_zip_whole((vf)sums[i], (vf)sums[i + (2 >> round)], halves);
            sums[i] = add((vi)halves[0], (vi)halves[1], of_bytes);
        }
    vi total = {0};
    EACH (group, LANES / THIN_COLUMNS) {
        vi part = {0};
        EACH (c, THIN_COLUMNS) part[c] = sums[0][group * THIN_COLUMNS + c];
        total = group ? add(total, part, of_bytes) : part;
    }
    return total;
}

/* Adds the products of a vector of a row and one of a column, as vi_dot would for bytes. */
INLINE vi multiply_add(vi sum, vi x, vi w, const bool of_bytes) {
    if (!of_bytes) return (vi)vf_fma((vf)x, (vf)w, (vf)sum);
#if !defined(BY_LANE) || defined(__ARM_FEATURE_DOTPROD)
    if (DOT_DEPTH == 4) return vi_dot(sum, x, w);
#endif
    const unsigned_vh pairs = (unsigned_vh)x;
    const vi even = vi_madd((vh)(pairs & 0xff) - DOT_CENTRE, (vh)((unsigned_vh)w << 8) >> 8);
    const vi odd = vi_madd((vh)(pairs >> 8) - DOT_CENTRE, (vh)w >> 8);
    return vi_add(sum, vi_add(even, odd));
}

INLINE const char *take_vector(thin_sums sums, vi x, const char *w, const bool of_bytes,
                               const int columns) {
    EACH (c, columns) sums[c] = multiply_add(sums[c], x, vi_load(w + c * VEC_BYTES), of_bytes);
    return w + columns * VEC_BYTES;
}

/* Vectors take turns among the chains, which hide a multiply's latency. */
INLINE vi sum_row(const gemm_job *j, const char *row, const bool of_bytes, const int columns) {
    const int chains = columns > 2 ? 2 : 4;
    const size_t bytes = j->depth * 4;
    thin_sums sums[4];
    EACH (i, chains)
        EACH (c, THIN_COLUMNS) sums[i][c] = (vi){0};
    const char *w = j->panel;
    for (size_t t = 0; t < j->tap_count; t++) {
        const char *x = row + j->taps[t];
        size_t at = 0;
        for (; at + (size_t)chains * VEC_BYTES <= bytes; at += (size_t)chains * VEC_BYTES)
            EACH (i, chains)
                w = take_vector(sums[i], vi_load(x + at + i * VEC_BYTES), w, of_bytes, columns);
        for (; at + VEC_BYTES <= bytes; at += VEC_BYTES)
            w = take_vector(sums[0], vi_load(x + at), w, of_bytes, columns);
        if (at < bytes)
            w = take_vector(sums[1], (vi)vf_load_n(x + at, (bytes - at) / 4), w, of_bytes, columns);
    }
    EACH (i, chains - 1)
        EACH (c, columns) sums[0][c] = add(sums[0][c], sums[i + 1][c], of_bytes);
    return add(add_lanes(sums[0], of_bytes), vi_load(j->bias), of_bytes);
}

INLINE void multiply(const gemm_job j, const bool of_bytes, const int columns) {
    for (size_t r = 0; r < j.rows; r++) {
        vi sums = sum_row(&j, j.a[r] + j.a_offset, of_bytes, columns);
        if (!of_bytes) {
            store_tile(&j, r, (vf[][4]){{(vf)sums}}, 1, 1);
            continue;
        }
        const vector_limits l = splat_limits(j.limits);
        if (j.row_terms) sums = vi_add(sums, vi_splat(j.row_terms[r]));
        store_rows(&j, r, (vi[][4]){{rescale(sums, vf_load(j.scales), &l)}}, &l, 1, 1);
    }
}

static void thin_f32(const gemm_job *j) {
    EACH (i, THIN_COLUMNS)
        if (j->columns == (size_t)i + 1) multiply(*j, false, i + 1);
}

static void thin_q8(const gemm_job *j) {
    EACH (i, THIN_COLUMNS)
        if (j->columns == (size_t)i + 1) multiply(*j, true, i + 1);
}

FAMILY(gemm_thin) {
    k->product[FORMAT_THIN_F32].multiply = thin_f32;
    k->product[FORMAT_THIN_Q8].multiply = thin_q8;
}
