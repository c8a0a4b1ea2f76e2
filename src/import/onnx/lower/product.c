/* Matrix products. */
#include "import/onnx/lower/layers.h"

static nnport_shape with_last_size(const value *x, uint32_t size) {
    nnport_shape shape = x->shape;
    shape.dim[shape.rank - 1] = size;
    return shape;
}

/* The weights are [columns, depth], or else the transpose of that. */
static value *dense(net *n, const site *op, layer given, bool depth_first) {
    nnport_expect_rank_from(n, given.x, 1);
    expect_rank(n, given.weights, 2, "the weights");
    const uint32_t *sizes = given.weights->shape.dim, depth = sizes[!depth_first];
    if (last_size(given.x) != depth)
        REFUSE(n->scope, "cannot multiply rows of %u with columns of %u", last_size(given.x),
               depth);
    const nnport_shape shape = with_last_size(given.x, sizes[depth_first]);
    if (is_empty(given.x) || is_empty(given.weights))
        return plus_optional(n, full(n, given.x, shape, 0), given.bias);
    const layer l = nnport_layer_of(n, op, given, (const uint32_t[]){depth_first, !depth_first}, 0);
    value *y = EMIT_AS(n, l.form, NN(FULLY_CONNECTED), l.x, l.weights, l.bias,
                       int_scalar(n, NN(FUSED_NONE)));
    return layer_result(n, nnport_reshaped(n, y, shape));
}

static bool are_weights(const value *b) {
    return b->type == F32 && rank_of(b) == 2 && nnport_is_of_constants(b);
}

static value *batched(net *n, value *a, value *b) {
    if (is_float(a) || a->type == I32)
        return EMIT(n, NN(BATCH_MATMUL), a, b, bool_scalar(n, false), bool_scalar(n, false));
    value *terms = multiply(n, nnport_with_axis_added(n, a, rank_of(a)),
                            nnport_with_axis_added(n, b, rank_of(b) - 2));
    const uint32_t depth_axis = rank_of(terms) - 2;
    return nnport_with_axis_dropped(n, nnport_reduced(n, NN(REDUCE_SUM), terms, 1u << depth_axis),
                                    depth_axis);
}

value *nnport_matmul(net *n, const site *op, value *a, value *b) {
    nnport_expect_rank_from(n, a, 1);
    nnport_expect_rank_from(n, b, 1);
    if (are_weights(b)) return dense(n, op, (layer){a, b}, true);
    const bool is_row = rank_of(a) == 1, is_column = rank_of(b) == 1;
    if (is_row) a = nnport_with_axis_added(n, a, 0);
    if (is_column) b = nnport_with_axis_added(n, b, 1);
    if (last_size(a) != dim_from_end(&b->shape, 1))
        REFUSE(n->scope, "cannot multiply rows of %u with columns of %u", last_size(a),
               dim_from_end(&b->shape, 1));
    nnport_shape left = with_last_size(a, 1), right = b->shape;
    right.dim[right.rank - 2] = 1;
    value *y = is_empty(a) || is_empty(b) ? full(n, a, nnport_common_shape(n, &left, &right), 0)
                                          : batched(n, a, b);
    if (is_row) y = nnport_with_axis_dropped(n, y, rank_of(y) - 2);
    return is_column ? nnport_with_axis_dropped(n, y, rank_of(y) - 1) : y;
}

value *nnport_dense_layer(net *n, const site *op, value *x, value *weights, value *bias) {
    if (x->type == F32) return dense(n, op, (layer){x, weights, bias}, false);
    return plus_optional(n, nnport_matmul(n, op, x, transposed(n, weights)), bias);
}

static value *scaled(net *n, value *x, float factor) {
    if (factor == 1) return x;
    if (!is_float(x) && factor != floorf(factor))
        REFUSE(n->scope, "expected whole factors for integers");
    return times(n, x, factor);
}

value *nnport_gemm(net *n, site *op, value *a, value *b, value *c) {
    const float alpha = nnport_float_attribute(op, "alpha", 1),
                beta = nnport_float_attribute(op, "beta", 1);
    const bool depth_first = !flag_attribute(op, "transB");
    expect_rank(n, b, 2, "B");
    if (flag_attribute(op, "transA") && rank_of(a) > 1) a = transposed(n, a);
    c = c && beta != 0 ? scaled(n, c, beta) : NULL;
    const uint32_t columns = b->shape.dim[depth_first];
    const bool has_bias = c && c->data && element_count(c) == columns && last_size(c) == columns;
    if (are_weights(b) && alpha == 1 && (!c || has_bias))
        return dense(n, op, (layer){a, b, c}, depth_first);
    op->quantised_as = NULL;
    value *y = are_weights(b) ? dense(n, op, (layer){a, b}, depth_first)
                              : nnport_matmul(n, op, a, depth_first ? b : transposed(n, b));
    return plus_optional(n, scaled(n, y, alpha), c);
}

static value *gemm(net *n, site *op) {
    value *y = nnport_gemm(n, op, input(n, op, 0), input(n, op, 1), optional_input(op, 2));
    return nnport_fused_activation(n, op, y);
}

static value *matmul(net *n, site *op) {
    return nnport_matmul(n, op, input(n, op, 0), input(n, op, 1));
}

static value *turned(net *n, const site *op, value *x, const char *of_batches,
                     const char *of_matrices) {
    if (flag_attribute(op, of_batches) && rank_of(x) > 2)
        x = nnport_with_axis_moved(n, x, 0, rank_of(x) - 2);
    return flag_attribute(op, of_matrices) && rank_of(x) > 1 ? transposed(n, x) : x;
}

static value *fused_matmul(net *n, site *op) {
    value *a = turned(n, op, input(n, op, 0), "transBatchA", "transA");
    value *b = turned(n, op, input(n, op, 1), "transBatchB", "transB");
    return scaled(n, nnport_matmul(n, op, a, b), nnport_float_attribute(op, "alpha", 1));
}

const operator_row nnport_onnx_product[] = {
    {"MatMul", matmul, 2, WIDENS | HAS_8_BIT_FORM},
    {"Gemm", gemm, 3, WIDENS | HAS_8_BIT_FORM, "alpha beta transA transB broadcast"},
    {"FusedMatMul", fused_matmul, 2, WIDENS | MICROSOFT,
     "alpha transA transB transBatchA transBatchB"},
    {"FusedGemm", gemm, 3, WIDENS | MICROSOFT,
     "alpha beta transA transB activation activation_alpha activation_beta"},
    {0},
};
