#include "builder/constants.h"

#include <search.h>

#include "base/alloc.h"

typedef struct {
    uint64_t key;
    nnport_pool pool;
} kept;

static int by_key(const void *first, const void *second) {
    const kept *a = first, *b = second;
    return (a->key > b->key) - (a->key < b->key);
}

/* Those that overlap count as equal. */
static int by_address(const void *first, const void *second) {
    const nnport_pool *a = &((const kept *)first)->pool, *b = &((const kept *)second)->pool;
    return ((uintptr_t)a->data >= (uintptr_t)b->data + b->length) -
           ((uintptr_t)b->data >= (uintptr_t)a->data + a->length);
}

const void *nnport_kept_constant(lasting_constants *all, uint64_t key) {
    kept *const *found = tfind(&(kept){key}, &all->by_key, by_key);
    return found ? (*found)->pool.data : NULL;
}

const void *nnport_keep_constant(scope *s, lasting_constants *all, uint64_t key, const void *bytes,
                                 size_t length) {
    void **unlisted = nnport_scope_own(s, free);
    kept *k = *unlisted = lasting(s, nnport_alloc_aligned(CACHE_LINE + length + 1));
    *k = (kept){key, {memcpy((char *)k + CACHE_LINE, bytes, length), length + 1, .fd = -1}};
    lasting(s, tsearch(k, &all->by_address, by_address));
    *unlisted = NULL;
    lasting(s, tsearch(k, &all->by_key, by_key));
    return k->pool.data;
}

void nnport_add_pool(scope *s, lasting_constants *all, const nnport_pool *file) {
    void **unlisted = nnport_scope_own(s, free);
    kept *k = *unlisted = lasting(s, malloc(sizeof *k));
    *k = (kept){.pool = *file};
    lasting(s, tsearch(k, &all->by_address, by_address));
    *unlisted = NULL;
}

const nnport_pool *nnport_pool_around(const lasting_constants *all, const void *address) {
    if ((uintptr_t)address - (uintptr_t)all->file.data < all->file.length) return &all->file;
    kept *const *found = tfind(&(kept){.pool = {address, 1}}, &all->by_address, by_address);
    return found ? &(*found)->pool : NULL;
}

static void leave(void *k) { (void)k; }

void nnport_free_constants(lasting_constants *all) {
    tdestroy(all->by_key, leave);
    tdestroy(all->by_address, free);
}
