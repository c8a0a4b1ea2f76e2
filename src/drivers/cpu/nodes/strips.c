/* A group of nodes that all work on the same independent strips of their data, such as the rows of
 * a layer norm or the heads of an attention. A few strips go through every member before the next
 * are touched. */
#include "drivers/cpu/nodes/nodes.h"

static void plan(program *p, node *n) {
    (void)p;
    for (uint32_t i = 0; i < n->group.count; i++)
        n->scratch = MAX(n->scratch, n->group.members[i]->scratch);
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    for (size_t next; begin < end; begin = next) {
        next = MIN(begin + g->at_once, end);
        for (uint32_t i = 0; i < g->count; i++) {
            const size_t per_strip = g->members[i]->units / n->units;
            g->members[i]->kind->run(g->members[i], w, begin * per_strip, next * per_strip);
        }
    }
}

const node_kind nnport_strips_kind = {plan, run};
