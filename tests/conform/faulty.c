/* A plug-in with every optional entry, and with the one fault that NNPORT_TEST_FAULT names. Without
 * one it is sound. The host does its arithmetic. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shape.h"

enum { MAX_OPERANDS = 64, NAP_US = 2000 };

static const nnport_host *host;
static const char *fault = "";

static bool has(const char *name) { return !strcmp(fault, name); }
static size_t bytes_of(const nnport_operand *o) {
    return shape_count(&o->shape) * type_size(o->type);
}

static int fail(nnport_status *st, int code, const char *why) {
    snprintf(st->why, sizeof st->why, "%s", why);
    return st->code = code;
}

static void *must(void *memory) {
    if (!memory) abort();
    return memory;
}

static int describe(void *context, const nnport_host *given, nnport_device_info *info,
                    nnport_status *st) {
    (void)context, (void)st;
    const float ratio = getenv("NNPORT_TEST_FAST") ? 1e-3f : 2;
    const nnport_figures figures = {ratio, ratio};
    host = given;
    const char *chosen = getenv("NNPORT_TEST_FAULT");
    if (chosen) fault = chosen;
    if (has("crash on loading")) raise(SIGKILL);
    if (has("chatter")) puts("hello");
    *info = (nnport_device_info){sizeof *info,
                                 0,
                                 "faulty",
                                 "1",
                                 "",
                                 ANEURALNETWORKS_FEATURE_LEVEL_8,
                                 ANEURALNETWORKS_DEVICE_OTHER,
                                 figures,
                                 figures,
                                 figures,
                                 figures};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context, (void)st;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *op = &graph->operations[i];
        const bool known = op->code <= ANEURALNETWORKS_REVERSE || has("takes anything");
        const bool is_signed = graph->operands[nnport_inputs_of(graph, op)[0]].type == S8;
        verdicts[i] = (nnport_verdict){known && op->input_count <= MAX_OPERANDS &&
                                       op->output_count <= MAX_OPERANDS};
        if (has("takes nothing") || has("declines silently") || (has("unsigned only") && is_signed))
            verdicts[i].taken = false;
        if (!has("declines silently"))
            strcpy(verdicts[i].why_not, "it is <not> \"in\" the mood \033[1m\xff");
    }
    return 0;
}

/* ---- Plans. ---- */

/* The hash of the first plan's constants stands for packed weights. */
typedef struct {
    _Atomic uint64_t packed;
    _Atomic(int) plans, preparing;
    atomic_bool emptied;
} store;

typedef struct {
    const nnport_graph *graph;
    bool spoilt;
    _Atomic(int) running, runs;
    store *store;
} plan;

static uint64_t hash_of_constants(const nnport_graph *graph) {
    uint64_t hash = 1;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        const nnport_operand *o = &graph->operands[i];
        if (o->lifetime != NNPORT_CONSTANT) continue;
        const uint8_t *bytes = nnport_span_data(graph, o->value);
        for (uint32_t k = 0; k < o->value.length; k++) hash = hash * 31 + bytes[k];
    }
    return hash;
}

static int create_store(void *context, void **made, nnport_status *st) {
    (void)context;
    if (has("no store")) return fail(st, ANEURALNETWORKS_OUT_OF_MEMORY, "no room for a store");
    *made = must(calloc(1, sizeof(store)));
    return 0;
}

static void release_store(void *made) {
    if (((store *)made)->plans) abort();
    free(made);
}

static void join_store(plan *p, store *s) {
    const uint64_t own = hash_of_constants(p->graph);
    uint64_t packed = 0;
    p->store = s;
    s->plans++;
    s->emptied = false;
    const bool is_first = atomic_compare_exchange_strong(&s->packed, &packed, own);
    p->spoilt |= has("stale store") && !is_first && packed != own;
    if (!has("unlocked store")) return;
    const bool alone = !s->preparing++;
    usleep(NAP_US);
    if (--s->preparing || !alone) p->spoilt = true;
}

static void release(void *prepared) {
    store *s = ((plan *)prepared)->store;
    if (s) s->plans--;
    if (s) s->emptied = has("forgetful store");
    free(prepared);
}

static size_t footprint(void *prepared) {
    (void)prepared;
    return has("false footprint") ? SIZE_MAX : sizeof(plan);
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    if (has("cannot prepare"))
        return fail(st, ANEURALNETWORKS_OP_FAILED, "out of <tensor> & \"cores\"\n\xff");
    plan *p = *prepared = must(calloc(1, sizeof *p));
    p->graph = graph;
    p->spoilt = has("bad sharing") && options->earlier;
    if (options->store) join_store(p, options->store);
    return 0;
}

static int save(void *prepared, void **data, size_t *length, nnport_status *st) {
    (void)prepared, (void)st;
    *(char *)(*data = must(host->allocate(*length = 1))) = 'x';
    return 0;
}

static int restore(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *st) {
    if (has("cannot restore")) return fail(st, ANEURALNETWORKS_OP_FAILED, "no such cache");
    const int rc = prepare(context, graph, options, prepared, st);
    if (!rc)
        ((plan *)*prepared)->spoilt = length != 1 || *(const char *)data != 'x' || has("bad cache");
    return rc;
}

/* ---- Runs. ---- */

static char *memory_of(const nnport_argument *a) { return a->buffer ? a->buffer : a->data; }

static void nudge(const nnport_operand *o, void *data, int steps, float amount) {
    const size_t last = shape_count(&o->shape) - 1;
    if (o->type == F32) ((float *)data)[last] += amount;
    if (o->type == U8) ((uint8_t *)data)[last] += ((uint8_t *)data)[last] < 128 ? steps : -steps;
    if (o->type == S8) ((int8_t *)data)[last] += ((int8_t *)data)[last] < 0 ? steps : -steps;
}

static int evaluate(const nnport_graph *g, uint32_t position, void **values, nnport_status *st) {
    const nnport_operation *op = &g->operations[position];
    const nnport_operand *y = &g->operands[nnport_outputs_of(g, op)[0]];
    const void *in[MAX_OPERANDS];
    void *out[MAX_OPERANDS] = {NULL};
    for (uint32_t k = 0; k < op->input_count; k++) in[k] = values[nnport_inputs_of(g, op)[k]];
    for (uint32_t k = 0; k < op->output_count; k++) out[k] = values[nnport_outputs_of(g, op)[k]];
    const int rc = host->evaluate(g, position, in, out, st);
    if (rc || !out[0]) return has("unchecked index") ? 0 : rc;
    if (has("off by one") && !position) nudge(y, out[0], 1, 0);
    if (has("off by two")) nudge(y, out[0], 2, 0);
    if (has("imprecise")) nudge(y, out[0], 0, 0.002f);
    for (size_t i = type_size(y->type); has("one value") && i < bytes_of(y); i++)
        ((char *)out[0])[i] = ((char *)out[0])[i - type_size(y->type)];
    if (has("bad softmax") && op->code == ANEURALNETWORKS_SOFTMAX) nudge(y, out[0], 9, 0.1f);
    if (has("bad fusion") && position && op->code == ANEURALNETWORKS_MAX_POOL_2D)
        memset(out[0], 0, bytes_of(y));
    return 0;
}

static int compute(const nnport_graph *g, const nnport_argument *inputs,
                   const nnport_argument *outputs, nnport_status *st) {
    void **values = must(calloc(g->operand_count, sizeof *values));
    for (uint32_t i = 0; i < g->operand_count; i++)
        if (g->operands[i].lifetime == NNPORT_TEMPORARY)
            values[i] = must(host->allocate(bytes_of(&g->operands[i])));
    for (uint32_t i = 0; i < g->input_count; i++) values[g->inputs[i]] = memory_of(&inputs[i]);
    for (uint32_t i = 0; i < g->output_count; i++) values[g->outputs[i]] = memory_of(&outputs[i]);
    int rc = 0;
    for (uint32_t i = 0; !rc && i < g->operation_count; i++) rc = evaluate(g, i, values, st);
    for (uint32_t i = 0; i < g->operand_count; i++)
        if (g->operands[i].lifetime == NNPORT_TEMPORARY) host->deallocate(values[i]);
    free(values);
    return rc;
}

static void misbehave(nnport_request *r) {
    nnport_argument *y = r->outputs;
    char *end = memory_of(y) + y->length;
    if (has("writes past the end")) *end = 0;
    if (has("writes before the start")) memory_of(y)[-1] = 0;
    if (has("reads past the end") && r->inputs->data)
        (void)((volatile char *)r->inputs->data)[r->inputs->length];
    if (has("changes an input")) memory_of(r->inputs)[0] ^= 1;
    if (has("assumes alignment") && (uintptr_t)y->data % 16) raise(SIGBUS);
    if (has("wrong shape")) y->shape.dim[0]++;
    if (has("crash")) abort();
    if (has("exit")) _exit(0);
    while (has("hang")) pause();
}

/* A session remembers the first output of its first run. */
typedef struct {
    nnport_argument first;
} session;

static int execute(void *prepared, nnport_request *r, nnport_status *st) {
    plan *p = prepared;
    session *s = r->session;
    const uint64_t start = now_ns();
    if (has("fails silently")) return ANEURALNETWORKS_OP_FAILED;
    if (deadline_passed(r->deadline_ns) || (has("impatient") && r->deadline_ns))
        return fail(st,
                    has("wrong code") ? ANEURALNETWORKS_BAD_DATA
                                      : ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                    "too late");
    if (has("stale state") && p->runs++) return 0;
    if (has("shared scratch")) {
        const bool alone = !p->running++;
        usleep(NAP_US);
        if (--p->running || !alone) return 0;
    }
    if (s && !s->first.length) s->first = r->outputs[0];
    const bool stale = has("stale binding") && s && p->graph->output_count == 1;
    const bool spoilt = p->spoilt || (p->store && p->store->emptied);
    const int rc = spoilt ? 0 : compute(p->graph, r->inputs, stale ? &s->first : r->outputs, st);
    misbehave(r);
    if (r->measure || has("unasked timing")) r->hardware_ns = r->driver_ns = now_ns() - start;
    if (r->measure && has("false timing")) r->driver_ns *= 1000000;
    if (r->measure && has("hardware outlasts driver")) r->hardware_ns++;
    return rc;
}

static int open_session(void *prepared, void **opened, nnport_status *st) {
    (void)prepared, (void)st;
    *opened = must(calloc(1, sizeof(session)));
    return 0;
}

typedef struct {
    void *prepared, *user;
    nnport_request *request;
    nnport_done done;
    nnport_status *st;
} job;

static void *work(void *user) {
    const job j = *(job *)user;
    free(user);
    j.done(j.user, execute(j.prepared, j.request, j.st));
    return NULL;
}

static int submit(void *prepared, nnport_request *request, nnport_done done, void *user,
                  nnport_status *st) {
    if (has("early fence")) return done(user, 0), execute(prepared, request, st);
    if (has("double fence")) return done(user, execute(prepared, request, st)), done(user, 0), 0;
    if (has("no fence")) return 0;
    job *j = must(malloc(sizeof *j));
    *j = (job){prepared, user, request, done, st};
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, j)) abort();
    return pthread_detach(thread);
}

/* ---- Buffers. ---- */

static int create_buffer(void *context, size_t length, void **buffer, nnport_status *st) {
    (void)context, (void)st;
    *buffer = must(calloc(length, 1));
    return 0;
}

static int read_buffer(void *buffer, void *data, size_t length, nnport_status *st) {
    (void)st;
    memcpy(data, buffer, has("short copy") ? length / 2 : length);
    return 0;
}

static int write_buffer(void *buffer, const void *data, size_t length, nnport_status *st) {
    (void)st;
    memcpy(buffer, data, length);
    return 0;
}

const nnport_driver *nnport_plugin(void) {
    static const nnport_driver table = {
        sizeof table,
        NNPORT_DRIVER_VERSION,
        .describe = describe,
        .supports = supports,
        .prepare = prepare,
        .execute = execute,
        .release = release,
        .open_session = open_session,
        .close_session = free,
        .submit = submit,
        .create_buffer = create_buffer,
        .read_buffer = read_buffer,
        .write_buffer = write_buffer,
        .free_buffer = free,
        .save = save,
        .restore = restore,
        .create_store = create_store,
        .release_store = release_store,
        .footprint = footprint,
    };
    return &table;
}
