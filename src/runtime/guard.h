/* Guards a mapped file that others may overwrite or truncate. It is read only while compiling,
 * between two checks that it is unchanged, and what runs read is copied out of it. */
#ifndef NNPORT_RUNTIME_GUARD_H
#define NNPORT_RUNTIME_GUARD_H

#include "base/status.h"

typedef struct guard guard;

/* `file` covers the whole file, and outlives the guard. */
int nnport_guard_create(const nnport_pool *file, guard **out, nnport_status *st);

/* The rest accept NULL, which guards nothing. */
void nnport_guard_free(guard *g);

/* These enclose each reading of the mapping, and fail if the file has changed. They may nest, and
 * be called from several threads. `rc` is the result of the reading, which `end` returns unless the
 * file has changed. */
int nnport_guard_begin(guard *g, nnport_status *st);
int nnport_guard_end(guard *g, int rc, nnport_status *st);

/* During the first reading: from now on `g` guards the file of `other` too, which must last as
 * long. */
void nnport_guard_add(guard *g, guard *other);

/* While reading: a copy of bytes that lie in the file, made once and freed with the guard. Other
 * bytes are returned as they are. NULL if there is no memory. */
const void *nnport_guard_keep(guard *g, const void *data, size_t length);

#endif
