#include "ops/common/box.h"

const op_typing nnport_with_coordinates[] = {
    {3, T_F32, T_F32}, {3, T_F16, T_F16}, {3, T_Q8, T_U16}, {0}};

static const float COORDINATE_SCALE = 0.125f;

int nnport_expect_coordinates(const op_call *call, uint32_t input, nnport_shape shape) {
    TRY(nnport_expect_shape(call, input, shape));
    return type_is_quantised(call->in[input].type)
               ? nnport_expect_quantisation(call, input, COORDINATE_SCALE, 0)
               : 0;
}

void nnport_set_coordinates(tensor *out, nnport_shape shape) {
    out->shape = shape;
    set_quantisation(out, COORDINATE_SCALE, 0);
}

int nnport_expect_classes(const op_call *call, uint32_t input) {
    const uint32_t classes = dim_from_end(&call->in[input].shape, 0);
    REQUIRE(classes >= 2 && classes < UINT32_MAX / 4,
            "scores must have from 2 to %u classes, background included, not %u",
            UINT32_MAX / 4 - 1, classes);
    return 0;
}

int nnport_by_score(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score)) return isnan(a->score) ? 1 : -1;
    if (islessgreater(a->score, b->score)) return a->score > b->score ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

size_t nnport_keep_best(candidate *list, size_t count, size_t limit) {
    qsort(list, count, sizeof *list, nnport_by_score);
    return MIN(count, limit);
}

/* Restores a heap that grows downwards from `root`, so that its best candidate is
 * last in memory. */
static void sift_down(candidate *root, size_t count, size_t node) {
    for (size_t child; (child = 2 * node + 1) < count; node = child) {
        if (child + 1 < count && nnport_by_score(root - child - 1, root - child) < 0) child++;
        if (nnport_by_score(root - node, root - child) < 0) break;
        swap(root - node, root - child);
    }
}

/*  Detectors keep tens of their thousands of boxes, so a heap at the back of the list
 * orders only those reached. */
size_t nnport_suppress(candidate *list, size_t count, size_t limit, float iou_max) {
    if (!count) return 0;
    candidate *root = list + count - 1;
    for (size_t node = count / 2; node--;) sift_down(root, count, node);
    size_t kept = 0;
    while (count && kept < limit) {
        count--;
        candidate *best = root - count;
        swap(root, best);
        sift_down(root, count, 0);
        size_t i = 0;
        while (i < kept && !(intersection_over_union(best->box, list[i].box) >= iou_max)) i++;
        if (i == kept) list[kept++] = *best;
    }
    return kept;
}

int nnport_with_candidates(const op_call *call, size_t count,
                           int (*select)(const op_call *, candidate *)) {
    candidate *list = alloc_array(count, sizeof *list);
    const int rc =
        list ? select(call, list) : nnport_out_of_memory(call->st, "the candidate boxes");
    free(list);
    return rc;
}

tensor *nnport_put_coordinates(sampler *s, nnport_shape shape, double value) {
    tensor *t = nnport_put(s, shape);
    quantise_as(t, COORDINATE_SCALE, 0);
    for (size_t i = 0; i < shape_count(&shape); i++) store_real(t, i, value);
    return t;
}

void nnport_put_boxes(sampler *s, nnport_shape shape, uint32_t side) {
    const tensor *t = nnport_put_coordinates(s, shape, 0);
    for (size_t i = 0; i < shape_count(&shape); i++) {
        const int32_t after = i % 4 < 2 ? 0 : (int32_t)(8 * load_real(t, i - 2)) + 1;
        store_real(t, i, between(s->dice, after, (int32_t)(i % 4 < 2 ? 4 * side : 8 * side)) / 8.0);
    }
}

void nnport_put_batch_indices(sampler *s, uint32_t boxes, uint32_t batches) {
    const tensor *t = nnport_put_indices(s, SHAPE(boxes), batches);
    for (uint32_t i = 0; i < boxes - s->invalid; i++) store_int(t, i, i * batches / boxes);
}
