#include "conform/stored.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/plugin.h"
#include "base/shape.h"

static char *bytes_of(const nnport_graph *graph, nnport_span span) {
    return (char *)nnport_span_data(graph, span);
}

static int copy_graph(const nnport_graph *graph, stored_module *m, nnport_status *st) {
    nnport_pool *pools = alloc_array(graph->pool_count, sizeof *pools);
    if (!pools) return nnport_out_of_memory(st, "a graph");
    m->graph = *graph;
    m->graph.pools = pools;
    m->graph.pool_count = 0;
    for (uint32_t i = 0; i < graph->pool_count; i++) {
        const size_t length = graph->pools[i].data ? graph->pools[i].length : 0;
        void *data = nnport_alloc_aligned(length);
        if (!data) return nnport_out_of_memory(st, "a graph's constants");
        if (length) memcpy(data, graph->pools[i].data, length);
        pools[m->graph.pool_count++] = (nnport_pool){.data = data, .length = length, .fd = -1};
    }
    return 0;
}

/* Any values are valid for these, unlike those of parameters. */
static bool is_weights(const nnport_operand *o) {
    const bool is_real = o->type == F32 || o->type == F16 || type_is_q8(o->type) || o->type == PC8;
    return o->lifetime == NNPORT_CONSTANT && o->value.length && is_real;
}

/* Those of `source`, or zeros if it is NULL. */
static void set_weights(const nnport_graph *copy, const nnport_graph *source) {
    for (const nnport_operand *o = copy->operands; o < copy->operands + copy->operand_count; o++) {
        if (!is_weights(o)) continue;
        if (source)
            memcpy(bytes_of(copy, o->value), bytes_of(source, o->value), o->value.length);
        else
            memset(bytes_of(copy, o->value), 0, o->value.length);
    }
}

typedef struct {
    const nnport_driver *driver;
    const nnport_graph *graph;
    const nnport_prepare_options *options;
    void *prepared;
    int result;
    nnport_status st;
} preparation;

static void *prepare(void *user) {
    preparation *p = user;
    const nnport_driver *driver = p->driver;
    p->result = driver->prepare(driver->context, p->graph, p->options, &p->prepared, blank(&p->st));
    return NULL;
}

static void release(const preparation *p) {
    if (!p->result) p->driver->release(p->prepared);
}

/* A first plan has other weights at the same addresses, and is gone before they change. Two more
 * are then prepared at once, and the one that is kept must not miss the other. */
int nnport_stored_prepare(const nnport_driver *driver, const nnport_graph *graph,
                          nnport_prepare_options options, stored_module *m, void **prepared,
                          nnport_status *st) {
    TRY(copy_graph(graph, m, st));
    TRY(driver->create_store(driver->context, &options.store, blank(st)));
    m->store = options.store;
    preparation decoy = {driver, &m->graph, &options}, rival = decoy, kept = decoy;
    set_weights(&m->graph, NULL);
    prepare(&decoy);
    release(&decoy);
    set_weights(&m->graph, graph);

    pthread_t thread;
    if (pthread_create(&thread, NULL, prepare, &rival)) return nnport_out_of_memory(st, "a thread");
    prepare(&kept);
    pthread_join(thread, NULL);
    release(&rival);
    if (rival.result) release(&kept);
    const preparation *outcome = rival.result ? &rival : &kept;
    *prepared = kept.prepared;
    *st = outcome->st;
    return outcome->result;
}

void nnport_stored_close(const nnport_driver *driver, stored_module *m) {
    if (m->store) driver->release_store(m->store);
    for (uint32_t i = 0; i < m->graph.pool_count; i++) free((void *)m->graph.pools[i].data);
    free((void *)m->graph.pools);
}
