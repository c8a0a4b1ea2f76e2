/* Buffers from a dma-buf heap, which needs a kernel driver. This program's own `open`, `ioctl` and
 * `fstatfs` have /dev/null play the heap, and a file in memory the buffer. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "blob.h"

#define EXPORTED __attribute__((visibility("default")))

static enum { ABSENT, FULL, WORKING } heap;
static ino_t dma_buf;
static uint64_t syncs[8];
static size_t sync_count;

static bool is_dma_buf(int fd) {
    struct stat file;
    return !fstat(fd, &file) && file.st_ino == dma_buf;
}

/* No caller here creates a file, and so none gives a mode. */
EXPORTED int open(const char *file, int oflag, ...) {
    if (!strcmp(file, "/dev/dma_heap/system")) file = heap == ABSENT ? "" : "/dev/null";
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, 0);
}

EXPORTED int fstatfs(int fildes, struct statfs *buf) {
    const int result = (int)syscall(SYS_fstatfs, fildes, buf);
    if (is_dma_buf(fildes)) buf->f_type = DMA_BUF_MAGIC;
    return result;
}

static int allocate(struct dma_heap_allocation_data *request) {
    if (heap == FULL) return -1;
    assert_int_equal(request->fd_flags, O_RDWR | O_CLOEXEC);
    request->fd = (uint32_t)file_with("", 1, request->len - 1);
    struct stat file;
    assert_int_equal(fstat((int)request->fd, &file), 0);
    dma_buf = file.st_ino;
    return 0;
}

EXPORTED int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == DMA_HEAP_IOCTL_ALLOC) return allocate(argument);
    if (request != DMA_BUF_IOCTL_SYNC || !is_dma_buf(fd))
        return (int)syscall(SYS_ioctl, fd, request, argument);
    syncs[sync_count++ % COUNT(syncs)] = ((struct dma_buf_sync *)argument)->flags;
    return 0;
}

enum { FOR_A_GPU = READS | WRITES | AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER };

static bool gives_dma_buf(uint64_t usage) {
    AHardwareBuffer *buffer = new_blob(usage);
    const bool answer = is_dma_buf(nnport_hardware_buffer_fd(buffer));
    AHardwareBuffer_release(buffer);
    return answer;
}

API_TEST(a_device_gets_a_dma_buf_where_there_is_one) {
    const size_t descriptors = descriptor_count();
    for (heap = ABSENT; heap <= WORKING; heap++) {
        assert_false(gives_dma_buf(READS | WRITES));
        assert_int_equal(gives_dma_buf(FOR_A_GPU), heap == WORKING);
    }
    assert_int_equal(descriptor_count(), descriptors);
}

API_TEST(locks_and_the_runtime_announce_their_accesses) {
    heap = WORKING;
    AHardwareBuffer *buffer = new_blob(FOR_A_GPU);
    Memory *memory;
    void *data;
    sync_count = 0;
    SUCCEEDS(lock(buffer, WRITES, -1, NULL, &data));
    SUCCEEDS(unlock(buffer, NULL));
    OK(Memory_createFromAHardwareBuffer(buffer, &memory));
    OK(Memory_copy(KEEP(memory), memory_with((float[4]){0}, LENGTH)));
    const uint64_t expected[] = {
        DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW, DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW,
        DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ, DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ};
    assert_int_equal(sync_count, COUNT(expected));
    assert_memory_equal(syncs, expected, sizeof expected);
    AHardwareBuffer_release(buffer);
}
