/* Completes the panels of blocks.h. */
#include "drivers/cpu/kernels/byte_dots.h"

/* Swaps the bits under `mask` with those that lie `shift` above them. */
INLINE vu swap_bits(vu v, const uint32_t mask, const int shift) {
    const vu differing = (v ^ v >> shift) & mask;
    return v ^ differing ^ differing << shift;
}

INLINE vi sum_numbers(vu lanes, const int bits) {
    const vb pairs = ((vb)lanes & 0xf) + ((vb)(lanes >> 4) & 0xf) - 2 * NIBBLE_ORIGIN;
    const vi bytes = bits == 8 ? (vi)lanes : (vi)pairs;
    return vi_madd(widen_half(bytes, false) + widen_half(bytes, true), vh_splat(1));
}

#ifdef BYTE_PAIRS
INLINE void bound_chunks(const finishing_job *j, const int vecs) {
    const size_t chunks = j->blocks.count * block_steps(&j->blocks, 8) / CHUNK_STEPS;
    const uint32_t shift = bound_shift(chunks, vecs);
    const char *at = j->steps;
    const uint8_t flip = j->flip;
    uint8_t *bounds = j->bounds;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        vh largest = {0};
        EACH (v, vecs) {
            vh squares = {0};
            EACH (step, CHUNK_STEPS)
                squares += pair_squares((vi)(vb_load(at + (step * vecs + v) * VEC_BYTES) ^ flip));
            largest = vh_max(largest, squares);
        }
        largest = vh_max(largest, (vh)((vu)largest >> 16));
        EACH (round, 2) largest = vh_max(largest, (vh)vi_swap((vi)largest, round + 1));
        int32_t squares = 0;
        EACH (i, VEC_BYTES / 16) squares = MAX(squares, largest[8 * i]);
        const uint8_t bound = (uint8_t)div_up(length_above(squares), 2);
        bounds[chunk >> shift] = MAX(bounds[chunk >> shift], bound);
        at += CHUNK_STEPS * vecs * VEC_BYTES;
    }
}
#endif

INLINE void finish(const finishing_job *j, const int bits, const int vecs) {
    const block_layout b = j->blocks;
    const uint8_t flip = j->flip;
    const char *from = j->steps;
    char *to = j->panel;
    vf totals[MAX_VECS] = {0};
    for (size_t i = 0; i < b.count; i++) {
        const char *start = to;
        to += numbers_bytes(&b) * vecs * LANES;
        vi sums[MAX_VECS] = {0};
        for (size_t left = block_steps(&b, bits); left; left--)
            EACH (v, vecs) {
                vu lanes = (vu)(vb_load(from) ^ flip);
                if (bits == 4) lanes = swap_bits(swap_bits(lanes, 0x0000ff00, 8), 0x00f000f0, 4);
                vi_store(to, (vi)lanes);
                sums[v] = vi_add(sums[v], sum_numbers(lanes, bits));
                from += VEC_BYTES;
                to += VEC_BYTES;
            }
        EACH (v, vecs) {
            if (!b.scale_size) {
                totals[v] = (vf)sums[v];
                continue;
            }
            const vf zeros = zero_points_of(&b, start, v, vecs) * (float)b.depth;
            totals[v] += (vf_from_int(sums[v]) - zeros) * scales_of(&b, start, v);
        }
    }
    EACH (v, vecs) vf_store((char *)j->column_sums + v * VEC_BYTES, totals[v]);
#ifdef BYTE_PAIRS
    if (bits == 8) bound_chunks(j, vecs);
#endif
}

static void finish_bytes(const finishing_job *j) { FOR_WIDTH(j->vecs, finish, j, 8); }
static void finish_nibbles(const finishing_job *j) { FOR_WIDTH(j->vecs, finish, j, 4); }

FAMILY(pack_blocks) {
    k->product[FORMAT_BYTES].finish = finish_bytes;
    k->product[FORMAT_NIBBLES].finish = finish_nibbles;
}
