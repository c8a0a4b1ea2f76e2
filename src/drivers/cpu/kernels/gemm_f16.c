/* The product of floats and weights that stay float16. */
#include "drivers/cpu/kernels/vec/vec.h"

enum { MAX_ROWS = 8, PARTS = 2, HAS_BLOCKS = false, HAS_SCALES = false };

INLINE vf part_of(const char *step, const int part, const int v, const int vecs) {
    return vf_load_halves(step + (part * vecs + v) * VEC_BYTES / 2);
}

#include "drivers/cpu/kernels/narrow_weights.h"

static void finish_panel(char *panel, size_t steps, size_t vecs) {
    typedef uint16_t halves __attribute__((vector_size(VEC_BYTES / 2)));
    for (; steps; steps--, panel += vecs * VEC_BYTES) {
        vu pairs[MAX_VECS];
        for (size_t v = 0; v < vecs; v++) pairs[v] = (vu)vi_load(panel + v * VEC_BYTES);
        for (size_t v = 0; v < vecs; v++)
            EACH (part, PARTS) {
                const halves row = __builtin_convertvector(pairs[v] >> 16 * part, halves);
                memcpy(panel + (part * vecs + v) * sizeof row, &row, sizeof row);
            }
    }
}

FAMILY(gemm_f16) {
    k->product[FORMAT_F16] = (product_kernels){gemm, widen};
    k->finish_panel_f16 = finish_panel;
}
