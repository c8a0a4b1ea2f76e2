/* The environment variables, and the functions that override them. The library may read a variable
 * only once, so each test runs in a child of a process that has done nothing. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/fixtures.h"

#define ENVIRONMENT_TEST(name, variable, value)                       \
    static void name##_in_child(Job *unused __attribute__((unused))); \
    API_TEST(name) {                                                  \
        setenv(variable, value, 1);                                   \
        in_child(name##_in_child, NULL);                              \
        unsetenv(variable);                                           \
    }                                                                 \
    static void name##_in_child(Job *unused __attribute__((unused)))

/* What the library writes to standard output and error around a compute and two failed calls. */
static const char *what_is_printed(void) {
    enum { ROOM = 1 << 16 };
    const int file = file_with("", 0, 0), out = dup(STDOUT_FILENO), error = dup(STDERR_FILENO);
    char *text = scratch(ROOM);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    nnport_find_device("\33[2J", &(Device *){0});
    const int computed = compute(new_job(adder()), ASYNC),
              refused = ANeuralNetworksEvent_wait(NULL);
    fflush(NULL);
    dup2(out, STDOUT_FILENO);
    dup2(error, STDERR_FILENO);
    assert_true(!computed && refused && pread(file, text, ROOM - 1, 0) >= 0);
    return text;
}

ENVIRONMENT_TEST(the_library_is_silent_unless_asked, "NNPORT_LOG", "") {
    assert_string_equal(what_is_printed(), "");
    nnport_set_log_level(NNPORT_LOG_ERROR);
    assert_non_null(strstr(what_is_printed(), "ANeuralNetworksEvent_wait"));
}

ENVIRONMENT_TEST(the_log_holds_each_reason_as_plain_text, "NNPORT_LOG", "error") {
    const char *text = what_is_printed();
    assert_non_null(strstr(text, nnport_last_error()));
    assert_non_null(strstr(text, "no device \"?[2J\""));
    nnport_set_log_level(NNPORT_LOG_OFF);
    assert_string_equal(what_is_printed(), "");
}

static uint32_t threads_offered(uint32_t for_compilation) {
    Compilation *compilation =
        new_compilation(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), "puppet");
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_compilation_set_threads(compilation, for_compilation));
    OK(Compilation_finish(compilation));
    OK(Execution_compute(new_job(compilation)->execution));
    return puppet.request.threads;
}

ENVIRONMENT_TEST(the_narrowest_thread_setting_wins, "NNPORT_THREADS", "13") {
    assert_int_equal(nnport_get_threads(), 13);
    assert_int_equal(threads_offered(0), 13);
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_set_threads(5));
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_set_threads(UINT32_MAX));
    assert_int_equal(threads_offered(0), 5);
    assert_int_equal(threads_offered(7), 7);
}

ENVIRONMENT_TEST(a_thread_count_that_is_no_number_means_the_default, "NNPORT_THREADS", "13 or so") {
    const uint32_t threads = nnport_get_threads();
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_set_threads(0));
    assert_int_equal(threads, nnport_get_threads());
    assert_in_range(threads, 1, sysconf(_SC_NPROCESSORS_ONLN));
}

ENVIRONMENT_TEST(the_instruction_set_can_be_capped, "NNPORT_ISA", "portable") {
    assert_string_equal(nnport_get_isa(), "portable");
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_set_isa("abacus"));
    BECAUSE("abacus");
    assert_string_equal(nnport_get_isa(), "portable");
}

/* Linux then refuses AMX, whose first instruction would end the process. */
ENVIRONMENT_TEST(a_small_signal_stack_keeps_amx_out, "NNPORT_ISA", "") {
    static char room[8192];
    stack_t before;
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &before), 0);
    assert_string_not_equal(nnport_get_isa(), "amx");
    assert_int_equal(sigaltstack(&before, NULL), 0);
}

ENVIRONMENT_TEST(falling_back_can_be_forbidden, "NNPORT_NO_FALLBACK", "1") {
    Job *job = reusable_job(compile(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), NULL));
    puppet.execute_result = ANEURALNETWORKS_DEAD_OBJECT;
    FAILS(DEAD_OBJECT, Execution_compute(job->execution));
    nnport_set_fallback(true);
    OK(Execution_compute(job->execution));
}

ENVIRONMENT_TEST(an_unchanged_client_can_have_extended_models, "NNPORT_EXTENDED", "1") {
    Job *job = new_job(adder_of(FLOATS(1, 2, 1, 2, 1)));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);

    Model *strict = new_model();
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_model_set_extended(strict, false));
    for (int i = 0; i < 2; i++) add_operand(strict, FLOATS(1, 2, 1, 2, 1));
    FAILS(BAD_DATA,
          Model_addOperation(strict, ANEURALNETWORKS_ADD, LIST(0, 0, add_int(strict, 0)), LIST(1)));
}
