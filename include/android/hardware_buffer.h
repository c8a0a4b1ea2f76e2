/* Android's hardware buffers, in the BLOB format: plain bytes, in a memfd or a dma-buf. Link with
 * -landroid or -lnativewindow.
 *
 * Unless they say otherwise, functions that return int return 0 or a negated errno. Any number of
 * threads may use a buffer. */
#ifndef ANDROID_HARDWARE_BUFFER_H
#define ANDROID_HARDWARE_BUFFER_H

#include <android/NeuralNetworksTypes.h> /* names AHardwareBuffer, which C99 allows only once */
#include <inttypes.h>

#include "api-level.h"
#include "rect.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Only BLOB can be allocated. */
enum AHardwareBuffer_Format {
    AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM = 0x01,
    AHARDWAREBUFFER_FORMAT_R8G8B8X8_UNORM = 0x02,
    AHARDWAREBUFFER_FORMAT_R8G8B8_UNORM = 0x03,
    AHARDWAREBUFFER_FORMAT_R5G6B5_UNORM = 0x04,
    AHARDWAREBUFFER_FORMAT_R16G16B16A16_FLOAT = 0x16,
    AHARDWAREBUFFER_FORMAT_BLOB = 0x21,
    AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420 = 0x23,
    AHARDWAREBUFFER_FORMAT_R10G10B10A2_UNORM = 0x2b,
    AHARDWAREBUFFER_FORMAT_D16_UNORM = 0x30,
    AHARDWAREBUFFER_FORMAT_D24_UNORM = 0x31,
    AHARDWAREBUFFER_FORMAT_D24_UNORM_S8_UINT = 0x32,
    AHARDWAREBUFFER_FORMAT_D32_FLOAT = 0x33,
    AHARDWAREBUFFER_FORMAT_D32_FLOAT_S8_UINT = 0x34,
    AHARDWAREBUFFER_FORMAT_S8_UINT = 0x35,
    AHARDWAREBUFFER_FORMAT_YCbCr_P010 = 0x36,
    AHARDWAREBUFFER_FORMAT_R8_UNORM = 0x38,
    AHARDWAREBUFFER_FORMAT_R16_UINT = 0x39,
    AHARDWAREBUFFER_FORMAT_R16G16_UINT = 0x3a,
    AHARDWAREBUFFER_FORMAT_R10G10B10A10_UNORM = 0x3b,
};

/* GPU_DATA_BUFFER and SENSOR_DIRECT_DATA ask for a dma-buf, which the buffer is if the process may
 * open /dev/dma_heap/system. PROTECTED_CONTENT cannot be had, and the other uses by devices have no
 * effect. */
enum AHardwareBuffer_UsageFlags {
    AHARDWAREBUFFER_USAGE_CPU_READ_NEVER = 0x0,
    AHARDWAREBUFFER_USAGE_CPU_READ_RARELY = 0x2,
    AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN = 0x3,
    AHARDWAREBUFFER_USAGE_CPU_READ_MASK = 0xf,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_NEVER = 0x0,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_RARELY = 0x20,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN = 0x30,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK = 0xf0,
    AHARDWAREBUFFER_USAGE_GPU_SAMPLED_IMAGE = 0x100,
    AHARDWAREBUFFER_USAGE_GPU_FRAMEBUFFER = 0x200,
    AHARDWAREBUFFER_USAGE_GPU_COLOR_OUTPUT = 0x200,
    AHARDWAREBUFFER_USAGE_COMPOSER_OVERLAY = 0x800,
    AHARDWAREBUFFER_USAGE_PROTECTED_CONTENT = 0x4000,
    AHARDWAREBUFFER_USAGE_VIDEO_ENCODE = 0x10000,
    AHARDWAREBUFFER_USAGE_SENSOR_DIRECT_DATA = 0x800000,
    AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER = 0x1000000,
    AHARDWAREBUFFER_USAGE_GPU_CUBE_MAP = 0x2000000,
    AHARDWAREBUFFER_USAGE_GPU_MIPMAP_COMPLETE = 0x4000000,
};
/* Too wide for an enumeration in C. */
#define AHARDWAREBUFFER_USAGE_FRONT_BUFFER (UINT64_C(1) << 32)

typedef struct AHardwareBuffer_Desc {
    uint32_t width;  /* in bytes */
    uint32_t height; /* 1 */
    uint32_t layers; /* 1 */
    uint32_t format;
    uint64_t usage;
    uint32_t stride; /* `describe` gives the width; `allocate` ignores it */
    uint32_t rfu0;   /* 0 */
    uint64_t rfu1;   /* 0 */
} AHardwareBuffer_Desc;

typedef struct AHardwareBuffer_Plane {
    void *data;
    uint32_t pixelStride, rowStride; /* in bytes */
} AHardwareBuffer_Plane;

typedef struct AHardwareBuffer_Planes {
    uint32_t planeCount;
    AHardwareBuffer_Plane planes[4];
} AHardwareBuffer_Planes;

/* 1 if `allocate` takes this description, and otherwise 0. */
int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc *desc);
/* The buffer is zeroed, and has one reference. */
int AHardwareBuffer_allocate(const AHardwareBuffer_Desc *desc, AHardwareBuffer **outBuffer);
void AHardwareBuffer_acquire(AHardwareBuffer *buffer);
void AHardwareBuffer_release(AHardwareBuffer *buffer);
void AHardwareBuffer_describe(const AHardwareBuffer *buffer, AHardwareBuffer_Desc *outDesc);
/* The same for all handles of one buffer, in any process. */
int AHardwareBuffer_getId(const AHardwareBuffer *buffer, uint64_t *outId);

/* Begins the CPU's access, and gives the address of the first byte whatever `rect` is. `usage` has
 * the CPU's flags only, and asks for no access that the buffer was made without. Unless `fence` is
 * negative, the call waits for that descriptor and closes it. Locks do not exclude each other. */
int AHardwareBuffer_lock(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *rect,
                         void **outVirtualAddress);
int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer *buffer, uint64_t usage, int32_t fence,
                                   const ARect *rect, void **outVirtualAddress,
                                   int32_t *outBytesPerPixel, int32_t *outBytesPerStride);
int AHardwareBuffer_lockPlanes(AHardwareBuffer *buffer, uint64_t usage, int32_t fence,
                               const ARect *rect, AHardwareBuffer_Planes *outPlanes);
/* Ends one lock, and is complete on return: `*fence` becomes -1, unless `fence` is NULL. */
int AHardwareBuffer_unlock(AHardwareBuffer *buffer, int32_t *fence);

/* The receiver gets a handle of its own to the same bytes. */
int AHardwareBuffer_sendHandleToUnixSocket(const AHardwareBuffer *buffer, int socketFd);
int AHardwareBuffer_recvHandleFromUnixSocket(int socketFd, AHardwareBuffer **outBuffer);

/* Additions, for sharing with Linux's devices. The first makes a buffer of the first bytes of `fd`,
 * such as a camera's dma-buf; the caller keeps `fd`. The second returns the buffer's own
 * descriptor, which lasts as long as the buffer. */
int nnport_hardware_buffer_from_fd(const AHardwareBuffer_Desc *desc, int fd,
                                   AHardwareBuffer **buffer);
int nnport_hardware_buffer_fd(const AHardwareBuffer *buffer);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
