#include "puppet.h"

#include <pthread.h>
#include <stdio.h>

puppet_state puppet;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool paused;
static unsigned held, unreleased;

static void announce_and_unlock(void) {
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static int answer(int code, nnport_status *status) {
    status->code = code;
    if (code) snprintf(status->why, sizeof status->why, PUPPET_EXCUSE);
    return code;
}

static int describe(void *name, const nnport_host *host, nnport_device_info *info,
                    nnport_status *status) {
    (void)host;
    info->name = name;
    info->version = "7";
    info->description = "does as the test tells it";
    info->feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8 + 1;
    info->type = ANEURALNETWORKS_DEVICE_ACCELERATOR;
    info->float32 = info->float16 = info->quantised = info->other = (nnport_figures){1e-4f, 1e-4f};
    return answer(0, status);
}

static int supports(void *name, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *status) {
    (void)name;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        verdicts[i].taken = graph->operations[i].code == ANEURALNETWORKS_SUB && !puppet.absent;
        if (!verdicts[i].taken)
            snprintf(verdicts[i].why_not, sizeof verdicts[i].why_not, "the puppet only subtracts");
    }
    return answer(puppet.supports_result, status);
}

static int prepare(void *name, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *status) {
    (void)name;
    pthread_mutex_lock(&lock);
    puppet.options = *options;
    puppet.graph_flags = graph->flags;
    puppet.prepares++;
    const int result = puppet.prepare_result;
    if (!result) {
        unreleased++;
        *prepared = (void *)graph;
    }
    announce_and_unlock();
    return answer(result, status);
}

/* The puppet has no storage of its own, so no graph given to it may have a temporary. */
static float *floats_of(const nnport_graph *graph, const nnport_request *request,
                        uint32_t operand) {
    for (uint32_t i = 0; i < graph->input_count; i++)
        if (graph->inputs[i] == operand) return request->inputs[i].data;
    for (uint32_t i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == operand) return request->outputs[i].data;
    return (float *)nnport_span_data(graph, graph->operands[operand].value);
}

static void subtract(const nnport_graph *graph, const nnport_operation *operation,
                     const nnport_request *request) {
    const uint32_t *in = nnport_inputs_of(graph, operation),
                   out = *nnport_outputs_of(graph, operation);
    const float *a = floats_of(graph, request, in[0]), *b = floats_of(graph, request, in[1]);
    float *difference = floats_of(graph, request, out);
    const nnport_shape *shape = &graph->operands[out].shape;
    size_t count = 1;
    for (uint32_t i = 0; i < shape->rank; i++) count *= shape->dim[i];
    for (size_t i = 0; i < count; i++) difference[i] = a[i] - b[i];
}

static int execute(void *prepared, nnport_request *request, nnport_status *status) {
    const nnport_graph *graph = prepared;
    pthread_mutex_lock(&lock);
    puppet.request = *request;
    puppet.executes++;
    held++;
    pthread_cond_broadcast(&changed);
    while (paused) pthread_cond_wait(&changed, &lock);
    held--;
    const int result = puppet.execute_result;
    if (request->measure) {
        request->hardware_ns = puppet.hardware_ns;
        request->driver_ns = puppet.driver_ns;
    }
    announce_and_unlock();
    for (uint32_t i = 0; !result && i < graph->operation_count; i++)
        subtract(graph, &graph->operations[i], request);
    return answer(result, status);
}

static void release(void *prepared) {
    (void)prepared;
    pthread_mutex_lock(&lock);
    unreleased--;
    announce_and_unlock();
}

nnport_driver puppet_driver(const char *name) {
    return (nnport_driver){.size = sizeof(nnport_driver),
                           .version = NNPORT_DRIVER_VERSION,
                           .context = (void *)name,
                           .describe = describe,
                           .supports = supports,
                           .prepare = prepare,
                           .execute = execute,
                           .release = release};
}

void puppet_reset(void) {
    puppet = (puppet_state){.hardware_ns = UINT64_MAX, .driver_ns = UINT64_MAX};
}

static void set_paused(bool value) {
    pthread_mutex_lock(&lock);
    paused = value;
    announce_and_unlock();
}

void puppet_pause(void) { set_paused(true); }
void puppet_resume(void) { set_paused(false); }

void puppet_await(unsigned count) {
    pthread_mutex_lock(&lock);
    while (held < count) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void puppet_await_release(void) {
    pthread_mutex_lock(&lock);
    while (unreleased) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}
