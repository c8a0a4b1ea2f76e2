/* Softmax and NNAPI's normalisations. Each treats one lane of the input at a time. */
#include "ops/families/normalisation.h"

#include "ops/common/family.h"

/* The axis is the last input. */
static int shape_along_axis(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[call->in_count - 1]), call->in[INPUT].shape.rank,
                            &axis));
    return nnport_shape_same(call);
}

static int level_by_rank(const op_call *call) {
    const uint32_t rank = call->in[INPUT].shape.rank;
    return rank == 4 || (rank == 2 && call->code == ANEURALNETWORKS_SOFTMAX) ? 1 : 3;
}

typedef struct {
    const op_call *call;
    size_t first, step, length;
} lane;

static double lane_load(const lane *l, size_t j) {
    return load_real(&l->call->in[INPUT], l->first + j * l->step);
}

static void lane_store(const lane *l, size_t j, double y) {
    store_real(&l->call->out[OUTPUT], l->first + j * l->step, y);
}

static double parameter(const lane *l, uint32_t input) { return load_real(&l->call->in[input], 0); }

static int each_lane(const op_call *call, lanes all, void (*normalise)(const lane *)) {
    for (size_t i = 0; i < all.outer * all.inner; i++)
        normalise(&(lane){call, lane_start(&all, i), all.inner, all.length});
    return 0;
}

/* The axis is the last input. */
static lanes along_axis(const op_call *call) {
    return lanes_of(&call->in[INPUT],
                    load_axis(&call->in[call->in_count - 1], 0, &call->in[INPUT]));
}

static double sum_of_squares(const lane *l, size_t begin, size_t end, double centre) {
    double sum = 0;
    for (size_t j = begin; j < end; j++) {
        const double distance = lane_load(l, j) - centre;
        sum += distance * distance;
    }
    return sum;
}

/* ---- SOFTMAX and LOG_SOFTMAX. ---- */

/* Unlike other fixed quantisations, this one binds temporaries too. */
static int shape_softmax(const op_call *call) {
    const tensor *y = &call->out[OUTPUT];
    tensor fixed = *y;
    set_unit_quantisation(&fixed);
    REQUIRE(y->scale == fixed.scale && y->zero_point == fixed.zero_point,
            "the output must have scale 1/256 and zero point %d, not %g and %d", fixed.zero_point,
            y->scale, y->zero_point);
    TRY(nnport_expect_positive(call, SOFTMAX_BETA));
    return shape_along_axis(call);
}

static void softmax_lane(const lane *l) {
    const double beta = parameter(l, SOFTMAX_BETA);
    double largest = -INFINITY, sum = 0;
    for (size_t j = 0; j < l->length; j++) largest = fmax(largest, lane_load(l, j));
    for (size_t j = 0; j < l->length; j++) sum += exp((lane_load(l, j) - largest) * beta);
    for (size_t j = 0; j < l->length; j++) {
        const double exponent = (lane_load(l, j) - largest) * beta;
        lane_store(l, j,
                   l->call->code == ANEURALNETWORKS_SOFTMAX ? exp(exponent) / sum
                                                            : exponent - log(sum));
    }
}

static int compute_softmax(const op_call *call) {
    return each_lane(call, along_axis(call), softmax_lane);
}

static void sample_softmax(sampler *s) {
    set_unit_quantisation(s->out);
    nnport_put_within(s, nnport_some_shape(s, 1, MOST_SAMPLED), -4, 4);
    if (one_in(s->dice, 2)) nnport_put_scalar(s, 1);
}

/* ---- Normalisations. ---- */

static int shape_l2(const op_call *call) {
    TRY(shape_along_axis(call));
    return nnport_shape_signed_unit(call);
}

/* A quantised lane that is not all zeros has a norm of at least one step, so its scale
 * plays no part. */
static void l2_lane(const lane *l) {
    const tensor *x = &l->call->in[INPUT];
    const double least = holds_quantised(x) ? x->scale : 1e-6;
    const double norm = sqrt(sum_of_squares(l, 0, l->length, 0));
    for (size_t j = 0; j < l->length; j++) lane_store(l, j, lane_load(l, j) / MAX(least, norm));
}

static int compute_l2(const op_call *call) { return each_lane(call, along_axis(call), l2_lane); }

static int shape_local_response(const op_call *call) {
    TRY(nnport_expect_range(call, RESPONSE_RADIUS, 0, INT32_MAX));
    return shape_along_axis(call);
}

static void local_response_lane(const lane *l) {
    const size_t radius = load_int(&l->call->in[RESPONSE_RADIUS], 0);
    const double bias = parameter(l, RESPONSE_BIAS);
    const double alpha = parameter(l, RESPONSE_ALPHA);
    const double beta = parameter(l, RESPONSE_BETA);
    for (size_t j = 0; j < l->length; j++) {
        const double squares =
            sum_of_squares(l, j - MIN(j, radius), j + MIN(l->length - j, radius + 1), 0);
        lane_store(l, j, lane_load(l, j) * pow(bias + alpha * squares, -beta));
    }
}

static int compute_local_response(const op_call *call) {
    return each_lane(call, along_axis(call), local_response_lane);
}

static void instance_lane(const lane *l) {
    const double gamma = parameter(l, INSTANCE_GAMMA);
    const double beta = parameter(l, INSTANCE_BETA);
    const double epsilon = parameter(l, INSTANCE_EPSILON);
    double sum = 0;
    for (size_t j = 0; j < l->length; j++) sum += lane_load(l, j);
    const double mean = sum / (double)l->length;
    const double variance = sum_of_squares(l, 0, l->length, mean) / (double)l->length;
    for (size_t j = 0; j < l->length; j++)
        lane_store(l, j, (lane_load(l, j) - mean) * gamma / sqrt(variance + epsilon) + beta);
}

/* Height and width are adjacent in both layouts, so together they make one lane. */
static int compute_instance(const op_call *call) {
    const image x = image_of(&call->in[INPUT], load_int(&call->in[INSTANCE_NCHW], 0));
    const lanes planes = {x.batches * x.channels / x.column_step, x.height * x.width,
                          x.column_step};
    return each_lane(call, planes, instance_lane);
}

// clang-format off
#define OPTIONAL_AXIS {"axis", SCALAR_I32, AXIS | MAY_END, .fallback = -1, .level = 3}
#define FACTOR(name) {name, TYPE_REAL, .sample = {0.25f, 1}}
// clang-format on

const op_row nnport_normalisation_rows[] = {
    {
        OP(SOFTMAX),
        .types = TYPINGS({1, T_FLOAT | T_Q8}, {EXTENDED, T_F64}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"beta", TYPE_REAL}, OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_softmax,
        .compute = compute_softmax,
        .sample = sample_softmax,
        .flags = TAKES_EMPTY,
        .level = level_by_rank,
    },
    {
        OP(LOG_SOFTMAX),
        .types = TYPINGS({3, T_FLOAT}, {EXTENDED, T_F64}),
        .in = OPERANDS({"input", TYPE_T}, {"beta", TYPE_REAL}, {"axis", SCALAR_I32, AXIS}),
        .out = nnport_one_output,
        .shape = shape_along_axis,
        .compute = compute_softmax,
        .sample = sample_softmax,
    },
    {
        OP(L2_NORMALIZATION),
        .types = TYPINGS({1, T_FLOAT}, {3, T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_l2,
        .compute = compute_l2,
        .level = level_by_rank,
    },
    {
        OP(LOCAL_RESPONSE_NORMALIZATION),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"radius", SCALAR_I32, .sample = {0, 4}},
                       FACTOR("bias"), FACTOR("alpha"), FACTOR("beta"), OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_local_response,
        .compute = compute_local_response,
        .level = level_by_rank,
    },
    {
        OP(INSTANCE_NORMALIZATION),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 4}, FACTOR("gamma"), FACTOR("beta"),
                       FACTOR("epsilon"), {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = nnport_shape_same,
        .compute = compute_instance,
    },
    {0},
};
