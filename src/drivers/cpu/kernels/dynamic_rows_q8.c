/* Quantises the rows of a dynamic product, as dynamic_rows.h describes them. */
#include <math.h>

#include "drivers/cpu/kernels/byte_dots.h"

enum {
    /* Where a few large elements set a row's range, 255 steps would leave the others little. So
     * their mean size gets this many, up to a limit that keeps the numbers within int16_t. */
    MEAN_STEPS = 12,
    MOST_STEPS = 16 * UINT8_MAX,
    ELEMENTS_FOR_OUTLIER = 18, /* with fewer, a wide tile is faster */
};

/* A tile in the making. */
typedef struct {
    block_layout blocks;
    bool of_bytes; /* and not of floats */
    size_t depth, padded_depth;
    bool for_amx;
    size_t chunk_pitch, row_pitch; /* in pieces */
    float *gathered;
    int16_t *numbers;
    char *squares; /* the largest so far, of each vector of eight */
    piece *pieces;
    outlier *next_outlier;
    float given_step; /* or 0 */
} draft;

INLINE bool limits_pairs(const int bits) { return IN_PAIRS && bits == 8; }
INLINE int32_t origin_for(const int bits) {
    return bits == 8 ? ORIGIN_FOR_BYTES : ORIGIN_FOR_NIBBLES;
}

/* The row's elements in one run, padded with zeros. */
static const float *gather(const gemm_job *j, const draft *d, size_t row) {
    const char *x = j->a[row] + j->a_offset;
    if (j->tap_count == 1 && d->depth == d->padded_depth) return (const float *)(x + j->taps[0]);
    const size_t length = d->depth / j->tap_count;
    for (size_t t = 0; t < j->tap_count; t++)
        memcpy(d->gathered + t * length, x + j->taps[t], length * sizeof(float));
    memset(d->gathered + d->depth, 0, (d->padded_depth - d->depth) * sizeof(float));
    return d->gathered;
}

typedef struct {
    float lowest, highest, sum, magnitudes; /* the range takes in 0 */
} extent;

static extent measure(const float *x, size_t count) {
    vf lowest = {0}, highest = {0}, sum = {0}, magnitudes = {0};
    for (size_t i = 0; i < count; i += 4 * LANES) {
        vf v[4];
        EACH (n, 4) v[n] = vf_load_once(x + i + n * LANES);
        lowest = vf_min(lowest, vf_min(vf_min(v[0], v[1]), vf_min(v[2], v[3])));
        highest = vf_max(highest, vf_max(vf_max(v[0], v[1]), vf_max(v[2], v[3])));
        sum += (v[0] + v[1]) + (v[2] + v[3]);
        magnitudes += (vf_abs(v[0]) + vf_abs(v[1])) + (vf_abs(v[2]) + vf_abs(v[3]));
    }
    /* Each round folds the upper half onto the lower. The first also zips two vectors into one. */
    vf ends[2] = {lowest, -highest}, sums[2] = {sum, magnitudes};
    EACH (round, __builtin_ctz(LANES)) {
        vf halves[2];
        vf_zip_whole(ends[0], ends[1], halves);
        ends[0] = ends[1] = vf_min(halves[0], halves[1]);
        vf_zip_whole(sums[0], sums[1], halves);
        sums[0] = sums[1] = halves[0] + halves[1];
    }
    return (extent){ends[0][0], -ends[0][LANES - 1], sums[0][0], sums[0][LANES - 1]};
}

INLINE int32_t nearest(float x) { return vi_round(vf_splat(x))[0]; }

/* Fills d->numbers, and gives the row's centre. A row that is not finite gets a step of NaN. */
INLINE int32_t round_row(const draft *d, const float *x, float *step, const int bits) {
    const extent e = measure(x, d->padded_depth);
    const float per_element = 1 / (float)d->depth, per_level = 1.0f / UINT8_MAX;
    const float coarsest = MAX(e.highest * per_level - e.lowest * per_level, 1e-36f);
    if (isnan(e.magnitudes) || isinf(coarsest)) {
        *step = NAN;
        memset(d->numbers, 0, d->padded_depth * sizeof(int16_t));
        return 0;
    }
    const float wanted = e.magnitudes * (per_element / MEAN_STEPS);
    const float finest = coarsest * ((float)UINT8_MAX / MOST_STEPS);
    *step = d->given_step >= finest ? d->given_step : MIN(MAX(wanted, finest), coarsest);
    const float per_step = 1 / *step;
    /* The middle leaves no outliers if the range fits, and the mean leaves the smallest numbers. */
    const bool to_middle = *step >= coarsest && (!limits_pairs(bits) || isinf(e.magnitudes));
    const int32_t centre = to_middle ? nearest(e.lowest * per_step) - INT8_MIN
                                     : nearest(e.sum * per_element * per_step);
    int16_t *numbers = d->numbers;
    for (size_t i = 0, end = d->padded_depth; i < end; i += SHORTS) {
        const vi low = vi_round(vf_load(x + i) * per_step);
        const vi high = vi_round(vf_load(x + i + LANES) * per_step);
        vi_store(numbers + i, (vi)(vh_straighten(vh_pack(low, high)) - (int16_t)centre));
    }
    EACH (i, 2) vi_store(numbers + d->depth + i * SHORTS, (vi){0});
    return centre;
}

/* The same for a row that is bytes already. It overreads. */
INLINE int32_t centre_row(const gemm_job *j, const draft *d, size_t row) {
    const char *x = j->a[row] + j->a_offset;
    const size_t runs = j->tap_count, length = runs > 1 ? d->depth / runs : d->depth;
    const size_t whole = (length - 1) / VEC_BYTES * VEC_BYTES;
    vi sums = {0};
    for (size_t t = 0; t < runs; t++) {
        const char *run = x + j->taps[t];
        for (size_t i = 0; i < whole; i += VEC_BYTES) sums += vi_byte_sums(vb_load(run + i));
        sums += vi_byte_sums(vb_load(run + whole) & vb_first(length - whole));
    }
    int32_t sum = 0;
    EACH (i, LANES) sum += sums[i];
    const int32_t centre = nearest((float)sum * (1 / (float)d->depth));
    int16_t *numbers = d->numbers;
    for (size_t t = 0; t < runs; t++) {
        const char *run = x + j->taps[t];
        for (size_t i = 0; i < length; i += SHORTS)
            vi_store(numbers + i, (vi)(vh_from_bytes(vb_load(run + i)) - (int16_t)centre));
        numbers += length;
    }
    EACH (i, 2) vi_store(numbers + i * SHORTS, (vi){0});
    return centre;
}

/* A bit for each pair of numbers that the dot products cannot take. */
INLINE uint32_t unfit_pairs(vh numbers, const int bits) {
    vi unfit = (vi)((unsigned_vh)(numbers - INT8_MIN) >> 8) != 0;
#ifdef BYTE_PAIRS
    const vi sums = vi_madd(numbers, vh_splat(1));
    if (bits == 8) unfit |= (MOST_IN_PAIR - sums) | (MOST_IN_PAIR + sums);
#endif
    (void)bits;
    return vi_signs(unfit);
}

INLINE void take_out(draft *d, uint32_t k) {
    *d->next_outlier++ = (outlier){d->numbers[k], (uint16_t)k};
    d->numbers[k] = 0;
}

/* Of an unfit pair the larger goes, and the other too if it is no byte. */
INLINE void take_outliers(draft *d, const int bits) {
    const int16_t *numbers = d->numbers;
    for (size_t first = 0; first < d->padded_depth; first += 2 * 64) {
        uint64_t unfit = 0;
        for (size_t i = 0; i < MIN(2 * 64, d->padded_depth - first); i += SHORTS)
            unfit |= (uint64_t)unfit_pairs((vh)vi_load(numbers + first + i), bits) << i / 2;
        for (; unfit; unfit &= unfit - 1) {
            const uint32_t even = first + 2 * __builtin_ctzll(unfit);
            const int32_t a = numbers[even], b = numbers[even + 1];
            const uint32_t larger = even + ((b ^ b >> 31) > (a ^ a >> 31));
            take_out(d, larger);
            if (numbers[larger ^ 1] != (int8_t)numbers[larger ^ 1]) take_out(d, larger ^ 1);
        }
    }
}

#ifdef BYTE_PAIRS
/* Each lane gets the sums of the halves of its chunk's four. */
INLINE vh sum_steps(vh halves) {
    halves += (vh)vi_swap((vi)halves, 1);
    return halves + (vh)vi_swap((vi)halves, 2);
}

INLINE void write_starts(piece *x, size_t pitch, vb bytes, char *squares) {
    typedef uint64_t longs __attribute__((vector_size(VEC_BYTES)));
    const vh sums = sum_steps(vh_multiply_pairs(vb_splat(1), bytes));
    const longs factors = (longs){0} + 0x00010001ff80ff80; /* -128 twice, and then 1 twice */
    const longs both = (longs)((unsigned_vh)sums * (unsigned_vh)factors);
    EACH (i, VEC_BYTES / CHUNK)
        memcpy((char *)(x + i * pitch) + CHUNK, &(uint64_t){both[2 * i]}, sizeof(uint64_t));
    vi_store(squares, (vi)vh_max((vh)vi_load(squares), sum_steps(pair_squares((vi)bytes))));
}

static void write_wide(const draft *d, size_t row) {
    typedef uint64_t longs __attribute__((vector_size(VEC_BYTES)));
    wide_piece *x = (wide_piece *)d->pieces + row;
    for (size_t i = 0; i < d->padded_depth; i += SHORTS) {
        longs steps = (longs)vi_load(d->numbers + i);
        const longs differing = (steps ^ steps >> 16) & 0xffff0000;
        steps ^= differing ^ differing << 16;
        EACH (n, SHORTS / CHUNK) {
            memcpy(x, (const char *)&steps + n * sizeof *x, sizeof *x);
            x += d->chunk_pitch;
        }
    }
}

static void write_norms(const draft *d, uint16_t *norms) {
    for (size_t chunk = 0; chunk < d->padded_depth / CHUNK; chunk++) {
        int16_t halves[2];
        memcpy(halves, d->squares + chunk * CHUNK, sizeof halves);
        norms[chunk] = (uint16_t)length_above(MAX(halves[0], halves[1]));
    }
}
#endif

INLINE void write_pieces(const draft d, size_t row, const int bits) {
    piece *x = d.pieces + row * d.row_pitch;
    for (size_t i = 0; i < d.padded_depth; i += VEC_BYTES) {
        const vh low = (vh)vi_load(d.numbers + i), high = (vh)vi_load(d.numbers + i + SHORTS);
        const vb moved = (vb)vh_straighten((vh)vb_pack(low - INT8_MIN, high - INT8_MIN));
        const vb bytes = origin_for(bits) ? moved : moved ^ 0x80;
        EACH (n, VEC_BYTES / CHUNK)
            memcpy(x[n * d.chunk_pitch].bytes, (const char *)&bytes + n * CHUNK, CHUNK);
#ifdef BYTE_PAIRS
        if (bits == 8) write_starts(x, d.chunk_pitch, bytes, d.squares + i);
#endif
        x += VEC_BYTES / CHUNK * d.chunk_pitch;
    }
}

static void sum_blocks(const draft *d, int32_t origin, float *sums, size_t rows) {
    const int16_t *numbers = d->numbers;
    for (size_t i = 0; i < d->blocks.count; i++) {
        int32_t sum = origin * (int32_t)d->blocks.depth;
        for (size_t chunks = div_up(d->blocks.depth, CHUNK); chunks; chunks--) {
            for (size_t k = 0; k < CHUNK; k++) sum += numbers[k];
            numbers += CHUNK;
        }
        sums[i * rows] = (float)sum;
    }
}

static void *take(char **room, size_t bytes) {
    char *start = *room + -(uintptr_t)*room % OVERREAD;
    *room = start + bytes;
    return start;
}

/* Starts a tile in the room, and gives the end of what that takes. Outliers may follow. */
INLINE char *start_tile(draft *d, row_tile *t, size_t rows, char *room, size_t piece_bytes) {
    const size_t chunks = d->padded_depth / CHUNK;
    d->chunk_pitch = d->for_amx ? 1 : round_up(rows, TOGETHER);
    d->row_pitch = d->for_amx ? row_pitch(&d->blocks) / CHUNK : 1;
    const size_t pieces = d->for_amx ? rows * d->row_pitch : chunks * d->chunk_pitch;
    t->pieces = d->pieces = take(&room, pieces * piece_bytes);
    t->norms = take(&room, chunks * sizeof(uint16_t));
    t->block_sums = take(&room, d->blocks.count * rows * sizeof(float));
    t->outliers[0] = d->next_outlier = (outlier *)room;
    return room;
}

/* Fills d->numbers. */
INLINE void take_row(const gemm_job *j, const draft *d, size_t top, size_t r, row_tile *t,
                     const int bits) {
    const size_t row = top + r;
    const int32_t centre = limits_pairs(bits) && d->of_bytes
                               ? centre_row(j, d, row)
                               : round_row(d, gather(j, d, row), &t->steps[r], bits);
    t->centres[r] = centre - origin_for(bits);
}

INLINE bool is_one_block_of_bytes(const draft *d, const int bits) {
    return bits == 8 && d->blocks.count == 1;
}

/* Returns the end of what the tile has taken of the room, or NULL if it had better be wide. */
INLINE char *prepare_tile(const gemm_job *j, draft d, size_t top, size_t rows, row_tile *t,
                          char *room, const int bits) {
    const bool may_widen = IN_PAIRS && is_one_block_of_bytes(&d, bits);
    start_tile(&d, t, rows, room, sizeof(piece));
    t->wide = false;
    if (limits_pairs(bits) && rows > 1) memset(d.squares, 0, d.padded_depth);
    for (size_t r = 0; r < rows; r++) {
        take_row(j, &d, top, r, t, bits);
        float *sums = (float *)t->block_sums + r;
        /* With one block of bytes, outliers join the sums before its zero point is taken off. */
        const bool sums_outliers = is_one_block_of_bytes(&d, bits);
        if (d.blocks.zero_point_size && sums_outliers) sum_blocks(&d, origin_for(bits), sums, rows);
        take_outliers(&d, bits);
        if (d.blocks.zero_point_size && !sums_outliers)
            sum_blocks(&d, origin_for(bits), sums, rows);
        t->outliers[r + 1] = d.next_outlier;
        const size_t outliers = (size_t)(d.next_outlier - t->outliers[0]);
        if (may_widen && outliers * ELEMENTS_FOR_OUTLIER > MIN(r + 3, rows) * d.depth) return NULL;
        write_pieces(d, r, bits);
    }
    if (rows % TOGETHER) {
        t->centres[rows] = 0;
        write_pieces(d, rows, bits);
    }
#ifdef BYTE_PAIRS
    if (bits == 8 && rows > 1) write_norms(&d, (uint16_t *)t->norms);
#endif
    return (char *)d.next_outlier;
}

#ifdef BYTE_PAIRS
static char *prepare_wide_tile(const gemm_job *j, draft d, size_t top, size_t rows, row_tile *t,
                               char *room) {
    room = start_tile(&d, t, rows, room, sizeof(wide_piece));
    t->wide = true;
    for (size_t r = 0; r < rows; r++) {
        take_row(j, &d, top, r, t, 8);
        if (d.blocks.zero_point_size) sum_blocks(&d, 0, (float *)t->block_sums + r, rows);
        t->outliers[r + 1] = t->outliers[0];
        write_wide(&d, r);
    }
    return room;
}
#endif

INLINE void prepare(const gemm_job *j, char *prepared, const int bits) {
    row_tile *t = (row_tile *)prepared;
    char *room = (char *)(t + div_up(j->rows, TILE_ROWS));
    draft d = {j->blocks, !j->blocks.scale_size, total_depth(&j->blocks)};
    d.padded_depth = round_up(d.depth, VEC_BYTES);
    d.given_step = j->step ? *j->step : 0;
    d.gathered = take(&room, d.padded_depth * sizeof(float));
    d.numbers = take(&room, (d.padded_depth + VEC_BYTES) * sizeof(int16_t));
    d.squares = take(&room, d.padded_depth);
#ifdef WITH_AMX
    d.for_amx = suits_amx(j);
    if (d.for_amx && bits == 4) t->widened_panel = take(&room, d.padded_depth * MAX_PANEL);
#endif
    const size_t height = tile_height(j->rows);
    for (size_t top = 0; top < j->rows; top += height, t++) {
        const size_t rows = MIN(height, j->rows - top);
        char *end = prepare_tile(j, d, top, rows, t, room, bits);
#ifdef BYTE_PAIRS
        if (!end) end = prepare_wide_tile(j, d, top, rows, t, room);
#endif
        room = end;
    }
}

static void for_bytes(const gemm_job *j, char *prepared) { prepare(j, prepared, 8); }
static void for_nibbles(const gemm_job *j, char *prepared) { prepare(j, prepared, 4); }

FAMILY(dynamic_rows) {
    k->product[FORMAT_DYNAMIC_BYTES].prepare = for_bytes;
    k->product[FORMAT_DYNAMIC_NIBBLES].prepare = for_nibbles;
    k->product[FORMAT_Q8_PAIRS].prepare = IN_PAIRS ? for_bytes : NULL;
}
