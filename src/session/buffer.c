/* The memory of inputs and outputs, which a client may hold beyond the runner's use of it. */
#include <stdatomic.h>

#include "base/alloc.h"
#include "import/tflite/program.h"

/* It lies just before the data. */
typedef struct {
    void *allocation;
    atomic_size_t holders;
} header;

static header *header_of(void *data) { return (header *)data - 1; }

void *nnport_data_create(size_t length) {
    /* Unlike memset, calloc leaves a large one's pages untouched. */
    char *allocation = calloc(1, sizeof(header) + CACHE_LINE + length);
    if (!allocation) return NULL;
    char *data = allocation + sizeof(header);
    data += -(uintptr_t)data % CACHE_LINE;
    *header_of(data) = (header){allocation, 1};
    return data;
}

void *nnport_runner_hold_data(const nnport_runner_tensor *tensor) {
    if (!tensor || !tensor->data) return NULL;
    header_of(tensor->data)->holders++;
    return tensor->data;
}

void nnport_runner_release_data(void *data) {
    if (data && !--header_of(data)->holders) free(header_of(data)->allocation);
}
