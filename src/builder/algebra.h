/* The small expressions that lowerings are written in. Those that take shapes as values work on
 * computed shapes too. */
#ifndef NNPORT_BUILDER_ALGEBRA_H
#define NNPORT_BUILDER_ALGEBRA_H

#include "builder/net.h"

/* ---- Constants. ---- */

/* Zeroed, for the caller to fill through `data`, which may be NULL. */
value *nnport_constant(net *n, const value *like, nnport_shape shape, void *data);
/* One stored number, as a scalar or a tensor of rank 0. */
value *nnport_literal(net *n, const value *like, double number);
value *nnport_int_vector(net *n, const void *numbers, uint32_t count);
/* Asks for a value as a constant. If it is computed, the operator waits for it: see import/walk.h.
 * `what` names it in a refusal. */
const void *nnport_data_of(net *n, const value *v, const char *what);
/* Likewise, element i as stored. */
double nnport_number_at(net *n, const value *v, size_t i, const char *what);

#define INTS(n, ...) \
    nnport_int_vector(n, (int32_t[]){__VA_ARGS__}, (uint32_t)COUNT_OF(((int32_t[]){__VA_ARGS__})))

/* The commonest scalars are made once. */
static inline value *int_scalar(net *n, int64_t number) {
    if ((uint64_t)number >= COUNT_OF(n->numbers))
        return nnport_literal(n, OF_TYPE(SCALAR_I32), (double)number);
    if (!n->numbers[number])
        n->numbers[number] = nnport_literal(n, OF_TYPE(SCALAR_I32), (double)number);
    return n->numbers[number];
}

static inline value *bool_scalar(net *n, bool truth) {
    if (!n->truths[truth]) n->truths[truth] = nnport_literal(n, OF_TYPE(SCALAR_BOOL), truth);
    return n->truths[truth];
}

static inline value *float_scalar(net *n, double number) {
    return nnport_literal(n, OF_TYPE(SCALAR_F32), number);
}

static inline value *omitted(net *n, int32_t type) {
    value *v = nnport_net_value(n, OF_TYPE(type));
    v->omitted = true;
    return v;
}

/* Saturates. */
static inline int32_t to_int(double number) {
    return number >= INT32_MAX ? INT32_MAX : number > INT32_MIN ? (int32_t)number : INT32_MIN;
}

static inline int32_t int_at(net *n, const value *v, size_t i, const char *what) {
    return to_int(nnport_number_at(n, v, i, what));
}

/* ---- Types. ---- */

static inline bool is_quantised(const value *v) { return type_is_quantised(v->type); }
static inline bool is_float(const value *v) {
    return v->type == F32 || v->type == F16 || v->type == F64;
}
static inline bool is_index(const value *v) { return v->type == I32 || v->type == I64; }
/* Of 32 or 64 bits. */
static inline bool is_integer(const value *v) {
    return is_index(v) || v->type == U32 || v->type == U64;
}
/* An integer of 8 or 16 bits that stands for itself. */
static inline bool is_plain_narrow(const value *v) {
    return is_quantised(v) && v->type != PC8 && v->file_scale == 0;
}
static inline bool same_form(const value *a, const value *b) {
    return a->type == b->type && a->scale == b->scale && a->zero_point == b->zero_point;
}

/* Quantised and half-precision values as float32; others as they are. */
value *nnport_real(net *n, value *x);
/* The same real numbers in the type and quantisation of `like`. */
value *nnport_convert(net *n, value *x, const value *like);
/* The same stored numbers in the type and quantisation of `like`. */
value *nnport_cast(net *n, value *x, const value *like);

/* The low `bits` of integers, 16 at most, as numbers of the type of `like`. */
value *nnport_wrap(net *n, value *x, const value *like, uint32_t bits);

/* A number that does not fit is a failure. */
value *nnport_as_int32(net *n, value *x);
/* -1 below zero, 1 above it, and otherwise x. */
value *nnport_sign(net *n, value *x);
static inline value *as_int32(net *n, value *x) { return nnport_as_int32(n, x); }

/* The same as x. Unless all of `holds` is true, it refuses the operator, or fails the run that
 * needs the result. */
value *nnport_checked(net *n, value *x, value *holds, const char *reason);

static inline value *complex_of(net *n, value *real, value *imaginary) {
    value *v = nnport_net_value(n, OF_TYPE(COMPLEX));
    v->shape = real->shape;
    v->part_type = real->type;
    v->parts[0] = real;
    v->parts[1] = imaginary;
    return v;
}

/* ---- Shapes. The operator waits for one that depends on data. ---- */

uint32_t nnport_rank(net *n, const value *x);
/* Checks an axis among `rank`, and counts a negative one from the end. */
uint32_t nnport_axis(net *n, int64_t axis, uint32_t rank);
int32_t nnport_dim(net *n, const value *x, int64_t axis);

static inline void expect_rank(net *n, const value *x, uint32_t rank, const char *what) {
    if (nnport_rank(n, x) != rank)
        REFUSE(n->scope, "%s: expected rank %u, found %u", what, rank, x->shape.rank);
}

/* ---- Data movement. ---- */

/* As an int32 vector: a constant if the shape is known. */
value *nnport_shape_of(net *n, value *x);
value *nnport_reshape(net *n, value *x, value *shape);
/* Adds leading dimensions of 1. */
value *nnport_raise_rank(net *n, value *x, uint32_t rank);
value *nnport_broadcast(net *n, value *x, value *shape);
/* A size of -1 takes the rest. */
value *nnport_slice_along(net *n, value *x, uint32_t axis, int32_t begin, int32_t size);
value *nnport_pad_along(net *n, value *x, uint32_t axis, int32_t before, int32_t after);
/* Puts `factor` - 1 zeros between neighbours. */
value *nnport_dilate(net *n, value *x, uint32_t axis, int32_t factor);
/* Returns `count` equal parts. */
value **nnport_split(net *n, value *x, int32_t axis, uint32_t count);
/* Leaves out the parts that are empty. */
value *nnport_join(net *n, const value *like, uint32_t axis, value *const *parts, uint32_t count);

#define RESHAPE(n, x, ...) nnport_reshape(n, x, INTS(n, __VA_ARGS__))
#define JOIN(n, axis, ...) nnport_join(n, NULL, axis, VALUES(__VA_ARGS__))

static inline value *expand_dims(net *n, value *x, int32_t axis) {
    value *y = EMIT(n, NN(EXPAND_DIMS), x, int_scalar(n, axis));
    if (y->shape.rank == NNPORT_UNKNOWN && x->shape.rank < NNPORT_MAX_RANK) {
        const uint32_t at = nnport_axis(n, axis, x->shape.rank + 1);
        y->shape.rank = x->shape.rank + 1;
        for (uint32_t i = 0; i < y->shape.rank; i++)
            y->shape.dim[i] = i == at ? 1 : x->shape.dim[i - (i > at)];
    }
    return y;
}

static inline value *filled(net *n, const value *like, value *shape, double number) {
    return nnport_broadcast(n, nnport_literal(n, like, number), shape);
}

static inline value *gather(net *n, value *x, int64_t axis, value *indices) {
    return EMIT(n, NN(GATHER), x, int_scalar(n, axis), indices);
}

static inline value *reverse(net *n, value *x, uint32_t axis) {
    return EMIT(n, NN(REVERSE), x, INTS(n, (int32_t)axis));
}

/* ---- Arithmetic. ---- */

static inline value *arithmetic(net *n, int32_t code, value *a, value *b) {
    return EMIT(n, code, a, b, int_scalar(n, NN(FUSED_NONE)));
}

static inline value *add(net *n, value *a, value *b) { return arithmetic(n, NN(ADD), a, b); }
static inline value *subtract(net *n, value *a, value *b) { return arithmetic(n, NN(SUB), a, b); }
static inline value *multiply(net *n, value *a, value *b) { return arithmetic(n, NN(MUL), a, b); }
/* Integers round down. */
static inline value *divide(net *n, value *a, value *b) { return arithmetic(n, NN(DIV), a, b); }
static inline value *plus(net *n, value *x, double number) {
    return add(n, x, nnport_literal(n, x, number));
}
static inline value *times(net *n, value *x, double number) {
    return multiply(n, x, nnport_literal(n, x, number));
}

/* ADD, MUL, MAXIMUM, MINIMUM, LOGICAL_AND or LOGICAL_OR. Of booleans, each is one of
 * the last two. */
static inline value *combined(net *n, int32_t code, value *a, value *b) {
    const bool either = code == NN(ADD) || code == NN(MAXIMUM) || code == NN(LOGICAL_OR);
    if (a->type == B8) return EMIT(n, either ? NN(LOGICAL_OR) : NN(LOGICAL_AND), a, b);
    return code == NN(ADD) || code == NN(MUL) ? arithmetic(n, code, a, b) : EMIT(n, code, a, b);
}

static inline value *compare(net *n, int32_t code, value *a, value *b) {
    return EMIT_AS(n, OF_TYPE(B8), code, a, b);
}
static inline value *compare_with(net *n, int32_t code, value *x, double number) {
    return compare(n, code, x, nnport_literal(n, x, number));
}
static inline value *choose(net *n, value *condition, value *a, value *b) {
    return EMIT_AS(n, a, NN(SELECT), condition, a, b);
}

static inline value *clamp(net *n, value *x, double low, double high) {
    return EMIT(n, NN(MINIMUM), EMIT(n, NN(MAXIMUM), x, nnport_literal(n, x, low)),
                nnport_literal(n, x, high));
}

static inline value *reduce(net *n, int32_t code, value *x, int32_t axis, bool keep) {
    return EMIT(n, code, x, INTS(n, axis), bool_scalar(n, keep));
}

static inline value *not_negative(net *n, value *x, const char *reason) {
    return nnport_checked(n, x, compare_with(n, NN(GREATER_EQUAL), x, 0), reason);
}

/* Element i of an integer tensor as a scalar parameter. */
static inline value *parameter_at(net *n, value *x, int32_t i) {
    return EMIT_AS(n, OF_TYPE(SCALAR_I32), NNPORT_OP_TO_SCALAR,
                   gather(n, RESHAPE(n, as_int32(n, x), -1), 0, INTS(n, i)));
}

/* 0, 1, ... below `limit`, which has one element. */
static inline value *count_to(net *n, value *limit) {
    return EMIT(n, NNPORT_OP_RANGE, nnport_literal(n, limit, 0), limit,
                nnport_literal(n, limit, 1));
}

#endif
