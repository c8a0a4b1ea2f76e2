/* A float convolution along one axis, as sound models have them, by Winograd's method. A unit is a
 * block of tiles and a slab of columns. A tile with an outlier, an infinity or a NaN is computed
 * directly, from the same panels that a short input would use. */
#include "drivers/cpu/kernels/winograd_line.h"

#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/nodes/pack.h"
#include "drivers/cpu/nodes/winograd.h"

enum { IN_PLAIN_WEIGHTS = IN_BIAS };
enum { MOST_TAPS = 33, MOST_GROUPS = MOST_TAPS / 4, SLAB_PANELS = 4 };

/* The image is `count` lines of pixels. Outputs that are `width` pixels apart are neighbours to the
 * filter, which takes in both its dilation and any axis inside its own. So a line is rows of that
 * width, and a tile is part of a column. */
typedef struct {
    line_form form;
    size_t count, width, in_length, out_length, before; /* the last three in pixels */
    size_t tiles, halo; /* in a line, and those of its input that only later groups meet */
} lines;

static bool slides(const axis *a) {
    return a->kernel > 1 && a->kernel <= MOST_TAPS && a->stride == 1 && a->before < axis_span(a) &&
           a->out <= a->size + a->before;
}

static bool is_still(const axis *a) {
    return a->kernel == 1 && a->stride == 1 && !a->before && a->out == a->size;
}

static lines lines_of(const window *w) {
    const bool down = w->y.kernel > 1;
    const axis *a = down ? &w->y : &w->x;
    const size_t inner = down ? w->x.size : 1;
    lines l = {line_form_for(a->kernel), (size_t)w->batches * (down ? 1 : w->y.size),
               inner * a->dilation,      inner * a->size,
               inner * a->out,           inner * a->before};
    l.tiles = div_up(l.out_length, l.width * l.form.results) * l.width;
    l.halo = (l.form.groups - 1) * l.width;
    return l;
}

bool nnport_suits_winograd_line(const program *p, const node *n) {
    enum { TRANSFORM_COST = 7, TILE_COST = 200, WIDEST_HALO = 48 };
    const window *w = &n->window;
    const product *m = &n->product;
    if (p->off & OFF_WINOGRAD || m->format->code != FORMAT_F32 || m->groups > 1 ||
        m->columns <= THIN_COLUMNS || n->in[IN_WEIGHTS]->place != IN_CONSTANT ||
        !((slides(&w->y) && is_still(&w->x)) || (slides(&w->x) && is_still(&w->y))))
        return false;
    const lines l = lines_of(w);
    const uint64_t tiles = l.count * l.tiles, steps = (uint64_t)l.form.groups * w->channels;
    const uint64_t in_vecs = div_up(w->channels, n->k->lanes);
    const uint64_t out_vecs = div_up(m->columns, n->k->lanes);
    const uint64_t direct = weight_cost(out_pixels(w)) * m->depth * out_vecs;
    const uint64_t transforms = l.form.planes * TRANSFORM_COST * (in_vecs + out_vecs) + TILE_COST;
    const uint64_t cost =
        l.form.planes * weight_cost(tiles) * steps * out_vecs + tiles * transforms;
    return l.halo <= WIDEST_HALO && cost < direct * 13 / 16 &&
           l.form.planes * steps * m->columns <= MOST_TRANSFORMED_WEIGHTS;
}

/* ---- The transformed weights are each channel's gain, and then the panels. ---- */

static size_t channels_of(const packing *k) {
    return k->product.depth / k->filter_height / k->filter_width;
}

static size_t panels_at(size_t channels) { return round_up(channels, MAX_LANES) * sizeof(float); }

static size_t column_bytes(line_form f, size_t channels) {
    return (size_t)f.planes * f.groups * channels * sizeof(float);
}

static void pack(const node *n, worker *w, size_t begin, size_t end) {
    const product *m = &n->packing.product;
    const line_form form = line_form_for(n->packing.filter_height * n->packing.filter_width);
    const size_t channels = channels_of(&n->packing);
    char *packed = address_of(w, n->out);
    if (!begin) nnport_sum_gains(m, address_of(w, n->in[IN_DATA]), channels, (float *)packed);
    for (size_t unit = begin; unit < end; unit++) {
        panel_job job = nnport_panel_job(n, w, unit);
        job.panel = job.scratch;
        job.header = job.scratch + panel_bytes(m);
        m->format->pack(m, &job);
        const size_t tap_bytes = round_up(job.count, n->k->lanes) * channels * sizeof(float);
        char *planes = packed + panels_at(channels) + job.first * column_bytes(form, channels);
        n->k->line_weights(&(line_weights_job){form, job.panel, tap_bytes, planes});
    }
}

static const node_kind pack_kind = {nnport_plan_packing, pack, .packs = true};

/* ---- Runs. ---- */

/* Scratch: a pointer to the input of each of a block's tiles, the energies and the planes of those
 * inputs, the planes of a slab's products, and one tile's pixels. */
typedef struct {
    size_t in_pitch, in_plane, out_pitch, out_plane, energies_at, in_at, out_at, patch_at;
} layout;

static layout layout_of(const node *n, const lines *l) {
    const size_t tiles = n->tiling.block_rows;
    const size_t inputs = tiles + MIN(div_up(tiles, l->tiles) + 1, l->count) * l->halo;
    layout s = {.in_pitch = round_up(n->window.channels, n->k->lanes) * sizeof(float),
                .out_pitch = n->tiling.block_channels * sizeof(float)};
    s.in_plane = round_up(inputs * s.in_pitch, CACHE_LINE) + CACHE_LINE;
    s.out_plane = round_up(tiles * s.out_pitch, CACHE_LINE) + CACHE_LINE;
    s.energies_at = tiles * sizeof(char *);
    s.in_at = round_up(s.energies_at + inputs * sizeof(line_energy), CACHE_LINE);
    s.out_at = s.in_at + LINE_POINTS * s.in_plane;
    s.patch_at = s.out_at + LINE_POINTS * s.out_plane;
    return s;
}

static void plan(program *p, node *n) {
    enum { FEWEST_TILES = 24, MOST_TILES = 48 };
    const window *w = &n->window;
    product *m = &n->product;
    const lines l = lines_of(w);
    value *weights = n->in[IN_WEIGHTS];
    nnport_plan_panels(n->k, m, runs_of_filter(w, m));
    nnport_add_packing(p, n, &nnport_pack_panels_kind, group_bytes(m));
    value *plain = n->in[IN_WEIGHTS];
    n->in[IN_WEIGHTS] = weights;
    nnport_add_packing(p, n, &pack_kind,
                       panels_at(w->channels) +
                           m->padded_columns * column_bytes(l.form, w->channels));
    n->in[IN_PLAIN_WEIGHTS] = plain;

    const size_t tiles = l.count * l.tiles, panels = panels_in_group(m);
    const size_t fitting = l2_bytes() / 2 / (LINE_POINTS * sizeof(float) * w->channels);
    const size_t blocks = div_up(tiles, clamp_i64((int64_t)fitting, FEWEST_TILES, MOST_TILES));
    const size_t shares = MAX(wanted_units(p), blocks % 2 && blocks < 8 ? 2 : 1);
    const size_t slabs = MIN(MAX(div_up(panels, SLAB_PANELS), div_up(shares, blocks)), panels);
    n->tiling.block_rows = div_up(tiles, blocks);
    n->tiling.block_channels = div_up(panels, slabs) * m->panel;
    n->units = div_up(tiles, n->tiling.block_rows) * div_up(m->columns, n->tiling.block_channels);
    n->scratch = layout_of(n, &l).patch_at +
                 (size_t)(l.form.taps + l.form.results) * w->channels * sizeof(float);
    n->overreads = w->channels % n->k->lanes;
    n->kernel = "winograd line";
    n->multiplies = (uint64_t)out_pixels(w) * m->columns * m->depth;
    n->cycles = tiles * column_bytes(l.form, w->channels) / 4 * m->padded_columns / n->k->lanes;
}

/* A tile, among those of the outputs or of the inputs. */
typedef struct {
    size_t line, column;
    size_t pixel; /* its first output in the line */
} spot;

static spot spot_of(const lines *l, size_t tile) {
    const size_t in_line = tile % l->tiles, column = in_line % l->width;
    return (spot){tile / l->tiles, column, (in_line - column) * l->form.results + column};
}

/* `tiles` is how many a line has. */
static void step_on(const lines *l, spot *at, size_t tiles) {
    at->pixel++;
    if (++at->column < l->width) return;
    at->column = 0;
    at->pixel += l->width * (l->form.results - 1);
    if (at->pixel == tiles * l->form.results) *at = (spot){at->line + 1};
}

/* How many of some positions, `width` apart from `pixel`, lie before `end`. */
static uint32_t count_before(const lines *l, size_t pixel, size_t end, uint32_t positions) {
    if (pixel + (positions - 1) * l->width < end) return positions;
    return pixel < end ? div_up(end - pixel, l->width) : 0;
}

static line_job input_at(const lines *l, const image *in, spot at, uint32_t positions) {
    const ptrdiff_t pixel = (ptrdiff_t)(at.line * l->in_length + at.pixel - l->before);
    return (line_job){.pixels = in->data + pixel * (ptrdiff_t)in->pitch,
                      .step = (ptrdiff_t)(l->width * in->pitch),
                      .first = count_before(l, at.pixel, l->before, positions),
                      .end = count_before(l, at.pixel, l->before + l->in_length, positions)};
}

/* What a unit works with. */
typedef struct {
    const node *n;
    lines lines;
    layout layout;
    images im;
    const char *transformed, *plain;
    char *scratch;
} work;

static void transform_inputs(const work *k, range tiles) {
    const lines *l = &k->lines;
    const layout *s = &k->layout;
    const size_t count = tiles.end - tiles.begin;
    const size_t lines_met = (tiles.end - 1) / l->tiles - tiles.begin / l->tiles + 1;
    char **rows = (char **)k->scratch;
    spot at = spot_of(l, tiles.begin);
    for (size_t i = 0, found = 0; i < count + lines_met * l->halo; i++) {
        line_job job = input_at(l, &k->im.in, at, LINE_POINTS);
        job.channels = k->n->window.channels;
        job.planes = k->scratch + s->in_at + i * s->in_pitch;
        job.plane = s->in_plane;
        job.gains = (const float *)k->transformed;
        job.energy = (line_energy *)(k->scratch + s->energies_at) + i;
        k->n->k->line_input(&job);
        if (found < count && at.pixel < l->tiles * l->form.results) rows[found++] = job.planes;
        step_on(l, &at, l->tiles + l->halo);
    }
}

static void multiply(const work *k, size_t tiles, range columns) {
    static const float zeros[MAX_PANEL];
    const node *n = k->n;
    const line_form f = k->lines.form;
    const size_t channels = n->window.channels;
    ptrdiff_t taps[MOST_GROUPS];
    for (size_t g = 0; g < f.groups; g++)
        taps[g] = (ptrdiff_t)(g * k->lines.width * k->layout.in_pitch);
    gemm_job job = {.a = (const char *const *)k->scratch,
                    .taps = taps,
                    .rows = tiles,
                    .tap_count = f.groups,
                    .depth = channels,
                    .bias = zeros,
                    .c_pitch = k->layout.out_pitch,
                    .limits = NO_LIMITS};
    for (size_t plane = 0; plane < f.planes; plane++)
        for (size_t c = columns.begin; c < columns.end; c += n->product.panel) {
            job.columns = round_up(MIN(n->product.panel, columns.end - c), n->k->lanes);
            job.a_offset = (ptrdiff_t)(plane * k->layout.in_plane);
            job.panel = k->transformed + panels_at(channels) + c * column_bytes(f, channels) +
                        plane * job.columns * f.groups * channels * sizeof(float);
            job.c = k->scratch + k->layout.out_at + plane * k->layout.out_plane +
                    (c - columns.begin) * sizeof(float);
            n->k->product[FORMAT_F32].multiply(&job);
        }
}

/* Each result gets rounding errors of the size of the largest position that the transforms mix, and
 * any infinity or NaN. That is as good as a direct sum only if all positions are of a like size. */
static bool is_even(const lines *l, const line_energy *first) {
    line_energy all = *first;
    for (size_t g = 1; g < l->form.groups; g++) {
        all.total += first[g * l->width].total;
        all.least = MIN(all.least, first[g * l->width].least);
    }
    return all.total < INFINITY && all.total <= all.least * MOST_ENERGY_RATIO;
}

/* Fills `out` as the output transform would. */
static void convolve_directly(const work *k, spot at, size_t first_column, const line_job *out) {
    const node *n = k->n;
    const product *m = &n->product;
    const uint32_t positions = out->end + k->lines.form.taps - 1;
    const line_job in = input_at(&k->lines, &k->im.in, at, positions);
    const size_t pitch = n->window.channels * sizeof(float);
    char *patch = memset(k->scratch + k->layout.patch_at, 0, positions * pitch);
    for (uint32_t i = in.first; i < in.end; i++)
        memcpy(patch + i * pitch, in.pixels + i * in.step, pitch);
    const char *rows[LINE_POINTS];
    for (uint32_t i = 0; i < out->end; i++) rows[i] = patch + i * pitch;
    gemm_job job = {.a = rows,
                    .taps = &(ptrdiff_t){0},
                    .rows = out->end,
                    .tap_count = 1,
                    .depth = m->depth,
                    .residual_pitch = out->step,
                    .c_pitch = out->step,
                    .limits = out->limits};
    for (size_t c = 0; c < out->channels; c += m->panel) {
        select_panel(&job, m, k->plain, first_column + c);
        job.residual = out->residual ? out->residual + c * sizeof(float) : NULL;
        job.c = out->pixels + c * sizeof(float);
        n->k->product[FORMAT_F32].multiply(&job);
    }
}

static void transform_outputs(const work *k, range tiles, range columns) {
    const node *n = k->n;
    const lines *l = &k->lines;
    const layout *s = &k->layout;
    const char *const *rows = (const char *const *)k->scratch;
    const line_energy *energies = (const line_energy *)(k->scratch + s->energies_at);
    line_job job = {.form = l->form,
                    .step = (ptrdiff_t)(l->width * k->im.out.pitch),
                    .channels = columns.end - columns.begin,
                    .plane = s->out_plane,
                    .bias = (const float *)k->plain + columns.begin,
                    .limits = n->epilogue.limits};
    spot at = spot_of(l, tiles.begin);
    for (size_t i = 0; i < tiles.end - tiles.begin; i++, step_on(l, &at, l->tiles)) {
        job.end = count_before(l, at.pixel, l->out_length, l->form.results);
        if (!job.end) continue;
        const size_t offset =
            (at.line * l->out_length + at.pixel) * k->im.out.pitch + columns.begin * sizeof(float);
        const uint32_t input = (uint32_t)(rows[i] - rows[0]) / (uint32_t)s->in_pitch;
        job.pixels = k->im.out.data + offset;
        job.residual = k->im.residual.data ? k->im.residual.data + offset : NULL;
        job.planes = k->scratch + s->out_at + i * s->out_pitch;
        if (is_even(l, energies + input))
            n->k->line_output(&job);
        else
            convolve_directly(k, at, columns.begin, &job);
        if (n->epilogue.after.kind) nnport_apply_after(n, job.pixels, job.step, job.end, columns);
    }
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    work k = {n,
              lines_of(&n->window),
              .im = nnport_images_of(n, w),
              .transformed = address_of(w, n->in[IN_WEIGHTS]),
              .plain = address_of(w, n->in[IN_PLAIN_WEIGHTS]),
              .scratch = w->scratch};
    k.layout = layout_of(n, &k.lines);
    const size_t height = n->tiling.block_rows, slab = n->tiling.block_channels;
    const size_t across = div_up(n->product.columns, slab);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t first = unit / across * height, c = unit % across * slab;
        const range tiles = {first, MIN(first + height, k.lines.count * k.lines.tiles)};
        const range columns = {c, MIN(c + slab, n->product.columns)};
        if (w->staged != n || w->staged_from != first) transform_inputs(&k, tiles);
        w->staged = n;
        w->staged_from = first;
        multiply(&k, tiles.end - first, columns);
        transform_outputs(&k, tiles, columns);
    }
}

const node_kind nnport_winograd_line_kind = {plan, run};
