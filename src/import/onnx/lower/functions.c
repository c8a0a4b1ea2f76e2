/* Element-wise functions of one input. */
#include <strings.h>

#include "import/onnx/lower/layers.h"

static value *negated(net *n, value *x) { return apply(n, NN(NEG), x); }
static value *root(net *n, value *x) { return apply(n, NN(SQRT), x); }
static value *reciprocal(net *n, value *x) { return divide(n, nnport_literal(n, x, 1), x); }

/* ---- Formulas that keep their precision near 0. ---- */

static value *log_of_1_plus(net *n, value *x) {
    value *sum = plus(n, x, 1), *rounded = plus(n, sum, -1), *log = apply(n, NN(LOG), sum);
    value *corrected = multiply(n, log, divide(n, x, rounded));
    value *y = choose(n, compare(n, NN(EQUAL), rounded, x), log, corrected);
    return choose(n, compare_with(n, NN(EQUAL), rounded, 0), x, y);
}

static value *exp_less_1(net *n, value *x) {
    return multiply(n, apply(n, NN(TANH), times(n, x, 0.5)), plus(n, apply(n, NN(EXP), x), 1));
}

static value *other_side(net *n, value *x) {
    return root(n, multiply(n, plus(n, x, 1), plus(n, negated(n, x), 1)));
}

static value *inverse_sinh(net *n, value *x) {
    value *size = apply(n, NN(ABS), x), *t = reciprocal(n, size);
    value *excess = divide(n, size, add(n, t, root(n, plus(n, square(n, t), 1))));
    return multiply(n, nnport_sign(n, x), log_of_1_plus(n, add(n, size, excess)));
}

static value *softplus(net *n, value *x) {
    value *tail = log_of_1_plus(n, apply(n, NN(EXP), negated(n, apply(n, NN(ABS), x))));
    return add(n, at_least(n, x, 0), tail);
}

typedef enum {
    CEIL,
    RECIPROCAL,
    SIGN,
    LOG_1P,
    EXP_M1,
    TAN,
    ASIN,
    ACOS,
    ATAN,
    SINH,
    COSH,
    ASINH,
    ACOSH,
    ATANH,
    MISH,
    BITWISE_NOT,
    IS_NAN
} formula;

static value *by_formula(net *n, site *op) {
    value *x = input(n, op, 0);
    switch ((formula)op->code) {
    case CEIL: return negated(n, apply(n, NN(FLOOR), negated(n, x)));
    case RECIPROCAL: return reciprocal(n, x);
    case SIGN: return nnport_sign(n, x);
    case LOG_1P: return log_of_1_plus(n, x);
    case EXP_M1: return exp_less_1(n, x);
    case TAN: return divide(n, apply(n, NN(SIN), x), apply(n, NNPORT_OP_COS, x));
    case ASIN: return EMIT(n, NNPORT_OP_ATAN2, x, other_side(n, x));
    case ACOS: return EMIT(n, NNPORT_OP_ATAN2, other_side(n, x), x);
    case ATAN: return EMIT(n, NNPORT_OP_ATAN2, x, nnport_literal(n, x, 1));
    case SINH: return times(n, subtract(n, exp_less_1(n, x), exp_less_1(n, negated(n, x))), 0.5);
    case COSH: return times(n, add(n, apply(n, NN(EXP), x), apply(n, NN(EXP), negated(n, x))), 0.5);
    case ASINH: return inverse_sinh(n, x);
    case ACOSH:
        return apply(n, NN(LOG),
                     add(n, x, multiply(n, root(n, plus(n, x, -1)), root(n, plus(n, x, 1)))));
    case ATANH:
        return times(n, subtract(n, log_of_1_plus(n, x), log_of_1_plus(n, negated(n, x))), 0.5);
    case MISH: return multiply(n, x, apply(n, NN(TANH), softplus(n, x)));
    case BITWISE_NOT: return complement(n, x);
    default: return compare(n, NN(NOT_EQUAL), x, x);
    }
}

static value *direct(net *n, site *op) { return apply(n, op->code, input(n, op, 0)); }

static value *is_infinite(net *n, site *op) {
    value *x = input(n, op, 0);
    const bool above = nnport_int_attribute(op, "detect_positive", 1);
    const bool below = nnport_int_attribute(op, "detect_negative", 1);
    if (above && below) x = apply(n, NN(ABS), x);
    return compare_with(n, NN(EQUAL), x, above ? INFINITY : below ? -INFINITY : NAN);
}

/* ---- Activations, which recurrent and fused operators name too. ---- */

typedef enum {
    RELU,
    TANH,
    SIGMOID,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    HARD_SIGMOID,
    AFFINE,
    SCALED_TANH,
    CLIP
} activation_kind;

static const struct {
    const char *name;
    uint32_t parameters;
    float alpha, beta;
} activations[] = {
    [RELU] = {"Relu"},
    [TANH] = {"Tanh"},
    [SIGMOID] = {"Sigmoid"},
    [SOFTSIGN] = {"Softsign"},
    [SOFTPLUS] = {"Softplus"},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01f},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [ELU] = {"Elu", 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2f, 0.5f},
    [AFFINE] = {"Affine", 2, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [CLIP] = {"Clip", 2, -INFINITY, INFINITY},
};

static activation_kind kind_named(net *n, const char *name) {
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (!strcasecmp(activations[i].name, name)) return (activation_kind)i;
    REFUSE(n->scope, "the activation \"%.80s\" is not supported", name);
}

uint32_t nnport_activation_parameters(net *n, const char *name) {
    return activations[kind_named(n, name)].parameters;
}

static value *elu(net *n, value *x, float alpha) {
    if (x->type == F32 && alpha >= 0) return EMIT(n, NN(ELU), x, float_scalar(n, alpha));
    return choose(n, compare_with(n, NN(LESS), x, 0), times(n, exp_less_1(n, x), alpha), x);
}

/* In the form that a hard swish has. */
static value *hard_sigmoid(net *n, value *x, double alpha, double beta) {
    if (fabs(6 * alpha - 1) > 1e-6) x = times(n, x, 6 * alpha);
    return over(n, nnport_clipped(n, plus(n, x, 6 * beta), 0, 6), 6);
}

static value *leaky(net *n, value *x, float alpha) {
    if (x->type == F32) return EMIT(n, NN(PRELU), x, nnport_literal(n, x, alpha));
    return choose(n, compare_with(n, NN(LESS), x, 0), times(n, x, alpha), x);
}

value *nnport_activated(net *n, value *x, activation a) {
    const activation_kind kind = kind_named(n, a.name);
    const float alpha = isnan(a.alpha) ? activations[kind].alpha : a.alpha;
    const float beta = isnan(a.beta) ? activations[kind].beta : a.beta;
    switch (kind) {
    case RELU: return nnport_clipped(n, x, 0, INFINITY);
    case TANH: return apply(n, NN(TANH), x);
    case SIGMOID: return apply(n, NN(LOGISTIC), x);
    case SOFTSIGN: return divide(n, x, plus(n, apply(n, NN(ABS), x), 1));
    case SOFTPLUS: return softplus(n, x);
    case LEAKY_RELU: return leaky(n, x, alpha);
    case THRESHOLDED_RELU:
        return choose(n, compare_with(n, NN(GREATER), x, alpha), x, nnport_literal(n, x, 0));
    case ELU: return elu(n, x, alpha);
    case HARD_SIGMOID: return hard_sigmoid(n, x, alpha, beta);
    case AFFINE: return plus(n, times(n, x, alpha), beta);
    case SCALED_TANH: return times(n, apply(n, NN(TANH), times(n, x, beta)), alpha);
    default: return nnport_clipped(n, x, alpha, beta);
    }
}

static value *activate(net *n, site *op) {
    const activation a = {op->source->row->name, nnport_float_attribute(op, "alpha", NAN),
                          nnport_float_attribute(op, "beta", NAN)};
    return nnport_activated(n, input(n, op, 0), a);
}

static value *selu(net *n, site *op) {
    value *y = elu(n, input(n, op, 0), nnport_float_attribute(op, "alpha", 1.67326324f));
    return times(n, y, nnport_float_attribute(op, "gamma", 1.05070099f));
}

static value *celu(net *n, site *op) {
    const float alpha = nnport_float_attribute(op, "alpha", 1);
    value *x = input(n, op, 0);
    return add(n, at_least(n, x, 0),
               at_most(n, times(n, exp_less_1(n, over(n, x, alpha)), alpha), 0));
}

static value *shrink(net *n, site *op) {
    value *x = as_float32(n, input(n, op, 0));
    const float bias = nnport_float_attribute(op, "bias", 0);
    const float limit = nnport_float_attribute(op, "lambd", 0.5f);
    value *y = choose(n, compare_with(n, NN(GREATER), x, limit), plus(n, x, -bias),
                      nnport_literal(n, x, 0));
    y = choose(n, compare_with(n, NN(LESS), x, -limit), plus(n, x, bias), y);
    return nnport_as_type(n, y, input(n, op, 0)->type);
}

/* What a second input does. */
enum { GATES, IS_BIAS, IS_BIAS_OF_TANH_FORM, IS_QUICK };

static value *gelu(net *n, site *op) {
    value *x = input(n, op, 0), *second = optional_input(op, 1);
    const bool approximate =
        op->code == IS_BIAS_OF_TANH_FORM || CHOICE(op, "approximate", "none", "tanh");
    if (op->code != GATES) x = nnport_with_bias(n, x, second);
    value *y = EMIT(n, NNPORT_OP_GELU, x, bool_scalar(n, approximate));
    return second && op->code == GATES ? multiply(n, y, second) : y;
}

static value *swish(net *n, site *op) {
    value *x = input(n, op, 0), *second = optional_input(op, 1);
    const float alpha = nnport_float_attribute(op, "alpha", op->code == IS_QUICK ? 1.702f : 1);
    value *y = multiply(n, x, apply(n, NN(LOGISTIC), alpha == 1 ? x : times(n, x, alpha)));
    return second ? multiply(n, y, second) : y;
}

const operator_row nnport_onnx_functions[] = {
    {"Abs", direct, 1, WIDENS, .code = NN(ABS)},
    {"Neg", direct, 1, WIDENS, .code = NN(NEG)},
    {"Floor", direct, 1, WIDENS, .code = NN(FLOOR)},
    {"Round", direct, 1, WIDENS, .code = NNPORT_OP_ROUND},
    {"Sqrt", direct, 1, WIDENS, .code = NN(SQRT)},
    {"Exp", direct, 1, WIDENS, .code = NN(EXP)},
    {"Log", direct, 1, WIDENS, .code = NN(LOG)},
    {"Sin", direct, 1, WIDENS, .code = NN(SIN)},
    {"Cos", direct, 1, WIDENS, .code = NNPORT_OP_COS},
    {"Erf", direct, 1, WIDENS, .code = NNPORT_OP_ERF},
    {"HardSwish", direct, 1, WIDENS, .code = NN(HARD_SWISH)},
    {"Not", direct, 1, .code = NN(LOGICAL_NOT)},
    {"Ceil", by_formula, 1, WIDENS, .code = CEIL},
    {"Reciprocal", by_formula, 1, WIDENS, .code = RECIPROCAL},
    {"Sign", by_formula, 1, WIDENS, .code = SIGN},
    {"Log1p", by_formula, 1, WIDENS, .code = LOG_1P},
    {"Expm1", by_formula, 1, WIDENS, .code = EXP_M1},
    {"Tan", by_formula, 1, WIDENS, .code = TAN},
    {"Asin", by_formula, 1, WIDENS, .code = ASIN},
    {"Acos", by_formula, 1, WIDENS, .code = ACOS},
    {"Atan", by_formula, 1, WIDENS, .code = ATAN},
    {"Sinh", by_formula, 1, WIDENS, .code = SINH},
    {"Cosh", by_formula, 1, WIDENS, .code = COSH},
    {"Asinh", by_formula, 1, WIDENS, .code = ASINH},
    {"Acosh", by_formula, 1, WIDENS, .code = ACOSH},
    {"Atanh", by_formula, 1, WIDENS, .code = ATANH},
    {"Mish", by_formula, 1, WIDENS, .code = MISH},
    {"BitwiseNot", by_formula, 1, WIDENS, .code = BITWISE_NOT},
    {"IsNaN", by_formula, 1, WIDENS, .code = IS_NAN},
    {"IsInf", is_infinite, 1, WIDENS, "detect_negative detect_positive"},
    {"Relu", activate, 1, WIDENS},
    {"Tanh", activate, 1, WIDENS},
    {"Sigmoid", activate, 1, WIDENS},
    {"Softsign", activate, 1, WIDENS},
    {"Softplus", activate, 1, WIDENS},
    {"LeakyRelu", activate, 1, WIDENS, "alpha"},
    {"ThresholdedRelu", activate, 1, WIDENS, "alpha"},
    {"Elu", activate, 1, WIDENS, "alpha"},
    {"HardSigmoid", activate, 1, WIDENS, "alpha beta"},
    {"Selu", selu, 1, WIDENS, "alpha gamma"},
    {"Celu", celu, 1, WIDENS, "alpha"},
    {"Shrink", shrink, 1, WIDENS, "bias lambd"},
    {"Gelu", gelu, 1, WIDENS, "approximate"},
    {"GeGLU", gelu, 2, WIDENS, "approximate", GATES},
    {"Gelu", gelu, 1, WIDENS | MICROSOFT},
    {"BiasGelu", gelu, 2, WIDENS | MICROSOFT, .code = IS_BIAS},
    {"FastGelu", gelu, 2, WIDENS | MICROSOFT, .code = IS_BIAS_OF_TANH_FORM},
    {"Swish", swish, 1, WIDENS, "alpha"},
    {"SwiGLU", swish, 2, WIDENS, "alpha", GATES},
    {"QuickGelu", swish, 1, WIDENS | MICROSOFT, "alpha", IS_QUICK},
    {0},
};
