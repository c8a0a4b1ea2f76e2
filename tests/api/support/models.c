#include "fixtures.h"

const char *const built_in_devices[2] = {"nnport-cpu", "nnapi-reference"};

Model *new_model(void) {
    Model *model = NULL;
    OK(Model_create(&model));
    return KEEP(model);
}

uint32_t add_operand(Model *model, const OperandType *type) {
    OK(Model_addOperand(model, type));
    return (*counter_of(model))++;
}

uint32_t add_constant(Model *model, const OperandType *type, const void *value, size_t length) {
    const uint32_t index = add_operand(model, type);
    OK(Model_setOperandValue(model, (int32_t)index, value, length));
    return index;
}

uint32_t add_int(Model *model, int32_t value) {
    return add_constant(model, PLAIN(INT32), &value, sizeof value);
}

uint32_t add_binary(Model *model, int32_t code, uint32_t a, uint32_t b, const OperandType *type) {
    const uint32_t activation = add_int(model, ANEURALNETWORKS_FUSED_NONE),
                   out = add_operand(model, type);
    OK(Model_addOperation(model, code, LIST(a, b, activation), LIST(out)));
    return out;
}

Model *finish_model(Model *model, uint32_t input_count, const uint32_t *inputs,
                    uint32_t output_count, const uint32_t *outputs) {
    OK(Model_identifyInputsAndOutputs(model, input_count, inputs, output_count, outputs));
    OK(Model_finish(model));
    return model;
}

Model *unfinished_model(int32_t code, const OperandType *type) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, type), b = add_operand(model, type);
    add_binary(model, code, a, b, type);
    return model;
}

Model *binary_model(int32_t code, const OperandType *type) {
    return finish_model(unfinished_model(code, type), LIST(0, 1), LIST(3));
}

Model *backwards_model(void) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), b = add_operand(model, FLOATS(4)),
                   sum = add_operand(model, FLOATS(4));
    const uint32_t out = add_binary(model, ANEURALNETWORKS_SUB, sum, b, FLOATS(4));
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(a, b, add_int(model, 0)), LIST(sum)));
    return finish_model(model, LIST(a, b), LIST(out));
}

Model *deep_model(int layers) {
    Model *model = new_model();
    const uint32_t in = add_operand(model, FLOATS(2, 2)), unused = add_operand(model, FLOATS(2, 2));
    const uint32_t weights = add_constant(model, FLOATS(2, 2), (const float[]){0, 1, 1, 0}, 16);
    const uint32_t bias = add_constant(model, FLOATS(2), (const float[]){0, 0}, 8);
    const uint32_t relu = add_int(model, ANEURALNETWORKS_FUSED_RELU);
    uint32_t last = in;
    for (int i = 0; i < layers; i++) {
        const uint32_t next = add_operand(model, FLOATS(2, 2));
        OK(Model_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED,
                              LIST(last, weights, bias, relu), LIST(next)));
        last = next;
    }
    return finish_model(model, LIST(in, unused), LIST(last));
}

Model *loop_model(float limit) {
    Model *condition = new_model();
    const uint32_t a = add_operand(condition, FLOATS(4)), b = add_operand(condition, FLOATS(4));
    const uint32_t begin = add_constant(condition, TENSOR(INT32, 1), &(int32_t){0}, 4);
    const uint32_t size = add_constant(condition, TENSOR(INT32, 1), &(int32_t){1}, 4);
    const uint32_t head = add_operand(condition, FLOATS(1)),
                   bound = add_constant(condition, FLOATS(1), &limit, 4);
    const uint32_t below = add_operand(condition, TENSOR(BOOL8, 1));
    OK(Model_addOperation(condition, ANEURALNETWORKS_SLICE, LIST(a, begin, size), LIST(head)));
    OK(Model_addOperation(condition, ANEURALNETWORKS_LESS, LIST(head, bound), LIST(below)));
    finish_model(condition, LIST(a, b), LIST(below));

    Model *body = binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), *model = new_model();
    for (int i = 0; i < 5; i++) add_operand(model, i < 2 ? PLAIN(MODEL) : FLOATS(4));
    OK(Model_setOperandValueFromModel(model, 0, condition));
    OK(Model_setOperandValueFromModel(model, 1, body));
    drop(condition);
    drop(body);
    OK(Model_addOperation(model, ANEURALNETWORKS_WHILE, LIST(0, 1, 2, 3), LIST(4)));
    return finish_model(model, LIST(2, 3), LIST(4));
}

const Device *device_named(const char *name) {
    for (uint32_t i = 0;; i++) {
        Device *device = NULL;
        const char *found = "";
        OK(_getDevice(i, &device));
        OK(Device_getName(device, &found));
        if (!strcmp(found, name)) return device;
    }
}

Compilation *new_compilation(Model *model, const char *device) {
    Compilation *compilation = NULL;
    if (device)
        OK(Compilation_createForDevices(model, (const Device *[]){device_named(device)}, 1,
                                        &compilation));
    else
        OK(Compilation_create(model, &compilation));
    return KEEP(compilation);
}

Compilation *compile(Model *model, const char *device) {
    Compilation *compilation = new_compilation(model, device);
    OK(Compilation_finish(compilation));
    return compilation;
}

Compilation *adder_of(const OperandType *type) {
    return compile(binary_model(ANEURALNETWORKS_ADD, type), NULL);
}
Compilation *adder(void) { return adder_of(FLOATS(4)); }
Compilation *puppet_subtracter(void) {
    return compile(binary_model(ANEURALNETWORKS_SUB, FLOATS(4)), "puppet");
}
