#include <stdio.h>

#include "fixtures.h"

static const float blank[4] = {-999, -999, -999, -999};

Execution *new_execution(Compilation *compilation) {
    Execution *execution = NULL;
    OK(Execution_create(compilation, &execution));
    return KEEP(execution);
}

Burst *new_burst(Compilation *compilation) {
    Burst *burst = NULL;
    OK(Burst_create(compilation, &burst));
    return KEEP(burst);
}

Job *unbound_job(Compilation *compilation) {
    Job *job = scratch(sizeof *job);
    *job = (Job){.a = {1, 2, 3, 4},
                 .b = {10, 20, 30, 40},
                 .compilation = compilation,
                 .execution = new_execution(compilation)};
    memcpy(job->out, blank, sizeof blank);
    return job;
}

Job *bind_job(Job *job) {
    OK(Execution_setInput(job->execution, 0, NULL, job->a, sizeof job->a));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, sizeof job->b));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, sizeof job->out));
    return job;
}

Job *new_job(Compilation *compilation) { return bind_job(unbound_job(compilation)); }

Job *reusable_job(Compilation *compilation) {
    Job *job = new_job(compilation);
    OK(Execution_setReusable(job->execution, true));
    return job;
}

enum { LONG_STRIDE = 256 }; /* less than any thread's share */

Job *long_job(Compilation *compilation, uint32_t count) {
    const size_t length = count * sizeof(float);
    float *in = scratch(length);
    for (uint32_t i = 0; i < count; i += LONG_STRIDE) in[count - 1 - i] = (float)count;
    Job *job = unbound_job(compilation);
    job->count = count;
    OK(Execution_setReusable(job->execution, true));
    for (int32_t i = 0; i < 2; i++)
        OK(Execution_setInput(job->execution, i, FLOATS(count), in, length));
    OK(Execution_setOutput(job->execution, 0, FLOATS(count), job->long_out = scratch(length),
                           length));
    return job;
}

void check_long_answer(const Job *job) {
    for (uint32_t i = 0; i < job->count; i += LONG_STRIDE)
        assert_true(job->long_out[job->count - 1 - i] == 2 * (float)job->count);
}

int compute(Job *job, mode how) {
    if (how == SYNC) return ANeuralNetworksExecution_compute(job->execution);
    if (how == BURST) {
        Burst *burst = new_burst(job->compilation);
        const int result = ANeuralNetworksExecution_burstCompute(job->execution, burst);
        drop(burst);
        return result;
    }
    Event *event = (void *)job;
    int result = how == ASYNC ? ANeuralNetworksExecution_startCompute(job->execution, &event)
                              : ANeuralNetworksExecution_startComputeWithDependencies(
                                    job->execution, NULL, 0, 0, &event);
    if (result)
        assert_null(event);
    else
        result = ANeuralNetworksEvent_wait(event);
    ANeuralNetworksEvent_free(event);
    return result;
}

Event *start(Job *job) {
    Event *event = NULL;
    OK(Execution_startCompute(job->execution, &event));
    return KEEP(event);
}

Event *start_after(Job *job, const Event *dependency) {
    Event *event = NULL;
    OK(Execution_startComputeWithDependencies(job->execution, &dependency, 1, 0, &event));
    return KEEP(event);
}

bool take_answer(Job *job, float factor) {
    bool right = true;
    for (size_t i = 0; i < COUNT(job->out); i++)
        right &= job->out[i] == job->a[i] + factor * job->b[i];
    memcpy(job->out, blank, sizeof blank);
    return right;
}

bool is_blank(const Job *job) {
    bool untouched = true;
    for (size_t i = 0; i < COUNT(job->out); i++) untouched &= job->out[i] == blank[i];
    return untouched;
}

void check_shape(Execution *execution, int32_t index, int code, uint32_t rank,
                 const uint32_t *dimensions) {
    uint32_t got_rank = UINT32_MAX, got[NNPORT_MAX_RANK] = {0};
    EXPECT(code, ANeuralNetworksExecution_getOutputOperandRank(execution, index, &got_rank));
    assert_int_equal(got_rank, rank);
    EXPECT(code, ANeuralNetworksExecution_getOutputOperandDimensions(execution, index, got));
    assert_memory_equal(got, dimensions, rank * sizeof *got);
}

static void *run(void *argument) {
    Runner *runner = argument;
    if (runner->barrier) pthread_barrier_wait(runner->barrier);
    runner->result = compute(runner->job, runner->how);
    snprintf(runner->reason, sizeof runner->reason, "%s", nnport_last_error());
    return NULL;
}

Runner *run_apart(Job *job, mode how, pthread_barrier_t *barrier) {
    Runner *runner = scratch(sizeof *runner);
    *runner = (Runner){job, how, barrier};
    assert_int_equal(pthread_create(&runner->thread, NULL, run, runner), 0);
    return runner;
}

int join(Runner *runner) {
    assert_int_equal(pthread_join(runner->thread, NULL), 0);
    nnport_set_last_error(runner->reason);
    return runner->result;
}
