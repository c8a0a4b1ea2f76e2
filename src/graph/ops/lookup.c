/* Table lookups, hashing and sampling. */
#include "graph/ops/shape.h"

/* One row of `values` for each element of input 0. */
static void set_rows(const op_call *call, const tensor *values) {
    tensor *y = &call->out[0];
    y->shape = values->shape;
    y->shape.dim[0] = call->in[0].shape.dim[0];
    set_quantisation(y, values->scale, values->zero_point);
}

static int expect_rows(const op_call *call, uint32_t input, uint32_t least_rank) {
    const uint32_t rank = call->in[input].shape.rank;
    REQUIRE(rank >= least_rank, "%s must have rank %u or more, not %u",
            nnport_input_name(call, input), least_rank, rank);
    return 0;
}

static int shape_embedding(const op_call *call) {
    TRY(expect_rows(call, 1, 2));
    set_rows(call, &call->in[1]);
    return 0;
}

static int shape_hashtable(const op_call *call) {
    TRY(expect_rows(call, 2, 1));
    TRY(nnport_expect_shape(call, 1, SHAPE(call->in[2].shape.dim[0])));
    set_rows(call, &call->in[2]);
    call->out[1].shape = call->in[0].shape;
    set_quantisation(&call->out[1], 1, 0);
    return 0;
}

static int shape_projection(const op_call *call) {
    const uint32_t hashes = call->in[0].shape.dim[0], bits = call->in[0].shape.dim[1];
    REQUIRE(bits <= 32, "seeds must have at most 32 columns, not %u", bits);
    TRY(expect_rows(call, 1, 1));
    TRY(nnport_expect_range(call, 3, 1, 3));
    const int32_t mode = int_of(&call->in[3]);
    const bool dense = mode == 2;
    REQUIRE(call->in[2].omitted != dense, "weights must be %s in mode %d",
            dense ? "given" : "omitted", mode);
    TRY(nnport_expect_shape(call, 2, SHAPE(call->in[1].shape.dim[0])));
    call->out[0].shape = SHAPE(dense ? hashes * bits : hashes);
    call->out[0].scale = 0;
    return 0;
}

static int shape_multinomial(const op_call *call) {
    TRY(nnport_expect_range(call, 1, 1, INT32_MAX));
    TRY(nnport_expect_shape(call, 2, SHAPE(2)));
    call->out[0].shape = SHAPE(call->in[0].shape.dim[0], (uint32_t)int_of(&call->in[1]));
    return 0;
}

const op_row nnport_lookup_rows[] = {
    {
        OP(EMBEDDING_LOOKUP),
        .types = TYPINGS({1, T_F32}, {3, T_I32 | T_Q8}, {4, T_F16}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"indices", I32, .rank = 1}, {"values", TYPE_T}),
        .out = nnport_one_output,
        .shape = shape_embedding,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(HASHTABLE_LOOKUP),
        .types = TYPINGS({1, T_F32 | T_I32 | T_U8}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"lookups", I32, .rank = 1}, {"keys", I32, .rank = 1}, {"values", TYPE_T}),
        .out = OPERANDS({"output", TYPE_T}, {"hits", U8}),
        .shape = shape_hashtable,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(LSH_PROJECTION),
        .types = TYPINGS({1, T_FLOAT, T_FLOAT | T_I32 | T_U8}),
        .in = OPERANDS({"seeds", TYPE_T, .rank = 2}, {"data", TYPE_U},
                       {"weights", TYPE_T, OPTIONAL, 1}, {"mode", SCALAR_I32}),
        .out = OPERANDS({"output", I32}),
        .shape = shape_projection,
    },
    {
        OP(RANDOM_MULTINOMIAL),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"logits", TYPE_T, .rank = 2}, {"sample_count", SCALAR_I32},
                       {"seeds", I32, .rank = 1}),
        .out = OPERANDS({"output", I32}),
        .shape = shape_multinomial,
        .flags = MISSING_IS_BAD_DATA,
    },
    {0},
};
