/* Table lookups by byte permutes, which every core with AVX-512 VNNI has but Cascade Lake and
 * Cooper Lake. */
#include "drivers/cpu/kernels/vec/vec.h"

static void lookup(const map *m, const void *in, void *out, size_t count, size_t rows,
                   size_t pitch) {
    __m512i table[4];
    EACH (i, 4) table[i] = SI(vb_load(m->table + i * VEC_BYTES));
    if (pitch == count) {
        count *= rows;
        rows = 1;
    }
    for (size_t row = 0; row < rows * pitch; row += pitch)
        for (size_t i = 0; i < count; i += VEC_BYTES) {
            const size_t n = MIN(VEC_BYTES, count - i);
            const __m512i x = SI(vb_load_n((const char *)in + row + i, n));
            const __m512i low = _mm512_permutex2var_epi8(table[0], x, table[1]);
            const __m512i high = _mm512_permutex2var_epi8(table[2], x, table[3]);
            vb_store_n((char *)out + row + i,
                       (vb)_mm512_mask_mov_epi8(low, _mm512_movepi8_mask(x), high), n);
        }
}

FAMILY(vbmi) {
    k->map[MAP_LOOKUP] = lookup;
    k->looks_up_fast = true;
}
