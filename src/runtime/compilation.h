/* A compilation: the client's settings, and once it is finished, a partition. */
#ifndef NNPORT_RUNTIME_COMPILATION_H
#define NNPORT_RUNTIME_COMPILATION_H

#include <nnport/nnport.h>

#include "base/cores.h"
#include "runtime/partition.h"

typedef struct ANeuralNetworksCompilation {
    refcount references;
    uint64_t serial; /* unique in the process */
    rt_model *model;
    partition_options options;
    bool devices_listed; /* made by createForDevices, and so never falls back */
    bool closed;         /* `finish` has been called */
    _Atomic uint32_t threads;
    uint64_t timeout_ns;
    attributes attributes;
    cache cache;
    uint32_t fallbacks; /* this and the next are under the runtime's lock */
    nnport_status last_fallback;
    partition *partition;               /* NULL unless `finish` succeeded */
    _Atomic(partition *) built_in_only; /* made when a plug-in first fails a compute */
    uint32_t *positions;                /* of each operation in the graph, by the client's order */
} rt_compilation;

/* `devices` is 0 for all of them. `shared` is NULL for stores of its own. */
int nnport_compilation_create(rt_model *m, device_set devices, stores *shared, rt_compilation **out,
                              nnport_status *st);
void nnport_compilation_release(rt_compilation *c);
int nnport_compilation_finish(rt_compilation *c, nnport_status *st);

static inline uint32_t threads_of(const rt_compilation *c) {
    const uint32_t threads = atomic_load_explicit(&c->threads, memory_order_relaxed);
    return threads ? threads : nnport_default_threads();
}

static inline bool is_single_device(const rt_compilation *c) {
    return c->devices_listed && !(c->options.devices & (c->options.devices - 1));
}

static inline const rt_device *only_device(const rt_compilation *c) {
    return nnport_device_at((uint32_t)__builtin_ctzll(c->options.devices));
}

/* After the failure in `failed`: the partition to try in its place, or NULL if the
 * failure stands. */
partition *nnport_compilation_fallback(rt_compilation *c, const context *failed);
/* Overrides NNPORT_NO_FALLBACK. */
void nnport_allow_fallback(bool allowed);

/* BAD_DATA unless the model has an output, or an input, at this position. */
int nnport_check_position(const rt_compilation *c, bool output, int64_t index, nnport_status *st);
/* For an operation in the client's order. */
void nnport_compilation_placement(const rt_compilation *c, uint32_t operation,
                                  const char **device_name, const char **why);
int nnport_supported_operations(const rt_model *m, device_set devices, bool *supported,
                                nnport_status *st);

void nnport_compilation_report(const rt_compilation *c, nnport_report *report);
int nnport_compilation_add_role(const rt_compilation *c, bool output, uint32_t index,
                                memory_desc *desc, nnport_status *st);

#endif
