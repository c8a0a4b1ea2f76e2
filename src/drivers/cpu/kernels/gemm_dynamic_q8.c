/* The products of prepared rows and weights that stay in 8 or 4 bits. A row's result does not
 * depend on which others share its tile. */
#include "drivers/cpu/kernels/chunks.h"
#include "drivers/cpu/kernels/dynamic_results.h"
#include "drivers/cpu/kernels/store_q8.h"

/* ---- One block of bytes: the sums are integers to the end. ---- */

INLINE void sum_tile(const gemm_job *j, const row_tile *t, size_t rows, tile_sums *s,
                     const bool alone, const int vecs) {
    const size_t chunks = div_up(j->blocks.depth, CHUNK);
    cursor c = start_cursor(j, t, rows, vecs);
    c.weights += numbers_bytes(&j->blocks) * vecs * LANES;
#ifdef BYTE_PAIRS
    if (alone) {
        if (t->wide)
            sum_lone_wide_row(s->integers[0], c.weights, t->pieces, chunks, vecs);
        else
            sum_lone_row(s->integers[0], c.weights, t->pieces, chunks, vecs);
        return;
    }
    if (t->wide) {
        sum_wide_tile(s, c.weights, t->pieces, rows, chunks, vecs);
        return;
    }
#endif
    start_block(s, &c, chunks, alone, 8, vecs);
    take_chunk(s, &c, VERY_LAST, alone, 8, vecs);
}

INLINE void finish_floats(const gemm_job j, const row_tile *t, size_t top, size_t rows,
                          const tile_sums *s, const int vecs) {
    for (size_t r = 0; r < rows; r++) finish_integer_row(&j, t, top, r, s->integers[r], vecs);
}

INLINE void finish_bytes(const gemm_job j, const row_tile *t, size_t top, size_t rows,
                         const tile_sums *s, const int vecs) {
    const vector_limits l = splat_limits(j.limits);
    for (size_t r = 0; r < rows; r++) {
        vi y[1][4];
        EACH (v, vecs) y[0][v] = s->integers[r][v];
        add_outliers(j.panel, t, r, y[0], vecs);
        EACH (v, vecs) {
            const vu column_sums = (vu)vi_load((const int32_t *)j.column_sums + v * LANES);
            vi sum = vi_add(y[0][v], (vi)(column_sums * (uint32_t)t->centres[r]));
            sum = vi_add(sum, vi_load((const int32_t *)j.bias + v * LANES));
            if (j.row_terms) sum = vi_add(sum, vi_splat(j.row_terms[top + r]));
            y[0][v] = rescale(sum, vf_load(j.scales + v * LANES), &l);
        }
        store_rows(&j, top + r, y, &l, 1, vecs);
    }
}

INLINE void multiply_tile(const gemm_job *j, const row_tile *t, size_t top, size_t rows,
                          const bool alone, const int vecs) {
    tile_sums sums;
    sum_tile(j, t, rows, &sums, alone, vecs);
    if (IN_PAIRS && !j->blocks.scale_size)
        finish_bytes(*j, t, top, rows, &sums, vecs);
    else
        finish_floats(*j, t, top, rows, &sums, vecs);
}

INLINE void multiply_whole(const gemm_job *j, const int vecs) {
    const row_tile *t = (const row_tile *)j->prepared;
    const size_t height = tile_height(j->rows);
    for (size_t top = 0; top < j->rows; top += height, t++) {
        const size_t rows = MIN(height, j->rows - top);
        if (rows == 1)
            multiply_tile(j, t, top, 1, true, vecs);
        else
            multiply_tile(j, t, top, rows, false, vecs);
    }
}

/* ---- Any blocks: each one's sums are scaled and added as floats. ---- */

INLINE void sum_blocks(const gemm_job *j, const row_tile *t, size_t rows, tile_sums *s,
                       const bool alone, const int bits, const int vecs) {
    const block_layout b = j->blocks;
    cursor c = start_cursor(j, t, rows, vecs);
    for (size_t r = 0; r < (alone ? 1 : c.rows); r++)
        EACH (v, vecs) s->floats[r][v] = centre_term(j, t, r, v);
    for (size_t i = 0; i < b.count; i++) {
        const char *start = c.weights;
        c.weights += numbers_bytes(&b) * vecs * LANES;
        start_block(s, &c, div_up(b.depth, CHUNK), alone, bits, vecs);
        EACH (v, vecs) c.scales[v] = scales_of(&b, start, v);
        take_chunk(s, &c, LAST, alone, bits, vecs);
        if (!b.zero_point_size) continue;
        EACH (v, vecs) {
            const vf zeros = -(zero_points_of(&b, start, v, vecs) * c.scales[v]);
            for (size_t r = 0; r < rows; r++) {
                const vf sum = vf_splat(t->block_sums[i * rows + r]);
                s->floats[r][v] = vf_fma(zeros, sum, s->floats[r][v]);
            }
        }
    }
}

INLINE void multiply_blocks(const gemm_job *j, const int bits, const int vecs) {
    const row_tile *t = (const row_tile *)j->prepared;
    const size_t height = tile_height(j->rows);
    for (size_t top = 0; top < j->rows; top += height, t++) {
        const size_t rows = MIN(height, j->rows - top);
        tile_sums sums;
        if (rows == 1) {
            tile_sums in_registers;
            sum_blocks(j, t, 1, &in_registers, true, bits, vecs);
            EACH (v, vecs) sums.floats[0][v] = in_registers.floats[0][v];
        } else {
            sum_blocks(j, t, rows, &sums, false, bits, vecs);
        }
        for (size_t r = 0; r < rows; r++) {
            vf y[1][4];
            EACH (v, vecs) y[0][v] = sums.floats[r][v];
            finish_scaled_row(j, t, top, r, y, bits, vecs);
        }
    }
}

static __attribute__((noinline)) void of_bytes_in_tiles(const gemm_job *j) {
    const size_t vecs = div_up(j->columns, LANES);
    if (j->blocks.count == 1) {
        FOR_WIDTH(vecs, multiply_whole, j);
    } else {
        FOR_WIDTH(vecs, multiply_blocks, j, 8);
    }
}

/* A panel is little work for a lone row, which so has a function with a small frame. */
static void of_bytes(const gemm_job *j) {
    if (j->rows > 1 || j->blocks.count > 1) {
        of_bytes_in_tiles(j);
        return;
    }
    FOR_WIDTH(div_up(j->columns, LANES), multiply_tile, j, (const row_tile *)j->prepared, 0, 1,
              true);
}

static void of_nibbles(const gemm_job *j) {
    FOR_WIDTH(div_up(j->columns, LANES), multiply_blocks, j, 4);
}

FAMILY(gemm_dynamic) {
    k->product[FORMAT_DYNAMIC_BYTES].multiply = of_bytes;
    k->product[FORMAT_DYNAMIC_NIBBLES].multiply = of_nibbles;
    k->product[FORMAT_Q8_PAIRS].multiply = IN_PAIRS ? of_bytes : NULL;
}
