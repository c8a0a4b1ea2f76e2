/* The nodes that slide a window over each channel alone: depthwise convolution and the pools. */
#include "drivers/cpu/nodes/depthwise.h"

#include <string.h>

#include "drivers/cpu/nodes/pack.h"

static depthwise_filter filter_of(const node *n) {
    return depthwise_filter_of(n->k, &n->product, n->window.y.kernel, n->window.x.kernel);
}

static void plan_packing(program *p, node *n) {
    (void)p;
    n->kernel = "pack";
    n->units = 1;
    n->cycles = n->out->bytes / 8;
}

static void pack(const node *n, worker *w, size_t begin, size_t end) {
    (void)begin;
    (void)end;
    const kernels *k = n->k;
    const product *m = &n->packing.product;
    depthwise_filter filter =
        depthwise_filter_of(k, m, n->packing.filter_height, n->packing.filter_width);
    filter.weights = address_of(w, n->in[IN_DATA]);
    filter.bias = optional_input(n, w, IN_BIAS);
    filter.scales = optional_input(n, w, IN_SCALES);
    const bool of_bytes = m->format->element_size == 1;
    (of_bytes ? k->pack_depthwise_q8 : k->pack_depthwise_f32)(&filter, address_of(w, n->out));
}

static const node_kind pack_kind = {plan_packing, pack, .packs = true};

static size_t vector_channels(const node *n) { return n->k->lanes * (is_quantised(n) ? 4 : 1); }

static void plan_rows(const program *p, node *n, size_t row_count) {
    const window *w = &n->window;
    nnport_plan_rows(p, n, 1, 2 * vector_channels(n));
    n->tiling.rows_under = row_count;
    n->scratch = row_count * sizeof(char *);
    n->overreads = w->channels % vector_channels(n);
    n->cycles = (uint64_t)out_pixels(w) * div_up(w->channels, vector_channels(n)) *
                ((uint64_t)w->y.kernel * w->x.kernel + 3) * (is_quantised(n) ? 2 : 1);
}

static void plan_depthwise(program *p, node *n) {
    if (nnport_is_narrow_depthwise(n)) {
        n->kind = &nnport_narrow_depthwise_kind;
        n->kind->plan(p, n);
        return;
    }
    const window *w = &n->window;
    const depthwise_filter filter = filter_of(n);
    const size_t slots = (size_t)w->y.kernel * filter.parts;
    plan_rows(p, n, is_quantised(n) ? round_up(slots, n->k->dot_depth) : slots);
    const size_t block_bytes = depthwise_block_bytes(n->k, &filter, is_quantised(n));
    nnport_add_packing(p, n, &pack_kind, div_up(w->channels, vector_channels(n)) * block_bytes);
    if (is_quantised(n)) {
        const size_t bytes = (size_t)w->x.size * w->channels;
        n->tiling.padding = memset(NEW(p, char, bytes + OVERREAD), n->product.in_zero, bytes);
    }
    n->kernel = "depthwise";
    n->multiplies = (uint64_t)out_pixels(w) * w->channels * w->y.kernel * w->x.kernel;
}

static row_job job_of(const node *n, const worker *wk, const images *im, range channels) {
    const window *w = &n->window;
    return (row_job){.rows = (const char *const *)(wk->scratch + n->scratch_at),
                     .row_count = n->tiling.rows_under,
                     .width = w->x.size,
                     .out_width = w->x.out,
                     .kernel = w->x.kernel,
                     .stride = w->x.stride,
                     .dilation = w->x.dilation,
                     .left = w->x.before,
                     .channels = channels.end - channels.begin,
                     .in_pitch = im->in.pitch,
                     .out_pitch = im->out.pitch,
                     .limits = n->epilogue.limits,
                     .in_zero = (uint8_t)n->product.in_zero,
                     .height = w->y.kernel};
}

/* Pixels a dilation apart make a row of their own, on which the filter is not dilated. */
static void run_interleaved(void (*kernel)(const row_job *job), const row_job *whole,
                            const char **under) {
    const int32_t apart = whole->dilation;
    row_job job = *whole;
    job.dilation = 1;
    job.in_pitch *= (size_t)apart;
    job.out_pitch *= (size_t)apart;
    for (int32_t x = 0, at = 0; x < MIN(apart, whole->out_width);
         x++, job.out += whole->out_pitch) {
        job.left = (int32_t)div_up(MAX(whole->left - x, 0), apart);
        const int32_t first = MIN(x - whole->left + job.left * apart, whole->width);
        job.width = (int32_t)div_up(whole->width - first, apart);
        job.out_width = (int32_t)div_up(whole->out_width - x, apart);
        for (uint32_t r = 0; r < job.row_count; r++)
            if (under[r]) under[r] += (first - at) * (ptrdiff_t)whole->in_pitch;
        at = first;
        kernel(&job);
    }
}

static void run_depthwise(const node *n, worker *wk, const images *im, range rows, range channels) {
    const window *w = &n->window;
    const depthwise_filter filter = filter_of(n);
    void (*kernel)(const row_job *job) = is_quantised(n) ? n->k->depthwise_q8 : n->k->depthwise_f32;
    const size_t offset = channels.begin * n->element_size;
    const char **under = (const char **)(wk->scratch + n->scratch_at);
    row_job job = job_of(n, wk, im, channels);
    job.packed =
        address_of(wk, n->in[IN_WEIGHTS]) +
        channels.begin / vector_channels(n) * depthwise_block_bytes(n->k, &filter, is_quantised(n));
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint32_t batch = (uint32_t)row / w->y.out, y = (uint32_t)row % w->y.out;
        for (uint32_t tap = 0; tap < w->y.kernel; tap++) {
            under[tap] = row_under(w, &im->in, batch, y, tap, offset);
            if (!under[tap]) under[tap] = n->tiling.padding;
        }
        for (uint32_t slot = w->y.kernel; slot < job.row_count; slot++)
            under[slot] = under[slot - w->y.kernel];
        job.out = image_row(&im->out, row) + offset;
        if (job.dilation > 1 && job.stride == 1)
            run_interleaved(kernel, &job, under);
        else
            kernel(&job);
        nnport_apply_after(n, job.out, job.out_pitch, w->x.out, channels);
    }
}

static void plan_pool(program *p, node *n) {
    plan_rows(p, n, MIN(n->window.y.kernel, n->window.y.size));
    n->kernel = "pool";
}

static void run_pool(const node *n, worker *wk, const images *im, range rows, range channels) {
    const window *w = &n->window;
    const size_t offset = channels.begin * n->element_size;
    const char **under = (const char **)(wk->scratch + n->scratch_at);
    row_job job = job_of(n, wk, im, channels);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint32_t y = row % w->y.out, first = w->y.before - MIN(w->y.before, y * w->y.stride);
        job.row_count = 0;
        for (const char *in;
             first + job.row_count < w->y.kernel &&
             (in = row_under(w, &im->in, row / w->y.out, y, first + job.row_count, offset));)
            under[job.row_count++] = in;
        job.out = image_row(&im->out, row) + offset;
        n->k->pool[n->pool](&job);
        nnport_apply_after(n, job.out, job.out_pitch, w->x.out, channels);
    }
}

const node_kind nnport_depthwise_kind = {plan_depthwise, nnport_run_grid, run_depthwise};
const node_kind nnport_pooling_kind = {plan_pool, nnport_run_grid, run_pool};
