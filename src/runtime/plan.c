#include "runtime/plan.h"

#include "base/log.h"
#include "runtime/lock.h"

void nnport_plan_release(plan *p) {
    if (!p || !ref_drop(&p->references)) return;
    if (p->is_prepared) p->device->driver.release(p->prepared);
    const nnport_graph *g = &p->graph;
    const void *const owned[] = {g->pools ? g->pools[0].data : NULL,
                                 g->pools,
                                 g->operands,
                                 g->operations,
                                 g->indices,
                                 g->inputs};
    for (size_t i = 0; i < COUNT_OF(owned); i++) free((void *)owned[i]);
    free(p);
}

void nnport_plans_release(plan *first) {
    for (plan *p = first, *next; p; p = next) {
        next = p->next;
        nnport_plan_release(p);
    }
}

/* With the lock held: takes a reference to the matching plan, if there is one, and moves it
 * to the front. */
static plan *find(part *pt, slot *const *slots) {
    for (plan **link = &pt->plans, *p; (p = *link); link = &p->next) {
        if (!plan_matches(p, pt, slots)) continue;
        *link = p->next;
        p->next = pt->plans;
        pt->plans = p;
        ref_take(&p->references);
        return p;
    }
    return NULL;
}

/* With the lock held: caches the plan, and returns those that have to go for it. */
static plan *insert(part *pt, plan *p) {
    ref_take(&p->references);
    p->next = pt->plans;
    pt->plans = p;
    size_t total = 0;
    for (int kept = 1; p->next && kept < MOST_PLANS &&
                       (total += p->next->footprint) <= plan_budget(pt->operation_count);
         kept++)
        p = p->next;
    plan *evicted = p->next;
    p->next = NULL;
    return evicted;
}

static const void *keep(void *keeper, const void *data, size_t length) {
    return nnport_guard_keep(keeper, data, length);
}

static int prepare(const routine *r, plan *p, const plan *earlier, context *c) {
    if (!p->graph.operation_count) return 0;
    const nnport_driver *driver = &p->device->driver;
    const partition_options *given = c->options;
    nnport_prepare_options options = {.size = sizeof options,
                                      .preference = given->preference,
                                      .priority = given->priority,
                                      .deadline_ns = c->request.deadline_ns,
                                      .earlier = earlier ? earlier->prepared : NULL,
                                      .attribute_count = given->attributes->given_count,
                                      .attributes = given->attributes->given,
                                      .keep = r->model->guard ? keep : NULL,
                                      .keeper = r->model->guard,
                                      .threads = c->request.threads,
                                      .own_pools = own_pool_count(r)};
    if (p->device->info.extension_count) nnport_translate_graph(p->device, &p->graph);
    nnport_log(NNPORT_LOG_DEBUG, "preparing %u operations on %s", p->graph.operation_count,
               p->device->info.name);
    nnport_compile_deadline_ns = options.deadline_ns;
    int rc = nnport_store_of(given->stores, p->device, &options.store, c->st);
    if (!rc && driver->restore && given->cache->folder)
        rc = nnport_cache_prepare(given->cache, p->device, r->number, &p->graph, &options,
                                  &p->prepared, c->st);
    else if (!rc)
        rc = driver->prepare(driver->context, &p->graph, &options, &p->prepared, blank(c->st));
    nnport_compile_deadline_ns = 0;
    p->is_prepared = !rc;
    if (!rc) return 0;
    c->culprit = p->device;
    return nnport_device_failure(p->device, rc, c->st);
}

static bool lies_in_file(const nnport_graph *g, nnport_span bytes) {
    return bytes.length && g->pools[bytes.pool].discardable;
}

static bool reads_file(const nnport_graph *g, const part *pt) {
    for (uint32_t i = 0; i < pt->operand_count; i++) {
        const nnport_operand *o = &g->operands[pt->operands[i]];
        if (lies_in_file(g, o->value) || lies_in_file(g, o->extra)) return true;
    }
    return false;
}

/* Of a driver that does not say, 16 plans are kept. */
static size_t footprint_of(const part *pt, const plan *p) {
    if (p->is_prepared && !p->device->driver.footprint)
        return plan_budget(pt->operation_count) / 15;
    const size_t own = sizeof *p +
                       ((size_t)pt->input_count + pt->output_count) * sizeof(plan_port) +
                       graph_footprint(&p->graph, 1);
    return own + (p->is_prepared ? p->device->driver.footprint(p->prepared) : 0);
}

static int make(const routine *r, const part *pt, slot *const *slots, plan *p, const plan *earlier,
                context *c) {
    guard *unchecked = c->checks_file || !reads_file(r->graph, pt) ? NULL : r->model->guard;
    TRY(nnport_guard_begin(unchecked, c->st));
    int rc = nnport_specialise(r, pt, slots, p, c->st);
    if (!rc) rc = prepare(r, p, earlier, c);
    if (!rc) p->footprint = footprint_of(pt, p);
    return nnport_guard_end(unchecked, rc, c->st);
}

/* No lock is held while a plan is made, so two threads may make the same one. The
 * later is dropped. */
int nnport_plan_get(const routine *r, part *pt, slot *const *slots, context *c, plan **out) {
    nnport_runtime_lock();
    *out = find(pt, slots);
    plan *earlier = *out ? NULL : pt->plans;
    while (earlier && !earlier->is_prepared) earlier = earlier->next;
    if (earlier) ref_take(&earlier->references);
    nnport_runtime_unlock();
    if (*out) return 0;

    plan *p =
        calloc(1, sizeof *p + ((size_t)pt->input_count + pt->output_count) * sizeof(plan_port));
    int rc = p ? 0 : nnport_out_of_memory(c->st, "a plan");
    if (p) {
        p->references = 1;
        p->device = pt->device;
        rc = make(r, pt, slots, p, earlier, c);
    }
    nnport_plan_release(earlier);
    if (!rc) {
        nnport_runtime_lock();
        if (!(*out = find(pt, slots))) {
            *out = p;
            p = insert(pt, p);
        }
        nnport_runtime_unlock();
    }
    nnport_plans_release(p);
    return rc;
}
