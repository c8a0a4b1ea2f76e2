/* UPDATE_SLICE in place. The runtime does it itself, so that a variable or a cache stays where it
 * is on any device. */
#ifndef NNPORT_RUNTIME_UPDATE_H
#define NNPORT_RUNTIME_UPDATE_H

#include "runtime/slot.h"

enum { UPDATED, UPDATE, UPDATE_START, UPDATE_INPUTS }; /* its inputs */

/* What a compute has overwritten in its client's memory: some bytes, then where they
 * belong, and so on. */
typedef struct {
    char *log;
    uint32_t length, capacity;
} undo_log;

/* Puts all that back, and empties the log. */
void nnport_undo(undo_log *undo);

/* Gives `result` the content of the first input, which costs nothing if they share their memory,
 * and writes the slice. `in` has the types of the three `values`. */
int nnport_update_slice(tensor in[UPDATE_INPUTS], slot *const values[UPDATE_INPUTS], slot *result,
                        undo_log *undo, nnport_status *st);

#endif
