/* Convolution as a matrix product whose rows are pointers into the image, so that no patch is ever
 * gathered. Where there is padding, the rows that a block needs are first staged in scratch with
 * the padding in place. */
#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/nodes/packed.h"

/* In a block; fewer would not pay for fetching the weights. */
enum { LEAST_PIXELS = 48, MOST_PIXELS = 1024 };

static size_t staged_size(const node *n) {
    return widens(n->k, &n->window) ? 2 : element_size(&n->window);
}
static bool has_row_terms(const window *w) { return w->quantised && w->weight_zero; }
static size_t reach(const axis *a, size_t outputs) {
    return (outputs - 1) * a->stride + axis_span(a);
}

/* Scratch holds a pointer and a row term for each pixel of a block, then a widened panel, then the
 * staged rows. */
static size_t pointer_bytes(const window *w) {
    return round_up((size_t)w->rows_at_once * w->x.out * (sizeof(char *) + sizeof(int32_t)),
                    CACHE_LINE);
}

static size_t staged_at(const window *w) {
    const size_t times =
        w->widens_panels ? nnport_formats[w->format->wider].bits / w->format->bits : 0;
    return pointer_bytes(w) + round_up(times * w->panel * column_bytes(w), CACHE_LINE);
}

static void plan_taps(program *p, node *n) {
    window *w = &n->window;
    const bool whole_rows = w->groups == 1 && w->x.dilation == 1;
    const uint32_t across = whole_rows ? 1 : w->x.kernel;
    nnport_plan_panels(n->k, w, w->y.kernel * across);
    const size_t pitch = w->channels * staged_size(n), row_bytes = pitch * reach(&w->x, w->x.out);
    ptrdiff_t *taps = NEW(p, ptrdiff_t, w->tap_count);
    for (size_t t = 0; t < w->tap_count; t++)
        taps[t] = (ptrdiff_t)(t / across * w->y.dilation * row_bytes +
                              t % across * w->x.dilation * pitch);
    w->taps = taps;
}

void nnport_plan_conv_block(node *n, size_t rows) {
    window *w = &n->window;
    w->rows_at_once = rows;
    n->scratch = staged_at(w);
    if (w->staged) {
        const size_t images_met = MIN(w->batches, div_up(w->rows_at_once - 1, w->y.out) + 1);
        const uint64_t staged_rows =
            (uint64_t)(w->rows_at_once - 1) * w->y.stride + images_met * axis_span(&w->y);
        const uint64_t bytes = saturating_mul(saturating_mul(staged_rows, reach(&w->x, w->x.out)),
                                              w->channels * staged_size(n));
        n->scratch = saturating_add(n->scratch + OVERREAD, bytes);
    }
}

/* A block's input is read once per panel. It stays in L1 if the weights are at hand in L2;
 * otherwise it is as large as L2 allows, so that the weights stream past as few times as can be. */
static void plan_blocks(node *n) {
    const window *w = &n->window;
    const size_t inputs_each = w->staged ? (size_t)w->y.stride * w->x.stride : 1;
    const size_t pixel_bytes = inputs_each * w->channels * staged_size(n);
    const size_t budget =
        n->in[IN_WEIGHTS]->bytes <= L2_BYTES / 4 && !w->widens_panels ? L1_BYTES / 2 : L2_BYTES / 2;
    const size_t pixels =
        (size_t)clamp_i64((int64_t)(budget / pixel_bytes), LEAST_PIXELS, MOST_PIXELS);
    const size_t rows = (size_t)w->batches * w->y.out,
                 at_once = MAX(div_up(pixels, w->x.out), axis_span(&w->y) - 1);
    nnport_plan_conv_block(n, div_up(rows, div_up(rows, at_once)));
}

/* Threads that split the rows each read all the weights, and those that split the channels all the
 * input. Even where the weights are larger, the first split is into halves of the rows, which two
 * threads have just written. */
static void plan_units(node *n) {
    const window *w = &n->window;
    const size_t rows = (size_t)w->batches * w->y.out,
                 out_bytes = out_pixels(w) * w->out_channels * element_size(w);
    if (w->widens_panels) { /* once for as many rows as can be */
        nnport_plan_grid(n, w->rows_at_once, w->panel);
        return;
    }
    if (w->out_channels <= w->panel ||
        (n->in[IN_WEIGHTS]->bytes <= n->in[IN_DATA]->bytes + out_bytes / 2 && rows > 1)) {
        nnport_plan_grid(n, 1, w->out_channels);
        n->least_units = div_up(12, w->x.out);
        return;
    }
    const size_t most_rows = out_pixels(w) < 2 * LEAST_PIXELS ? rows : div_up(rows, 2);
    nnport_plan_grid(n, MIN(w->rows_at_once, most_rows), w->groups > 1 ? w->columns : w->panel);
}

static void plan(program *p, node *n) {
    window *w = &n->window;
    if ((w->tile = nnport_winograd_tile(p, n))) {
        n->kind = &nnport_winograd_kind;
        n->kind->plan(p, n);
        return;
    }
    plan_taps(p, n);
    nnport_plan_packing(p, n, PACK_PANELS);
    w->staged = !is_pointwise(w) || widens(n->k, w);
    n->overreads = w->quantised && !w->staged;
    n->kernel = is_pointwise(w) ? w->format->gemm_name : w->format->conv_name;
    /* A narrow kernel takes whole steps, and would multiply what follows a row by the padding. */
    const bool ragged = !w->quantised && run_length(w) * w->format->bits % 32;
    w->widens_panels = out_pixels(w) > w->format->most_rows || ragged;
    plan_blocks(n);
    plan_units(n);
    n->multiplies = (uint64_t)out_pixels(w) * w->out_channels * run_length(w) * w->tap_count;
    const uint64_t vectors = (uint64_t)w->groups * w->padded_columns / n->k->lanes;
    n->cycles = (out_pixels(w) + 2) * vectors *
                (w->tap_count * div_up(run_length(w) * element_size(w), 4) + 3);
}

static char *pad(const node *n, char *to, size_t elements) {
    const window *w = &n->window;
    if (staged_size(n) == 2)
        for (size_t i = 0; i < elements; i++) ((uint16_t *)to)[i] = (uint16_t)w->in_zero;
    else if (elements)
        memset(to, w->in_zero, elements * staged_size(n));
    return to + elements * staged_size(n);
}

/* Stages what `count` output rows of one image need, from row y. Returns the end of
 * what it wrote. */
static char *stage(const node *n, const image *in, size_t batch, size_t y, size_t count, char *to) {
    const window *w = &n->window;
    const size_t width = reach(&w->x, w->x.out), left = MIN(w->x.before, width),
                 inside = MIN(w->x.size, width - left);
    const size_t elements = inside * w->channels;
    for (size_t r = 0; r < reach(&w->y, count); r++) {
        const size_t row = y * w->y.stride + r - w->y.before;
        if (row >= w->y.size) {
            to = pad(n, to, width * w->channels);
            continue;
        }
        const char *from = image_row(in, batch * w->y.size + row);
        to = pad(n, to, left * w->channels);
        if (widens(n->k, w))
            n->k->map[MAP_WIDEN](&w->after, from, to, elements, 1, elements);
        else
            memcpy(to, from, elements * element_size(w));
        to = pad(n, to + elements * staged_size(n), (width - left - inside) * w->channels);
    }
    return to;
}

static void point_at_pixels(const node *n, const image *in, range rows, char *scratch) {
    const window *w = &n->window;
    const char **pointer = (const char **)scratch;
    char *staged = scratch + staged_at(w);
    const size_t pitch = w->staged ? w->channels * staged_size(n) : in->pitch,
                 step = pitch * w->x.stride;
    const size_t width = w->x.out, staged_row_bytes = pitch * reach(&w->x, width);
    for (size_t row = rows.begin; row < rows.end;) {
        const size_t batch = row / w->y.out, y = row % w->y.out,
                     count = MIN(rows.end - row, w->y.out - y);
        for (size_t r = 0; r < count; r++) {
            const char *first = w->staged
                                    ? staged + r * w->y.stride * staged_row_bytes
                                    : image_row(in, batch * w->y.size + (y + r) * w->y.stride);
            for (size_t x = 0; x < width; x++) *pointer++ = first + x * step;
        }
        if (w->staged) staged = stage(n, in, batch, y, count, staged);
        row += count;
    }
}

static void widen_and_multiply(const node *n, gemm_job job, char *wider) {
    const window *w = &n->window;
    n->k->product[w->format->code].widen(&job, wider);
    job.panel = wider;
    job.depth = steps_for(&nnport_formats[w->format->wider], run_length(w));
    job.prefetch = 0;
    n->k->product[w->format->wider].multiply(&job);
}

/* Multiplies the job's rows by some of a group's columns. `out` and `residual` are at the
 * group's first. */
static void multiply(const node *n, gemm_job *job, const char *packed, range columns, char *out,
                     const char *residual, char *scratch) {
    const window *w = &n->window;
    if (w->format->has_blocks) {
        job->block_steps = steps_for(w->format, w->blocks.depth);
        job->has_zero_points = w->blocks.has_zero_points;
        job->zero_point = (float)w->weight_zero;
    }
    for (size_t c = columns.begin; c < columns.end; c += w->panel) {
        job->columns = MIN(w->panel, w->columns - c);
        job->panel = packed + header_bytes(w) + c * column_bytes(w);
        job->bias = packed + c * 4;
        job->scales = (const float *)packed + w->padded_columns + c;
        job->residual = residual ? residual + c * element_size(w) : NULL;
        job->c = out + c * element_size(w);
        if (w->widens_panels)
            widen_and_multiply(n, *job, scratch + pointer_bytes(w));
        else
            n->k->product[w->format->code].multiply(job);
    }
}

static void run_block(const node *n, worker *wk, const images *im, range rows, range channels) {
    const window *w = &n->window;
    const size_t pixels = (rows.end - rows.begin) * w->x.out, size = element_size(w);
    const char *packed = address_of(wk, n->in[IN_WEIGHTS]);
    char *scratch = wk->scratch + n->scratch_at;
    int32_t *terms = (int32_t *)(scratch + (size_t)w->rows_at_once * w->x.out * sizeof(char *));
    gemm_job job = {.a = (const char *const *)scratch,
                    .taps = w->taps,
                    .rows = pixels,
                    .tap_count = w->tap_count,
                    .depth = w->depth,
                    .row_terms = has_row_terms(w) ? terms : NULL,
                    .residual_pitch = im->residual.pitch,
                    .c_pitch = im->out.pitch,
                    /* Else the weights stream as it is. */
                    .prefetch = pixels > 2 ? w->panel * column_bytes(w) : 0,
                    .limits = w->limits,
                    .sum = w->sum};

    const bool fresh =
        wk->staged != n || wk->staged_from != rows.begin || wk->staged_to != rows.end;
    wk->staged = n, wk->staged_from = rows.begin, wk->staged_to = rows.end;
    if (fresh) point_at_pixels(n, &im->in, rows, scratch);

    char *out = image_row(&im->out, rows.begin);
    const char *residual = im->residual.data ? image_row(&im->residual, rows.begin) : NULL;
    for (size_t g = channels.begin / w->columns, first; (first = g * w->columns) < channels.end;
         g++) {
        job.a_offset = (ptrdiff_t)(g * (w->channels / w->groups) * staged_size(n));
        if (has_row_terms(w) && (fresh || w->groups > 1))
            n->k->row_terms(&job, run_length(w) * staged_size(n), -w->weight_zero, terms);
        const range columns = {channels.begin - MIN(channels.begin, first),
                               MIN(w->columns, channels.end - first)};
        multiply(n, &job, packed + g * group_bytes(w), columns, out + first * size,
                 residual ? residual + first * size : NULL, scratch);
    }
    nnport_apply_after(n, out + channels.begin * size, im->out.pitch, pixels,
                       channels.end - channels.begin);
}

static void run_rows(const node *n, worker *w, const images *im, range rows, range channels) {
    for (size_t count; (count = rows.end - rows.begin); rows.begin += count) {
        if (count > n->window.rows_at_once)
            count = div_up(count, div_up(count, n->window.rows_at_once));
        run_block(n, w, im, (range){rows.begin, rows.begin + count}, channels);
    }
}

/* A dense layer on one vector is often so small that setting up images and blocks would show. */
static void run_vector(const node *n, worker *wk, range channels) {
    const window *w = &n->window;
    const char *x = address_of(wk, n->in[IN_DATA]);
    char *out = address_of(wk, n->out) + w->out_offset;
    int32_t term;
    gemm_job job = {
        &x, w->taps, 0, 1, .tap_count = 1, .depth = w->depth, .limits = w->limits, .sum = w->sum};
    if (has_row_terms(w))
        n->k->row_terms(&job, w->channels, -w->weight_zero, &term), job.row_terms = &term;
    multiply(n, &job, address_of(wk, n->in[IN_WEIGHTS]), channels, out,
             n->in[IN_RESIDUAL] ? address_of(wk, n->in[IN_RESIDUAL]) : NULL,
             wk->scratch + n->scratch_at);
    nnport_apply_after(n, out + channels.begin * element_size(w), w->out_channels * element_size(w),
                       1, channels.end - channels.begin);
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = &n->window;
    if (out_pixels(w) > 1 || w->staged || w->groups > 1)
        nnport_run_grid(n, wk, begin, end);
    else
        run_vector(
            n, wk,
            (range){begin * w->block_channels, MIN(end * w->block_channels, w->out_channels)});
}

const node_kind nnport_conv_kind = {plan, run, run_rows};
