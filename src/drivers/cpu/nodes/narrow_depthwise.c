/* A depthwise convolution whose channels fill only part of a vector. Several pixels of a row go
 * into each, so the kernel is told of a filter that is one tap wide, and has a row for each tap.
 * The input rows are staged with their padding. */
#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/nodes/depthwise.h"
#include "drivers/cpu/nodes/pack.h"

static size_t vector_bytes(const kernels *k) { return k->lanes * 4; }
static size_t pixel_bytes(const node *n) { return (size_t)n->window.channels * n->element_size; }

/* Where one instruction takes a whole column of the filter, half a vector is as good. */
bool nnport_is_narrow_depthwise(const node *n) {
    enum { MOST_TAPS = 49 };
    const window *w = &n->window;
    const size_t pixels = vector_bytes(n->k) / pixel_bytes(n);
    return pixels >= (is_quantised(n) && n->k->dot_depth == 4 ? 4 : 2) &&
           vector_bytes(n->k) % pixel_bytes(n) == 0 && w->x.stride == 1 && w->x.out >= 2 * pixels &&
           (uint64_t)w->y.kernel * w->x.kernel <= MOST_TAPS && axis_span(&w->x) <= w->x.out &&
           n->epilogue.out_pitch <= pixel_bytes(n);
}

static depthwise_filter flat_filter(const kernels *k, const product *m, uint32_t taps) {
    depthwise_filter f = depthwise_filter_of(k, m, taps, 1);
    f.channels = vector_bytes(k) / m->format->element_size;
    return f;
}

/* ---- Packing repeats the channels in scratch: the biases, the scales, and each tap. ---- */

static uint32_t packed_taps(const node *n) {
    return n->packing.filter_height * n->packing.filter_width;
}

static void plan_packing(program *p, node *n) {
    (void)p;
    n->kernel = "pack";
    n->units = 1;
    n->scratch = (2 * 4 + packed_taps(n)) * vector_bytes(n->k);
}

static void *repeated(char **room, const char *from, size_t rows, size_t bytes, size_t times) {
    char *first = *room;
    for (size_t i = 0; i < rows * times; i++)
        *room = mempcpy(*room, from + i / times * bytes, bytes);
    return first;
}

static void pack(const node *n, worker *w, size_t begin, size_t end) {
    (void)begin;
    (void)end;
    const product *m = &n->packing.product;
    const size_t size = m->format->element_size;
    depthwise_filter f = flat_filter(n->k, m, packed_taps(n));
    const size_t channels = m->groups, times = f.channels / channels;
    char *room = w->scratch;
    f.bias = repeated(&room, optional_input(n, w, IN_BIAS), 1, 4 * channels, times);
    if (size == 1)
        f.scales = repeated(&room, optional_input(n, w, IN_SCALES), 1, 4 * channels, times);
    f.weights = repeated(&room, address_of(w, n->in[IN_DATA]), f.height, size * channels, times);
    (size == 1 ? n->k->pack_depthwise_q8 : n->k->pack_depthwise_f32)(&f, address_of(w, n->out));
}

static const node_kind pack_kind = {plan_packing, pack, .packs = true};

/* ---- Scratch holds the kernel's rows, and then a staged row for each of the filter's. ---- */

static size_t pointer_bytes(const node *n) {
    return round_up(n->tiling.rows_under * sizeof(char *), CACHE_LINE);
}

static size_t staged_bytes(const node *n) {
    const axis *x = &n->window.x;
    return round_up(((size_t)x->out + axis_span(x) - 1) * pixel_bytes(n) + OVERREAD, CACHE_LINE);
}

static void plan(program *p, node *n) {
    const window *w = &n->window;
    const uint32_t taps = w->y.kernel * w->x.kernel;
    const depthwise_filter filter = flat_filter(n->k, &n->product, taps);
    nnport_plan_grid(n, 1, w->channels);
    n->tiling.rows_under = is_quantised(n) ? round_up(taps * filter.parts, n->k->dot_depth) : taps;
    nnport_add_packing(p, n, &pack_kind, depthwise_block_bytes(n->k, &filter, is_quantised(n)));
    n->kernel = "narrow depthwise";
    n->scratch = pointer_bytes(n) + w->y.kernel * staged_bytes(n);
    n->multiplies = (uint64_t)out_pixels(w) * w->channels * taps;
    n->cycles = out_pixels(w) * pixel_bytes(n) / vector_bytes(n->k) * (taps + 3) *
                (is_quantised(n) ? 2 : 1);
}

static void stage(const node *n, const char *from, char *to) {
    const axis *x = &n->window.x;
    const size_t pixel = pixel_bytes(n), width = (size_t)x->out + axis_span(x) - 1;
    const size_t inside = from ? MIN(x->size, width - x->before) : 0;
    memset(to, n->product.in_zero, x->before * pixel);
    to += x->before * pixel;
    if (from) to = mempcpy(to, from, inside * pixel);
    memset(to, n->product.in_zero, (width - x->before - inside) * pixel);
}

static void run_rows(const node *n, worker *wk, const images *im, range rows, range channels) {
    const window *w = &n->window;
    void (*kernel)(const row_job *job) = is_quantised(n) ? n->k->depthwise_q8 : n->k->depthwise_f32;
    const size_t vector = vector_bytes(n->k), pixel = pixel_bytes(n), bytes = w->x.out * pixel;
    const uint32_t taps = w->y.kernel * w->x.kernel;
    const char **under = (const char **)(wk->scratch + n->scratch_at);
    char *staged = (char *)under + pointer_bytes(n);
    row_job job = {.rows = under,
                   .row_count = n->tiling.rows_under,
                   .kernel = 1,
                   .stride = 1,
                   .dilation = 1,
                   .channels = vector / n->element_size,
                   .in_pitch = vector,
                   .out_pitch = vector,
                   .packed = address_of(wk, n->in[IN_WEIGHTS]),
                   .limits = n->epilogue.limits,
                   .in_zero = (uint8_t)n->product.in_zero,
                   .height = taps};
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint32_t batch = (uint32_t)row / w->y.out, y = (uint32_t)row % w->y.out;
        for (uint32_t r = 0; r < w->y.kernel; r++) {
            char *to = staged + r * staged_bytes(n);
            stage(n, row_under(w, &im->in, batch, y, r, 0), to);
            for (uint32_t t = 0; t < w->x.kernel; t++)
                under[r * w->x.kernel + t] = to + (size_t)t * w->x.dilation * pixel;
        }
        for (uint32_t slot = taps; slot < job.row_count; slot++) under[slot] = under[slot - taps];
        char *out = image_row(&im->out, row);
        job.out = out;
        job.width = job.out_width = (int32_t)(bytes / vector);
        kernel(&job);
        if (bytes % vector) { /* The last vector overlaps the one before it. */
            for (uint32_t slot = 0; slot < job.row_count; slot++) under[slot] += bytes - vector;
            job.out += bytes - vector;
            job.width = job.out_width = 1;
            kernel(&job);
        }
        nnport_apply_after(n, out, pixel, w->x.out, channels);
    }
}

const node_kind nnport_narrow_depthwise_kind = {plan, nnport_run_grid, run_rows};
