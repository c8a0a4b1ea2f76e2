/* A file in memory, for libraries that read through callbacks. */
#ifndef NNPORT_CLI_CURSOR_H
#define NNPORT_CLI_CURSOR_H

#include "files.h"

typedef struct {
    bytes file;
    uint64_t at;      /* may lie past the end */
    size_t last_read; /* how many bytes that gave */
    bool starved;     /* some read got less than it asked for */
} cursor;

static inline size_t cursor_read(cursor *c, void *to, size_t wanted) {
    size_t left = c->at < c->file.length ? c->file.length - c->at : 0;
    c->last_read = MIN(wanted, left);
    if (c->last_read) memcpy(to, c->file.data + c->at, c->last_read);
    c->at += c->last_read;
    c->starved |= c->last_read < wanted;
    return c->last_read;
}

/* As lseek(). */
static inline int64_t cursor_seek(cursor *c, int64_t offset, int whence) {
    uint64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? c->at : c->file.length;
    uint64_t target = origin + (uint64_t)offset;
    if (target > INT64_MAX) return -1;
    c->at = target;
    return (int64_t)target;
}

#endif
