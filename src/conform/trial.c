#include "conform/trial.h"

#include <android/hardware_buffer.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "conform/compare.h"
#include "conform/shared.h"

enum { ENDLESS_LOOP_NS = 20000000 };

/* An input or output. An output's canary follows its data. */
typedef struct {
    const case_operand *operand;
    char *data;
    size_t length;
    shared_file file;
    AHardwareBuffer *hardware; /* locked, except during a compute */
    ANeuralNetworksMemory *shared, *on_device;
} port;

typedef struct {
    test_case *c;
    trial *t;
    const ANeuralNetworksDevice *device;
    nnport_status *st;
    built_case built;
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksExecution *execution;
    ANeuralNetworksBurst *burst;
    uint32_t in_count, count;
    port *ports; /* the inputs, then the outputs */
} job;

#define CALL(call) TRY(api(call, j->st))

/* The features of a direct trial are the tap's to carry out. */
static bool asks(const job *j, feature f) { return has(j->t, THROUGH_API) && has(j->t, f); }

int nnport_check_timing(uint64_t hardware, uint64_t driver, uint64_t elapsed, nnport_status *st) {
    if (driver != UINT64_MAX && driver > elapsed)
        return broken(st, "it reports %" PRIu64 " ns in the driver, but the run took %" PRIu64,
                      driver, elapsed);
    if (hardware != UINT64_MAX && hardware > MIN(driver, elapsed))
        return broken(st, "it reports %" PRIu64 " ns on the hardware, within a run of %" PRIu64,
                      hardware, MIN(driver, elapsed));
    return 0;
}

/* ---- Compiling. ---- */

static int compile(job *j, const char *cache) {
    static const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];
    ANeuralNetworksCompilation_free(j->compilation);
    CALL(ANeuralNetworksCompilation_createForDevices(j->built.models[0], &j->device, 1,
                                                     &j->compilation));
    CALL(ANeuralNetworksCompilation_setPreference(j->compilation, j->t->preference));
    CALL(nnport_compilation_set_threads(j->compilation, j->t->threads));
    if (asks(j, FAR_DEADLINE))
        CALL(ANeuralNetworksCompilation_setTimeout(j->compilation, FAR_DEADLINE_NS));
    if (cache) CALL(ANeuralNetworksCompilation_setCaching(j->compilation, cache, token));
    return api(ANeuralNetworksCompilation_finish(j->compilation), j->st);
}

/* The runtime hides a failed `save` or `restore` by preparing afresh. */
static int compile_twice_in(job *j, const char *cache) {
    nnport_report report = {sizeof report};
    TRY(compile(j, cache));
    TRY(compile(j, cache));
    CALL(nnport_compilation_get_report(j->compilation, &report));
    return report.cache_misses
               ? broken(j->st, "the second compilation was not restored from the cache")
               : 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int compile_twice(job *j) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/nnport-conform-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
    if (!mkdtemp(folder))
        return nnport_fail(j->st, ANEURALNETWORKS_OP_FAILED,
                           "cannot make a folder for the cache: %m");
    const int rc = compile_twice_in(j, folder);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return rc;
}

static int build_and_compile(job *j, bool open_outputs) {
    TRY(nnport_case_build(j->c, open_outputs, &j->built, j->st));
    const case_model *m = j->c->models;
    bool *taken = nnport_case_alloc(j->c, m->operation_count, sizeof *taken);
    CALL(ANeuralNetworksModel_getSupportedOperationsForDevices(j->built.models[0], &j->device, 1,
                                                               taken));
    for (uint32_t i = 0; i < m->operation_count; i++)
        if (!taken[i])
            return nnport_fail(j->st, DECLINED, "it declines %s",
                               nnport_operation_name(m->operations[i].code));
    return asks(j, CACHED) ? compile_twice(j) : compile(j, NULL);
}

/* ---- Binding. ---- */

static int allocate_on_device(job *j, port *p, uint32_t position) {
    ANeuralNetworksMemoryDesc *desc;
    CALL(ANeuralNetworksMemoryDesc_create(&desc));
    int rc = position < j->in_count
                 ? ANeuralNetworksMemoryDesc_addInputRole(desc, j->compilation, position, 1)
                 : ANeuralNetworksMemoryDesc_addOutputRole(desc, j->compilation,
                                                           position - j->in_count, 1);
    if (!rc) rc = ANeuralNetworksMemoryDesc_finish(desc);
    if (!rc) rc = ANeuralNetworksMemory_createFromDesc(desc, &p->on_device);
    ANeuralNetworksMemoryDesc_free(desc);
    return api(rc, j->st);
}

enum { CPU_ACCESS = AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN | AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN };

static int hardware_call(job *j, int result) {
    if (!result) return 0;
    return nnport_fail(j->st, ANEURALNETWORKS_OP_FAILED, "cannot use a hardware buffer: %s",
                       strerror(-result));
}

static int lock(job *j, port *p) {
    void *data;
    TRY(hardware_call(j, AHardwareBuffer_lock(p->hardware, CPU_ACCESS, -1, NULL, &data)));
    p->data = data;
    return 0;
}

static int set_locks(job *j, bool locked) {
    for (port *p = j->ports; p < j->ports + j->count; p++) {
        if (!p->hardware) continue;
        TRY(locked ? lock(j, p) : hardware_call(j, AHardwareBuffer_unlock(p->hardware, NULL)));
    }
    return 0;
}

/* It is a dma-buf where the system has them. */
static int allocate_hardware_buffer(job *j, port *p) {
    const AHardwareBuffer_Desc desc = {.width = (uint32_t)p->length + CANARY_LENGTH,
                                       .height = 1,
                                       .layers = 1,
                                       .format = AHARDWAREBUFFER_FORMAT_BLOB,
                                       .usage = CPU_ACCESS | AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER};
    TRY(hardware_call(j, AHardwareBuffer_allocate(&desc, &p->hardware)));
    CALL(ANeuralNetworksMemory_createFromAHardwareBuffer(p->hardware, &p->shared));
    return lock(j, p);
}

static int allocate(job *j, port *p, uint32_t position) {
    const bool input = position < j->in_count;
    p->operand = input ? case_input(j->c, position) : case_output(j->c, position - j->in_count);
    /* A length of 0 omits an operand, so an empty output gets one byte. */
    p->length = input ? p->operand->length : MAX(tensor_bytes(&p->operand->t), 1);
    if (position == j->in_count && asks(j, TOO_SMALL)) p->length--;
    if (!p->length) return 0;
    if (asks(j, SHARED_MEMORY) || asks(j, DEVICE_MEMORY)) {
        TRY(shared_open(&p->file, p->length + CANARY_LENGTH, j->st));
        p->data = p->file.data;
        CALL(ANeuralNetworksMemory_createFromFd(p->length, PROT_READ | PROT_WRITE, p->file.fd, 0,
                                                &p->shared));
    } else if (asks(j, HARDWARE_BUFFER)) {
        TRY(allocate_hardware_buffer(j, p));
    } else {
        p->data = nnport_case_alloc(j->c, p->length + CANARY_LENGTH, 1);
    }
    memset(p->data + p->length, CANARY, CANARY_LENGTH);
    return asks(j, DEVICE_MEMORY) ? allocate_on_device(j, p, position) : 0;
}

static int bind(const job *j, ANeuralNetworksExecution *e, uint32_t position, size_t length) {
    const port *p = &j->ports[position];
    const ANeuralNetworksMemory *memory = p->on_device ? p->on_device : p->shared;
    const int32_t in = (int32_t)position, out = in - (int32_t)j->in_count;
    if (p->on_device) length -= p->length; /* the right length of a device memory is given as 0 */
    if (out < 0)
        return memory ? ANeuralNetworksExecution_setInputFromMemory(e, in, NULL, memory, 0, length)
                      : ANeuralNetworksExecution_setInput(e, in, NULL, p->data, length);
    return memory ? ANeuralNetworksExecution_setOutputFromMemory(e, out, NULL, memory, 0, length)
                  : ANeuralNetworksExecution_setOutput(e, out, NULL, p->data, length);
}

static int create_execution(job *j) {
    CALL(ANeuralNetworksExecution_create(j->compilation, &j->execution));
    ANeuralNetworksExecution *e = j->execution;
    CALL(ANeuralNetworksExecution_setReusable(e, asks(j, REUSED)));
    CALL(ANeuralNetworksExecution_setMeasureTiming(e, asks(j, TIMED)));
    CALL(ANeuralNetworksExecution_setTimeout(e, asks(j, FAR_DEADLINE) ? FAR_DEADLINE_NS
                                                                      : asks(j, PAST_DEADLINE)));
    CALL(ANeuralNetworksExecution_setLoopTimeout(e, j->c->must_fail ? ENDLESS_LOOP_NS
                                                                    : FAR_DEADLINE_NS));
    if (asks(j, BURST)) CALL(ANeuralNetworksBurst_create(j->compilation, &j->burst));
    j->in_count = j->c->models->in.count;
    j->count = j->in_count + j->c->models->out.count;
    j->ports = nnport_case_alloc(j->c, j->count, sizeof *j->ports);
    for (uint32_t i = 0; i < j->count; i++) {
        TRY(allocate(j, &j->ports[i], i));
        CALL(bind(j, e, i, j->ports[i].length));
    }
    return 0;
}

/* ---- Computing. ---- */

static int start_fenced(job *j, ANeuralNetworksEvent **event) {
    ANeuralNetworksEvent *dependency;
    const int signalled = eventfd(1, EFD_CLOEXEC);
    int rc = ANeuralNetworksEvent_createFromSyncFenceFd(signalled, &dependency);
    if (!rc)
        rc = ANeuralNetworksExecution_startComputeWithDependencies(
            j->execution, (const ANeuralNetworksEvent *[]){dependency}, 1,
            asks(j, FAR_DEADLINE) ? FAR_DEADLINE_NS : 0, event);
    ANeuralNetworksEvent_free(dependency);
    if (signalled >= 0) close(signalled);
    return rc;
}

static int compute(job *j) {
    ANeuralNetworksEvent *event = NULL;
    int rc = asks(j, FENCED)         ? start_fenced(j, &event)
             : asks(j, ASYNCHRONOUS) ? ANeuralNetworksExecution_startCompute(j->execution, &event)
             : j->burst              ? ANeuralNetworksExecution_burstCompute(j->execution, j->burst)
                                     : ANeuralNetworksExecution_compute(j->execution);
    rc = api(!rc && event ? ANeuralNetworksEvent_wait(event) : rc, j->st);
    ANeuralNetworksEvent_free(event);
    return rc;
}

static int fill_ports(job *j) {
    for (port *p = j->ports; p < j->ports + j->count; p++) {
        if (!p->length) continue;
        if (p < j->ports + j->in_count)
            memcpy(p->data, p->operand->t.data, p->length);
        else
            memset(p->data, POISON, p->length);
        if (p->on_device) CALL(ANeuralNetworksMemory_copy(p->shared, p->on_device));
    }
    return 0;
}

/* Also of an output that did not fit. */
static int output_shape(job *j, int32_t output, nnport_shape *shape) {
    *shape = (nnport_shape){0};
    int rc = ANeuralNetworksExecution_getOutputOperandRank(j->execution, output, &shape->rank);
    if (shape->rank)
        rc = ANeuralNetworksExecution_getOutputOperandDimensions(j->execution, output, shape->dim);
    return rc == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE && asks(j, TOO_SMALL) ? 0
                                                                                : api(rc, j->st);
}

static int check_too_small(job *j, int result) {
    const nnport_shape *expected = &case_output(j->c, 0)->t.shape;
    nnport_shape shape;
    if (!result) return broken(j->st, "the compute succeeded, expected OUTPUT_INSUFFICIENT_SIZE");
    if (result != ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE) return result;
    TRY(output_shape(j, 0, &shape));
    if (shape_equal(&shape, expected)) return 0;
    return broken(j->st, "output 0 is said to need shape %s, expected %s", SHAPE_TEXT(&shape),
                  SHAPE_TEXT(expected));
}

static int check_durations(job *j, uint64_t elapsed) {
    uint64_t ns[4];
    for (int32_t code = 0; code < 4; code++)
        CALL(ANeuralNetworksExecution_getDuration(j->execution, code, &ns[code]));
    TRY(nnport_check_timing(ns[ANEURALNETWORKS_DURATION_ON_HARDWARE],
                            ns[ANEURALNETWORKS_DURATION_IN_DRIVER], elapsed, j->st));
    return nnport_check_timing(ns[ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE],
                               ns[ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER], elapsed, j->st);
}

static int compute_and_check(job *j) {
    TRY(fill_ports(j));
    TRY(set_locks(j, false));
    const uint64_t start = now_ns();
    const int result = compute(j);
    const uint64_t elapsed = now_ns() - start;
    TRY(set_locks(j, true));
    for (uint32_t i = j->in_count; i < j->count; i++)
        if (!is_canary(j->ports[i].data + j->ports[i].length, CANARY_LENGTH))
            return broken(j->st, "it wrote past the end of output %u", i - j->in_count);
    if (asks(j, PAST_DEADLINE) && is_missed_deadline(result)) return 0;
    if (asks(j, TOO_SMALL)) return check_too_small(j, result);
    if (result || j->c->must_fail) return result;
    for (uint32_t i = 0; i < j->count - j->in_count; i++) {
        const port *p = &j->ports[j->in_count + i];
        nnport_shape shape;
        if (p->on_device) CALL(ANeuralNetworksMemory_copy(p->on_device, p->shared));
        TRY(output_shape(j, (int32_t)i, &shape));
        TRY(nnport_check_output(j->c, i, &shape, p->data, j->st));
    }
    return asks(j, TIMED) ? check_durations(j, elapsed) : 0;
}

/* ---- Invalid requests. They come before the valid one, which they must not spoil. ---- */

static int expect_refusal(job *j, int result, const char *what) {
    if (result == ANEURALNETWORKS_BAD_DATA) return 0;
    return broken(j->st, "%s gave result %d, expected BAD_DATA", what, result);
}

static int send_invalid_arguments(job *j, ANeuralNetworksExecution *e) {
    const uint32_t victim = (uint32_t)(roll(&j->t->d) % j->count);
    const port *p = &j->ports[victim];
    for (uint32_t i = 0; i < j->count; i++)
        if (i != victim) CALL(bind(j, e, i, j->ports[i].length));
    TRY(expect_refusal(j,
                       ANeuralNetworksExecution_setInput(e, (int32_t)j->in_count, NULL, &victim, 4),
                       "an input too many"));
    if (p->length > 1 && (victim < j->in_count || asks(j, SPECIFIED))) {
        TRY(expect_refusal(j, bind(j, e, victim, p->length - 1), "a buffer one byte short"));
        TRY(expect_refusal(j, bind(j, e, victim, p->length + 1), "a buffer one byte too long"));
    }
    return expect_refusal(j, ANeuralNetworksExecution_compute(e),
                          "a compute with an argument missing");
}

/* Changes one number of the model for the length of a build. */
static int send_invalid_model(job *j, uint32_t *field, uint32_t value, const char *what) {
    const uint32_t kept = *field;
    built_case built;
    *field = value;
    const int result = nnport_case_build(j->c, false, &built, j->st);
    *field = kept;
    nnport_built_free(&built);
    return expect_refusal(j, result, what);
}

static int send_invalid_requests(job *j) {
    case_model *m = j->c->models;
    case_operation *op = &m->operations[roll(&j->t->d) % m->operation_count];
    TRY(send_invalid_model(j, op->in.at, m->operand_count, "an operand that does not exist"));
    TRY(send_invalid_model(j, op->in.at, op->out.at[0], "an operation that reads its own output"));
    TRY(send_invalid_model(j, (uint32_t *)&m->operands[op->out.at[0]].t.type, SCALAR_U32,
                           "an output of the wrong type"));
    ANeuralNetworksExecution *e;
    CALL(ANeuralNetworksExecution_create(j->compilation, &e));
    const int rc = send_invalid_arguments(j, e);
    ANeuralNetworksExecution_free(e);
    return rc;
}

/* ---- Whole jobs. ---- */

static int finish(job *j, int rc) {
    ANeuralNetworksExecution_free(j->execution);
    ANeuralNetworksBurst_free(j->burst);
    for (port *p = j->ports; p && p < j->ports + j->count; p++) {
        ANeuralNetworksMemory_free(p->on_device);
        ANeuralNetworksMemory_free(p->shared);
        shared_close(&p->file);
        AHardwareBuffer_release(p->hardware);
    }
    ANeuralNetworksCompilation_free(j->compilation);
    nnport_built_free(&j->built);
    return rc;
}

static int run(job *j) {
    TRY(build_and_compile(j, !has(j->t, SPECIFIED)));
    TRY(create_execution(j));
    if (asks(j, INVALID) && !j->c->must_fail) TRY(send_invalid_requests(j));
    TRY(compute_and_check(j));
    return asks(j, REUSED) ? compute_and_check(j) : 0;
}

int nnport_run_trial(test_case *c, trial *t, const ANeuralNetworksDevice *device,
                     nnport_status *st) {
    job j = {c, t, device, st};
    return finish(&j, run(&j));
}

static int consult(job *j) {
    TRY(build_and_compile(j, j->c->model_count == 1));
    TRY(create_execution(j));
    TRY(fill_ports(j));
    TRY(compute(j));
    for (uint32_t i = 0; i < j->count - j->in_count; i++) {
        case_operand *y = case_output(j->c, i);
        TRY(output_shape(j, (int32_t)i, &y->t.shape));
        y->t.data = j->ports[j->in_count + i].data;
        y->length = tensor_bytes(&y->t);
    }
    return 0;
}

int nnport_consult_oracle(test_case *c, const ANeuralNetworksDevice *reference, nnport_status *st) {
    job j = {c, &(trial){.threads = 1}, reference, st};
    const int rc = finish(&j, consult(&j));
    if (rc) nnport_status_prefix(st, "the reference cannot compute this case");
    return rc;
}
