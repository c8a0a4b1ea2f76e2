/* One trial of one kernel. The checker calls a check twice with the same seed, once with the
 * portable kernels and once with those under test, and compares what it declared as outputs. So a
 * check's shapes must not depend on `k`. */
#ifndef NNPORT_TESTS_TRIAL_H
#define NNPORT_TESTS_TRIAL_H

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

enum { MAX_BUFFERS = 16 };

typedef struct {
    char *mapping, *data;
    size_t mapped, bytes;
    bool compared;
    float tolerance; /* negative for bytes that must be equal */
} buffer;

typedef struct {
    const kernels *k;
    int variant;
    uint64_t random;
    bool timing;
    double nanoseconds;
    buffer buffers[MAX_BUFFERS];
    size_t buffer_count;
} trial;

typedef struct {
    const char *name;
    void (*run)(trial *t);
    int variant;
} check;

/* Each ends with {0}. */
extern const check product_checks[], element_checks[], sequence_checks[], transformer_checks[];

/* From lo to hi inclusive; always hi while timing. */
int32_t pick(trial *t, int32_t lo, int32_t hi);

/* Buffers lie against an unmapped page, at one end or the other. Ask for OVERREAD more where a
 * kernel may look. */
void *random_bytes(trial *t, size_t bytes);
/* Multiples of `step` up to 8 steps from zero, so that sums of products are exact. */
float *random_floats(trial *t, size_t count, float step);
/* Uncompared, and of a size that may depend on the kernels. */
void *scratch(trial *t, size_t bytes);
/* Gaps that a kernel must not touch are compared too. */
void *output_bytes(trial *t, size_t bytes);
/* Equal within tolerance * (1 + |expected|). */
float *output_floats(trial *t, size_t count, float tolerance);

limits random_limits(trial *t, bool quantised);
quantised_sum random_sum(trial *t);

/* Runs the statement after it: once, or while timing many times, of which the fastest counts. */
#define TIMED(t) for (timer clock = {0}; keep_timing(t, &clock);)
typedef struct {
    uint64_t rounds, start, best;
} timer;
bool keep_timing(trial *t, timer *clock);

#endif
