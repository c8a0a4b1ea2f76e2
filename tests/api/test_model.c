/* A model's graph, and which stage finds which fault. */
#include "support/fixtures.h"

static Model *unfinished_adder(void) { return unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4)); }

static void check_frozen(Model *model) {
    const float value = 0;
    const ANeuralNetworksSymmPerChannelQuantParams channels = {9, 1, &value};
    FAILS(BAD_STATE, Model_addOperand(model, &(OperandType){-1}));
    FAILS(BAD_STATE, Model_setOperandValue(model, -1, &value, 3));
    FAILS(BAD_STATE, Model_setOperandValueFromMemory(model, -1, memory_with(&value, 4), 9, 3));
    FAILS(BAD_STATE,
          Model_setOperandValueFromModel(model, -1, binary_model(ANEURALNETWORKS_ADD, FLOATS(4))));
    FAILS(BAD_STATE, Model_setOperandSymmPerChannelQuantParams(model, -1, &channels));
    FAILS(BAD_STATE, Model_setOperandExtensionData(model, -1, &value, 4));
    FAILS(BAD_STATE, Model_addOperation(model, -1, LIST(99), LIST(99)));
    FAILS(BAD_STATE, Model_identifyInputsAndOutputs(model, LIST(99), LIST(99)));
    FAILS(BAD_STATE, Model_relaxComputationFloat32toFloat16(model, true));
    FAILS(BAD_STATE, Model_finish(model));
}

/* Checks that `finish` refuses the model, with these inputs and operand 3 as its
 * output, for good. */
static void check_invalid(Model *model, uint32_t input_count, const uint32_t *inputs) {
    Compilation *made;
    OK(Model_identifyInputsAndOutputs(model, input_count, inputs, LIST(3)));
    FAILS(BAD_DATA, Model_finish(model));
    check_frozen(model);
    MAKES_NOTHING(BAD_STATE, made, Compilation_create(model, &made));
}

API_TEST(a_finished_model_is_frozen) { check_frozen(binary_model(ANEURALNETWORKS_ADD, FLOATS(4))); }

API_TEST(a_refused_operation_leaves_the_model_usable) {
    Model *model = unfinished_adder();
    const uint32_t some[] = {0};
    FAILS(BAD_DATA, Model_addOperation(model, -1, LIST(0), LIST(3)));
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_REVERSE + 1, LIST(0), LIST(3)));
    FAILS(BAD_DATA, Model_addOperation(model, 0x7fff0000, LIST(0), LIST(3)));
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_ABS, 0, some, LIST(3)));
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_ABS, LIST(0), 0, some));
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(0, 1), LIST(3)));
    FAILS(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(0, 1, 1), LIST(3)));
    BECAUSE("ADD");
    BECAUSE("INT32");
    BECAUSE("TENSOR_FLOAT32");
    Job *job = new_job(compile(finish_model(model, LIST(0, 1), LIST(3)), NULL));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

API_TEST(a_refused_list_of_inputs_and_outputs_changes_nothing) {
    Model *model = unfinished_adder();
    const uint32_t some[] = {0}, omitted = add_constant(model, FLOATS(4), NULL, 0);
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, 0, some, LIST(3)));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1), 0, some));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1, 0), LIST(3)));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1), LIST(3, 3)));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1), LIST(3, 1)));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1, 2), LIST(3)));
    FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1, omitted), LIST(3)));
    finish_model(model, LIST(0, 1), LIST(3));
}

API_TEST(a_model_needs_an_operation) {
    Model *model = new_model();
    FAILS(BAD_DATA, Model_finish(model));
    check_frozen(model);
}

API_TEST(a_cycle_is_invalid) {
    Model *model = unfinished_adder();
    OK(Model_addOperation(model, ANEURALNETWORKS_ABS, LIST(3), LIST(1)));
    check_invalid(model, LIST(0));
}

API_TEST(each_operand_needs_exactly_one_source) {
    check_invalid(unfinished_adder(), LIST(0));

    Model *unused = unfinished_adder();
    add_operand(unused, FLOATS(4));
    check_invalid(unused, LIST(0, 1));

    Model *written_twice = unfinished_adder();
    OK(Model_addOperation(written_twice, ANEURALNETWORKS_ABS, LIST(0), LIST(3)));
    check_invalid(written_twice, LIST(0, 1));

    Model *written_input = unfinished_adder();
    OK(Model_addOperation(written_input, ANEURALNETWORKS_ABS, LIST(0), LIST(1)));
    check_invalid(written_input, LIST(0, 1));

    Model *written_constant = unfinished_adder();
    OK(Model_setOperandValue(written_constant, 1, (const float[4]){0}, 16));
    OK(Model_addOperation(written_constant, ANEURALNETWORKS_ABS, LIST(0), LIST(1)));
    check_invalid(written_constant, LIST(0));
}

API_TEST(an_input_may_not_be_given_a_value_later) {
    Model *model = unfinished_adder();
    OK(Model_identifyInputsAndOutputs(model, LIST(0, 1), LIST(3)));
    OK(Model_setOperandValue(model, 1, (const float[4]){0}, 16));
    FAILS(BAD_DATA, Model_finish(model));
}

API_TEST(operations_may_come_in_any_order) {
    Model *model = new_model();
    for (int i = 0; i < 5; i++) add_operand(model, FLOATS(4));
    const uint32_t none = add_int(model, ANEURALNETWORKS_FUSED_NONE);
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(3, 1, none), LIST(4)));
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(0, 1, none), LIST(2)));
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(2, 1, none), LIST(3)));
    Job *job = new_job(compile(finish_model(model, LIST(0, 1), LIST(4)), NULL));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 3);
}

API_TEST(unused_constants_inputs_and_results_are_legal) {
    Model *model = unfinished_adder();
    add_int(model, 7);
    add_binary(model, ANEURALNETWORKS_MUL, 0, 1, FLOATS(4));
    const uint32_t spare = add_operand(model, FLOATS(4));
    Job *job = new_job(compile(finish_model(model, LIST(0, 1, spare), LIST(3)), NULL));
    OK(Execution_setInput(job->execution, 2, NULL, job->a, sizeof job->a));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

API_TEST(a_bad_parameter_value_fails_only_the_compute) {
    Model *model = unfinished_adder();
    OK(Model_setOperandValue(model, 2, &(int32_t){999}, 4));
    finish_model(model, LIST(0, 1), LIST(3));
    const char *devices[] = {NULL, "nnapi-reference"};
    for (size_t i = 0; i < COUNT(devices); i++)
        for (mode how = 0; how < MODE_COUNT; how++) {
            EXPECT(ANEURALNETWORKS_OP_FAILED, compute(new_job(compile(model, devices[i])), how));
            BECAUSE("999");
        }
}

API_TEST(shapes_that_disagree_fail_only_the_compute) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), b = add_operand(model, FLOATS(2, 2));
    const uint32_t out = add_binary(model, ANEURALNETWORKS_ADD, a, b, FLOATS(4));
    FAILS(OP_FAILED,
          Execution_compute(
              new_job(compile(finish_model(model, LIST(a, b), LIST(out)), NULL))->execution));
    BECAUSE("ADD");
}

API_TEST(a_parameter_may_be_an_input) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), b = add_operand(model, FLOATS(4));
    const uint32_t parameter = add_operand(model, PLAIN(INT32)),
                   out = add_operand(model, FLOATS(4));
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(a, b, parameter), LIST(out)));
    Job *job = reusable_job(compile(finish_model(model, LIST(a, b, parameter), LIST(out)), NULL));
    int32_t activation = ANEURALNETWORKS_FUSED_RELU6;
    OK(Execution_setInput(job->execution, 2, NULL, &activation, sizeof activation));
    OK(Execution_compute(job->execution));
    assert_true(job->out[0] == 6);
    activation = 999;
    FAILS(OP_FAILED, Execution_compute(job->execution));
    activation = ANEURALNETWORKS_FUSED_NONE;
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

API_TEST(relaxation_reaches_the_driver) {
    for (int allow = 0; allow < 2; allow++) {
        Model *model = unfinished_model(ANEURALNETWORKS_SUB, FLOATS(4));
        OK(Model_relaxComputationFloat32toFloat16(model, allow));
        compile(finish_model(model, LIST(0, 1), LIST(3)), "puppet");
        assert_int_equal(puppet.graph_flags & NNPORT_GRAPH_RELAXED,
                         allow ? NNPORT_GRAPH_RELAXED : 0);
    }
}
