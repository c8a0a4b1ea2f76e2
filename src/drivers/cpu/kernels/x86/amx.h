/* Products of bytes on AMX, by the panels that VNNI reads. A strip of up to 16 evenly spaced rows
 * is one operand, and up to 16 steps of one vector of a panel the other. Two strips meet two
 * vectors at a time, which takes all eight registers: 0 to 3 for the sums, 4 and 5 for the strips,
 * and 6 and 7 for the weights.
 *
 * The sums pass through memory, and the vector units finish those of one pair of strips between the
 * multiplies of the next. So the including file defines
 *     backlog                        sums that wait to be finished
 *     work_off(job, backlog, vecs)   which finishes up to rows_in_group(vecs) rows, or returns
 *                                    false if none is left
 */
#include "drivers/cpu/kernels/x86/amx_registers.h"

enum { FETCH_BYTES = 256, MOST_FETCHES = 4 };

/* What the strips are multiplied by. */
typedef struct {
    const char *weights;
    const ptrdiff_t *taps;
    size_t tap_count, depth; /* as in gemm_job */
    slicing slices;
    size_t groups;  /* of the backlog, after each half of a slice */
    size_t fetches; /* from the next panel, with each slice */
    const char *ahead;
} right_side;

/* Over a job of so many pairs of strips. */
INLINE void spread_side_work(right_side *b, size_t height, size_t pairs, size_t prefetch,
                             const int vecs) {
    const size_t slices = MAX(b->tap_count * b->slices.count * div_up(vecs, 2), 1);
    b->groups = div_up(div_up(2 * height, rows_in_group(vecs)), 2 * slices);
    b->fetches = MIN(div_up(prefetch, FETCH_BYTES * MAX(pairs, 1) * slices), MOST_FETCHES);
}

INLINE void work_off_share(const gemm_job *j, const right_side *b, backlog *waiting,
                           const int vecs) {
    for (size_t i = 0; i < b->groups && work_off(j, waiting, vecs); i++) continue;
}

/* Multiplies by the vectors `v` and, if there is one, v + 1. */
INLINE void multiply_by_pair(const gemm_job *j, right_side *b, const strip s[2], backlog *waiting,
                             const int v, const int vecs) {
    const bool wide = v + 1 < vecs, tall = s[1].rows;
    const ptrdiff_t pitch = vecs * VEC_BYTES, slice = (ptrdiff_t)b->slices.steps;
    AMX_ZERO(0);
    if (wide) AMX_ZERO(1);
    AMX_ZERO(2);
    if (wide) AMX_ZERO(3);
    for (size_t t = 0; t < b->tap_count; t++) {
        const char *w = b->weights + t * b->depth * pitch + v * VEC_BYTES;
        ptrdiff_t k = b->taps[t];
        for (size_t left = b->slices.count; left; left--, k += 4 * slice, w += slice * pitch) {
            AMX_LOAD(4, s[0].rows + k, s[0].pitch);
            AMX_STREAM(6, w, pitch);
            AMX_DOT(0, 4, 6);
            if (wide) AMX_STREAM(7, w + VEC_BYTES, pitch);
            if (wide) AMX_DOT(1, 4, 7);
            work_off_share(j, b, waiting, vecs);
            if (tall) {
                AMX_LOAD(5, s[1].rows + k, s[1].pitch);
                AMX_DOT(2, 5, 6);
                if (wide) AMX_DOT(3, 5, 7);
            }
            work_off_share(j, b, waiting, vecs);
            for (size_t i = 0; i < b->fetches; i++, b->ahead += FETCH_BYTES)
                fetch_from_pages(b->ahead, FETCH_BYTES);
        }
    }
    AMX_STORE(0, s[0].sums + v, pitch);
    if (wide) AMX_STORE(1, s[0].sums + v + 1, pitch);
    if (tall) AMX_STORE(2, s[1].sums + v, pitch);
    if (tall && wide) AMX_STORE(3, s[1].sums + v + 1, pitch);
}

/* The steps at the end of each run that no slice has. */
INLINE void add_rest(const right_side *b, const strip *s, size_t begin, size_t end,
                     const int vecs) {
    for (size_t t = 0; t < b->tap_count; t++)
        for (size_t step = b->slices.count * b->slices.steps; step < b->depth; step++) {
            vi w[4];
            EACH (v, vecs)
                w[v] = vi_load(b->weights + ((t * b->depth + step) * vecs + v) * VEC_BYTES);
            for (size_t r = begin; r < end; r++) {
                const vi x = vi_splat_at(s->rows + (ptrdiff_t)r * s->pitch + b->taps[t] + 4 * step);
                EACH (v, vecs) s->sums[r * vecs + v] = vi_dot(s->sums[r * vecs + v], x, w[v]);
            }
        }
}

/* Fills the sums of one or two strips of the registers' height, and empties the backlog. The sums
 * of the second may begin within those of the first, if its rows do. */
INLINE void multiply_strips(const gemm_job *j, right_side *b, const strip s[2], size_t height,
                            backlog *waiting, const int vecs) {
    EACH (i, (vecs + 1) / 2) multiply_by_pair(j, b, s, waiting, 2 * i, vecs);
    while (work_off(j, waiting, vecs)) continue;
    if (b->slices.count * b->slices.steps == b->depth) return;
    add_rest(b, &s[0], 0, height, vecs);
    if (s[1].rows)
        add_rest(b, &s[1], height - (size_t)(s[1].sums - s[0].sums) / vecs, height, vecs);
}
