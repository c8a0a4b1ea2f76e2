#include "drivers/cpu/schedule/store.h"

#include "base/arith.h"

store *nnport_store_create(void) { return calloc(1, sizeof(store)); }

void nnport_store_free(store *s) {
    if (!s) return;
    nnport_free_arenas(&s->arenas);
    free(s->buckets);
    free(s);
}

static entry **bucket_of(const store *s, digest key) {
    return &s->buckets[key.low & (s->bucket_count - 1)];
}

static void insert(const store *s, entry *e) {
    entry **bucket = bucket_of(s, e->key);
    e->next = *bucket;
    *bucket = e;
}

static bool grow(store *s) {
    enum { FEWEST_BUCKETS = 64 };
    const size_t old_count = s->bucket_count, count = MAX(4 * old_count, FEWEST_BUCKETS);
    entry **old = s->buckets, **buckets = calloc(count, sizeof(entry *));
    if (!buckets) return false;
    s->buckets = buckets;
    s->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        for (entry *e = old[i], *next; e; e = next) {
            next = e->next;
            insert(s, e);
        }
    free(old);
    return true;
}

entry *nnport_store_use(store *s, digest key) {
    if (s->entry_count == s->bucket_count && !grow(s)) return NULL;
    entry *e = *bucket_of(s, key);
    while (e && !digests_equal(e->key, key)) e = e->next;
    if (!e) {
        if (!(e = malloc(sizeof *e))) return NULL;
        *e = (entry){key};
        insert(s, e);
        s->entry_count++;
    }
    e->users++;
    return e;
}

void nnport_store_release(store *s, entry *e) {
    if (--e->users) return;
    entry **link = bucket_of(s, e->key);
    while (*link != e) link = &(*link)->next;
    *link = e->next;
    s->entry_count--;
    if (e->slab && !--e->slab->entries) {
        nnport_unmap_pages(e->slab->data, e->slab->bytes);
        free(e->slab);
    }
    free(e);
}
