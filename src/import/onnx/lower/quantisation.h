/* Between floats and the integers that stand for them.
 *
 * A file's integer tensors have no scales: DequantizeLinear brings them. Its result remembers the
 * integers, labelled with their scale. So an operator whose inputs have that memory, and whose
 * result is about to be quantised, can work on bytes, and leave the floats to be dropped. */
#ifndef NNPORT_ONNX_QUANTISATION_H
#define NNPORT_ONNX_QUANTISATION_H

#include "import/onnx/lower/tensors.h"

typedef struct {
    value *scale;
    value *zero_point; /* may be NULL */
    int64_t axis;      /* unless there is one scale */
    int64_t block;     /* 0, or how many along the axis share a scale */
} quantiser;

/* The scale at input `i`, and the zero point after it. */
static inline quantiser quantiser_at(net *n, const site *op, uint32_t i, int64_t axis) {
    return (quantiser){input(n, op, i), optional_input(op, i + 1), axis};
}

/* The result is float32. */
value *nnport_dequantise_linear(net *n, value *x, quantiser q);
value *nnport_quantise_linear(net *n, const site *op, value *x, quantiser q, int32_t type);
/* Of labelled integers. */
value *nnport_dequantised(net *n, value *stored);
/* Bytes with one scale that x stands for, or NULL. */
static inline value *stored_bytes_of(const value *x) {
    return x->as_stored && type_is_q8(x->as_stored->type) ? x->as_stored : NULL;
}

/* The label for bytes of this type, or NULL if the quantiser is not one constant scale. */
const value *nnport_byte_form(net *n, quantiser q, int32_t type);
/* For `quantised_as`. */
const value *nnport_coming_quantisation(net *n, const site *op);
/* Each computes the operator on bytes, or returns NULL. */
value *nnport_quantised_arithmetic(net *n, const site *op, value *a, value *b);
value *nnport_quantised_join(net *n, const site *op, uint32_t axis);

/* A constant's bytes at any alignment, or NULL. */
const void *nnport_raw_bytes(const value *x);

/* What DynamicQuantizeLinear chooses for x. */
value *nnport_scale_by_range(net *n, const site *op, value *x);

/* Their inputs are x, the weights, the weights' scale and zero point, and the scale of x. */
extern const operator_row nnport_dynamic_matmul_row, nnport_dynamic_convolution_row;

#endif
