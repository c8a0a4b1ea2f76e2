/* An operand as shape functions and reference kernels see it. */
#ifndef NNPORT_GRAPH_TENSOR_H
#define NNPORT_GRAPH_TENSOR_H

#include "base/shape.h"
#include "base/status.h"

typedef nnport_tensor tensor;

/* One operation with its normalised operands. */
typedef struct {
    int32_t code;
    uint32_t in_count, out_count;
    const tensor *in;
    tensor *out;
    nnport_status *st;
    bool extended; /* whether its model is */
} op_call;

static inline op_call call_of(const nnport_graph *graph, const nnport_operation *op,
                              const tensor *in, tensor *out, nnport_status *st) {
    return (op_call){op->code,
                     op->input_count,
                     op->output_count,
                     in,
                     out,
                     st,
                     graph->flags & NNPORT_GRAPH_EXTENDED};
}

/* Such as "TENSOR_FLOAT32"; "unknown" for other codes. */
const char *nnport_type_name(int32_t type);

/* A shape as "[1, ?, 3]", for the length of the full expression. */
#define SHAPE_TEXT(shape) nnport_shape_text(shape, (char[SHAPE_TEXT_SIZE]){0})
enum { SHAPE_TEXT_SIZE = NNPORT_MAX_RANK * 12 + 4 };
const char *nnport_shape_text(const nnport_shape *shape, char *text);

/* Whether ranks and dimensions agree wherever both are known. */
bool nnport_shapes_agree(const nnport_shape *a, const nnport_shape *b);

/* An operand without its value. */
static inline tensor declared_tensor(const nnport_graph *graph, uint32_t index) {
    const nnport_operand *o = &graph->operands[index];
    return (tensor){
        .type = o->type,
        .omitted = o->lifetime == NNPORT_OMITTED,
        .shape = o->shape,
        .scale = o->scale,
        .zero_point = o->zero_point,
        .channel_dim = o->channel_dim,
        .channel_scales = o->type == PC8 ? nnport_span_data(graph, o->extra) : NULL,
    };
}

static inline tensor tensor_of(const nnport_graph *graph, uint32_t index) {
    const nnport_operand *o = &graph->operands[index];
    tensor t = declared_tensor(graph, index);
    if (o->lifetime == NNPORT_CONSTANT) t.data = (void *)nnport_span_data(graph, o->value);
    return t;
}

#endif
