/* The stand-in's table, and which helper process new work goes to. */
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/plugin.h"
#include "drivers/remote/proxy.h"
#include "drivers/remote/remote.h"

#define STARTING_NS UINT64_C(30000000000) /* for a plug-in to load and describe itself */
#define MAX_SAVED_BYTES ((size_t)1 << 30)
/* What isolation adds to the cost of reaching a device: waking the helper and being
 * woken, and a copy. */
#define ISOLATION_RUN_NS 20000.0f
#define ISOLATION_BYTE_NS 0.1f

typedef struct {
    char *program, *plugin;
    helper *current; /* where new work goes */
    bool described;
    wire_description description;
    nnport_extension extensions[NNPORT_MAX_EXTENSIONS];
    nnport_extension_type types[NNPORT_MAX_EXTENSIONS][NNPORT_MAX_EXTENSION_TYPES];
} remote;

/* ---- Helpers. ---- */

static int tame_description(wire_description *d, nnport_status *st) {
    nnport_tame_text(d->identity.name, sizeof d->identity.name);
    nnport_tame_text(d->identity.version, sizeof d->identity.version);
    nnport_tame_text(d->description, sizeof d->description);
    bool fits = d->identity.extension_count <= NNPORT_MAX_EXTENSIONS;
    for (uint32_t i = 0; i < NNPORT_MAX_EXTENSIONS; i++) {
        nnport_tame_text(d->identity.extensions[i].name, sizeof d->identity.extensions[i].name);
        fits &= d->identity.extensions[i].type_count <= NNPORT_MAX_EXTENSION_TYPES;
    }
    return fits ? 0
                : nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                              "it lists too many extensions, or too many types");
}

static int introduce(remote *r, helper *h, uint64_t deadline_ns, nnport_status *st) {
    wire_description *d = r->described ? malloc(sizeof *d) : &r->description;
    if (!d) return nnport_out_of_memory(st, "a description");
    exchange x = {{CALL_DESCRIBE, 1, .deadline_ns = sooner(STARTING_NS, deadline_ns)},
                  &(parcel){.out = d, .length = sizeof *d}};
    int rc = nnport_helper_call(h, &x, st);
    if (!rc) rc = tame_description(d, st);
    if (d == &r->description) return rc;
    if (!rc && memcmp(&d->identity, &r->description.identity, sizeof d->identity) != 0)
        rc = nnport_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                         "%s is no longer the driver that was loaded", r->plugin);
    free(d);
    return rc;
}

/* Gives a reference to a sound helper, and says whether it had to be started. Threads that race
 * here start one each, and the last is kept for later calls. */
static int get_helper(remote *r, uint64_t deadline_ns, helper **out, bool *fresh,
                      nnport_status *st) {
    *fresh = !(*out = nnport_helper_if_sound(&r->current));
    if (*out) return 0;
    TRY(nnport_helper_start(r->program, r->plugin, out, st));
    const int rc = introduce(r, *out, deadline_ns, st);
    if (rc)
        nnport_helper_drop(*out);
    else
        nnport_helper_keep(*out, &r->current);
    return rc;
}

/* For calls that need nothing of an earlier one. A helper may have died unnoticed while idle, so
 * the call is then repeated on a new one. `made` may be NULL; otherwise it takes what the call
 * made. */
static int call_device(remote *r, exchange *x, void **made, nnport_status *st) {
    proxy *p = made ? malloc(sizeof *p) : NULL;
    if (made && !p) return nnport_out_of_memory(st, "an object of an isolated driver");
    int rc = ANEURALNETWORKS_DEAD_OBJECT;
    bool fresh = false;
    for (int tries = 0; tries < 2 && !fresh && !x->answered && rc == ANEURALNETWORKS_DEAD_OBJECT;
         tries++) {
        helper *h;
        if ((rc = get_helper(r, x->call.deadline_ns, &h, &fresh, st))) break;
        rc = nnport_helper_call(h, x, st);
        if (!rc && p) {
            *p = (proxy){h, x->reply.handle, .device = r->description.identity.name};
            *made = p;
            return 0;
        }
        /* Nobody would free what it goes on to make. */
        if (x->abandoned && p) nnport_helper_retire(h);
        nnport_helper_drop(h);
    }
    free(p);
    return rc;
}

static int call_with_graph(remote *r, const nnport_graph *graph, exchange x, void **made,
                           nnport_status *st) {
    descriptors files;
    TRY(nnport_graph_send(graph, &files, st));
    x.files = &files;
    const int rc = call_device(r, &x, made, st);
    close(files.fd[0]);
    if (!rc && made) ((proxy *)*made)->graph = graph;
    return rc;
}

static void free_proxy(proxy *p, call_kind kind) {
    nnport_helper_free(p->helper, kind, p->handle, 0);
    nnport_helper_drop(p->helper);
    free(p);
}

/* ---- The table. ---- */

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)host;
    (void)st;
    remote *r = context;
    const wire_description *d = &r->description;
    for (uint32_t i = 0; i < d->identity.extension_count; i++) {
        const __typeof__(*d->identity.extensions) *e = &d->identity.extensions[i];
        r->extensions[i] = (nnport_extension){e->name, e->type_count, r->types[i]};
        for (uint32_t k = 0; k < e->type_count; k++)
            r->types[i][k] = (nnport_extension_type){
                (uint16_t)e->types[k].code, e->types[k].tensor != 0, e->types[k].element_size};
    }
    *info = (nnport_device_info){.size = sizeof *info,
                                 .flags = d->identity.flags,
                                 .name = d->identity.name,
                                 .version = d->identity.version,
                                 .description = d->description,
                                 .feature_level = d->feature_level,
                                 .type = d->type,
                                 .float32 = d->float32,
                                 .float16 = d->float16,
                                 .quantised = d->quantised,
                                 .other = d->other,
                                 .run_ns = d->run_ns + ISOLATION_RUN_NS,
                                 .byte_ns = d->byte_ns + ISOLATION_BYTE_NS,
                                 .extension_count = d->identity.extension_count,
                                 .extensions = r->extensions};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    const parcel answers = {.out = verdicts, .length = graph->operation_count * sizeof *verdicts};
    const exchange x = {{CALL_SUPPORTS, 1, .deadline_ns = nnport_compile_deadline_ns}, &answers};
    TRY(call_with_graph(context, graph, x, NULL, st));
    for (nnport_verdict *v = verdicts; v < verdicts + graph->operation_count; v++) {
        v->taken = *(const unsigned char *)&v->taken != 0; /* the byte need not be a bool's */
        nnport_tame_text(v->why_not, sizeof v->why_not);
    }
    return 0;
}

/* Without `data`, it prepares. No earlier plan is passed on, as each graph has its own
 * addresses in the helper. */
static int restore(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *st) {
    const uint32_t count = options->attribute_count;
    parcel *parcels = alloc_array(count + 1, sizeof *parcels);
    if (!parcels) return nnport_out_of_memory(st, "a request");
    for (uint32_t i = 0; i < count; i++) parcels[i] = parcel_of(&options->attributes[i]);
    parcels[count] = (parcel){data, .length = length};
    const exchange x = {{data ? CALL_RESTORE : CALL_PREPARE, count + !!data,
                         .preference = options->preference, .priority = options->priority,
                         .deadline_ns = options->deadline_ns},
                        parcels};
    const int rc = call_with_graph(context, graph, x, prepared, st);
    free(parcels);
    return rc;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    return restore(context, graph, options, NULL, 0, prepared, st);
}

static int save(void *prepared, void **data, size_t *length, nnport_status *st) {
    const proxy *p = prepared;
    descriptors file;
    TRY(nnport_proxy_open_file(&file, st));
    exchange x = {{CALL_SAVE, .handle = p->handle, .deadline_ns = nnport_compile_deadline_ns},
                  .files = &file};
    int rc = nnport_helper_call(p->helper, &x, st);
    if (!rc) rc = nnport_proxy_read_file(file.fd[0], MAX_SAVED_BYTES, data, length, st);
    nnport_wire_close(&file);
    return rc;
}

static void release(void *prepared) { free_proxy(prepared, CALL_RELEASE); }

/* The helper opens its own with the first run, which saves a round trip and has that
 * run's deadline. */
static int open_session(void *prepared, void **session, nnport_status *st) {
    proxy_session *s = *session = malloc(sizeof *s);
    return s ? (*s = (proxy_session){prepared}, 0) : nnport_out_of_memory(st, "a session");
}

static void close_session(void *session) {
    proxy_session *s = session;
    if (s->handle)
        nnport_helper_free(s->prepared->helper, CALL_CLOSE_SESSION, s->prepared->handle, s->handle);
    free(s);
}

static int create_buffer(void *context, size_t length, void **buffer, nnport_status *st) {
    return call_device(context, &(exchange){{CALL_CREATE_BUFFER, .length = length}}, buffer, st);
}

static void free_buffer(void *buffer) { free_proxy(buffer, CALL_FREE_BUFFER); }

static int wait_until_ready(void *context, nnport_status *st) {
    return call_device(context, &(exchange){{CALL_WAIT}}, NULL, st);
}

/* `submit` is left to the runtime, whose worker waits for the helper. */
int nnport_remote_open(const char *program, const char *plugin, nnport_driver *table,
                       nnport_status *st) {
    remote *r = calloc(1, sizeof *r);
    if (!r) return nnport_out_of_memory(st, "an isolated driver");
    *table = (nnport_driver){sizeof *table,
                             NNPORT_DRIVER_VERSION,
                             r,
                             describe,
                             supports,
                             prepare,
                             nnport_proxy_execute,
                             release,
                             .wait = wait_until_ready};
    helper *h;
    bool fresh;
    const int rc = (r->program = strdup(program)) && (r->plugin = strdup(plugin))
                       ? get_helper(r, 0, &h, &fresh, st)
                       : nnport_out_of_memory(st, "an isolated driver");
    if (rc) {
        nnport_remote_close(table);
        return rc;
    }
    nnport_helper_drop(h);
    r->described = true;
    const uint32_t entries = r->description.identity.entries;
    if (entries & HAS_SESSIONS) {
        table->open_session = open_session;
        table->close_session = close_session;
    }
    if (entries & HAS_CACHING) {
        table->save = save;
        table->restore = restore;
    }
    if (entries & HAS_BUFFERS) {
        table->create_buffer = create_buffer;
        table->read_buffer = nnport_proxy_read;
        table->write_buffer = nnport_proxy_write;
        table->free_buffer = free_buffer;
    }
    return 0;
}

void nnport_remote_close(const nnport_driver *table) {
    remote *r = table->context;
    nnport_helper_drop(r->current);
    free(r->program);
    free(r->plugin);
    free(r);
}
