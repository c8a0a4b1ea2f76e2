/* nnport-host: the process that holds one isolated plug-in. The library starts it, and it ends when
 * the library lets go of it or dies, whatever the plug-in is doing: the main thread runs none of
 * the plug-in's code. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/desk.h"

static void *attend(void *d) {
    while (nnport_desk_answer(d)) continue;
    nnport_desk_close(d);
    free(d);
    return NULL;
}

/* The client's files are no business of the plug-in's. glibc 2.28 has no closefrom. */
static void close_inherited(void) {
    DIR *list = opendir("/proc/self/fd");
    if (!list) return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > CONTROL_FD && fd != dirfd(list)) close(fd);
    }
    closedir(list);
}

int main(int argc, char **argv) {
    int type;
    if (argc != 2 ||
        getsockopt(CONTROL_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type})) {
        fputs("nnport-host is started by libneuralnetworks.so, when NNPORT_ISOLATE=1 is set\n",
              stderr);
        return 2;
    }
    fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
    close_inherited();
    for (descriptors ends = {0}; nnport_wire_receive(CONTROL_FD, &ends); ends.count = 0) {
        if (!ends.count) continue;
        pthread_t thread;
        desk *d = malloc(sizeof *d);
        if (!d) _exit(1);
        *d = (desk){argv[1], ends.fd[0], ends.fd[1]};
        if (pthread_create(&thread, NULL, attend, d)) _exit(1);
        pthread_detach(thread);
    }
    _exit(0);
}
