/* Boxes, for the detection operations. These work in float32, which decides their comparisons and
 * roundings. In their rows T is the type of scores and maps, and U that of coordinates. */
#ifndef NNPORT_OPS_COMMON_BOX_H
#define NNPORT_OPS_COMMON_BOX_H

#include "ops/common/family.h"

extern const op_typing nnport_with_coordinates[];

/* ---- Shapes. Quantised coordinates count eighths of a pixel. ---- */

int nnport_expect_coordinates(const op_call *call, uint32_t input, nnport_shape shape);
void nnport_set_coordinates(tensor *out, nnport_shape shape);
/* Of scores whose last dimension counts the classes. */
int nnport_expect_classes(const op_call *call, uint32_t input);

/* ---- One box. ---- */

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
    const float width = MIN(a.x2, b.x2) - MAX(a.x1, b.x1);
    const float height = MIN(a.y2, b.y2) - MAX(a.y1, b.y1);
    const float shared = width > 0 && height > 0 ? width * height : 0;
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/* Moves and resizes a box by the four deltas at `at`, `step` apart, and clips it to its (height,
 * width) in `sizes`. */
static inline box transform_box(box b, const tensor *deltas, size_t at, size_t step,
                                const tensor *sizes, size_t batch) {
    const float w = b.x2 - b.x1;
    const float h = b.y2 - b.y1;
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

/* ---- Choosing among boxes. ---- */

typedef struct {
    box box;
    float score;
    uint32_t label, row;
} candidate;

/* For qsort: best first and NaN last. Ties go to the lower label, then to the lower row. */
int nnport_by_score(const void *left, const void *right);
/* Sorts, and returns how many are within the limit. */
size_t nnport_keep_best(candidate *list, size_t count, size_t limit);
/* Hard suppression. It moves those that are kept to the front, best first, and counts them. */
size_t nnport_suppress(candidate *list, size_t count, size_t limit, float iou_max);
/* Runs `select` with room for `count` candidates. */
int nnport_with_candidates(const op_call *call, size_t count,
                           int (*select)(const op_call *, candidate *));

/* A scalar that sets no limit where it is below `least`. */
static inline size_t load_limit(const tensor *t, int64_t least) {
    return load_int(t, 0) < least ? SIZE_MAX : (size_t)load_int(t, 0);
}

static inline void swap(candidate *a, candidate *b) {
    const candidate first = *a;
    *a = *b;
    *b = first;
}

/* ---- Samples. Coordinates are eighths, which every type holds exactly. ---- */

tensor *nnport_put_coordinates(sampler *s, nnport_shape shape, double value);
/* Corners, within a square of this side. */
void nnport_put_boxes(sampler *s, nnport_shape shape, uint32_t side);
/* In order, as boxes of one image must be together. */
void nnport_put_batch_indices(sampler *s, uint32_t boxes, uint32_t batches);

/* Thresholds that no sampled score or overlap comes near. */
// clang-format off
#define MIN_SCORE(name) {name, TYPE_REAL, .sample = {0.2003f, 0.2003f}}
#define MAX_IOU {"max_iou", TYPE_REAL, .sample = {0.4003f, 0.4003f}}
// clang-format on

#endif
