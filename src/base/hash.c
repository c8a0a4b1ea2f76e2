#include "base/hash.h"

/* On Arm, xxHash 0.8.1 would read through a union that may not alias the caller's data, and GCC
 * then drops the stores that filled it. This has it use memcpy, as it does elsewhere. */
#define XXH_FORCE_MEMORY_ACCESS 0
#define XXH_INLINE_ALL
#include <xxhash.h>

digest nnport_digest(const void *bytes, size_t length, uint64_t seed) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, length, seed);
    return (digest){hash.low64, hash.high64};
}

uint64_t nnport_hash(const void *bytes, size_t length, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, length, seed);
}
