// Operations whose weights Arm NN copies into the layer: convolutions, FULLY_CONNECTED and LSTM.
#include "network.hpp"

#include <armnn/LstmParams.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnnUtils/Transpose.hpp>

namespace nnport_armnn {
namespace {

using armnn::ConstTensor;
using Bias = armnn::Optional<ConstTensor>;

// Input 2. Arm NN reads a quantised bias by its own scales, which NNAPI leaves at 0 beside
// per-channel weights.
ConstTensor bias_for(Builder &b, const ConstTensor &weights) {
    ConstTensor bias = b.constant(2, {product(b.dims(2))});
    if (!weights.GetInfo().IsQuantized()) return bias;
    std::vector<float> scales = weights.GetInfo().GetQuantizationScales();
    for (float &scale : scales) scale *= b.operand(0).scale;
    bias.GetInfo().SetQuantizationScales(scales);
    bias.GetInfo().SetQuantizationDim(weights.GetInfo().GetQuantizationDim());
    return bias;
}

template <class Descriptor> Descriptor convolution_window(const Builder &b) {
    auto d = window<Descriptor>(b, 3);
    d.m_BiasEnabled = true;
    return d;
}

// The activation is the input before the layout flag.
void finish_convolution(Builder &b, armnn::IConnectableLayer *layer, unsigned layout) {
    Value y = b.connect(layer, {b.image(layout)}, b.info(b.result(), b.result_image(layout)));
    b.yield_image(b.activate(y, b.integer(layout - 1)), layout);
}

void convolution(Builder &b) {
    auto d = convolution_window<armnn::Convolution2dDescriptor>(b);
    d.m_DilationX = b.integer(11, 1);
    d.m_DilationY = b.integer(12, 1);
    const ConstTensor weights = b.constant(1, b.dims(1));
    finish_convolution(b, b->AddConvolution2dLayer(d, weights, Bias(bias_for(b, weights))), 10);
}

void depthwise_convolution(Builder &b) {
    auto d = convolution_window<armnn::DepthwiseConvolution2dDescriptor>(b);
    d.m_DilationX = b.integer(12, 1);
    d.m_DilationY = b.integer(13, 1);
    const Dims w = b.dims(1);
    const unsigned multiplier = b.integer(9, 1), channels = w[3] / multiplier;
    const ConstTensor given = b.constant(1, {w[1], w[2], channels, multiplier});
    void *moved = b.scratch(given.GetNumBytes());
    armnnUtils::Transpose(given.GetShape(), {3, 2, 0, 1}, given.GetMemoryArea(), moved,
                          armnn::GetDataTypeSize(given.GetDataType()));
    const ConstTensor weights(shaped(given.GetInfo(), {multiplier, channels, w[1], w[2]}), moved);
    finish_convolution(b, b->AddDepthwiseConvolution2dLayer(d, weights, Bias(bias_for(b, weights))),
                       11);
}

void transposed_convolution(Builder &b) {
    auto d = convolution_window<armnn::TransposeConvolution2dDescriptor>(b);
    // Arm NN's own formula for the shape aborts on some batches, and has no negative padding at the
    // end.
    d.m_OutputShapeEnabled = true;
    d.m_OutputShape = b.result_image(10);
    d.m_PadRight = std::max(b.integer(4), 0);
    d.m_PadBottom = std::max(b.integer(6), 0);
    const ConstTensor weights = b.constant(1, b.dims(1));
    finish_convolution(b, b->AddTransposeConvolution2dLayer(d, weights, Bias(bias_for(b, weights))),
                       10);
}

// One of `count` equal parts along the first dimension.
ConstTensor part_of(const ConstTensor &whole, unsigned part, unsigned count) {
    Info info = whole.GetInfo();
    const unsigned rows = info.GetShape()[0] /= count;
    if (info.HasPerAxisQuantization()) {
        const std::vector<float> scales = info.GetQuantizationScales();
        info.SetQuantizationScales(
            {scales.begin() + part * rows, scales.begin() + (part + 1) * rows});
    }
    return {info, static_cast<const char *>(whole.GetMemoryArea()) + part * info.GetNumBytes()};
}

void grouped_convolution(Builder &b) {
    const auto d = convolution_window<armnn::Convolution2dDescriptor>(b);
    const unsigned groups = b.integer(9, 1);
    const ConstTensor weights = b.constant(1, b.dims(1)), bias = bias_for(b, weights);
    Info y = b.info(b.result(), b.result_image(11));
    y.GetShape()[3] /= groups;
    std::vector<Value> parts = b.split(b.image(11), 3, groups);
    for (unsigned g = 0; g < groups; g++)
        parts[g] = b.connect(b->AddConvolution2dLayer(d, part_of(weights, g, groups),
                                                      Bias(part_of(bias, g, groups))),
                             {parts[g]}, y);
    b.yield_image(b.activate(b.concatenate(parts, 3, y), b.integer(10)), 11);
}

Dims matrix(const Dims &dims) { return {dims[0], dims[1]}; }

void fully_connected(Builder &b) {
    armnn::FullyConnectedDescriptor d;
    d.m_BiasEnabled = d.m_TransposeWeightMatrix = true;
    const Dims w = matrix(b.dims(1)), y = matrix(b.dims(b.result()));
    const ConstTensor weights = b.constant(1, w);
    armnn::IConnectableLayer *layer =
        b->AddFullyConnectedLayer(d, weights, Bias(bias_for(b, weights)));
    b.yield(b.activate(b.connect(layer, {b.input(0, {y[0], w[1]})}, b.info(b.result(), y)),
                       b.integer(3)));
}

void lstm(Builder &b) {
    armnn::LstmInputParams p;
    const ConstTensor **const fields[] = {
        &p.m_InputToInputWeights,     &p.m_InputToForgetWeights,
        &p.m_InputToCellWeights,      &p.m_InputToOutputWeights,
        &p.m_RecurrentToInputWeights, &p.m_RecurrentToForgetWeights,
        &p.m_RecurrentToCellWeights,  &p.m_RecurrentToOutputWeights,
        &p.m_CellToInputWeights,      &p.m_CellToForgetWeights,
        &p.m_CellToOutputWeights,     &p.m_InputGateBias,
        &p.m_ForgetGateBias,          &p.m_CellBias,
        &p.m_OutputGateBias,          &p.m_ProjectionWeights,
        &p.m_ProjectionBias,          &p.m_InputLayerNormWeights,
        &p.m_ForgetLayerNormWeights,  &p.m_CellLayerNormWeights,
        &p.m_OutputLayerNormWeights};
    ConstTensor weights[std::size(fields)];
    for (unsigned k = 0; k < std::size(fields); k++) {
        const unsigned i = k < 17 ? k + 1 : k + 6; // inputs 1 to 17, and 23 to 26
        if (!b.has(i)) continue;
        weights[k] = b.constant(i, i <= 8 || i == 16 ? matrix(b.dims(i)) : Dims{b.dims(i)[0]});
        *fields[k] = &weights[k];
    }
    armnn::LstmDescriptor d;
    d.m_ActivationFunc = b.integer(20, ANEURALNETWORKS_FUSED_RELU);
    d.m_ClippingThresCell = b.real(21);
    d.m_ClippingThresProj = b.real(22);
    d.m_CifgEnabled = !p.m_InputToInputWeights;
    d.m_PeepholeEnabled = p.m_CellToOutputWeights;
    d.m_ProjectionEnabled = p.m_ProjectionWeights;
    d.m_LayerNormEnabled = p.m_OutputLayerNormWeights;

    const Dims h = matrix(b.dims(18)), c = matrix(b.dims(19));
    const Info scratch = b.info(b.result(), {c[0], c[1] * (d.m_CifgEnabled ? 3 : 4)});
    armnn::IConnectableLayer *layer = b->AddLstmLayer(d, p);
    b.connect(layer, {b.input(0, matrix(b.dims(0))), b.input(18, h), b.input(19, c)}, scratch);
    const float zero = 0;
    b.yield(b.filled(scratch, &zero)); // as on the built-in devices
    for (unsigned i = 1; i < 4; i++) {
        layer->GetOutputSlot(i).SetTensorInfo(shaped(scratch, i == 2 ? c : h));
        b.yield(&layer->GetOutputSlot(i), i);
    }
}

} // namespace

bool convert_weighted(Builder &b) {
    switch (b.code()) {
    case ANEURALNETWORKS_CONV_2D: convolution(b); break;
    case ANEURALNETWORKS_DEPTHWISE_CONV_2D: depthwise_convolution(b); break;
    case ANEURALNETWORKS_GROUPED_CONV_2D: grouped_convolution(b); break;
    case ANEURALNETWORKS_TRANSPOSE_CONV_2D: transposed_convolution(b); break;
    case ANEURALNETWORKS_FULLY_CONNECTED: fully_connected(b); break;
    case ANEURALNETWORKS_LSTM: lstm(b); break;
    default: return false;
    }
    return true;
}

} // namespace nnport_armnn
