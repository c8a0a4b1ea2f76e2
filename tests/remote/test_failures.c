/* A client whose isolated plug-in dies or hangs. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "mock/rig.h"

#define TIMEOUT (50 * MILLISECOND)

__attribute__((constructor)) static void isolate(void) { nnport_set_isolation(true); }

static Job *check_works(void) {
    Job *job = reusable_job(compile(mock_model(2), "mock"));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 2);
    return job;
}

static int compile_and_compute(uint64_t timeout, mode how) {
    Compilation *compilation = new_compilation(mock_model(2), "mock");
    OK(Compilation_setTimeout(compilation, script.orders[EXECUTE] ? 0 : timeout));
    const int result = ANeuralNetworksCompilation_finish(compilation);
    if (result) return result;
    Job *job = new_job(compilation);
    OK(Execution_setTimeout(job->execution, timeout));
    return compute(job, how);
}

MOCK_TEST(a_death_in_any_entry_is_a_dead_object_and_the_next_compilation_works) {
    const mock_entry entries[] = {SUPPORTS, PREPARE, OPEN_SESSION, EXECUTE,
                                  EXECUTE,  EXECUTE, EXECUTE};
    for (size_t i = 0; i < COUNT(entries); i++) {
        script.orders[entries[i]] = MOCK_DIES;
        EXPECT(ANEURALNETWORKS_DEAD_OBJECT, compile_and_compute(0, i % MODE_COUNT));
        BECAUSE("mock: its helper process was ended by signal 15");
        script.orders[entries[i]] = 0;
        check_works();
    }
    script.orders[CLOSE_SESSION] = MOCK_DIES;
    drop_all();
    script.orders[CLOSE_SESSION] = 0;
    check_works();
}

MOCK_TEST(a_plug_in_that_dies_while_loading_is_skipped) {
    script.orders[DESCRIBE] = MOCK_DIES;
    EXPECT(ANEURALNETWORKS_DEAD_OBJECT, load_mock("brittle"));
    BECAUSE("signal 15");
}

MOCK_TEST(what_a_dead_helper_made_is_dead_or_falls_back) {
    Job *chosen = check_works(), *any = reusable_job(compile(mock_model(2), NULL));
    Memory *memory = device_memory(chosen->compilation, 0, -1), *host = memory_with(chosen->a, 16);
    const pid_t pid = board->pid;
    signal_helper(pid, SIGKILL);
    check_works();
    assert_true(board->pid != pid && !is_our_child(pid));
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_DEAD_OBJECT, compute(chosen, how));
        UNANSWERED(chosen);
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(any, how));
        ANSWERED(any, 2);
    }
    assert_int_equal(report_of(any->compilation).last_fallback.code, ANEURALNETWORKS_DEAD_OBJECT);
    FAILS(DEAD_OBJECT, Memory_copy(host, memory));
}

MOCK_TEST(a_deadline_holds_against_a_hang_in_any_entry) {
    const mock_entry entries[] = {SUPPORTS, PREPARE, EXECUTE, EXECUTE, EXECUTE, EXECUTE};
    for (size_t i = 0; i < COUNT(entries); i++) {
        check_works();
        const pid_t hung = board->pid;
        script.orders[entries[i]] = MOCK_HOLDS;
        script.held = 0;
        /* A busy machine may use up the time before the helper is even asked. */
        do {
            const int result = compile_and_compute(TIMEOUT, i % MODE_COUNT);
            assert_in_range(result, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                            ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT);
        } while (!script.held);
        if (is_our_child(hung)) signal_helper(hung, SIGSTOP); /* so that it stays hung */
        script.orders[entries[i]] = 0;
        check_works();
        drop_all();
        assert_true(board->pid != hung && !is_our_child(hung));
    }
}

static Job *late_job(Compilation *compilation) {
    for (script.orders[EXECUTE] = MOCK_HOLDS;;) {
        Job *job = new_job(compilation);
        OK(Execution_setTimeout(job->execution, TIMEOUT));
        assert_int_not_equal(ANeuralNetworksExecution_compute(job->execution), 0);
        if (strstr(nnport_last_error(), "did not answer in time")) return await_held(1), job;
    }
}

MOCK_TEST(a_late_answer_touches_nothing_and_harms_nobody) {
    Job *other = check_works(), *late = late_job(other->compilation);
    script.orders[EXECUTE] = 0;
    await_held(0);
    for (int i = 0; i < 100; i++) {
        other->a[0] += 1;
        OK(Execution_compute(other->execution));
        ANSWERED(other, 2);
    }
    UNANSWERED(late);
}

MOCK_TEST(a_buffer_of_a_newer_helper_serves_an_older_ones_compilation) {
    Compilation *compilation = check_works()->compilation;
    const pid_t older = board->pid;
    late_job(compilation);
    Memory *from = device_memory(compilation, 0, -1), *to = device_memory(compilation, -1, 0);
    assert_int_not_equal(board->pid, older);
    script.orders[EXECUTE] = 0;
    Job *job = unbound_job(compilation);
    OK(Memory_copy(memory_with(job->a, 16), from));
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, from, 0, 0));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
    OK(Execution_setOutputFromMemory(job->execution, 0, NULL, to, 0, 0));
    OK(Execution_compute(job->execution));
    read_memory(to, job->out, 16);
    ANSWERED(job, 2);
}

MOCK_TEST(a_plug_in_that_was_replaced_is_not_mistaken_for_the_old) {
    check_works();
    signal_helper(board->pid, SIGKILL);
    script.build = RIVAL_EXTENSION;
    FAILS(UNAVAILABLE_DEVICE, Device_wait(device_named("mock")));
    BECAUSE("no longer the driver that was loaded");
    script.build = SOUND;
    OK(Device_wait(device_named("mock")));
}

/* ---- Kills at seeded moments. ---- */

enum { KILLS = 200, CLIENTS = 2 };

static atomic_bool killing;
static atomic_uint answers, deaths, fallbacks;

static void tally(int result, atomic_uint *successes) {
    if (result) assert_int_equal(result, ANEURALNETWORKS_DEAD_OBJECT);
    if (result || successes) ++*(result ? &deaths : successes);
}

static void *use_until_told(void *first_round) {
    for (unsigned round = *(unsigned *)first_round; killing; round++, drop_all()) {
        const bool chosen = round % 2;
        const float factor = (float)(round % 7);
        Compilation *compilation = new_compilation(mock_model(factor), chosen ? "mock" : NULL);
        int result = ANeuralNetworksCompilation_finish(compilation);
        tally(result, NULL);
        Job *job = result ? NULL : reusable_job(compilation);
        for (int i = 0; i < 12 && !result; i++) {
            job->a[i % 4] = (float)(round % 1000 + i);
            tally(result = compute(job, i % MODE_COUNT), &answers);
            assert_true(result ? is_blank(job) : take_answer(job, factor));
        }
        assert_true(chosen || !result);
        if (!chosen) fallbacks += report_of(compilation).fallbacks;
    }
    return NULL;
}

MOCK_TEST(a_client_survives_two_hundred_kills) {
    check_works();
    drop_all();
    const size_t descriptors = descriptor_count(), mappings = mapping_count();
    pthread_t clients[CLIENTS];
    unsigned seed = 1, first_rounds[CLIENTS] = {0, 1};
    killing = true;
    for (int i = 0; i < CLIENTS; i++)
        assert_int_equal(pthread_create(&clients[i], NULL, use_until_told, &first_rounds[i]), 0);
    for (int kills = 0, last = 0; kills < KILLS;) {
        usleep((unsigned)rand_r(&seed) % 4000);
        const pid_t pid = board->pid;
        if (pid == last || !is_our_child(pid) || kill(pid, SIGKILL)) continue;
        last = pid;
        kills++;
    }
    killing = false;
    for (int i = 0; i < CLIENTS; i++) assert_int_equal(pthread_join(clients[i], NULL), 0);
    printf("%u answers, %u of them by fallback; %u dead objects\n", answers, fallbacks, deaths);
    assert_true(answers > fallbacks && fallbacks > 0 && deaths > 0);

    check_works();
    signal_helper(board->pid, SIGKILL);
    check_works();
    drop_all();
    assert_in_range(descriptor_count(), 0, descriptors);
    assert_in_range(mapping_count(), 0, mappings);
    signal_helper(board->pid, SIGKILL);
    assert_int_equal(wait(NULL), board->pid);
    assert_true(wait(NULL) == -1 && errno == ECHILD);
    check_works(); /* although the client has reaped the helper itself */
}

#ifndef THREAD_SANITIZER /* which cannot follow a child of a threaded process */
static void use_after_fork(Job *job) {
    FAILS(DEAD_OBJECT, Execution_compute(job->execution));
    BECAUSE("forked");
    check_works();
}

MOCK_TEST(a_forked_child_gets_a_helper_of_its_own_which_ends_with_it) {
    Job *job = check_works();
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    in_child(use_after_fork, job);
    assert_int_equal(waitpid(board->pid, NULL, 0), board->pid);
    OK(Execution_compute(job->execution));
    ANSWERED(job, 2);
}
#endif
