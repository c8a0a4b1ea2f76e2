/* Turns the library's calls into calls of the plug-in. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/plugin.h"
#include "drivers/reference/reference.h"
#include "host/desk.h"

typedef struct session {
    void *handle;
    uint64_t mapping; /* in which its last run's arguments lay */
    LIST_ENTRY(session) in_model;
} session;

typedef struct {
    mapped_graph mapped;
    void *prepared;
    LIST_HEAD(, session) sessions; /* under the lock */
} model;

/* Set by the first call, which has been answered before the library makes another. */
static nnport_driver driver;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *pointer(uint64_t handle) {
    return (void *)(uintptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

static void *data_of(const desk *d, uint32_t item) {
    return d->box->items[item].offset ? (char *)d->box + d->box->items[item].offset : NULL;
}

/* ---- The device. ---- */

#define COPY_TEXT(array, text) \
    (snprintf(array, sizeof(array), "%s", (text) ? (text) : "") < (int)sizeof(array))

/* The library checks what it is told. Counts that are too large reach it as they are. */
static int write_description(const nnport_device_info *info, wire_description *w,
                             nnport_status *st) {
    *w = (wire_description){.feature_level = info->feature_level,
                            .type = info->type,
                            .float32 = info->float32,
                            .float16 = info->float16,
                            .quantised = info->quantised,
                            .other = info->other,
                            .run_ns = info->run_ns,
                            .byte_ns = info->byte_ns};
    (void)COPY_TEXT(w->description, info->description);
    bool fits =
        COPY_TEXT(w->identity.name, info->name) && COPY_TEXT(w->identity.version, info->version);
    w->identity.flags = info->flags;
    w->identity.entries = (driver.open_session ? HAS_SESSIONS : 0) |
                          (driver.create_buffer ? HAS_BUFFERS : 0) |
                          (driver.save ? HAS_CACHING : 0);
    w->identity.extension_count = info->extension_count;
    for (uint32_t i = 0; info->extensions && i < MIN(info->extension_count, NNPORT_MAX_EXTENSIONS);
         i++) {
        const nnport_extension *e = &info->extensions[i];
        __typeof__(*w->identity.extensions) *written = &w->identity.extensions[i];
        fits &= COPY_TEXT(written->name, e->name);
        written->type_count = e->type_count;
        for (uint32_t k = 0; e->types && k < MIN(e->type_count, NNPORT_MAX_EXTENSION_TYPES); k++)
            written->types[k] = (__typeof__(*written->types)){e->types[k].code, e->types[k].tensor,
                                                              e->types[k].element_size};
    }
    return fits ? 0
                : nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                              "an isolated driver's names must be under %zu bytes, and its version "
                              "under %zu",
                              sizeof w->identity.name, sizeof w->identity.version);
}

static int describe(const desk *d, nnport_status *st) {
    static nnport_host host;
    host = nnport_host_table();
    host.evaluate = nnport_reference_evaluate;
    const nnport_driver *given;
    nnport_device_info info = {.size = sizeof info};
    TRY(nnport_plugin_open(d->plugin, &given, st));
    TRY(nnport_driver_copy(given, &driver, st));
    TRY(driver.describe(driver.context, &host, &info, st));
    return write_description(&info, data_of(d, 0), st);
}

static int supports(desk *d, nnport_status *st) {
    mapped_graph m;
    nnport_verdict *verdicts = memset(data_of(d, 0), 0, d->box->items[0].length);
    int rc = nnport_graph_map(&d->files, &m, st);
    if (!rc) rc = driver.supports(driver.context, &m.graph, verdicts, st);
    nnport_graph_unmap(&m);
    return rc;
}

/* ---- Models. ---- */

static int read_attributes(desk *d, uint32_t first, uint32_t count, nnport_status *st) {
    if (!RESERVE(d->attributes, d->attribute_capacity, count))
        return nnport_out_of_memory(st, "attributes");
    for (uint32_t i = 0; i < count; i++) {
        const wire_item *item = &d->box->items[first + i];
        d->attributes[i] = (nnport_attribute){item->code, item->length, data_of(d, first + i)};
    }
    return 0;
}

static int prepare(desk *d, bool restoring, nnport_status *st) {
    const wire_call *call = &d->box->call;
    const uint32_t count = call->item_count - restoring;
    TRY(read_attributes(d, 0, count, st));
    const nnport_prepare_options options = {
        sizeof options, call->preference, call->priority, call->deadline_ns, NULL,
        count,          d->attributes};
    model *m = calloc(1, sizeof *m);
    if (!m) return nnport_out_of_memory(st, "a model");
    int rc = nnport_graph_map(&d->files, &m->mapped, st);
    if (!rc)
        rc = restoring
                 ? driver.restore(driver.context, &m->mapped.graph, &options, data_of(d, count),
                                  d->box->items[count].length, &m->prepared, st)
                 : driver.prepare(driver.context, &m->mapped.graph, &options, &m->prepared, st);
    if (!rc) {
        d->box->reply.handle = (uintptr_t)m;
        return 0;
    }
    nnport_graph_unmap(&m->mapped);
    free(m);
    return rc;
}

static int save(const model *m, int fd, nnport_status *st) {
    void *data = NULL;
    size_t length = 0;
    TRY(driver.save(m->prepared, &data, &length, st));
    const bool written = write(fd, data, length) == (ssize_t)length;
    free(data);
    return written ? 0
                   : nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot pass on %zu saved bytes",
                                 length);
}

static session *open_session(model *m) {
    nnport_status ignored;
    session *s = calloc(1, sizeof *s);
    if (!s || driver.open_session(m->prepared, &s->handle, &ignored)) {
        free(s);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&m->sessions, s, in_model);
    pthread_mutex_unlock(&lock);
    return s;
}

static void close_session(session *s) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(s, in_model);
    pthread_mutex_unlock(&lock);
    driver.close_session(s->handle);
    free(s);
}

static void release(model *m) {
    for (session *s = LIST_FIRST(&m->sessions), *next; s; s = next) {
        next = LIST_NEXT(s, in_model);
        close_session(s);
    }
    driver.release(m->prepared);
    nnport_graph_unmap(&m->mapped);
    free(m);
}

/* ---- Runs. ---- */

/* The library notices a record that is cut short. */
static void write_step(void *fd, const nnport_step_profile *step) {
    wire_step w = {step->nanoseconds, step->multiplies, step->quantised, step->source_count};
    (void)COPY_TEXT(w.kernel, step->kernel);
    (void)!writev(*(int *)fd,
                  (struct iovec[]){{&w, sizeof w},
                                   {(void *)step->sources, w.source_count * sizeof(uint32_t)}},
                  2);
}

static int execute(desk *d, model *m, nnport_status *st) {
    mailbox *box = d->box;
    const wire_call *call = &box->call;
    const uint32_t inputs = m->mapped.graph.input_count,
                   count = inputs + m->mapped.graph.output_count;
    if (!RESERVE(d->arguments, d->argument_capacity, count))
        return nnport_out_of_memory(st, "arguments");
    TRY(read_attributes(d, count, call->item_count - count, st));
    for (uint32_t i = 0; i < count; i++)
        d->arguments[i] = (nnport_argument){data_of(d, i), box->items[i].length,
                                            box->items[i].shape, pointer(box->items[i].buffer)};
    session *s = call->open_session ? open_session(m) : pointer(call->session);
    nnport_request request = {.size = sizeof request,
                              .threads = call->threads,
                              .inputs = d->arguments,
                              .outputs = d->arguments + inputs,
                              .deadline_ns = call->deadline_ns,
                              .profiler = d->files.count ? write_step : NULL,
                              .profiler_user = d->files.fd,
                              .measure = call->measure,
                              .hardware_ns = UINT64_MAX,
                              .driver_ns = UINT64_MAX,
                              .session = s ? s->handle : NULL,
                              .same_arguments =
                                  s && call->same_arguments && s->mapping == d->mapping,
                              .attribute_count = call->item_count - count,
                              .attributes = d->attributes};
    if (s) s->mapping = d->mapping;
    const int rc = driver.execute(m->prepared, &request, st);
    for (uint32_t i = inputs; i < count; i++) box->items[i].shape = d->arguments[i].shape;
    box->reply = (wire_reply){rc, (uintptr_t)s, request.hardware_ns, request.driver_ns};
    return rc;
}

static int create_buffer(mailbox *box, nnport_status *st) {
    void *buffer;
    TRY(driver.create_buffer(driver.context, box->call.length, &buffer, st));
    box->reply.handle = (uintptr_t)buffer;
    return 0;
}

int nnport_serve(desk *d, nnport_status *st) {
    const wire_call *call = &d->box->call;
    void *object = pointer(call->handle);
    switch ((call_kind)call->kind) {
    case CALL_DESCRIBE: return describe(d, st);
    case CALL_SUPPORTS: return supports(d, st);
    case CALL_PREPARE:
    case CALL_RESTORE: return prepare(d, call->kind == CALL_RESTORE, st);
    case CALL_SAVE: return save(object, d->files.fd[0], st);
    case CALL_EXECUTE: return execute(d, object, st);
    case CALL_CLOSE_SESSION: close_session(pointer(call->session)); return 0;
    case CALL_RELEASE: release(object); return 0;
    case CALL_CREATE_BUFFER: return create_buffer(d->box, st);
    case CALL_READ_BUFFER:
        return driver.read_buffer(object, data_of(d, 0), d->box->items[0].length, st);
    case CALL_WRITE_BUFFER:
        return driver.write_buffer(object, data_of(d, 0), d->box->items[0].length, st);
    case CALL_FREE_BUFFER: driver.free_buffer(object); return 0;
    case CALL_WAIT: return driver.wait ? driver.wait(driver.context, st) : 0;
    }
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the helper knows no call %u", call->kind);
}
