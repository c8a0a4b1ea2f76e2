#include "conform/tap.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/plugin.h"
#include "conform/arguments.h"
#include "conform/stored.h"
#include "ops/table.h"

enum { UNKNOWN_OPERATION = 9999, LONG_AGO_NS = 1 };

typedef struct {
    const nnport_graph *graph;
    void *prepared;
    stored_module module;
} plan;

static const nnport_driver *driver;
static const nnport_device_info *device_info;
static const nnport_host *host;
static const trial *current;
static tap_log seen;

/* The run that was submitted. It is static, so that a driver which ends it twice finds it
 * still there. */
static struct {
    _Atomic(arguments *) waiting;
    atomic_bool ended_twice;
    int code;
    sem_t ended;
} flight;

/* The runtime turns a failure into one of the API's, so a broken rule is kept here. */
static int logged(int rc, const char *entry, nnport_status *st) {
    st->why[sizeof st->why - 1] = 0;
    if (rc && !st->why[0]) rc = broken(st, "%s failed with code %d and gave no reason", entry, rc);
    if (flight.ended_twice)
        rc = broken(st, "it called `done` for a run that had ended, or that it had refused");
    if (rc == BROKEN_RULE && !seen.fault.code) {
        seen.fault = *st;
        seen.fault.code = rc;
    }
    return rc;
}

static uint64_t deadline(void) {
    return has(current, FAR_DEADLINE) ? now_ns() + FAR_DEADLINE_NS : 0;
}

static int describe(void *context, const nnport_host *given, nnport_device_info *info,
                    nnport_status *st) {
    (void)context;
    (void)st;
    host = given;
    *info = *device_info;
    info->name = "the driver";
    info->extension_count = 0;
    return 0;
}

/* ---- Verdicts. ---- */

/* A later version of the API may have more operations. */
static int offer_unknown_operation(const nnport_graph *graph, nnport_status *st) {
    nnport_operation op = graph->operations[0];
    nnport_graph future = *graph;
    nnport_verdict verdict = {0};
    op.code = UNKNOWN_OPERATION;
    future.operations = &op;
    future.operation_count = 1;
    if (driver->supports(driver->context, &future, &verdict, st) || !verdict.taken) return 0;
    return broken(st, "it takes operation code %d, which does not exist", UNKNOWN_OPERATION);
}

static int ask(const nnport_graph *graph, nnport_verdict *verdicts, nnport_status *st) {
    if (has(current, INVALID) && graph->operation_count) TRY(offer_unknown_operation(graph, st));
    if (driver->supports(driver->context, graph, verdicts, blank(st))) {
        nnport_status_prefix(st, "supports failed");
        return BROKEN_RULE;
    }
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        if (verdicts[i].taken || graph->operations[i].code == ANEURALNETWORKS_IF ||
            graph->operations[i].code == ANEURALNETWORKS_WHILE)
            continue;
        if (!verdicts[i].why_not[0])
            return broken(st, "it declines %s and gives no reason",
                          nnport_op_name(graph->operations[i].code));
        if (!seen.why_not[0]) memcpy(seen.why_not, verdicts[i].why_not, sizeof seen.why_not - 1);
    }
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context;
    return logged(ask(graph, verdicts, st), "supports", st);
}

/* ---- Preparing. ---- */

/* The bytes are spoilt as soon as they have been restored from, and the first plan goes
 * before that. */
static int restore_from_saved(void *first, const nnport_prepare_options *options, plan *p,
                              nnport_status *st) {
    void *saved;
    size_t length;
    int rc = driver->save(first, &saved, &length, st);
    driver->release(first);
    if (rc) {
        nnport_status_prefix(st, "save");
        return rc;
    }
    rc = driver->restore(driver->context, p->graph, options, saved, length, &p->prepared, st);
    if (rc) nnport_status_prefix(st, "restore");
    if (length) explicit_bzero(saved, length);
    host->deallocate(saved);
    return rc;
}

static int prepare_as_asked(plan *p, nnport_prepare_options options, nnport_status *st) {
    void *first;
    options.earlier = NULL;
    if (has(current, PAST_DEADLINE)) {
        options.deadline_ns = LONG_AGO_NS;
        const int rc = driver->prepare(driver->context, p->graph, &options, &first, st);
        if (!rc) driver->release(first);
        if (rc && !is_missed_deadline(rc)) return rc;
    }
    options.deadline_ns = deadline();
    if (has(current, STORED))
        return nnport_stored_prepare(driver, p->graph, options, &p->module, &p->prepared, st);
    TRY(driver->prepare(driver->context, p->graph, &options, &first, blank(st)));
    if (has(current, CACHED)) return restore_from_saved(first, &options, p, st);
    if (!has(current, SHARING)) {
        p->prepared = first;
        return 0;
    }
    options.earlier = first;
    const int rc = driver->prepare(driver->context, p->graph, &options, &p->prepared, st);
    driver->release(first);
    return rc;
}

static void free_plan(plan *p) {
    nnport_stored_close(driver, &p->module);
    free(p);
}

static int check_footprint(const plan *p, nnport_status *st) {
    const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t footprint = driver->footprint ? driver->footprint(p->prepared) : 0;
    if (footprint <= memory) return 0;
    driver->release(p->prepared);
    return broken(st, "it gives a plan a footprint of %zu bytes, more than the machine has",
                  footprint);
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    plan *p = calloc(1, sizeof *p);
    if (!p) return nnport_out_of_memory(st, "a plan");
    p->graph = graph;
    int rc = prepare_as_asked(p, *options, st);
    if (!rc) rc = check_footprint(p, st);
    rc = logged(rc, "prepare", st);
    if (rc) free_plan(p);
    *prepared = rc ? NULL : p;
    return rc;
}

static void release(void *prepared) {
    driver->release(((plan *)prepared)->prepared);
    free_plan(prepared);
    logged(0, "release", &(nnport_status){0});
}

/* ---- One run. ---- */

/* A fence signals here, so these are the outputs that a client would see. */
static void done(void *user, int code) {
    (void)user;
    const arguments *a = atomic_exchange(&flight.waiting, NULL);
    if (!a) {
        flight.ended_twice = true;
        return;
    }
    if (a->memory != DEVICE_MEMORY && !code) nnport_arguments_collect(a, &(nnport_status){0});
    flight.code = code;
    sem_post(&flight.ended);
}

static int submit_and_wait(const plan *p, arguments *a, nnport_request *request,
                           nnport_status *st) {
    flight.waiting = a;
    const int rc = driver->submit(p->prepared, request, done, NULL, st);
    if (rc && atomic_exchange(&flight.waiting, NULL)) return rc;
    TEMP_FAILURE_RETRY(sem_wait(&flight.ended));
    if (rc) flight.ended_twice = true;
    return flight.code;
}

static nnport_request request_for(const arguments *a) {
    return (nnport_request){sizeof(nnport_request),
                            a->model->threads,
                            a->at,
                            a->at + a->in_count,
                            deadline(),
                            .measure = has(current, TIMED),
                            .hardware_ns = UINT64_MAX,
                            .driver_ns = UINT64_MAX};
}

static bool has_data_shapes(const nnport_graph *graph) {
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const op_row *row = nnport_op_row(graph->operations[i].code);
        if (row && row->flags & DATA_SHAPES) return true;
    }
    return false;
}

static int check_shapes(const plan *p, const nnport_request *request, nnport_status *st) {
    for (uint32_t i = 0; i < p->graph->output_count; i++) {
        const nnport_shape *found = &request->outputs[i].shape;
        const nnport_shape *declared = &p->graph->operands[p->graph->outputs[i]].shape;
        if (found->rank != declared->rank)
            return broken(st, "it gives output %u rank %u, expected %u", i, found->rank,
                          declared->rank);
        if (!shape_equal(found, declared) && !has_data_shapes(p->graph))
            return broken(st, "it gives output %u shape %s, expected %s", i, SHAPE_TEXT(found),
                          SHAPE_TEXT(declared));
    }
    return 0;
}

typedef enum { REAL, DECOY, LATE } run_kind;

typedef struct {
    const plan *p;
    void *session;
    const arguments *last; /* of the session */
} runner;

/* A decoy may fail, as zeros need not be valid data. A late run may miss its deadline. */
static int run(runner *r, arguments *a, run_kind kind, nnport_status *st) {
    TRY(nnport_arguments_fill(a, kind == DECOY, st));
    nnport_request request = request_for(a);
    request.session = r->session;
    request.same_arguments = r->session && r->last == a;
    r->last = a;
    if (kind == LATE) request.deadline_ns = LONG_AGO_NS;
    const bool submitted = has(current, ASYNCHRONOUS) || has(current, FENCED);
    const uint64_t start = now_ns();
    const int rc = submitted ? submit_and_wait(r->p, a, &request, blank(st))
                             : driver->execute(r->p->prepared, &request, blank(st));
    const uint64_t elapsed = now_ns() - start;
    if (kind == DECOY) return 0;
    TRY(nnport_arguments_check(a, st));
    if (rc) return kind == LATE && is_missed_deadline(rc) ? 0 : rc;
    TRY(check_shapes(r->p, &request, st));
    if (!request.measure && (request.hardware_ns & request.driver_ns) != UINT64_MAX)
        return broken(st, "it reports a time, though none was asked for");
    TRY(nnport_check_timing(request.hardware_ns, request.driver_ns, elapsed, st));
    return has(current, FENCED) && a->memory != DEVICE_MEMORY ? 0 : nnport_arguments_collect(a, st);
}

/* ---- A trial's runs. ---- */

/* Another thread, which runs decoys on the same plan until it is told to stop. */
typedef struct {
    const plan *p;
    arguments *a;
    atomic_bool started, stop;
} rival;

static void *compete(void *user) {
    rival *r = user;
    do {
        nnport_request request = request_for(r->a);
        for (uint32_t i = 0; i < r->p->graph->output_count; i++)
            request.outputs[i].shape = r->a->model->outputs[i].shape;
        r->started = true;
        driver->execute(r->p->prepared, &request, &(nnport_status){0});
    } while (!r->stop);
    return NULL;
}

static int run_beside_rival(runner *r, arguments *a, arguments *other, nnport_status *st) {
    rival second = {r->p, other};
    pthread_t thread;
    TRY(nnport_arguments_fill(other, true, st));
    if (pthread_create(&thread, NULL, compete, &second))
        return nnport_out_of_memory(st, "a thread");
    while (!second.started) sched_yield();
    const int rc = run(r, a, REAL, st);
    second.stop = true;
    pthread_join(thread, NULL);
    return rc;
}

/* A reusable execution keeps its memory from run to run, and a burst need not. Only the last run's
 * outputs count. */
static int run_all(runner *r, arguments *a, arguments *other, nnport_status *st) {
    const bool moves = has(current, REUSED) && has(current, BURST);
    TRY(nnport_arguments_open(a, r->p->graph, st));
    if (moves || has(current, CONCURRENT)) TRY(nnport_arguments_open(other, r->p->graph, st));
    if (driver->open_session && (has(current, BURST) || has(current, REUSED)))
        TRY(driver->open_session(r->p->prepared, &r->session, st));
    if (has(current, PAST_DEADLINE)) TRY(run(r, a, LATE, st));
    if (has(current, REUSED)) {
        TRY(run(r, moves ? other : a, DECOY, st));
        TRY(run(r, a, REAL, st));
    }
    return has(current, CONCURRENT) ? run_beside_rival(r, a, other, st) : run(r, a, REAL, st);
}

static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    const feature memory = has(current, DEVICE_MEMORY) ? DEVICE_MEMORY
                           : has(current, GUARD_PAGES) ? GUARD_PAGES
                                                       : PLAIN_MEMORY;
    arguments a = {driver, request, memory}, other = a;
    runner r = {prepared};
    seen.ran = true;
    const int rc = run_all(&r, &a, &other, st);
    for (uint32_t i = a.in_count; !rc && i < a.count; i++)
        request->outputs[i - a.in_count].shape = a.at[i].shape;
    if (r.session) driver->close_session(r.session);
    nnport_arguments_close(&a);
    nnport_arguments_close(&other);
    return logged(rc, "the run", st);
}

int nnport_tap_open(const ANeuralNetworksDevice *device, ANeuralNetworksDevice **tap,
                    nnport_status *st) {
    static const nnport_driver table = {
        sizeof table, NNPORT_DRIVER_VERSION, NULL, describe, supports, prepare, execute, release};
    sem_init(&flight.ended, 0, 0);
    TRY(api(nnport_device_get_driver(device, &driver), st));
    TRY(api(nnport_device_get_info(device, &device_info), st));
    TRY(api(nnport_register_driver(&table), st));
    return api(nnport_find_device("the driver", tap), st);
}

const tap_log *nnport_tap_begin(const trial *t) {
    current = t;
    seen = (tap_log){0};
    flight.ended_twice = false;
    return &seen;
}
