/* Moving elements: copies, transposes, and the blends of a resize. */
#include "drivers/cpu/kernels/vec/vec.h"

typedef uint16_t __attribute__((may_alias, aligned(1))) any_16;
typedef uint32_t __attribute__((may_alias, aligned(1))) any_32;
typedef uint64_t __attribute__((may_alias, aligned(1))) any_64;

/* ---- Rows of bytes. ---- */

enum { LONG_RUN = 1024 }; /* bytes, past which memcpy is faster */

/* Up to a vector. */
INLINE void copy_piece(char *to, const char *from, uint8_t flip, const size_t size) {
    typedef uint8_t sixteen __attribute__((vector_size(16)));
    if (size == VEC_BYTES) {
        vb_store(to, vb_load(from) ^ flip);
    } else if (size >= sizeof(sixteen)) {
        EACH (i, (int)(size / sizeof(sixteen))) {
            sixteen v;
            memcpy(&v, from + i * sizeof v, sizeof v);
            v ^= flip;
            memcpy(to + i * sizeof v, &v, sizeof v);
        }
    } else {
        const uint64_t flips = flip * UINT64_C(0x0101010101010101);
        if (size == 8) *(any_64 *)to = *(const any_64 *)from ^ flips;
        if (size == 4) *(any_32 *)to = *(const any_32 *)from ^ (uint32_t)flips;
        if (size == 2) *(any_16 *)to = *(const any_16 *)from ^ (uint16_t)flips;
        if (size == 1) *(uint8_t *)to = *(const uint8_t *)from ^ flip;
    }
}

/* A row's last piece overlaps the one before it. */
INLINE void copy_in_pieces(const block b, const size_t size) {
    const size_t last = b.count - size;
    const char *from = b.data[1];
    char *to = b.data[0];
    for (size_t rows = b.rows; rows; rows--, from += b.pitch[1], to += b.pitch[0]) {
        if (size == VEC_BYTES)
            _Pragma("GCC unroll 2") for (size_t i = 0; i < last; i += size)
                copy_piece(to + i, from + i, b.flip, size);
        else if (last)
            copy_piece(to, from, b.flip, size);
        copy_piece(to + last, from + last, b.flip, size);
    }
}

INLINE void copy_block(const block *b) {
    if (b->count > LONG_RUN && !b->flip) {
        for (ptrdiff_t row = 0; row < (ptrdiff_t)b->rows; row++)
            memcpy(b->data[0] + row * b->pitch[0], b->data[1] + row * b->pitch[1], b->count);
        return;
    }
    EACH (halvings, __builtin_ctz(VEC_BYTES) + 1) {
        const size_t size = VEC_BYTES >> halvings;
        if (b->count >= size && (!halvings || b->count < 2 * size)) copy_in_pieces(*b, size);
    }
}

/* A row that repeats is first written a few times, and then copied in long runs. */
static bool repeats_densely(const block *b) {
    return !b->pitch[1] && b->pitch[0] == (ptrdiff_t)b->count && b->rows * b->count > 4 * LONG_RUN;
}

static void copy_rows(const block *b) {
    block head = *b;
    if (repeats_densely(b)) head.rows = div_up(4 * LONG_RUN, b->count);
    copy_block(&head);
    const size_t step = head.rows * b->count, all = b->rows * b->count;
    for (size_t done = step; done < all; done += step)
        memcpy(b->data[0] + done, b->data[0], MIN(step, all - done));
}

static void copy_run(char *to, const char *from, size_t bytes, uint8_t flip) {
    copy_block(&(block){{to, (char *)from}, .count = bytes, .rows = 1, .flip = flip});
}

/* ---- Transposes. ---- */

INLINE void transpose_tile(const char *x, ptrdiff_t x_pitch, char *y, ptrdiff_t y_pitch,
                           size_t height, size_t width) {
    vf v[LANES];
    EACH (i, LANES) v[i] = (size_t)i < height ? vf_load_n(x + i * x_pitch, width) : (vf){0};
    vf_transpose(v);
    EACH (i, LANES)
        if ((size_t)i < width) vf_store_n(y + i * y_pitch, v[i], height);
}

/* In squares of whole cache lines, as large pitches crowd a few sets of the cache. */
static void transpose(const char *x, ptrdiff_t x_pitch, char *y, ptrdiff_t y_pitch, size_t rows,
                      size_t columns) {
    enum { LINE = 16 };
    for (size_t first = 0; first < columns; first += LINE)
        for (size_t top = 0; top < rows; top += LANES)
            for (size_t left = first; left < MIN(first + LINE, columns); left += LANES) {
                const size_t height = MIN(LANES, rows - top), width = MIN(LANES, columns - left);
                const char *from = x + (ptrdiff_t)top * x_pitch + left * 4;
                char *to = y + (ptrdiff_t)left * y_pitch + top * 4;
                if (height == LANES && width == LANES)
                    transpose_tile(from, x_pitch, to, y_pitch, LANES, LANES);
                else
                    transpose_tile(from, x_pitch, to, y_pitch, height, width);
            }
}

enum { ZIPPED = 16 }; /* the bytes within which a zip works */

/* From ZIPPED rows of `width` bytes. */
INLINE void transpose_byte_tile(const char *x, ptrdiff_t x_pitch, char *y, ptrdiff_t y_pitch,
                                uint8_t flip, const int width) {
    vb v[ZIPPED];
    EACH (i, ZIPPED) v[i] = vb_load_n(x + i * x_pitch, width) ^ flip;
    EACH (round, __builtin_ctz(ZIPPED)) {
        vb zipped[ZIPPED];
        EACH (i, ZIPPED / 2) {
            zipped[2 * i] = (vb)vb_zip_low(v[i], v[i + ZIPPED / 2]);
            zipped[2 * i + 1] = (vb)vb_zip_high(v[i], v[i + ZIPPED / 2]);
        }
        EACH (i, ZIPPED) v[i] = zipped[i];
    }
    EACH (part, width / ZIPPED)
        EACH (i, ZIPPED)
            memcpy(y + (part * ZIPPED + i) * y_pitch, (char *)&v[i] + part * ZIPPED, ZIPPED);
}

/* The last tiles overlap those before them. */
INLINE void transpose_bytes(const block b, const int width) {
    for (size_t i = 0; i < b.count; i += ZIPPED)
        for (size_t j = 0; j < b.rows; j += width) {
            const ptrdiff_t top = MIN(i, b.count - ZIPPED), left = MIN(j, b.rows - width);
            transpose_byte_tile(b.data[1] + top * b.step[1] + left, b.step[1],
                                b.data[0] + left * b.pitch[0] + top, b.pitch[0], b.flip, width);
        }
}

/* ---- Elements at any steps. Where those are constants, the compiler finds the shuffles. ---- */

INLINE void copy_one(char *to, ptrdiff_t i, const char *from, ptrdiff_t j, uint8_t flip,
                     const ptrdiff_t size) {
    if (size == 1) ((uint8_t *)to)[i] = ((const uint8_t *)from)[j] ^ flip;
    if (size == 2) ((any_16 *)to)[i] = ((const any_16 *)from)[j];
    if (size == 4) ((any_32 *)to)[i] = ((const any_32 *)from)[j];
    if (size == 8) ((any_64 *)to)[i] = ((const any_64 *)from)[j];
}

/* To dense rows, from every `step`th element. */
INLINE void pick(block b, const ptrdiff_t step, const ptrdiff_t size) {
    for (; b.rows; b.rows--, b.data[0] += b.pitch[0], b.data[1] += b.pitch[1]) {
        char *to = b.data[0];
        const char *from = b.data[1];
        const uint8_t flip = b.flip;
        const ptrdiff_t count = (ptrdiff_t)b.count;
        SIMD for (ptrdiff_t i = 0; i < count; i++) copy_one(to, i, from, i * step, flip, size);
    }
}

/* Defines a function from planes, `plane` bytes apart, to pixels of a few channels, or back. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define INTERLEAVE(name, T)                                                                      \
    INLINE void name(T *restrict pixels, char *planes, ptrdiff_t plane, ptrdiff_t count, T flip, \
                     const bool back, const int channels) {                                      \
        T *a = (T *)planes, *b = (T *)(planes + plane);                                          \
        T *c = (T *)(planes + plane * (channels > 2) * 2),                                       \
          *d = (T *)(planes + plane * (channels > 3) * 3);                                       \
        if (back) {                                                                              \
            SIMD for (ptrdiff_t i = 0; i < count; i++) {                                         \
                const T *pixel = pixels + i * channels;                                          \
                a[i] = pixel[0] ^ flip;                                                          \
                b[i] = pixel[1] ^ flip;                                                          \
                if (channels > 2) c[i] = pixel[2] ^ flip;                                        \
                if (channels > 3) d[i] = pixel[3] ^ flip;                                        \
            }                                                                                    \
            return;                                                                              \
        }                                                                                        \
        SIMD for (ptrdiff_t i = 0; i < count; i++) {                                             \
            T *pixel = pixels + i * channels;                                                    \
            pixel[0] = a[i] ^ flip;                                                              \
            pixel[1] = b[i] ^ flip;                                                              \
            if (channels > 2) pixel[2] = c[i] ^ flip;                                            \
            if (channels > 3) pixel[3] = d[i] ^ flip;                                            \
        }                                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

INTERLEAVE(interleave_8, uint8_t)
INTERLEAVE(interleave_32, uint32_t)

INLINE void interleave(char *pixels, char *planes, ptrdiff_t plane, ptrdiff_t count, uint8_t flip,
                       const bool back, const int channels, const ptrdiff_t size) {
    if (size == 1)
        interleave_8((uint8_t *)pixels, planes, plane, count, flip, back, channels);
    else
        interleave_32((uint32_t *)pixels, planes, plane, count, 0, back, channels);
}

INLINE bool copy_channels(const block *b, const int channels, const ptrdiff_t size) {
    if (b->count == (size_t)channels && b->pitch[0] == channels * size)
        interleave(b->data[0], b->data[1], b->step[1], (ptrdiff_t)b->rows, b->flip, false, channels,
                   size);
    else if (b->rows == (size_t)channels && b->step[1] == channels * size)
        interleave(b->data[1], b->data[0], b->pitch[0], (ptrdiff_t)b->count, b->flip, true,
                   channels, size);
    else
        return false;
    return true;
}

/* For a block whose rows are columns of the source. Returns false if it has no way. */
INLINE bool copy_transposed(const block *b, const ptrdiff_t size) {
    if (copy_channels(b, 2, size) || copy_channels(b, 3, size) || copy_channels(b, 4, size))
        return true;
    if (size == 4 && b->rows > 2)
        transpose(b->data[1], b->step[1], b->data[0], b->pitch[0], b->count, b->rows);
    else if (size == 1 && b->count >= ZIPPED && b->rows >= VEC_BYTES)
        transpose_bytes(*b, VEC_BYTES);
    else if (size == 1 && b->count >= ZIPPED && b->rows >= ZIPPED)
        transpose_bytes(*b, ZIPPED);
    else
        return false;
    return true;
}

INLINE void copy_sized(const block *whole, const ptrdiff_t size) {
    block b = *whole;
    const bool dense = b.step[0] == size, common = size == 1 || size == 4;
    const bool long_rows = b.count * size >= VEC_BYTES;
    if (dense && !b.step[1] && b.rows == 1 && b.count > 1024 &&
        !memcmp(b.data[1], b.data[1] + 1, size - 1)) {
        memset(b.data[0], *b.data[1] ^ b.flip, b.count * size);
        return;
    }
    if (dense && long_rows && !b.step[1]) {
        pick(b, 0, size);
        return;
    }
    if (dense && common && b.pitch[1] == size && copy_transposed(whole, size)) return;
    if (dense && common && long_rows && b.step[1] == -size) {
        pick(b, -1, size);
        return;
    }
    if (dense && common && long_rows && b.step[1] == 2 * size) {
        pick(b, 2, size);
        return;
    }
    for (; b.rows; b.rows--, b.data[0] += b.pitch[0], b.data[1] += b.pitch[1])
        for (ptrdiff_t i = 0; i < (ptrdiff_t)b.count; i++)
            copy_one(b.data[0] + i * b.step[0], 0, b.data[1] + i * b.step[1], 0, b.flip, size);
}

static void copy_elements(const block *b, size_t size) {
    EACH (i, 4)
        if (size == 1u << i) copy_sized(b, 1 << i);
}

/* ---- Resizes. ---- */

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
    k->copy_run = copy_run;
    k->copy_rows = copy_rows;
    k->copy_elements = copy_elements;
    k->transpose = transpose;
    k->blend_rows = blend_rows;
    k->blend_pixels = blend_pixels;
}
