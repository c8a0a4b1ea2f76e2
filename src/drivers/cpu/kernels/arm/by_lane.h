/* The inner loops of a matrix product on Arm, where a multiply can take one operand from a lane:
 * one load of a row serves four steps. The including file defines the type `accumulator`, the bits
 * ROW_FLIP that change in each byte of a row, and take_steps(acc, x, w, steps, rows, vecs) which
 * adds the products of the first `steps` lanes of each row's x and as many rows of the panel at w.
 * It may spoil x. */
#include "drivers/cpu/kernels/prefetch.h"

INLINE vi load_steps(const char *row, const int steps) {
    return (vi)(vb_load_n(row, 4 * (size_t)steps) ^ (uint8_t)ROW_FLIP);
}

INLINE void multiply_by_lane(accumulator acc[][4], const char *const a[], const gemm_job *j,
                             lookahead ahead, const int rows, const int vecs) {
    const char *w = j->panel;
    const size_t pitch = (size_t)vecs * VEC_BYTES;
    size_t t = 0;
    do {
        ptrdiff_t k = j->a_offset + j->taps[t];
        vi x[MAX_ROWS];
        for (const ptrdiff_t end = k + (ptrdiff_t)(j->depth / 4 * VEC_BYTES); k != end;
             k += VEC_BYTES) {
            EACH (r, rows) x[r] = load_steps(a[r] + k, 4);
            __builtin_prefetch(ahead.at, 0, 2);
            take_steps(acc, x, w, 4, rows, vecs);
            w += 4 * pitch;
            ahead.at += 4 * ahead.step;
        }
        if (j->depth & 2) {
            EACH (r, rows) x[r] = load_steps(a[r] + k, 2);
            take_steps(acc, x, w, 2, rows, vecs);
            w += 2 * pitch;
            k += 8;
        }
        if (j->depth & 1) {
            EACH (r, rows) x[r] = load_steps(a[r] + k, 1);
            take_steps(acc, x, w, 1, rows, vecs);
            w += pitch;
        }
    } while (++t < j->tap_count);
}
