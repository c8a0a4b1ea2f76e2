// Turns operations into the layers of an Arm NN network.
#ifndef NNPORT_ARMNN_NETWORK_HPP
#define NNPORT_ARMNN_NETWORK_HPP

#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/Tensor.hpp>
#include <nnport/driver.h>

#include <list>
#include <stdexcept>
#include <vector>

namespace nnport_armnn {

using Dims = std::vector<unsigned>;
using Integers = std::vector<int32_t>;
using Info = armnn::TensorInfo;
using Value = armnn::IOutputSlot *; // a tensor in the network

// What a driver entry returns, on its way there.
struct Failure : std::runtime_error {
    Failure(int result, const std::string &why) : std::runtime_error(why), code(result) {}
    int code;
};

inline void require(bool condition, const char *why_not) {
    if (!condition) throw Failure(ANEURALNETWORKS_OP_FAILED, why_not);
}

inline void require_rank(const nnport_operand &o, unsigned limit) {
    if (o.shape.rank != NNPORT_UNKNOWN && o.shape.rank > limit)
        throw Failure(ANEURALNETWORKS_OP_FAILED, "Arm NN's layer takes ranks up to " +
                                                     std::to_string(limit) + ", not " +
                                                     std::to_string(o.shape.rank));
}

Dims dims_of(Value x);
Info shaped(Info info, const Dims &dims);
inline Info like(Value x, const Dims &dims) { return shaped(x->GetTensorInfo(), dims); }
unsigned product(const Dims &dims);
// The three sizes before, on and after an axis, which may be negative. Layers that see this view
// take any rank.
Dims around(const Dims &dims, int axis);

// The value of an INT32 scalar that is a constant already, or else 0.
int32_t known_integer(const nnport_graph &graph, const nnport_operand &o);

// Indices that Arm NN would follow unchecked.
struct IndexCheck {
    const char *operation;
    const void *constant; // or else they are in
    int input;
    unsigned count, limit;
};

// A network, and which of the graph's arguments it uses. An argument's binding is its position in
// the request.
struct Network {
    armnn::INetworkPtr layers = armnn::INetwork::Create();
    std::vector<armnn::BindingPointInfo> inputs, outputs;
    std::vector<IndexCheck> index_checks;
};

extern const nnport_host *host;

Network convert(const nnport_graph &graph);
// Before `prepare`, shapes and parameters may be unknown. The miniature of an operation has its
// types, one element per tensor and neutral parameters, which is enough to ask a back end whether
// it has the layers.
Network convert_miniature(const nnport_graph &graph, const nnport_operation &operation);

// What a converter works with. Operands are named by their position in the operation's normal form.
// A converter declines by throwing; as it sees the miniature first, that becomes the answer of
// `supports`.
class Builder {
  public:
    Builder(const nnport_graph &graph, Network &network, bool miniature);
    void add(const nnport_operation &operation);
    void bind_output(uint32_t operand, int binding);
    armnn::INetwork *operator->() const { return network_.layers.get(); }

    int32_t code() const { return op_->code; }
    unsigned input_count() const { return op_->input_count; }
    unsigned output_count() const { return op_->output_count; }
    const nnport_operand &operand(unsigned i) const {
        return graph_.operands[nnport_inputs_of(&graph_, op_)[i]];
    }
    const nnport_operand &result(unsigned i = 0) const {
        return graph_.operands[nnport_outputs_of(&graph_, op_)[i]];
    }
    bool has(unsigned i) const {
        return i < input_count() && operand(i).lifetime != NNPORT_OMITTED;
    }
    Dims dims(const nnport_operand &o) const;
    Dims dims(unsigned i) const { return dims(operand(i)); }
    Info info(const nnport_operand &o, const Dims &dims) const;

    // Parameters. The miniature's are `neutral`, 1 for a real, and otherwise zero.
    const void *parameter(unsigned i) const;
    int32_t integer(unsigned i, int32_t neutral = 0) const;
    Integers integers(unsigned i, Integers neutral) const;
    float real(unsigned i) const;
    bool flag(unsigned i) const;

    // Tensors, seen with any dimensions that hold their elements.
    Value input(unsigned i, const Dims &view);
    Value input(unsigned i) { return input(i, dims(i)); }
    Value input_as_it_lies(unsigned i);
    Value indices(unsigned i, unsigned limit, const char *operation);
    armnn::ConstTensor constant(unsigned i, const Dims &view);
    void yield(Value y, unsigned i = 0);
    // Input 0 as NHWC, and the way back, for an operation whose layout flag is input `layout`.
    Value image(unsigned layout);
    Dims result_image(unsigned layout) const;
    void yield_image(Value y, unsigned layout);

    Value connect(armnn::IConnectableLayer *layer, const std::vector<Value> &inputs,
                  const Info &output);
    Value filled(const Info &info, const void *element);
    Value reshape(Value x, const Dims &dims);
    Value transpose(Value x, const Dims &order);
    Value copy(Value x, const Info &as);
    Value concatenate(const std::vector<Value> &parts, unsigned axis, const Info &as);
    std::vector<Value> split(Value x, unsigned axis, unsigned count);
    Value activate(Value x, int32_t fuse_code);
    void *scratch(size_t length); // zeros that last until the layers have copied them

  private:
    Value fetch(unsigned i, const Dims &view);
    void fold();

    const nnport_graph &graph_;
    Network &network_;
    const bool miniature_;
    const nnport_operation *op_ = nullptr;
    std::vector<Value> values_;  // by operand; each keeps the dimensions that its layer gave it
    std::vector<int> positions_; // by operand, for the graph's inputs
    std::list<std::vector<char>> scratch_;
};

// A descriptor for NHWC images, with the four paddings and two strides that start at input `first`.
template <class Descriptor> Descriptor window(const Builder &b, unsigned first) {
    Descriptor d;
    d.m_PadLeft = b.integer(first);
    d.m_PadRight = b.integer(first + 1);
    d.m_PadTop = b.integer(first + 2);
    d.m_PadBottom = b.integer(first + 3);
    d.m_StrideX = b.integer(first + 4, 1);
    d.m_StrideY = b.integer(first + 5, 1);
    d.m_DataLayout = armnn::DataLayout::NHWC;
    return d;
}

// Each is false for an operation that is not of its family.
bool convert_arithmetic(Builder &b);
bool convert_weighted(Builder &b);
bool convert_movement(Builder &b);

} // namespace nnport_armnn
#endif
