/* A driver's own operations, operand types and attributes. */
#include "rig.h"

static int32_t code_of(uint16_t code) {
    int32_t full = 0;
    OK(Model_getExtensionOperandType(new_model(), MOCK_EXTENSION, code, &full));
    return full;
}

static bool has_extension(const char *device, const char *name) {
    bool supported = false;
    OK(Device_getExtensionSupport(device_named(device), name, &supported));
    return supported;
}

/* RELU(SUM_POINTS(points, 2)), or without the RELU. */
static Model *points_model(const float *offset, bool relu) {
    Model *model = new_model();
    const uint32_t points = add_operand(model, &(OperandType){code_of(POINTS), LIST(2)});
    const uint32_t factor = add_constant(model, &(OperandType){code_of(FACTOR)}, &(float){2}, 4);
    const uint32_t sums = add_operand(model, FLOATS(2)),
                   out = relu ? add_operand(model, FLOATS(2)) : sums;
    OK(Model_setOperandExtensionData(model, points, "replaced", 8));
    OK(Model_setOperandExtensionData(model, points, offset, offset ? 4 : 0));
    OK(Model_addOperation(model, code_of(SUM_POINTS), LIST(points, factor), LIST(sums)));
    if (relu) OK(Model_addOperation(model, ANEURALNETWORKS_RELU, LIST(sums), LIST(out)));
    return finish_model(model, LIST(points), LIST(out));
}

static void check_sums(Execution *execution, float first, float second) {
    const float points[] = {1, 2, 3, -4, -5, -6};
    float sums[2];
    FAILS(BAD_DATA, Execution_setInput(execution, 0, NULL, points, 8));
    OK(Execution_setInput(execution, 0, NULL, points, sizeof points));
    OK(Execution_setOutput(execution, 0, NULL, sums, sizeof sums));
    OK(Execution_compute(execution));
    assert_true(sums[0] == first && sums[1] == second);
}

/* First, and before the mock loads, so that its prefixes in this process differ from its
 * own numbering. */
API_TEST(a_device_has_the_extensions_that_it_lists) {
    int32_t code;
    OK(Model_getExtensionOperationType(new_model(), "com.example.earlier", 0, &code));
    set_up_mock();
    assert_int_not_equal(code_of(POINTS), NNPORT_VENDOR_CODE(1, POINTS));
    assert_true(has_extension("mock", MOCK_EXTENSION) &&
                has_extension("mock", "com.example.unused"));
    assert_false(has_extension("mock", "com.example.earlier") ||
                 has_extension("nnport-cpu", MOCK_EXTENSION));
}

MOCK_TEST(an_extension_operation_runs_beside_the_cpu) {
    Compilation *compilation = compile(points_model(&(float){0.5f}, true), NULL);
    assert_string_equal(device_of(compilation, 0), "mock");
    BECAUSE("nnport-cpu declines: it lacks the extension");
    check_sums(new_execution(compilation), 12.5f, 0);
    check_sums(new_execution(compile(points_model(NULL, false), "mock")), 12, -30);
    FAILS(BAD_DATA,
          Compilation_finish(new_compilation(points_model(NULL, false), "nnapi-reference")));
}

MOCK_TEST(extension_operands_are_checked_against_their_declaration) {
    Model *model = new_model();
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code_of(99)}));
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code_of(FACTOR), LIST(1)}));
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code_of(POINTS), LIST(1), 0.5f}));
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code_of(POINTS), LIST(1), 0, 1}));
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code_of(POINTS), LIST(1u << 29)}));
    const uint32_t points = add_operand(model, &(OperandType){code_of(POINTS), LIST(1)});
    FAILS(BAD_DATA, Model_setOperandValue(model, points, "too short", 8));
    BECAUSE("takes 12 bytes");
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_RELU, LIST(points), LIST(points)));
}

MOCK_TEST(attributes_are_copied_and_reach_only_their_driver) {
    float bias = 100;
    Compilation *compilation = new_compilation(points_model(NULL, false), "mock");
    OK(Compilation_addExtensionAttribute(compilation, "com.example.earlier", BIAS, "other", 5));
    OK(Compilation_addExtensionAttribute(compilation, MOCK_EXTENSION, BIAS, &bias, sizeof bias));
    FAILS(BAD_DATA,
          Compilation_addExtensionAttribute(compilation, MOCK_EXTENSION, BIAS, &bias, sizeof bias));
    bias = 1000;
    OK(Compilation_finish(compilation));
    Execution *execution = new_execution(compilation);
    OK(Execution_addExtensionAttribute(execution, MOCK_EXTENSION, BIAS, &bias, sizeof bias));
    bias = 0;
    check_sums(execution, 1112, 1070);
    check_sums(new_execution(compilation), 112, 70);
}

MOCK_TEST(a_model_with_an_extension_has_nothing_to_fall_back_to) {
    script.orders[PREPARE] = ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    FAILS(UNAVAILABLE_DEVICE, Compilation_finish(new_compilation(points_model(NULL, true), NULL)));
    BECAUSE(MOCK_EXCUSE);
}

/* Last, as it cannot be undone. */
MOCK_TEST(an_extension_that_two_drivers_describe_differently_is_disabled) {
    Model *earlier = points_model(NULL, false);
    EXPECT(ANEURALNETWORKS_NO_ERROR, load_mock("twin"));
    check_sums(new_execution(compile(earlier, "twin")), 12, -30);
    script.build = RIVAL_EXTENSION;
    EXPECT(ANEURALNETWORKS_NO_ERROR, load_mock("rival"));
    assert_false(has_extension("mock", MOCK_EXTENSION) || has_extension("rival", MOCK_EXTENSION));
    assert_true(has_extension("rival", "com.example.unused"));
    FAILS(BAD_DATA, Model_addOperand(new_model(), &(OperandType){code_of(FACTOR)}));
    FAILS(BAD_DATA, Compilation_finish(new_compilation(earlier, NULL)));
}
