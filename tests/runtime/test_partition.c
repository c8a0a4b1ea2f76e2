/* Placement, the cutting of a model into steps, and what crosses between them. */
#include <sys/mman.h>

#include "runtime/spy.h"

enum { ADD = ANEURALNETWORKS_ADD, MUL = ANEURALNETWORKS_MUL };

API_TEST(each_operation_has_a_device_and_a_reason) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(2)), square = add_operand(m, FLOATS(2));
    /* Added out of running order, which the report must not follow. */
    const uint32_t y = add_binary(m, ADD, square, x, FLOATS(2));
    OK(Model_addOperation(m, MUL, LIST(x, x, add_int(m, 0)), LIST(square)));
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(y)));
    const char *device, *why;
    assert_int_equal(nnport_compilation_get_placement(c, 0, &device, &why), 0);
    assert_string_equal(device, "rest");
    assert_non_null(strstr(why, "mul declines: not its trade"));
    assert_int_equal(nnport_compilation_get_placement(c, 1, &device, &why), 0);
    assert_string_equal(device, "mul");

    FAILS(BAD_DATA, Compilation_finish(new_compilation(m, "rest")));
    BECAUSE("operation 1 (MUL): no device takes it; rest declines: not its trade");
}

API_TEST(a_tensor_crosses_between_devices_without_a_copy) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(2)),
                   y = OPERATION(m, NEG, FLOATS(2), OPERATION(m, SQRT, FLOATS(2), x));
    float in[] = {4, 9}, out[2];
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(y)));
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, -2, -3);
    assert_ptr_equal(mul.input, in);
    assert_ptr_equal(mul.output, rest.input);
    assert_ptr_equal(rest.output, out);
}

/* The spies fail if they are shown it. */
API_TEST(a_device_meets_no_type_that_it_did_not_ask_for) {
    const OperandType doubles = {NNPORT_TENSOR_FLOAT64, 1, (uint32_t[]){2}};
    Model *m = new_model();
    FAILS(BAD_DATA, Model_addOperand(m, &doubles));
    BECAUSE("only extended models have type 17, TENSOR_FLOAT64");

    m = extended_model();
    const uint32_t x = add_operand(m, FLOATS(2));
    const uint32_t wide = OPERATION(m, NEG, &doubles, OPERATION(m, CAST, &doubles, x));
    const uint32_t y = OPERATION(m, SQRT, FLOATS(2), OPERATION(m, CAST, FLOATS(2), wide));
    float in[] = {-4, -9}, out[2];
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(y)));
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 2, 3);
    assert_int_equal(mul.operations, 1);
    assert_int_equal(rest.operations, 0);
}

API_TEST(parallel_branches_share_their_parts) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(1));
    uint32_t total = x;
    for (int i = 0; i < 5; i++) {
        const uint32_t shifted = add_binary(m, ADD, x, add_float(m, (float)i), FLOATS(1));
        total =
            add_binary(m, ADD, total, add_binary(m, MUL, shifted, shifted, FLOATS(1)), FLOATS(1));
    }
    /* An output that would make a fourth step, if the last one were given to its device. */
    const uint32_t square = add_binary(m, MUL, x, x, FLOATS(1));
    float in[] = {1}, out[1], squared[1];
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(total, square)));
    assert_int_equal(rest.prepares, 2);
    assert_int_equal(mul.prepares, 1);
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out), BUFFER(squared)))));
    ASSERT_FLOATS(out, 1 + 1 + 4 + 9 + 16 + 25);
}

API_TEST(work_on_constants_stays_beside_its_reader) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(1)),
                   weight = OPERATION(m, NEG, FLOATS(1), add_float(m, 3));
    const uint32_t root = OPERATION(m, SQRT, FLOATS(1), OPERATION(m, ABS, FLOATS(1), x));
    compile_for_spies(finish_model(m, LIST(x), LIST(add_binary(m, ADD, root, weight, FLOATS(1)))));
    assert_int_equal(rest.prepares, 2);
    assert_int_equal(rest.inputs, 2); /* x and the root, but not the weight */
}

API_TEST(constants_from_memory_reach_the_driver_in_place) {
    enum { LENGTH = 64, OFFSET = 20 };
    float weights[LENGTH] = {7}, in[LENGTH] = {1}, out[LENGTH];
    const int fd = file_with(weights, sizeof weights, OFFSET);
    Memory *memory;
    OK(Memory_createFromFd(sizeof weights, PROT_READ, fd, OFFSET, &memory));
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(LENGTH)), w = add_operand(m, FLOATS(LENGTH));
    OK(Model_setOperandValueFromMemory(m, w, memory, 0, sizeof weights));
    ANeuralNetworksMemory_free(memory);
    Compilation *c =
        compile_for_spies(finish_model(m, LIST(x), LIST(add_binary(m, ADD, x, w, FLOATS(LENGTH)))));
    assert_true(rest.discardable);
    assert_int_equal(pwrite(fd, &(float){8}, sizeof(float), OFFSET), sizeof(float));
    close(fd);
    ASSERT_FLOATS(rest.large_constant, 8);
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 9);
}

API_TEST(a_hundred_thousand_parts) {
    enum { PAIRS = 50000 };
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(1)), one = add_float(m, 1), none = add_int(m, 0);
    uint32_t y = x;
    for (int i = 0; i < PAIRS; i++)
        y = OPERATION(m, ADD, FLOATS(1), OPERATION(m, MUL, FLOATS(1), y, one, none), one, none);
    float in[] = {5}, out[1];
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(y)));
    OK(Execution_compute(bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out)))));
    ASSERT_FLOATS(out, 5 + PAIRS);
    assert_int_equal(mul.executes, PAIRS);
}
