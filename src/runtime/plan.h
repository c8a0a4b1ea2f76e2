/* A part made ready for one set of input shapes, parameter values and omitted operands. */
#ifndef NNPORT_RUNTIME_PLAN_H
#define NNPORT_RUNTIME_PLAN_H

#include "runtime/partition.h"
#include "runtime/slot.h"

/* What a plan knows about one port of its part. */
typedef struct {
    layout layout;
    uint32_t length;   /* in bytes */
    uint32_t argument; /* its place among the driver's inputs or outputs, or NONE */
    bool bounded;      /* the shape is only an upper bound */
    const void *data;  /* the value of a parameter input or of a folded output, else NULL */
} plan_port;

struct plan {
    refcount references;
    plan *next; /* in the cache */
    const rt_device *device;
    bool is_prepared; /* if not, nothing was left for a driver to compute */
    void *prepared;
    size_t footprint;   /* in bytes */
    nnport_graph graph; /* the driver's; the plan owns its arrays and pool 0 */
    plan_port ports[];
};

/* How many of a plan's pools no other variant of a module shares: its own, and then an imported
 * graph's, which keep their order. */
static inline uint32_t own_pool_count(const routine *r) {
    return 1 + (r->model->origin ? FIRST_CLIENT_POOL : 0);
}

/* Its arrays, and the first `own_pools`. */
static inline size_t graph_footprint(const nnport_graph *g, uint32_t own_pools) {
    size_t bytes = g->operand_count * sizeof(nnport_operand) +
                   g->operation_count * sizeof(nnport_operation) +
                   g->index_count * sizeof(uint32_t) + g->pool_count * sizeof(nnport_pool);
    for (uint32_t i = 0; i < own_pools; i++) bytes += g->pools[i].length;
    return bytes;
}

/* Whether the plan was made for the values that the part's slots hold now. */
static inline bool plan_matches(const plan *p, const part *pt, slot *const *slots) {
    uint32_t i = 0;
    for (; i < pt->input_count; i++) {
        const plan_port *expected = &p->ports[i];
        const slot *v = slots[pt->ports[i].slot];
        if (!layout_equal(&expected->layout, &v->layout)) return false;
        if (expected->data && memcmp(expected->data, v->data, expected->length) != 0) return false;
    }
    for (; i < pt->input_count + pt->output_count; i++)
        if (p->ports[i].layout.omitted != slots[pt->ports[i].slot]->layout.omitted) return false;
    return true;
}

/* Gives a reference to a matching plan: from the part's cache, or newly made and cached. */
int nnport_plan_get(const routine *r, part *pt, slot *const *slots, context *c, plan **out);
void nnport_plan_release(plan *p);
/* Empties a part's cache. */
void nnport_plans_release(plan *first);

/* Fills a zeroed plan's graph and ports. It fails as a compute would, and then leaves the plan fit
 * for release. */
int nnport_specialise(const routine *r, const part *pt, slot *const *slots, plan *p,
                      nnport_status *st);

#endif
