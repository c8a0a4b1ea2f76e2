/* Passes that keep quantised work in bytes. They always run, so that results do not depend on the
 * instruction set. */
#include <string.h>

#include "drivers/cpu/isa.h"
#include "drivers/cpu/passes/passes.h"

static node *map_producer(const value *v, map_kind kind) {
    return v->producer && v->producer->kind == &nnport_map_kind && v->producer->map.kind == kind
               ? v->producer
               : NULL;
}

void nnport_keep_sums_quantised(program *p) {
    for (node *n = p->first; n; n = n->next) {
        const node *sum =
            n->kind == &nnport_map_kind && n->map.kind == MAP_QUANTISE ? n->in[0]->producer : NULL;
        if (!sum || sum->kind != &nnport_fold_kind || sum->lanes.fold.kernel ||
            sum->lanes.fold.kind != FOLD_SUM || sum->lanes.length > MAX_BYTES_SUMMED)
            continue;
        const node *from = map_producer(sum->in[0], MAP_DEQUANTISE);
        if (!from || sum->lanes.fold.job.limits.lo > -INFINITY) continue;
        const map quantise = n->map;
        n->kind = &nnport_fold_kind;
        n->in[0] = from->in[0];
        n->lanes = sum->lanes;
        n->lanes.size = 1;
        n->lanes.fold.kind = FOLD_SUM_Q8;
        n->lanes.fold.job = (fold_job){
            .offset = -from->map.limits.zero * (int32_t)sum->lanes.length,
            .scale = fminf(sum->lanes.fold.job.scale * from->map.factor / quantise.factor, 1e30f),
            .limits = quantise.limits};
        nnport_add_sources(p, n, sum);
    }
}

/* The note of a value that is a function of the bytes of `origin`, element by element. */
typedef struct {
    value *origin;
    uint8_t pivot;      /* the byte that was last found to stand for 0 */
    float entries[256]; /* of whatever size the elements have */
} trace;

static trace *trace_of(program *p, value *v, size_t size) {
    if (v->note || size != 1 || v->place == IN_CONSTANT) return v->note;
    trace *t = v->note = TEMPORARY(p, trace, 1);
    t->origin = v;
    for (int i = 0; i < 256; i++) ((uint8_t *)t->entries)[i] = (uint8_t)i;
    return t;
}

/* Runs a node on the 256 entries of its inputs' traces, if all that it reads follows
 * from one origin. */
static trace *follow(program *p, const node *n) {
    const loops *l = n->loops;
    block b = {.count = 256, .rows = 1};
    trace result = {0};
    for (int i = 1; i < 3 && n->in[i - 1]; i++) {
        value *v = n->in[i - 1];
        if (v->place == IN_CONSTANT && v->bytes == l->size[i]) {
            b.data[i] = (char *)nnport_constant_value(p, v);
            continue;
        }
        trace *t = visits_in_order(l, i, v->bytes) ? trace_of(p, v, l->size[i]) : NULL;
        if (!t || t->origin->bytes != l->count || (result.origin && result.origin != t->origin))
            return NULL;
        result.origin = t->origin;
        result.pivot = t->pivot;
        b.data[i] = (char *)t->entries;
        b.step[i] = (ptrdiff_t)l->size[i];
    }
    if (!result.origin || l->size[0] > sizeof *result.entries) return NULL;
    b.data[0] = (char *)result.entries;
    const kernels *portable = portable_kernels();
    if (n->kind == &nnport_map_kind)
        portable->map[n->map.kind](&n->map, b.data[1], b.data[0], 256, 1, 256);
    else
        apply_pair(portable, &n->pair, &b);
    if (n->kind == &nnport_map_kind && n->map.kind == MAP_DEQUANTISE)
        for (int i = 0; i < 256; i++)
            if (result.entries[i] == 0) result.pivot = (uint8_t)i;
    return memcpy(TEMPORARY(p, trace, 1), &result, sizeof result);
}

static bool is_xor(const uint8_t *table, uint8_t mask) {
    for (int i = 0; i < 256; i++)
        if (table[i] != (i ^ mask)) return false;
    return true;
}

void nnport_make_tables(program *p) {
    enum { LEAST_RAMPED = 4096 }; /* bytes, to pay for the search */
    for (node *n = p->first; n; n = n->next) {
        if (n->kind != &nnport_map_kind && n->kind != &nnport_pair_kind) continue;
        const trace *t = n->out->note = follow(p, n);
        if (!t || n->loops->size[0] != 1) continue;
        const uint8_t *table = memcpy(NEW(p, uint8_t, 256), t->entries, 256);
        if (is_xor(table, 0)) n->out->same_as = t->origin;
        if (n->in[0] != t->origin && n->in[0]->producer)
            nnport_add_sources(p, n, n->in[0]->producer);
        n->kind = &nnport_map_kind;
        n->in[0] = t->origin;
        n->in[1] = NULL;
        n->map = (map){is_xor(table, 0x80) ? MAP_FLIP : MAP_LOOKUP, .table = table};
        ramp found;
        if (n->map.kind == MAP_LOOKUP && !p->k->looks_up_fast && t->origin->bytes >= LEAST_RAMPED &&
            nnport_find_ramp(table, t->pivot, &found))
            n->map = (map){MAP_RAMP, .ramp = found};
        n->loops = nnport_flat_loops(p, t->origin->bytes, 1, 1);
    }
}
