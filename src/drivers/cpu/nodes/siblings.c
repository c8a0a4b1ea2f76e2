/* Dense layers that read the same rows, as one step: a transformer's queries, keys and values, or
 * its gate and what that multiplies. A unit is the same share of each member's panels, for one
 * block of rows, which a thread prepares once for all of them. */
#include "drivers/cpu/nodes/nodes.h"

static size_t row_blocks(const node *first) {
    return div_up(first->window.y.out, first->tiling.block_rows);
}

static void plan(program *p, node *n) {
    (void)p;
    const group *g = &n->group;
    const node *first = g->members[0];
    size_t shares = 0;
    for (uint32_t i = 0; i < g->count; i++) {
        node *member = g->members[i];
        shares = MAX(shares, panels_in_group(&member->product));
        nnport_plan_conv_block(member, first->tiling.block_rows);
        n->scratch = MAX(n->scratch, member->scratch);
    }
    n->units = row_blocks(first) * shares;
    n->least_units = div_up(first->least_units, MAX(g->count, 1));
}

static size_t column_of(const product *m, size_t share, size_t shares) {
    return MIN(share * panels_in_group(m) / shares * m->panel, m->columns);
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    const node *first = g->members[0];
    const size_t shares = n->units / row_blocks(first), height = first->tiling.block_rows;
    while (begin < end) {
        const size_t top = begin / shares * height, from = begin % shares;
        const size_t to = MIN(shares, from + end - begin);
        const range rows = {top, MIN(top + height, first->window.y.out)};
        for (uint32_t i = 0; i < g->count; i++) {
            const node *member = g->members[i];
            const images im = nnport_images_of(member, w);
            const range columns = {column_of(&member->product, from, shares),
                                   column_of(&member->product, to, shares)};
            if (columns.begin < columns.end) member->kind->run_rows(member, w, &im, rows, columns);
        }
        begin += to - from;
    }
}

const node_kind nnport_siblings_kind = {plan, run};
