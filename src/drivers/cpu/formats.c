#include "drivers/cpu/formats.h"

#include <string.h>

void nnport_plan_panels(const kernels *k, product *m, uint32_t runs) {
    const bool of_bytes = m->format->element_size == 1;
    const size_t vecs = div_up(m->columns, k->lanes);
    size_t panel_vecs = div_up(vecs, div_up(vecs, k->panel_vecs[of_bytes]));
    /* Three vectors multiply as fast as four, so they serve where they give two threads equal
     * shares. */
    if (panel_vecs == 4 && !of_bytes && vecs % 6 == 0 && vecs % 8) panel_vecs = 3;
    m->padded_columns = vecs * k->lanes;
    m->panel = panel_vecs * k->lanes;
    m->runs = runs;
    m->steps = steps_for(m->format, run_length(m));
    if (m->blocks.depth) m->steps += m->depth / m->blocks.depth * m->blocks.numbers;
}

static size_t width_of(const panel_job *job) { return round_up(job->count, job->k->lanes); }

void nnport_pack_header(const product *m, const panel_job *job) {
    const char *const rows[] = {[BIAS_ROW] = job->bias, [SCALE_ROW] = (const char *)job->scales};
    for (size_t i = 0; i < m->format->header_rows; i++) {
        char *row = memset(job->header + header_row_at(m, i), 0, width_of(job) * 4);
        if (rows[i]) memcpy(row, rows[i] + job->first * 4, job->count * 4);
    }
}

/* Any strides and any length of run, an element at a time. */
static inline __attribute__((always_inline)) void gather_run(const matrix *stored, const char *run,
                                                             size_t length, size_t count,
                                                             char *steps, size_t pitch,
                                                             const size_t size) {
    for (size_t i = 0; i < length; i++) {
        const char *from = run + (ptrdiff_t)i * stored->row_stride;
        char *to = steps + i * size / 4 * pitch + i * size % 4;
        for (size_t c = 0; c < count; c++)
            memcpy(to + 4 * c, from + (ptrdiff_t)c * stored->column_stride, size);
    }
}

/* Lays out as steps `length` stored elements of each column, from element `start`. The padding
 * gets what `flip` turns into 0. */
static void lay_out(const product *m, const panel_job *job, size_t start, size_t length,
                    char *steps) {
    const matrix *stored = &m->stored;
    const char *run = job->weights + stored->offset +
                      (ptrdiff_t)job->first * stored->column_stride +
                      (ptrdiff_t)start * stored->row_stride;
    const size_t size = m->format->source_size, count = job->count;
    const size_t pitch = width_of(job) * 4, step_count = div_up(length * size, 4);
    const bool whole_lanes = length * size % 4 == 0;
    if (width_of(job) > count || !whole_lanes) memset(steps, (int)m->flip, step_count * pitch);
    if (whole_lanes && stored->row_stride == (ptrdiff_t)size)
        job->k->transpose(run, stored->column_stride, steps, (ptrdiff_t)pitch, count, step_count);
    else if (size == 4 && stored->column_stride == 4)
        job->k->copy_rows(&(block){.data = {steps, (char *)run},
                                   .pitch = {(ptrdiff_t)pitch, stored->row_stride},
                                   .count = count * 4,
                                   .rows = step_count});
    else if (size == 4)
        gather_run(stored, run, length, count, steps, pitch, 4);
    else if (size == 2)
        gather_run(stored, run, length, count, steps, pitch, 2);
    else
        gather_run(stored, run, length, count, steps, pitch, 1);
}

static void flip_bytes(char *bytes, size_t count, uint8_t flip) {
    for (size_t at = 0; at < count && flip; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word ^= flip * UINT64_C(0x0101010101010101);
        memcpy(bytes + at, &word, sizeof word);
    }
}

static size_t run_bytes(const product *m, const panel_job *job) {
    return width_of(job) * m->steps * 4;
}

static void pack_plain(const product *m, const panel_job *job) {
    const size_t length = run_length(m);
    nnport_pack_header(m, job);
    for (size_t run = 0; run < m->runs; run++)
        lay_out(m, job, run * length, length, job->panel + run * run_bytes(m, job));
}

static void pack_f16(const product *m, const panel_job *job) {
    pack_plain(m, job);
    job->k->finish_panel_f16(job->panel, (size_t)m->runs * m->steps, width_of(job) / job->k->lanes);
}

static void pack_i8(const product *m, const panel_job *job) {
    pack_plain(m, job);
    flip_bytes(job->panel, m->runs * run_bytes(m, job), m->flip);
}

static void pack_blocks(const product *m, const panel_job *job) {
    const size_t width = width_of(job), blocks = m->depth / m->blocks.depth;
    const size_t length = (size_t)m->blocks.depth * m->format->bits / 8;
    const size_t block_bytes = steps_for(m->format, m->blocks.depth) * width * 4;
    const float *const numbers[] = {job->scales, job->zero_points};
    size_t starts[MAX_PANEL];
    for (size_t c = 0; c < job->count; c++)
        starts[c] = (job->first + c) / m->blocks.columns * blocks;
    nnport_pack_header(m, job);
    char *to = job->panel;
    for (size_t b = 0; b < blocks; b++) {
        for (size_t i = 0; i < COUNT_OF(numbers) && numbers[i]; i++) {
            for (size_t c = 0; c < width; c++)
                ((float *)to)[c] = c < job->count ? numbers[i][starts[c] + b] : 0;
            to += width * sizeof(float);
        }
        lay_out(m, job, b * length, length, to);
        flip_bytes(to, block_bytes, m->flip);
        to += block_bytes;
    }
}

/* The sum of (a - a0)(w - w0) is that of a w, less w0 times that of a, which the kernel's caller
 * supplies, less a0 times that of (w - w0), which goes into the bias. So does what a kernel that
 * centres a leaves out. */
static void pack_q8(const product *m, const panel_job *job) {
    const kernels *k = job->k;
    pack_plain(m, job);
    int32_t sums[MAX_PANEL] = {0};
    for (size_t run = 0; run < m->runs; run++)
        k->finish_panel_q8(job->panel + run * run_bytes(m, job), m->steps, width_of(job) / k->lanes,
                           m->flip, sums);
    uint32_t *bias = (uint32_t *)job->header;
    const uint32_t zeros = m->depth * (uint32_t)m->weight_zero;
    for (size_t c = 0; c < job->count; c++) {
        const uint32_t sum = (uint32_t)sums[c];
        bias[c] += k->centre * sum - (uint32_t)m->in_zero * (sum - zeros);
    }
}

static void pack_q4(const product *m, const panel_job *job) {
    product bytes = *m;
    bytes.steps *= 2;
    panel_job into_scratch = *job;
    into_scratch.panel = job->scratch;
    pack_q8(&bytes, &into_scratch);
    const size_t half = run_bytes(m, job);
    for (size_t i = 0; i < half; i++)
        job->panel[i] = (char)((job->scratch[i] & 0xf) | (job->scratch[half + i] & 0xf) << 4);
}

#define ANY_ROWS UINT32_MAX

// clang-format off
const product_format nnport_formats[FORMAT_COUNT] = {
    /* The sizes are those of an element, a weight in bits, a source element and the header. */
    {"gemm",             "conv",        FORMAT_F32,       4, 32, 4, 1, pack_plain,  ANY_ROWS},
    {"f16 gemm",         "f16 conv",    FORMAT_F16,       4, 16, 2, 1, pack_f16,    32, FORMAT_F32},
    {"hybrid gemm",      "hybrid conv", FORMAT_I8,        4,  8, 1, 2, pack_i8,     12, FORMAT_F32},
    {"8-bit block gemm", NULL,          FORMAT_U8_BLOCKS, 4,  8, 1, 1, pack_blocks,  4, FORMAT_F32},
    {"4-bit block gemm", NULL,          FORMAT_U4_BLOCKS, 4,  4, 1, 1, pack_blocks,  4, FORMAT_F32},
    {"gemm",             "conv",        FORMAT_Q8,        1,  8, 1, 2, pack_q8,     ANY_ROWS},
    {"4-bit gemm",       NULL,          FORMAT_Q4,        1,  4, 1, 2, pack_q4,      0, FORMAT_Q8},
};
// clang-format on
