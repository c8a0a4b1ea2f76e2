/* Boxes, for the detection kernels. These work in float32, which decides their comparisons
 * and roundings. */
#ifndef NNPORT_REFERENCE_BOX_H
#define NNPORT_REFERENCE_BOX_H

#include "drivers/reference/kernel.h"

typedef struct {
    float x1, y1, x2, y2;
} box;

static inline float load_float(const tensor *t, size_t i) { return (float)load_real(t, i); }

/* Box `index` of a tensor that holds nothing else. It fails unless the corners are in order,
 * which NaN is not. */
static inline int load_box(const tensor *t, size_t index, box *b, nnport_status *st) {
    const size_t at = 4 * index;
    *b = (box){load_float(t, at), load_float(t, at + 1), load_float(t, at + 2),
               load_float(t, at + 3)};
    if (b->x1 <= b->x2 && b->y1 <= b->y2) return 0;
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                       "box %zu must have x1 <= x2 and y1 <= y2, but is (%g, %g, %g, %g)", index,
                       b->x1, b->y1, b->x2, b->y2);
}

static inline void store_box(const tensor *t, size_t index, box b) {
    const float corners[] = {b.x1, b.y1, b.x2, b.y2};
    for (size_t i = 0; i < 4; i++) store_real(t, 4 * index + i, corners[i]);
}

static inline box box_around(float x, float y, float width, float height) {
    return (box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

static inline float area(box b) { return (b.x2 - b.x1) * (b.y2 - b.y1); }

static inline float intersection_over_union(box a, box b) {
    const float width = MIN(a.x2, b.x2) - MAX(a.x1, b.x1),
                height = MIN(a.y2, b.y2) - MAX(a.y1, b.y1);
    const float shared = width > 0 && height > 0 ? width * height : 0;
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/* Moves and resizes a box by the four deltas at `at`, `step` apart, and clips it to its (height,
 * width) in `sizes`. */
static inline box transform_box(box b, const tensor *deltas, size_t at, size_t step,
                                const tensor *sizes, size_t batch) {
    const float w = b.x2 - b.x1, h = b.y2 - b.y1;
    const float right = load_float(sizes, 2 * batch + 1), bottom = load_float(sizes, 2 * batch);
    b = box_around(
        b.x1 + w / 2 + load_float(deltas, at) * w, b.y1 + h / 2 + load_float(deltas, at + step) * h,
        w * expf(load_float(deltas, at + 2 * step)), h * expf(load_float(deltas, at + 3 * step)));
    return (box){fminf(fmaxf(b.x1, 0), right), fminf(fmaxf(b.y1, 0), bottom),
                 fminf(fmaxf(b.x2, 0), right), fminf(fmaxf(b.y2, 0), bottom)};
}

/* Which of `count` images box `index` belongs to. */
static inline int load_batch(const tensor *t, size_t index, size_t count, size_t *batch,
                             nnport_status *st) {
    const int64_t value = load_int(t, index);
    *batch = (size_t)value;
    if (value >= 0 && *batch < count) return 0;
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                       "the batch index of box %zu must be in [0, %zu), but is %d", index, count,
                       (int)value);
}

#endif
