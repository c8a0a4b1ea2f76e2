/* Runs on a helper. Tensors are copied through the mailbox, so a helper never sees the client's
 * memory, and one that was given up on cannot write to it later. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "drivers/remote/proxy.h"

enum { PARCELS_ON_STACK = 16, MAX_PROFILE_BYTES = 1 << 26 };

int nnport_proxy_open_file(descriptors *files, nnport_status *st) {
    *files = (descriptors){1, {nnport_wire_file(0)}};
    if (files->fd[0] >= 0) return 0;
    files->count = 0;
    return nnport_fail(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT,
                       "cannot make a file for the helper: %m");
}

int nnport_proxy_read_file(int fd, size_t limit, void **data, size_t *length, nnport_status *st) {
    struct stat file;
    if (fstat(fd, &file) || (uint64_t)file.st_size > limit)
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                           "its helper process wrote more than %zu bytes", limit);
    if (!(*data = nnport_alloc_aligned(*length = (size_t)file.st_size)))
        return nnport_out_of_memory(st, "a reply");
    if (pread(fd, *data, *length, 0) == file.st_size) return 0;
    free(*data);
    *data = NULL;
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot read what its helper process wrote");
}

/* A call that was given up on must not change a buffer afterwards. */
static void prevent_late_write(const proxy *p) {
    nnport_helper_kill(p->helper, "was ended before it could write to a buffer late");
}

static int copy_buffer(const proxy *buffer, parcel bytes, uint64_t deadline_ns, nnport_status *st) {
    const call_kind kind = bytes.in ? CALL_WRITE_BUFFER : CALL_READ_BUFFER;
    exchange x = {{kind, 1, .handle = buffer->handle, .deadline_ns = deadline_ns}, &bytes};
    const int rc = nnport_helper_call(buffer->helper, &x, st);
    if (x.abandoned && bytes.in) prevent_late_write(buffer);
    return rc;
}

int nnport_proxy_read(void *buffer, void *data, size_t length, nnport_status *st) {
    return copy_buffer(buffer, (parcel){.out = data, .length = length}, 0, st);
}

int nnport_proxy_write(void *buffer, const void *data, size_t length, nnport_status *st) {
    return copy_buffer(buffer, (parcel){data, .length = length}, 0, st);
}

/* ---- Profiles. ---- */

static int replay_steps(const proxy *p, const nnport_request *request, char *bytes, size_t length,
                        nnport_status *st) {
    uint32_t last_source = 0;
    for (uint32_t i = 0; i < p->graph->operation_count; i++)
        last_source = MAX(last_source, p->graph->operations[i].source);
    for (size_t at = 0; at < length;) {
        wire_step step = {0};
        bool sound = length - at >= sizeof step;
        if (sound) {
            memcpy(&step, bytes + at, sizeof step);
            at += sizeof step;
        }
        const uint32_t *sources = (const uint32_t *)(bytes + at);
        sound = sound && step.source_count <= (length - at) / sizeof *sources;
        for (uint32_t i = 0; sound && i < step.source_count; i++) sound = sources[i] <= last_source;
        if (!sound)
            return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                               "its helper process wrote a malformed profile");
        at += step.source_count * sizeof *sources;
        nnport_tame_text(step.kernel, sizeof step.kernel);
        request->profiler(request->profiler_user,
                          &(nnport_step_profile){sizeof(nnport_step_profile), step.source_count,
                                                 sources, p->device, step.kernel, step.nanoseconds,
                                                 step.multiplies, step.quantised != 0});
    }
    return 0;
}

static int replay_profile(const proxy *p, const nnport_request *request, int fd,
                          nnport_status *st) {
    void *bytes;
    size_t length;
    TRY(nnport_proxy_read_file(fd, MAX_PROFILE_BYTES, &bytes, &length, st));
    const int rc = replay_steps(p, request, bytes, length, st);
    free(bytes);
    return rc;
}

/* ---- Runs. ---- */

static const nnport_argument *argument_at(const proxy *p, const nnport_request *request,
                                          uint32_t i) {
    return i < p->graph->input_count ? &request->inputs[i]
                                     : &request->outputs[i - p->graph->input_count];
}

/* After a hang, a buffer may be an older or newer helper's than the graph. Its bytes then travel as
 * any others do. */
static bool is_foreign(const proxy *p, const nnport_argument *a) {
    return a->buffer && ((const proxy *)a->buffer)->helper != p->helper;
}

static int wrap_argument(const proxy *p, nnport_request *request, uint32_t i, parcel *wrapped,
                         nnport_status *st) {
    const nnport_argument *a = argument_at(p, request, i);
    const bool output = i >= p->graph->input_count, foreign = is_foreign(p, a);
    void *data = foreign ? nnport_alloc_aligned(a->length) : a->data;
    *wrapped =
        (parcel){output ? NULL : data,
                 output ? data : NULL,
                 a->length,
                 a->buffer && !foreign ? ((const proxy *)a->buffer)->handle : 0,
                 .shape = &a->shape,
                 .reported = output ? &request->outputs[i - p->graph->input_count].shape : NULL};
    if (!foreign) return 0;
    if (!data) return nnport_out_of_memory(st, "a copy of a buffer");
    return output ? 0
                  : copy_buffer(a->buffer, (parcel){.out = data, .length = a->length},
                                request->deadline_ns, st);
}

static int unwrap_argument(const proxy *p, const nnport_request *request, uint32_t i,
                           const parcel *wrapped, int rc, nnport_status *st) {
    const nnport_argument *a = argument_at(p, request, i);
    if (!is_foreign(p, a)) return rc;
    if (!rc && wrapped->out)
        rc = copy_buffer(a->buffer, (parcel){wrapped->out, .length = a->length},
                         request->deadline_ns, st);
    free(wrapped->out ? wrapped->out : (void *)wrapped->in);
    return rc;
}

static int call(const proxy *p, nnport_request *request, const parcel *parcels, uint32_t count,
                nnport_status *st) {
    proxy_session *session = request->session;
    descriptors profile;
    if (request->profiler) TRY(nnport_proxy_open_file(&profile, st));
    exchange x = {{CALL_EXECUTE, count, .threads = request->threads, .handle = p->handle,
                   .session = session ? session->handle : 0, .deadline_ns = request->deadline_ns,
                   .measure = request->measure, .open_session = session && !session->asked,
                   .same_arguments = session && session->in_step && request->same_arguments},
                  parcels,
                  request->profiler ? &profile : NULL};
    int rc = nnport_helper_call(p->helper, &x, st);
    /* The session of an abandoned run stays with that run, and is closed with its graph. */
    if (session && (x.abandoned || x.call.open_session))
        *session = (proxy_session){p, x.reply.handle, x.answered};
    if (session) session->in_step = !rc;
    for (uint32_t i = 0; x.abandoned && i < count; i++)
        if (parcels[i].reported && parcels[i].buffer) prevent_late_write(p);
    if (!rc && request->measure) {
        request->hardware_ns = x.reply.hardware_ns;
        request->driver_ns = x.reply.driver_ns;
    }
    if (!request->profiler) return rc;
    if (!rc) rc = replay_profile(p, request, profile.fd[0], st);
    nnport_wire_close(&profile);
    return rc;
}

int nnport_proxy_execute(void *prepared, nnport_request *request, nnport_status *st) {
    const proxy *p = prepared;
    const uint32_t arguments = p->graph->input_count + p->graph->output_count;
    const uint32_t count = arguments + request->attribute_count;
    parcel on_stack[PARCELS_ON_STACK],
        *parcels = count <= PARCELS_ON_STACK ? on_stack : alloc_array(count, sizeof(parcel));
    if (!parcels) return nnport_out_of_memory(st, "a request");
    int rc = 0;
    uint32_t wrapped = 0;
    for (; wrapped < arguments && !rc; wrapped++)
        rc = wrap_argument(p, request, wrapped, &parcels[wrapped], st);
    for (uint32_t i = arguments; i < count; i++)
        parcels[i] = parcel_of(&request->attributes[i - arguments]);
    if (!rc) rc = call(p, request, parcels, count, st);
    for (uint32_t i = 0; i < wrapped; i++) rc = unwrap_argument(p, request, i, &parcels[i], rc, st);
    if (parcels != on_stack) free(parcels);
    return rc;
}
