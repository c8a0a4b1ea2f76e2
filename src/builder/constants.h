/* The constants of a module that stay where they are from one import to the next, so that drivers
 * can know them by address: those in its file, and those that had to be converted first. */
#ifndef NNPORT_BUILDER_CONSTANTS_H
#define NNPORT_BUILDER_CONSTANTS_H

#include "base/scope.h"

typedef struct {
    nnport_pool file;
    void *by_key, *by_address; /* trees of the converted ones */
} lasting_constants;

/* The bytes that were kept under a key, or NULL. */
const void *nnport_kept_constant(lasting_constants *all, uint64_t key);
/* Returns the lasting copy. */
const void *nnport_keep_constant(scope *s, lasting_constants *all, uint64_t key, const void *bytes,
                                 size_t length);
/* Another file, which outlives them. */
void nnport_add_pool(scope *s, lasting_constants *all, const nnport_pool *file);
/* The pool that holds an address, or NULL. */
const nnport_pool *nnport_pool_around(const lasting_constants *all, const void *address);
void nnport_free_constants(lasting_constants *all);

#endif
