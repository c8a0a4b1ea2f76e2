/* Element-wise operations, reductions, and those that move elements. */
#include "conform/recipes/recipe.h"
#include "graph/ops/shape.h"

enum { MOST = 2000, MOST_DISTINCT = 120 };

/* ---- Element by element. ---- */

/* Now and then with dimensions of 1, or fewer of them. */
static nnport_shape broadcast_part(draft *m, nnport_shape shape) {
    if (!one_in(m->d, 3)) return shape;
    for (uint32_t i = 0; i < shape.rank; i++)
        if (one_in(m->d, 2)) shape.dim[i] = 1;
    return shape_without(&shape, (1u << between(m->d, 0, (int32_t)shape.rank - 1)) - 1);
}

static void binary(draft *m) {
    const nnport_shape shape = nnport_some_shape(m, 1, MOST);
    const tensor *a = nnport_put(m, broadcast_part(m, shape));
    tensor *b = nnport_put(m, broadcast_part(m, shape));
    if (one_in(m->d, 3)) quantise_like(b, a), quantise_like(m->out, a);
    if (m->code == ANEURALNETWORKS_DIV || m->code == NNPORT_OP_FLOOR_MOD)
        for (size_t i = 0; i < shape_count(&b->shape); i++)
            if (fabs(load_stored(b, i)) < 0.25) store_stored(b, i, 1);
    if (next_entry(m)->name) put_activation(m);
}

/* Few values, so that some are equal, and none so near another that rounding could swap them. */
static void comparison(draft *m) {
    binary(m);
    for (tensor *t = m->in; t < m->in + 2; t++) {
        if (t->type == B8) continue;
        quantise_as(t, one_in(m->d, 2) ? 0.5f : 0.25f,
                    (t->type == U8 ? 128 : 0) + between(m->d, -50, 50));
        for (size_t i = 0; i < shape_count(&t->shape); i++) store_real(t, i, between(m->d, -3, 3));
    }
}

static void power(draft *m) {
    const nnport_shape shape = nnport_some_shape(m, 1, MOST);
    const bool whole = m->out->type == I32 || m->out->type == I64;
    nnport_put_within(m, broadcast_part(m, shape), whole ? -4 : 0.25, 3);
    nnport_put_within(m, broadcast_part(m, shape), whole ? 0 : -2, 3);
}

static void positive(draft *m) { nnport_put_within(m, nnport_some_shape(m, 1, MOST), 0.125, 8); }
static void wide(draft *m) { nnport_put_within(m, nnport_some_shape(m, 1, MOST), -8, 8); }

/* CAST takes stored values, and only those that the new type holds have one result. */
static void cast(draft *m) {
    tensor *x = nnport_put_within(m, nnport_some_shape(m, 1, MOST), 0, 100);
    quantise_as(x, 1, 0);
    quantise_as(m->out, 1, 0);
    for (size_t i = 0; holds_quantised(x) && i < shape_count(&x->shape); i++)
        store_int(x, i, between(m->d, 0, 100));
}

static void bitcast(draft *m) {
    nnport_shape shape = nnport_some_shape(m, 2, MOST);
    const size_t from = type_size(m->kind->types[0]), to = type_size(m->out->type);
    if (to > from) shape.dim[shape.rank - 1] = (uint32_t)(to / from);
    nnport_put(m, shape);
}

/* ---- Along axes. ---- */

static void put_likely_last_axis(draft *m, const tensor *x) {
    one_in(m->d, 2) ? nnport_put_scalar(m, -1) : (void)put_axis(m, x->shape.rank);
}

static void softmax(draft *m) {
    const tensor *x = nnport_put_within(m, nnport_some_shape(m, 1, MOST), -4, 4);
    set_unit_quantisation(m->out);
    nnport_put_scalar(m, one_in(m->d, 2) ? 1 : real_between(m->d, 0.25, 2));
    put_likely_last_axis(m, x);
}

static void normalisation(draft *m) {
    const tensor *x = nnport_put_within(m, nnport_some_shape(m, 1, MOST), -2, 2);
    if (m->code == ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION) {
        put_between(m, 0, 4);
        for (int i = 0; i < 3; i++) nnport_put_scalar(m, real_between(m->d, 0.25, 1));
    }
    put_likely_last_axis(m, x);
}

static void reduce(draft *m) {
    const int32_t least_rank = one_in(m->d, 8) ? 1 : 2;
    const nnport_shape shape =
        nnport_some_shape(m, least_rank, m->code == ANEURALNETWORKS_REDUCE_PROD ? 12 : 600);
    const tensor *x = nnport_put_within(m, shape, -2, 2);
    for (size_t i = 0; x->type == B8 && i < shape_count(&shape); i++)
        store_int(x, i, one_in(m->d, 6) != (m->code == ANEURALNETWORKS_REDUCE_ALL));
    const int32_t rank = (int32_t)shape.rank, count = between(m->d, 1, one_in(m->d, 2) ? rank : 1);
    int32_t axes[NNPORT_MAX_RANK];
    for (int32_t i = 0; i < count; i++) axes[i] = between(m->d, -rank, rank - 1);
    nnport_put_list(m, SHAPE((uint32_t)count), axes);
    put_between(m, 0, 1);
}

static void ranking(draft *m) {
    const tensor *x = nnport_put_distinct(m, nnport_some_shape(m, 1, MOST_DISTINCT), -2, 2);
    if (m->code == ANEURALNETWORKS_TOPK_V2)
        put_between(m, 1, (int32_t)dim_from_end(&x->shape, 0));
    else
        put_axis(m, x->shape.rank);
}

static void cumulative_sum(draft *m) {
    put_axis(m, nnport_put(m, nnport_some_shape(m, 1, MOST))->shape.rank);
    put_between(m, 0, 1);
    put_between(m, 0, 1);
}

/* ---- Shapes. ---- */

static void put_shape(draft *m, nnport_shape shape) {
    nnport_put_list(m, SHAPE(shape.rank), (const int32_t *)shape.dim);
}

static void reshape(draft *m) {
    uint32_t left = (uint32_t)shape_count(&put_moved(m, nnport_some_shape(m, 1, MOST))->shape);
    nnport_shape shape = {(uint32_t)between(m->d, 1, 4)};
    for (uint32_t i = shape.rank; --i; left /= shape.dim[i])
        for (shape.dim[i] = some_size(m, 12); left % shape.dim[i];) shape.dim[i]--;
    shape.dim[0] = left;
    if (one_in(m->d, 3)) shape.dim[roll(m->d) % shape.rank] = (uint32_t)-1;
    put_shape(m, shape);
}

static void squeeze(draft *m) {
    nnport_shape shape = nnport_some_shape(m, 2, MOST);
    const int32_t axis = between(m->d, 0, (int32_t)shape.rank - 1);
    shape.dim[axis] = 1;
    put_moved(m, shape);
    one_in(m->d, 3) ? nnport_omit(m) : nnport_put_list(m, SHAPE(1), &axis);
}

static void expand(draft *m) {
    put_axis(m, put_moved(m, nnport_some_shape(m, 1, MOST))->shape.rank + 1);
}

static void fill(draft *m) {
    put_shape(m, nnport_some_shape(m, 1, MOST));
    put_between(m, -9, 9);
}

static void range(draft *m) {
    const int32_t start = between(m->d, -9, 9), step = one_in(m->d, 2) ? 2 : -1;
    const int32_t values[] = {start, start + step * between(m->d, 1, 20), step};
    for (size_t i = 0; i < COUNT_OF(values); i++) nnport_put_list(m, SHAPE(1), &values[i]);
}

static void uniform(draft *m) {
    put_shape(m, nnport_some_shape(m, 1, MOST));
    nnport_put(m, SHAPE(4));
    nnport_put_within(m, SHAPE(1), 0, 1000);
}

static void fourier(draft *m) {
    const uint32_t height = 1u << between(m->d, 0, 3), width = 1u << between(m->d, 1, 5);
    nnport_put(m, SHAPE(some_size(m, 3), height, width));
}

/* ---- Reordering. ---- */

static void transpose(draft *m) {
    nnport_shape order = {put_moved(m, nnport_some_shape(m, 1, MOST))->shape.rank};
    for (uint32_t i = 0; i < order.rank; i++) {
        const size_t place = roll(m->d) % (i + 1);
        order.dim[i] = order.dim[place];
        order.dim[place] = i;
    }
    one_in(m->d, 6) ? nnport_omit(m) : put_shape(m, order);
}

static void reverse(draft *m) {
    const int32_t axis =
        between(m->d, 0, (int32_t)put_moved(m, nnport_some_shape(m, 1, MOST))->shape.rank - 1);
    nnport_put_list(m, SHAPE(1), &axis);
}

/* CHANNEL_SHUFFLE and SPLIT: a count that divides one axis. */
static void divide(draft *m) {
    nnport_shape shape = nnport_some_shape(m, 1, MOST / 4);
    const int32_t parts = between(m->d, 1, 4), axis = between(m->d, 0, (int32_t)shape.rank - 1);
    const bool split = m->code == ANEURALNETWORKS_SPLIT;
    shape.dim[axis] *= (uint32_t)parts;
    put_moved(m, shape);
    nnport_put_scalar(m, split ? axis : parts);
    nnport_put_scalar(m, split ? parts : axis);
    if (split) m->out_count = (uint32_t)parts;
}

static void join(draft *m) {
    nnport_shape shape = nnport_some_shape(m, 1, MOST / 4);
    const bool pack = m->code == ANEURALNETWORKS_PACK, alike = pack || !one_in(m->d, 3);
    const int32_t parts = between(m->d, 1, 4), axis = between(m->d, 0, (int32_t)shape.rank - !pack);
    m->planned = (uint32_t)parts + 1;
    if (pack) nnport_put_scalar(m, axis);
    const tensor *first = put_moved(m, shape);
    for (int32_t i = 1; i < parts; i++) {
        if (!pack) shape.dim[axis] = some_size(m, 20);
        tensor *part = nnport_put(m, shape);
        if (alike) quantise_like(part, first);
    }
    if (!pack) nnport_put_scalar(m, axis);
}

static void pad(draft *m) {
    const tensor *x = put_moved(m, nnport_some_shape(m, 1, MOST / 8));
    const bool mirror = m->code == ANEURALNETWORKS_MIRROR_PAD;
    const int32_t mode = between(m->d, 0, 1);
    int32_t paddings[2 * NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < 2 * x->shape.rank; i++)
        paddings[i] =
            between(m->d, 0, mirror ? MIN((int32_t)x->shape.dim[i / 2] - 1 + mode, 3) : 2);
    nnport_put_list(m, SHAPE(x->shape.rank, 2), paddings);
    if (next_entry(m)->name) nnport_put_scalar(m, mirror ? mode : between(m->d, 0, 100));
}

static void tile(draft *m) {
    nnport_shape multiples = put_moved(m, nnport_some_shape(m, 1, MOST / 16))->shape;
    for (uint32_t i = 0; i < multiples.rank; i++) multiples.dim[i] = some_size(m, 3);
    put_shape(m, multiples);
}

/* ---- Selecting. ---- */

/* Chooses a box within a shape, and returns its size. */
static nnport_shape box_within(draft *m, const nnport_shape *shape, nnport_shape *begin) {
    nnport_shape size = *begin = *shape;
    for (uint32_t i = 0; i < shape->rank; i++) {
        size.dim[i] = (uint32_t)between(m->d, 1, (int32_t)shape->dim[i]);
        begin->dim[i] = (uint32_t)between(m->d, 0, (int32_t)(shape->dim[i] - size.dim[i]));
    }
    return size;
}

static void slice(draft *m) {
    nnport_shape begin,
        size = box_within(m, &put_moved(m, nnport_some_shape(m, 1, MOST))->shape, &begin);
    if (one_in(m->d, 4)) size.dim[0] = (uint32_t)-1;
    put_shape(m, begin);
    put_shape(m, size);
}

static void strided_slice(draft *m) {
    const nnport_shape *x = &put_moved(m, nnport_some_shape(m, 1, MOST))->shape;
    nnport_shape begin, size = box_within(m, x, &begin);
    int32_t lists[3][NNPORT_MAX_RANK], masks[3] = {0};
    for (uint32_t i = 0; i < x->rank; i++) {
        const int32_t low = (int32_t)begin.dim[i], high = low + (int32_t)size.dim[i],
                      all = (int32_t)x->dim[i];
        const bool shrink = size.dim[i] == 1 && one_in(m->d, 3),
                   backwards = !shrink && one_in(m->d, 4);
        lists[0][i] = (backwards ? high - 1 : low) - (!shrink && one_in(m->d, 4) ? all : 0);
        lists[1][i] = backwards ? low - 1 - all : high;
        lists[2][i] = (backwards ? -1 : 1) * (shrink ? 1 : between(m->d, 1, 3));
        for (int k = 0; k < 3; k++) masks[k] |= (k == 2 ? shrink : !shrink && one_in(m->d, 5)) << i;
    }
    for (int k = 0; k < 3; k++) nnport_put_list(m, SHAPE(x->rank), lists[k]);
    for (int k = 0; k < 3; k++) nnport_put_scalar(m, masks[k]);
}

static void update_slice(draft *m) {
    const tensor *x = put_moved(m, nnport_some_shape(m, 1, MOST));
    nnport_shape begin;
    quantise_like(nnport_put(m, box_within(m, &x->shape, &begin)), x);
    put_shape(m, begin);
}

static void unpack(draft *m) {
    const nnport_shape shape = nnport_some_shape(m, 1, MOST);
    const int32_t bits = 2 * between(m->d, 1, 2);
    nnport_put(m, SHAPE(div_up(shape_count(&shape) * bits, 8)));
    put_shape(m, shape);
    nnport_put_scalar(m, bits);
    m->out->shape = shape;
    nnport_cover(m, m->out, -2, 2);
}

static void dequantize_blocks(draft *m) {
    const nnport_shape blocks = SHAPE(some_size(m, 8), some_size(m, 4));
    nnport_put(m, SHAPE(blocks.dim[0] * some_size(m, 2), blocks.dim[1] * some_size(m, 32)));
    nnport_put_within(m, blocks, -0.01, 0.01);
    if (one_in(m->d, 2))
        nnport_put(m, blocks);
    else
        nnport_omit(m);
}

static void gather(draft *m) {
    const nnport_shape *x = &put_moved(m, nnport_some_shape(m, 1, MOST / 4))->shape;
    const uint32_t axis = put_axis(m, x->rank), count = some_size(m, 9);
    const bool batched = m->code == NNPORT_OP_BATCH_GATHER && axis;
    nnport_put_indices(m, batched || one_in(m->d, 4) ? SHAPE(x->dim[0], count) : SHAPE(count),
                       x->dim[axis]);
    if (next_entry(m)->name) nnport_put_scalar(m, batched);
}

static void gather_or_scatter(draft *m) {
    const tensor *x = put_moved(m, nnport_some_shape(m, 2, MOST / 4));
    const uint32_t depth = (uint32_t)between(m->d, 1, 2), count = some_size(m, 9);
    nnport_put_indices(m, SHAPE(count, depth),
                       depth == 1 ? x->shape.dim[0] : MIN(x->shape.dim[0], x->shape.dim[1]));
    if (m->kind->invalid) store_int(&m->in[1], 0, 1000);
    if (m->code == NNPORT_OP_GATHER_ND) return;
    nnport_shape updates = shape_without(&x->shape, depth - 1);
    updates.dim[0] = count;
    quantise_like(nnport_put_within(m, updates, -1, 1), x);
    put_between(m, NNPORT_COMBINE_REPLACE,
                holds_floats(x) || holds_wide_integers(x) ? NNPORT_COMBINE_MIN : 0);
}

static void passing_check(draft *m) {
    const tensor *holds = nnport_put(m, put_moved(m, nnport_some_shape(m, 1, MOST))->shape);
    for (size_t i = 0; i < shape_count(&holds->shape); i++) store_int(holds, i, true);
    nnport_put(m, SHAPE(some_size(m, 40)));
}

/* Many zeros and repeats. */
static void sparse(draft *m) {
    const tensor *x = put_moved(m, m->code == NNPORT_OP_UNIQUE ? SHAPE(some_size(m, 40))
                                                               : nnport_some_shape(m, 1, 200));
    for (size_t i = 0; i < shape_count(&x->shape); i++) store_real(x, i, one_in(m->d, 2));
}

static void lookup(draft *m) {
    const nnport_shape values = nnport_some_shape(m, 2, MOST);
    const bool hashed = m->code == ANEURALNETWORKS_HASHTABLE_LOOKUP;
    nnport_put_indices(m, SHAPE(some_size(m, 9)), values.dim[0] << hashed);
    if (hashed) {
        const tensor *keys = nnport_put(m, SHAPE(values.dim[0]));
        for (uint32_t i = 0; i < values.dim[0]; i++) store_int(keys, i, 2 * i + one_in(m->d, 2));
    }
    put_moved(m, values);
}

static void projection(draft *m) {
    const int32_t mode = between(m->d, 1, 3);
    m->c->relaxed = false; /* the seeds' bits are hashed */
    nnport_put(m, SHAPE(some_size(m, 6), some_size(m, 20)));
    const uint32_t rows = nnport_put(m, nnport_some_shape(m, 1, 60))->shape.dim[0];
    mode == 2 ? (void)nnport_put(m, SHAPE(rows)) : nnport_omit(m);
    nnport_put_scalar(m, mode);
}

/* Any generator will do, so only the shares are checked: to more than six standard deviations. */
static void multinomial(draft *m) {
    nnport_put(m, SHAPE(some_size(m, 2), some_size(m, 20)));
    nnport_put_scalar(m, 4096);
    nnport_put_within(m, SHAPE(2), 1, 1000);
    m->c->multinomial_tolerance = 0.05;
}

const recipe nnport_tensor_recipes[] = {
    {ANEURALNETWORKS_ADD, binary},
    {ANEURALNETWORKS_SUB, binary},
    {ANEURALNETWORKS_MUL, binary},
    {ANEURALNETWORKS_DIV, binary},
    {ANEURALNETWORKS_MAXIMUM, binary},
    {ANEURALNETWORKS_MINIMUM, binary},
    {ANEURALNETWORKS_PRELU, binary},
    {ANEURALNETWORKS_LOGICAL_AND, binary},
    {ANEURALNETWORKS_LOGICAL_OR, binary},
    {NNPORT_OP_ATAN2, binary},
    {NNPORT_OP_FLOOR_MOD, binary},
    {NNPORT_OP_BITWISE_XOR, binary},
    {NNPORT_OP_RIGHT_SHIFT, power},
    {ANEURALNETWORKS_POW, power},
    {ANEURALNETWORKS_EQUAL, comparison},
    {ANEURALNETWORKS_NOT_EQUAL, comparison},
    {ANEURALNETWORKS_LESS, comparison},
    {ANEURALNETWORKS_LESS_EQUAL, comparison},
    {ANEURALNETWORKS_GREATER, comparison},
    {ANEURALNETWORKS_GREATER_EQUAL, comparison},
    {ANEURALNETWORKS_LOG, positive},
    {ANEURALNETWORKS_SQRT, positive},
    {ANEURALNETWORKS_RSQRT, positive},
    {ANEURALNETWORKS_RELU6, wide},
    {ANEURALNETWORKS_HARD_SWISH, wide},
    {ANEURALNETWORKS_LOGISTIC, wide},
    {ANEURALNETWORKS_SIN, wide},
    {ANEURALNETWORKS_CAST, cast},
    {NNPORT_OP_BITCAST, bitcast},
    {ANEURALNETWORKS_SOFTMAX, softmax},
    {ANEURALNETWORKS_LOG_SOFTMAX, softmax},
    {ANEURALNETWORKS_L2_NORMALIZATION, normalisation},
    {ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, normalisation},
    {ANEURALNETWORKS_MEAN, reduce},
    {ANEURALNETWORKS_REDUCE_SUM, reduce},
    {ANEURALNETWORKS_REDUCE_PROD, reduce},
    {ANEURALNETWORKS_REDUCE_MAX, reduce},
    {ANEURALNETWORKS_REDUCE_MIN, reduce},
    {ANEURALNETWORKS_REDUCE_ALL, reduce},
    {ANEURALNETWORKS_REDUCE_ANY, reduce},
    {ANEURALNETWORKS_ARGMAX, ranking},
    {ANEURALNETWORKS_ARGMIN, ranking},
    {ANEURALNETWORKS_TOPK_V2, ranking},
    {NNPORT_OP_CUMSUM, cumulative_sum},
    {ANEURALNETWORKS_RESHAPE, reshape},
    {ANEURALNETWORKS_SQUEEZE, squeeze},
    {ANEURALNETWORKS_EXPAND_DIMS, expand},
    {ANEURALNETWORKS_FILL, fill},
    {NNPORT_OP_RANGE, range},
    {NNPORT_OP_RANDOM_UNIFORM, uniform},
    {NNPORT_OP_RFFT2D, fourier},
    {ANEURALNETWORKS_TRANSPOSE, transpose},
    {ANEURALNETWORKS_REVERSE, reverse},
    {ANEURALNETWORKS_CHANNEL_SHUFFLE, divide},
    {ANEURALNETWORKS_SPLIT, divide},
    {ANEURALNETWORKS_CONCATENATION, join},
    {ANEURALNETWORKS_PACK, join},
    {ANEURALNETWORKS_PAD, pad},
    {ANEURALNETWORKS_PAD_V2, pad},
    {ANEURALNETWORKS_MIRROR_PAD, pad},
    {ANEURALNETWORKS_TILE, tile},
    {ANEURALNETWORKS_SLICE, slice},
    {ANEURALNETWORKS_STRIDED_SLICE, strided_slice},
    {NNPORT_OP_UPDATE_SLICE, update_slice},
    {ANEURALNETWORKS_GATHER, gather, .has_indices = true},
    {NNPORT_OP_BATCH_GATHER, gather, .has_indices = true},
    {NNPORT_OP_GATHER_ND, gather_or_scatter, .has_indices = true},
    {NNPORT_OP_SCATTER_ND, gather_or_scatter},
    {NNPORT_OP_UNPACK, unpack},
    {NNPORT_OP_DEQUANTIZE_BLOCKS, dequantize_blocks},
    {NNPORT_OP_CHECK, passing_check},
    {NNPORT_OP_NONZERO, sparse},
    {NNPORT_OP_UNIQUE, sparse},
    {ANEURALNETWORKS_EMBEDDING_LOOKUP, lookup, .has_indices = true},
    {ANEURALNETWORKS_HASHTABLE_LOOKUP, lookup},
    {ANEURALNETWORKS_LSH_PROJECTION, projection},
    {ANEURALNETWORKS_RANDOM_MULTINOMIAL, multinomial},
    {0},
};
