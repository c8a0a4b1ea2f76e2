/* The inner loops of a product of prepared rows. A chunk of the weights waits in registers while a
 * tile's rows pass, so it is unpacked once for all of them; their sums stay in L1. */
#include "drivers/cpu/kernels/byte_dots.h"

typedef struct {
    vi integers[TILE_ROWS][MAX_VECS]; /* of the block in hand */
    vf floats[TILE_ROWS][MAX_VECS];
} tile_sums;

/* Of a chunk in its block. The last one's sums are scaled and added to the floats, unless it is
 * the very last of sums that stay integers. */
typedef enum { FIRST, MIDDLE, LAST, VERY_LAST } position;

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
                EACH (high, 2) w[2 * step + high][v] = (vi)nibbles_as_bytes(lanes, high);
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
        if (!alone && at >= LAST) straighten(sums, vecs);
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

INLINE cursor start_cursor(const gemm_job *j, const row_tile *t, size_t rows, const int vecs) {
    cursor c = {j->panel, t->pieces, round_up(rows, TOGETHER), 0, t->norms, j->bounds};
#ifdef BYTE_PAIRS
    c.bound_shift = bound_shift(div_up(total_depth(&j->blocks), CHUNK), vecs);
#endif
    (void)vecs;
    return c;
}

/* All the chunks of a block but the last, whose scales and zero points the cursor has passed. */
INLINE void start_block(tile_sums *s, cursor *c, size_t chunks, const bool alone, const int bits,
                        const int vecs) {
    if (chunks > 1)
        take_chunk(s, c, FIRST, alone, bits, vecs);
    else
        for (size_t r = 0; r < (alone ? 1 : c->rows); r++)
            EACH (v, vecs) s->integers[r][v] = (vi){0};
    for (size_t done = 2; done < chunks; done++) take_chunk(s, c, MIDDLE, alone, bits, vecs);
}

#ifdef BYTE_PAIRS
/* A lone row has no use for bounds or for weights that wait in registers. What the unsigned weights
 * add is taken off at the end. */
INLINE void sum_lone_row(vi sums[], const char *weights, const piece *x, size_t chunks,
                         const int vecs) {
    vi odd_steps[MAX_VECS] = {0}, numbers = {0};
    const vi ones = (vi)vh_splat(1);
    EACH (v, vecs) sums[v] = (vi){0};
    for (const piece *end = x + chunks; x != end; x++) {
        fetch_ahead(weights, CHUNK_STEPS * vecs * VEC_BYTES);
        numbers = vi_dot(numbers, vi_splat_at(x->sums), ones);
        EACH (step, CHUNK_STEPS) {
            const vb four = (vb)vi_splat_at(x->bytes + 4 * step);
            EACH (v, vecs) {
                vi *sum = step % 2 ? &odd_steps[v] : &sums[v];
                *sum = vi_dot(*sum, (vi)vh_multiply_pairs(vb_load(weights) ^ 0x80, four), ones);
                weights += VEC_BYTES;
            }
        }
    }
    EACH (v, vecs) sums[v] = vi_add(vi_add(sums[v], odd_steps[v]), (vi)((vu)-numbers << 7));
}

INLINE void sum_lone_wide_row(vi sums[], const char *weights, const wide_piece *x, size_t chunks,
                              const int vecs) {
    EACH (v, vecs) sums[v] = (vi){0};
    for (const wide_piece *end = x + chunks; x != end; x++) {
        fetch_ahead(weights, CHUNK_STEPS * vecs * VEC_BYTES);
        EACH (step, CHUNK_STEPS) {
            EACH (odd, 2) {
                const vi two = vi_splat_at(x->numbers + 4 * step + 2 * odd);
                EACH (v, vecs)
                    sums[v] =
                        vi_dot(sums[v], two, (vi)widen_half(vi_load(weights + v * VEC_BYTES), odd));
            }
            weights += vecs * VEC_BYTES;
        }
    }
}

/* Half a chunk at a time, as the weights take twice the registers. */
INLINE void sum_wide_tile(tile_sums *s, const char *weights, const wide_piece *pieces, size_t rows,
                          size_t chunks, const int vecs) {
    for (size_t r = 0; r < rows; r++)
        EACH (v, vecs) s->integers[r][v] = (vi){0};
    for (size_t half = 0; half < 2 * chunks; half++) {
        vi w[4][MAX_VECS];
        fetch_ahead(weights, 2 * vecs * VEC_BYTES);
        EACH (i, 4)
            EACH (v, vecs)
                w[i][v] = (vi)widen_half(vi_load(weights + (i / 2 * vecs + v) * VEC_BYTES), i % 2);
        for (size_t r = 0; r < rows; r++) {
            const int16_t *x = pieces[half / 2 * rows + r].numbers + half % 2 * CHUNK / 2;
            vi sums[MAX_VECS];
            EACH (v, vecs) sums[v] = s->integers[r][v];
            EACH (i, 4)
                EACH (v, vecs) sums[v] = vi_dot(sums[v], vi_splat_at(x + 2 * i), w[i][v]);
            EACH (v, vecs) s->integers[r][v] = sums[v];
        }
        weights += 2 * vecs * VEC_BYTES;
    }
}
#endif
