/* A client that opens the library by name, as frameworks do, may close it again with objects alive
 * and work waiting. */
#include <android/NeuralNetworks.h>

#include <dlfcn.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "support/check.h"

#define CALL(name, ...) \
    assert_int_equal(   \
        ((__typeof__(ANeuralNetworks##name) *)find("ANeuralNetworks" #name))(__VA_ARGS__), 0)

static void *library;

/* Static, because they are never freed. */
static ANeuralNetworksModel *model;
static ANeuralNetworksCompilation *compilation;
static ANeuralNetworksExecution *execution;
static ANeuralNetworksEvent *gate, *done;

static void *find(const char *name) {
    void *function = dlsym(library, name);
    assert_non_null(function);
    return function;
}

static void set_up_negation(const float *in, float *out) {
    const uint32_t zero = 0, one = 1;
    const ANeuralNetworksOperandType type = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, &one};
    CALL(Model_create, &model);
    CALL(Model_addOperand, model, &type);
    CALL(Model_addOperand, model, &type);
    CALL(Model_addOperation, model, ANEURALNETWORKS_NEG, 1, &zero, 1, &one);
    CALL(Model_identifyInputsAndOutputs, model, 1, &zero, 1, &one);
    CALL(Model_finish, model);
    CALL(Compilation_create, model, &compilation);
    CALL(Compilation_finish, compilation);
    CALL(Execution_create, compilation, &execution);
    CALL(Execution_setReusable, execution, true);
    CALL(Execution_setInput, execution, 0, NULL, in, sizeof *in);
    CALL(Execution_setOutput, execution, 0, NULL, out, sizeof *out);
}

TEST(work_goes_on_after_dlclose) {
    const int counter = eventfd(0, 0);
    struct pollfd fence = {-1, POLLIN};
    float in = 3, out = 0;
    library = dlopen(LIBRARY_PATH, RTLD_NOW);
    assert_non_null(library);
    set_up_negation(&in, &out);
    CALL(Event_createFromSyncFenceFd, counter, &gate);
    CALL(Execution_startComputeWithDependencies, execution, (const ANeuralNetworksEvent *[]){gate},
         1, 0, &done);
    CALL(Event_getSyncFenceFd, done, &fence.fd);
    assert_int_equal(dlclose(library), 0);

    assert_int_equal(eventfd_write(counter, 1), 0);
    assert_int_equal(poll(&fence, 1, -1), 1);
    assert_true(out == -3);

    library = dlopen(LIBRARY_PATH, RTLD_NOW);
    in = 4;
    CALL(Execution_compute, execution);
    assert_true(out == -4);
    assert_int_equal(dlclose(library), 0);
    close(fence.fd);
    close(counter);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(work_goes_on_after_dlclose)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
