/* Matches an operation's operand lists against its row. */
#ifndef NNPORT_OPS_SIGNATURE_H
#define NNPORT_OPS_SIGNATURE_H

#include "ops/table.h"

/* Which of its row's input lists an operation uses, or comes closest to. */
const op_operand *nnport_input_list(const nnport_graph *graph, const nnport_operation *operation,
                                    const op_row *row);

/* The checks of addOperation. `referenced` has the graphs that the operands of type
 * MODEL refer to. */
int nnport_check_signature(const nnport_graph *graph, const nnport_graph *const *referenced,
                           const nnport_operation *operation, nnport_status *st);
/* The FeatureLevelCode that a device needs for it; INT64_MAX if only NNPORT_TAKES_EXTENDED will do,
 * and 0 if memory ran out. */
int64_t nnport_operation_level(const nnport_graph *graph, const nnport_operation *operation);

/* The lowest feature level, 1 to 8, that has an operand type. */
int nnport_type_level(int32_t type);

#define refuse(st, ...) nnport_fail(st, ANEURALNETWORKS_BAD_DATA, __VA_ARGS__)

#endif
