/* The passes that keep a program in order, rather than make it faster. */
#include "drivers/cpu/passes/passes.h"

void nnport_prune(program *p) {
    for (value *v = p->newest; v; v = v->older) {
        v->uses = 0;
        v->note = NULL;
    }
    for (node *n = p->last; n; n = n->previous) {
        if (!n->out->uses && n->out->place != IN_OUTPUT && !n->kind->can_fail) {
            nnport_unlink(p, n);
            continue;
        }
        for (int i = 0; i < MAX_NODE_INPUTS; i++) {
            while (n->in[i] && n->in[i]->same_as) n->in[i] = n->in[i]->same_as;
            if (n->in[i]) n->in[i]->uses++;
        }
    }
}

void nnport_elide_output_copies(program *p) {
    for (node *n = p->first; n; n = n->next) {
        value *from = n->in[IN_DATA];
        if (n->out->place != IN_OUTPUT || from->place != IN_ARENA || from->uses > 1 || n->flip ||
            !visits_in_order(n->loops, 1, from->bytes))
            continue;
        from->place = IN_OUTPUT;
        from->at = n->out->at;
        nnport_unlink(p, n);
    }
}

static void copy_input(program *p, node *n) {
    value *v = n->in[IN_DATA];
    if (!v->note) {
        node *copy = nnport_new_node(p, &nnport_copy_kind, v, v->bytes);
        copy->loops = nnport_flat_loops(p, v->bytes, 1, 1);
        copy->sources[0] = n->sources[0];
        copy->kind->plan(p, copy);
        nnport_insert_before(p, n, copy);
        v->note = copy->out;
    }
    n->in[IN_DATA] = v->note;
}

void nnport_plan_nodes(program *p) {
    for (node *n = p->first; n; n = n->next) {
        n->kind->plan(p, n);
        if (n->overreads && (n->in[IN_DATA]->place == IN_INPUT || n->in[IN_DATA]->pool))
            copy_input(p, n);
    }
}

node *nnport_make_group(program *p, const node_kind *kind, node *first, uint32_t count) {
    node *n = nnport_new_node(p, kind, NULL, 0);
    n->group = (group){NEW(p, node *, count), count};
    n->source_count = 0;
    nnport_insert_before(p, first, n);
    for (uint32_t i = 0; i < count; i++) {
        node *member = n->group.members[i] = n->next;
        nnport_unlink(p, member);
        member->leader = n;
        nnport_add_sources(p, n, member);
        n->cycles += member->cycles;
        n->multiplies += member->multiplies;
    }
    return n;
}
