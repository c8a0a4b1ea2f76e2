/* Runs one part on a driver that is not built in: with whichever optional entries it has, and
 * trusting nothing that it reports. */
#include "base/clock.h"
#include "base/log.h"
#include "runtime/plan.h"
#include "runtime/run.h"

static nnport_argument *argument_of(const frame *f, const part *pt, const plan *p,
                                    uint32_t position) {
    const uint32_t at = p->ports[position].argument;
    return at == NONE ? NULL
                      : &f->arguments[position < pt->input_count ? at : p->graph.input_count + at];
}

/* Returns whether all arguments are the client's own memory, which stays put from run to run. */
static bool pass_buffers(const frame *f, const part *pt, const plan *p) {
    const uint32_t bound = f->routine->graph->input_count + f->routine->graph->output_count;
    bool fixed = true;
    for (uint32_t i = 0; i < pt->input_count + pt->output_count; i++) {
        const slot *v = f->slots[pt->ports[i].slot];
        nnport_argument *argument = argument_of(f, pt, p, i);
        if (!argument) continue;
        fixed &= pt->ports[i].slot < bound && !v->owned;
        if (!v->on_device || v->owned) continue;
        argument->buffer = v->data;
        argument->data = NULL;
    }
    return fixed;
}

/* A driver that cannot open a session runs without one. */
static void open_session(driver_session *kept, const plan *p) {
    nnport_status st;
    kept->asked = true;
    const int rc = p->device->driver.open_session(p->prepared, &kept->handle, blank(&st));
    if (!rc) return;
    kept->handle = NULL;
    nnport_device_failure(p->device, rc, &st);
    nnport_log(NNPORT_LOG_ERROR, "running without a session: %s", st.why);
}

void nnport_frame_drop_plan(frame *f, uint32_t at) {
    if (f->sessions[at].handle) f->plans[at]->device->driver.close_session(f->sessions[at].handle);
    f->sessions[at] = (driver_session){0};
    nnport_plan_release(f->plans[at]);
}

static void done(void *user, int code) {
    frame *f = user;
    f->outcome = code;
    nnport_event_resume(f->event);
}

int nnport_dispatch(frame *f, uint32_t at, context *c) {
    const plan *p = f->plans[at];
    const nnport_driver *driver = &p->device->driver;
    driver_session *kept = &f->sessions[at];
    if (driver->open_session && !kept->asked) open_session(kept, p);
    const uint64_t execution =
        pass_buffers(f, &f->routine->parts[at], p) && kept->handle ? f->execution : 0;
    c->request.session = kept->handle;
    c->request.same_arguments = execution && execution == kept->execution;
    kept->execution = execution;
    f->at = at;
    if (c->request.measure) f->dispatched_ns = now_ns();
    if (!driver->submit || !f->event)
        return nnport_dispatch_end(f, driver->execute(p->prepared, &c->request, blank(c->st)), c);
    const int rc = driver->submit(p->prepared, &c->request, done, f, blank(c->st));
    return rc ? nnport_dispatch_end(f, rc, c) : SUBMITTED;
}

/* Durations that cannot be true become "not available". The result is still good. */
static void check_durations(const frame *f, const rt_device *d, nnport_request *r) {
    const uint64_t elapsed = now_ns() - f->dispatched_ns,
                   whole = r->driver_ns == UINT64_MAX ? elapsed : r->driver_ns;
    if (whole <= elapsed && (r->hardware_ns == UINT64_MAX || r->hardware_ns <= whole)) return;
    nnport_log(NNPORT_LOG_ERROR,
               "%s reports %lld ns on the hardware and %lld ns in the driver, for a run of %llu ns",
               d->info.name, (long long)r->hardware_ns, (long long)r->driver_ns,
               (unsigned long long)elapsed);
    r->hardware_ns = r->driver_ns = UINT64_MAX;
}

static int check_shapes(const frame *f, const part *pt, const plan *p, nnport_status *st) {
    for (uint32_t i = pt->input_count; i < pt->input_count + pt->output_count; i++) {
        const nnport_argument *argument = argument_of(f, pt, p, i);
        const nnport_shape *known = &p->ports[i].layout.shape;
        if (!argument || p->ports[i].bounded) continue;
        if (argument->shape.rank != known->rank ||
            memcmp(argument->shape.dim, known->dim, 4 * known->rank) != 0)
            return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                               "it reports another shape for an output of shape %s",
                               SHAPE_TEXT(known));
    }
    return 0;
}

int nnport_dispatch_end(frame *f, int code, context *c) {
    const plan *p = f->plans[f->at];
    c->request.session = NULL;
    c->request.same_arguments = false;
    if (!code) code = check_shapes(f, &f->routine->parts[f->at], p, c->st);
    if (code)
        f->sessions[f->at].execution = 0;
    else if (c->request.measure)
        check_durations(f, p->device, &c->request);
    return end_execute(p->device, code, c);
}
