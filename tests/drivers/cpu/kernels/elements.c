/* Checks of the kernels that have no weights. */
#include <stdlib.h>

#include "drivers/cpu/kernels/trial.h"
#include "drivers/cpu/nodes/nodes.h"

static void *random_elements(trial *t, size_t count, size_t size, float step) {
    return size == 4 ? random_floats(t, count, step) : random_bytes(t, count * size);
}

static void *output_elements(trial *t, size_t count, size_t size, float tolerance) {
    return size == 4 ? output_floats(t, count, tolerance) : output_bytes(t, count * size);
}

static void negate(void *y, const void *const x[], size_t count) {
    for (size_t i = 0; i < count; i++) ((float *)y)[i] = -((const float *)x[0])[i];
}

static void check_map(trial *t) {
    static const formula negation = {.run = negate};
    const size_t count = pick(t, 1, 256), rows = pick(t, 1, 6), pitch = count + pick(t, 0, 2) % 2,
                 total = (rows - 1) * pitch + count;
    const map_kind kind = (map_kind)t->variant;
    map m = {kind, 0.25f, .table = random_bytes(t, 256)};
    if (kind == MAP_FORMULA) m.formula = &negation;
    if (kind == MAP_RAMP) {
        m.ramp = *(ramp *)random_bytes(t, sizeof m.ramp);
        m.ramp.shift %= 8;
        m.ramp.hi = MAX(m.ramp.hi, m.ramp.lo);
    }
    m.limits = random_limits(t, kind >= MAP_QUANTISE);
    m.flip = pick(t, 0, 1) ? 0x80 : 0;
    const float step = pick(t, 0, 3) ? 0.375f : 13.1f;
    const void *x = random_elements(t, total, nnport_map_in_size(kind), step);
    void *y = output_elements(t, total, nnport_map_out_size(kind), kind < MAP_QUANTISE ? 1e-6f : 0);
    TIMED(t) t->k->map[kind](&m, x, y, count, rows, pitch);
}

static void check_pair(trial *t) {
    const size_t size = t->variant >= PAIR_ADD_Q8 ? 1 : 4;
    pair p = {(pair_kind)t->variant, random_limits(t, size == 1), .scale = 0.011f};
    p.sum = random_sum(t);
    p.a_zero = (int16_t)pick(t, 0, 255);
    p.b_zero = (int16_t)pick(t, 0, 255);
    block b = {.count = pick(t, 1, 256)};
    b.rows = pick(t, 1, 3);
    for (int i = 0; i < 3; i++) {
        p.flips[i] = pick(t, 0, 1) ? 0x80 : 0;
        b.step[i] = (ptrdiff_t)size * (i ? pick(t, 0, 1) : 1);
        const size_t line = b.step[i] ? b.count : 1, pitch = line + pick(t, 0, 2) % 2,
                     total = (b.rows - 1) * pitch + line;
        b.pitch[i] = (ptrdiff_t)(pitch * size);
        b.data[i] = i ? random_elements(t, total, size, 0.75f) : output_elements(t, total, size, 0);
    }
    TIMED(t) t->k->pair[p.kind](&p, &b);
}

static void check_fold(trial *t) {
    const size_t size = t->variant >= FOLD_SUM_Q8 ? 1 : 4, count = pick(t, 1, 150),
                 length = pick(t, 1, 150);
    const bool down = pick(t, 0, 1);
    fold_job job = {.count = count,
                    .step = down ? size : length * size,
                    .length = length,
                    .pitch = down ? count * size : size};
    job.x = random_elements(t, count * length, size, 1);
    job.y = output_elements(t, count, size, 0);
    for (int i = 0; i < 2; i++) job.flips[i] = pick(t, 0, 1) ? 0x80 : 0;
    job.offset = pick(t, -100, 0) * (int32_t)length;
    job.scale = 1 / (float)length;
    job.limits = random_limits(t, size == 1);
    TIMED(t) t->k->fold[t->variant](&job);
}

static void check_pool(trial *t) {
    const size_t size = t->variant >= FOLD_SUM_Q8 ? 1 : 4, channels = pick(t, 1, 128),
                 pitch = channels * size;
    const char *rows[3];
    row_job job = {rows, pick(t, 1, 3), .channels = channels, .in_pitch = pitch,
                   .out_pitch = pitch};
    job.kernel = pick(t, 1, 3);
    job.stride = pick(t, 1, 2);
    job.left = pick(t, 0, job.kernel - 1);
    job.width = pick(t, 1, 28);
    job.out_width = (job.width + job.left - 1) / job.stride + 1;
    for (uint32_t r = 0; r < job.row_count; r++)
        rows[r] = random_elements(t, job.width * channels + OVERREAD / size, size, 1);
    job.out = output_elements(t, job.out_width * channels, size, 0);
    job.limits = random_limits(t, size == 1);
    TIMED(t) t->k->pool[t->variant](&job);
}

static void check_softmax(trial *t) {
    const size_t count = pick(t, 1, 128), rows = pick(t, 1, 3);
    const float *x = random_floats(t, count * rows, pick(t, 0, 3) ? 0.3f : 30);
    float *y = output_floats(t, count * rows, 1e-6f);
    TIMED(t) t->k->softmax(x, y, count, rows, 0.7f);
}

static void check_softmax_q8(trial *t) {
    const size_t count = pick(t, 0, 20) ? pick(t, 1, 64) : 9000, rows = pick(t, 1, 12);
    const float step = (float)pick(t, 1, 300) / 2000;
    const uint8_t *x = random_bytes(t, count * rows);
    uint8_t *y = output_bytes(t, count * rows);
    char *powers = scratch(t, 4 * count + 1024);
    TIMED(t) t->k->softmax_q8(x, y, count, rows, step, powers);
}

static void check_blends(trial *t) {
    enum { MOST = 30 };
    const int32_t width = pick(t, 1, MOST), count = pick(t, 1, MOST), channels = pick(t, 1, 40),
                  row = width * channels;
    blend blends[MOST];
    for (int32_t i = 0; i < count; i++) {
        blends[i].left = pick(t, 0, width - 1) * channels;
        blends[i].right = i % width * channels;
        blends[i].weight = (float)i / MOST;
    }
    const float *a = random_floats(t, row, 1), *b = random_floats(t, row, 1);
    float *blended = output_floats(t, row + OVERREAD / 4, 0),
          *y = output_floats(t, (size_t)count * channels, 0);
    TIMED(t) {
        t->k->blend_rows(a, b, 0.3f, blended, row);
        t->k->blend_pixels(blended, blends, count, channels, y);
    }
}

static void check_copy_rows(trial *t) {
    block b = {.count = pick(t, 0, 3) ? pick(t, 1, 200) : pick(t, 1000, 1100)};
    b.rows = pick(t, 1, 8);
    b.flip = pick(t, 0, 1) ? 0x80 : 0;
    for (int i = 0; i < 2; i++) {
        b.pitch[i] = (ptrdiff_t)b.count + pick(t, 0, 2);
        b.data[i] = (i ? random_bytes : output_bytes)(t, (b.rows - 1) * b.pitch[i] + b.count);
    }
    TIMED(t) t->k->copy_rows(&b);
}

static void check_copy_run(trial *t) {
    const size_t bytes = pick(t, 0, 3) ? pick(t, 1, 200) : pick(t, 1000, 1100);
    const uint8_t flip = pick(t, 0, 1) ? 0x80 : 0;
    const char *from = random_bytes(t, bytes);
    char *to = output_bytes(t, bytes);
    TIMED(t) t->k->copy_run(to, from, bytes, flip);
}

/* From rows that are picked, repeated or reversed, or from columns. */
static void check_copy_elements(trial *t) {
    const ptrdiff_t size = 1 << pick(t, 0, 3);
    const ptrdiff_t count = pick(t, 1, pick(t, 0, 1) ? 150 : 4);
    const ptrdiff_t rows = pick(t, 1, pick(t, 0, 1) ? 150 : 4);
    const ptrdiff_t step = pick(t, 0, 1) ? rows : pick(t, -1, 3);
    const ptrdiff_t line = (count - 1) * labs(step) + 1, pitch = step == rows ? 1 : line;
    char *from = random_bytes(t, ((rows - 1) * pitch + line) * size);
    char *to = output_bytes(t, rows * count * size);
    const block b = {{to, from + (step < 0 ? (line - 1) * size : 0)},
                     {size, step * size},
                     {count * size, pitch * size},
                     count,
                     rows,
                     size == 1 ? 0x80 : 0};
    TIMED(t) t->k->copy_elements(&b, size);
}

static void check_transpose(trial *t) {
    const ptrdiff_t rows = pick(t, 1, 48), columns = pick(t, 1, 48),
                    y_pitch = 4 * (rows + pick(t, 0, 2) % 2);
    const char *x = random_bytes(t, rows * columns * 4);
    char *y = output_bytes(t, (columns - 1) * y_pitch + rows * 4);
    TIMED(t) t->k->transpose(x, columns * 4, y, y_pitch, rows, columns);
}

#define MAP_CHECK(CODE, name, in, out) {"map_" #name, check_map, MAP_##CODE},
#define PAIR_CHECK(CODE, name, size) {"pair_" #name, check_pair, PAIR_##CODE},

const check element_checks[] = {
    {"fold_sum", check_fold, FOLD_SUM},
    {"fold_max", check_fold, FOLD_MAX},
    {"fold_min", check_fold, FOLD_MIN},
    {"fold_max_number", check_fold, FOLD_MAX_NUMBER},
    {"fold_sum_q8", check_fold, FOLD_SUM_Q8},
    {"fold_mean_q8", check_fold, FOLD_MEAN_Q8},
    {"fold_max_q8", check_fold, FOLD_MAX_Q8},
    {"fold_min_q8", check_fold, FOLD_MIN_Q8},
    {"pool_average", check_pool, FOLD_SUM},
    {"pool_max", check_pool, FOLD_MAX},
    {"pool_average_q8", check_pool, FOLD_MEAN_Q8},
    {"pool_max_q8", check_pool, FOLD_MAX_Q8},
    {"softmax", check_softmax},
    {"softmax_q8", check_softmax_q8},
    {"blends", check_blends},
    {"copy_rows", check_copy_rows},
    {"copy_run", check_copy_run},
    {"copy_elements", check_copy_elements},
    {"transpose", check_transpose},
    MAP_KINDS(MAP_CHECK) PAIR_KINDS(PAIR_CHECK){0},
};
