/* What follows the products in an integer LSTM, and the filters of an integer SVDF. */
#include "drivers/cpu/kernels/vec/fixed_point.h"

enum { VECS = FIXED_BLOCK / SHORTS, GATE_BITS = 3 };

/* ---- The sigmoid and tanh. Each stage takes a whole block, as one vector alone would wait for its
 * multiplies. ---- */

INLINE vh times(vh v, int16_t q15) { return vh_multiply_q15(v, vh_splat(q15)); }

/* e^-|a| in Q15, for an `a` that is not 0 and has 1 to 7 integer bits. A series around -1/8 takes
 * what is left of whole quarters, and each bit of their number brings a factor. */
INLINE void exp_of_minus(const vh a[VECS], int bits, vh e[VECS]) {
    /* e^-1/4, e^-1/2, ... e^-8. */
    static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11};
    enum { AT_MINUS_EIGHTH = 28918, THIRD = 10923, EIGHTH = 4096 };
    const int16_t quarter = (int16_t)(1 << (13 - bits));
    vh below[VECS]; /* |a| - 1, which cannot overflow */
    EACH (v, VECS) {
        below[v] = (a[v] ^ (a[v] >> 15)) + (a[v] > 0);
        const vh x = EIGHTH - (((below[v] & (int16_t)(quarter - 1)) + 1) << bits);
        const vh x2 = vh_multiply_q15(x, x), x3 = vh_multiply_q15(x2, x),
                 x4 = vh_multiply_q15(x2, x2);
        const vh higher = (times(((x4 + 2) >> 2) + x3, THIRD) + x2 + 1) >> 1;
        e[v] = vh_add_saturating(vh_splat(AT_MINUS_EIGHTH), times(x + higher, AT_MINUS_EIGHTH));
    }
    EACH (bit, 6)
        EACH (v, VECS)
            if (bit < bits + 2)
                e[v] = vh_select((below[v] & (int16_t)(quarter << bit)) == 0, e[v],
                                 times(e[v], factors[bit]));
    if (bits > 4)
        EACH (v, VECS) e[v] &= below[v] < (int16_t)(quarter << 6);
}

/* 2 / (1 + e^-|a|) in Q13, by three of Newton's steps from 48/17 - 32/17 d. */
INLINE void twice_sigmoid(const vh a[VECS], int bits, vh x[VECS]) {
    enum { ONE = 1 << 13 };
    vh d[VECS];
    exp_of_minus(a, bits, d);
    EACH (v, VECS) {
        d[v] = (d[v] >> 1) + (1 << 14);
        x[v] = 23130 + times(d[v], -15420);
    }
    EACH (step, 3)
        EACH (v, VECS) x[v] += vh_multiply_q15(x[v], ONE - vh_multiply_q15(d[v], x[v])) * 4;
}

/* These two give Q15 for whole blocks, and may work in place. */
static void sigmoid(const int16_t *from, int16_t *to, size_t count) {
    for (size_t i = 0; i < count; i += FIXED_BLOCK) {
        vh a[VECS], x[VECS];
        EACH (v, VECS) a[v] = vh_load(from + i + v * SHORTS);
        twice_sigmoid(a, GATE_BITS, x);
        EACH (v, VECS) {
            const vh mirrored = vh_add_saturating(x[v], x[v]) ^ ((a[v] >> 15) & INT16_MAX);
            vh_store(to + i + v * SHORTS, vh_select(a[v] == 0, vh_splat(1 << 14), mirrored));
        }
    }
}

static void hyperbolic_tangent(const int16_t *from, int16_t *to, size_t count, int bits) {
    for (size_t i = 0; i < count; i += FIXED_BLOCK) {
        vh a[VECS], x[VECS];
        EACH (v, VECS) a[v] = vh_load(from + i + v * SHORTS);
        twice_sigmoid(a, bits + 1, x);
        EACH (v, VECS) {
            const vh half = (x[v] - (1 << 13)) * 2, sign = a[v] >> 15;
            vh_store(to + i + v * SHORTS,
                     ((vh_add_saturating(half, half) ^ sign) - sign) & (a[v] != 0));
        }
    }
}

/* ---- Gates. Lanes are widened in two halves, which vh_pack puts together again. ---- */

INLINE vi zip_half(vh low, vh high, const int half) {
    return half ? vh_zip_high(low, high) : vh_zip_low(low, high);
}
INLINE vi widen(vh v, const int half) { return zip_half(v, v, half) >> 16; }
INLINE vi product(vh a, vh b, const int half) {
    return vi_madd((vh)zip_half(a, (vh){0}, half), (vh)zip_half(b, (vh){0}, half));
}

static void add_peephole(const fixed_gate *g, const int16_t *c, const int16_t *from, int16_t *to,
                         size_t count) {
    for (size_t i = 0; i < count; i += SHORTS) {
        const vh away = (vh)~vb_first(i < g->halves_up ? 2 * MIN(SHORTS, g->halves_up - i) : 0);
        vi sums[2];
        EACH (h, 2) {
            const vi seen = vi_scale_up(product(vh_load(g->peephole + i), vh_load(c + i), h),
                                        g->peephole_ratio);
            const vi down = widen(away, h) & (seen >> 31);
            sums[h] =
                widen(vh_load(from + i), h) + vi_shift_ties(seen, g->peephole_ratio.right, down);
        }
        vh_store(to + i, vh_pack(sums[0], sums[1]));
    }
}

INLINE int32_t multiply_q31(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* Five of Newton's steps in Q28, from 1, on the variance times a power of 4 that brings it into
 * [2^27, 2^29). */
static fixed_ratio inverse_root(int32_t variance) {
    enum { THREE_HALVES = 3 << 27, ROOT_OF_HALF = 1518500250 };
    if (variance == 1) return (fixed_ratio){.fraction = INT32_MAX};
    const int fours = (__builtin_clz((uint32_t)variance) + 1) / 2 - 2, right = 11 - fours;
    const int32_t raised = fours < 0 ? variance >> -2 * fours : variance << 2 * fours,
                  half = (raised / 2 + 1) / 2;
    int32_t x = 1 << 28;
    for (int step = 0; step < 5; step++) {
        const int64_t cube = 64 * (int64_t)multiply_q31(multiply_q31(x, x), x);
        x = 8 * (multiply_q31(THREE_HALVES, x) - multiply_q31(half, (int32_t)MIN(cube, INT32_MAX)));
    }
    x = multiply_q31(x, ROOT_OF_HALF);
    return (fixed_ratio){.fraction = x << MAX(-right, 0), .right = MAX(right, 0)};
}

/* (t weight + bias) / 1024, with halves rounded away from zero. The sum needs over 32 bits, so it
 * is taken in parts. */
INLINE vi weigh(vi t, vi weight, vi bias) {
    const vi low = (t & 1023) * weight + (bias & 1023);
    const vi whole = (t >> 10) * weight + (bias >> 10) + (low >> 10);
    return whole + (((low & 1023) + 512 + (whole >> 31)) >> 10);
}

/* The mean and the deviations have 10 more fraction bits than the sums. */
static void normalise(const fixed_gate *g, const int16_t *from, int16_t *to, size_t units) {
    const size_t count = round_up(units, FIXED_BLOCK);
    vi sums = {0}, low_squares = {0}, high_squares = {0};
    for (size_t i = 0; i < count; i += SHORTS) {
        const vh a = vh_load(from + i);
        EACH (h, 2) {
            const vi square = product(a, a, h);
            low_squares += square & 0xffff;
            high_squares += square >> 16;
        }
        sums += vi_madd(a, vh_splat(1));
    }
    const int64_t squares = vi_sum(high_squares) * 0x10000 + vi_sum(low_squares);
    const int64_t mean = vi_sum(sums) * 1024 / (int64_t)units;
    const int64_t variance = (squares * (int64_t)((1 << 20) / units) - mean * mean) >> 20;
    const fixed_ratio to_deviations =
        inverse_root(variance < 1 ? g->flat_variance : (int32_t)variance);
    for (size_t i = 0; i < count; i += SHORTS) {
        vi y[2];
        EACH (h, 2) {
            const vi t = vi_within(
                vi_scale(widen(vh_load(from + i), h) * 1024 - (int32_t)mean, to_deviations),
                1 << 25);
            const vi bias = zip_half(vh_load(g->bias_low + i), vh_load(g->bias_high + i), h);
            y[h] = vi_scale(weigh(t, widen(vh_load(g->norm + i), h), bias), g->norm_ratio);
        }
        vh_store(to + i, vh_pack(y[0], y[1]));
    }
}

/* ---- The cell. Scratch has each gate, and then the cell state in whole blocks. ---- */

INLINE size_t padded_units(const fixed_cell_job *job) {
    return round_up(job->cell->units, FIXED_BLOCK);
}
INLINE int16_t *scratch_row(const fixed_cell_job *job, int row) {
    return job->scratch + row * padded_units(job);
}
INLINE size_t lanes_at(size_t units, size_t i) { return MIN(SHORTS, units - i); }

static const int16_t *open_gate(const fixed_cell_job *job, int which) {
    const fixed_gate *g = &job->cell->gates[which];
    const size_t count = padded_units(job);
    const int16_t *from = job->sums + (which - job->cell->coupled) * count;
    int16_t *to = scratch_row(job, which);
    if (g->peephole) add_peephole(g, scratch_row(job, GATES), from, to, count);
    if (g->norm) normalise(g, g->peephole ? to : from, to, job->cell->units);
    if (g->peephole || g->norm) from = to;
    if (which == CELL_GATE)
        hyperbolic_tangent(from, to, count, GATE_BITS);
    else
        sigmoid(from, to, count);
    return to;
}

INLINE vh shift_shorts(vh v, int n) {
    return vh_pack(vi_shift_rounding(widen(v, 0), n), vi_shift_rounding(widen(v, 1), n));
}

INLINE vh next_state(const fixed_cell *cell, vh c, vh admit, vh forget, vh candidate) {
    if (cell->basic)
        return vh_add_saturating(vh_multiply_q15(forget, c),
                                 shift_shorts(vh_multiply_q15(admit, candidate), 4));
    vi sums[2];
    EACH (h, 2)
        sums[h] = vi_shift_rounding(product(forget, c, h), 15) +
                  vi_shift_rounding(product(admit, candidate, h), 15 + cell->cell_bits);
    return vh_clamp(vh_pack(sums[0], sums[1]), vh_splat(cell->cell_min), vh_splat(cell->cell_max));
}

INLINE vb next_hidden(const fixed_cell *cell, vh show, vh squashed) {
    if (cell->basic) return vb_from_shorts(shift_shorts(vh_multiply_q15(show, squashed), 8), 128);
    vi y[2];
    EACH (h, 2) y[h] = vi_scale(product(show, squashed, h), cell->hidden_ratio);
    return vb_from_shorts(vh_pack(y[0], y[1]), cell->hidden_zero);
}

static void step_cell(const fixed_cell_job *job) {
    const fixed_cell *cell = job->cell;
    const size_t units = cell->units;
    int16_t *c = scratch_row(job, GATES);
    for (size_t i = 0; i < padded_units(job); i += SHORTS)
        vb_store(c + i, i < units ? vb_load_n(job->old_c + i, 2 * lanes_at(units, i)) : (vb){0});

    const int16_t *forget = open_gate(job, FORGET_GATE), *candidate = open_gate(job, CELL_GATE);
    const int16_t *admit = cell->coupled ? NULL : open_gate(job, INPUT_GATE);
    for (size_t i = 0; i < units; i += SHORTS) {
        const vh f = vh_load(forget + i);
        const vh state =
            next_state(cell, vh_load(c + i), admit ? vh_load(admit + i) : INT16_MAX - f, f,
                       vh_load(candidate + i));
        vb_store_n(job->c + i, (vb)state, 2 * lanes_at(units, i));
        vh_store(c + i, cell->basic ? vh_add_saturating(state, state) : state);
    }

    const int16_t *show = open_gate(job, OUTPUT_GATE);
    hyperbolic_tangent(c, c, padded_units(job), cell->basic ? GATE_BITS : cell->cell_bits);
    for (size_t i = 0; i < units; i += SHORTS)
        vb_store_n(job->hidden + i, next_hidden(cell, vh_load(show + i), vh_load(c + i)),
                   lanes_at(units, i));
}

/* LANES units at a time, so that the sums across lanes are shared among them. */
static void filter(const fixed_filter_job *job) {
    for (size_t top = 0; top < job->units; top += LANES) {
        const size_t count = MIN(LANES, job->units - top);
        vi sums[LANES] = {0};
        for (size_t i = 0; i < job->length; i += SHORTS)
            EACH (r, LANES) {
                const size_t at = (top + MIN((size_t)r, count - 1)) * job->length + i,
                             bytes = 2 * lanes_at(job->length, i);
                const vi terms = vi_madd((vh)vb_load_n(job->memory + at, bytes),
                                         (vh)vb_load_n(job->weights + at, bytes));
                sums[r] = vi_add(sums[r], terms);
            }
        EACH (round, __builtin_ctz(LANES))
            EACH (r, LANES >> (round + 1)) {
                vf halves[2];
                vf_zip_whole((vf)sums[r], (vf)sums[r + (LANES >> (round + 1))], halves);
                sums[r] = vi_add((vi)halves[0], (vi)halves[1]);
            }
        if (job->bias) sums[0] = vi_add(sums[0], (vi)vf_load_n(job->bias + top, count));
        const vi y = vi_scale(sums[0], job->ratio);
        vb_store_n(job->y + top, vb_from_shorts(vh_straighten(vh_pack(y, y)), job->zero), count);
    }
}

FAMILY(fixed_cell) {
    k->fixed_cell = step_cell;
    k->fixed_filter = filter;
}
