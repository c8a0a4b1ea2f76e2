#include "runtime/execution.h"

#include "api/api.h"
#include "runtime/burst.h"

#define NEED_PREPARING(e) \
    REFUSE_IF(execution_phase(e) != PREPARING, BAD_STATE, "the execution has been started")

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation *compilation,
                                    ANeuralNetworksExecution **execution) {
    NEED_CLEARED(execution);
    NEED(compilation);
    NEED_READY(compilation);
    INWARD(nnport_execution_create(compilation, execution, &st));
    return 0;
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution *execution) {
    nnport_execution_free(execution);
}

/* ---- Inputs and outputs. ---- */

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution *execution, int32_t index,
                                      const ANeuralNetworksOperandType *type, const void *buffer,
                                      size_t length) {
    NEED(execution);
    NEED_BYTES(buffer, length);
    NEED_PREPARING(execution);
    INWARD(nnport_execution_bind(execution, false, index,
                                 &(offered_buffer){type, buffer, .length = length}, &st));
    return 0;
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution *execution, int32_t index,
                                       const ANeuralNetworksOperandType *type, void *buffer,
                                       size_t length) {
    NEED(execution);
    NEED_BYTES(buffer, length);
    NEED_PREPARING(execution);
    INWARD(nnport_execution_bind(execution, true, index,
                                 &(offered_buffer){type, buffer, .length = length}, &st));
    return 0;
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                const ANeuralNetworksOperandType *type,
                                                const ANeuralNetworksMemory *memory, size_t offset,
                                                size_t length) {
    NEED(execution);
    NEED(memory);
    NEED_PREPARING(execution);
    const offered_buffer offer = {type, NULL, (ANeuralNetworksMemory *)memory, offset, length};
    INWARD(nnport_execution_bind(execution, false, index, &offer, &st));
    return 0;
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                 const ANeuralNetworksOperandType *type,
                                                 const ANeuralNetworksMemory *memory, size_t offset,
                                                 size_t length) {
    NEED(execution);
    NEED(memory);
    NEED_PREPARING(execution);
    const offered_buffer offer = {type, NULL, (ANeuralNetworksMemory *)memory, offset, length};
    INWARD(nnport_execution_bind(execution, true, index, &offer, &st));
    return 0;
}

/* ---- Settings. ---- */

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution *execution,
                                                         bool enable) {
    NEED(execution);
    NEED_PREPARING(execution);
    REFUSE_IF(execution->bound_count, BAD_STATE, "an input or output has been set already");
    execution->padded = enable;
    return 0;
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution *execution, bool reusable) {
    NEED(execution);
    NEED_PREPARING(execution);
    execution->reusable = reusable;
    return 0;
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution *execution,
                                            uint64_t duration) {
    NEED(execution);
    NEED_PREPARING(execution);
    execution->loop.timeout_ns = MIN(duration, MAX_LOOP_TIMEOUT_NS);
    return 0;
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution *execution, bool measure) {
    NEED(execution);
    NEED_SINGLE_DEVICE(execution->compilation);
    NEED_PREPARING(execution);
    execution->measured = measure;
    return 0;
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution *execution, uint64_t duration) {
    NEED(execution);
    NEED_SINGLE_DEVICE(execution->compilation);
    NEED_PREPARING(execution);
    execution->timeout_ns = duration;
    return 0;
}

int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution *execution,
                                                   const char *extensionName,
                                                   uint16_t attributeCodeWithinExtension,
                                                   const void *data, size_t length) {
    NEED(execution);
    NEED(extensionName);
    if (length) NEED(data);
    NEED_SINGLE_DEVICE(execution->compilation);
    NEED_PREPARING(execution);
    const nnport_attribute attribute = {attributeCodeWithinExtension, length, data};
    INWARD(nnport_attributes_add(&execution->attributes, only_device(execution->compilation),
                                 extensionName, attribute, &st));
    return 0;
}

int nnport_execution_set_profiler(ANeuralNetworksExecution *execution, nnport_profiler profiler,
                                  void *user) {
    NEED(execution);
    REFUSE_IF(execution_phase(execution) == COMPUTING, BAD_STATE, "the execution is running");
    execution->profiler = profiler;
    execution->profiler_user = user;
    return 0;
}

/* ---- Computing. ---- */

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution *execution) {
    NEED(execution);
    INWARD(nnport_execution_compute(execution, &st));
    return 0;
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksEvent **event) {
    NEED_CLEARED(event);
    NEED(execution);
    INWARD(nnport_execution_start(execution, event, &st));
    return 0;
}

static int start_fenced(rt_execution *e, const rt_event *const *dependencies, uint32_t count,
                        uint64_t duration, rt_event **out, nnport_status *st) {
    if (!e || (count && !dependencies))
        return nnport_fail(st, ANEURALNETWORKS_UNEXPECTED_NULL, "%s is NULL",
                           e ? "dependencies" : "execution");
    for (uint32_t i = 0; i < count; i++)
        if (!dependencies[i])
            return nnport_fail(st, ANEURALNETWORKS_UNEXPECTED_NULL, "dependency %u is NULL", i);
    return nnport_execution_start_fenced(e, (rt_event *const *)dependencies, count, duration, out,
                                         st);
}

/* `event` is written last, since a client that chains executions may point it into the list of
 * dependencies. */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution *execution, const ANeuralNetworksEvent *const *dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent **event) {
    NEED(event);
    rt_event *started = NULL;
    nnport_status st;
    const int rc = start_fenced(execution, dependencies, num_dependencies, duration, &started, &st);
    if (rc) nnport_api_record(__func__, "%s", st.why);
    *event = started;
    return rc;
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation *compilation,
                                ANeuralNetworksBurst **burst) {
    NEED_CLEARED(burst);
    NEED(compilation);
    NEED_READY(compilation);
    INWARD(nnport_burst_create(compilation, burst, &st));
    return 0;
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst *burst) { nnport_burst_free(burst); }

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksBurst *burst) {
    NEED(execution);
    NEED(burst);
    INWARD(nnport_burst_compute(burst, execution, &st));
    return 0;
}

/* ---- Results. ---- */

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution *execution,
                                                  int32_t index, uint32_t *rank) {
    NEED(execution);
    NEED(rank);
    INWARD(nnport_execution_output_shape(execution, index, rank, NULL, &st));
    return 0;
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution *execution,
                                                        int32_t index, uint32_t *dimensions) {
    NEED(execution);
    NEED(dimensions);
    uint32_t rank;
    INWARD(nnport_execution_output_shape(execution, index, &rank, dimensions, &st));
    return 0;
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution *execution,
                                         int32_t durationCode, uint64_t *duration) {
    NEED(execution);
    NEED(duration);
    REFUSE_IF((uint32_t)durationCode > ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER, BAD_DATA,
              "the duration code is %d, expected 0 to 3", durationCode);
    INWARD(nnport_execution_duration((ANeuralNetworksExecution *)execution, durationCode, duration,
                                     &st));
    return 0;
}
