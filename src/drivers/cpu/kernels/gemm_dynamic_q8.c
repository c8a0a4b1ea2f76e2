/* The product of quantised rows and weights that stay in 8 or 4 bits. A chunk of the weights waits
 * in registers while a tile's rows pass, so it is unpacked once for all of them; their sums stay
 * in L1. A row's result does not depend on which others share its tile. */
#include "drivers/cpu/kernels/byte_dots.h"

typedef struct {
    vi integers[TILE_ROWS][MAX_VECS]; /* of the block in hand */
    vf floats[TILE_ROWS][MAX_VECS];
} tile_sums;

typedef enum { FIRST, MIDDLE, LAST } position; /* of a chunk in its block */

/* Where a tile's product stands. */
typedef struct {
    const char *weights;
    const piece *pieces;
    size_t rows; /* padded, if they are taken together */
    size_t chunk;
    const uint16_t *norms;
    const uint8_t *bounds;
    uint32_t bound_shift;
    vf scales[MAX_VECS];
} cursor;

INLINE void load_chunk(chunk_weights w, const char *at, const int bits, const int vecs) {
    fetch_ahead(at, bits / 2 * vecs * VEC_BYTES);
    EACH (step, bits / 2)
        EACH (v, vecs) {
            const vu lanes = (vu)vi_load(at + (step * vecs + v) * VEC_BYTES);
            if (bits == 4)
                EACH (high, 2)
                    w[2 * step + high][v] = (vi)(((vb)(lanes >> 4 * high) & 0xf) - NIBBLE_ORIGIN);
            else
                w[step][v] = (vi)(IN_PAIRS ? lanes ^ 0x80808080 : lanes);
        }
}

INLINE void pass_rows(tile_sums *s, const cursor *c, chunk_weights w, const chunk_kind kind,
                      const position at, const bool alone, const int vecs) {
    const int together = alone ? 1 : TOGETHER;
    size_t top = 0;
    do {
        /* A lone row starts each chunk afresh, or each dot product would wait for the last. */
        vi sums[TOGETHER][MAX_VECS];
        EACH (r, together)
            EACH (v, vecs) sums[r][v] = at == FIRST || alone ? (vi){0} : s->integers[top + r][v];
        add_chunk(sums, w, c->pieces + top, kind, together, vecs);
        if (alone && at != FIRST)
            EACH (v, vecs) sums[0][v] = vi_add(sums[0][v], s->integers[0][v]);
#ifdef PAIRS_ROWS
        if (!alone && at == LAST) straighten(sums, vecs);
#endif
        EACH (r, together)
            EACH (v, vecs) {
                vf *total = &s->floats[top + r][v];
                if (at == LAST)
                    *total = vf_fma(vf_from_int(sums[r][v]), c->scales[v], *total);
                else
                    s->integers[top + r][v] = sums[r][v];
            }
        top += together;
    } while (!alone && top < c->rows);
}

INLINE void take_chunk(tile_sums *s, cursor *c, const position at, const bool alone, const int bits,
                       const int vecs) {
    chunk_weights w;
    load_chunk(w, c->weights, bits, vecs);
#ifdef PAIRS_ROWS
    if (!alone) arrange(w, vecs);
#endif
#ifdef BYTE_PAIRS
    if (bits == 8 && !alone &&
        within_bounds(c->norms[c->chunk], c->bounds[c->chunk >> c->bound_shift]))
        pass_rows(s, c, w, WITHIN_BOUNDS, at, alone, vecs);
    else
#endif
        pass_rows(s, c, w, bits == 8 ? OF_BYTES : OF_NIBBLES, at, alone, vecs);
    c->weights += bits / 2 * vecs * VEC_BYTES;
    c->pieces += alone ? TOGETHER : c->rows;
    c->chunk++;
}

/* Gives the sums of all but the outliers, in steps of each row. */
INLINE void multiply_bytes(const gemm_job *j, const row_tile *t, size_t rows, vf out[][MAX_VECS],
                           const bool alone, const int bits, const int vecs) {
    const block_layout b = j->blocks;
    const size_t chunks = div_up(b.depth, CHUNK);
    cursor c = {j->panel, t->pieces, round_up(rows, TOGETHER), 0, t->norms, j->bounds};
#ifdef BYTE_PAIRS
    c.bound_shift = bound_shift(b.count * chunks, vecs);
#endif
    const size_t padded = alone ? 1 : c.rows;
    tile_sums s;
    for (size_t r = 0; r < padded; r++)
        EACH (v, vecs) s.floats[r][v] = t->centres[r] * vf_load(j->column_sums + v * LANES);
    for (size_t i = 0; i < b.count; i++) {
        const char *start = c.weights;
        c.weights += numbers_bytes(&b) * vecs * LANES;
        if (chunks > 1)
            take_chunk(&s, &c, FIRST, alone, bits, vecs);
        else
            for (size_t r = 0; r < padded; r++)
                EACH (v, vecs) s.integers[r][v] = (vi){0};
        for (size_t done = 2; done < chunks; done++) take_chunk(&s, &c, MIDDLE, alone, bits, vecs);
        EACH (v, vecs) c.scales[v] = scales_of(&b, start, v);
        take_chunk(&s, &c, LAST, alone, bits, vecs);
        if (!b.zero_point_size) continue;
        EACH (v, vecs) {
            const vf zeros = -(zero_points_of(&b, start, v, vecs) * c.scales[v]);
            for (size_t r = 0; r < rows; r++)
                s.floats[r][v] =
                    vf_fma(zeros, vf_splat(t->block_sums[i * rows + r]), s.floats[r][v]);
        }
    }
    for (size_t r = 0; r < rows; r++)
        EACH (v, vecs) out[r][v] = s.floats[r][v];
}

INLINE void add_outliers(const gemm_job *j, const row_tile *t, vf sums[][MAX_VECS], const int bits,
                         const int vecs) {
    const block_layout b = j->blocks;
    const char *panel = j->panel;
    const size_t numbers = numbers_bytes(&b) * vecs * LANES;
    const size_t pitch = block_bytes(&b, bits) * vecs * LANES;
    const uint32_t parts = 32 / bits;
    for (const outlier *next = t->outliers, *end = t->outliers_end; next < end; next++) {
        const outlier o = *next;
        const char *start = panel + o.block * pitch;
        const char *step = start + numbers + (size_t)(o.at / parts) * vecs * VEC_BYTES;
        EACH (v, vecs) {
            vf weights = number_in(load_signed(step + v * VEC_BYTES, bits), o.at % parts, bits);
            if (b.zero_point_size) weights -= zero_points_of(&b, start, v, vecs);
            sums[o.row][v] = vf_fma(weights, scales_of(&b, start, v) * o.number, sums[o.row][v]);
        }
    }
}

INLINE void multiply(const gemm_job *job, const int bits, const int vecs) {
    const row_tile *t = (const row_tile *)job->prepared;
    for (size_t top = 0; top < job->rows; top += TILE_ROWS, t++) {
        const size_t rows = MIN(TILE_ROWS, job->rows - top);
        vf sums[TILE_ROWS][MAX_VECS];
        if (rows == 1)
            multiply_bytes(job, t, 1, sums, true, bits, vecs);
        else
            multiply_bytes(job, t, rows, sums, false, bits, vecs);
        add_outliers(job, t, sums, bits, vecs);
        const gemm_job j = *job;
        for (size_t r = 0; r < rows; r++) {
            vf y[1][4];
            EACH (v, vecs) {
                const vf bias = vf_load((const float *)j.bias + v * LANES);
                y[0][v] = vf_fma(sums[r][v], vf_splat(t->steps[r]), bias);
            }
            store_tile(&j, top + r, y, 1, vecs);
        }
    }
}

static void of_bytes(const gemm_job *j) { FOR_WIDTH(div_up(j->columns, LANES), multiply, j, 8); }
static void of_nibbles(const gemm_job *j) { FOR_WIDTH(div_up(j->columns, LANES), multiply, j, 4); }

FAMILY(gemm_dynamic) {
    k->product[FORMAT_DYNAMIC_BYTES].multiply = of_bytes;
    k->product[FORMAT_DYNAMIC_NIBBLES].multiply = of_nibbles;
}
