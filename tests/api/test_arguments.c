/* Rules for the arguments of every function. */
#include <sys/mman.h>

#include "support/fixtures.h"

#define NULL_IN(call) FAILS(UNEXPECTED_NULL, call)

static const uint32_t indices[] = {0};
static const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];

API_TEST(freeing_null_does_nothing) {
    nnport_set_last_error("");
    ANeuralNetworksModel_free(NULL);
    ANeuralNetworksCompilation_free(NULL);
    ANeuralNetworksExecution_free(NULL);
    ANeuralNetworksBurst_free(NULL);
    ANeuralNetworksEvent_free(NULL);
    ANeuralNetworksMemory_free(NULL);
    ANeuralNetworksMemoryDesc_free(NULL);
    assert_string_equal(nnport_last_error(), "");
}

API_TEST(null_in_device_calls) {
    const Device *device = device_named("puppet");
    const char *text;
    int32_t type;
    int64_t level;
    bool supported;
    NULL_IN(_getDeviceCount(NULL));
    NULL_IN(_getDevice(UINT32_MAX, NULL));
    NULL_IN(Device_getName(NULL, &text));
    NULL_IN(Device_getName(device, NULL));
    NULL_IN(Device_getVersion(NULL, &text));
    NULL_IN(Device_getVersion(device, NULL));
    NULL_IN(Device_getType(NULL, &type));
    NULL_IN(Device_getType(device, NULL));
    NULL_IN(Device_getFeatureLevel(NULL, &level));
    NULL_IN(Device_getFeatureLevel(device, NULL));
    NULL_IN(Device_wait(NULL));
    NULL_IN(Device_getExtensionSupport(NULL, "a.b", &supported));
    NULL_IN(Device_getExtensionSupport(device, NULL, &supported));
    NULL_IN(Device_getExtensionSupport(device, "a.b", NULL));
}

/* Here and below, the objects are in the wrong state or the indices are bad, to show that null is
 * noticed first. */
API_TEST(null_in_model_calls) {
    Model *model = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    const Memory *memory = memory_with(token, sizeof token);
    const Device *device = device_named("puppet");
    const ANeuralNetworksSymmPerChannelQuantParams channels = {0, 1, (const float[]){1}};
    int32_t code;
    bool supported;
    NULL_IN(Model_create(NULL));
    NULL_IN(Model_finish(NULL));
    NULL_IN(Model_addOperand(NULL, FLOATS(1)));
    NULL_IN(Model_addOperand(model, NULL));
    NULL_IN(Model_setOperandValue(NULL, 0, token, 4));
    NULL_IN(Model_setOperandValue(model, -1, NULL, 4));
    NULL_IN(Model_setOperandValueFromMemory(NULL, 0, memory, 0, 4));
    NULL_IN(Model_setOperandValueFromMemory(model, -1, NULL, 0, 4));
    NULL_IN(Model_setOperandValueFromModel(NULL, 0, model));
    NULL_IN(Model_setOperandValueFromModel(model, -1, NULL));
    NULL_IN(Model_setOperandSymmPerChannelQuantParams(NULL, 0, &channels));
    NULL_IN(Model_setOperandSymmPerChannelQuantParams(model, -1, NULL));
    NULL_IN(Model_addOperation(NULL, ANEURALNETWORKS_ABS, 1, indices, 1, indices));
    NULL_IN(Model_addOperation(model, ANEURALNETWORKS_ABS, 0, NULL, 1, indices));
    NULL_IN(Model_addOperation(model, ANEURALNETWORKS_ABS, 1, indices, 0, NULL));
    NULL_IN(Model_identifyInputsAndOutputs(NULL, 1, indices, 1, indices));
    NULL_IN(Model_identifyInputsAndOutputs(model, 0, NULL, 1, indices));
    NULL_IN(Model_identifyInputsAndOutputs(model, 1, indices, 0, NULL));
    NULL_IN(Model_relaxComputationFloat32toFloat16(NULL, true));
    NULL_IN(Model_getSupportedOperationsForDevices(NULL, &device, 1, &supported));
    NULL_IN(Model_getSupportedOperationsForDevices(model, NULL, 0, &supported));
    NULL_IN(Model_getSupportedOperationsForDevices(model, &device, 0, NULL));
    NULL_IN(Model_getExtensionOperandType(NULL, "a.b", 0, &code));
    NULL_IN(Model_getExtensionOperandType(model, NULL, 0, &code));
    NULL_IN(Model_getExtensionOperandType(model, "a.b", 0, NULL));
    NULL_IN(Model_getExtensionOperationType(NULL, "a.b", 0, &code));
    NULL_IN(Model_getExtensionOperationType(model, NULL, 0, &code));
    NULL_IN(Model_getExtensionOperationType(model, "a.b", 0, NULL));
    NULL_IN(Model_setOperandExtensionData(NULL, 0, token, 4));
    NULL_IN(Model_setOperandExtensionData(model, -1, NULL, 4));
}

API_TEST(null_in_compilation_calls) {
    Model *model = new_model();
    Compilation *compilation = adder(), *made;
    const Device *device = device_named("puppet");
    uint32_t hint;
    MAKES_NOTHING(UNEXPECTED_NULL, made, Compilation_create(NULL, &made));
    NULL_IN(Compilation_create(model, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Compilation_createForDevices(NULL, &device, 1, &made));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Compilation_createForDevices(model, NULL, 0, &made));
    NULL_IN(Compilation_createForDevices(model, &device, 0, NULL));
    NULL_IN(Compilation_setPreference(NULL, 99));
    NULL_IN(Compilation_setPriority(NULL, 99));
    NULL_IN(Compilation_setTimeout(NULL, 1));
    NULL_IN(Compilation_setCaching(NULL, ".", token));
    NULL_IN(Compilation_setCaching(compilation, NULL, token));
    NULL_IN(Compilation_setCaching(compilation, ".", NULL));
    NULL_IN(Compilation_addExtensionAttribute(NULL, "a.b", 0, token, 4));
    NULL_IN(Compilation_addExtensionAttribute(compilation, NULL, 0, token, 4));
    NULL_IN(Compilation_addExtensionAttribute(compilation, "a.b", 0, NULL, 4));
    NULL_IN(Compilation_finish(NULL));
    NULL_IN(Compilation_getPreferredMemoryAlignmentForInput(NULL, 0, &hint));
    NULL_IN(Compilation_getPreferredMemoryAlignmentForInput(compilation, 9, NULL));
    NULL_IN(Compilation_getPreferredMemoryPaddingForInput(NULL, 0, &hint));
    NULL_IN(Compilation_getPreferredMemoryPaddingForInput(compilation, 9, NULL));
    NULL_IN(Compilation_getPreferredMemoryAlignmentForOutput(NULL, 0, &hint));
    NULL_IN(Compilation_getPreferredMemoryAlignmentForOutput(compilation, 9, NULL));
    NULL_IN(Compilation_getPreferredMemoryPaddingForOutput(NULL, 0, &hint));
    NULL_IN(Compilation_getPreferredMemoryPaddingForOutput(compilation, 9, NULL));
}

API_TEST(null_in_execution_calls) {
    Job *job = new_job(adder());
    Execution *execution = job->execution, *made;
    const Memory *memory = memory_with(token, sizeof token);
    uint32_t number;
    uint64_t duration;
    OK(Execution_compute(execution));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Execution_create(NULL, &made));
    NULL_IN(Execution_create(job->compilation, NULL));
    NULL_IN(Execution_setInput(NULL, 0, NULL, job->a, 16));
    NULL_IN(Execution_setInput(execution, 0, NULL, NULL, 16));
    NULL_IN(Execution_setOutput(NULL, 0, NULL, job->out, 16));
    NULL_IN(Execution_setOutput(execution, 0, NULL, NULL, 16));
    NULL_IN(Execution_setInputFromMemory(NULL, 0, NULL, memory, 0, 16));
    NULL_IN(Execution_setInputFromMemory(execution, 0, NULL, NULL, 0, 16));
    NULL_IN(Execution_setOutputFromMemory(NULL, 0, NULL, memory, 0, 16));
    NULL_IN(Execution_setOutputFromMemory(execution, 0, NULL, NULL, 0, 16));
    NULL_IN(Execution_setReusable(NULL, true));
    NULL_IN(Execution_enableInputAndOutputPadding(NULL, true));
    NULL_IN(Execution_setMeasureTiming(NULL, true));
    NULL_IN(Execution_setTimeout(NULL, 1));
    NULL_IN(Execution_setLoopTimeout(NULL, 1));
    NULL_IN(Execution_addExtensionAttribute(NULL, "a.b", 0, token, 4));
    NULL_IN(Execution_addExtensionAttribute(execution, NULL, 0, token, 4));
    NULL_IN(Execution_addExtensionAttribute(execution, "a.b", 0, NULL, 4));
    NULL_IN(Execution_getOutputOperandRank(NULL, 0, &number));
    NULL_IN(Execution_getOutputOperandRank(execution, 9, NULL));
    NULL_IN(Execution_getOutputOperandDimensions(NULL, 0, &number));
    NULL_IN(Execution_getOutputOperandDimensions(execution, 9, NULL));
    NULL_IN(Execution_getDuration(NULL, 0, &duration));
    NULL_IN(Execution_getDuration(execution, 9, NULL));
}

API_TEST(null_in_computes_bursts_and_events) {
    Job *job = new_job(adder());
    Burst *burst = new_burst(job->compilation), *made;
    const Event *finished = start(job), *with_null[] = {finished, NULL};
    Event *event;
    int fd = 7;
    NULL_IN(Execution_compute(NULL));
    NULL_IN(Execution_burstCompute(NULL, burst));
    NULL_IN(Execution_burstCompute(job->execution, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Burst_create(NULL, &made));
    NULL_IN(Burst_create(job->compilation, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, event, Execution_startCompute(NULL, &event));
    NULL_IN(Execution_startCompute(job->execution, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, event,
                  Execution_startComputeWithDependencies(NULL, NULL, 0, 0, &event));
    MAKES_NOTHING(UNEXPECTED_NULL, event,
                  Execution_startComputeWithDependencies(job->execution, NULL, 1, 0, &event));
    MAKES_NOTHING(UNEXPECTED_NULL, event,
                  Execution_startComputeWithDependencies(job->execution, with_null, 2, 0, &event));
    NULL_IN(Execution_startComputeWithDependencies(job->execution, NULL, 0, 0, NULL));
    NULL_IN(Event_wait(NULL));
    NULL_IN(Event_createFromSyncFenceFd(-1, NULL));
    NULL_IN(Event_getSyncFenceFd(finished, NULL));
    NULL_IN(Event_getSyncFenceFd(NULL, &fd));
    assert_int_equal(fd, -1);
}

API_TEST(null_in_memory_calls) {
    const Compilation *compilation = adder();
    MemoryDesc *desc = new_desc();
    Memory *memory = memory_with(token, sizeof token), *made;
    NULL_IN(Memory_createFromFd(4, PROT_READ, -1, 0, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Memory_createFromAHardwareBuffer(NULL, &made));
    NULL_IN(Memory_createFromAHardwareBuffer((const AHardwareBuffer *)token, NULL));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Memory_createFromDesc(NULL, &made));
    NULL_IN(Memory_createFromDesc(desc, NULL));
    NULL_IN(Memory_copy(NULL, memory));
    NULL_IN(Memory_copy(memory, NULL));
    NULL_IN(MemoryDesc_create(NULL));
    NULL_IN(MemoryDesc_addInputRole(NULL, compilation, 0, 1));
    NULL_IN(MemoryDesc_addInputRole(desc, NULL, 9, 1));
    NULL_IN(MemoryDesc_addOutputRole(NULL, compilation, 0, 1));
    NULL_IN(MemoryDesc_addOutputRole(desc, NULL, 9, 1));
    NULL_IN(MemoryDesc_setDimensions(NULL, LIST(4)));
    NULL_IN(MemoryDesc_setDimensions(desc, 1, NULL));
    NULL_IN(MemoryDesc_finish(NULL));
}

API_TEST(a_pointer_with_length_zero_is_bad_data) {
    Job *job = unbound_job(adder());
    FAILS(BAD_DATA,
          Model_setOperandValue(unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4)), 0, job->a, 0));
    FAILS(BAD_DATA, Execution_setInput(job->execution, 0, NULL, job->a, 0));
    FAILS(BAD_DATA, Execution_setOutput(job->execution, 0, NULL, job->out, 0));
}

API_TEST(operand_indices_are_checked) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    const Model *other = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    const Memory *memory = memory_with(token, sizeof token);
    const ANeuralNetworksSymmPerChannelQuantParams channels = {0, 1, (const float[]){1}};
    const int32_t bad[] = {-1, 4, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < COUNT(bad); i++) {
        FAILS(BAD_DATA, Model_setOperandValue(model, bad[i], token, 16));
        FAILS(BAD_DATA, Model_setOperandValueFromMemory(model, bad[i], memory, 0, 16));
        FAILS(BAD_DATA, Model_setOperandValueFromModel(model, bad[i], other));
        FAILS(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(model, bad[i], &channels));
        FAILS(BAD_DATA, Model_setOperandExtensionData(model, bad[i], token, 4));
        FAILS(BAD_DATA,
              Model_addOperation(model, ANEURALNETWORKS_ABS, LIST((uint32_t)bad[i]), LIST(3)));
        FAILS(BAD_DATA,
              Model_addOperation(model, ANEURALNETWORKS_ABS, LIST(0), LIST((uint32_t)bad[i])));
        FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, (uint32_t)bad[i]), LIST(3)));
        FAILS(BAD_DATA, Model_identifyInputsAndOutputs(model, LIST(0, 1), LIST((uint32_t)bad[i])));
    }
    finish_model(model, LIST(0, 1), LIST(3));
}

API_TEST(execution_indices_count_positions_and_not_operands) {
    Model *model =
        finish_model(unfinished_model(ANEURALNETWORKS_SUB, FLOATS(4)), LIST(1, 0), LIST(3));
    Job *job = unbound_job(compile(model, "nnapi-reference"));
    const Memory *memory = memory_with(token, sizeof token);
    const int32_t bad[] = {-1, 2, 3, INT32_MAX};
    for (size_t i = 0; i < COUNT(bad); i++) {
        FAILS(BAD_DATA, Execution_setInput(job->execution, bad[i], NULL, job->a, 16));
        FAILS(BAD_DATA, Execution_setOutput(job->execution, bad[i], NULL, job->out, 16));
        FAILS(BAD_DATA, Execution_setInputFromMemory(job->execution, bad[i], NULL, memory, 0, 16));
        FAILS(BAD_DATA, Execution_setOutputFromMemory(job->execution, bad[i], NULL, memory, 0, 16));
    }
    OK(Execution_compute(bind_job(job)->execution));
    assert_true(job->out[0] == job->b[0] - job->a[0]);
}

API_TEST(unfinished_objects_may_be_freed) {
    Model *model = binary_model(ANEURALNETWORKS_SUB, FLOATS(4));
    Compilation *compilation = compile(model, "puppet");
    MemoryDesc *desc = new_desc();
    OK(MemoryDesc_addInputRole(desc, compilation, 0, 1));
    drop(desc);
    drop(unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4)));
    drop(new_compilation(model, NULL));
    drop(new_job(compilation)->execution);
    assert_int_equal(puppet.prepares, 1);
    assert_int_equal(puppet.executes, 0);
}
