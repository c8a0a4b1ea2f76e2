/* The elements and shapes of a runner's tensors. */
#ifndef NNPORT_CLI_TENSOR_H
#define NNPORT_CLI_TENSOR_H

#include "text.h"

#include <nnport/tflite.h>

typedef nnport_runner_tensor tensor;

/* NumPy's letter for the kind of element: 'f', 'c', 'i', 'u' or 'b'. */
char dtype_kind(nnport_dtype dtype);
/* The IEEE 754 number of 2, 4 or 8 bytes that has these bits. */
double float_value(uint64_t bits, size_t size);

static inline size_t tensor_count(const tensor *t) {
    return t->length / nnport_dtype_size(t->dtype);
}
static inline bool tensor_is_open(const tensor *t, uint32_t axis) {
    return t->dynamic_dims >> axis & 1;
}

static inline bool tensor_holds_fractions(const tensor *t) {
    return dtype_kind(t->dtype) == 'f' || dtype_kind(t->dtype) == 'c' || t->scale;
}

/* Complex numbers as twice as many floats, in the same memory. Other tensors stay as they are. */
tensor tensor_parts(const tensor *t);

typedef struct {
    double least, most;
} range;

/* Of what the elements can mean. */
range tensor_range(const tensor *t);
/* An element of a tensor that holds no fractions, with every digit; a uint64 as its bits. */
int64_t tensor_integer(const tensor *t, size_t index);
/* What an element means: quantisation is undone. Of a complex number, the magnitude. */
double tensor_get(const tensor *t, size_t index);
void tensor_set(const tensor *t, size_t index, double value);
/* Sets what is stored, rounded to the nearest value of the type. */
void tensor_store(const tensor *t, size_t index, double stored);
/* Sets an element of up to 8 bytes to the low bytes of `bits`. */
void tensor_store_bits(const tensor *t, size_t index, uint64_t bits);
/* Floats get [-1, 1) and quantised types their whole range. Wider plain integers may be
 * indices, so get 0 or 1. */
void tensor_randomise(const tensor *whole, uint64_t seed);

/* Returned by value, to be used within one expression. */
typedef struct {
    char text[16 + 11 * NNPORT_MAX_RANK];
} phrase;

/* "[1,?,3]", with a question mark for each unknown dimension and each bit of `open`. */
phrase shape_phrase(const nnport_shape *shape, uint32_t open);
/* "uint8 [1,?,3]" */
phrase tensor_phrase(const tensor *t);
json_t *shape_json(const nnport_shape *shape);
json_t *tensor_json(const tensor *t);

#endif
