/* Objects may be freed in any order, also while they work. */
#include "support/fixtures.h"

/* Steps `order` to its next permutation; false after the last. */
static bool permute(int *order, int count) {
    int pivot = count - 2, larger = count - 1;
    while (pivot >= 0 && order[pivot] > order[pivot + 1]) pivot--;
    if (pivot < 0) return false;
    while (order[larger] < order[pivot]) larger--;
    const int displaced = order[pivot];
    order[pivot] = order[larger];
    order[larger] = displaced;
    for (int low = pivot + 1, high = count - 1; low < high; low++, high--) {
        const int swapped = order[low];
        order[low] = order[high];
        order[high] = swapped;
    }
    return true;
}

enum { MODEL, COMPILATION, CONSTANT, INPUT, EXECUTION, BURST_OBJECT, OBJECTS };

/* a - b on the puppet, with `a` in a memory that has a role, and `b` a constant in a file. */
static Job *entangled_job(void *objects[OBJECTS]) {
    const float b[4] = {10, 20, 30, 40};
    Model *model = objects[MODEL] = unfinished_model(ANEURALNETWORKS_SUB, FLOATS(4));
    OK(Model_setOperandValueFromMemory(model, 1, objects[CONSTANT] = memory_with(b, sizeof b), 0,
                                       sizeof b));
    Job *job = unbound_job(objects[COMPILATION] =
                               compile(finish_model(model, LIST(0), LIST(3)), "puppet"));
    OK(Memory_copy(memory_with(job->a, sizeof job->a),
                   objects[INPUT] = device_memory(job->compilation, 0, -1)));
    OK(Execution_setReusable(objects[EXECUTION] = job->execution, true));
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, objects[INPUT], 0, 0));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, sizeof job->out));
    objects[BURST_OBJECT] = new_burst(job->compilation);
    return job;
}

API_TEST(what_is_left_works_after_any_order_of_free) {
    int order[OBJECTS] = {0, 1, 2, 3, 4, 5};
    do {
        void *objects[OBJECTS];
        Job *job = entangled_job(objects);
        for (int i = 0; i < OBJECTS; i++) {
            if (objects[EXECUTION]) {
                if (objects[BURST_OBJECT])
                    OK(Execution_burstCompute(job->execution, objects[BURST_OBJECT]));
                else
                    OK(Execution_compute(job->execution));
                ANSWERED(job, -1);
            }
            drop(objects[order[i]]);
            objects[order[i]] = NULL;
        }
        puppet_await_release();
        drop_all();
    } while (permute(order, OBJECTS));
}

API_TEST(a_compute_in_flight_outlives_any_order_of_free) {
    int order[OBJECTS] = {0, 1, 2, 3, 4, 5};
    do {
        void *objects[OBJECTS];
        Job *job = entangled_job(objects);
        puppet_pause();
        Event *event = start(job);
        puppet_await(1);
        for (int i = 0; i < OBJECTS; i++) drop(objects[order[i]]);
        puppet_resume();
        OK(Event_wait(event));
        ANSWERED(job, -1);
        drop_all();
    } while (permute(order, OBJECTS));
}

API_TEST(a_waiting_compute_outlives_its_objects_and_its_dependency) {
    void *objects[OBJECTS];
    Job *job = entangled_job(objects);
    const Gate gate = new_gate();
    Event *event = start_after(job, gate.event);
    for (int i = 0; i < OBJECTS; i++) drop(objects[i]);
    drop(gate.event);
    open_gate(gate);
    OK(Event_wait(event));
    ANSWERED(job, -1);
}

API_TEST(a_synchronous_compute_outlives_its_execution) {
    for (mode how = SYNC; how <= BURST; how += BURST) {
        void *objects[OBJECTS];
        Job *job = entangled_job(objects);
        puppet_pause();
        Runner *runner = run_apart(job, how, NULL);
        puppet_await(1);
        for (int i = 0; i < OBJECTS; i++) drop(objects[i]);
        puppet_resume();
        EXPECT(ANEURALNETWORKS_NO_ERROR, join(runner));
        ANSWERED(job, -1);
    }
}

static void *resume_when_held(void *unused) {
    puppet_await(1);
    puppet_resume();
    return unused;
}

API_TEST(freeing_an_event_waits_for_its_compute) {
    Job *job = new_job(puppet_subtracter());
    pthread_t thread;
    puppet_pause();
    Event *event = start(job);
    assert_int_equal(pthread_create(&thread, NULL, resume_when_held, NULL), 0);
    drop(event);
    ANSWERED(job, -1);
    check_shape(job->execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(4));
    pthread_join(thread, NULL);
}

API_TEST(a_role_does_not_pass_to_a_later_compilation_at_the_same_address) {
    Model *model = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    Compilation *compilation = compile(model, NULL);
    const Memory *memory = device_memory(compilation, 0, -1);
    drop(compilation);
    FAILS(BAD_DATA,
          Execution_setInputFromMemory(new_execution(compile(model, NULL)), 0, NULL, memory, 0, 0));
}
