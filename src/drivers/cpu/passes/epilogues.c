/* Fusion into a node's last stage. Every intermediate rounding and clamp is kept, so fused
 * equals unfused. */
#include "drivers/cpu/passes/passes.h"

/* `producer` takes over the place and the result of `n`. */
static void absorb(program *p, node *producer, node *n) {
    nnport_unlink(p, producer);
    nnport_insert_before(p, n, producer);
    nnport_unlink(p, n);
    nnport_add_sources(p, producer, n);
    producer->out = n->out;
    producer->out->producer = producer;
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
    map *after = has_window ? &producer->epilogue.after : NULL;
    if (after && after->kind && after->kind != MAP_PRELU) return;
    limits *l = after && after->kind                  ? &after->limits
                : has_window                          ? &producer->epilogue.limits
                : producer->kind == &nnport_pair_kind ? &producer->pair.limits
                                                      : NULL;
    if (n->map.kind == MAP_CLAMP && l && is_unlimited(*l))
        *l = n->map.limits;
    else if (after && !after->kind)
        *after = n->map;
    else
        return;
    absorb(p, producer, n);
}

static void fuse_prelu(program *p, node *n) {
    node *producer = sole_producer(n->in[0]);
    if (!producer || !producer->kind->run_rows || producer->epilogue.after.kind) return;
    const size_t channels = producer->window.out_channels;
    if (n->in[1]->place != IN_CONSTANT || !visits_in_order(n->loops, 1, n->in[0]->bytes) ||
        !goes_by_channel(n->loops, 1, channels))
        return;
    const float *given = nnport_constant_value(p, n->in[1]);
    float *slopes = NEW(p, float, channels);
    for (size_t c = 0; c < channels; c++) slopes[c] = given[n->loops->loop[0].stride[2] ? c : 0];
    producer->epilogue.after = (map){MAP_PRELU, .limits = n->pair.limits, .slopes = slopes};
    absorb(p, producer, n);
}

void nnport_fuse_epilogues(program *p) {
    for (node *n = p->first; n; n = n->next) {
        if (n->kind == &nnport_pair_kind && n->pair.kind == PAIR_PRELU)
            fuse_prelu(p, n);
        else if (n->kind == &nnport_pair_kind)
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
