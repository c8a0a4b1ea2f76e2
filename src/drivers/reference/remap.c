/* Slices, paddings and other moves in which each dimension is mapped on its own. */
#include "drivers/reference/kernel.h"

/* The input coordinate that output coordinate j of dimension d reads. Outside the input
 * means padding. */
typedef int64_t (*coordinate_map)(const op_call *call, uint32_t d, int64_t j);

static int64_t size_of(const op_call *call, uint32_t d) { return call->in[0].shape.dim[d]; }

/* Continues the offset `at` into dimension d. Both are negative in the padding. */
static int64_t descend(const op_call *call, coordinate_map map, int64_t at, uint32_t d, int64_t j) {
    const int64_t source = map(call, d, j);
    return at < 0 || source < 0 || source >= size_of(call, d) ? -1 : at * size_of(call, d) + source;
}

static void store_padding(const op_call *call, size_t i) {
    if (call->code == ANEURALNETWORKS_PAD_V2)
        store_scalar(&call->out[0], i, &call->in[2]);
    else
        store_real(&call->out[0], i, 0);
}

/* The output's shape at the input's rank, with a 1 for each dimension in the mask. */
static nnport_shape undropped(const op_call *call, int64_t dropped) {
    const nnport_shape *y = &call->out[0].shape;
    nnport_shape shape = {.rank = call->in[0].shape.rank};
    for (uint32_t d = 0, kept = 0; d < shape.rank; d++)
        shape.dim[d] = dropped & 1 << d || !y->rank ? 1 : y->dim[kept++];
    return shape;
}

static int remap(const op_call *call, coordinate_map map, int64_t dropped) {
    const nnport_shape shape = undropped(call, dropped);
    const uint32_t last = shape.rank - 1;
    uint32_t index[NNPORT_MAX_RANK] = {0};
    int64_t row = 0;
    for (size_t i = 0, count = shape_count(&shape); i < count; i++, next_index(index, &shape)) {
        if (shape.rank && index[last] == 0) {
            row = 0;
            for (uint32_t d = 0; d < last; d++) row = descend(call, map, row, d, index[d]);
        }
        const int64_t at = shape.rank ? descend(call, map, row, last, index[last]) : 0;
        if (at < 0)
            store_padding(call, i);
        else
            copy_elements(&call->out[0], i, &call->in[0], at, 1);
    }
    return 0;
}

static int64_t reversed(const op_call *call, uint32_t d, int64_t j) {
    return d == load_axis(&call->in[1], 0, &call->in[0]) ? size_of(call, d) - 1 - j : j;
}

static int64_t shuffled(const op_call *call, uint32_t d, int64_t j) {
    const int64_t groups = load_int(&call->in[1], 0);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the shape function refuses 0 groups
    return d == load_axis(&call->in[2], 0, &call->in[0])
               ? j % groups * (size_of(call, d) / groups) + j / groups
               : j;
}

static int64_t sliced(const op_call *call, uint32_t d, int64_t j) {
    return load_int(&call->in[1], d) + j;
}

static int64_t strided(const op_call *call, uint32_t d, int64_t j) {
    const int64_t size = size_of(call, d), stride = load_int(&call->in[3], d);
    int64_t first = load_int(&call->in[1], d);
    if (first < 0) first += size;
    if (load_int(&call->in[4], 0) & 1 << d) first = stride > 0 ? 0 : size - 1;
    return clamp_i64(first, 0, size - 1) + j * stride;
}

static int64_t tiled(const op_call *call, uint32_t d, int64_t j) { return j % size_of(call, d); }

static int64_t padded(const op_call *call, uint32_t d, int64_t j) {
    return j - load_int(&call->in[1], 2 * (size_t)d);
}

static int64_t mirrored(const op_call *call, uint32_t d, int64_t j) {
    const int64_t size = size_of(call, d), repeats_edge = load_int(&call->in[2], 0),
                  k = padded(call, d, j);
    return k < 0 ? -k - repeats_edge : k >= size ? 2 * size - 2 + repeats_edge - k : k;
}

static int reverse(const op_call *call) { return remap(call, reversed, 0); }
static int channel_shuffle(const op_call *call) { return remap(call, shuffled, 0); }
static int slice(const op_call *call) { return remap(call, sliced, 0); }
static int strided_slice(const op_call *call) {
    return remap(call, strided, load_int(&call->in[6], 0));
}
static int tile(const op_call *call) { return remap(call, tiled, 0); }
static int pad(const op_call *call) { return remap(call, padded, 0); }
static int mirror_pad(const op_call *call) { return remap(call, mirrored, 0); }

const kernel_row nnport_remap_kernels[] = {
    {ANEURALNETWORKS_REVERSE, reverse},
    {ANEURALNETWORKS_CHANNEL_SHUFFLE, channel_shuffle},
    {ANEURALNETWORKS_SLICE, slice},
    {ANEURALNETWORKS_STRIDED_SLICE, strided_slice},
    {ANEURALNETWORKS_TILE, tile},
    {ANEURALNETWORKS_PAD, pad},
    {ANEURALNETWORKS_PAD_V2, pad},
    {ANEURALNETWORKS_MIRROR_PAD, mirror_pad},
    {0},
};
