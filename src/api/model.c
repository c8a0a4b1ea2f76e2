#include "runtime/model.h"

#include "api/api.h"
#include "runtime/compilation.h"
#include "runtime/extension.h"

#define NEED_BUILDING(m) REFUSE_IF((m)->closed, BAD_STATE, "the model has been finished")

int ANeuralNetworksModel_create(ANeuralNetworksModel **model) {
    NEED_CLEARED(model);
    INWARD(nnport_model_create(model, &st));
    return 0;
}

void ANeuralNetworksModel_free(ANeuralNetworksModel *model) { nnport_model_release(model); }

int ANeuralNetworksModel_finish(ANeuralNetworksModel *model) {
    NEED(model);
    NEED_BUILDING(model);
    INWARD(nnport_model_finish(model, &st));
    return 0;
}

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel *model,
                                    const ANeuralNetworksOperandType *type) {
    NEED(model);
    NEED(type);
    NEED_BUILDING(model);
    INWARD(nnport_builder_add_operand(model->builder, type, &st));
    return 0;
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel *model, int32_t index,
                                         const void *buffer, size_t length) {
    NEED(model);
    if (length) NEED(buffer);
    NEED_BUILDING(model);
    NEED_BYTES(buffer, length);
    INWARD(nnport_builder_set_value(model->builder, index, buffer, length, &st));
    return 0;
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel *model, int32_t index,
                                                   const ANeuralNetworksMemory *memory,
                                                   size_t offset, size_t length) {
    NEED(model);
    NEED(memory);
    NEED_BUILDING(model);
    INWARD(nnport_model_use_memory(model, index, (ANeuralNetworksMemory *)memory, offset, length,
                                   &st));
    return 0;
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel *model, int32_t index,
                                                  const ANeuralNetworksModel *value) {
    NEED(model);
    NEED(value);
    NEED_BUILDING(model);
    NEED_FINISHED(value);
    INWARD(nnport_model_use_model(model, index, (ANeuralNetworksModel *)value, &st));
    return 0;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel *model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams *channelQuant) {
    NEED(model);
    NEED(channelQuant);
    NEED_BUILDING(model);
    INWARD(nnport_builder_set_channel_scales(model->builder, index, channelQuant, &st));
    return 0;
}

int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel *model, int32_t index,
                                                 const void *data, size_t length) {
    NEED(model);
    if (length) NEED(data);
    NEED_BUILDING(model);
    NEED_BYTES(data, length);
    INWARD(nnport_builder_set_extension_data(model->builder, index, data, length, &st));
    return 0;
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel *model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t *inputs, uint32_t outputCount,
                                      const uint32_t *outputs) {
    NEED(model);
    NEED(inputs);
    NEED(outputs);
    NEED_BUILDING(model);
    REFUSE_IF(!nnport_extension_is_known(type), BAD_DATA, "%d is not the code of an operation",
              type);
    INWARD(nnport_builder_add_operation(model->builder, type, inputCount, inputs, outputCount,
                                        outputs, &st));
    return 0;
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel *model, uint32_t inputCount,
                                                  const uint32_t *inputs, uint32_t outputCount,
                                                  const uint32_t *outputs) {
    NEED(model);
    NEED(inputs);
    NEED(outputs);
    NEED_BUILDING(model);
    INWARD(nnport_builder_identify(model->builder, inputCount, inputs, outputCount, outputs, &st));
    return 0;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel *model, bool allow) {
    NEED(model);
    NEED_BUILDING(model);
    nnport_builder_set_relaxed(model->builder, allow);
    return 0;
}

int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel *model,
                                                 const char *extensionName,
                                                 uint16_t operandCodeWithinExtension,
                                                 int32_t *type) {
    NEED(model);
    NEED(extensionName);
    NEED(type);
    nnport_api_start(); /* the type's size comes from a driver */
    INWARD(nnport_extension_code(extensionName, operandCodeWithinExtension, type, &st));
    return 0;
}

int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel *model,
                                                   const char *extensionName,
                                                   uint16_t operationCodeWithinExtension,
                                                   ANeuralNetworksOperationType *type) {
    NEED(model);
    NEED(extensionName);
    NEED(type);
    INWARD(nnport_extension_code(extensionName, operationCodeWithinExtension, type, &st));
    return 0;
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel *model, const ANeuralNetworksDevice *const *devices,
    uint32_t numDevices, bool *supportedOps) {
    NEED(model);
    NEED(devices);
    NEED(supportedOps);
    if (numDevices) NEED_FINISHED(model);
    device_set set;
    INWARD(nnport_devices_from_list(devices, numDevices, &set, &st));
    INWARD(nnport_supported_operations(model, set, supportedOps, &st));
    return 0;
}

int nnport_model_set_extended(ANeuralNetworksModel *model, bool extended) {
    NEED(model);
    NEED_BUILDING(model);
    INWARD(nnport_builder_set_extended(model->builder, extended, &st));
    return 0;
}

int nnport_model_set_rank_zero(ANeuralNetworksModel *model, int32_t index) {
    NEED(model);
    NEED_BUILDING(model);
    INWARD(nnport_builder_set_rank_zero(model->builder, index, &st));
    return 0;
}

int nnport_model_get_graph(const ANeuralNetworksModel *model, const nnport_graph **graph) {
    NEED_CLEARED(graph);
    NEED(model);
    NEED_FINISHED(model);
    *graph = model->graph;
    return 0;
}
