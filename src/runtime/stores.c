#include "runtime/stores.h"

#include <stdlib.h>

stores *nnport_stores_create(void) {
    stores *all = calloc(1, sizeof *all);
    if (all) all->references = 1;
    return all;
}

void nnport_stores_release(stores *all) {
    if (!all || !ref_drop(&all->references)) return;
    for (uint32_t i = 0; i < MAX_DEVICES; i++)
        if (all->of_device[i]) nnport_device_at(i)->driver.release_store(all->of_device[i]);
    free(all);
}

int nnport_store_of(stores *all, const rt_device *d, void **store, nnport_status *st) {
    _Atomic(void *) *place = &all->of_device[d - nnport_device_at(0)];
    *store = *place;
    if (*store || !d->driver.create_store) return 0;
    void *made;
    TRY(d->driver.create_store(d->driver.context, &made, blank(st)));
    if (atomic_compare_exchange_strong(place, store, made))
        *store = made;
    else
        d->driver.release_store(made);
    return 0;
}
