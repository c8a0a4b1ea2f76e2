/* Moves a stride up through the layers before a strided 1x1 layer, as at the end of each stage
 * of a ResNet. */
#include "drivers/cpu/passes/passes.h"

/* A value's note lists its readers that skip pixels. */
typedef struct sampler {
    node *node;
    struct sampler *next;
} sampler;

static bool samples_alike(const window *a, const window *b) {
    return a->y.stride == b->y.stride && a->x.stride == b->x.stride && a->y.out == b->y.out &&
           a->x.out == b->x.out;
}

static bool only_sampled(const node *n) {
    const window *w = &n->window;
    const sampler *first = n->out->note;
    uint32_t count = 0;
    for (const sampler *s = first; s; s = s->next, count++) {
        const window *reader = &s->node->window;
        if (reader->batches != w->batches || reader->y.size != w->y.out ||
            reader->x.size != w->x.out || !samples_alike(reader, &first->node->window))
            return false;
    }
    return first && count == n->out->uses;
}

static void subsample_residual(program *p, node *n, const window *reader) {
    node *pick = nnport_new_node(p, &nnport_pooling_kind, n->in[IN_RESIDUAL], n->out->bytes);
    pick->window = *reader;
    pick->window.out_channels = reader->channels;
    pick->element_size = n->element_size;
    pick->pool = is_quantised(n) ? FOLD_MAX_Q8 : FOLD_SUM;
    pick->epilogue.limits = is_quantised(n) ? (limits){0, UINT8_MAX} : NO_LIMITS;
    pick->sources[0] = n->sources[n->source_count - 1];
    nnport_insert_before(p, n, pick);
    n->in[IN_RESIDUAL] = pick->out;
    pick->out->uses = 1;
}

static void take_stride(program *p, node *n) {
    const window reader = ((sampler *)n->out->note)->node->window;
    window *w = &n->window;
    w->y.out = reader.y.out;
    w->y.stride *= reader.y.stride;
    w->x.out = reader.x.out;
    w->x.stride *= reader.x.stride;
    n->out->bytes = out_pixels(w) * w->out_channels * n->element_size;
    if (n->in[IN_RESIDUAL]) subsample_residual(p, n, &reader);
    for (sampler *s = n->out->note; s; s = s->next) {
        window *r = &s->node->window;
        r->y.size = r->y.out;
        r->x.size = r->x.out;
        r->y.stride = r->x.stride = 1;
    }
}

void nnport_hoist_strides(program *p) {
    for (node *n = p->last; n; n = n->previous) {
        if (!n->kind->run_rows) continue;
        if (only_sampled(n)) take_stride(p, n);
        if (!is_pointwise(&n->window) || (n->window.y.stride == 1 && n->window.x.stride == 1))
            continue;
        sampler *s = TEMPORARY(p, sampler, 1);
        *s = (sampler){n, n->in[IN_DATA]->note};
        n->in[IN_DATA]->note = s;
    }
}
