/* The floating-point mode of computations: round to nearest, no traps, and subnormals flushed to
 * zero, because on many cores a single subnormal costs a hundred multiplies. */
#ifndef NNPORT_BASE_FLOAT_MODE_H
#define NNPORT_BASE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
enum { COMPUTE_FLOAT_MODE = 0x9fc0 };
static inline uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { COMPUTE_FLOAT_MODE = 1 << 24 };
static inline uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { COMPUTE_FLOAT_MODE = 0 };
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
#endif

#endif
