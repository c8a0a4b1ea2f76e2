/* Builds relu(input + bias) for four floats, compiles it and runs it once. */
#include <android/NeuralNetworks.h>
#include <nnport/nnport.h>

#include <stdio.h>
#include <stdlib.h>

static void check(int result) {
    if (result == ANEURALNETWORKS_NO_ERROR) return;
    fprintf(stderr, "%s\n", nnport_last_error());
    exit(1);
}

int main(void) {
    enum { INPUT, BIAS, ACTIVATION, OUTPUT }; /* operands are numbered in the order added */
    const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1,
                                               (const uint32_t[]){4}, 0, 0};
    const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
    const float bias[4] = {10, 20, -30, 40};
    const int32_t relu = ANEURALNETWORKS_FUSED_RELU;
    const uint32_t operands[] = {INPUT, BIAS, ACTIVATION}, inputs[] = {INPUT}, outputs[] = {OUTPUT};

    ANeuralNetworksModel *model;
    check(ANeuralNetworksModel_create(&model));
    check(ANeuralNetworksModel_addOperand(model, &tensor));
    check(ANeuralNetworksModel_addOperand(model, &tensor));
    check(ANeuralNetworksModel_addOperand(model, &scalar));
    check(ANeuralNetworksModel_addOperand(model, &tensor));
    check(ANeuralNetworksModel_setOperandValue(model, BIAS, bias, sizeof bias));
    check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &relu, sizeof relu));
    check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, operands, 1, outputs));
    check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, outputs));
    check(ANeuralNetworksModel_finish(model));

    ANeuralNetworksCompilation *compilation;
    check(ANeuralNetworksCompilation_create(model, &compilation));
    check(ANeuralNetworksCompilation_finish(compilation));

    /* From here on, 0 means the first input or the first output. */
    const float input[4] = {1, 2, 3, 4};
    float output[4];
    ANeuralNetworksExecution *execution;
    check(ANeuralNetworksExecution_create(compilation, &execution));
    check(ANeuralNetworksExecution_setInput(execution, 0, NULL, input, sizeof input));
    check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, output, sizeof output));
    check(ANeuralNetworksExecution_compute(execution));
    printf("%g %g %g %g\n", output[0], output[1], output[2], output[3]);

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
    return 0;
}
