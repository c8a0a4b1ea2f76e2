/* Puts weights into the order in which kernels read them. Packing is a node like any other: it runs
 * while compiling if the weights are constant, and in every run if they are not. */
#include <string.h>

#include "drivers/cpu/nodes/packed.h"

void nnport_plan_panels(const kernels *k, window *w, uint32_t tap_count) {
    w->columns = w->out_channels / w->groups;
    w->padded_columns = round_up(w->columns, k->lanes);
    const size_t vecs = w->padded_columns / k->lanes;
    size_t panel_vecs = div_up(vecs, div_up(vecs, k->panel_vecs[w->quantised]));
    /* Three vectors multiply as fast as four, so they serve where they give two threads
     * equal shares. */
    if (panel_vecs == 4 && !w->quantised && vecs % 6 == 0 && vecs % 8) panel_vecs = 3;
    w->panel = panel_vecs * k->lanes;
    w->tap_count = tap_count;
    w->depth = steps_for(w->format, run_length(w));
    if (w->format->has_blocks)
        w->depth += run_length(w) / w->blocks.depth * (1 + w->blocks.has_zero_points);
}

void nnport_plan_packing(program *p, node *n, pack_layout layout) {
    const window *w = &n->window;
    size_t bytes;
    if (layout == PACK_DEPTHWISE) {
        const depthwise_filter filter = nnport_depthwise_filter(n->k, w);
        bytes = div_up(w->channels * element_size(w), n->k->lanes * 4) *
                depthwise_block_bytes(n->k, &filter, w->quantised);
    } else if (layout == PACK_WINOGRAD) {
        bytes = gains_at(w) + gains_bytes(w);
    } else {
        bytes = w->groups * group_bytes(w);
    }
    node *pack = nnport_new_node(p, &nnport_pack_kind, n->in[IN_WEIGHTS], bytes);
    for (int i = IN_BIAS; i <= IN_ZERO_POINTS; i++) {
        pack->in[i] = n->in[i];
        n->in[i] = NULL;
    }
    pack->packing = (packing){w, layout};
    pack->sources[0] = n->sources[0];
    n->in[IN_WEIGHTS] = pack->out;
    if (nnport_reads_only_constants(pack)) {
        nnport_make_recipe(pack);
        return;
    }
    pack->kind->plan(p, pack);
    nnport_insert_before(p, n, pack);
}

/* Any strides and any length of run, an element at a time. */
static inline __attribute__((always_inline)) void gather_run(const matrix *m, const char *run,
                                                             size_t length, size_t count,
                                                             char *steps, size_t pitch,
                                                             const size_t size) {
    for (size_t i = 0; i < length; i++) {
        const char *from = run + (ptrdiff_t)i * m->row_stride;
        char *to = steps + i * size / 4 * pitch + i * size % 4;
        for (size_t c = 0; c < count; c++)
            memcpy(to + 4 * c, from + (ptrdiff_t)c * m->column_stride, size);
    }
}

/* Lays `length` stored elements of each of `count` columns out as steps. The padding gets what
 * `flip` turns into 0. */
static void lay_out(const kernels *k, const window *w, const char *run, size_t length, size_t count,
                    char *steps) {
    const matrix *m = &w->weights;
    const size_t size = w->format->source_size, width = round_up(count, k->lanes),
                 pitch = width * 4;
    const size_t step_count = div_up(length * size, 4);
    const bool whole_lanes = length * size % 4 == 0;
    if (width > count || !whole_lanes) memset(steps, w->flip, step_count * pitch);
    if (whole_lanes && m->row_stride == (ptrdiff_t)size)
        k->transpose(run, m->column_stride, steps, (ptrdiff_t)pitch, count, step_count);
    else if (size == 4 && m->column_stride == 4)
        k->copy_rows(&(block){
            {steps, (char *)run}, {0}, {(ptrdiff_t)pitch, m->row_stride}, count * 4, step_count});
    else if (size == 4)
        gather_run(m, run, length, count, steps, pitch, 4);
    else if (size == 2)
        gather_run(m, run, length, count, steps, pitch, 2);
    else
        gather_run(m, run, length, count, steps, pitch, 1);
}

static void flip_bytes(char *bytes, size_t count, uint8_t flip) {
    for (size_t at = 0; at < count && flip; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word ^= flip * UINT64_C(0x0101010101010101);
        memcpy(bytes + at, &word, sizeof word);
    }
}

void nnport_pack_block_panel(const kernels *k, const window *w, const char *weights,
                             const float *scales, const float *zero_points, size_t first,
                             size_t count, char *panel) {
    const matrix *m = &w->weights;
    const size_t width = round_up(count, k->lanes), pitch = width * 4;
    const size_t blocks = run_length(w) / w->blocks.depth,
                 length = (size_t)w->blocks.depth * w->format->bits / 8;
    const size_t block_bytes = steps_for(w->format, w->blocks.depth) * pitch;
    const float *const numbers[] = {scales, zero_points};
    size_t starts[MAX_PANEL];
    for (size_t c = 0; c < count; c++) starts[c] = (first + c) / w->blocks.rows * blocks;
    weights += m->offset + (ptrdiff_t)first * m->column_stride;
    for (size_t b = 0; b < blocks; b++, panel += block_bytes) {
        for (size_t i = 0; i < COUNT_OF(numbers) && numbers[i]; i++, panel += pitch)
            for (size_t c = 0; c < width; c++)
                ((float *)panel)[c] = c < count ? numbers[i][starts[c] + b] : 0;
        lay_out(k, w, weights + (ptrdiff_t)(b * length) * m->row_stride, length, count, panel);
        flip_bytes(panel, block_bytes, w->flip);
    }
}

void nnport_pack_panel(const kernels *k, const window *w, const char *weights, size_t first,
                       size_t count, char *panel, int32_t *bias) {
    const matrix *m = &w->weights;
    const size_t width = round_up(count, k->lanes), run_bytes = width * 4 * w->depth,
                 length = run_length(w);
    weights += m->offset + (ptrdiff_t)first * m->column_stride;
    for (size_t t = 0; t < w->tap_count; t++)
        lay_out(k, w, weights + (ptrdiff_t)(t * length) * m->row_stride, length, count,
                panel + t * run_bytes);
    if (w->format->code == FORMAT_F16)
        k->finish_panel_f16(panel, (size_t)w->tap_count * w->depth, width / k->lanes);
    if (!w->quantised) {
        flip_bytes(panel, w->tap_count * run_bytes, w->flip);
        return;
    }

    /* The sum of (a - a0)(w - w0) is that of a w, less w0 times that of a, which the kernel's
     * caller supplies, less a0 times that of (w - w0), which goes into the bias. So does what a
     * kernel that centres a leaves out. */
    int32_t sums[MAX_PANEL] = {0};
    for (size_t t = 0; t < w->tap_count; t++)
        k->finish_panel_q8(panel + t * run_bytes, w->depth, width / k->lanes, w->flip, sums);
    const uint32_t zeros = (uint32_t)(length * w->tap_count) * (uint32_t)w->weight_zero;
    for (size_t c = 0; c < count; c++)
        bias[c] = (int32_t)((uint32_t)bias[c] - (uint32_t)w->in_zero * ((uint32_t)sums[c] - zeros) +
                            k->centre * (uint32_t)sums[c]);
}

/* What a unit of a packing node works on. */
typedef struct {
    const kernels *k;
    const window *w;
    const char *weights;
    char *packed;    /* the group */
    size_t first;    /* the panel's first column among all, */
    size_t in_group; /* and within the group */
    size_t count;
    char *scratch;
} panel_job;

static void pack_q4(const panel_job *j, char *panel, int32_t *bias) {
    window bytes = *j->w;
    bytes.format = &nnport_formats[FORMAT_Q8];
    bytes.depth *= 2;
    nnport_pack_panel(j->k, &bytes, j->weights, j->first, j->count, j->scratch, bias);
    const size_t half = round_up(j->count, j->k->lanes) * column_bytes(j->w);
    for (size_t i = 0; i < half; i++)
        panel[i] = (char)((j->scratch[i] & 0xf) | (j->scratch[half + i] & 0xf) << 4);
}

static void pack_winograd(const panel_job *j) {
    const window *w = j->w;
    char *planes = j->packed + header_bytes(w) + j->in_group * winograd_column_bytes(w);
    nnport_pack_winograd_panel(j->k, w, j->weights, j->first, j->count, planes, j->scratch);
    if (w->quantised) return;
    char *plain = j->packed + plain_panels_at(w) + j->in_group * plain_column_bytes(w);
    const size_t bytes = round_up(j->count, j->k->lanes) * w->depth * sizeof(float);
    for (size_t tap = 0; tap < 9; tap++)
        if (!is_corner(tap)) plain = mempcpy(plain, j->scratch + tap * bytes, bytes);
}

static const void *input_of(const node *n, const worker *wk, int input) {
    return n->in[input] ? address_of(wk, n->in[input]) : NULL;
}

static void pack_unit(const node *n, const worker *wk, const panel_job *j) {
    const window *w = j->w;
    const int32_t *biases = input_of(n, wk, IN_BIAS);
    const float *scales = input_of(n, wk, IN_SCALES);
    const size_t width = round_up(j->count, j->k->lanes);
    int32_t *header = (int32_t *)j->packed + j->in_group;
    memset(header, 0, width * 4);
    if (biases) memcpy(header, biases + j->first, j->count * 4);
    if (w->format->has_scales) {
        memset(header + w->padded_columns, 0, width * 4);
        memcpy(header + w->padded_columns, scales + j->first, j->count * 4);
    }
    char *panel = j->packed + header_bytes(w) + j->in_group * column_bytes(w);
    if (n->packing.layout == PACK_WINOGRAD)
        pack_winograd(j);
    else if (w->format->has_blocks)
        nnport_pack_block_panel(j->k, w, j->weights, scales, input_of(n, wk, IN_ZERO_POINTS),
                                j->first, j->count, panel);
    else if (w->format->code == FORMAT_Q4)
        pack_q4(j, panel, header);
    else
        nnport_pack_panel(j->k, w, j->weights, j->first, j->count, panel, header);
}

static size_t panels_in_group(const window *w) { return div_up(w->columns, w->panel); }

static void plan(program *p, node *n) {
    (void)p;
    const window *w = n->packing.window;
    n->kernel = "pack";
    n->units = n->packing.layout == PACK_DEPTHWISE ? 1 : w->groups * panels_in_group(w);
    if (n->packing.layout == PACK_WINOGRAD || w->format->code == FORMAT_Q4)
        n->scratch = 2 * w->panel * column_bytes(w);
    n->cycles = n->out->bytes / 8;
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = n->packing.window;
    const kernels *k = n->k;
    const char *weights = input_of(n, wk, IN_DATA);
    char *packed = address_of(wk, n->out);
    if (n->packing.layout == PACK_DEPTHWISE) {
        depthwise_filter filter = nnport_depthwise_filter(k, w);
        filter.weights = weights;
        filter.bias = input_of(n, wk, IN_BIAS);
        filter.scales = input_of(n, wk, IN_SCALES);
        (w->quantised ? k->pack_depthwise_q8 : k->pack_depthwise_f32)(&filter, packed);
        return;
    }
    if (n->packing.layout == PACK_WINOGRAD && !w->quantised && !begin)
        nnport_sum_gains(w, weights, (float *)(packed + gains_at(w)));
    for (size_t unit = begin; unit < end; unit++) {
        const size_t g = unit / panels_in_group(w), c = unit % panels_in_group(w) * w->panel;
        const size_t count = MIN(w->panel, w->columns - c);
        pack_unit(n, wk,
                  &(panel_job){k, w, weights, packed + g * group_bytes(w), g * w->columns + c, c,
                               count, wk->scratch});
    }
}

const node_kind nnport_pack_kind = {plan, run};
