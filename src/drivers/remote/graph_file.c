/* A graph as a file: a header, the graph's arrays, and the constants that lie in no read-only file.
 * The file is pool 0 of the helper's graph. */
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "drivers/remote/wire.h"

typedef struct {
    nnport_graph graph; /* in place of each pointer, an offset */
    nnport_pool pools[MAX_DESCRIPTORS];
} header;

typedef struct {
    const nnport_graph *graph;
    descriptors *files;
    header header;
    char *base; /* NULL while only measuring */
    size_t length;
} packer;

static size_t put(packer *p, const void *data, size_t length) {
    const size_t at = round_up(p->length, length < CACHE_LINE ? sizeof(int64_t) : CACHE_LINE);
    if (p->base && length) memcpy(p->base + at, data, length);
    p->length = at + length;
    return at;
}

/* The place of a read-only file among the helper's pools, or 0 if its constants are
 * to be copied. */
static uint32_t shared_pool(packer *p, const nnport_pool *pool) {
    if (!pool->discardable) return 0;
    uint32_t at = 1;
    while (at < p->files->count && p->header.pools[at].data != pool->data) at++;
    if (at == MAX_DESCRIPTORS) return 0;
    if (at == p->files->count) p->files->fd[p->files->count++] = pool->fd;
    p->header.pools[at] = *pool;
    return at;
}

static nnport_span put_span(packer *p, nnport_span span) {
    if (!span.length) return (nnport_span){0};
    const uint32_t pool = shared_pool(p, &p->graph->pools[span.pool]);
    return (nnport_span){pool, span.length,
                         pool ? span.offset
                              : put(p, nnport_span_data(p->graph, span), span.length)};
}

#define PUT_ARRAY(p, array, count) \
    ((p)->header.graph.array =     \
         (const void *)put(p, (p)->graph->array, (p)->graph->count * sizeof *(p)->graph->array))

/* NOLINTBEGIN(performance-no-int-to-ptr): the offsets */
static void pack(packer *p) {
    p->length = sizeof(header);
    p->header.graph = *p->graph;
    PUT_ARRAY(p, operands, operand_count);
    PUT_ARRAY(p, operations, operation_count);
    PUT_ARRAY(p, indices, index_count);
    PUT_ARRAY(p, inputs, input_count);
    PUT_ARRAY(p, outputs, output_count);
    for (uint32_t i = 0; i < p->graph->operand_count; i++) {
        nnport_operand o = p->graph->operands[i];
        if (o.lifetime == NNPORT_CONSTANT) o.value = put_span(p, o.value);
        o.extra = put_span(p, o.extra);
        if (p->base)
            memcpy(p->base + (size_t)p->header.graph.operands + i * sizeof o, &o, sizeof o);
    }
    p->header.graph.pool_count = p->files->count;
    if (p->base) memcpy(p->base, &p->header, sizeof(header));
}
/* NOLINTEND(performance-no-int-to-ptr) */

int nnport_graph_send(const nnport_graph *graph, descriptors *files, nnport_status *st) {
    packer p = {graph, files};
    files->count = 1;
    pack(&p);
    const int fd = files->fd[0] = nnport_wire_file(p.length);
    if (fd < 0 || (p.base = mmap(NULL, p.length, PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0)) ==
                      MAP_FAILED) {
        nnport_status_set(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT,
                          "cannot share a graph of %zu bytes: %m", p.length);
        if (fd >= 0) close(fd);
        return ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT;
    }
    pack(&p);
    munmap(p.base, p.length);
    return 0;
}

/* ---- In the helper. ---- */

static size_t offset_in_page(const nnport_pool *pool) {
    return pool->fd_offset % (size_t)sysconf(_SC_PAGESIZE);
}

static int map_pool(nnport_pool *pool, int fd, uint64_t length, uint64_t offset,
                    nnport_status *st) {
    pool->length = length;
    pool->fd_offset = offset;
    const size_t lead = offset_in_page(pool);
    const char *base = mmap(NULL, lead + length, PROT_READ, MAP_SHARED, fd, (off_t)(offset - lead));
    if (base == MAP_FAILED)
        return nnport_fail(st, ANEURALNETWORKS_UNMAPPABLE, "the helper cannot map a graph: %m");
    pool->data = base + lead;
    return 0;
}

int nnport_graph_map(const descriptors *files, mapped_graph *m, nnport_status *st) {
    const uint32_t count = m->graph.pool_count = files->count;
    for (uint32_t i = 0; i < count; i++)
        m->pools[i] = (nnport_pool){.fd = -1, .discardable = i > 0};
    struct stat file;
    TRY(map_pool(&m->pools[0], files->fd[0],
                 fstat(files->fd[0], &file) ? 0 : (uint64_t)file.st_size, 0, st));
    const char *base = m->pools[0].data;
    const header *h = m->pools[0].data;
    for (uint32_t i = 1; i < count; i++)
        TRY(map_pool(&m->pools[i], files->fd[i], h->pools[i].length, h->pools[i].fd_offset, st));
    nnport_graph *g = &m->graph;
    *g = h->graph;
    g->operands = (const void *)(base + (size_t)g->operands);
    g->operations = (const void *)(base + (size_t)g->operations);
    g->indices = (const void *)(base + (size_t)g->indices);
    g->inputs = (const void *)(base + (size_t)g->inputs);
    g->outputs = (const void *)(base + (size_t)g->outputs);
    g->pools = m->pools;
    return 0;
}

void nnport_graph_unmap(mapped_graph *m) {
    for (const nnport_pool *pool = m->pools; pool < m->pools + m->graph.pool_count; pool++)
        if (pool->data)
            munmap((char *)pool->data - offset_in_page(pool), offset_in_page(pool) + pool->length);
}
