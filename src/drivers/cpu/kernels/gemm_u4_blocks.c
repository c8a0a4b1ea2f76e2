/* The product of floats and weights that stay in 4 bits, with a scale for each block. */
#include "drivers/cpu/kernels/vec/vec.h"

enum { MAX_ROWS = 4, PARTS = 8, HAS_BLOCKS = true, HAS_SCALES = false };

INLINE vf part_of(const char *step, const int part, const int v, const int vecs) {
    (void)vecs;
    return vf_from_int((vi)((vu)vi_load(step + v * VEC_BYTES) >> 4 * part & 0xf));
}

#include "drivers/cpu/kernels/narrow_weights.h"

FAMILY(gemm_u4_blocks) { k->product[FORMAT_U4_BLOCKS] = (product_kernels){gemm, widen}; }
