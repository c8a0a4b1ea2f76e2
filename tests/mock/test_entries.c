/* Sessions and submitted runs; what a driver's reports may hold; and fallback that
 * leaves a trace. */
#include <poll.h>

#include "rig.h"

MOCK_TEST(a_session_lasts_from_run_to_run_and_knows_repeated_arguments) {
    Compilation *compilation = compile(mock_model(2), "mock");
    Job *first = reusable_job(compilation), *second = reusable_job(compilation),
        *once = new_job(compilation);
    const struct {
        Job *job;
        bool same;
    } runs[] = {{first, false},  {first, true},  {first, true},
                {second, false}, {first, false}, {once, false}};
    for (size_t i = 0; i < COUNT(runs); i++) {
        script.with_same_arguments = 0;
        runs[i].job->a[0] += 1;
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(runs[i].job, i % MODE_COUNT));
        ANSWERED(runs[i].job, 2);
        assert_int_equal(script.with_same_arguments, runs[i].same);
    }
    assert_true(script.calls[OPEN_SESSION] == 1 && script.with_session == COUNT(runs));
    drop_all();
    assert_true(script.calls[CLOSE_SESSION] == 1 && script.calls[RELEASE] == 1);
}

MOCK_TEST(concurrent_runs_have_a_session_each) {
    Compilation *compilation = compile(mock_model(2), "mock");
    Runner *runners[MODE_COUNT];
    script.orders[EXECUTE] = MOCK_HOLDS;
    for (mode how = 0; how < MODE_COUNT; how++)
        runners[how] = run_apart(new_job(compilation), how, NULL);
    await_held(MODE_COUNT);
    script.orders[EXECUTE] = 0;
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, join(runners[how]));
        ANSWERED(runners[how]->job, 2);
    }
    assert_int_equal(script.calls[OPEN_SESSION], MODE_COUNT);
}

MOCK_TEST(a_burst_works_without_a_session) {
    script.orders[OPEN_SESSION] = ANEURALNETWORKS_OUT_OF_MEMORY;
    Job *job = reusable_job(compile(mock_model(2), "mock"));
    for (int i = 0; i < 3; i++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, BURST));
        ANSWERED(job, 2);
    }
    assert_true(script.calls[OPEN_SESSION] == 1 && !script.with_session);
}

/* A helper's runs are not submitted: a worker waits for each. */
MOCK_TEST(submitted_runs_hold_no_worker_and_signal_their_fences_when_done) {
    if (is_isolated()) skip();
    enum { RUNS = 80 }; /* more than there can be workers */
    Compilation *compilation = compile(mock_model(2), "mock");
    Job *jobs[RUNS];
    Event *events[RUNS];
    script.orders[EXECUTE] = MOCK_HOLDS;
    for (int i = 0; i < RUNS - 1; i++) events[i] = start(jobs[i] = new_job(compilation));
    OK(Execution_startComputeWithDependencies((jobs[RUNS - 1] = new_job(compilation))->execution,
                                              NULL, 0, 0, &events[RUNS - 1]));
    const int fence = fence_of(KEEP(events[RUNS - 1]));
    await_held(RUNS);
    assert_int_equal(poll_fence(fence, 0), 0);
    script.orders[EXECUTE] = 0;
    assert_int_equal(poll_fence(fence, -1) & (POLLIN | POLLERR), POLLIN);
    close(fence);
    for (int i = 0; i < RUNS; i++) {
        OK(Event_wait(events[i]));
        ANSWERED(jobs[i], 2);
    }
}

MOCK_TEST(a_failed_launch_comes_from_the_call_and_a_later_failure_from_the_event) {
    if (is_isolated()) skip();
    Compilation *compilation = compile(mock_model(2), "mock");
    Event *event;
    script.orders[SUBMIT] = ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT;
    MAKES_NOTHING(RESOURCE_EXHAUSTED_TRANSIENT, event,
                  Execution_startComputeWithDependencies(new_job(compilation)->execution, NULL, 0,
                                                         0, &event));
    script.orders[SUBMIT] = 0;
    script.orders[EXECUTE] = MOCK_HOLDS;
    OK(Execution_startComputeWithDependencies(new_job(compilation)->execution, NULL, 0, 0, &event));
    script.orders[EXECUTE] = ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    FAILS(UNAVAILABLE_DEVICE, Event_wait(KEEP(event)));
    BECAUSE("mock: " MOCK_EXCUSE);
}

MOCK_TEST(every_status_reaches_the_client_in_every_mode) {
    Job *job = reusable_job(compile(mock_model(2), "mock"));
    for (int code = -1; code <= ANEURALNETWORKS_DEAD_OBJECT + 1; code++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            const bool known = code >= 0 && code <= ANEURALNETWORKS_DEAD_OBJECT &&
                               code != ANEURALNETWORKS_INCOMPLETE &&
                               code != ANEURALNETWORKS_UNEXPECTED_NULL &&
                               code != ANEURALNETWORKS_BAD_STATE;
            script.orders[EXECUTE] = code;
            EXPECT(known ? code : ANEURALNETWORKS_OP_FAILED, compute(job, how));
            if (code)
                BECAUSE(MOCK_EXCUSE);
            else
                ANSWERED(job, 2);
        }
}

/* (((a + b) - b) + b) + b, on the mock, the puppet and the mock again. */
MOCK_TEST(a_run_goes_on_after_each_submitted_step) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), b = add_operand(model, FLOATS(4));
    uint32_t x = add_binary(model, ANEURALNETWORKS_ADD, a, b, FLOATS(0));
    x = add_binary(model, ANEURALNETWORKS_SUB, x, b, FLOATS(0));
    x = add_binary(model, ANEURALNETWORKS_ADD,
                   add_binary(model, ANEURALNETWORKS_ADD, x, b, FLOATS(0)), b, FLOATS(4));
    Job *job = reusable_job(compile(finish_model(model, LIST(a, b), LIST(x)), NULL));
    for (int i = 0; i < 100; i++) {
        const Gate gate = new_gate();
        Event *event = start_after(job, gate.event);
        open_gate(gate);
        OK(Event_wait(event));
        ANSWERED(job, 2);
    }
    assert_int_equal(script.calls[SUBMIT], is_isolated() ? 0 : 200);
    assert_true(script.calls[EXECUTE] == 200 && puppet.executes == 100 && !puppet.request.session);
}

MOCK_TEST(a_driver_may_not_change_a_known_shape) {
    Job *job = reusable_job(compile(mock_model(2), "mock"));
    script.reshapes = true;
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_OP_FAILED, compute(job, how));
        BECAUSE("mock: it reports another shape for an output of shape [4]");
    }
}

MOCK_TEST(durations_that_cannot_be_true_are_withheld) {
    const uint64_t hour = 3600 * SECOND, none = UINT64_MAX;
    const uint64_t reports[][4] = {{5, 7, 5, 7},
                                   {5, none, 5, none},
                                   {9, 7, none, none},
                                   {5, hour, none, none},
                                   {hour, none, none, none}};
    Job *job = reusable_job(compile(mock_model(2), "mock"));
    OK(Execution_setMeasureTiming(job->execution, true));
    for (size_t i = 0; i < COUNT(reports); i++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            script.hardware_ns = reports[i][0];
            script.driver_ns = reports[i][1];
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            ANSWERED(job, 2);
            for (int code = 0; code < 4; code++) {
                uint64_t duration = 0;
                OK(Execution_getDuration(job->execution, code, &duration));
                assert_int_equal(duration, reports[i][2 + code % 2]);
            }
        }
}

static void note_step(void *seen, const nnport_step_profile *step) {
    assert_string_equal(step->kernel, MOCK_KERNEL);
    assert_string_equal(step->device, "mock");
    assert_true(step->source_count == 1 && step->nanoseconds == 7);
    *(unsigned *)seen += 1u << *step->sources;
}

MOCK_TEST(a_profile_shows_the_drivers_steps) {
    Job *job = new_job(compile(mock_model(2), "mock"));
    unsigned seen = 0;
    EXPECT(ANEURALNETWORKS_NO_ERROR,
           nnport_execution_set_profiler(job->execution, note_step, &seen));
    OK(Execution_compute(job->execution));
    assert_int_equal(seen, 3);
}

MOCK_TEST(waiting_for_a_device_asks_its_driver) {
    OK(Device_wait(device_named("mock")));
    script.orders[WAIT] = ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    FAILS(UNAVAILABLE_DEVICE, Device_wait(device_named("mock")));
}

MOCK_TEST(each_fallback_of_a_compute_is_counted) {
    Job *job = reusable_job(compile(mock_model(2), NULL));
    assert_int_equal(report_of(job->compilation).fallbacks, 0);
    script.orders[EXECUTE] = ANEURALNETWORKS_OP_FAILED;
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        ANSWERED(job, 2);
        const nnport_report report = report_of(job->compilation);
        assert_true(report.fallbacks == how + 1 &&
                    report.last_fallback.code == ANEURALNETWORKS_OP_FAILED);
        assert_string_equal(report.last_fallback.why, "mock: " MOCK_EXCUSE);
    }
    EXPECT(ANEURALNETWORKS_BAD_DATA,
           nnport_compilation_get_report(job->compilation, &(nnport_report){0}));
}

MOCK_TEST(a_fallback_while_compiling_shows_in_each_placement_or_is_an_error) {
    for (mock_entry entry = SUPPORTS; entry <= PREPARE; entry++) {
        script.orders[entry] = ANEURALNETWORKS_OP_FAILED;
        nnport_set_fallback(true);
        Compilation *compilation = compile(mock_model(2), NULL);
        assert_string_not_equal(device_of(compilation, 1), "mock");
        BECAUSE("mock: " MOCK_EXCUSE);
        assert_int_equal(report_of(compilation).fallbacks, 1);
        nnport_set_fallback(false);
        FAILS(OP_FAILED, Compilation_finish(new_compilation(mock_model(2), NULL)));
        BECAUSE(MOCK_EXCUSE);
        script.orders[entry] = 0;
    }
}
