// Operations that move elements without computing on them.
#include "network.hpp"

#include <algorithm>

namespace nnport_armnn {
namespace {

using Paddings = std::vector<std::pair<unsigned, unsigned>>;
constexpr auto NHWC = armnn::DataLayout::NHWC;

Dims sizes(const Integers &values) { return {values.begin(), values.end()}; }

Paddings paddings(const Integers &values) {
    Paddings pairs;
    for (size_t i = 0; i < values.size(); i += 2) pairs.emplace_back(values[i], values[i + 1]);
    return pairs;
}

Value rearrange(Builder &b, armnn::IConnectableLayer *layer, Value x, const Dims &y) {
    return b.connect(layer, {x}, like(x, y));
}

void transpose(Builder &b) {
    Dims order(b.dims(0).size());
    for (unsigned d = 0; d < order.size(); d++) order[d] = order.size() - 1 - d;
    b.yield(b.transpose(b.input(0), b.has(1) ? sizes(b.integers(1, {0, 1, 2, 3})) : order));
}

void shuffle_channels(Builder &b) {
    const Dims view = around(b.dims(0), b.integer(2));
    const unsigned groups = b.integer(1, 1);
    b.yield(b.transpose(b.input(0, {view[0], groups, view[1] / groups, view[2]}), {0, 2, 1, 3}));
}

void concatenate(Builder &b) {
    const unsigned count = b.input_count() - 1;
    std::vector<Value> parts;
    for (unsigned i = 0; i < count; i++)
        if (product(b.dims(i))) parts.push_back(b.input(i));
    b.yield(b.concatenate(parts, b.integer(count), b.info(b.result(), {1})));
}

void pack(Builder &b) {
    const Dims y = around(b.dims(b.result()), b.integer(0)), part = {y[0], y[2]};
    std::vector<Value> parts;
    for (unsigned i = 1; i < b.input_count(); i++) parts.push_back(b.input(i, part));
    const unsigned count = parts.size();
    b.yield(b.connect(b->AddStackLayer({1, count, {y[0], y[2]}}), parts,
                      like(parts[0], {y[0], count, y[2]})));
}

void split(Builder &b) {
    const unsigned count = b.output_count();
    const Dims part = around(b.dims(b.result()), b.integer(1));
    const std::vector<Value> parts =
        b.split(b.input(0, {part[0], part[1] * count, part[2]}), 1, count);
    for (unsigned i = 0; i < count; i++) b.yield(parts[i], i);
}

void slice(Builder &b) {
    require_rank(b.operand(0), 4);
    const Dims y = b.dims(b.result());
    b.yield(rearrange(b, b->AddSliceLayer({sizes(b.integers(1, {0, 0, 0, 0})), y}), b.input(0), y));
}

// Arm NN's masks and clamps differ from NNAPI's, so it gets just the first and last index of each
// dimension.
Value stride_through(Builder &b, Value x, const Integers &first, const Integers &strides,
                     const Dims &counts) {
    armnn::StridedSliceDescriptor d(first, first, strides);
    for (unsigned i = 0; i < counts.size(); i++) {
        if (counts[i] == 1) d.m_Stride[i] = 1;
        d.m_End[i] += int(counts[i] - 1) * d.m_Stride[i] + (d.m_Stride[i] > 0 ? 1 : -1);
        if (d.m_End[i] < 0) d.m_EndMask |= 1 << i;
    }
    return rearrange(b, b->AddStridedSliceLayer(d), x, counts);
}

void strided_slice(Builder &b) {
    const Dims x = b.dims(0), y = b.dims(b.result());
    const Integers strides = b.integers(3, {1, 1, 1, 1});
    Integers first = b.integers(1, {0, 0, 0, 0});
    Dims counts;
    for (unsigned i = 0, kept = 0; i < x.size(); i++) {
        const int last = int(x[i]) - 1;
        if (b.integer(4) >> i & 1) first[i] = strides[i] > 0 ? 0 : last;
        first[i] = std::clamp(first[i] < 0 ? first[i] + last + 1 : first[i], 0, last);
        counts.push_back(b.integer(6) >> i & 1 ? 1 : y[kept++]);
    }
    b.yield(stride_through(b, b.input(0), first, strides, counts));
}

void reverse(Builder &b) {
    const Dims view = around(b.dims(0), b.integer(1));
    b.yield(stride_through(b, b.input(0, view), {0, int(view[1]) - 1, 0}, {1, -1, 1}, view));
}

// Arm NN gathers along the first axis only.
void gather(Builder &b, unsigned values, unsigned indices, int axis, const char *name) {
    const Dims view = around(b.dims(values), axis);
    const unsigned count = product(b.dims(indices));
    Value x = b.transpose(b.input(values, view), {1, 0, 2});
    Value y = b.connect(b->AddGatherLayer(armnn::GatherDescriptor()),
                        {x, b.indices(indices, view[1], name)}, like(x, {count, view[0], view[2]}));
    b.yield(b.transpose(y, {1, 0, 2}));
}

void pad(Builder &b) {
    float value = float(b.operand(0).zero_point); // as it is stored
    if (b.code() == ANEURALNETWORKS_PAD_V2)
        value = b.operand(0).scale ? float(b.integer(2)) : b.real(2);
    Value y = rearrange(b, b->AddPadLayer({paddings(b.integers(1, Integers(8))), value}),
                        b.input(0), b.dims(b.result()));
    // Arm NN would fold the padding into a convolution that follows, whatever its value and its
    // axes.
    b.yield(b.copy(y, y->GetTensorInfo()));
}

void blocks(Builder &b, armnn::IConnectableLayer *layer, unsigned layout) {
    b.yield_image(rearrange(b, layer, b.image(layout), b.result_image(layout)), layout);
}

void space_to_batch(Builder &b) {
    armnn::SpaceToBatchNdDescriptor d(sizes(b.integers(1, {1, 1})),
                                      paddings(b.integers(2, Integers(4))));
    d.m_DataLayout = NHWC;
    blocks(b, b->AddSpaceToBatchNdLayer(d), 3);
}

void batch_to_space(Builder &b) {
    armnn::BatchToSpaceNdDescriptor d(sizes(b.integers(1, {1, 1})), Paddings(2));
    d.m_DataLayout = NHWC;
    blocks(b, b->AddBatchToSpaceNdLayer(d), 2);
}

// FILL and RANK are known once their parameters and shapes are.
void fill(Builder &b, const void *element) {
    b.yield(b.filled(b.info(b.result(), {product(b.dims(b.result()))}), element));
}

} // namespace

bool convert_movement(Builder &b) {
    switch (b.code()) {
    case ANEURALNETWORKS_RESHAPE:
    case ANEURALNETWORKS_SQUEEZE:
    case ANEURALNETWORKS_EXPAND_DIMS:
        b.yield(b.input_as_it_lies(0));
        break; // each reader reshapes for itself
    case ANEURALNETWORKS_TRANSPOSE: transpose(b); break;
    case ANEURALNETWORKS_CHANNEL_SHUFFLE: shuffle_channels(b); break;
    case ANEURALNETWORKS_CONCATENATION: concatenate(b); break;
    case ANEURALNETWORKS_PACK: pack(b); break;
    case ANEURALNETWORKS_SPLIT: split(b); break;
    case ANEURALNETWORKS_SLICE: slice(b); break;
    case ANEURALNETWORKS_STRIDED_SLICE: strided_slice(b); break;
    case ANEURALNETWORKS_REVERSE: reverse(b); break;
    case ANEURALNETWORKS_GATHER: gather(b, 0, 2, b.integer(1), "GATHER"); break;
    case ANEURALNETWORKS_EMBEDDING_LOOKUP: gather(b, 1, 0, 0, "EMBEDDING_LOOKUP"); break;
    case ANEURALNETWORKS_PAD:
    case ANEURALNETWORKS_PAD_V2: pad(b); break;
    case ANEURALNETWORKS_SPACE_TO_DEPTH:
        blocks(b, b->AddSpaceToDepthLayer({unsigned(b.integer(1, 1)), NHWC}), 2);
        break;
    case ANEURALNETWORKS_DEPTH_TO_SPACE:
        blocks(b, b->AddDepthToSpaceLayer({unsigned(b.integer(1, 1)), NHWC}), 2);
        break;
    case ANEURALNETWORKS_SPACE_TO_BATCH_ND: space_to_batch(b); break;
    case ANEURALNETWORKS_BATCH_TO_SPACE_ND: batch_to_space(b); break;
    case ANEURALNETWORKS_FILL: fill(b, b.parameter(1)); break;
    case ANEURALNETWORKS_RANK: fill(b, &b.operand(0).shape.rank); break;
    default: return false;
    }
    return true;
}

} // namespace nnport_armnn
