/* A tensor while a model runs. */
#ifndef NNPORT_RUNTIME_SLOT_H
#define NNPORT_RUNTIME_SLOT_H

#include "base/alloc.h"
#include "graph/tensor.h"
#include "graph/vendor.h"

/* All that can differ between runs, but for the data. */
typedef struct {
    nnport_shape shape;
    float scale; /* an operation may dictate its result's quantisation */
    int32_t zero_point;
    bool omitted;
} layout;

typedef struct {
    layout layout;
    bool owned;     /* if not, `data` is borrowed */
    bool on_device; /* a borrowed `data` is a driver's buffer, and no address */
    uint32_t limit; /* of a client's output: the bytes that can be delivered. 0 for other values. */
    void *data;
    size_t capacity;
} slot;

static inline layout layout_of(const nnport_operand *o) {
    return (layout){o->shape, o->scale, o->zero_point, o->lifetime == NNPORT_OMITTED};
}

static inline bool layout_equal(const layout *a, const layout *b) {
    if (a->omitted || b->omitted) return a->omitted == b->omitted;
    return !memcmp(&a->shape, &b->shape, sizeof a->shape) && a->scale == b->scale &&
           a->zero_point == b->zero_point;
}

/* The bytes in a tensor of known shape, saturating. The opaque types count one per element. */
static inline uint64_t byte_size(int32_t type, const nnport_shape *shape) {
    const size_t element = element_size(type);
    return saturating_mul(shape_count(shape), MAX(element, 1));
}

/* Fills in what `shape` leaves unknown from `other`, which agrees with it. */
static inline void shape_refine(nnport_shape *shape, const nnport_shape *other) {
    if (shape->rank == NNPORT_UNKNOWN) *shape = *other;
    if (other->rank == NNPORT_UNKNOWN) return;
    for (uint32_t i = 0; i < shape->rank; i++)
        if (shape->dim[i] == NNPORT_UNKNOWN) shape->dim[i] = other->dim[i];
}

static inline void slot_free(slot *v) {
    if (v->owned) free(v->data);
}

/* Moves to a buffer of its own, if the present one is too small. The contents are lost. */
static inline int slot_reserve(slot *v, size_t length, nnport_status *st) {
    if (length <= v->capacity) return 0;
    /* A buffer that has to grow once, in a loop say, is likely to again. */
    const size_t capacity = v->owned ? MAX(length, v->capacity + v->capacity / 2) : length;
    void *data = nnport_alloc_aligned(capacity);
    if (!data)
        return nnport_fail(st, ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a tensor of %zu bytes",
                           length);
    slot_free(v);
    v->owned = true;
    v->data = data;
    v->capacity = capacity;
    return 0;
}

static inline int slot_store(slot *v, const void *data, size_t length, nnport_status *st) {
    TRY(slot_reserve(v, length, st));
    if (length) memcpy(v->data, data, length);
    return 0;
}

#endif
