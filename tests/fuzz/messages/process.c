/* Stands in for helper processes: a call is answered when the library begins to wait for it. The
 * linker sends the calls of four functions here. */
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/plugin.h"
#include "host/desk.h"
#include "rig.h"

enum { MAX_FD = 256 };

static desk desks[MAX_FD], arrived; /* by the library's socket */
static wire_call undo[MAX_CALLS];   /* the calls that free what the helpers still hold */
static uint32_t undo_count;

#define WRAP(function)                                                 \
    __typeof__(function) real_##function __asm__("__real_" #function), \
        fake_##function __asm__("__wrap_" #function)
WRAP(posix_spawn);
WRAP(nnport_plugin_open);
WRAP(nnport_wire_send);
WRAP(nnport_wire_await);

int fake_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const argv[],
                     char *const environment[]) {
    (void)path, (void)actions, (void)attributes, (void)argv, (void)environment;
    return *pid = 0; /* which the library neither signals nor waits for */
}

int fake_nnport_plugin_open(const char *path, const nnport_driver **driver, nnport_status *st) {
    (void)path, (void)st;
    return *driver = &echo, 0;
}

bool fake_nnport_wire_send(int socket, const descriptors *files) {
    struct stat first;
    if (fstat(files->fd[0], &first) || !S_ISSOCK(first.st_mode))
        return real_nnport_wire_send(socket, files);
    arrived = (desk){"echo", dup(files->fd[0]), dup(files->fd[1])};
    return true;
}

static void answer(desk *d) {
    REQUIRE(nnport_desk_answer(d));
    const wire_call *call = &d->box->call;
    const bool model = call->kind == CALL_PREPARE || call->kind == CALL_RESTORE;
    if ((model || call->kind == CALL_CREATE_BUFFER) && !d->box->reply.code)
        undo[undo_count++] =
            (wire_call){model ? CALL_RELEASE : CALL_FREE_BUFFER, .handle = d->box->reply.handle};
    for (uint32_t i = 0; i < undo_count; i++)
        if (undo[i].kind == call->kind && undo[i].handle == call->handle)
            undo[i] = undo[--undo_count];
}

/* Overwrites the reply, the status, the items or the data, and fills the file that came
 * with the call. */
static void lie(mailbox *box, int file) {
    const size_t size = box->size, data = box->call.item_count ? box->items[0].offset : 0;
    const size_t places[] = {offsetof(mailbox, reply), offsetof(mailbox, status),
                             offsetof(mailbox, items), data, 0};
    overrun = true;
    for (uint32_t edits = below(8); edits--;) {
        size_t at = places[below(COUNT_OF(places))];
        at = (at + some_length()) % size;
        if (below(2))
            next_bytes(&input, (char *)box + at, size - at);
        else
            memset((char *)box + at, next_byte(&input), MIN(size - at, 1024));
    }
    uint8_t bytes[2 * sizeof(wire_step)] = {0};
    next_bytes(&input, bytes, sizeof bytes);
    if (file >= 0) REQUIRE(write(file, bytes, below(sizeof bytes)) >= 0);
    if (file >= 0 && below(16) == 15) REQUIRE(!ftruncate(file, INT64_C(1) << 40));
}

int fake_nnport_wire_await(mailbox *box, int socket, side self, uint64_t deadline_ns,
                           descriptors *received) {
    enum { DIES = 12, HANGS, LIES };
    if (self == HELPER) return real_nnport_wire_await(box, socket, self, deadline_ns, received);
    REQUIRE(socket < MAX_FD);
    desk *d = &desks[socket];
    if (arrived.plugin && d->plugin) nnport_desk_close(d);
    if (arrived.plugin) *d = arrived, arrived.plugin = NULL;
    const uint32_t fate = below(16);
    if (fate == DIES) return ANEURALNETWORKS_DEAD_OBJECT;
    if (fate == HANGS && deadline_ns) return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    const bool lying = overrun || fate >= LIES,
               fills = box->call.kind == CALL_SAVE || box->call.kind == CALL_EXECUTE;
    if (lying && box->call.descriptor_count) REQUIRE(nnport_wire_receive(d->socket, &d->files));
    const int file = fills && d->files.count ? dup(d->files.fd[0]) : -1;
    if (overrun)
        nnport_wire_close(&d->files), box->turn = LIBRARY;
    else
        answer(d);
    if (lying) lie(box, file);
    if (file >= 0) close(file);
    return 0;
}

void end_helpers(void) {
    while (undo_count) {
        mailbox box = {.call = undo[--undo_count]};
        REQUIRE(!nnport_serve(&(desk){.box = &box}, &box.status));
    }
    for (desk *d = desks; d < desks + MAX_FD; d++)
        if (d->plugin) nnport_desk_close(d), d->plugin = NULL;
}
