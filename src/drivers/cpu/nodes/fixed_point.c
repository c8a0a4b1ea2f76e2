#include "drivers/cpu/nodes/fixed_point.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

fixed_ratio nnport_fixed_ratio(float ratio) {
    int exponent;
    const float fraction = frexpf(fminf(ratio, FLT_MAX), &exponent);
    if (exponent < -31) return (fixed_ratio){0};
    return (fixed_ratio){MIN(MAX(exponent, 0), 30), (int32_t)ldexpf(fraction, 31),
                         MAX(-exponent, 0)};
}

bool nnport_fixed_matrix_fits(const fixed_matrix *m, const int32_t *bias) {
    if (fixed_depth(m) > MAX_FIXED_LENGTH) return false;
    const int64_t room = INT32_MAX - UINT16_MAX - (int64_t)fixed_depth(m) * UINT8_MAX * 128;
    for (size_t c = 0; bias && c < m->columns; c++)
        if (llabs(bias[c]) > room) return false;
    return true;
}

/* ---- A unit of packing is one block of columns. ---- */

static void plan_pack(program *p, node *n) {
    (void)p;
    const fixed_matrix *m = n->parameters;
    n->kernel = "fixed pack";
    n->units = div_up(m->columns, FIXED_BLOCK);
    n->cycles = 2 * n->out->bytes;
}

/* Returns the sum of the weights. */
static uint32_t pack_column(const node *n, const worker *w, size_t column, fixed_block *b) {
    const fixed_matrix *m = n->parameters;
    uint32_t sum = 0;
    for (size_t part = 0, k = 0; part < 2 && m->depths[part]; part++) {
        const size_t depth = m->depths[part];
        const uint8_t *from =
            (uint8_t *)address_of(w, n->in[IN_FIRST_PART + part]) + column * depth;
        const uint8_t *end = from + depth;
        for (const uint32_t flips = m->flips[part] * 0x01010101u; k % 4 == 0 && end - from >= 4;
             from += 4, k += 4) {
            uint32_t step;
            memcpy(&step, from, sizeof step);
            step ^= flips;
            memcpy(b->steps[k / 4][column % FIXED_BLOCK], &step, sizeof step);
            sum += ((step & 0x00ff00ff) + (step >> 8 & 0x00ff00ff)) * 0x00010001 >> 16;
        }
        for (; from < end; from++, k++) {
            const uint8_t weight = (uint8_t)(*from ^ m->flips[part]);
            b->steps[k / 4][column % FIXED_BLOCK][k % 4] = weight;
            sum += weight;
        }
    }
    return sum;
}

static void run_pack(const node *n, worker *w, size_t begin, size_t end) {
    const fixed_matrix *m = n->parameters;
    const size_t bytes = fixed_block_bytes(fixed_depth(m));
    const uint32_t *bias =
        n->in[IN_FIXED_BIAS] ? (uint32_t *)address_of(w, n->in[IN_FIXED_BIAS]) : NULL;
    for (size_t unit = begin; unit < end; unit++) {
        const size_t first = unit * FIXED_BLOCK;
        fixed_block *b = memset(address_of(w, n->out) + unit * bytes, m->weight_zero, bytes);
        memset(b->bias, 0, sizeof b->bias);
        b->ratio = nnport_fixed_ratio(m->ratio);
        for (size_t c = first; c < MIN(first + FIXED_BLOCK, m->columns); c++) {
            const uint32_t sum =
                pack_column(n, w, c, b) - (uint32_t)(fixed_depth(m) * m->weight_zero);
            b->bias[c - first] =
                (int32_t)((bias ? bias[c] : 0) + (uint32_t)(128 - m->in_zero) * sum);
        }
    }
}

static void plan_join(program *p, node *n) {
    (void)p;
    n->kernel = "fixed join";
    n->units = n->out->bytes / n->in[0]->bytes;
}

static void run_join(const node *n, worker *w, size_t begin, size_t end) {
    const size_t bytes = n->in[0]->bytes;
    for (size_t i = begin; i < end; i++)
        memcpy(address_of(w, n->out) + i * bytes, address_of(w, n->in[i]), bytes);
}

static char *row_at(const worker *w, const value *v, row_places places, size_t row) {
    return address_of(w, v) + places.offset + row * places.pitch;
}

/* ---- A unit of a product is one block of columns, for a few rows. ---- */

static size_t rows_at_once(const fixed_step *s) {
    return MIN(MAX(l1_bytes() / 4 / fixed_row_bytes(s->product.depth), 8), s->rows);
}

static void plan_product(program *p, node *n) {
    (void)p;
    const fixed_step *s = n->fixed;
    const size_t blocks = div_up(s->product.columns, FIXED_BLOCK);
    n->kernel = "fixed product";
    n->units = div_up(s->rows, rows_at_once(s)) * blocks;
    n->scratch = rows_at_once(s) * fixed_row_bytes(s->product.depth);
    n->multiplies = (uint64_t)s->rows * s->product.depth * s->product.columns;
    n->cycles =
        (uint64_t)s->rows * blocks * (s->product.depth + 16) * FIXED_BLOCK / (n->k->lanes * 3);
}

static void run_product(const node *n, worker *w, size_t begin, size_t end) {
    const fixed_step *s = n->fixed;
    const size_t across = div_up(s->product.columns, FIXED_BLOCK), at_once = rows_at_once(s);
    fixed_product_job job = s->product;
    job.x_pitch = s->first.pitch;
    job.addend_pitch = s->second.pitch;
    job.y_pitch = s->out.pitch;
    job.scratch = w->scratch;
    while (begin < end) {
        const size_t top = begin / across * at_once, first = begin % across,
                     count = MIN(across - first, end - begin);
        const size_t column = first * FIXED_BLOCK;
        job.rows = MIN(at_once, s->rows - top);
        job.columns = MIN(count * FIXED_BLOCK, s->product.columns - column);
        job.blocks = address_of(w, n->in[IN_FIXED_WEIGHTS]) + first * fixed_block_bytes(job.depth);
        job.x = row_at(w, n->in[IN_DATA], s->first, top);
        if (n->in[IN_SECOND])
            job.addend = row_at(w, n->in[IN_SECOND], s->second, top) + column * sizeof(int16_t);
        job.y = row_at(w, n->out, s->out, top) + column * (job.narrows ? 1 : sizeof(int16_t));
        n->k->fixed_product(&job);
        begin += count;
    }
}

/* ---- A unit of the others is one batch. ---- */

static void plan_cell(program *p, node *n) {
    (void)p;
    const size_t units = round_up(n->fixed->cell->units, FIXED_BLOCK);
    n->kernel = "fixed cell";
    n->units = n->fixed->rows;
    n->scratch = (GATES + 1) * units * sizeof(int16_t);
    n->cycles = n->units * units * 80 / n->k->lanes;
}

static void run_cell(const node *n, worker *w, size_t begin, size_t end) {
    const fixed_step *s = n->fixed;
    for (size_t row = begin; row < end; row++)
        n->k->fixed_cell(
            &(fixed_cell_job){.cell = s->cell,
                              .sums = (const int16_t *)row_at(w, n->in[IN_DATA], s->first, row),
                              .old_c = (const int16_t *)row_at(w, n->in[IN_SECOND], s->second, row),
                              .c = (int16_t *)row_at(w, n->out, s->state, row),
                              .hidden = (uint8_t *)row_at(w, n->out, s->out, row),
                              .scratch = (int16_t *)w->scratch});
}

static void plan_filter(program *p, node *n) {
    (void)p;
    const fixed_filter_job *job = &n->fixed->filter.job;
    n->kernel = "fixed filter";
    n->units = n->fixed->rows;
    n->cycles = n->units * job->units * (job->length / n->k->lanes + 4);
}

static void run_filter(const node *n, worker *w, size_t begin, size_t end) {
    const fixed_step *s = n->fixed;
    fixed_filter_job job = s->filter.job;
    const size_t slots = s->filter.slots, count = job.units * job.length;
    job.weights = (const int16_t *)address_of(w, n->in[IN_FIXED_WEIGHTS]);
    if (n->in[IN_FILTER_BIAS]) job.bias = (const int32_t *)address_of(w, n->in[IN_FILTER_BIAS]);
    for (size_t row = begin; row < end; row++) {
        const int16_t *features = (const int16_t *)row_at(w, n->in[IN_DATA], s->first, row);
        int16_t *memory = (int16_t *)row_at(w, n->out, s->state, row);
        memcpy(memory, row_at(w, n->in[IN_SECOND], s->second, row) + sizeof *memory,
               (count - 1) * sizeof *memory);
        for (size_t newest = slots - 1; newest < count; newest += slots)
            memory[newest] = *features++;
        job.memory = memory;
        job.y = (uint8_t *)row_at(w, n->out, s->out, row);
        n->k->fixed_filter(&job);
    }
}

const node_kind nnport_fixed_pack_kind = {plan_pack, run_pack,
                                          .parameter_size = sizeof(fixed_matrix), .packs = true};
const node_kind nnport_fixed_join_kind = {plan_join, run_join,
                                          .parameter_size = sizeof(fixed_matrix), .packs = true};
const node_kind nnport_fixed_product_kind = {plan_product, run_product, .small = true};
const node_kind nnport_fixed_cell_kind = {plan_cell, run_cell, .small = true};
const node_kind nnport_fixed_filter_kind = {plan_filter, run_filter, .small = true};
