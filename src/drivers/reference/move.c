/* Reshaping, transposing, gathering, joining and splitting. */
#include <inttypes.h>

#include "drivers/reference/kernel.h"

static int reshape(const op_call *call) {
    copy_elements(&call->out[0], 0, &call->in[0], 0, shape_count(&call->out[0].shape));
    return 0;
}

static int transpose(const op_call *call) {
    const tensor *x = &call->in[0], *permutation = &call->in[1], *y = &call->out[0];
    const uint32_t rank = x->shape.rank;
    size_t steps[NNPORT_MAX_RANK];
    for (uint32_t d = 0; d < rank; d++) steps[d] = lanes_of(x, load_axis(permutation, d, x)).inner;
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&y->shape); i < count;
         i++, next_index(index, &y->shape)) {
        size_t at = 0;
        for (uint32_t d = 0; d < rank; d++) at += index[d] * steps[d];
        copy_elements(y, i, x, at, 1);
    }
    return 0;
}

static int gather(const op_call *call) {
    const tensor *x = &call->in[0], *indices = &call->in[2], *y = &call->out[0];
    const lanes l = lanes_of(x, load_axis(&call->in[1], 0, x));
    for (size_t j = 0, count = shape_count(&indices->shape); j < count; j++) {
        const int64_t index = load_int(indices, j);
        if (index < 0 || index >= (int64_t)l.length)
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                               "element %zu of the indices must be in [0, %zu), but is %" PRId64, j,
                               l.length, index);
        for (size_t i = 0; i < l.outer; i++)
            copy_elements(y, (i * count + j) * l.inner, x, (i * l.length + index) * l.inner,
                          l.inner);
    }
    return 0;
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

static int concatenate(const op_call *call) {
    const uint32_t count = call->in_count - 1;
    return join(call->out, load_axis(&call->in[count], 0, call->out), call->in, count);
}

static int pack(const op_call *call) {
    return join(call->out, load_axis(&call->in[0], 0, call->out), call->in + 1, call->in_count - 1);
}

static int split(const op_call *call) {
    const tensor *x = &call->in[0];
    const lanes l = lanes_of(x, load_axis(&call->in[1], 0, x));
    const size_t parts = call->out_count, width = l.length / parts * l.inner;
    for (size_t j = 0; j < parts; j++)
        for (size_t i = 0; i < l.outer; i++)
            copy_elements(&call->out[j], i * width, x, (i * parts + j) * width, width);
    return 0;
}

static int fill(const op_call *call) {
    const tensor *y = &call->out[0];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_scalar(y, i, &call->in[1]);
    return 0;
}

static int rank_of(const op_call *call) {
    store_int(&call->out[0], 0, call->in[0].shape.rank);
    return 0;
}

const kernel_row nnport_move_kernels[] = {
    {ANEURALNETWORKS_RESHAPE, reshape},
    {ANEURALNETWORKS_SQUEEZE, reshape},
    {ANEURALNETWORKS_EXPAND_DIMS, reshape},
    {ANEURALNETWORKS_TRANSPOSE, transpose},
    {ANEURALNETWORKS_GATHER, gather},
    {ANEURALNETWORKS_CONCATENATION, concatenate},
    {ANEURALNETWORKS_PACK, pack},
    {ANEURALNETWORKS_SPLIT, split},
    {ANEURALNETWORKS_FILL, fill},
    {ANEURALNETWORKS_RANK, rank_of},
    {0},
};
