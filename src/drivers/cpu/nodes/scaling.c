/* An image times a factor for each channel, by rows, so that it can be part of a chain. */
#include "drivers/cpu/nodes/nodes.h"

static void plan(program *p, node *n) {
    (void)p;
    n->kernel = "scale";
    nnport_plan_grid(n, 1, n->window.channels);
    n->cycles = n->out->bytes / n->k->lanes * (is_quantised(n) ? 3 : 1);
}

static void run_rows(const node *n, worker *w, const images *im, range rows, range channels) {
    const ptrdiff_t size = n->element_size;
    const int factors = 1 + n->scaling.factors, pixels = 3 - factors;
    block b = {.step = {size, size, size},
               .pitch = {(ptrdiff_t)im->out.pitch},
               .count = channels.end,
               .rows = n->window.x.size};
    b.data[factors] = address_of(w, n->in[IN_WEIGHTS]);
    b.pitch[pixels] = (ptrdiff_t)im->in.pitch;
    for (size_t row = rows.begin; row < rows.end; row++) {
        b.data[0] = image_row(&im->out, row);
        b.data[pixels] = image_row(&im->in, row);
        nnport_run_pair(n->k, n->scaling.product, b);
    }
}

const node_kind nnport_scaling_kind = {plan, nnport_run_grid, run_rows};
