/* Names each constant by all that its bytes depend on, without computing or, as a rule,
 * reading them. */
#include "drivers/cpu/schedule/schedule.h"

static digest of_loops(const loops *l) {
    const size_t first = offsetof(loops, count);
    return nnport_digest((const char *)l + first, loops_bytes(l) - first, 0);
}

static digest of_formula(const applied_formula *a) {
    digest parts[1 + MAX_FORMULA_INPUTS] = {{(uintptr_t)a->formula, a->count}};
    for (int i = 0; i < a->formula->input_count; i++) parts[1 + i] = of_loops(a->inputs[i]);
    return nnport_digest(parts, sizeof parts, 0);
}

/* Nodes are zeroed when made, but a copied struct may bring any padding along. That can only make
 * equal ones differ. */
static digest of_parameters(const node *n) {
    if (n->kind->parameter_size) return nnport_digest(n->parameters, n->kind->parameter_size, 0);
    if (n->kind->packs) return nnport_digest(&n->packing, sizeof n->packing, 0);
    if (n->kind == &nnport_fold_kind) return nnport_digest(&n->lanes, sizeof n->lanes, 0);
    if (n->kind == &nnport_formula_kind) return of_formula(&n->applied);
    const struct {
        digest order;
        uint64_t formula, flip;
        int32_t kinds[2], zeros[2];
        float numbers[6];
    } facts = {of_loops(n->loops),
               (uintptr_t)n->map.formula,
               n->flip,
               {n->map.kind, n->pair.kind},
               {n->map.limits.zero, n->pair.limits.zero},
               {n->map.factor, n->map.limits.lo, n->map.limits.hi, n->pair.limits.lo,
                n->pair.limits.hi, n->pair.scale}};
    const bool has_more = n->kind == &nnport_pair_kind && n->pair.kind >= PAIR_ADD_Q8;
    return nnport_digest(&facts, sizeof facts,
                         has_more ? nnport_digest(&n->pair, sizeof n->pair, 0).low : 0);
}

digest nnport_identity(const value *v) {
    const node *n = v->recipe;
    if (!n && v->has_lasting_address)
        return (digest){(uintptr_t)v->data * 0x9e3779b97f4a7c15, v->bytes};
    if (!n) return nnport_digest(v->data, v->bytes, 0);
    digest parts[2 + MAX_NODE_INPUTS] = {{(uintptr_t)n->kind, (uintptr_t)n->k}, of_parameters(n)};
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i]) parts[2 + i] = nnport_identity(n->in[i]);
    return nnport_digest(parts, sizeof parts, v->bytes);
}
