/* Table lookups, hashing and sampling. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "drivers/reference/fingerprint.h"
#include "drivers/reference/kernel.h"
#include "drivers/reference/philox.h"

static size_t row_length(const tensor *t) { return shape_span(&t->shape, 1, t->shape.rank); }

static int embedding_lookup(const op_call *call) {
    const tensor *indices = &call->in[0], *values = &call->in[1];
    const size_t length = row_length(values);
    for (size_t k = 0; k < indices->shape.dim[0]; k++) {
        const int64_t row = load_int(indices, k);
        if (row < 0 || row >= values->shape.dim[0])
            return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                               "index %zu must be in [0, %u), but is %" PRId64, k,
                               values->shape.dim[0], row);
        copy_elements(&call->out[0], k * length, values, (size_t)row * length, length);
    }
    return 0;
}

static int compare_keys(const void *a, const void *b) {
    const int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

/* A miss gives zero bytes, not the zero point. */
static int hashtable_lookup(const op_call *call) {
    const int32_t *wanted = call->in[0].data, *keys = call->in[1].data;
    const tensor *values = &call->in[2], *y = &call->out[0], *hits = &call->out[1];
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

/* `key` has room for the seed as a little-endian float32, followed by one row of the data. */
static bool projection_bit(const op_call *call, size_t seed, uint8_t *key, size_t row_bytes) {
    const tensor *data = &call->in[1], *weights = &call->in[2];
    const uint32_t seed_bits = float_bits((float)load_stored(&call->in[0], seed));
    for (int i = 0; i < 4; i++) key[i] = (uint8_t)(seed_bits >> 8 * i);
    double sum = 0;
    for (size_t r = 0; r < data->shape.dim[0]; r++) {
        memcpy(key + 4, (const uint8_t *)data->data + r * row_bytes, row_bytes);
        sum += (weights->omitted ? 1 : load_stored(weights, r)) *
               (double)(int64_t)nnport_fingerprint64(key, 4 + row_bytes);
    }
    return sum > 0;
}

static int lsh_projection(const op_call *call) {
    enum { SPARSE_WITHOUT_OFFSET = 1, DENSE, SPARSE };
    const size_t hashes = call->in[0].shape.dim[0], bits = call->in[0].shape.dim[1];
    const size_t row_bytes = row_length(&call->in[1]) * type_size(call->in[1].type);
    const int64_t mode = load_int(&call->in[3], 0);
    uint8_t *key = malloc(4 + row_bytes);
    if (!key) return nnport_out_of_memory(call->st, "the key to hash");
    for (size_t h = 0; h < hashes; h++) {
        uint32_t bucket = mode == SPARSE ? (uint32_t)h : 0;
        for (size_t seed = h * bits; seed < (h + 1) * bits; seed++) {
            const bool bit = projection_bit(call, seed, key, row_bytes);
            if (mode == DENSE) store_int(&call->out[0], seed, bit);
            bucket = bucket << 1 | bit;
        }
        if (mode != DENSE) store_int(&call->out[0], h, bucket);
    }
    free(key);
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
    for (size_t j = 0; j < classes; j++)
        cdf[j] = total += isfinite(cdf[j]) ? exp(cdf[j] - largest) : 0;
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

static int random_multinomial(const op_call *call) {
    const tensor *logits = &call->in[0], *y = &call->out[0];
    const size_t classes = logits->shape.dim[1], samples = y->shape.dim[1];
    int64_t seeds[2] = {load_int(&call->in[2], 0), load_int(&call->in[2], 1)};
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

const kernel_row nnport_lookup_kernels[] = {
    {ANEURALNETWORKS_EMBEDDING_LOOKUP, embedding_lookup},
    {ANEURALNETWORKS_HASHTABLE_LOOKUP, hashtable_lookup},
    {ANEURALNETWORKS_LSH_PROJECTION, lsh_projection},
    {ANEURALNETWORKS_RANDOM_MULTINOMIAL, random_multinomial},
    {0},
};
