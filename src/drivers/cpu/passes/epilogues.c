/* Fusion into a node's last stage. Every intermediate rounding and clamp is kept, so fused
 * equals unfused. */
#include "drivers/cpu/passes/passes.h"

static bool is_unlimited(limits l) { return l.lo == -INFINITY && l.hi == INFINITY; }

/* The node that made `v`, if only one node reads it. */
static node *sole_producer(const value *v) { return v->uses == 1 ? v->producer : NULL; }

static bool reads_in_order(const node *n) {
    return visits_in_order(n->loops, 1, n->in[0]->bytes) &&
           visits_in_order(n->loops, 2, n->in[1]->bytes);
}

/* `producer` takes over the place and the result of `n`. */
static void absorb(program *p, node *producer, node *n) {
    nnport_unlink(p, producer);
    nnport_insert_before(p, n, producer);
    nnport_unlink(p, n);
    nnport_add_sources(p, producer, n);
    producer->out = n->out;
    producer->out->producer = producer;
}

/* x times its logistic becomes one function. */
static void match_swish(program *p, node *n) {
    for (int i = 0; i < 2 && n->kind == &nnport_pair_kind && n->pair.kind == PAIR_MUL; i++) {
        const node *gate = sole_producer(n->in[i]);
        if (!gate || gate->kind != &nnport_map_kind || gate->map.kind != MAP_LOGISTIC ||
            gate->in[0] != n->in[1 - i] || !reads_in_order(n) || !is_unlimited(n->pair.limits))
            continue;
        nnport_add_sources(p, n, gate);
        n->kind = &nnport_map_kind;
        n->map = (map){.kind = MAP_SWISH};
        n->in[0] = gate->in[0];
        n->in[1] = NULL;
        n->loops = gate->loops;
    }
}

/* A product with the other operand is taken likewise, as a gate. */
static void fuse_residual(program *p, node *add) {
    const pair_kind kind = add->pair.kind;
    if ((kind != PAIR_ADD && kind != PAIR_ADD_Q8 && kind != PAIR_MUL) || !reads_in_order(add))
        return;
    for (int i = 2; i--;) {
        node *conv = sole_producer(add->in[i]);
        if (!conv || conv->kind != &nnport_conv_kind || conv->in[IN_RESIDUAL] ||
            conv->epilogue.after.kind)
            continue;
        epilogue *e = &conv->epilogue;
        if (is_quantised(conv)) {
            const quantised_sum *sum = &add->pair.sum;
            e->sum = *sum;
            e->sum.a_factor = i ? sum->b_factor : sum->a_factor;
            e->sum.b_factor = i ? sum->a_factor : sum->b_factor;
        } else {
            if (!is_unlimited(e->limits) || (kind == PAIR_MUL && !is_pointwise(&conv->window)))
                continue;
            e->gates = kind == PAIR_MUL;
            e->limits = add->pair.limits;
        }
        conv->in[IN_RESIDUAL] = add->in[1 - i];
        absorb(p, conv, add);
        return;
    }
}

static void fuse_map(program *p, node *n) {
    node *producer = sole_producer(n->in[0]);
    if (!producer || n->loops->size[0] != n->loops->size[1] || n->loops->size[0] == 2) return;
    const bool has_window = producer->kind->run_rows;
    if (has_window && producer->epilogue.after.kind) return;
    limits *l = has_window                            ? &producer->epilogue.limits
                : producer->kind == &nnport_pair_kind ? &producer->pair.limits
                                                      : NULL;
    if (n->map.kind == MAP_CLAMP && l && is_unlimited(*l))
        *l = n->map.limits;
    else if (has_window)
        producer->epilogue.after = n->map;
    else
        return;
    absorb(p, producer, n);
}

void nnport_fuse_epilogues(program *p) {
    for (node *n = p->first; n; n = n->next) match_swish(p, n);
    nnport_prune(p);
    for (node *n = p->first; n; n = n->next) {
        if (n->kind == &nnport_pair_kind)
            fuse_residual(p, n);
        else if (n->kind == &nnport_map_kind)
            fuse_map(p, n);
    }
}

void nnport_write_pieces_in_place(program *p) {
    for (node *n = p->first; n; n = n->next) {
        const loops *l = n->loops;
        node *producer = n->kind == &nnport_copy_kind && !n->flip ? sole_producer(n->in[0]) : NULL;
        if (!producer || !producer->kind->run_rows || producer->in[IN_RESIDUAL] ||
            n->out->place != IN_ARENA || n->out->producer)
            continue;
        const size_t pixel = (size_t)producer->window.out_channels * producer->element_size;
        if (!visits_in_order(l, 1, n->in[0]->bytes) ||
            l->loop[0].stride[0] != (ptrdiff_t)l->size[0] ||
            (l->depth > 1 && (l->depth > 2 || l->loop[0].length * l->size[0] != pixel)))
            continue;
        producer->epilogue.out_offset = (size_t)l->offset[0];
        producer->epilogue.out_pitch = l->depth > 1 ? (size_t)l->loop[1].stride[0] : pixel;
        producer->out = n->out;
        nnport_add_sources(p, producer, n);
        nnport_unlink(p, n);
    }
}
