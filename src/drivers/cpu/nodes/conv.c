/* Convolution as a matrix product whose rows are pointers into the image, so that no patch is ever
 * gathered. Where there is padding, the rows that a block needs are first staged in scratch with
 * the padding in place. */
#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/kernels/dynamic_rows.h"
#include "drivers/cpu/nodes/pack.h"
#include "drivers/cpu/nodes/winograd.h"

/* In a block; fewer would not pay for fetching the weights. */
enum { LEAST_PIXELS = 48, MOST_PIXELS = 1024 };

static size_t staged_size(const node *n) { return input_size(n->k, &n->product); }
static bool has_row_terms(const node *n) { return is_quantised(n) && n->product.weight_zero; }
static size_t reach(const axis *a, size_t outputs) {
    return (outputs - 1) * a->stride + axis_span(a);
}
static size_t block_pixels(const node *n) {
    return (size_t)n->tiling.rows_at_once * n->window.x.out;
}

/* Scratch holds a pointer and a row term for each pixel of a block, then a widened panel or the
 * rows as the format prepares them, then the staged rows. */
static size_t pointer_bytes(const node *n) {
    return round_up(block_pixels(n) * (sizeof(char *) + sizeof(int32_t)), CACHE_LINE);
}

static size_t staged_at(const node *n) {
    const product *m = &n->product;
    size_t between = 0;
    if (prepares_rows(n->k, m))
        between = multiplies_integers(m) ? prepared_bytes(&m->blocks.layout, block_pixels(n))
                                         : prepared_halves_bytes(m->depth, block_pixels(n));
    if (n->tiling.widens_panels)
        between = nnport_formats[m->format->wider].bits / m->format->bits * panel_bytes(m);
    return pointer_bytes(n) + round_up(between, CACHE_LINE);
}

static bool is_rectified(const value *v) {
    const node *n = v->producer;
    if (!n) return false;
    if (n->kind == &nnport_pair_kind) return !n->pair.formula && n->pair.limits.lo == 0;
    if (n->kind == &nnport_map_kind) return n->map.kind == MAP_CLAMP && n->map.limits.lo == 0;
    return is_window_node(n) && n->epilogue.limits.lo == 0 && !n->epilogue.after.kind;
}

/* In a trained network, about half of what comes out of a ReLU is zeros. */
static bool may_skip_zeros(const node *n) {
    const product *m = &n->product;
    return m->format->code == FORMAT_F32 && n->k->product[FORMAT_SPARSE_F32].skip_zeros &&
           is_pointwise(&n->window) && m->groups == 1 && !n->epilogue.gates &&
           m->columns > (FEWEST_SPARSE_VECS - 1) * n->k->lanes && is_rectified(n->in[IN_DATA]);
}

static void plan_taps(program *p, node *n) {
    const window *w = &n->window;
    product *m = &n->product;
    const uint32_t runs = runs_of_filter(w, m), across = runs / w->y.kernel;
    nnport_refine_format(n->k, m, runs, w->x.size == 1);
    if (n->may_halve) nnport_try_halves(n->k, m, runs);
    if (may_skip_zeros(n)) m->format = &nnport_formats[FORMAT_SPARSE_F32];
    nnport_plan_panels(n->k, m, runs);
    const size_t pitch = w->channels * staged_size(n), row_bytes = pitch * reach(&w->x, w->x.out);
    ptrdiff_t *taps = NEW(p, ptrdiff_t, m->runs);
    for (size_t t = 0; t < m->runs; t++)
        taps[t] = (ptrdiff_t)(t / across * w->y.dilation * row_bytes +
                              t % across * w->x.dilation * pitch);
    n->tiling.taps = taps;
}

void nnport_plan_conv_block(node *n, size_t rows) {
    const window *w = &n->window;
    n->tiling.rows_at_once = rows;
    n->scratch = staged_at(n);
    if (!n->tiling.staged) return;
    const size_t images_met = MIN(w->batches, div_up(rows - 1, w->y.out) + 1);
    const uint64_t staged_rows = (uint64_t)(rows - 1) * w->y.stride + images_met * axis_span(&w->y);
    const uint64_t pixels = saturating_mul(staged_rows, reach(&w->x, w->x.out));
    const uint64_t bytes = saturating_mul(pixels, w->channels * staged_size(n));
    n->scratch = saturating_add(n->scratch + OVERREAD, bytes);
}

/* A block's input is read once per panel. It stays in L1 if the weights are at hand in L2;
 * otherwise it is as large as L2 allows, so that the weights stream past as few times as can be. */
static void plan_blocks(node *n) {
    const window *w = &n->window;
    const size_t inputs_each = n->tiling.staged ? (size_t)w->y.stride * w->x.stride : 1;
    const size_t prepared = prepares_rows(n->k, &n->product) ? 2 * (size_t)n->product.depth : 0;
    const size_t pixel_bytes = MAX(inputs_each * w->channels * staged_size(n), MAX(prepared, 1));
    const bool at_hand = n->in[IN_WEIGHTS]->bytes <= l2_bytes() / 4 && !n->tiling.widens_panels;
    const size_t budget = at_hand ? l1_bytes() / 2 : l2_bytes() / 2;
    const size_t pixels = MIN(MAX(budget / pixel_bytes, LEAST_PIXELS), MOST_PIXELS);
    const size_t rows = (size_t)w->batches * w->y.out;
    const size_t at_once = MAX(div_up(pixels, w->x.out), axis_span(&w->y) - 1);
    nnport_plan_conv_block(n, div_up(rows, div_up(rows, at_once)));
}

/* Each thread prepares the rows that it meets, so they have blocks of their own while those keep
 * the arithmetic ahead of fetching the weights. A block stays in L2. */
static void plan_prepared(const program *p, node *n) {
    enum { FEWEST_PIXELS = 10, LEAST_COLUMNS = 64 };
    const window *w = &n->window;
    const product *m = &n->product;
    const size_t rows = (size_t)w->batches * w->y.out, pixels = out_pixels(w);
    const size_t most_pixels = MIN(MAX(l2_bytes() / 8 / m->depth, TILE_ROWS), MOST_PIXELS);
    const size_t sharing = MAX(MIN(p->threads, pixels / FEWEST_PIXELS), 1);
    const size_t blocks = round_up(div_up(pixels, most_pixels), sharing);
    nnport_plan_conv_block(n, div_up(rows, blocks));
    nnport_plan_grid(n, n->tiling.rows_at_once, m->panel);
    n->least_units = pixels > 1 ? div_up(LEAST_COLUMNS, m->panel) : 1;
}

/* Threads that split the rows each read all the weights, and those that split the channels all the
 * input. Even where the weights are larger, the first split is into halves of the rows, which two
 * threads have just written. More threads get what they lack from the other dimension. */
static void plan_units(const program *p, node *n) {
    const window *w = &n->window;
    const product *m = &n->product;
    const size_t rows = (size_t)w->batches * w->y.out, least_rows = div_up(12, w->x.out);
    const size_t out_bytes = out_pixels(w) * w->out_channels * n->element_size;
    const size_t width = m->groups > 1 ? m->columns : m->panel;
    const bool few_weights = n->in[IN_WEIGHTS]->bytes <= n->in[IN_DATA]->bytes + out_bytes / 2;
    if (!n->tiling.widens_panels && (w->out_channels <= m->panel || (few_weights && rows > 1))) {
        nnport_plan_rows(p, n, least_rows, width);
        return;
    }
    if (prepares_rows(n->k, m)) {
        plan_prepared(p, n);
        return;
    }
    /* A panel is widened once for as many rows as can be. */
    const size_t halves = out_pixels(w) < 2 * LEAST_PIXELS || n->tiling.widens_panels ? 1 : 2;
    const size_t wanted = div_up(wanted_units(p), div_up(w->out_channels, width));
    const size_t blocks = MAX(halves, MIN(wanted, rows / least_rows));
    nnport_plan_grid(n, MIN(n->tiling.rows_at_once, div_up(rows, blocks)), width);
}

/* Whether the format's own kernel can take the rows as they lie. That for halves takes whole steps,
 * and would multiply what follows a row by the padding; that for blocks takes one run. */
static bool suits_kernel(const node *n) {
    const product *m = &n->product;
    if (is_quantised(n) || is_dynamic(m)) return true;
    return m->blocks.layout.count ? m->runs == 1 : run_length(m) * m->format->bits % 32 == 0;
}

/* For one vector of results. AMX takes the steps of many rows about four times as fast. */
static uint64_t cost_of_steps(const node *n) {
    enum { MANY_ROWS = 8, ALWAYS_PAID = 8 };
    const product *m = &n->product;
    const uint64_t steps = m->runs * div_up(run_length(m), multiplies_integers(m) ? 4 : 1);
    const bool by_amx = n->k->has_amx && multiplies_integers(m) && m->blocks.layout.count <= 1 &&
                        out_pixels(&n->window) >= MANY_ROWS;
    return by_amx ? MIN(steps, ALWAYS_PAID + steps / 4) : steps;
}

static void plan(program *p, node *n) {
    const window *w = &n->window;
    product *m = &n->product;
    m->tile = nnport_winograd_tile(p, n);
    if (m->tile || nnport_suits_winograd_line(p, n)) {
        n->kind = m->tile ? &nnport_winograd_kind : &nnport_winograd_line_kind;
        n->kind->plan(p, n);
        return;
    }
    plan_taps(p, n);
    nnport_add_packing(p, n, &nnport_pack_panels_kind, m->groups * group_bytes(m));
    n->tiling.staged = !is_pointwise(w) || widens_input(n->k, m);
    n->overreads = is_quantised(n) && !n->tiling.staged;
    n->kernel = is_pointwise(w) ? m->format->gemm_name : m->format->conv_name;
    n->tiling.widens_panels = out_pixels(w) > m->format->most_rows || !suits_kernel(n);
    n->tiling.streams_weights =
        out_pixels(w) == 1 && group_bytes(m) > l2_bytes() && m->format->code != FORMAT_SPARSE_F32;
    if (is_dynamic(m)) {
        plan_prepared(p, n);
    } else {
        plan_blocks(n);
        plan_units(p, n);
    }
    n->multiplies = (uint64_t)out_pixels(w) * w->out_channels * m->depth;
    const uint64_t vectors = (uint64_t)m->groups * m->padded_columns / n->k->lanes;
    if (m->format->code == FORMAT_SPARSE_F32 && n->tiling.block_channels == m->panel)
        n->least_units = MOST_SPARSE_VECS * n->k->lanes / m->panel;
    n->cycles = (out_pixels(w) + 2) * vectors * (cost_of_steps(n) + 3);
}

enum { SHORT_ROW = 256 }; /* bytes */

static char *pad(const node *n, char *to, size_t elements) {
    if (staged_size(n) == 2)
        for (size_t i = 0; i < elements; i++) ((uint16_t *)to)[i] = (uint16_t)n->product.in_zero;
    else if (elements)
        memset(to, n->product.in_zero, elements * staged_size(n));
    return to + elements * staged_size(n);
}

/* Stages what `count` output rows of one image need, from row y. Returns the end of
 * what it wrote. */
static char *stage(const node *n, const image *in, size_t batch, size_t y, size_t count, char *to) {
    const window *w = &n->window;
    const size_t width = reach(&w->x, w->x.out), left = MIN(w->x.before, width),
                 inside = MIN(w->x.size, width - left);
    const size_t elements = inside * w->channels, size = n->element_size;
    const bool unbroken = inside == width && in->row_bytes == elements * size;
    /* Short rows that lie evenly are all padded at once, and then all copied. */
    if (width * w->channels * size <= SHORT_ROW && staged_size(n) == size && in->ring == SIZE_MAX &&
        !unbroken) {
        const size_t top = y * w->y.stride, height = reach(&w->y, count);
        const size_t pitch = width * w->channels * size;
        const size_t first = MAX(top, w->y.before),
                     end = MIN(top + height, (size_t)w->y.before + w->y.size);
        pad(n, to, height * width * w->channels);
        if (first < end && elements)
            n->k->copy_rows(&(block){{to + (first - top) * pitch + left * w->channels * size,
                                      image_row(in, batch * w->y.size + first - w->y.before)},
                                     .pitch = {(ptrdiff_t)pitch, (ptrdiff_t)in->row_bytes},
                                     .count = elements * size,
                                     .rows = end - first});
        return to + height * pitch;
    }
    /* Rows with nothing between them go together, as far as their ring's end. */
    for (size_t r = 0, height = reach(&w->y, count), rows; r < height; r += rows) {
        const size_t row = y * w->y.stride + r - w->y.before, at = batch * w->y.size + row;
        rows = 1;
        if (row >= w->y.size) {
            to = pad(n, to, width * w->channels);
            continue;
        }
        if (unbroken) rows = MIN(MIN(height - r, w->y.size - row), in->ring - at % in->ring);
        const size_t run = rows * elements;
        to = pad(n, to, left * w->channels);
        if (widens_input(n->k, &n->product))
            n->k->map[MAP_WIDEN](&(map){0}, image_row(in, at), to, run, 1, run);
        else
            memcpy(to, image_row(in, at), run * size);
        to = pad(n, to + run * staged_size(n), (width - left - inside) * w->channels);
    }
    return to;
}

static const char **point_at_rows(const char **pointer, const char *first, size_t rows,
                                  size_t row_step, size_t width, size_t step) {
    if (width == 1) {
        width = rows;
        step = row_step;
        rows = 1;
    }
    for (; rows; rows--, first += row_step)
        for (size_t x = 0; x < width; x++) *pointer++ = first + x * step;
    return pointer;
}

static void point_at_pixels(const node *n, const image *in, range rows, char *scratch) {
    const window *w = &n->window;
    const char **pointer = (const char **)scratch;
    char *staged = scratch + staged_at(n);
    const size_t pitch = n->tiling.staged ? w->channels * staged_size(n) : in->pitch,
                 step = pitch * w->x.stride;
    const size_t width = w->x.out, staged_row_bytes = pitch * reach(&w->x, width);
    const size_t stride = w->y.stride;
    for (size_t row = rows.begin; row < rows.end;) {
        const size_t batch = row / w->y.out, y = row % w->y.out,
                     count = MIN(rows.end - row, w->y.out - y);
        if (n->tiling.staged) {
            pointer = point_at_rows(pointer, staged, count, stride * staged_row_bytes, width, step);
            staged = stage(n, in, batch, y, count, staged);
        }
        /* As far as the ring's end at a time. */
        for (size_t done = 0, taken; !n->tiling.staged && done < count; done += taken) {
            const size_t at = batch * w->y.size + (y + done) * stride;
            const size_t room = in->ring - (at < in->ring ? at : at % in->ring);
            taken = (count - done - 1) * stride < room ? count - done : div_up(room, stride);
            pointer = point_at_rows(pointer, image_row(in, at), taken, stride * in->row_bytes,
                                    width, step);
        }
        row += count;
    }
}

static void widen_and_multiply(const node *n, gemm_job job, char *wider) {
    const product_format *f = n->product.format;
    n->k->product[f->code].widen(&job, wider);
    job.panel = wider;
    job.depth = steps_for(&nnport_formats[f->wider], run_length(&n->product));
    job.prefetch = 0;
    n->k->product[f->wider].multiply(&job);
}

/* Without its rows, columns and results. */
static gemm_job job_of(const node *n) {
    const product *m = &n->product;
    return (gemm_job){.taps = n->tiling.taps,
                      .tap_count = m->runs,
                      .depth = m->steps,
                      .prefetch = n->tiling.streams_weights ? panel_bytes(m) : 0,
                      .limits = n->epilogue.limits,
                      .sum = n->epilogue.sum,
                      .gates = n->epilogue.gates,
                      .blocks = m->blocks.layout};
}

/* Multiplies the job's rows by some of a group's columns. `out` and `residual` are at the group's
 * first. */
static void multiply(const node *n, gemm_job *job, const char *packed, range columns, char *out,
                     const char *residual, char *scratch) {
    const product *m = &n->product;
    const product_kernels *kernel = &n->k->product[m->format->code];
    for (size_t c = columns.begin; c < columns.end; c += m->panel) {
        select_panel(job, m, packed, c);
        job->residual = residual ? residual + c * n->element_size : NULL;
        job->c = out + c * n->element_size;
        if (kernel->skip_zeros && c == columns.begin) {
            gemm_job all = *job;
            all.columns = columns.end - c;
            if (kernel->skip_zeros(&all)) return;
        }
        if (n->tiling.widens_panels)
            widen_and_multiply(n, *job, scratch + pointer_bytes(n));
        else
            kernel->multiply(job);
    }
}

static void run_block(const node *n, worker *wk, const images *im, range rows, range channels) {
    const product *m = &n->product;
    const size_t pixels = (rows.end - rows.begin) * n->window.x.out, size = n->element_size;
    const char *packed = address_of(wk, n->in[IN_WEIGHTS]);
    char *scratch = wk->scratch + n->scratch_at;
    int32_t *terms = (int32_t *)(scratch + block_pixels(n) * sizeof(char *));
    gemm_job job = job_of(n);
    job.a = (const char *const *)scratch;
    job.rows = pixels;
    job.row_terms = has_row_terms(n) ? terms : NULL;
    job.residual_pitch = im->residual.pitch;
    job.c_pitch = im->out.pitch;
    if (pixels > 2) job.prefetch = panel_bytes(m);

    const node *owner = n->leader && n->leader->kind == &nnport_siblings_kind ? n->leader : n;
    const bool fresh =
        wk->staged != owner || wk->staged_from != rows.begin || wk->staged_to != rows.end;
    wk->staged = owner;
    wk->staged_from = rows.begin;
    wk->staged_to = rows.end;
    job.prepared = scratch + pointer_bytes(n);
    job.step = optional_input(n, wk, IN_STEP);
    if (fresh) point_at_pixels(n, &im->in, rows, scratch);
    if (fresh && prepares_rows(n->k, m))
        n->k->product[m->format->code].prepare(&job, scratch + pointer_bytes(n));

    char *out = image_row(&im->out, rows.begin);
    const char *residual = im->residual.data ? image_row(&im->residual, rows.begin) : NULL;
    for (size_t g = channels.begin / m->columns; g * m->columns < channels.end; g++) {
        const size_t first = g * m->columns;
        job.a_offset = (ptrdiff_t)(g * (n->window.channels / m->groups) * staged_size(n));
        if (has_row_terms(n) && (fresh || m->groups > 1))
            n->k->row_terms(&job, run_length(m) * staged_size(n), -m->weight_zero, terms);
        const range columns = {channels.begin - MIN(channels.begin, first),
                               MIN(m->columns, channels.end - first)};
        multiply(n, &job, packed + g * group_bytes(m), columns, out + first * size,
                 residual ? residual + first * size : NULL, scratch);
    }
    nnport_apply_after(n, out + channels.begin * size, im->out.pitch, pixels, channels);
}

/* The last stage should find its input in L2, which a dynamic product's block of rows may pass. */
static size_t channels_at_once(const node *n, size_t rows) {
    const product *m = &n->product;
    if (!n->epilogue.after.kind || !is_dynamic(m) || m->groups > 1) return n->window.out_channels;
    return div_up(l2_bytes() / 16, rows * n->window.x.out * m->panel * sizeof(float)) * m->panel;
}

static void run_rows(const node *n, worker *w, const images *im, range rows, range channels) {
    for (size_t count; (count = rows.end - rows.begin); rows.begin += count) {
        if (count > n->tiling.rows_at_once)
            count = div_up(count, div_up(count, n->tiling.rows_at_once));
        const size_t width = channels_at_once(n, count);
        for (size_t c = channels.begin; c < channels.end; c += width)
            run_block(n, w, im, (range){rows.begin, rows.begin + count},
                      (range){c, MIN(c + width, channels.end)});
    }
}

/* A dense layer on one vector is often so small that setting up images and blocks would show. */
static void run_vector(const node *n, worker *wk, range channels) {
    const product *m = &n->product;
    const char *x = address_of(wk, n->in[IN_DATA]);
    char *out = address_of(wk, n->out) + n->epilogue.out_offset;
    char *scratch = wk->scratch + n->scratch_at;
    int32_t term;
    gemm_job job = job_of(n);
    job.a = &x;
    job.rows = 1;
    if (n->tiling.staged) {
        n->k->map[MAP_WIDEN](&(map){0}, x, scratch + staged_at(n), m->depth, 1, m->depth);
        x = scratch + staged_at(n);
    }
    if (prepares_rows(n->k, m)) {
        job.prepared = scratch + pointer_bytes(n);
        job.step = optional_input(n, wk, IN_STEP);
        if (wk->staged != n) n->k->product[m->format->code].prepare(&job, (char *)job.prepared);
    }
    wk->staged = n;
    if (has_row_terms(n)) {
        n->k->row_terms(&job, m->depth * staged_size(n), -m->weight_zero, &term);
        job.row_terms = &term;
    }
    multiply(n, &job, address_of(wk, n->in[IN_WEIGHTS]), channels, out,
             optional_input(n, wk, IN_RESIDUAL), scratch);
    if (n->epilogue.after.kind)
        nnport_apply_after(n, out + channels.begin * n->element_size, m->columns * n->element_size,
                           1, channels);
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = &n->window;
    if (out_pixels(w) > 1 || !is_pointwise(w) || n->product.groups > 1)
        nnport_run_grid(n, wk, begin, end);
    else
        run_vector(n, wk,
                   (range){begin * n->tiling.block_channels,
                           MIN(end * n->tiling.block_channels, w->out_channels)});
}

const node_kind nnport_conv_kind = {plan, run, run_rows};
