/* The product of floats and weights that stay in 8 or 4 bits. A few rows are taken one at a time;
 * for more, the panel is widened for the float kernel. */
#include "drivers/cpu/kernels/block_weights.h"

enum { CHAINS = 4 }; /* of sums, which hide a multiply's latency */

INLINE void multiply_row(const gemm_job *j, size_t row, const bool has_zero_points, const int bits,
                         const int vecs) {
    const block_layout b = j->blocks;
    const int parts = 32 / bits;
    const float *x = (const float *)(j->a[row] + j->a_offset + j->taps[0]);
    const char *start = j->panel;
    vf total[1][4];
    EACH (v, vecs) total[0][v] = vf_load((const float *)j->bias + v * LANES);
    for (size_t i = 0; i < b.count; i++) {
        vf sums[CHAINS][MAX_VECS], zeros[MAX_VECS];
        EACH (v, vecs) {
            zeros[v] = has_zero_points ? zero_points_of(&b, start, v, vecs) : (vf){0};
            EACH (c, CHAINS) sums[c][v] = (vf){0};
        }
        const char *w = start + numbers_bytes(&b) * vecs * LANES;
        for (size_t left = b.depth / parts; left; left--) {
            fetch_ahead(w, vecs * VEC_BYTES);
            vu lanes[MAX_VECS];
            EACH (v, vecs) lanes[v] = load_signed(w + v * VEC_BYTES, bits);
            EACH (part, parts)
                EACH (v, vecs) {
                    const vf weights = number_in(lanes[v], part, bits) - zeros[v];
                    sums[part % CHAINS][v] =
                        vf_fma(vf_splat(x[part]), weights, sums[part % CHAINS][v]);
                }
            x += parts;
            w += vecs * VEC_BYTES;
        }
        for (uint32_t part = 0; part < b.depth % parts; part++)
            EACH (v, vecs) {
                const vf weights = number_in(load_signed(w + v * VEC_BYTES, bits), part, bits);
                sums[0][v] = vf_fma(vf_splat(x[part]), weights - zeros[v], sums[0][v]);
            }
        EACH (v, vecs) {
            const vf sum = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
            total[0][v] = vf_fma(sum, scales_of(&b, start, v), total[0][v]);
        }
        start += block_bytes(&b, bits) * vecs * LANES;
    }
    store_tile(j, row, total, 1, vecs);
}

INLINE void multiply(const gemm_job *j, const int bits, const int vecs) {
    for (size_t row = 0; row < j->rows; row++)
        if (j->blocks.zero_point_size)
            multiply_row(j, row, true, bits, vecs);
        else
            multiply_row(j, row, false, bits, vecs);
}

INLINE void widen(const gemm_job *j, char *wider, const int bits, const int vecs) {
    const block_layout b = j->blocks;
    const char *w = j->panel;
    for (size_t i = 0; i < b.count; i++) {
        vf scales[MAX_VECS], zeros[MAX_VECS];
        EACH (v, vecs) {
            scales[v] = scales_of(&b, w, v);
            zeros[v] = zero_points_of(&b, w, v, vecs);
        }
        w += numbers_bytes(&b) * vecs * LANES;
        for (size_t left = block_steps(&b, bits); left; left--) {
            fetch_ahead(w, vecs * VEC_BYTES);
            vu lanes[MAX_VECS];
            EACH (v, vecs) lanes[v] = load_signed(w + v * VEC_BYTES, bits);
            EACH (part, 32 / bits)
                EACH (v, vecs) {
                    vf_store(wider, (number_in(lanes[v], part, bits) - zeros[v]) * scales[v]);
                    wider += VEC_BYTES;
                }
            w += vecs * VEC_BYTES;
        }
    }
}

INLINE void read_column(const gemm_job *j, size_t column, float *y, const int bits) {
    const block_layout b = j->blocks;
    const int vecs = (int)div_up(j->columns, LANES), v = (int)(column / LANES);
    const uint32_t parts = 32 / bits;
    const char *start = j->panel;
    for (size_t i = 0; i < b.count; i++) {
        const float scale = scales_of(&b, start, v)[column % LANES];
        const float zero = zero_points_of(&b, start, v, vecs)[column % LANES];
        const uint8_t *lane =
            (const uint8_t *)start + numbers_bytes(&b) * vecs * LANES + column * 4;
        for (uint32_t k = 0; k < b.depth; k += parts, lane += vecs * VEC_BYTES)
            EACH (part, (int)parts) {
                const int32_t nibble = (lane[part % 4] >> (part & 4) & 0xf) - NIBBLE_ORIGIN;
                const int32_t number = bits == 8 ? (int8_t)lane[part % 4] : nibble;
                if (k + part < b.depth) *y++ = ((float)number - zero) * scale;
            }
        start += block_bytes(&b, bits) * vecs * LANES;
    }
}

#define KERNELS(name, bits)                                                     \
    static void multiply_##name(const gemm_job *j) {                            \
        FOR_WIDTH(div_up(j->columns, LANES), multiply, j, bits);                \
    }                                                                           \
    static void widen_##name(const gemm_job *j, char *wider) {                  \
        FOR_WIDTH(div_up(j->columns, LANES), widen, j, wider, bits);            \
    }                                                                           \
    static void read_##name(const gemm_job *j, size_t column, float *weights) { \
        read_column(j, column, weights, bits);                                  \
    }
KERNELS(bytes, 8)
KERNELS(nibbles, 4)

FAMILY(gemm_blocks) {
    product_kernels *bytes = &k->product[FORMAT_BYTES], *nibbles = &k->product[FORMAT_NIBBLES];
    bytes->multiply = multiply_bytes;
    bytes->widen = widen_bytes;
    bytes->read_column = read_bytes;
    nibbles->multiply = multiply_nibbles;
    nibbles->widen = widen_nibbles;
    nibbles->read_column = read_nibbles;
}
