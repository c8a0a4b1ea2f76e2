// The `armnn` device: the driver's entries, over one Arm NN runtime. docs/plugins.md describes it.
#include "network.hpp"
#include "queue.hpp"

#include <armnn/IRuntime.hpp>
#include <armnn/Version.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <pthread.h>
#include <sstream>

namespace nnport_armnn {

const nnport_host *host;

namespace {

// Never destroyed: a run may still be under way when the process exits.
struct Device {
    armnn::IRuntimePtr runtime = armnn::IRuntime::Create({});
    std::vector<armnn::BackendId> backends; // in order of preference
    std::string version = "Arm NN " ARMNN_VERSION;
    // Arm NN keeps a pointer into the last network per thread, which dangles if another thread
    // unloads that network, and a network runs one request at a time. So one thread does all work
    // on networks.
    Queue queue;
} * device;

// No exception leaves an entry.
template <class Body> int guarded(nnport_status *status, Body body) noexcept {
    const auto fail = [status](int code, const char *why) {
        std::snprintf(status->why, sizeof status->why, "%s", why);
        return status->code = code;
    };
    try {
        body();
        return ANEURALNETWORKS_NO_ERROR;
    } catch (const Failure &failure) {
        return fail(failure.code, failure.what());
    } catch (const std::bad_alloc &) {
        return fail(ANEURALNETWORKS_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        return fail(ANEURALNETWORKS_OP_FAILED, error.what());
    } catch (...) {
        return fail(ANEURALNETWORKS_OP_FAILED, "Arm NN threw an exception of an unknown type");
    }
}

template <class Body> int on_queue(nnport_status *status, Body body) noexcept {
    return guarded(status, [&] { device->queue.call(body); });
}

uint64_t now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return uint64_t(now.tv_sec) * 1000000000 + uint64_t(now.tv_nsec);
}

// Arm NN cannot be interrupted, so a deadline is checked only before it starts.
void check_deadline(uint64_t deadline_ns) {
    if (deadline_ns && now_ns() > deadline_ns)
        throw Failure(ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                      "the deadline passed before Arm NN could start");
}

// ---- A network in the runtime. ----

// Arm NN's messages run to several lines, with the cause in the middle.
std::string cause_in(const std::string &message) {
    const size_t marked = message.find("reason: "),
                 start = marked == std::string::npos ? 0 : marked + 8;
    return "Arm NN: " +
           message.substr(start,
                          std::min(message.find('\n', start), message.rfind("), falling")) - start);
}

class Loaded {
  public:
    explicit Loaded(const Network &network) {
        std::vector<std::string> messages;
        armnn::IOptimizedNetworkPtr optimised(nullptr, nullptr);
        try {
            optimised =
                armnn::Optimize(*network.layers, device->backends, device->runtime->GetDeviceSpec(),
                                {}, armnn::Optional<std::vector<std::string> &>(messages));
        } catch (const armnn::Exception &error) {
            messages.emplace_back(error.what());
        }
        if (!optimised) throw Failure(ANEURALNETWORKS_OP_FAILED, cause_in(messages.at(0)));
        std::string message;
        if (device->runtime->LoadNetwork(id_, std::move(optimised), message) !=
            armnn::Status::Success)
            throw Failure(ANEURALNETWORKS_OP_FAILED, cause_in(message));
    }
    Loaded(const Loaded &) = delete;
    ~Loaded() { device->runtime->UnloadNetwork(id_); }

    void run(const armnn::InputTensors &inputs, const armnn::OutputTensors &outputs) const {
        require(device->runtime->EnqueueWorkload(id_, inputs, outputs) == armnn::Status::Success,
                "Arm NN failed to run the network");
    }

  private:
    armnn::NetworkId id_ = 0;
};

class Program {
  public:
    explicit Program(const nnport_graph &graph) : graph_(graph), network_(convert(graph)) {
        if (!network_.outputs.empty()) loaded_.emplace(network_);
        network_.layers.reset(); // with its copy of the weights
        warm_up();
    }

    void run(nnport_request &request, uint64_t received_ns) const {
        check_deadline(request.deadline_ns);
        for (uint32_t i = 0; i < graph_.output_count; i++)
            request.outputs[i].shape = graph_.operands[graph_.outputs[i]].shape;
        const auto inputs = bind<armnn::InputTensors>(network_.inputs, request.inputs, "input",
                                                      ANEURALNETWORKS_BAD_DATA);
        const auto outputs = bind<armnn::OutputTensors>(network_.outputs, request.outputs, "output",
                                                        ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE);
        if (const std::string why = bad_index(request.inputs); !why.empty())
            throw Failure(ANEURALNETWORKS_OP_FAILED, why);
        const uint64_t start_ns = now_ns();
        if (loaded_) loaded_->run(inputs, outputs);
        if (!request.measure) return;
        const uint64_t end_ns = now_ns();
        request.hardware_ns = end_ns - start_ns;
        request.driver_ns = end_ns - received_ns;
    }

  private:
    template <class Tensors>
    static Tensors bind(const std::vector<armnn::BindingPointInfo> &bindings,
                        const nnport_argument *arguments, const char *role, int if_short) {
        Tensors tensors;
        for (const auto &[position, info] : bindings) {
            const nnport_argument &a = arguments[position];
            if (a.length < info.GetNumBytes())
                throw Failure(if_short, role + (" " + std::to_string(position)) + " has " +
                                            std::to_string(a.length) + " bytes, expected " +
                                            std::to_string(info.GetNumBytes()));
            tensors.emplace_back(position, armnn::Tensor(info, a.data));
        }
        return tensors;
    }

    std::string bad_index(const nnport_argument *inputs) const {
        for (const IndexCheck &check : network_.index_checks) {
            const auto *indices = static_cast<const int32_t *>(
                check.constant ? check.constant : inputs[check.input].data);
            for (const int32_t *i = indices; i < indices + check.count; i++)
                if (unsigned(*i) >= check.limit)
                    return check.operation + (": index " + std::to_string(*i)) +
                           " is outside [0, " + std::to_string(check.limit) + ")";
        }
        return {};
    }

    // Back ends put off allocating, packing weights and compiling kernels until the first run.
    void warm_up() const {
        std::list<std::vector<char>> memory;
        const auto zeros = [&](const std::vector<armnn::BindingPointInfo> &bindings,
                               uint32_t count) {
            std::vector<nnport_argument> arguments(count);
            for (const auto &[position, info] : bindings)
                arguments[position] = {memory.emplace_back(info.GetNumBytes()).data(),
                                       info.GetNumBytes()};
            return arguments;
        };
        auto inputs = zeros(network_.inputs, graph_.input_count),
             outputs = zeros(network_.outputs, graph_.output_count);
        nnport_request request = {sizeof request, 1, inputs.data(), outputs.data()};
        if (bad_index(request.inputs).empty())
            run(request, 0); // a bad constant index is for each compute to report
    }

    const nnport_graph &graph_;
    Network network_;
    std::optional<Loaded> loaded_; // none if every output is empty
};

// ---- The entries. ----

// Those of NNPORT_ARMNN_BACKENDS, which must all exist; otherwise those for the CPU that do.
void choose_backends(Device &d) {
    const armnn::BackendIdSet &present = d.runtime->GetDeviceSpec().GetSupportedBackends();
    const char *asked = std::getenv("NNPORT_ARMNN_BACKENDS");
    const bool chosen = asked && *asked;
    std::string installed;
    for (const armnn::BackendId &id : present) installed += " " + id.Get();
    const auto lacks = [&](const std::string &what) {
        return Failure(ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                       "Arm NN has no back end " + what + "; it has" +
                           (present.empty() ? " none" : installed));
    };
    std::istringstream names(chosen ? asked : "CpuAcc,CpuRef");
    for (std::string name; std::getline(names, name, ',');) {
        if (present.count(name)) {
            d.backends.emplace_back(name);
            d.version += ", " + name;
        } else if (chosen) {
            throw lacks('"' + name + '"');
        }
    }
    if (d.backends.empty()) throw lacks("for the CPU");
}

int describe(void *, const nnport_host *offered, nnport_device_info *info, nnport_status *status) {
    host = offered;
    return guarded(status, [&] {
        auto made = std::make_unique<Device>();
        choose_backends(*made);
        // A child has none of its parent's threads, and none of their jobs.
        if (pthread_atfork(nullptr, nullptr, [] {
                if (device) new (&device->queue) Queue;
            }))
            throw std::bad_alloc();
        device = made.release();
        // CpuRef is slower than the reference. The others are unmeasured, and rank between the
        // built-in devices.
        const float cost = device->backends[0] == "CpuRef" ? 10 : 0.1f;
        info->name = "armnn";
        info->version = device->version.c_str();
        info->description = "Arm NN, on the back ends that its version lists";
        info->feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8;
        info->type = device->backends[0] == "GpuAcc" ? ANEURALNETWORKS_DEVICE_GPU
                                                     : ANEURALNETWORKS_DEVICE_CPU;
        info->float32 = info->float16 = info->quantised = info->other = {cost, cost};
        info->run_ns = 20000;
        info->byte_ns = 0.1f;
    });
}

// All that the answer for an operation depends on.
std::vector<double> signature_of(const nnport_graph &graph, const nnport_operation &op) {
    std::vector<double> signature = {double(op.code), double(op.input_count)};
    for (uint32_t k = 0; k < op.input_count + op.output_count; k++) {
        const nnport_operand &o = graph.operands[nnport_inputs_of(&graph, &op)[k]];
        signature.insert(signature.end(),
                         {double(o.type), double(o.lifetime), double(o.shape.rank), o.scale,
                          double(o.zero_point), double(known_integer(graph, o))});
    }
    return signature;
}

nnport_verdict ask(const nnport_graph &graph, const nnport_operation &op) {
    nnport_status status;
    const int code = guarded(&status, [&] { const Loaded trial(convert_miniature(graph, op)); });
    if (code == ANEURALNETWORKS_OUT_OF_MEMORY) throw std::bad_alloc();
    nnport_verdict verdict = {!code, ""};
    if (code)
        std::snprintf(verdict.why_not, sizeof verdict.why_not, "%.*s",
                      int(sizeof verdict.why_not) - 1, status.why);
    return verdict;
}

int supports(void *, const nnport_graph *graph, nnport_verdict *verdicts, nnport_status *status) {
    return on_queue(status, [&] {
        std::map<std::vector<double>, nnport_verdict> answers;
        for (uint32_t i = 0; i < graph->operation_count; i++) {
            const auto [answer, fresh] =
                answers.try_emplace(signature_of(*graph, graph->operations[i]));
            if (fresh) answer->second = ask(*graph, graph->operations[i]);
            verdicts[i] = answer->second;
        }
    });
}

int prepare(void *, const nnport_graph *graph, const nnport_prepare_options *options,
            void **prepared, nnport_status *status) {
    return on_queue(status, [&] {
        check_deadline(options->deadline_ns);
        *prepared = new Program(*graph);
    });
}

int execute(void *prepared, nnport_request *request, nnport_status *status) {
    return on_queue(status, [=, received_ns = now_ns()] {
        static_cast<Program *>(prepared)->run(*request, received_ns);
    });
}

int submit(void *prepared, nnport_request *request, nnport_done done, void *user,
           nnport_status *status) {
    return guarded(status, [&] {
        device->queue.post([=, received_ns = now_ns()] {
            done(user, guarded(status, [&] {
                     static_cast<Program *>(prepared)->run(*request, received_ns);
                 }));
        });
    });
}

void release(void *prepared) {
    nnport_status unreported;
    on_queue(&unreported, [&] { delete static_cast<Program *>(prepared); });
}

} // namespace
} // namespace nnport_armnn

const nnport_driver *nnport_plugin() {
    using namespace nnport_armnn;
    static const nnport_driver driver = {sizeof driver, NNPORT_DRIVER_VERSION,
                                         nullptr,       describe,
                                         supports,      prepare,
                                         execute,       release,
                                         nullptr,       nullptr,
                                         submit};
    return &driver;
}
