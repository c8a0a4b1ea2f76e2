/* Building, compiling and each way to compute, with each request failing. */
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "faults/faults.h"

static const char *device; /* NULL for any, which means nnport-cpu for all that it takes */

static void sweep_each_device(void (*story)(void)) {
    device = "nnapi-reference";
    sweep(story);
    device = NULL;
    sweep(story);
}

static Compilation *compile_anyhow(Model *model) {
    const Device *only = device ? device_named(device) : NULL;
    Compilation *compilation = NULL;
    do {
        if (only) PERSIST(Compilation_createForDevices(model, &only, 1, &compilation));
        if (!only) PERSIST(Compilation_create(model, &compilation));
        KEEP(compilation);
    } while (STARVED(ANeuralNetworksCompilation_finish(compilation)));
    return compilation;
}

static void compute_anyhow(Job *job, mode how) {
    Burst *burst = NULL;
    if (how != BURST) {
        while (STARVED(compute(job, how))) continue;
        return;
    }
    PERSIST(Burst_create(job->compilation, &burst));
    KEEP(burst);
    PERSIST(Execution_burstCompute(job->execution, burst));
}

/* Checks that the model gives a + factor * b. Each mode has a new compilation, as only a first
 * compute allocates. */
static void run_anyhow(Model *model, const OperandType *type, float factor) {
    for (mode how = 0; how < MODE_COUNT; how++) {
        Job *job = unbound_job(how ? compile(model, device) : compile_anyhow(model));
        PERSIST(Execution_create(job->compilation, &job->execution));
        OK(Execution_setReusable(KEEP(job->execution), true));
        PERSIST(Execution_setInput(job->execution, 0, type, job->a, 16));
        PERSIST(Execution_setInput(job->execution, 1, type, job->b, 16));
        PERSIST(Execution_setOutput(job->execution, 0, type, job->out, 16));
        compute_anyhow(job, how);
        ANSWERED(job, factor);
    }
}

static void fixed_shapes(void) { run_anyhow(deep_model(4), NULL, 0); }
static void open_shapes(void) {
    run_anyhow(binary_model(ANEURALNETWORKS_ADD, PLAIN(TENSOR_FLOAT32)), FLOATS(4), 1);
}
static void loop(void) { run_anyhow(loop_model(25), NULL, 3); }

static void two_devices(void) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    const uint32_t middle = add_binary(model, ANEURALNETWORKS_SUB, 3, 1, FLOATS(4));
    const uint32_t out = add_binary(model, ANEURALNETWORKS_ADD, middle, 1, FLOATS(4));
    run_anyhow(finish_model(model, LIST(0, 1), LIST(out)), NULL, 1);
}

static void fallback(void) {
    puppet.execute_result = ANEURALNETWORKS_OUT_OF_MEMORY;
    Job *job = reusable_job(compile(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), NULL));
    compute_anyhow(job, SYNC);
    ANSWERED(job, -1);
}

/* Adds b to a, LINKS times. A call that fails changes nothing, but for `finish`. */
static Model *chain_anyhow(void) {
    enum { LINKS = 20, ACTIVATION = LINKS + 2 };
    Model *model = NULL;
    do {
        PERSIST(Model_create(&model));
        KEEP(model);
        for (int i = 0; i <= ACTIVATION; i++)
            PERSIST(Model_addOperand(model, i < ACTIVATION ? FLOATS(4) : PLAIN(INT32)));
        PERSIST(Model_setOperandValue(model, ACTIVATION, &(int32_t){0}, 4));
        for (uint32_t i = LINKS; i; i--)
            PERSIST(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(i, 0, ACTIVATION),
                                       LIST(i + 1)));
        PERSIST(Model_identifyInputsAndOutputs(model, LIST(1, 0), LIST(LINKS + 1)));
    } while (STARVED(ANeuralNetworksModel_finish(model)));
    return model;
}

static void building(void) {
    Model *branch = chain_anyhow(), *model = NULL;
    do {
        model = new_model();
        for (int i = 0; i < 6; i++)
            add_operand(model, !i ? TENSOR(BOOL8, 1) : i < 3 ? PLAIN(MODEL) : FLOATS(4));
        PERSIST(Model_setOperandValue(model, 0, &(bool){true}, 1));
        for (int i = 1; i < 3; i++) PERSIST(Model_setOperandValueFromModel(model, i, branch));
        PERSIST(Model_addOperation(model, ANEURALNETWORKS_IF, LIST(0, 1, 2, 3, 4), LIST(5)));
        PERSIST(Model_identifyInputsAndOutputs(model, LIST(3, 4), LIST(5)));
    } while (STARVED(ANeuralNetworksModel_finish(model)));
    bool supported = false;
    const Device *cpu = device_named("nnport-cpu");
    PERSIST(Model_getSupportedOperationsForDevices(model, &cpu, 1, &supported));
    assert_true(supported);
    Job *job = reusable_job(compile(model, NULL));
    compute_anyhow(job, SYNC);
    ANSWERED(job, 20);
}

/* A file that cannot be mapped still gives a Memory, whose first use then fails. */
static Memory *memory_anyhow(const float *numbers) {
    const Memory *probe = memory_with(numbers, 16);
    const int file = file_with(numbers, 16, 0);
    Memory *memory = NULL;
    do {
        PERSIST(Memory_createFromFd(16, PROT_READ, file, 0, &memory));
        KEEP(memory);
    } while (STARVED(ANeuralNetworksMemory_copy(memory, probe)));
    close(file);
    return memory;
}

static void memories(void) {
    const Memory *constant = memory_anyhow((const float[]){10, 20, 30, 40});
    Model *model = NULL;
    do {
        model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
        PERSIST(Model_setOperandValueFromMemory(model, 1, constant, 0, 16));
        PERSIST(Model_identifyInputsAndOutputs(model, LIST(0), LIST(3)));
    } while (STARVED(ANeuralNetworksModel_finish(model)));

    Job *job = unbound_job(compile(model, device));
    MemoryDesc *desc = NULL;
    Memory *in = NULL;
    PERSIST(MemoryDesc_create(&desc));
    KEEP(desc);
    PERSIST(MemoryDesc_addInputRole(desc, job->compilation, 0, 1));
    PERSIST(MemoryDesc_finish(desc));
    PERSIST(Memory_createFromDesc(desc, &in));
    OK(Memory_copy(memory_with(job->a, 16), KEEP(in)));
    char *misaligned = (char *)scratch(17) + 1;
    OK(Execution_setReusable(job->execution, true));
    PERSIST(Execution_setInputFromMemory(job->execution, 0, NULL, in, 0, 0));
    PERSIST(Execution_setOutput(job->execution, 0, NULL, misaligned, 16));
    compute_anyhow(job, SYNC);
    memcpy(job->out, misaligned, 16);
    ANSWERED(job, 1);
}

static void fences(void) {
    Job *job = reusable_job(adder());
    /* So that the one behind the fence has nothing to ask for. */
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
    const int counter = eventfd(0, 0);
    Event *gate = NULL, *done = NULL;
    int fence = 0;
    PERSIST(Event_createFromSyncFenceFd(counter, &gate));
    KEEP(gate);
    PERSIST(Execution_startComputeWithDependencies(job->execution, (const Event *[]){gate}, 1, 0,
                                                   &done));
    KEEP(done);
    while (STARVED(ANeuralNetworksEvent_getSyncFenceFd(done, &fence))) assert_int_equal(fence, -1);
    assert_int_equal(eventfd_write(counter, 1), 0);
    OK(Event_wait(event_from(fence)));
    ANSWERED(job, 1);
    close(fence);
    close(counter);
}

/* What a client adds is copied, and so needs memory. A name is copied only the first time. */
static void settings(void) {
    static unsigned names;
    char name[32];
    snprintf(name, sizeof name, "com.example.n%u", names++);
    Compilation *compilation =
        new_compilation(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), "nnport-cpu");
    PERSIST(Compilation_addExtensionAttribute(compilation, name, 1, "", 1));
    PERSIST(Compilation_setCaching(compilation, "unused", (const uint8_t[32]){0}));
    OK(Compilation_finish(compilation));
    Job *job = reusable_job(compilation);
    PERSIST(Execution_addExtensionAttribute(job->execution, name, 1, "", 1));
    compute_anyhow(job, SYNC);
    ANSWERED(job, 1);
}

/* Large enough for a team. It works with however many threads there are. */
static void threads(void) {
    enum { LARGE = 1 << 17 };
    Job *job = long_job(adder_of(FLOATS(LARGE)), LARGE);
    assert_int_equal(nnport_compilation_set_threads(job->compilation, 3), 0);
    compute_anyhow(job, ASYNC);
    check_long_answer(job);
}

#ifndef EMULATED
API_TEST(while_starting_threads) {
    nnport_get_threads(); /* a survey of many cores would take a child for each of its files */
    assert_true(sweep_afresh(threads) & NO_THREAD);
}
#endif

API_TEST(while_building) { sweep(building); }
API_TEST(with_settings) { sweep(settings); }
API_TEST(with_fixed_shapes) { sweep_each_device(fixed_shapes); }
API_TEST(with_open_shapes) { sweep_each_device(open_shapes); }
API_TEST(with_a_loop) { sweep_each_device(loop); }
API_TEST(with_two_devices) { sweep(two_devices); }
API_TEST(while_falling_back) { sweep(fallback); }
API_TEST(with_memories) {
    assert_int_equal(sweep(memories), NO_MEMORY | NO_MAPPING | NO_DESCRIPTOR);
}
API_TEST(with_fences) { assert_int_equal(sweep(fences), NO_MEMORY | NO_THREAD | NO_DESCRIPTOR); }
