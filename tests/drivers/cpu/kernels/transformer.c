/* Checks of attention, norms and rotary embedding. */
#include "drivers/cpu/kernels/transformer.h"

#include <math.h>

#include "drivers/cpu/kernels/trial.h"

static void check_norm(trial *t) {
    norm_job job = {.epsilon = 1e-5f, .centred = t->variant};
    job.rows = pick(t, 1, 16);
    job.width = pick(t, 0, 20) ? pick(t, 1, 384) : 9000;
    const size_t pitch = job.width + pick(t, 0, 2);
    job.x_pitch = (ptrdiff_t)(pitch * sizeof(float));
    job.x = (const char *)random_floats(t, (job.rows - 1) * pitch + job.width, 0.25f);
    job.gain = pick(t, 0, 1) ? random_floats(t, job.width, 0.25f) : NULL;
    job.bias = pick(t, 0, 1) ? random_floats(t, job.width, 0.25f) : NULL;
    job.y = output_floats(t, job.rows * job.width, 1e-5f);
    TIMED(t) t->k->norm(&job);
}

static void check_rotate(trial *t) {
    const size_t half = pick(t, 1, 32), heads = pick(t, 1, 9), tokens = pick(t, 1, 8);
    const size_t second = pick(t, 0, 1) * half, angles = half + second;
    const ptrdiff_t row = (ptrdiff_t)(2 * half * sizeof(float)), token = (ptrdiff_t)heads * row;
    rotation_job job = {.rows = {.step = {row, row, 0},
                                 .pitch = {token, token, (ptrdiff_t)(angles * sizeof(float))},
                                 .count = heads,
                                 .rows = tokens},
                        .half = half,
                        .second_angles = second};
    job.rows.data[0] = (char *)output_floats(t, tokens * heads * 2 * half, 0);
    job.rows.data[1] = (char *)random_floats(t, tokens * heads * 2 * half, 0.25f);
    job.rows.data[2] = (char *)random_floats(t, tokens * angles, 0.125f);
    job.sines = (const char *)random_floats(t, tokens * angles, 0.125f);
    TIMED(t) t->k->rotate(&job);
}

/* Hidden places, zeros, anything, and hidden places again; any of those runs may be empty. */
static void draw_mask(trial *t, float *row, int32_t places) {
    static const float numbers[] = {-INFINITY, NNPORT_HIDING_MASK, -3e38f, -1e4f, -1, 0, 0.5f};
    const int32_t end = pick(t, 0, places), begin = pick(t, 0, 2) ? 0 : pick(t, 0, end);
    const int32_t zeros_end = pick(t, begin, end);
    for (int32_t i = 0; i < places; i++) {
        const bool hidden = i < begin || i >= end;
        row[i] = hidden ? numbers[pick(t, 0, 2)] : i < zeros_end ? 0 : numbers[pick(t, 0, 6)];
    }
}

static void check_find_visible(trial *t) {
    const int32_t places = pick(t, 1, 1024);
    float *mask = scratch(t, places * sizeof *mask);
    draw_mask(t, mask, places);
    visible_places *found = output_bytes(t, sizeof *found);
    TIMED(t) t->k->find_visible(mask, places, found);
}

static place_table draw_table(trial *t, size_t places, size_t width, bool spoilt) {
    float *data = random_floats(t, places * width, 0.125f);
    if (spoilt) data[pick(t, 0, (int32_t)(places * width) - 1)] = NAN;
    const ptrdiff_t size = sizeof *data;
    return pick(t, 0, 1) ? (place_table){(const char *)data, (ptrdiff_t)width * size, size}
                         : (place_table){(const char *)data, size, (ptrdiff_t)places * size};
}

static void attend_in_pieces(const trial *t, attention_job *job, float *results) {
    const size_t width = job->form->width;
    for (job->piece = 0; job->piece < job->form->pieces; job->piece++) t->k->attend(job);
    for (size_t r = 0; job->form->pieces > 1 && r < job->row_count; r++) {
        const attention_row *row = &job->rows[r];
        const size_t first = row->visible.begin / BLOCK_PLACES;
        t->k->merge(&(merge_job){job->form, row->result + first * (width + SUMMARY_EXTRAS),
                                 div_up(row->visible.end, BLOCK_PLACES) - first,
                                 results + r * width});
    }
}

/* The variant is the number of pieces. */
static void check_attend(trial *t) {
    const size_t count = pick(t, 1, t->variant > 1 ? 5 : MOST_QUERIES_AT_ONCE);
    const int32_t places = pick(t, 0, 5) ? pick(t, 1, 2 * BLOCK_PLACES) : pick(t, 1, 20);
    const bool large = t->timing || !pick(t, 0, 20);
    attention_form form = {.scale = 0.25f, .pieces = t->variant};
    form.depth = pick(t, 1, large ? 64 : 20);
    form.width = pick(t, 1, large ? 64 : 20);
    form.cap = pick(t, 0, 3) ? 0 : 2;
    form.zero_for_nan = pick(t, 0, 1);
    const size_t summary = div_up(places, BLOCK_PLACES) * (form.width + SUMMARY_EXTRAS);
    const float *queries = random_floats(t, count * form.depth, 0.125f);
    float *masks = pick(t, 0, 3) ? scratch(t, count * places * sizeof *masks) : NULL;
    float *summaries = scratch(t, count * summary * sizeof *summaries);
    float *results = output_floats(t, count * form.width, 1e-5f);
    attention_row rows[MOST_QUERIES_AT_ONCE];
    for (size_t r = 0; r < count; r++) {
        rows[r] =
            (attention_row){queries + r * form.depth,
                            NULL,
                            {0, places, places},
                            form.pieces > 1 ? summaries + r * summary : results + r * form.width};
        if (!masks) continue;
        rows[r].mask = masks + r * places;
        draw_mask(t, masks + r * places, places);
        t->k->find_visible(rows[r].mask, places, &rows[r].visible);
    }
    attention_job job = {&form, rows, count, .cold = !pick(t, 0, 1)};
    job.keys = draw_table(t, places, form.depth, !pick(t, 0, 9));
    job.values = draw_table(t, places, form.width, !pick(t, 0, 9));
    job.scratch = scratch(t, attention_scratch_bytes(&form));
    TIMED(t) attend_in_pieces(t, &job, results);
}

const check transformer_checks[] = {
    {"layer_norm", check_norm, true},
    {"rms_norm", check_norm, false},
    {"rotate", check_rotate},
    {"find_visible", check_find_visible},
    {"attend", check_attend, 1},
    {"attend_and_merge", check_attend, 2},
    {0},
};
