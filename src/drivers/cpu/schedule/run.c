/* Runs a program: one team and one arena for the whole run, and a step for each node. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/threads.h"
#include "drivers/cpu/nodes/transformer.h"
#include "drivers/cpu/schedule/schedule.h"
#include "drivers/cpu/thread_state.h"

enum {
    TILE_CYCLES = 3000,      /* the least work worth claiming from another core */
    PARALLEL_CYCLES = 12000, /* below this, a step stays on the caller's thread */
    WORKER_BYTES = (sizeof(worker) + 2 * CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE,
};

void nnport_cut_tiles(program *p) {
    /* AMX is found on large meshes, where it is dear to move a step's data between cores. Many
     * threads win that back, but few do not. */
    const uint64_t dearer = p->k->has_amx && p->threads <= 4 ? 4 : 1;
    for (node *n = p->first; n; n = n->next) {
        p->scratch_bytes = MAX(p->scratch_bytes, n->scratch);
        const uint64_t cycles = n->cycles / dearer;
        const size_t tiles = cycles < PARALLEL_CYCLES ? 1 : MIN(cycles / TILE_CYCLES, MAX_TILES);
        n->grain =
            round_up(MAX(n->units / tiles, div_up(n->units, MAX_TILES)), MAX(n->least_units, 1));
        p->parallel |= n->grain < n->units;
    }
    if (p->scratch_bytes > SIZE_MAX / 1024) nnport_give_up(p);
    p->scratch_bytes = round_up(p->scratch_bytes, CACHE_LINE);
}

typedef struct {
    const node *node;
    char *workers;
    size_t worker_pitch;
    uint32_t threads;
    team *team;
} run;

static worker *worker_of(const run *r, uint32_t member) {
    return (worker *)(r->workers + member * r->worker_pitch);
}

static void run_tiles(void *context, uint32_t member, uint32_t begin, uint32_t end) {
    const run *r = context;
    const node *n = r->node;
    n->kind->run(n, worker_of(r, member), begin * n->grain, MIN(end * n->grain, n->units));
}

static void report(const node *n, const nnport_request *request, uint64_t nanoseconds) {
    nnport_step_profile step = {sizeof step, n->source_count, n->sources,   "nnport-cpu",
                                n->kernel,   nanoseconds,     n->multiplies};
    step.tiles = n->grain < n->units ? div_up(n->units, n->grain) : 1;
    for (uint32_t i = 0; i < member_count(n); i++) {
        const node *m = member_of(n, i);
        if (m->kind == &nnport_fixed_product_kind)
            step.quantised = true;
        else if (m->kind == &nnport_matmul_kind)
            step.quantised = multiplies_integers(&m->matmul.product);
        else if (m->multiplies && is_window_node(m))
            step.quantised = multiplies_integers(&m->product);
    }
    request->profiler(request->profiler_user, &step);
}

static int check_workers(const run *r, nnport_status *st) {
    for (uint32_t i = 0; i < r->threads; i++) {
        const nnport_status *status = &worker_of(r, i)->status;
        if (!status->code) continue;
        *st = *status;
        return st->code;
    }
    return 0;
}

static int run_steps(const program *p, run *r, const nnport_request *request, nnport_status *st) {
    for (const node *n = p->first; n; n = n->next) {
        if (deadline_passed(request->deadline_ns))
            return nnport_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                               "the deadline passed before operation %u", n->sources[0]);
        const uint64_t start = request->profiler ? now_ns() : 0;
        if (r->team && n->grain < n->units) {
            r->node = n;
            nnport_team_run(r->team, run_tiles, r, div_up(n->units, n->grain));
        } else {
            n->kind->run(n, worker_of(r, 0), 0, n->units);
        }
        if (n->kind->can_fail) TRY(check_workers(r, st));
        if (request->profiler) report(n, request, now_ns() - start);
    }
    return 0;
}

int nnport_run(program *p, nnport_request *request, nnport_status *st) {
    const uint64_t start = request->measure ? now_ns() : 0;
    worker alone;
    run r = {.workers = (char *)&alone,
             .worker_pitch = WORKER_BYTES + p->scratch_bytes,
             .threads = p->parallel ? MAX(request->threads, 1) : 1};
    if (r.threads > 1) r.team = nnport_team_acquire(&r.threads);
    /* The arena holds the temporaries, and then each thread's worker and scratch. */
    arena *space = NULL;
    if (p->arena_bytes || p->scratch_bytes || r.threads > 1) {
        space = nnport_borrow_arena(&p->store->arenas, p->arena_bytes + r.threads * r.worker_pitch,
                                    p->arena_bytes);
        if (!space) {
            nnport_team_release(r.team);
            return nnport_out_of_memory(st, "the temporaries of a run");
        }
        r.workers = space->data + p->arena_bytes;
    }
    for (uint32_t i = 0; i < r.threads; i++) {
        worker *w = worker_of(&r, i);
        w->inputs = request->inputs;
        w->outputs = request->outputs;
        w->staged = w->chained = NULL;
        w->status.code = 0;
        w->arena = space ? space->data : NULL;
        w->scratch = space ? (char *)w + WORKER_BYTES : NULL;
    }

    thread_state callers;
    enter_kernels(p->k, &callers);
    const int rc = run_steps(p, &r, request, st);
    leave_kernels(p->k, &callers);

    nnport_team_release(r.team);
    if (space) nnport_return_arena(&p->store->arenas, space);
    if (request->measure) request->hardware_ns = request->driver_ns = now_ns() - start;
    return rc;
}
