/* The dynamic linker prefers a program's own functions to libc's, even for the calls that libc
 * makes itself. These are called while a sanitizer starts, so this file is built without one, and
 * without headers that declare them. */
#include "faults/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/types.h>

fault_state faults;
static _Thread_local bool spared;

static bool fails(unsigned kind) {
    if (!faults.armed || spared) return false;
    const long left = faults.countdown--;
    if (left > 0 || (left < 0 && !faults.lasting)) return false;
    faults.struck |= kind;
    errno = kind == NO_DESCRIPTOR ? EMFILE : kind == NO_THREAD ? EAGAIN : ENOMEM;
    return true;
}

/* Starts the definition of `name`, and gives it next_`name`: the sanitizer's function if there is
 * one, else libc's. */
#define STAND_IN(type, name, ...)                                                              \
    type sanitizers_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak)); \
    type name(__VA_ARGS__);                                                                    \
    static __typeof__(name) *next_##name(void) {                                               \
        static __typeof__(name) *_Atomic next;                                                 \
        if (!next)                                                                             \
            next = sanitizers_##name ? sanitizers_##name                                       \
                                     : (__typeof__(name) *)dlsym(RTLD_NEXT, #name);            \
        return next;                                                                           \
    }                                                                                          \
    type name(__VA_ARGS__)

#pragma GCC visibility push(default)

STAND_IN(void *, malloc, size_t size) { return fails(NO_MEMORY) ? NULL : next_malloc()(size); }
STAND_IN(void *, calloc, size_t count, size_t size) {
    return fails(NO_MEMORY) ? NULL : next_calloc()(count, size);
}
STAND_IN(void *, realloc, void *old, size_t size) {
    return fails(NO_MEMORY) ? NULL : next_realloc()(old, size);
}
STAND_IN(char *, strdup, const char *text) { return fails(NO_MEMORY) ? NULL : next_strdup()(text); }

STAND_IN(void *, reallocarray, void *old, size_t count, size_t size) {
    return fails(NO_MEMORY) ? NULL : next_reallocarray()(old, count, size);
}

STAND_IN(void *, aligned_alloc, size_t alignment, size_t size) {
    return fails(NO_MEMORY) ? NULL : next_aligned_alloc()(alignment, size);
}

STAND_IN(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    return fails(NO_MEMORY) ? ENOMEM : next_posix_memalign()(memory, alignment, size);
}

/* ---- Mappings, which are counted too. ---- */

#define MAP_FAILED ((void *)-1) /* NOLINT(performance-no-int-to-ptr): POSIX says so */

static long pages(size_t length) {
    return (long)((length + getauxval(AT_PAGESZ) - 1) / getauxval(AT_PAGESZ));
}

static void *counted(void *address, long added_pages) {
    if (address != MAP_FAILED) faults.mapped_pages += added_pages;
    return address;
}

STAND_IN(void *, mmap, void *hint, size_t length, int protection, int flags, int fd, off_t offset) {
    if (fails(NO_MAPPING)) return MAP_FAILED;
    return counted(next_mmap()(hint, length, protection, flags, fd, offset), pages(length));
}

STAND_IN(void *, mremap, void *old, size_t old_length, size_t length, int flags, ...) {
    if (fails(NO_MAPPING)) return MAP_FAILED;
    return counted(next_mremap()(old, old_length, length, flags),
                   pages(length) - pages(old_length));
}

STAND_IN(int, munmap, void *address, size_t length) {
    const int result = next_munmap()(address, length);
    if (!result) faults.mapped_pages -= pages(length);
    return result;
}

/* ---- Threads and processes. ---- */

STAND_IN(int, pthread_create, pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *),
         void *argument) {
    return fails(NO_THREAD) ? EAGAIN : next_pthread_create()(thread, how, body, argument);
}

/* A sanitizer asks this as a thread starts, and cannot do without the memory for the answer. */
STAND_IN(int, pthread_getattr_np, pthread_t thread, pthread_attr_t *how) {
    spared = true;
    const int result = next_pthread_getattr_np()(thread, how);
    spared = false;
    return result;
}

STAND_IN(int, posix_spawn, pid_t *pid, const char *path, const void *actions, const void *how,
         char *const *arguments, char *const *environment) {
    return fails(NO_THREAD) ? EAGAIN
                            : next_posix_spawn()(pid, path, actions, how, arguments, environment);
}

/* ---- Descriptors. ---- */

STAND_IN(int, epoll_create1, int flags) {
    return fails(NO_DESCRIPTOR) ? -1 : next_epoll_create1()(flags);
}
STAND_IN(int, mkostemp, char *path, int flags) {
    return fails(NO_DESCRIPTOR) ? -1 : next_mkostemp()(path, flags);
}

STAND_IN(int, memfd_create, const char *name, unsigned flags) {
    return fails(NO_DESCRIPTOR) ? -1 : next_memfd_create()(name, flags);
}

STAND_IN(int, socketpair, int domain, int type, int protocol, int *ends) {
    return fails(NO_DESCRIPTOR) ? -1 : next_socketpair()(domain, type, protocol, ends);
}

STAND_IN(void *, fopen, const char *path, const char *mode) {
    return fails(NO_DESCRIPTOR) ? NULL : next_fopen()(path, mode);
}

STAND_IN(int, open, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return fails(NO_DESCRIPTOR) ? -1 : next_open()(path, flags, mode);
}

STAND_IN(int, fcntl, int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return command == F_DUPFD_CLOEXEC && fails(NO_DESCRIPTOR) ? -1
                                                              : next_fcntl()(fd, command, argument);
}

#pragma GCC visibility pop
