/* Turning operations into steps. A failure is kept in the builder, and makes later calls harmless,
 * so that the rules need no checks. */
#ifndef NNPORT_OPENCL_LOWER_H
#define NNPORT_OPENCL_LOWER_H

#include <math.h>
#include <nnport/ops.h>

#include "lower/view.h"

/* What is known of an operand. Its other forms let a reader skip a step, which is dropped if
 * nothing else needs it. */
typedef struct {
    uint32_t buffer, readers;
    uint32_t producer; /* the step, counted from 1, that writes this temporary, if only one does */
    uint32_t channels_last;         /* a buffer that holds this NCHW image as NHWC */
    const nnport_operation *origin; /* the operation that makes it */
} binding;

typedef struct {
    plan *plan;
    const nnport_graph *graph;
    const nnport_operation *operation; /* the one in hand */
    int variant;                       /* from its rule */
    binding *bindings;
    uint32_t step_capacity, buffer_capacity;
    step spare; /* stands in for a step that is not made */
    nnport_status *status;
    int failure;
} builder;

#define TYPE(name) (1u << ANEURALNETWORKS_TENSOR_##name)
enum {
    FLOATS = TYPE(FLOAT32) | TYPE(FLOAT16),
    BYTES = TYPE(QUANT8_ASYMM) | TYPE(QUANT8_ASYMM_SIGNED) | TYPE(QUANT8_SYMM),
    REALS = FLOATS | BYTES,
    NUMBERS = REALS | TYPE(INT32) | TYPE(BOOL8),
    ANYTHING = NUMBERS | TYPE(QUANT16_SYMM) | TYPE(QUANT16_ASYMM) | 1u << NNPORT_TENSOR_INT64
};

typedef struct {
    int32_t code;
    uint32_t types; /* of the first output, and of the first input if that is data */
    void (*lower)(builder *b);
    int variant;
} rule;

#define RULE(name, ...) \
    { ANEURALNETWORKS_##name, __VA_ARGS__ }

/* Each ends with a row of zeros. */
extern const rule nnport_cl_elementwise_rules[], nnport_cl_movement_rules[],
    nnport_cl_lanes_rules[], nnport_cl_window_rules[], nnport_cl_product_rules[];

/* ---- The operation in hand. ---- */

static inline int32_t code_of(const builder *b) { return b->operation->code; }
static inline uint32_t input_index(const builder *b, uint32_t i) {
    return nnport_inputs_of(b->graph, b->operation)[i];
}
static inline uint32_t output_index(const builder *b, uint32_t i) {
    return nnport_outputs_of(b->graph, b->operation)[i];
}
static inline const nnport_operand *input_operand(const builder *b, uint32_t i) {
    return &b->graph->operands[input_index(b, i)];
}

view nnport_cl_operand(const builder *b, uint32_t operand);
static inline view input(const builder *b, uint32_t i) {
    return nnport_cl_operand(b, input_index(b, i));
}
static inline view output(const builder *b, uint32_t i) {
    return nnport_cl_operand(b, output_index(b, i));
}
/* For a kernel that reads any type: the bytes themselves, if the input is their DEQUANTIZE. */
view nnport_cl_real_input(const builder *b, uint32_t i);

/* Element j of a constant operand of integers or booleans. */
int64_t nnport_cl_integer(const builder *b, uint32_t operand, size_t j);
static inline int int_at(const builder *b, uint32_t i, size_t j) {
    return (int)nnport_cl_integer(b, input_index(b, i), j);
}
static inline int int_input(const builder *b, uint32_t i) { return int_at(b, i, 0); }
static inline int axis_at(const builder *b, uint32_t i, size_t j, int rank) {
    return int_at(b, i, j) + (int_at(b, i, j) < 0 ? rank : 0);
}
float nnport_cl_float_input(const builder *b, uint32_t i);

static inline bounds bounds_of(int activation) {
    return (const bounds[]){{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}}[activation];
}

static inline int divide_up(int a, int b) { return (a + b - 1) / b; }
static inline int group_size(const builder *b) { return b->plan->side * b->plan->side; }

/* ---- Buffers and steps. ---- */

/* So that kernels can count in 32 bits. */
enum { MOST_ELEMENTS = 1 << 30 };

void nnport_cl_refuse(builder *b, const char *reason);
uint32_t nnport_cl_add_buffer(builder *b, buffer added);
/* A new dense tensor with the format and sizes of another. */
view nnport_cl_temporary(builder *b, view like);
/* A constant of one dimension, zeroed, for the caller to fill in. After a failure
 * `*data` is NULL. */
view nnport_cl_new_constant(builder *b, int type, int count, void **data);
/* The per-channel scales of an input, along its channel dimension; no tensor if it has none. */
view nnport_cl_scales(builder *b, uint32_t i);

static inline void set_port(step *s, int port, const view *v) {
    s->buffers[port] = v->buffer;
    s->formats.of[port] = v->format;
}

/* Adds a step of so many work-items, for the caller to give its parameters. It stays valid until
 * the next is added. */
step *nnport_cl_emit(builder *b, kernel_id kernel, size_t items, int port_count, const view *ports);
#define PORT_LIST(...) \
    sizeof(view[]){__VA_ARGS__} / sizeof(view), (const view[]) { __VA_ARGS__ }
/* The last step, if it makes that input and nothing else reads it; otherwise NULL. */
step *nnport_cl_sole_producer(const builder *b, uint32_t i);
/* Has such a step write the output of the operation in hand. */
void nnport_cl_absorb(builder *b, step *s);

/* elementwise.c: a kernel over loops. The ports after the first are broadcast to it. */
loops *nnport_cl_map(builder *b, kernel_id kernel, int operation, int port_count,
                     const view *ports);
/* The same values in the format of `y`. */
void nnport_cl_convert(builder *b, view y, view x);

/* movement.c */
void nnport_cl_copy(builder *b, view y, view x);
/* The view itself if it is dense, and otherwise a copy. */
view nnport_cl_dense(builder *b, view v);

/* window.c: the first input and the output as dense NHWC images. `finish_image` must follow the
 * step that writes. */
view nnport_cl_image_input(builder *b, bool nchw);
view nnport_cl_image_output(builder *b, bool nchw);
void nnport_cl_finish_image(builder *b, bool nchw, view y);
/* Refuses a window whose positions do not fit 32 bits. */
void nnport_cl_check_reach(builder *b, sweep down, sweep across);

#endif
