/* Memory that has a descriptor. */
#ifndef NNPORT_CONFORM_SHARED_H
#define NNPORT_CONFORM_SHARED_H

#include <sys/mman.h>
#include <unistd.h>

#include "base/status.h"

typedef struct {
    char *data; /* NULL while closed */
    size_t length;
    int fd;
} shared_file;

static inline int shared_open(shared_file *f, size_t length, nnport_status *st) {
    *f = (shared_file){NULL, length, memfd_create("nnport-conform", MFD_CLOEXEC)};
    const bool sized = f->fd >= 0 && !ftruncate(f->fd, (off_t)length);
    void *data =
        sized ? mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, f->fd, 0) : MAP_FAILED;
    if (data != MAP_FAILED) {
        f->data = data;
        return 0;
    }
    nnport_status_set(st, ANEURALNETWORKS_OUT_OF_MEMORY, "cannot share %zu bytes: %m", length);
    if (f->fd >= 0) close(f->fd);
    return ANEURALNETWORKS_OUT_OF_MEMORY;
}

static inline void shared_close(shared_file *f) {
    if (f->data) {
        munmap(f->data, f->length);
        close(f->fd);
    }
    f->data = NULL;
}

#endif
