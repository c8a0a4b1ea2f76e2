/* Element-wise operations of one input. */
#include <nnport/ops.h>

#include "drivers/reference/kernel.h"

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
    case ANEURALNETWORKS_ELU: return MAX(0, x) + fmin(0, load_real(&call->in[1], 0) * expm1(x));
    case ANEURALNETWORKS_FLOOR: return floor(x);
    case ANEURALNETWORKS_ABS: return fabs(x);
    case ANEURALNETWORKS_NEG: return -x;
    case ANEURALNETWORKS_EXP: return exp(x);
    case ANEURALNETWORKS_LOG: return log(x);
    case ANEURALNETWORKS_SIN: return sin(x);
    case ANEURALNETWORKS_SQRT: return sqrt(x);
    case ANEURALNETWORKS_RSQRT: return 1 / sqrt(x);
    case NNPORT_OP_COS: return cos(x);
    case NNPORT_OP_ROUND: return nearbyint(x);
    case NNPORT_OP_GELU: return gelu(x, load_int(&call->in[1], 0));
    default: return x == 0; /* LOGICAL_NOT */
    }
}

static int unary(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_real(y, i, real_function(call, load_real(x, i)));
    return 0;
}

/* The most negative integer wraps to itself. */
static int change_sign(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    if (!holds_wide_integers(x)) return unary(call);
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const int64_t value = load_int(x, i);
        store_int(y, i,
                  call->code == ANEURALNETWORKS_NEG || value < 0 ? wrapping_sub(0, value) : value);
    }
    return 0;
}

const kernel_row nnport_unary_kernels[] = {
    {ANEURALNETWORKS_RELU, unary},
    {ANEURALNETWORKS_RELU1, unary},
    {ANEURALNETWORKS_RELU6, unary},
    {ANEURALNETWORKS_LOGISTIC, unary},
    {ANEURALNETWORKS_TANH, unary},
    {ANEURALNETWORKS_HARD_SWISH, unary},
    {ANEURALNETWORKS_ELU, unary},
    {ANEURALNETWORKS_FLOOR, unary},
    {ANEURALNETWORKS_ABS, change_sign},
    {ANEURALNETWORKS_NEG, change_sign},
    {ANEURALNETWORKS_EXP, unary},
    {ANEURALNETWORKS_LOG, unary},
    {ANEURALNETWORKS_SIN, unary},
    {ANEURALNETWORKS_SQRT, unary},
    {ANEURALNETWORKS_RSQRT, unary},
    {ANEURALNETWORKS_LOGICAL_NOT, unary},
    {NNPORT_OP_COS, unary},
    {NNPORT_OP_ROUND, unary},
    {NNPORT_OP_GELU, unary},
    {0},
};
