/* Attention. A unit is a few queries that share their keys. Where that gives too few units, as in
 * decoding, it is one piece of the places that they see, and a second node merges the pieces. */
#include "drivers/cpu/nodes/transformer.h"

static size_t rows_in_unit(const kernels *k) { return MAX(2 * k->lanes, 16); }

static size_t count_squads(const kernels *k, const attention *a) {
    return a->rows / a->shared_rows * div_up(a->shared_rows, rows_in_unit(k));
}

uint32_t nnport_attention_pieces(const program *p, const attention *a) {
    enum { UNITS_FOR_A_THREAD = 4 };
    const size_t wanted = p->threads > 1 ? UNITS_FOR_A_THREAD * p->threads : 1;
    return (uint32_t)MIN(div_up(wanted, count_squads(p->k, a)), div_up(a->places, BLOCK_PLACES));
}

static void plan_visible(program *p, node *n) {
    (void)p;
    n->kernel = "visible places";
    n->units = n->out->bytes / sizeof(visible_places);
    n->cycles = n->in[0]->bytes / sizeof(float) / n->k->lanes + 40 * n->units;
}

static void run_visible(const node *n, worker *w, size_t begin, size_t end) {
    const size_t places = ((const attention *)n->parameters)->places;
    const float *mask = (const float *)address_of(w, n->in[0]);
    visible_places *found = (visible_places *)address_of(w, n->out);
    for (size_t row = begin; row < end; row++)
        n->k->find_visible(mask + row * places, places, &found[row]);
}

static void plan_attention(program *p, node *n) {
    (void)p;
    const attention *a = n->parameters;
    const uint64_t each_query = saturating_mul(a->places, a->form.depth + a->form.width);
    const size_t vectors = a->rows / a->shared_rows * div_up(a->shared_rows, n->k->lanes);
    n->kernel = "attention";
    n->units = count_squads(n->k, a) * a->form.pieces;
    n->scratch = attention_scratch_bytes(&a->form);
    /* A mask may hide any share of the work, so that it has no count to compare with a peak. */
    n->multiplies = n->in[AT_MASK] ? 0 : saturating_mul(a->rows, each_query);
    n->cycles = saturating_mul(vectors, each_query / 2 + 12 * a->places + 500);
}

/* A row, and where it is in each array. */
typedef struct {
    size_t index[NNPORT_MAX_RANK];
    ptrdiff_t offset[AT_ARRAYS];
} position;

static void seek_row(const attention *a, size_t row, position *at) {
    for (int i = 0; i < AT_ARRAYS; i++) at->offset[i] = a->offset[i];
    for (uint32_t d = 0; d < a->rank; row /= a->dims[d++].size) {
        at->index[d] = row % a->dims[d].size;
        for (int i = 0; i < AT_ARRAYS; i++)
            at->offset[i] += (ptrdiff_t)at->index[d] * a->dims[d].stride[i];
    }
}

static void next_row(const attention *a, position *at) {
    for (uint32_t d = 0; d < a->rank; d++) {
        const bool wraps = ++at->index[d] == a->dims[d].size;
        const ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)a->dims[d].size : 1;
        for (int i = 0; i < AT_ARRAYS; i++) at->offset[i] += steps * a->dims[d].stride[i];
        if (!wraps) return;
        at->index[d] = 0;
    }
}

static visible_places visible_at(const node *n, const worker *w, const position *at) {
    const attention *a = n->parameters;
    if (!n->in[AT_VISIBLE]) return (visible_places){0, (uint32_t)a->places, (uint32_t)a->places};
    const size_t row = (size_t)at->offset[AT_MASK] / (a->places * sizeof(float));
    return ((const visible_places *)address_of(w, n->in[AT_VISIBLE]))[row];
}

static void attend_rows(const node *n, worker *w, size_t top, attention_job job) {
    const attention *a = n->parameters;
    attention_row rows[MOST_QUERIES_AT_ONCE];
    position at;
    seek_row(a, top, &at);
    job.rows = rows;
    job.keys.data = address_of(w, n->in[AT_KEYS]) + at.offset[AT_KEYS];
    job.values.data = address_of(w, n->in[AT_VALUES]) + at.offset[AT_VALUES];
    const char *queries = address_of(w, n->in[AT_QUERIES]);
    const char *mask = n->in[AT_MASK] ? address_of(w, n->in[AT_MASK]) : NULL;
    char *results = address_of(w, n->out);
    for (size_t r = 0; r < job.row_count; r++, next_row(a, &at)) {
        const size_t result =
            a->form.pieces > 1 ? (top + r) * summary_bytes(a) : (size_t)at.offset[AT_RESULTS];
        rows[r] = (attention_row){(const float *)(queries + at.offset[AT_QUERIES]),
                                  mask ? (const float *)(mask + at.offset[AT_MASK]) : NULL,
                                  visible_at(n, w, &at), (float *)(results + result)};
    }
    n->k->attend(&job);
}

static void run_attention(const node *n, worker *w, size_t begin, size_t end) {
    const attention *a = n->parameters;
    const size_t at_once = rows_in_unit(n->k), squads_each = div_up(a->shared_rows, at_once);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t squad = unit / a->form.pieces, first = squad % squads_each * at_once;
        const attention_job job = {.form = &a->form,
                                   .row_count = MIN(at_once, a->shared_rows - first),
                                   .keys = a->keys,
                                   .values = a->values,
                                   .piece = (uint32_t)(unit % a->form.pieces),
                                   .cold = !first,
                                   .scratch = w->scratch + n->scratch_at};
        attend_rows(n, w, squad / squads_each * a->shared_rows + first, job);
    }
}

static void plan_merge(program *p, node *n) {
    (void)p;
    n->kernel = "merge attention";
    n->units = ((const attention *)n->parameters)->rows;
    n->cycles = n->in[0]->bytes / sizeof(float) / n->k->lanes;
}

static void run_merge(const node *n, worker *w, size_t begin, size_t end) {
    const attention *a = n->parameters;
    position at;
    seek_row(a, begin, &at);
    for (size_t row = begin; row < end; row++, next_row(a, &at)) {
        const visible_places visible = visible_at(n, w, &at);
        const size_t first = visible.begin / BLOCK_PLACES;
        const float *all = (const float *)(address_of(w, n->in[0]) + row * summary_bytes(a));
        n->k->merge(&(merge_job){&a->form, all + first * (a->form.width + SUMMARY_EXTRAS),
                                 div_up(visible.end, BLOCK_PLACES) - first,
                                 (float *)(address_of(w, n->out) + at.offset[AT_RESULTS])});
    }
}

const node_kind nnport_visible_kind = {plan_visible, run_visible};
const node_kind nnport_attention_kind = {plan_attention, run_attention};
const node_kind nnport_merge_kind = {plan_merge, run_merge};
