/* A file in memory that no process can resize, so that no mapping of it can raise SIGBUS. */
#ifndef NNPORT_ANDROID_SEALED_FILE_H
#define NNPORT_ANDROID_SEALED_FILE_H

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIXED_SIZE = F_SEAL_GROW | F_SEAL_SHRINK, LONGEST_MEMFD_NAME = 249 };

/* Its descriptor, or -1 with errno. */
static inline int sealed_file(const char *name, size_t size) {
    char label[LONGEST_MEMFD_NAME + 1];
    snprintf(label, sizeof label, "%s", name);
    const int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, FIXED_SIZE))) return fd;
    close(fd);
    return -1;
}

#endif
