// The Neural Networks API as move-only C++17 objects, under the names that Android's wrapper uses.
// Each method is the C function of the same name. Failures are a Result, or a false isValid(), with
// the reason in nnport_last_error().
#ifndef NNPORT_WRAPPER_HPP
#define NNPORT_WRAPPER_HPP

#include <android/NeuralNetworks.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nnport/nnport.h>

namespace android::nn::wrapper {

enum class Type {
    FLOAT32 = ANEURALNETWORKS_FLOAT32,
    INT32 = ANEURALNETWORKS_INT32,
    UINT32 = ANEURALNETWORKS_UINT32,
    TENSOR_FLOAT32 = ANEURALNETWORKS_TENSOR_FLOAT32,
    TENSOR_INT32 = ANEURALNETWORKS_TENSOR_INT32,
    TENSOR_QUANT8_ASYMM = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM,
    BOOL = ANEURALNETWORKS_BOOL,
    TENSOR_QUANT16_SYMM = ANEURALNETWORKS_TENSOR_QUANT16_SYMM,
    TENSOR_FLOAT16 = ANEURALNETWORKS_TENSOR_FLOAT16,
    TENSOR_BOOL8 = ANEURALNETWORKS_TENSOR_BOOL8,
    FLOAT16 = ANEURALNETWORKS_FLOAT16,
    TENSOR_QUANT8_SYMM_PER_CHANNEL = ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL,
    TENSOR_QUANT16_ASYMM = ANEURALNETWORKS_TENSOR_QUANT16_ASYMM,
    TENSOR_QUANT8_SYMM = ANEURALNETWORKS_TENSOR_QUANT8_SYMM,
    TENSOR_QUANT8_ASYMM_SIGNED = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED,
    MODEL = ANEURALNETWORKS_MODEL,
};

enum class ExecutePreference {
    PREFER_LOW_POWER = ANEURALNETWORKS_PREFER_LOW_POWER,
    PREFER_FAST_SINGLE_ANSWER = ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER,
    PREFER_SUSTAINED_SPEED = ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
};

enum class ExecutePriority {
    LOW = ANEURALNETWORKS_PRIORITY_LOW,
    MEDIUM = ANEURALNETWORKS_PRIORITY_MEDIUM,
    HIGH = ANEURALNETWORKS_PRIORITY_HIGH,
    DEFAULT = ANEURALNETWORKS_PRIORITY_DEFAULT,
};

enum class Duration {
    ON_HARDWARE = ANEURALNETWORKS_DURATION_ON_HARDWARE,
    IN_DRIVER = ANEURALNETWORKS_DURATION_IN_DRIVER,
    FENCED_ON_HARDWARE = ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE,
    FENCED_IN_DRIVER = ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER,
};

enum class Result {
    NO_ERROR = ANEURALNETWORKS_NO_ERROR,
    OUT_OF_MEMORY = ANEURALNETWORKS_OUT_OF_MEMORY,
    INCOMPLETE = ANEURALNETWORKS_INCOMPLETE,
    UNEXPECTED_NULL = ANEURALNETWORKS_UNEXPECTED_NULL,
    BAD_DATA = ANEURALNETWORKS_BAD_DATA,
    OP_FAILED = ANEURALNETWORKS_OP_FAILED,
    BAD_STATE = ANEURALNETWORKS_BAD_STATE,
    UNMAPPABLE = ANEURALNETWORKS_UNMAPPABLE,
    OUTPUT_INSUFFICIENT_SIZE = ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
    UNAVAILABLE_DEVICE = ANEURALNETWORKS_UNAVAILABLE_DEVICE,
    MISSED_DEADLINE_TRANSIENT = ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
    MISSED_DEADLINE_PERSISTENT = ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT,
    RESOURCE_EXHAUSTED_TRANSIENT = ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT,
    RESOURCE_EXHAUSTED_PERSISTENT = ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT,
    DEAD_OBJECT = ANEURALNETWORKS_DEAD_OBJECT,
};

namespace detail {

// Owns one C object. One that could not be made, or was moved from, is null, and its methods give
// UNEXPECTED_NULL.
template <typename T, void (*Free)(T *)> class Handle {
  public:
    T *getHandle() const { return handle_.get(); }
    bool isValid() const { return handle_ != nullptr; }

  protected:
    Handle() = default;
    explicit Handle(T *adopted) : handle_(adopted) {}

    // Holds what `create` stores through its last parameter.
    template <typename Create, typename... Args> Result make(Create create, Args... args) {
        T *made = nullptr;
        const int code = create(args..., &made);
        handle_.reset(made);
        return static_cast<Result>(code);
    }

    template <typename Function, typename... Args>
    Result call(Function function, Args... args) const {
        return static_cast<Result>(function(getHandle(), args...));
    }

  private:
    struct Deleter {
        void operator()(T *handle) const { Free(handle); }
    };
    std::unique_ptr<T, Deleter> handle_;
};

template <typename T> uint32_t count(const std::vector<T> &list) {
    return static_cast<uint32_t>(list.size());
}
// The API wants NULL for an empty list, which a vector does not promise.
template <typename T> const T *data(const std::vector<T> &list) {
    return list.empty() ? nullptr : list.data();
}

} // namespace detail

// This and OperandType are values: in each copy, the C struct points into that copy's own vector.
struct SymmPerChannelQuantParams {
    std::vector<float> scales;
    ANeuralNetworksSymmPerChannelQuantParams params;

    SymmPerChannelQuantParams(std::vector<float> channelScales, uint32_t channelDim)
        : scales(std::move(channelScales)), params{channelDim, detail::count(scales),
                                                   detail::data(scales)} {}
    SymmPerChannelQuantParams(const SymmPerChannelQuantParams &other)
        : SymmPerChannelQuantParams(other.scales, other.params.channelDim) {}
    SymmPerChannelQuantParams &operator=(SymmPerChannelQuantParams other) {
        scales.swap(other.scales);
        params = other.params;
        return *this;
    }
};

struct OperandType {
    std::vector<uint32_t> dimensions;
    ANeuralNetworksOperandType operandType;
    std::optional<SymmPerChannelQuantParams> channelQuant;

    OperandType(Type type, std::vector<uint32_t> shape, float scale = 0, int32_t zeroPoint = 0)
        : dimensions(std::move(shape)), operandType{static_cast<int32_t>(type),
                                                    detail::count(dimensions),
                                                    detail::data(dimensions), scale, zeroPoint} {}
    OperandType(Type type, std::vector<uint32_t> shape, const SymmPerChannelQuantParams &perChannel)
        : OperandType(type, std::move(shape), 0, 0, perChannel) {}
    OperandType(Type type, std::vector<uint32_t> shape, float scale, int32_t zeroPoint,
                std::optional<SymmPerChannelQuantParams> perChannel)
        : OperandType(type, std::move(shape), scale, zeroPoint) {
        channelQuant = std::move(perChannel);
    }
    OperandType(const OperandType &other)
        : OperandType(static_cast<Type>(other.operandType.type), other.dimensions,
                      other.operandType.scale, other.operandType.zeroPoint, other.channelQuant) {}
    OperandType &operator=(OperandType other) {
        dimensions.swap(other.dimensions);
        operandType = other.operandType;
        channelQuant.swap(other.channelQuant);
        return *this;
    }
};

class Memory : public detail::Handle<ANeuralNetworksMemory, ANeuralNetworksMemory_free> {
  public:
    Memory(size_t size, int protect, int fd, size_t offset) {
        make(ANeuralNetworksMemory_createFromFd, size, protect, fd, offset);
    }
    Memory(AHardwareBuffer *buffer) {
        make(ANeuralNetworksMemory_createFromAHardwareBuffer, buffer);
    }
    // Takes over `memory`, such as one made from a descriptor.
    Memory(ANeuralNetworksMemory *memory) : Handle(memory) {}

    ANeuralNetworksMemory *get() const { return getHandle(); }
};

// The building calls return no Result. The first to fail makes the model invalid, and finish()
// gives its reason.
class Model : public detail::Handle<ANeuralNetworksModel, ANeuralNetworksModel_free> {
  public:
    Model() { note(make(ANeuralNetworksModel_create)); }

    // Returns the new operand's index.
    uint32_t addOperand(const OperandType *type) {
        const uint32_t index = operandCount_++;
        note(call(ANeuralNetworksModel_addOperand, &type->operandType));
        if (type->channelQuant)
            note(call(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams,
                      static_cast<int32_t>(index), &type->channelQuant->params));
        return index;
    }
    // A `value` of more than 128 bytes must last until finish().
    template <typename T> uint32_t addConstantOperand(const OperandType *type, const T &value) {
        const uint32_t index = addOperand(type);
        setOperandValue(index, &value);
        return index;
    }
    uint32_t addModelOperand(const Model *value) {
        const OperandType type(Type::MODEL, {});
        const uint32_t index = addOperand(&type);
        setOperandValueFromModel(index, value);
        return index;
    }

    void setOperandValue(uint32_t index, const void *buffer, size_t length) {
        note(call(ANeuralNetworksModel_setOperandValue, static_cast<int32_t>(index), buffer,
                  length));
    }
    template <typename T> void setOperandValue(uint32_t index, const T *value) {
        setOperandValue(index, value, sizeof(T));
    }
    void setOperandValueFromMemory(uint32_t index, const Memory *memory, size_t offset,
                                   size_t length) {
        note(call(ANeuralNetworksModel_setOperandValueFromMemory, static_cast<int32_t>(index),
                  memory->get(), offset, length));
    }
    void setOperandValueFromModel(uint32_t index, const Model *value) {
        note(call(ANeuralNetworksModel_setOperandValueFromModel, static_cast<int32_t>(index),
                  value->getHandle()));
    }

    void addOperation(ANeuralNetworksOperationType type, const std::vector<uint32_t> &inputs,
                      const std::vector<uint32_t> &outputs) {
        note(call(ANeuralNetworksModel_addOperation, type, detail::count(inputs), inputs.data(),
                  detail::count(outputs), outputs.data()));
    }
    void identifyInputsAndOutputs(const std::vector<uint32_t> &inputs,
                                  const std::vector<uint32_t> &outputs) {
        note(call(ANeuralNetworksModel_identifyInputsAndOutputs, detail::count(inputs),
                  inputs.data(), detail::count(outputs), outputs.data()));
    }
    void relaxComputationFloat32toFloat16(bool allow) {
        if (note(call(ANeuralNetworksModel_relaxComputationFloat32toFloat16, allow)) ==
            Result::NO_ERROR)
            relaxed_ = allow;
    }

    Result finish() {
        if (!firstError_) return note(call(ANeuralNetworksModel_finish));
        nnport_set_last_error(firstError_->c_str());
        return Result::BAD_STATE;
    }

    bool isValid() const { return Handle::isValid() && !firstError_; }
    bool isRelaxed() const { return relaxed_; }

  private:
    Result note(Result result) {
        if (result != Result::NO_ERROR && !firstError_) firstError_ = nnport_last_error();
        return result;
    }

    std::optional<std::string> firstError_;
    uint32_t operandCount_ = 0;
    bool relaxed_ = false;
};

class Event : public detail::Handle<ANeuralNetworksEvent, ANeuralNetworksEvent_free> {
  public:
    Event() = default;
    Event(int syncFenceFd) { make(ANeuralNetworksEvent_createFromSyncFenceFd, syncFenceFd); }

    Result wait() const { return call(ANeuralNetworksEvent_wait); }
    Result getSyncFenceFd(int *syncFenceFd) const {
        return call(ANeuralNetworksEvent_getSyncFenceFd, syncFenceFd);
    }
    // Takes over `event`, and frees the one held before.
    void set(ANeuralNetworksEvent *event) { *this = Event(Adopt(), event); }

  private:
    struct Adopt {};
    Event(Adopt, ANeuralNetworksEvent *event) : Handle(event) {}
};

class Compilation
    : public detail::Handle<ANeuralNetworksCompilation, ANeuralNetworksCompilation_free> {
  public:
    Compilation() = default;
    Compilation(const Model *model) { make(ANeuralNetworksCompilation_create, model->getHandle()); }

    static std::pair<Result, Compilation>
    createForDevices(const Model *model,
                     const std::vector<const ANeuralNetworksDevice *> &devices) {
        Compilation made;
        const Result result = made.make(ANeuralNetworksCompilation_createForDevices,
                                        model->getHandle(), devices.data(), detail::count(devices));
        return {result, std::move(made)};
    }
    static std::pair<Result, Compilation> createForDevice(const Model *model,
                                                          const ANeuralNetworksDevice *device) {
        return createForDevices(model, {device});
    }

    Result setPreference(ExecutePreference preference) {
        return call(ANeuralNetworksCompilation_setPreference, static_cast<int32_t>(preference));
    }
    Result setPriority(ExecutePriority priority) {
        return call(ANeuralNetworksCompilation_setPriority, static_cast<int>(priority));
    }
    Result setTimeout(uint64_t duration) {
        return call(ANeuralNetworksCompilation_setTimeout, duration);
    }
    Result setCaching(const std::string &cacheDir, const std::vector<uint8_t> &token) {
        if (token.size() == ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN)
            return call(ANeuralNetworksCompilation_setCaching, cacheDir.c_str(), token.data());
        nnport_set_last_error(
            ("setCaching: the token has " + std::to_string(token.size()) + " bytes, not 32")
                .c_str());
        return Result::BAD_DATA;
    }
    Result finish() { return call(ANeuralNetworksCompilation_finish); }

    Result getPreferredMemoryAlignmentForInput(uint32_t index, uint32_t *alignment) const {
        return call(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput, index,
                    alignment);
    }
    Result getPreferredMemoryPaddingForInput(uint32_t index, uint32_t *padding) const {
        return call(ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput, index, padding);
    }
    Result getPreferredMemoryAlignmentForOutput(uint32_t index, uint32_t *alignment) const {
        return call(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput, index,
                    alignment);
    }
    Result getPreferredMemoryPaddingForOutput(uint32_t index, uint32_t *padding) const {
        return call(ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput, index, padding);
    }
};

class Burst : public detail::Handle<ANeuralNetworksBurst, ANeuralNetworksBurst_free> {
  public:
    Burst(const Compilation *compilation) {
        make(ANeuralNetworksBurst_create, compilation->getHandle());
    }
};

class Execution : public detail::Handle<ANeuralNetworksExecution, ANeuralNetworksExecution_free> {
  public:
    enum class ComputeMode { SYNC, ASYNC, BURST, FENCED };

    Execution(const Compilation *compilation) : compilation_(compilation->getHandle()) {
        make(ANeuralNetworksExecution_create, compilation_);
    }

    Result setReusable(bool reusable) {
        return call(ANeuralNetworksExecution_setReusable, reusable);
    }
    Result enableInputAndOutputPadding(bool enable) {
        return call(ANeuralNetworksExecution_enableInputAndOutputPadding, enable);
    }
    Result setMeasureTiming(bool measure) {
        return call(ANeuralNetworksExecution_setMeasureTiming, measure);
    }
    Result setTimeout(uint64_t duration) {
        return call(ANeuralNetworksExecution_setTimeout, duration);
    }
    Result setLoopTimeout(uint64_t duration) {
        return call(ANeuralNetworksExecution_setLoopTimeout, duration);
    }

    Result setInput(uint32_t index, const void *buffer, size_t length,
                    const ANeuralNetworksOperandType *type = nullptr) {
        return call(ANeuralNetworksExecution_setInput, static_cast<int32_t>(index), type, buffer,
                    length);
    }
    Result setOutput(uint32_t index, void *buffer, size_t length,
                     const ANeuralNetworksOperandType *type = nullptr) {
        return call(ANeuralNetworksExecution_setOutput, static_cast<int32_t>(index), type, buffer,
                    length);
    }
    // These two bind the whole of *value: a scalar, an array or a struct.
    template <typename T>
    Result setInput(uint32_t index, const T *value,
                    const ANeuralNetworksOperandType *type = nullptr) {
        return setInput(index, value, sizeof(T), type);
    }
    template <typename T>
    Result setOutput(uint32_t index, T *value, const ANeuralNetworksOperandType *type = nullptr) {
        return setOutput(index, value, sizeof(T), type);
    }
    Result setInputFromMemory(uint32_t index, const Memory *memory, size_t offset, size_t length,
                              const ANeuralNetworksOperandType *type = nullptr) {
        return call(ANeuralNetworksExecution_setInputFromMemory, static_cast<int32_t>(index), type,
                    memory->get(), offset, length);
    }
    Result setOutputFromMemory(uint32_t index, const Memory *memory, size_t offset, size_t length,
                               const ANeuralNetworksOperandType *type = nullptr) {
        return call(ANeuralNetworksExecution_setOutputFromMemory, static_cast<int32_t>(index), type,
                    memory->get(), offset, length);
    }

    // In every mode, returns when the work has ended. BURST makes a burst for the one call, so it
    // needs the compilation still to exist; keep a Burst and call burstCompute() to use one for
    // many.
    Result compute(ComputeMode mode = ComputeMode::SYNC) {
        if (mode == ComputeMode::SYNC) return call(ANeuralNetworksExecution_compute);
        if (mode == ComputeMode::BURST) return computeInNewBurst();
        Event event;
        const Result started = mode == ComputeMode::ASYNC
                                   ? startCompute(&event)
                                   : startComputeWithDependencies({}, 0, &event);
        return started == Result::NO_ERROR ? event.wait() : started;
    }
    Result burstCompute(const Burst *burst) {
        return call(ANeuralNetworksExecution_burstCompute, burst->getHandle());
    }
    Result startCompute(Event *event) {
        return start(event, ANeuralNetworksExecution_startCompute);
    }
    // `event` may be one of the dependencies.
    Result startComputeWithDependencies(const std::vector<const Event *> &dependencies,
                                        uint64_t duration, Event *event) {
        std::vector<const ANeuralNetworksEvent *> handles;
        handles.reserve(dependencies.size());
        for (const Event *dependency : dependencies) handles.push_back(dependency->getHandle());
        return start(event, ANeuralNetworksExecution_startComputeWithDependencies,
                     detail::data(handles), detail::count(handles), duration);
    }

    // Fills `dimensions` when it returns OUTPUT_INSUFFICIENT_SIZE, too. A scalar has none.
    Result getOutputOperandDimensions(uint32_t index, std::vector<uint32_t> *dimensions) const {
        uint32_t rank = 0;
        const Result result =
            call(ANeuralNetworksExecution_getOutputOperandRank, static_cast<int32_t>(index), &rank);
        dimensions->resize(rank);
        if (rank == 0) return result;
        return call(ANeuralNetworksExecution_getOutputOperandDimensions,
                    static_cast<int32_t>(index), dimensions->data());
    }
    Result getDuration(Duration code, uint64_t *duration) const {
        return call(ANeuralNetworksExecution_getDuration, static_cast<int32_t>(code), duration);
    }

  private:
    template <typename Function, typename... Args>
    Result start(Event *event, Function function, Args... args) {
        ANeuralNetworksEvent *started = nullptr;
        const Result result = call(function, args..., &started);
        event->set(started);
        return result;
    }

    Result computeInNewBurst() {
        ANeuralNetworksBurst *burst = nullptr;
        int code = ANeuralNetworksBurst_create(compilation_, &burst);
        if (code == ANEURALNETWORKS_NO_ERROR)
            code = ANeuralNetworksExecution_burstCompute(getHandle(), burst);
        ANeuralNetworksBurst_free(burst);
        return static_cast<Result>(code);
    }

    ANeuralNetworksCompilation *compilation_;
};

} // namespace android::nn::wrapper

#endif
