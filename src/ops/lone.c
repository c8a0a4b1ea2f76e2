#include "ops/lone.h"

#include "base/alloc.h"
#include "ops/signature.h"

typedef struct {
    nnport_graph graph;
    nnport_operation operation;
    nnport_pool pools[]; /* one per operand, for its scales; then the operands and the indices */
} lone_graph;

int nnport_lone_operation(const op_call *call, nnport_graph **graph) {
    *graph = NULL;
    const uint32_t count = call->in_count + call->out_count;
    lone_graph *lone =
        calloc(1, sizeof *lone +
                      count * (sizeof(nnport_pool) + sizeof(nnport_operand) + sizeof(uint32_t)));
    if (!lone) return nnport_out_of_memory(call->st, "an operation");
    nnport_operand *operands = (nnport_operand *)(lone->pools + count);
    uint32_t *indices = (uint32_t *)(operands + count);
    for (uint32_t i = 0; i < count; i++) {
        const tensor *t = i < call->in_count ? &call->in[i] : &call->out[i - call->in_count];
        const nnport_lifetime lifetime = t->omitted           ? NNPORT_OMITTED
                                         : i < call->in_count ? NNPORT_INPUT
                                                              : NNPORT_TEMPORARY;
        const uint32_t length =
            t->channel_scales ? t->shape.dim[t->channel_dim] * (uint32_t)sizeof(float) : 0;
        lone->pools[i] = (nnport_pool){t->channel_scales, length, .fd = -1};
        operands[i] = (nnport_operand){t->type,
                                       lifetime,
                                       t->shape,
                                       t->scale,
                                       t->zero_point,
                                       t->channel_dim,
                                       .extra = {i, length}};
        indices[i] = i;
    }
    lone->operation = (nnport_operation){call->code, 0, call->in_count, call->out_count};
    lone->graph = (nnport_graph){
        .size = sizeof lone->graph,
        .flags = call->extended ? NNPORT_GRAPH_EXTENDED : 0,
        .operand_count = count,
        .operation_count = 1,
        .index_count = count,
        .pool_count = count,
        .operands = operands,
        .operations = &lone->operation,
        .indices = indices,
        .pools = lone->pools,
    };
    const int rc = nnport_check_signature(&lone->graph, NULL, &lone->operation, call->st);
    if (rc)
        free(lone);
    else
        *graph = &lone->graph;
    return rc;
}
