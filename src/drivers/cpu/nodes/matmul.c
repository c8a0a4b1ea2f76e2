/* Products whose right-hand matrix is not constant. A unit packs one panel of one batch and
 * uses it at once. */
#include "base/alloc.h"
#include "drivers/cpu/nodes/nodes.h"

enum { ROWS_AT_ONCE = 192 };

/* Scratch holds a header and a panel, and then any widened rows. */
static size_t rows_at(const product *m) {
    return round_up(header_bytes(m) + panel_bytes(m), CACHE_LINE);
}

static void plan(program *p, node *n) {
    (void)p;
    product *m = &n->matmul.product;
    const uint64_t batches = n->matmul.batches.count, rows = n->matmul.rows;
    nnport_plan_panels(n->k, m, 1);
    const bool widens = widens_input(n->k, m);
    n->kernel = "matmul";
    n->units = batches * panels_in_group(m);
    n->multiplies = batches * rows * m->depth * m->columns;
    n->cycles = batches * (rows + 8) * (m->steps + 3) * m->padded_columns / n->k->lanes;
    m->padded_columns = m->panel; /* as a header is of one panel here */
    n->scratch = rows_at(m) + (widens ? (size_t)ROWS_AT_ONCE * m->depth * 2 + OVERREAD : 0);
    n->overreads = m->format->element_size == 1 && !widens;
}

static char *widen_rows(const kernels *k, const char *x, ptrdiff_t pitch, size_t rows, size_t depth,
                        char *wide) {
    const size_t together = pitch == (ptrdiff_t)depth ? rows : 1;
    for (size_t r = 0; r < rows; r += together)
        k->map[MAP_WIDEN](&(map){0}, x + (ptrdiff_t)r * pitch, wide + r * depth * 2, depth,
                          together, depth);
    return wide;
}

static void multiply(const node *n, const block *batch, size_t first, char *scratch) {
    enum { RESULT, LEFT, RIGHT };
    const product *m = &n->matmul.product;
    const kernels *k = n->k;
    const size_t size = m->format->element_size, depth = m->depth;
    const panel_job packing_job = {.k = k,
                                   .weights = batch->data[RIGHT],
                                   .scales = n->in[IN_SCALES] ? n->in[IN_SCALES]->data : NULL,
                                   .first = first,
                                   .count = MIN(m->panel, m->columns - first),
                                   .header = scratch,
                                   .panel = scratch + header_bytes(m)};
    m->format->pack(m, &packing_job);

    const char *a[ROWS_AT_ONCE];
    int32_t terms[ROWS_AT_ONCE];
    gemm_job job = {.a = a,
                    .taps = &(ptrdiff_t){0},
                    .columns = packing_job.count,
                    .tap_count = 1,
                    .depth = m->steps,
                    .panel = packing_job.panel,
                    .bias = scratch,
                    .scales = (const float *)(scratch + header_row_at(m, SCALE_ROW)),
                    .row_terms = m->weight_zero ? terms : NULL,
                    .c_pitch = m->columns * size,
                    .limits = n->matmul.limits};
    for (size_t top = 0; top < n->matmul.rows; top += job.rows) {
        job.rows = MIN(ROWS_AT_ONCE, n->matmul.rows - top);
        ptrdiff_t pitch = n->matmul.a_pitch;
        const char *rows = batch->data[LEFT] + (ptrdiff_t)top * pitch;
        if (widens_input(k, m)) {
            rows = widen_rows(k, rows, pitch, job.rows, depth, scratch + rows_at(m));
            pitch = (ptrdiff_t)depth * 2;
        }
        for (size_t r = 0; r < job.rows; r++) a[r] = rows + (ptrdiff_t)r * pitch;
        if (m->weight_zero) k->row_terms(&job, depth * input_size(k, m), -m->weight_zero, terms);
        job.c = batch->data[RESULT] + top * job.c_pitch + first * size;
        k->product[m->format->code].multiply(&job);
    }
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const product *m = &n->matmul.product;
    char *const data[3] = {address_of(wk, n->out), address_of(wk, n->in[IN_DATA]),
                           address_of(wk, n->in[IN_WEIGHTS])};
    const size_t across = panels_in_group(m);
    for (size_t unit = begin; unit < end; unit++) {
        const block batch = block_at(&n->matmul.batches, data, unit / across, unit / across + 1);
        multiply(n, &batch, unit % across * m->panel, wk->scratch + n->scratch_at);
    }
}

const node_kind nnport_matmul_kind = {plan, run};
