/* Nanoseconds on CLOCK_MONOTONIC, the clock of every deadline. */
#ifndef NNPORT_BASE_CLOCK_H
#define NNPORT_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

/* A deadline of 0 is none, and costs no look at the clock. */
static inline bool deadline_passed(uint64_t deadline_ns) {
    return deadline_ns && now_ns() >= deadline_ns;
}

#endif
