/* Moves the constants that a program computes, packed weights above all, into the store. What
 * another program has put there is shared, and is not computed again. */
#include <string.h>

#include "drivers/cpu/schedule/schedule.h"

enum { LEAST_STORED = 4096 }; /* bytes, of a constant that is not packed weights */

static bool is_packed(const value *v) { return v->recipe && v->recipe->kind->packs; }

static bool belongs_in_store(const value *v) {
    return v->place == IN_CONSTANT && !v->entry &&
           (is_packed(v) || ((v->recipe || v->allocated) && v->bytes >= LEAST_STORED));
}

static size_t room_for(const value *v) { return round_up(v->bytes + OVERREAD, CACHE_LINE); }

/* Gives each such constant its entry. Those that are the first to ask for an empty one are listed
 * in reading order, through their notes. */
static value *find_entries(program *p, size_t *missing_bytes) {
    value *first = NULL, *last = NULL;
    for (const node *n = p->first; n; n = n->next)
        for (int i = 0; i < MAX_NODE_INPUTS; i++) {
            value *v = n->in[i];
            if (!v || !belongs_in_store(v)) continue;
            if (!(v->entry = nnport_store_use(p->store, nnport_identity(v)))) nnport_give_up(p);
            if (v->entry->data || v->entry->filler == p) continue;
            v->entry->filler = p;
            if (last) last->note = v;
            if (!first) first = v;
            last = v;
            *missing_bytes += room_for(v);
        }
    return first;
}

static void fill_entries(program *p, value *first, size_t bytes) {
    if (!first) return;
    if (bytes > 4 * (size_t)HUGE_PAGE) nnport_drop_all_file_pages(p);
    slab *s = malloc(sizeof *s);
    char *data = s ? nnport_map_pages(bytes, bytes) : NULL;
    if (!data) {
        free(s);
        nnport_give_up(p);
    }
    *s = (slab){0, bytes, data};
    for (value *v = first; v; v = v->note) {
        v->entry->slab = s;
        s->entries++;
        if (v->data)
            memcpy(data, v->data, v->bytes);
        else
            nnport_evaluate_into(p, v->recipe, data);
        v->entry->data = data;
        data += room_for(v);
        if (!is_packed(v)) p->footprint += v->bytes;
        for (int i = 0; v->recipe && i < MAX_NODE_INPUTS; i++)
            if (v->recipe->in[i]) nnport_forget_constant(v->recipe->in[i]);
    }
}

void nnport_store_constants(program *p) {
    take_turn(&p->store->turn);
    p->has_turn = true;
    size_t bytes = 0;
    value *missing = find_entries(p, &bytes);
    fill_entries(p, missing, bytes);
    p->has_turn = false;
    end_turn(&p->store->turn);

    for (const node *n = p->first; n; n = n->next)
        for (int i = 0; i < MAX_NODE_INPUTS; i++)
            if (n->in[i] && !n->in[i]->entry) nnport_constant_value(p, n->in[i]);
    for (value *v = p->newest; v; v = v->older) {
        v->note = NULL;
        if (v->entry || !v->uses) nnport_free_constant(v);
        if (v->entry) v->data = v->entry->data;
        if (v->allocated) p->footprint += v->bytes;
    }
}

void nnport_release_constants(program *p) {
    if (!p->has_turn) take_turn(&p->store->turn);
    for (value *v = p->newest; v; v = v->older)
        if (v->entry) nnport_store_release(p->store, v->entry);
    end_turn(&p->store->turn);
}
