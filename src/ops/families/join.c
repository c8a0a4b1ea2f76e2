/* Operations that join tensors or split one. */
#include "ops/families/join.h"

#include "ops/common/family.h"

/* ---- CONCATENATION and PACK. ---- */

static int shape_concatenation(const op_call *call) {
    const uint32_t count = call->in_count - 1;
    nnport_shape each = call->in[INPUT].shape;
    TRY(nnport_expect_range(call, count, 0, (int32_t)each.rank - 1));
    const uint32_t axis = (uint32_t)int_of(&call->in[count]);
    each.dim[axis] = NNPORT_UNKNOWN;
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(nnport_shapes_agree(&call->in[i].shape, &each),
                "input %u must have shape %s like input 0, not %s", i, SHAPE_TEXT(&each),
                SHAPE_TEXT(&call->in[i].shape));
        total += call->in[i].shape.dim[axis];
    }
    for (uint32_t i = 0; i < each.rank; i++)
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, i == axis ? total : each.dim[i]));
    return 0;
}

static int level_of_concatenation(const op_call *call) {
    const tensor *y = &call->out[OUTPUT];
    for (uint32_t i = 0; i + 1 < call->in_count; i++)
        if (call->in[i].scale != y->scale || call->in[i].zero_point != y->zero_point) return 3;
    return 1;
}

/* Seen as matrices with one row for each position before the axis, the parts stand side by side. */
static int join(const tensor *y, uint32_t axis, const tensor *parts, uint32_t part_count) {
    const lanes l = lanes_of(y, axis);
    size_t column = 0;
    for (const tensor *x = parts; x < parts + part_count; x++) {
        const size_t width = shape_count(&x->shape) / l.outer;
        for (size_t i = 0; i < l.outer; i++)
            copy_values(y, i * l.length * l.inner + column, x, i * width, width);
        column += width;
    }
    return 0;
}

static int compute_concatenation(const op_call *call) {
    const uint32_t count = call->in_count - 1;
    return join(call->out, load_axis(&call->in[count], 0, call->out), call->in, count);
}

static int check_pack(const op_call *call) {
    const uint32_t packed = call->out[OUTPUT].shape.rank;
    REQUIRE(packed, "the output must have rank 1 or more, not 0");
    uint32_t rank = packed == NNPORT_UNKNOWN ? packed : packed - 1;
    for (uint32_t i = PACK_FIRST_PART; i < call->in_count; i++) {
        const nnport_shape *x = &call->in[i].shape;
        TRY(nnport_expect_output_quantisation(call, i));
        if (rank == NNPORT_UNKNOWN) rank = x->rank;
        REQUIRE(x->rank == rank || x->rank == NNPORT_UNKNOWN,
                "input %u must have rank %u, not shape %s", i, rank, SHAPE_TEXT(x));
    }
    return 0;
}

static int shape_pack(const op_call *call) {
    const nnport_shape *each = &call->in[PACK_FIRST_PART].shape;
    TRY(nnport_expect_range(call, PACK_AXIS, 0, (int32_t)each->rank));
    for (uint32_t i = PACK_FIRST_PART + 1; i < call->in_count; i++)
        REQUIRE(shape_equal(&call->in[i].shape, each),
                "input %u must have shape %s like input 1, not %s", i, SHAPE_TEXT(each),
                SHAPE_TEXT(&call->in[i].shape));
    return nnport_insert_dims(call, each, (uint32_t)int_of(&call->in[PACK_AXIS]),
                              &SHAPE(call->in_count - PACK_FIRST_PART));
}

static int compute_pack(const op_call *call) {
    const uint32_t axis = load_axis(&call->in[PACK_AXIS], 0, call->out);
    return join(call->out, axis, &call->in[PACK_FIRST_PART], call->in_count - PACK_FIRST_PART);
}

static void sample_join(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED / 4);
    const bool pack = s->row->code == ANEURALNETWORKS_PACK, alike = pack || !one_in(s->dice, 3);
    const int32_t parts = between(s->dice, 1, 4);
    const int32_t axis = between(s->dice, 0, (int32_t)shape.rank - !pack);
    s->planned = (uint32_t)parts + 1;
    if (pack) nnport_put_scalar(s, axis);
    const tensor *first = put_moved(s, shape);
    for (int32_t i = 1; i < parts; i++) {
        if (!pack) shape.dim[axis] = some_size(s, 20);
        tensor *part = nnport_put(s, shape);
        if (alike) quantise_like(part, first);
    }
    if (!pack) nnport_put_scalar(s, axis);
}

/* ---- SPLIT. ---- */

static int shape_split(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[SPLIT_AXIS]), x->shape.rank, &axis));
    if ((int64_t)int_of(&call->in[SPLIT_COUNT]) != call->out_count)
        return nnport_fail(call->st, ANEURALNETWORKS_BAD_DATA,
                           "count must be the number of outputs, %u, not %d", call->out_count,
                           int_of(&call->in[SPLIT_COUNT]));
    TRY(nnport_expect_divisor(call, SPLIT_COUNT, x->shape.dim[axis]));
    for (uint32_t i = 0; i < call->out_count; i++) {
        call->out[i].shape = x->shape;
        call->out[i].shape.dim[axis] /= call->out_count;
        set_quantisation(&call->out[i], x->scale, x->zero_point);
    }
    return 0;
}

static int compute_split(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const lanes l = lanes_of(x, load_axis(&call->in[SPLIT_AXIS], 0, x));
    const size_t parts = call->out_count, width = l.length / parts * l.inner;
    for (size_t j = 0; j < parts; j++)
        for (size_t i = 0; i < l.outer; i++)
            copy_elements(&call->out[j], i * width, x, (i * parts + j) * width, width);
    return 0;
}

static void sample_split(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED / 4);
    const int32_t axis = between(s->dice, 0, (int32_t)shape.rank - 1);
    s->out_count = (uint32_t)between(s->dice, 1, 4);
    shape.dim[axis] *= s->out_count;
    put_moved(s, shape);
    nnport_put_scalar(s, axis);
    nnport_put_scalar(s, s->out_count);
}

const op_row nnport_join_rows[] = {
    {
        OP(CONCATENATION),
        .types = MOVING({1, T_FLOAT | T_Q8}),
        .in = OPERANDS({"part", TYPE_T, REPEATS | MAX_RANK_4}, {"axis", SCALAR_I32}),
        .out = nnport_one_output,
        .shape = shape_concatenation,
        .compute = compute_concatenation,
        .sample = sample_join,
        .flags = TAKES_EMPTY,
        .level = level_of_concatenation,
    },
    {
        OP(PACK),
        .types = MOVING({6, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"axis", SCALAR_I32}, {"part", TYPE_T, REPEATS}),
        .out = nnport_one_output,
        .shape = shape_pack,
        .compute = compute_pack,
        .sample = sample_join,
        .check = check_pack,
    },
    {
        OP(SPLIT),
        .types = MOVING({3, T_FLOAT | T_I32 | T_Q8}),
        .in = OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"count", SCALAR_I32}),
        .out = OPERANDS({"part", TYPE_T, REPEATS}),
        .shape = shape_split,
        .compute = compute_split,
        .sample = sample_split,
        .flags = MISSING_IS_BAD_DATA,
    },
    {0},
};
