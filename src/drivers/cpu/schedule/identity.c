/* Names each constant by all that its bytes depend on, without computing or, as a rule,
 * reading them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "drivers/cpu/schedule/schedule.h"

/* Up to this size a constant counts by its bytes, as each graph has a copy of its own. */
enum { MOST_READ = 1024 };

static digest hash(const void *bytes, size_t length, uint64_t seed) {
    const XXH128_hash_t h = XXH3_128bits_withSeed(bytes, length, seed);
    return (digest){h.low64, h.high64};
}

/* Nodes are zeroed when made, but a copied struct may bring any padding along. That can only make
 * equal ones differ. */
static digest of_parameters(const node *n) {
    if (n->kind->packs) return hash(&n->packing, sizeof n->packing, 0);
    if (n->kind == &nnport_fold_kind) return hash(&n->lanes, sizeof n->lanes, 0);
    const loops *l = &n->loops;
    const digest order = hash(l->loop, MAX(l->depth, 1) * sizeof(loop), 0);
    const struct {
        digest order;
        int64_t offsets[3], sizes[3];
        int32_t kinds[2], zeros[2];
        float numbers[6];
    } facts = {order,
               {l->offset[0], l->offset[1], l->offset[2]},
               {(int64_t)l->size[0], (int64_t)l->size[1], (int64_t)l->size[2]},
               {n->map.kind, n->pair.kind},
               {n->map.limits.zero, n->pair.limits.zero},
               {n->map.factor, n->map.limits.lo, n->map.limits.hi, n->pair.limits.lo,
                n->pair.limits.hi, n->pair.scale}};
    const bool of_bytes = n->kind == &nnport_pair_kind && l->size[0] == 1;
    return hash(&facts, sizeof facts, of_bytes ? hash(&n->pair, sizeof n->pair, 0).low : 0);
}

digest nnport_identity(const value *v) {
    const node *n = v->recipe;
    if (!n && v->pool && v->bytes > MOST_READ)
        return (digest){(uintptr_t)v->data * 0x9e3779b97f4a7c15, v->bytes};
    if (!n) return hash(v->data, v->bytes, 0);
    digest parts[2 + MAX_NODE_INPUTS] = {{(uintptr_t)n->kind, (uintptr_t)n->k}, of_parameters(n)};
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i]) parts[2 + i] = nnport_identity(n->in[i]);
    return hash(parts, sizeof parts, v->bytes);
}
