/* Operators that make tensors from a few numbers: fills, ranges and noise. */
#include "import/onnx/lower/tensors.h"
#include "import/variable.h"

static value *constant_of_shape(net *n, site *op) {
    const attribute *given = attribute_of(op->source, "value");
    if (given && (!given->tensor || given->tensor->type->bits < 8))
        REFUSE(n->scope, "expected a value of at least 8 bits");
    value *element =
        given ? nnport_onnx_constant_value(n, given->tensor) : nnport_literal(n, OF_TYPE(F32), 0);
    input(n, op, 0);
    const nnport_shape shape = nnport_shape_from(n, nnport_int_parameter(n, op, 0, "the shape"));
    return nnport_expanded(n, nnport_reshaped(n, element, (nnport_shape){0}), shape);
}

static value *range(net *n, site *op) {
    return EMIT(n, NNPORT_OP_RANGE, input(n, op, 0), input(n, op, 1), input(n, op, 2));
}

static int32_t type_wanted(net *n, const site *op, int32_t otherwise) {
    return has_attribute(op, "dtype") ? nnport_operand_type(n, nnport_int_attribute(op, "dtype", 0))
                                      : otherwise;
}

static value *eye_like(net *n, site *op) {
    const value *x = input(n, op, 0);
    expect_rank(n, x, 2, "the input");
    value *offsets = subtract(n, nnport_positions(n, x->shape.dim[1], 1, 2),
                              nnport_positions(n, x->shape.dim[0], 0, 2));
    value *ones = compare_with(n, NN(EQUAL), offsets, (double)nnport_int_attribute(op, "k", 0));
    return nnport_as_type(n, ones, type_wanted(n, op, x->type));
}

/* ---- Noise. ---- */

/* The next numbers in [0, 1) of the operator's stream. */
static value *uniform(net *n, const site *op, nnport_shape shape) {
    enum { IN_A_BLOCK = 4 };
    const uint32_t count = nnport_size(n, (int64_t)MIN(shape_count(&shape), INT64_MAX));
    if (!count) return nnport_constant(n, OF_TYPE(F32), shape, NULL);
    import_pass *pass = op->walk->pass;
    variable *stream =
        nnport_onnx_stream(pass, has_attribute(op, "seed") ? SEEDED_STREAM : UNSEEDED_STREAM);
    value *block = nnport_variable_read(pass, n, stream, STREAM_FORM);
    nnport_variable_write(pass, n, stream, plus(n, block, (double)div_up(count, IN_A_BLOCK)));
    value *key = INTS(n, (int32_t)float_bits(nnport_float_attribute(op, "seed", 0)), 0, 0, 0);
    value *numbers =
        EMIT_AS(n, OF_TYPE(F32), NNPORT_OP_RANDOM_UNIFORM, INTS(n, (int32_t)count), key, block);
    return nnport_reshaped(n, numbers, shape);
}

/* Box and Muller's method, which makes two numbers of two. */
static value *normal(net *n, const site *op, nnport_shape shape) {
    const uint32_t count = nnport_size(n, (int64_t)MIN(shape_count(&shape), INT64_MAX));
    value *pairs = uniform(n, op, SHAPE(2, (uint32_t)div_up(count, 2)));
    value *above_zero = subtract(n, nnport_literal(n, pairs, 1), item_of(n, pairs, 0, 0));
    value *radius = apply(n, NN(SQRT), times(n, apply(n, NN(LOG), above_zero), -2));
    value *angle = times(n, item_of(n, pairs, 0, 1), 2 * M_PI);
    value *numbers = JOIN(n, 0, multiply(n, radius, apply(n, NN(SIN), angle)),
                          multiply(n, radius, apply(n, NNPORT_OP_COS, angle)));
    return nnport_reshaped(n, sliced(n, numbers, 0, 0, count), shape);
}

enum { UNIFORM, NORMAL };

static value *noise(net *n, site *op) {
    const value *like = op->source->row->most_inputs ? input(n, op, 0) : NULL;
    const nnport_shape shape =
        like ? like->shape : nnport_shape_from(n, nnport_int_attributes(op, "shape"));
    const bool is_normal = op->code == NORMAL;
    const double offset = nnport_float_attribute(op, is_normal ? "mean" : "low", 0);
    const double width = is_normal ? nnport_float_attribute(op, "scale", 1)
                                   : nnport_float_attribute(op, "high", 1) - offset;
    value *y = is_normal ? normal(n, op, shape) : uniform(n, op, shape);
    if (width != 1 || offset != 0) y = plus(n, times(n, y, width), offset);
    return nnport_as_type(n, y, type_wanted(n, op, like ? like->type : F32));
}

static value *bernoulli(net *n, site *op) {
    value *chances = input(n, op, 0);
    value *hits = compare(n, NN(LESS), uniform(n, op, chances->shape), as_float32(n, chances));
    return nnport_as_type(n, hits, type_wanted(n, op, chances->type));
}

const operator_row nnport_onnx_generation[] = {
    {"ConstantOfShape", constant_of_shape, 1, 0, "value"},
    {"Range", range, 3, WIDENS, "stash_type"},
    {"EyeLike", eye_like, 1, READS_NO_ELEMENTS, "dtype k"},
    {"RandomUniform", noise, 0, DRAWS, "dtype seed shape low high", UNIFORM},
    {"RandomNormal", noise, 0, DRAWS, "dtype seed shape mean scale", NORMAL},
    {"RandomUniformLike", noise, 1, DRAWS | READS_NO_ELEMENTS, "dtype seed low high", UNIFORM},
    {"RandomNormalLike", noise, 1, DRAWS | READS_NO_ELEMENTS, "dtype seed mean scale", NORMAL},
    {"Bernoulli", bernoulli, 1, DRAWS, "dtype seed"},
    {0},
};
