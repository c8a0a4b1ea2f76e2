#include "runtime/update.h"

#include <nnport/ops.h>

#include "ops/common/shape.h"

typedef struct {
    char *at;
    size_t length;
} overwritten;

void nnport_undo(undo_log *undo) {
    while (undo->length) {
        overwritten run;
        undo->length -= sizeof run;
        memcpy(&run, undo->log + undo->length, sizeof run);
        undo->length -= run.length;
        memcpy(run.at, undo->log + undo->length, run.length);
    }
}

static void remember(undo_log *undo, overwritten run) {
    char *end = mempcpy(mempcpy(undo->log + undo->length, run.at, run.length), &run, sizeof run);
    undo->length = (uint32_t)(end - undo->log);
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
    const size_t runs = shape_span(slice, 0, outer),
                 length = shape_span(slice, outer, slice->rank) * type_size(in[UPDATE].type);
    if (undo &&
        !RESERVE(undo->log, undo->capacity, undo->length + runs * (length + sizeof(overwritten))))
        return nnport_out_of_memory(st, "what an update overwrites");

    const char *from = in[UPDATE].data;
    uint32_t index[NNPORT_MAX_RANK] = {0};
    for (size_t run = 0; run < runs; run++, from += length) {
        if (undo) remember(undo, (overwritten){to, length});
        memcpy(to, from, length);
        for (uint32_t d = outer; d--;) {
            to += strides[d];
            if (++index[d] < slice->dim[d]) break;
            to -= strides[d] * index[d];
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
