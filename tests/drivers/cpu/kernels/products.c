/* Checks of the kernels that multiply by packed weights. Each packs with the set
 * under test, too. */
#include <string.h>

#include "base/half.h"
#include "drivers/cpu/isa.h"
#include "drivers/cpu/kernels/dynamic_rows.h"
#include "drivers/cpu/kernels/trial.h"
#include "drivers/cpu/kernels/winograd_line.h"
#include "drivers/cpu/nodes/depthwise.h"
#include "drivers/cpu/nodes/winograd.h"

static float *random_scales(trial *t, size_t count, float largest) {
    float *scales = random_floats(t, count, largest / 16);
    for (size_t i = 0; i < count; i++) scales[i] = i == 5 ? 1e9f : scales[i] + largest * 0.55f;
    return scales;
}

static int32_t *random_biases(trial *t, size_t count, bool quantised) {
    float *values = random_floats(t, count, 1);
    for (size_t i = 0; i < count && quantised; i++)
        memcpy(&values[i], &(int32_t){(int32_t)values[i] * 700}, 4);
    return (int32_t *)values;
}

static void *random_data(trial *t, size_t count, size_t overread, bool quantised) {
    return quantised ? random_bytes(t, count + overread)
                     : random_floats(t, count + overread / 4, 1);
}

/* Packs all of a product, and returns its header. */
static char *pack_all(trial *t, const product *m, panel_job job) {
    char *packed = scratch(t, group_bytes(m));
    job.k = t->k;
    job.scratch = scratch(t, pack_scratch_bytes(m));
    for (job.first = 0; job.first < m->columns; job.first += m->panel) {
        job.count = MIN(m->panel, m->columns - job.first);
        job.header = packed + job.first * 4;
        job.panel = packed + header_bytes(m) + job.first * m->column_bytes;
        m->format->pack(m, &job);
    }
    return packed;
}

static void check_gemm(trial *t) {
    enum { MOST_ROWS = 72, MOST_RUNS = 3 };
    const kernels *k = t->k;
    const bool halves = t->variant == FORMAT_HALVES || t->variant == FORMAT_ROUNDED_HALVES;
    /* A set without pairs or halves answers with the format that they stand in for. */
    const format_code plain = !halves                       ? FORMAT_Q8
                              : t->variant == FORMAT_HALVES ? FORMAT_F16
                                                            : FORMAT_F32;
    const bool thin = t->variant == FORMAT_THIN_F32 || t->variant == FORMAT_THIN_Q8;
    const product_format *format =
        &nnport_formats[k->product[t->variant].multiply ? (format_code)t->variant : plain];
    const size_t size = format->element_size, weight_size = format->source_size;
    const bool quantised = size == 1;
    const size_t length = round_up(pick(t, 1, quantised ? 240 : 80), quantised ? 1
                                                                     : halves  ? 2
                                                                               : 32 / format->bits);
    const uint32_t runs = pick(t, 1, MOST_RUNS);
    product m = {format, .groups = 1, .depth = length * runs, .flip = format->bits == 8 ? 0x80 : 0};
    m.columns = pick(t, 0, 2) ? pick(t, 1, MAX_PANEL) : 8 * pick(t, 1, 6);
    if (thin) m.columns = m.columns % THIN_COLUMNS + 1;
    if (format->code == FORMAT_Q8_PAIRS) m.blocks.layout = (block_layout){1, m.depth};
    if (quantised) {
        m.in_zero = pick(t, 0, 255);
        m.weight_zero = pick(t, -1, 0) ? pick(t, -128, 127) : 0;
    }
    m.stored = pick(t, 0, 1) ? (matrix){0, m.depth * weight_size, weight_size}
                             : (matrix){0, weight_size, m.columns * weight_size};
    nnport_plan_panels(k, &m, runs);

    const size_t weight_count = (size_t)m.depth * m.columns;
    char *weights = random_data(t, weight_count, 0, weight_size == 1);
    for (size_t i = 0; weight_size == 2 && i < weight_count; i++)
        memcpy(weights + 2 * i, &(uint16_t){float_to_half(((float *)weights)[i])}, 2);
    panel_job source = {.weights = weights, .bias = random_biases(t, m.columns, quantised)};
    source.scales = random_scales(t, m.columns, 0.02f / (float)((m.depth >> 3) + 1));
    const char *packed = pack_all(t, &m, source);

    const size_t rows = pick(t, 1, quantised ? MOST_ROWS : 24), count = rows * m.depth;
    char *x = random_data(t, count, quantised ? OVERREAD : 0, quantised);
    const char *a[MOST_ROWS];
    /* Most bytes of a trained network's rows lie close together. */
    const int32_t calm = quantised ? pick(t, 0, 3) : 0;
    for (size_t i = 0; calm && i < count; i++)
        if (i % 37) x[i] = (char)((uint8_t)x[i] >> calm);
    if (halves && pick(t, -1, 0)) ((float *)x)[count / 2] = 0x1p17f;
    char *wide = scratch(t, count * 2 + OVERREAD);
    if (widens_input(k, &m)) {
        k->map[MAP_WIDEN](&(map){0}, x, wide, count, 1, count);
        x = wide;
    }
    const size_t run_bytes = length * input_size(k, &m);
    ptrdiff_t taps[MOST_RUNS];
    /* Rows are evenly spaced within a line, and a ring of lines wraps somewhere. */
    const size_t line = rows + 1 - pick(t, 1, (int32_t)rows),
                 wrap = pick(t, 0, 1) ? 0 : pick(t, 0, 40);
    for (size_t r = 0; r < rows; r++) {
        const size_t at = (r + wrap) % rows, start = at / line * line;
        a[r] = x + (rows - MIN(start + line, rows) + at - start) * run_bytes;
    }
    for (size_t i = 0; i < runs; i++) taps[i] = (ptrdiff_t)(i * rows * run_bytes);

    const size_t pitch = (m.columns + pick(t, 0, 3) % 3) * size;
    const size_t out_count = (rows - 1) * pitch / size + m.columns;
    const char *residual = pick(t, -1, 0) ? random_data(t, out_count, 0, quantised) : NULL;
    char *c = quantised ? output_bytes(t, out_count) : output_floats(t, out_count, 0);
    gemm_job job = {.a = a,
                    .taps = taps,
                    .rows = rows,
                    .tap_count = runs,
                    .depth = m.steps,
                    .residual_pitch = pitch,
                    .c_pitch = pitch};
    job.limits = random_limits(t, quantised);
    job.sum = random_sum(t);
    job.gates = pick(t, 0, 1);
    int32_t terms[MOST_ROWS];
    if (m.weight_zero) {
        k->row_terms(&job, run_bytes, -m.weight_zero, terms);
        job.row_terms = terms;
    }
    job.blocks = m.blocks.layout;
    const size_t bytes =
        halves ? prepared_halves_bytes(m.depth, rows) : prepared_bytes(&job.blocks, rows);
    char *prepared = scratch(t, round_up(bytes, OVERREAD));
    job.prepared = prepared;
    if (prepares_rows(k, &m)) k->product[format->code].prepare(&job, prepared);
    for (size_t first = 0; first < m.columns; first += m.panel) {
        select_panel(&job, &m, packed, first);
        job.c = c + first * size;
        job.residual = residual ? residual + first * size : NULL;
        TIMED(t) k->product[format->code].multiply(&job);
    }
}

/* At least half of each row is zeros, so a set that can skip them must. */
static void check_sparse(trial *t) {
    enum { MOST_ROWS = 70 };
    const product_kernels *k = &t->k->product[FORMAT_SPARSE_F32];
    product m = {&nnport_formats[FORMAT_SPARSE_F32], .groups = 1, .depth = pick(t, 1, 200)};
    m.columns = pick(t, (FEWEST_SPARSE_VECS - 1) * 8 + 1, 288);
    m.stored = (matrix){0, m.depth * sizeof(float), sizeof(float)};
    nnport_plan_panels(t->k, &m, 1);
    panel_job source = {.weights = (char *)random_floats(t, (size_t)m.depth * m.columns, 1)};
    source.bias = random_floats(t, m.columns, 1);
    const char *packed = pack_all(t, &m, source), *a[MOST_ROWS];

    const size_t rows = pick(t, 1, MOST_ROWS), pitch = m.columns * sizeof(float);
    float *x = random_floats(t, rows * m.depth, 1);
    for (size_t r = 0; r < rows; r++) {
        a[r] = (const char *)(x + r * m.depth);
        for (size_t i = 0; i < m.depth; i += 2)
            x[r * m.depth + MIN(i + pick(t, 0, 1), m.depth - 1)] = 0;
    }
    const char *residual = pick(t, -1, 0) ? (char *)random_floats(t, rows * m.columns, 1) : NULL;
    char *c = (char *)output_floats(t, rows * m.columns, 0);
    gemm_job job = {.a = a,
                    .taps = &(ptrdiff_t){0},
                    .rows = rows,
                    .tap_count = 1,
                    .depth = m.depth,
                    .residual_pitch = pitch,
                    .c_pitch = pitch,
                    .limits = random_limits(t, false)};
    TIMED(t)
    for (size_t first = 0; first < m.columns; first += job.columns) {
        select_panel(&job, &m, packed, first);
        job.c = c + first * sizeof(float);
        job.residual = residual ? residual + first * sizeof(float) : NULL;
        if (k->skip_zeros) {
            job.columns = m.columns;
            k->skip_zeros(&job);
        } else {
            k->multiply(&job);
        }
    }
}

/* Several blocks are whole multiples of `grain` deep. */
static const char *pack_random_blocks(trial *t, product *m, uint32_t grain) {
    const uint32_t count = pick(t, 0, 1) ? pick(t, 1, 6) : 1;
    const uint32_t depth =
        count > 1 ? grain * pick(t, 1, 12 - 8 * pick(t, 0, 1)) : 2u * pick(t, 1, 300);
    const uint32_t scale_size = 2 * pick(t, 1, 2), zero_point_size = 4 - 4 * pick(t, 0, 1);
    m->blocks = (weight_blocks){{count, depth, scale_size, zero_point_size}, 1, count, 1};
    m->groups = 1;
    m->depth = count * depth;
    m->columns = pick(t, 1, MAX_PANEL);
    m->stored = (matrix){0, m->depth * m->format->bits / 8, 1};
    nnport_plan_panels(t->k, m, 1);

    const size_t bytes = m->columns * m->stored.column_stride, blocks = (size_t)count * m->columns;
    int8_t *weights = random_bytes(t, bytes);
    /* Small ones keep within the bounds for sums in 16 bits, and large ones do not. */
    const int32_t shrink = m->format->bits == 8 ? pick(t, 1, 4) : 1;
    for (size_t i = 0; i < bytes; i++) weights[i] = (int8_t)(weights[i] / shrink);
    float *scales = random_floats(t, blocks, 1.0f / 1024);
    for (size_t i = 0; scale_size == 2 && i < blocks; i++)
        memcpy((char *)scales + 2 * i, &(uint16_t){float_to_half(scales[i])}, 2);
    panel_job source = {.weights = (const char *)weights, .scales = scales};
    source.bias = random_floats(t, m->columns, 1);
    if (zero_point_size) source.zero_points = random_floats(t, blocks, 1);
    return pack_all(t, m, source);
}

/* In registers, through a widened panel, and a column at a time. */
static void check_blocks(trial *t) {
    enum { MOST_ROWS = 3 };
    const product_kernels *k = &t->k->product[t->variant];
    product m = {&nnport_formats[t->variant]};
    const char *packed = pack_random_blocks(t, &m, 8), *a[MOST_ROWS];
    const size_t rows = pick(t, 1, MOST_ROWS), column = pick(t, 0, (int32_t)m.columns - 1);
    const float *x = random_floats(t, rows * m.depth, 1);
    for (size_t r = 0; r < rows; r++) a[r] = (const char *)(x + r * m.depth);
    char *wider = scratch(t, m.panel * round_up(m.depth, CHUNK) * sizeof(float));
    float *y = output_floats(t, 2 * rows * m.columns + m.depth, 0);
    for (size_t first = 0; first < m.columns; first += m.panel) {
        gemm_job job = {.a = a,
                        .taps = &(ptrdiff_t){0},
                        .rows = rows,
                        .tap_count = 1,
                        .depth = m.depth,
                        .c = (char *)(y + first),
                        .c_pitch = m.columns * sizeof(float),
                        .limits = NO_LIMITS,
                        .blocks = m.blocks.layout};
        select_panel(&job, &m, packed, first);
        if (column - first < m.panel)
            k->read_column(&job, column - first, y + 2 * rows * m.columns);
        TIMED(t) k->multiply(&job);
        k->widen(&job, wider);
        job.panel = wider;
        job.c += rows * job.c_pitch;
        t->k->product[FORMAT_F32].multiply(&job);
    }
}

/* Sets differ in what they take as outliers, and so in how their float sums are rounded. */
static void check_dynamic(trial *t) {
    enum { MOST_ROWS = 2 * TILE_ROWS + 3 };
    const product_kernels *k = &t->k->product[t->variant];
    product m = {&nnport_formats[t->variant]};
    const char *packed = pack_random_blocks(t, &m, CHUNK), *a[MOST_ROWS];
    const size_t rows = pick(t, 0, 3) ? pick(t, 1, MOST_ROWS) : 1, count = rows * m.depth;
    float *x = random_floats(t, count, 1.0f / 64);
    const bool one_sided = !pick(t, 0, 3);
    for (size_t i = 0; i < count && one_sided; i++) x[i] = fabsf(x[i]);
    for (int32_t left = pick(t, 0, 1) * pick(t, 1, 4 * (int32_t)rows); left; left--)
        x[pick(t, 0, (int32_t)count - 1)] *= 32;
    if (!pick(t, 0, 3)) x[count / 2] = pick(t, 0, 1) ? NAN : -INFINITY;
    const uint32_t runs = 3 - pick(t, 1, 2);
    const ptrdiff_t taps[] = {runs > 1 ? m.depth / 2 * sizeof(float) : 0, 0};
    for (size_t r = 0; r < rows; r++) a[r] = (const char *)(x + r * m.depth);

    char *prepared = scratch(t, round_up(prepared_bytes(&m.blocks.layout, rows), OVERREAD));
    const char *residual = (const char *)random_floats(t, rows * m.columns, 0.125f);
    char *y = (char *)output_floats(t, rows * m.columns, 5e-5f);
    gemm_job job = {.a = a,
                    .taps = taps,
                    .rows = rows,
                    .tap_count = runs,
                    .residual_pitch = m.columns * sizeof(float),
                    .c_pitch = m.columns * sizeof(float),
                    .blocks = m.blocks.layout,
                    .prepared = prepared};
    job.limits = random_limits(t, false);
    job.gates = pick(t, 0, 1);
    TIMED(t) k->prepare(&job, prepared);
    for (size_t first = 0; first < m.columns; first += m.panel) {
        select_panel(&job, &m, packed, first);
        job.c = y + first * sizeof(float);
        job.residual = residual + first * sizeof(float);
        TIMED(t) k->multiply(&job);
    }
}

static void check_depthwise(trial *t) {
    enum { MOST_HEIGHT = 5 };
    const kernels *k = t->k;
    const bool quantised = t->variant % 2;
    window w = {0};
    product m = {0};
    w.x.kernel = t->variant / 2 ? t->variant / 2 : pick(t, 1, 7);
    w.y.kernel = t->timing ? (int32_t)w.x.kernel : pick(t, 1, MOST_HEIGHT);
    w.x.stride = 4 - pick(t, 1, 3);
    w.x.dilation = pick(t, 0, 4) ? 1 : 2;
    w.channels = m.groups = pick(t, 1, 128);
    if (quantised) m.in_zero = pick(t, 0, 255);
    if (quantised && !pick(t, -2, 0) && !t->timing)
        m.weight_zero = pick(t, 0, 3) ? pick(t, -128, 127) : -128;
    w.y.kernel = MIN(w.y.kernel, MOST_HEIGHT);
    const int32_t span = (int32_t)axis_span(&w.x), left = pick(t, 0, span - 1) / (1 + t->timing),
                  right = span - 1 - pick(t, 0, span - 1);
    const int32_t width = MAX(span - left - right, 1) + pick(t, 0, 26),
                  out_width = (width + left + right - span) / (int32_t)w.x.stride + 1;
    const size_t size = quantised ? 1 : sizeof(float), pitch = w.channels + pick(t, 0, 3) % 3,
                 row = width * pitch;

    depthwise_filter filter = depthwise_filter_of(k, &m, w.y.kernel, w.x.kernel);
    filter.scales = random_scales(t, w.channels, 0.004f);
    filter.weights = random_data(t, (size_t)w.y.kernel * w.x.kernel * w.channels, 0, quantised);
    /* As in trained models, few weights are far from their zero point. */
    const size_t calmed =
        quantised && pick(t, -1, 0) ? (size_t)w.y.kernel * w.x.kernel * w.channels : 0;
    for (size_t i = 0; i < calmed; i++) {
        int8_t *weight = (int8_t *)filter.weights + i;
        if (i % 499) *weight = (int8_t)clamp_i64(*weight, m.weight_zero - 127, m.weight_zero + 127);
    }
    filter.bias = random_biases(t, w.channels, quantised);
    char *packed = scratch(t, div_up(w.channels * size, 4 * k->lanes) *
                                  depthwise_block_bytes(k, &filter, quantised));
    (quantised ? k->pack_depthwise_q8 : k->pack_depthwise_f32)(&filter, packed);

    const char *x = random_data(t, w.y.kernel * row, OVERREAD, quantised), *rows[4 * MOST_HEIGHT];
    const uint32_t row_count =
        quantised ? round_up((size_t)w.y.kernel * filter.parts, k->dot_depth) : w.y.kernel;
    for (uint32_t r = 0; r < row_count; r++)
        rows[r] = quantised || pick(t, 0, 5) ? x + r % w.y.kernel * row * size : NULL;
    const size_t out_count = (out_width - 1) * pitch + w.channels;
    char *y = quantised ? output_bytes(t, out_count) : output_floats(t, out_count, 0);
    const row_job job = {rows,
                         row_count,
                         width,
                         out_width,
                         w.x.kernel,
                         w.x.stride,
                         w.x.dilation,
                         left,
                         w.channels,
                         pitch * size,
                         pitch * size,
                         packed,
                         y,
                         random_limits(t, quantised),
                         m.in_zero,
                         w.y.kernel};
    TIMED(t)(quantised ? k->depthwise_q8 : k->depthwise_f32)(&job);
}

/* The three transforms in a row, with a product of single channels between them. */
static void check_winograd(trial *t) {
    enum { CHANNELS = 48, PLANE = CHANNELS * sizeof(float) };
    const winograd_kernels *k = &t->k->winograd[t->variant == 2 ? WINOGRAD_2 : WINOGRAD_4];
    const int32_t m = t->variant, side = m + 2;
    const size_t channels = pick(t, 1, CHANNELS), pitch = channels * sizeof(float),
                 values = (size_t)side * side * CHANNELS;
    float *u = output_floats(t, values, 1e-6f), *v = scratch(t, values * sizeof(float));
    k->weights((const char *)random_floats(t, 9 * CHANNELS, 0.125f), PLANE, CHANNELS / t->k->lanes,
               (char *)u, PLANE);

    winograd_job job = {(char *)random_floats(t, side * side * channels + OVERREAD / 4, 0.125f),
                        pitch,
                        side * pitch,
                        .channels = channels,
                        .planes = (char *)v,
                        .plane = PLANE};
    job.top = 2 - pick(t, 0, 2);
    job.left = 2 - pick(t, 0, 2);
    job.bottom = pick(t, 3, side);
    job.right = pick(t, 3, side);
    float *gains = random_floats(t, CHANNELS, 0.125f), *pixels = (float *)job.pixels;
    for (size_t c = 0; c < CHANNELS; c++) gains[c] = fabsf(gains[c]);
    job.gains = gains;
    bool *even = output_bytes(t, 2);
    float *last = &pixels[(job.bottom - 1) * side * channels + job.right * channels - 1];
    const float kept = *last;
    *last = pick(t, 0, 1) ? NAN : 1e9f;
    even[0] = k->input(&job);
    *last = kept;
    TIMED(t) even[1] = k->input(&job);
    for (size_t i = 0; i < values; i++) v[i] *= u[i];

    job.pixels = (char *)output_floats(t, m * m * channels, 1e-5f);
    job.row_bytes = m * pitch;
    job.bottom = pick(t, 1, m);
    job.right = pick(t, 1, m);
    job.bias = random_floats(t, CHANNELS, 1);
    job.residual = pick(t, -1, 0) ? (const char *)random_floats(t, m * m * channels, 1) : NULL;
    job.limits = random_limits(t, false);
    TIMED(t) k->output(&job);
}

/* The same along one axis, for a filter of one group. */
static void check_winograd_line(trial *t) {
    enum { CHANNELS = 48, PLANE = CHANNELS * sizeof(float), VALUES = LINE_POINTS * CHANNELS };
    const line_form form = line_form_for(pick(t, 2, 5));
    const size_t channels = pick(t, 1, CHANNELS);
    float *u = output_floats(t, form.planes * CHANNELS, 1e-6f), *v = scratch(t, VALUES * 4);
    const char *taps = (const char *)random_floats(t, form.taps * CHANNELS, 0.125f);
    t->k->line_weights(&(line_weights_job){form, taps, PLANE, (char *)u});

    line_job job = {form,
                    (char *)random_floats(t, LINE_POINTS * channels + OVERREAD / 4, 0.125f),
                    (ptrdiff_t)(channels * sizeof(float)),
                    .channels = channels,
                    .planes = (char *)v,
                    .plane = PLANE};
    job.first = 2 - pick(t, 0, 2);
    job.end = pick(t, 2, LINE_POINTS);
    job.gains = random_floats(t, CHANNELS, 0.125f);
    job.energy = (line_energy *)output_floats(t, 2, 0);
    TIMED(t) t->k->line_input(&job);
    for (size_t i = 0; i < (size_t)form.planes * CHANNELS; i++) v[i] *= u[i];

    const size_t count = form.results * channels;
    job.pixels = (char *)output_floats(t, count, 2e-5f);
    job.end = pick(t, 1, (int32_t)form.results);
    job.bias = random_floats(t, CHANNELS, 1);
    job.residual = pick(t, -1, 0) ? (const char *)random_floats(t, count, 1) : NULL;
    job.limits = random_limits(t, false);
    TIMED(t) t->k->line_output(&job);
}

/* One tile, from its stored weights to its bytes. A set without these kernels answers with the
 * portable ones. */
static void check_winograd_q8(trial *t) {
    /* With more, a sum might not fit. */
    enum { SIDE = 6, PLANES = SIDE * SIDE, MOST_CHANNELS = 56 };
    const kernels *k = t->k->gemm_i16 ? t->k : portable_kernels();
    const size_t channels = pick(t, 1, MOST_CHANNELS), columns = pick(t, 1, MAX_PANEL);
    product m = {&nnport_formats[FORMAT_Q8], .groups = 1, .columns = columns, .flip = 0x80};
    m.depth = FILTER_TAPS * channels;
    m.weight_zero = pick(t, -128, 127);
    m.stored = (matrix){0, m.depth, 1};
    m.tile = 4;
    nnport_plan_winograd_panels(k, &m);
    const size_t plane = MAX_PANEL * 4;
    char *inputs = scratch(t, PLANES * plane), *sums = scratch(t, PLANES * plane);

    winograd_job job = {.pixels = random_bytes(t, PLANES * channels + OVERREAD),
                        .pitch = channels,
                        .row_bytes = SIDE * channels,
                        .channels = channels,
                        .planes = inputs,
                        .plane = plane};
    job.in_zero = pick(t, 0, 255);
    job.top = 2 - pick(t, 0, 2);
    job.left = 2 - pick(t, 0, 2);
    job.bottom = pick(t, 3, SIDE);
    job.right = pick(t, 3, SIDE);
    k->winograd[WINOGRAD_Q8].input(&job);

    panel_job source = {k, random_bytes(t, m.depth * columns)};
    source.header = scratch(t, header_bytes(&m));
    source.panel = scratch(t, m.panel * winograd_column_bytes(&m));
    source.scratch = scratch(t, panel_bytes(&m));
    const char *residual = pick(t, -1, 0) ? random_bytes(t, 16 * columns) : NULL;
    const int32_t *bias = random_biases(t, MAX_PANEL, true);
    const float *scales = random_scales(t, MAX_PANEL, 0.002f / (float)channels);
    const quantised_sum sum = random_sum(t);
    char *y = output_bytes(t, 16 * columns);
    job = (winograd_job){NULL, columns, 4 * columns, .planes = sums, .plane = plane, .sum = &sum};
    job.bottom = pick(t, 1, 4);
    job.right = pick(t, 1, 4);
    job.limits = random_limits(t, true);
    for (size_t first = 0; first < columns; first += m.panel) {
        source.first = first;
        source.count = job.channels = MIN(m.panel, columns - first);
        nnport_transform_panel(&m, &source);
        const size_t width = round_up(job.channels, k->lanes);
        for (size_t i = 0; i < PLANES; i++)
            k->gemm_i16(&(gemm_job){.a = (const char *[]){inputs + i * plane},
                                    .taps = &(ptrdiff_t){0},
                                    .rows = 1,
                                    .columns = width,
                                    .tap_count = 1,
                                    .depth = m.steps,
                                    .panel = source.panel + i * width * m.steps * 4,
                                    .c = sums + i * plane});
        job.pixels = y + first;
        job.residual = residual ? residual + first : NULL;
        job.bias = bias + first;
        job.scales = scales + first;
        TIMED(t) k->winograd[WINOGRAD_Q8].output(&job);
    }
}

const check product_checks[] = {
    {"gemm_f32", check_gemm, FORMAT_F32},
    {"gemm_sparse", check_sparse},
    {"gemm_f16", check_gemm, FORMAT_F16},
    {"gemm_halves", check_gemm, FORMAT_HALVES},
    {"gemm_rounded_halves", check_gemm, FORMAT_ROUNDED_HALVES},
    {"gemm_bytes", check_blocks, FORMAT_BYTES},
    {"gemm_nibbles", check_blocks, FORMAT_NIBBLES},
    {"gemm_dynamic_bytes", check_dynamic, FORMAT_DYNAMIC_BYTES},
    {"gemm_dynamic_nibbles", check_dynamic, FORMAT_DYNAMIC_NIBBLES},
    {"gemm_q8", check_gemm, FORMAT_Q8},
    {"gemm_q8_pairs", check_gemm, FORMAT_Q8_PAIRS},
    {"gemm_thin_f32", check_gemm, FORMAT_THIN_F32},
    {"gemm_thin_q8", check_gemm, FORMAT_THIN_Q8},
    /* Twice the filter's width, or 0 for any, plus 1 if quantised. */
    {"depthwise_f32_any", check_depthwise, 0},
    {"depthwise_f32_3", check_depthwise, 6},
    {"depthwise_f32_5", check_depthwise, 10},
    {"depthwise_q8_any", check_depthwise, 1},
    {"depthwise_q8_3", check_depthwise, 7},
    {"depthwise_q8_5", check_depthwise, 11},
    {"winograd_2", check_winograd, 2},
    {"winograd_4", check_winograd, 4},
    {"winograd_line", check_winograd_line},
    {"winograd_q8", check_winograd_q8},
    {0},
};
