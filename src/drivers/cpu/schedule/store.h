/* What all the programs of a module share: constants in the form in which runs read
 * them, and arenas. */
#ifndef NNPORT_CPU_STORE_H
#define NNPORT_CPU_STORE_H

#include "base/hash.h"
#include "base/pages.h"
#include "base/turn.h"

/* One constant. It goes with its last user, so a key may hold the address of what that user
 * keeps alive. */
typedef struct entry {
    digest key;
    struct entry *next; /* in its bucket */
    size_t users;
    struct slab *slab;
    const void *filler; /* who is to fill it */
    char *data;         /* NULL until it is filled */
} entry;

/* Entries that were made together lie in one slab, in the order in which a run reads them, so that
 * prefetching past the end of one finds the next. */
typedef struct slab {
    size_t entries, bytes;
    char *data;
} slab;

typedef struct store {
    turn turn; /* for all but the arenas */
    entry **buckets;
    size_t bucket_count, entry_count;
    arenas arenas;
} store;

/* NULL if there is no memory. */
store *nnport_store_create(void);
/* Once its entries have gone. Accepts NULL. */
void nnport_store_free(store *s);

/* The rest are for the thread whose turn it is. */

/* Counts one more user of the entry with this key. A new one has no data. NULL if there
 * is no memory. */
entry *nnport_store_use(store *s, digest key);
void nnport_store_release(store *s, entry *e);

#endif
