/* What libandroid.so makes and libneuralnetworks.so reads, so that neither links the other. */
#ifndef NNPORT_BASE_HARDWARE_BUFFER_H
#define NNPORT_BASE_HARDWARE_BUFFER_H

#include <android/hardware_buffer.h>
#include <stdatomic.h>

/* It changes with the layout below. */
#define HARDWARE_BUFFER_MARK UINT64_C(0x3142484150504e4e)

struct AHardwareBuffer {
    uint64_t mark;
    AHardwareBuffer_Desc desc;
    uint64_t id;
    void *data;
    int fd;
    bool is_dma_buf;
    atomic_uint references, locks;
};

#endif
