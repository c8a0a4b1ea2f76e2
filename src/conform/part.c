#include "conform/part.h"

#include "base/alloc.h"
#include "conform/trial.h"

int nnport_whole_open(whole *w, const nnport_graph *graph, const nnport_request *request,
                      nnport_status *st) {
    const uint32_t count = graph->operand_count;
    *w = (whole){graph, request->threads, alloc_array(count, sizeof(tensor)),
                 alloc_array(count, sizeof(uint32_t)), alloc_array(count, sizeof(uint32_t))};
    if (!w->values || !w->last_reader || !w->renumbered)
        return nnport_out_of_memory(st, "a model's tensors");
    for (uint32_t i = 0; i < count; i++) w->values[i] = declared_tensor(graph, i);
    for (uint32_t i = 0; i < graph->input_count; i++)
        w->values[graph->inputs[i]].data = request->inputs[i].data;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        for (uint32_t k = 0; k < graph->operations[i].input_count; k++)
            w->last_reader[nnport_inputs_of(graph, &graph->operations[i])[k]] = i;
    for (uint32_t i = 0; i < graph->output_count; i++)
        w->last_reader[graph->outputs[i]] = UINT32_MAX;
    return 0;
}

void nnport_whole_close(whole *w) {
    for (uint32_t i = 0; w->values && i < w->graph->operand_count; i++)
        if (w->graph->operands[i].lifetime != NNPORT_INPUT) free(w->values[i].data);
    free(w->values);
    free(w->last_reader);
    free(w->renumbered);
}

/* `lifetime` is what the operand is to the part, unless it is a constant or omitted. */
static uint32_t adopt(const whole *w, part *p, uint32_t index, nnport_lifetime lifetime) {
    const uint32_t known = w->renumbered[index], at = p->graph.operand_count;
    if (known < at && p->origin[known] == index) return known;
    nnport_operand *o = &p->operands[p->graph.operand_count++];
    *o = w->graph->operands[index];
    if (o->lifetime != NNPORT_CONSTANT && o->lifetime != NNPORT_OMITTED) o->lifetime = lifetime;
    if (o->lifetime == NNPORT_INPUT) p->inputs[p->graph.input_count++] = at;
    if (o->lifetime == NNPORT_OUTPUT) p->outputs[p->graph.output_count++] = at;
    p->origin[at] = index;
    return w->renumbered[index] = at;
}

int nnport_part_cut(const whole *w, uint32_t from, uint32_t to, part *p, nnport_status *st) {
    const nnport_graph *g = w->graph;
    size_t most = 0;
    for (uint32_t i = from; i < to; i++)
        most += g->operations[i].input_count + g->operations[i].output_count;
    *p = (part){.operands = alloc_array(most, sizeof *p->operands),
                .operations = alloc_array(to - from, sizeof *p->operations),
                .indices = alloc_array(most, 4 * sizeof *p->indices),
                .arguments = alloc_array(most, sizeof *p->arguments)};
    if (!p->operands || !p->operations || !p->indices || !p->arguments)
        return nnport_out_of_memory(st, "a part of a model");
    p->inputs = p->indices + most;
    p->outputs = p->inputs + most;
    p->origin = p->outputs + most;
    p->graph = (nnport_graph){sizeof *g,
                              g->flags,
                              .operation_count = to - from,
                              .pool_count = g->pool_count,
                              p->operands,
                              p->operations,
                              p->indices,
                              p->inputs,
                              p->outputs,
                              g->pools};
    for (uint32_t i = from; i < to; i++) {
        const nnport_operation *op = &g->operations[i];
        p->operations[i - from] = *op;
        p->operations[i - from].first = p->graph.index_count;
        for (uint32_t k = 0; k < op->input_count + op->output_count; k++) {
            const uint32_t index = g->indices[op->first + k];
            const bool leaves = i + 1 == to || w->last_reader[index] >= to;
            p->indices[p->graph.index_count++] = adopt(w, p, index,
                                                       k < op->input_count ? NNPORT_INPUT
                                                       : leaves            ? NNPORT_OUTPUT
                                                                           : NNPORT_TEMPORARY);
        }
    }
    p->results = p->arguments + p->graph.input_count;
    return 0;
}

int nnport_part_run(const whole *w, part *p, const nnport_driver *driver, nnport_status *st) {
    for (uint32_t i = 0; i < p->graph.input_count; i++) {
        const tensor *x = &w->values[p->origin[p->inputs[i]]];
        p->arguments[i] = (nnport_argument){x->data, tensor_bytes(x), x->shape};
    }
    for (uint32_t i = 0; i < p->graph.output_count; i++) {
        const tensor y = declared_tensor(&p->graph, p->outputs[i]);
        p->results[i] =
            (nnport_argument){nnport_alloc_aligned(tensor_bytes(&y)), tensor_bytes(&y), y.shape};
        if (!p->results[i].data) return nnport_out_of_memory(st, "a result");
        memset(p->results[i].data, POISON, tensor_bytes(&y));
    }
    const nnport_prepare_options options = {sizeof options,
                                            ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER,
                                            ANEURALNETWORKS_PRIORITY_DEFAULT};
    nnport_request request = {
        sizeof request,         w->threads, p->arguments, p->results, .hardware_ns = UINT64_MAX,
        .driver_ns = UINT64_MAX};
    void *prepared;
    nnport_status_set(st, 0, "it gave no reason");
    TRY(driver->prepare(driver->context, &p->graph, &options, &prepared, st));
    const int rc = driver->execute(prepared, &request, st);
    driver->release(prepared);
    return rc;
}

void nnport_part_free(part *p) {
    for (uint32_t i = 0; p->results && i < p->graph.output_count; i++) free(p->results[i].data);
    free(p->operands);
    free(p->operations);
    free(p->indices);
    free(p->arguments);
}
