/* The Fourier transform, complex numbers and noise. */
#include <float.h>
#include <math.h>

#include "import/tflite/import.h"

static value *fourier(net *n, site *op) {
    value *x = input(n, op, 0);
    for (int32_t i = 0; i < 2; i++) {
        const uint32_t axis = nnport_axis(n, i - 2, nnport_rank(n, x));
        const int32_t size = nnport_dim(n, x, axis);
        const int32_t length = int_at(n, stored_input(n, op, 1), (size_t)i, "the lengths");
        if (length < 1) REFUSE(n->scope, "expected lengths of at least 1, found %d", length);
        x = length > size ? nnport_pad_along(n, x, axis, 0, length - size)
                          : nnport_slice_along(n, x, axis, 0, length);
    }
    value *parts[] = {nnport_net_value(n, x), nnport_net_value(n, x)};
    nnport_net_add(n, NNPORT_OP_RFFT2D, VALUES(x), parts, 2);
    return complex_of(n, parts[0], parts[1]);
}

static value *part_of(net *n, const site *op, int32_t part) {
    const value *z = stored_input(n, op, 0);
    if (z->type != COMPLEX) REFUSE(n->scope, "damaged: expected a complex tensor as input 0");
    return z->parts[part];
}

static value *part(net *n, site *op) { return part_of(n, op, op->row->code); }

/* The larger part times the root of 1 plus their ratio squared, as the parts' own squares may
 * overflow or vanish. */
static value *magnitude(net *n, site *op) {
    value *re = EMIT(n, NN(ABS), part_of(n, op, 0)), *im = EMIT(n, NN(ABS), part_of(n, op, 1));
    value *larger = EMIT(n, NN(MAXIMUM), re, im), *smaller = EMIT(n, NN(MINIMUM), re, im);
    value *divisor =
        re->type == F64 ? clamp(n, larger, DBL_MIN, DBL_MAX) : clamp(n, larger, FLT_MIN, FLT_MAX);
    value *ratio = divide(n, smaller, divisor);
    return multiply(n, larger, EMIT(n, NN(SQRT), plus(n, multiply(n, ratio, ratio), 1)));
}

/* The next `count` numbers in [0, 1) of the operator's stream, rounded up to whole blocks of four.
 * Where the file gives no seed, the operator's place in it names the stream, and the runner's seed
 * says where to start. */
static value *draw(net *n, const site *op, value *count) {
    uint64_t seeds[] = {flat_unsigned(op->options, 0, 8, 0), flat_unsigned(op->options, 1, 8, 0)};
    const bool unseeded = !seeds[0] && !seeds[1];
    if (unseeded) seeds[1] = op->table.at;
    variable *position = nnport_stream_of(op->importer, op->table, op->options);
    value *block = nnport_variable_read(op->importer->pass, n, position, STREAM_FORM);
    value *blocks = divide(n, plus(n, count, 3), INTS(n, 4));
    nnport_variable_write(op->importer->pass, n, position,
                          add(n, block, nnport_cast(n, blocks, block)));
    return EMIT_AS(n, OF_TYPE(F32), NNPORT_OP_RANDOM_UNIFORM, times(n, blocks, 4),
                   nnport_int_vector(n, seeds, 4), block);
}

static value *size_of(net *n, value *shape) {
    return reduce(n, NN(REDUCE_PROD), JOIN(n, 0, shape, INTS(n, 1)), 0, true);
}

static value *first_of(net *n, value *numbers, value *shape) {
    return nnport_reshape(n, EMIT(n, NN(SLICE), numbers, INTS(n, 0), size_of(n, shape)), shape);
}

static value *uniform(net *n, site *op) {
    value *shape = int_input(n, op, 0);
    return first_of(n, draw(n, op, size_of(n, shape)), shape);
}

/* Box and Muller's method, on each pair. */
static value *normal(net *n, site *op) {
    value *shape = int_input(n, op, 0), *pairs = RESHAPE(n, draw(n, op, size_of(n, shape)), -1, 2);
    value *u = gather(n, pairs, 1, INTS(n, 0));
    value *angle = times(n, gather(n, pairs, 1, INTS(n, 1)), 2 * M_PI);
    value *radius = EMIT(n, NN(SQRT), times(n, EMIT(n, NN(LOG), clamp(n, u, 1e-7, 1)), -2));
    value *numbers =
        multiply(n, radius, JOIN(n, 1, EMIT(n, NN(SIN), angle), EMIT(n, NNPORT_OP_COS, angle)));
    return first_of(n, RESHAPE(n, numbers, -1), shape);
}

/* A sample is the number of classes whose running probability does not pass a uniform number. */
static value *multinomial(net *n, site *op) {
    value *logits = input(n, op, 0);
    value *shape = JOIN(n, 0, INTS(n, nnport_dim(n, logits, 0)), RESHAPE(n, int_input(n, op, 1), 1),
                        INTS(n, 1));
    value *shares = EMIT(n, NN(SOFTMAX), logits, float_scalar(n, 1), int_scalar(n, -1));
    value *running = EMIT(n, NNPORT_OP_CUMSUM, shares, int_scalar(n, 1), bool_scalar(n, false),
                          bool_scalar(n, false));
    running = expand_dims(n, divide(n, running, reduce(n, NN(REDUCE_MAX), running, 1, true)), 1);
    value *passed =
        compare(n, NN(LESS_EQUAL), running, first_of(n, draw(n, op, size_of(n, shape)), shape));
    return reduce(n, NN(REDUCE_SUM), as_int32(n, passed), 2, false);
}

const operator_row nnport_lower_signal[] = {
    {TFL_RFFT2D, fourier},          {TFL_REAL, part, REAL, 0},
    {TFL_IMAG, part, REAL, 1},      {TFL_COMPLEX_ABS, magnitude},
    {TFL_RANDOM_UNIFORM, uniform},  {TFL_RANDOM_STANDARD_NORMAL, normal},
    {TFL_MULTINOMIAL, multinomial}, {0},
};
