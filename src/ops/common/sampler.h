/* What a row's `sample` draws valid operands with, for the conformance kit. It puts the inputs in
 * the order of the row, which says what type each has, and the row draws those that it leaves off.
 * It may miss: a call that the shape function refuses is drawn again.
 *
 * Real values are near 1 in size, whatever their type, so that an output's range is known before it
 * is computed. */
#ifndef NNPORT_OPS_COMMON_SAMPLER_H
#define NNPORT_OPS_COMMON_SAMPLER_H

#include "ops/common/dice.h"
#include "ops/common/element.h"
#include "ops/common/operands.h"
#include "ops/table.h"

enum { MAX_SAMPLE_INPUTS = 64, MAX_SAMPLE_OUTPUTS = 6 };
/* How many elements a tensor usually has at most. */
enum { MOST_SAMPLED = 2000, MOST_DISTINCT = 120 };

struct sampler {
    /* What is asked for. */
    const op_row *row;
    const int32_t *types; /* what T, U and V stand for */
    bool extended;
    bool invalid; /* computing must fail: see CHECKS_INDICES */
    bool relaxed; /* a sample may withdraw this */
    dice *dice;
    void *(*allocate)(void *owner, size_t count, size_t size); /* zeroed, and never NULL */
    void *owner;

    /* What is drawn. */
    const op_operand *list; /* a sample may start by choosing the row's other list */
    uint32_t planned;       /* the number of inputs, which a sample sets first if one repeats */
    uint32_t channel_dim;   /* of per-channel operands */
    double share_tolerance; /* if not 0, the output is random, and only its shares are checked */
    uint32_t in_count, out_count;
    tensor in[MAX_SAMPLE_INPUTS];
    /* Typed, and quantised at random; the row overrides what it dictates. */
    tensor out[MAX_SAMPLE_OUTPUTS];
};

static inline int32_t type_for(const sampler *s, const op_operand *entry) {
    if (entry->type == TYPE_REAL) return s->types[0] == F16 ? SCALAR_F16 : SCALAR_F32;
    return entry->type >= 0 ? entry->type : s->types[TYPE_T - entry->type];
}

/* ---- Sizes. ---- */

/* From 1 to 6, or now and then up to `most`, so that vector loops have several turns
 * and a remainder. */
static inline uint32_t some_size(sampler *s, int32_t most) {
    const int32_t high = one_in(s->dice, 3) ? most : MIN(6, most);
    return (uint32_t)between(s->dice, 1, high);
}

static inline nnport_shape image_shape(bool nchw, uint32_t batches, uint32_t height, uint32_t width,
                                       uint32_t depth) {
    return nchw ? SHAPE(batches, depth, height, width) : SHAPE(batches, height, width, depth);
}

/* Of rank `least_rank` to 4, or to 5 in an extended model, and of at most `most` elements. */
nnport_shape nnport_some_shape(sampler *s, int32_t least_rank, uint32_t most);
/* Chooses a box within a shape, and returns its size. */
nnport_shape nnport_some_box(sampler *s, const nnport_shape *shape, nnport_shape *begin);

/* ---- The next input. ---- */

static inline const op_operand *next_entry(const sampler *s) { return &s->list[s->in_count]; }

/* Random values from `low` to `high`, quantised to about that range. */
tensor *nnport_put_within(sampler *s, nnport_shape shape, double low, double high);

/* As the row says; or reals from -2 to 2, and integers from -100 to 100. */
tensor *nnport_put(sampler *s, nnport_shape shape);
/* No two elements are equal, as ties have no one order. At most MOST_DISTINCT elements. */
tensor *nnport_put_distinct(sampler *s, nnport_shape shape, double low, double high);
/* From 0 to below `limit`, but for one in an invalid case. */
tensor *nnport_put_indices(sampler *s, nnport_shape shape, uint32_t limit);
void nnport_put_list(sampler *s, nnport_shape shape, const int32_t *values);
void nnport_put_scalar(sampler *s, double value);
/* What the row says. A tensor has the shape of the first, unless its rank is fixed. */
void nnport_put_stated(sampler *s);
void nnport_omit(sampler *s);

static inline void put_between(sampler *s, int32_t low, int32_t high) {
    nnport_put_scalar(s, between(s->dice, low, high));
}

/* Puts an axis, counted from either end, and returns it counted from the first. */
static inline uint32_t put_axis(sampler *s, uint32_t rank) {
    const int32_t axis = between(s->dice, 0, (int32_t)rank - 1);
    nnport_put_scalar(s, one_in(s->dice, 3) ? axis - (int32_t)rank : axis);
    return (uint32_t)axis;
}

static inline void put_shape(sampler *s, nnport_shape shape) {
    nnport_put_list(s, SHAPE(shape.rank), (const int32_t *)shape.dim);
}

/* The stored values stay. */
static inline void quantise_as(tensor *t, float scale, int32_t zero_point) {
    if (!holds_quantised(t)) return;
    t->scale = scale;
    t->zero_point = zero_point;
}

static inline void quantise_like(tensor *t, const tensor *other) {
    if (t->type == other->type) quantise_as(t, other->scale, other->zero_point);
}

/* Puts the first tensor of an operation that only moves elements. */
static inline tensor *put_moved(sampler *s, nnport_shape shape) {
    tensor *x = nnport_put(s, shape);
    quantise_like(s->out, x);
    return x;
}

/* Sets the quantisation of `t` so that it covers about `low` to `high`, and gives it any
 * per-channel scales. */
void nnport_cover(sampler *s, tensor *t, double low, double high);

#endif
