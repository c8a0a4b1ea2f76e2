/* Products whose right-hand matrix is not constant. A unit packs one panel of one batch and
 * uses it at once. */
#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/nodes/packed.h"

enum { ROWS_AT_ONCE = 192 };

static size_t panel_bytes(const window *w) {
    return round_up(w->panel * column_bytes(w), CACHE_LINE);
}

static void plan(program *p, node *n) {
    (void)p;
    window *w = &n->matmul.product;
    nnport_plan_panels(n->k, w, 1);
    n->kernel = "matmul";
    n->units = n->matmul.batches.count * div_up(w->out_channels, w->panel);
    n->scratch =
        panel_bytes(w) + (widens(n->k, w) ? (size_t)ROWS_AT_ONCE * w->channels * 2 + OVERREAD : 0);
    n->overreads = w->quantised && !widens(n->k, w);
    n->multiplies = (uint64_t)n->matmul.batches.count * w->y.out * w->channels * w->out_channels;
    n->cycles = (uint64_t)n->matmul.batches.count * (w->y.out + 8) * (w->depth + 3) *
                w->padded_columns / n->k->lanes;
}

static void multiply(const node *n, const block *batch, size_t first, char *scratch) {
    const window *w = &n->matmul.product;
    const kernels *k = n->k;
    const size_t size = element_size(w), depth = w->channels;
    const char *a[ROWS_AT_ONCE];
    int32_t bias[MAX_PANEL] = {0}, terms[ROWS_AT_ONCE];
    gemm_job job = {.a = a,
                    .taps = &(ptrdiff_t){0},
                    .columns = MIN(w->panel, w->out_channels - first),
                    .tap_count = 1,
                    .depth = w->depth,
                    .panel = scratch,
                    .bias = bias,
                    .scales = w->quantised ? (const float *)n->in[IN_SCALES]->data : NULL,
                    .row_terms = w->weight_zero ? terms : NULL,
                    .c_pitch = w->out_channels * size,
                    .limits = w->limits};
    nnport_pack_panel(k, w, batch->data[2], first, job.columns, scratch, bias);
    for (size_t top = 0; top < w->y.out; top += job.rows) {
        job.rows = MIN(ROWS_AT_ONCE, w->y.out - top);
        for (size_t r = 0; r < job.rows; r++) {
            a[r] = batch->data[1] + (ptrdiff_t)(top + r) * n->matmul.a_pitch;
            if (!widens(k, w)) continue;
            char *wide = scratch + panel_bytes(w) + r * depth * 2;
            k->map[MAP_WIDEN](&w->after, a[r], wide, depth, 1, depth);
            a[r] = wide;
        }
        if (w->weight_zero)
            k->row_terms(&job, depth * (widens(k, w) ? 2 : 1), -w->weight_zero, terms);
        job.c = batch->data[0] + top * job.c_pitch + first * size;
        k->product[w->format->code].multiply(&job);
    }
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = &n->matmul.product;
    char *const data[3] = {address_of(wk, n->out), address_of(wk, n->in[0]),
                           address_of(wk, n->in[1])};
    const size_t across = div_up(w->out_channels, w->panel);
    for (size_t unit = begin; unit < end; unit++) {
        const block batch = block_at(&n->matmul.batches, data, unit / across, unit / across + 1);
        multiply(n, &batch, unit % across * w->panel, wk->scratch + n->scratch_at);
    }
}

const node_kind nnport_matmul_kind = {plan, run};
