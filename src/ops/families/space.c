/* Operations that trade blocks of pixels for channels or batches. "Space" is the tensor with the
 * larger height and width. */
#include "ops/families/space.h"

#include "ops/common/window.h"

static bool is_nchw(const op_call *call) { return bool_of(&call->in[call->in_count - 1]); }

/* ---- Space and depth. ---- */

static int shape_space_to_depth(const op_call *call) {
    const image_size x = image_size_of(&call->in[INPUT], is_nchw(call));
    TRY(nnport_expect_divisor(call, SPACE_BLOCK, x.height));
    TRY(nnport_expect_divisor(call, SPACE_BLOCK, x.width));
    const int64_t k = int_of(&call->in[SPACE_BLOCK]);
    return nnport_set_image_shape(
        call, &call->out[OUTPUT], is_nchw(call), x.batches, x.height / k, x.width / k,
        (int64_t)MIN(saturating_mul(x.channels, (uint64_t)(k * k)), INT64_MAX));
}

static int shape_depth_to_space(const op_call *call) {
    const image_size x = image_size_of(&call->in[INPUT], is_nchw(call));
    TRY(nnport_expect_range(call, SPACE_BLOCK, 1, INT32_MAX));
    const int64_t k = int_of(&call->in[SPACE_BLOCK]);
    REQUIRE(x.channels % (k * k) == 0,
            "the square of block_size must divide the %u channels, and is %" PRId64, x.channels,
            k * k);
    return nnport_set_image_shape(call, &call->out[OUTPUT], is_nchw(call), x.batches, x.height * k,
                                  x.width * k, x.channels / (k * k));
}

static int compute_depth(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const size_t k = load_int(&call->in[SPACE_BLOCK], 0);
    const bool nchw = is_nchw(call);
    const bool from_space = call->code == ANEURALNETWORKS_SPACE_TO_DEPTH;
    const image space = image_of(from_space ? x : y, nchw);
    const image depth = image_of(from_space ? y : x, nchw);
    EACH_PIXEL (p, space) {
        const size_t channel = (p.row % k * k + p.column % k) * space.channels + p.channel;
        const size_t in_space = pixel_at(&space, p);
        const size_t in_depth = image_at(&depth, p.batch, p.row / k, p.column / k, channel);
        copy_elements(y, from_space ? in_depth : in_space, x, from_space ? in_space : in_depth, 1);
    }
    return 0;
}

static void sample_depth(sampler *s) {
    geometry g = nnport_some_geometry(s, false);
    const uint32_t block = some_size(s, 3), channels = some_size(s, 9);
    const bool to_depth = s->row->code == ANEURALNETWORKS_SPACE_TO_DEPTH;
    for (int i = 0; i < 2; i++) g.size[i] = some_size(s, 4) * (to_depth ? block : 1);
    put_image(s, &g, to_depth ? channels : channels * block * block);
    nnport_put_scalar(s, block);
    nnport_put_scalar(s, g.nchw);
}

/* ---- Space and batch. ---- */

static int expect_block(const op_call *call) {
    TRY(nnport_expect_shape(call, SPACE_BLOCK, SHAPE(2)));
    return nnport_expect_range(call, SPACE_BLOCK, 1, INT32_MAX);
}

static int shape_space_to_batch(const op_call *call) {
    const image_size x = image_size_of(&call->in[INPUT], is_nchw(call));
    TRY(expect_block(call));
    TRY(nnport_expect_shape(call, SPACE_PADDINGS, SHAPE(2, 2)));
    TRY(nnport_expect_range(call, SPACE_PADDINGS, 0, INT32_MAX));
    int64_t size[2] = {x.height, x.width};
    uint64_t batches = x.batches;
    for (size_t i = 0; i < 2; i++) {
        const int64_t block = index_at(&call->in[SPACE_BLOCK], i);
        size[i] += index_at(&call->in[SPACE_PADDINGS], 2 * i) +
                   index_at(&call->in[SPACE_PADDINGS], 2 * i + 1);
        REQUIRE(size[i] % block == 0,
                "block[%zu] must divide the padded size, %" PRId64 ", and is %" PRId64, i, size[i],
                block);
        size[i] /= block;
        batches = saturating_mul(batches, (uint64_t)block);
    }
    return nnport_set_image_shape(call, &call->out[OUTPUT], is_nchw(call),
                                  (int64_t)MIN(batches, INT64_MAX), size[0], size[1], x.channels);
}

static int shape_batch_to_space(const op_call *call) {
    const image_size x = image_size_of(&call->in[INPUT], is_nchw(call));
    TRY(expect_block(call));
    const int64_t rows = index_at(&call->in[SPACE_BLOCK], 0);
    const int64_t columns = index_at(&call->in[SPACE_BLOCK], 1);
    REQUIRE(x.batches % (rows * columns) == 0,
            "the block's area must divide the %u batches, and is %" PRId64, x.batches,
            rows * columns);
    return nnport_set_image_shape(call, &call->out[OUTPUT], is_nchw(call),
                                  x.batches / (rows * columns), x.height * rows, x.width * columns,
                                  x.channels);
}

static int compute_batch(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *block = &call->in[SPACE_BLOCK];
    const tensor *paddings = &call->in[SPACE_PADDINGS];
    const tensor *y = &call->out[OUTPUT];
    const bool nchw = is_nchw(call);
    const bool from_space = call->code == ANEURALNETWORKS_SPACE_TO_BATCH_ND;
    const size_t block_height = load_int(block, 0), block_width = load_int(block, 1);
    const size_t top = from_space ? load_int(paddings, 0) : 0;
    const size_t left = from_space ? load_int(paddings, 2) : 0;
    const image space = image_of(from_space ? x : y, nchw);
    const image batch = image_of(from_space ? y : x, nchw);
    EACH_PIXEL (p, batch) {
        /* Before the first row or column these wrap, and so fall outside too. */
        const size_t cell = p.batch / space.batches;
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the shape function refuses an empty block
        const size_t row = p.row * block_height + cell / block_width - top;
        const size_t column = p.column * block_width + cell % block_width - left;
        const size_t in_space = image_at(&space, p.batch % space.batches, row, column, p.channel);
        const size_t in_batch = pixel_at(&batch, p);
        if (row < space.height && column < space.width)
            copy_elements(y, from_space ? in_batch : in_space, x, from_space ? in_space : in_batch,
                          1);
        else
            store_real(y, in_batch, 0);
    }
    return 0;
}

static void sample_batch(sampler *s) {
    geometry g = nnport_some_geometry(s, false);
    const bool to_batch = s->row->code == ANEURALNETWORKS_SPACE_TO_BATCH_ND;
    const int32_t block[] = {g.stride[1], g.stride[0]};
    int32_t paddings[2][2];
    for (int i = 0; i < 2; i++) {
        paddings[i][0] = between(s->dice, 0, 2);
        paddings[i][1] = block[i] - 1 - ((int32_t)g.size[1 - i] + paddings[i][0] - 1) % block[i];
    }
    if (!to_batch) g.batches *= (uint32_t)(block[0] * block[1]);
    put_image(s, &g, some_size(s, 9));
    nnport_put_list(s, SHAPE(2), block);
    if (to_batch) nnport_put_list(s, SHAPE(2, 2), (const int32_t *)paddings);
    nnport_put_scalar(s, g.nchw);
}

#define BLOCKS(level, ...)                                                      \
    .types = MOVING({level, T_FLOAT | T_Q8}),                                   \
    .in = OPERANDS({"input", TYPE_T, .rank = 4}, __VA_ARGS__, OPTIONAL_LAYOUT), \
    .out = nnport_one_output, .flags = SAME_QUANTISATION | MISSING_IS_BAD_DATA
#define DEPTH \
    BLOCKS(1, {"block_size", SCALAR_I32}), .compute = compute_depth, .sample = sample_depth
#define BATCH(...) BLOCKS(2, __VA_ARGS__), .compute = compute_batch, .sample = sample_batch

const op_row nnport_space_rows[] = {
    {OP(SPACE_TO_DEPTH), DEPTH, .shape = shape_space_to_depth},
    {OP(DEPTH_TO_SPACE), DEPTH, .shape = shape_depth_to_space},
    {OP(SPACE_TO_BATCH_ND), BATCH({"block", I32, PARAMETER}, {"paddings", I32, PARAMETER}),
     .shape = shape_space_to_batch, .level = level_of_padding},
    {OP(BATCH_TO_SPACE_ND), BATCH({"block", I32, PARAMETER}), .shape = shape_batch_to_space},
    {0},
};
