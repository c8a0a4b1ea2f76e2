/* A hardware buffer crosses a Unix socket as its description and its descriptor. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hardware_buffer.h"

typedef struct {
    uint64_t mark;
    AHardwareBuffer_Desc desc;
} letter;

typedef struct {
    letter content;
    struct iovec bytes;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} envelope;

/* The length leaves no room for a second descriptor, which a receiver would have to close. */
static struct msghdr message_in(envelope *e) {
    e->bytes = (struct iovec){&e->content, sizeof e->content};
    return (struct msghdr){.msg_iov = &e->bytes,
                           .msg_iovlen = 1,
                           .msg_control = e->control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
}

int AHardwareBuffer_sendHandleToUnixSocket(const AHardwareBuffer *buffer, int socketFd) {
    if (!buffer) return -EINVAL;
    envelope e = {{HARDWARE_BUFFER_MARK, buffer->desc}};
    const struct msghdr message = message_in(&e);
    const struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(e.control, &rights, sizeof rights);
    memcpy(e.control + CMSG_LEN(0), &buffer->fd, sizeof(int));
    return TEMP_FAILURE_RETRY(sendmsg(socketFd, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int AHardwareBuffer_recvHandleFromUnixSocket(int socketFd, AHardwareBuffer **outBuffer) {
    if (!outBuffer) return -EINVAL;
    *outBuffer = NULL;
    envelope e = {0};
    struct msghdr message = message_in(&e);
    const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socketFd, &message, MSG_CMSG_CLOEXEC));
    if (length <= 0) return length ? -errno : -EPIPE;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return -EBADMSG;
    int fd;
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    const bool is_handle = length == sizeof e.content && e.content.mark == HARDWARE_BUFFER_MARK;
    const int code =
        is_handle ? nnport_hardware_buffer_from_fd(&e.content.desc, fd, outBuffer) : -EBADMSG;
    close(fd);
    return code;
}
