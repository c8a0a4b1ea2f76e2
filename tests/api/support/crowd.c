#include "crowd.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 16, LARGE = 1 << 16 };

static struct {
    Model *model;
    Compilation *small, *on_puppet, *open, *large, *loop;
    int rounds;
    atomic_size_t executions;
} shared;

static void run_every_mode(unsigned number) {
    Job *job = reusable_job(number % 2 ? shared.small : shared.on_puppet);
    for (mode how = 0; how < MODE_COUNT; how++) {
        job->a[how] = (float)(number % 100);
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        ANSWERED(job, number % 2 ? 1 : -1);
    }
    shared.executions += MODE_COUNT - 1;
}

static void compile_and_free_early(unsigned number) {
    Job *job = new_job(compile(shared.model, built_in_devices[number % 2]));
    Event *event = start(job);
    drop(job->compilation);
    drop(job->execution);
    OK(Event_wait(event));
    ANSWERED(job, 1);
}

static void add_to_itself(Compilation *compilation, uint32_t count, mode how) {
    Job *job = long_job(compilation, count);
    EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
    check_long_answer(job);
}

/* More shapes than plans are kept, so that plans are thrown out while others run. */
static void change_shape(unsigned number) {
    add_to_itself(shared.open, 1 + number % 97, number % MODE_COUNT);
}
static void share_the_pool(unsigned number) {
    add_to_itself(shared.large, LARGE, number % MODE_COUNT);
}

static void chain_through_descriptors(unsigned number) {
    Job *first = new_job(shared.on_puppet), *second = new_job(shared.small);
    const Gate gate = new_gate();
    const int fence = fence_of(start_after(first, gate.event));
    Event *event = start_after(second, event_from(fence));
    close(fence);
    if (number % 2) {
        break_gate(gate);
        FAILS(OP_FAILED, Event_wait(event));
        UNANSWERED(second);
    } else {
        open_gate(gate);
        OK(Event_wait(event));
        ANSWERED(second, 1);
    }
}

static void use_memory(unsigned number) {
    Job *job = unbound_job(shared.small);
    const Memory *out = device_memory(shared.small, -1, 0);
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, memory_with(job->a, 16), 0, 16));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
    OK(Execution_setOutputFromMemory(job->execution, 0, NULL, out, 0, 0));
    EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, number % MODE_COUNT));
    read_memory(out, job->out, 16);
    ANSWERED(job, 1);
}

static void run_a_loop(unsigned number) {
    Job *job = new_job(shared.loop);
    /* A crowded thread may wait long for a core. */
    OK(Execution_setLoopTimeout(job->execution, UINT64_MAX));
    EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, number % MODE_COUNT));
    ANSWERED(job, 3);
}

static void leave_too_little_room(unsigned number) {
    Job *job = unbound_job(shared.open);
    for (int32_t i = 0; i < 2; i++)
        OK(Execution_setInput(job->execution, i, FLOATS(4), job->a, 16));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, 8));
    EXPECT(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, compute(job, number % FENCED));
}

/* Each counts as one execution, unless it adds more. */
static void (*const activities[])(unsigned number) = {
    run_every_mode, compile_and_free_early,    change_shape,
    share_the_pool, chain_through_descriptors, use_memory,
    run_a_loop,     leave_too_little_room};

static void *work(void *seed) {
    for (int round = 0; round < shared.rounds; round++, shared.executions++) {
        const unsigned number = (unsigned)rand_r(seed);
        activities[number % COUNT(activities)](number / COUNT(activities));
        drop_all();
    }
    return NULL;
}

void gather_crowd(void) {
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_set_threads(4));
    shared.model = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    shared.small = adder();
    shared.on_puppet = puppet_subtracter();
    shared.open = adder_of(FLOATS(0));
    shared.large = adder_of(FLOATS(LARGE));
    shared.loop = compile(loop_model(25), NULL);
}

size_t run_crowd(int rounds) {
    static unsigned next_seed;
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    shared.rounds = rounds;
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = ++next_seed;
        assert_int_equal(pthread_create(&threads[i], NULL, work, &seeds[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return shared.executions;
}

void dismiss_crowd(void) {
    drop_all();
    memset(&shared, 0, sizeof shared); /* or a leak checker would find the objects here */
}
