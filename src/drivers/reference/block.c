/* Moves between space and depth or batch. "Space" is the tensor with the larger
 * height and width. */
#include "drivers/reference/kernel.h"

static int space_and_depth(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    const size_t k = load_int(&call->in[1], 0);
    const bool nchw = load_int(&call->in[2], 0),
               from_space = call->code == ANEURALNETWORKS_SPACE_TO_DEPTH;
    const image space = image_of(from_space ? x : y, nchw),
                depth = image_of(from_space ? y : x, nchw);
    EACH_PIXEL (p, space) {
        const size_t channel = (p.row % k * k + p.column % k) * space.channels + p.channel;
        const size_t in_space = pixel_at(&space, p);
        const size_t in_depth = image_at(&depth, p.batch, p.row / k, p.column / k, channel);
        copy_elements(y, from_space ? in_depth : in_space, x, from_space ? in_space : in_depth, 1);
    }
    return 0;
}

static int space_and_batch(const op_call *call) {
    const tensor *x = &call->in[0], *block = &call->in[1], *paddings = &call->in[2],
                 *y = &call->out[0];
    const bool nchw = load_int(&call->in[call->in_count - 1], 0);
    const bool from_space = call->code == ANEURALNETWORKS_SPACE_TO_BATCH_ND;
    const size_t block_height = load_int(block, 0), block_width = load_int(block, 1);
    const size_t top = from_space ? load_int(paddings, 0) : 0,
                 left = from_space ? load_int(paddings, 2) : 0;
    const image space = image_of(from_space ? x : y, nchw),
                batch = image_of(from_space ? y : x, nchw);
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

const kernel_row nnport_block_kernels[] = {
    {ANEURALNETWORKS_SPACE_TO_DEPTH, space_and_depth},
    {ANEURALNETWORKS_DEPTH_TO_SPACE, space_and_depth},
    {ANEURALNETWORKS_SPACE_TO_BATCH_ND, space_and_batch},
    {ANEURALNETWORKS_BATCH_TO_SPACE_ND, space_and_batch},
    {0},
};
