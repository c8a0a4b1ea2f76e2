#include "graph/ops.h"

#include <pthread.h>

extern const op_row nnport_binary_rows[];
extern const op_row nnport_unary_rows[];
extern const op_row nnport_convolution_rows[];
extern const op_row nnport_pool_rows[];
extern const op_row nnport_normalisation_rows[];
extern const op_row nnport_reduction_rows[];
extern const op_row nnport_reshape_rows[];
extern const op_row nnport_slice_rows[];
extern const op_row nnport_pad_rows[];
extern const op_row nnport_block_rows[];
extern const op_row nnport_control_rows[];
extern const op_row nnport_recurrent_rows[];
extern const op_row nnport_lookup_rows[];
extern const op_row nnport_detection_rows[];
extern const op_row nnport_extension_rows[];

static const op_row *const families[] = {
    nnport_binary_rows,  nnport_unary_rows,         nnport_convolution_rows,
    nnport_pool_rows,    nnport_normalisation_rows, nnport_reduction_rows,
    nnport_reshape_rows, nnport_slice_rows,         nnport_pad_rows,
    nnport_block_rows,   nnport_control_rows,       nnport_recurrent_rows,
    nnport_lookup_rows,  nnport_detection_rows,     nnport_extension_rows,
};

const op_row *nnport_op_row_at(size_t position) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const op_row *row = families[i]; row->name; row++)
            if (!position--) return row;
    return NULL;
}

/* By extension prefix, and then by the rest of the code. */
static const op_row *by_code[2][128];

/* NULL for a code outside the index. */
static const op_row **slot_of(int32_t code) {
    const uint32_t prefix = (uint32_t)code >> EXTENSION_SHIFT, rest = (uint16_t)code;
    return prefix < COUNT_OF(by_code) && rest < COUNT_OF(by_code[0]) ? &by_code[prefix][rest]
                                                                     : NULL;
}

static void index_rows(void) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const op_row *row = families[i]; row->name; row++) *slot_of(row->code) = row;
}

const op_row *nnport_op_row(int32_t code) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_rows);
    const op_row **slot = slot_of(code);
    return slot ? *slot : NULL;
}

const char *nnport_op_name(int32_t code) {
    const op_row *row = nnport_op_row(code);
    return row ? row->name : "unknown";
}

int nnport_blame_operation(const nnport_operation *operation, nnport_status *st) {
    nnport_status_prefix(st, "operation %u (%s)", operation->source,
                         nnport_op_name(operation->code));
    return st->code;
}
