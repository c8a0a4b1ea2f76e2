/* The matrix product of the integer LSTMs and SVDF, which mostly has one row. So the weights are
 * the unsigned side, which is the cheaper to widen, and their zero point costs one term for each
 * row. */
#include "drivers/cpu/kernels/vec/fixed_point.h"

enum { VECS = FIXED_BLOCK / LANES, TILE_ROWS = 2, WIDENS = DOT_DEPTH == 2 };

typedef uint16_t unsigned_vh __attribute__((vector_size(VEC_BYTES)));
typedef int16_t half_vh __attribute__((vector_size(VEC_BYTES / 2), aligned(1), may_alias));

/* A prepared row is its term, and then its inputs: as signed bytes, or as the even and then the odd
 * ones in int16_t. */
enum { INPUTS_AT = 4 * MAX_LANES };
INLINE size_t odd_offset(size_t depth) { return round_up(depth, 4 * MAX_LANES); }

static void prepare_row(const fixed_product_job *job, const char *x, char *row) {
    const size_t depth = job->depth;
    vi sums = {0};
    for (size_t i = 0; i < depth; i += VEC_BYTES) {
        const size_t count = MIN(VEC_BYTES, depth - i);
        const vb stored = count == VEC_BYTES ? vb_load(x + i) : vb_load_n(x + i, count);
        const vh pairs = (vh)((stored ^ 128) & vb_first(count));
        sums += vi_byte_sums(stored);
        vh_store(row + INPUTS_AT + i, WIDENS ? (vh)((unsigned_vh)pairs << 8) >> 8 : pairs);
        if (WIDENS) vh_store(row + INPUTS_AT + odd_offset(depth) + i, pairs >> 8);
    }
    const int32_t term =
        (DOT_CENTRE - job->weight_zero) * (int32_t)(vi_sum(sums) - 128 * (int64_t)depth);
    memcpy(row, &term, sizeof term);
}

#if defined(BY_LANE) && !defined(__ARM_FEATURE_DOTPROD)
/* Two lanes for each column, as two products are all that an instruction adds. They leave room
 * for one row. */
typedef int32x4x2_t accumulator;
enum { TALLEST = 1 };

INLINE accumulator take_step(accumulator sum, vi weights, const char *x, size_t odd) {
    (void)odd;
    const int8x16_t w = S8((vb)weights ^ DOT_CENTRE), inputs = S8(vi_splat_at(x));
    sum.val[0] = vpadalq_s16(sum.val[0], vmull_s8(vget_low_s8(w), vget_low_s8(inputs)));
    sum.val[1] = vpadalq_s16(sum.val[1], vmull_high_s8(w, inputs));
    return sum;
}

INLINE vi total_of(accumulator sum) { return (vi)vpaddq_s32(sum.val[0], sum.val[1]); }
#else
typedef vi accumulator;
enum { TALLEST = TILE_ROWS * VECS <= ACCUMULATORS ? TILE_ROWS : 1 };

INLINE vi take_step(vi sum, vi weights, const char *x, size_t odd) {
    if (!WIDENS) return vi_dot(sum, weights, vi_splat_at(x));
    sum = vi_dot(sum, weights & 0x00ff00ff, vi_splat_at(x));
    return vi_dot(sum, (vi)((unsigned_vh)weights >> 8), vi_splat_at(x + odd));
}

INLINE vi total_of(vi sum) { return sum; }
#endif

/* Where the rows are too few to hide a dot product's latency, alternate steps go into sums
 * of their own. */
INLINE void multiply_block(const fixed_block *b, const char *prepared, size_t depth,
                           vi sums[][VECS], const int rows) {
    const int chains = !WIDENS && rows * VECS < 8 ? 2 : 1;
    accumulator acc[2][TILE_ROWS][VECS];
    EACH (c, chains)
        EACH (r, rows)
            EACH (v, VECS) acc[c][r][v] = (accumulator){0};
    for (size_t step = 0; 4 * step < depth; step += chains)
        EACH (c, chains)
            EACH (v, VECS) {
                const vi weights = (vi)vf_load_once(b->steps[step + c][v * LANES]);
                EACH (r, rows) {
                    const char *x =
                        prepared + r * fixed_row_bytes(depth) + INPUTS_AT + 4 * (step + c);
                    acc[c][r][v] = take_step(acc[c][r][v], weights, x, odd_offset(depth));
                }
            }
    EACH (r, rows)
        EACH (v, VECS) {
            sums[r][v] = vi_add(vi_load(b->bias + v * LANES),
                                vi_splat_at(prepared + r * fixed_row_bytes(depth)));
            EACH (c, chains) sums[r][v] = vi_add(sums[r][v], total_of(acc[c][r][v]));
        }
}

INLINE void store_block(const fixed_product_job *job, size_t r, size_t first, const vi sums[VECS]) {
    char *y = job->y + r * job->y_pitch;
    EACH (v, VECS / 2) {
        const size_t column = first + v * SHORTS;
        const vh shorts = vh_straighten(vh_pack(sums[2 * v], sums[2 * v + 1]));
        if (!job->narrows) {
            vh_store(y + column * sizeof(int16_t), shorts);
        } else if (column < job->columns) {
            const vb bytes = vb_from_shorts(shorts, (int16_t)job->limits.zero);
            const vb lo = vb_splat((uint8_t)job->limits.lo), hi = vb_splat((uint8_t)job->limits.hi);
            vb_store_n(y + column, vb_min(vb_max(bytes, lo), hi),
                       MIN(SHORTS, job->columns - column));
        }
    }
}

INLINE void tile(const fixed_product_job *job, size_t top, size_t first, const int rows) {
    const fixed_block *b =
        (const fixed_block *)(job->blocks + first / FIXED_BLOCK * fixed_block_bytes(job->depth));
    vi sums[TILE_ROWS][VECS];
    multiply_block(b, job->scratch + top * fixed_row_bytes(job->depth), job->depth, sums, rows);
    EACH (r, rows) {
        EACH (v, VECS) sums[r][v] = vi_scale(sums[r][v], b->ratio);
        if (job->addend) {
            const half_vh *addend =
                (const half_vh *)(job->addend + (top + r) * job->addend_pitch) + first / LANES;
            EACH (v, VECS) sums[r][v] += __builtin_convertvector(addend[v], vi);
        }
        store_block(job, top + r, first, sums[r]);
    }
}

static void fixed_product(const fixed_product_job *job) {
    for (size_t r = 0; r < job->rows; r++)
        prepare_row(job, job->x + r * job->x_pitch, job->scratch + r * fixed_row_bytes(job->depth));
    for (size_t first = 0; first < job->columns; first += FIXED_BLOCK) {
        size_t top = 0;
        for (; top + TALLEST <= job->rows; top += TALLEST) tile(job, top, first, TALLEST);
        if (TALLEST > 1 && top < job->rows) tile(job, top, first, 1);
    }
}

FAMILY(fixed_product) { k->fixed_product = fixed_product; }
