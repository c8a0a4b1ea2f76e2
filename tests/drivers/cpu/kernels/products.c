/* Checks of the kernels that multiply by packed weights. Each packs with the set
 * under test, too. */
#include <string.h>

#include "base/half.h"
#include "drivers/cpu/isa.h"
#include "drivers/cpu/kernels/trial.h"
#include "drivers/cpu/nodes/packed.h"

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

static void check_gemm(trial *t) {
    enum { MOST_ROWS = 24, MOST_TAPS = 3 };
    const kernels *k = t->k;
    const product_format *format = &nnport_formats[t->variant];
    window w = {
        .quantised = format->code == FORMAT_Q8, .format = format, .groups = 1, .x.kernel = 1};
    w.flip = format->bits == 8 ? 0x80 : 0;
    w.channels = round_up(pick(t, 1, 80), w.quantised ? 1 : 32 / format->bits);
    w.out_channels = pick(t, 0, 2) ? pick(t, 1, MAX_PANEL) : 8 * pick(t, 1, 6);
    w.y.kernel = pick(t, 1, MOST_TAPS);
    if (w.quantised)
        w.in_zero = pick(t, 0, 255), w.weight_zero = pick(t, -1, 0) ? pick(t, -128, 127) : 0;
    nnport_plan_panels(k, &w, w.y.kernel);
    const size_t size = element_size(&w), rows = pick(t, 1, MOST_ROWS),
                 depth = (size_t)w.channels * w.y.kernel;
    const size_t pitch = (w.out_channels + pick(t, 0, 3) % 3) * size,
                 a_size = widens(k, &w) ? 2 : size;
    const size_t w_size = format->source_size;
    w.weights = pick(t, 0, 1) ? (matrix){0, depth * w_size, w_size}
                              : (matrix){0, w_size, w.out_channels * w_size};

    const char *x = random_data(t, rows * depth, w.quantised ? OVERREAD : 0, w.quantised),
               *a[MOST_ROWS];
    char *weights = random_data(t, depth * w.out_channels, 0, w_size == 1);
    for (size_t i = 0; w_size == 2 && i < depth * w.out_channels; i++)
        memcpy(weights + 2 * i, &(uint16_t){float_to_half(((float *)weights)[i])}, 2);
    char *wide = scratch(t, rows * depth * 2 + OVERREAD),
         *panel = scratch(t, w.panel * column_bytes(&w));
    if (widens(k, &w))
        k->map[MAP_WIDEN](&w.after, x, wide, rows * depth, 1, rows * depth), x = wide;
    ptrdiff_t taps[MOST_TAPS];
    for (size_t r = 0; r < rows; r++) a[r] = x + (rows - 1 - r) * w.channels * a_size;
    for (size_t i = 0; i < w.tap_count; i++) taps[i] = (ptrdiff_t)(i * rows * w.channels * a_size);

    int32_t *bias = random_biases(t, MAX_PANEL, w.quantised), terms[MOST_ROWS];
    const float *scales = random_scales(t, MAX_PANEL, 0.02f / (float)((depth >> 3) + 1));
    const size_t out_count = (rows - 1) * pitch / size + w.out_channels;
    const char *residual = pick(t, -1, 0) ? random_data(t, out_count, 0, w.quantised) : NULL;
    char *c = w.quantised ? output_bytes(t, out_count)
                          : output_floats(t, out_count, format->has_scales ? 1e-5f : 0);
    gemm_job job = {a,
                    taps,
                    0,
                    rows,
                    0,
                    w.tap_count,
                    w.depth,
                    panel,
                    .residual_pitch = pitch,
                    .c_pitch = pitch};
    job.limits = random_limits(t, w.quantised), job.sum = random_sum(t);
    if (w.weight_zero)
        k->row_terms(&job, w.channels * a_size, -w.weight_zero, terms), job.row_terms = terms;
    for (size_t first = 0; first < w.out_channels; first += w.panel) {
        job.columns = MIN(w.panel, w.out_channels - first);
        nnport_pack_panel(k, &w, weights, first, job.columns, panel, bias + first);
        job.bias = bias + first, job.scales = scales + first;
        job.c = c + first * size, job.residual = residual ? residual + first * size : NULL;
        TIMED(t) k->product[format->code].multiply(&job);
    }
}

/* In registers, and through a widened panel. */
static void check_blocks(trial *t) {
    enum { MOST_ROWS = 9 };
    const kernels *k = t->k;
    window w = {.format = &nnport_formats[t->variant], .groups = 1, .x.kernel = 1, .y.kernel = 1};
    w.blocks = (weight_blocks){1, 8 * pick(t, 1, 4), pick(t, 0, 1)};
    const size_t blocks = pick(t, 1, 16), rows = pick(t, 1, MOST_ROWS);
    w.channels = blocks * w.blocks.depth;
    w.out_channels = pick(t, 1, MAX_PANEL);
    w.weights = (matrix){0, w.channels * w.format->bits / 8, 1};
    nnport_plan_panels(k, &w, 1);

    const char *weights = random_bytes(t, w.out_channels * w.weights.column_stride), *a[MOST_ROWS];
    const float *x = random_floats(t, rows * w.channels, 1), *bias = random_floats(t, MAX_PANEL, 1);
    const float *scales = random_floats(t, blocks * w.out_channels, 0.5f);
    const float *zero_points =
        w.blocks.has_zero_points ? random_floats(t, blocks * w.out_channels, 1) : NULL;
    for (size_t r = 0; r < rows; r++) a[r] = (const char *)(x + r * w.channels);
    char *panel = scratch(t, w.panel * column_bytes(&w)),
         *wider = scratch(t, (size_t)w.panel * w.channels * 4);
    float *y = output_floats(t, 2 * rows * w.out_channels, 0);
    for (size_t first = 0; first < w.out_channels; first += w.panel) {
        gemm_job job = {a,
                        &(ptrdiff_t){0},
                        0,
                        rows,
                        MIN(w.panel, w.out_channels - first),
                        1,
                        w.depth,
                        panel,
                        bias + first,
                        .c = (char *)(y + first),
                        .c_pitch = w.out_channels * 4,
                        .limits = NO_LIMITS,
                        .block_steps = steps_for(w.format, w.blocks.depth),
                        w.blocks.has_zero_points,
                        8};
        nnport_pack_block_panel(k, &w, weights, scales, zero_points, first, job.columns, panel);
        TIMED(t) k->product[t->variant].multiply(&job);
        k->product[t->variant].widen(&job, wider);
        job.panel = wider;
        job.depth = w.channels;
        job.c += rows * job.c_pitch;
        k->product[FORMAT_F32].multiply(&job);
    }
}

static void check_depthwise(trial *t) {
    enum { MOST_HEIGHT = 5 };
    const kernels *k = t->k;
    window w = {.quantised = t->variant % 2};
    w.x.kernel = t->variant / 2 ? t->variant / 2 : pick(t, 1, 7);
    w.y.kernel = t->timing ? (int32_t)w.x.kernel : pick(t, 1, MOST_HEIGHT);
    w.x.stride = 4 - pick(t, 1, 3), w.x.dilation = pick(t, 0, 4) ? 1 : 2,
    w.channels = pick(t, 1, 128);
    if (w.quantised)
        w.in_zero = pick(t, 0, 255), w.weight_zero = pick(t, -2, 0)  ? 0
                                                     : pick(t, 0, 3) ? pick(t, -128, 127)
                                                                     : -128;
    if (t->timing) w.weight_zero = 0, w.y.kernel = MIN(w.y.kernel, MOST_HEIGHT);
    const int32_t span = (int32_t)axis_span(&w.x), left = pick(t, 0, span - 1) / (1 + t->timing),
                  right = span - 1 - pick(t, 0, span - 1);
    const int32_t width = MAX(span - left - right, 1) + pick(t, 0, 26),
                  out_width = (width + left + right - span) / (int32_t)w.x.stride + 1;
    const size_t size = element_size(&w), pitch = w.channels + pick(t, 0, 3) % 3,
                 row = width * pitch;

    depthwise_filter filter = nnport_depthwise_filter(k, &w);
    filter.scales = random_scales(t, w.channels, 0.004f);
    filter.weights = random_data(t, (size_t)w.y.kernel * w.x.kernel * w.channels, 0, w.quantised);
    /* As in trained models, few weights are far from their zero point. */
    const size_t calmed =
        w.quantised && pick(t, -1, 0) ? (size_t)w.y.kernel * w.x.kernel * w.channels : 0;
    for (size_t i = 0; i < calmed; i++) {
        int8_t *weight = (int8_t *)filter.weights + i;
        if (i % 499) *weight = (int8_t)clamp_i64(*weight, w.weight_zero - 127, w.weight_zero + 127);
    }
    filter.bias = random_biases(t, w.channels, w.quantised);
    char *packed = scratch(t, div_up(w.channels * size, 4 * k->lanes) *
                                  depthwise_block_bytes(k, &filter, w.quantised));
    (w.quantised ? k->pack_depthwise_q8 : k->pack_depthwise_f32)(&filter, packed);

    const char *x = random_data(t, w.y.kernel * row, OVERREAD, w.quantised), *rows[4 * MOST_HEIGHT];
    const uint32_t row_count =
        w.quantised ? round_up((size_t)w.y.kernel * filter.parts, k->dot_depth) : w.y.kernel;
    for (uint32_t r = 0; r < row_count; r++)
        rows[r] = w.quantised || pick(t, 0, 5) ? x + r % w.y.kernel * row * size : NULL;
    const size_t out_count = (out_width - 1) * pitch + w.channels;
    char *y = w.quantised ? output_bytes(t, out_count) : output_floats(t, out_count, 0);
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
                         random_limits(t, w.quantised),
                         w.in_zero,
                         w.y.kernel};
    TIMED(t)(w.quantised ? k->depthwise_q8 : k->depthwise_f32)(&job);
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
    job.top = 2 - pick(t, 0, 2), job.left = 2 - pick(t, 0, 2), job.bottom = pick(t, 3, side),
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
    job.row_bytes = m * pitch, job.bottom = pick(t, 1, m), job.right = pick(t, 1, m);
    job.bias = random_floats(t, CHANNELS, 1);
    job.residual = pick(t, -1, 0) ? (const char *)random_floats(t, m * m * channels, 1) : NULL;
    job.limits = random_limits(t, false);
    TIMED(t) k->output(&job);
}

/* One tile, from its stored weights to its bytes. A set without these kernels answers with the
 * portable ones. */
static void check_winograd_q8(trial *t) {
    /* With more, a sum might not fit. */
    enum { SIDE = 6, PLANES = SIDE * SIDE, MOST_CHANNELS = 56 };
    const kernels *k = t->k->gemm_i16 ? t->k : portable_kernels();
    window w = {.quantised = true,
                .format = &nnport_formats[FORMAT_Q8],
                .flip = 0x80,
                .groups = 1,
                .tile = 4,
                .y.kernel = 3,
                .x.kernel = 3};
    w.channels = pick(t, 1, MOST_CHANNELS), w.out_channels = pick(t, 1, MAX_PANEL),
    w.weight_zero = pick(t, -128, 127);
    w.weights = (matrix){0, 9 * w.channels, 1};
    nnport_plan_panels(k, &w, 9);
    w.depth = winograd_depth(&w);
    const size_t plane = MAX_PANEL * 4;
    char *inputs = scratch(t, PLANES * plane), *sums = scratch(t, PLANES * plane);
    char *panels = scratch(t, w.panel * winograd_column_bytes(&w)),
         *plain = scratch(t, w.panel * column_bytes(&w));

    winograd_job job = {random_bytes(t, PLANES * w.channels + OVERREAD),
                        w.channels,
                        SIDE * w.channels,
                        .channels = w.channels,
                        .planes = inputs,
                        .plane = plane,
                        .in_zero = pick(t, 0, 255)};
    job.top = 2 - pick(t, 0, 2), job.left = 2 - pick(t, 0, 2);
    job.bottom = pick(t, 3, SIDE), job.right = pick(t, 3, SIDE);
    k->winograd[WINOGRAD_Q8].input(&job);

    const char *weights = random_bytes(t, 9 * w.channels * w.out_channels);
    const char *residual = pick(t, -1, 0) ? random_bytes(t, 16 * w.out_channels) : NULL;
    const int32_t *bias = random_biases(t, MAX_PANEL, true);
    const float *scales = random_scales(t, MAX_PANEL, 0.002f / (float)w.channels);
    const quantised_sum sum = random_sum(t);
    char *y = output_bytes(t, 16 * w.out_channels);
    job = (winograd_job){NULL,           w.out_channels, 4 * w.out_channels,
                         .planes = sums, .plane = plane, .sum = &sum};
    job.bottom = pick(t, 1, 4), job.right = pick(t, 1, 4), job.limits = random_limits(t, true);
    for (size_t first = 0; first < w.out_channels; first += w.panel) {
        job.channels = MIN(w.panel, w.out_channels - first);
        const size_t width = round_up(job.channels, k->lanes);
        nnport_pack_winograd_panel(k, &w, weights, first, job.channels, panels, plain);
        for (size_t i = 0; i < PLANES; i++)
            k->gemm_i16(&(gemm_job){(const char *[]){inputs + i * plane}, &(ptrdiff_t){0}, 0, 1,
                                    width, 1, w.depth, panels + i * width * w.depth * 4,
                                    .c = sums + i * plane});
        job.pixels = y + first, job.residual = residual ? residual + first : NULL;
        job.bias = bias + first, job.scales = scales + first;
        TIMED(t) k->winograd[WINOGRAD_Q8].output(&job);
    }
}

const check product_checks[] = {
    {"gemm_f32", check_gemm, FORMAT_F32},
    {"gemm_f16", check_gemm, FORMAT_F16},
    {"gemm_i8", check_gemm, FORMAT_I8},
    {"gemm_u8_blocks", check_blocks, FORMAT_U8_BLOCKS},
    {"gemm_u4_blocks", check_blocks, FORMAT_U4_BLOCKS},
    {"gemm_q8", check_gemm, FORMAT_Q8},
    /* Twice the filter's width, or 0 for any, plus 1 if quantised. */
    {"depthwise_f32_any", check_depthwise, 0},
    {"depthwise_f32_3", check_depthwise, 6},
    {"depthwise_f32_5", check_depthwise, 10},
    {"depthwise_q8_any", check_depthwise, 1},
    {"depthwise_q8_3", check_depthwise, 7},
    {"depthwise_q8_5", check_depthwise, 11},
    {"winograd_2", check_winograd, 2},
    {"winograd_4", check_winograd, 4},
    {"winograd_q8", check_winograd_q8},
    {0},
};
