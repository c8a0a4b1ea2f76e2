/* Seeded choices, by SplitMix64. */
#ifndef NNPORT_OPS_COMMON_DICE_H
#define NNPORT_OPS_COMMON_DICE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} dice;

static inline uint64_t roll(dice *d) {
    uint64_t z = d->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* A stream of its own for each name, so that a case is the same whichever others run. */
static inline dice dice_for(uint64_t seed, const char *name) {
    dice d = {seed};
    for (; *name; name++) d.state = roll(&d) + (unsigned char)*name;
    return d;
}

/* Both bounds are included. */
static inline int32_t between(dice *d, int32_t low, int32_t high) {
    return low + (int32_t)((roll(d) >> 32) * (uint64_t)((int64_t)high - low + 1) >> 32);
}

static inline bool one_in(dice *d, uint32_t odds) { return roll(d) % odds == 0; }

static inline double real_between(dice *d, double low, double high) {
    return low + (high - low) * (double)(roll(d) >> 11) * 0x1p-53;
}

#endif
