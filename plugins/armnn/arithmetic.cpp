// Operations that compute without weights: element-wise ones, normalisations, reductions, pools and
// resizes.
#include "network.hpp"

#include <algorithm>
#include <limits>

namespace nnport_armnn {
namespace {

using Activation = armnn::ActivationFunction;
using Comparison = armnn::ComparisonOperation;
using Unary = armnn::UnaryOperation;
using Layer = armnn::IConnectableLayer;

void apply(Builder &b, Layer *layer, Value x) {
    b.yield(b.connect(layer, {x}, b.info(b.result(), dims_of(x))));
}
void map(Builder &b, Layer *layer) { apply(b, layer, b.input_as_it_lies(0)); }
void activation(Builder &b, const armnn::ActivationDescriptor &function) {
    map(b, b->AddActivationLayer(function));
}
void clamp(Builder &b, FuseCode code) { b.yield(b.activate(b.input_as_it_lies(0), code)); }
void unary(Builder &b, Unary function) { map(b, b->AddElementwiseUnaryLayer(function)); }

// Arm NN broadcasts between equal ranks only.
Value broadcast(Builder &b, Layer *layer) {
    const Dims y = b.dims(b.result());
    std::vector<Value> inputs;
    for (unsigned i = 0; i < 2; i++) {
        require_rank(b.operand(i), armnn::MaxNumOfTensorDimensions);
        Dims x = b.dims(i);
        x.insert(x.begin(), y.size() - x.size(), 1);
        inputs.push_back(b.input(i, x));
    }
    return b.connect(layer, inputs, b.info(b.result(), y));
}

void fused(Builder &b, Layer *layer) { b.yield(b.activate(broadcast(b, layer), b.integer(2))); }
void compare(Builder &b, Comparison test) { b.yield(broadcast(b, b->AddComparisonLayer(test))); }

// Arm NN aborts if it has to quantise a NaN. In these two NNAPI wants the largest value, so they
// feed it infinity.
void quantise(Builder &b) {
    static const float infinity = std::numeric_limits<float>::infinity();
    static const uint16_t half_infinity = 0x7c00;
    Value x = b.input(0, {product(b.dims(0))});
    const Info one = like(x, {1});
    const void *limit = one.GetDataType() == armnn::DataType::Float16
                            ? static_cast<const void *>(&half_infinity)
                            : &infinity;
    x = b.connect(b->AddMinimumLayer(), {b.filled(one, limit), x}, x->GetTensorInfo());
    apply(b, b->AddQuantizeLayer(), x);
}

void reciprocal_root(Builder &b) {
    Value x = b.input_as_it_lies(0);
    if (x->GetTensorInfo().IsQuantized()) x = b.activate(x, ANEURALNETWORKS_FUSED_RELU);
    apply(b, b->AddElementwiseUnaryLayer(Unary::Rsqrt), x);
}

// Input 0 as an NCHW image whose channels are the axis.
Value along(Builder &b, unsigned axis_input) {
    const Dims view = around(b.dims(0), b.integer(axis_input));
    return b.input(0, {view[0], view[1], view[2], 1});
}

void softmax(Builder &b) {
    armnn::SoftmaxDescriptor d;
    d.m_Beta = std::min(b.real(1), std::numeric_limits<float>::max());
    d.m_Axis = 1;
    Dims view = around(b.dims(0), b.integer(2));
    if (view[2] == 1) view.pop_back();
    apply(b, b.code() == ANEURALNETWORKS_SOFTMAX ? b->AddSoftmaxLayer(d) : b->AddLogSoftmaxLayer(d),
          b.input(0, view));
}

void l2_normalisation(Builder &b) {
    armnn::L2NormalizationDescriptor d;
    // A quantised input has no floor but for zero itself, and its smallest other sum is one step
    // squared.
    if (const float step = b.operand(0).scale) d.m_Eps = std::min(d.m_Eps, step * step);
    apply(b, b->AddL2NormalizationLayer(d), along(b, 1));
}

void local_response_normalisation(Builder &b) {
    Value x = along(b, 5);
    armnn::NormalizationDescriptor d;
    d.m_NormSize = 2 * std::min(unsigned(b.integer(1)), dims_of(x)[1]) + 1;
    d.m_K = b.real(2);
    d.m_Alpha = b.real(3);
    d.m_Beta = b.real(4);
    apply(b, b->AddNormalizationLayer(d), x);
}

void instance_normalisation(Builder &b) {
    armnn::InstanceNormalizationDescriptor d;
    d.m_Gamma = b.real(1);
    d.m_Beta = b.real(2);
    d.m_Eps = b.real(3);
    d.m_DataLayout = b.flag(4) ? armnn::DataLayout::NCHW : armnn::DataLayout::NHWC;
    apply(b, b->AddInstanceNormalizationLayer(d), b.input(0));
}

void mean(Builder &b) {
    Dims y = b.dims(0), axes;
    for (const int32_t axis : b.integers(1, {1})) axes.push_back(axis < 0 ? axis + y.size() : axis);
    std::sort(axes.begin(), axes.end());
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    for (const unsigned axis : axes) y[axis] = 1;
    Value x = b.input(0);
    b.yield(b.connect(b->AddMeanLayer({axes, true}), {x}, like(x, y)));
}

void arg_extreme(Builder &b, armnn::ArgMinMaxFunction function) {
    armnn::ArgMinMaxDescriptor d;
    d.m_Function = function;
    d.m_Axis = 1;
    const Dims view = around(b.dims(0), b.integer(1));
    b.yield(b.connect(b->AddArgMinMaxLayer(d), {b.input(0, view)},
                      b.info(b.result(), {view[0], view[2]})));
}

void pool(Builder &b, armnn::PoolingAlgorithm algorithm) {
    auto d = window<armnn::Pooling2dDescriptor>(b, 1);
    d.m_PoolType = algorithm;
    d.m_PoolWidth = b.integer(7, 1);
    d.m_PoolHeight = b.integer(8, 1);
    Value x = b.image(10), y = b.connect(b->AddPooling2dLayer(d), {x}, like(x, b.result_image(10)));
    b.yield_image(b.activate(y, b.integer(9)), 10);
}

void resize(Builder &b, armnn::ResizeMethod method) {
    armnn::ResizeDescriptor d;
    d.m_Method = method;
    d.m_TargetWidth = b.integer(1, 1);
    d.m_TargetHeight = b.integer(2, 1);
    d.m_DataLayout = armnn::DataLayout::NHWC;
    d.m_AlignCorners = b.flag(4);
    d.m_HalfPixelCenters = b.flag(5);
    Value x = b.image(3);
    b.yield_image(b.connect(b->AddResizeLayer(d), {x}, like(x, b.result_image(3))), 3);
}

} // namespace

bool convert_arithmetic(Builder &b) {
    switch (b.code()) {
    case ANEURALNETWORKS_ADD: fused(b, b->AddAdditionLayer()); break;
    case ANEURALNETWORKS_SUB: fused(b, b->AddSubtractionLayer()); break;
    case ANEURALNETWORKS_MUL: fused(b, b->AddMultiplicationLayer()); break;
    case ANEURALNETWORKS_DIV: fused(b, b->AddDivisionLayer()); break;
    case ANEURALNETWORKS_MAXIMUM: b.yield(broadcast(b, b->AddMaximumLayer())); break;
    case ANEURALNETWORKS_MINIMUM: b.yield(broadcast(b, b->AddMinimumLayer())); break;
    case ANEURALNETWORKS_PRELU: b.yield(broadcast(b, b->AddPreluLayer())); break;
    case ANEURALNETWORKS_EQUAL: compare(b, Comparison::Equal); break;
    case ANEURALNETWORKS_NOT_EQUAL: compare(b, Comparison::NotEqual); break;
    case ANEURALNETWORKS_LESS: compare(b, Comparison::Less); break;
    case ANEURALNETWORKS_LESS_EQUAL: compare(b, Comparison::LessOrEqual); break;
    case ANEURALNETWORKS_GREATER: compare(b, Comparison::Greater); break;
    case ANEURALNETWORKS_GREATER_EQUAL: compare(b, Comparison::GreaterOrEqual); break;
    case ANEURALNETWORKS_RELU: clamp(b, ANEURALNETWORKS_FUSED_RELU); break;
    case ANEURALNETWORKS_RELU1: clamp(b, ANEURALNETWORKS_FUSED_RELU1); break;
    case ANEURALNETWORKS_RELU6: clamp(b, ANEURALNETWORKS_FUSED_RELU6); break;
    case ANEURALNETWORKS_LOGISTIC: activation(b, {Activation::Sigmoid}); break;
    case ANEURALNETWORKS_TANH: activation(b, {Activation::TanH, 1, 1}); break;
    case ANEURALNETWORKS_ELU: activation(b, {Activation::Elu, b.real(1)}); break;
    case ANEURALNETWORKS_HARD_SWISH: activation(b, {Activation::HardSwish}); break;
    case ANEURALNETWORKS_ABS: unary(b, Unary::Abs); break;
    case ANEURALNETWORKS_NEG: unary(b, Unary::Neg); break;
    case ANEURALNETWORKS_EXP: unary(b, Unary::Exp); break;
    case ANEURALNETWORKS_SQRT: unary(b, Unary::Sqrt); break;
    case ANEURALNETWORKS_RSQRT: reciprocal_root(b); break;
    case ANEURALNETWORKS_FLOOR: map(b, b->AddFloorLayer()); break;
    case ANEURALNETWORKS_QUANTIZE: quantise(b); break;
    case ANEURALNETWORKS_DEQUANTIZE: map(b, b->AddDequantizeLayer()); break;
    case ANEURALNETWORKS_SOFTMAX:
    case ANEURALNETWORKS_LOG_SOFTMAX: softmax(b); break;
    case ANEURALNETWORKS_L2_NORMALIZATION: l2_normalisation(b); break;
    case ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION: local_response_normalisation(b); break;
    case ANEURALNETWORKS_INSTANCE_NORMALIZATION: instance_normalisation(b); break;
    case ANEURALNETWORKS_MEAN: mean(b); break;
    case ANEURALNETWORKS_ARGMAX: arg_extreme(b, armnn::ArgMinMaxFunction::Max); break;
    case ANEURALNETWORKS_ARGMIN: arg_extreme(b, armnn::ArgMinMaxFunction::Min); break;
    case ANEURALNETWORKS_AVERAGE_POOL_2D: pool(b, armnn::PoolingAlgorithm::Average); break;
    case ANEURALNETWORKS_MAX_POOL_2D: pool(b, armnn::PoolingAlgorithm::Max); break;
    case ANEURALNETWORKS_L2_POOL_2D: pool(b, armnn::PoolingAlgorithm::L2); break;
    case ANEURALNETWORKS_RESIZE_BILINEAR: resize(b, armnn::ResizeMethod::Bilinear); break;
    case ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR:
        resize(b, armnn::ResizeMethod::NearestNeighbor);
        break;
    default: return false;
    }
    return true;
}

} // namespace nnport_armnn
