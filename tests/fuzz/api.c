/* Sequences of API calls on a few objects of each kind, which are made when needed and freed in any
 * order. Each failure must have a reason, and no descriptor may be left at the end. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/api/sketch.h"

enum { SLOTS = 3, MAX_CALLS = 24, MAX_SKETCHES = 2 };

choice_stream choices;

/* An object, with the model behind it, which it keeps alive. */
typedef struct {
    void *handle;
    const sketch *sketch;
    const nnport_graph *graph;
    uint32_t owner; /* the slot of an execution's compilation */
} object;

static struct {
    object models[SLOTS], compilations[SLOTS], executions[SLOTS];
    ANeuralNetworksBurst *bursts[SLOTS];
    ANeuralNetworksEvent *events[SLOTS];
    ANeuralNetworksMemory *memories[SLOTS];
    int gate; /* an eventfd that jobs may be waiting for, or 0 */
    uint32_t sketch_count;
} all;

static uint32_t devices(const ANeuralNetworksDevice *chosen[2]) {
    const uint32_t first = pick(2);
    for (uint32_t i = 0; i < 2; i++)
        REQUIRE(CALL(_getDevice(first ^ i, (ANeuralNetworksDevice **)&chosen[i])));
    return rarely() ? pick(3) : 1;
}

static object *some_model(void) {
    object *m = &all.models[pick(SLOTS)];
    if (m->handle || all.sketch_count++ >= MAX_SKETCHES) return m;
    m->sketch = draw_sketch();
    m->handle = build_sketch(m->sketch, all.memories[0], all.models[0].handle);
    CHECKED(nnport_model_get_graph(m->handle, &m->graph));
    return m;
}

static uint64_t pick_duration(void) { return (const uint64_t[]){0, UINT64_MAX, 1, 20000}[pick(4)]; }

static void configure_compilation(ANeuralNetworksCompilation *c) {
    const char *device, *why;
    uint32_t bytes;
    switch (pick(9)) {
    case 0: CHECKED(nnport_compilation_set_threads(c, pick(4))); break;
    case 1: CALL(Compilation_setPreference(c, pick_index(3))); break;
    case 2: CALL(Compilation_setPriority(c, 90 + 10 * pick_index(3))); break;
    case 3: CALL(Compilation_setTimeout(c, pick_duration())); break;
    case 4: CALL(Compilation_addExtensionAttribute(c, "a.b", (uint16_t)pick(2), "", 1)); break;
    case 5:
        CALL(Compilation_getPreferredMemoryPaddingForOutput(c, (uint32_t)pick_index(2), &bytes));
        break;
    case 6:
        REQUIRE(!CHECKED(nnport_compilation_get_placement(c, pick(8), &device, &why)) ||
                (*device && *why));
        break;
    case 7:
        CHECKED(nnport_compilation_get_report(c, &(nnport_report){sizeof(nnport_report)}));
        break;
    default: CALL(Compilation_finish(c));
    }
}

static object *some_compilation(void) {
    static const char *const caps[] = {NULL, NULL, "portable", "avx2"};
    object *c = &all.compilations[pick(SLOTS)];
    if (c->handle) return c;
    const object *m = some_model();
    const ANeuralNetworksDevice *chosen[2];
    const uint32_t count = devices(chosen);
    ANeuralNetworksCompilation *made;
    if (rarely())
        CALL(Model_getSupportedOperationsForDevices(
            m->handle, chosen, count, room(m->graph ? m->graph->operation_count : 0)));
    if (!(sometimes() ? CALL(Compilation_createForDevices(m->handle, chosen, count, &made))
                      : CALL(Compilation_create(m->handle, &made))))
        return c;
    *c = (object){made, m->sketch, m->graph};
    while (sometimes()) configure_compilation(made);
    CHECKED(nnport_set_isa(caps[pick(COUNT_OF(caps))]));
    if (!rarely()) CALL(Compilation_finish(made));
    return c;
}

/* ---- Executions. ---- */

/* The sketch's value for an input, or room for an output; now and then for another shape. */
static tensor offer_for(const object *e, bool output, uint32_t index) {
    const uint32_t operand = (output ? e->graph->outputs : e->graph->inputs)[index];
    tensor t = declared_tensor(e->graph, operand);
    const tensor *drawn = operand < e->sketch->operand_count ? &e->sketch->operands[operand].t : &t;
    if (drawn->type == t.type) t = *drawn;
    if (!shape_is_known(&t.shape) || shape_count(&t.shape) > MAX_ELEMENTS) t.shape = SHAPE(1);
    const size_t length = t.data ? tensor_bytes(&t) : 0;
    if (t.shape.rank && pick(8) == 7) t.shape.dim[pick(t.shape.rank)] = pick(4);
    char *data = (char *)room(tensor_bytes(&t) + (output && rarely()));
    if (rarely()) data = (char *)room(tensor_bytes(&t) + 1) + 1;
    if (length) memcpy(data, t.data, MIN(length, tensor_bytes(&t)));
    t.data = data;
    return t;
}

/* A memory for the role, and perhaps for one of another compilation. It replaces
 * one of those kept. */
static ANeuralNetworksMemory *memory_for(const object *e, bool output, uint32_t index,
                                         const tensor *t) {
    ANeuralNetworksMemoryDesc *desc;
    ANeuralNetworksMemory *memory, **kept = &all.memories[pick(SLOTS)];
    const ANeuralNetworksCompilation *own = all.compilations[e->owner].handle,
                                     *other = all.compilations[pick(SLOTS)].handle;
    REQUIRE(CALL(MemoryDesc_create(&desc)));
    CALL(MemoryDesc_addInputRole(desc, output ? NULL : own, index, 1));
    CALL(MemoryDesc_addOutputRole(desc, output ? own : NULL, index, 1));
    if (sometimes())
        CALL(MemoryDesc_addInputRole(desc, other, (uint32_t)pick_index(2), (float)pick(4) / 2));
    CALL(MemoryDesc_setDimensions(desc, t->shape.rank, t->shape.rank ? t->shape.dim : NULL));
    if (!rarely()) CALL(MemoryDesc_finish(desc));
    if (CALL(Memory_createFromDesc(desc, &memory)) && !output && !rarely()) {
        ANeuralNetworksMemory *source = memory_holding(t->data, tensor_bytes(t), 0, PROT_READ);
        CALL(Memory_copy(source, memory));
        ANeuralNetworksMemory_free(source);
    }
    ANeuralNetworksMemoryDesc_free(desc);
    ANeuralNetworksMemory_free(*kept);
    return *kept = memory;
}

static void bind(const object *e, bool output, uint32_t position) {
    const tensor t = offer_for(e, output, position);
    const ANeuralNetworksOperandType given = {
        t.type, t.shape.rank, t.shape.rank ? t.shape.dim : NULL, t.scale, t.zero_point};
    const ANeuralNetworksOperandType *type = (output ? !sometimes() : rarely()) ? NULL : &given;
    const uint32_t how = pick(32);
    const int32_t index = how == 31 ? pick_index(position + 1) : (int32_t)position;
    size_t length = how == 30 ? 0 : how == 29 ? tensor_bytes(&t) / 2 : tensor_bytes(&t), offset = 0;
    if (how < 24 || how > 28) {
        void *data = length ? t.data : NULL;
        if (output) CALL(Execution_setOutput(e->handle, index, type, data, length));
        if (!output) CALL(Execution_setInput(e->handle, index, type, data, length));
        return;
    }
    const bool file = how < 27;
    ANeuralNetworksMemory *memory =
        file ? memory_holding(t.data, length, offset = pick(6), PROT_READ | PROT_WRITE)
             : memory_for(e, output, position, &t);
    if (output)
        CALL(Execution_setOutputFromMemory(e->handle, index, type, memory, offset,
                                           file ? length : 0));
    if (!output)
        CALL(Execution_setInputFromMemory(e->handle, index, type, memory, offset,
                                          file ? length : 0));
    if (file) ANeuralNetworksMemory_free(memory);
}

static void read_step(void *user, const nnport_step_profile *step) {
    REQUIRE(!user && *step->device && *step->kernel);
    for (uint32_t i = 0; i < step->source_count; i++) REQUIRE(step->sources[i] < 2 * MAX_OPERANDS);
}

static void configure_execution(ANeuralNetworksExecution *e) {
    uint32_t sizes[NNPORT_MAX_RANK];
    uint64_t duration;
    switch (pick(10)) {
    case 0: CALL(Execution_getOutputOperandDimensions(e, pick_index(2), sizes)); break;
    case 1: CALL(Execution_getOutputOperandRank(e, pick_index(2), sizes)); break;
    case 2: CALL(Execution_getDuration(e, pick_index(4), &duration)); break;
    case 3: CALL(Execution_setReusable(e, pick(2))); break;
    case 4: CALL(Execution_enableInputAndOutputPadding(e, true)); break;
    case 5: CALL(Execution_setMeasureTiming(e, true)); break;
    case 6: CALL(Execution_setTimeout(e, pick_duration())); break;
    case 7: CALL(Execution_setLoopTimeout(e, pick(256) * 1000)); break;
    case 8: CALL(Execution_addExtensionAttribute(e, "a.b", (uint16_t)pick(2), NULL, 0)); break;
    default: CHECKED(nnport_execution_set_profiler(e, read_step, NULL));
    }
}

static object *some_execution(void) {
    object *e = &all.executions[pick(SLOTS)];
    if (e->handle) return e;
    const object *c = some_compilation();
    ANeuralNetworksExecution *made;
    if (!CALL(Execution_create(c->handle, &made))) return e;
    *e = (object){made, c->sketch, c->graph, (uint32_t)(c - all.compilations)};
    CALL(Execution_setReusable(made, !sometimes()));
    CALL(Execution_setLoopTimeout(made, 20000000));
    while (sometimes()) configure_execution(made);
    for (uint32_t i = 0; i < e->graph->input_count; i++) bind(e, false, i);
    for (uint32_t i = rarely(); i < e->graph->output_count; i++) bind(e, true, i);
    return e;
}

/* ---- Events. Whatever may block opens the gate first. ---- */

static void open_gate(void) {
    if (all.gate) REQUIRE(!eventfd_write(all.gate, 1) && !close(all.gate));
    all.gate = 0;
}

static void keep_event(ANeuralNetworksEvent *event) {
    ANeuralNetworksEvent **slot = &all.events[pick(SLOTS)];
    if (*slot) open_gate();
    ANeuralNetworksEvent_free(*slot);
    *slot = event;
}

static void add_fence(void) {
    ANeuralNetworksEvent *event;
    int fence;
    if (!all.gate) all.gate = eventfd(0, EFD_CLOEXEC);
    const bool ours = CALL(Event_getSyncFenceFd(all.events[pick(SLOTS)], &fence));
    CALL(Event_createFromSyncFenceFd(ours || rarely() ? fence : all.gate, &event));
    if (ours) close(fence);
    keep_event(event);
}

static void compute(void) {
    const object *e = some_execution();
    const ANeuralNetworksEvent *after[SLOTS];
    ANeuralNetworksEvent *event;
    ANeuralNetworksBurst **burst = &all.bursts[e->owner];
    uint32_t count = 0;
    switch (pick(6)) {
    case 3:
        if (!*burst) CALL(Burst_create(all.compilations[e->owner].handle, burst));
        CALL(Execution_burstCompute(e->handle, *burst));
        break;
    case 4:
        CALL(Execution_startCompute(e->handle, &event));
        keep_event(event);
        break;
    case 5:
        for (int i = 0; i < SLOTS; i++)
            if (all.events[i] || rarely()) after[count++] = all.events[sometimes() ? 0 : i];
        CALL(Execution_startComputeWithDependencies(e->handle, after, count,
                                                    sometimes() ? pick_duration() : 0, &event));
        keep_event(event);
        break;
    default: CALL(Execution_compute(e->handle));
    }
}

enum { KINDS = 6 };

static void free_one(uint32_t kind, uint32_t i) {
    switch (kind) {
    case 0:
        ANeuralNetworksExecution_free(all.executions[i].handle), all.executions[i] = (object){0};
        break;
    case 1:
        ANeuralNetworksCompilation_free(all.compilations[i].handle),
            all.compilations[i] = (object){0};
        break;
    case 2: ANeuralNetworksModel_free(all.models[i].handle), all.models[i] = (object){0}; break;
    case 3: ANeuralNetworksBurst_free(all.bursts[i]), all.bursts[i] = NULL; break;
    case 4: ANeuralNetworksMemory_free(all.memories[i]), all.memories[i] = NULL; break;
    default: open_gate(), ANeuralNetworksEvent_free(all.events[i]), all.events[i] = NULL;
    }
}

static void call(void) {
    const uint32_t what = pick(16), i = pick(SLOTS);
    switch (what) {
    case 6:
    case 7: free_one(0, i); break;
    case 8:
    case 9: free_one(pick(KINDS), i); break;
    case 10: add_fence(); break;
    case 11: open_gate(), CALL(Event_wait(all.events[i])); break;
    case 12: configure_execution(all.executions[i].handle); break;
    case 13: configure_compilation(all.compilations[i].handle); break;
    case 14:
        /* A memory may not change under a compute. */
        open_gate();
        for (int k = 0; k < SLOTS; k++) CALL(Event_wait(all.events[k]));
        CALL(Memory_copy(all.memories[i], all.memories[pick(SLOTS)]));
        break;
    case 15:
        if (all.models[i].handle)
            meddle(all.models[i].handle, all.models[i].sketch, all.memories[i], NULL);
        if (all.executions[i].handle && all.executions[i].graph->output_count)
            bind(&all.executions[i], true, 0);
        break;
    default: compute();
    }
}

/* The lowest free descriptor is the next to be used, so a leak soon shows here. */
static int descriptor_count(void) {
    int count = 0;
    for (int fd = 0; fd < 16; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* A bent parameter may ask for gigabytes where the sketch cannot see it. That must fail like
 * any allocation. */
const char *sanitizer_options(void) __asm__("__asan_default_options")
    __attribute__((visibility("default")));
const char *sanitizer_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int descriptors = descriptor_count();
    choices = (choice_stream){data, data + size};
    REQUIRE(!nnport_set_threads(1));
    const uint32_t first = pick(KINDS * SLOTS), stride = (const uint32_t[]){1, 5, 7, 17}[pick(4)];
    for (int i = 0; i < MAX_CALLS && choices.next < choices.end; i++) call();
    for (uint32_t i = 0; i < KINDS * SLOTS; i++) {
        const uint32_t slot = (first + i * stride) % (KINDS * SLOTS);
        free_one(slot / SLOTS, slot % SLOTS);
    }
    /* The thread that watches fences lets go of them a little later. */
    for (int waits = 0; descriptor_count() > descriptors; waits++)
        REQUIRE(waits < 200000 && !usleep(100));
    nnport_case_free(&choices.arena);
    memset(&all, 0, sizeof all);
    return 0;
}
