#include "runtime/compilation.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/log.h"
#include "runtime/lock.h"

int nnport_compilation_create(rt_model *m, device_set devices, stores *shared, rt_compilation **out,
                              nnport_status *st) {
    static _Atomic uint64_t serial;
    rt_compilation *c = malloc(sizeof *c);
    if (c && shared) ref_take(&shared->references);
    if (c && !shared) shared = nnport_stores_create();
    if (!c || !shared) {
        free(c);
        return nnport_out_of_memory(st, "a compilation");
    }
    ref_take(&m->references);
    *c = (rt_compilation){
        .references = 1,
        .serial = serial++,
        .model = m,
        .options = {devices ? devices : nnport_devices_all(),
                    ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER, ANEURALNETWORKS_PRIORITY_DEFAULT,
                    &c->attributes, &c->cache, shared},
        .devices_listed = devices != 0,
    };
    *out = c;
    return 0;
}

void nnport_compilation_release(rt_compilation *c) {
    if (!c || !ref_drop(&c->references)) return;
    nnport_partition_free(c->partition);
    nnport_partition_free(c->built_in_only);
    nnport_stores_release(c->options.stores);
    nnport_model_release(c->model);
    nnport_attributes_free(&c->attributes);
    free(c->cache.folder);
    free(c->positions);
    free(c);
}

static atomic_int fallback_setting = -1;

void nnport_allow_fallback(bool allowed) { fallback_setting = allowed; }

static bool fallback_allowed(void) {
    return fallback_setting >= 0 ? fallback_setting : !switched_on("NNPORT_NO_FALLBACK");
}

/* A device that could not answer has failed the compilation if it is dead, late or short of
 * something, or if no other may step in. */
static int check_answers(const partition *p, context *work) {
    const int code = p->why_mute.code;
    const bool stricken = code == ANEURALNETWORKS_DEAD_OBJECT ||
                          code == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT ||
                          code == ANEURALNETWORKS_OUT_OF_MEMORY ||
                          code == ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT;
    if (!p->mute || (fallback_allowed() && !stricken)) return 0;
    work->culprit = p->mute;
    *work->st = p->why_mute;
    return code;
}

static int place_and_plan(const rt_compilation *c, const partition_options *options, context *work,
                          partition **out) {
    partition *p;
    nnport_compile_deadline_ns = work->request.deadline_ns;
    int rc = nnport_partition_place(c->model, options, &p, work->st);
    nnport_compile_deadline_ns = 0;
    if (rc) return rc;
    work->options = &p->options;
    if ((rc = check_answers(p, work)) || (rc = nnport_partition_compile(p, work)))
        nnport_partition_free(p);
    else
        *out = p;
    return rc;
}

static int compile(const rt_compilation *c, const partition_options *options, context *work,
                   partition **out) {
    TRY(nnport_guard_begin(c->model->guard, work->st));
    work->checks_file = true;
    work->request.threads = threads_of(c);
    partition *p = NULL;
    int rc = place_and_plan(c, options, work, &p);
    if (nnport_guard_end(c->model->guard, 0, work->st)) rc = ANEURALNETWORKS_OP_FAILED;
    if (rc)
        nnport_partition_free(p);
    else
        *out = p;
    return rc;
}

static void note_fallback(rt_compilation *c, const nnport_status *failure) {
    nnport_log(NNPORT_LOG_ERROR, "falling back to other devices: %s", failure->why);
    nnport_runtime_lock();
    c->fallbacks += c->fallbacks < UINT32_MAX;
    c->last_fallback = *failure;
    nnport_runtime_unlock();
}

/* A failure of a built-in device stands: hiding it behind the slow reference would help nobody. */
partition *nnport_compilation_fallback(rt_compilation *c, const context *failed) {
    if (c->devices_listed || !failed->culprit || failed->culprit->built_in || !fallback_allowed() ||
        failed->st->code == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE)
        return NULL;
    partition *p = c->built_in_only;
    if (!p) {
        nnport_status st;
        partition_options options = c->options;
        options.devices = nnport_devices_built_in();
        options.fell_back_from = failed->st->why;
        if (compile(c, &options, &(context){.st = &st}, &p)) return NULL;
        if (!atomic_compare_exchange_strong(&c->built_in_only, &(partition *){NULL}, p))
            nnport_partition_free(p);
    }
    note_fallback(c, failed->st);
    return c->built_in_only;
}

int nnport_compilation_finish(rt_compilation *c, nnport_status *st) {
    const nnport_graph *g = c->model->graph;
    c->closed = true;
    if (!(c->positions = alloc_array(g->operation_count, sizeof *c->positions)))
        return nnport_out_of_memory(st, "a compilation");
    for (uint32_t i = 0; i < g->operation_count; i++) c->positions[g->operations[i].source] = i;

    context work = {.request.deadline_ns =
                        c->timeout_ns ? saturating_add(now_ns(), c->timeout_ns) : 0,
                    .st = st};
    const int rc = compile(c, &c->options, &work, &c->partition);
    if (!rc && c->partition->mute) note_fallback(c, &c->partition->why_mute);
    if (!rc || rc == ANEURALNETWORKS_BAD_DATA || !nnport_compilation_fallback(c, &work)) return rc;
    c->partition = atomic_exchange(&c->built_in_only, NULL);
    return 0;
}

int nnport_check_position(const rt_compilation *c, bool output, int64_t index, nnport_status *st) {
    const uint32_t count = output ? c->model->graph->output_count : c->model->graph->input_count;
    if (index >= 0 && index < count) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "there is no %s %lld: the model has %u",
                       output ? "output" : "input", (long long)index, count);
}

void nnport_compilation_placement(const rt_compilation *c, uint32_t operation,
                                  const char **device_name, const char **why) {
    const routine *r = c->partition->routines;
    const placement *p = &r->placements[c->positions[operation]];
    *device_name = p->where < MAX_DEVICES ? nnport_device_at(p->where)->info.name : "runtime";
    *why = r->reasons + p->why;
}

static int find_supported(const rt_model *m, device_set devices, bool *supported,
                          nnport_status *st) {
    partition *p;
    TRY(nnport_partition_place(m, &(partition_options){devices}, &p, st));
    for (uint32_t i = 0; i < m->graph->operation_count; i++)
        supported[m->graph->operations[i].source] = p->routines->placements[i].where != UNSUPPORTED;
    /* A device that cannot answer takes nothing; but a lack of memory says nothing
     * about the device. */
    const int rc = p->why_mute.code == ANEURALNETWORKS_OUT_OF_MEMORY ? (*st = p->why_mute).code : 0;
    nnport_partition_free(p);
    return rc;
}

int nnport_supported_operations(const rt_model *m, device_set devices, bool *supported,
                                nnport_status *st) {
    TRY(nnport_guard_begin(m->guard, st));
    return nnport_guard_end(m->guard, find_supported(m, devices, supported, st), st);
}

void nnport_compilation_report(const rt_compilation *c, nnport_report *report) {
    nnport_runtime_lock();
    *report = (nnport_report){sizeof *report, c->cache.hits, c->cache.misses, c->fallbacks,
                              c->last_fallback};
    nnport_runtime_unlock();
}

int nnport_compilation_add_role(const rt_compilation *c, bool output, uint32_t index,
                                memory_desc *desc, nnport_status *st) {
    TRY(nnport_desc_add_role(desc, (role){c->serial, index, output}, c->model->graph, st));
    const rt_device *keeper = nnport_partition_keeper(c->partition, output, index);
    desc->keeper = desc->role_count == 1 || desc->keeper == keeper ? keeper : NULL;
    desc->no_fallback |= c->devices_listed || !fallback_allowed();
    return 0;
}
