/* IF and WHILE. The runtime runs these itself, and hands the driver the models that they refer to,
 * again and again. */
#ifndef NNPORT_CONFORM_CONTROL_FLOW_H
#define NNPORT_CONFORM_CONTROL_FLOW_H

#include "conform/generate.h"

void nnport_generate_control_flow(const case_kind *kind, dice *d, test_case *c);

#endif
