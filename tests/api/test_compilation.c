/* A compilation's settings and states. */
#include "support/fixtures.h"

typedef int hint_query(const Compilation *compilation, uint32_t index, uint32_t *hint);

static const struct {
    hint_query *query;
    uint32_t count;
} hints[] = {
    {ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput, 2},
    {ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput, 2},
    {ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput, 1},
    {ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput, 1},
};

static const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];

static Model *subtracter(void) { return binary_model(ANEURALNETWORKS_SUB, FLOATS(4)); }

static void check_not_ready(Compilation *compilation) {
    Execution *execution;
    Burst *burst;
    uint32_t hint;
    MAKES_NOTHING(BAD_STATE, execution, Execution_create(compilation, &execution));
    MAKES_NOTHING(BAD_STATE, burst, Burst_create(compilation, &burst));
    for (size_t i = 0; i < COUNT(hints); i++)
        EXPECT(ANEURALNETWORKS_BAD_STATE, hints[i].query(compilation, 9, &hint));
}

static void check_frozen(Compilation *compilation) {
    FAILS(BAD_STATE, Compilation_setPreference(compilation, 99));
    FAILS(BAD_STATE, Compilation_setPriority(compilation, 99));
    FAILS(BAD_STATE, Compilation_setCaching(compilation, ".", token));
    FAILS(BAD_STATE, Compilation_setTimeout(compilation, SECOND));
    FAILS(BAD_STATE, Compilation_addExtensionAttribute(compilation, "a.b", 0, token, 4));
    FAILS(BAD_STATE, Compilation_finish(compilation));
}

API_TEST(the_model_must_be_finished) {
    Model *model = unfinished_model(ANEURALNETWORKS_SUB, FLOATS(4));
    const Device *device = device_named("puppet");
    Compilation *made;
    MAKES_NOTHING(BAD_STATE, made, Compilation_create(model, &made));
    MAKES_NOTHING(BAD_STATE, made, Compilation_createForDevices(model, &device, 1, &made));
}

API_TEST(an_unfinished_compilation_is_not_ready) {
    check_not_ready(new_compilation(subtracter(), NULL));
}

API_TEST(a_finished_compilation_is_frozen) {
    check_frozen(adder());
    check_frozen(puppet_subtracter());
}

API_TEST(an_operation_that_no_listed_device_takes_fails_it_for_good) {
    Compilation *compilation =
        new_compilation(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), "puppet");
    FAILS(BAD_DATA, Compilation_finish(compilation));
    BECAUSE("ADD");
    BECAUSE("the puppet only subtracts");
    check_frozen(compilation);
    check_not_ready(compilation);
}

API_TEST(preferences_and_priorities_are_checked) {
    Compilation *compilation = new_compilation(subtracter(), NULL);
    const int priorities[] = {-1, 0, 89, 91, 99, 101, 109, 111};
    FAILS(BAD_DATA, Compilation_setPreference(compilation, 3));
    FAILS(BAD_DATA, Compilation_setPreference(compilation, -1));
    for (size_t i = 0; i < COUNT(priorities); i++)
        FAILS(BAD_DATA, Compilation_setPriority(compilation, priorities[i]));
    OK(Compilation_finish(compilation));
    assert_int_equal(puppet.options.preference, ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER);
    assert_int_equal(puppet.options.priority, ANEURALNETWORKS_PRIORITY_DEFAULT);
    assert_int_equal(puppet.options.deadline_ns, 0);
}

API_TEST(preferences_and_priorities_reach_the_driver) {
    const int priorities[] = {ANEURALNETWORKS_PRIORITY_LOW, ANEURALNETWORKS_PRIORITY_MEDIUM,
                              ANEURALNETWORKS_PRIORITY_HIGH};
    for (int32_t i = 0; i < 3; i++) {
        Compilation *compilation = new_compilation(subtracter(), "puppet");
        OK(Compilation_setPreference(compilation, i));
        OK(Compilation_setPriority(compilation, priorities[i]));
        OK(Compilation_finish(compilation));
        assert_int_equal(puppet.options.preference, i);
        assert_int_equal(puppet.options.priority, priorities[i]);
    }
}

API_TEST(some_settings_need_a_single_device) {
    const Device *two[] = {device_named("puppet"), device_named("nnapi-reference")};
    Compilation *compilations[] = {new_compilation(subtracter(), NULL), NULL};
    OK(Compilation_createForDevices(subtracter(), two, 2, &compilations[1]));
    KEEP(compilations[1]);
    for (size_t i = 0; i < COUNT(compilations); i++) {
        FAILS(BAD_DATA, Compilation_setTimeout(compilations[i], SECOND));
        FAILS(BAD_DATA, Compilation_addExtensionAttribute(compilations[i], "a.b", 0, token, 4));
        OK(Compilation_finish(compilations[i]));
        Job *job = new_job(compilations[i]);
        /* Unlike a compilation's, these come before the state. */
        for (int completed = 0; completed < 2; completed++) {
            FAILS(BAD_DATA, Execution_setMeasureTiming(job->execution, false));
            FAILS(BAD_DATA, Execution_setTimeout(job->execution, SECOND));
            FAILS(BAD_DATA, Execution_addExtensionAttribute(job->execution, "a.b", 0, token, 4));
            if (!completed) OK(Execution_compute(job->execution));
        }
    }
}

API_TEST(an_unusable_cache_folder_is_no_error) {
    Compilation *compilation = new_compilation(subtracter(), NULL);
    OK(Compilation_setCaching(compilation, "/dev/null/cache", token));
    OK(Compilation_finish(compilation));
    Job *job = new_job(compilation);
    OK(Execution_compute(job->execution));
    ANSWERED(job, -1);
}

API_TEST(memory_hints_are_powers_of_two) {
    const Compilation *compilations[] = {adder(), puppet_subtracter()};
    for (size_t c = 0; c < COUNT(compilations); c++)
        for (size_t i = 0; i < COUNT(hints); i++) {
            uint32_t hint = 0;
            for (uint32_t index = 0; index < hints[i].count; index++) {
                EXPECT(ANEURALNETWORKS_NO_ERROR, hints[i].query(compilations[c], index, &hint));
                assert_true(hint && !(hint & (hint - 1)));
            }
            EXPECT(ANEURALNETWORKS_BAD_DATA,
                   hints[i].query(compilations[c], hints[i].count, &hint));
        }
}
