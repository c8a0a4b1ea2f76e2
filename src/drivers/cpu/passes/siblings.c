/* Brings together the dense layers that read the same rows. */
#include <string.h>

#include "drivers/cpu/passes/passes.h"

enum { MOST_SIBLINGS = 4 };

/* The note of their input. The members follow each other in the list. */
typedef struct family {
    struct family *older;
    node *first, *last;
    uint32_t count;
} family;

/* Only one whose work is divided by panels, and which may run as soon as its rows are there. */
static bool is_dense(const node *n) {
    const window *w = &n->window;
    return n->kind == &nnport_conv_kind && is_pointwise(w) && w->batches == 1 && w->x.size == 1 &&
           w->y.stride == 1 && n->product.groups == 1 &&
           n->tiling.block_channels == n->product.panel &&
           n->in[IN_WEIGHTS]->place == IN_CONSTANT && n->out->producer == n;
}

/* Whether the rows that one prepares serve the other. */
static bool prepare_alike(const node *a, const node *b) {
    const product *m = &a->product, *other = &b->product;
    return a->window.y.out == b->window.y.out && m->depth == other->depth &&
           a->in[IN_STEP] == b->in[IN_STEP] && m->format == other->format &&
           m->weight_zero == other->weight_zero &&
           !memcmp(&m->blocks.layout, &other->blocks.layout, sizeof(block_layout)) &&
           !(a->tiling.staged && a->tiling.widens_panels);
}

/* A residual must be the last member's result, which the same thread has then just written. */
static bool may_join(const family *f, const node *n) {
    const value *residual = n->in[IN_RESIDUAL];
    return f && f->count < MOST_SIBLINGS && prepare_alike(f->first, n) &&
           (!residual || (residual == f->last->out && f->last->product.panel == n->product.panel));
}

void nnport_join_siblings(program *p) {
    family *families = NULL;
    for (node *n = p->first, *next; n; n = next) {
        next = n->next;
        if (!is_dense(n)) continue;
        family *f = n->in[IN_DATA]->note;
        if (may_join(f, n)) {
            nnport_unlink(p, n);
            nnport_insert_before(p, f->last->next, n);
        } else {
            f = n->in[IN_DATA]->note = TEMPORARY(p, family, 1);
            *f = (family){families, n};
            families = f;
        }
        f->last = n;
        f->count++;
    }
    for (const family *f = families; f; f = f->older) {
        if (f->count == 1) continue;
        node *n = nnport_make_group(p, &nnport_siblings_kind, f->first, f->count);
        nnport_name_group(p, n, " & ");
        n->kind->plan(p, n);
    }
    for (value *v = p->newest; v; v = v->older) v->note = NULL;
}
