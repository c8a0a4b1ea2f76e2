#include "runtime/update.h"

#include <nnport/ops.h>

#include "ops/common/shape.h"

/* Evenly spaced runs of bytes. */
typedef struct {
    char *at;
    size_t length, count, stride;
} comb;

static inline __attribute__((always_inline)) void copy_each(char *to, size_t to_stride,
                                                            const char *from, size_t from_stride,
                                                            size_t length, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * to_stride, from + i * from_stride, length);
}

/* A token of a transposed cache is single floats, each in a page of its own. Without a call for
 * each, many of their misses overlap. */
static void copy_runs(char *to, size_t to_stride, const char *from, size_t from_stride,
                      const comb *c) {
    if (c->length == sizeof(float))
        copy_each(to, to_stride, from, from_stride, sizeof(float), c->count);
    else
        copy_each(to, to_stride, from, from_stride, c->length, c->count);
}

static void fill(const comb *c, const char *from) {
    copy_runs(c->at, c->stride, from, c->length, c);
}

void nnport_undo(undo_log *undo) {
    while (undo->length) {
        comb c;
        undo->length -= sizeof c;
        memcpy(&c, undo->log + undo->length, sizeof c);
        undo->length -= c.count * c.length;
        fill(&c, undo->log + undo->length);
    }
}

static void remember(undo_log *undo, const comb *c) {
    copy_runs(undo->log + undo->length, c->length, c->at, c->stride, c);
    undo->length += c->count * c->length;
    memcpy(undo->log + undo->length, c, sizeof *c);
    undo->length += sizeof *c;
}

/* `undo` may be NULL. */
static int write_slice(const tensor in[UPDATE_INPUTS], char *to, undo_log *undo,
                       nnport_status *st) {
    const nnport_shape *whole = &in[UPDATED].shape, *slice = &in[UPDATE].shape;
    size_t strides[NNPORT_MAX_RANK], stride = type_size(in[UPDATED].type);
    for (uint32_t d = whole->rank; d--; stride *= whole->dim[d]) {
        strides[d] = stride;
        to += (size_t)clamp_i64(index_at(&in[UPDATE_START], d), 0, whole->dim[d] - slice->dim[d]) *
              stride;
    }
    /* The dimensions from `outer` on are one run of bytes. */
    uint32_t outer = whole->rank;
    while (outer && (outer == whole->rank || slice->dim[outer] == whole->dim[outer])) outer--;
    comb c = {to, shape_span(slice, outer, slice->rank) * type_size(in[UPDATE].type), 1};
    if (outer) {
        outer--;
        c.count = slice->dim[outer];
        c.stride = strides[outer];
    }
    const size_t combs = shape_span(slice, 0, outer), bytes = c.count * c.length;
    if (undo && !RESERVE(undo->log, undo->capacity, undo->length + combs * (bytes + sizeof c)))
        return nnport_out_of_memory(st, "what an update overwrites");

    const char *from = in[UPDATE].data;
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t i = 0; i < combs; i++, from += bytes) {
        if (undo) remember(undo, &c);
        fill(&c, from);
        for (uint32_t d = outer; d--;) {
            c.at += strides[d];
            if (++index[d] < slice->dim[d]) break;
            c.at -= strides[d] * index[d];
            index[d] = 0;
        }
    }
    return 0;
}

int nnport_update_slice(tensor in[UPDATE_INPUTS], slot *const values[UPDATE_INPUTS], slot *result,
                        undo_log *undo, nnport_status *st) {
    for (int i = 0; i < UPDATE_INPUTS; i++) {
        in[i].shape = values[i]->layout.shape;
        in[i].data = values[i]->data;
    }
    tensor out = in[UPDATED];
    TRY(nnport_op_row(NNPORT_OP_UPDATE_SLICE)
            ->shape(&(op_call){NNPORT_OP_UPDATE_SLICE, UPDATE_INPUTS, 1, in, &out, st, true}));
    result->layout = values[UPDATED]->layout;
    if (result->data != in[UPDATED].data)
        TRY(slot_store(result, in[UPDATED].data, byte_size(out.type, &out.shape), st));
    return shape_count(&in[UPDATE].shape)
               ? write_slice(in, result->data, result->owned ? NULL : undo, st)
               : 0;
}
