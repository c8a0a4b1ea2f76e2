/* The drivers' stores for one module. A client's compilation is a module of its own; the
 * compilations that a file's signatures and shapes become share one. */
#ifndef NNPORT_RUNTIME_STORES_H
#define NNPORT_RUNTIME_STORES_H

#include "runtime/device.h"
#include "runtime/refs.h"

typedef struct {
    refcount references;
    _Atomic(void *) of_device[MAX_DEVICES];
} stores;

/* NULL if there is no memory. */
stores *nnport_stores_create(void);
/* After the plans that were prepared with them. Accepts NULL. */
void nnport_stores_release(stores *all);
/* Makes the device's store on first use. It is NULL if the driver keeps none. */
int nnport_store_of(stores *all, const rt_device *d, void **store, nnport_status *st);

#endif
