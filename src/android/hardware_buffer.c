/* Making hardware buffers, and the CPU's access to them. */
#include "base/hardware_buffer.h"

#include <errno.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "android/sealed_file.h"

enum {
    CPU_READS = AHARDWAREBUFFER_USAGE_CPU_READ_MASK,
    CPU_WRITES = AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK,
    FOR_DEVICES = AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER | AHARDWAREBUFFER_USAGE_SENSOR_DIRECT_DATA
};

/* ---- Lifetime. ---- */

int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc *desc) {
    if (!desc || desc->format != AHARDWAREBUFFER_FORMAT_BLOB || desc->rfu0 || desc->rfu1) return 0;
    const bool is_one_row = desc->width && desc->height == 1 && desc->layers == 1;
    return is_one_row && !(desc->usage & AHARDWAREBUFFER_USAGE_PROTECTED_CONTENT);
}

/* Takes `fd`, unless it fails. */
static int adopt(const AHardwareBuffer_Desc *desc, int fd, AHardwareBuffer **out) {
    struct stat file;
    struct statfs system;
    if (fstat(fd, &file) || fstatfs(fd, &system)) return -errno;
    if (file.st_size < desc->width) return -EINVAL;
    void *data = mmap(NULL, desc->width, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) return -errno;
    AHardwareBuffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        munmap(data, desc->width);
        return -ENOMEM;
    }
    *buffer = (AHardwareBuffer){.mark = HARDWARE_BUFFER_MARK,
                                .desc = *desc,
                                .id = (uint64_t)file.st_dev << 48 ^ file.st_ino,
                                .data = data,
                                .fd = fd,
                                .is_dma_buf = system.f_type == DMA_BUF_MAGIC,
                                .references = 1};
    buffer->desc.stride = desc->width;
    *out = buffer;
    return 0;
}

/* `fd` is a new descriptor, or -1 with errno. */
static int adopt_or_close(const AHardwareBuffer_Desc *desc, int fd, AHardwareBuffer **out) {
    if (fd < 0) return -errno;
    const int code = adopt(desc, fd, out);
    if (code) close(fd);
    return code;
}

/* -1 if the system has none to give. */
static int new_dma_buf(size_t size) {
    const int heap = open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC);
    if (heap < 0) return -1;
    struct dma_heap_allocation_data request = {.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
    const int failed = ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request);
    close(heap);
    return failed ? -1 : (int)request.fd;
}

int AHardwareBuffer_allocate(const AHardwareBuffer_Desc *desc, AHardwareBuffer **outBuffer) {
    if (!outBuffer) return -EINVAL;
    *outBuffer = NULL;
    if (!AHardwareBuffer_isSupported(desc)) return -EINVAL;
    int fd = desc->usage & FOR_DEVICES ? new_dma_buf(desc->width) : -1;
    if (fd < 0) fd = sealed_file("AHardwareBuffer", desc->width);
    return adopt_or_close(desc, fd, outBuffer);
}

int nnport_hardware_buffer_from_fd(const AHardwareBuffer_Desc *desc, int fd,
                                   AHardwareBuffer **buffer) {
    if (!buffer) return -EINVAL;
    *buffer = NULL;
    if (!AHardwareBuffer_isSupported(desc)) return -EINVAL;
    return adopt_or_close(desc, fcntl(fd, F_DUPFD_CLOEXEC, 0), buffer);
}

void AHardwareBuffer_acquire(AHardwareBuffer *buffer) {
    if (buffer) buffer->references++;
}

void AHardwareBuffer_release(AHardwareBuffer *buffer) {
    if (!buffer || --buffer->references) return;
    munmap(buffer->data, buffer->desc.width);
    close(buffer->fd);
    free(buffer);
}

void AHardwareBuffer_describe(const AHardwareBuffer *buffer, AHardwareBuffer_Desc *outDesc) {
    if (buffer && outDesc) *outDesc = buffer->desc;
}

int AHardwareBuffer_getId(const AHardwareBuffer *buffer, uint64_t *outId) {
    if (!buffer || !outId) return -EINVAL;
    *outId = buffer->id;
    return 0;
}

int nnport_hardware_buffer_fd(const AHardwareBuffer *buffer) {
    return buffer ? buffer->fd : -EINVAL;
}

/* ---- Locks. ---- */

/* A start and its end must agree, and locks may end in any order, so each announces all that the
 * buffer allows. */
static int synchronise(const AHardwareBuffer *buffer, uint64_t edge) {
    const uint64_t access = buffer->desc.usage & CPU_WRITES ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ;
    struct dma_buf_sync request = {edge | access};
    while (buffer->is_dma_buf && ioctl(buffer->fd, DMA_BUF_IOCTL_SYNC, &request))
        if (errno != EINTR && errno != EAGAIN) return -errno;
    return 0;
}

static int wait_and_close(int fence) {
    struct pollfd watch = {fence, POLLIN};
    const int code = TEMP_FAILURE_RETRY(poll(&watch, 1, -1)) < 0 ? -errno : 0;
    if (watch.revents & POLLNVAL) return -EINVAL;
    close(fence);
    return watch.revents & POLLERR ? -EIO : code;
}

static bool allows(const AHardwareBuffer *buffer, uint64_t usage) {
    if (!usage || usage & ~(uint64_t)(CPU_READS | CPU_WRITES)) return false;
    if (usage & CPU_READS && !(buffer->desc.usage & CPU_READS)) return false;
    return !(usage & CPU_WRITES) || buffer->desc.usage & CPU_WRITES;
}

static bool holds(const AHardwareBuffer *buffer, const ARect *r) {
    const bool has_columns = r->left >= 0 && r->left <= r->right;
    const bool has_rows = r->top >= 0 && r->top <= r->bottom && r->bottom <= 1;
    return has_columns && has_rows && (uint32_t)r->right <= buffer->desc.width;
}

int AHardwareBuffer_lock(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *rect,
                         void **outVirtualAddress) {
    if (!buffer || !outVirtualAddress || !allows(buffer, usage) || (rect && !holds(buffer, rect))) {
        if (fence >= 0) close(fence);
        return -EINVAL;
    }
    int code = fence < 0 ? 0 : wait_and_close(fence);
    if (!code) code = synchronise(buffer, DMA_BUF_SYNC_START);
    if (code) return code;
    buffer->locks++;
    *outVirtualAddress = buffer->data;
    return 0;
}

int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer *buffer, uint64_t usage, int32_t fence,
                                   const ARect *rect, void **outVirtualAddress,
                                   int32_t *outBytesPerPixel, int32_t *outBytesPerStride) {
    const int code = AHardwareBuffer_lock(buffer, usage, fence, rect, outVirtualAddress);
    if (code) return code;
    if (outBytesPerPixel) *outBytesPerPixel = 1;
    if (outBytesPerStride) *outBytesPerStride = (int32_t)buffer->desc.width;
    return 0;
}

int AHardwareBuffer_lockPlanes(AHardwareBuffer *buffer, uint64_t usage, int32_t fence,
                               const ARect *rect, AHardwareBuffer_Planes *outPlanes) {
    void *data;
    const int code = AHardwareBuffer_lock(buffer, usage, fence, rect, outPlanes ? &data : NULL);
    if (code) return code;
    *outPlanes = (AHardwareBuffer_Planes){1, {{data, 1, buffer->desc.width}}};
    return 0;
}

int AHardwareBuffer_unlock(AHardwareBuffer *buffer, int32_t *fence) {
    if (fence) *fence = -1;
    unsigned locks = buffer ? buffer->locks : 0;
    while (locks && !atomic_compare_exchange_weak(&buffer->locks, &locks, locks - 1)) continue;
    return locks ? synchronise(buffer, DMA_BUF_SYNC_END) : -EINVAL;
}
