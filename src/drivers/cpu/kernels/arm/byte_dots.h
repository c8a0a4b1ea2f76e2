/* byte_dots.h for Arm, where both sides are signed. */

enum { ORIGIN_FOR_BYTES = 0, ORIGIN_FOR_NIBBLES = 0 };

#ifdef __ARM_FEATURE_DOTPROD
INLINE vi add_steps(vi sum, chunk_weights w, int8x16_t x, const int v) {
    int32x4_t dot = vdotq_laneq_s32(S32(sum), S8(w[0][v]), x, 0);
    dot = vdotq_laneq_s32(dot, S8(w[1][v]), x, 1);
    dot = vdotq_laneq_s32(dot, S8(w[2][v]), x, 2);
    return (vi)vdotq_laneq_s32(dot, S8(w[3][v]), x, 3);
}
#else
/* Two lanes for each column, as two products are all that an instruction adds. */
INLINE vi add_steps(vi sum, chunk_weights w, int8x16_t x, const int v) {
    int32x4_t low = vdupq_n_s32(0), high = low;
    EACH (step, CHUNK_STEPS) {
        const int8x16_t four = S8(vi_splat(((vi)x)[step])), weights = S8(w[step][v]);
        low = vpadalq_s16(low, vmull_s8(vget_low_s8(weights), vget_low_s8(four)));
        high = vpadalq_s16(high, vmull_high_s8(weights, four));
    }
    return vi_add(sum, (vi)vpaddq_s32(low, high));
}
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8
/* smmla multiplies two rows by two columns, two steps deep. Of two rows' sums, the first keeps
 * columns 0 and 1 of both and the second columns 2 and 3. */
#define PAIRS_ROWS
enum { TOGETHER = 2 };

INLINE vi half_of_each(vi a, vi b, const int high) {
    return (vi)(high ? vzip2q_s64((int64x2_t)a, (int64x2_t)b)
                     : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
}

INLINE void arrange(chunk_weights w, const int vecs) {
    EACH (half, 2)
        EACH (v, vecs) {
            vf zipped[2];
            vf_zip_whole((vf)w[2 * half][v], (vf)w[2 * half + 1][v], zipped);
            EACH (i, 2) w[2 * half + i][v] = (vi)zipped[i];
        }
}

INLINE void straighten(vi sums[][MAX_VECS], const int vecs) {
    EACH (v, vecs) {
        const vi first = sums[0][v], second = sums[1][v];
        EACH (r, 2) sums[r][v] = half_of_each(first, second, r);
    }
}

INLINE void add_two_rows(vi sums[][MAX_VECS], chunk_weights w, const piece *x, const int vecs) {
    EACH (half, 2) {
        const vi both = half_of_each(vi_load(x[0].bytes), vi_load(x[1].bytes), half);
        EACH (i, 2)
            EACH (v, vecs)
                sums[i][v] = (vi)vmmlaq_s32(S32(sums[i][v]), S8(both), S8(w[2 * half + i][v]));
    }
}
#else
enum { TOGETHER = 1 };
#endif

INLINE void add_chunk(vi sums[][MAX_VECS], chunk_weights w, const piece *x, const chunk_kind kind,
                      const int rows, const int vecs) {
    (void)kind;
    if (rows == 1)
        EACH (v, vecs) sums[0][v] = add_steps(sums[0][v], w, S8(vi_load(x->bytes)), v);
#ifdef PAIRS_ROWS
    if (rows == 2) add_two_rows(sums, w, x, vecs);
#endif
}
