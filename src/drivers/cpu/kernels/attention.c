/* Attention. Each lane is one query, and keys and values are only ever broadcast. So they are read
 * where they lie, in any layout, and the softmax needs no sum across lanes. Only the two products
 * change that for a few queries, which would leave most lanes idle.
 *
 * Each block of places is summed by itself, and then joined to those before it. Hidden places add
 * exact zeros. So a query's result has the same bits whichever queries go with it, however the
 * blocks are shared out, and whatever the capacity of the cache. */
#include <float.h>

#include "drivers/cpu/kernels/transformer.h"
#include "drivers/cpu/kernels/vec/functions.h"

enum {
    MOST_VECS = ACCUMULATORS >= 4 * LANES ? 4 : 2, /* of queries at once */
    TALLEST_TILE = 8,
    FEW_QUERIES = LANES < 8 ? LANES / 2 : 4,
    LINE = 64,
    FETCH_AHEAD = 16, /* rows of a product */
};

/* ---- Masks. ---- */

/* How many elements in a row are within the limits, from the start or from the end. */
INLINE size_t count_within(const float *x, size_t count, float lo, float hi, const bool from_end) {
    enum { STRIDE = 4 * LANES };
    size_t n = 0;
    for (; n + STRIDE <= count; n += STRIDE) {
        const float *at = from_end ? x + count - n - STRIDE : x + n;
        vi within = vi_splat(-1);
        EACH (v, 4) {
            within &= vf_load(at + v * LANES) <= hi;
            if (lo > -INFINITY) within &= vf_load(at + v * LANES) >= lo;
        }
        if (vi_signs(~within)) break;
    }
    for (; n < count; n++) {
        const float element = x[from_end ? count - 1 - n : n];
        if (!(element >= lo && element <= hi)) break;
    }
    return n;
}

static void find_visible(const float *mask, size_t count, visible_places *found) {
    const size_t end = count - count_within(mask, count, -INFINITY, NNPORT_HIDING_MASK, true);
    const size_t begin = count_within(mask, end, -INFINITY, NNPORT_HIDING_MASK, false);
    found->begin = (uint32_t)begin;
    found->end = (uint32_t)(end ? end : count);
    found->zeros_end = (uint32_t)(begin + count_within(mask + begin, end - begin, 0, 0, false));
    found->hides = end != 0;
}

/* ---- The two products. ---- */

/* How much of the sums so far, and of a block's, go into the two together. */
typedef struct {
    vf earlier, latest;
} shares;

INLINE vf join(vf earlier, vf latest, shares s) {
    return vf_fma(earlier, s.earlier, latest * s.latest);
}

INLINE shares join_highest(vf *highest, vf of_block) {
    const vf before = *highest;
    *highest = vf_max(of_block, before);
    return (shares){exp_below_88(before - *highest), exp_below_88(of_block - *highest)};
}

/* y[i] is the sum over s of table[i][s] * x[s], where each x and y is `vecs` vectors. Whole tiles
 * of y are written. */
typedef struct {
    place_table table;
    size_t rows, steps;
    const vf *x;
    const shares *shares; /* NULL, or how the sums join what y holds */
    vf *y;
    bool cold;
} product;

static void fetch_rows(const product *p, size_t top, size_t count) {
    const char *data = p->table.data;
    const ptrdiff_t end = (ptrdiff_t)MIN(top + count, p->rows), steps = (ptrdiff_t)p->steps;
    if (!p->cold || (ptrdiff_t)top >= end) return;
    if (p->table.step != sizeof(float)) {
        for (ptrdiff_t s = 0; s < steps; s++)
            __builtin_prefetch(data + (end - 1) * p->table.pitch + s * p->table.step);
        return;
    }
    for (ptrdiff_t i = (ptrdiff_t)top; i < end; i++) {
        const char *row = data + i * p->table.pitch;
        for (ptrdiff_t at = -(ptrdiff_t)((uintptr_t)row % LINE); at < steps * 4; at += LINE)
            __builtin_prefetch(row + at);
    }
}

INLINE void multiply_tile(const product *p, size_t top, const int height, const int vecs) {
    const char *rows[TALLEST_TILE];
    vf sums[TALLEST_TILE][MOST_VECS];
    EACH (r, height) {
        rows[r] = advance(p->table.data, (ptrdiff_t)MIN(top + r, p->rows - 1) * p->table.pitch);
        EACH (v, vecs) sums[r][v] = (vf){0};
    }
    const ptrdiff_t step = p->table.step;
    ptrdiff_t at = 0;
    for (const vf *x = p->x, *end = x + p->steps * vecs; x < end; x += vecs, at += step) {
        vf lanes[MOST_VECS];
        EACH (v, vecs) lanes[v] = vf_load_once(x + v);
        EACH (r, height) {
            const vf element = vf_splat(*(const float *)(rows[r] + at));
            EACH (v, vecs) sums[r][v] = vf_fma(element, lanes[v], sums[r][v]);
        }
    }
    vf *y = p->y + top * vecs;
    if (p->shares)
        EACH (r, height)
            EACH (v, vecs) sums[r][v] = join(y[r * vecs + v], sums[r][v], p->shares[v]);
    EACH (r, height)
        EACH (v, vecs) y[r * vecs + v] = sums[r][v];
}

INLINE void multiply_rows(const product *p, const int vecs) {
    const int height = MIN(TALLEST_TILE, ACCUMULATORS / vecs);
    size_t top = 0;
    for (; top + height / 2 < p->rows; top += height) {
        fetch_rows(p, top + FETCH_AHEAD, height);
        multiply_tile(p, top, height, vecs);
    }
    if (top < p->rows) multiply_tile(p, top, height / 2, vecs);
}

/* In a function of its own, where the rows' addresses find registers. */
static __attribute__((noinline)) void multiply_many(const product *p, size_t vecs) {
    if (vecs == 1)
        multiply_rows(p, 1);
    else if (vecs == 2)
        multiply_rows(p, 2);
    else
        multiply_rows(p, MOST_VECS);
}

/* ---- With few queries the lanes are rows of the table instead, and the sums are the same. ---- */

INLINE void add_step(const product *p, size_t step, vf elements, vf sums[], const int queries) {
    EACH (q, queries) sums[q] = vf_fma(elements, vf_splat(p->x[step][q]), sums[q]);
}

INLINE void store_turned(const product *p, size_t top, const vf sums[], const int queries) {
    vf square[LANES];
    EACH (i, LANES) square[i] = sums[MIN(i, queries - 1)];
    vf_transpose(square);
    for (size_t i = 0; i < MIN(LANES, p->rows - top); i++)
        p->y[top + i] = p->shares ? join(p->y[top + i], square[i], *p->shares) : square[i];
}

/* The rows are neighbours in memory. Only a lone vector of them may be partial. */
INLINE void multiply_adjacent(const product *p, size_t top, const int queries, const int vecs) {
    const char *at = p->table.data + top * sizeof(float);
    const size_t count = vecs > 1 ? LANES : MIN(LANES, p->rows - top);
    vf sums[8][FEW_QUERIES];
    EACH (v, vecs)
        EACH (q, queries) sums[v][q] = (vf){0};
    for (size_t s = 0; s < p->steps; s++, at += p->table.step)
        EACH (v, vecs) add_step(p, s, vf_load_n(at + v * VEC_BYTES, count), sums[v], queries);
    EACH (v, vecs) store_turned(p, top + v * LANES, sums[v], queries);
}

INLINE void add_square(const product *p, size_t top, size_t first, vf sums[], const size_t steps,
                       const int queries) {
    const char *at = p->table.data + first * sizeof(float);
    vf square[LANES];
    EACH (i, LANES)
        square[i] = vf_load_n(at + (ptrdiff_t)MIN(top + i, p->rows - 1) * p->table.pitch, steps);
    vf_transpose(square);
    EACH (i, LANES)
        if ((size_t)i < steps) add_step(p, first + i, square[i], sums, queries);
}

/* The steps are neighbours. Two vectors of rows hide each other's latency. */
INLINE void multiply_turned(const product *p, size_t top, const int queries) {
    vf sums[2][FEW_QUERIES];
    EACH (v, 2)
        EACH (q, queries) sums[v][q] = (vf){0};
    fetch_rows(p, top + FETCH_AHEAD, 2 * LANES);
    size_t first = 0;
    for (; first + LANES <= p->steps; first += LANES)
        EACH (v, 2) add_square(p, top + v * LANES, first, sums[v], LANES, queries);
    EACH (v, 2) {
        if (first < p->steps)
            add_square(p, top + v * LANES, first, sums[v], p->steps - first, queries);
        if (top + v * LANES < p->rows) store_turned(p, top + v * LANES, sums[v], queries);
    }
}

INLINE void multiply_few(const product *p, const int queries) {
    const int vecs = queries == 1 ? 8 : queries == 4 ? 2 : 4;
    size_t top = 0;
    if (p->table.pitch != sizeof(float)) {
        for (; top < p->rows; top += 2 * LANES) multiply_turned(p, top, queries);
        return;
    }
    for (; top + vecs * LANES <= p->rows; top += vecs * LANES)
        multiply_adjacent(p, top, queries, vecs);
    for (; top + 2 * LANES <= p->rows; top += 2 * LANES) multiply_adjacent(p, top, queries, 2);
    for (; top < p->rows; top += LANES) multiply_adjacent(p, top, queries, 1);
}

static void multiply(const product *p, size_t queries, size_t vecs) {
    const bool dense = p->table.pitch == sizeof(float) || p->table.step == sizeof(float);
    if (dense && queries <= FEW_QUERIES) {
        EACH (less, FEW_QUERIES)
            if (queries == (size_t)FEW_QUERIES - less) multiply_few(p, FEW_QUERIES - less);
    } else {
        multiply_many(p, vecs);
    }
}

/* ---- Queries that go through the places together. ---- */

typedef struct {
    const attention_job *job;
    const attention_row *rows;
    size_t count, vecs;
    size_t zeros_begin, zeros_end; /* the places where every row's mask is 0 */
    vf *queries, *scores, *sums;   /* `vecs` vectors for each element or place */
    bool has_sums;
    vf highest[MOST_VECS], total[MOST_VECS];
} squad;

/* Lanes past the last row repeat it. */
INLINE const attention_row *row_in_lane(const squad *s, size_t vec, size_t lane) {
    return &s->rows[MIN(vec * LANES + lane, s->count - 1)];
}

static void load_queries(squad *s) {
    const attention_form *f = s->job->form;
    const float scale = f->cap ? f->scale / f->cap : f->scale;
    for (size_t v = 0; v < s->vecs; v++)
        for (size_t at = 0; at < f->depth; at += LANES) {
            const size_t n = MIN(LANES, f->depth - at);
            vf square[LANES];
            EACH (i, LANES) square[i] = vf_load_n(row_in_lane(s, v, i)->query + at, n);
            vf_transpose(square);
            EACH (i, LANES) s->queries[(at + i) * s->vecs + v] = square[i] * scale;
        }
}

static void add_masks(squad *s, size_t first, size_t count) {
    for (size_t v = 0; v < s->vecs; v++) {
        vi hides;
        EACH (i, LANES) hides[i] = -row_in_lane(s, v, i)->visible.hides;
        for (size_t at = 0; at < count; at += LANES) {
            const size_t n = MIN(LANES, count - at), place = first + at;
            if (place >= s->zeros_begin && place + n <= s->zeros_end) continue;
            vf masks[LANES];
            EACH (i, LANES) masks[i] = vf_load_n(row_in_lane(s, v, i)->mask + place, n);
            vf_transpose(masks);
            for (size_t i = 0; i < n; i++) {
                vf *score = &s->scores[(at + i) * s->vecs + v];
                const vi hidden = hides & (masks[i] <= NNPORT_HIDING_MASK);
                *score = vf_select(hidden, vf_splat(-INFINITY), *score + masks[i]);
            }
        }
    }
}

/* Turns one vector's scores into weights. */
static shares weigh(squad *s, size_t vec, size_t count) {
    const size_t pitch = s->vecs;
    vf *scores = s->scores + vec;
    vf highest = vf_splat(-FLT_MAX), other = highest;
    for (size_t i = 0; i < (count + 1) / 2; i++) {
        highest = vf_max(scores[i * pitch], highest);
        other = vf_max(scores[(count - 1 - i) * pitch], other);
    }
    highest = vf_max(highest, other);
    vf total = {0};
    for (size_t i = 0; i < count; i++) {
        const vf weight = exp_below_88(scores[i * pitch] - highest);
        scores[i * pitch] = weight;
        total += weight;
    }
    const shares joining = join_highest(&s->highest[vec], highest);
    s->total[vec] = join(s->total[vec], total, joining);
    return joining;
}

static void take_block(squad *s, size_t first, size_t count) {
    const attention_job *j = s->job;
    const attention_form *f = j->form;
    const char *keys = j->keys.data + (ptrdiff_t)first * j->keys.pitch;
    const char *values = j->values.data + (ptrdiff_t)first * j->values.pitch;
    shares joining[MOST_VECS];
    const product scoring = {.table = {keys, j->keys.pitch, j->keys.step},
                             .rows = count,
                             .steps = f->depth,
                             .x = s->queries,
                             .y = s->scores,
                             .cold = j->cold};
    const product mixing = {.table = {values, j->values.step, j->values.pitch},
                            .rows = f->width,
                            .steps = count,
                            .x = s->scores,
                            .shares = s->has_sums ? joining : NULL,
                            .y = s->sums,
                            .cold = j->cold};
    fetch_rows(&scoring, 0, FETCH_AHEAD);
    multiply(&scoring, s->count, s->vecs);
    fetch_rows(&mixing, 0, FETCH_AHEAD);
    for (size_t i = 0; f->cap && i < count * s->vecs; i++)
        s->scores[i] = vf_tanh(s->scores[i]) * f->cap;
    if (s->rows->mask) add_masks(s, first, count);
    for (size_t v = 0; v < s->vecs; v++) joining[v] = weigh(s, v, count);
    multiply(&mixing, s->count, s->vecs);
    s->has_sums = true;
}

static void take_places(squad *s, size_t begin, size_t end) {
    for (size_t next; begin < end; begin = next) {
        next = MIN(round_up(begin + 1, BLOCK_PLACES), end);
        take_block(s, begin, next - begin);
    }
}

static void forget_places(squad *s) {
    s->has_sums = false;
    EACH (v, MOST_VECS) {
        s->highest[v] = vf_splat(-FLT_MAX);
        s->total[v] = (vf){0};
    }
}

INLINE vf weighted_mean(const attention_form *f, vf sum, vf total, vf reciprocal) {
    return f->zero_for_nan ? vf_select(total > 0, sum * reciprocal, (vf){0}) : sum * reciprocal;
}

/* Or the summary of the block at `place`. Returns whether all the weighted sums were finite. */
static bool store_results(squad *s, size_t place) {
    const attention_form *f = s->job->form;
    const bool summary = f->pieces > 1;
    const size_t offset = summary ? place / BLOCK_PLACES * (f->width + SUMMARY_EXTRAS) : 0;
    if (!s->has_sums) memset(s->sums, 0, f->width * s->vecs * sizeof(vf));
    vi spoilt = {0};
    for (size_t v = 0; v * LANES < s->count; v++) {
        const attention_row *rows = s->rows + v * LANES;
        const size_t count = MIN(LANES, s->count - v * LANES);
        const vf total = s->total[v], reciprocal = 1 / total;
        for (size_t at = 0; at < f->width; at += LANES) {
            const size_t n = MIN(LANES, f->width - at);
            vf square[LANES];
            EACH (i, LANES) {
                const vf sum = s->sums[MIN(at + i, f->width - 1) * s->vecs + v];
                spoilt |= vf_is_nan(sum * 0);
                square[i] = summary ? sum : weighted_mean(f, sum, total, reciprocal);
            }
            vf_transpose(square);
            for (size_t i = 0; i < count; i++)
                vf_store_n(rows[i].result + offset + at, square[i], n);
        }
        for (size_t i = 0; summary && i < count; i++) {
            rows[i].result[offset + f->width] = s->highest[v][i];
            rows[i].result[offset + f->width + 1] = total[i];
        }
    }
    return !vi_signs(spoilt);
}

static void form_squad(squad *s, const attention_job *j, const attention_row *rows, size_t count) {
    const size_t vecs = count > 2 * LANES ? MOST_VECS : div_up(count, LANES);
    *s = (squad){.job = j, .rows = rows, .count = count, .vecs = vecs, .zeros_end = SIZE_MAX};
    s->queries = (vf *)j->scratch;
    s->scores = s->queries + (j->form->depth + LANES) * vecs;
    s->sums = s->scores + (BLOCK_PLACES + TALLEST_TILE) * vecs;
    for (size_t r = 0; r < count; r++) {
        s->zeros_begin = MAX(s->zeros_begin, rows[r].visible.begin);
        s->zeros_end = MIN(s->zeros_end, rows[r].visible.zeros_end);
    }
    forget_places(s);
    load_queries(s);
}

/* A weight of 0 does not keep an infinity or NaN out of a sum. This reads no hidden
 * place at all. */
static void attend_carefully(const attention_job *j, const attention_row *row, size_t begin,
                             size_t end) {
    squad s;
    form_squad(&s, j, row, 1);
    for (size_t at = begin, stop; at < end; at = stop + 1) {
        stop = at;
        while (stop < end && !(row->mask[stop] <= NNPORT_HIDING_MASK)) stop++;
        take_places(&s, at, stop);
    }
    store_results(&s, begin);
}

static void attend_places(squad *s, size_t begin, size_t end) {
    forget_places(s);
    take_places(s, begin, end);
    if (store_results(s, begin) || !s->rows->mask) return;
    for (size_t r = 0; r < s->count; r++)
        if (s->rows[r].visible.hides) attend_carefully(s->job, &s->rows[r], begin, end);
    load_queries(s);
}

static void attend_together(const attention_job *j, const attention_row *rows, size_t count) {
    size_t begin = SIZE_MAX, end = 0;
    for (size_t r = 0; r < count; r++) {
        begin = MIN(begin, rows[r].visible.begin);
        end = MAX(end, rows[r].visible.end);
    }
    const size_t first = begin / BLOCK_PLACES, blocks = div_up(end, BLOCK_PLACES) - first;
    const size_t pieces = j->form->pieces;
    const size_t from = first + blocks * j->piece / pieces;
    const size_t to = first + blocks * (j->piece + 1) / pieces;
    if (from == to) return;
    squad s;
    form_squad(&s, j, rows, count);
    if (pieces == 1) attend_places(&s, begin, end);
    for (size_t b = from; pieces > 1 && b < to; b++)
        attend_places(&s, MAX(b * BLOCK_PLACES, begin), MIN((b + 1) * BLOCK_PLACES, end));
}

static void attend(const attention_job *j) {
    for (size_t top = 0; top < j->row_count; top += MOST_VECS * LANES)
        attend_together(j, j->rows + top, MIN(MOST_VECS * LANES, j->row_count - top));
}

static void merge(const merge_job *j) {
    const attention_form *f = j->form;
    vf highest = vf_splat(-FLT_MAX), total = {0};
    for (size_t b = 0; b < j->count; b++) {
        const float *summary = j->summaries + b * (f->width + SUMMARY_EXTRAS);
        const shares joining = join_highest(&highest, vf_splat(summary[f->width]));
        total = join(total, vf_splat(summary[f->width + 1]), joining);
        const vf reciprocal = 1 / total;
        for (size_t at = 0; at < f->width; at += LANES) {
            const size_t n = MIN(LANES, f->width - at);
            vf sum = vf_load_n(summary + at, n);
            if (b) sum = join(vf_load_n(j->result + at, n), sum, joining);
            if (b + 1 == j->count) sum = weighted_mean(f, sum, total, reciprocal);
            vf_store_n(j->result + at, sum, n);
        }
    }
}

FAMILY(attention) {
    k->find_visible = find_visible;
    k->attend = attend;
    k->merge = merge;
}
