/* Without an instruction for large tables, two straight lines take a third of a lookup's time. They
 * cover requantising, negation and every kind of ReLU. */
#include <string.h>

#include "drivers/cpu/isa.h"
#include "drivers/cpu/passes/passes.h"

/* The middle of the slopes that round to the table's entries on one side of the pivot. */
static double find_slope(const uint8_t *table, const ramp *r, int side) {
    double least = -UINT8_MAX, most = UINT8_MAX;
    for (int run = side; r->in_pivot + run >= 0 && r->in_pivot + run <= UINT8_MAX; run += side) {
        const int y = table[(r->in_pivot + run) ^ r->in_flip] ^ r->out_flip;
        const double low = (y > r->lo ? y - r->out_pivot - 0.5 : -INFINITY) / run;
        const double high = (y < r->hi ? y - r->out_pivot + 0.5 : INFINITY) / run;
        least = MAX(least, MIN(low, high));
        most = MIN(most, MAX(low, high));
        if (least > most) return NAN;
    }
    return least <= 0 && most >= 0 ? 0 : (least + most) / 2;
}

static bool fit(const uint8_t *table, ramp *r) {
    r->out_pivot = r->lo = r->hi = table[r->in_pivot ^ r->in_flip] ^ r->out_flip;
    for (int i = 0; i <= UINT8_MAX; i++) {
        r->lo = MIN(r->lo, table[i] ^ r->out_flip);
        r->hi = MAX(r->hi, table[i] ^ r->out_flip);
    }
    const double slopes[] = {find_slope(table, r, -1), find_slope(table, r, 1)};
    const double steepest = fabs(slopes[0]) + fabs(slopes[1]);
    if (!(steepest < 127)) return false;
    while (MAX(fabs(slopes[0]), fabs(slopes[1])) >= 0.999 * (1 << r->shift)) r->shift++;
    for (int i = 0; i < 2; i++) r->slopes[i] = (int16_t)lrint(ldexp(slopes[i], 15 - r->shift));

    uint8_t bytes[UINT8_MAX + 1];
    for (int i = 0; i <= UINT8_MAX; i++) bytes[i] = (uint8_t)i;
    portable_kernels()->map[MAP_RAMP](&(map){.ramp = *r}, bytes, bytes, sizeof bytes, 1, 0);
    return !memcmp(bytes, table, sizeof bytes);
}

bool nnport_find_ramp(const uint8_t *table, uint8_t pivot, ramp *found) {
    for (int flips = 0; flips < 4; flips++) {
        const uint8_t in_flip = flips & 1 ? 0x80 : 0;
        *found = (ramp){in_flip, flips & 2 ? 0x80 : 0, pivot ^ in_flip};
        if (fit(table, found)) return true;
    }
    return false;
}
