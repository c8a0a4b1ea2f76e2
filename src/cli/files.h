/* Reading whole files, and writing a set of files so that all appear or none. */
#ifndef NNPORT_CLI_FILES_H
#define NNPORT_CLI_FILES_H

#include "text.h"

#include <stdint.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Followed by a zero byte that `length` does not count. */
typedef struct {
    uint8_t *data;
    size_t length;
} bytes;

/* Reads a file or a pipe. The caller frees `data`, after a failure too. The reason does not
 * name the file. */
bool file_read(const char *path, size_t limit, bytes *content);

/* With its dot; "" if there is none. */
static inline const char *file_extension(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : "";
}

/* An unsigned integer of `size` bytes. */
static inline uint64_t unsigned_at(const uint8_t *at, size_t size, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | at[big_endian ? i : size - 1 - i];
    return value;
}

/* Starts a temporary file that will become `path`, and makes the folders above it. The stream is
 * valid until the next call of these three, which also finds any error in writing to it. NULL on
 * failure. A file that is replaced keeps its permissions. Interrupts are held from here on. */
FILE *files_stage(const char *path);
bool files_commit(void);
void files_discard(void);

#endif
