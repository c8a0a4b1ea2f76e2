/* Normalisations, in plain operations. Those that have an operation of their own are found again by
 * the rewrites. */
#include "import/onnx/lower/layers.h"

typedef struct {
    value *y;
    value *mean; /* NULL unless it was centred */
    value *variance, *inverse_deviation;
} standardised;

static standardised standardise(net *n, value *x, uint32_t axes, bool centres, float epsilon) {
    standardised s = {0};
    if (centres) {
        s.mean = nnport_reduced(n, NN(MEAN), x, axes);
        x = subtract(n, x, s.mean);
    }
    s.variance = nnport_reduced(n, NN(MEAN), square(n, x), axes);
    s.inverse_deviation = apply(n, NN(RSQRT), plus(n, s.variance, epsilon));
    s.y = multiply(n, x, s.inverse_deviation);
    return s;
}

static uint32_t axes_from(uint32_t axis) { return UINT32_MAX << axis; }

static value *widened_input(net *n, const site *op, uint32_t i) {
    return optional_input(op, i) ? nnport_widened(n, op->in[i]) : NULL;
}

static value *scaled_and_shifted(net *n, value *x, value *gain, value *bias) {
    return plus_optional(n, multiply(n, x, gain), bias);
}

enum { ROOT_MEAN_SQUARE, CENTRED };

/* The statistics keep the wider type. */
static value *layer_norm(net *n, site *op) {
    const value *given = input(n, op, 0);
    value *x = nnport_widened(n, input(n, op, 0));
    const uint32_t axis = axis_attribute(n, op, -1, rank_of(x));
    const float epsilon = nnport_float_attribute(op, "epsilon", 1e-5f);
    const standardised s = standardise(n, x, axes_from(axis), op->code == CENTRED, epsilon);
    if (s.mean && wants_output(op, 1)) op->results[1] = as_float32(n, s.mean);
    if (wants_output(op, 1 + !!s.mean))
        op->results[1 + !!s.mean] = as_float32(n, s.inverse_deviation);
    value *y =
        scaled_and_shifted(n, s.y, nnport_widened(n, input(n, op, 1)), widened_input(n, op, 2));
    return nnport_narrowed(n, y, op->code == CENTRED ? given->type : input(n, op, 1)->type);
}

static value *norm_of_rows(net *n, const site *op, value *x, value *gain, value *bias) {
    nnport_expect_rank_from(n, x, 1);
    const float epsilon = nnport_float_attribute(op, "epsilon", 1e-12f);
    value *y = standardise(n, x, axes_from(rank_of(x) - 1), op->code == CENTRED, epsilon).y;
    return scaled_and_shifted(n, y, gain, bias);
}

static value *skip_layer_norm(net *n, site *op) {
    enum { INPUT, SKIP, GAIN, SUM_OUTPUT = 3 };
    const bool centres = op->code == CENTRED;
    value *x = input(n, op, INPUT), *bias = optional_input(op, centres ? 4 : 3);
    value *sum = add(n, nnport_with_bias(n, x, bias), input(n, op, SKIP));
    set_result(op, SUM_OUTPUT, sum);
    return norm_of_rows(n, op, sum, input(n, op, GAIN), centres ? optional_input(op, 3) : NULL);
}

static value *embed_and_norm(net *n, site *op) {
    enum {
        TOKENS,
        SEGMENTS,
        TOKEN_TABLE,
        POSITION_TABLE,
        SEGMENT_TABLE,
        GAIN,
        BIAS,
        MASK,
        POSITIONS
    };
    value *tokens = input(n, op, TOKENS), *mask = optional_input(op, MASK);
    value *places = input(n, op, POSITION_TABLE), *table = input(n, op, TOKEN_TABLE);
    expect_rank(n, tokens, 2, "the tokens");
    places = optional_input(op, POSITIONS) ? gather(n, places, 0, op->in[POSITIONS])
                                           : sliced(n, places, 0, 0, last_size(tokens));
    value *sum = add(n, nnport_widened(n, gather(n, table, 0, tokens)), nnport_widened(n, places));
    if (optional_input(op, SEGMENTS))
        sum = add(n, sum,
                  nnport_widened(n, gather(n, input(n, op, SEGMENT_TABLE), 0, op->in[SEGMENTS])));
    const nnport_shape batch = SHAPE(tokens->shape.dim[0]);
    set_result(op, 1,
               mask ? nnport_reshaped(n, nnport_reduced(n, NN(REDUCE_SUM), mask, 1 << 1), batch)
                    : full(n, OF_TYPE(I32), batch, 0));
    set_result(op, 2, nnport_narrowed(n, sum, table->type));
    value *y =
        norm_of_rows(n, op, sum, nnport_widened(n, input(n, op, GAIN)), widened_input(n, op, BIAS));
    return nnport_narrowed(n, y, table->type);
}

static value *for_channels(net *n, const site *op, uint32_t i, const value *x) {
    return nnport_along(n, nnport_as_type(n, input(n, op, i), x->type), rank_of(x) > 1, x);
}

static value *moving_average(net *n, const site *op, value *before, value *now) {
    const double momentum = nnport_float_attribute(op, "momentum", 0.9f);
    return add(n, times(n, before, momentum), times(n, flattened(n, now), 1 - momentum));
}

typedef struct {
    value *scale, *shift;
} affine;

static const float *floats_like(const value *v, const value *like) {
    return v->type == F32 && shape_equal(&v->shape, &like->shape) ? v->data : NULL;
}

/* Standardising and then `after`, as one step. Constants give constants, however many there are. */
static affine affine_of(net *n, affine after, value *mean, value *variance, float epsilon) {
    const float *gains = floats_like(after.scale, mean), *biases = floats_like(after.shift, mean);
    const float *means = floats_like(mean, mean), *variances = floats_like(variance, mean);
    if (!gains || !biases || !means || !variances) {
        value *scale = multiply(n, after.scale, apply(n, NN(RSQRT), plus(n, variance, epsilon)));
        return (affine){scale, subtract(n, after.shift, multiply(n, mean, scale))};
    }
    float *scales, *shifts;
    const affine both = {nnport_table(n, F32, mean->shape, (void *)&scales),
                         nnport_table(n, F32, mean->shape, (void *)&shifts)};
    for (size_t i = 0, count = element_count(mean); i < count; i++) {
        scales[i] = gains[i] / sqrtf(variances[i] + epsilon);
        shifts[i] = biases[i] - means[i] * scales[i];
    }
    return both;
}

static value *batch_norm(net *n, site *op) {
    enum { INPUT, GAIN, BIAS, MEAN, VARIANCE };
    value *x = input(n, op, INPUT), *gain = for_channels(n, op, GAIN, x),
          *bias = for_channels(n, op, BIAS, x);
    const float epsilon = nnport_float_attribute(op, "epsilon", 1e-5f);
    if (!nnport_int_attribute(op, "spatial", 1))
        REFUSE(n->scope, "expected statistics for each channel");
    if (flag_attribute(op, "training_mode")) {
        const standardised s = standardise(n, x, ~(1u << 1), true, epsilon);
        set_result(op, 1, moving_average(n, op, input(n, op, MEAN), s.mean));
        set_result(op, 2, moving_average(n, op, input(n, op, VARIANCE), s.variance));
        return scaled_and_shifted(n, s.y, gain, bias);
    }
    value *mean = for_channels(n, op, MEAN, x), *variance = for_channels(n, op, VARIANCE, x);
    const affine a = affine_of(n, (affine){gain, bias}, mean, variance, epsilon);
    value *folded = nnport_folded_into_layer(n, x, a.scale, a.shift);
    return folded ? folded : scaled_and_shifted(n, x, a.scale, a.shift);
}

static value *instance_norm(net *n, site *op) {
    value *x = input(n, op, 0);
    nnport_expect_rank_from(n, x, 3);
    value *y =
        standardise(n, x, axes_from(2), true, nnport_float_attribute(op, "epsilon", 1e-5f)).y;
    return scaled_and_shifted(n, y, for_channels(n, op, 1, x), for_channels(n, op, 2, x));
}

/* Before opset 21 the gain and the bias are for each group. */
static value *group_norm(net *n, site *op) {
    value *x = input(n, op, 0);
    nnport_expect_rank_from(n, x, 2);
    const uint32_t groups = nnport_size_attribute(op, "num_groups");
    value *y = nnport_reshaped(
        n, x,
        SHAPE(x->shape.dim[0], groups, x->shape.dim[1] / groups, span_of(n, x, 2, rank_of(x))));
    y = standardise(n, y, axes_from(2), true, nnport_float_attribute(op, "epsilon", 1e-5f)).y;
    if (op->source->opset >= 21) y = nnport_reshaped(n, y, x->shape);
    y = scaled_and_shifted(n, y, for_channels(n, op, 1, y), for_channels(n, op, 2, y));
    return nnport_reshaped(n, y, x->shape);
}

static value *mean_variance_norm(net *n, site *op) {
    value *x = input(n, op, 0);
    int_list listed = nnport_int_attributes(op, "axes");
    static const int64_t all_but_channels[] = {0, 2, 3};
    if (!listed.at) listed = (int_list){all_but_channels, COUNT_OF(all_but_channels)};
    const uint32_t axes = listed.count ? nnport_axis_set(n, listed, rank_of(x)) : UINT32_MAX;
    const standardised s = standardise(n, x, axes, true, 0);
    value *deviation =
        plus(n, apply(n, NN(SQRT), s.variance), nnport_float_attribute(op, "epsilon", 1e-9f));
    return divide(n, subtract(n, x, s.mean), deviation);
}

static value *lp_norm(net *n, site *op) {
    value *x = input(n, op, 0);
    const int64_t p = nnport_int_attribute(op, "p", 2);
    if (p != 1 && p != 2) REFUSE(n->scope, "expected a p of 1 or 2");
    const uint32_t axes = 1u << axis_attribute(n, op, -1, rank_of(x));
    value *norm =
        nnport_reduced(n, NN(REDUCE_SUM), p == 1 ? apply(n, NN(ABS), x) : square(n, x), axes);
    if (p == 2) norm = apply(n, NN(SQRT), norm);
    return divide(n, x,
                  choose(n, compare_with(n, NN(EQUAL), norm, 0), nnport_literal(n, x, 1), norm));
}

static value *local_response_norm(net *n, site *op) {
    value *x = input(n, op, 0);
    const uint32_t size = nnport_size_attribute(op, "size"),
                   channels = (uint32_t)nnport_dim(n, x, 1);
    value *squares = nnport_padded_along(n, square(n, x), 1, (size - 1) / 2, size / 2, NULL),
          *sum = NULL;
    for (uint32_t i = 0; i < size; i++)
        sum = plus_optional(n, sliced(n, squares, 1, i, channels), sum);
    value *base = plus(n, times(n, sum, (double)nnport_float_attribute(op, "alpha", 1e-4f) / size),
                       nnport_float_attribute(op, "bias", 1));
    return divide(
        n, x,
        EMIT(n, NN(POW), base, nnport_literal(n, x, nnport_float_attribute(op, "beta", 0.75f))));
}

const operator_row nnport_onnx_normalisation[] = {
    {"LayerNormalization", layer_norm, 3, 0, "axis epsilon stash_type", CENTRED},
    {"RMSNormalization", layer_norm, 2, 0, "axis epsilon stash_type", ROOT_MEAN_SQUARE},
    {"SimplifiedLayerNormalization", layer_norm, 2, 0, "axis epsilon stash_type", ROOT_MEAN_SQUARE},
    {"SkipLayerNormalization", skip_layer_norm, 5, WIDENS | MICROSOFT, "epsilon", CENTRED},
    {"SkipSimplifiedLayerNormalization", skip_layer_norm, 4, WIDENS | MICROSOFT, "epsilon",
     ROOT_MEAN_SQUARE},
    {"EmbedLayerNormalization", embed_and_norm, 9, MICROSOFT, "epsilon mask_index_type", CENTRED},
    {"BatchNormalization", batch_norm, 5, WIDENS, "epsilon momentum training_mode spatial is_test"},
    {"InstanceNormalization", instance_norm, 3, WIDENS, "epsilon"},
    {"GroupNormalization", group_norm, 3, WIDENS, "epsilon num_groups stash_type"},
    {"MeanVarianceNormalization", mean_variance_norm, 1, WIDENS, "axes epsilon"},
    {"LpNormalization", lp_norm, 1, WIDENS, "axis p"},
    {"LRN", local_response_norm, 1, WIDENS, "alpha beta bias size"},
    {0},
};
