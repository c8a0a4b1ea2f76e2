/* The parts of a transformer that the rewrites find: norms, rotary embedding and attention. */
#include "ops/families/transformer.h"

#include "ops/common/family.h"

static nnport_shape without_last(nnport_shape shape, uint32_t count) {
    shape.rank -= count;
    return shape;
}

/* That an input broadcasts to a shape, and leaves it as it is. */
static int expect_within(const op_call *call, uint32_t input, const nnport_shape *own,
                         const nnport_shape *shape) {
    nnport_shape both;
    TRY(nnport_broadcast_shapes(call, own, shape, &both));
    REQUIRE(shape_equal(&both, shape), "%s must broadcast to %s, but is %s",
            nnport_input_name(call, input), SHAPE_TEXT(shape), SHAPE_TEXT(own));
    return 0;
}

static int expect_least_rank(const op_call *call, uint32_t input, uint32_t least) {
    const uint32_t rank = call->in[input].shape.rank;
    REQUIRE(rank >= least, "%s must have a rank of at least %u, not %u",
            nnport_input_name(call, input), least, rank);
    return 0;
}

static int expect_not_negative(const op_call *call, uint32_t input) {
    const float number = real_of(&call->in[input]);
    REQUIRE(number >= 0, "%s must be 0 or more, not %g", nnport_input_name(call, input), number);
    return 0;
}

/* Any of its dimensions but the last may become 1. */
static nnport_shape some_broadcast(sampler *s, nnport_shape shape, uint32_t kept) {
    for (uint32_t d = 0; d + kept < shape.rank; d++)
        if (one_in(s->dice, 2)) shape.dim[d] = 1;
    return shape;
}

/* ---- LAYER_NORM and RMS_NORM. ---- */

static int shape_norm(const op_call *call) {
    TRY(expect_least_rank(call, INPUT, 1));
    const nnport_shape row = SHAPE(dim_from_end(&call->in[INPUT].shape, 0));
    TRY(nnport_expect_shape(call, NORM_GAIN, row));
    TRY(nnport_expect_shape(call, NORM_BIAS, row));
    TRY(expect_not_negative(call, NORM_EPSILON));
    return nnport_shape_same(call);
}

static int compute_norm(const op_call *call) {
    const tensor *x = &call->in[INPUT], *gain = &call->in[NORM_GAIN], *bias = &call->in[NORM_BIAS];
    const size_t width = dim_from_end(&x->shape, 0), count = shape_count(&x->shape);
    const double epsilon = load_real(&call->in[NORM_EPSILON], 0);
    for (size_t row = 0; row < count; row += width) {
        double mean = 0, squares = 0;
        for (size_t i = 0; i < width && call->code == NNPORT_OP_LAYER_NORM; i++)
            mean += load_real(x, row + i);
        mean /= (double)width;
        for (size_t i = 0; i < width; i++)
            squares += (load_real(x, row + i) - mean) * (load_real(x, row + i) - mean);
        const double deviation = sqrt(squares / (double)width + epsilon);
        for (size_t i = 0; i < width; i++) {
            double y = (load_real(x, row + i) - mean) / deviation;
            if (!gain->omitted) y *= load_real(gain, i);
            if (!bias->omitted) y += load_real(bias, i);
            store_real(&call->out[OUTPUT], row + i, y);
        }
    }
    return 0;
}

static void sample_norm(sampler *s) {
    const nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED);
    nnport_put(s, shape);
    for (int i = NORM_GAIN; i <= NORM_BIAS; i++)
        if (one_in(s->dice, 3))
            nnport_omit(s);
        else
            nnport_put_within(s, SHAPE(dim_from_end(&shape, 0)), -1, 1);
}

/* ---- ROPE. ---- */

static int shape_rope(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape, *angles = &call->in[ROPE_COSINES].shape;
    TRY(expect_least_rank(call, INPUT, 1));
    TRY(expect_least_rank(call, ROPE_COSINES, 1));
    TRY(nnport_expect_shape(call, ROPE_SINES, *angles));
    const uint32_t width = dim_from_end(x, 0), count = dim_from_end(angles, 0);
    REQUIRE(width % 2 == 0, "the input's last dimension must be even, not %u", width);
    REQUIRE(count == width || count == width / 2, "a row must have %u or %u cosines, not %u", width,
            width / 2, count);
    nnport_shape wanted = *x;
    wanted.dim[x->rank - 1] = count;
    TRY(expect_within(call, ROPE_COSINES, angles, &wanted));
    return nnport_shape_same(call);
}

static int compute_rope(const op_call *call) {
    const tensor *x = &call->in[INPUT], *cosines = &call->in[ROPE_COSINES];
    const nnport_shape rows = without_last(x->shape, 1);
    const nnport_shape angle_rows = without_last(cosines->shape, 1);
    const size_t width = dim_from_end(&x->shape, 0), angles = dim_from_end(&cosines->shape, 0);
    EACH_INDEX (row, rows) {
        const size_t first = row.flat * width;
        const size_t first_angle = element_at(&angle_rows, row.index, rows.rank) * angles;
        for (size_t i = 0; i < width; i++) {
            const size_t angle = first_angle + i % angles;
            const double partner = i < width / 2 ? -load_real(x, first + i + width / 2)
                                                 : load_real(x, first + i - width / 2);
            store_real(&call->out[OUTPUT], first + i,
                       load_real(x, first + i) * load_real(cosines, angle) +
                           partner * load_real(&call->in[ROPE_SINES], angle));
        }
    }
    return 0;
}

static void sample_rope(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED / 2);
    nnport_shape angles = some_broadcast(s, shape, 1);
    shape.dim[shape.rank - 1] *= 2;
    if (one_in(s->dice, 2)) angles.dim[shape.rank - 1] *= 2;
    nnport_put(s, shape);
    nnport_put_within(s, angles, -1, 1);
    nnport_put_within(s, angles, -1, 1);
}

/* ---- ATTENTION. ---- */

static int shape_attention(const op_call *call) {
    nnport_shape batches = {0};
    for (uint32_t i = ATTENTION_QUERIES; i <= ATTENTION_VALUES; i++) {
        TRY(expect_least_rank(call, i, 2));
        const nnport_shape own = without_last(call->in[i].shape, 2), before = batches;
        TRY(nnport_broadcast_shapes(call, &before, &own, &batches));
    }
    const nnport_shape *queries = &call->in[ATTENTION_QUERIES].shape;
    const nnport_shape *keys = &call->in[ATTENTION_KEYS].shape;
    const nnport_shape *values = &call->in[ATTENTION_VALUES].shape;
    const uint32_t places = dim_from_end(keys, 1);
    REQUIRE(dim_from_end(keys, 0) == dim_from_end(queries, 0),
            "a key must have the %u elements of a query, not %u", dim_from_end(queries, 0),
            dim_from_end(keys, 0));
    REQUIRE(dim_from_end(values, 1) == places, "there must be a value for each of %u keys, not %u",
            places, dim_from_end(values, 1));
    TRY(expect_not_negative(call, ATTENTION_CAP));
    TRY(nnport_append_dim(call, &batches, dim_from_end(queries, 1)));
    nnport_shape scores = call->out[OUTPUT].shape = batches;
    TRY(nnport_append_dim(call, &scores, places));
    if (!call->in[ATTENTION_MASK].omitted)
        TRY(expect_within(call, ATTENTION_MASK, &call->in[ATTENTION_MASK].shape, &scores));
    return nnport_append_dim(call, &call->out[OUTPUT].shape, dim_from_end(values, 0));
}

/* One query, at an index whose last coordinate, which counts places or elements, is free. */
typedef struct {
    const op_call *call;
    uint32_t *index, rank;
    size_t places;
    bool hides;
} query;

static double mask_at(const query *q, size_t place) {
    const tensor *mask = &q->call->in[ATTENTION_MASK];
    q->index[q->rank - 1] = (uint32_t)place;
    return mask->omitted ? 0 : load_real(mask, element_at(&mask->shape, q->index, q->rank));
}

static bool is_hidden(const query *q, size_t place) {
    return q->hides && mask_at(q, place) <= NNPORT_HIDING_MASK;
}

/* Where the query's matrix of keys, of values or of queries starts. */
static size_t matrix_start(const query *q, const tensor *t) {
    const nnport_shape batches = without_last(t->shape, 2);
    return element_at(&batches, q->index, q->rank - 2) *
           shape_span(&t->shape, batches.rank, t->shape.rank);
}

static double score_of(const query *q, size_t place) {
    const tensor *in = q->call->in, *queries = &in[ATTENTION_QUERIES], *keys = &in[ATTENTION_KEYS];
    const size_t depth = dim_from_end(&keys->shape, 0);
    const size_t own = matrix_start(q, queries) + q->index[q->rank - 2] * depth;
    const size_t key = matrix_start(q, keys) + place * depth;
    double sum = 0;
    for (size_t i = 0; i < depth; i++)
        sum += load_real(queries, own + i) * load_real(keys, key + i);
    const double score = sum * load_real(&in[ATTENTION_SCALE], 0);
    const double cap = load_real(&in[ATTENTION_CAP], 0);
    return (cap ? cap * tanh(score / cap) : score) + mask_at(q, place);
}

/* Returns their sum, which is NaN where the softmax is. */
static double weigh_places(query *q, double *weights) {
    q->hides = false;
    for (size_t p = 0; p < q->places; p++) q->hides |= !(mask_at(q, p) <= NNPORT_HIDING_MASK);
    double highest = -INFINITY, total = 0;
    for (size_t p = 0; p < q->places; p++) {
        weights[p] = is_hidden(q, p) ? -INFINITY : score_of(q, p);
        highest = fmax(highest, weights[p]);
    }
    for (size_t p = 0; p < q->places; p++) {
        weights[p] = exp(weights[p] - highest);
        total += weights[p];
    }
    return total;
}

static int compute_attention(const op_call *call) {
    const tensor *values = &call->in[ATTENTION_VALUES], *y = &call->out[OUTPUT];
    const size_t places = dim_from_end(&values->shape, 1), width = dim_from_end(&values->shape, 0);
    double *weights = alloc_array(places + width, sizeof *weights), *sums = weights + places;
    if (!weights) return nnport_out_of_memory(call->st, "the weights of attention");
    const nnport_shape rows = without_last(y->shape, 1);
    EACH_INDEX (row, rows) {
        query q = {call, row.index, y->shape.rank, places};
        const double total = weigh_places(&q, weights);
        const size_t first = matrix_start(&q, values);
        memset(sums, 0, width * sizeof *sums);
        for (size_t p = 0; p < places; p++) {
            if (is_hidden(&q, p)) continue;
            for (size_t i = 0; i < width; i++)
                sums[i] += weights[p] * load_real(values, first + p * width + i);
        }
        const bool zero = isnan(total) && load_int(&call->in[ATTENTION_ZERO_FOR_NAN], 0);
        for (size_t i = 0; i < width; i++)
            store_real(y, row.flat * width + i, zero ? 0 : sums[i] / total);
    }
    free(weights);
    return 0;
}

static uint64_t count_attention_multiplies(const op_call *call) {
    const nnport_shape *keys = &call->in[ATTENTION_KEYS].shape, *y = &call->out[OUTPUT].shape;
    const uint64_t scores = saturating_mul(shape_span(y, 0, y->rank - 1), dim_from_end(keys, 1));
    return saturating_mul(scores, (uint64_t)dim_from_end(keys, 0) + dim_from_end(y, 0));
}

static void sample_attention(sampler *s) {
    const uint32_t heads = some_size(s, 3), group = some_size(s, 3), queries = some_size(s, 20);
    const uint32_t places = some_size(s, 200), depth = some_size(s, 20), width = some_size(s, 20);
    nnport_put(s, SHAPE(heads, group, queries, depth));
    const nnport_shape keys = some_broadcast(s, SHAPE(heads, group, places, depth), 2);
    nnport_put(s, keys);
    nnport_put(s, SHAPE(keys.dim[0], keys.dim[1], places, width));
    if (one_in(s->dice, 3)) {
        nnport_omit(s);
    } else {
        const tensor *mask =
            nnport_put(s, some_broadcast(s, SHAPE(heads, group, queries, places), 1));
        for (size_t row = 0; row < shape_count(&mask->shape); row += places)
            for (size_t p = (size_t)between(s->dice, 1, (int32_t)places); p < places; p++)
                store_real(mask, row + p, -INFINITY);
    }
    nnport_put_scalar(s, 1 / sqrt(depth));
    nnport_put_scalar(s, one_in(s->dice, 3) ? 2 : 0);
}

#define NORM(NAME)                                                                        \
    OWN_OP(NAME), .types = TYPINGS({EXTENDED, T_FLOAT}), .in = norm_inputs,               \
                  .out = nnport_one_output, .shape = shape_norm, .compute = compute_norm, \
                  .sample = sample_norm, .flags = TAKES_EMPTY

static const op_operand norm_inputs[] = {{"input", TYPE_T},
                                         {"gain", TYPE_T, OPTIONAL},
                                         {"bias", TYPE_T, OPTIONAL},
                                         {"epsilon", TYPE_REAL, .sample = {0.25f, 1}},
                                         {0}};

const op_row nnport_transformer_rows[] = {
    {NORM(LAYER_NORM)},
    {NORM(RMS_NORM)},
    {
        OWN_OP(ROPE),
        .types = TYPINGS({EXTENDED, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T}, {"cosines", TYPE_T}, {"sines", TYPE_T}),
        .out = nnport_one_output,
        .shape = shape_rope,
        .compute = compute_rope,
        .sample = sample_rope,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(ATTENTION),
        .types = TYPINGS({EXTENDED, T_FLOAT}),
        .in = OPERANDS({"queries", TYPE_T}, {"keys", TYPE_T}, {"values", TYPE_T},
                       {"mask", TYPE_T, OPTIONAL}, {"scale", TYPE_REAL}, {"cap", TYPE_REAL},
                       {"zero_for_nan", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_attention,
        .compute = compute_attention,
        .sample = sample_attention,
        .multiplies = count_attention_multiplies,
    },
    {0},
};
