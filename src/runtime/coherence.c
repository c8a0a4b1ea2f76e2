#include "runtime/coherence.h"

#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

/* A writer reads too: it shares cache lines with its neighbours, and later operations may
 * read an output. */
static bool synchronise(const rt_memory *m, uint64_t edge, bool writes) {
    struct dma_buf_sync request = {edge | (writes ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)};
    while (ioctl(m->pool.fd, DMA_BUF_IOCTL_SYNC, &request))
        if (errno != EINTR && errno != EAGAIN) return false;
    return true;
}

static int cannot_synchronise(nnport_status *st) {
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot synchronise a dma-buf: %m");
}

/* The first access shows what the file is. The file system alone would not: before Linux 5.3 it is
 * a shared one. */
int nnport_access_begin(rt_memory *m, bool writes, nnport_status *st) {
    if (m->coherence == COHERENT) return 0;
    if (synchronise(m, DMA_BUF_SYNC_START, writes)) {
        m->coherence = DMA_BUF;
        return 0;
    }
    const int rc = cannot_synchronise(st);
    struct statfs system;
    if (m->coherence == DMA_BUF ||
        (!fstatfs(m->pool.fd, &system) && system.f_type == DMA_BUF_MAGIC))
        return rc;
    m->coherence = COHERENT;
    return st->code = 0;
}

int nnport_access_end(rt_memory *m, bool writes, int rc, nnport_status *st) {
    if (m->coherence != DMA_BUF || synchronise(m, DMA_BUF_SYNC_END, writes) || rc) return rc;
    return cannot_synchronise(st);
}
