/* Hashes of bytes, by XXH3. */
#ifndef NNPORT_BASE_HASH_H
#define NNPORT_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Long enough to stand for its bytes, unless someone seeks a collision. */
typedef struct {
    uint64_t low, high;
} digest;

static inline bool digests_equal(digest a, digest b) { return a.low == b.low && a.high == b.high; }

/* `bytes` may be NULL if `length` is 0. */
digest nnport_digest(const void *bytes, size_t length, uint64_t seed);
uint64_t nnport_hash(const void *bytes, size_t length, uint64_t seed);

#endif
