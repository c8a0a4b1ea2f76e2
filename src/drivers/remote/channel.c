#include "drivers/remote/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"

enum { FIRST_MAILBOX_SIZE = 1 << 16 };

static int cannot(const char *what, nnport_status *st) {
    if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN)
        return ANEURALNETWORKS_DEAD_OBJECT;
    return nnport_fail(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT,
                       "cannot %s the helper process: %m", what);
}

static int make_room(channel *c, size_t size, nnport_status *st) {
    if (size <= c->size) return 0;
    size = MAX(size, c->size + c->size / 2);
    void *box = ftruncate(c->file, (off_t)size) ? MAP_FAILED
                : c->box                        ? mremap(c->box, c->size, size, MREMAP_MAYMOVE)
                         : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, c->file, 0);
    if (box == MAP_FAILED) return cannot("share memory with", st);
    c->box = box;
    c->size = size;
    return 0;
}

int nnport_channel_open(int control, channel **out, nnport_status *st) {
    int ends[2];
    channel *c = *out = malloc(sizeof *c);
    if (!c) return nnport_out_of_memory(st, "a channel");
    *c = (channel){-1, nnport_wire_file(0)};
    if (c->file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return cannot("open a channel to", st);
    c->socket = ends[0];
    int rc = make_room(c, FIRST_MAILBOX_SIZE, st);
    if (!rc && !nnport_wire_send(control, &(descriptors){2, {ends[1], c->file}}))
        rc = cannot("reach", st);
    close(ends[1]);
    return rc;
}

void nnport_channels_close(channel *first) {
    for (channel *c = first, *next; c; c = next) {
        next = c->next;
        if (c->box) munmap(c->box, c->size);
        if (c->socket >= 0) close(c->socket);
        if (c->file >= 0) close(c->file);
        free(c);
    }
}

/* ---- Calls. ---- */

void nnport_tame_text(char *text, size_t size) {
    text[size - 1] = 0;
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f) *text = '?';
}

static size_t data_start(const exchange *x) {
    return round_up(sizeof(mailbox) + x->call.item_count * sizeof(wire_item), CACHE_LINE);
}

static size_t room_for(const parcel *p) {
    return p->in || p->out ? round_up(p->length, CACHE_LINE) : 0;
}

static int post(channel *c, exchange *x, nnport_status *st) {
    size_t size = data_start(x);
    for (uint32_t i = 0; i < x->call.item_count; i++) size += room_for(&x->parcels[i]);
    TRY(make_room(c, size, st));
    mailbox *box = c->box;
    size_t at = data_start(x);
    for (uint32_t i = 0; i < x->call.item_count; i++) {
        const parcel *p = &x->parcels[i];
        box->items[i] = (wire_item){p->in || p->out ? at : 0, p->length, p->buffer, p->code};
        if (p->shape) box->items[i].shape = *p->shape;
        if (p->in) memcpy((char *)box + at, p->in, p->length);
        at += room_for(p);
    }
    x->call.descriptor_count = x->files ? x->files->count : 0;
    if (x->files && !nnport_wire_send(c->socket, x->files)) return cannot("send a file to", st);
    box->size = c->size;
    box->call = x->call;
    nnport_wire_pass(box, c->socket, HELPER);
    return 0;
}

static int collect(const mailbox *box, exchange *x, nnport_status *st) {
    x->answered = true;
    x->reply = box->reply;
    /* The compiler must not go back to the mailbox for what was copied. */
    atomic_signal_fence(memory_order_seq_cst);
    if (x->reply.code) {
        *st = box->status;
        nnport_tame_text(st->why, sizeof st->why);
        return st->code = x->reply.code;
    }
    size_t at = data_start(x);
    for (uint32_t i = 0; i < x->call.item_count; i++) {
        const parcel *p = &x->parcels[i];
        if (p->out) memcpy(p->out, (const char *)box + at, p->length);
        at += room_for(p);
        if (!p->reported) continue;
        *p->reported = box->items[i].shape;
        atomic_signal_fence(memory_order_seq_cst);
        if (p->reported->rank > NNPORT_MAX_RANK)
            return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "it reports an output of rank %u",
                               p->reported->rank);
    }
    return 0;
}

int nnport_channel_call(channel *c, exchange *x, nnport_status *st) {
    TRY(post(c, x, st));
    const int rc = nnport_wire_await(c->box, c->socket, LIBRARY, x->call.deadline_ns, NULL);
    x->abandoned = rc == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    if (x->abandoned) return nnport_fail(st, rc, "its helper process did not answer in time");
    return rc ? rc : collect(c->box, x, st);
}
