/* Seeded, valid calls of any row but IF and WHILE. */
#ifndef NNPORT_OPS_SAMPLE_H
#define NNPORT_OPS_SAMPLE_H

#include "ops/common/sampler.h"

/* Draws once, into a sampler that holds only what is asked for. The outputs get their shapes, or
 * upper bounds. It fails if the row refuses what came up, and the caller may then try again. */
int nnport_draw_sample(sampler *s, nnport_status *st);

#endif
