#include "session/buffer.h"

#include <stdatomic.h>

#include "base/alloc.h"

/* It lies just before the data. */
typedef struct {
    void *allocation;
    atomic_size_t holders;
} header;

static header *header_of(void *data) { return (header *)data - 1; }

bool nnport_buffer_reserve(buffer *b, size_t length) {
    if (b->data && length <= b->capacity) return true;
    /* Unlike memset, calloc leaves a large one's pages untouched. */
    char *allocation = calloc(1, sizeof(header) + CACHE_LINE + length);
    if (!allocation) return false;
    char *data = allocation + sizeof(header);
    data += -(uintptr_t)data % CACHE_LINE;
    *header_of(data) = (header){allocation, 1};
    nnport_buffer_release(b->data);
    *b = (buffer){data, length};
    return true;
}

void nnport_buffer_hold(void *data) { header_of(data)->holders++; }

void nnport_buffer_release(void *data) {
    if (data && !--header_of(data)->holders) free(header_of(data)->allocation);
}
