/* Finds each operation's rule, and applies it. */
#include "lower/lower.h"

#include <stdio.h>
#include <stdlib.h>

static const rule *rule_for(int32_t code) {
    static const rule *const lists[] = {nnport_cl_product_rules, nnport_cl_elementwise_rules,
                                        nnport_cl_movement_rules, nnport_cl_lanes_rules,
                                        nnport_cl_window_rules};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const rule *r = lists[i]; r->lower; r++)
            if (r->code == code) return r;
    return NULL;
}

/* Judges by the sizes that are known. */
static bool is_too_large(const nnport_shape *shape) {
    double count = 1;
    for (uint32_t d = 0; shape->rank != NNPORT_UNKNOWN && d < shape->rank; d++)
        if (shape->dim[d] && shape->dim[d] != NNPORT_UNKNOWN) count *= shape->dim[d];
    return count > MOST_ELEMENTS;
}

static const char *why_not(const nnport_graph *graph, const nnport_operation *operation) {
    const rule *r = rule_for(operation->code);
    if (!r) return "it has no kernel for this operation";
    const uint32_t *operands = nnport_inputs_of(graph, operation);
    const bool starts_with_data =
        r->code != ANEURALNETWORKS_PACK && r->code != ANEURALNETWORKS_EMBEDDING_LOOKUP;
    const int32_t y = graph->operands[nnport_outputs_of(graph, operation)[0]].type;
    const int32_t x = starts_with_data ? graph->operands[operands[0]].type : y;
    const bool finds_index = r->code == ANEURALNETWORKS_ARGMAX || r->code == ANEURALNETWORKS_ARGMIN;
    if (!(r->types >> x & 1) ||
        !(finds_index ? y == ANEURALNETWORKS_TENSOR_INT32 : r->types >> y & 1))
        return "it has no kernel for this operation in this type";
    if (r->code == ANEURALNETWORKS_EMBEDDING_LOOKUP && graph->operands[operands[1]].type != y)
        return "it does not convert what it looks up";
    for (uint32_t i = 0; i < operation->input_count + operation->output_count; i++)
        if (is_too_large(&graph->operands[operands[i]].shape))
            return "a tensor has more than 2^30 elements";
    return NULL;
}

void nnport_cl_judge(const nnport_graph *graph, const nnport_operation *operation,
                     nnport_verdict *verdict) {
    const char *reason = why_not(graph, operation);
    verdict->taken = !reason;
    snprintf(verdict->why_not, sizeof verdict->why_not, "%s", reason ? reason : "");
}

static void bind_operand(builder *b, uint32_t operand, residence where) {
    const view v = nnport_cl_operand(b, operand);
    const nnport_span value = b->graph->operands[operand].value;
    buffer added = {where, bytes_of(&v)};
    if (where == CONSTANT) {
        added.data = nnport_span_data(b->graph, value);
        added.shareable = value.pool != 0;
    }
    b->bindings[operand].buffer = nnport_cl_add_buffer(b, added);
}

static void bind_operands(builder *b) {
    const nnport_graph *g = b->graph;
    nnport_cl_add_buffer(b, (buffer){NOWHERE});
    for (uint32_t i = 0; i < g->input_count; i++) bind_operand(b, g->inputs[i], ARGUMENT);
    for (uint32_t i = 0; i < g->output_count; i++) bind_operand(b, g->outputs[i], ARGUMENT);
    nnport_cl_add_buffer(b, (buffer){ARGUMENT, sizeof(report)});
    for (const nnport_operation *o = g->operations; o < g->operations + g->operation_count; o++)
        for (uint32_t i = 0; i < o->input_count + o->output_count; i++) {
            const uint32_t operand = nnport_inputs_of(g, o)[i],
                           lifetime = g->operands[operand].lifetime;
            b->bindings[operand].readers += i < o->input_count;
            if (!b->bindings[operand].buffer && lifetime != NNPORT_OMITTED)
                bind_operand(b, operand, lifetime == NNPORT_CONSTANT ? CONSTANT : TEMPORARY);
        }
}

static void lower(builder *b) {
    const char *reason = why_not(b->graph, b->operation);
    if (reason) nnport_cl_refuse(b, reason);
    const view y = output(b, 0);
    if (reason || !count_of(&y)) return;
    const rule *r = rule_for(code_of(b));
    b->variant = r->variant;
    r->lower(b);

    /* The kernels that others fuse into always write the whole of a tensor; copies and conversions
     * may write a part. */
    binding *made = &b->bindings[output_index(b, 0)];
    const plan *p = b->plan;
    made->origin = b->operation;
    if (b->failure || !p->step_count || p->buffers[y.buffer].residence != TEMPORARY) return;
    if (p->steps[p->step_count - 1].buffers[Y] == y.buffer &&
        r->code != ANEURALNETWORKS_CONCATENATION && r->code != ANEURALNETWORKS_PACK)
        made->producer = p->step_count;
}

int nnport_cl_lower(plan *p, nnport_status *st) {
    builder b = {p, p->graph, .bindings = calloc(p->graph->operand_count, sizeof *b.bindings),
                 .status = st};
    if (!b.bindings) return out_of_memory(st);
    bind_operands(&b);
    for (uint32_t i = 0; i < b.graph->operation_count && !b.failure; i++) {
        b.operation = &b.graph->operations[i];
        lower(&b);
    }
    free(b.bindings);
    return b.failure;
}
