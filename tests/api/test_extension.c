/* Extension codes and attributes. */
#include "support/fixtures.h"

API_TEST(only_the_built_in_extension_is_supported) {
    bool supported = false;
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        OK(Device_getExtensionSupport(device_named(built_in_devices[i]), "nnport.ops", &supported));
        assert_true(supported);
        OK(Device_getExtensionSupport(device_named(built_in_devices[i]), "com.example.unknown",
                                      &supported));
        assert_false(supported);
    }
    supported = true;
    OK(Device_getExtensionSupport(device_named("puppet"), "nnport.ops", &supported));
    assert_false(supported);
}

API_TEST(each_name_gets_one_prefix_for_the_process) {
    int32_t operand = 0, operation = 0, other = 0;
    OK(Model_getExtensionOperandType(new_model(), "com.example.first", 7, &operand));
    OK(Model_getExtensionOperationType(new_model(), "com.example.second", 7, &other));
    OK(Model_getExtensionOperationType(new_model(), "com.example.first", 0xffff, &operation));
    assert_int_equal(operand & 0xffff, 7);
    assert_int_equal(operation & 0xffff, 0xffff);
    assert_int_not_equal(operand >> 16, 0);
    assert_int_equal(operand >> 16, operation >> 16);
    assert_int_not_equal(operand >> 16, other >> 16);
}

API_TEST(codes_of_an_unknown_extension_fail_later) {
    Model *model = new_model();
    int32_t code = 0;
    OK(Model_getExtensionOperandType(model, "com.example.unknown", 0, &code));
    FAILS(BAD_DATA, Model_addOperand(model, &(OperandType){code}));

    const uint32_t in = add_operand(model, FLOATS(4)), out = add_operand(model, FLOATS(4));
    OK(Model_getExtensionOperationType(model, "com.example.unknown", 0, &code));
    OK(Model_addOperation(model, code, LIST(in), LIST(out)));
    FAILS(BAD_DATA,
          Compilation_finish(new_compilation(finish_model(model, LIST(in), LIST(out)), NULL)));
}

API_TEST(a_core_operand_takes_no_extension_data) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    FAILS(BAD_DATA, Model_setOperandExtensionData(model, 0, "data", 4));
    FAILS(BAD_DATA, Model_setOperandExtensionData(model, 0, NULL, 0));
}

API_TEST(an_attribute_may_be_given_once) {
    Compilation *compilation =
        new_compilation(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), "nnapi-reference");
    OK(Compilation_addExtensionAttribute(compilation, "com.example.first", 0, "data", 4));
    OK(Compilation_addExtensionAttribute(compilation, "com.example.first", 1, NULL, 0));
    OK(Compilation_addExtensionAttribute(compilation, "com.example.second", 0, "data", 4));
    FAILS(BAD_DATA,
          Compilation_addExtensionAttribute(compilation, "com.example.first", 0, "more", 4));
    OK(Compilation_finish(compilation));

    Job *job = new_job(compilation);
    OK(Execution_addExtensionAttribute(job->execution, "com.example.first", 0, "data", 4));
    OK(Execution_addExtensionAttribute(job->execution, "com.example.first", 1, NULL, 0));
    OK(Execution_addExtensionAttribute(job->execution, "com.example.second", 0, "data", 4));
    FAILS(BAD_DATA,
          Execution_addExtensionAttribute(job->execution, "com.example.first", 0, "more", 4));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}
