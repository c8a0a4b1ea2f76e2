#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "graph/limits.h"
#include "runtime/coherence.h"
#include "runtime/slot.h"

/* ---- Descriptors. ---- */

memory_desc *nnport_desc_create(void) {
    memory_desc *desc = calloc(1, sizeof *desc);
    if (desc) desc->operand.shape.rank = NNPORT_UNKNOWN;
    return desc;
}

void nnport_desc_free(memory_desc *desc) {
    if (!desc) return;
    free(desc->extra);
    free(desc->roles);
    free(desc);
}

static void *duplicate(const void *data, size_t length) {
    void *copy = alloc_array(length, 1);
    return copy && length ? memcpy(copy, data, length) : copy;
}

static bool has_role(const memory_desc *desc, role use) {
    for (const role *r = desc->roles; r && r < desc->roles + desc->role_count; r++)
        if (r->compilation == use.compilation && r->index == use.index && r->output == use.output)
            return true;
    return false;
}

static int check_same_type(const memory_desc *desc, const nnport_operand *o, const void *extra,
                           nnport_status *st) {
    const nnport_operand *own = &desc->operand;
    if (own->type != o->type || own->scale != o->scale || own->zero_point != o->zero_point)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "expected %s with scale %g and zero point %d, found %s with %g and %d",
                           nnport_type_name(own->type), own->scale, own->zero_point,
                           nnport_type_name(o->type), o->scale, o->zero_point);
    if (own->channel_dim != o->channel_dim || own->extra.length != o->extra.length ||
        (o->extra.length && memcmp(desc->extra, extra, o->extra.length) != 0))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the per-channel scales differ");
    return 0;
}

static int check_shape(const memory_desc *desc, const nnport_shape *shape, nnport_status *st) {
    if (nnport_shapes_agree(&desc->operand.shape, shape)) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the shape %s conflicts with the memory's %s",
                       SHAPE_TEXT(shape), SHAPE_TEXT(&desc->operand.shape));
}

int nnport_desc_add_role(memory_desc *desc, role use, const nnport_graph *graph,
                         nnport_status *st) {
    const nnport_operand *o =
        &graph->operands[(use.output ? graph->outputs : graph->inputs)[use.index]];
    const void *extra = nnport_span_data(graph, o->extra);
    if (has_role(desc, use))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the role has been added before");
    if (desc->role_count) TRY(check_same_type(desc, o, extra, st));
    TRY(check_shape(desc, &o->shape, st));
    if (!RESERVE(desc->roles, desc->role_capacity, desc->role_count + 1) ||
        (!desc->extra && !(desc->extra = duplicate(extra, o->extra.length))))
        return nnport_out_of_memory(st, "a role");
    const nnport_shape before = desc->operand.shape;
    desc->operand = *o;
    shape_refine(&desc->operand.shape, &before);
    desc->roles[desc->role_count++] = use;
    return 0;
}

int nnport_desc_set_dimensions(memory_desc *desc, uint32_t rank, const uint32_t *dimensions,
                               nnport_status *st) {
    if (rank > NNPORT_MAX_RANK)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the rank is %u, expected at most %d",
                           rank, NNPORT_MAX_RANK);
    nnport_shape shape = {rank ? rank : NNPORT_UNKNOWN};
    for (uint32_t i = 0; i < rank; i++)
        shape.dim[i] = dimensions[i] ? dimensions[i] : NNPORT_UNKNOWN;
    TRY(check_shape(desc, &shape, st));
    shape_refine(&desc->operand.shape, &shape);
    return 0;
}

/* ---- Memories. ---- */

static rt_memory *create(size_t size, bool writable) {
    rt_memory *m = malloc(sizeof *m);
    if (m)
        *m = (rt_memory){.references = 1, .pool = {.length = size, .fd = -1}, .writable = writable};
    return m;
}

static size_t offset_in_page(const rt_memory *m) {
    return m->pool.fd_offset % (size_t)sysconf(_SC_PAGESIZE);
}

int nnport_memory_from_fd(size_t size, int protect, int fd, size_t offset, rt_memory **out,
                          nnport_status *st) {
    struct stat file;
    if (fstat(fd, &file))
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot use descriptor %d: %m", fd);
    /* Touching a mapping past the end of its file would raise SIGBUS. */
    const uint64_t limit = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : INT64_MAX;
    if (saturating_add(offset, size) > limit)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%zu bytes at offset %zu do not fit in a file of %lld bytes", size,
                           offset, (long long)file.st_size);
    rt_memory *m = create(size, protect & PROT_WRITE);
    if (!m) return nnport_out_of_memory(st, "a memory object");
    if ((m->pool.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(m);
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot duplicate descriptor %d: %m", fd);
    }
    m->initialised = true;
    m->protect = protect;
    m->coherence = S_ISCHR(file.st_mode) || S_ISBLK(file.st_mode) ? COHERENT : UNTRIED;
    m->pool.fd_offset = offset;
    m->pool.discardable = !m->writable && S_ISREG(file.st_mode);
    const size_t lead = offset_in_page(m);
    char *base = mmap(NULL, lead + size, PROT_READ | (protect & PROT_WRITE), MAP_SHARED, m->pool.fd,
                      (off_t)(offset - lead));
    if (base == MAP_FAILED)
        m->map_error = errno;
    else
        m->pool.data = base + lead;
    *out = m;
    return 0;
}

static bool is_sealed(int fd) {
    const int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_WRITE && seals & F_SEAL_SHRINK;
}

int nnport_memory_from_file(int fd, rt_memory **out, nnport_status *st) {
    struct stat file;
    if (fstat(fd, &file) || !S_ISREG(file.st_mode) || !file.st_size)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "descriptor %d: expected a regular file that is not empty", fd);
    rt_memory *m;
    TRY(nnport_memory_from_fd((size_t)file.st_size, PROT_READ, fd, 0, &m, st));
    m->coherence = COHERENT;
    int rc = nnport_memory_check_mapped(m, st);
    if (rc && m->map_error == ENOMEM) rc = ANEURALNETWORKS_OUT_OF_MEMORY;
    if (!rc && !is_sealed(fd)) rc = nnport_guard_create(&m->pool, &m->guard, st);
    if (rc)
        nnport_memory_release(m);
    else
        *out = m;
    return rc;
}

int nnport_memory_copy_if_dma_buf(rt_memory *m, size_t offset, size_t length, rt_memory **out,
                                  nnport_status *st) {
    *out = NULL;
    if (!m->pool.data || saturating_add(offset, length) > m->pool.length) return 0;
    TRY(nnport_access_begin(m, false, st));
    if (m->coherence != DMA_BUF) return 0;
    rt_memory *copy = create(length, false);
    void *data = copy ? nnport_alloc_aligned(length) : NULL;
    if (data) {
        copy->pool.data = memcpy(data, (const char *)m->pool.data + offset, length);
        copy->protect = m->protect;
    }
    const int rc =
        nnport_access_end(m, false, data ? 0 : nnport_out_of_memory(st, "a constant"), st);
    if (rc)
        nnport_memory_release(copy);
    else
        *out = copy;
    return rc;
}

static int allocate(rt_memory *m, nnport_status *st) {
    const rt_device *d = m->desc->keeper;
    if (d) {
        const int rc =
            d->driver.create_buffer(d->driver.context, m->pool.length, &m->buffer, blank(st));
        if (!rc) {
            m->device = d;
            return 0;
        }
        nnport_device_failure(d, rc, st);
        if (m->desc->no_fallback) return st->code;
        nnport_log(NNPORT_LOG_ERROR, "falling back to the host's memory: %s", st->why);
    }
    void *data = nnport_alloc_aligned(m->pool.length);
    if (!data) return nnport_out_of_memory(st, "the memory's buffer");
    m->pool.data = memset(data, 0, m->pool.length);
    return 0;
}

int nnport_memory_from_desc(const memory_desc *desc, rt_memory **out, nnport_status *st) {
    const nnport_operand *o = &desc->operand;
    const uint64_t size = shape_is_known(&o->shape) ? byte_size(o->type, &o->shape) : UINT64_MAX;
    if (size > MAX_TENSOR_BYTES)
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                           "the shape is %s, expected a known size under 4 GiB",
                           SHAPE_TEXT(&o->shape));
    rt_memory *m = create(size, true);
    if (!m) return nnport_out_of_memory(st, "a memory object");
    if ((m->desc = duplicate(desc, sizeof *desc))) {
        m->desc->extra = duplicate(desc->extra, o->extra.length);
        m->desc->roles = duplicate(desc->roles, desc->role_count * sizeof(role));
    }
    const int rc = m->desc && m->desc->extra && m->desc->roles
                       ? allocate(m, st)
                       : nnport_out_of_memory(st, "a memory's roles");
    if (rc)
        nnport_memory_release(m);
    else
        *out = m;
    return rc;
}

void nnport_memory_release(rt_memory *m) {
    if (!m || !ref_drop(&m->references)) return;
    char *data = (char *)m->pool.data;
    if (m->device) {
        m->device->driver.free_buffer(m->buffer);
    } else if (m->pool.fd < 0) {
        free(data);
    } else {
        if (data) munmap(data - offset_in_page(m), offset_in_page(m) + m->pool.length);
        close(m->pool.fd);
    }
    nnport_guard_free(m->guard);
    nnport_desc_free(m->desc);
    free(m);
}

int nnport_memory_check_mapped(const rt_memory *m, nnport_status *st) {
    if (m->pool.data || m->device) return 0;
    errno = m->map_error;
    return nnport_fail(st, ANEURALNETWORKS_UNMAPPABLE,
                       "cannot map a memory of %zu bytes for %s: %m", (size_t)m->pool.length,
                       m->writable ? "writing" : "reading");
}

int nnport_memory_check_use(const rt_memory *m, role use, const nnport_shape *shape, size_t offset,
                            size_t *length, nnport_status *st) {
    if (m->desc) {
        if (offset || *length)
            return nnport_fail(
                st, ANEURALNETWORKS_BAD_DATA,
                "offset and length are %zu and %zu, expected 0 and 0 for memory from a descriptor",
                offset, *length);
        if (!has_role(m->desc, use))
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                               "the memory's descriptor does not list this role");
        *length = m->pool.length;
        return check_shape(m->desc, shape, st);
    }
    if (!*length || saturating_add(offset, *length) > m->pool.length)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%zu bytes at offset %zu are no range in a memory of %zu bytes", *length,
                           offset, (size_t)m->pool.length);
    if (use.output && !m->writable)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the memory is read-only");
    return 0;
}

void nnport_memory_written(rt_memory *m, bool success) {
    if (m->desc) m->initialised = success;
}

static int check_copy(const rt_memory *from, const rt_memory *to, nnport_status *st) {
    if (!from->initialised)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the source has not been initialised");
    if (from->desc && to->desc) {
        TRY(check_same_type(to->desc, &from->desc->operand, from->desc->extra, st));
        TRY(check_shape(to->desc, &from->desc->operand.shape, st));
    }
    if (from->pool.length != to->pool.length)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the source has %zu bytes and the target %zu", (size_t)from->pool.length,
                           (size_t)to->pool.length);
    if (!to->writable) return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the target is read-only");
    TRY(nnport_memory_check_mapped(from, st));
    return nnport_memory_check_mapped(to, st);
}

int nnport_memory_read(const rt_memory *m, void *data, nnport_status *st) {
    const int rc = m->device->driver.read_buffer(m->buffer, data, m->pool.length, blank(st));
    return rc ? nnport_device_failure(m->device, rc, st) : 0;
}

int nnport_memory_write(const rt_memory *m, const void *data, nnport_status *st) {
    const int rc = m->device->driver.write_buffer(m->buffer, data, m->pool.length, blank(st));
    return rc ? nnport_device_failure(m->device, rc, st) : 0;
}

static int copy(const rt_memory *from, const rt_memory *to, nnport_status *st) {
    if (!from->device && !to->device) {
        memcpy((void *)to->pool.data, from->pool.data, from->pool.length);
        return 0;
    }
    if (!from->device) return nnport_memory_write(to, from->pool.data, st);
    if (!to->device) return nnport_memory_read(from, (void *)to->pool.data, st);
    void *between = nnport_alloc_aligned(from->pool.length);
    int rc = between ? nnport_memory_read(from, between, st)
                     : nnport_out_of_memory(st, "a copy between devices");
    if (!rc) rc = nnport_memory_write(to, between, st);
    free(between);
    return rc;
}

static int copy_into(const rt_memory *from, rt_memory *to, nnport_status *st) {
    TRY(nnport_access_begin(to, true, st));
    return nnport_access_end(to, true, copy(from, to, st), st);
}

static int copy_from(rt_memory *from, rt_memory *to, nnport_status *st) {
    TRY(nnport_access_begin(from, false, st));
    return nnport_access_end(from, false, copy_into(from, to, st), st);
}

int nnport_memory_copy(rt_memory *from, rt_memory *to, nnport_status *st) {
    if (from == to) return 0;
    int rc = check_copy(from, to, st);
    if (!rc) rc = nnport_guard_begin(from->guard, st);
    if (!rc) rc = nnport_guard_end(from->guard, copy_from(from, to, st), st);
    nnport_memory_written(to, !rc);
    return rc;
}
