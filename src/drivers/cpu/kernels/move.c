/* Moving elements: copies, transposes, and the blends of a resize. */
#include "drivers/cpu/kernels/vec/vec.h"

static void copy_rows(const block *b) {
    const size_t bytes = b->count, whole = (bytes - 1) / VEC_BYTES * VEC_BYTES;
    const ptrdiff_t to_pitch = b->pitch[0], from_pitch = b->pitch[1];
    const char *from = b->data[1];
    char *to = b->data[0];
    for (size_t rows = b->rows; rows; rows--, from += from_pitch, to += to_pitch) {
        if (bytes > 1024) {
            memcpy(to, from, bytes);
            continue;
        }
        for (size_t i = 0; i < whole; i += VEC_BYTES) {
            vb_store(to + i, vb_load(from + i));
            __asm__("" : "+r"(i)); /* or the loop becomes a call */
        }
        if (whole)
            vb_store(to + bytes - VEC_BYTES, vb_load(from + bytes - VEC_BYTES));
        else
            vb_store_n(to, vb_load_n(from, bytes), bytes);
    }
}

static void transpose(const char *x, ptrdiff_t x_pitch, char *y, ptrdiff_t y_pitch, size_t rows,
                      size_t columns) {
    for (size_t top = 0; top < rows; top += LANES)
        for (size_t left = 0; left < columns; left += LANES) {
            const size_t height = MIN(LANES, rows - top), width = MIN(LANES, columns - left);
            const char *from = x + (ptrdiff_t)top * x_pitch + left * 4;
            char *to = y + (ptrdiff_t)left * y_pitch + top * 4;
            vf v[LANES];
            EACH (i, LANES)
                v[i] = (size_t)i < height ? vf_load_n(from + i * x_pitch, width) : (vf){0};
            vf_transpose(v);
            EACH (i, LANES)
                if ((size_t)i < width) vf_store_n(to + i * y_pitch, v[i], height);
        }
}

/* Without a fused multiply-add, as quantised resizes pass through here. */
INLINE vf mix(vf a, vf b, float weight) { return a * (1 - weight) + b * weight; }

static void blend_rows(const float *a, const float *b, float weight, float *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vf_store(y + i, mix(vf_load(a + i), vf_load(b + i), weight));
    if (i < count)
        vf_store_n(y + i, mix(vf_load_n(a + i, count - i), vf_load_n(b + i, count - i), weight),
                   count - i);
}

static void blend_pixels(const float *row, const blend *blends, size_t count, size_t channels,
                         float *y) {
    const float *end = y + count * channels;
    for (; y < end; y += channels, blends++) {
        const blend b = *blends;
        for (size_t c = 0; c < channels; c += LANES) {
            /* A whole vector where it fits: the next pixel overwrites the excess. */
            const vf v = mix(vf_load(row + b.left + c), vf_load(row + b.right + c), b.weight);
            if ((size_t)(end - y) >= c + LANES)
                vf_store(y + c, v);
            else
                vf_store_n(y + c, v, MIN(LANES, channels - c));
        }
    }
}

FAMILY(move) {
    k->copy_rows = copy_rows;
    k->transpose = transpose;
    k->blend_rows = blend_rows;
    k->blend_pixels = blend_pixels;
}
