/* The operations of nnport.ops, which nnport/ops.h describes. */
#include <inttypes.h>
#include <math.h>
#include <nnport/ops.h>

#include "graph/ops/shape.h"

static int append_dims(const op_call *call, nnport_shape *shape, const nnport_shape *source,
                       uint32_t from, uint32_t to) {
    for (uint32_t i = from; i < to; i++) TRY(nnport_append_dim(call, shape, source->dim[i]));
    return 0;
}

static int expect_one_element(const op_call *call, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++)
        REQUIRE(shape_count(&call->in[i].shape) == 1, "%s must have one element, not shape %s",
                nnport_input_name(call, i), SHAPE_TEXT(&call->in[i].shape));
    return 0;
}

static int shape_bitcast(const op_call *call) {
    const tensor *x = &call->in[0];
    const size_t from = type_size(x->type), to = type_size(call->out[0].type);
    REQUIRE(from && to, "both types must have elements of a known size");
    REQUIRE(to <= from || (x->shape.rank && dim_from_end(&x->shape, 0) == to / from),
            "the input's last dimension must be %zu, and its shape is %s", to / from,
            SHAPE_TEXT(&x->shape));
    TRY(append_dims(call, &call->out[0].shape, &x->shape, 0, x->shape.rank - (to > from)));
    return to < from ? nnport_append_dim(call, &call->out[0].shape, (int64_t)(from / to)) : 0;
}

static int shape_cumsum(const op_call *call) {
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), call->in[0].shape.rank, &axis));
    return nnport_shape_same(call);
}

static int shape_integer_range(const op_call *call) {
    const int64_t start = index_at(&call->in[0], 0), limit = index_at(&call->in[1], 0);
    const int64_t step = index_at(&call->in[2], 0);
    const uint64_t distance = (uint64_t)MAX(start, limit) - (uint64_t)MIN(start, limit);
    const uint64_t stride = step < 0 ? -(uint64_t)step : (uint64_t)step;
    const uint64_t count = distance && stride ? (distance - 1) / stride + 1 : 0;
    REQUIRE(step && (limit == start || (limit > start) == (step > 0)) && count <= INT32_MAX,
            "steps of %" PRId64 " do not lead from %" PRId64 " to %" PRId64
            " in fewer than 2^31 elements",
            step, start, limit);
    call->out[0].shape = SHAPE((uint32_t)count);
    return 0;
}

static int shape_range(const op_call *call) {
    TRY(expect_one_element(call, 0, 3));
    if (call->in[0].type == I32 || call->in[0].type == I64) return shape_integer_range(call);
    const float start = real_of(&call->in[0]), limit = real_of(&call->in[1]),
                step = real_of(&call->in[2]);
    /* Whether there is one element more depends on rounding in float32. */
    const double count = ceilf((limit - start) / step);
    REQUIRE(step != 0 && (limit == start || (limit > start) == (step > 0)) && count >= 0 &&
                count <= INT32_MAX,
            "steps of %g do not lead from %g to %g in fewer than 2^31 elements", step, start,
            limit);
    call->out[0].shape = SHAPE((uint32_t)count);
    return 0;
}

static int shape_shape(const op_call *call) {
    call->out[0].shape = SHAPE(call->in[0].shape.rank);
    return 0;
}

/* The slices of input 0 that the indices of input 1 name. */
static int shape_of_slices(const op_call *call, nnport_shape *shape) {
    const nnport_shape *x = &call->in[0].shape, *indices = &call->in[1].shape;
    REQUIRE(
        indices->rank && dim_from_end(indices, 0) <= x->rank,
        "the last dimension of indices must be at most the input's rank, %u, and their shape is %s",
        x->rank, SHAPE_TEXT(indices));
    TRY(append_dims(call, shape, indices, 0, indices->rank - 1));
    return append_dims(call, shape, x, dim_from_end(indices, 0), x->rank);
}

static int shape_gather_nd(const op_call *call) {
    return shape_of_slices(call, &call->out[0].shape);
}

static int shape_scatter_nd(const op_call *call) {
    nnport_shape updates = {0};
    TRY(shape_of_slices(call, &updates));
    TRY(nnport_expect_shape(call, 2, updates));
    TRY(nnport_expect_range(call, 3, NNPORT_COMBINE_REPLACE, NNPORT_COMBINE_MIN));
    return nnport_shape_same(call);
}

static int shape_batch_gather(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape, *indices = &call->in[2].shape;
    nnport_shape *y = &call->out[0].shape;
    uint32_t axis;
    TRY(nnport_resolve_axis(call, int_of(&call->in[1]), x->rank, &axis));
    TRY(nnport_expect_range(call, 3, 0, (int32_t)MIN(axis, indices->rank)));
    const uint32_t shared = (uint32_t)int_of(&call->in[3]);
    REQUIRE(!memcmp(x->dim, indices->dim, shared * sizeof *x->dim),
            "the first %u dimensions of %s and %s must be equal", shared, SHAPE_TEXT(x),
            SHAPE_TEXT(indices));
    TRY(append_dims(call, y, x, 0, axis));
    TRY(append_dims(call, y, indices, shared, indices->rank));
    return append_dims(call, y, x, axis + 1, x->rank);
}

static int shape_update_slice(const op_call *call) {
    const nnport_shape *x = &call->in[0].shape, *update = &call->in[1].shape;
    TRY(nnport_expect_shape(call, 2, SHAPE(x->rank)));
    bool fits = update->rank == x->rank;
    for (uint32_t i = 0; fits && i < x->rank; i++) fits = update->dim[i] <= x->dim[i];
    REQUIRE(fits, "an update of shape %s does not fit in %s", SHAPE_TEXT(update), SHAPE_TEXT(x));
    return nnport_shape_same(call);
}

static int shape_nonzero(const op_call *call) {
    TRY(nnport_append_dim(call, &call->out[0].shape, (int64_t)shape_count(&call->in[0].shape)));
    return nnport_append_dim(call, &call->out[0].shape, call->in[0].shape.rank);
}

static int shape_unique(const op_call *call) {
    call->out[1].shape = call->in[0].shape;
    return nnport_shape_same(call);
}

static int shape_suppression(const op_call *call) {
    TRY(nnport_expect_shape(call, 0, SHAPE(call->in[1].shape.dim[0], 4)));
    TRY(expect_one_element(call, 2, 6));
    TRY(nnport_append_dim(call, &call->out[0].shape, int_of(&call->in[2])));
    call->out[1].shape = call->out[0].shape;
    call->out[2].shape = SHAPE(1);
    return 0;
}

static bool is_power_of_two(uint32_t n) { return n && !(n & (n - 1)); }

static int shape_fourier(const op_call *call) {
    nnport_shape shape = call->in[0].shape;
    REQUIRE(shape.rank >= 2 && is_power_of_two(dim_from_end(&shape, 0)) &&
                is_power_of_two(dim_from_end(&shape, 1)),
            "the input's last two dimensions must be powers of two, and its shape is %s",
            SHAPE_TEXT(&shape));
    shape.dim[shape.rank - 1] = dim_from_end(&shape, 0) / 2 + 1;
    call->out[0].shape = call->out[1].shape = shape;
    return 0;
}

static int shape_random(const op_call *call) {
    TRY(nnport_expect_shape(call, 1, SHAPE(4)));
    TRY(expect_one_element(call, 2, 3));
    return nnport_shape_listed(call);
}

static int shape_scalar(const op_call *call) { return expect_one_element(call, 0, 1); }

static int shape_unpack(const op_call *call) {
    enum { PACKED, SHAPE_OF, BITS };
    const int32_t bits = int_of(&call->in[BITS]);
    REQUIRE(bits == 2 || bits == 4, "bits must be 2 or 4, not %d", bits);
    nnport_shape *shape = &call->out[0].shape;
    for (size_t i = 0; i < shape_count(&call->in[SHAPE_OF].shape); i++)
        TRY(nnport_append_dim(call, shape, index_at(&call->in[SHAPE_OF], i)));
    REQUIRE(shape_count(shape) <= (uint64_t)call->in[PACKED].shape.dim[0] * (uint32_t)(8 / bits),
            "%u bytes do not hold %s numbers of %d bits", call->in[PACKED].shape.dim[0],
            SHAPE_TEXT(shape), bits);
    return 0;
}

static int shape_blocks(const op_call *call) {
    enum { STORED, SCALES, ZERO_POINTS };
    const nnport_shape *x = &call->in[STORED].shape, *blocks = &call->in[SCALES].shape;
    REQUIRE(shape_count(blocks) && x->dim[0] % blocks->dim[0] == 0 &&
                x->dim[1] % blocks->dim[1] == 0,
            "%s does not divide into %s blocks", SHAPE_TEXT(x), SHAPE_TEXT(blocks));
    TRY(nnport_expect_shape(call, ZERO_POINTS, *blocks));
    return nnport_shape_same(call);
}

static const op_operand integers[] = {{"output", I32}, {0}};

/* The types are those of T and U. */
#define EXTENSION(NAME, ...) \
    .code = NNPORT_OP_##NAME, .name = #NAME, TYPINGS({EXTENDED, __VA_ARGS__})
#define UNARY(NAME) \
    EXTENSION(NAME, T_FLOAT), nnport_one_input, nnport_one_output, nnport_shape_same, TAKES_EMPTY
#define BINARY(NAME, types)                                                               \
    EXTENSION(NAME, types), nnport_two_inputs, nnport_one_output, nnport_shape_broadcast, \
        TAKES_EMPTY

const op_row nnport_extension_rows[] = {
    {EXTENSION(GELU, T_FLOAT), OPERANDS({"input", TYPE_T}, {"approximate", SCALAR_BOOL}),
     nnport_one_output, nnport_shape_same, TAKES_EMPTY},
    {UNARY(COS)},
    {UNARY(ROUND)},
    {BINARY(ATAN2, T_FLOAT)},
    {BINARY(FLOOR_MOD, T_FLOAT | T_INDEX)},
    {BINARY(BITWISE_XOR, T_INDEX)},
    {BINARY(RIGHT_SHIFT, T_INDEX)},
    {EXTENSION(BITCAST, T_MOVABLE & ~T_B8, T_MOVABLE & ~T_B8), nnport_one_input,
     OPERANDS({"output", TYPE_U}), shape_bitcast, TAKES_EMPTY},
    {EXTENSION(CUMSUM, T_FLOAT | T_INDEX),
     OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"exclusive", SCALAR_BOOL},
              {"reverse", SCALAR_BOOL}),
     nnport_one_output, shape_cumsum, TAKES_EMPTY},
    {EXTENSION(RANGE, T_FLOAT | T_INDEX),
     OPERANDS({"start", TYPE_T, PARAMETER}, {"limit", TYPE_T, PARAMETER},
              {"step", TYPE_T, PARAMETER}),
     nnport_one_output, shape_range},
    {EXTENSION(SHAPE, T_MOVABLE), OPERANDS({"input", TYPE_T, SHAPE_ONLY}), integers, shape_shape,
     TAKES_EMPTY},
    {EXTENSION(GATHER_ND, T_MOVABLE, T_INDEX), OPERANDS({"input", TYPE_T}, {"indices", TYPE_U}),
     nnport_one_output, shape_gather_nd, TAKES_EMPTY | SAME_QUANTISATION},
    {EXTENSION(BATCH_GATHER, T_MOVABLE, T_INDEX),
     OPERANDS({"input", TYPE_T}, {"axis", SCALAR_I32}, {"indices", TYPE_U},
              {"batch_rank", SCALAR_I32}),
     nnport_one_output, shape_batch_gather, TAKES_EMPTY | SAME_QUANTISATION},
    {EXTENSION(SCATTER_ND, T_MOVABLE, T_INDEX),
     OPERANDS({"input", TYPE_T}, {"indices", TYPE_U}, {"updates", TYPE_T},
              {"combiner", SCALAR_I32}),
     nnport_one_output, shape_scatter_nd, TAKES_EMPTY | SAME_QUANTISATION},
    {EXTENSION(UPDATE_SLICE, T_MOVABLE, T_INDEX),
     OPERANDS({"input", TYPE_T}, {"update", TYPE_T}, {"start", TYPE_U}), nnport_one_output,
     shape_update_slice, TAKES_EMPTY | SAME_QUANTISATION},
    {EXTENSION(NONZERO, T_MOVABLE), nnport_one_input, integers, shape_nonzero,
     TAKES_EMPTY | DATA_SHAPES},
    {EXTENSION(UNIQUE, T_MOVABLE), OPERANDS({"input", TYPE_T, .rank = 1}),
     OPERANDS({"values", TYPE_T}, {"positions", I32}), shape_unique,
     TAKES_EMPTY | DATA_SHAPES | SAME_QUANTISATION},
    {EXTENSION(NON_MAX_SUPPRESSION, T_F32),
     OPERANDS({"boxes", TYPE_T}, {"scores", TYPE_T, .rank = 1}, {"limit", I32, PARAMETER},
              {"iou_max", TYPE_T}, {"min_score", TYPE_T}, {"sigma", TYPE_T}),
     OPERANDS({"indices", I32}, {"scores", TYPE_T}, {"count", I32}), shape_suppression,
     TAKES_EMPTY},
    {EXTENSION(RFFT2D, T_F32), nnport_one_input, OPERANDS({"real", TYPE_T}, {"imaginary", TYPE_T}),
     shape_fourier},
    {EXTENSION(RANDOM_UNIFORM, T_INDEX),
     OPERANDS({"shape", I32, PARAMETER, 1}, {"key", I32}, {"block", TYPE_T}),
     OPERANDS({"output", F32}), shape_random},
    {EXTENSION(TO_SCALAR, T_I32), nnport_one_input, OPERANDS({"output", SCALAR_I32}), shape_scalar},
    {EXTENSION(CHECK, T_MOVABLE),
     OPERANDS({"input", TYPE_T}, {"holds", B8}, {"reason", U8, .rank = 1}), nnport_one_output,
     nnport_shape_same, TAKES_EMPTY | SAME_QUANTISATION},
    {EXTENSION(UNPACK, T_U8, T_Q8 | T_SYM8 | T_PC8),
     OPERANDS({"packed", TYPE_T, .rank = 1}, {"shape", I32, PARAMETER, 1}, {"bits", SCALAR_I32}),
     OPERANDS({"output", TYPE_U}), shape_unpack},
    {EXTENSION(DEQUANTIZE_BLOCKS, T_Q8),
     OPERANDS({"input", TYPE_T, .rank = 2}, {"scales", F32, .rank = 2},
              {"zero_points", F32, OPTIONAL}),
     OPERANDS({"output", F32}), shape_blocks},
    {0},
};
