/* Expressions on tensors whose shapes are known. An integer of 8 or 16 bits stands for itself. */
#ifndef NNPORT_ONNX_TENSORS_H
#define NNPORT_ONNX_TENSORS_H

#include <math.h>

#include "graph/tensor.h"
#include "import/onnx/operators.h"

/* ---- Types. ---- */

#define PLAIN(code) (&(const value){.type = (code), .scale = (float)type_is_quantised(code)})

/* The operand type for one of ONNX's codes, or a refusal. */
int32_t nnport_operand_type(net *n, int64_t code);
/* In the type that arithmetic on it is done in, and back. */
value *nnport_widened(net *n, value *x);
value *nnport_narrowed(net *n, value *x, int32_t type);
/* As Cast does it: integers wrap. */
value *nnport_as_type(net *n, value *x, int32_t type);
static inline value *as_float32(net *n, value *x) { return nnport_as_type(n, x, F32); }

/* ---- Shapes. ---- */

static inline uint32_t rank_of(const value *x) { return x->shape.rank; }
static inline uint64_t element_count(const value *x) { return shape_count(&x->shape); }
static inline uint32_t last_size(const value *x) { return dim_from_end(&x->shape, 0); }
static inline value *sizes_of(net *n, const nnport_shape *shape) {
    return nnport_int_vector(n, shape->dim, shape->rank);
}

/* These refuse a size that is negative or has over 31 bits, and a rank past the limit. */
uint32_t nnport_size(net *n, int64_t size);
void nnport_append_size(net *n, nnport_shape *shape, int64_t size);
void nnport_append_sizes(net *n, nnport_shape *shape, const value *x, uint32_t from, uint32_t to);
/* The product of dimensions [from, to). */
static inline uint32_t span_of(net *n, const value *x, uint32_t from, uint32_t to) {
    const uint64_t span = shape_span(&x->shape, from, to);
    return nnport_size(n, (int64_t)MIN(span, INT64_MAX));
}
nnport_shape nnport_shape_from(net *n, int_list sizes);
nnport_shape nnport_common_shape(net *n, const nnport_shape *a, const nnport_shape *b);
void nnport_expect_rank_from(net *n, const value *x, uint32_t least);
void nnport_expect_count(net *n, int_list list, uint32_t count, const char *what);
/* A bit for each axis. One that is listed twice is refused. */
uint32_t nnport_axis_set(net *n, int_list axes, uint32_t rank);

/* ---- Constants. ---- */

/* As nnport_constant, for one whose size is not bounded by the file's. */
value *nnport_table(net *n, int32_t type, nnport_shape shape, void *data);
value *nnport_int64_vector(net *n, int_list numbers);
/* 0, 1, ... as int32, along one axis among `rank`. */
value *nnport_positions(net *n, uint32_t count, uint32_t axis, uint32_t rank);
/* Zeros that are the same constant in every import. */
value *nnport_zeros(net *n, const site *op, int32_t type, uint32_t count);
/* Names a lasting constant by all that it is made from. */
uint64_t nnport_constant_key(const void *facts, size_t length, uint64_t earlier);
/* Whether it is NULL, empty, or a constant whose bits are all 0. */
bool nnport_is_zero(const value *x);
/* The number in a constant of one element; NaN for any other value. */
double nnport_lone_number(net *n, const value *x);

/* ---- Movement. ---- */

value *nnport_reshaped(net *n, value *x, nnport_shape shape);
/* Whether permuting a tensor of this shape changes the order of its elements. */
bool nnport_order_moves(const nnport_shape *shape, const uint32_t *order);
/* Dimension i of the result is dimension order[i] of x. */
value *nnport_permuted(net *n, value *x, const uint32_t *order);
#define PERMUTED(n, x, ...) nnport_permuted(n, x, (const uint32_t[NNPORT_MAX_RANK]){__VA_ARGS__})
value *nnport_with_axis_moved(net *n, value *x, uint32_t from, uint32_t to);
value *nnport_with_axis_added(net *n, value *x, uint32_t axis);
value *nnport_with_axis_dropped(net *n, value *x, uint32_t axis);
/* A vector, or a single number, shaped to broadcast along an axis of `like`. */
value *nnport_along(net *n, value *vector, uint32_t axis, const value *like);
value *nnport_expanded(net *n, value *x, nnport_shape shape);
value *nnport_strided(net *n, value *x, uint32_t axis, int64_t first, int64_t count, int64_t step);
/* Negative amounts crop. `filler` has one element, or is NULL for zeros. */
value *nnport_padded(net *n, value *x, const int64_t *heads, const int64_t *tails, value *filler);
value *nnport_padded_along(net *n, value *x, uint32_t axis, int64_t head, int64_t tail,
                           value *filler);
/* Indices count from the end if they are negative. */
value *nnport_gathered(net *n, value *x, uint32_t axis, value *indices);

static inline value *sliced(net *n, value *x, uint32_t axis, int64_t first, int64_t count) {
    return nnport_strided(n, x, axis, first, count, 1);
}
static inline value *item_of(net *n, value *x, uint32_t axis, int64_t index) {
    return nnport_with_axis_dropped(n, sliced(n, x, axis, index, 1), axis);
}
static inline value *flattened(net *n, value *x) {
    return nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, rank_of(x))));
}
static inline value *transposed(net *n, value *x) {
    nnport_expect_rank_from(n, x, 2);
    return nnport_with_axis_moved(n, x, rank_of(x) - 1, rank_of(x) - 2);
}
static inline value *full(net *n, const value *like, nnport_shape shape, double number) {
    return nnport_expanded(n, nnport_literal(n, like, number), shape);
}

/* ---- Arithmetic. ---- */

/* A reduction, such as MEAN, over the axes whose bits are set. They stay, with a size of 1. */
value *nnport_reduced(net *n, int32_t code, value *x, uint32_t axes);
/* Integers round toward zero. */
value *nnport_quotient(net *n, value *a, value *b);
value *nnport_clipped(net *n, value *x, double low, double high);

/* An activation as attributes name it, in any case. NaN stands for a parameter's default. */
typedef struct {
    const char *name;
    float alpha, beta;
} activation;

value *nnport_activated(net *n, value *x, activation a);
/* How many of alpha and beta it takes. */
uint32_t nnport_activation_parameters(net *n, const char *name);

static inline value *apply(net *n, int32_t code, value *x) { return EMIT(n, code, x); }
static inline value *square(net *n, value *x) { return multiply(n, x, x); }
static inline value *over(net *n, value *x, double number) {
    return divide(n, x, nnport_literal(n, x, number));
}
static inline value *at_least(net *n, value *x, double low) {
    return EMIT(n, NN(MAXIMUM), x, nnport_literal(n, x, low));
}
static inline value *at_most(net *n, value *x, double high) {
    return EMIT(n, NN(MINIMUM), x, nnport_literal(n, x, high));
}
/* Of integers: each bit turned over. */
static inline value *complement(net *n, value *x) {
    return subtract(n, subtract(n, nnport_literal(n, x, 0), x), nnport_literal(n, x, 1));
}
static inline value *both(net *n, value *a, value *b) {
    return a && b ? EMIT(n, NN(LOGICAL_AND), a, b) : a ? a : b;
}
static inline value *plus_optional(net *n, value *x, value *term) {
    return term ? add(n, x, term) : x;
}
static inline value *softmax_along(net *n, value *x, int64_t axis) {
    return is_empty(x) ? x : EMIT(n, NN(SOFTMAX), x, float_scalar(n, 1), int_scalar(n, axis));
}

#endif
