/* Operations that trade blocks of pixels for channels or batches. */
#include <inttypes.h>

#include "graph/ops/shape.h"

static bool is_nchw(const op_call *call) { return bool_of(&call->in[call->in_count - 1]); }

static int shape_space_to_depth(const op_call *call) {
    const image_size x = image_size_of(&call->in[0], is_nchw(call));
    TRY(nnport_expect_divisor(call, 1, x.height));
    TRY(nnport_expect_divisor(call, 1, x.width));
    const int64_t k = int_of(&call->in[1]);
    return nnport_set_image_shape(
        call, &call->out[0], is_nchw(call), x.batches, x.height / k, x.width / k,
        (int64_t)MIN(saturating_mul(x.channels, (uint64_t)(k * k)), INT64_MAX));
}

static int shape_depth_to_space(const op_call *call) {
    const image_size x = image_size_of(&call->in[0], is_nchw(call));
    TRY(nnport_expect_range(call, 1, 1, INT32_MAX));
    const int64_t k = int_of(&call->in[1]);
    REQUIRE(x.channels % (k * k) == 0,
            "the square of block_size must divide the %u channels, and is %" PRId64, x.channels,
            k * k);
    return nnport_set_image_shape(call, &call->out[0], is_nchw(call), x.batches, x.height * k,
                                  x.width * k, x.channels / (k * k));
}

static int expect_block(const op_call *call) {
    TRY(nnport_expect_shape(call, 1, SHAPE(2)));
    return nnport_expect_range(call, 1, 1, INT32_MAX);
}

static int shape_space_to_batch(const op_call *call) {
    const image_size x = image_size_of(&call->in[0], is_nchw(call));
    TRY(expect_block(call));
    TRY(nnport_expect_shape(call, 2, SHAPE(2, 2)));
    TRY(nnport_expect_range(call, 2, 0, INT32_MAX));
    int64_t size[2] = {x.height, x.width};
    uint64_t batches = x.batches;
    for (size_t i = 0; i < 2; i++) {
        const int64_t block = index_at(&call->in[1], i);
        size[i] += index_at(&call->in[2], 2 * i) + index_at(&call->in[2], 2 * i + 1);
        REQUIRE(size[i] % block == 0,
                "block[%zu] must divide the padded size, %" PRId64 ", and is %" PRId64, i, size[i],
                block);
        size[i] /= block;
        batches = saturating_mul(batches, (uint64_t)block);
    }
    return nnport_set_image_shape(call, &call->out[0], is_nchw(call),
                                  (int64_t)MIN(batches, INT64_MAX), size[0], size[1], x.channels);
}

static int shape_batch_to_space(const op_call *call) {
    const image_size x = image_size_of(&call->in[0], is_nchw(call));
    TRY(expect_block(call));
    const int64_t rows = index_at(&call->in[1], 0), columns = index_at(&call->in[1], 1);
    REQUIRE(x.batches % (rows * columns) == 0,
            "the block's area must divide the %u batches, and is %" PRId64, x.batches,
            rows * columns);
    return nnport_set_image_shape(call, &call->out[0], is_nchw(call), x.batches / (rows * columns),
                                  x.height * rows, x.width * columns, x.channels);
}

#define BLOCKS(NAME, level, shape, ...)                                                          \
    OP(NAME), MOVING({level, T_FLOAT | T_Q8}),                                                   \
        OPERANDS({"input", TYPE_T, .rank = 4}, __VA_ARGS__, OPTIONAL_LAYOUT), nnport_one_output, \
        shape, SAME_QUANTISATION | MISSING_IS_BAD_DATA

const op_row nnport_block_rows[] = {
    {BLOCKS(SPACE_TO_DEPTH, 1, shape_space_to_depth, {"block_size", SCALAR_I32})},
    {BLOCKS(DEPTH_TO_SPACE, 1, shape_depth_to_space, {"block_size", SCALAR_I32})},
    {BLOCKS(SPACE_TO_BATCH_ND, 2, shape_space_to_batch, {"block", I32, PARAMETER},
            {"paddings", I32, PARAMETER}),
     .level = level_of_padding},
    {BLOCKS(BATCH_TO_SPACE_ND, 2, shape_batch_to_space, {"block", I32, PARAMETER})},
    {0},
};
