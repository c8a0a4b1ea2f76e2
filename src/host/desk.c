#include "host/desk.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/plugin.h"

static bool map_mailbox(desk *d, size_t size) {
    static _Atomic uint64_t mappings;
    if (size == d->size) return true;
    void *box = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, d->file, 0);
    if (box == MAP_FAILED) return false;
    if (d->size) munmap(d->box, d->size);
    d->box = box;
    d->size = size;
    d->mapping = ++mappings;
    return true;
}

bool nnport_desk_answer(desk *d) {
    if (!d->size && !map_mailbox(d, sizeof(mailbox))) return false;
    if (nnport_wire_await(d->box, d->socket, HELPER, 0, &d->files)) return false;
    while (d->files.count < d->box->call.descriptor_count)
        if (!nnport_wire_receive(d->socket, &d->files)) return false;
    nnport_status st;
    d->box->reply.handle = 0;
    const int rc = map_mailbox(d, d->box->size) ? nnport_serve(d, blank(&st))
                                                : nnport_out_of_memory(&st, "a mailbox");
    if ((d->box->reply.code = rc)) d->box->status = st;
    nnport_wire_close(&d->files);
    nnport_wire_pass(d->box, d->socket, LIBRARY);
    return true;
}

void nnport_desk_close(desk *d) {
    if (d->size) munmap(d->box, d->size);
    nnport_wire_close(&d->files);
    close(d->socket);
    close(d->file);
    free(d->arguments);
    free(d->attributes);
}
