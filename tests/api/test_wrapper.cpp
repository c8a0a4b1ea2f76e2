// The C++ wrapper, used as code written for Android's uses it.
#include <nnport/wrapper.hpp>

#include <array>
#include <cstring>
#include <type_traits>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "support/check.h"
}

#define GIVES(code, call) assert_int_equal(static_cast<int>(call), ANEURALNETWORKS_##code)
#define OK(call) GIVES(NO_ERROR, call)

using namespace android::nn::wrapper;
using Mode = Execution::ComputeMode;
using Four = std::array<float, 4>;

template <typename... T>
constexpr bool move_only = ((!std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T> &&
                             std::is_nothrow_move_constructible_v<T> &&
                             std::is_nothrow_move_assignable_v<T>)&&...);
static_assert(move_only<Model, Compilation, Execution, Memory, Event, Burst>);

static constexpr Four values = {1, 2, 3, 4}, doubled = {2, 4, 6, 8};

// Adds its input to itself.
static Model doubler(std::vector<uint32_t> shape = {4}) {
    const OperandType tensor(Type::TENSOR_FLOAT32, std::move(shape)), scalar(Type::INT32, {});
    Model model;
    const auto in = model.addOperand(&tensor), out = model.addOperand(&tensor);
    const auto activation = model.addConstantOperand(&scalar, int32_t{ANEURALNETWORKS_FUSED_NONE});
    model.addOperation(ANEURALNETWORKS_ADD, {in, in, activation}, {out});
    model.identifyInputsAndOutputs({in}, {out});
    assert_true(model.isValid());
    OK(model.finish());
    return model;
}

static Compilation compile(const Model &model) {
    Compilation compilation(&model);
    OK(compilation.finish());
    return compilation;
}

static Execution bind(const Compilation &compilation, const Four *in, Four *out) {
    Execution execution(&compilation);
    OK(execution.setInput(0, in));
    OK(execution.setOutput(0, out->data(), sizeof *out));
    return execution;
}

TEST(every_mode_computes) {
    const Compilation compilation = compile(doubler());
    Four out;
    Execution reused = bind(compilation, &values, &out);
    OK(reused.setReusable(true));
    OK(reused.setLoopTimeout(1000));
    for (const Mode mode : {Mode::SYNC, Mode::ASYNC, Mode::BURST, Mode::FENCED}) {
        Execution once = bind(compilation, &values, &out);
        for (Execution *execution : {&once, &reused}) {
            out = {};
            OK(execution->compute(mode));
            assert_true(out == doubled);
        }
        GIVES(BAD_STATE, once.compute(mode));
    }
    const Burst burst(&compilation);
    out = {};
    OK(reused.burstCompute(&burst));
    assert_true(out == doubled);
}

TEST(events_chain) {
    const Compilation compilation = compile(doubler());
    Four middle{}, out{};
    Execution first = bind(compilation, &values, &middle),
              second = bind(compilation, &middle, &out);
    const int counter = eventfd(0, 0);
    const Event gate(counter);
    Event before, after;
    pollfd fence = {-1, POLLIN, 0};
    assert_true(gate.isValid() && !Event(-1).isValid());
    GIVES(UNEXPECTED_NULL, after.wait());
    OK(first.startComputeWithDependencies({&gate}, 0, &before));
    OK(second.startComputeWithDependencies({&gate, &before}, 0, &after));
    OK(after.getSyncFenceFd(&fence.fd));
    assert_int_equal(poll(&fence, 1, 0), 0);
    assert_int_equal(eventfd_write(counter, 1), 0);
    OK(after.wait());
    assert_true(out == (Four{4, 8, 12, 16}));
    GIVES(BAD_STATE, second.startCompute(&after));
    assert_null(after.getHandle());
    close(fence.fd);
    close(counter);
}

TEST(memory_holds_constants_inputs_and_outputs) {
    const int fd = memfd_create("test", 0);
    assert_int_equal(pwrite(fd, &values, 16, 64), 16);
    const Memory memory(80, PROT_READ | PROT_WRITE, fd, 0);
    assert_true(memory.isValid() && memory.get() == memory.getHandle());
    assert_false(Memory(80, PROT_READ, -1, 0).isValid());

    const OperandType tensor(Type::TENSOR_FLOAT32, {4});
    Model model;
    const auto in = model.addOperand(&tensor), exponent = model.addOperand(&tensor),
               out = model.addOperand(&tensor);
    model.setOperandValueFromMemory(exponent, &memory, 64, 16);
    model.addOperation(ANEURALNETWORKS_POW, {in, exponent}, {out});
    model.identifyInputsAndOutputs({in}, {out});
    OK(model.finish());
    const Compilation compilation = compile(model);
    Execution execution(&compilation);
    OK(execution.enableInputAndOutputPadding(true));
    OK(execution.setInputFromMemory(0, &memory, 64, 16));
    OK(execution.setOutputFromMemory(0, &memory, 0, 64));
    OK(execution.compute());
    float last = 0;
    assert_int_equal(pread(fd, &last, 4, 12), 4);
    assert_true(last > 255.9f && last < 256.1f);
    close(fd);
}

TEST(dimensions_come_back_also_for_a_short_buffer) {
    const Compilation compilation = compile(doubler({}));
    const OperandType square(Type::TENSOR_FLOAT32, {2, 2});
    for (const size_t length : {4, 16}) {
        const Result expected = length < 16 ? Result::OUTPUT_INSUFFICIENT_SIZE : Result::NO_ERROR;
        Execution execution(&compilation);
        std::vector<uint32_t> dimensions;
        Four out;
        OK(execution.setInput(0, &values, &square.operandType));
        OK(execution.setOutput(0, &out, length));
        GIVES(BAD_STATE, execution.getOutputOperandDimensions(0, &dimensions));
        assert_true(execution.compute() == expected);
        assert_true(execution.getOutputOperandDimensions(0, &dimensions) == expected);
        assert_true(dimensions == square.dimensions);
    }
}

TEST(a_single_device_takes_every_setting) {
    const Model model = doubler();
    ANeuralNetworksDevice *device = nullptr;
    OK(ANeuralNetworks_getDevice(0, &device));
    GIVES(BAD_DATA, Compilation::createForDevices(&model, {device, device}).first);
    auto [result, compilation] = Compilation::createForDevice(&model, device);
    OK(result);
    OK(compilation.setPreference(ExecutePreference::PREFER_SUSTAINED_SPEED));
    OK(compilation.setPriority(ExecutePriority::HIGH));
    OK(compilation.setTimeout(UINT64_MAX));
    GIVES(BAD_DATA, compilation.setCaching(".", std::vector<uint8_t>(31)));
    assert_non_null(strstr(nnport_last_error(), "31"));
    OK(compilation.setCaching("/dev/null/cache", std::vector<uint8_t>(32)));
    OK(compilation.finish());
    std::array<uint32_t, 4> hints{};
    OK(compilation.getPreferredMemoryAlignmentForInput(0, &hints[0]));
    OK(compilation.getPreferredMemoryPaddingForInput(0, &hints[1]));
    OK(compilation.getPreferredMemoryAlignmentForOutput(0, &hints[2]));
    OK(compilation.getPreferredMemoryPaddingForOutput(0, &hints[3]));
    for (const uint32_t hint : hints) assert_true(hint > 0);

    Four out;
    uint64_t duration = UINT64_MAX;
    Execution execution = bind(compilation, &values, &out);
    OK(execution.setMeasureTiming(true));
    OK(execution.setTimeout(UINT64_MAX));
    OK(execution.compute());
    OK(execution.getDuration(Duration::IN_DRIVER, &duration));
    assert_true(duration < UINT64_MAX);
}

TEST(a_model_keeps_the_reason_for_its_first_failure) {
    const OperandType tensor(Type::TENSOR_FLOAT32, {4});
    Model model;
    model.relaxComputationFloat32toFloat16(true);
    model.setOperandValue(model.addOperand(&tensor), &values, 12);
    model.addOperation(ANEURALNETWORKS_ABS, {7}, {8});
    assert_true(model.isRelaxed() && !model.isValid());
    GIVES(BAD_STATE, model.finish());
    assert_non_null(strstr(nnport_last_error(), "setOperandValue"));
    Compilation compilation(&model);
    assert_false(compilation.isValid());
    GIVES(UNEXPECTED_NULL, compilation.finish());
}

TEST(moving_hands_over_the_handle) {
    Model first = doubler(), second = doubler({2, 2});
    const ANeuralNetworksModel *handle = first.getHandle();
    second = std::move(first);
    assert_ptr_equal(second.getHandle(), handle);
    assert_true(second.isValid());
    Compilation compilation;
    compilation = compile(second);
    Four out{};
    OK(bind(compilation, &values, &out).compute(Mode::BURST));
    assert_true(out == doubled);
}

TEST(a_copied_type_outlives_its_original) {
    std::vector<OperandType> types(1, OperandType(Type::BOOL, {}));
    types[0] = OperandType(Type::TENSOR_QUANT8_SYMM_PER_CHANNEL, {2},
                           SymmPerChannelQuantParams({2, 3}, 0));
    for (int i = 0; i < 9; i++) types.emplace_back(Type::TENSOR_FLOAT32, std::vector<uint32_t>{2});
    assert_ptr_equal(types[0].operandType.dimensions, types[0].dimensions.data());

    Model model;
    const auto in = model.addOperand(&types[0]), out = model.addOperand(&types[1]);
    model.addOperation(ANEURALNETWORKS_DEQUANTIZE, {in}, {out});
    model.identifyInputsAndOutputs({in}, {out});
    OK(model.finish());
    const Compilation compilation = compile(model);
    Execution execution(&compilation);
    const int8_t stored[2] = {-1, 5};
    float real[2] = {};
    OK(execution.setInput(0, &stored));
    OK(execution.setOutput(0, &real));
    OK(execution.compute());
    assert_true(real[0] == -2 && real[1] == 15);
}

TEST(a_model_can_be_an_operand) {
    const OperandType tensor(Type::TENSOR_FLOAT32, {4}), flag(Type::TENSOR_BOOL8, {1});
    const Model branch = doubler();
    Model model;
    const auto condition = model.addConstantOperand(&flag, true),
               either = model.addModelOperand(&branch);
    const auto in = model.addOperand(&tensor), out = model.addOperand(&tensor);
    model.addOperation(ANEURALNETWORKS_IF, {condition, either, either, in}, {out});
    model.identifyInputsAndOutputs({in}, {out});
    OK(model.finish());
    Four result{};
    OK(bind(compile(model), &values, &result).compute());
    assert_true(result == doubled);
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_mode_computes),
        cmocka_unit_test(events_chain),
        cmocka_unit_test(memory_holds_constants_inputs_and_outputs),
        cmocka_unit_test(dimensions_come_back_also_for_a_short_buffer),
        cmocka_unit_test(a_single_device_takes_every_setting),
        cmocka_unit_test(a_model_keeps_the_reason_for_its_first_failure),
        cmocka_unit_test(moving_hands_over_the_handle),
        cmocka_unit_test(a_copied_type_outlives_its_original),
        cmocka_unit_test(a_model_can_be_an_operand),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
