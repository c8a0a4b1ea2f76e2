/* What a model may be at most, besides NNPORT_MAX_RANK. The call that would pass a limit fails, and
 * names it. docs/reliability.md lists them for users. */
#ifndef NNPORT_GRAPH_LIMITS_H
#define NNPORT_GRAPH_LIMITS_H

#include <stdint.h>

#define MAX_TENSOR_BYTES UINT32_MAX

enum {
    MAX_OPERANDS = 1 << 22,
    MAX_OPERATIONS = 1 << 20,
    MAX_LIST_LENGTH = 1 << 20, /* of the inputs or the outputs of an operation or a model */
    MAX_NESTING = 64,          /* of IF and WHILE; the runtime recurses once for each level */
    MAX_DEFERRALS = 1024,      /* sizes or branches that depend on data, each on the one before */
    /* Of the tensors that the runtime computes to find one step's parameters. */
    MAX_FOLDED_BYTES = 256 << 20,
};

#endif
