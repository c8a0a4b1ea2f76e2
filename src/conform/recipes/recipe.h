/* A recipe gives an operation its inputs, in the order of its row, which says what type each has.
 * It may miss: a call that the row's shape function refuses is drawn again.
 *
 * Real values are near 1 in size, whatever their type, so that an output's range is known before it
 * is computed. */
#ifndef NNPORT_CONFORM_RECIPE_H
#define NNPORT_CONFORM_RECIPE_H

#include <nnport/ops.h>

#include "conform/generate.h"
#include "drivers/reference/element.h"

enum { MAX_RECIPE_INPUTS = 64, MAX_RECIPE_OUTPUTS = 6 };

typedef struct {
    const case_kind *kind;
    int32_t code;
    dice *d;
    test_case *c;
    const op_operand *list; /* a recipe may start by choosing the row's other list */
    uint32_t planned;     /* the number of inputs, which a recipe sets first if an entry repeats */
    uint32_t channel_dim; /* of per-channel operands */
    uint32_t in_count, out_count;
    tensor in[MAX_RECIPE_INPUTS];
    /* typed, and quantised at random; the row overrides what it dictates. */
    tensor out[MAX_RECIPE_OUTPUTS];
} draft;

typedef struct {
    int32_t code;
    void (*make)(draft *m);
    bool has_indices; /* it calls nnport_put_indices */
} recipe;

/* Each ends with {0}. A row that has no recipe gets tensors of one shape. */
extern const recipe nnport_tensor_recipes[], nnport_window_recipes[], nnport_sequence_recipes[];

static inline int32_t type_for(const case_kind *kind, const op_operand *entry) {
    if (entry->type == TYPE_REAL) return kind->types[0] == F16 ? SCALAR_F16 : SCALAR_F32;
    return entry->type >= 0 ? entry->type : kind->types[TYPE_T - entry->type];
}

/* ---- Sizes. ---- */

/* From 1 to 6, or now and then up to `most`, so that vector loops have several turns
 * and a remainder. */
static inline uint32_t some_size(draft *m, int32_t most) {
    const int32_t high = one_in(m->d, 3) ? most : MIN(6, most);
    return (uint32_t)between(m->d, 1, high);
}

static inline nnport_shape image_shape(bool nchw, uint32_t batches, uint32_t height, uint32_t width,
                                       uint32_t depth) {
    return nchw ? SHAPE(batches, depth, height, width) : SHAPE(batches, height, width, depth);
}

/* Of rank `least_rank` to 4, or to 5 in an extended model, and of at most `most` elements. */
nnport_shape nnport_some_shape(draft *m, int32_t least_rank, uint32_t most);

/* ---- The next input. ---- */

static inline const op_operand *next_entry(const draft *m) { return &m->list[m->in_count]; }
/* Random values from `low` to `high`, quantised to about that range. */
tensor *nnport_put_within(draft *m, nnport_shape shape, double low, double high);
/* Reals from -2 to 2, or integers from -100 to 100. */
tensor *nnport_put(draft *m, nnport_shape shape);
/* No two elements are equal, as ties have no one order. At most 120 elements. */
tensor *nnport_put_distinct(draft *m, nnport_shape shape, double low, double high);
/* From 0 to below `limit`, but for one in an invalid case. */
tensor *nnport_put_indices(draft *m, nnport_shape shape, uint32_t limit);
void nnport_put_list(draft *m, nnport_shape shape, const int32_t *values);
void nnport_put_scalar(draft *m, double value);
void nnport_omit(draft *m);

static inline void put_between(draft *m, int32_t low, int32_t high) {
    nnport_put_scalar(m, between(m->d, low, high));
}
static inline void put_activation(draft *m) {
    put_between(m, 0, one_in(m->d, 2) ? 0 : ANEURALNETWORKS_FUSED_RELU6);
}

/* Puts an axis, counted from either end, and returns it counted from the first. */
static inline uint32_t put_axis(draft *m, uint32_t rank) {
    const int32_t axis = between(m->d, 0, (int32_t)rank - 1);
    nnport_put_scalar(m, one_in(m->d, 3) ? axis - (int32_t)rank : axis);
    return (uint32_t)axis;
}

/* The stored values stay. */
static inline void quantise_as(tensor *t, float scale, int32_t zero_point) {
    if (holds_quantised(t)) t->scale = scale, t->zero_point = zero_point;
}

static inline void quantise_like(tensor *t, const tensor *other) {
    if (t->type == other->type) quantise_as(t, other->scale, other->zero_point);
}

/* Puts the first tensor of an operation that only moves elements. */
static inline tensor *put_moved(draft *m, nnport_shape shape) {
    tensor *x = nnport_put(m, shape);
    quantise_like(m->out, x);
    return x;
}

/* Sets the quantisation of `t` so that it covers about `low` to `high`, and gives it any
 * per-channel scales. */
void nnport_cover(draft *m, tensor *t, double low, double high);

/* IF and WHILE, as whole cases. */
void nnport_generate_control_flow(const case_kind *kind, dice *d, test_case *c);

#endif
