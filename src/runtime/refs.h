/* Reference counts, which let a client free its objects in any order. */
#ifndef NNPORT_RUNTIME_REFS_H
#define NNPORT_RUNTIME_REFS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef _Atomic uint32_t refcount;

static inline void ref_take(refcount *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}
/* True if that was the last reference. */
static inline bool ref_drop(refcount *count) {
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
