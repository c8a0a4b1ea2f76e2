/* SVDF, in floats and in integers. */
#include "ops/families/svdf.h"

#include "ops/common/cell.h"
#include "ops/common/fixed_point.h"

static int shape_filters(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *time_weights = &call->in[SVDF_TIME_WEIGHTS];
    const tensor *state = &call->in[SVDF_STATE];
    const uint32_t batches = x->shape.dim[0], filters = time_weights->shape.dim[0];
    TRY(nnport_expect_range(call, SVDF_RANK, 1, INT32_MAX));
    const uint32_t rank = (uint32_t)int_of(&call->in[SVDF_RANK]);
    REQUIRE(filters % rank == 0, "rank must divide the number of filters, %u, but is %u", filters,
            rank);
    TRY(nnport_expect_shape(call, SVDF_FEATURE_WEIGHTS, SHAPE(filters, x->shape.dim[1])));
    TRY(nnport_expect_shape(call, SVDF_BIAS, SHAPE(filters / rank)));
    TRY(nnport_expect_shape(call, SVDF_STATE,
                            SHAPE(batches, (uint32_t)shape_count(&time_weights->shape))));
    call->out[SVDF_OUT_STATE].shape = state->shape;
    call->out[SVDF_OUT_VALUES].shape = SHAPE(batches, filters / rank);
    return 0;
}

static int shape_svdf(const op_call *call) {
    TRY(nnport_expect_recurrent_activation(call, &call->in[SVDF_ACTIVATION]));
    return shape_filters(call);
}

/* Each filter remembers its last few features, oldest first, and weighs them over time. */
static int compute_svdf(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *feature_weights = &call->in[SVDF_FEATURE_WEIGHTS];
    const tensor *time_weights = &call->in[SVDF_TIME_WEIGHTS];
    const tensor *bias = &call->in[SVDF_BIAS];
    const tensor *state = &call->in[SVDF_STATE];
    const tensor *next_state = &call->out[SVDF_OUT_STATE];
    const tensor *y = &call->out[SVDF_OUT_VALUES];
    const size_t batches = y->shape.dim[0];
    const size_t units = y->shape.dim[1];
    const size_t slots = time_weights->shape.dim[1];
    const size_t rank = (size_t)load_int(&call->in[SVDF_RANK], 0);
    for (size_t b = 0; b < batches; b++)
        for (size_t u = 0; u < units; u++) {
            double sum = load_or_zero(bias, u);
            for (size_t n = u * rank; n < (u + 1) * rank; n++) {
                const size_t first = (b * units * rank + n) * slots;
                for (size_t j = 0; j < slots; j++) {
                    const double s = j + 1 < slots ? load_stored(state, first + j)
                                                   : weigh_input(feature_weights, n, x, b);
                    sum += s * load_stored(time_weights, n * slots + j);
                    if (j) store_stored(next_state, first + j - 1, s);
                }
                store_stored(next_state, first + slots - 1, 0);
            }
            store_stored(y, b * units + u, squash(sum, load_int(&call->in[SVDF_ACTIVATION], 0)));
        }
    return 0;
}

static int shape_integer_svdf(const op_call *call) {
    set_quantisation(&call->out[SVDF_OUT_STATE], call->in[SVDF_STATE].scale, 0);
    return shape_filters(call);
}

static int compute_integer_svdf(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *features = &call->in[SVDF_FEATURE_WEIGHTS];
    const tensor *in_time = &call->in[SVDF_TIME_WEIGHTS];
    const tensor *bias = &call->in[SVDF_BIAS];
    const tensor *state = &call->in[SVDF_STATE];
    const tensor *new_state = &call->out[SVDF_OUT_STATE];
    const tensor *y = &call->out[SVDF_OUT_VALUES];
    const size_t filters = in_time->shape.dim[0];
    const size_t slots = in_time->shape.dim[1];
    const size_t units = y->shape.dim[1];
    const size_t rank = filters / units;
    for (size_t b = 0, at = 0; b < x->shape.dim[0]; b++)
        for (size_t u = 0; u < units; u++) {
            int64_t sum = given(bias) ? load_int(bias, u) : 0;
            for (size_t f = u * rank; f < (u + 1) * rank; f++) {
                const int64_t feature = weigh_stored(features, f, x, b, x->zero_point);
                const int64_t newest =
                    saturate16(rescale(feature, x->scale * features->scale / state->scale));
                for (size_t slot = 0; slot < slots; slot++, at++) {
                    const int64_t kept = slot + 1 < slots ? load_int(state, at + 1) : newest;
                    store_int(new_state, at, kept);
                    sum += kept * load_int(in_time, f * slots + slot);
                }
            }
            const int64_t steps = rescale((int32_t)sum, state->scale * in_time->scale / y->scale);
            store_int(y, b * units + u, saturate8(steps + y->zero_point));
        }
    return 0;
}

static void sample_svdf(sampler *s) {
    const uint32_t batches = some_size(s, 3), inputs = some_size(s, 20), units = some_size(s, 9);
    const uint32_t rank = some_size(s, 2), memory = some_size(s, 10);
    nnport_put(s, SHAPE(batches, inputs));
    nnport_put_within(s, SHAPE(units * rank, inputs), -0.5, 0.5);
    nnport_put_within(s, SHAPE(units * rank, memory), -0.5, 0.5);
    if (one_in(s->dice, 3))
        nnport_omit(s);
    else
        nnport_put(s, SHAPE(units));
    nnport_put(s, SHAPE(batches, units * rank * memory));
    nnport_put_scalar(s, rank);
}

const op_row nnport_svdf_rows[] = {
    {
        OP(SVDF),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, {"feature_weights", TYPE_T, .rank = 2},
                       {"time_weights", TYPE_T, .rank = 2}, {"bias", TYPE_T, OPTIONAL, 1},
                       {"state", TYPE_T, .rank = 2}, {"rank", SCALAR_I32}, ACTIVATION),
        .out = OPERANDS({"state", TYPE_T}, {"output", TYPE_T}),
        .shape = shape_svdf,
        .compute = compute_svdf,
        .sample = sample_svdf,
    },
    {
        OWN_OP(INTEGER_SVDF),
        .types = TYPINGS({EXTENDED, T_S8}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, {"feature_weights", SYM8, .rank = 2},
                       {"time_weights", SYM16, .rank = 2}, {"bias", I32, OPTIONAL, 1},
                       {"state", SYM16, .rank = 2}, {"rank", SCALAR_I32}),
        .out = OPERANDS({"state", SYM16}, {"output", TYPE_T}),
        .shape = shape_integer_svdf,
        .compute = compute_integer_svdf,
        .sample = sample_svdf,
    },
    {0},
};
