/* Finds the element-wise functions that a model spells with several operations. */
#include "drivers/cpu/passes/passes.h"

static bool is_map(const node *n, map_kind kind) {
    return n && n->kind == &nnport_map_kind && n->map.kind == kind;
}

static bool is_pair(const node *n, pair_kind kind) {
    return n && n->kind == &nnport_pair_kind && n->pair.kind == kind;
}

static void become_map(program *p, node *n, map m, value *x) {
    n->kind = &nnport_map_kind;
    n->map = m;
    n->in[0] = x;
    n->in[1] = NULL;
    n->loops = nnport_flat_loops(p, x->bytes / sizeof(float), sizeof(float), sizeof(float));
}

/* x times its logistic. */
static void match_swish(program *p, node *n) {
    for (int i = 0; i < 2 && is_pair(n, PAIR_MUL); i++) {
        const node *gate = sole_producer(n->in[i]);
        if (!is_map(gate, MAP_LOGISTIC) || gate->in[0] != n->in[1 - i] || !reads_in_order(n) ||
            !is_unlimited(n->pair.limits))
            continue;
        nnport_add_sources(p, n, gate);
        become_map(p, n, (map){.kind = MAP_SWISH}, gate->in[0]);
    }
}

static void match_squared_difference(program *p, node *n) {
    if (!is_pair(n, PAIR_MUL) || n->in[0] != n->in[1] || n->in[0]->uses != 2) return;
    const node *difference = n->in[0]->producer;
    if (!is_pair(difference, PAIR_SUB) || !is_unlimited(difference->pair.limits) ||
        !reads_in_order(n))
        return;
    nnport_add_sources(p, n, difference);
    n->pair.kind = PAIR_SQUARED_DIFFERENCE;
    n->loops = difference->loops;
    for (int i = 0; i < 2; i++) n->in[i] = difference->in[i];
}

/* The maximum or minimum of a tensor and a number. */
static void match_clamp(program *p, node *n) {
    for (int i = 0; i < 2 && (is_pair(n, PAIR_MAX) || is_pair(n, PAIR_MIN)); i++) {
        value *bound = n->in[i], *x = n->in[1 - i];
        if (bound->place != IN_CONSTANT || bound->bytes != sizeof(float) ||
            !visits_in_order(n->loops, 2 - i, x->bytes) || !is_unlimited(n->pair.limits))
            continue;
        const float number = *(const float *)nnport_constant_value(p, bound);
        if (isnan(number)) continue;
        limits l = NO_LIMITS;
        *(n->pair.kind == PAIR_MAX ? &l.lo : &l.hi) = number;
        become_map(p, n, (map){MAP_CLAMP, .limits = l}, x);
    }
}

static float clamped(float x, limits l) { return fminf(fmaxf(x, l.lo), l.hi); }

static void merge_clamps(program *p, node *n) {
    const node *first = is_map(n, MAP_CLAMP) ? sole_producer(n->in[0]) : NULL;
    if (!is_map(first, MAP_CLAMP)) return;
    const limits before = first->map.limits, after = n->map.limits;
    nnport_add_sources(p, n, first);
    n->map.limits = (limits){clamped(before.lo, after), clamped(before.hi, after)};
    n->in[0] = first->in[0];
}

static void match_ceil(program *p, node *n) {
    const node *floor = is_map(n, MAP_NEG) ? sole_producer(n->in[0]) : NULL;
    const node *first = is_map(floor, MAP_FLOOR) ? sole_producer(floor->in[0]) : NULL;
    if (!is_map(first, MAP_NEG)) return;
    nnport_add_sources(p, n, floor);
    nnport_add_sources(p, n, first);
    become_map(p, n, (map){.kind = MAP_CEIL}, first->in[0]);
}

void nnport_match_functions(program *p) {
    for (node *n = p->first; n; n = n->next) {
        match_swish(p, n);
        match_squared_difference(p, n);
        match_clamp(p, n);
        merge_clamps(p, n);
        match_ceil(p, n);
    }
}
