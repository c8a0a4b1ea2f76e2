/* The products of prepared rows and weights that stay in 8 or 4 bits. A row's result does not
 * depend on which others share its tile. */
#include "drivers/cpu/kernels/chunks.h"
#include "drivers/cpu/kernels/store_q8.h"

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

INLINE void finish_floats(const gemm_job j, const row_tile *t, size_t top, size_t rows,
                          const tile_sums *s, const int vecs) {
    const char *steps = j.panel + numbers_bytes(&j.blocks) * vecs * LANES;
    vf scales[MAX_VECS];
    EACH (v, vecs) scales[v] = scales_of(&j.blocks, j.panel, v);
    for (size_t r = 0; r < rows; r++) {
        vi sums[MAX_VECS];
        EACH (v, vecs) sums[v] = s->integers[r][v];
        add_outliers(steps, t, r, sums, vecs);
        vf y[1][4];
        EACH (v, vecs) {
            vf sum = vf_from_int(sums[v]);
            if (j.blocks.zero_point_size)
                sum -= zero_points_of(&j.blocks, j.panel, v, vecs) * t->block_sums[r];
            y[0][v] = vf_fma(sum, scales[v], centre_term(&j, t, r, v));
        }
        store_row(&j, t, top, r, y, vecs);
    }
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
            for (const outlier *o = t->outliers[r]; o != t->outliers[r + 1]; o++)
                add_scaled_outlier(j, *o, y[0], bits, vecs);
            store_row(j, t, top, r, y, vecs);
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
