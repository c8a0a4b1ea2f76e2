/* Finds the nodes that are better run interleaved than one after another. */
#include <stdio.h>

#include "drivers/cpu/passes/passes.h"

enum { MOST_IN_STRIPS = 16, LEAST_STRIPS = 4 };

/* Whether `n` is a window node whose input image is all that its predecessor makes, and is read by
 * nothing else. */
static bool continues(const node *n) {
    const node *before = n->previous;
    if (!n->kind->run_rows || !before->kind->run_rows || n->in[IN_DATA] != before->out ||
        before->out->uses > 1)
        return false;
    const window *a = &before->window, *b = &n->window;
    return !before->epilogue.out_pitch && a->batches == b->batches && a->y.out == b->y.size &&
           a->x.out == b->x.size;
}

static size_t weight_bytes(const node *n) {
    return n->in[IN_WEIGHTS] ? n->in[IN_WEIGHTS]->bytes : 0;
}
static bool splits_rows(const node *n) {
    return n->tiling.block_channels >= n->window.out_channels;
}

/* A chain grows while its weights stay in L2, its links are too large to or cost nothing, and what
 * a thread recomputes on starting in the middle of the image stays a small part of the work. */
static uint32_t row_chain_length(const program *p, const node *first) {
    const double starts = MAX(p->threads, 2) / 2.0;
    size_t weights = weight_bytes(first);
    double work = (double)first->cycles, recomputed = 0;
    uint32_t count = 1;
    for (const node *n = first->next; n && count < MAX_CHAIN && continues(n);
         n = n->next, count++) {
        const axis *y = &n->window.y;
        weights += weight_bytes(n);
        if (axis_span(y) > y->stride) recomputed += work * (axis_span(y) - y->stride) / y->size;
        work += (double)n->cycles;
        const bool small = n->in[IN_DATA]->bytes / n->window.batches < l2_bytes() / 8;
        if (weights > l2_bytes() / 2 || (small && (axis_span(y) > y->stride || y->out < 16)) ||
            recomputed * starts > work / 7)
            break;
        if (!splits_rows(n) || !splits_rows(first)) break;
    }
    return count;
}

static uint32_t channel_chain_length(const program *p, const node *first) {
    const window *w = &first->window;
    if (first->kind != &nnport_conv_kind || first->product.groups > 1) return 1;
    const size_t slice = slice_channels(first), slices = div_up(w->out_channels, slice);
    if (slice % first->product.panel || (slices % 2 && slices < 7) || slices < wanted_units(p))
        return 1;
    if (first->in[IN_DATA]->bytes + out_pixels(w) * slice * first->element_size >
        l2_bytes() * 3 / 4)
        return 1;
    const node *n = first->next;
    return n && continues(n) && n->kind == &nnport_depthwise_kind ? 2 : 1;
}

void nnport_name_group(program *p, node *n, const char *joint) {
    enum { LONGEST = 160 };
    const group *g = &n->group;
    char *name = NEW(p, char, LONGEST);
    for (size_t i = 0, at = 0; i < g->count && at < LONGEST; i++)
        at += (size_t)snprintf(name + at, LONGEST - at, "%s%s", i ? joint : "",
                               g->members[i]->kernel);
    n->kernel = name;
}

void nnport_make_chains(program *p) {
    for (node *n = p->first; n; n = n->next) {
        const uint32_t by_rows = row_chain_length(p, n),
                       count = by_rows > 1 ? by_rows : channel_chain_length(p, n);
        if (count == 1) continue;
        n = nnport_make_group(p, by_rows > 1 ? &nnport_row_chain_kind : &nnport_channel_chain_kind,
                              n, count);
        for (uint32_t i = 0; i + 1 < count; i++) n->group.members[i]->out->place = IN_SCRATCH;
        nnport_name_group(p, n, by_rows > 1 ? " > " : " | ");
        n->kind->plan(p, n);
    }
}

/* Into how many equal parts an array divides that the loops visit one after another; inner loops
 * may repeat it. */
static size_t parts_visited(const loops *l, int i, size_t bytes) {
    uint32_t d = 0;
    while (d < l->depth && !l->loop[d].stride[i]) d++;
    if (d == l->depth || l->offset[i]) return 1;
    size_t parts = 1;
    const ptrdiff_t part = l->loop[d].stride[i];
    for (; d < l->depth; parts *= l->loop[d++].length)
        if (l->loop[d].stride[i] != part * (ptrdiff_t)parts) return 1;
    return (size_t)part * parts == bytes ? parts : 1;
}

/* The same for an input of a node, or for its output if `input` is -1. */
static size_t strips_of(const node *n, int input) {
    const size_t bytes = input < 0 ? n->out->bytes : n->in[input]->bytes;
    if (n->kind == &nnport_fold_kind || n->kind == &nnport_softmax_kind) return n->lanes.outer;
    if (n->kind == &nnport_matmul_kind) return parts_visited(&n->matmul.batches, input + 1, bytes);
    const bool is_formula = n->kind == &nnport_formula_kind;
    if (!is_formula && n->kind != &nnport_map_kind && n->kind != &nnport_pair_kind) return 1;
    if (is_formula && input < 0) return n->applied.count;
    const loops *l = is_formula ? n->applied.inputs[input] : n->loops;
    const int array = is_formula ? 1 : input + 1;
    /* A part has to be one element, or the loops might take every other one of a larger stride. */
    const size_t parts = parts_visited(l, array, bytes);
    return parts * l->size[array] == bytes ? parts : 1;
}

static size_t gcd(size_t a, size_t b) {
    for (size_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* The strips that are left if `n` joins a group, whose results have the group's first node
 * as their note. */
static size_t strips_with(const node *n, const node *first, size_t strips) {
    bool linked = false;
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i] && n->in[i]->note == first) {
            linked = true;
            strips = gcd(strips, strips_of(n, i));
        }
    return linked ? gcd(strips, strips_of(n, -1)) : 1;
}

void nnport_make_strips(program *p) {
    for (node *n = p->first; n; n = n->next) {
        size_t strips = strips_of(n, -1), largest = n->out->bytes;
        uint32_t count = 1;
        n->out->note = n;
        for (const node *next = n->next; next && count < MOST_IN_STRIPS;
             next = next->next, count++) {
            const size_t fewer = strips_with(next, n, strips);
            if (fewer < LEAST_STRIPS) break;
            strips = fewer;
            largest = MAX(largest, next->out->bytes);
            next->out->note = n;
        }
        if (count == 1 || largest < l1_bytes()) continue;
        n = nnport_make_group(p, &nnport_strips_kind, n, count);
        n->units = strips;
        n->least_units = strips > 32768 ? 256 : 1;
        n->group.at_once =
            round_up(div_up(strips, div_up(largest, l1_bytes() / 4)), n->least_units);
        nnport_name_group(p, n, " + ");
        n->kind->plan(p, n);
    }
    for (value *v = p->newest; v; v = v->older) v->note = NULL;
}
