/* Puts weights into the order in which kernels read them. Packing is a node like any other: it runs while compiling
 * if the weights are constant, and in every run if they are not. */
#include <string.h>

#include "drivers/cpu/layers/packed.h"

void nnport_plan_panels(const kernels *k, window *w, uint32_t tap_count) {
    w->columns = w->out_channels / w->groups;
    w->padded_columns = round_up(w->columns, k->lanes);
    const size_t vecs = w->padded_columns / k->lanes;
    size_t panel_vecs = div_up(vecs, div_up(vecs, k->panel_vecs[w->quantised]));
    /* Three vectors multiply as fast as four, so they serve where they give two threads equal shares. */
    if (panel_vecs == 4 && !w->quantised && vecs % 6 == 0 && vecs % 8) panel_vecs = 3;
    w->panel = panel_vecs * k->lanes;
    w->tap_count = tap_count;
    w->depth = div_up(run_length(w) * weight_size(w), 4);
}

/* Weights that were signed to begin with need not be made unsigned first. */
value *nnport_stored_weights(const node *n, uint8_t *flip) {
    const node *recipe = n->in[IN_WEIGHTS]->recipe;
    const bool flipped =
        weight_size(&n->window) == 1 && recipe && recipe->layer == &nnport_map_layer && recipe->map.kind == MAP_FLIP;
    *flip = flipped ? 0 : 0x80;
    return flipped ? recipe->in[IN_DATA] : n->in[IN_WEIGHTS];
}

void nnport_plan_packing(program *p, node *n, pack_layout layout) {
    const window *w = &n->window;
    size_t bytes;
    if (layout == PACK_DEPTHWISE) {
        const depthwise_filter filter = nnport_depthwise_filter(n->k, w);
        bytes =
            div_up(w->channels * element_size(w), n->k->lanes * 4) * depthwise_block_bytes(n->k, &filter, w->quantised);
    } else if (layout == PACK_WINOGRAD) {
        bytes = gains_at(w) + gains_bytes(w);
    } else {
        bytes = w->groups * group_bytes(w);
    }
    uint8_t flip;
    node *pack = nnport_new_node(p, &nnport_pack_layer, nnport_stored_weights(n, &flip), bytes);
    pack->in[IN_BIAS] = n->in[IN_BIAS];
    pack->packing = (packing){w, layout, flip};
    pack->sources[0] = n->sources[0];
    pack->layer->plan(p, pack);
    nnport_insert_before(p, n, pack);
    n->in[IN_WEIGHTS] = pack->out;
    n->in[IN_BIAS] = NULL;
}

/* Any strides and any length of run, an element at a time. */
static void gather_panel(const window *w, const char *columns, size_t count, char *panel, size_t pitch) {
    const size_t length = run_length(w);
    const bool bytes = weight_size(w) == 1;
    const ptrdiff_t column_stride = w->weights.column_stride;
    for (size_t t = 0; t < w->tap_count; t++)
        for (size_t i = 0; i < length; i++) {
            const char *from = columns + (ptrdiff_t)(t * length + i) * w->weights.row_stride;
            char *to = panel + t * w->depth * pitch + (bytes ? i / 4 * pitch + i % 4 : i * pitch);
            if (bytes)
                for (size_t c = 0; c < count; c++) to[4 * c] = from[(ptrdiff_t)c * column_stride];
            else
                for (size_t c = 0; c < count; c++) memcpy(to + 4 * c, from + (ptrdiff_t)c * column_stride, 4);
        }
}

void nnport_pack_panel(const kernels *k, const window *w, const char *weights, uint8_t flip, size_t first, size_t count,
                       char *panel, int32_t *bias) {
    const matrix *m = &w->weights;
    const size_t width = round_up(count, k->lanes), pitch = width * 4, steps = (size_t)w->tap_count * w->depth;
    const size_t length = run_length(w);
    const bool bytes = weight_size(w) == 1, whole_lanes = length * weight_size(w) % 4 == 0;
    const char *columns = weights + m->offset + (ptrdiff_t)first * m->column_stride;
    if (width > count || !whole_lanes) memset(panel, bytes ? flip : 0, steps * pitch);
    if (whole_lanes && m->row_stride == (ptrdiff_t)weight_size(w))
        k->transpose(columns, m->column_stride, panel, (ptrdiff_t)pitch, count, steps);
    else if (!bytes && m->column_stride == sizeof(float))
        k->copy_rows(&(block){{panel, (char *)columns}, {0}, {(ptrdiff_t)pitch, m->row_stride}, count * 4, steps});
    else
        gather_panel(w, columns, count, panel, pitch);
    if (w->hybrid && flip) k->map[MAP_FLIP](&w->after, panel, panel, steps * pitch, 1, steps * pitch);
    if (!w->quantised) return;

    /* The sum of (a - a0)(w - w0) is that of a w, less w0 times that of a, which the kernel's caller supplies, less
     * a0 times that of (w - w0), which goes into the bias. So does what a kernel that centres a leaves out. */
    int32_t sums[MAX_PANEL] = {0};
    for (size_t t = 0; t < w->tap_count; t++)
        k->finish_panel_q8(panel + t * w->depth * pitch, w->depth, width / k->lanes, flip, sums);
    const uint32_t zeros = (uint32_t)(length * w->tap_count) * (uint32_t)w->weight_zero;
    for (size_t c = 0; c < count; c++)
        bias[c] = (int32_t)((uint32_t)bias[c] - (uint32_t)w->in_zero * ((uint32_t)sums[c] - zeros) +
                            k->centre * (uint32_t)sums[c]);
}

static size_t panels_in_group(const window *w) { return div_up(w->columns, w->panel); }

static void plan(program *p, node *n) {
    (void)p;
    const window *w = n->packing.window;
    n->kernel = "pack";
    n->units = n->packing.layout == PACK_DEPTHWISE ? 1 : w->groups * panels_in_group(w);
    n->scratch = n->packing.layout == PACK_WINOGRAD ? w->panel * column_bytes(w) : 0;
    n->cycles = n->out->bytes / 8;
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = n->packing.window;
    const kernels *k = n->k;
    const char *weights = address_of(wk, n->in[IN_DATA]);
    const int32_t *bias = (const int32_t *)address_of(wk, n->in[IN_BIAS]);
    if (n->packing.layout == PACK_DEPTHWISE) {
        depthwise_filter filter = nnport_depthwise_filter(k, w);
        filter.weights = weights, filter.bias = bias, filter.flip = n->packing.flip;
        (w->quantised ? k->pack_depthwise_q8 : k->pack_depthwise_f32)(&filter, address_of(wk, n->out));
        return;
    }
    if (n->packing.layout == PACK_WINOGRAD && !w->quantised && !begin)
        nnport_sum_gains(w, weights, (float *)(address_of(wk, n->out) + gains_at(w)));
    for (size_t unit = begin; unit < end; unit++) {
        const size_t g = unit / panels_in_group(w), c = unit % panels_in_group(w) * w->panel;
        const size_t first = g * w->columns + c, count = MIN(w->panel, w->columns - c),
                     width = round_up(count, k->lanes);
        char *packed = address_of(wk, n->out) + g * group_bytes(w), *panels = packed + header_bytes(w);
        int32_t *header = (int32_t *)packed + c;
        memcpy(memset(header, 0, width * 4), bias + first, count * 4);
        if (weight_size(w) == 1) memcpy(memset(header + w->padded_columns, 0, width * 4), w->scales + first, count * 4);
        if (n->packing.layout != PACK_WINOGRAD) {
            nnport_pack_panel(k, w, weights, n->packing.flip, first, count, panels + c * column_bytes(w), header);
            continue;
        }
        nnport_pack_winograd_panel(k, w, weights, n->packing.flip, first, count, panels + c * winograd_column_bytes(w),
                                   wk->scratch);
        char *plain = packed + plain_panels_at(w) + c * plain_column_bytes(w);
        for (size_t tap = 0, bytes = width * w->depth * sizeof(float); tap < 9 && !w->quantised; tap++)
            if (!is_corner(tap)) plain = mempcpy(plain, wk->scratch + tap * bytes, bytes);
    }
}

const layer nnport_pack_layer = {plan, run};
