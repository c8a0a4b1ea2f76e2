/* A fuzzer's input, read as a series of choices. Past its end it holds zeros. */
#ifndef NNPORT_TESTS_FUZZ_TAPE_H
#define NNPORT_TESTS_FUZZ_TAPE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    size_t left;
} tape;

static inline uint8_t next_byte(tape *t) { return t->left ? (t->left--, *t->at++) : 0; }

static inline uint32_t next_pair(tape *t) {
    const uint32_t low = next_byte(t);
    return low | (uint32_t)next_byte(t) << 8;
}

/* Overwrites up to `length` bytes with as many as the tape says. */
static inline void next_bytes(tape *t, void *to, size_t length) {
    for (size_t i = 0, count = next_byte(t); i < count && i < length; i++)
        ((uint8_t *)to)[i] = next_byte(t);
}

#endif
