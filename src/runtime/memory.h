/* Memory objects: a mapped file, or a buffer made for the roles that a descriptor lists. */
#ifndef NNPORT_RUNTIME_MEMORY_H
#define NNPORT_RUNTIME_MEMORY_H

#include "runtime/device.h"
#include "runtime/guard.h"
#include "runtime/refs.h"

/* An input or output of one compilation. */
typedef struct {
    uint64_t compilation; /* its serial number: a role may outlive it */
    uint32_t index;
    bool output;
} role;

typedef struct ANeuralNetworksMemoryDesc {
    bool finished;
    nnport_operand operand; /* what all roles have in common */
    void *extra;            /* the bytes of `operand.extra` */
    role *roles;
    uint32_t role_count, role_capacity;
    const rt_device *keeper; /* the device that serves every role and has buffers, or NULL */
    bool no_fallback;        /* to the host's memory, should that device fail to make one */
} memory_desc;

/* Whether the CPU's accesses must be announced: see coherence.h. */
typedef enum { COHERENT, UNTRIED, DMA_BUF } coherence;

typedef struct ANeuralNetworksMemory {
    refcount references;
    nnport_pool pool; /* `data` is NULL if the file could not be mapped */
    int map_error;    /* the errno of that */
    int protect;      /* as the client gave it */
    bool writable;
    atomic_bool initialised;
    _Atomic coherence coherence;
    guard *guard;      /* of a whole file, unless that is sealed */
    memory_desc *desc; /* NULL for a file */
    /* NULL unless the memory is this device's `buffer`, and so has no address. */
    const rt_device *device;
    void *buffer;
} rt_memory;

int nnport_memory_from_fd(size_t size, int protect, int fd, size_t offset, rt_memory **out,
                          nnport_status *st);
int nnport_memory_from_file(int fd, rt_memory **out, nnport_status *st);
/* Gives a new memory with a copy of the range if it is in a dma-buf, and otherwise NULL. */
int nnport_memory_copy_if_dma_buf(rt_memory *m, size_t offset, size_t length, rt_memory **out,
                                  nnport_status *st);
int nnport_memory_from_desc(const memory_desc *desc, rt_memory **out, nnport_status *st);
void nnport_memory_release(rt_memory *m);

/* UNMAPPABLE if the memory is neither mapped nor on a device. */
int nnport_memory_check_mapped(const rt_memory *m, nnport_status *st);
/* Checks that the range may play the role with this shape. For memory from a descriptor, it
 * sets `*length`. */
int nnport_memory_check_use(const rt_memory *m, role use, const nnport_shape *shape, size_t offset,
                            size_t *length, nnport_status *st);
/* Records whether a write to the memory succeeded. */
void nnport_memory_written(rt_memory *m, bool success);
/* All of a memory that is on a device. */
int nnport_memory_read(const rt_memory *m, void *data, nnport_status *st);
int nnport_memory_write(const rt_memory *m, const void *data, nnport_status *st);
int nnport_memory_copy(rt_memory *from, rt_memory *to, nnport_status *st);

/* NULL if there is no memory. */
memory_desc *nnport_desc_create(void);
void nnport_desc_free(memory_desc *desc);
int nnport_desc_add_role(memory_desc *desc, role use, const nnport_graph *graph, nnport_status *st);
int nnport_desc_set_dimensions(memory_desc *desc, uint32_t rank, const uint32_t *dimensions,
                               nnport_status *st);

#endif
