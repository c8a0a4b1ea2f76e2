/* A helper process, as the library sees it. */
#ifndef NNPORT_REMOTE_HELPER_H
#define NNPORT_REMOTE_HELPER_H

#include "drivers/remote/channel.h"

typedef struct helper helper;

/* The caller has the one reference. The process is killed when the last goes. */
int nnport_helper_start(const char *program, const char *plugin, helper **out, nnport_status *st);
/* Accepts NULL. */
void nnport_helper_drop(helper *h);

/* Puts a reference in a place that threads share, and drops the one that was there. */
void nnport_helper_keep(helper *h, helper **place);
/* A new reference to the helper in that place. NULL if it is known to be dead, behind with a
 * call, or retired. */
helper *nnport_helper_if_sound(helper *const *place);
/* It goes on serving what it has made, and gets no new work. */
void nnport_helper_retire(helper *h);
/* Ends the process now. Every call then gives DEAD_OBJECT, with this reason. */
void nnport_helper_kill(helper *h, const char *why);

/* Gives the driver's result, or DEAD_OBJECT, or MISSED_DEADLINE_TRANSIENT as soon as the call's
 * deadline passes. */
int nnport_helper_call(helper *h, exchange *x, nnport_status *st);
/* Has the helper free something, unless an abandoned call might still use it. That goes with
 * the process. */
void nnport_helper_free(helper *h, call_kind kind, uint64_t handle, uint64_t session);

#endif
