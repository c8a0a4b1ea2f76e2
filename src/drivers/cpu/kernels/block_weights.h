/* Reads the panels of blocks.h. */
#include "drivers/cpu/kernels/blocks.h"
#include "drivers/cpu/kernels/store_f32.h"

enum { MAX_VECS = PANEL_VECS & ~1, FETCH_AHEAD = 2048 };

/* Calls function(..., vecs) with a constant number of vectors. */
#define FOR_WIDTH(count, function, ...) \
    EACH (i, MAX_VECS)                  \
        if ((count) == (size_t)i + 1) function(__VA_ARGS__, i + 1)

INLINE vf scales_of(const block_layout *b, const char *start, const int v) {
    return b->scale_size == sizeof(float) ? vf_load(start + v * VEC_BYTES)
                                          : vf_load_halves(start + v * VEC_BYTES / 2);
}

INLINE vf zero_points_of(const block_layout *b, const char *start, const int v, const int vecs) {
    if (!b->zero_point_size) return (vf){0};
    return vf_load(start + (size_t)vecs * LANES * b->scale_size + v * VEC_BYTES);
}

/* A vector of a step, as two's complement numbers. */
INLINE vu load_signed(const char *at, const int bits) {
    return (vu)vi_load(at) ^ (bits == 4 ? 0x11111111u * NIBBLE_ORIGIN : 0);
}

/* One of the numbers in each lane of such a vector. */
INLINE vi integer_in(vu lanes, uint32_t part, const int bits) {
    const uint32_t lowest = part % 4 * 8 + (bits == 4 ? part & 4 : 0);
    return (vi)(lanes << (32 - bits - lowest)) >> (32 - bits);
}

INLINE vf number_in(vu lanes, uint32_t part, const int bits) {
    return vf_from_int(integer_in(lanes, part, bits));
}

/* Asks for what lies well ahead of the bytes in hand. The next panel follows this one. */
INLINE void fetch_ahead(const char *at, const int bytes) {
    EACH (line, (bytes + 63) / 64) __builtin_prefetch(at + FETCH_AHEAD + 64 * line, 0, 2);
}
