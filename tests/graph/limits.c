/* Through the public API, with 1 GiB of address space: a model may reach each limit, and the call
 * that would pass it fails and names it. The numbers are those that
 * docs/reliability.md promises. */
#include <nnport/nnport.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "support/check.h"

#define COUNT(...) (sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))
#define LIST(...) COUNT(__VA_ARGS__), ((uint32_t[]){__VA_ARGS__})
#define TYPE(code, ...) (&(ANeuralNetworksOperandType){ANEURALNETWORKS_##code, __VA_ARGS__})
#define OK(call) assert_int_equal(ANeuralNetworks##call, 0)
#define REFUSED(call, limit)                                               \
    do {                                                                   \
        assert_int_equal(ANeuralNetworks##call, ANEURALNETWORKS_BAD_DATA); \
        assert_non_null(strstr(nnport_last_error(), limit));               \
    } while (0)

static ANeuralNetworksModel *with_vectors(uint32_t count) {
    ANeuralNetworksModel *model;
    OK(Model_create(&model));
    while (count--) OK(Model_addOperand(model, TYPE(TENSOR_FLOAT32, LIST(1))));
    return model;
}

TEST(rank_and_size) {
    ANeuralNetworksModel *model = with_vectors(0);
    uint32_t ones[17];
    for (int i = 0; i < 17; i++) ones[i] = 1;
    OK(Model_addOperand(model, TYPE(TENSOR_FLOAT32, 16, ones)));
    REFUSED(Model_addOperand(model, TYPE(TENSOR_FLOAT32, 17, ones)), "16");
    OK(Model_addOperand(model, TYPE(TENSOR_BOOL8, LIST(65535, 65537))));
    REFUSED(Model_addOperand(model, TYPE(TENSOR_BOOL8, LIST(65536, 65536))), "4294967295");
    REFUSED(Model_addOperand(model, TYPE(TENSOR_FLOAT32, LIST(1u << 31, 1u << 31, 1u << 31))),
            "4294967295");
    ANeuralNetworksModel_free(model);
}

TEST(operands) {
    ANeuralNetworksModel *model = with_vectors(4194304);
    REFUSED(Model_addOperand(model, TYPE(INT32, 0)), "4194304");
    ANeuralNetworksModel_free(model);
}

TEST(operations) {
    ANeuralNetworksModel *model = with_vectors(2);
    for (int i = 0; i < 1048576; i++)
        OK(Model_addOperation(model, ANEURALNETWORKS_ABS, LIST(0), LIST(1)));
    REFUSED(Model_addOperation(model, ANEURALNETWORKS_ABS, LIST(0), LIST(1)), "1048576");
    ANeuralNetworksModel_free(model);
}

TEST(lists_of_operands) {
    enum { LONGEST = 1048576 };
    ANeuralNetworksModel *model = with_vectors(2);
    uint32_t *list = calloc(LONGEST + 1, sizeof *list);
    OK(Model_addOperand(model, TYPE(INT32, 0)));
    list[LONGEST - 1] = 2;
    OK(Model_addOperation(model, ANEURALNETWORKS_CONCATENATION, LONGEST, list, LIST(1)));
    REFUSED(Model_addOperation(model, ANEURALNETWORKS_CONCATENATION, LONGEST + 1, list, LIST(1)),
            "1048576");
    REFUSED(Model_addOperation(model, ANEURALNETWORKS_SPLIT, LIST(0, 2, 2), LONGEST + 1, list),
            "1048576");
    REFUSED(Model_identifyInputsAndOutputs(model, LONGEST + 1, list, LIST(1)), "1048576");
    ANeuralNetworksModel_free(model);
    free(list);
}

/* Takes over `inner`. Both branches are that model, so there are 2^depth paths, and compiling must
 * not walk each. */
static ANeuralNetworksModel *nest(ANeuralNetworksModel *inner) {
    ANeuralNetworksModel *model = with_vectors(2);
    OK(Model_addOperand(model, TYPE(TENSOR_BOOL8, LIST(1))));
    OK(Model_setOperandValue(model, 2, "\1", 1));
    OK(Model_addOperand(model, TYPE(MODEL, 0)));
    OK(Model_setOperandValueFromModel(model, 3, inner));
    OK(Model_addOperation(model, ANEURALNETWORKS_IF, LIST(2, 3, 3, 0), LIST(1)));
    OK(Model_identifyInputsAndOutputs(model, LIST(0), LIST(1)));
    OK(Model_finish(model));
    ANeuralNetworksModel_free(inner);
    return model;
}

/* Compiles, runs and frees a model. Returns NULL unless it negates its input. */
static void *negates(void *model) {
    ANeuralNetworksCompilation *compilation = NULL;
    ANeuralNetworksExecution *execution = NULL;
    float x = 3, y = 0;
    const bool failed = ANeuralNetworksCompilation_create(model, &compilation) ||
                        ANeuralNetworksCompilation_finish(compilation) ||
                        ANeuralNetworksExecution_create(compilation, &execution) ||
                        ANeuralNetworksExecution_setInput(execution, 0, NULL, &x, sizeof x) ||
                        ANeuralNetworksExecution_setOutput(execution, 0, NULL, &y, sizeof y) ||
                        ANeuralNetworksExecution_compute(execution);
    ANeuralNetworksModel_free(model);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksExecution_free(execution);
    return failed || y != -x ? NULL : "negates";
}

TEST(nesting_and_the_deepest_fits_a_small_stack) {
    ANeuralNetworksModel *model = with_vectors(2), *deeper = with_vectors(0);
    OK(Model_addOperation(model, ANEURALNETWORKS_NEG, LIST(0), LIST(1)));
    OK(Model_identifyInputsAndOutputs(model, LIST(0), LIST(1)));
    OK(Model_finish(model));
    for (int depth = 0; depth < 64; depth++) model = nest(model);
    OK(Model_addOperand(deeper, TYPE(MODEL, 0)));
    REFUSED(Model_setOperandValueFromModel(deeper, 0, model), "64");
    ANeuralNetworksModel_free(deeper);

    pthread_attr_t small_stack;
    pthread_t thread;
    void *result;
    pthread_attr_init(&small_stack);
    assert_int_equal(pthread_attr_setstacksize(&small_stack, 128 << 10), 0);
    assert_int_equal(pthread_create(&thread, &small_stack, negates, model), 0);
    pthread_join(thread, &result);
    assert_non_null(result);
}

int main(void) {
    if (setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30})) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rank_and_size),
        cmocka_unit_test(operands),
        cmocka_unit_test(operations),
        cmocka_unit_test(lists_of_operands),
        cmocka_unit_test(nesting_and_the_deepest_fits_a_small_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
