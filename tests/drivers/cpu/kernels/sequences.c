/* Checks of the Fourier kernels, and of those of the recurrent cells and SVDF. */
#include <string.h>

#include "drivers/cpu/kernels/cell.h"
#include "drivers/cpu/kernels/fourier.h"
#include "drivers/cpu/kernels/trial.h"
#include "drivers/cpu/nodes/fixed_point.h"

static double *random_doubles(trial *t, size_t count) {
    double *data = scratch(t, count * sizeof *data);
    for (size_t i = 0; i < count; i++) data[i] = pick(t, -1000, 1000) / 997.0;
    return data;
}

/* The sets must agree in every bit, and so with any roots. */
static fft_job random_fft(trial *t, size_t length, size_t in_scratch) {
    fft_job job = {.length = length, .scratch = scratch(t, fft_scratch_bytes(in_scratch))};
    job.roots.re = random_doubles(t, fft_root_count(length));
    job.roots.im = random_doubles(t, fft_root_count(length));
    return job;
}

static void check_fft_real(trial *t) {
    const size_t length = SHORTEST_REAL_FFT << pick(t, 0, 6), count = length / 2 + 1;
    fft_job job = random_fft(t, length, length / 2);
    job.samples = random_floats(t, length, 0.37f);
    if (pick(t, 0, 1)) {
        job.re = output_bytes(t, count * sizeof(float));
        job.im = output_bytes(t, count * sizeof(float));
    } else {
        job.spectrum.re = output_bytes(t, count * sizeof(double));
        job.spectrum.im = output_bytes(t, count * sizeof(double));
    }
    TIMED(t) t->k->fft_real(&job);
}

static void check_fft_columns(trial *t) {
    const size_t length = 2 << pick(t, 0, 7);
    fft_job job = random_fft(t, length, length * FFT_COLUMNS);
    job.columns = pick(t, 1, FFT_COLUMNS);
    job.pitch = job.columns + pick(t, 0, 5);
    const size_t count = (length - 1) * job.pitch + job.columns;
    job.spectrum.re = random_doubles(t, count + OVERREAD / sizeof(double));
    job.spectrum.im = random_doubles(t, count + OVERREAD / sizeof(double));
    job.re = output_bytes(t, count * sizeof(float));
    job.im = output_bytes(t, count * sizeof(float));
    TIMED(t) t->k->fft_columns(&job);
}

/* Mostly within a few powers of two of 2^usual. */
static float random_ratio(trial *t, int usual) {
    const int spread = t->timing || pick(t, 0, 3) ? 2 : 24;
    const float fraction = (float)pick(t, 1000, 2000) / 2003;
    return ldexpf(fraction, usual + pick(t, -spread, spread));
}

static void check_fixed_product(trial *t) {
    fixed_matrix m = {0};
    m.columns = pick(t, 1, 128);
    m.depths[0] = pick(t, 1, 256);
    value weights = {.place = IN_CONSTANT,
                     .data = random_bytes(t, (size_t)m.columns * m.depths[0])};
    m.weight_zero = pick(t, 0, 255);
    m.in_zero = pick(t, 0, 255);
    m.ratio = random_ratio(t, -7);
    char *blocks = scratch(t, fixed_matrix_bytes(&m));
    value packed = {.place = IN_CONSTANT, .data = blocks};
    const node pack = {.in = {&weights}, .out = &packed, .parameters = &m};
    nnport_fixed_pack_kind.run(&pack, NULL, 0, div_up(m.columns, FIXED_BLOCK));

    fixed_product_job job = {
        .blocks = blocks, .depth = m.depths[0], .columns = m.columns, .weight_zero = m.weight_zero};
    job.rows = pick(t, 1, 3);
    job.narrows = !pick(t, 0, 2);
    job.limits = random_limits(t, true);
    job.x_pitch = job.depth + pick(t, 0, 1);
    job.addend_pitch = round_up(m.columns, FIXED_BLOCK) * sizeof(int16_t);
    job.y_pitch = job.narrows ? m.columns : job.addend_pitch;
    job.x = random_bytes(t, (job.rows - 1) * job.x_pitch + job.depth);
    job.addend = pick(t, 0, 1) ? random_bytes(t, job.rows * job.addend_pitch) : NULL;
    job.y = output_bytes(t, job.rows * job.y_pitch);
    job.scratch = scratch(t, job.rows * fixed_row_bytes(job.depth));
    TIMED(t) t->k->fixed_product(&job);
}

/* Rows of `count` numbers, each padded with zeros to whole blocks. */
static int16_t *random_padded(trial *t, size_t rows, size_t count) {
    const size_t padded = round_up(count, FIXED_BLOCK);
    int16_t *data = random_bytes(t, rows * padded * sizeof *data);
    for (size_t r = 0; r < rows; r++)
        memset(data + r * padded + count, 0, (padded - count) * sizeof *data);
    return data;
}

static void check_fixed_cell(trial *t) {
    fixed_cell cell = {
        .units = pick(t, 1, 128), .basic = t->variant, .cell_min = -30000, .cell_max = 31000};
    const size_t padded = round_up(cell.units, FIXED_BLOCK);
    cell.coupled = !cell.basic && !pick(t, 0, 2);
    cell.cell_bits = pick(t, 0, 6);
    cell.hidden_zero = (int16_t)pick(t, 0, 255);
    cell.hidden_ratio = nnport_fixed_ratio(random_ratio(t, -23));
    for (fixed_gate *g = cell.gates; !cell.basic && g < cell.gates + GATES; g++) {
        const int16_t *rows = random_padded(t, 4, cell.units);
        *g = (fixed_gate){
            .bias_low = rows, .bias_high = rows + padded, .flat_variance = pick(t, 1, 3)};
        g->peephole = pick(t, 0, 2) == 1 ? rows + 2 * padded : NULL;
        g->norm = pick(t, 0, 2) == 1 ? rows + 3 * padded : NULL;
        g->peephole_ratio = nnport_fixed_ratio(random_ratio(t, pick(t, 0, 1) ? -15 : -3));
        g->halves_up = pick(t, 0, (int32_t)cell.units);
        g->norm_ratio = nnport_fixed_ratio(random_ratio(t, -6));
    }
    fixed_cell_job job = {.cell = &cell,
                          .sums = random_padded(t, GATES - cell.coupled, cell.units)};
    job.old_c = random_bytes(t, cell.units * sizeof(int16_t));
    job.c = output_bytes(t, cell.units * sizeof(int16_t));
    job.hidden = output_bytes(t, cell.units);
    job.scratch = scratch(t, (GATES + 1) * padded * sizeof(int16_t));
    TIMED(t) t->k->fixed_cell(&job);
}

static void check_fixed_filter(trial *t) {
    fixed_filter_job job = {.units = pick(t, 1, 64)};
    job.length = pick(t, 1, 64);
    job.zero = (int16_t)pick(t, 0, 255);
    job.ratio = nnport_fixed_ratio(random_ratio(t, -24));
    job.memory = random_bytes(t, job.units * job.length * sizeof(int16_t));
    job.weights = random_bytes(t, job.units * job.length * sizeof(int16_t));
    job.bias = pick(t, 0, 1) ? random_bytes(t, job.units * sizeof(int32_t)) : NULL;
    job.y = output_bytes(t, job.units);
    TIMED(t) t->k->fixed_filter(&job);
}

static void check_cell(trial *t) {
    const size_t gates = gates_in_cell(t->variant), lanes = t->k->lanes;
    cell_job job = {t->variant, pick(t, 0, 1) ? 0.5f : INFINITY};
    job.rows = pick(t, 1, 7);
    job.units = pick(t, 1, 80);
    job.end_block = div_up(job.units, lanes);
    job.sums_pitch = gates * job.units;
    const size_t count = job.rows * job.units;
    const float *plain = random_floats(t, gates * job.units * job.units, 1.0f / 32);
    float *packed = scratch(t, job.end_block * lanes * job.sums_pitch * sizeof(float));
    for (size_t u = 0; u < job.units; u++)
        for (size_t i = 0; i < job.sums_pitch; i++)
            packed[(u / lanes * job.sums_pitch + i) * lanes + u % lanes] = *plain++;
    job.weights = packed;
    job.sums = random_floats(t, gates * count, 0.25f);
    job.bias = pick(t, 0, 1) ? random_floats(t, job.units, 0.125f) : NULL;
    job.state = random_floats(t, count, 0.125f);
    job.cell_state = random_floats(t, count, 0.125f);
    job.next_state = output_floats(t, count, 1e-6f);
    job.next_cell_state = output_floats(t, count, 1e-6f);
    TIMED(t) t->k->cell(&job);
}

const check sequence_checks[] = {
    {"cell_tanh", check_cell, NNPORT_CELL_TANH},
    {"cell_relu", check_cell, NNPORT_CELL_RELU},
    {"cell_gru", check_cell, NNPORT_CELL_GRU},
    {"cell_lstm", check_cell, NNPORT_CELL_LSTM},
    {"fft_real", check_fft_real},
    {"fft_columns", check_fft_columns},
    {"fixed_product", check_fixed_product},
    {"fixed_cell", check_fixed_cell, false},
    {"fixed_cell_basic", check_fixed_cell, true},
    {"fixed_filter", check_fixed_filter},
    {0},
};
