#include "ops/common/remap.h"

/* Continues the offset `at` into dimension d. Both are negative in the padding. */
static int64_t descend(const op_call *call, const remapping *how, int64_t at, uint32_t d,
                       int64_t j) {
    const int64_t source = how->source(call, d, j);
    return at < 0 || source < 0 || source >= size_of(call, d) ? -1 : at * size_of(call, d) + source;
}

/* The output's shape at the input's rank, with a 1 for each dimension in the mask. */
static nnport_shape undropped(const op_call *call, uint32_t dropped) {
    const nnport_shape *y = &call->out[OUTPUT].shape;
    nnport_shape shape = {.rank = call->in[INPUT].shape.rank};
    for (uint32_t d = 0, kept = 0; d < shape.rank; d++)
        shape.dim[d] = dropped & 1 << d || !y->rank ? 1 : y->dim[kept++];
    return shape;
}

int nnport_remap(const op_call *call, remapping how) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const nnport_shape shape = undropped(call, how.dropped);
    const uint32_t last = shape.rank - 1;
    int64_t row = 0;
    EACH_INDEX (at, shape) {
        if (shape.rank && at.index[last] == 0) {
            row = 0;
            for (uint32_t d = 0; d < last; d++) row = descend(call, &how, row, d, at.index[d]);
        }
        const int64_t from = shape.rank ? descend(call, &how, row, last, at.index[last]) : 0;
        if (from >= 0)
            copy_elements(y, at.flat, x, from, 1);
        else if (how.padding)
            store_scalar(y, at.flat, how.padding);
        else
            store_real(y, at.flat, 0);
    }
    return 0;
}
