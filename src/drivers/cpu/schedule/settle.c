/* Most nodes and values only serve compiling: they are fused away, or make constants. This copies
 * the rest to lasting memory, in the order in which a run meets them. */
#include <string.h>

#include "drivers/cpu/schedule/schedule.h"

typedef struct {
    program *p;
    value *newest; /* of the copies */
} settling;

/* An original's note is its copy. */
static value *settle_value(settling *s, value *v) {
    if (!v || v->note) return v ? v->note : NULL;
    value *copy = NEW(s->p, value, 1);
    *copy = (value){.bytes = v->bytes,
                    .place = v->place,
                    .at = v->at,
                    .strip_bytes = v->strip_bytes,
                    .data = v->data,
                    .allocated = v->allocated,
                    .entry = v->entry,
                    .older = s->newest};
    return s->newest = v->note = copy;
}

static void settle_loops(program *p, node *n) {
    if (n->kind == &nnport_map_kind || n->kind == &nnport_pair_kind || n->kind == &nnport_copy_kind)
        n->loops = nnport_keep_loops(p, n->loops);
    for (int i = 0; n->kind == &nnport_formula_kind && i < n->applied.formula->input_count; i++)
        n->applied.inputs[i] = nnport_keep_loops(p, n->applied.inputs[i]);
}

static node *settle_node(settling *s, const node *original, const node *leader) {
    const size_t bytes = nnport_node_bytes(original->kind);
    node *n = memcpy(nnport_allocate(s->p, 1, bytes), original, bytes);
    n->previous = n->next = NULL;
    n->leader = leader;
    if (original->sources == &original->own_source) n->sources = &n->own_source;
    for (int i = 0; i < MAX_NODE_INPUTS; i++) n->in[i] = settle_value(s, n->in[i]);
    n->out = settle_value(s, n->out);
    settle_loops(s->p, n);
    for (uint32_t i = 0; is_group(n) && i < n->group.count; i++)
        n->group.members[i] = settle_node(s, n->group.members[i], n);
    return n;
}

void nnport_settle(program *p) {
    settling s = {p};
    for (value *v = p->newest; v; v = v->older) v->note = NULL;
    const node *original = p->first;
    p->first = p->last = NULL;
    for (; original; original = original->next)
        nnport_insert_before(p, NULL, settle_node(&s, original, NULL));
    for (value *v = p->newest; v; v = v->older)
        if (v->allocated || v->entry) settle_value(&s, v);
    p->newest = s.newest;
}
