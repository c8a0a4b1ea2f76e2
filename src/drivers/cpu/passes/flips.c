/* Programs hold bytes unsigned, so signed ones are flipped on the way in and out. Many kernels can
 * do that as they read or write, and two flips cancel. */
#include "drivers/cpu/passes/passes.h"

enum { SIGN = 0x80, OUTPUT = -1 };

static bool is_flip(const node *n) {
    return n && n->kind == &nnport_map_kind && n->map.kind == MAP_FLIP;
}

/* What a node XORs an input or its output with; NULL if it cannot. */
static uint8_t *flip_of(node *n, int input) {
    if (n->kind == &nnport_copy_kind) return n->loops->size[0] == 1 ? &n->flip : NULL;
    if (n->kind == &nnport_map_kind)
        return n->map.kind == (input == OUTPUT ? MAP_QUANTISE : MAP_DEQUANTISE) ? &n->map.flip
                                                                                : NULL;
    if (n->kind == &nnport_pair_kind)
        return !n->pair.formula && n->loops->size[0] == 1 ? &n->pair.flips[input + 1] : NULL;
    if (n->kind == &nnport_fold_kind)
        return n->lanes.size == 1 ? &n->lanes.fold.job.flips[input + 1] : NULL;
    return NULL;
}

/* A node may read what was flipped, if that lives as long anyway. */
static void flip_on_reading(node *n) {
    for (int i = 0; i < MAX_NODE_INPUTS; i++) {
        const node *flip = n->in[i] ? n->in[i]->producer : NULL;
        if (!is_flip(flip) || !flip_of(n, i)) continue;
        if (flip->in[IN_DATA]->place == IN_ARENA && flip->out->uses > 1) continue;
        n->in[i] = flip->in[IN_DATA];
        *flip_of(n, i) ^= SIGN;
    }
}

/* A value's note is the flip that alone reads it, if all its writers can flip. */
static void flip_on_writing(program *p) {
    for (node *n = p->first; n; n = n->next) {
        value *from = n->in[IN_DATA];
        if (is_flip(n) && from->place == IN_ARENA && from->uses == 1) from->note = n;
    }
    for (node *n = p->first; n; n = n->next)
        if (n->out->note && !flip_of(n, OUTPUT)) n->out->note = NULL;
    for (node *n = p->first; n; n = n->next) {
        const node *flip = n->out->note;
        if (!flip) continue;
        *flip_of(n, OUTPUT) ^= SIGN;
        flip->out->same_as = n->out;
    }
}

void nnport_absorb_flips(program *p) {
    bool any = false;
    for (const node *n = p->first; n && !any; n = n->next) any = is_flip(n);
    if (!any) return;
    for (node *n = p->first; n; n = n->next)
        if (n->out->place != IN_OUTPUT) flip_on_reading(n);
    nnport_prune(p);
    flip_on_writing(p);
    nnport_prune(p);
    /* The copy of a whole value to an output is left alone, as it is likely to go. */
    for (node *n = p->first; n; n = n->next)
        if (n->out->place == IN_OUTPUT && !visits_in_order(n->loops, 1, n->in[IN_DATA]->bytes))
            flip_on_reading(n);
}
