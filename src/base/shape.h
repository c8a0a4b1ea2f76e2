/* Operand types, and the arithmetic of shapes. */
#ifndef NNPORT_BASE_SHAPE_H
#define NNPORT_BASE_SHAPE_H

#include <nnport/driver.h>
#include <string.h>

#include "base/arith.h"

/* Short names for the operand codes. */
enum {
    SCALAR_F32 = ANEURALNETWORKS_FLOAT32,
    SCALAR_F16 = ANEURALNETWORKS_FLOAT16,
    SCALAR_I32 = ANEURALNETWORKS_INT32,
    SCALAR_U32 = ANEURALNETWORKS_UINT32,
    SCALAR_BOOL = ANEURALNETWORKS_BOOL,
    F32 = ANEURALNETWORKS_TENSOR_FLOAT32,
    F16 = ANEURALNETWORKS_TENSOR_FLOAT16,
    I32 = ANEURALNETWORKS_TENSOR_INT32,
    I64 = NNPORT_TENSOR_INT64,
    B8 = ANEURALNETWORKS_TENSOR_BOOL8,
    U8 = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM,
    S8 = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED,
    SYM8 = ANEURALNETWORKS_TENSOR_QUANT8_SYMM,
    PC8 = ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL,
    SYM16 = ANEURALNETWORKS_TENSOR_QUANT16_SYMM,
    U16 = ANEURALNETWORKS_TENSOR_QUANT16_ASYMM,
    F64 = NNPORT_TENSOR_FLOAT64,
    U32 = NNPORT_TENSOR_UINT32,
    U64 = NNPORT_TENSOR_UINT64,
    S16 = NNPORT_TENSOR_QUANT16_ASYMM_SIGNED,
    BF16 = NNPORT_TENSOR_BFLOAT16,
    C64 = NNPORT_TENSOR_COMPLEX64,
    C128 = NNPORT_TENSOR_COMPLEX128,
    OEM_SCALAR = 10000, /* deprecated; models may hold them, and no built-in device takes them */
    OEM_TENSOR = 10001,
};

/* Bytes per element; 0 for a type that has no elements of a known size. */
static inline size_t type_size(int32_t type) {
    switch (type) {
    case C128: return 16;
    case C64:
    case F64:
    case U64:
    case I64: return 8;
    case SCALAR_F32:
    case SCALAR_I32:
    case SCALAR_U32:
    case F32:
    case U32:
    case I32: return 4;
    case SCALAR_F16:
    case F16:
    case BF16:
    case S16:
    case SYM16:
    case U16: return 2;
    case SCALAR_BOOL:
    case B8:
    case U8:
    case S8:
    case SYM8:
    case PC8: return 1;
    default: return 0;
    }
}

static inline bool type_is_q8(int32_t type) { return type == U8 || type == S8; }

static inline bool type_is_scalar(int32_t type) {
    return type == SCALAR_F32 || type == SCALAR_F16 || type == SCALAR_I32 || type == SCALAR_U32 ||
           type == SCALAR_BOOL;
}

static inline bool type_is_quantised(int32_t type) {
    return type_is_q8(type) || type == SYM8 || type == PC8 || type == SYM16 || type == U16 ||
           type == S16;
}

/* Whether only a driver with NNPORT_TAKES_ALL_TYPES may meet it. */
static inline bool type_is_rare(int32_t type) { return type >= F64 && type <= C128; }

#define SHAPE(...) ((nnport_shape){COUNT_OF(((uint32_t[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline bool shape_is_known(const nnport_shape *shape) {
    if (shape->rank == NNPORT_UNKNOWN) return false;
    for (uint32_t i = 0; i < shape->rank; i++)
        if (shape->dim[i] == NNPORT_UNKNOWN) return false;
    return true;
}

static inline bool shape_equal(const nnport_shape *a, const nnport_shape *b) {
    return a->rank == b->rank &&
           (a->rank == NNPORT_UNKNOWN || !memcmp(a->dim, b->dim, a->rank * sizeof *a->dim));
}

/* The product of dimensions [from, to), saturating. */
static inline uint64_t shape_span(const nnport_shape *shape, uint32_t from, uint32_t to) {
    uint64_t count = 1;
    for (uint32_t i = from; i < to; i++) count = saturating_mul(count, shape->dim[i]);
    return count;
}

static inline uint64_t shape_count(const nnport_shape *shape) {
    return shape_span(shape, 0, shape->rank);
}

/* Dimension i counted from the last; 1 beyond the rank, as broadcasting has it. */
static inline uint32_t dim_from_end(const nnport_shape *shape, uint32_t i) {
    return i < shape->rank ? shape->dim[shape->rank - 1 - i] : 1;
}

#endif
