/* A helper whose memory has been overrun: it answers each call with seeded noise. Its argument
 * is the seed. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/remote/wire.h"

static unsigned seed;

static bool one_in(int n) { return rand_r(&seed) % n == 0; }

/* Small words as well as wild ones, so that some counts pass their checks and others just miss. */
static void scribble(void *start, size_t length) {
    const int limit = (int[]){2, 20, 70, RAND_MAX}[rand_r(&seed) % 4];
    for (uint32_t *word = start; word < (uint32_t *)start + length / 4; word++)
        *word = (uint32_t)(rand_r(&seed) % limit) * (limit == RAND_MAX ? 0x01010103u : 1);
}

static void answer(mailbox *box, size_t size, int file, descriptors *files) {
    const call_kind kind = box->call.kind;
    wire_description *description =
        kind == CALL_DESCRIBE ? (void *)((char *)box + box->items[0].offset) : NULL;
    scribble(&box->size, size - offsetof(mailbox, size));
    if (description && !one_in(4)) {
        description->identity.entries = HAS_SESSIONS | HAS_BUFFERS | HAS_CACHING;
        description->identity.extension_count %= NNPORT_MAX_EXTENSIONS + 1;
        for (int i = 0; i < NNPORT_MAX_EXTENSIONS; i++)
            description->identity.extensions[i].type_count %= NNPORT_MAX_EXTENSION_TYPES + 1;
    }
    if (!one_in(8)) box->reply.code = 0;
    (void)!ftruncate(file, 0);
    if (files->count && (kind == CALL_SAVE || kind == CALL_EXECUTE)) {
        uint32_t noise[100];
        scribble(noise, sizeof noise);
        (void)!write(files->fd[0], noise,
                     one_in(2) ? sizeof(wire_step) + 4 * (size_t)one_in(2)
                               : rand_r(&seed) % sizeof noise);
        if (one_in(8)) (void)!ftruncate(files->fd[0], INT64_C(1) << 40);
    }
    nnport_wire_close(files);
}

int main(int argc, char **argv) {
    descriptors ends = {0}, files = {0};
    struct stat about;
    if (argc != 2 || !nnport_wire_receive(CONTROL_FD, &ends) || fstat(ends.fd[1], &about)) return 1;
    seed = (unsigned)strtoul(argv[1], NULL, 10);
    const int socket = ends.fd[0];
    mailbox *box =
        mmap(NULL, (size_t)about.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, ends.fd[1], 0);
    while (!nnport_wire_await(box, socket, HELPER, 0, &files)) {
        while (files.count < box->call.descriptor_count && nnport_wire_receive(socket, &files))
            continue;
        answer(box, (size_t)about.st_size, ends.fd[1], &files);
        nnport_wire_send(socket, &(descriptors){1, {STDIN_FILENO}});
        nnport_wire_pass(box, socket, LIBRARY);
    }
    _exit(0);
}
