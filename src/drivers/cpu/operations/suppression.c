/* NON_MAX_SUPPRESSION. A box meets those that were kept only when it comes to the top of a heap. */
#include "ops/families/suppression.h"

#include "base/half.h"
#include "drivers/cpu/operations/heap.h"

typedef struct {
    size_t count, limit;
} selection;

typedef struct {
    float top, left, bottom, right;
} corners;

typedef struct {
    float score;
    uint32_t met; /* of the kept boxes */
} candidate;

typedef struct {
    const corners *boxes;
    float max_iou, min_score, sigma;
    corners *kept;
    size_t kept_count;
} suppressor;

static corners upright(corners c) {
    return (corners){fminf(c.top, c.bottom), fminf(c.left, c.right), fmaxf(c.top, c.bottom),
                     fmaxf(c.left, c.right)};
}

static float area(corners c) { return (c.right - c.left) * (c.bottom - c.top); }

static float overlap(corners a, corners b) {
    const float width = MIN(a.right, b.right) - MAX(a.left, b.left);
    const float height = MIN(a.bottom, b.bottom) - MAX(a.top, b.top);
    const float shared = width > 0 && height > 0 ? width * height : 0;
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/* Returns whether it is still in the running. */
static bool meet_kept(const suppressor *s, size_t index, candidate *c) {
    const corners own = upright(s->boxes[index]);
    for (; c->met < s->kept_count; c->met++) {
        const float iou = overlap(s->kept[c->met], own);
        if (iou >= s->max_iou) return false;
        if (s->sigma > 0) c->score *= expf(-0.5f / s->sigma * iou * iou);
        if (!(c->score > s->min_score)) return false;
    }
    return true;
}

/* The best score, and then the lowest index, is the least entry. */
static int64_t entry_for(float score, size_t index) {
    const int32_t size = (int32_t)float_bits(fabsf(score));
    return entry_of(score < 0 ? size : -size, index);
}

/* Returns how many are left. */
static size_t meet_all(const suppressor *s, candidate *candidates, int64_t *heap, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t index = (uint32_t)heap[i];
        if (meet_kept(s, index, &candidates[index]))
            heap[left++] = entry_for(candidates[index].score, index);
    }
    make_heap(heap, left);
    return left;
}

static void plan(program *p, node *n) {
    (void)p;
    const selection *sizes = n->parameters;
    n->kernel = "suppression";
    n->units = 1;
    n->scratch = sizes->count * (sizeof(int64_t) + sizeof(candidate) + sizeof(corners));
}

static float number_at(const node *n, const worker *w, int input) {
    return *(const float *)address_of(w, n->in[input]);
}

/* The result is the indices, the scores and their count. */
static void run(const node *n, worker *w, size_t begin, size_t end) {
    (void)begin;
    (void)end;
    const selection *sizes = n->parameters;
    int64_t *heap = (int64_t *)w->scratch;
    candidate *candidates = (candidate *)(heap + sizes->count);
    suppressor s = {(const corners *)address_of(w, n->in[NMS_BOXES]), number_at(n, w, NMS_MAX_IOU),
                    number_at(n, w, NMS_MIN_SCORE), number_at(n, w, NMS_SIGMA),
                    (corners *)(candidates + sizes->count)};
    const float *scores = (const float *)address_of(w, n->in[NMS_SCORES]);
    int32_t *indices = memset(address_of(w, n->out), 0, n->out->bytes);
    float *kept_scores = (float *)(indices + sizes->limit);
    size_t left = 0;
    for (size_t i = 0; i < sizes->count; i++) {
        candidates[i] = (candidate){scores[i]};
        heap[left] = entry_for(scores[i], i);
        left += scores[i] > s.min_score;
    }
    make_heap(heap, left);
    while (left && s.kept_count < sizes->limit) {
        const size_t index = (uint32_t)*heap;
        candidate *c = &candidates[index];
        const float before = c->score;
        const bool stays = meet_kept(&s, index, c);
        if (stays && c->score != before) {
            sink(heap, left, 0, entry_for(c->score, index));
            continue;
        }
        left--;
        sink(heap, left, 0, heap[left]);
        if (!stays) continue;
        indices[s.kept_count] = (int32_t)index;
        kept_scores[s.kept_count] = c->score;
        s.kept[s.kept_count++] = upright(s.boxes[index]);
        /* Softening raises a negative score, so none can wait. */
        if (s.sigma > 0 && s.min_score < 0) left = meet_all(&s, candidates, heap, left);
    }
    indices[2 * sizes->limit] = (int32_t)s.kept_count;
}

static const node_kind kind = {plan, run, .parameter_size = sizeof(selection)};

static void suppress(const op *o) {
    program *p = o->p;
    const selection sizes = {in_operand(o, NMS_BOXES)->shape.dim[0],
                             shape_count(&out_operand(o, NMS_OUT_INDICES)->shape)};
    if (!sizes.count) {
        nnport_hand_over(o);
        return;
    }
    node *n = nnport_new_node(p, &kind, NULL, (2 * sizes.limit + 1) * 4);
    *(selection *)n->parameters = sizes;
    for (uint32_t i = NMS_BOXES; i <= NMS_SIGMA; i++)
        if (i != NMS_LIMIT) n->in[i] = nnport_arrange(p, nnport_input(o, i), PLAIN_ORDER).value;
    const view all = nnport_view(nnport_add_node(p, n), 4, SHAPE(2 * sizes.limit + 1), PLAIN_ORDER);
    for (uint32_t i = NMS_OUT_INDICES; i <= NMS_OUT_COUNT; i++) {
        const uint32_t count = i == NMS_OUT_COUNT ? 1 : sizes.limit;
        nnport_set_output(o, i, nnport_view_slice(all, 0, i * sizes.limit, count, 1));
    }
}

RULES(suppression) = {
    {NNPORT_OP_NON_MAX_SUPPRESSION, TYPE_BIT(I32), suppress},
    {0},
};
