/* Programs hold bytes unsigned, so signed ones are flipped on the way in and out. A copy does that
 * for nothing, and two flips cancel. */
#include "drivers/cpu/passes/passes.h"

enum { SIGN = 0x80 };

static bool is_flip(const node *n) {
    return n && n->kind == &nnport_map_kind && n->map.kind == MAP_FLIP;
}

static bool copies_bytes(const node *n) {
    return n->kind == &nnport_copy_kind && n->loops->size[0] == 1;
}

/* A copy may read what was flipped, if that lives as long anyway. */
static void flip_on_reading(node *copy) {
    const node *flip = copy->in[IN_DATA]->producer;
    if (!copies_bytes(copy) || !is_flip(flip) ||
        (flip->in[IN_DATA]->place == IN_ARENA && flip->out->uses > 1))
        return;
    copy->in[IN_DATA] = flip->in[IN_DATA];
    copy->flip ^= SIGN;
}

void nnport_flip_while_copying(program *p) {
    for (node *n = p->first; n; n = n->next)
        if (n->out->place != IN_OUTPUT) flip_on_reading(n);
    nnport_prune(p);

    /* A value's note is the flip that alone reads it, if only copies write it. */
    for (node *n = p->first; n; n = n->next) {
        value *from = n->in[IN_DATA];
        if (is_flip(n) && from->place == IN_ARENA && from->uses == 1) from->note = n;
    }
    for (const node *n = p->first; n; n = n->next)
        if (!copies_bytes(n)) n->out->note = NULL;
    for (node *n = p->first; n; n = n->next) {
        const node *flip = n->out->note;
        if (!flip) continue;
        n->flip ^= SIGN;
        flip->out->same_as = n->out;
    }
    nnport_prune(p);

    /* An output that is a whole value is left, as its copy is likely to go. */
    for (node *n = p->first; n; n = n->next)
        if (n->out->place == IN_OUTPUT && !visits_in_order(n->loops, 1, n->in[IN_DATA]->bytes))
            flip_on_reading(n);
}
