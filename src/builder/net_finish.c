/* From a net to a finished graph, which has only what its outputs need. */
#include "builder/draft.h"
#include "builder/net.h"
#include "graph/limits.h"

static value *copy_of(net *n, value *v) {
    value *copy = nnport_net_value(n, v);
    copy->shape = v->shape;
    nnport_net_append(n, NN(CAST), &v, 1, &copy, 1);
    return copy;
}

static bool writes_needed(const net *n, const nnport_operation *operation) {
    for (uint32_t i = 0; i < operation->output_count; i++)
        if (n->needed[nnport_outputs_of(&n->builder->graph, operation)[i]]) return true;
    return false;
}

void nnport_net_choose_outputs(net *n, value **outputs, uint32_t count) {
    if (!n->builder) nnport_net_declare(n, outputs[0]); /* which starts the graph */
    const uint32_t before = n->builder->graph.operand_count;
    bool *listed = NEW(n->scope, bool, before);
    for (uint32_t i = 0; i < count; i++)
        if (outputs[i]->maker != n || listed[outputs[i]->index])
            outputs[i] = copy_of(n, outputs[i]);
        else
            listed[outputs[i]->index] = true;

    const nnport_graph *graph = &n->builder->graph;
    n->needed = NEW(n->scope, uint32_t, graph->operand_count);
    for (uint32_t i = 0; i < count; i++) n->needed[outputs[i]->index] = true;
    for (const nnport_operation *op = graph->operations + graph->operation_count;
         op-- != graph->operations;) {
        if (!writes_needed(n, op)) continue;
        for (uint32_t i = 0; i < op->input_count + op->output_count; i++)
            n->needed[graph->indices[op->first + i]] = true;
    }
}

bool nnport_net_needs(const net *n, const value *v) { return v->user == n && n->needed[v->index]; }

/* Moves the needed operands to the front, and turns `needed` into their new indices. */
static void drop_unneeded(net *n) {
    nnport_builder *b = n->builder;
    nnport_graph *graph = &b->graph;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (writes_needed(n, &b->operations[i])) b->operations[kept++] = b->operations[i];
    graph->operation_count = kept;

    kept = 0;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        value *v = n->handles[i];
        if (v->user == n && v->index == i) v->user = NULL;
        if (!n->needed[i]) continue;
        b->operands[kept] = b->operands[i];
        n->handles[kept] = v;
        n->needed[i] = kept++;
    }
    graph->operand_count = kept;

    graph->index_count = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        nnport_operation *op = &b->operations[i];
        const uint32_t *from = b->indices + op->first;
        op->first = graph->index_count;
        op->source = i;
        for (uint32_t k = 0; k < op->input_count + op->output_count; k++)
            b->indices[graph->index_count++] = n->needed[from[k]];
    }
}

static void adopt(nnport_builder *b, nnport_builder *inner) {
    nnport_builder *last = inner;
    while (last->owned) last = last->owned;
    last->owned = b->owned;
    b->owned = inner;
}

/* A handle's shape may have been refined, and a variable that nothing writes has
 * become a constant. */
static int settle_operand(net *n, uint32_t index, nnport_status *st) {
    value *v = n->handles[index];
    nnport_builder *b = n->builder;
    v->user = n;
    v->index = index;
    nnport_net_declare(n, v);
    if (v->type == NN(MODEL)) adopt(b, nnport_net_take(v->callee));
    if (!shape_is_known(&v->shape) || v->omitted) return 0;
    const uint64_t length = length_of(v);
    if (length > MAX_TENSOR_BYTES)
        REFUSE(n->scope, "expected tensors under 4 GiB, found one of %llu bytes",
               (unsigned long long)length);
    if (!v->data) return 0;
    if (!length) {
        b->operands[index].lifetime = NNPORT_CONSTANT;
        return 0;
    }
    const nnport_pool *pool = length > NN(MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES)
                                  ? nnport_pool_around(n->constants, v->data)
                                  : NULL;
    if (!pool) return nnport_builder_set_value(b, (int32_t)index, v->data, length, st);
    return nnport_builder_set_value_from_pool(
        b, (int32_t)index, pool, (uintptr_t)v->data - (uintptr_t)pool->data, length, st);
}

static const uint32_t *indices_of(net *n, value *const *values, uint32_t count) {
    uint32_t *indices = NEW(n->scope, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) indices[i] = nnport_net_declare(n, values[i]);
    return indices;
}

void nnport_net_finish(net *n, value *const *inputs, uint32_t input_count, value *const *outputs,
                       uint32_t output_count) {
    scope *s = n->scope;
    nnport_builder *b = n->builder;
    nnport_status st;
    drop_unneeded(n);
    for (uint32_t i = 0; i < b->graph.operand_count; i++) must(s, settle_operand(n, i, &st), &st);
    const uint32_t *in = indices_of(n, inputs, input_count),
                   *out = indices_of(n, outputs, output_count);
    must(s, nnport_builder_identify(b, input_count, in, output_count, out, &st), &st);
    b->operands_settled = true;
    const nnport_graph *graph;
    must(s, nnport_builder_finish(b, &graph, &st), &st);
}

nnport_builder *nnport_net_take(net *n) {
    *n->owner = NULL;
    return n->builder;
}
