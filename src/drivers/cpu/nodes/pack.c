#include "drivers/cpu/nodes/pack.h"

void nnport_add_packing(program *p, node *n, const node_kind *kind, size_t bytes) {
    node *pack = nnport_new_node(p, kind, n->in[IN_WEIGHTS], bytes);
    for (int i = IN_BIAS; i <= IN_ZERO_POINTS; i++) {
        pack->in[i] = n->in[i];
        n->in[i] = NULL;
    }
    pack->packing = (packing){n->product, n->window.y.kernel, n->window.x.kernel};
    pack->packing.product.format = &nnport_formats[n->product.format->layout];
    pack->sources[0] = n->sources[0];
    n->in[IN_WEIGHTS] = pack->out;
    if (nnport_reads_only_constants(pack)) {
        nnport_make_recipe(pack);
        return;
    }
    kind->plan(p, pack);
    nnport_insert_before(p, n, pack);
}

void nnport_plan_packing(program *p, node *n) {
    (void)p;
    const product *m = &n->packing.product;
    n->kernel = "pack";
    n->units = m->groups * panels_in_group(m);
    n->scratch = pack_scratch_bytes(m);
    n->cycles = n->out->bytes / 8;
}

panel_job nnport_panel_job(const node *n, const worker *w, size_t unit) {
    const product *m = &n->packing.product;
    const size_t g = unit / panels_in_group(m), column = unit % panels_in_group(m) * m->panel;
    char *packed = address_of(w, n->out) + g * group_bytes(m);
    return (panel_job){.k = n->k,
                       .weights = address_of(w, n->in[IN_DATA]),
                       .bias = optional_input(n, w, IN_BIAS),
                       .scales = optional_input(n, w, IN_SCALES),
                       .zero_points = optional_input(n, w, IN_ZERO_POINTS),
                       .first = g * m->columns + column,
                       .count = MIN(m->panel, m->columns - column),
                       .header = packed + column * 4,
                       .panel = packed + header_bytes(m) + column * m->column_bytes,
                       .scratch = w->scratch};
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const product *m = &n->packing.product;
    for (size_t unit = begin; unit < end; unit++) {
        const panel_job job = nnport_panel_job(n, w, unit);
        m->format->pack(m, &job);
    }
}

const node_kind nnport_pack_panels_kind = {nnport_plan_packing, run, .packs = true};
