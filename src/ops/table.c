#include "ops/table.h"

#include "graph/deferred.h"

/* The build defines FAMILIES as FAMILY(NAME) for each families/NAME.c. */
#define FAMILY(name) extern const op_row nnport_##name##_rows[];
FAMILIES
#undef FAMILY

#define FAMILY(name) nnport_##name##_rows,
static const op_row *const families[] = {FAMILIES};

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

__attribute__((constructor)) static void index_rows(void) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const op_row *row = families[i]; row->name; row++) *slot_of(row->code) = row;
}

const op_row *nnport_op_row(int32_t code) {
    const op_row **slot = slot_of(code);
    return slot ? *slot : NULL;
}

const char *nnport_op_name(int32_t code) {
    const op_row *row = nnport_op_row(code);
    return row ? row->name : code == DEFERRED_OPERATION ? "DEFERRED" : "unknown";
}

int nnport_blame_operation(const nnport_operation *operation, nnport_status *st) {
    nnport_status_prefix(st, "operation %u (%s)", operation->source,
                         nnport_op_name(operation->code));
    return st->code;
}

static bool has_work(const op_call *call) {
    for (uint32_t i = 0; i < call->out_count; i++)
        if (!call->out[i].omitted && shape_count(&call->out[i].shape)) return true;
    return false;
}

int nnport_compute(const op_call *call) {
    const op_row *row = nnport_op_row(call->code);
    if (!row || !row->compute)
        return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "no reference loop has code %d",
                           call->code);
    return has_work(call) ? row->compute(call) : 0;
}
