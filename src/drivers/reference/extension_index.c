/* The operations of nnport.ops that move, pick or find elements. */
#include <inttypes.h>
#include <nnport/ops.h>

#include "base/alloc.h"
#include "drivers/reference/box.h"

static int bitcast(const op_call *call) {
    const tensor *x = &call->in[0];
    memcpy(call->out[0].data, x->data, shape_count(&x->shape) * type_size(x->type));
    return 0;
}

static int check(const op_call *call) {
    const tensor *holds = &call->in[1], *reason = &call->in[2];
    const int length = (int)MIN(reason->shape.dim[0], sizeof call->st->why);
    for (size_t i = 0, count = shape_count(&holds->shape); i < count; i++)
        if (!load_int(holds, i))
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "%.*s", length,
                               length ? (char *)reason->data : "");
    return bitcast(call);
}

static int dimensions(const op_call *call) {
    for (uint32_t d = 0; d < call->in[0].shape.rank; d++)
        store_int(&call->out[0], d, call->in[0].shape.dim[d]);
    return 0;
}

static int check_index(const op_call *call, int64_t index, uint32_t size) {
    if (index >= 0 && index < size) return 0;
    return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                       "an index must be in [0, %u), but is %" PRId64, size, index);
}

/* Which slice of input 0 the i-th tuple of indices names. */
static int locate(const op_call *call, size_t i, size_t *slice) {
    const uint32_t depth = dim_from_end(&call->in[1].shape, 0), *sizes = call->in[0].shape.dim;
    *slice = 0;
    for (uint32_t d = 0; d < depth; d++) {
        const int64_t index = load_int(&call->in[1], i * depth + d);
        TRY(check_index(call, index, sizes[d]));
        *slice = *slice * sizes[d] + (size_t)index;
    }
    return 0;
}

static size_t tuple_count(const tensor *indices) {
    return shape_span(&indices->shape, 0, indices->shape.rank - 1);
}

static size_t slice_size(const tensor *x, const tensor *indices) {
    return shape_span(&x->shape, dim_from_end(&indices->shape, 0), x->shape.rank);
}

static int gather_nd(const op_call *call) {
    const size_t size = slice_size(&call->in[0], &call->in[1]);
    for (size_t i = 0, count = tuple_count(&call->in[1]), slice; i < count; i++) {
        TRY(locate(call, i, &slice));
        copy_elements(&call->out[0], i * size, &call->in[0], slice * size, size);
    }
    return 0;
}

static void combine(int64_t combiner, const tensor *y, size_t at, const tensor *updates,
                    size_t from) {
    const bool product = combiner == NNPORT_COMBINE_PRODUCT;
    if (combiner != NNPORT_COMBINE_SUM && !product) {
        const int order = compare_stored(updates, from, y, at);
        const bool wins = combiner == NNPORT_COMBINE_MAX ? order > 0 : order < 0;
        if (combiner == NNPORT_COMBINE_REPLACE || wins || isnan(load_stored(updates, from)))
            copy_elements(y, at, updates, from, 1);
    } else if (holds_floats(y)) {
        const double a = load_real(y, at), b = load_real(updates, from);
        store_real(y, at, product ? a * b : a + b);
    } else {
        store_int(
            y, at,
            (product ? wrapping_mul : wrapping_add)(load_int(y, at), load_int(updates, from)));
    }
}

static int scatter_nd(const op_call *call) {
    const tensor *indices = &call->in[1], *y = &call->out[0];
    const size_t size = slice_size(y, indices), depth = dim_from_end(&indices->shape, 0);
    copy_elements(y, 0, &call->in[0], 0, shape_count(&y->shape));
    for (size_t i = 0, count = tuple_count(indices), slice; i < count; i++) {
        bool skipped = false;
        for (size_t d = 0; d < depth; d++) skipped |= load_int(indices, i * depth + d) < 0;
        if (skipped) continue;
        TRY(locate(call, i, &slice));
        for (size_t j = 0; j < size; j++)
            combine(load_int(&call->in[3], 0), y, slice * size + j, &call->in[2], i * size + j);
    }
    return 0;
}

static int batch_gather(const op_call *call) {
    const tensor *x = &call->in[0], *indices = &call->in[2];
    const uint32_t axis = load_axis(&call->in[1], 0, x),
                   shared = (uint32_t)load_int(&call->in[3], 0);
    const lanes l = lanes_of(x, axis);
    const size_t per_batch = shape_span(&x->shape, shared, axis),
                 picks = shape_span(&indices->shape, shared, indices->shape.rank);
    for (size_t outer = 0; outer < l.outer; outer++)
        for (size_t i = 0; i < picks; i++) {
            const int64_t index = load_int(indices, outer / per_batch * picks + i);
            TRY(check_index(call, index, x->shape.dim[axis]));
            copy_elements(&call->out[0], (outer * picks + i) * l.inner, x,
                          (outer * l.length + (size_t)index) * l.inner, l.inner);
        }
    return 0;
}

static int update_slice(const op_call *call) {
    const tensor *update = &call->in[1], *y = &call->out[0];
    copy_elements(y, 0, &call->in[0], 0, shape_count(&y->shape));
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0, count = shape_count(&update->shape); i < count;
         i++, next_index(index, &update->shape)) {
        size_t at = 0;
        for (uint32_t d = 0; d < y->shape.rank; d++)
            at = at * y->shape.dim[d] + index[d] +
                 (size_t)clamp_i64(load_int(&call->in[2], d), 0,
                                   y->shape.dim[d] - update->shape.dim[d]);
        copy_elements(y, at, update, i, 1);
    }
    return 0;
}

static int nonzero(const op_call *call) {
    const tensor *x = &call->in[0];
    tensor *y = &call->out[0];
    uint32_t index[NNPORT_MAX_RANK] = {0}, found = 0;
    for (size_t i = 0, count = shape_count(&x->shape); i < count;
         i++, next_index(index, &x->shape)) {
        if (load_stored(x, i) == 0) continue;
        for (uint32_t d = 0; d < x->shape.rank; d++)
            store_int(y, (size_t)found * x->shape.rank + d, index[d]);
        found++;
    }
    y->shape.dim[0] = found;
    return 0;
}

/* The table holds 1 more than each value's position, by open addressing. A NaN equals nothing, so
 * it goes to the last slot, which no search reaches. */
static int unique(const op_call *call) {
    const tensor *x = &call->in[0];
    tensor *values = &call->out[0];
    const size_t count = x->shape.dim[0], slots = 2 * count;
    uint32_t *table = alloc_array(slots + 1, sizeof *table), found = 0;
    if (!table) return nnport_out_of_memory(call->st, "a table of values");
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = holds_floats(x) ? float_bits((float)load_stored(x, i) + 0.0f)
                                             : (uint64_t)load_int(x, i);
        size_t slot = (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 31) % slots;
        while (table[slot] && compare_stored(values, table[slot] - 1, x, i))
            slot = (slot + 1) % slots;
        if (isnan(load_stored(x, i))) slot = slots;
        if (!table[slot] || slot == slots) {
            copy_elements(values, found, x, i, 1);
            table[slot] = ++found;
        }
        store_int(&call->out[1], i, table[slot] - 1);
    }
    values->shape.dim[0] = found;
    free(table);
    return 0;
}

static box box_of_corners(const tensor *boxes, size_t i) {
    const float *c = (const float *)boxes->data + 4 * i;
    return (box){fminf(c[1], c[3]), fminf(c[0], c[2]), fmaxf(c[1], c[3]), fmaxf(c[0], c[2])};
}

static int non_max_suppression(const op_call *call) {
    const tensor *boxes = &call->in[0];
    const float iou_max = load_float(&call->in[3], 0), least = load_float(&call->in[4], 0),
                sigma = load_float(&call->in[5], 0);
    const size_t count = boxes->shape.dim[0], limit = shape_count(&call->out[0].shape);
    float *scores = alloc_array(count, sizeof *scores); /* `least` once a box is kept or gone */
    if (!scores) return nnport_out_of_memory(call->st, "the boxes' scores");
    for (size_t i = 0; i < count; i++) scores[i] = load_float(&call->in[1], i);
    size_t kept = 0;
    for (; kept < limit; kept++) {
        size_t best = count;
        for (size_t i = 0; i < count; i++)
            if (scores[i] > (best < count ? scores[best] : least)) best = i;
        if (best == count) break;
        store_int(&call->out[0], kept, (int64_t)best);
        store_real(&call->out[1], kept, scores[best]);
        scores[best] = least;
        for (size_t i = 0; i < count; i++) {
            if (!(scores[i] > least)) continue;
            const float iou =
                intersection_over_union(box_of_corners(boxes, best), box_of_corners(boxes, i));
            scores[i] = iou >= iou_max ? least
                        : sigma > 0    ? scores[i] * expf(-0.5f / sigma * iou * iou)
                                       : scores[i];
        }
    }
    store_int(&call->out[2], 0, (int64_t)kept);
    for (; kept < limit; kept++)
        store_int(&call->out[0], kept, 0), store_real(&call->out[1], kept, 0);
    free(scores);
    return 0;
}

const kernel_row nnport_extension_index_kernels[] = {
    {NNPORT_OP_BITCAST, bitcast},
    {NNPORT_OP_TO_SCALAR, bitcast},
    {NNPORT_OP_CHECK, check},
    {NNPORT_OP_SHAPE, dimensions},
    {NNPORT_OP_GATHER_ND, gather_nd},
    {NNPORT_OP_BATCH_GATHER, batch_gather},
    {NNPORT_OP_SCATTER_ND, scatter_nd},
    {NNPORT_OP_UPDATE_SLICE, update_slice},
    {NNPORT_OP_NONZERO, nonzero},
    {NNPORT_OP_UNIQUE, unique},
    {NNPORT_OP_NON_MAX_SUPPRESSION, non_max_suppression},
    {0},
};
