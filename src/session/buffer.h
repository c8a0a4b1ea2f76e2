/* The memory of inputs, outputs and variables. A client may hold it beyond the
 * session's use of it. */
#ifndef NNPORT_SESSION_BUFFER_H
#define NNPORT_SESSION_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *data; /* aligned to a cache line */
    size_t capacity;
} buffer;

/* If it is too small, or has no data, it moves to zeroed memory. Returns false, with no change, if
 * there is none. */
bool nnport_buffer_reserve(buffer *b, size_t length);
void nnport_buffer_hold(void *data);
/* Accepts NULL. */
void nnport_buffer_release(void *data);

#endif
