/* A process that has used the library may fork, and may exit with work in flight. */
#include <sys/wait.h>

#include "support/fixtures.h"

enum { ELEMENTS = 1 << 20 };

/* Enough work to bring in the pool's threads. */
static void add_in_parallel(void) {
    Job *job = long_job(adder_of(FLOATS(ELEMENTS)), ELEMENTS);
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_compilation_set_threads(job->compilation, 4));
    OK(Execution_compute(job->execution));
    check_long_answer(job);
}

static void use_everything(Job *job) {
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        ANSWERED(job, 1);
    }
    const Gate gate = new_gate();
    Event *event = start_after(job, gate.event);
    open_gate(gate);
    OK(Event_wait(event));
    ANSWERED(job, 1);
    add_in_parallel();
}

static void use_and_fork_again(Job *job) {
    use_everything(job);
    in_child(use_everything, job);
}

API_TEST(a_child_and_its_parent_both_go_on_working) {
    Job *job = reusable_job(adder());
    use_everything(job);
    in_child(use_and_fork_again, job);
    use_everything(job);
}

static Event *parents_event;

static void find_event_failed(Job *job) {
    FAILS(OP_FAILED, Event_wait(parents_event));
    BECAUSE("fork");
    use_everything(job);
}

API_TEST(a_child_leaves_its_parents_waiting_work_alone) {
    Job *waiting = new_job(adder());
    const Gate gate = new_gate();
    const int fence = fence_of(parents_event = start_after(waiting, gate.event));
    in_child(find_event_failed, reusable_job(waiting->compilation));
    assert_int_equal(poll_fence(fence, 0), 0);
    open_gate(gate);
    OK(Event_wait(parents_event));
    ANSWERED(waiting, 1);
    close(fence);
}

API_TEST(a_living_child_does_not_hold_back_its_parents_fence) {
    int lifeline[2];
    puppet_pause();
    Event *event = start_after(new_job(adder()), start(new_job(puppet_subtracter())));
    const int fence = fence_of(event);
    assert_int_equal(pipe(lifeline), 0);
    const pid_t child = fork();
    if (!child) {
        close(lifeline[1]);
        _exit(!poll_fence(lifeline[0], -1));
    }
    puppet_resume();
    assert_true(poll_fence(fence, -1));
    OK(Event_wait(event_from(fence)));
    close(lifeline[1]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    close(lifeline[0]);
    close(fence);
}

static void leave_work_in_flight(Job *job) {
    use_everything(job);
    start_after(job, new_gate().event);
    puppet_pause();
    start(new_job(puppet_subtracter()));
    puppet_await(1);
}

API_TEST(a_process_may_exit_with_work_in_flight) {
    in_child(leave_work_in_flight, reusable_job(adder()));
}
