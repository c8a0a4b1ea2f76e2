/* Looks up the rows of a table that is packed as a dense layer's weights, so that a language model
 * whose last layer multiplies by the table holds it once. The input is checked int64_t indices. */
#include "drivers/cpu/nodes/pack.h"

static void plan(program *p, node *n) {
    product *m = &n->product;
    nnport_plan_panels(n->k, m, 1);
    nnport_add_packing(p, n, &nnport_pack_panels_kind, group_bytes(m));
    n->kernel = "lookup";
    n->units = n->window.y.out;
    n->cycles = (uint64_t)n->units * m->depth * 4;
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const product *m = &n->product;
    const int64_t *indices = (const int64_t *)address_of(w, n->in[IN_DATA]);
    float *rows = (float *)address_of(w, n->out);
    gemm_job job = {.blocks = m->blocks.layout};
    for (size_t i = begin; i < end; i++) {
        const size_t column = (size_t)indices[i], in_panel = column % m->panel;
        select_panel(&job, m, address_of(w, n->in[IN_WEIGHTS]), column - in_panel);
        n->k->product[m->format->code].read_column(&job, in_panel, rows + i * m->depth);
    }
}

const node_kind nnport_lookup_kind = {plan, run};
