/* The matrix product of the integer LSTMs and SVDF, which mostly has one row. So the weights are the unsigned side,
 * which is the cheaper to widen, and their zero point costs one term for each row. */
#include "drivers/cpu/kernels/vec/fixed_point.h"

enum {
    VECS = FIXED_BLOCK / LANES,
    CHAINS = DOT_DEPTH == 4 && VECS < 8 ? 2 : 1, /* of sums, to hide a dot product's latency */
};

typedef uint16_t unsigned_vh __attribute__((vector_size(VEC_BYTES)));
typedef int16_t half_vh __attribute__((vector_size(VEC_BYTES / 2), aligned(1), may_alias));

/* A prepared row is its term, and then its inputs: as signed bytes, or as the even and then the odd ones in int16_t. */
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
        vh_store(row + INPUTS_AT + i, DOT_DEPTH == 4 ? pairs : (vh)((unsigned_vh)pairs << 8) >> 8);
        if (DOT_DEPTH != 4) vh_store(row + INPUTS_AT + odd_offset(depth) + i, pairs >> 8);
    }
    const int32_t centre = DOT_DEPTH == 4 ? DOT_CENTRE : 0;
    const int32_t term = (centre - job->weight_zero) * (int32_t)(vi_sum(sums) - 128 * (int64_t)depth);
    memcpy(row, &term, sizeof term);
}

INLINE vi take_step(vi sum, vi weights, const char *x, size_t odd) {
#if !defined(BY_LANE) || defined(__ARM_FEATURE_DOTPROD)
    if (DOT_DEPTH == 4) return vi_dot(sum, weights, vi_splat_at(x));
#endif
    const vi evens = vi_madd((vh)weights & 0xff, (vh)vi_splat_at(x));
    const vi odds = vi_madd((vh)((unsigned_vh)weights >> 8), (vh)vi_splat_at(x + odd));
    return vi_add(sum, evens + odds);
}

INLINE void multiply_block(const fixed_block *b, const char *row, size_t depth, vi sums[VECS]) {
    vi chains[CHAINS][VECS] = {0};
    const char *x = row + INPUTS_AT;
    for (size_t step = 0; 4 * step < depth; step += CHAINS)
        EACH (c, CHAINS)
            EACH (v, VECS) {
                const vi weights = (vi)vf_load_once(b->steps[step + c][v * LANES]);
                chains[c][v] = take_step(chains[c][v], weights, x + 4 * (step + c), odd_offset(depth));
            }
    EACH (v, VECS) {
        sums[v] = vi_add(vi_load(b->bias + v * LANES), vi_splat_at(row));
        EACH (c, CHAINS) sums[v] = vi_add(sums[v], chains[c][v]);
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
            vb_store_n(y + column, vb_min(vb_max(bytes, lo), hi), MIN(SHORTS, job->columns - column));
        }
    }
}

static void fixed_product(const fixed_product_job *job) {
    const size_t depth = job->depth, row_bytes = fixed_row_bytes(depth);
    for (size_t r = 0; r < job->rows; r++) prepare_row(job, job->x + r * job->x_pitch, job->scratch + r * row_bytes);
    for (size_t first = 0; first < job->columns; first += FIXED_BLOCK) {
        const fixed_block *b = (const fixed_block *)(job->blocks + first / FIXED_BLOCK * fixed_block_bytes(depth));
        for (size_t r = 0; r < job->rows; r++) {
            vi sums[VECS];
            multiply_block(b, job->scratch + r * row_bytes, depth, sums);
            EACH (v, VECS) sums[v] = vi_scale(sums[v], b->ratio);
            if (job->addend) {
                const half_vh *addend = (const half_vh *)(job->addend + r * job->addend_pitch) + first / LANES;
                EACH (v, VECS) sums[v] += __builtin_convertvector(addend[v], vi);
            }
            store_block(job, r, first, sums);
        }
    }
}

FAMILY(fixed_product) { k->fixed_product = fixed_product; }
