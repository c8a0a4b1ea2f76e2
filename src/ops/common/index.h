/* Positions in tensors of any rank. An index holds one coordinate per dimension. */
#ifndef NNPORT_OPS_COMMON_INDEX_H
#define NNPORT_OPS_COMMON_INDEX_H

#include "ops/common/element.h"

/* Steps an index through a shape in row-major order. After the last position it is all
 * zeros again. */
static inline void next_index(uint32_t *index, const nnport_shape *shape) {
    for (uint32_t d = shape->rank; d-- && ++index[d] == shape->dim[d];) index[d] = 0;
}

/* A position as coordinates, and counted in row-major order. */
typedef struct {
    size_t flat, count;
    uint32_t index[NNPORT_MAX_RANK];
} cursor;

static inline void advance(cursor *at, const nnport_shape *shape) {
    at->flat++;
    next_index(at->index, shape);
}

#define EACH_INDEX(at, shape)                                                  \
    for (cursor at = {.count = shape_count(&(shape))}; (at).flat < (at).count; \
         advance(&(at), &(shape)))

/* The element of `shape` that an index of `rank` coordinates reads, with broadcasting. */
static inline size_t element_at(const nnport_shape *shape, const uint32_t *index, uint32_t rank) {
    size_t at = 0;
    for (uint32_t d = 0; d < shape->rank; d++)
        if (shape->dim[d] != 1) at = at * shape->dim[d] + index[rank - shape->rank + d];
    return at;
}

/* Element i of `axes` as a dimension of `x`: negative ones count from the end. */
static inline uint32_t load_axis(const tensor *axes, size_t i, const tensor *x) {
    const int64_t axis = load_int(axes, i);
    return (uint32_t)(axis < 0 ? axis + x->shape.rank : axis);
}

/* A tensor seen as [outer, length, inner] around one axis. A lane is the `length` elements
 * along that axis. */
typedef struct {
    size_t outer, length, inner;
} lanes;

static inline lanes lanes_of(const tensor *t, uint32_t axis) {
    const nnport_shape *shape = &t->shape;
    return (lanes){shape_span(shape, 0, axis), shape->dim[axis],
                   shape_span(shape, axis + 1, shape->rank)};
}

/* Where a lane starts, counting lanes in row-major order. Its elements are `inner` apart. */
static inline size_t lane_start(const lanes *l, size_t lane) {
    return lane / l->inner * l->length * l->inner + lane % l->inner;
}

#endif
