/* From a net to a finished model. */
#include "builder/algebra.h"

typedef struct {
    net *net;
    const mapped_file *file;
    ANeuralNetworksModel *model;
    uint32_t operand_count;
} builder;

enum { NO_OPERAND = -1 };

static void set_constant(builder *b, const value *v) {
    scope *s = b->net->scope;
    const size_t length = length_of(v), offset = (uintptr_t)v->data - (uintptr_t)b->file->data;
    const int32_t index = (int32_t)v->operand;
    if (offset < b->file->size && length > NN(MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES))
        must(s, ANeuralNetworksModel_setOperandValueFromMemory(b->model, index, b->file->memory, offset, length));
    else
        must(s, ANeuralNetworksModel_setOperandValue(b->model, index, v->data, length));
}

static void declare(builder *b, value *v) {
    scope *s = b->net->scope;
    uint32_t dims[NNPORT_MAX_RANK];
    const uint32_t rank = v->shape.rank == NNPORT_UNKNOWN ? 0 : v->shape.rank;
    for (uint32_t i = 0; i < rank; i++) dims[i] = v->shape.dim[i] == NNPORT_UNKNOWN ? 0 : v->shape.dim[i];
    const ANeuralNetworksOperandType type = {v->type, rank, rank ? dims : NULL, v->scale, v->zero_point};
    must(s, ANeuralNetworksModel_addOperand(b->model, &type));
    v->operand = b->operand_count++;
    const int32_t index = (int32_t)v->operand;
    if (!v->shape.rank && !type_is_scalar(v->type)) must(s, nnport_model_set_rank_zero(b->model, index));
    if (v->type == PC8) {
        const ANeuralNetworksSymmPerChannelQuantParams scales = {v->channel_dim, v->shape.dim[v->channel_dim],
                                                                 v->channel_scales};
        must(s, ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(b->model, index, &scales));
    }
}

/* Marks a value as needed by this model, and returns whether it was already. */
static bool need(const builder *b, value *v) {
    if (v->built == b->net) return true;
    v->built = b->net;
    v->operand = (uint32_t)NO_OPERAND;
    v->listed = false;
    return false;
}

static uint32_t operand_of(builder *b, value *v);

/* NNAPI reads a size of 0 as "unknown", so an empty tensor can only be the result of an operation. */
static void compute_empty(builder *b, const value *v) {
    nnport_shape source = v->shape;
    for (uint32_t i = 0; i < source.rank; i++) source.dim[i] = MAX(source.dim[i], 1);
    const uint32_t in[] = {
        operand_of(b, nnport_constant(b->net, v, source, NULL)),
        operand_of(b, nnport_constant(b->net, OF_TYPE(I32), SHAPE(source.rank), NULL)),
        operand_of(b, nnport_int_vector(b->net, v->shape.dim, source.rank)),
    };
    must(b->net->scope, ANeuralNetworksModel_addOperation(b->model, NN(SLICE), COUNT_OF(in), in, 1, &v->operand));
}

static uint32_t operand_of(builder *b, value *v) {
    if (need(b, v) && v->operand != (uint32_t)NO_OPERAND) return v->operand;
    declare(b, v);
    if (v->omitted)
        must(b->net->scope, ANeuralNetworksModel_setOperandValue(b->model, (int32_t)v->operand, NULL, 0));
    else if (v->type == NN(MODEL))
        must(b->net->scope, ANeuralNetworksModel_setOperandValueFromModel(b->model, (int32_t)v->operand, v->model));
    else if (v->data && is_empty(v))
        compute_empty(b, v);
    else if (v->data)
        set_constant(b, v);
    return v->operand;
}

static const uint32_t *operands_of(builder *b, value *const *values, uint32_t count) {
    uint32_t *indices = NEW(b->net->scope, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) indices[i] = operand_of(b, values[i]);
    return indices;
}

/* Each output must be the result of an operation, and listed once. Any other is copied. */
static value **distinct_results(const builder *b, value *const *outputs, uint32_t count) {
    net *n = b->net;
    value **results = NEW(n->scope, value *, count);
    for (uint32_t i = 0; i < count; i++) {
        value *v = outputs[i];
        if (v->maker != n || (need(b, v) && v->listed)) {
            v = nnport_net_value(n, v);
            v->shape = outputs[i]->shape;
            nnport_net_append(n, NN(CAST), &outputs[i], 1, &v, 1);
            need(b, v);
        }
        (results[i] = v)->listed = true;
    }
    return results;
}

/* The nodes that the marked values need, last first. */
static uint32_t find_needed(const builder *b, const node **needed) {
    uint32_t count = 0;
    for (const node *at = b->net->last; at; at = at->earlier) {
        bool wanted = false;
        for (uint32_t i = 0; i < at->out_count; i++) wanted |= at->operands[at->in_count + i]->built == b->net;
        if (!wanted) continue;
        for (uint32_t i = 0; i < at->in_count; i++) need(b, at->operands[i]);
        needed[count++] = at;
    }
    return count;
}

ANeuralNetworksModel *nnport_net_build(net *n, const mapped_file *file, value *const *inputs, uint32_t input_count,
                                       value *const *outputs, uint32_t output_count) {
    scope *s = n->scope;
    builder b = {n, file, nnport_scope_model(s)};
    must(s, nnport_model_set_extended(b.model, true));
    const uint32_t *in = operands_of(&b, inputs, input_count);
    value **results = distinct_results(&b, outputs, output_count);

    const blame caller = *nnport_scope_blame(s);
    const node **needed = NEW(s, const node *, n->node_count);
    for (uint32_t i = find_needed(&b, needed); i--;) {
        const node *at = needed[i];
        *nnport_scope_blame(s) = at->blame;
        const uint32_t *operands = operands_of(&b, at->operands, at->in_count + at->out_count);
        must(s, ANeuralNetworksModel_addOperation(b.model, at->code, at->in_count, operands, at->out_count,
                                                  operands + at->in_count));
    }
    *nnport_scope_blame(s) = caller;
    const uint32_t *out = operands_of(&b, results, output_count);
    must(s, ANeuralNetworksModel_identifyInputsAndOutputs(b.model, input_count, in, output_count, out));
    must(s, ANeuralNetworksModel_finish(b.model));
    return b.model;
}
