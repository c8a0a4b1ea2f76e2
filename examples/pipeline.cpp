// Three executions in a row, queued before their input exists. A descriptor starts the first, as a
// camera's fence would, and the last gives a descriptor that any event loop can poll.
#include <nnport/wrapper.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

using namespace android::nn::wrapper;

static void check(Result result) {
    if (result == Result::NO_ERROR) return;
    std::fprintf(stderr, "%s\n", nnport_last_error());
    std::exit(1);
}

// An execution of one element-wise operation, which can run again and again. It keeps its model
// alive.
static Execution makeStage(ANeuralNetworksOperationType operation,
                           const std::array<float, 4> *input, std::array<float, 4> *output) {
    const OperandType tensor(Type::TENSOR_FLOAT32, {4});
    Model model;
    const uint32_t in = model.addOperand(&tensor), out = model.addOperand(&tensor);
    model.addOperation(operation, {in}, {out});
    model.identifyInputsAndOutputs({in}, {out});
    check(model.finish());

    Compilation compilation(&model);
    check(compilation.finish());

    Execution execution(&compilation);
    check(execution.setReusable(true));
    check(execution.setInput(0, input));
    check(execution.setOutput(0, output));
    return execution;
}

int main() {
    std::array<float, 4> frame{}, sizes{}, roots{}, result{};
    Execution first = makeStage(ANEURALNETWORKS_ABS, &frame, &sizes);
    Execution second = makeStage(ANEURALNETWORKS_SQRT, &sizes, &roots);
    Execution third = makeStage(ANEURALNETWORKS_NEG, &roots, &result);

    for (int number = 1; number <= 2; number++) {
        // None of these calls waits, and no thread is held while the stages do.
        const int frameFence = eventfd(0, EFD_CLOEXEC);
        const Event frameReady(frameFence);
        Event firstDone, secondDone, thirdDone;
        check(first.startComputeWithDependencies({&frameReady}, 0, &firstDone));
        check(second.startComputeWithDependencies({&firstDone}, 0, &secondDone));
        check(third.startComputeWithDependencies({&secondDone}, 0, &thirdDone));

        const auto square = static_cast<float>(number * number);
        frame = {square, -4 * square, 9 * square, -16 * square};

        pollfd resultFence = {-1, POLLIN, 0};
        check(thirdDone.getSyncFenceFd(&resultFence.fd));
        eventfd_write(frameFence, 1);
        poll(&resultFence, 1, -1);
        check(
            thirdDone.wait()); // returns at once; had any stage failed, this would give its reason
        std::printf("frame %d: %g %g %g %g\n", number, result[0], result[1], result[2], result[3]);
        close(resultFence.fd);
        close(frameFence);
    }
}
