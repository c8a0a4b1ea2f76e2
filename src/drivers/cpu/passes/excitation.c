/* The two ends of a squeeze-excite block: the mean of an image, and the product with its result. */
#include <string.h>

#include "drivers/cpu/passes/passes.h"

/* For a convolution of one image that is too large for the first cache. */
static void chain_scaling(program *p, node *conv) {
    node *times = sole_producer(conv->in[IN_DATA]);
    const window *w = &conv->window;
    if (!times || times != conv->previous || times->kind != &nnport_pair_kind ||
        (times->pair.kind != PAIR_MUL && times->pair.kind != PAIR_MUL_Q8) || w->batches > 1 ||
        times->out->bytes < l2_bytes() / 4)
        return;
    for (int factors = 0; factors < 2; factors++) {
        value *x = times->in[!factors];
        if (!visits_in_order(times->loops, 2 - factors, x->bytes) || times->loops->depth != 2 ||
            !goes_by_channel(times->loops, factors, w->channels))
            continue;
        node *n = nnport_new_node(p, &nnport_scaling_kind, x, 0);
        n->in[IN_WEIGHTS] = times->in[factors];
        n->out = times->out;
        n->out->producer = n;
        n->sources[0] = times->sources[0];
        n->window = (window){1, w->channels, w->channels, pointwise_axis(w->y.size),
                             pointwise_axis(w->x.size)};
        n->element_size = times->loops->size[0];
        n->scaling = (scaling){memcpy(NEW(p, pair, 1), &times->pair, sizeof(pair)), factors};
        nnport_insert_before(p, conv, n);
        nnport_unlink(p, times);
        return;
    }
}

void nnport_chain_scalings(program *p) {
    for (node *n = p->first; n; n = n->next)
        if (n->kind == &nnport_conv_kind) chain_scaling(p, n);
}

/* The count of parts follows from the length alone, so the threads change no sum. */
static void split_fold(program *p, node *n) {
    enum { LEAST_BYTES = 128 << 10, MOST_PARTS = 64, FEWEST_PARTS = 4, SHORTEST_PART = 16 };
    along_axis *l = &n->lanes;
    const fold_kind kind = l->fold.kind;
    if (l->fold.kernel || kind == FOLD_SUM_Q8 || kind == FOLD_MEAN_Q8 ||
        n->in[IN_DATA]->bytes < LEAST_BYTES ||
        l->outer * div_up(l->inner, MAX_PANEL) >= MOST_PARTS / 4)
        return;
    size_t parts = MIN(MOST_PARTS, l->length / SHORTEST_PART);
    while (parts >= FEWEST_PARTS && l->length % parts) parts--;
    if (parts < FEWEST_PARTS) return;
    node *first = nnport_new_node(p, &nnport_fold_kind, n->in[IN_DATA], n->out->bytes * parts);
    const fold_job plain = {.scale = 1,
                            .limits = l->size == 1 ? (limits){0, UINT8_MAX} : NO_LIMITS};
    first->lanes = (along_axis){l->outer * parts, l->length / parts, l->inner, l->size,
                                .fold = {NULL, kind, plain}};
    first->sources[0] = n->sources[0];
    nnport_insert_before(p, n, first);
    n->in[IN_DATA] = first->out;
    l->length = parts;
}

void nnport_split_folds(program *p) {
    for (node *n = p->first; n; n = n->next)
        if (n->kind == &nnport_fold_kind) split_fold(p, n);
}
