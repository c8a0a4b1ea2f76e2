/* Reductions, normalisations and ranking. */
#include "import/tflite/import.h"

static value *reduce_axes(net *n, site *op) {
    value *x = input(n, op, 0), *axes = int_input(n, op, 1);
    if (is_empty(axes) || !x->shape.rank) return x;
    const bool keep = flat_byte(op->options, 0);
    int32_t code = op->row->code;
    if (x->type == B8 && (code == NN(REDUCE_SUM) || code == NN(REDUCE_MAX))) code = NN(REDUCE_ANY);
    if (x->type == B8 && (code == NN(REDUCE_PROD) || code == NN(REDUCE_MIN))) code = NN(REDUCE_ALL);
    return EMIT(n, code, x, RESHAPE(n, axes, -1),
                code == NN(MEAN) ? int_scalar(n, keep) : bool_scalar(n, keep));
}

static value *index_of_extreme(net *n, site *op) {
    value *x = input(n, op, 0), *axis = parameter_at(n, stored_input(n, op, 1), 0);
    return EMIT_AS(n, OF_TYPE(I32), op->row->code, x->type == B8 ? as_int32(n, x) : x, axis);
}

/* Among equals TFLite puts the lower index first and NNAPI the higher, so NNAPI sorts the
 * rows mirrored. */
static value *top_k(net *n, site *op) {
    expect_outputs(n, op, 2);
    value *x = input(n, op, 0);
    const uint32_t last = nnport_axis(n, -1, nnport_rank(n, x));
    value **out = op->results;
    out[0] = nnport_net_value(n, x);
    out[1] = nnport_net_value(n, OF_TYPE(I32));
    nnport_net_add(n, NN(TOPK_V2),
                   VALUES(reverse(n, x, last), parameter_at(n, stored_input(n, op, 1), 0)), out, 2);
    value *highest = plus(n, nnport_slice_along(n, nnport_shape_of(n, x), 0, (int32_t)last, 1), -1);
    out[1] = subtract(n, highest, out[1]);
    return out[0];
}

static value *running_sum(net *n, site *op) {
    return EMIT(n, NNPORT_OP_CUMSUM, input(n, op, 0), parameter_at(n, stored_input(n, op, 1), 0),
                bool_scalar(n, flat_byte(op->options, 0)),
                bool_scalar(n, flat_byte(op->options, 1)));
}

/* NNAPI's beta must be above 0. */
static value *softmax(net *n, site *op) {
    const float beta = flat_float(op->options, 0);
    if (beta <= 0) compute_in_float(op);
    value *x = beta <= 0 ? times(n, input(n, op, 0), beta) : input(n, op, 0);
    return EMIT_AS(n, op->form, NN(SOFTMAX), x, float_scalar(n, beta <= 0 ? 1 : beta),
                   int_scalar(n, -1));
}

static value *log_softmax(net *n, site *op) {
    return EMIT(n, NN(LOG_SOFTMAX), input(n, op, 0), float_scalar(n, 1), int_scalar(n, -1));
}

static value *l2_normalise(net *n, site *op) {
    return activated(
        n, op, 0, EMIT_AS(n, op->form, NN(L2_NORMALIZATION), input(n, op, 0), int_scalar(n, -1)));
}

static value *local_response(net *n, site *op) {
    const flat_table o = op->options;
    return EMIT(n, NN(LOCAL_RESPONSE_NORMALIZATION), input(n, op, 0), int_scalar(n, flat_int(o, 0)),
                float_scalar(n, flat_float(o, 1)), float_scalar(n, flat_float(o, 2)),
                float_scalar(n, flat_float(o, 3)), int_scalar(n, -1));
}

/* V5 takes a sigma for soft suppression, and gives the scores too. */
static value *suppress(net *n, site *op) {
    const bool soft = op->row->builtin == TFL_NON_MAX_SUPPRESSION_V5;
    expect_outputs(n, op, 2 + soft);
    value *out[] = {nnport_net_value(n, OF_TYPE(I32)), nnport_net_value(n, OF_TYPE(F32)),
                    nnport_net_value(n, OF_TYPE(I32))};
    value *sigma = soft ? input(n, op, 5) : nnport_literal(n, OF_TYPE(F32), 0);
    nnport_net_add(n, NNPORT_OP_NON_MAX_SUPPRESSION,
                   VALUES(input(n, op, 0), input(n, op, 1), int_input(n, op, 2), input(n, op, 3),
                          input(n, op, 4), sigma),
                   out, 3);
    op->results[1] = out[1];
    op->results[1 + soft] = EMIT(n, NN(SQUEEZE), out[2], INTS(n, 0));
    return out[0];
}

const operator_row nnport_lower_reduction[] = {
    {TFL_MEAN, reduce_axes, SAME_SCALE, NN(MEAN)},
    {TFL_SUM, reduce_axes, REAL, NN(REDUCE_SUM)},
    {TFL_REDUCE_PROD, reduce_axes, REAL, NN(REDUCE_PROD)},
    {TFL_REDUCE_MAX, reduce_axes, SAME_SCALE, NN(REDUCE_MAX)},
    {TFL_REDUCE_MIN, reduce_axes, SAME_SCALE, NN(REDUCE_MIN)},
    {TFL_REDUCE_ALL, reduce_axes, REAL, NN(REDUCE_ALL)},
    {TFL_REDUCE_ANY, reduce_axes, REAL, NN(REDUCE_ANY)},
    {TFL_ARG_MAX, index_of_extreme, ANY_SCALE, NN(ARGMAX)},
    {TFL_ARG_MIN, index_of_extreme, ANY_SCALE, NN(ARGMIN)},
    {TFL_TOPK_V2, top_k, SAME_SCALE},
    {TFL_CUMSUM, running_sum},
    {TFL_SOFTMAX, softmax, UNIT},
    {TFL_LOG_SOFTMAX, log_softmax},
    {TFL_L2_NORMALIZATION, l2_normalise, SIGNED_UNIT},
    {TFL_LOCAL_RESPONSE_NORMALIZATION, local_response},
    {TFL_NON_MAX_SUPPRESSION_V4, suppress},
    {TFL_NON_MAX_SUPPRESSION_V5, suppress},
    {0},
};
