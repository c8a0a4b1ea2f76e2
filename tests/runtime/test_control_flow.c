/* IF and WHILE: where their models run, and how often they are prepared. */
#include "runtime/spy.h"

#define CONDITION TENSOR(BOOL8, 1)

static uint32_t add_model(Model *m, const Model *other) {
    const uint32_t operand = add_operand(m, PLAIN(MODEL));
    OK(Model_setOperandValueFromModel(m, operand, other));
    return operand;
}

/* Makes (x, i, n) into (x', i + 1), where `next` adds the operations that give x'. */
static Model *loop_body(const OperandType *type,
                        uint32_t (*next)(Model *m, uint32_t x, uint32_t i, uint32_t n)) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, type), i = add_operand(m, FLOATS(1)),
                   n = add_operand(m, FLOATS(1));
    const uint32_t y = next(m, x, i, n);
    return finish_model(m, LIST(x, i, n),
                        LIST(y, add_binary(m, ANEURALNETWORKS_ADD, i, add_float(m, 1), FLOATS(1))));
}

/* Adds `for (i = 0; i < n; i++) x = body(x, i, n)`, and returns the last x. */
static uint32_t add_loop(Model *m, const OperandType *type, const Model *body, uint32_t x,
                         uint32_t n) {
    Model *test = new_model();
    const uint32_t inputs[] = {add_operand(test, type), add_operand(test, FLOATS(1)),
                               add_operand(test, FLOATS(1))};
    finish_model(test, COUNT(inputs), inputs,
                 LIST(OPERATION(test, LESS, CONDITION, inputs[1], inputs[2])));
    const uint32_t models[] = {add_model(m, test), add_model(m, body)};
    return OPERATION(m, WHILE, type, models[0], models[1], x, add_float(m, 0), n);
}

static Model *model_of_loop(const OperandType *type, const Model *body) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(1)), n = add_operand(m, FLOATS(1));
    return finish_model(m, LIST(x, n), LIST(add_loop(m, type, body, x, n)));
}

static uint32_t doubled(Model *m, uint32_t x, uint32_t i, uint32_t n) {
    (void)i, (void)n;
    return add_binary(m, ANEURALNETWORKS_MUL, x, add_float(m, 2), FLOATS(1));
}

static uint32_t appended(Model *m, uint32_t x, uint32_t i, uint32_t n) {
    (void)n;
    return OPERATION(m, CONCATENATION, FLOATS(0), x, i, add_int(m, 0));
}

static uint32_t doubled_i_times(Model *m, uint32_t x, uint32_t i, uint32_t n) {
    (void)n;
    return add_loop(m, FLOATS(1), loop_body(FLOATS(1), doubled), x, i);
}

API_TEST(a_body_is_partitioned_and_prepared_once) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(1), doubled)));
    assert_int_equal(mul.prepares + rest.prepares, 3);
    float x[] = {3}, n[1], out[1];
    for (int count = 0; count < 4; count++) {
        n[0] = (float)count;
        OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)))));
        ASSERT_FLOATS(out, (float)(3 << count));
        ASSERT_FLOATS(x, 3);
    }
    assert_int_equal(mul.prepares + rest.prepares, 3);
    assert_int_equal(mul.executes, 0 + 1 + 2 + 3);
}

/* x + table[i], where i is the start of a slice. */
static uint32_t plus_entry(Model *m, uint32_t x, uint32_t i, uint32_t n) {
    (void)n;
    static const float entries[] = {1, 10, 100, 1000};
    const uint32_t table = add_constant(m, FLOATS(COUNT(entries)), entries, sizeof entries);
    const uint32_t start = OPERATION(m, CAST, TENSOR(INT32, 1), i);
    const uint32_t entry = OPERATION(m, SLICE, FLOATS(1), table, start, add_ints(m, LIST(1)));
    return add_binary(m, ANEURALNETWORKS_ADD, x, entry, FLOATS(1));
}

API_TEST(a_parameter_that_changes_in_a_loop_replans_only_its_operation) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(1), plus_entry)));
    const unsigned ahead = rest.operations;
    float x[] = {0}, n[] = {4}, out[1];
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 1111);
    assert_int_equal(rest.operations - ahead, 4);
}

API_TEST(a_carried_value_may_grow) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(0), loop_body(FLOATS(0), appended)));
    float x[] = {7}, n[] = {40}, out[41];
    Execution *e = bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)));
    OK(Execution_setReusable(e, true));
    OK(Execution_compute(e));
    ASSERT_FLOATS(out, 7, 0, 1, 2);
    ASSERT_FLOATS(out + 40, 39);
    n[0] = 50;
    FAILS(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(e));
    check_shape(e, 0, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(51));
    n[0] = 0;
    OK(Execution_compute(e));
    check_shape(e, 0, 0, LIST(1));
}

API_TEST(a_result_that_outgrows_its_declared_shape_fails) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(0), appended)));
    float x[] = {7}, n[] = {1}, out[1];
    FAILS(OP_FAILED,
          Execution_compute(bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)))));
    BECAUSE("(WHILE): input 0 of a referenced model gets the shape [2], but is declared as [1]");
}

API_TEST(a_loop_cannot_leave_out_a_result) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(1), doubled)));
    float x[] = {7}, n[] = {1};
    FAILS(OP_FAILED,
          Execution_compute(bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS({NULL, 0}))));
    BECAUSE("(WHILE): result 0 is omitted");
}

API_TEST(loops_nest) {
    Compilation *c =
        compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(1), doubled_i_times)));
    float x[] = {1}, n[] = {5}, out[1];
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 1 << (0 + 1 + 2 + 3 + 4));
}

API_TEST(an_endless_loop_times_out_and_the_execution_recovers) {
    Compilation *c = compile_for_spies(model_of_loop(FLOATS(1), loop_body(FLOATS(1), doubled)));
    float x[] = {1}, n[] = {1e30f}, out[1];
    Execution *e = bind_all(c, BUFFERS(BUFFER(x), BUFFER(n)), BUFFERS(BUFFER(out)));
    OK(Execution_setReusable(e, true));
    OK(Execution_setLoopTimeout(e, MILLISECOND));
    FAILS(MISSED_DEADLINE_TRANSIENT, Execution_compute(e));
    BECAUSE("timeout of 0.001 s");
    n[0] = 0;
    OK(Execution_compute(e));
}

API_TEST(control_flow_is_supported_if_all_inside_it_is) {
    Model *m = model_of_loop(FLOATS(1), loop_body(FLOATS(1), doubled));
    compile_for_spies(m);
    const Device *const spies[] = {device_named("rest"), device_named("mul")};
    for (uint32_t count = 1; count <= 2; count++) {
        bool supported = count == 1;
        OK(Model_getSupportedOperationsForDevices(m, spies, count, &supported));
        assert_int_equal(supported, count == 2);
    }
    FAILS(BAD_DATA, Compilation_finish(new_compilation(m, "rest")));
    BECAUSE("in a referenced model, operation 0 (MUL)");
}

/* Each level refers to the one below twice, so that treating references one by one
 * would never end. */
API_TEST(models_nest_to_a_limit_and_are_compiled_once_each) {
    enum { MAX_NESTING = 64 };
    Model *inner = new_model();
    const uint32_t flag = add_operand(inner, CONDITION), x = add_operand(inner, FLOATS(1));
    finish_model(inner, LIST(flag, x), LIST(OPERATION(inner, SQRT, FLOATS(1), x)));
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        Model *outer = new_model();
        add_operand(outer, CONDITION);
        add_operand(outer, FLOATS(1));
        const uint32_t branch = add_model(outer, inner);
        inner = finish_model(outer, LIST(flag, x),
                             LIST(OPERATION(outer, IF, FLOATS(1), flag, branch, branch, flag, x)));
    }
    uint8_t condition[] = {2};
    float in[] = {49}, out[1];
    OK(Execution_compute(bind_all(compile_for_spies(inner), BUFFERS(BUFFER(condition), BUFFER(in)),
                                  BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 7);
    assert_int_equal(mul.prepares, 1);

    Model *deeper = new_model();
    FAILS(BAD_DATA,
          Model_setOperandValueFromModel(deeper, add_operand(deeper, PLAIN(MODEL)), inner));
}
