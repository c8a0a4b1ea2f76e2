/* Shapes that are known only at run time: computed, empty, dependent on data, or too large for
 * their buffers. */
#include <nnport/ops.h>

#include "runtime/spy.h"

#define ANY_FLOATS PLAIN(TENSOR_FLOAT32)

API_TEST(arithmetic_on_shapes_is_folded_and_cuts_nothing) {
    Model *m = extended_model();
    const uint32_t x = add_operand(m, FLOATS(0, 0)), negated = OPERATION(m, NEG, ANY_FLOATS, x);
    const uint32_t shape = add_operation(m, NNPORT_OP_SHAPE, TENSOR(INT32, 2), LIST(negated));
    const uint32_t swapped = OPERATION(m, REVERSE, TENSOR(INT32, 2), shape, add_ints(m, LIST(0)));
    const uint32_t y = OPERATION(m, RESHAPE, ANY_FLOATS, negated, swapped);
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(y, swapped)));
    float in[] = {1, 2, 3, 4, 5, 6}, out[6];
    int32_t sizes[2];
    Execution *e =
        bind_all(c, BUFFERS(BUFFER(in, FLOATS(2, 3))), BUFFERS(BUFFER(out), BUFFER(sizes)));
    OK(Execution_compute(e));
    check_shape(e, 0, 0, LIST(3, 2));
    assert_memory_equal(sizes, ((int32_t[]){3, 2}), sizeof sizes);
    assert_int_equal(rest.prepares, 1);
    assert_int_equal(rest.operations, 2);
    const char *device, *why;
    assert_int_equal(nnport_compilation_get_placement(c, 2, &device, &why), 0);
    assert_string_equal(device, "runtime");
}

API_TEST(a_parameter_that_depends_on_data_cuts_the_model) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(4)), wanted = add_operand(m, FLOATS(1));
    const uint32_t size = OPERATION(m, CAST, TENSOR(INT32, 1), wanted);
    const uint32_t y = OPERATION(m, SLICE, ANY_FLOATS, x, add_ints(m, LIST(1)), size);
    Compilation *c = compile_for_spies(finish_model(m, LIST(x, wanted), LIST(y)));
    float in[] = {1, 2, 3, 4}, count[1], out[4];
    Execution *e = bind_all(c, BUFFERS(BUFFER(in), BUFFER(count)), BUFFERS(BUFFER(out)));
    OK(Execution_setReusable(e, true));
    for (uint32_t n = 3; n > 0; n--) {
        count[0] = (float)n;
        OK(Execution_compute(e));
        check_shape(e, 0, 0, LIST(n));
        assert_memory_equal(out, in + 1, n * sizeof(float));
    }
    assert_int_equal(rest.prepares, 1 + 3);
    count[0] = 4;
    FAILS(OP_FAILED, Execution_compute(e));
    BECAUSE("SLICE");
}

/* The different values of x, then their roots, then a 9. */
static Compilation *roots_of_unique(const OperandType *unique_type) {
    Model *m = extended_model();
    const uint32_t x = add_operand(m, FLOATS(4)), unique = add_operand(m, unique_type);
    OK(Model_addOperation(m, NNPORT_OP_UNIQUE, LIST(x),
                          LIST(unique, add_operand(m, TENSOR(INT32, 4)))));
    const uint32_t roots = OPERATION(m, SQRT, FLOATS(0), unique);
    const uint32_t y =
        OPERATION(m, CONCATENATION, FLOATS(0), roots, add_float(m, 9), add_int(m, 0));
    return compile_for_spies(finish_model(m, LIST(x), LIST(unique, y)));
}

API_TEST(a_shape_that_depends_on_data_needs_room_only_for_the_truth) {
    float in[] = {4, 16, 4, 16}, unique[2], out[3];
    Execution *e = bind_all(roots_of_unique(FLOATS(0)), BUFFERS(BUFFER(in)),
                            BUFFERS(BUFFER(unique), BUFFER(out)));
    OK(Execution_setReusable(e, true));
    OK(Execution_compute(e));
    ASSERT_FLOATS(unique, 4, 16);
    ASSERT_FLOATS(out, 2, 4, 9);

    in[0] = 1;
    FAILS(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(e));
    check_shape(e, 0, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(3));
    check_shape(e, 1, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(4));

    in[0] = in[2] = 16;
    OK(Execution_compute(e));
    check_shape(e, 1, 0, LIST(2));
    ASSERT_FLOATS(out, 4, 9);
}

API_TEST(a_shape_that_depends_on_data_must_match_its_declaration) {
    float in[] = {1, 2, 3, 3}, unique[2], out[8];
    Compilation *c = roots_of_unique(FLOATS(2));
    FAILS(OP_FAILED, Execution_compute(
                         bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(unique), BUFFER(out)))));
    BECAUSE("has the shape [3], but is declared as [2]");
}

API_TEST(shapes_that_need_no_data_are_reported_without_computing) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(1));
    const uint32_t gigabyte = OPERATION(m, TILE, FLOATS(0), x, add_ints(m, LIST(1 << 28)));
    Compilation *c = compile_for_spies(
        finish_model(m, LIST(x), LIST(gigabyte, OPERATION(m, SQRT, FLOATS(0), gigabyte))));
    float in[] = {1}, out[2][1];
    Execution *e = bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(out[0]), BUFFER(out[1])));
    FAILS(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(e));
    for (int i = 0; i < 2; i++)
        check_shape(e, i, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(1 << 28));
    assert_int_equal(mul.executes + rest.executes, 0);
}

API_TEST(empty_results_reach_no_driver) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(2));
    const uint32_t none =
        OPERATION(m, SLICE, FLOATS(0), x, add_ints(m, LIST(0)), add_ints(m, LIST(0)));
    const uint32_t square = add_binary(m, ANEURALNETWORKS_MUL, none, none, FLOATS(0));
    const uint32_t y = OPERATION(m, CONCATENATION, FLOATS(0), square, x, add_int(m, 0));
    Compilation *c = compile_for_spies(finish_model(m, LIST(x), LIST(square, y)));
    float in[] = {1, 2}, out[2];
    char byte[] = {42};
    Execution *e = bind_all(c, BUFFERS(BUFFER(in)), BUFFERS(BUFFER(byte), BUFFER(out)));
    OK(Execution_compute(e));
    check_shape(e, 0, 0, LIST(0));
    assert_int_equal(byte[0], 42);
    ASSERT_FLOATS(out, 1, 2);
    assert_int_equal(mul.prepares, 0);
    assert_int_equal(rest.operations, 1);
}

API_TEST(misaligned_buffers_are_aligned_for_the_driver) {
    Model *m = new_model();
    const uint32_t x = add_operand(m, FLOATS(2)), root = OPERATION(m, SQRT, FLOATS(2), x);
    Compilation *c =
        compile_for_spies(finish_model(m, LIST(x), LIST(root, OPERATION(m, NEG, FLOATS(2), root))));
    char *bytes = scratch(32);
    Execution *e = bind_all(c, BUFFERS({bytes + 1, 8}), BUFFERS({bytes + 10, 8}, {bytes + 19, 8}));
    OK(Execution_setReusable(e, true));
    for (int i = 1; i < 3; i++) {
        memcpy(bytes + 1, (float[]){(float)(i * i), 9}, 8);
        OK(Execution_compute(e));
        ASSERT_FLOATS(bytes + 10, (float)i, 3);
        ASSERT_FLOATS(bytes + 19, (float)-i, -3);
    }
}
