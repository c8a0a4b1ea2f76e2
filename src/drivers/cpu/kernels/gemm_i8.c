/* The product of floats and weights that stay signed bytes, with a scale for each column. */
#include "drivers/cpu/kernels/vec/vec.h"

enum { MAX_ROWS = 8, PARTS = 4, HAS_BLOCKS = false, HAS_SCALES = true };

INLINE vf part_of(const char *step, const int part, const int v, const int vecs) {
    (void)vecs;
    return vf_from_int((vi)((vu)vi_load(step + v * VEC_BYTES) << (24 - 8 * part)) >> 24);
}

#include "drivers/cpu/kernels/narrow_weights.h"

FAMILY(gemm_i8) { k->product[FORMAT_I8] = (product_kernels){gemm, widen}; }
