/* Meeting a driver, which the library and the helper process both do. */
#ifndef NNPORT_BASE_PLUGIN_H
#define NNPORT_BASE_PLUGIN_H

#include "base/status.h"

/* The table is as the plug-in gave it. */
int nnport_plugin_open(const char *path, const nnport_driver **driver, nnport_status *st);
/* Checks a driver's table, and copies it into one of this version's size. */
int nnport_driver_copy(const nnport_driver *given, nnport_driver *d, nnport_status *st);

/* The table for drivers, but for `evaluate`. */
nnport_host nnport_host_table(void);

/* The deadline of the compilation that this thread is working on, or 0: for the entries that
 * are given none. */
extern _Thread_local uint64_t nnport_compile_deadline_ns;

/* Readies a status for a driver, which may fail without filling it. */
static inline nnport_status *blank(nnport_status *st) {
    st->why[0] = 0;
    return st;
}

#endif
