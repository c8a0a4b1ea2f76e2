/* The rules, and their ways to look back from a value. None looks back more than a few steps, so
 * their time is linear in the size of a graph. */
#ifndef NNPORT_REWRITE_MATCH_H
#define NNPORT_REWRITE_MATCH_H

#include "builder/algebra.h"
#include "ops/common/operands.h"

/* Returns what to read in place of y, with its shape, or NULL. */
typedef value *rewrite_rule(net *n, value *y);

rewrite_rule nnport_rewrite_scaled_norm, nnport_rewrite_shifted_norm, nnport_rewrite_norm_gain,
    nnport_rewrite_norm_bias, nnport_rewrite_rotated_sum, nnport_rewrite_rotated_halves,
    nnport_rewrite_attention, nnport_rewrite_attention_shape, nnport_rewrite_activation;

enum { MOST_STEPS_BACK = 16 };

/* False too unless all of the operation's tensors have known shapes and some elements, and its
 * scalars are constants. */
bool nnport_is_made_by(const value *v, int32_t code);
static inline value *input_of(const value *v, uint32_t position) {
    return nnport_producer_input(v, position);
}

static inline uint64_t count_of(const value *v) { return shape_count(&v->shape); }
static inline uint32_t last_dim(const value *v) { return dim_from_end(&v->shape, 0); }

/* Element i of an integer or boolean constant. */
int64_t nnport_integer_at(const value *v, size_t i);
/* An axis that such an element names. */
static inline uint32_t axis_named(const value *v, size_t i, uint32_t rank) {
    const int64_t axis = nnport_integer_at(v, i);
    return (uint32_t)(axis < 0 ? axis + rank : axis);
}
/* A float32 constant of one element; NaN for any other value. */
float nnport_lone_float(const value *v);

/* The first value that has the same elements in the same order, in any shape. */
value *nnport_unshaped(value *v);
static inline bool same_elements(value *a, value *b) {
    return nnport_unshaped(a) == nnport_unshaped(b);
}
value *nnport_reshape_to(net *n, value *x, const nnport_shape *shape);

typedef struct {
    value *result, *a, *b;
} binary;

/* Whether v is, in any shape, the result of such an operation with this activation. */
bool nnport_as_activated(value *v, int32_t code, int32_t activation, binary *found);
static inline bool as_binary(value *v, int32_t code, binary *found) {
    return nnport_as_activated(v, code, NN(FUSED_NONE), found);
}

/* Repeats the statement after it with the two operands swapped. */
#define EITHER_WAY(pair) for (int way = 0; way < 2; way++, swap_operands(&(pair)))
static inline void swap_operands(binary *pair) { *pair = (binary){pair->result, pair->b, pair->a}; }

/* If v is, in its own shape, another value times a constant number: that value. Otherwise NULL. */
value *nnport_unscaled(value *v, float *factor);

#endif
