#include "runtime/spy.h"

#include <stdlib.h>

spy_log mul, rest;
static const nnport_host *host;

typedef struct {
    spy_log *log;
    const nnport_graph *graph;
} spy_plan;

static int describe(void *context, const nnport_host *given, nnport_device_info *info,
                    nnport_status *st) {
    (void)st;
    host = given;
    const nnport_figures fast = {0.5f, 0.5f};
    *info = (nnport_device_info){sizeof *info,
                                 NNPORT_TAKES_EXTENDED,
                                 context == &mul ? "mul" : "rest",
                                 "1",
                                 "a spy",
                                 ANEURALNETWORKS_FEATURE_LEVEL_8,
                                 ANEURALNETWORKS_DEVICE_OTHER,
                                 fast,
                                 fast,
                                 fast,
                                 fast};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)st;
    for (uint32_t i = 0; i < graph->operand_count; i++)
        assert_in_range(graph->operands[i].type, 0, NNPORT_TENSOR_INT64);
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const int32_t code = graph->operations[i].code;
        assert_true(code != ANEURALNETWORKS_IF && code != ANEURALNETWORKS_WHILE);
        const bool is_mul = code == ANEURALNETWORKS_MUL || code == ANEURALNETWORKS_SQRT;
        verdicts[i] = (nnport_verdict){is_mul == (context == &mul), "not its trade"};
    }
    return 0;
}

static size_t element_count(const nnport_operand *o) {
    size_t count = 1;
    assert_in_range(o->shape.rank, 0, NNPORT_MAX_RANK);
    for (uint32_t i = 0; i < o->shape.rank; i++) {
        assert_int_not_equal(o->shape.dim[i], NNPORT_UNKNOWN);
        count *= o->shape.dim[i];
    }
    return count;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)st;
    spy_log *log = context;
    for (const nnport_operand *o = graph->operands; o < graph->operands + graph->operand_count;
         o++) {
        if (o->lifetime == NNPORT_OMITTED) continue;
        if (o->type == ANEURALNETWORKS_INT32 || !element_count(o))
            assert_int_equal(o->lifetime, NNPORT_CONSTANT);
        if (o->lifetime != NNPORT_CONSTANT || o->value.length <= 128) continue;
        log->large_constant = nnport_span_data(graph, o->value);
        log->discardable = graph->pools[o->value.pool].discardable;
    }
    if (options->earlier) assert_ptr_equal(((spy_plan *)options->earlier)->log, log);
    log->prepares++;
    log->alive++;
    log->with_earlier += options->earlier != NULL;
    log->operations += graph->operation_count;
    log->inputs += graph->input_count;
    spy_plan *plan = *prepared = malloc(sizeof *plan);
    *plan = (spy_plan){log, graph};
    return 0;
}

static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    const spy_plan *plan = prepared;
    const nnport_graph *g = plan->graph;
    plan->log->executes++;
    plan->log->input = g->input_count ? request->inputs[0].data : NULL;
    plan->log->output = request->outputs[0].data;

    void **data = calloc(g->operand_count, sizeof *data), *listed[16];
    for (uint32_t i = 0; i < g->input_count; i++) data[g->inputs[i]] = request->inputs[i].data;
    for (uint32_t i = 0; i < g->output_count; i++) data[g->outputs[i]] = request->outputs[i].data;
    for (uint32_t i = 0; i < g->operand_count; i++) {
        if (g->operands[i].lifetime == NNPORT_TEMPORARY)
            data[i] = calloc(element_count(&g->operands[i]), 4);
        if (g->operands[i].type == ANEURALNETWORKS_TENSOR_FLOAT32)
            assert_int_equal((uintptr_t)data[i] % 4, 0);
    }
    int rc = 0;
    for (uint32_t i = 0; i < g->operation_count && !rc; i++) {
        const nnport_operation *op = &g->operations[i];
        for (uint32_t k = 0; k < op->input_count + op->output_count; k++)
            listed[k] = data[g->indices[op->first + k]];
        rc = host->evaluate(g, i, (const void *const *)listed, listed + op->input_count, st);
    }
    for (uint32_t i = 0; i < g->operand_count; i++)
        if (g->operands[i].lifetime == NNPORT_TEMPORARY) free(data[i]);
    free(data);
    return rc;
}

static void release(void *prepared) {
    ((spy_plan *)prepared)->log->alive--;
    free(prepared);
}

Compilation *compile_for_spies(Model *model) {
    spy_log *const logs[] = {&mul, &rest};
    const bool registered = host;
    for (size_t i = 0; i < COUNT(logs); i++) {
        const nnport_driver spy = {
            sizeof spy, NNPORT_DRIVER_VERSION, logs[i], describe, supports, prepare, execute,
            release};
        if (!registered) assert_int_equal(nnport_register_driver(&spy), 0);
        *logs[i] = (spy_log){.alive = logs[i]->alive};
    }
    const Device *const devices[] = {device_named("mul"), device_named("rest"),
                                     device_named("nnapi-reference")};
    Compilation *compilation;
    OK(Compilation_createForDevices(model, devices, COUNT(devices), &compilation));
    KEEP(compilation);
    OK(Compilation_finish(compilation));
    return compilation;
}

Execution *bind_all(Compilation *compilation, size_t input_count, const buffer *inputs,
                    size_t output_count, const buffer *outputs) {
    Execution *execution = new_execution(compilation);
    for (size_t i = 0; i < input_count; i++)
        OK(Execution_setInput(execution, i, inputs[i].type, inputs[i].data, inputs[i].length));
    for (size_t i = 0; i < output_count; i++)
        OK(Execution_setOutput(execution, i, outputs[i].type, (void *)outputs[i].data,
                               outputs[i].length));
    return execution;
}

Model *extended_model(void) {
    Model *model = new_model();
    assert_int_equal(nnport_model_set_extended(model, true), 0);
    return model;
}

uint32_t add_operation(Model *model, int32_t code, const OperandType *type, uint32_t count,
                       const uint32_t *inputs) {
    const uint32_t output = add_operand(model, type);
    OK(Model_addOperation(model, code, count, inputs, 1, &output));
    return output;
}

uint32_t add_float(Model *model, float value) {
    return add_constant(model, FLOATS(1), &value, sizeof value);
}

uint32_t add_ints(Model *model, uint32_t count, const uint32_t *values) {
    return add_constant(model, TENSOR(INT32, count), values, count * sizeof *values);
}
