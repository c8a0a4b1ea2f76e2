/* What each device says to a routine's operations, from which place.c and boundary.c choose. */
#ifndef NNPORT_RUNTIME_OFFER_H
#define NNPORT_RUNTIME_OFFER_H

#include "runtime/partition.h"

typedef struct {
    uint32_t index;
    const rt_device *device;
    nnport_verdict *verdicts;
} offer;

typedef struct {
    const nnport_graph *graph;
    bool power; /* whether to go by power, and not by time */
    uint32_t count;
    offer offers[MAX_DEVICES];
} market;

/* The device's figure for the type of the operation's first input. */
float nnport_figure(const market *m, const rt_device *d, uint32_t operation);
/* The index of the device with the best figure among those that take the operation, not counting
 * `except`; or UNSUPPORTED. Ties go to the device that was registered first. */
uint32_t nnport_best_device(const market *m, uint32_t operation, uint32_t except);

/* Moves operations from their best devices, wherever a boundary would cost more than it saves. */
int nnport_weigh_boundaries(const market *m, placement *placements, nnport_status *st);

#endif
