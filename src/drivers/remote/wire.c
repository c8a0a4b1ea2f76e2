#include "drivers/remote/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/futex.h"

/* A side that waits first spins, for about as long as being woken would take, so that within a
 * burst nobody sleeps. Then it dozes on a futex, which is the cheapest to wake. Then it sleeps on
 * the socket, which tells of a death. */
enum { SPIN_NS = 50000, DOZE_NS = 10000000 };
enum { AWAKE, DOZING, SLEEPING };

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
} control;

bool nnport_wire_send(int socket, const descriptors *sent) {
    const size_t length = sent->count * sizeof(int);
    control c;
    memset(&c, 0, sizeof c);
    c.header.cmsg_len = CMSG_LEN(length);
    c.header.cmsg_level = SOL_SOCKET;
    c.header.cmsg_type = SCM_RIGHTS;
    memcpy(c.bytes + CMSG_LEN(0), sent->fd, length);
    const struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &c,
                                   .msg_controllen = length ? CMSG_SPACE(length) : 0};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

bool nnport_wire_receive(int socket, descriptors *received) {
    char byte;
    control c;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&byte, 1},
        .msg_iovlen = 1,
        .msg_control = &c,
        .msg_controllen =
            received ? CMSG_LEN((MAX_DESCRIPTORS - received->count) * sizeof(int)) : 0};
    const ssize_t length = recvmsg(socket, &message, received ? MSG_CMSG_CLOEXEC : MSG_DONTWAIT);
    if (length <= 0) return length < 0 && (errno == EINTR || errno == EAGAIN);
    if (!received) return true;
    if (CMSG_FIRSTHDR(&message)) {
        const size_t bytes = c.header.cmsg_len - CMSG_LEN(0);
        memcpy(received->fd + received->count, c.bytes + CMSG_LEN(0), bytes);
        received->count += bytes / sizeof(int);
    }
    return !(message.msg_flags & MSG_CTRUNC);
}

void nnport_wire_close(descriptors *d) {
    while (d->count) close(d->fd[--d->count]);
}

void nnport_wire_pass(mailbox *box, int socket, side to) {
    atomic_store_explicit(&box->cpu[!to], sched_getcpu(), memory_order_relaxed);
    box->turn = to;
    const uint32_t state = box->asleep[to];
    if (state == DOZING) syscall(SYS_futex, &box->turn, FUTEX_WAKE, 1, NULL, NULL, 0);
    if (state == SLEEPING) send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Spinning would only keep the other side from a core that both share. */
static void spin(mailbox *box, side self) {
    if (atomic_load_explicit(&box->cpu[!self], memory_order_relaxed) == sched_getcpu()) return;
    for (const uint64_t until = now_ns() + SPIN_NS; box->turn != self && now_ns() < until;)
        spin_pause();
}

static void doze(mailbox *box, side self, uint64_t deadline_ns) {
    const uint64_t now = deadline_ns ? now_ns() : 0,
                   left = deadline_ns ? deadline_ns - MIN(now, deadline_ns) : DOZE_NS;
    const struct timespec timeout = {0, (long)MIN(left, DOZE_NS)};
    box->asleep[self] = DOZING;
    syscall(SYS_futex, &box->turn, FUTEX_WAIT, !self, &timeout, NULL, 0);
}

static int sleep_once(int socket, uint64_t deadline_ns, descriptors *received) {
    if (!received) {
        const uint64_t now = deadline_ns ? now_ns() : 0, left = deadline_ns - now;
        if (deadline_ns && now >= deadline_ns) return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
        const struct timespec timeout = {(time_t)MIN(left / 1000000000, INT32_MAX),
                                         (long)(left % 1000000000)};
        ppoll(&(struct pollfd){socket, POLLIN}, 1, deadline_ns ? &timeout : NULL, NULL);
    }
    return nnport_wire_receive(socket, received) ? 0 : ANEURALNETWORKS_DEAD_OBJECT;
}

int nnport_wire_await(mailbox *box, int socket, side self, uint64_t deadline_ns,
                      descriptors *received) {
    spin(box, self);
    if (box->turn == self) return 0;
    doze(box, self, deadline_ns);
    int rc = 0;
    box->asleep[self] = SLEEPING;
    while (!rc && box->turn != self) rc = sleep_once(socket, deadline_ns, received);
    box->asleep[self] = AWAKE;
    return rc;
}

int nnport_wire_file(size_t size) {
    const int fd = memfd_create("nnport", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 ||
        (!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL)))
        return fd;
    close(fd);
    return -1;
}
