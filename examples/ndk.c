/* A program for Android's NDK, with nothing of nnport's in it. It multiplies the floats of a
 * hardware buffer by weights in shared memory, and writes the products to shared memory. */
#include <android/NeuralNetworks.h>
#include <android/hardware_buffer.h>
#include <android/sharedmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if __ANDROID_API__ < __ANDROID_API_Q__
#error "NNAPI takes hardware buffers from Android 10"
#endif

enum { COUNT = 4, LENGTH = COUNT * sizeof(float) };

static void check(int result, int line) {
    if (!result) return;
    fprintf(stderr, "line %d: error %d\n", line, result);
    exit(1);
}
#define CHECK(call) check(call, __LINE__)

/* Returns the program's own mapping of a new region. */
static float *share(const char *name, int prot, ANeuralNetworksMemory **memory) {
    const int fd = ASharedMemory_create(name, LENGTH);
    float *data = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(data == MAP_FAILED);
    CHECK(ASharedMemory_setProt(fd, prot));
    CHECK(ANeuralNetworksMemory_createFromFd(ASharedMemory_getSize(fd), prot, fd, 0, memory));
    close(fd);
    return data;
}

static AHardwareBuffer *buffer_of(const float values[COUNT]) {
    const AHardwareBuffer_Desc desc = {.width = LENGTH,
                                       .height = 1,
                                       .layers = 1,
                                       .format = AHARDWAREBUFFER_FORMAT_BLOB,
                                       .usage = AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN |
                                                AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN};
    AHardwareBuffer *buffer;
    void *data;
    CHECK(AHardwareBuffer_allocate(&desc, &buffer));
    CHECK(AHardwareBuffer_lock(buffer, AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN, -1, NULL, &data));
    memcpy(data, values, LENGTH);
    CHECK(AHardwareBuffer_unlock(buffer, NULL));
    return buffer;
}

static ANeuralNetworksModel *multiplier(const ANeuralNetworksMemory *weights) {
    enum { INPUT, WEIGHTS, ACTIVATION, OUTPUT };
    const uint32_t shape[] = {COUNT}, operands[] = {INPUT, WEIGHTS, ACTIVATION}, result = OUTPUT;
    const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, shape, 0, 0};
    const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
    const int32_t none = ANEURALNETWORKS_FUSED_NONE;
    ANeuralNetworksModel *model;
    CHECK(ANeuralNetworksModel_create(&model));
    for (int i = INPUT; i <= OUTPUT; i++)
        CHECK(ANeuralNetworksModel_addOperand(model, i == ACTIVATION ? &scalar : &tensor));
    CHECK(ANeuralNetworksModel_setOperandValueFromMemory(model, WEIGHTS, weights, 0, LENGTH));
    CHECK(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &none, sizeof none));
    CHECK(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_MUL, 3, operands, 1, &result));
    CHECK(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, operands, 1, &result));
    CHECK(ANeuralNetworksModel_finish(model));
    return model;
}

int main(void) {
    ANeuralNetworksMemory *weights, *input, *output;
    memcpy(share("weights", PROT_READ, &weights), (const float[]){10, 20, 30, 40}, LENGTH);
    const float *products = share("output", PROT_READ | PROT_WRITE, &output);
    AHardwareBuffer *buffer = buffer_of((const float[]){1, 2, 3, 4});
    CHECK(ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, &input));

    ANeuralNetworksModel *model = multiplier(weights);
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksExecution *execution;
    CHECK(ANeuralNetworksCompilation_create(model, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation));
    CHECK(ANeuralNetworksExecution_create(compilation, &execution));
    CHECK(ANeuralNetworksExecution_setInputFromMemory(execution, 0, NULL, input, 0, LENGTH));
    CHECK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, output, 0, LENGTH));
    CHECK(ANeuralNetworksExecution_compute(execution));
    printf("%g %g %g %g\n", products[0], products[1], products[2], products[3]);

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
    ANeuralNetworksMemory_free(output);
    ANeuralNetworksMemory_free(input);
    ANeuralNetworksMemory_free(weights);
    AHardwareBuffer_release(buffer);
    return 0;
}
