/* The inner loops of a matrix product, where each element of a row is broadcast; Arm has
 * arm/by_lane.h instead. The including file defines the type `accumulator`, the STEP_BYTES that a
 * step takes of each row, and take_step(acc, a, k, w, rows, vecs) which adds the products of what
 * each row of `a` has at offset k and the row of the panel at w, and returns the next row of the
 * panel. */
#include "drivers/cpu/kernels/prefetch.h"

INLINE void multiply_rows(accumulator acc[][4], const char *const a[], const gemm_job *j,
                          lookahead ahead, const int rows, const int vecs) {
    const char *w = j->panel;
    const bool streams = VEC_BYTES == 64 && j->prefetch;
    size_t t = 0;
    do {
        ptrdiff_t k = j->a_offset + j->taps[t];
        const ptrdiff_t end = k + (ptrdiff_t)(j->depth * STEP_BYTES);
        do {
            if (rows > 1)
                look_ahead(&ahead, vecs);
            else if (streams)
                fetch_ahead(w, vecs * VEC_BYTES);
            w = take_step(acc, a, k, w, rows, vecs);
        } while ((k += STEP_BYTES) != end);
    } while (++t < j->tap_count);
}
