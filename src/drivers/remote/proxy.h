/* The objects of the stand-in. Each belongs to the helper process that made it, and
 * dies with that. */
#ifndef NNPORT_REMOTE_PROXY_H
#define NNPORT_REMOTE_PROXY_H

#include "drivers/remote/helper.h"

/* A prepared graph, or a buffer. */
typedef struct {
    helper *helper;
    uint64_t handle;
    const nnport_graph *graph;
    const char *device;
} proxy;

typedef struct {
    const proxy *prepared;
    uint64_t handle; /* 0 until a run has opened it */
    bool asked;      /* whether a run has tried to */
    bool in_step;    /* whether the plug-in surely saw the last run's arguments */
} proxy_session;

/* The entries of the table that need no device (run.c). */
int nnport_proxy_execute(void *prepared, nnport_request *request, nnport_status *st);
int nnport_proxy_read(void *buffer, void *data, size_t length, nnport_status *st);
int nnport_proxy_write(void *buffer, const void *data, size_t length, nnport_status *st);

static inline parcel parcel_of(const nnport_attribute *a) {
    return (parcel){a->data, .length = a->length, .code = a->code};
}

/* Gives an empty file for the helper to write to. */
int nnport_proxy_open_file(descriptors *files, nnport_status *st);
/* Gives what it wrote, which the caller frees, unless that is more than `limit` bytes. */
int nnport_proxy_read_file(int fd, size_t limit, void **data, size_t *length, nnport_status *st);

#endif
