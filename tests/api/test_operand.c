/* Operands: their types and their values. */
#include <math.h>

#include "support/fixtures.h"

API_TEST(operand_types_are_checked) {
    const OperandType *bad[] = {
        &(OperandType){-1},
        &(OperandType){ANEURALNETWORKS_MODEL + 1},
        &(OperandType){9999},
        &(OperandType){ANEURALNETWORKS_INT32, LIST(1)},
        &(OperandType){ANEURALNETWORKS_TENSOR_FLOAT32, 1, NULL},
        &(OperandType){ANEURALNETWORKS_TENSOR_FLOAT32, 0, (const uint32_t[]){1}},
        QUANTISED(TENSOR_FLOAT32, 1, 0, 4),
        QUANTISED(TENSOR_FLOAT32, 0, 1, 4),
        QUANTISED(TENSOR_QUANT8_SYMM_PER_CHANNEL, 1, 0, 4),
        QUANTISED(TENSOR_QUANT8_SYMM_PER_CHANNEL, 0, 1, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM, 0, 0, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM, -1, 0, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM, NAN, 0, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM, 1, -1, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM, 1, 256, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM_SIGNED, 1, -129, 4),
        QUANTISED(TENSOR_QUANT8_ASYMM_SIGNED, 1, 128, 4),
        QUANTISED(TENSOR_QUANT16_ASYMM, 1, -1, 4),
        QUANTISED(TENSOR_QUANT16_ASYMM, 1, 65536, 4),
        QUANTISED(TENSOR_QUANT8_SYMM, 1, 1, 4),
        QUANTISED(TENSOR_QUANT16_SYMM, 1, 1, 4),
    };
    Model *model = new_model();
    for (size_t i = 0; i < COUNT(bad); i++) FAILS(BAD_DATA, Model_addOperand(model, bad[i]));
    assert_int_equal(add_int(model, 0), 0); /* refusals use up no index */
    add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM, 1, 255, 4));
    add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM_SIGNED, 1, -128, 4));
    add_operand(model, QUANTISED(TENSOR_QUANT16_ASYMM, 1, 65535, 4));
}

API_TEST(sizes_are_32_bit) {
    Model *model = new_model();
    add_operand(model, TENSOR(BOOL8, UINT32_MAX - 1));
    add_operand(model, TENSOR(BOOL8, 65535, 65537));
    FAILS(BAD_DATA, Model_addOperand(model, FLOATS(1u << 30)));
    FAILS(BAD_DATA, Model_addOperand(model, TENSOR(BOOL8, 65536, 65536)));
    FAILS(BAD_DATA, Model_addOperand(model, FLOATS(65536, 65536, 65536, 65536)));
    FAILS(BAD_DATA, Model_addOperand(model, FLOATS(UINT32_MAX, UINT32_MAX)));
    FAILS(BAD_DATA, Model_addOperand(model, FLOATS(UINT32_MAX)));
}

API_TEST(int32_quantisation_is_checked_by_finish) {
    const OperandType *bad[] = {QUANTISED(TENSOR_INT32, -1, 0, 4),
                                QUANTISED(TENSOR_INT32, 1, 1, 4)};
    for (size_t i = 0; i < COUNT(bad); i++) {
        Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
        const uint32_t extra = add_operand(model, bad[i]);
        OK(Model_identifyInputsAndOutputs(model, LIST(0, 1, extra), LIST(3)));
        FAILS(BAD_DATA, Model_finish(model));
    }
}

API_TEST(oem_codes_are_accepted_but_no_device_takes_them) {
    Model *model = new_model();
    const char bytes[300] = {0};
    const uint32_t in = add_operand(model, TENSOR(OEM_BYTE, 4)),
                   out = add_operand(model, TENSOR(OEM_BYTE, 4));
    const uint32_t small = add_constant(model, PLAIN(OEM_SCALAR), bytes, 3);
    const uint32_t large = add_constant(model, PLAIN(OEM_SCALAR), bytes, sizeof bytes);
    OK(Model_addOperation(model, ANEURALNETWORKS_OEM_OPERATION, LIST(in, small, large), LIST(out)));
    finish_model(model, LIST(in), LIST(out));

    const Device *reference = device_named("nnapi-reference");
    bool supported = true;
    OK(Model_getSupportedOperationsForDevices(model, &reference, 1, &supported));
    assert_false(supported);
    FAILS(BAD_DATA, Compilation_finish(new_compilation(model, NULL)));
}

API_TEST(a_value_needs_a_known_shape_and_its_exact_size) {
    Model *model = new_model();
    const float values[8] = {0};
    const Memory *memory = memory_with(values, sizeof values);
    const int32_t known = (int32_t)add_operand(model, FLOATS(4)),
                  open = (int32_t)add_operand(model, FLOATS(0));
    const int32_t unranked = (int32_t)add_operand(model, PLAIN(TENSOR_FLOAT32));
    FAILS(BAD_DATA, Model_setOperandValue(model, known, values, 12));
    BECAUSE("12");
    BECAUSE("16");
    FAILS(BAD_DATA, Model_setOperandValue(model, known, values, 20));
    FAILS(BAD_DATA, Model_setOperandValue(model, open, values, 16));
    FAILS(BAD_DATA, Model_setOperandValue(model, unranked, values, 4));
    FAILS(BAD_DATA, Model_setOperandValueFromMemory(model, known, memory, 0, 12));
    FAILS(BAD_DATA, Model_setOperandValueFromMemory(model, known, memory, 20, 16));
    FAILS(BAD_DATA, Model_setOperandValueFromMemory(model, known, memory, SIZE_MAX - 7, 16));
    FAILS(BAD_DATA, Model_setOperandValueFromMemory(model, open, memory, 0, 16));
    FAILS(BAD_DATA,
          Model_setOperandValueFromMemory(model, known, device_memory(adder(), 0, -1), 0, 16));
    OK(Model_setOperandValueFromMemory(model, known, memory, 16, 16));
    OK(Model_setOperandValue(model, known, NULL, 0));
    OK(Model_setOperandValue(model, unranked, NULL, 0));
}

/* Runs a finished model that adds a constant to `count` floats, on zeros, and returns
 * the last sum. */
static float last_of_constant(Model *model, size_t count) {
    float *in = scratch(count * sizeof *in), *out = scratch(count * sizeof *out);
    Execution *execution = new_execution(compile(model, NULL));
    OK(Execution_setInput(execution, 0, NULL, in, count * sizeof *in));
    OK(Execution_setOutput(execution, 0, NULL, out, count * sizeof *out));
    OK(Execution_compute(execution));
    return out[count - 1];
}

API_TEST(small_values_and_dimensions_are_copied_at_once) {
    uint32_t count = 32;
    float values[32] = {[31] = 5};
    Model *model = unfinished_model(ANEURALNETWORKS_ADD,
                                    &(OperandType){ANEURALNETWORKS_TENSOR_FLOAT32, 1, &count});
    count = 1;
    OK(Model_setOperandValue(model, 1, values, sizeof values));
    values[31] = 6;
    assert_true(last_of_constant(finish_model(model, LIST(0), LIST(3)), 32) == 5);
}

API_TEST(large_values_are_copied_by_finish) {
    float *values = scratch(33 * sizeof *values);
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(33));
    OK(Model_setOperandValue(model, 1, values, 33 * sizeof *values));
    values[32] = 5;
    finish_model(model, LIST(0), LIST(3));
    values[32] = 6;
    drop(values);
    assert_true(last_of_constant(model, 33) == 5);
}

API_TEST(the_last_value_wins) {
    enum { BY_POINTER, FROM_MEMORY, OMITTED };
    const float values[2][33] = {{[32] = 5}, {[32] = 6}};
    const Memory *memory = memory_with(values, sizeof values);
    for (int first = BY_POINTER; first <= OMITTED; first++)
        for (int last = BY_POINTER; last <= FROM_MEMORY; last++) {
            Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(33));
            for (size_t turn = 0; turn < 2; turn++) {
                const int way = turn ? last : first;
                if (way == BY_POINTER)
                    OK(Model_setOperandValue(model, 1, values[turn], sizeof *values));
                if (way == FROM_MEMORY)
                    OK(Model_setOperandValueFromMemory(model, 1, memory, turn * sizeof *values,
                                                       sizeof *values));
                if (way == OMITTED) OK(Model_setOperandValue(model, 1, NULL, 0));
            }
            assert_true(last_of_constant(finish_model(model, LIST(0), LIST(3)), 33) == 6);
        }
}

API_TEST(a_referenced_model_must_be_finished) {
    Model *model = new_model(), *invalid = new_model();
    const int32_t index = (int32_t)add_operand(model, PLAIN(MODEL));
    FAILS(BAD_DATA, Model_finish(invalid));
    FAILS(BAD_STATE, Model_setOperandValueFromModel(model, index, new_model()));
    FAILS(BAD_STATE, Model_setOperandValueFromModel(model, -1, new_model()));
    FAILS(BAD_STATE, Model_setOperandValueFromModel(model, index, invalid));
    FAILS(BAD_STATE, Model_setOperandValueFromModel(model, index, model));
    OK(Model_setOperandValueFromModel(model, index, binary_model(ANEURALNETWORKS_ADD, FLOATS(4))));
}

API_TEST(only_a_model_operand_may_refer_to_a_model) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    OK(Model_setOperandValueFromModel(model, 1, binary_model(ANEURALNETWORKS_ADD, FLOATS(4))));
    OK(Model_identifyInputsAndOutputs(model, LIST(0), LIST(3)));
    FAILS(BAD_DATA, Model_finish(model));
}

API_TEST(channel_scales_are_checked) {
    const float good[] = {1, 2, 3}, zero[] = {1, 0, 3};
    const ANeuralNetworksSymmPerChannelQuantParams bad[] = {
        {2, 3, good}, {0, 3, good}, {1, 0, NULL}, {1, 3, NULL}, {1, 3, zero}};
    const ANeuralNetworksSymmPerChannelQuantParams right = {1, 3, good};
    Model *model = new_model();
    add_operand(model, TENSOR(QUANT8_SYMM_PER_CHANNEL, 2, 3));
    add_operand(model, FLOATS(2, 3));
    for (size_t i = 0; i < COUNT(bad); i++)
        FAILS(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(model, 0, &bad[i]));
    FAILS(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(model, 1, &right));
    OK(Model_setOperandSymmPerChannelQuantParams(model, 0, &right));
}

static Model *dequantiser_without_scales(void) {
    Model *model = new_model();
    add_operand(model, TENSOR(QUANT8_SYMM_PER_CHANNEL, 2));
    add_operand(model, FLOATS(2));
    OK(Model_addOperation(model, ANEURALNETWORKS_DEQUANTIZE, LIST(0), LIST(1)));
    OK(Model_identifyInputsAndOutputs(model, LIST(0), LIST(1)));
    return model;
}

API_TEST(dequantize_can_wait_for_its_scales_which_are_copied) {
    FAILS(BAD_DATA, Model_finish(dequantiser_without_scales()));

    Model *model = dequantiser_without_scales();
    float scales[] = {2, 3}, out[2] = {0};
    const int8_t in[] = {-1, 5};
    OK(Model_setOperandSymmPerChannelQuantParams(
        model, 0, &(ANeuralNetworksSymmPerChannelQuantParams){0, 2, scales}));
    scales[1] = 4;
    OK(Model_finish(model));
    Execution *execution = new_execution(compile(model, NULL));
    OK(Execution_setInput(execution, 0, NULL, in, sizeof in));
    OK(Execution_setOutput(execution, 0, NULL, out, sizeof out));
    OK(Execution_compute(execution));
    assert_true(out[0] == -2 && out[1] == 15);
}

API_TEST(a_convolution_needs_its_scales_first) {
    Model *model = new_model();
    const uint32_t in = add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM, 1, 0, 1, 2, 2, 1));
    const uint32_t filter = add_operand(model, TENSOR(QUANT8_SYMM_PER_CHANNEL, 1, 1, 1, 1));
    const uint32_t bias = add_operand(model, TENSOR(INT32, 1)), one = add_int(model, 1);
    const uint32_t out = add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM, 2, 0, 1, 2, 2, 1));
    const uint32_t inputs[] = {in, filter, bias, one, one, one, one};
    const ANeuralNetworksSymmPerChannelQuantParams channels = {0, 1, (const float[]){1}};
    FAILS(BAD_DATA,
          Model_addOperation(model, ANEURALNETWORKS_CONV_2D, COUNT(inputs), inputs, LIST(out)));
    OK(Model_setOperandSymmPerChannelQuantParams(model, (int32_t)filter, &channels));
    OK(Model_addOperation(model, ANEURALNETWORKS_CONV_2D, COUNT(inputs), inputs, LIST(out)));
}
