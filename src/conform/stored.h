/* Prepares a plan as one of a module's several, which share a store of the driver's. */
#ifndef NNPORT_CONFORM_STORED_H
#define NNPORT_CONFORM_STORED_H

#include "base/status.h"

/* What must outlive the plan. */
typedef struct {
    void *store;
    nnport_graph graph; /* with copies of the constants */
} stored_module;

/* `m` is zeroed before, and is closed afterwards whatever the result. */
int nnport_stored_prepare(const nnport_driver *driver, const nnport_graph *graph,
                          nnport_prepare_options options, stored_module *m, void **prepared,
                          nnport_status *st);
void nnport_stored_close(const nnport_driver *driver, stored_module *m);

#endif
