#include "drivers/cpu/kernels/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

static uint32_t next(trial *t) {
    t->random = t->random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(t->random >> 33);
}

int32_t pick(trial *t, int32_t lo, int32_t hi) {
    return t->timing ? hi : lo + (int32_t)(next(t) % (uint32_t)(hi - lo + 1));
}

static buffer *guarded(trial *t, size_t bytes) {
    const size_t page = (size_t)getpagesize(), inside = round_up(bytes, page);
    char *mapping = mmap(NULL, inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (t->buffer_count == MAX_BUFFERS || mapping == MAP_FAILED ||
        mprotect(mapping + page, inside, PROT_READ | PROT_WRITE)) {
        fprintf(stderr, "no room for a buffer of %zu bytes\n", bytes);
        exit(1);
    }
    buffer *b = &t->buffers[t->buffer_count++];
    *b = (buffer){mapping, mapping + page + (pick(t, 0, 3) % 3 ? inside - bytes : 0),
                  inside + 2 * page, bytes};
    memset(b->data, 0x3c, bytes);
    return b;
}

void *scratch(trial *t, size_t bytes) { return guarded(t, bytes)->data; }

void *random_bytes(trial *t, size_t bytes) {
    uint8_t *data = scratch(t, bytes);
    /* Some trials have only the extremes, which is where sums saturate if they can. */
    static const uint8_t extremes[] = {0, 127, 128, 255, 255, 255};
    const bool extreme = !pick(t, 0, 5);
    for (size_t i = 0; i < bytes; i++)
        data[i] = extreme ? extremes[next(t) % sizeof extremes] : (uint8_t)next(t);
    return data;
}

float *random_floats(trial *t, size_t count, float step) {
    float *data = scratch(t, count * sizeof *data);
    for (size_t i = 0; i < count; i++) data[i] = ((float)(next(t) % 17) - 8) * step;
    return data;
}

static void *output(trial *t, size_t bytes, float tolerance) {
    buffer *b = guarded(t, bytes);
    b->compared = true;
    b->tolerance = tolerance;
    return b->data;
}

void *output_bytes(trial *t, size_t bytes) { return output(t, bytes, -1); }
float *output_floats(trial *t, size_t count, float tolerance) {
    return output(t, count * sizeof(float), tolerance);
}

limits random_limits(trial *t, bool quantised) {
    const bool open = pick(t, 0, 1);
    const float lo = (float)pick(t, 0, 60), hi = (float)pick(t, 190, 255);
    if (quantised) return (limits){open ? 0 : lo, open ? 255 : hi, pick(t, 0, 255)};
    return open ? (limits){-INFINITY, INFINITY} : (limits){-lo, hi - 190};
}

quantised_sum random_sum(trial *t) {
    quantised_sum sum = {.shift = 15, .lo = 3, .hi = 250};
    sum.a_factor = (int16_t)pick(t, 0, INT16_MAX);
    sum.b_factor = (int16_t)pick(t, INT16_MIN, INT16_MAX);
    sum.offset = pick(t, -(1 << 21), 1 << 22);
    return sum;
}

bool keep_timing(trial *t, timer *clock) {
    enum { BATCH = 16, BATCHES = 100 };
    if (!t->timing) return !clock->rounds++;
    if (clock->rounds % BATCH == 0) {
        const uint64_t now = now_ns();
        clock->best = clock->rounds ? MIN(clock->best, now - clock->start) : UINT64_MAX;
        clock->start = now;
    }
    if (clock->rounds++ < BATCH * BATCHES) return true;
    t->nanoseconds += (double)clock->best / BATCH;
    return false;
}
