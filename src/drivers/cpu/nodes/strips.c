/* A group of nodes that all work on the same independent strips of their data, such as the rows of
 * a layer norm or the heads of an attention. A few strips go through every member before the next
 * are touched. */
#include "base/alloc.h"
#include "drivers/cpu/nodes/nodes.h"

static uint32_t reads_among(const group *g, uint32_t first, const value *v) {
    uint32_t reads = 0;
    for (uint32_t i = first; i < g->count; i++)
        for (int j = 0; j < MAX_NODE_INPUTS; j++) reads += g->members[i]->in[j] == v;
    return reads;
}

/* A result that only members read is never whole. Its strips go to scratch, in the place of an
 * earlier result that is no longer needed if there is one. */
static void plan(program *p, node *n) {
    const group *g = &n->group;
    for (uint32_t i = 0; i < g->count; i++) n->scratch = MAX(n->scratch, g->members[i]->scratch);
    const value **tenants = TEMPORARY(p, const value *, g->count);
    for (uint32_t i = 0, count = 0; i < g->count; i++) {
        value *v = g->members[i]->out;
        if (v->place != IN_ARENA || reads_among(g, 0, v) != v->uses) continue;
        v->place = IN_STRIP;
        v->strip_bytes = v->bytes / n->units;
        uint32_t slot = 0;
        while (slot < count &&
               (tenants[slot]->strip_bytes != v->strip_bytes || reads_among(g, i, tenants[slot])))
            slot++;
        v->at = slot < count ? tenants[slot]->at : round_up(n->scratch, CACHE_LINE);
        n->scratch = MAX(n->scratch, v->at + g->at_once * v->strip_bytes + OVERREAD);
        tenants[slot] = v;
        count = MAX(count, slot + 1);
    }
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    for (size_t next; begin < end; begin = next) {
        next = MIN(begin + g->at_once, end);
        w->strip = begin;
        for (uint32_t i = 0; i < g->count; i++) {
            const size_t per_strip = g->members[i]->units / n->units;
            g->members[i]->kind->run(g->members[i], w, begin * per_strip, next * per_strip);
        }
    }
}

const node_kind nnport_strips_kind = {plan, run};
