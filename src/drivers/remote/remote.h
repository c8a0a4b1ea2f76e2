/* A stand-in for a plug-in that runs in a helper process, where its crashes and hangs cannot
 * reach the client. */
#ifndef NNPORT_REMOTE_H
#define NNPORT_REMOTE_H

#include "base/status.h"

/* Starts `program` on the plug-in, and fills a table with the entries that the plug-in has. */
int nnport_remote_open(const char *program, const char *plugin, nnport_driver *table,
                       nnport_status *st);
/* Only for a table that never became a device's. */
void nnport_remote_close(const nnport_driver *table);

#endif
