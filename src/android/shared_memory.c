#include <android/sharedmem.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "android/sealed_file.h"

#ifndef F_SEAL_FUTURE_WRITE /* glibc 2.28 has no name for it */
#define F_SEAL_FUTURE_WRITE 0x10
#endif

int ASharedMemory_create(const char *name, size_t size) {
    if (size) return sealed_file(name ? name : "ASharedMemory", size);
    errno = EINVAL;
    return -EINVAL;
}

/* -1, with errno, unless it is shared memory. */
static int seals_of(int fd) {
    const int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || (seals & FIXED_SIZE) == FIXED_SIZE) return seals;
    errno = EINVAL;
    return -1;
}

size_t ASharedMemory_getSize(int fd) {
    struct stat file;
    return seals_of(fd) < 0 || fstat(fd, &file) ? 0 : (size_t)file.st_size;
}

int ASharedMemory_setProt(int fd, int prot) {
    const int seals = seals_of(fd);
    if (seals < 0) return -1;
    const bool writable = !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE));
    const bool wants_writing = prot & PROT_WRITE;
    if (prot & ~(PROT_READ | PROT_WRITE | PROT_EXEC) || (wants_writing && !writable)) {
        errno = EINVAL;
        return -1;
    }
    return wants_writing == writable ? 0 : fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
}
