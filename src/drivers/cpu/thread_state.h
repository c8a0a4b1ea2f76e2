/* What kernels change in the thread that runs them, and its owner must get back: the floating-point
 * mode, and the shapes of AMX's registers. Other libraries, such as ONNX Runtime, set those shapes
 * once and trap if they find others. */
#ifndef NNPORT_CPU_THREAD_STATE_H
#define NNPORT_CPU_THREAD_STATE_H

#include <string.h>

#include "base/float_mode.h"
#include "drivers/cpu/kernels/kernels.h"

typedef struct {
    uint64_t float_mode;
    uint8_t amx_shapes[64];
} thread_state;

static inline void enter_kernels(const kernels *k, thread_state *owners) {
    owners->float_mode = float_mode();
    set_float_mode(COMPUTE_FLOAT_MODE);
#ifdef __x86_64__
    if (k->has_amx) __asm__ volatile("sttilecfg %0" : "=m"(owners->amx_shapes));
#endif
    (void)k;
}

static inline void leave_kernels(const kernels *k, const thread_state *owners) {
    set_float_mode(owners->float_mode);
#ifdef __x86_64__
    if (!k->has_amx) return;
    uint8_t shapes[sizeof owners->amx_shapes];
    __asm__ volatile("sttilecfg %0" : "=m"(shapes));
    if (memcmp(shapes, owners->amx_shapes, sizeof shapes) != 0)
        __asm__ volatile("ldtilecfg %0" : : "m"(owners->amx_shapes));
#endif
    (void)k;
}

#endif
