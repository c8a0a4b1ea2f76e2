/* What the library and a helper process say to each other.
 *
 * A call goes over a channel: a mailbox in shared memory, and a socket that ends long sleeps,
 * carries descriptors and tells of the other's death. Each channel has its own thread in the
 * helper. The helper trusts the library. The library trusts nothing in a mailbox: it copies a field
 * once and then checks it, and reads no offset or length. */
#ifndef NNPORT_REMOTE_WIRE_H
#define NNPORT_REMOTE_WIRE_H

#include <stdatomic.h>

#include "base/clock.h"
#include "base/status.h"

enum {
    CONTROL_FD = 3, /* in the helper: new channels arrive on it, and its end ends the helper */
    MAX_DESCRIPTORS = 18
};

/* Handles are the helper's addresses, which the library only hands back. */
typedef enum {
    CALL_DESCRIBE, /* item 0 takes a wire_description */
    CALL_SUPPORTS, /* the descriptors hold a graph; item 0 takes the verdicts */
    CALL_PREPARE,  /* the descriptors hold a graph; the items are attributes */
    CALL_RESTORE,  /* likewise, and one more item holds the saved bytes */
    CALL_SAVE,     /* into the descriptor */
    CALL_EXECUTE,  /* the items are inputs, outputs and attributes; a descriptor takes wire_steps */
    CALL_CLOSE_SESSION, /* a run opens it */
    CALL_RELEASE,
    CALL_CREATE_BUFFER,
    CALL_READ_BUFFER,
    CALL_WRITE_BUFFER,
    CALL_FREE_BUFFER,
    CALL_WAIT
} call_kind;

typedef struct {
    uint32_t kind;
    uint32_t item_count, descriptor_count;
    uint32_t threads;
    int32_t preference, priority;
    uint64_t handle, session;
    uint64_t length; /* of a new buffer */
    uint64_t deadline_ns;
    bool measure, open_session, same_arguments;
} wire_call;

typedef struct {
    int32_t code;
    uint64_t handle; /* of what was made */
    uint64_t hardware_ns, driver_ns;
} wire_reply;

typedef struct {
    uint64_t offset; /* in the mailbox; 0 for no data */
    uint64_t length;
    uint64_t buffer;
    int32_t code;
    nnport_shape shape;
} wire_item;

typedef enum { LIBRARY, HELPER } side;

typedef struct {
    _Atomic uint32_t turn; /* the side that owns all but these three fields */
    _Atomic uint32_t asleep[2];
    _Atomic int32_t cpu[2]; /* where each side last ran */
    uint64_t size;          /* of the mailbox, which only grows */
    wire_call call;
    wire_reply reply;
    nnport_status status;
    wire_item items[]; /* and then their data */
} mailbox;

/* The optional entries that a driver has. */
enum { HAS_SESSIONS = 1, HAS_BUFFERS = 2, HAS_CACHING = 4 };

typedef struct {
    /* A later helper must agree with the first in this part. */
    struct {
        char name[128], version[512];
        uint32_t entries, flags, extension_count;
        struct {
            char name[128];
            uint32_t type_count;
            struct {
                uint32_t code, tensor, element_size;
            } types[NNPORT_MAX_EXTENSION_TYPES];
        } extensions[NNPORT_MAX_EXTENSIONS];
    } identity;
    char description[512];
    int64_t feature_level;
    int32_t type;
    nnport_figures float32, float16, quantised, other;
    float run_ns, byte_ns;
} wire_description;

/* One step of a profile. Its sources follow it. */
typedef struct {
    uint64_t nanoseconds, multiplies;
    uint32_t quantised, source_count;
    char kernel[104];
} wire_step;

/* ---- Both sides' means (wire.c). ---- */

/* The end of a wait from now, or the deadline if there is one and it comes first. */
static inline uint64_t sooner(uint64_t wait_ns, uint64_t deadline_ns) {
    const uint64_t end = now_ns() + wait_ns;
    return deadline_ns && deadline_ns < end ? deadline_ns : end;
}

typedef struct {
    uint32_t count;
    int fd[MAX_DESCRIPTORS];
} descriptors;

/* Sends one byte and the descriptors, without blocking. */
bool nnport_wire_send(int socket, const descriptors *sent);
/* Takes one byte, and adds what came with it to `received`. With NULL it does not block, and drops
 * descriptors. False once the other side has gone. */
bool nnport_wire_receive(int socket, descriptors *received);
void nnport_wire_close(descriptors *d);

void nnport_wire_pass(mailbox *box, int socket, side to);
/* Waits for this side's turn. Gives 0, DEAD_OBJECT or MISSED_DEADLINE_TRANSIENT. */
int nnport_wire_await(mailbox *box, int socket, side self, uint64_t deadline_ns,
                      descriptors *received);

/* A file in memory, which the other side can grow but not shrink under a mapping. -1 on failure. */
int nnport_wire_file(size_t size);

/* ---- Graphs (graph_file.c). ---- */

/* Gives a file that holds the graph and its constants, which the caller closes, and after it the
 * caller's own descriptors of the read-only files whose constants stay where they are. */
int nnport_graph_send(const nnport_graph *graph, descriptors *files, nnport_status *st);

typedef struct {
    nnport_graph graph;
    nnport_pool pools[MAX_DESCRIPTORS];
} mapped_graph;

/* Keeps no descriptor, or a model of many steps would run out of them. Unmap after a
 * failure too. */
int nnport_graph_map(const descriptors *files, mapped_graph *m, nnport_status *st);
void nnport_graph_unmap(mapped_graph *m);

#endif
