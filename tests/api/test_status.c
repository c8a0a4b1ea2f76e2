/* Every compute mode, reusable or not, against every status that a driver can give; and
 * what falls back. */
#include "support/fixtures.h"

#define SAME(code) \
    { ANEURALNETWORKS_##code, ANEURALNETWORKS_##code }

static const struct {
    int driver, client;
} statuses[] = {
    SAME(NO_ERROR),
    SAME(OUT_OF_MEMORY),
    SAME(BAD_DATA),
    SAME(OP_FAILED),
    SAME(UNMAPPABLE),
    SAME(OUTPUT_INSUFFICIENT_SIZE),
    SAME(UNAVAILABLE_DEVICE),
    SAME(MISSED_DEADLINE_TRANSIENT),
    SAME(MISSED_DEADLINE_PERSISTENT),
    SAME(RESOURCE_EXHAUSTED_TRANSIENT),
    SAME(RESOURCE_EXHAUSTED_PERSISTENT),
    SAME(DEAD_OBJECT),
    {ANEURALNETWORKS_INCOMPLETE, ANEURALNETWORKS_OP_FAILED},
    {ANEURALNETWORKS_UNEXPECTED_NULL, ANEURALNETWORKS_OP_FAILED},
    {ANEURALNETWORKS_BAD_STATE, ANEURALNETWORKS_OP_FAILED},
    {ANEURALNETWORKS_DEAD_OBJECT + 1, ANEURALNETWORKS_OP_FAILED},
    {-1, ANEURALNETWORKS_OP_FAILED},
};

static void check_past_preparation(Job *job, const Memory *memory) {
    Execution *execution = job->execution;
    FAILS(BAD_STATE, Execution_setInput(execution, 9, NULL, job->a, 16));
    FAILS(BAD_STATE, Execution_setOutput(execution, 9, NULL, job->out, 16));
    FAILS(BAD_STATE, Execution_setInputFromMemory(execution, 9, NULL, memory, 0, 16));
    FAILS(BAD_STATE, Execution_setOutputFromMemory(execution, 9, NULL, memory, 0, 16));
    FAILS(BAD_STATE, Execution_enableInputAndOutputPadding(execution, true));
    FAILS(BAD_STATE, Execution_setReusable(execution, true));
    FAILS(BAD_STATE, Execution_setMeasureTiming(execution, true));
    FAILS(BAD_STATE, Execution_setTimeout(execution, SECOND));
    FAILS(BAD_STATE, Execution_setLoopTimeout(execution, SECOND));
    FAILS(BAD_STATE, Execution_addExtensionAttribute(execution, "a.b", 0, NULL, 0));
}

static void check_cannot_compute(Job *job) {
    for (mode how = 0; how < MODE_COUNT; how++)
        EXPECT(ANEURALNETWORKS_BAD_STATE, compute(job, how));
}

/* Checks the queries of an execution whose last compute gave `code`; BAD_STATE stands for one
 * that still runs. */
static void check_queries(Execution *execution, int code) {
    const bool has_shape =
        code == ANEURALNETWORKS_NO_ERROR || code == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    uint32_t number;
    uint64_t duration = 0;
    if (has_shape) {
        check_shape(execution, 0, code, LIST(4));
    } else {
        FAILS(BAD_STATE, Execution_getOutputOperandRank(execution, 0, &number));
        FAILS(BAD_STATE, Execution_getOutputOperandDimensions(execution, 0, &number));
    }
    EXPECT(code ? ANEURALNETWORKS_BAD_STATE : ANEURALNETWORKS_NO_ERROR,
           ANeuralNetworksExecution_getDuration(execution, ANEURALNETWORKS_DURATION_ON_HARDWARE,
                                                &duration));
    assert_int_equal(duration, code ? UINT64_MAX : puppet.hardware_ns);
}

/* Follows one compute from inside the driver to its end. */
static void follow(Job *job, mode how, int driver_code, int client_code) {
    const Memory *memory = memory_with(job->a, sizeof job->a);
    const unsigned executes = puppet.executes;
    puppet.execute_result = driver_code;
    puppet_pause();
    Runner *runner = run_apart(job, how, NULL);
    puppet_await(1);
    check_past_preparation(job, memory);
    check_cannot_compute(job);
    check_queries(job->execution, ANEURALNETWORKS_BAD_STATE);
    puppet_resume();

    EXPECT(client_code, join(runner));
    if (client_code)
        BECAUSE(PUPPET_EXCUSE);
    else
        ANSWERED(job, -1);
    assert_int_equal(puppet.executes, executes + 1);
    check_past_preparation(job, memory);
    check_queries(job->execution, client_code);
}

static void run_matrix(mode how, bool reusable) {
    puppet.hardware_ns = 5;
    puppet.driver_ns = 7;
    for (size_t i = 0; i < COUNT(statuses); i++) {
        Job *job = new_job(puppet_subtracter());
        OK(Execution_setReusable(job->execution, reusable));
        OK(Execution_setMeasureTiming(job->execution, true));
        follow(job, how, statuses[i].driver, statuses[i].client);
        if (reusable) {
            follow(job, how, ANEURALNETWORKS_NO_ERROR, ANEURALNETWORKS_NO_ERROR);
            follow(job, how, statuses[i].driver, statuses[i].client);
        } else {
            check_cannot_compute(job);
            check_queries(job->execution, statuses[i].client);
        }
        drop_all();
    }
}

API_TEST(synchronous) { run_matrix(SYNC, false); }
API_TEST(synchronous_reusable) { run_matrix(SYNC, true); }
API_TEST(asynchronous) { run_matrix(ASYNC, false); }
API_TEST(asynchronous_reusable) { run_matrix(ASYNC, true); }
API_TEST(burst) { run_matrix(BURST, false); }
API_TEST(burst_reusable) { run_matrix(BURST, true); }
API_TEST(fenced) { run_matrix(FENCED, false); }
API_TEST(fenced_reusable) { run_matrix(FENCED, true); }

API_TEST(each_status_arrives_by_the_right_door) {
    Compilation *compilation = puppet_subtracter();
    for (size_t i = 1; i < COUNT(statuses); i++) {
        const int code = statuses[i].client;
        puppet.execute_result = statuses[i].driver;
        EXPECT(code, ANeuralNetworksEvent_wait(start(new_job(compilation))));

        Event *event = (void *)compilation;
        EXPECT(code, ANeuralNetworksExecution_startComputeWithDependencies(
                         new_job(compilation)->execution, NULL, 0, 0, &event));
        assert_null(event);

        const Gate gate = new_gate();
        event = start_after(new_job(compilation), gate.event);
        open_gate(gate);
        EXPECT(code, ANeuralNetworksEvent_wait(event));
        BECAUSE(PUPPET_EXCUSE);
    }
}

API_TEST(a_chosen_devices_failure_to_prepare_fails_the_compilation) {
    Model *model = binary_model(ANEURALNETWORKS_SUB, FLOATS(4));
    for (size_t i = 1; i < COUNT(statuses); i++) {
        puppet.prepare_result = statuses[i].driver;
        EXPECT(statuses[i].client,
               ANeuralNetworksCompilation_finish(new_compilation(model, "puppet")));
        BECAUSE(PUPPET_EXCUSE);
    }
}

API_TEST(a_default_compilation_falls_back_when_preparing_fails) {
    Model *model = binary_model(ANEURALNETWORKS_SUB, FLOATS(4));
    puppet.prepare_result = ANEURALNETWORKS_DEAD_OBJECT;
    Job *job = new_job(compile(model, NULL));
    OK(Execution_compute(job->execution));
    ANSWERED(job, -1);
    assert_true(puppet.prepares == 1 && puppet.executes == 0);

    puppet.prepare_result = ANEURALNETWORKS_BAD_DATA;
    FAILS(BAD_DATA, Compilation_finish(new_compilation(model, NULL)));
}

API_TEST(a_default_compilation_falls_back_on_each_failed_run_and_tries_again) {
    Job *job = reusable_job(compile(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), NULL));
    for (size_t i = 0; i < COUNT(statuses); i++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            if (statuses[i].driver == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE) continue;
            puppet.execute_result = statuses[i].driver;
            puppet.executes = 0;
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            ANSWERED(job, -1);
            assert_int_equal(puppet.executes, 1);
        }
    puppet.execute_result = ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    FAILS(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(job->execution));
}

API_TEST(falling_back_can_be_switched_off) {
    Job *job = reusable_job(compile(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), NULL));
    puppet.execute_result = ANEURALNETWORKS_DEAD_OBJECT;
    nnport_set_fallback(false);
    FAILS(DEAD_OBJECT, Execution_compute(job->execution));
    nnport_set_fallback(true);
    OK(Execution_compute(job->execution));
}

API_TEST(a_list_of_devices_never_falls_back) {
    const Device *devices[] = {device_named("puppet"), device_named("nnapi-reference")};
    Compilation *compilation = NULL;
    OK(Compilation_createForDevices(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), devices, 2,
                                    &compilation));
    OK(Compilation_finish(KEEP(compilation)));
    puppet.execute_result = ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    FAILS(UNAVAILABLE_DEVICE, Execution_compute(new_job(compilation)->execution));
}
