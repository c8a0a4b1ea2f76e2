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

/* For a sum of bytes, both are sums already. */
INLINE vi join(vi so_far, vi x, const fold_kind kind) {
    switch (kind) {
    case FOLD_SUM: return (vi)((vf)so_far + (vf)x);
    case FOLD_MAX: return (vi)vf_maximum((vf)x, (vf)so_far);
    case FOLD_MIN: return (vi)vf_minimum((vf)x, (vf)so_far);
    case FOLD_MAX_NUMBER: return (vi)vf_max((vf)x, (vf)so_far);
    case FOLD_MAX_Q8: return (vi)vb_max((vb)x, (vb)so_far);
    case FOLD_MIN_Q8: return (vi)vb_min((vb)x, (vb)so_far);
    default: return vi_add(so_far, x);
    }
}

INLINE void take(partial *p, vb x, const fold_kind kind) {
    vi wide[4] = {(vi)x};
    if (sums_bytes(kind)) zip_pairs(x, (vb){0}, wide);
    const int vecs = sums_bytes(kind) ? 4 : 1;
    EACH (i, vecs) p->v[i] = join(p->v[i], wide[i], kind);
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

/* Carrying NaN through a maximum takes three operations. So a long fold first goes by one that
 * skips it, beside a sum, which is NaN if an element is. Only then is it done again. */
INLINE bool goes_by_sum(const fold_kind kind) { return kind == FOLD_MAX || kind == FOLD_MIN; }

/* Takes `vecs` vectors from each of `count` places. Returns false if it may have met a NaN. */
INLINE bool take_numbers(vi so_far[], const char *x, size_t count, size_t pitch, const int vecs,
                         const fold_kind kind) {
    vf best[8], sums[4] = {0};
    EACH (v, vecs) best[v] = (vf)so_far[v];
    for (; count; count--, x += pitch)
        EACH (v, vecs) {
            const vf next = vf_load_once(x + v * VEC_BYTES);
            best[v] = kind == FOLD_MAX ? vf_max(next, best[v]) : vf_min(next, best[v]);
            sums[v % 4] += next;
        }
    if (vi_any(vf_is_nan((sums[0] + sums[1]) + (sums[2] + sums[3])))) return false;
    EACH (v, vecs) so_far[v] = (vi)best[v];
    return true;
}

/* Folds a run into one vector. */
INLINE vi fold_to_vector(const char *x, size_t bytes, uint8_t flip, const fold_kind kind) {
    const size_t whole = bytes / VEC_BYTES * VEC_BYTES, rest = bytes - whole;
    const uint8_t flips = element_size(kind) == 1 ? flip : 0;
    const vb neutral = (vb)start(kind).v[0];
    vb tail = neutral;
    if (rest && whole && kind != FOLD_SUM && !sums_bytes(kind))
        tail = vb_load(x + bytes - VEC_BYTES) ^ flips;
    else if (rest)
        tail =
            ((vb_load_n(x + whole, rest) ^ flips) & vb_first(rest)) | (neutral & ~vb_first(rest));
    const bool sums = sums_bytes(kind);
    vi p[4] = {(vi)neutral, (vi)neutral, (vi)neutral,
               sums ? vi_byte_sums(tail) : join((vi)neutral, (vi)tail, kind)};
    const size_t rounds = whole / (4 * VEC_BYTES);
    const bool taken =
        goes_by_sum(kind) && rounds && take_numbers(p, x, rounds, 4 * VEC_BYTES, 4, kind);
    size_t i = taken ? rounds * 4 * VEC_BYTES : 0;
    for (; i + 4 * VEC_BYTES <= whole; i += 4 * VEC_BYTES)
        EACH (v, 4) {
            const vb next = vb_load(x + i + v * VEC_BYTES) ^ flips;
            p[v] = join(p[v], sums ? vi_byte_sums(next) : (vi)next, kind);
        }
    for (; i < whole; i += VEC_BYTES) {
        const vb next = vb_load(x + i) ^ flips;
        p[0] = join(p[0], sums ? vi_byte_sums(next) : (vi)next, kind);
    }
    vi all = join(p[0], p[3], kind);
    if (whole >= 4 * VEC_BYTES) all = join(all, join(p[1], p[2], kind), kind);
    return all;
}

/* Joins lanes that are half a vector apart, in a and in b. The results take turns. */
INLINE vi join_halves(vi a, vi b, const fold_kind kind) {
    vf halves[2];
    vf_zip_whole((vf)a, (vf)b, halves);
    return join((vi)halves[0], (vi)halves[1], kind);
}

/* Folds a run into lane 0. */
INLINE vi fold_run(const char *x, size_t bytes, uint8_t flip, const fold_kind kind) {
    vi all = fold_to_vector(x, bytes, flip, kind);
    EACH (round, __builtin_ctz(LANES)) all = join_halves(all, all, kind);
    if (picks_a_byte(kind))
        EACH (round, 2) all = join(all, (vi)((vu)all >> (16 >> round)), kind);
    return all;
}

INLINE void store_results(const fold_job *j, partial p, size_t at, size_t bytes,
                          const fold_kind kind) {
    const vb y = finish(p, j->length, j->offset, j->scale, j->limits, kind);
    vb_store_n(j->y + at, element_size(kind) == 1 ? y ^ j->flips[0] : y, bytes);
}

/* Folds a run for each of a vector of results. */
INLINE void fold_runs(const fold_job *j, size_t first, const fold_kind kind) {
    const size_t size = element_size(kind), count = MIN(VEC_BYTES / size, j->count - first);
    partial p = {0};
    if (size == sizeof(float)) {
        vi runs[LANES];
        for (size_t i = 0; i < LANES; i++)
            runs[i] = i < count
                          ? fold_to_vector(j->x + (first + i) * j->step, j->length * size, 0, kind)
                          : runs[0];
        EACH (round, __builtin_ctz(LANES))
            EACH (i, LANES >> (round + 1))
                runs[i] = join_halves(runs[i], runs[i + (LANES >> (round + 1))], kind);
        p.v[0] = runs[0];
    }
    for (size_t i = 0; size == 1 && i < count; i++) {
        const vi one = fold_run(j->x + (first + i) * j->step, j->length * size, j->flips[1], kind);
        /* Sums of bytes lie as a zip would leave them. */
        const size_t at =
            sums_bytes(kind) ? i % 16 / 4 * VEC_BYTES + i / 16 * 16 + i % 4 * 4 : i * size;
        memcpy((char *)&p + at, &one, picks_a_byte(kind) ? 1 : 4);
    }
    store_results(j, p, first * size, count * size, kind);
}

/* Bytes are summed in 16 bits for as long as that is safe. */
INLINE partial sum_column(const fold_job *j, const char *x, size_t bytes) {
    typedef uint16_t shorts __attribute__((vector_size(VEC_BYTES)));
    enum { SAFE = 256 };
    partial p = {0};
    for (size_t done = 0; done < j->length; done += SAFE) {
        shorts sums[2] = {0};
        for (size_t left = MIN(SAFE, j->length - done); left; left--, x += j->pitch) {
            const vb v = vb_load_n(x, bytes) ^ j->flips[1];
            sums[0] += (shorts)vb_zip_low(v, (vb){0});
            sums[1] += (shorts)vb_zip_high(v, (vb){0});
        }
        EACH (i, 4)
            p.v[i] += i % 2 ? vh_zip_high((vh)sums[i / 2], (vh){0})
                            : vh_zip_low((vh)sums[i / 2], (vh){0});
    }
    return p;
}

/* Folds down `vecs` vectors of columns, each of `bytes`. */
INLINE void fold_columns(const fold_job *j, size_t at, size_t bytes, const int vecs,
                         const fold_kind kind) {
    const uint8_t flips = element_size(kind) == 1 ? j->flips[1] : 0;
    const char *x = j->x + at;
    partial p[8];
    EACH (v, vecs) p[v] = sums_bytes(kind) ? sum_column(j, x + v * VEC_BYTES, bytes) : start(kind);
    bool taken = sums_bytes(kind);
    if (goes_by_sum(kind) && vecs == 8) {
        vi numbers[8];
        EACH (v, vecs) numbers[v] = p[v].v[0];
        taken = take_numbers(numbers, x, j->length, j->pitch, vecs, kind);
        EACH (v, vecs) p[v].v[0] = numbers[v];
    }
    for (size_t i = 0; !taken && i < j->length; i++, x += j->pitch)
        EACH (v, vecs) take(&p[v], vb_load_n(x + v * VEC_BYTES, bytes) ^ flips, kind);
    EACH (v, vecs) store_results(j, p[v], at + v * VEC_BYTES, bytes, kind);
}

INLINE void fold(const fold_job j, const fold_kind kind) {
    const size_t size = element_size(kind), bytes = j.count * size;
    if (j.step != size) {
        for (size_t i = 0; i < j.count; i += VEC_BYTES / size) fold_runs(&j, i, kind);
        return;
    }
    size_t at = 0;
    if (!sums_bytes(kind))
        EACH (narrower, 2) {
            const int vecs = narrower ? 2 : 8;
            for (; at + vecs * VEC_BYTES <= bytes; at += vecs * VEC_BYTES)
                fold_columns(&j, at, VEC_BYTES, vecs, kind);
        }
    for (; at + VEC_BYTES <= bytes; at += VEC_BYTES) fold_columns(&j, at, VEC_BYTES, 1, kind);
    if (at < bytes && bytes > VEC_BYTES)
        fold_columns(&j, bytes - VEC_BYTES, VEC_BYTES, 1, kind);
    else if (at < bytes && bytes == VEC_BYTES / 2)
        fold_columns(&j, 0, VEC_BYTES / 2, 1, kind);
    else if (at < bytes)
        fold_columns(&j, 0, bytes, 1, kind);
}

/* Pools `vecs` vectors side by side: neighbours in one pixel, or the same of several pixels. */
INLINE void pool_vectors(const row_job *j, size_t from, size_t columns, size_t apart, char *out,
                         size_t out_apart, size_t bytes, const int vecs, const fold_kind kind) {
    const size_t count = j->row_count * columns;
    const float scale = kind == FOLD_SUM || kind == FOLD_MEAN_Q8 ? 1 / (float)count : 1;
    partial p[4];
    EACH (v, vecs) p[v] = start(kind);
    for (uint32_t r = 0; r < j->row_count; r++) {
        const char *x = j->rows[r] + from;
        for (size_t left = columns; left; left--, x += j->in_pitch)
            EACH (v, vecs) take(&p[v], vb_load(x + v * apart), kind);
    }
    EACH (v, vecs)
        vb_store_n(out + v * out_apart, finish(p[v], count, 0, scale, j->limits, kind), bytes);
}

INLINE void pool(const row_job j, const fold_kind kind) {
    const size_t bytes = j.channels * element_size(kind), step = (uint32_t)j.stride * j.in_pitch;
    const int several = sums_bytes(kind) ? 1 : 4;
    for (int32_t x = 0, pixels; x < j.out_width; x += pixels) {
        const int64_t first = (int64_t)x * (uint32_t)j.stride - j.left;
        const int64_t last = first + (several - 1) * (int64_t)(uint32_t)j.stride;
        const size_t begin = (size_t)MAX(first, 0), end = (size_t)MIN(first + j.kernel, j.width);
        const bool inside = first >= 0 && last + j.kernel <= j.width && x + several <= j.out_width;
        pixels = inside ? several : 1;
        char *out = j.out + x * j.out_pitch;
        for (size_t c = 0; c < bytes; c += VEC_BYTES) {
            const size_t from = begin * j.in_pitch + c, n = MIN(VEC_BYTES, bytes - c);
            const bool wide = !inside && several > 1 && c + several * VEC_BYTES <= bytes;
            if (inside || wide)
                pool_vectors(&j, from, end - begin, wide ? VEC_BYTES : step, out + c,
                             wide ? VEC_BYTES : j.out_pitch, n, several, kind);
            else
                pool_vectors(&j, from, end - begin, 0, out + c, 0, n, 1, kind);
            if (wide) c += (several - 1) * VEC_BYTES;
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
            v[r] =
                (vf)fold_run((const char *)(x + r * count), count * sizeof *x, 0, FOLD_MAX_NUMBER);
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
static void softmax_of_long_row(const uint8_t *x, uint8_t *y, size_t count, float step,
                                char *powers) {
    enum { SUMMED_IN_LANES = 128 * VEC_BYTES };
    const vb largest = vb_splat((uint8_t)fold_run((const char *)x, count, 0, FOLD_MAX_Q8)[0]);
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

/* Gives the same bytes, from a table of every power. */
static void softmax_of_short_rows(const uint8_t *x, uint8_t *y, size_t count, size_t rows,
                                  float step, int32_t powers[256]) {
    for (int32_t first = 0; first < 256; first += LANES) {
        vi distances;
        EACH (i, LANES) distances[i] = first + i;
        vi_store(powers + first,
                 fixed_power_of_two(vf_from_int(distances) * (step * -0x1.715476p0f)));
    }
    for (; rows; rows--, x += count, y += count) {
        int32_t largest = 0, total = 0;
        for (size_t i = 0; i < count; i++) largest = MAX(largest, x[i]);
        for (size_t i = 0; i < count; i++) total += powers[largest - x[i]];
        const float scale = 256 / (float)total;
        for (size_t i = 0; i < count; i++) {
            const long share = lrintf((float)powers[largest - x[i]] * scale);
            y[i] = (uint8_t)MIN(share, UINT8_MAX);
        }
    }
}

static void softmax_q8(const uint8_t *x, uint8_t *y, size_t count, size_t rows, float step,
                       char *powers) {
    if (count <= 24 && rows >= 8) {
        softmax_of_short_rows(x, y, count, rows, step, (int32_t *)powers);
        return;
    }
    for (; rows; rows--, x += count, y += count) softmax_of_long_row(x, y, count, step, powers);
}

static void fold_sum(const fold_job *j) { fold(*j, FOLD_SUM); }
static void fold_max(const fold_job *j) { fold(*j, FOLD_MAX); }
static void fold_min(const fold_job *j) { fold(*j, FOLD_MIN); }
static void fold_max_number(const fold_job *j) { fold(*j, FOLD_MAX_NUMBER); }
static void fold_sum_q8(const fold_job *j) { fold(*j, FOLD_SUM_Q8); }
static void fold_mean_q8(const fold_job *j) { fold(*j, FOLD_MEAN_Q8); }
static void fold_max_q8(const fold_job *j) { fold(*j, FOLD_MAX_Q8); }
static void fold_min_q8(const fold_job *j) { fold(*j, FOLD_MIN_Q8); }
static void pool_average(const row_job *j) { pool(*j, FOLD_SUM); }
static void pool_max(const row_job *j) { pool(*j, FOLD_MAX); }
static void pool_average_q8(const row_job *j) { pool(*j, FOLD_MEAN_Q8); }
static void pool_max_q8(const row_job *j) { pool(*j, FOLD_MAX_Q8); }

FAMILY(fold) {
    k->fold[FOLD_SUM] = fold_sum;
    k->pool[FOLD_SUM] = pool_average;
    k->fold[FOLD_MAX] = fold_max;
    k->pool[FOLD_MAX] = pool_max;
    k->fold[FOLD_MIN] = fold_min;
    k->fold[FOLD_MIN_Q8] = fold_min_q8;
    k->fold[FOLD_MAX_NUMBER] = fold_max_number;
    k->fold[FOLD_SUM_Q8] = fold_sum_q8;
    k->fold[FOLD_MEAN_Q8] = fold_mean_q8;
    k->pool[FOLD_MEAN_Q8] = pool_average_q8;
    k->fold[FOLD_MAX_Q8] = fold_max_q8;
    k->pool[FOLD_MAX_Q8] = pool_max_q8;
    k->softmax = softmax;
    k->softmax_q8 = softmax_q8;
}
