/* When a convolution uses Winograd's method, and how its weights are transformed for that. */
#include <stdlib.h>
#include <string.h>

#include "drivers/cpu/nodes/pack.h"
#include "drivers/cpu/nodes/winograd.h"

enum { TRANSFORM_COST = 12 }; /* of a vector of one plane, on its way in or out */

static bool is_3_by_3(const axis *a) {
    return a->kernel == 3 && a->stride == 1 && a->dilation == 1 && a->before <= 2 &&
           a->out <= a->size + a->before;
}

static int32_t weight_at(const product *m, const char *weights, size_t column, size_t row) {
    const ptrdiff_t at = m->stored.offset + (ptrdiff_t)column * m->stored.column_stride +
                         (ptrdiff_t)row * m->stored.row_stride;
    return (int8_t)((uint8_t)weights[at] ^ m->flip) - m->weight_zero;
}

/* Whether no input can make a sum too large for the integer transforms. */
static bool sums_fit(program *p, const node *n) {
    const product *m = &n->product;
    if (n->in[IN_WEIGHTS]->place != IN_CONSTANT) return false;
    const char *weights = nnport_constant_value(p, n->in[IN_WEIGHTS]);
    for (size_t c = 0; c < m->columns; c++) {
        int64_t sum = 0, magnitudes = 0;
        for (size_t row = 0; row < m->depth; row++) {
            const int32_t weight = weight_at(m, weights, c, row);
            sum += weight;
            magnitudes += abs(weight);
        }
        /* The larger of the sums of its positive and of its negative weights. */
        if ((magnitudes + llabs(sum)) / 2 * UINT8_MAX > MAX_WINOGRAD_SUM) return false;
    }
    return true;
}

/* A lane holds one float or two int16_t. */
static size_t steps_in_plane(const product *m) {
    return div_up(m->depth / FILTER_TAPS, in_integers(m) ? 2 : 1);
}

static bool has_transforms(const kernels *k, const product *m) {
    return m->format->code == FORMAT_F32 || (m->format->code == FORMAT_Q8 && k->gemm_i16);
}

uint32_t nnport_winograd_tile(program *p, const node *n) {
    const window *w = &n->window;
    const product *m = &n->product;
    const kernels *k = n->k;
    if (p->off & OFF_WINOGRAD || !has_transforms(k, m) || m->groups > 1 || !is_3_by_3(&w->y) ||
        !is_3_by_3(&w->x))
        return 0;
    const uint64_t steps = steps_in_plane(m);
    const uint64_t in_vecs = div_up(steps, k->lanes), out_vecs = div_up(m->columns, k->lanes);
    const uint64_t direct_steps = div_up(w->channels, in_integers(m) ? k->dot_depth : 1);
    /* A near tie goes to the direct product, which can be chained and in float is more accurate. */
    uint64_t best = FILTER_TAPS * weight_cost(out_pixels(w)) * direct_steps * out_vecs * 13 / 16;
    uint32_t chosen = 0;
    for (uint32_t tile = in_integers(m) ? 4 : 2; tile <= 4; tile += 2) {
        const uint64_t planes = (tile + 2) * (tile + 2), tiles = tile_count(w, tile);
        const uint64_t cost = planes * (weight_cost(tiles) * steps * out_vecs +
                                        tiles * TRANSFORM_COST * (in_vecs + out_vecs));
        if (cost >= best || planes * steps * out_vecs * k->lanes > MOST_TRANSFORMED_WEIGHTS)
            continue;
        best = cost;
        chosen = tile;
    }
    return chosen && in_integers(m) && !sums_fit(p, n) ? 0 : chosen;
}

void nnport_plan_winograd_panels(const kernels *k, product *m) {
    nnport_plan_panels(k, m, FILTER_TAPS);
    m->steps = steps_in_plane(m);
    m->column_bytes = (size_t)FILTER_TAPS * m->steps * 4;
}

/* A panel of pairs of int16_t, less their zero point. */
static void pack_shorts(const product *whole, const panel_job *job) {
    const product m = *whole;
    const size_t first = job->first, count = job->count, width = round_up(count, job->k->lanes);
    const size_t channels = run_length(&m);
    const char *weights = job->weights;
    nnport_pack_header(&m, job);
    int16_t *panel = memset(job->panel, 0, width * m.column_bytes);
    for (size_t tap = 0; tap < FILTER_TAPS; tap++)
        for (size_t i = 0; i < channels; i++) {
            int16_t *to = panel + (tap * m.steps + i / 2) * width * 2 + i % 2;
            for (size_t c = 0; c < count; c++)
                to[2 * c] = (int16_t)weight_at(&m, weights, first + c, tap * channels + i);
        }
}

static size_t tap_bytes(const product *m, const panel_job *job) {
    return round_up(job->count, job->k->lanes) * m->steps * 4;
}

void nnport_transform_panel(const product *m, const panel_job *job) {
    panel_job plain = *job;
    plain.panel = job->scratch;
    (in_integers(m) ? pack_shorts : m->format->pack)(m, &plain);
    const size_t bytes = tap_bytes(m, job), vecs = bytes / 4 / job->k->lanes;
    winograd_of(job->k, m)->weights(plain.panel, bytes, vecs, job->panel, bytes);
}

void nnport_sum_gains(const product *m, const char *weights, size_t channels, float *gains) {
    const matrix stored = m->stored;
    memset(gains, 0, round_up(channels, MAX_LANES) * sizeof(float));
    for (ptrdiff_t c = 0; c < m->columns; c++) {
        const char *next = weights + stored.offset + c * stored.column_stride;
        for (size_t taps = m->depth / channels; taps; taps--)
            for (size_t i = 0; i < channels; i++, next += stored.row_stride)
                gains[i] += *(const float *)next * *(const float *)next;
    }
}

static void pack(const node *n, worker *w, size_t begin, size_t end) {
    const product *m = &n->packing.product;
    char *packed = address_of(w, n->out);
    if (!in_integers(m) && !begin)
        nnport_sum_gains(m, address_of(w, n->in[IN_DATA]), m->steps,
                         (float *)(packed + gains_at(m)));
    for (size_t unit = begin; unit < end; unit++) {
        panel_job job = nnport_panel_job(n, w, unit);
        job.panel = packed + header_bytes(m) + job.first * winograd_column_bytes(m);
        nnport_transform_panel(m, &job);
        if (in_integers(m)) continue;
        char *plain = packed + plain_panels_at(m) + job.first * plain_column_bytes(m);
        const size_t bytes = tap_bytes(m, &job);
        for (size_t tap = 0; tap < FILTER_TAPS; tap++)
            if (!is_corner(tap)) plain = mempcpy(plain, job.scratch + tap * bytes, bytes);
    }
}

const node_kind nnport_pack_winograd_kind = {nnport_plan_packing, pack, .packs = true};
