/* The tap is a driver that stands before the one under test. The runtime gives it graphs and
 * arguments. It then makes its own calls of the real driver's table, in the way of the current
 * trial, so that the runtime covers for nothing. */
#ifndef NNPORT_CONFORM_TAP_H
#define NNPORT_CONFORM_TAP_H

#include "conform/trial.h"

/* What the tap has seen since the trial began. */
typedef struct {
    bool ran;
    nnport_status fault; /* its code is BROKEN_RULE if the driver broke one */
    char why_not[sizeof((nnport_verdict *)0)->why_not];
} tap_log;

/* Once in a process. */
int nnport_tap_open(const ANeuralNetworksDevice *device, ANeuralNetworksDevice **tap,
                    nnport_status *st);
/* `t` must outlive the trial. */
const tap_log *nnport_tap_begin(const trial *t);

#endif
