/* Compilation caching: one file for each graph that a driver has saved. No fault of the cache
 * is an error. */
#ifndef NNPORT_RUNTIME_CACHE_H
#define NNPORT_RUNTIME_CACHE_H

#include "runtime/device.h"

typedef struct {
    char *folder; /* NULL unless the client asked for caching */
    uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];
    _Atomic uint32_t hits, misses;
} cache;

/* An empty name is no folder, and turns caching off. */
int nnport_cache_set(cache *c, const char *folder, const uint8_t *token, nnport_status *st);

/* Stands in for the `prepare` of a driver that has `restore`, and fails only as that does. `number`
 * tells apart graphs of one compilation that differ only in their constants. */
int nnport_cache_prepare(cache *c, const rt_device *d, uint32_t number, const nnport_graph *graph,
                         const nnport_prepare_options *options, void **prepared, nnport_status *st);

#endif
