/* When drivers are asked to prepare, and how many of their plans are kept. */
#include "runtime/spy.h"

enum { PLANS_KEPT = 16, MAX_BATCH = 64 };

static Compilation *negation_of_any_length(void) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(0));
    return compile_for_spies(finish_model(m, LIST(x), LIST(OPERATION(m, NEG, FLOATS(0), x))));
}

static void negate(Compilation *c, uint32_t length) {
    float in[MAX_BATCH] = {0}, out[MAX_BATCH];
    in[length - 1] = (float)length;
    Execution *e =
        bind_all(c, BUFFERS({in, length * sizeof(float), FLOATS(length)}), BUFFERS(BUFFER(out)));
    OK(Execution_compute(e));
    check_shape(e, 0, 0, LIST(length));
    ASSERT_FLOATS(out + length - 1, -(float)length);
    drop(e);
}

API_TEST(a_static_model_is_prepared_once_when_it_is_compiled) {
    Compilation *c = compile_for_spies(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)));
    assert_int_equal(rest.prepares, 1);
    for (mode how = 0; how < MODE_COUNT; how++) assert_int_equal(compute(new_job(c), how), 0);
    assert_int_equal(rest.prepares, 1);
    assert_int_equal(rest.executes, MODE_COUNT);
}

API_TEST(each_shape_is_prepared_once_with_an_earlier_plan) {
    Compilation *c = negation_of_any_length();
    assert_int_equal(rest.prepares, 0);
    for (uint32_t i = 0; i < 12; i++) negate(c, 1 + i % 3);
    assert_int_equal(rest.prepares, 3);
    assert_int_equal(rest.with_earlier, 2);
}

API_TEST(the_plan_that_was_used_longest_ago_goes) {
    Compilation *c = negation_of_any_length();
    for (uint32_t length = 2; length <= MAX_BATCH; length++) {
        negate(c, 1);
        negate(c, length);
    }
    assert_int_equal(rest.prepares, MAX_BATCH);
    assert_int_equal(rest.alive, PLANS_KEPT);
    negate(c, 2);
    assert_int_equal(rest.prepares, MAX_BATCH + 1);
    drop(c);
    assert_int_equal(rest.alive, 0);
}

API_TEST(plans_follow_the_values_of_parameters_and_not_of_data) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(2)), activation = add_operand(m, PLAIN(INT32));
    const uint32_t y = OPERATION(m, ADD, FLOATS(2), x, x, activation);
    float in[] = {-1, 0}, out[2];
    int32_t code[1];
    Compilation *c = compile_for_spies(finish_model(m, LIST(x, activation), LIST(y)));
    Execution *e = bind_all(c, BUFFERS(BUFFER(in), BUFFER(code)), BUFFERS(BUFFER(out)));
    OK(Execution_setReusable(e, true));
    for (int i = 0; i < 6; i++) {
        in[1] = (float)i;
        code[0] = 999;
        FAILS(OP_FAILED, Execution_compute(e));
        code[0] = i % 2 ? ANEURALNETWORKS_FUSED_RELU : ANEURALNETWORKS_FUSED_NONE;
        OK(Execution_compute(e));
        ASSERT_FLOATS(out, i % 2 ? 0 : -2, 2 * in[1]);
    }
    assert_int_equal(rest.prepares, 2);
}

static void *negate_many(void *c) {
    static atomic_uint next;
    for (int i = 0; i < 300; i++) negate(c, 1 + next++ * 7 % (2 * PLANS_KEPT));
    drop_all();
    return NULL;
}

API_TEST(threads_evict_each_others_plans_safely) {
    Compilation *c = negation_of_any_length();
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, negate_many, c), 0);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    assert_in_range(rest.alive, PLANS_KEPT, PLANS_KEPT + COUNT(threads));
    drop(c);
    assert_int_equal(rest.alive, 0);
}
