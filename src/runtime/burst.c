#include "runtime/burst.h"

enum { IN_USE = 1, ABANDONED = 2 };

struct ANeuralNetworksBurst {
    uint64_t compilation; /* its serial number */
    _Atomic uint32_t state;
};

int nnport_burst_create(const rt_compilation *c, rt_burst **out, nnport_status *st) {
    if (!(*out = calloc(1, sizeof **out))) return nnport_out_of_memory(st, "a burst");
    (*out)->compilation = c->serial;
    return 0;
}

void nnport_burst_free(rt_burst *b) {
    if (b && !(atomic_fetch_or(&b->state, ABANDONED) & IN_USE)) free(b);
}

int nnport_burst_compute(rt_burst *b, rt_execution *e, nnport_status *st) {
    if (b->compilation != e->compilation->serial)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the burst and the execution are of different compilations");
    if (atomic_fetch_or(&b->state, IN_USE) & IN_USE)
        return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "another execution is using the burst");
    const int rc = nnport_execution_compute(e, st);
    if (atomic_exchange(&b->state, 0) & ABANDONED) free(b);
    return rc;
}
