/* Reductions, running sums, and choosing the best. */
#include <float.h>

#include "import/onnx/lower/tensors.h"

typedef enum {
    SUM,
    MEAN,
    LARGEST,
    SMALLEST,
    PRODUCT,
    L1,
    L2,
    SUM_OF_SQUARES,
    LOG_OF_SUM,
    LOG_OF_SUM_OF_EXP
} reduction;

static value *sum_over(net *n, value *x, uint32_t axes) {
    return nnport_reduced(n, NN(REDUCE_SUM), x, axes);
}

static value *mean_over(net *n, value *x, uint32_t axes) {
    if (is_float(x)) return nnport_reduced(n, NN(MEAN), x, axes);
    value *sum = sum_over(n, x, axes);
    const uint64_t length = element_count(x) / MAX(element_count(sum), 1);
    return nnport_quotient(n, sum, nnport_literal(n, sum, (double)length));
}

static value *log_of_sum_of_exp(net *n, value *x, uint32_t axes) {
    value *peak = clamp(n, nnport_reduced(n, NN(REDUCE_MAX), x, axes), -FLT_MAX, FLT_MAX);
    value *sum = sum_over(n, apply(n, NN(EXP), subtract(n, x, peak)), axes);
    return add(n, apply(n, NN(LOG), sum), peak);
}

static value *reduced(net *n, reduction kind, value *x, uint32_t axes) {
    const bool logical = x->type == B8;
    if (!is_float(x) && (kind == L2 || kind >= LOG_OF_SUM))
        return nnport_as_type(n, reduced(n, kind, as_float32(n, x), axes), x->type);
    switch (kind) {
    case SUM: return sum_over(n, x, axes);
    case MEAN: return mean_over(n, x, axes);
    case LARGEST: return nnport_reduced(n, logical ? NN(REDUCE_ANY) : NN(REDUCE_MAX), x, axes);
    case SMALLEST: return nnport_reduced(n, logical ? NN(REDUCE_ALL) : NN(REDUCE_MIN), x, axes);
    case PRODUCT: return nnport_reduced(n, NN(REDUCE_PROD), x, axes);
    case L1: return sum_over(n, apply(n, NN(ABS), x), axes);
    case L2: return apply(n, NN(SQRT), sum_over(n, square(n, x), axes));
    case SUM_OF_SQUARES: return sum_over(n, square(n, x), axes);
    case LOG_OF_SUM: return apply(n, NN(LOG), sum_over(n, x, axes));
    default: return log_of_sum_of_exp(n, x, axes);
    }
}

static value *as_kept(net *n, const site *op, value *y, uint32_t axes) {
    if (nnport_int_attribute(op, "keepdims", 1)) return y;
    nnport_shape shape = {0};
    for (uint32_t i = 0; i < rank_of(y); i++)
        if (!(axes >> i & 1)) shape.dim[shape.rank++] = y->shape.dim[i];
    return nnport_reshaped(n, y, shape);
}

static value *reduce_axes(net *n, site *op) {
    value *x = input(n, op, 0);
    const int_list listed = nnport_int_parameter(n, op, 1, "axes");
    uint32_t axes = listed.count || flag_attribute(op, "noop_with_empty_axes") ? 0 : UINT32_MAX;
    for (uint32_t i = 0; i < listed.count; i++)
        axes |= 1u << nnport_axis(n, listed.at[i], rank_of(x));
    return as_kept(n, op, reduced(n, (reduction)op->code, x, axes), axes);
}

/* Keeps the axis. */
static value *best_index(net *n, int32_t code, value *x, uint32_t axis) {
    return nnport_with_axis_added(n, EMIT_AS(n, OF_TYPE(I32), code, x, int_scalar(n, axis)), axis);
}

static value *from_other_end(net *n, value *indices, uint32_t size) {
    return subtract(n, nnport_literal(n, indices, size - 1.0), indices);
}

static value *arg_best(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = axis_attribute(n, op, 0, rank_of(x));
    const bool takes_last = flag_attribute(op, "select_last_index");
    value *y = best_index(n, op->code, takes_last ? reverse(n, x, axis) : x, axis);
    if (takes_last) y = from_other_end(n, y, x->shape.dim[axis]);
    return nnport_as_type(n, as_kept(n, op, y, 1u << axis), I64);
}

/* In the opposite order, with no overflow. */
static value *mirrored(net *n, value *x) {
    return is_float(x) ? apply(n, NN(NEG), x) : complement(n, x);
}

/* Of equal elements, TOPK_V2 takes the last first, and ONNX the first. */
static value *top_k(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = axis_attribute(n, op, -1, rank_of(x)), last = rank_of(x) - 1;
    const int_list k = nnport_int_parameter(n, op, 1, "k");
    nnport_expect_count(n, k, 1, "k");
    const bool smallest = !nnport_int_attribute(op, "largest", 1);
    x = reverse(n, nnport_with_axis_moved(n, smallest ? mirrored(n, x) : x, axis, last), last);
    value *best[] = {nnport_net_value(n, x), nnport_net_value(n, OF_TYPE(I32))};
    nnport_net_add(n, NN(TOPK_V2), VALUES(x, int_scalar(n, nnport_size(n, k.at[0]))), best, 2);
    value *indices = nnport_as_type(n, from_other_end(n, best[1], last_size(x)), I64);
    set_result(op, 1, nnport_with_axis_moved(n, indices, last, axis));
    return nnport_with_axis_moved(n, smallest ? mirrored(n, best[0]) : best[0], last, axis);
}

static value *running_sum(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t axis = nnport_axis(n, int_at(n, input(n, op, 1), 0, "the axis"), rank_of(x));
    return EMIT(n, NNPORT_OP_CUMSUM, x, int_scalar(n, axis),
                bool_scalar(n, flag_attribute(op, "exclusive")),
                bool_scalar(n, flag_attribute(op, "reverse")));
}

static value *hardmax_along(net *n, value *x, uint32_t axis) {
    value *positions = nnport_positions(n, x->shape.dim[axis], axis, rank_of(x));
    return nnport_as_type(n, compare(n, NN(EQUAL), best_index(n, NN(ARGMAX), x, axis), positions),
                          x->type);
}

/* Before opset 13 the axis stands for all dimensions from it on. */
static value *softmax(net *n, site *op) {
    value *given = input(n, op, 0), *x = given;
    const bool takes_rest = op->source->opset < 13;
    uint32_t axis = axis_attribute(n, op, takes_rest ? 1 : -1, rank_of(x));
    if (is_empty(x)) return x;
    if (takes_rest && axis != rank_of(x) - 1) {
        x = nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, axis), span_of(n, x, axis, rank_of(x))));
        axis = 1;
    }
    value *y = op->code == NN(ARGMAX)
                   ? hardmax_along(n, x, axis)
                   : EMIT(n, op->code, x, float_scalar(n, 1), int_scalar(n, axis));
    return nnport_reshaped(n, y, given->shape);
}

#define REDUCTION(name, kind) \
    { name, reduce_axes, 2, WIDENS, "axes keepdims noop_with_empty_axes", kind }

const operator_row nnport_onnx_reduction[] = {
    REDUCTION("ReduceSum", SUM),
    REDUCTION("ReduceMean", MEAN),
    REDUCTION("ReduceMax", LARGEST),
    REDUCTION("ReduceMin", SMALLEST),
    REDUCTION("ReduceProd", PRODUCT),
    REDUCTION("ReduceL1", L1),
    REDUCTION("ReduceL2", L2),
    REDUCTION("ReduceSumSquare", SUM_OF_SQUARES),
    REDUCTION("ReduceLogSum", LOG_OF_SUM),
    REDUCTION("ReduceLogSumExp", LOG_OF_SUM_OF_EXP),
    {"ArgMax", arg_best, 1, 0, "axis keepdims select_last_index", NN(ARGMAX)},
    {"ArgMin", arg_best, 1, 0, "axis keepdims select_last_index", NN(ARGMIN)},
    {"TopK", top_k, 2, WIDENS, "axis k largest sorted"},
    {"CumSum", running_sum, 2, WIDENS, "exclusive reverse"},
    {"Softmax", softmax, 1, WIDENS, "axis", NN(SOFTMAX)},
    {"LogSoftmax", softmax, 1, WIDENS, "axis", NN(LOG_SOFTMAX)},
    {"Hardmax", softmax, 1, WIDENS, "axis", NN(ARGMAX)},
    {0},
};
