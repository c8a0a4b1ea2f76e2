/* Element-wise operators of several inputs, and casts. */
#include "import/onnx/lower/layers.h"

/* What x only repeats, or else x. */
static value *unexpanded(value *x) {
    if (nnport_producer_of(x).code != NN(TILE)) return x;
    value *source = nnport_producer_input(x, 0);
    for (uint32_t i = 0; i < rank_of(x); i++)
        if (source->shape.dim[i] != 1 && source->shape.dim[i] != x->shape.dim[i]) return x;
    return source;
}

typedef struct {
    value *a, *b;
} operands;

/* Exporters expand what the operation would broadcast anyway. */
static operands operands_of(net *n, const site *op) {
    value *a = input(n, op, 0), *b = input(n, op, 1);
    if (!shape_equal(&a->shape, &b->shape)) return (operands){a, b};
    return unexpanded(b) != b ? (operands){a, unexpanded(b)} : (operands){unexpanded(a), b};
}

static bool changes_nothing(net *n, int32_t code, const value *x, const value *other) {
    const double neutral = code == NN(ADD) || code == NN(SUB) ? 0 : 1;
    return x->type == other->type && rank_of(other) <= rank_of(x) &&
           nnport_lone_number(n, other) == neutral;
}

static value *sum_or_product(net *n, site *op) {
    operands x = operands_of(n, op);
    value *quantised = nnport_quantised_arithmetic(n, op, x.a, x.b);
    if (quantised) return quantised;
    if (op->code != NN(SUB) && x.a->data && !x.b->data) x = (operands){x.b, x.a};
    if (changes_nothing(n, op->code, x.a, x.b)) return x.a;
    value *folded = op->code == NN(ADD)   ? nnport_folded_into_layer(n, x.a, NULL, x.b)
                    : op->code == NN(MUL) ? nnport_folded_into_layer(n, x.a, x.b, NULL)
                                          : NULL;
    return folded ? folded : arithmetic(n, op->code, x.a, x.b);
}

static value *quotient(net *n, site *op) {
    const operands x = operands_of(n, op);
    return changes_nothing(n, NN(DIV), x.a, x.b) ? x.a : nnport_quotient(n, x.a, x.b);
}

static value *modulo(net *n, site *op) {
    value *a = input(n, op, 0), *b = input(n, op, 1);
    if (!flag_attribute(op, "fmod")) return EMIT(n, NNPORT_OP_FLOOR_MOD, a, b);
    if (!is_float(a)) return subtract(n, a, multiply(n, nnport_quotient(n, a, b), b));
    value *rest = EMIT(n, NNPORT_OP_FLOOR_MOD, apply(n, NN(ABS), a), apply(n, NN(ABS), b));
    return choose(n, compare_with(n, NN(LESS), a, 0), apply(n, NN(NEG), rest), rest);
}

static value *power(net *n, site *op) {
    value *base = input(n, op, 0), *exponent = input(n, op, 1);
    const double number =
        rank_of(exponent) <= rank_of(base) ? nnport_lone_number(n, exponent) : NAN;
    if (number == 1) return base;
    if (number == 2) return square(n, base);
    if (number == 3) return multiply(n, square(n, base), base);
    if (number == 0.5 && is_float(base)) return apply(n, NN(SQRT), base);
    const int32_t type = is_float(exponent) && !is_float(base) ? F64 : base->type;
    value *y = EMIT(n, NN(POW), nnport_as_type(n, base, type), nnport_as_type(n, exponent, type));
    return nnport_as_type(n, y, base->type);
}

static value *binary(net *n, site *op) {
    return EMIT(n, op->code, input(n, op, 0), input(n, op, 1));
}

/* A distance that is negative, or as long as the type, shifts every bit out. */
static value *shift(net *n, site *op) {
    const int32_t type = input(n, op, 0)->type;
    value *x = nnport_widened(n, op->in[0]), *distance = nnport_widened(n, input(n, op, 1));
    const bool goes_right = CHOICE(op, "direction", "LEFT", "RIGHT");
    value *zero = nnport_literal(n, x, 0);
    value *emptied = goes_right
                         ? choose(n, compare(n, NN(LESS), x, zero), nnport_literal(n, x, -1), zero)
                         : zero;
    value *is_short = both(n, compare(n, NN(GREATER_EQUAL), distance, zero),
                           compare_with(n, NN(LESS), distance, 8.0 * (double)type_size(type)));
    value *y = EMIT(n, goes_right ? NNPORT_OP_RIGHT_SHIFT : NNPORT_OP_LEFT_SHIFT, x, distance);
    return nnport_narrowed(n, choose(n, is_short, y, emptied), type);
}

static value *relation(net *n, site *op) {
    const operands x = operands_of(n, op);
    return compare(n, op->code, x.a, x.b);
}

static value *variadic(net *n, site *op) {
    value *y = input(n, op, 0);
    for (uint32_t i = 1; i < op->in_count; i++) {
        value *x = input(n, op, i);
        y = op->code == NN(ADD) ? add(n, y, x) : EMIT(n, op->code, y, x);
    }
    return y;
}

static value *mean(net *n, site *op) { return over(n, variadic(n, op), op->in_count); }

static value *where(net *n, site *op) {
    return choose(n, input(n, op, 0), input(n, op, 1), input(n, op, 2));
}

static value *rectify(net *n, site *op) {
    value *x = input(n, op, 0), *slope = input(n, op, 1);
    if (x->type == F32) return EMIT(n, NN(PRELU), x, slope);
    return choose(n, compare_with(n, NN(LESS), x, 0), multiply(n, x, slope), x);
}

static value *clip(net *n, site *op) {
    value *x = input(n, op, 0), *low = optional_input(op, 1), *high = optional_input(op, 2);
    const double least =
        low ? nnport_lone_number(n, low) : nnport_float_attribute(op, "min", -INFINITY);
    const double most =
        high ? nnport_lone_number(n, high) : nnport_float_attribute(op, "max", INFINITY);
    if (x->type == F32 && !isnan(least) && !isnan(most)) return nnport_clipped(n, x, least, most);
    if (!low && !high) return nnport_clipped(n, x, least, most);
    if (low) x = EMIT(n, NN(MAXIMUM), x, nnport_reshaped(n, low, (nnport_shape){0}));
    return high ? EMIT(n, NN(MINIMUM), x, nnport_reshaped(n, high, (nnport_shape){0})) : x;
}

static value *cast(net *n, site *op) {
    const int32_t type = nnport_operand_type(n, nnport_int_attribute(op, "to", 0));
    return nnport_as_type(n, input(n, op, 0), type);
}

static value *cast_like(net *n, site *op) {
    return nnport_as_type(n, input(n, op, 0), input(n, op, 1)->type);
}

static value *bit_cast(net *n, site *op) {
    value *x = input(n, op, 0);
    const int32_t type = nnport_operand_type(n, nnport_int_attribute(op, "to", 0));
    if (type_size(type) != type_size(x->type)) REFUSE(n->scope, "expected two types of one size");
    if (x->type == B8 || type == B8) return nnport_as_type(n, x, type);
    return EMIT_AS(n, PLAIN(type), NNPORT_OP_BITCAST, x);
}

const operator_row nnport_onnx_arithmetic[] = {
    {"Add", sum_or_product, 2, WIDENS | HAS_8_BIT_FORM, .code = NN(ADD)},
    {"Sub", sum_or_product, 2, WIDENS | HAS_8_BIT_FORM, .code = NN(SUB)},
    {"Mul", sum_or_product, 2, WIDENS | HAS_8_BIT_FORM, .code = NN(MUL)},
    {"Div", quotient, 2, WIDENS},
    {"Mod", modulo, 2, WIDENS, "fmod"},
    {"Pow", power, 2, WIDENS},
    {"Max", variadic, ANY_NUMBER, WIDENS, .code = NN(MAXIMUM)},
    {"Min", variadic, ANY_NUMBER, WIDENS, .code = NN(MINIMUM)},
    {"Sum", variadic, ANY_NUMBER, WIDENS, .code = NN(ADD)},
    {"Mean", mean, ANY_NUMBER, WIDENS, .code = NN(ADD)},
    {"BitwiseAnd", binary, 2, WIDENS, .code = NNPORT_OP_BITWISE_AND},
    {"BitwiseOr", binary, 2, WIDENS, .code = NNPORT_OP_BITWISE_OR},
    {"BitwiseXor", binary, 2, WIDENS, .code = NNPORT_OP_BITWISE_XOR},
    {"BitShift", shift, 2, 0, "direction"},
    {"PRelu", rectify, 2, WIDENS},
    {"Clip", clip, 3, WIDENS, "min max"},
    {"Equal", relation, 2, WIDENS, .code = NN(EQUAL)},
    {"Less", relation, 2, WIDENS, .code = NN(LESS)},
    {"LessOrEqual", relation, 2, WIDENS, .code = NN(LESS_EQUAL)},
    {"Greater", relation, 2, WIDENS, .code = NN(GREATER)},
    {"GreaterOrEqual", relation, 2, WIDENS, .code = NN(GREATER_EQUAL)},
    {"And", relation, 2, .code = NN(LOGICAL_AND)},
    {"Or", relation, 2, .code = NN(LOGICAL_OR)},
    {"Xor", relation, 2, .code = NN(NOT_EQUAL)},
    {"Where", where, 3},
    {"Cast", cast, 1, UNPACKS, "to saturate round_mode"},
    {"CastLike", cast_like, 2, 0, "saturate round_mode"},
    {"BitCast", bit_cast, 1, 0, "to"},
    {0},
};
