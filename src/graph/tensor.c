#include "graph/tensor.h"

#include <stdio.h>

const char *nnport_type_name(int32_t type) {
#define NAME(TYPE) [ANEURALNETWORKS_##TYPE] = #TYPE
    static const char *const names[] = {
        NAME(FLOAT32),
        NAME(FLOAT16),
        NAME(INT32),
        NAME(UINT32),
        NAME(BOOL),
        NAME(MODEL),
        NAME(TENSOR_FLOAT32),
        NAME(TENSOR_FLOAT16),
        NAME(TENSOR_INT32),
        NAME(TENSOR_BOOL8),
        NAME(TENSOR_QUANT8_ASYMM),
        NAME(TENSOR_QUANT8_ASYMM_SIGNED),
        NAME(TENSOR_QUANT8_SYMM),
        NAME(TENSOR_QUANT8_SYMM_PER_CHANNEL),
        NAME(TENSOR_QUANT16_SYMM),
        NAME(TENSOR_QUANT16_ASYMM),
        [I64] = "TENSOR_INT64",
        [F64] = "TENSOR_FLOAT64",
        [U32] = "TENSOR_UINT32",
        [U64] = "TENSOR_UINT64",
        [S16] = "TENSOR_QUANT16_ASYMM_SIGNED",
        [BF16] = "TENSOR_BFLOAT16",
        [C64] = "TENSOR_COMPLEX64",
        [C128] = "TENSOR_COMPLEX128",
    };
    if (type == OEM_SCALAR) return "OEM_SCALAR";
    if (type == OEM_TENSOR) return "TENSOR_OEM_BYTE";
    return (uint32_t)type < COUNT_OF(names) ? names[type] : "unknown";
}

const char *nnport_shape_text(const nnport_shape *shape, char *text) {
    if (shape->rank == NNPORT_UNKNOWN) return "[...]";
    int at = snprintf(text, SHAPE_TEXT_SIZE, "[");
    for (uint32_t i = 0; i < shape->rank; i++)
        at += snprintf(text + at, SHAPE_TEXT_SIZE - at,
                       shape->dim[i] == NNPORT_UNKNOWN ? "%s?" : "%s%u", i ? ", " : "",
                       shape->dim[i]);
    snprintf(text + at, SHAPE_TEXT_SIZE - at, "]");
    return text;
}

bool nnport_shapes_agree(const nnport_shape *a, const nnport_shape *b) {
    if (a->rank == NNPORT_UNKNOWN || b->rank == NNPORT_UNKNOWN) return true;
    if (a->rank != b->rank) return false;
    for (uint32_t i = 0; i < a->rank; i++)
        if (a->dim[i] != b->dim[i] && a->dim[i] != NNPORT_UNKNOWN && b->dim[i] != NNPORT_UNKNOWN)
            return false;
    return true;
}
