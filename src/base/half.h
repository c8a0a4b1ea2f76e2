/* IEEE binary16 and bfloat16, held as uint16_t because not every supported compiler has
 * a half type. */
#ifndef NNPORT_BASE_HALF_H
#define NNPORT_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline float half_to_float(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude < 0x0400) return float_from_bits(sign | float_bits((float)magnitude * 0x1p-24f));
    return float_from_bits(sign |
                           ((magnitude << 13) + (magnitude < 0x7c00 ? 0x38000000 : 0x70000000)));
}

/* Rounds to nearest even; overflows to infinity. */
static inline uint16_t float_to_half(float number) {
    const uint32_t sign = float_bits(number) >> 16 & 0x8000,
                   magnitude = float_bits(number) & 0x7fffffff;
    if (magnitude > 0x7f800000) return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 0x47800000) return (uint16_t)(sign | 0x7c00);
    /* Adding 0.5 leaves a subnormal half, rounded, in the low bits of the sum. */
    if (magnitude < 0x38800000)
        return (uint16_t)(sign | (float_bits(float_from_bits(magnitude) + 0.5f) & 0x7ff));
    return (uint16_t)(sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13);
}

static inline float bfloat_to_float(uint16_t bfloat) {
    return float_from_bits((uint32_t)bfloat << 16);
}

/* Rounds to nearest even; overflows to infinity. */
static inline uint16_t float_to_bfloat(float number) {
    const uint32_t bits = float_bits(number);
    if ((bits & 0x7fffffff) > 0x7f800000) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#endif
