/* Bilinear resizing in float. A unit is an output row: two input rows are blended, and then
 * neighbouring pixels. */
#include "drivers/cpu/nodes/nodes.h"

static void plan(program *p, node *n) {
    (void)p;
    const resize *r = &n->resize;
    n->kernel = "resize";
    n->units = (size_t)r->batches * r->out_height;
    n->scratch = (size_t)r->width * r->channels * sizeof(float) + OVERREAD;
    n->cycles = n->units * (r->width + r->out_width) * div_up(r->channels, n->k->lanes) * 3;
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const resize *r = &n->resize;
    const size_t row = (size_t)r->width * r->channels, out_row = (size_t)r->out_width * r->channels;
    float *blended = (float *)w->scratch;
    for (size_t y = begin; y < end; y++) {
        const float *x =
            (const float *)address_of(w, n->in[0]) + y / r->out_height * r->height * row;
        const blend b = r->rows[y % r->out_height];
        n->k->blend_rows(x + b.left * row, x + b.right * row, b.weight, blended, row);
        n->k->blend_pixels(blended, r->columns, r->out_width, r->channels,
                           (float *)address_of(w, n->out) + y * out_row);
    }
}

const node_kind nnport_resize_kind = {plan, run};
