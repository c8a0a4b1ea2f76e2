/* Reads the panels of blocks.h. */
#ifndef NNPORT_CPU_BLOCK_WEIGHTS_H
#define NNPORT_CPU_BLOCK_WEIGHTS_H

#include "drivers/cpu/kernels/blocks.h"
#include "drivers/cpu/kernels/prefetch.h"
#include "drivers/cpu/kernels/store_f32.h"

enum { MAX_VECS = PANEL_VECS & ~1 };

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

/* The first or the last four numbers of each lane of nibbles. */
INLINE vb nibbles_as_bytes(vu lanes, const int high) {
    return ((vb)(lanes >> 4 * high) & 0xf) - NIBBLE_ORIGIN;
}

/* One of the numbers in each lane of such a vector. */
INLINE vi integer_in(vu lanes, uint32_t part, const int bits) {
    const uint32_t lowest = part % 4 * 8 + (bits == 4 ? part & 4 : 0);
    return (vi)(lanes << (32 - bits - lowest)) >> (32 - bits);
}

INLINE vf number_in(vu lanes, uint32_t part, const int bits) {
    return vf_from_int(integer_in(lanes, part, bits));
}

#endif
