/* Matches an operation's operand lists against its row. */
#ifndef NNPORT_GRAPH_SIGNATURE_H
#define NNPORT_GRAPH_SIGNATURE_H

#include "graph/ops.h"

uint32_t nnport_list_length(const op_operand *list);
/* The entry for the operand at `position`, when `count` operands fit the list. */
const op_operand *nnport_operand_at(const op_operand *list, uint32_t count, uint32_t position);
/* Which of its row's input lists an operation uses, or comes closest to. */
const op_operand *nnport_input_list(const nnport_graph *graph, const nnport_operation *operation,
                                    const op_row *row);

/* The checks of addOperation. `referenced` has the graphs that the operands of type
 * MODEL refer to. */
int nnport_check_signature(const nnport_graph *graph, const nnport_graph *const *referenced,
                           const nnport_operation *operation, nnport_status *st);
/* Those that IF and WHILE add. */
int nnport_check_control_flow(const nnport_graph *graph, const nnport_graph *const *referenced,
                              const nnport_operation *operation, nnport_status *st);

/* The lowest feature level, 1 to 8, that has an operand type. */
int nnport_type_level(int32_t type);

#define refuse(st, ...) nnport_fail(st, ANEURALNETWORKS_BAD_DATA, __VA_ARGS__)

#endif
