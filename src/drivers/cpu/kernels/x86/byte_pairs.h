/* byte_dots.h for x86 without VNNI. vpmaddubsw makes twice as many products as vpmaddwd, but into
 * 16 bits, so each half of a lane sums eight products of a chunk before they are widened.
 *
 * Nibbles leave room for that. Bytes are made the unsigned side, and then
 *   - no pair saturates, as a row's neighbours never sum to more than MOST_IN_PAIR: one that would
 *     is an outlier;
 *   - a half starts at -128 times its numbers' sum, which wraps it back to the signed products;
 *   - those fit if the lengths of the two vectors of eight multiply to less than 2^15, as they
 *     nearly always do in a trained network. Otherwise each step is widened by itself.
 * The sums are exact either way. A tile that would have too many outliers, as noise does, is wide:
 * it keeps its numbers as int16_t for vpmaddwd. */

enum { TOGETHER = 1, ORIGIN_FOR_BYTES = 0, ORIGIN_FOR_NIBBLES = 128, MOST_IN_PAIR = 128 };

typedef struct piece {
    uint8_t bytes[CHUNK];
    int16_t starts[2], sums[2]; /* of the halves */
} piece;

typedef struct {
    int16_t numbers[CHUNK]; /* of each step, the even ones and then the odd */
} wide_piece;

/* Keeps the additions in order, and so the registers few. */
INLINE vh add_wrapping(vh sum, vh term) {
    vh result = (vh)((unsigned_vh)sum + (unsigned_vh)term);
    KEEP_IN_REGISTER(result);
    return result;
}

INLINE void add_chunk(vi sums[][MAX_VECS], chunk_weights w, const piece *x, const chunk_kind kind,
                      const int rows, const int vecs) {
    (void)rows;
    const vh ones = vh_splat(1);
    const vi start = vi_madd((vh)vi_splat_at(x->sums), vh_splat(INT8_MIN));
    vh halves[MAX_VECS];
    EACH (v, vecs) {
        if (kind == WITHIN_BOUNDS) halves[v] = (vh)vi_splat_at(x->starts);
        if (kind == OF_BYTES) sums[0][v] = vi_add(sums[0][v], start);
    }
    EACH (step, CHUNK_STEPS) {
        const vb four = (vb)vi_splat_at(x->bytes + 4 * step);
        EACH (v, vecs) {
            const vb weights = (vb)w[step][v];
            const vh pairs = kind == OF_NIBBLES ? vh_multiply_pairs(four, weights)
                                                : vh_multiply_pairs(weights, four);
            if (kind == OF_BYTES)
                sums[0][v] = vi_dot(sums[0][v], (vi)pairs, (vi)ones);
            else
                halves[v] = kind == OF_NIBBLES && !step ? pairs : add_wrapping(halves[v], pairs);
        }
    }
    if (kind != OF_BYTES)
        EACH (v, vecs) sums[0][v] = vi_add(sums[0][v], vi_madd(halves[v], ones));
}

/* ---- The bounds. A tile of rows has the longest of its vectors of eight for each chunk. A panel
 * has half of that in a byte, which so many chunks share that they take one row of the header. */

enum { SQUARE_UNIT = 8 };

/* The sum of the squares of each pair of signed bytes, in SQUARE_UNIT and rounded up. */
INLINE vh pair_squares(vi bytes) {
    const unsigned_vh even = (unsigned_vh)widen_half(bytes, false);
    const unsigned_vh odd = (unsigned_vh)widen_half(bytes, true);
    return (vh)((even * even + odd * odd + (SQUARE_UNIT - 1)) / SQUARE_UNIT);
}

INLINE uint32_t length_above(int32_t squares) {
    return (uint32_t)__builtin_sqrtf((float)(squares * SQUARE_UNIT)) + 1;
}

INLINE uint32_t bound_shift(size_t chunks, size_t vecs) {
    uint32_t shift = 0;
    while (vecs * VEC_BYTES << shift < chunks) shift++;
    return shift;
}

INLINE bool within_bounds(uint32_t norm, uint32_t bound) { return norm * 2 * bound <= INT16_MAX; }
