/* Table lookups and hashing. */
#include "ops/families/lookup.h"

#include "ops/common/family.h"
#include "ops/common/fingerprint.h"

/* One row of `values` for each element of input 0. */
static void set_rows(const op_call *call, const tensor *values) {
    tensor *y = &call->out[OUTPUT];
    y->shape = values->shape;
    y->shape.dim[0] = call->in[INPUT].shape.dim[0];
    set_quantisation(y, values->scale, values->zero_point);
}

static int expect_rows(const op_call *call, uint32_t input, uint32_t least_rank) {
    const uint32_t rank = call->in[input].shape.rank;
    REQUIRE(rank >= least_rank, "%s must have rank %u or more, not %u",
            nnport_input_name(call, input), least_rank, rank);
    return 0;
}

static size_t row_length(const tensor *t) { return shape_span(&t->shape, 1, t->shape.rank); }

/* ---- Lookups. ---- */

static int shape_embedding(const op_call *call) {
    TRY(expect_rows(call, EMBEDDING_VALUES, 2));
    set_rows(call, &call->in[EMBEDDING_VALUES]);
    return 0;
}

static int compute_embedding(const op_call *call) {
    const tensor *indices = &call->in[EMBEDDING_INDICES], *values = &call->in[EMBEDDING_VALUES];
    const size_t length = row_length(values);
    for (size_t k = 0; k < indices->shape.dim[0]; k++) {
        const int64_t row = load_int(indices, k);
        if (row < 0 || row >= values->shape.dim[0])
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                               "index %zu must be in [0, %u), but is %" PRId64, k,
                               values->shape.dim[0], row);
        copy_elements(&call->out[OUTPUT], k * length, values, (size_t)row * length, length);
    }
    return 0;
}

static int shape_hashtable(const op_call *call) {
    TRY(expect_rows(call, HASHTABLE_VALUES, 1));
    TRY(nnport_expect_shape(call, HASHTABLE_KEYS, SHAPE(call->in[HASHTABLE_VALUES].shape.dim[0])));
    set_rows(call, &call->in[HASHTABLE_VALUES]);
    call->out[HASHTABLE_OUT_HITS].shape = call->in[HASHTABLE_LOOKUPS].shape;
    set_quantisation(&call->out[HASHTABLE_OUT_HITS], 1, 0);
    return 0;
}

static int compare_keys(const void *a, const void *b) {
    const int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

/* A miss gives zero bytes, not the zero point. */
static int compute_hashtable(const op_call *call) {
    const int32_t *wanted = call->in[HASHTABLE_LOOKUPS].data, *keys = call->in[HASHTABLE_KEYS].data;
    const tensor *values = &call->in[HASHTABLE_VALUES];
    const tensor *y = &call->out[OUTPUT];
    const tensor *hits = &call->out[HASHTABLE_OUT_HITS];
    const size_t length = row_length(values);
    memset(y->data, 0, shape_count(&y->shape) * type_size(y->type));
    for (size_t k = 0; k < y->shape.dim[0]; k++) {
        const int32_t *found =
            bsearch(&wanted[k], keys, values->shape.dim[0], sizeof *keys, compare_keys);
        if (found) copy_elements(y, k * length, values, (size_t)(found - keys) * length, length);
        store_int(hits, k, found != NULL);
    }
    return 0;
}

static void sample_lookup(sampler *s) {
    const nnport_shape values = nnport_some_shape(s, 2, MOST_SAMPLED);
    const bool hashed = s->row->code == ANEURALNETWORKS_HASHTABLE_LOOKUP;
    nnport_put_indices(s, SHAPE(some_size(s, 9)), values.dim[0] << hashed);
    if (hashed) {
        const tensor *keys = nnport_put(s, SHAPE(values.dim[0]));
        for (uint32_t i = 0; i < values.dim[0]; i++) store_int(keys, i, 2 * i + one_in(s->dice, 2));
    }
    put_moved(s, values);
}

/* ---- LSH_PROJECTION. ---- */

enum { SPARSE_WITHOUT_OFFSET = 1, DENSE, SPARSE };

static int shape_projection(const op_call *call) {
    const uint32_t hashes = call->in[PROJECTION_SEEDS].shape.dim[0];
    const uint32_t bits = call->in[PROJECTION_SEEDS].shape.dim[1];
    REQUIRE(bits <= 32, "seeds must have at most 32 columns, not %u", bits);
    TRY(expect_rows(call, PROJECTION_DATA, 1));
    TRY(nnport_expect_range(call, PROJECTION_MODE, SPARSE_WITHOUT_OFFSET, SPARSE));
    const int32_t mode = int_of(&call->in[PROJECTION_MODE]);
    const bool dense = mode == DENSE;
    REQUIRE(call->in[PROJECTION_WEIGHTS].omitted != dense || (call->extended && !dense),
            "weights must be %s in mode %d", dense ? "given" : "omitted", mode);
    TRY(nnport_expect_shape(call, PROJECTION_WEIGHTS,
                            SHAPE(call->in[PROJECTION_DATA].shape.dim[0])));
    call->out[OUTPUT].shape = SHAPE(dense ? hashes * bits : hashes);
    call->out[OUTPUT].scale = 0;
    return 0;
}

/* `key` has room for the seed as a little-endian float32, followed by one row of the data. */
static bool projection_bit(const op_call *call, size_t seed, uint8_t *key, size_t row_bytes) {
    const tensor *data = &call->in[PROJECTION_DATA], *weights = &call->in[PROJECTION_WEIGHTS];
    const uint32_t seed_bits = float_bits((float)load_stored(&call->in[PROJECTION_SEEDS], seed));
    for (int i = 0; i < 4; i++) key[i] = (uint8_t)(seed_bits >> 8 * i);
    double sum = 0;
    for (size_t r = 0; r < data->shape.dim[0]; r++) {
        memcpy(key + 4, (const uint8_t *)data->data + r * row_bytes, row_bytes);
        sum += (weights->omitted ? 1 : load_stored(weights, r)) *
               (double)(int64_t)nnport_fingerprint64(key, 4 + row_bytes);
    }
    return sum > 0;
}

static int compute_projection(const op_call *call) {
    const size_t hashes = call->in[PROJECTION_SEEDS].shape.dim[0];
    const size_t bits = call->in[PROJECTION_SEEDS].shape.dim[1];
    const size_t row_bytes =
        row_length(&call->in[PROJECTION_DATA]) * type_size(call->in[PROJECTION_DATA].type);
    const int64_t mode = load_int(&call->in[PROJECTION_MODE], 0);
    uint8_t *key = malloc(4 + row_bytes);
    if (!key) return nnport_out_of_memory(call->st, "the key to hash");
    for (size_t h = 0; h < hashes; h++) {
        uint32_t bucket = mode == SPARSE ? (uint32_t)h : 0;
        for (size_t seed = h * bits; seed < (h + 1) * bits; seed++) {
            const bool bit = projection_bit(call, seed, key, row_bytes);
            if (mode == DENSE) store_int(&call->out[OUTPUT], seed, bit);
            bucket = bucket << 1 | bit;
        }
        if (mode != DENSE) store_int(&call->out[OUTPUT], h, bucket);
    }
    free(key);
    return 0;
}

static void sample_projection(sampler *s) {
    const int32_t mode = between(s->dice, SPARSE_WITHOUT_OFFSET, SPARSE);
    s->relaxed = false; /* the seeds' bits are hashed */
    nnport_put(s, SHAPE(some_size(s, 6), some_size(s, 20)));
    const uint32_t rows = nnport_put(s, nnport_some_shape(s, 1, 60))->shape.dim[0];
    if (mode == DENSE)
        nnport_put(s, SHAPE(rows));
    else
        nnport_omit(s);
    nnport_put_scalar(s, mode);
}

const op_row nnport_lookup_rows[] = {
    {
        OP(EMBEDDING_LOOKUP),
        .types = TYPINGS({1, T_F32}, {3, T_I32 | T_Q8}, {4, T_F16}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"indices", I32, .rank = 1}, {"values", TYPE_T}),
        .out = nnport_one_output,
        .shape = shape_embedding,
        .compute = compute_embedding,
        .sample = sample_lookup,
        .flags = MISSING_IS_BAD_DATA | CHECKS_INDICES,
    },
    {
        OP(HASHTABLE_LOOKUP),
        .types = TYPINGS({1, T_F32 | T_I32 | T_U8}, {EXTENDED, T_MOVABLE}),
        .in = OPERANDS({"lookups", I32, .rank = 1}, {"keys", I32, .rank = 1}, {"values", TYPE_T}),
        .out = OPERANDS({"output", TYPE_T}, {"hits", U8}),
        .shape = shape_hashtable,
        .compute = compute_hashtable,
        .sample = sample_lookup,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(LSH_PROJECTION),
        .types = TYPINGS({1, T_FLOAT, T_FLOAT | T_I32 | T_U8}),
        .in = OPERANDS({"seeds", TYPE_T, .rank = 2}, {"data", TYPE_U},
                       {"weights", TYPE_T, OPTIONAL, 1}, {"mode", SCALAR_I32}),
        .out = OPERANDS({"output", I32}),
        .shape = shape_projection,
        .compute = compute_projection,
        .sample = sample_projection,
    },
    {0},
};
