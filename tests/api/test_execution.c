/* An execution's bindings and states. */
#include "support/fixtures.h"

API_TEST(every_mode_computes_once_on_every_built_in_device) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Compilation *compilation =
            compile(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), built_in_devices[i]);
        for (mode how = 0; how < MODE_COUNT; how++) {
            Job *job = new_job(compilation);
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            ANSWERED(job, 1);
            for (mode again = 0; again < MODE_COUNT; again++)
                EXPECT(ANEURALNETWORKS_BAD_STATE, compute(job, again));
            UNANSWERED(job);
            check_shape(job->execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(4));
        }
    }
}

API_TEST(a_reusable_execution_reads_its_buffers_afresh_in_any_mode) {
    Job *job = reusable_job(adder());
    /* Every mode after every mode. */
    for (int turn = 0; turn < MODE_COUNT * MODE_COUNT * 2; turn++) {
        job->a[turn % 4] += 1;
        EXPECT(ANEURALNETWORKS_NO_ERROR,
               compute(job, turn % 2 ? turn / 2 % MODE_COUNT : turn / 2 / MODE_COUNT));
        ANSWERED(job, 1);
    }
}

API_TEST(reuse_can_be_switched_off_again) {
    Job *job = reusable_job(adder());
    OK(Execution_setReusable(job->execution, false));
    OK(Execution_compute(job->execution));
    FAILS(BAD_STATE, Execution_compute(job->execution));
}

API_TEST(a_slot_is_bound_once) {
    Job *job = new_job(adder());
    const Memory *memory = memory_with(job->a, sizeof job->a);
    FAILS(BAD_STATE, Execution_setInput(job->execution, 0, NULL, job->b, 16));
    FAILS(BAD_STATE, Execution_setInput(job->execution, 0, NULL, job->b, 12));
    FAILS(BAD_STATE, Execution_setInput(job->execution, 0, NULL, NULL, 0));
    FAILS(BAD_STATE, Execution_setOutput(job->execution, 0, NULL, job->b, 16));
    FAILS(BAD_STATE, Execution_setInputFromMemory(job->execution, 1, NULL, memory, 0, 16));
    FAILS(BAD_STATE, Execution_setOutputFromMemory(job->execution, 0, NULL, memory, 0, 16));
    /* These two come first. */
    FAILS(BAD_DATA, Execution_setInput(job->execution, 0, FLOATS(5), job->b, 16));
    FAILS(BAD_DATA, Execution_setInputFromMemory(job->execution, 1, NULL, memory, 4, 16));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

static void check_length_refused(Job *job, size_t length) {
    const Memory *memory = memory_with(scratch(64), 64);
    FAILS(BAD_DATA, Execution_setInput(job->execution, 0, NULL, job->a, length));
    FAILS(BAD_DATA, Execution_setOutput(job->execution, 0, NULL, job->out, length));
    FAILS(BAD_DATA, Execution_setInputFromMemory(job->execution, 0, NULL, memory, 0, length));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(job->execution, 0, NULL, memory, 0, length));
}

API_TEST(a_wrong_length_is_refused_and_leaves_the_slot_free) {
    Job *job = unbound_job(adder());
    check_length_refused(job, 17);
    check_length_refused(job, (size_t)UINT32_MAX + 17);
    check_length_refused(job, 12);
    BECAUSE("12");
    BECAUSE("16");
    OK(Execution_compute(bind_job(job)->execution));
    ANSWERED(job, 1);
}

API_TEST(padding_allows_longer_buffers_but_not_shorter) {
    Job *job = unbound_job(adder());
    float a[16] = {1, 2, 3, 4}, out[16] = {0};
    OK(Execution_enableInputAndOutputPadding(job->execution, true));
    check_length_refused(job, 15);
    OK(Execution_setInput(job->execution, 0, NULL, a, sizeof a));
    OK(Execution_setInputFromMemory(job->execution, 1, NULL, memory_with(a, sizeof a), 0, 17));
    OK(Execution_setOutput(job->execution, 0, NULL, out, sizeof out));
    OK(Execution_compute(job->execution));
    assert_memory_equal(out, ((const float[]){2, 4, 6, 8}), 16);
    check_shape(job->execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(4));
}

API_TEST(padding_is_chosen_before_any_binding) {
    Job *input = unbound_job(adder()), *output = unbound_job(adder());
    OK(Execution_setInput(input->execution, 1, NULL, input->b, 16));
    OK(Execution_setOutput(output->execution, 0, NULL, output->out, 16));
    FAILS(BAD_STATE, Execution_enableInputAndOutputPadding(input->execution, true));
    FAILS(BAD_STATE, Execution_enableInputAndOutputPadding(output->execution, false));
}

API_TEST(an_unbound_slot_uses_up_the_execution) {
    for (mode how = 0; how < MODE_COUNT; how++)
        for (int missing = 0; missing < 2; missing++) {
            Job *job = unbound_job(adder());
            OK(Execution_setInput(job->execution, 0, NULL, job->a, 16));
            if (missing)
                OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
            else
                OK(Execution_setOutput(job->execution, 0, NULL, job->out, 16));
            EXPECT(ANEURALNETWORKS_BAD_DATA, compute(job, how));
            BECAUSE(missing ? "output 0" : "input 1");
            FAILS(BAD_STATE, Execution_setOutput(job->execution, 0, NULL, job->out, 16));
            EXPECT(ANEURALNETWORKS_BAD_STATE, compute(job, how));
        }
}

API_TEST(start_compute_reports_a_bad_setup_itself) {
    Event *event;
    MAKES_NOTHING(BAD_DATA, event, Execution_startCompute(new_execution(adder()), &event));
}

API_TEST(misaligned_buffers_are_tolerated) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Job *job =
            unbound_job(compile(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), built_in_devices[i]));
        char *in = scratch(17), *out = scratch(19);
        OK(Execution_setReusable(job->execution, true));
        OK(Execution_setInput(job->execution, 0, NULL, in + 1, 16));
        OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
        OK(Execution_setOutput(job->execution, 0, NULL, out + 3, 16));
        for (mode how = 0; how < MODE_COUNT; how++) {
            job->a[0] += 1;
            memcpy(in + 1, job->a, 16);
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            memcpy(job->out, out + 3, 16);
            ANSWERED(job, 1);
        }
    }
}

API_TEST(a_burst_serves_only_its_own_compilation) {
    Model *model = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    Job *job = new_job(compile(model, NULL));
    Burst *own = new_burst(job->compilation);
    FAILS(BAD_DATA, Execution_burstCompute(job->execution, new_burst(compile(model, NULL))));
    OK(Execution_burstCompute(job->execution, own));
    ANSWERED(job, 1);
    FAILS(BAD_STATE, Execution_burstCompute(job->execution, own));
    OK(Execution_burstCompute(new_job(job->compilation)->execution, own));
}
