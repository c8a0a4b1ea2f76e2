/* State rules when threads meet. */
#include <sched.h>

#include "support/fixtures.h"

enum { THREADS = 8, ROUNDS = 40 };

API_TEST(of_racing_computes_exactly_one_runs) {
    Compilation *compilation = puppet_subtracter();
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (unsigned round = 0; round < ROUNDS; round++) {
        Job *job = new_job(compilation);
        Runner *runners[THREADS];
        int winners = 0;
        for (int i = 0; i < THREADS; i++) runners[i] = run_apart(job, i % MODE_COUNT, &barrier);
        for (int i = 0; i < THREADS; i++) {
            const int result = join(runners[i]);
            if (result) assert_int_equal(result, ANEURALNETWORKS_BAD_STATE);
            winners += !result;
        }
        assert_int_equal(winners, 1);
        assert_int_equal(puppet.executes, round + 1);
        ANSWERED(job, -1);
    }
    pthread_barrier_destroy(&barrier);
}

API_TEST(racing_computes_of_a_reusable_execution_take_turns) {
    Job *job = reusable_job(puppet_subtracter());
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int round = 0; round < ROUNDS; round++) {
        Runner *runners[THREADS];
        unsigned winners = 0;
        puppet.executes = 0;
        for (int i = 0; i < THREADS; i++) runners[i] = run_apart(job, i % MODE_COUNT, &barrier);
        for (int i = 0; i < THREADS; i++) {
            const int result = join(runners[i]);
            if (result) assert_int_equal(result, ANEURALNETWORKS_BAD_STATE);
            winners += !result;
        }
        assert_true(winners >= 1);
        assert_int_equal(puppet.executes, winners);
        ANSWERED(job, -1);
    }
    pthread_barrier_destroy(&barrier);
}

API_TEST(executions_of_one_compilation_run_at_once) {
    Compilation *compilation = puppet_subtracter();
    Runner *runners[THREADS];
    puppet_pause();
    for (int i = 0; i < THREADS; i++)
        runners[i] = run_apart(new_job(compilation), i % 2 ? SYNC : BURST, NULL);
    puppet_await(THREADS);
    puppet_resume();
    for (int i = 0; i < THREADS; i++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, join(runners[i]));
        ANSWERED(runners[i]->job, -1);
    }
}

API_TEST(a_stalled_asynchronous_compute_holds_up_no_other) {
    Job *stalled = new_job(puppet_subtracter()), *other = new_job(adder());
    puppet_pause();
    Event *event = start(stalled);
    puppet_await(1);
    OK(Event_wait(start(other)));
    ANSWERED(other, 1);
    puppet_resume();
    OK(Event_wait(event));
}

API_TEST(an_execution_completes_though_nobody_waits) {
    Job *job = new_job(adder());
    uint32_t rank = 0;
    int result;
    start(job);
    while ((result = ANeuralNetworksExecution_getOutputOperandRank(job->execution, 0, &rank)) ==
           ANEURALNETWORKS_BAD_STATE)
        sched_yield();
    assert_true(result == ANEURALNETWORKS_NO_ERROR && rank == 1);
    ANSWERED(job, 1);
}

static void *wait_twice(void *event) {
    for (int i = 0; i < 2; i++) {
        FAILS(DEAD_OBJECT, Event_wait(event));
        BECAUSE(PUPPET_EXCUSE);
    }
    return NULL;
}

API_TEST(every_waiter_gets_the_same_result_and_reason) {
    pthread_t threads[THREADS];
    puppet.execute_result = ANEURALNETWORKS_DEAD_OBJECT;
    puppet_pause();
    Event *event = start(new_job(puppet_subtracter()));
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_twice, event), 0);
    puppet_await(1);
    puppet_resume();
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    wait_twice(event);
}

API_TEST(an_event_keeps_the_result_of_its_own_run) {
    Job *job = reusable_job(puppet_subtracter());
    puppet.execute_result = ANEURALNETWORKS_DEAD_OBJECT;
    Event *failed = start(job);
    wait_twice(failed);
    puppet.execute_result = ANEURALNETWORKS_NO_ERROR;
    OK(Event_wait(start(job)));
    wait_twice(failed);
}

typedef struct {
    Execution *execution;
    Burst *burst;
} burst_call;

static void *compute_in_burst(void *argument) {
    const burst_call *call = argument;
    OK(Execution_burstCompute(call->execution, call->burst));
    return NULL;
}

API_TEST(a_busy_burst_refuses_at_once_and_spares_the_execution) {
    Compilation *compilation = puppet_subtracter();
    Job *second = new_job(compilation);
    burst_call first = {new_job(compilation)->execution, new_burst(compilation)};
    pthread_t thread;
    puppet_pause();
    assert_int_equal(pthread_create(&thread, NULL, compute_in_burst, &first), 0);
    puppet_await(1);
    FAILS(BAD_STATE, Execution_burstCompute(second->execution, first.burst));
    puppet_resume();
    pthread_join(thread, NULL);
    OK(Execution_burstCompute(second->execution, first.burst));
    ANSWERED(second, -1);
}

static void *fail_differently(void *unused) {
    assert_string_equal(nnport_last_error(), "");
    FAILS(UNEXPECTED_NULL, Event_wait(NULL));
    return unused;
}

API_TEST(a_reason_belongs_to_its_thread_and_outlasts_successes) {
    pthread_t thread;
    Model *model = new_model();
    FAILS(BAD_DATA, Model_finish(model));
    assert_int_equal(pthread_create(&thread, NULL, fail_differently, NULL), 0);
    pthread_join(thread, NULL);
    assert_int_equal(ANeuralNetworks_getDeviceCount(&(uint32_t){0}), ANEURALNETWORKS_NO_ERROR);
    BECAUSE("Model_finish");
}
