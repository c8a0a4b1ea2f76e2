/* Places each temporary at the lowest offset that is free for its life, which keeps a run within
 * the memory that it has just used. Where a node reads each element of a dying input just before
 * writing its own, it writes over it. */
#include "base/alloc.h"
#include "drivers/cpu/schedule/schedule.h"

/* A live value's note: its place in a list that is sorted by offset. */
typedef struct extent {
    size_t begin, end;
    struct extent *previous, *next;
} extent;

/* Only the gaps among this many extents at each end are searched, so that time stays linear when
 * thousands of values are live. The far end is where the short-lived ones come and go. */
enum { MOST_SEARCHED = 256 };

static extent *start_of_far_end(extent *live, extent *searched) {
    extent *e = live->previous;
    for (int i = 0; i < MOST_SEARCHED && e->previous != searched; i++) e = e->previous;
    return e;
}

static void occupy(program *p, extent *live, value *v) {
    const size_t bytes = round_up(v->bytes + OVERREAD, CACHE_LINE);
    extent *after = live;
    for (int i = 0; after->next != live && after->next->begin - after->end < bytes; i++)
        after = i == MOST_SEARCHED ? start_of_far_end(live, after) : after->next;
    extent *e = v->note = TEMPORARY(p, extent, 1);
    *e = (extent){after->end, after->end + bytes, after, after->next};
    after->next = e->next->previous = e;
    v->at = e->begin;
    p->arena_bytes = MAX(p->arena_bytes, e->end);
}

static void vacate(value *v) {
    extent *e = v->note;
    if (!e) return;
    e->previous->next = e->next;
    e->next->previous = e->previous;
    v->note = NULL;
}

static bool overwrites(const node *n, int input) {
    const value *v = n->in[input];
    if (!v || !v->note || v->uses != 1 || v->bytes != n->out->bytes) return false;
    if (n->kind == &nnport_map_kind || n->kind == &nnport_softmax_kind) return true;
    if (n->kind == &nnport_pair_kind) return visits_in_order(n->loops, input + 1, v->bytes);
    if (n->kind == &nnport_formula_kind)
        return visits_in_order(n->applied.inputs[input], 1, v->bytes);
    if (n->kind == &nnport_copy_kind)
        return !n->flip && visits_in_order(n->loops, 0, v->bytes) &&
               visits_in_order(n->loops, 1, v->bytes);
    return !n->kind->parameter_size && input == IN_RESIDUAL;
}

static void place_result(program *p, extent *live, const node *n) {
    value *out = n->out;
    if (out->place != IN_ARENA || out->note) return;
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (overwrites(n, i)) {
            out->at = n->in[i]->at;
            out->note = n->in[i]->note;
            n->in[i]->note = NULL;
            return;
        }
    occupy(p, live, out);
}

/* Members of a group run interleaved, so what one reads is still needed after the next has run. The
 * exception is what strips make among themselves, which all read at the same place. */
static void count_reads(const node *n, bool at_once) {
    for (int i = 0; i < MAX_NODE_INPUTS; i++) {
        value *v = n->in[i];
        const bool in_step = v && n->leader && n->leader->kind == &nnport_strips_kind &&
                             v->producer && v->producer->leader == n->leader;
        if (v && in_step == at_once) v->uses--;
    }
}

void nnport_place_values(program *p) {
    extent live = {.previous = &live, .next = &live};
    for (const node *n = p->first; n; n = n->next) {
        for (uint32_t i = 0; i < member_count(n); i++) {
            place_result(p, &live, member_of(n, i));
            count_reads(member_of(n, i), true);
        }
        for (uint32_t i = 0; i < member_count(n); i++) count_reads(member_of(n, i), false);
        for (uint32_t i = 0; i < member_count(n); i++)
            for (int j = 0; j < MAX_NODE_INPUTS; j++) {
                value *v = member_of(n, i)->in[j];
                if (v && !v->uses) vacate(v);
            }
    }
}
