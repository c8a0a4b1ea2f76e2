/* Operations that make a tensor from parameters: constant, counted or random. */
#include "ops/families/generate.h"

#include <errno.h>
#include <unistd.h>

#include "ops/common/family.h"
#include "ops/common/philox.h"

/* ---- FILL and RANGE. ---- */

static int compute_fill(const op_call *call) {
    const tensor *y = &call->out[OUTPUT];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_scalar(y, i, &call->in[FILL_VALUE]);
    return 0;
}

static void sample_fill(sampler *s) {
    put_shape(s, nnport_some_shape(s, 1, MOST_SAMPLED));
    put_between(s, -9, 9);
}

static int shape_integer_range(const op_call *call) {
    const int64_t start = index_at(&call->in[RANGE_START], 0);
    const int64_t limit = index_at(&call->in[RANGE_LIMIT], 0);
    const int64_t step = index_at(&call->in[RANGE_STEP], 0);
    const uint64_t distance = (uint64_t)MAX(start, limit) - (uint64_t)MIN(start, limit);
    const uint64_t stride = step < 0 ? -(uint64_t)step : (uint64_t)step;
    const uint64_t count = distance && stride ? (distance - 1) / stride + 1 : 0;
    REQUIRE(step && (limit == start || (limit > start) == (step > 0)) && count <= INT32_MAX,
            "steps of %" PRId64 " do not lead from %" PRId64 " to %" PRId64
            " in fewer than 2^31 elements",
            step, start, limit);
    call->out[OUTPUT].shape = SHAPE((uint32_t)count);
    return 0;
}

static int shape_range(const op_call *call) {
    for (uint32_t i = RANGE_START; i <= RANGE_STEP; i++) TRY(nnport_expect_one_element(call, i));
    if (holds_wide_integers(&call->in[RANGE_START])) return shape_integer_range(call);
    const double start = load_stored(&call->in[RANGE_START], 0);
    const double limit = load_stored(&call->in[RANGE_LIMIT], 0);
    const double step = load_stored(&call->in[RANGE_STEP], 0);
    /* Whether there is one element more depends on rounding in the type. */
    const bool single = call->in[RANGE_START].type != F64;
    const double count =
        ceil(single ? ((float)limit - (float)start) / (float)step : (limit - start) / step);
    REQUIRE(step != 0 && (limit == start || (limit > start) == (step > 0)) && count >= 0 &&
                count <= INT32_MAX,
            "steps of %g do not lead from %g to %g in fewer than 2^31 elements", step, start,
            limit);
    call->out[OUTPUT].shape = SHAPE((uint32_t)count);
    return 0;
}

static int compute_range(const op_call *call) {
    const tensor *start = &call->in[RANGE_START];
    const tensor *step = &call->in[RANGE_STEP];
    const tensor *y = &call->out[OUTPUT];
    for (uint32_t i = 0; i < shape_count(&y->shape); i++) {
        if (holds_wide_integers(y))
            store_int(y, i, wrapping_add(load_int(start, 0), wrapping_mul(i, load_int(step, 0))));
        else
            store_real(y, i, load_real(start, 0) + i * load_real(step, 0));
    }
    return 0;
}

static void sample_range(sampler *s) {
    const int32_t start = between(s->dice, -9, 9), step = one_in(s->dice, 2) ? 2 : -1;
    const int32_t values[] = {start, start + step * between(s->dice, 1, 20), step};
    for (size_t i = 0; i < COUNT_OF(values); i++) nnport_put_list(s, SHAPE(1), &values[i]);
}

/* ---- RANDOM_UNIFORM. ---- */

static int shape_uniform(const op_call *call) {
    TRY(nnport_expect_shape(call, UNIFORM_KEY, SHAPE(4)));
    TRY(nnport_expect_one_element(call, UNIFORM_BLOCK));
    return nnport_shape_listed(call);
}

static int compute_uniform(const op_call *call) {
    const tensor *y = &call->out[OUTPUT];
    uint64_t halves[2] = {0};
    for (size_t i = 0; i < 4; i++)
        halves[i / 2] |= (uint64_t)(uint32_t)load_int(&call->in[UNIFORM_KEY], i) << (i % 2 * 32);
    uint32_t words[4];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        if (i % 4 == 0)
            philox_block(halves[0], halves[1],
                         (uint64_t)load_int(&call->in[UNIFORM_BLOCK], 0) + i / 4, words);
        store_real(y, i, (words[i % 4] & 0x7fffff) * 0x1p-23);
    }
    return 0;
}

static void sample_uniform(sampler *s) {
    put_shape(s, nnport_some_shape(s, 1, MOST_SAMPLED));
    nnport_put(s, SHAPE(4));
    nnport_put_within(s, SHAPE(1), 0, 1000);
}

/* ---- RANDOM_BITS. ---- */

enum { STATE_KEY, STATE_COUNTER, STATE_STREAM };

static int shape_bits(const op_call *call) {
    const tensor *state = &call->in[BITS_STATE], *shape = &call->in[BITS_SHAPE];
    const uint32_t words = state->shape.dim[0];
    REQUIRE(words == 2 || (words == 3 && !bool_of(&call->in[BITS_THREEFRY])),
            "state must have 2 elements, or for Philox 3, not %u", words);
    call->out[BITS_OUT_STATE].shape = state->shape;
    for (uint32_t i = 0; i < shape->shape.dim[0]; i++)
        TRY(nnport_append_dim(call, &call->out[BITS_OUT_VALUES].shape, index_at(shape, i)));
    return 0;
}

/* The two words of one block. */
static void threefry_block(uint64_t key, uint64_t block, uint32_t x[2]) {
    static const int turns[] = {13, 15, 26, 6, 17, 29, 16, 24};
    const uint32_t low = (uint32_t)key, high = (uint32_t)(key >> 32);
    const uint32_t keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
    x[0] = (uint32_t)block + low;
    x[1] = (uint32_t)(block >> 32) + high;
    for (uint32_t round = 1; round <= 20; round++) {
        const int turn = turns[(round - 1) % 8];
        x[0] += x[1];
        x[1] = (x[1] << turn | x[1] >> (32 - turn)) ^ x[0];
        if (round % 4) continue;
        x[0] += keys[round / 4 % 3];
        x[1] += keys[(round / 4 + 1) % 3] + round / 4;
    }
}

/* The upper half of Philox's counter does not change. A state of two elements has the key there. */
static int compute_bits(const op_call *call) {
    const tensor *state = &call->in[BITS_STATE], *next = &call->out[BITS_OUT_STATE];
    const tensor *y = &call->out[BITS_OUT_VALUES];
    const bool threefry = bool_of(&call->in[BITS_THREEFRY]);
    const size_t block_size = threefry ? 8 : 16;
    const size_t length = shape_count(&y->shape) * type_size(y->type);
    const uint64_t *given = state->data, key = given[STATE_KEY];
    const bool has_stream = state->shape.dim[0] > STATE_STREAM;
    uint64_t counter = given[STATE_COUNTER];
    const uint64_t stream = has_stream ? given[STATE_STREAM] : key;
    for (size_t at = 0; at < length; at += block_size) {
        uint32_t words[4];
        if (threefry)
            threefry_block(key, counter, words);
        else
            philox_block(key, stream, counter, words);
        memcpy((char *)y->data + at, words, MIN(block_size, length - at));
        counter++;
    }
    copy_elements(next, 0, state, 0, state->shape.dim[0]);
    store_int(next, STATE_COUNTER, (int64_t)counter);
    return 0;
}

static void sample_bits(sampler *s) {
    nnport_put(s, SHAPE(2));
    put_shape(s, nnport_some_shape(s, 1, MOST_SAMPLED));
}

/* ---- RANDOM_MULTINOMIAL. ---- */

static int shape_multinomial(const op_call *call) {
    TRY(nnport_expect_range(call, MULTINOMIAL_COUNT, 1, INT32_MAX));
    TRY(nnport_expect_shape(call, MULTINOMIAL_SEEDS, SHAPE(2)));
    call->out[OUTPUT].shape = SHAPE(call->in[MULTINOMIAL_LOGITS].shape.dim[0],
                                    (uint32_t)int_of(&call->in[MULTINOMIAL_COUNT]));
    return 0;
}

/* Number `index` of the stream in [0, 1) that Android draws from, two words to a number. */
static double uniform(const int64_t seeds[2], uint64_t index) {
    uint32_t block[4];
    philox_block((uint64_t)seeds[0], (uint64_t)seeds[1], index / 2, block);
    const uint32_t *words = block + index % 2 * 2;
    return ((words[0] & 0xFFFFF) * 0x1p32 + words[1]) * 0x1p-52;
}

/* Fills `cdf` with the running sums of a row's weights, and returns their total: 0 if no
 * logit is finite. */
static double accumulate(double *cdf, const tensor *logits, size_t row) {
    const size_t classes = logits->shape.dim[1];
    double largest = -INFINITY, total = 0;
    for (size_t j = 0; j < classes; j++) {
        cdf[j] = load_stored(logits, row * classes + j);
        if (isfinite(cdf[j])) largest = fmax(largest, cdf[j]);
    }
    for (size_t j = 0; j < classes; j++) {
        if (isfinite(cdf[j])) total += exp(cdf[j] - largest);
        cdf[j] = total;
    }
    return total;
}

static size_t first_above(const double *ascending, size_t count, double target) {
    size_t low = 0, high = count - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (ascending[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int compute_multinomial(const op_call *call) {
    const tensor *logits = &call->in[MULTINOMIAL_LOGITS], *y = &call->out[OUTPUT];
    const size_t classes = logits->shape.dim[1], samples = y->shape.dim[1];
    int64_t seeds[2] = {load_int(&call->in[MULTINOMIAL_SEEDS], 0),
                        load_int(&call->in[MULTINOMIAL_SEEDS], 1)};
    if (!seeds[0] && !seeds[1] && getentropy(seeds, sizeof seeds))
        return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "cannot draw random seeds: %s",
                           strerror(errno));
    double *cdf = alloc_array(classes, sizeof *cdf);
    if (!cdf) return nnport_out_of_memory(call->st, "the distribution");
    int rc = 0;
    for (size_t b = 0; b < y->shape.dim[0] && !rc; b++) {
        const double total = accumulate(cdf, logits, b);
        if (total == 0)
            rc = nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "row %zu has no finite logit", b);
        for (size_t i = b * samples; i < (b + 1) * samples && !rc; i++)
            store_int(y, i, (int64_t)first_above(cdf, classes, uniform(seeds, i) * total));
    }
    free(cdf);
    return rc;
}

/* Any generator will do, so only the shares are checked: to more than six standard deviations. */
static void sample_multinomial(sampler *s) {
    nnport_put(s, SHAPE(some_size(s, 2), some_size(s, 20)));
    nnport_put_scalar(s, 4096);
    nnport_put_within(s, SHAPE(2), 1, 1000);
    s->share_tolerance = 0.05;
}

const op_row nnport_generate_rows[] = {
    {
        OP(FILL),
        .types = TYPINGS({4, T_F32, 1 << SCALAR_F32}, {4, T_F16, 1 << SCALAR_F16},
                         {4, T_I32, 1 << SCALAR_I32}, {EXTENDED, T_I64, 1 << SCALAR_I32},
                         {EXTENDED, T_B8, 1 << SCALAR_BOOL}),
        .in = OPERANDS({"shape", I32, PARAMETER, .rank = 1}, {"value", TYPE_U}),
        .out = nnport_one_output,
        .shape = nnport_shape_listed,
        .compute = compute_fill,
        .sample = sample_fill,
    },
    {
        OWN_OP(RANGE),
        .types = TYPINGS({EXTENDED, T_FLOAT | T_F64 | T_INDEX}),
        .in = OPERANDS({"start", TYPE_T, PARAMETER}, {"limit", TYPE_T, PARAMETER},
                       {"step", TYPE_T, PARAMETER}),
        .out = nnport_one_output,
        .shape = shape_range,
        .compute = compute_range,
        .sample = sample_range,
    },
    {
        OWN_OP(RANDOM_UNIFORM),
        .types = TYPINGS({EXTENDED, T_INDEX}),
        .in = OPERANDS({"shape", I32, PARAMETER, 1}, {"key", I32}, {"block", TYPE_T}),
        .out = OPERANDS({"output", F32}),
        .shape = shape_uniform,
        .compute = compute_uniform,
        .sample = sample_uniform,
    },
    {
        OWN_OP(RANDOM_BITS),
        .types = TYPINGS({EXTENDED, T_U64, T_WHOLE}),
        .in = OPERANDS({"state", TYPE_T, .rank = 1}, {"shape", I32, PARAMETER, 1},
                       {"threefry", SCALAR_BOOL}),
        .out = OPERANDS({"state", TYPE_T}, {"output", TYPE_U}),
        .shape = shape_bits,
        .compute = compute_bits,
        .sample = sample_bits,
    },
    {
        OP(RANDOM_MULTINOMIAL),
        .types = TYPINGS({3, T_FLOAT}),
        .in = OPERANDS({"logits", TYPE_T, .rank = 2}, {"sample_count", SCALAR_I32},
                       {"seeds", I32, .rank = 1}),
        .out = OPERANDS({"output", I32}),
        .shape = shape_multinomial,
        .compute = compute_multinomial,
        .sample = sample_multinomial,
        .flags = MISSING_IS_BAD_DATA,
    },
    {0},
};
