/* How each instruction set multiplies a chunk of a dynamic product. It defines
 *     piece                 one row's part of a chunk
 *     ORIGIN_FOR_BYTES, ORIGIN_FOR_NIBBLES
 *                           what is added to a row's numbers to make its bytes, for such weights
 *     TOGETHER              how many rows it would take at once
 *     add_chunk(sums, w, x, kind, rows, vecs)
 * which adds the products of the rows at x and the chunk's weights. With TOGETHER rows the
 * weights first pass through `arrange`, and the sums at last through `straighten`. */
#include "drivers/cpu/kernels/block_weights.h"
#include "drivers/cpu/kernels/dynamic_rows.h"

enum { CHUNK_STEPS = CHUNK / 4, SHORTS = VEC_BYTES / 2 };

typedef vi chunk_weights[CHUNK_STEPS][MAX_VECS];
typedef uint16_t unsigned_vh __attribute__((vector_size(VEC_BYTES)));

/* What is known of a chunk's weights: they had 4 bits, or 8; and then whether the bounds
 * of byte_pairs.h hold. */
typedef enum { OF_NIBBLES, OF_BYTES, WITHIN_BOUNDS } chunk_kind;

/* The even or the odd signed bytes. */
INLINE vh widen_half(vi bytes, const int odd) {
    return (vh)(odd ? (unsigned_vh)bytes : (unsigned_vh)bytes << 8) >> 8;
}

#if defined(BYTE_PAIRS)
enum { IN_PAIRS = true };
#include "drivers/cpu/kernels/x86/byte_pairs.h"
#else
enum { IN_PAIRS = false };

typedef struct piece {
    uint8_t bytes[CHUNK];
} piece;

#if defined(BY_LANE)
#include "drivers/cpu/kernels/arm/byte_dots.h"
#else
enum { TOGETHER = 1, ORIGIN_FOR_BYTES = 128, ORIGIN_FOR_NIBBLES = 128 };

INLINE vi add_step(vi sum, vi x, vi w) {
    if (DOT_DEPTH == 4) return vi_dot(sum, x, w);
    sum = vi_dot(sum, x & 0x00ff00ff, (vi)widen_half(w, false));
    return vi_dot(sum, (vi)((unsigned_vh)x >> 8), (vi)widen_half(w, true));
}

INLINE void add_chunk(vi sums[][MAX_VECS], chunk_weights w, const piece *x, const chunk_kind kind,
                      const int rows, const int vecs) {
    (void)kind;
    (void)rows;
    EACH (step, CHUNK_STEPS) {
        const vi four = vi_splat_at(x->bytes + 4 * step);
        EACH (v, vecs) sums[0][v] = add_step(sums[0][v], four, w[step][v]);
    }
}
#endif
#endif

_Static_assert(sizeof(piece) <= MOST_PIECE_BYTES, "prepared_bytes leaves room for the pieces");
