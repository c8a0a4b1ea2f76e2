#include "network.hpp"

#include <armnnUtils/FloatingPointConverter.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace nnport_armnn {

Dims dims_of(Value x) {
    const armnn::TensorShape &shape = x->GetTensorInfo().GetShape();
    Dims dims(shape.GetNumDimensions());
    for (unsigned d = 0; d < dims.size(); d++) dims[d] = shape[d];
    return dims;
}

Info shaped(Info info, const Dims &dims) {
    info.SetShape({unsigned(dims.size()), dims.data()});
    return info;
}

unsigned product(const Dims &dims) {
    return std::accumulate(dims.begin(), dims.end(), 1u, std::multiplies<>());
}

Dims around(const Dims &dims, int axis) {
    const auto at = (axis < 0 ? dims.end() : dims.begin()) + axis;
    return {product({dims.begin(), at}), *at, product({at + 1, dims.end()})};
}

int32_t known_integer(const nnport_graph &graph, const nnport_operand &o) {
    if (o.type != ANEURALNETWORKS_INT32 || o.lifetime != NNPORT_CONSTANT) return 0;
    return *static_cast<const int32_t *>(nnport_span_data(&graph, o.value));
}

static armnn::DataType data_type(int32_t type) {
    using armnn::DataType;
    switch (type) {
    case ANEURALNETWORKS_TENSOR_FLOAT32: return DataType::Float32;
    case ANEURALNETWORKS_TENSOR_FLOAT16: return DataType::Float16;
    case ANEURALNETWORKS_INT32:
    case ANEURALNETWORKS_TENSOR_INT32: return DataType::Signed32;
    case ANEURALNETWORKS_TENSOR_BOOL8: return DataType::Boolean;
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM: return DataType::QAsymmU8;
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED: return DataType::QAsymmS8;
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM:
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL: return DataType::QSymmS8;
    case ANEURALNETWORKS_TENSOR_QUANT16_SYMM: return DataType::QSymmS16;
    default:
        throw Failure(ANEURALNETWORKS_OP_FAILED,
                      "Arm NN has no type for operand type " + std::to_string(type));
    }
}

// ---- Operands. ----

Builder::Builder(const nnport_graph &graph, Network &network, bool miniature)
    : graph_(graph), network_(network), miniature_(miniature) {
    if (miniature) return;
    values_.resize(graph.operand_count);
    positions_.resize(graph.operand_count);
    for (uint32_t i = 0; i < graph.input_count; i++) positions_[graph.inputs[i]] = int(i);
}

Dims Builder::dims(const nnport_operand &o) const {
    if (miniature_) return {1, 1, 1, 1};
    return o.shape.rank ? Dims(o.shape.dim, o.shape.dim + o.shape.rank) : Dims{1};
}

Info Builder::info(const nnport_operand &o, const Dims &dims) const {
    const armnn::TensorShape shape(unsigned(dims.size()), dims.data());
    if (o.type == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL) {
        const auto *scales = static_cast<const float *>(nnport_span_data(&graph_, o.extra));
        return {shape,
                data_type(o.type),
                {scales, scales + (miniature_ ? 1 : o.extra.length / sizeof *scales)},
                0};
    }
    // Arm NN would apply the scale of an int32 tensor, which NNAPI ignores.
    if (o.type == ANEURALNETWORKS_TENSOR_INT32) return {shape, data_type(o.type)};
    return {shape, data_type(o.type), o.scale, o.zero_point};
}

const void *Builder::parameter(unsigned i) const {
    static const int32_t zero = 0;
    return miniature_ ? &zero : nnport_span_data(&graph_, operand(i).value);
}

int32_t Builder::integer(unsigned i, int32_t neutral) const { return integers(i, {neutral})[0]; }

Integers Builder::integers(unsigned i, Integers neutral) const {
    if (miniature_) return neutral;
    const auto *first = static_cast<const int32_t *>(parameter(i));
    return {first, first + operand(i).value.length / sizeof *first};
}

float Builder::real(unsigned i) const {
    if (miniature_) return 1;
    const void *data = parameter(i);
    if (operand(i).type == ANEURALNETWORKS_FLOAT32) return *static_cast<const float *>(data);
    float widened;
    armnnUtils::FloatingPointConverter::ConvertFloat16To32(data, 1, &widened);
    return widened;
}

bool Builder::flag(unsigned i) const { return *static_cast<const uint8_t *>(parameter(i)); }

void *Builder::scratch(size_t length) { return scratch_.emplace_back(length).data(); }

armnn::ConstTensor Builder::constant(unsigned i, const Dims &view) {
    require(operand(i).lifetime == NNPORT_CONSTANT,
            "Arm NN takes weights and biases only as constants");
    const Info type = info(operand(i), view);
    return {type,
            miniature_ ? scratch(type.GetNumBytes()) : nnport_span_data(&graph_, operand(i).value)};
}

// An input or a constant gets its layer when first read, as Arm NN drops one that nothing reads.
Value Builder::fetch(unsigned i, const Dims &view) {
    const uint32_t index = nnport_inputs_of(&graph_, op_)[i];
    if (!miniature_ && values_[index]) return values_[index];
    const Info type = info(operand(i), view);
    Value x;
    if (operand(i).lifetime == NNPORT_CONSTANT) {
        x = connect((*this)->AddConstantLayer(constant(i, view)), {}, type);
    } else {
        const int binding = miniature_ ? int(i) : positions_[index];
        x = connect((*this)->AddInputLayer(binding), {}, type);
        network_.inputs.emplace_back(binding, type);
    }
    return miniature_ ? x : values_[index] = x;
}

Value Builder::input(unsigned i, const Dims &view) { return reshape(fetch(i, view), view); }

Value Builder::input_as_it_lies(unsigned i) {
    return fetch(i, dims(i).size() > 4 ? Dims{product(dims(i))} : dims(i));
}

Value Builder::indices(unsigned i, unsigned limit, const char *operation) {
    require(operand(i).lifetime == NNPORT_CONSTANT || operand(i).lifetime == NNPORT_INPUT,
            "Arm NN aborts on an index out of range, and computed indices cannot be checked first");
    const unsigned count = product(dims(i));
    if (!miniature_)
        network_.index_checks.push_back(
            {operation, operand(i).lifetime == NNPORT_CONSTANT ? parameter(i) : nullptr,
             positions_[nnport_inputs_of(&graph_, op_)[i]], count, limit});
    return input(i, {count});
}

void Builder::yield(Value y, unsigned i) {
    // An operation that copies stored values may still declare another scale for them.
    const Info declared = info(result(i), dims_of(y));
    if (declared.IsQuantized() && !declared.IsTypeSpaceMatch(y->GetTensorInfo()))
        y = copy(y, declared);
    if (miniature_)
        y->Connect((*this)->AddOutputLayer(int(i))->GetInputSlot(0));
    else
        values_[nnport_outputs_of(&graph_, op_)[i]] = y;
}

void Builder::bind_output(uint32_t operand, int binding) {
    values_[operand]->Connect((*this)->AddOutputLayer(binding)->GetInputSlot(0));
    network_.outputs.emplace_back(binding, values_[operand]->GetTensorInfo());
}

Value Builder::image(unsigned layout) {
    return flag(layout) ? transpose(input(0), {0, 2, 3, 1}) : input(0);
}

Dims Builder::result_image(unsigned layout) const {
    const Dims y = dims(result());
    return flag(layout) ? Dims{y[0], y[2], y[3], y[1]} : y;
}

void Builder::yield_image(Value y, unsigned layout) {
    yield(flag(layout) ? transpose(y, {0, 3, 1, 2}) : y);
}

// ---- Layers that several operations need. ----

Value Builder::connect(armnn::IConnectableLayer *layer, const std::vector<Value> &inputs,
                       const Info &output) {
    for (unsigned i = 0; i < inputs.size(); i++) inputs[i]->Connect(layer->GetInputSlot(i));
    layer->GetOutputSlot(0).SetTensorInfo(output);
    return &layer->GetOutputSlot(0);
}

Value Builder::filled(const Info &info, const void *element) {
    const size_t length = info.GetNumBytes(), size = length / info.GetNumElements();
    auto *data = static_cast<char *>(scratch(length));
    for (size_t at = 0; at < length; at += size) std::memcpy(data + at, element, size);
    return connect((*this)->AddConstantLayer({info, data}), {}, info);
}

Value Builder::reshape(Value x, const Dims &dims) {
    if (dims_of(x) == dims) return x;
    const Info y = like(x, dims);
    return connect((*this)->AddReshapeLayer(y.GetShape()), {x}, y);
}

Value Builder::transpose(Value x, const Dims &order) {
    const Dims from = dims_of(x);
    Dims to;
    for (const unsigned d : order) to.push_back(from[d]);
    const armnn::PermutationVector permutation(order.data(), unsigned(order.size()));
    return connect((*this)->AddTransposeLayer(permutation), {x}, like(x, to));
}

// A slice of the whole: unlike a reshape, Arm NN's optimiser leaves it alone.
Value Builder::copy(Value x, const Info &as) {
    const Dims dims = dims_of(x);
    return connect((*this)->AddSliceLayer({Dims(dims.size()), dims}), {x}, as);
}

Value Builder::concatenate(const std::vector<Value> &parts, unsigned axis, const Info &as) {
    Dims dims = dims_of(parts[0]);
    armnn::OriginsDescriptor origins(uint32_t(parts.size()), uint32_t(dims.size()));
    origins.SetConcatAxis(axis);
    dims[axis] = 0;
    for (unsigned i = 0; i < parts.size(); i++) {
        origins.SetViewOriginCoord(i, axis, dims[axis]);
        dims[axis] += dims_of(parts[i])[axis];
    }
    return connect((*this)->AddConcatLayer(origins), parts, shaped(as, dims));
}

std::vector<Value> Builder::split(Value x, unsigned axis, unsigned count) {
    Dims dims = dims_of(x);
    dims[axis] /= count;
    armnn::ViewsDescriptor views(count, uint32_t(dims.size()));
    for (unsigned i = 0; i < count; i++) {
        views.SetViewOriginCoord(i, axis, i * dims[axis]);
        for (unsigned d = 0; d < dims.size(); d++) views.SetViewSize(i, d, dims[d]);
    }
    armnn::IConnectableLayer *layer = (*this)->AddSplitterLayer(views);
    x->Connect(layer->GetInputSlot(0));
    std::vector<Value> parts;
    for (unsigned i = 0; i < count; i++)
        parts.emplace_back(&layer->GetOutputSlot(i))->SetTensorInfo(like(x, dims));
    return parts;
}

Value Builder::activate(Value x, int32_t fuse_code) {
    static const int32_t low[] = {0, 0, -1, 0}, high[] = {0, INT32_MAX, 1, 6};
    if (!fuse_code) return x;
    const Info y = x->GetTensorInfo(), one = shaped(y, Dims(y.GetNumDimensions(), 1));
    if (y.GetDataType() == armnn::DataType::Signed32) {
        x = connect((*this)->AddMaximumLayer(), {x, filled(one, &low[fuse_code])}, y);
        return connect((*this)->AddMinimumLayer(), {x, filled(one, &high[fuse_code])}, y);
    }
    using Function = armnn::ActivationFunction;
    const Function function =
        fuse_code == ANEURALNETWORKS_FUSED_RELU ? Function::ReLu : Function::BoundedReLu;
    return connect(
        (*this)->AddActivationLayer({function, float(high[fuse_code]), float(low[fuse_code])}), {x},
        y);
}

// ---- Graphs. ----

// Why a layer that Arm NN has would give a wrong result, or nullptr.
static const char *known_fault(const nnport_graph &graph, const Builder &b) {
    const bool integers = b.operand(0).type == ANEURALNETWORKS_TENSOR_INT32;
    const char *const through_floats =
        "Arm NN passes int32 through float32 here, which is inexact past 2^24";
    switch (b.code()) {
    case ANEURALNETWORKS_DIV:
        return integers ? "Arm NN's int32 division rounds toward zero, and kills the process on a "
                          "zero divisor"
                        : nullptr;
    case ANEURALNETWORKS_EMBEDDING_LOOKUP:
    case ANEURALNETWORKS_PACK:
        return b.operand(1).type == ANEURALNETWORKS_TENSOR_INT32 ? through_floats : nullptr;
    case ANEURALNETWORKS_ABS:
    case ANEURALNETWORKS_NEG:
    case ANEURALNETWORKS_ARGMAX:
    case ANEURALNETWORKS_ARGMIN:
    case ANEURALNETWORKS_EQUAL:
    case ANEURALNETWORKS_NOT_EQUAL:
    case ANEURALNETWORKS_LESS:
    case ANEURALNETWORKS_LESS_EQUAL:
    case ANEURALNETWORKS_GREATER:
    case ANEURALNETWORKS_GREATER_EQUAL:
    case ANEURALNETWORKS_GATHER:
    case ANEURALNETWORKS_SPLIT: return integers ? through_floats : nullptr;
    case ANEURALNETWORKS_DETECTION_POSTPROCESSING:
        return "Arm NN gives labels and counts as floats, and has no layer to cast them";
    case ANEURALNETWORKS_LSTM:
        return known_integer(graph, b.operand(20))
                   ? nullptr
                   : "Arm NN's LSTM is wrong without an activation, so that must be a constant "
                     "other than 0";
    case ANEURALNETWORKS_QUANTIZED_LSTM:
        return "Arm NN's layer does not follow NNAPI's integer arithmetic, and its states differ";
    case ANEURALNETWORKS_QUANTIZED_16BIT_LSTM:
        return "NNAPI pairs the input with the recurrent weights, which Arm NN's layer cannot "
               "express";
    default: return nullptr;
    }
}

// An extended model may pad or average an empty tensor, which Arm NN cannot hold. The result is a
// constant.
void Builder::fold() {
    const Info y = info(result(), dims(result()));
    void *data = scratch(y.GetNumBytes());
    const std::vector<const void *> unread(input_count());
    nnport_status status;
    if (const int code = host->evaluate(&graph_, uint32_t(op_ - graph_.operations), unread.data(),
                                        &data, &status))
        throw Failure(code, status.why);
    yield(connect((*this)->AddConstantLayer({y, data}), {}, y));
}

void Builder::add(const nnport_operation &operation) {
    op_ = &operation;
    const char *fault = known_fault(graph_, *this);
    require(!fault, fault);
    const bool takes_empty = code() == ANEURALNETWORKS_PAD || code() == ANEURALNETWORKS_PAD_V2 ||
                             code() == ANEURALNETWORKS_MEAN;
    if (takes_empty && !product(dims(0)))
        fold();
    else
        require(convert_arithmetic(*this) || convert_weighted(*this) || convert_movement(*this),
                "Arm NN has no layer for it");
    scratch_.clear();
}

static bool holds_data(const nnport_operand &o) {
    return o.lifetime != NNPORT_OMITTED && !std::count(o.shape.dim, o.shape.dim + o.shape.rank, 0u);
}

// Arm NN has no empty tensors, and drops unread layers along with the inputs that only they read.
static std::vector<const nnport_operation *> needed_operations(const nnport_graph &g) {
    std::vector<bool> read(g.operand_count);
    for (uint32_t i = 0; i < g.output_count; i++) read[g.outputs[i]] = true;
    std::vector<const nnport_operation *> needed;
    for (const nnport_operation *op = g.operations + g.operation_count; op-- != g.operations;) {
        const uint32_t *in = nnport_inputs_of(&g, op), *out = nnport_outputs_of(&g, op);
        if (std::none_of(out, out + op->output_count,
                         [&](uint32_t o) { return read[o] && holds_data(g.operands[o]); }))
            continue;
        needed.push_back(op);
        for (uint32_t k = 0; k < op->input_count && op->code != ANEURALNETWORKS_RANK; k++)
            read[in[k]] = true;
    }
    return {needed.rbegin(), needed.rend()};
}

Network convert(const nnport_graph &graph) {
    Network network;
    Builder builder(graph, network, false);
    for (const nnport_operation *op : needed_operations(graph)) builder.add(*op);
    for (uint32_t i = 0; i < graph.output_count; i++)
        if (holds_data(graph.operands[graph.outputs[i]]))
            builder.bind_output(graph.outputs[i], int(i));
    return network;
}

Network convert_miniature(const nnport_graph &graph, const nnport_operation &operation) {
    Network network;
    Builder(graph, network, true).add(operation);
    return network;
}

} // namespace nnport_armnn
