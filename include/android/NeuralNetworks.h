/* The functions of the Android Neural Networks API, feature level 8.
 *
 * Functions that return int return a ResultCode, and nnport_last_error() then says why. A null
 * handle or result pointer gives UNEXPECTED_NULL, a bad index or value BAD_DATA, and a call at the
 * wrong stage of an object's life BAD_STATE. A failed call that was to make an object stores NULL.
 *
 * Each `free` takes NULL. Objects keep alive what they use, so they may be freed in any order. A
 * finished object may be shared between threads; one that is still being set up belongs to one
 * thread at a time. Times are nanoseconds. */
#ifndef ANDROID_NEURAL_NETWORKS_H
#define ANDROID_NEURAL_NETWORKS_H

#include "NeuralNetworksTypes.h"

/* As in the NDK. Once installed, that header is found only by builds that ask for it. */
#if __has_include(<android/hardware_buffer.h>)
#include <android/hardware_buffer.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- The runtime and its devices. Device handles and their strings last as long as the
 * process. ---- */

/* A FeatureLevelCode. */
int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);
/* How long a WHILE may run unless its execution says otherwise (2 s), and the most that it may
 * ask for (15 s). */
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

int ANeuralNetworks_getDeviceCount(uint32_t *numDevices);
/* nnapi-reference is always the last. */
int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice **device);
/* No two devices have the same name. */
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice *device, const char **name);
/* A DeviceTypeCode. */
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice *device, int32_t *type);
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice *device, const char **version);
/* A FeatureLevelCode, never above the runtime's. */
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice *device,
                                          int64_t *featureLevel);
/* Returns once the device can take work. */
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice *device);

/* ---- Memory: storage for constants, inputs and outputs that is used in place. ---- */

/* The `size` bytes of `fd` from `offset`, which may have any alignment. `protect` is PROT_READ,
 * PROT_WRITE or both. The caller keeps `fd`, and may close it at once. */
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory **memory);
/* All the bytes of a buffer from nnport's libandroid.so or libnativewindow.so. The caller keeps its
 * reference, and may release it at once. */
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer *ahwb,
                                                    ANeuralNetworksMemory **memory);
/* New storage for the roles of a finished descriptor. It can be read only after a compute or a copy
 * has filled it, and a failed one empties it again. */
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc *desc,
                                         ANeuralNetworksMemory **memory);
/* Both must have the same size in bytes and, if both come from descriptors, the same
 * type and shape. */
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory *src, const ANeuralNetworksMemory *dst);
void ANeuralNetworksMemory_free(ANeuralNetworksMemory *memory);

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc **desc);
/* A role is an input or output of a finished compilation that the memory may be bound to. All roles
 * must agree in type, quantisation and known dimensions. `frequency`, in (0, 1], estimates how
 * often this one will be used. */
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc *desc,
                                           const ANeuralNetworksCompilation *compilation,
                                           uint32_t index, float frequency);
int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc *desc,
                                            const ANeuralNetworksCompilation *compilation,
                                            uint32_t index, float frequency);
/* Adds to what the roles say about the shape. A dimension or rank of 0 adds nothing. */
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc *desc, uint32_t rank,
                                            const uint32_t *dimensions);
/* Needs at least one role. */
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc *desc);
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc *desc);

/* ---- Models: create, add operands and operations, name the inputs and outputs, finish. ---- */

int ANeuralNetworksModel_create(ANeuralNetworksModel **model);
/* Operands are numbered from 0 in the order of successful calls. `type` and its
 * dimensions are copied. */
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel *model,
                                    const ANeuralNetworksOperandType *type);
/* Makes an operand of known shape a constant; `length` is its exact size in bytes. NULL with length
 * 0 omits an optional operand. Up to 128 bytes are copied now, and more by `finish`: keep the
 * buffer until then. */
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel *model, int32_t index,
                                         const void *buffer, size_t length);
/* The same, with no copy: the bytes must not change while the model or its compilations are in use.
 * The memory must not come from a descriptor. */
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel *model, int32_t index,
                                                   const ANeuralNetworksMemory *memory,
                                                   size_t offset, size_t length);
/* Gives an operand of type MODEL its finished model, before the IF or WHILE that uses
 * it is added. */
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel *model, int32_t index,
                                                  const ANeuralNetworksModel *value);
/* Each per-channel operand needs this, before a convolution that uses it is added. The
 * scales are copied. */
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel *model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams *channelQuant);
/* Checks the number and types of the operands; their values and shapes are judged by a compute.
 * Operations may come in any order. */
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel *model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t *inputs, uint32_t outputCount,
                                      const uint32_t *outputs);
/* Compilations and executions refer to inputs and outputs by their positions in these two lists. */
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel *model, uint32_t inputCount,
                                                  const uint32_t *inputs, uint32_t outputCount,
                                                  const uint32_t *outputs);
/* Lets a device give float32 the range and precision of float16. */
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel *model, bool allow);
/* Checks the whole graph: it has an operation and no cycle, and each operand is an input, has a
 * value, or is written exactly once. The model cannot be changed afterwards, whatever
 * the result. */
int ANeuralNetworksModel_finish(ANeuralNetworksModel *model);
/* Stores, for each operation of a finished model in the order added, whether any of the
 * devices takes it. */
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel *model, const ANeuralNetworksDevice *const *devices,
    uint32_t numDevices, bool *supportedOps);
void ANeuralNetworksModel_free(ANeuralNetworksModel *model);

/* ---- Compilations: create from a finished model, configure, finish. ---- */

/* May use any device, and turns to the built-in ones when another fails. */
int ANeuralNetworksCompilation_create(ANeuralNetworksModel *model,
                                      ANeuralNetworksCompilation **compilation);
/* Uses these devices alone, and returns their failures. Timeouts, timing and extension attributes
 * need a compilation made here with exactly one device: a "single-device" compilation. */
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel *model,
                                                const ANeuralNetworksDevice *const *devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation **compilation);
/* A PreferenceCode; FAST_SINGLE_ANSWER by default. */
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation *compilation,
                                             int32_t preference);
/* A PriorityCode, passed on to drivers. */
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation *compilation, int priority);
/* Single-device only. Limits `finish`, counting from its call; 0 sets no limit. */
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation *compilation,
                                          uint64_t duration);
/* Offers drivers a folder for their compiled form, and a 32-byte token that names the model. Both
 * are copied. An unusable folder is no error. */
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation *compilation,
                                          const char *cacheDir, const uint8_t *token);
/* Can be called once, whatever the result. BAD_DATA if no allowed device takes some operation. */
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation *compilation);
/* Hints for the buffers of a finished compilation: powers of two to align the start to, and to
 * round the length up to when padding is enabled. */
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *padding);
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *padding);
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation *compilation);

/* ---- Executions: create from a finished compilation, configure and bind, compute, ask about the
 * result. Settings and bindings are fixed by the first compute. ---- */

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation *compilation,
                                    ANeuralNetworksExecution **execution);
/* Allows further computes after the first, each reading what the bound buffers then hold. */
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution *execution, bool reusable);
/* Allows buffers longer than their operands; a device may touch the excess. Call it before
 * binding anything. */
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution *execution,
                                                         bool enable);
/* Single-device only. Needed for `getDuration`. */
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution *execution, bool measure);
/* Single-device only. Limits each compute, counting from its call; 0 sets no limit. */
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution *execution, uint64_t duration);
/* Limits each WHILE. More than the maximum means the maximum, and 0 means no time at all. */
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution *execution, uint64_t duration);

/* Every input and output is bound exactly once. `type` may be NULL; otherwise its dimensions fill
 * in those that the model left unknown, which an input must do. Where the shape is known, `length`
 * is its exact size in bytes. NULL with length 0 omits an optional operand. Buffers are used in
 * place, and an output may overlap no other buffer. */
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution *execution, int32_t index,
                                      const ANeuralNetworksOperandType *type, const void *buffer,
                                      size_t length);
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution *execution, int32_t index,
                                       const ANeuralNetworksOperandType *type, void *buffer,
                                       size_t length);
/* The same for a range of a memory. A memory from a descriptor is bound whole, with offset and
 * length 0, and only in one of its roles. */
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                const ANeuralNetworksOperandType *type,
                                                const ANeuralNetworksMemory *memory, size_t offset,
                                                size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                 const ANeuralNetworksOperandType *type,
                                                 const ANeuralNetworksMemory *memory, size_t offset,
                                                 size_t length);

/* The four ways to compute give the same results. Each gives BAD_STATE while another runs, or after
 * one has ended unless the execution is reusable. This one returns when the outputs are written. */
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution *execution);
/* Like `compute`. The burst must come from the same compilation, and serves one call at a time. */
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksBurst *burst);
/* Starts the work; its result comes from waiting for the event, which has no fence. */
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksEvent **event);
/* Starts the work once every dependency has succeeded, and fails if one fails. Output shapes must
 * be known. The event has a fence, and the dependencies may be freed at once. `duration` is
 * single-device only: unless 0, it limits the work, counting from the end of the
 * last dependency. */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution *execution, const ANeuralNetworksEvent *const *dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent **event);

/* After a compute that succeeded or gave OUTPUT_INSUFFICIENT_SIZE. These store the output's true
 * shape, and return OUTPUT_INSUFFICIENT_SIZE if its buffer was too small. `dimensions` needs room
 * for the rank, which must not be 0. */
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution *execution,
                                                  int32_t index, uint32_t *rank);
int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution *execution,
                                                        int32_t index, uint32_t *dimensions);
/* After a measured compute that succeeded. Takes a DurationCode; UINT64_MAX means that the device
 * does not say. */
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution *execution,
                                         int32_t durationCode, uint64_t *duration);
/* A compute in flight still finishes, so its buffers must stay until then. */
void ANeuralNetworksExecution_free(ANeuralNetworksExecution *execution);

/* ---- Bursts: a run of computes on one finished compilation. ---- */

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation *compilation,
                                ANeuralNetworksBurst **burst);
void ANeuralNetworksBurst_free(ANeuralNetworksBurst *burst);

/* ---- Events. A fence is a descriptor that `poll` finds quiet until some work ends, and ready from
 * then on. POLLERR means that the work failed. Never read from one. ---- */

/* Blocks until the work ends, and returns its result. Any number of threads may wait, any
 * number of times. */
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent *event);
/* Takes any pollable descriptor as a fence. The caller keeps it, and may close it at once. */
int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent **event);
/* Stores a new descriptor, which the caller closes; or -1, with BAD_DATA for an event that
 * has no fence. */
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent *event, int *sync_fence_fd);
/* Waits for the event's compute, if that has not ended. */
void ANeuralNetworksEvent_free(ANeuralNetworksEvent *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
