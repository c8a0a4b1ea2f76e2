/* Android's shared memory, on memfd. Link with -landroid. */
#ifndef ANDROID_SHARED_MEMORY_H
#define ANDROID_SHARED_MEMORY_H

#include <stddef.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Returns the descriptor of `size` zeroed bytes, to map and close like any other. It closes on
 * exec, and its size cannot change. `name` may be NULL. A size of 0 gives -EINVAL, and any other
 * failure -1 with errno. */
int ASharedMemory_create(const char *name, size_t size);
/* 0 if `fd` is not such a descriptor. */
size_t ASharedMemory_getSize(int fd);
/* Limits later mappings, in every process; those that exist stay as they are. Only the loss of
 * PROT_WRITE is enforced, and it is for good. Returns 0, or -1 with errno. */
int ASharedMemory_setProt(int fd, int prot);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
