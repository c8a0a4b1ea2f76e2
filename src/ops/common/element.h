/* Reading and writing one element of any type, so that a loop states its formula once. Scalars
 * are element 0. */
#ifndef NNPORT_OPS_COMMON_ELEMENT_H
#define NNPORT_OPS_COMMON_ELEMENT_H

#include <math.h>

#include "base/half.h"
#include "graph/tensor.h"

static inline bool holds_floats(const tensor *t) {
    return t->type == F32 || t->type == F16 || t->type == F64 || t->type == BF16 ||
           t->type == SCALAR_F32 || t->type == SCALAR_F16;
}

/* Whether the scale and zero point give the values their meaning. Those of an int32 tensor, even a
 * bias, do not. */
static inline bool holds_quantised(const tensor *t) { return type_is_quantised(t->type); }

static inline bool holds_wide_integers(const tensor *t) {
    return t->type == I32 || t->type == I64 || t->type == U32 || t->type == U64;
}

/* The stored integer of any type but a float. A boolean gives 0 or 1, and a U64 its bits. */
static inline int64_t load_int(const tensor *t, size_t i) {
    switch (t->type) {
    case U64:
    case I64: return ((const int64_t *)t->data)[i];
    case SCALAR_I32:
    case I32: return ((const int32_t *)t->data)[i];
    case U32:
    case SCALAR_U32: return ((const uint32_t *)t->data)[i];
    case S16:
    case SYM16: return ((const int16_t *)t->data)[i];
    case U16: return ((const uint16_t *)t->data)[i];
    case U8: return ((const uint8_t *)t->data)[i];
    case SCALAR_BOOL:
    case B8: return ((const uint8_t *)t->data)[i] != 0;
    default: return ((const int8_t *)t->data)[i];
    }
}

/* The number as stored, with no regard to quantisation. */
static inline double load_stored(const tensor *t, size_t i) {
    switch (t->type) {
    case SCALAR_F32:
    case F32: return ((const float *)t->data)[i];
    case SCALAR_F16:
    case F16: return half_to_float(((const uint16_t *)t->data)[i]);
    case BF16: return bfloat_to_float(((const uint16_t *)t->data)[i]);
    case F64: return ((const double *)t->data)[i];
    case U64: return (double)((const uint64_t *)t->data)[i];
    default: return (double)load_int(t, i);
    }
}

static inline float scale_at(const tensor *t, size_t i) {
    if (t->type != PC8) return t->scale;
    const size_t channel = i / shape_span(&t->shape, t->channel_dim + 1, t->shape.rank);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a tensor that has element i is not empty
    return t->channel_scales[channel % t->shape.dim[t->channel_dim]];
}

/* The number that the element stands for. */
static inline double load_real(const tensor *t, size_t i) {
    return holds_quantised(t) ? scale_at(t, i) * (load_stored(t, i) - t->zero_point)
                              : load_stored(t, i);
}

/* Keeps the low bits, so integers wrap. A boolean becomes 0 or 1. Not for floats. */
static inline void store_int(const tensor *t, size_t i, int64_t number) {
    switch (type_size(t->type)) {
    case 8: ((int64_t *)t->data)[i] = number; break;
    case 4: ((uint32_t *)t->data)[i] = (uint32_t)number; break;
    case 2: ((uint16_t *)t->data)[i] = (uint16_t)number; break;
    default: ((uint8_t *)t->data)[i] = t->type == B8 ? number != 0 : (uint8_t)number; break;
    }
}

/* The largest number that an integer type stores, or for U64 that an int64 does. */
static inline int64_t largest_stored(int32_t type) {
    switch (type) {
    case U64:
    case I64: return INT64_MAX;
    case U32: return UINT32_MAX;
    case SCALAR_I32:
    case I32: return INT32_MAX;
    case S16:
    case SYM16: return INT16_MAX;
    case U16: return UINT16_MAX;
    case U8:
    case B8: return UINT8_MAX;
    default: return INT8_MAX;
    }
}

static inline int64_t smallest_stored(int32_t type) {
    const bool is_unsigned = type == U8 || type == U16 || type == U32 || type == U64 || type == B8;
    return is_unsigned ? 0 : -largest_stored(type) - 1;
}

/* Stores the number itself. An integer type drops the fraction and saturates; NaN becomes its
 * largest value. */
static inline void store_stored(const tensor *t, size_t i, double number) {
    if (t->type == F32) {
        ((float *)t->data)[i] = (float)number;
    } else if (t->type == F16) {
        ((uint16_t *)t->data)[i] = float_to_half((float)number);
    } else if (t->type == F64) {
        ((double *)t->data)[i] = number;
    } else if (t->type == BF16) {
        ((uint16_t *)t->data)[i] = float_to_bfloat((float)number);
    } else if (t->type == U64) {
        ((uint64_t *)t->data)[i] = number <= 0       ? 0
                                   : number < 0x1p64 ? (uint64_t)number
                                                     : UINT64_MAX;
    } else {
        const int64_t low = smallest_stored(t->type), high = largest_stored(t->type);
        store_int(t, i,
                  number <= (double)low   ? low
                  : number < (double)high ? (int64_t)number
                                          : high);
    }
}

/* Stores what stands for `number`. Quantising rounds once, halves away from zero, and saturates.
 * Not for PC8. */
static inline void store_real(const tensor *t, size_t i, double number) {
    store_stored(t, i, holds_quantised(t) ? round(number / t->scale) + t->zero_point : number);
}

/* Copies `count` elements between tensors of one type. Empty tensors may have no data. */
static inline void copy_elements(const tensor *to, size_t to_at, const tensor *from, size_t from_at,
                                 size_t count) {
    const size_t size = type_size(from->type);
    if (count)
        memcpy((char *)to->data + to_at * size, (const char *)from->data + from_at * size,
               count * size);
}

/* As copy_elements, but requantises if the scales or zero points differ. */
static inline void copy_values(const tensor *to, size_t to_at, const tensor *from, size_t from_at,
                               size_t count) {
    if (holds_quantised(to) && (to->scale != from->scale || to->zero_point != from->zero_point))
        for (size_t i = 0; i < count; i++) store_real(to, to_at + i, load_real(from, from_at + i));
    else
        copy_elements(to, to_at, from, from_at, count);
}

/* Stores the number in a scalar, with no regard to quantisation. */
static inline void store_scalar(const tensor *t, size_t i, const tensor *scalar) {
    if (holds_floats(t) || holds_floats(scalar))
        store_stored(t, i, load_stored(scalar, 0));
    else
        store_int(t, i, load_int(scalar, 0));
}

/* What an average of stored numbers stands for, once rounded to one that `t` could store.
 * Not for PC8. */
static inline double real_of_stored(const tensor *t, double stored) {
    return holds_quantised(t) ? t->scale * (round(stored) - t->zero_point) : stored;
}

/* -1, 0 or 1 as the first stored number is below, equal to or above the second; 0 beside a NaN. */
static inline int compare_stored(const tensor *a, size_t i, const tensor *b, size_t j) {
    if (holds_floats(a))
        return (load_stored(a, i) > load_stored(b, j)) - (load_stored(a, i) < load_stored(b, j));
    const int64_t flip = a->type == U64 ? INT64_MIN : 0;
    const int64_t first = load_int(a, i) ^ flip, second = load_int(b, j) ^ flip;
    return (first > second) - (first < second);
}

static inline int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}
static inline int64_t wrapping_sub(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}
static inline int64_t wrapping_mul(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

#endif
