/* Each family's header names the positions of its operands in the normal form. Those headers hold
 * nothing else, so that any driver may include them. */
#ifndef NNPORT_OPS_COMMON_OPERANDS_H
#define NNPORT_OPS_COMMON_OPERANDS_H

/* What most operations start their lists with. */
enum { INPUT = 0, OUTPUT = 0 };

#endif
