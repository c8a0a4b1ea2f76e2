/* A lock for long work, such as packing weights. A fork does not wait for it: the child takes it
 * over, so what it guards must be sound at every moment. */
#ifndef NNPORT_BASE_TURN_H
#define NNPORT_BASE_TURN_H

#include "base/futex.h"

/* 0, or the process of its holder, and whether another thread waits. */
typedef _Atomic uint32_t turn;

#define TURN_AWAITED (1u << 31)

static inline void take_turn(turn *t) {
    const uint32_t self = (uint32_t)getpid();
    for (uint32_t seen = 0; !atomic_compare_exchange_weak(t, &seen, self);) {
        if ((seen & ~TURN_AWAITED) != self) continue;
        if (atomic_compare_exchange_strong(t, &seen, self | TURN_AWAITED))
            futex_wait(t, self | TURN_AWAITED);
        seen = 0;
    }
}

static inline void end_turn(turn *t) {
    if (atomic_exchange(t, 0) & TURN_AWAITED) futex_wake_all(t);
}

#endif
