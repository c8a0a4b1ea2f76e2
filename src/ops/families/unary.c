/* Element-wise operations of one tensor. */
#include "ops/families/unary.h"

#include "ops/common/family.h"

static int shape_logistic(const op_call *call) {
    set_unit_quantisation(&call->out[OUTPUT]);
    return nnport_shape_same(call);
}

static double gelu(double x, bool approximate) {
    return x *
           (approximate ? 1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))
                        : erfc(-x * M_SQRT1_2)) /
           2;
}

static double real_function(const op_call *call, double x) {
    switch (call->code) {
    case ANEURALNETWORKS_RELU: return activate(x, ANEURALNETWORKS_FUSED_RELU);
    case ANEURALNETWORKS_RELU1: return activate(x, ANEURALNETWORKS_FUSED_RELU1);
    case ANEURALNETWORKS_RELU6: return activate(x, ANEURALNETWORKS_FUSED_RELU6);
    case ANEURALNETWORKS_LOGISTIC: return 1 / (1 + exp(-x));
    case ANEURALNETWORKS_TANH: return tanh(x);
    case ANEURALNETWORKS_HARD_SWISH: return x * activate(x + 3, ANEURALNETWORKS_FUSED_RELU6) / 6;
    case ANEURALNETWORKS_ELU:
        return MAX(0, x) + fmin(0, load_real(&call->in[ELU_ALPHA], 0) * expm1(x));
    case ANEURALNETWORKS_FLOOR: return floor(x);
    case ANEURALNETWORKS_ABS: return fabs(x);
    case ANEURALNETWORKS_NEG: return -x;
    case ANEURALNETWORKS_EXP: return exp(x);
    case ANEURALNETWORKS_LOG: return log(x);
    case ANEURALNETWORKS_SIN: return sin(x);
    case ANEURALNETWORKS_SQRT: return sqrt(x);
    case ANEURALNETWORKS_RSQRT: return 1 / sqrt(x);
    case NNPORT_OP_COS: return cos(x);
    case NNPORT_OP_ERF: return erf(x);
    case NNPORT_OP_SIGN: return x < 0 ? -1 : x > 0 ? 1 : x;
    case NNPORT_OP_ROUND: return nearbyint(x);
    case NNPORT_OP_GELU: return gelu(x, bool_of(&call->in[GELU_APPROXIMATE]));
    default: return x == 0; /* LOGICAL_NOT */
    }
}

static int compute_function(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_real(y, i, real_function(call, load_real(x, i)));
    return 0;
}

/* The most negative integer wraps to itself. */
static int compute_sign_change(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    if (!holds_wide_integers(x)) return compute_function(call);
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const int64_t value = load_int(x, i);
        const bool negates = call->code == ANEURALNETWORKS_NEG || value < 0;
        if (call->code == NNPORT_OP_SIGN)
            store_int(y, i, clamp_i64(value, -1, 1));
        else
            store_int(y, i, negates ? wrapping_sub(0, value) : value);
    }
    return 0;
}

static const op_operand up_to_rank_4[] = {{"input", TYPE_T, MAX_RANK_4}, {0}};
static const op_operand wide_up_to_rank_4[] = {{"input", TYPE_T, MAX_RANK_4, .sample = {-8, 8}},
                                               {0}};
static const op_operand wide[] = {{"input", TYPE_T, .sample = {-8, 8}}, {0}};
static const op_operand positive[] = {{"input", TYPE_T, .sample = {0.125f, 8}}, {0}};

#define FUNCTION(input, ...)                                                                   \
    .types = TYPINGS(__VA_ARGS__, {EXTENDED, T_F64}), .in = (input), .out = nnport_one_output, \
    .shape = nnport_shape_same, .compute = compute_function
#define CLAMP(input) FUNCTION(input, {1, T_FLOAT | T_Q8}), .flags = TAKES_EMPTY | SAME_QUANTISATION
#define SQUASH(input, shape_function, ...)                                                     \
    .types = TYPINGS(__VA_ARGS__, {EXTENDED, T_F64}), .in = (input), .out = nnport_one_output, \
    .shape = (shape_function), .compute = compute_function, .flags = TAKES_EMPTY
#define SIGN_CHANGE(...)                                                              \
    .types = TYPINGS(__VA_ARGS__, {EXTENDED, T_I64 | T_F64}), .in = nnport_one_input, \
    .out = nnport_one_output, .shape = nnport_shape_same, .compute = compute_sign_change

const op_row nnport_unary_rows[] = {
    {OP(RELU), CLAMP(up_to_rank_4)},
    {OP(RELU1), CLAMP(up_to_rank_4)},
    {OP(RELU6), CLAMP(wide_up_to_rank_4)},
    {OP(LOGISTIC), SQUASH(wide_up_to_rank_4, shape_logistic, {1, T_FLOAT | T_Q8})},
    {OP(TANH), SQUASH(up_to_rank_4, nnport_shape_signed_unit, {1, T_FLOAT}, {3, T_Q8})},
    {OP(HARD_SWISH), FUNCTION(wide, {4, T_FLOAT | T_Q8}), .flags = TAKES_EMPTY},
    {OP(ELU), FUNCTION(OPERANDS({"input", TYPE_T}, {"alpha", TYPE_REAL}), {4, T_FLOAT}),
     .flags = TAKES_EMPTY},
    {OWN_OP(GELU),
     FUNCTION(OPERANDS({"input", TYPE_T}, {"approximate", SCALAR_BOOL}), {EXTENDED, T_FLOAT}),
     .flags = TAKES_EMPTY},
    {OP(FLOOR), FUNCTION(up_to_rank_4, {1, T_FLOAT})},
    {OWN_OP(ROUND), FUNCTION(nnport_one_input, {EXTENDED, T_FLOAT}), .flags = TAKES_EMPTY},
    {OP(ABS), SIGN_CHANGE({3, T_FLOAT}, {4, T_I32})},
    {OP(NEG), SIGN_CHANGE({3, T_FLOAT | T_I32})},
    {OWN_OP(SIGN), SIGN_CHANGE({EXTENDED, T_F32 | T_I32}), .flags = TAKES_EMPTY},
    {OP(EXP), FUNCTION(nnport_one_input, {3, T_FLOAT})},
    {OP(LOG), FUNCTION(positive, {3, T_FLOAT})},
    {OP(SIN), FUNCTION(wide, {3, T_FLOAT})},
    {OWN_OP(COS), FUNCTION(wide, {EXTENDED, T_FLOAT}), .flags = TAKES_EMPTY},
    {OWN_OP(ERF), FUNCTION(nnport_one_input, {EXTENDED, T_FLOAT}), .flags = TAKES_EMPTY},
    {OP(SQRT), FUNCTION(positive, {3, T_FLOAT})},
    {OP(RSQRT), FUNCTION(positive, {3, T_FLOAT}, {7, T_Q8})},
    {OP(LOGICAL_NOT), .types = TYPINGS({3, T_B8}), .in = nnport_one_input, .out = nnport_one_output,
     .shape = nnport_shape_same, .compute = compute_function},
    {0},
};
