/* Drivers in files of their own. */
#ifndef NNPORT_API_PLUGINS_H
#define NNPORT_API_PLUGINS_H

#include "runtime/device.h"

/* Loads the drivers folder and NNPORT_DRIVERS. Failures are logged, and the first is kept for
 * nnport_plugins_find. */
void nnport_plugins_start(void);
/* Overrides NNPORT_ISOLATE. */
void nnport_plugins_isolate(bool isolated);
int nnport_plugins_load(const char *paths, nnport_status *st);
int nnport_plugins_find(const char *name, const rt_device **device, nnport_status *st);

#endif
