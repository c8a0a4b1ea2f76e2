/* Many elements into one: reductions, pools and softmax. */
#include <math.h>

#include "drivers/cpu/kernels/vec/functions.h"
#include "drivers/cpu/kernels/vec/quantised.h"

/* The fold so far of one vector's worth of elements. Only a sum of bytes needs all four. */
typedef struct {
    vi v[4];
} partial;

INLINE size_t element_size(const fold_kind kind) { return kind >= FOLD_SUM_Q8 ? 1 : 4; }

INLINE bool sums_bytes(const fold_kind kind) { return kind == FOLD_SUM_Q8 || kind == FOLD_MEAN_Q8; }

INLINE bool picks_a_byte(const fold_kind kind) {
    return kind == FOLD_MAX_Q8 || kind == FOLD_MIN_Q8;
}

INLINE partial start(const fold_kind kind) {
    if (kind == FOLD_MIN_Q8) return (partial){{vi_splat(-1)}};
    return (partial){{(vi)vf_splat(kind == FOLD_MAX || kind == FOLD_MAX_NUMBER ? -INFINITY
                                   : kind == FOLD_MIN                          ? INFINITY
                                                                               : 0)}};
}

INLINE void take(partial *p, vb x, const fold_kind kind) {
    const vf so_far = (vf)p->v[0];
    if (kind == FOLD_SUM) p->v[0] = (vi)(so_far + (vf)x);
    if (kind == FOLD_MAX) p->v[0] = (vi)vf_maximum((vf)x, so_far);
    if (kind == FOLD_MIN) p->v[0] = (vi)vf_minimum((vf)x, so_far);
    if (kind == FOLD_MAX_NUMBER) p->v[0] = (vi)vf_max((vf)x, so_far);
    if (kind == FOLD_MAX_Q8) p->v[0] = (vi)vb_max(x, (vb)so_far);
    if (kind == FOLD_MIN_Q8) p->v[0] = (vi)vb_min(x, (vb)so_far);
    if (sums_bytes(kind)) {
        vi wide[4];
        zip_pairs(x, (vb){0}, wide);
        EACH (i, 4) p->v[i] = vi_add(p->v[i], wide[i]);
    }
}

/* sum / count, with halves away from zero. The float estimate is at most 1 off, which the
 * remainder shows. */
INLINE vi divide_rounding(vi sum, int32_t count, float reciprocal) {
    const vi negative = sum < 0, magnitude = (sum ^ negative) - negative;
    const vi estimate = vi_round(vf_from_int(magnitude) * reciprocal);
    const vi twice_rest = (magnitude - estimate * count) * 2;
    const vi quotient = estimate - (twice_rest >= count) + (twice_rest < -count);
    return (quotient ^ negative) - negative;
}

INLINE vb finish(partial p, size_t count, int32_t offset, float scale, limits l,
                 const fold_kind kind) {
    if (picks_a_byte(kind))
        return vb_min(vb_max((vb)p.v[0], vb_splat((uint8_t)l.lo)), vb_splat((uint8_t)l.hi));
    if (!sums_bytes(kind))
        return (vb)vf_clamp(kind == FOLD_SUM ? (vf)p.v[0] * scale : (vf)p.v[0], vf_splat(l.lo),
                            vf_splat(l.hi));
    const vector_limits wide = splat_limits(l);
    if (kind == FOLD_MEAN_Q8) {
        EACH (i, 4)
            p.v[i] = divide_rounding(p.v[i] - l.zero * (int32_t)count, (int32_t)count, scale);
        return vb_min(narrow(p.v, 4, &wide), vb_splat((uint8_t)l.hi));
    }
    EACH (i, 4) p.v[i] = rescale(vi_add(p.v[i], vi_splat(offset)), vf_splat(scale), &wide);
    return narrow(p.v, 4, &wide);
}

/* Folds a run into lane 0. */
INLINE partial fold_run(const char *x, size_t bytes, const fold_kind kind) {
    const size_t whole = bytes / VEC_BYTES * VEC_BYTES;
    const vb inside = vb_first(bytes - whole), neutral = (vb)start(kind).v[0];
    const vb tail =
        whole < bytes ? vb_load_n(x + whole, bytes - whole) | (neutral & ~inside) : neutral;
    partial p = start(kind), odd = p;
    if (sums_bytes(kind)) {
        vi sums = vi_byte_sums(tail);
        for (size_t i = 0; i < whole; i += VEC_BYTES)
            sums = vi_add(sums, vi_byte_sums(vb_load(x + i)));
        EACH (i, LANES) p.v[0] = vi_add(p.v[0], vi_splat(sums[i]));
        return p;
    }
    size_t i = 0;
    for (; i + VEC_BYTES < whole; i += 2 * VEC_BYTES) {
        take(&p, vb_load(x + i), kind);
        take(&odd, vb_load(x + i + VEC_BYTES), kind);
    }
    if (i < whole) take(&p, vb_load(x + i), kind);
    take(&odd, tail, kind);
    take(&p, (vb)odd.v[0], kind);
    EACH (round, __builtin_ctz(LANES)) {
        vf halves[2];
        vf_zip_whole((vf)p.v[0], (vf)p.v[0], halves);
        p.v[0] = (vi)halves[0];
        take(&p, (vb)halves[1], kind);
    }
    if (picks_a_byte(kind))
        EACH (round, 2) take(&p, (vb)((vu)p.v[0] >> (16 >> round)), kind);
    return p;
}

/* Folds down `vecs` vectors of columns, of which the last has `last` bytes. */
INLINE void fold_columns(const fold_job *j, size_t at, size_t last, const int vecs,
                         const fold_kind kind) {
    partial p[4];
    EACH (v, vecs) p[v] = start(kind);
    const char *x = j->x + at;
    for (size_t i = 0; i < j->length; i++, x += j->pitch)
        EACH (v, vecs)
            take(&p[v], vecs > 1 ? vb_load(x + v * VEC_BYTES) : vb_load_n(x, last), kind);
    EACH (v, vecs)
        vb_store_n(j->y + at + v * VEC_BYTES,
                   finish(p[v], j->length, j->offset, j->scale, j->limits, kind), last);
}

INLINE void fold(const fold_job *j, const fold_kind kind) {
    const size_t size = element_size(kind), bytes = j->count * size;
    if (j->step != size) {
        for (size_t i = 0; i < j->count; i++) {
            const vb y = finish(fold_run(j->x + i * j->step, j->length * size, kind), j->length,
                                j->offset, j->scale, j->limits, kind);
            memcpy(j->y + i * size, &y, size);
        }
        return;
    }
    size_t at = 0;
    if (size == 4)
        for (; at + 4 * VEC_BYTES <= bytes; at += 4 * VEC_BYTES)
            fold_columns(j, at, VEC_BYTES, 4, kind);
    for (; at < bytes; at += VEC_BYTES) fold_columns(j, at, MIN(VEC_BYTES, bytes - at), 1, kind);
}

INLINE void pool(const row_job j, const fold_kind kind) {
    const size_t bytes = j.channels * element_size(kind);
    for (int32_t x = 0; x < j.out_width; x++) {
        const int64_t first = (int64_t)x * (uint32_t)j.stride - j.left;
        const int32_t begin = (int32_t)MAX(first, 0), end = (int32_t)MIN(first + j.kernel, j.width);
        const size_t count = (size_t)j.row_count * (size_t)(end - begin);
        const float scale = kind == FOLD_SUM || kind == FOLD_MEAN_Q8 ? 1 / (float)count : 1;
        for (size_t c = 0; c < bytes; c += VEC_BYTES) {
            partial p = start(kind);
            for (size_t at = begin * j.in_pitch + c; at < end * j.in_pitch; at += j.in_pitch)
                for (uint32_t r = 0; r < j.row_count; r++) take(&p, vb_load(j.rows[r] + at), kind);
            vb_store_n(j.out + x * j.out_pitch + c, finish(p, count, 0, scale, j.limits, kind),
                       MIN(VEC_BYTES, bytes - c));
        }
    }
}

/* A few rows go through each stage together, as each stage of one row waits for the last. */
static void softmax(const float *x, float *y, size_t count, size_t rows, float beta) {
    const size_t whole = (count - 1) / LANES * LANES, last = count - whole;
    const size_t at_once = count <= 512 ? LANES : 1;
    for (size_t batch; (batch = MIN(rows, at_once));
         rows -= batch, x += batch * count, y += batch * count) {
        vf v[LANES];
        for (size_t r = 0; r < batch; r++)
            v[r] = (vf)fold_run((const char *)(x + r * count), count * sizeof *x, FOLD_MAX_NUMBER)
                       .v[0];
        for (size_t r = 0; r < batch; r++) {
            const float *from = x + r * count;
            float *to = y + r * count;
            vf sum = (vf)((vb)exp_below_88((vf_load_n(from + whole, last) - v[r]) * beta) &
                          vb_first(4 * last));
            vf_store_n(to + whole, sum, last);
            for (size_t i = 0; i < whole; i += LANES) {
                const vf e = exp_below_88((vf_load(from + i) - v[r]) * beta);
                vf_store(to + i, e);
                sum += e;
            }
            v[r] = sum;
        }
        for (size_t r = batch; r < LANES; r++) v[r] = v[0];
        const vf scales = 1 / vf_sum_each(v);
        for (size_t r = 0; r < batch; r++) {
            float *to = y + r * count;
            for (size_t i = 0; i < whole; i += LANES) vf_store(to + i, vf_load(to + i) * scales[r]);
            vf_store_n(to + whole, vf_load_n(to + whole, last) * scales[r], last);
        }
    }
}

/* 2^(21 + x) as an integer, for x up to 0. It fuses no multiply, so that every instruction set
 * gives the same. */
INLINE vi fixed_power_of_two(vf x) {
    x = vf_max(x, vf_splat(-30));
    const vi n = vi_round(x);
    const vf r = x - vf_from_int(n), power = (vf)((n + 127 + 21) << 23);
    return vi_round(((((r * 0.00961813f + 0.0555041f) * r + 0.240227f) * r + 0.693147f) * r + 1) *
                    power);
}

/* The sum is in integers, so its order does not matter. */
static void softmax_q8(const uint8_t *x, uint8_t *y, size_t count, float step, char *powers) {
    enum { SUMMED_IN_LANES = 128 * VEC_BYTES };
    const vb largest = vb_splat((uint8_t)fold_run((const char *)x, count, FOLD_MAX_Q8).v[0][0]);
    uint64_t total = 0;
    for (size_t start = 0; start < count; start += SUMMED_IN_LANES) {
        vi sum = {0}, v[4];
        for (size_t i = start; i < MIN(count, start + SUMMED_IN_LANES); i += VEC_BYTES) {
            /* Lanes past the end get a distance above 255, and count for nothing. */
            const size_t n = MIN(VEC_BYTES, count - i);
            zip_pairs(largest - vb_load_n(x + i, n), ~vb_first(n), v);
            EACH (q, 4) {
                v[q] =
                    fixed_power_of_two(vf_from_int(v[q]) * (step * -0x1.715476p0f)) & (v[q] < 256);
                vi_store(powers + 4 * i + q * VEC_BYTES, v[q]);
                sum += v[q];
            }
        }
        EACH (i, LANES) total += (uint32_t)sum[i];
    }
    const vector_limits l = splat_limits((limits){0, UINT8_MAX});
    const vf scale = vf_splat(256 / (float)total);
    for (size_t i = 0; i < count; i += VEC_BYTES) {
        vi v[4];
        EACH (q, 4) v[q] = rescale(vi_load(powers + 4 * i + q * VEC_BYTES), scale, &l);
        vb_store_n(y + i, narrow(v, 4, &l), MIN(VEC_BYTES, count - i));
    }
}

static void fold_sum(const fold_job *j) { fold(j, FOLD_SUM); }
static void fold_max(const fold_job *j) { fold(j, FOLD_MAX); }
static void fold_min(const fold_job *j) { fold(j, FOLD_MIN); }
static void fold_max_number(const fold_job *j) { fold(j, FOLD_MAX_NUMBER); }
static void fold_sum_q8(const fold_job *j) { fold(j, FOLD_SUM_Q8); }
static void fold_mean_q8(const fold_job *j) { fold(j, FOLD_MEAN_Q8); }
static void fold_max_q8(const fold_job *j) { fold(j, FOLD_MAX_Q8); }
static void fold_min_q8(const fold_job *j) { fold(j, FOLD_MIN_Q8); }
static void pool_average(const row_job *j) { pool(*j, FOLD_SUM); }
static void pool_max(const row_job *j) { pool(*j, FOLD_MAX); }
static void pool_average_q8(const row_job *j) { pool(*j, FOLD_MEAN_Q8); }
static void pool_max_q8(const row_job *j) { pool(*j, FOLD_MAX_Q8); }

FAMILY(fold) {
    k->fold[FOLD_SUM] = fold_sum, k->pool[FOLD_SUM] = pool_average;
    k->fold[FOLD_MAX] = fold_max, k->pool[FOLD_MAX] = pool_max;
    k->fold[FOLD_MIN] = fold_min;
    k->fold[FOLD_MIN_Q8] = fold_min_q8;
    k->fold[FOLD_MAX_NUMBER] = fold_max_number;
    k->fold[FOLD_SUM_Q8] = fold_sum_q8;
    k->fold[FOLD_MEAN_Q8] = fold_mean_q8, k->pool[FOLD_MEAN_Q8] = pool_average_q8;
    k->fold[FOLD_MAX_Q8] = fold_max_q8, k->pool[FOLD_MAX_Q8] = pool_max_q8;
    k->softmax = softmax, k->softmax_q8 = softmax_q8;
}
