/* Operands as views, and the growing lists of buffers and steps. */
#include <stdlib.h>
#include <string.h>

#include "lower/lower.h"

static format format_of(const nnport_operand *o) {
    switch (o->type) {
    case ANEURALNETWORKS_FLOAT32:
    case ANEURALNETWORKS_TENSOR_FLOAT32: return (format){.type = FLOAT, .scale = 1};
    case ANEURALNETWORKS_FLOAT16:
    case ANEURALNETWORKS_TENSOR_FLOAT16: return (format){.type = HALF, .scale = 1};
    case ANEURALNETWORKS_BOOL:
    case ANEURALNETWORKS_TENSOR_BOOL8: return (format){.type = BOOL, .scale = 1};
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM: return (format){0, BYTE, 0, o->zero_point, o->scale};
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED:
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM:
        return (format){0, BYTE, 128, o->zero_point + 128, o->scale};
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL: return (format){0, BYTE, 128, 128, 1};
    case ANEURALNETWORKS_TENSOR_QUANT16_SYMM:
    case ANEURALNETWORKS_TENSOR_QUANT16_ASYMM:
        return (format){0, SHORT, 0, o->zero_point, o->scale};
    case NNPORT_TENSOR_INT64: return (format){.type = LONG, .scale = 1};
    default: return (format){.type = INT, .scale = 1};
    }
}

view nnport_cl_operand(const builder *b, uint32_t operand) {
    const nnport_operand *o = &b->graph->operands[operand];
    const view v = {b->bindings[operand].buffer, format_of(o)};
    return o->lifetime == NNPORT_OMITTED
               ? (view){0}
               : reshaped(v, (int)o->shape.rank, (const int *)o->shape.dim);
}

view nnport_cl_real_input(const builder *b, uint32_t i) {
    const nnport_operation *origin = b->bindings[input_index(b, i)].origin;
    const view x = input(b, i);
    if (!origin || origin->code != ANEURALNETWORKS_DEQUANTIZE || x.format.type != FLOAT) return x;
    const uint32_t bytes = nnport_inputs_of(b->graph, origin)[0];
    return 1u << b->graph->operands[bytes].type & BYTES ? nnport_cl_operand(b, bytes) : x;
}

int64_t nnport_cl_integer(const builder *b, uint32_t operand, size_t j) {
    const nnport_operand *o = &b->graph->operands[operand];
    const void *data = nnport_span_data(b->graph, o->value);
    const int type = format_of(o).type;
    return type == LONG   ? ((const int64_t *)data)[j]
           : type == BOOL ? !!((const uint8_t *)data)[j]
                          : ((const int32_t *)data)[j];
}

float nnport_cl_float_input(const builder *b, uint32_t i) {
    const void *data = nnport_span_data(b->graph, input_operand(b, i)->value);
    if (input(b, i).format.type == FLOAT) return *(const float *)data;
    const int half = *(const uint16_t *)data, exponent = half >> 10 & 31, fraction = half & 1023;
    const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                      : ldexpf((float)fraction, -24);
    return half >> 15 ? -size : size;
}

void nnport_cl_refuse(builder *b, const char *reason) {
    if (b->failure) return;
    b->failure = nnport_cl_fail(b->status, ANEURALNETWORKS_OP_FAILED, "operation %u: %s",
                                b->operation->source, reason);
}

/* Makes room for one more element. Gives the array, which is unchanged after a failure. */
static void *grow(builder *b, void *array, uint32_t count, uint32_t *capacity, size_t size) {
    if (count < *capacity || b->failure) return array;
    void *larger = reallocarray(array, 2 * (size_t)count + 16, size);
    if (!larger) b->failure = out_of_memory(b->status);
    if (larger) *capacity = 2 * count + 16;
    return larger ? larger : array;
}

uint32_t nnport_cl_add_buffer(builder *b, buffer added) {
    plan *p = b->plan;
    p->buffers = grow(b, p->buffers, p->buffer_count, &b->buffer_capacity, sizeof *p->buffers);
    if (b->failure) return 0;
    p->buffers[p->buffer_count] = added;
    return p->buffer_count++;
}

view nnport_cl_temporary(builder *b, view like) {
    double count = 1;
    for (int d = 0; d < like.rank; d++) count *= like.size[d];
    if (count > MOST_ELEMENTS)
        nnport_cl_refuse(b, "it needs a temporary of more than 2^30 elements");
    const view v = {nnport_cl_add_buffer(b, (buffer){TEMPORARY, bytes_of(&like)}), like.format};
    return reshaped(v, like.rank, like.size);
}

static view add_constant(builder *b, int type, int count, buffer added) {
    added.residence = CONSTANT;
    added.bytes = (size_t)count * size_of(type);
    return reshaped((view){nnport_cl_add_buffer(b, added), {.type = type, .scale = 1}},
                    LIST(count));
}

view nnport_cl_new_constant(builder *b, int type, int count, void **data) {
    *data = calloc(count, size_of(type));
    if (!*data && !b->failure) b->failure = out_of_memory(b->status);
    const view v = add_constant(b, type, count, (buffer){.data = *data, .owned = true});
    if (b->failure) free(*data), *data = NULL;
    return v;
}

view nnport_cl_scales(builder *b, uint32_t i) {
    const nnport_operand *o = input_operand(b, i);
    if (o->type != ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL) return (view){0};
    const int count = (int)o->shape.dim[o->channel_dim];
    view v = add_constant(b, FLOAT, count, (buffer){.data = nnport_span_data(b->graph, o->extra)});
    for (uint32_t d = o->channel_dim + 1; d < o->shape.rank; d++) v.size[v.rank++] = 1;
    return v;
}

step *nnport_cl_emit(builder *b, kernel_id kernel, size_t items, int port_count,
                     const view *ports) {
    plan *p = b->plan;
    p->steps = grow(b, p->steps, p->step_count, &b->step_capacity, sizeof *p->steps);
    step *s = b->failure || !items ? &b->spare : &p->steps[p->step_count++];
    *s = (step){kernel, .groups = (items + group_size(b) - 1) / group_size(b), .code = code_of(b),
                .source_count = 1, .sources = {b->operation->source}};
    for (int i = 0; i < port_count; i++) set_port(s, i, &ports[i]);
    return s;
}

step *nnport_cl_sole_producer(const builder *b, uint32_t i) {
    const binding *x = &b->bindings[input_index(b, i)];
    if (!x->producer || x->producer != b->plan->step_count || x->readers != 1) return NULL;
    step *s = &b->plan->steps[x->producer - 1];
    return s->source_count < MAX_SOURCES ? s : NULL;
}

void nnport_cl_absorb(builder *b, step *s) {
    const view y = output(b, 0);
    set_port(s, Y, &y);
    s->sources[s->source_count++] = b->operation->source;
}
