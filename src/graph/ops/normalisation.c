/* Softmax and the normalisations. */
#include "graph/ops/shape.h"

/* The axis is the last input. */
static int shape_along_axis(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[call->in_count - 1]), call->in[0].shape.rank,
                            &axis));
    return nnport_shape_same(call);
}

/* Unlike other fixed quantisations, this one binds temporaries too. */
static int shape_softmax(const op_call *call) {
    const tensor *y = &call->out[0];
    tensor fixed = *y;
    set_unit_quantisation(&fixed);
    REQUIRE(y->scale == fixed.scale && y->zero_point == fixed.zero_point,
            "the output must have scale 1/256 and zero point %d, not %g and %d", fixed.zero_point,
            y->scale, y->zero_point);
    TRY(nnport_expect_positive(call, 1));
    return shape_along_axis(call);
}

static int shape_l2(const op_call *call) {
    TRY(shape_along_axis(call));
    return nnport_shape_signed_unit(call);
}

static int shape_local_response(const op_call *call) {
    TRY(nnport_expect_range(call, 1, 0, INT32_MAX));
    return shape_along_axis(call);
}

static int level_by_rank(const op_call *call) {
    const uint32_t rank = call->in[0].shape.rank;
    return rank == 4 || (rank == 2 && call->code == ANEURALNETWORKS_SOFTMAX) ? 1 : 3;
}

// clang-format off
#define OPTIONAL_AXIS {"axis", SCALAR_I32, MAY_END, .fallback = -1, .level = 3}
// clang-format on

const op_row nnport_normalisation_rows[] = {
    {
        OP(SOFTMAX),
        .types = TYPINGS({1, T_FLOAT | T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"beta", TYPE_REAL}, OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_softmax,
        .flags = TAKES_EMPTY,
        .level = level_by_rank,
    },
    {
        OP(LOG_SOFTMAX),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T}, {"beta", TYPE_REAL}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_along_axis,
    },
    {
        OP(L2_NORMALIZATION),
        .types = TYPINGS({1, T_FLOAT}, {3, T_Q8}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_l2,
        .level = level_by_rank,
    },
    {
        OP(LOCAL_RESPONSE_NORMALIZATION),
        .types = TYPINGS({1, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}, {"radius", SCALAR_I32}, {"bias", TYPE_REAL},
                       {"alpha", TYPE_REAL}, {"beta", TYPE_REAL}, OPTIONAL_AXIS),
        .out = nnport_one_output,
        .shape = shape_local_response,
        .level = level_by_rank,
    },
    {
        OP(INSTANCE_NORMALIZATION),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, .rank = 4}, {"gamma", TYPE_REAL}, {"beta", TYPE_REAL},
                       {"epsilon", TYPE_REAL}, {"nchw", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = nnport_shape_same,
    },
    {0},
};
