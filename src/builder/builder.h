/* Builds a graph from the calls of the Model API, and refuses what the API refuses, with the API's
 * result codes.
 *
 * A call that fails changes nothing. The caller checks for null pointers, and after
 * nnport_builder_finish, whatever its result, calls only nnport_builder_free. */
#ifndef NNPORT_BUILDER_BUILDER_H
#define NNPORT_BUILDER_BUILDER_H

#include "base/status.h"
#include "graph/pools.h"

typedef struct nnport_builder nnport_builder;

/* NULL if there is no memory. */
nnport_builder *nnport_builder_create(void);
/* Frees the finished graph too. Accepts NULL. */
void nnport_builder_free(nnport_builder *b);

void nnport_builder_set_relaxed(nnport_builder *b, bool relaxed);
/* BAD_STATE once there are operands. */
int nnport_builder_set_extended(nnport_builder *b, bool extended, nnport_status *st);

/* Checks that a type is valid in itself, and gives a temporary of it, in whose shape a size of 0
 * has become NNPORT_UNKNOWN. */
int nnport_operand_from_type(const ANeuralNetworksOperandType *type, bool extended,
                             nnport_operand *operand, nnport_status *st);

int nnport_builder_add_operand(nnport_builder *b, const ANeuralNetworksOperandType *type,
                               nnport_status *st);
int nnport_builder_set_rank_zero(nnport_builder *b, int32_t index, nnport_status *st);
int nnport_builder_set_channel_scales(nnport_builder *b, int32_t index,
                                      const ANeuralNetworksSymmPerChannelQuantParams *params,
                                      nnport_status *st);
int nnport_builder_set_extension_data(nnport_builder *b, int32_t index, const void *data,
                                      size_t length, nnport_status *st);

/* (NULL, 0) omits the operand. Up to 128 bytes are copied now, and more by
 * nnport_builder_finish. */
int nnport_builder_set_value(nnport_builder *b, int32_t index, const void *data, size_t length,
                             nnport_status *st);
/* Checks the range. The struct is copied and its memory must outlive the builder. A pool whose
 * `data` is NULL, as it could not be mapped, is never read here. Finishing copies a value that is
 * misaligned for its type. */
int nnport_builder_set_value_from_pool(nnport_builder *b, int32_t index, const nnport_pool *pool,
                                       size_t offset, size_t length, nnport_status *st);
/* `graph` must outlive the builder. The operand's `value.offset` is the number of earlier
 * successful calls. */
int nnport_builder_set_value_from_graph(nnport_builder *b, int32_t index, const nnport_graph *graph,
                                        nnport_status *st);

/* An OEM operation, or one whose extension prefix is above 1, has no row: only its indices are
 * checked, and the caller checks that the prefix was handed out. */
int nnport_builder_add_operation(nnport_builder *b, int32_t code, uint32_t input_count,
                                 const uint32_t *inputs, uint32_t output_count,
                                 const uint32_t *outputs, nnport_status *st);
int nnport_builder_identify(nnport_builder *b, uint32_t input_count, const uint32_t *inputs,
                            uint32_t output_count, const uint32_t *outputs, nnport_status *st);

/* Checks the whole model and sorts its operations. The graph lives as long as the builder. Operands
 * keep the client's indices, and operations the client's operand lists: see ops/infer.h. */
int nnport_builder_finish(nnport_builder *b, const nnport_graph **graph, nnport_status *st);

#endif
