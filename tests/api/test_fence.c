/* Events, fences, and executions that wait for them. ThreadSanitizer does not see that `poll`
 * orders two threads, so these tests touch a buffer only where a call into the library orders them
 * as well. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "support/fixtures.h"

API_TEST(a_bad_descriptor_makes_no_event) {
    const int closed = eventfd(0, 0);
    Event *made;
    close(closed);
    MAKES_NOTHING(BAD_DATA, made, Event_createFromSyncFenceFd(-1, &made));
    MAKES_NOTHING(BAD_DATA, made, Event_createFromSyncFenceFd(closed, &made));
}

API_TEST(an_asynchronous_event_has_no_fence) {
    int fd = 7;
    FAILS(BAD_DATA, Event_getSyncFenceFd(start(new_job(adder())), &fd));
    assert_int_equal(fd, -1);
}

API_TEST(any_pollable_descriptor_is_a_fence) {
    Job *job = new_job(adder());
    const int counter = eventfd(0, 0);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const Gate gate = new_gate();
    const Event *dependencies[] = {event_from(counter), event_from(ends[0]), gate.event,
                                   gate.event};
    Event *event = NULL;
    close(ends[0]);
    OK(Execution_startComputeWithDependencies(job->execution, dependencies, COUNT(dependencies), 0,
                                              &event));
    KEEP(event);

    assert_int_equal(eventfd_write(counter, 1), 0);
    job->a[0] = 100; /* still in time */
    open_gate(gate);
    OK(Event_wait(gate.event));
    const int fence = fence_of(event);
    assert_int_equal(poll_fence(fence, 0), 0);
    close(ends[1]);
    OK(Event_wait(event));
    ANSWERED(job, 1);
    assert_true(poll_fence(counter, 0) & POLLIN); /* nobody read it */
    close(counter);
    close(fence);
}

API_TEST(a_regular_file_is_a_fence_that_has_signalled) {
    const int fd = file_with("", 1, 0);
    Job *job = new_job(adder());
    OK(Event_wait(start_after(job, event_from(fd))));
    ANSWERED(job, 1);
    close(fd);
}

API_TEST(descriptor_zero_is_a_fence_like_any_other) {
    const int saved = dup(STDIN_FILENO), counter = eventfd(1, 0);
    assert_int_equal(dup2(counter, 0), 0);
    Event *event = event_from(0);
    OK(Event_wait(event));
    drop(event);
    assert_true(poll_fence(0, 0) & POLLIN); /* still open */
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(counter);
}

API_TEST(a_fence_is_quiet_until_the_execution_is_complete) {
    Job *job = reusable_job(puppet_subtracter());
    const Gate gate = new_gate();
    Event *event = start_after(job, gate.event);
    const int early = fence_of(event);
    assert_true(fcntl(early, F_GETFD) & FD_CLOEXEC);
    assert_int_equal(poll_fence(early, 0), 0);
    FAILS(BAD_STATE, Execution_compute(job->execution));

    puppet_pause();
    open_gate(gate);
    puppet_await(1);
    assert_int_equal(poll_fence(early, 0), 0);
    puppet_resume();
    assert_int_equal(poll_fence(early, -1) & (POLLIN | POLLERR), POLLIN);
    /* With no call to Event_wait. */
    check_shape(job->execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(4));
    ANSWERED(job, -1);
    OK(Execution_compute(job->execution));

    const int late = fence_of(event);
    drop(event);
    assert_int_equal(poll_fence(early, 0) & (POLLIN | POLLERR), POLLIN);
    assert_int_equal(poll_fence(late, 0) & (POLLIN | POLLERR), POLLIN);
    close(early);
    close(late);
}

API_TEST(epoll_tells_fences_apart) {
    enum { JOBS = 5 };
    Compilation *compilation = adder();
    const int epoll = epoll_create1(0);
    Job *jobs[JOBS];
    Gate gates[JOBS];
    int fences[JOBS];
    for (uint32_t i = 0; i < JOBS; i++) {
        gates[i] = new_gate();
        fences[i] = fence_of(start_after(jobs[i] = new_job(compilation), gates[i].event));
        assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, fences[i],
                                   &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.u32 = i}}),
                         0);
    }
    for (uint32_t i = JOBS; i--;) {
        struct epoll_event ready[JOBS];
        assert_int_equal(epoll_wait(epoll, ready, JOBS, 0), 0);
        open_gate(gates[i]);
        assert_int_equal(epoll_wait(epoll, ready, JOBS, -1), 1);
        assert_int_equal(ready[0].data.u32, i);
        check_shape(jobs[i]->execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(4));
        ANSWERED(jobs[i], 1);
        close(fences[i]);
    }
    close(epoll);
}

API_TEST(an_asynchronous_event_can_be_a_dependency) {
    Job *first = new_job(puppet_subtracter()), *second = new_job(adder());
    puppet_pause();
    Event *event = start_after(second, start(first));
    puppet_await(1);
    UNANSWERED(second);
    puppet_resume();
    OK(Event_wait(event));
    ANSWERED(first, -1);
    ANSWERED(second, 1);
}

API_TEST(a_failure_reaches_every_dependant_with_its_reason) {
    Job *second = new_job(adder()), *third = new_job(adder());
    const Gate gate = new_gate();
    puppet.execute_result = ANEURALNETWORKS_DEAD_OBJECT;
    Event *failing = start_after(new_job(puppet_subtracter()), gate.event);
    Event *last = start_after(third, start_after(second, failing)), *made;
    const int early = fence_of(last);
    open_gate(gate);
    assert_true(poll_fence(early, -1) & POLLERR);
    FAILS(OP_FAILED, Event_wait(last));
    BECAUSE(PUPPET_EXCUSE);
    UNANSWERED(second);
    UNANSWERED(third);
    FAILS(DEAD_OBJECT, Event_wait(failing));

    const int late = fence_of(failing);
    FAILS(OP_FAILED, Event_wait(event_from(late)));
    assert_true(poll_fence(late, 0) & POLLERR);
    MAKES_NOTHING(OP_FAILED, made,
                  Execution_startComputeWithDependencies(new_job(adder())->execution,
                                                         (const Event *[]){failing}, 1, 0, &made));
    BECAUSE(PUPPET_EXCUSE);
    close(early);
    close(late);
}

API_TEST(a_failed_asynchronous_event_fails_its_dependants) {
    Job *job = new_job(adder());
    puppet.execute_result = ANEURALNETWORKS_OP_FAILED;
    puppet_pause();
    Event *event = start_after(job, start(new_job(puppet_subtracter())));
    puppet_resume();
    FAILS(OP_FAILED, Event_wait(event));
    BECAUSE(PUPPET_EXCUSE);
    UNANSWERED(job);
}

API_TEST(a_descriptor_in_error_fails_its_dependants) {
    Job *job = reusable_job(adder());
    const Gate gate = new_gate();
    Event *event = start_after(job, gate.event), *made;
    break_gate(gate);
    FAILS(OP_FAILED, Event_wait(event));
    FAILS(OP_FAILED, Event_wait(gate.event));
    MAKES_NOTHING(OP_FAILED, made,
                  Execution_startComputeWithDependencies(
                      job->execution, (const Event *[]){gate.event}, 1, 0, &made));
    UNANSWERED(job);
    OK(Execution_compute(job->execution));
}

API_TEST(one_variable_may_be_both_a_dependency_and_the_result) {
    Job *job = new_job(adder());
    Event *events[] = {start(new_job(job->compilation)), start(new_job(job->compilation))};
    OK(Execution_startComputeWithDependencies(job->execution, (const Event **)events, 2, 0,
                                              &events[1]));
    OK(Event_wait(KEEP(events[1])));
    ANSWERED(job, 1);
}

API_TEST(a_bad_fenced_call_uses_up_the_execution) {
    Job *timed = new_job(adder());
    Event *made;
    MAKES_NOTHING(BAD_DATA, made,
                  Execution_startComputeWithDependencies(timed->execution, NULL, 0, SECOND, &made));
    FAILS(BAD_STATE, Execution_compute(timed->execution));

    Job *open = unbound_job(adder_of(FLOATS(0)));
    OK(Execution_setInput(open->execution, 0, FLOATS(4), open->a, 16));
    OK(Execution_setInput(open->execution, 1, FLOATS(4), open->b, 16));
    OK(Execution_setOutput(open->execution, 0, NULL, open->out, 16));
    MAKES_NOTHING(BAD_DATA, made,
                  Execution_startComputeWithDependencies(open->execution, NULL, 0, 0, &made));
    FAILS(BAD_STATE, Execution_compute(open->execution));
}

API_TEST(a_dependency_may_fill_a_memory_after_the_call) {
    Compilation *compilation = adder();
    Memory *between = device_memory(compilation, 0, 0);
    Job *first = unbound_job(compilation), *second = unbound_job(compilation);
    OK(Execution_setInput(first->execution, 0, NULL, first->a, 16));
    OK(Execution_setInput(first->execution, 1, NULL, first->b, 16));
    OK(Execution_setOutputFromMemory(first->execution, 0, NULL, between, 0, 0));
    OK(Execution_setInputFromMemory(second->execution, 0, NULL, between, 0, 0));
    OK(Execution_setInput(second->execution, 1, NULL, second->b, 16));
    OK(Execution_setOutput(second->execution, 0, NULL, second->out, 16));
    const Gate gate = new_gate();
    Event *event = start_after(second, start_after(first, gate.event));
    open_gate(gate);
    OK(Event_wait(event));
    ANSWERED(second, 2);
}

enum { CHAIN = 1000, SPARE_THREADS = 16, SPARE_DESCRIPTORS = 16 };

/* Queues CHAIN executions behind `first`, each adding 1 to the one before, and returns
 * the last event. */
static Event *queue_chain(Event *first, float sums[CHAIN + 1]) {
    static const float one = 1;
    Compilation *compilation = adder_of(FLOATS(1));
    const size_t threads = thread_count(), descriptors = descriptor_count();
    Event *last = first;
    for (int i = 0; i < CHAIN; i++) {
        Job link = {.execution = new_execution(compilation)};
        OK(Execution_setInput(link.execution, 0, NULL, &sums[i], sizeof *sums));
        OK(Execution_setInput(link.execution, 1, NULL, &one, sizeof one));
        OK(Execution_setOutput(link.execution, 0, NULL, &sums[i + 1], sizeof *sums));
        last = start_after(&link, last);
    }
    assert_in_range(thread_count(), 1, threads + SPARE_THREADS);
    assert_in_range(descriptor_count(), 1, descriptors + SPARE_DESCRIPTORS);
    return last;
}

API_TEST(a_long_chain_needs_few_threads_and_descriptors) {
    float *sums = scratch((CHAIN + 1) * sizeof *sums);
    const size_t threads = thread_count();
    const Gate gate = new_gate();
    sums[0] = 5;
    Event *last = queue_chain(gate.event, sums);
    open_gate(gate);
    OK(Event_wait(last));
    assert_true(sums[CHAIN] == CHAIN + 5);
    assert_in_range(thread_count(), 1, threads + SPARE_THREADS);
}

API_TEST(a_long_chain_fails_from_end_to_end) {
    float *sums = scratch((CHAIN + 1) * sizeof *sums);
    const Gate gate = new_gate();
    puppet.execute_result = ANEURALNETWORKS_OP_FAILED;
    Event *last = queue_chain(start_after(new_job(puppet_subtracter()), gate.event), sums);
    open_gate(gate);
    FAILS(OP_FAILED, Event_wait(last));
    BECAUSE(PUPPET_EXCUSE);
    assert_true(sums[1] == 0 && sums[CHAIN] == 0);
}
