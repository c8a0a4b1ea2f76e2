#include "runtime/memory.h"

#include <sys/mman.h>

#include "api/api.h"
#include "base/hardware_buffer.h"
#include "runtime/compilation.h"

#define NEED_BUILDING(desc) \
    REFUSE_IF((desc)->finished, BAD_STATE, "the descriptor has been finished")

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory **memory) {
    NEED_CLEARED(memory);
    INWARD(nnport_memory_from_fd(size, protect, fd, offset, memory, &st));
    return 0;
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc *desc,
                                         ANeuralNetworksMemory **memory) {
    NEED_CLEARED(memory);
    NEED(desc);
    REFUSE_IF(!desc->finished, BAD_STATE, "the descriptor has not been finished");
    INWARD(nnport_memory_from_desc(desc, memory, &st));
    return 0;
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer *ahwb,
                                                    ANeuralNetworksMemory **memory) {
    NEED_CLEARED(memory);
    NEED(ahwb);
    REFUSE_IF(ahwb->mark != HARDWARE_BUFFER_MARK, BAD_DATA,
              "expected a buffer from nnport's libandroid.so, of the same version");
    const int protect = PROT_READ | PROT_WRITE;
    INWARD(nnport_memory_from_fd(ahwb->desc.width, protect, ahwb->fd, 0, memory, &st));
    return 0;
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory *memory) { nnport_memory_release(memory); }

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory *src, const ANeuralNetworksMemory *dst) {
    NEED(src);
    NEED(dst);
    INWARD(nnport_memory_copy((ANeuralNetworksMemory *)src, (ANeuralNetworksMemory *)dst, &st));
    return 0;
}

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc **desc) {
    NEED(desc);
    *desc = nnport_desc_create();
    REFUSE_IF(!*desc, OUT_OF_MEMORY, "no memory for a descriptor");
    return 0;
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc *desc) { nnport_desc_free(desc); }

static int add_role(memory_desc *desc, const rt_compilation *c, bool output, uint32_t index,
                    float frequency, nnport_status *st) {
    if (!c->partition)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the compilation is not ready");
    TRY(nnport_check_position(c, output, index, st));
    if (!(frequency > 0 && frequency <= 1))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the frequency is %g, expected one in (0, 1]", frequency);
    return nnport_compilation_add_role(c, output, index, desc, st);
}

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc *desc,
                                           const ANeuralNetworksCompilation *compilation,
                                           uint32_t index, float frequency) {
    NEED(desc);
    NEED(compilation);
    NEED_BUILDING(desc);
    INWARD(add_role(desc, compilation, false, index, frequency, &st));
    return 0;
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc *desc,
                                            const ANeuralNetworksCompilation *compilation,
                                            uint32_t index, float frequency) {
    NEED(desc);
    NEED(compilation);
    NEED_BUILDING(desc);
    INWARD(add_role(desc, compilation, true, index, frequency, &st));
    return 0;
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc *desc, uint32_t rank,
                                            const uint32_t *dimensions) {
    NEED(desc);
    if (rank) NEED(dimensions);
    NEED_BUILDING(desc);
    REFUSE_IF(dimensions && !rank, BAD_DATA, "dimensions is not NULL, but the rank is 0");
    INWARD(nnport_desc_set_dimensions(desc, rank, dimensions, &st));
    return 0;
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc *desc) {
    NEED(desc);
    NEED_BUILDING(desc);
    REFUSE_IF(!desc->role_count, BAD_DATA, "the descriptor has no role");
    desc->finished = true;
    return 0;
}
