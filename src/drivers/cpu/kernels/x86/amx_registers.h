/* AMX's eight registers, and the shapes of what goes into them. */
#ifndef NNPORT_CPU_AMX_REGISTERS_H
#define NNPORT_CPU_AMX_REGISTERS_H

#include "drivers/cpu/kernels/vec/vec.h"

/* GCC's intrinsics do not tell the compiler that they touch memory. */
#ifndef EMULATION_H
#define AMX_CONFIGURE(config) __asm__ volatile("ldtilecfg %0" : : "m"(config))
#define AMX_READ_CONFIG(config) __asm__ volatile("sttilecfg %0" : "=m"(config))
#define AMX_ZERO(r) __asm__ volatile("tilezero %tmm" #r)
#define AMX_LOAD(r, from, pitch)                          \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #r        \
                     :                                    \
                     : "r"(from), "r"((ptrdiff_t)(pitch)) \
                     : "memory")
/* The same for what will not be read again soon, and so should leave L1 first. */
#define AMX_STREAM(r, from, pitch)                        \
    __asm__ volatile("tileloaddt1 (%0,%1), %%tmm" #r      \
                     :                                    \
                     : "r"(from), "r"((ptrdiff_t)(pitch)) \
                     : "memory")
#define AMX_STORE(r, to, pitch)                         \
    __asm__ volatile("tilestored %%tmm" #r ", (%0,%1)"  \
                     :                                  \
                     : "r"(to), "r"((ptrdiff_t)(pitch)) \
                     : "memory")
#define AMX_DOT(sums, rows, weights) \
    __asm__ volatile("tdpbusd %tmm" #weights ", %tmm" #rows ", %tmm" #sums)
#endif

enum { STRIP_ROWS = 16, SLICE_STEPS = 16 };

/* That are finished together: as many as fill a vector of bytes. */
INLINE int rows_in_group(const int vecs) { return 4 / vecs; }

/* A register is loaded only after the stores before it, so those must not wait for their lines. */
INLINE void prefetch_results(const gemm_job *j, size_t row, const int bytes) {
    enum { ROWS_AHEAD = 6 };
    EACH (line, (bytes + 63) / 64) {
        __builtin_prefetch(j->c + (row + ROWS_AHEAD) * j->c_pitch + 64 * line);
        if (j->residual)
            __builtin_prefetch(j->residual + (row + ROWS_AHEAD) * j->residual_pitch + 64 * line);
    }
}

typedef struct {
    const char *rows; /* NULL if there is no such strip */
    ptrdiff_t pitch;
    vi *sums; /* a row's vectors, and then the next row's */
} strip;

/* A run of steps is taken in slices of one length. A few steps may be left over. */
typedef struct {
    size_t count, steps;
} slicing;

/* A slice costs as much as two steps that are left over. */
static inline slicing slice_run(size_t depth) {
    const size_t whole = depth / SLICE_STEPS, count = div_up(depth, SLICE_STEPS);
    if (whole && depth % SLICE_STEPS <= 2 + depth % count) return (slicing){whole, SLICE_STEPS};
    return (slicing){count, depth / count};
}

/* Of the strips that so many rows are cut into. The last one may overlap the one before. */
static inline size_t strip_height(size_t rows) { return div_up(rows, div_up(rows, STRIP_ROWS)); }

typedef struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} amx_config;

/* Shaping takes as long as a small job, so the shapes stay until the run ends: see thread_state.h.
 */
static inline void shape_registers(size_t height, size_t steps) {
    const uint8_t h = (uint8_t)height, d = (uint8_t)steps;
    const amx_config wanted = {
        1, {0}, {64, 64, 64, 64, 4 * d, 4 * d, 64, 64}, {h, h, h, h, h, h, d, d}};
    amx_config present;
    AMX_READ_CONFIG(present);
    if (vi_any(vi_load(&wanted) ^ vi_load(&present))) AMX_CONFIGURE(wanted);
}

#endif
