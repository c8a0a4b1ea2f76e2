/* Philox4x32-10, the counter-based random generator that Android's and TensorFlow's sampling
 * operations use. */
#ifndef NNPORT_OPS_COMMON_PHILOX_H
#define NNPORT_OPS_COMMON_PHILOX_H

#include <stdint.h>

/* The four words of one block. `block` and `stream` are the low and high halves of the counter. */
static inline void philox_block(uint64_t key, uint64_t stream, uint64_t block, uint32_t c[4]) {
    c[0] = (uint32_t)block;
    c[1] = (uint32_t)(block >> 32);
    c[2] = (uint32_t)stream;
    c[3] = (uint32_t)(stream >> 32);
    uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
    for (int i = 0; i < 10; i++) {
        const uint64_t p = UINT64_C(0xD2511F53) * c[0], q = UINT64_C(0xCD9E8D57) * c[2];
        c[0] = (uint32_t)(q >> 32) ^ c[1] ^ k0;
        c[1] = (uint32_t)q;
        c[2] = (uint32_t)(p >> 32) ^ c[3] ^ k1;
        c[3] = (uint32_t)p;
        k0 += 0x9E3779B9;
        k1 += 0xBB67AE85;
    }
}

#endif
