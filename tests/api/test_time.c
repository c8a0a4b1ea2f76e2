/* Durations, deadlines and loop timeouts. No test here depends on how fast the machine is. */
#include "support/fixtures.h"

enum { DURATION_CODES = 4, LAYERS = 50 };

static bool is_missed(int code) {
    return code == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT ||
           code == ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
}

static void read_durations(const Job *job, uint64_t durations[DURATION_CODES]) {
    for (int32_t code = 0; code < DURATION_CODES; code++)
        OK(Execution_getDuration(job->execution, code, &durations[code]));
}

static Job *measured_job(Compilation *compilation) {
    Job *job = reusable_job(compilation);
    OK(Execution_setMeasureTiming(job->execution, true));
    return job;
}

static Compilation *adder_on(const char *device) {
    return compile(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), device);
}

API_TEST(a_duration_needs_a_code_and_a_measured_compute) {
    Job *measured = measured_job(puppet_subtracter()), *plain = new_job(measured->compilation);
    uint64_t duration = 0;
    FAILS(BAD_STATE, Execution_getDuration(measured->execution, 0, &duration));
    assert_int_equal(duration, UINT64_MAX);
    OK(Execution_compute(measured->execution));
    FAILS(BAD_DATA, Execution_getDuration(measured->execution, -1, &duration));
    FAILS(BAD_DATA, Execution_getDuration(measured->execution, DURATION_CODES, &duration));

    duration = 0;
    OK(Execution_compute(plain->execution));
    assert_false(puppet.request.measure);
    FAILS(BAD_STATE, Execution_getDuration(plain->execution, 0, &duration));
    assert_int_equal(duration, UINT64_MAX);
}

API_TEST(a_drivers_durations_are_passed_on) {
    Job *job = measured_job(puppet_subtracter());
    const uint64_t reports[][2] = {{5, 7}, {UINT64_MAX, 7}, {UINT64_MAX, UINT64_MAX}};
    uint64_t durations[DURATION_CODES];
    for (size_t i = 0; i < COUNT(reports); i++)
        for (mode how = SYNC; how <= BURST; how++) {
            puppet.hardware_ns = reports[i][0];
            puppet.driver_ns = reports[i][1];
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            read_durations(job, durations);
            for (int code = 0; code < DURATION_CODES; code++)
                assert_int_equal(durations[code], reports[i][code % 2]);
        }
}

API_TEST(built_in_devices_report_all_four_durations) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            Job *job = measured_job(adder_on(built_in_devices[i]));
            uint64_t durations[DURATION_CODES];
            const uint64_t before = now_ns();
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            read_durations(job, durations);
            assert_in_range(durations[ANEURALNETWORKS_DURATION_IN_DRIVER],
                            durations[ANEURALNETWORKS_DURATION_ON_HARDWARE], now_ns() - before);
            for (int code = 0; code < 2; code++)
                assert_in_range(durations[code + 2], 0, durations[code]);
        }
}

API_TEST(fenced_durations_leave_out_the_wait) {
    Job *job = measured_job(adder_on("nnport-cpu"));
    uint64_t durations[DURATION_CODES];
    const Gate gate = new_gate();
    Event *event = start_after(job, gate.event);
    const uint64_t started = now_ns();
    wait_until(started + MILLISECOND);
    const uint64_t opened = now_ns();
    open_gate(gate);
    OK(Event_wait(event));
    read_durations(job, durations);
    assert_in_range(durations[ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER],
                    durations[ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE], now_ns() - opened);
    assert_true(durations[ANEURALNETWORKS_DURATION_IN_DRIVER] >= opened - started);
}

API_TEST(timeouts_count_from_each_call) {
    const uint64_t hour = 3600 * SECOND;
    Compilation *compilation =
        new_compilation(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), "puppet");
    OK(Compilation_setTimeout(compilation, hour));
    uint64_t before = now_ns();
    OK(Compilation_finish(compilation));
    assert_in_range(puppet.options.deadline_ns, before + hour, now_ns() + hour);

    Job *job = reusable_job(compilation);
    OK(Execution_setTimeout(job->execution, hour));
    for (mode how = 0; how < MODE_COUNT; how++) {
        before = now_ns();
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        assert_in_range(puppet.request.deadline_ns, before + hour, now_ns() + hour);
    }
}

API_TEST(a_fenced_duration_counts_from_the_last_dependency_and_the_earlier_deadline_wins) {
    const uint64_t hour = 3600 * SECOND, timeouts[] = {0, 2 * hour, hour / 2};
    for (size_t i = 0; i < COUNT(timeouts); i++) {
        Job *job = new_job(puppet_subtracter());
        const Gate gate = new_gate();
        Event *event = NULL;
        OK(Execution_setTimeout(job->execution, timeouts[i]));
        const uint64_t called = now_ns();
        OK(Execution_startComputeWithDependencies(job->execution, (const Event *[]){gate.event}, 1,
                                                  hour, &event));
        const uint64_t opened = now_ns();
        open_gate(gate);
        OK(Event_wait(KEEP(event)));
        if (timeouts[i] == hour / 2)
            assert_in_range(puppet.request.deadline_ns, called + hour / 2, opened + hour / 2);
        else
            assert_in_range(puppet.request.deadline_ns, opened + hour, now_ns() + hour);
    }
}

API_TEST(zero_and_the_longest_timeout_set_no_limit) {
    const uint64_t timeouts[] = {0, UINT64_MAX, UINT64_MAX - 1, INT64_MAX};
    for (size_t i = 0; i < COUNT(built_in_devices); i++)
        for (size_t t = 0; t < COUNT(timeouts); t++) {
            Compilation *compilation =
                new_compilation(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), built_in_devices[i]);
            OK(Compilation_setTimeout(compilation, timeouts[t]));
            OK(Compilation_finish(compilation));
            Job *job = reusable_job(compilation);
            Event *event = NULL;
            OK(Execution_setTimeout(job->execution, timeouts[t]));
            for (mode how = 0; how < MODE_COUNT; how++)
                EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            OK(Execution_startComputeWithDependencies(job->execution, NULL, 0, timeouts[t],
                                                      &event));
            OK(Event_wait(KEEP(event)));
            ANSWERED(job, 1);
        }
}

API_TEST(a_deadline_that_has_passed_stops_a_compilation) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Compilation *compilation = new_compilation(deep_model(LAYERS), built_in_devices[i]);
        OK(Compilation_setTimeout(compilation, 1));
        assert_true(is_missed(ANeuralNetworksCompilation_finish(compilation)));
        BECAUSE("deadline");
    }
}

API_TEST(a_deadline_that_has_passed_stops_a_compute) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            Job *job = new_job(compile(deep_model(LAYERS), built_in_devices[i]));
            OK(Execution_setTimeout(job->execution, 1));
            assert_true(is_missed(compute(job, how)));
            BECAUSE("deadline");
            UNANSWERED(job);
        }
}

typedef struct {
    uint64_t stall;
    int steps;
} step_log;

static void count_step(void *user, const nnport_step_profile *step) {
    step_log *log = user;
    (void)step;
    if (!log->steps++) wait_until(now_ns() + log->stall);
}

API_TEST(a_deadline_stops_a_compute_between_steps) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Compilation *compilation = compile(deep_model(LAYERS), built_in_devices[i]);
        step_log log = {0};
        /* The first step outlasts the timeout. A machine too busy to reach that step
         * gets more time. */
        for (log.stall = 2 * MILLISECOND; !log.steps; log.stall *= 2) {
            Job *job = new_job(compilation);
            EXPECT(ANEURALNETWORKS_NO_ERROR,
                   nnport_execution_set_profiler(job->execution, count_step, &log));
            OK(Execution_setTimeout(job->execution, log.stall));
            assert_true(is_missed(compute(job, SYNC)));
            UNANSWERED(job);
        }
        assert_int_equal(log.steps, 1);
    }
}

API_TEST(a_timeout_also_runs_while_dependencies_wait) {
    Job *job = new_job(adder_on("nnport-cpu"));
    const Gate gate = new_gate();
    OK(Execution_setTimeout(job->execution, MILLISECOND));
    Event *event = start_after(job, gate.event);
    wait_until(now_ns() + MILLISECOND);
    open_gate(gate);
    assert_true(is_missed(ANeuralNetworksEvent_wait(event)));
    UNANSWERED(job);
}

static Job *endless_job(const char *device) {
    Job *job = reusable_job(compile(loop_model(25), device));
    job->b[0] = 0;
    return job;
}

API_TEST(a_loop_timeout_ends_an_endless_loop) {
    for (uint64_t timeout = 0; timeout <= MILLISECOND; timeout += MILLISECOND) {
        Job *job = endless_job(NULL);
        OK(Execution_setLoopTimeout(job->execution, timeout));
        for (mode how = 0; how < MODE_COUNT; how++) {
            const uint64_t before = now_ns();
            EXPECT(ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, compute(job, how));
            BECAUSE("WHILE");
            assert_true(now_ns() - before >= timeout);
        }
    }
}

API_TEST(an_execution_timeout_ends_an_endless_loop) {
    Job *job = endless_job("nnapi-reference");
    OK(Execution_setLoopTimeout(job->execution, UINT64_MAX));
    OK(Execution_setTimeout(job->execution, MILLISECOND));
    assert_true(is_missed(compute(job, SYNC)));
    BECAUSE("deadline");
}

API_TEST(the_longest_timeouts_let_a_loop_finish) {
    Compilation *compilation = new_compilation(loop_model(25), "nnapi-reference");
    OK(Compilation_setTimeout(compilation, UINT64_MAX));
    OK(Compilation_finish(compilation));
    Job *job = new_job(compilation);
    OK(Execution_setLoopTimeout(job->execution, UINT64_MAX));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 3);
}
