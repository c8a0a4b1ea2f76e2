/* A fence is one end of a socket pair. Closing the other end makes it ready, and adds POLLERR if
 * that end still holds an unread byte. No other ordinary descriptor can tell its pollers of a
 * failure. */
#include "runtime/fence.h"

#include <errno.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

int nnport_fence_create(int *fence, int *trigger, nnport_status *st) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot make a fence: %m");
    if (send(ends[0], "", 1, MSG_NOSIGNAL) != 1) {
        nnport_status_set(st, ANEURALNETWORKS_OP_FAILED, "cannot arm a fence: %m");
        close(ends[0]);
        close(ends[1]);
        return ANEURALNETWORKS_OP_FAILED;
    }
    *fence = ends[0];
    *trigger = ends[1];
    return 0;
}

void nnport_fence_end(int trigger, bool failed) {
    char byte;
    if (!failed) recv(trigger, &byte, 1, MSG_DONTWAIT);
    close(trigger);
}

/* A sync file polls alike however it ended. Other descriptors do not know the request. */
fence_state nnport_fence_outcome(int fence, bool polled_error) {
    struct sync_file_info info = {0};
    if (polled_error) return FENCE_FAILED;
    while (ioctl(fence, SYNC_IOC_FILE_INFO, &info))
        if (errno != EINTR) return FENCE_SIGNALLED;
    return info.status < 0 ? FENCE_FAILED : FENCE_SIGNALLED;
}

fence_state nnport_fence_poll(int fence, bool block) {
    struct pollfd request = {.fd = fence, .events = POLLIN};
    int ready;
    do ready = poll(&request, 1, block ? -1 : 0);
    while (ready < 0 && (errno == EINTR || errno == EAGAIN));
    if (!ready) return FENCE_PENDING;
    return nnport_fence_outcome(fence, ready < 0 || request.revents & (POLLERR | POLLNVAL));
}
