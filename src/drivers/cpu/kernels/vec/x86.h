/* x86's intrinsics. The kernel checker swaps in an emulation for a set that the machine lacks. */
#ifdef EMULATION_H
#include EMULATION_H
#else
#include <immintrin.h>

/* Through an intrinsic, GCC copies each accumulator of such an instruction in and out of the
 * loop's registers. */
#define VNNI(instruction, sum, a, w)                                                 \
    __extension__({                                                                  \
        vi dot = (vi)(sum);                                                          \
        __asm__(instruction " %2, %1, %0" : "+v"(dot) : "v"((vi)(a)), "v"((vi)(w))); \
        dot;                                                                         \
    })
#define DPBUSD(encoding, sum, a, w) VNNI(encoding "vpdpbusd", sum, a, w)
#define DPWSSD(encoding, sum, a, w) VNNI(encoding "vpdpwssd", sum, a, w)
/* Hides where a vector came from, so that the compiler neither loads it again nor reassociates a
 * sum through it. */
#define KEEP_IN_REGISTER(v) __asm__("" : "+v"(v))
#endif
