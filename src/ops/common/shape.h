/* What the rows and shape functions of all families share. Reasons need not name the operation. */
#ifndef NNPORT_OPS_COMMON_SHAPE_H
#define NNPORT_OPS_COMMON_SHAPE_H

#include "base/half.h"
#include "ops/common/operands.h"
#include "ops/table.h"

/* Fails the calling function, which has `call` in scope, with a reason that gives expected
 * against actual. */
#define REQUIRE(condition, ...)                                                                 \
    do {                                                                                        \
        if (!(condition)) return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, __VA_ARGS__); \
    } while (0)

/* The commonest lists, all of type T. */
extern const op_operand nnport_one_input[], nnport_two_inputs[], nnport_one_output[];

/* The typings of an operation that only moves elements: an extended model may move any. */
#define MOVING(...) TYPINGS(__VA_ARGS__, {EXTENDED, T_MOVABLE})

/* The optional layout flag of an input list, and a FuseCode. */
// clang-format off
#define OPTIONAL_LAYOUT {"nchw", SCALAR_BOOL, MAY_END}
#define ACTIVATION {"activation", SCALAR_I32, .sample = {0, ANEURALNETWORKS_FUSED_RELU6}}
// clang-format on

/* ---- Values of parameters. ---- */

static inline int32_t int_of(const tensor *scalar) { return *(const int32_t *)scalar->data; }
static inline bool bool_of(const tensor *scalar) { return *(const uint8_t *)scalar->data; }

/* A floating-point scalar, or the first element of such a tensor. */
static inline float real_of(const tensor *t) {
    return type_size(t->type) == 2 ? half_to_float(*(const uint16_t *)t->data)
                                   : *(const float *)t->data;
}

/* An element of an I32 or I64 tensor. */
static inline int64_t index_at(const tensor *t, size_t i) {
    return t->type == I64 ? ((const int64_t *)t->data)[i] : ((const int32_t *)t->data)[i];
}

/* ---- Checks. `input` is a position in the normal form, and the reason gives its name. ---- */

const char *nnport_input_name(const op_call *call, uint32_t input);
/* Passes for an omitted input. A dimension of NNPORT_UNKNOWN matches any. */
int nnport_expect_shape(const op_call *call, uint32_t input, nnport_shape expected);
int nnport_expect_one_element(const op_call *call, uint32_t input);
/* Of an INT32, or of each element of an I32 parameter; the bounds are included. */
int nnport_expect_range(const op_call *call, uint32_t input, int32_t low, int32_t high);
/* Of a floating-point scalar. */
int nnport_expect_positive(const op_call *call, uint32_t input);
int nnport_expect_quantisation(const op_call *call, uint32_t input, float scale,
                               int32_t zero_point);
/* That an INT32 is at least 1 and divides `size`. */
int nnport_expect_divisor(const op_call *call, uint32_t input, uint32_t size);
/* Of a FuseCode. */
static inline int expect_activation(const op_call *call, uint32_t input) {
    return nnport_expect_range(call, input, ANEURALNETWORKS_FUSED_NONE,
                               ANEURALNETWORKS_FUSED_RELU6);
}
/* Turns a value in [-rank, rank) into an axis. */
int nnport_resolve_axis(const op_call *call, int64_t value, uint32_t rank, uint32_t *axis);
/* The same for each element of a list, giving a bit per axis. */
int nnport_resolve_axes(const op_call *call, const tensor *list, uint32_t rank, uint32_t *axes);

/* That input has the scale and zero point of output 0. */
int nnport_expect_output_quantisation(const op_call *call, uint32_t input);
/* A whole `check`: output 0 is declared with the rank and quantisation of input 0. */
int nnport_check_like_input(const op_call *call);

/* ---- Outputs. ---- */

/* Adds a last dimension. Fails if it is negative or too large, or the rank would be. */
int nnport_append_dim(const op_call *call, nnport_shape *shape, int64_t size);
/* The same for dimensions [from, to) of `source`. */
int nnport_append_dims(const op_call *call, nnport_shape *shape, const nnport_shape *source,
                       uint32_t from, uint32_t to);
/* Gives output 0 the shape `outer`, with the dimensions of `inner` inserted before `axis`. */
int nnport_insert_dims(const op_call *call, const nnport_shape *outer, uint32_t axis,
                       const nnport_shape *inner);
int nnport_broadcast_shapes(const op_call *call, const nnport_shape *a, const nnport_shape *b,
                            nnport_shape *result);

/* Drops the dimensions whose bits are set. */
static inline nnport_shape shape_without(const nnport_shape *shape, uint32_t axes) {
    nnport_shape rest = {0};
    for (uint32_t i = 0; i < shape->rank; i++)
        if (!(axes >> i & 1)) rest.dim[rest.rank++] = shape->dim[i];
    return rest;
}

/* Dictates an output's scale and zero point: a temporary takes them, and a model output
 * must have them. */
static inline void set_quantisation(tensor *out, float scale, int32_t zero_point) {
    if (!type_is_quantised(out->type)) return;
    out->scale = scale;
    out->zero_point = zero_point;
}

/* Dictates the quantisation of values from 0 to 1. */
static inline void set_unit_quantisation(tensor *out) {
    set_quantisation(out, 1.f / 256, out->type == S8 ? -128 : 0);
}

/* Whole shape functions: output 0 has the shape of input 0, or of inputs 0 and 1 broadcast. */
int nnport_shape_same(const op_call *call);
int nnport_shape_broadcast(const op_call *call);
/* Output 0 has the shape that input 0 lists. */
int nnport_shape_listed(const op_call *call);
/* As nnport_shape_same, with the quantisation of values from -1 to 1. */
int nnport_shape_signed_unit(const op_call *call);

/* A whole `compute`: the output has the bytes of the input. */
int nnport_compute_copy(const op_call *call);

/* The `level` of an operation that pads with the zero point. */
static inline int level_of_padding(const op_call *call) {
    return call->in[INPUT].zero_point ? 3 : 1;
}

/* A shape of rank 4 in either layout. */
typedef struct {
    uint32_t batches, height, width, channels;
} image_size;

static inline image_size image_size_of(const tensor *t, bool nchw) {
    const uint32_t *d = t->shape.dim;
    return nchw ? (image_size){d[0], d[2], d[3], d[1]} : (image_size){d[0], d[1], d[2], d[3]};
}

/* Only the batch of an image may be empty. */
int nnport_expect_pixels(const op_call *call, uint32_t input);
/* Fails like nnport_append_dim. */
int nnport_set_image_shape(const op_call *call, tensor *out, bool nchw, int64_t batches,
                           int64_t height, int64_t width, int64_t channels);

#endif
