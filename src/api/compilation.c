#include "runtime/compilation.h"

#include "api/api.h"
#include "base/alloc.h"
#include "base/cores.h"

#define NEED_CONFIGURING(c) REFUSE_IF((c)->closed, BAD_STATE, "the compilation has been finished")

int ANeuralNetworksCompilation_create(ANeuralNetworksModel *model,
                                      ANeuralNetworksCompilation **compilation) {
    NEED_CLEARED(compilation);
    NEED(model);
    NEED_FINISHED(model);
    nnport_api_start();
    INWARD(nnport_compilation_create(model, 0, NULL, compilation, &st));
    return 0;
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel *model,
                                                const ANeuralNetworksDevice *const *devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation **compilation) {
    NEED_CLEARED(compilation);
    NEED(model);
    NEED(devices);
    device_set set;
    INWARD(nnport_devices_from_list(devices, numDevices, &set, &st));
    NEED_FINISHED(model);
    INWARD(nnport_compilation_create(model, set, NULL, compilation, &st));
    return 0;
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation *compilation) {
    nnport_compilation_release(compilation);
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation *compilation,
                                             int32_t preference) {
    NEED(compilation);
    NEED_CONFIGURING(compilation);
    REFUSE_IF((uint32_t)preference > ANEURALNETWORKS_PREFER_SUSTAINED_SPEED, BAD_DATA,
              "the preference is %d, expected 0, 1 or 2", preference);
    compilation->options.preference = preference;
    return 0;
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation *compilation, int priority) {
    NEED(compilation);
    NEED_CONFIGURING(compilation);
    REFUSE_IF(priority != ANEURALNETWORKS_PRIORITY_LOW &&
                  priority != ANEURALNETWORKS_PRIORITY_MEDIUM &&
                  priority != ANEURALNETWORKS_PRIORITY_HIGH,
              BAD_DATA, "the priority is %d, expected 90, 100 or 110", priority);
    compilation->options.priority = priority;
    return 0;
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation *compilation,
                                          const char *cacheDir, const uint8_t *token) {
    NEED(compilation);
    NEED(cacheDir);
    NEED(token);
    NEED_CONFIGURING(compilation);
    INWARD(nnport_cache_set(&compilation->cache, cacheDir, token, &st));
    return 0;
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation *compilation,
                                          uint64_t duration) {
    NEED(compilation);
    NEED_CONFIGURING(compilation);
    NEED_SINGLE_DEVICE(compilation);
    compilation->timeout_ns = duration;
    return 0;
}

int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation *compilation,
                                                     const char *extensionName,
                                                     uint16_t attributeCodeWithinExtension,
                                                     const void *data, size_t length) {
    NEED(compilation);
    NEED(extensionName);
    if (length) NEED(data);
    NEED_CONFIGURING(compilation);
    NEED_SINGLE_DEVICE(compilation);
    const nnport_attribute attribute = {attributeCodeWithinExtension, length, data};
    INWARD(nnport_attributes_add(&compilation->attributes, only_device(compilation), extensionName,
                                 attribute, &st));
    return 0;
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation *compilation) {
    NEED(compilation);
    NEED_CONFIGURING(compilation);
    INWARD(nnport_compilation_finish(compilation, &st));
    return 0;
}

/* Buffers that start and end on cache lines share none with their neighbours, whichever
 * device uses them. */
static int preferred_bytes(const rt_compilation *c, bool output, uint32_t index, uint32_t *bytes,
                           nnport_status *st) {
    if (!c->partition)
        return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "the compilation is not ready");
    TRY(nnport_check_position(c, output, index, st));
    *bytes = CACHE_LINE;
    return 0;
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *alignment) {
    NEED(compilation);
    NEED(alignment);
    INWARD(preferred_bytes(compilation, false, index, alignment, &st));
    return 0;
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *padding) {
    NEED(compilation);
    NEED(padding);
    INWARD(preferred_bytes(compilation, false, index, padding, &st));
    return 0;
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *alignment) {
    NEED(compilation);
    NEED(alignment);
    INWARD(preferred_bytes(compilation, true, index, alignment, &st));
    return 0;
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation *compilation, uint32_t index, uint32_t *padding) {
    NEED(compilation);
    NEED(padding);
    INWARD(preferred_bytes(compilation, true, index, padding, &st));
    return 0;
}

int nnport_compilation_set_threads(ANeuralNetworksCompilation *compilation, uint32_t count) {
    NEED(compilation);
    REFUSE_IF(count > MAX_THREADS, BAD_DATA, "%u threads, expected at most %d", count, MAX_THREADS);
    compilation->threads = count;
    return 0;
}

int nnport_compilation_get_placement(const ANeuralNetworksCompilation *compilation,
                                     uint32_t operation, const char **device, const char **why) {
    NEED(compilation);
    NEED(device);
    NEED(why);
    NEED_READY(compilation);
    const uint32_t count = compilation->model->graph->operation_count;
    REFUSE_IF(operation >= count, BAD_DATA, "there is no operation %u: the model has %u", operation,
              count);
    nnport_compilation_placement(compilation, operation, device, why);
    return 0;
}

int nnport_compilation_get_report(const ANeuralNetworksCompilation *compilation,
                                  nnport_report *report) {
    NEED(compilation);
    NEED(report);
    NEED_READY(compilation);
    REFUSE_IF(report->size < sizeof *report, BAD_DATA, "the report's size is %u, expected %zu",
              report->size, sizeof *report);
    nnport_compilation_report(compilation, report);
    return 0;
}
