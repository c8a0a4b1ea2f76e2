#include "drivers/cpu/formats.h"

#include <math.h>
#include <string.h>

/* Without VNNI, bytes multiply half as fast again in pairs, but each row takes preparing. Costs are
 * in tenths of a cycle, for a row. */
static bool gains_by_pairs(const kernels *k, const product *m) {
    const uint64_t panels = div_up(m->columns, 2 * (size_t)k->lanes),
                   chunks = div_up(m->depth, CHUNK);
    const uint64_t plain = panels * (107 * chunks + 60) + 16 * chunks;
    const uint64_t paired = panels * (76 * chunks + 120) + 150 * chunks + 400;
    return k->product[FORMAT_Q8_PAIRS].multiply && m->groups == 1 &&
           m->depth <= MAX_DYNAMIC_DEPTH && paired < plain * 15 / 16;
}

void nnport_refine_format(const kernels *k, product *m, uint32_t runs, bool is_dense) {
    /* In bytes. */
    enum { SHORTEST_THIN_RUN = 128, SHORTEST_THIN_COLUMN = 256, SMALL_LAYER = 128 << 10 };
    const format_code code = m->format->code;
    if (code != FORMAT_F32 && code != FORMAT_Q8) return;
    const size_t bytes = (size_t)m->depth * m->format->element_size;
    /* A small dense layer mostly has one row, for which pairs do not pay. */
    const bool likely_one_row = is_dense && bytes * m->columns <= SMALL_LAYER;
    if (m->columns <= THIN_COLUMNS && bytes >= SHORTEST_THIN_COLUMN &&
        bytes / runs >= SHORTEST_THIN_RUN) {
        m->format = &nnport_formats[code == FORMAT_F32 ? FORMAT_THIN_F32 : FORMAT_THIN_Q8];
    } else if (code == FORMAT_Q8 && !likely_one_row && gains_by_pairs(k, m)) {
        m->format = &nnport_formats[FORMAT_Q8_PAIRS];
        m->blocks.layout = (block_layout){1, m->depth};
    }
}

void nnport_try_halves(const kernels *k, product *m, uint32_t runs) {
    enum { FEWEST_COLUMNS = 16, LEAST_DEPTH = 16 };
    const format_code code = m->format->code;
    if (k->product[FORMAT_HALVES].multiply && (code == FORMAT_F32 || code == FORMAT_F16) &&
        m->groups == 1 && m->columns >= FEWEST_COLUMNS && m->depth >= LEAST_DEPTH &&
        m->depth / runs % 2 == 0)
        m->format = &nnport_formats[code == FORMAT_F16 ? FORMAT_HALVES : FORMAT_ROUNDED_HALVES];
}

void nnport_plan_panels(const kernels *k, product *m, uint32_t runs) {
    const product_format *f = m->format;
    const size_t vecs = div_up(m->columns, k->lanes);
    size_t panel_vecs = div_up(vecs, div_up(vecs, k->panel_vecs[f->for_integers]));
    /* Three vectors multiply as fast as four, so they serve where they give two threads equal
     * shares. */
    if (panel_vecs == 4 && !f->for_integers && vecs % 6 == 0 && vecs % 8) panel_vecs = 3;
    m->padded_columns = vecs * k->lanes;
    m->panel = panel_vecs * k->lanes;
    m->runs = runs;
    m->steps = steps_for(f, run_length(m));
    const block_layout *blocks = &m->blocks.layout;
    const bool thin = f->code == FORMAT_THIN_F32 || f->code == FORMAT_THIN_Q8;
    m->column_bytes = blocks->count ? blocks->count * block_bytes(blocks, f->bits)
                                    : runs * round_up(m->steps, thin ? k->lanes : 1) * 4;
}

static size_t width_of(const panel_job *job) { return round_up(job->count, job->k->lanes); }

void nnport_pack_header(const product *m, const panel_job *job) {
    const char *const rows[] = {[BIAS_ROW] = job->bias, [SCALE_ROW] = job->scales, NULL, NULL};
    for (size_t i = 0; i < MIN(m->format->header_rows, COUNT_OF(rows)); i++) {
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

/* Lays out as steps `length` stored elements of each column, from element `start`. */
static void lay_out(const product *m, const panel_job *job, size_t start, size_t length,
                    uint8_t padding, char *steps) {
    const matrix *stored = &m->stored;
    const char *run = job->weights + stored->offset +
                      (ptrdiff_t)job->first * stored->column_stride +
                      (ptrdiff_t)start * stored->row_stride;
    const size_t size = m->format->source_size, count = job->count;
    const size_t pitch = width_of(job) * 4, step_count = div_up(length * size, 4);
    const bool whole_lanes = length * size % 4 == 0;
    if (width_of(job) > count || !whole_lanes) memset(steps, padding, step_count * pitch);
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

static size_t run_bytes(const product *m, const panel_job *job) {
    return width_of(job) * m->steps * 4;
}

static void pack_plain(const product *m, const panel_job *job) {
    const size_t length = run_length(m);
    nnport_pack_header(m, job);
    for (size_t run = 0; run < m->runs; run++)
        lay_out(m, job, run * length, length, m->flip, job->panel + run * run_bytes(m, job));
}

/* A zero may be passed over only if its weights are finite. */
static void pack_sparse(const product *m, const panel_job *job) {
    pack_plain(m, job);
    const size_t width = width_of(job);
    float *marks = (float *)(job->header + header_row_at(m, SCALE_ROW));
    job->k->fold[FOLD_SUM](&(fold_job){job->panel, (char *)marks, width, sizeof(float), m->depth,
                                       width * sizeof(float), .scale = 0,
                                       .limits = {-INFINITY, INFINITY}});
}

static void pack_f16(const product *m, const panel_job *job) {
    pack_plain(m, job);
    job->k->finish_panel_f16(job->panel, (size_t)m->runs * m->steps, width_of(job) / job->k->lanes);
}

static void pack_rounded(const product *m, const panel_job *job) {
    product floats = *m;
    floats.steps *= 2;
    panel_job into_scratch = *job;
    into_scratch.panel = job->scratch;
    pack_plain(&floats, &into_scratch);
    const size_t count = width_of(job) * m->depth;
    job->k->map[MAP_TO_HALF](&(map){0}, job->scratch, job->panel, count, 1, count);
}

/* Writes the scales and zero points of each block. */
static inline __attribute__((always_inline)) void
place_numbers(const product *m, const panel_job *job, const size_t scale_size) {
    const weight_blocks *b = &m->blocks;
    const size_t width = width_of(job), count = job->count;
    const char *scales = job->scales;
    size_t firsts[MAX_PANEL];
    for (size_t c = 0; c < width; c++)
        firsts[c] = (job->first + MIN(c, count - 1)) / b->columns * b->across;
    for (size_t i = 0; i < b->layout.count; i++) {
        char *to = job->panel + i * width * block_bytes(&b->layout, m->format->bits);
        const size_t at = i * b->down;
        for (size_t c = 0; c < width; c++)
            memcpy(to + c * scale_size, scales + (firsts[c] + at) * scale_size, scale_size);
        float *zero_points = (float *)(to + width * scale_size);
        for (size_t c = 0; c < width && b->layout.zero_point_size; c++)
            zero_points[c] =
                (float)m->weight_zero + (job->zero_points ? job->zero_points[firsts[c] + at] : 0);
    }
}

static void pack_steps(const product *m, const panel_job *job) {
    const product_format *f = m->format;
    const block_layout *blocks = &m->blocks.layout;
    const uint8_t zeros = (uint8_t)(m->flip ^ (f->bits == 4 ? 0x11 * NIBBLE_ORIGIN : 0));
    const size_t pitch = width_of(job) * 4, used = steps_for(f, m->depth);
    memset(job->scratch + used * pitch, zeros,
           (blocks->count * block_steps(blocks, f->bits) - used) * pitch);
    lay_out(m, job, 0, (size_t)m->depth * f->bits / 8, zeros, job->scratch);
    job->k->product[f->bits == 4 ? FORMAT_NIBBLES : FORMAT_BYTES].finish(
        &(finishing_job){.blocks = *blocks,
                         .vecs = width_of(job) / job->k->lanes,
                         .steps = job->scratch,
                         .flip = (uint8_t)m->flip,
                         .panel = job->panel,
                         .column_sums = job->header + header_row_at(m, SUM_ROW),
                         .bounds = (uint8_t *)job->header + header_row_at(m, BOUND_ROW)});
}

static void pack_blocks(const product *m, const panel_job *job) {
    panel_job without_scales = *job;
    without_scales.scales = NULL;
    nnport_pack_header(m, &without_scales);
    if (m->blocks.layout.scale_size == sizeof(float))
        place_numbers(m, job, sizeof(float));
    else
        place_numbers(m, job, sizeof(uint16_t));
    pack_steps(m, job);
}

/* The sum of (a - a0)(w - w0) is that of a w, less w0 times that of a, which the kernel's caller
 * supplies, less a0 times that of (w - w0), which goes into the bias. So does what a kernel that
 * takes `centre` off a leaves out. */
static void adjust_biases(const product *m, const panel_job *job, const int32_t *sums,
                          uint32_t centre) {
    uint32_t *bias = (uint32_t *)job->header;
    const uint32_t zeros = m->depth * (uint32_t)m->weight_zero;
    for (size_t c = 0; c < job->count; c++) {
        const uint32_t sum = (uint32_t)sums[c];
        bias[c] += centre * sum - (uint32_t)m->in_zero * (sum - zeros);
    }
}

static void pack_q8(const product *m, const panel_job *job) {
    const kernels *k = job->k;
    pack_plain(m, job);
    int32_t sums[MAX_PANEL] = {0};
    for (size_t run = 0; run < m->runs; run++)
        k->finish_panel_q8(job->panel + run * run_bytes(m, job), m->steps, width_of(job) / k->lanes,
                           m->flip, sums);
    adjust_biases(m, job, sums, k->centre);
}

static void pack_pairs(const product *m, const panel_job *job) {
    nnport_pack_header(m, job);
    pack_steps(m, job);
    adjust_biases(m, job, (const int32_t *)(job->header + header_row_at(m, SUM_ROW)), 0);
}

static void pack_thin(const product *m, const panel_job *job) {
    const size_t size = m->format->element_size, length = run_length(m);
    const size_t vector = job->k->lanes * 4 / size, padded = round_up(length, vector);
    nnport_pack_header(m, job);
    memset(job->panel, 0, m->runs * padded * job->count * size);
    int32_t sums[THIN_COLUMNS] = {0};
    for (size_t c = 0; c < job->count; c++) {
        const char *from =
            job->weights + m->stored.offset + (ptrdiff_t)(job->first + c) * m->stored.column_stride;
        for (size_t row = 0; row < m->depth; row++, from += m->stored.row_stride) {
            const size_t at = row / length * padded + row % length;
            char *to = job->panel + ((at / vector * job->count + c) * vector + at % vector) * size;
            if (size == sizeof(float)) {
                memcpy(to, from, sizeof(float));
                continue;
            }
            *to = (char)((uint8_t)*from ^ m->flip);
            sums[c] = (int32_t)((uint32_t)sums[c] + (uint32_t)(int8_t)*to);
        }
    }
    if (size == 1) adjust_biases(m, job, sums, job->k->centre);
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
#define FLOATS(n) .element_size = 4, .bits = (n), .source_size = (n) / 8, .header_rows = 1
#define IN_BLOCKS(n)                                                                          \
    .for_integers = true, .element_size = 4, .bits = (n), .source_size = 1, .header_rows = 4, \
    .pack = pack_blocks
#define QUANTISED(n, rows) \
    .for_integers = true, .element_size = 1, .bits = (n), .source_size = 1, .header_rows = (rows)

const product_format nnport_formats[FORMAT_COUNT] = {
    [FORMAT_F32] = {"gemm", "conv", FORMAT_F32, FORMAT_F32, FLOATS(32), .pack = pack_plain,
                    .most_rows = ANY_ROWS},
    [FORMAT_SPARSE_F32] = {"sparse gemm", NULL, FORMAT_SPARSE_F32, FORMAT_SPARSE_F32,
                           .element_size = 4, .bits = 32, .source_size = 4, .header_rows = 2,
                           .pack = pack_sparse, .most_rows = ANY_ROWS},
    [FORMAT_F16] = {"f16 gemm", "f16 conv", FORMAT_F16, FORMAT_F16, FLOATS(16), .pack = pack_f16,
                    .most_rows = 32, .wider = FORMAT_F32},
    [FORMAT_HALVES] = {"half gemm", "half conv", FORMAT_HALVES, FORMAT_F16, FLOATS(16),
                       .pack = pack_f16, .most_rows = ANY_ROWS},
    [FORMAT_ROUNDED_HALVES] = {"half gemm", "half conv", FORMAT_ROUNDED_HALVES,
                               FORMAT_ROUNDED_HALVES, .element_size = 4, .bits = 16,
                               .source_size = 4, .header_rows = 1, .pack = pack_rounded,
                               .most_rows = ANY_ROWS},
    [FORMAT_BYTES] = {"8-bit gemm", "8-bit conv", FORMAT_BYTES, FORMAT_BYTES, IN_BLOCKS(8),
                      .most_rows = 2, .wider = FORMAT_F32},
    [FORMAT_NIBBLES] = {"4-bit gemm", "4-bit conv", FORMAT_NIBBLES, FORMAT_NIBBLES, IN_BLOCKS(4),
                        .most_rows = 2, .wider = FORMAT_F32},
    [FORMAT_DYNAMIC_BYTES] = {"dynamic 8-bit gemm", "dynamic 8-bit conv", FORMAT_DYNAMIC_BYTES,
                              FORMAT_BYTES, IN_BLOCKS(8), .most_rows = ANY_ROWS},
    [FORMAT_DYNAMIC_NIBBLES] = {"dynamic 4-bit gemm", "dynamic 4-bit conv", FORMAT_DYNAMIC_NIBBLES,
                                FORMAT_NIBBLES, IN_BLOCKS(4), .most_rows = ANY_ROWS},
    [FORMAT_Q8] = {"gemm", "conv", FORMAT_Q8, FORMAT_Q8, QUANTISED(8, 2), .pack = pack_q8,
                   .most_rows = ANY_ROWS},
    [FORMAT_Q4] = {"quantised 4-bit gemm", NULL, FORMAT_Q4, FORMAT_Q4, QUANTISED(4, 2),
                   .pack = pack_q4, .wider = FORMAT_Q8},
    [FORMAT_Q8_PAIRS] = {"paired gemm", "paired conv", FORMAT_Q8_PAIRS, FORMAT_Q8_PAIRS,
                         QUANTISED(8, 4), .pack = pack_pairs, .most_rows = ANY_ROWS},
    [FORMAT_THIN_F32] = {"thin gemm", "thin conv", FORMAT_THIN_F32, FORMAT_THIN_F32, FLOATS(32),
                         .pack = pack_thin, .most_rows = ANY_ROWS},
    [FORMAT_THIN_Q8] = {"thin gemm", "thin conv", FORMAT_THIN_Q8, FORMAT_THIN_Q8, QUANTISED(8, 2),
                        .pack = pack_thin, .most_rows = ANY_ROWS},
};
