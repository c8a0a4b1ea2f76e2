/* A .tflite file's own tables, as nnport/module.h shows them. Each is read when it is first asked
 * for. Failures are reported as the last error. */
#ifndef NNPORT_IMPORT_TABLES_H
#define NNPORT_IMPORT_TABLES_H

#include "import/import.h"

typedef struct {
    struct table_block *blocks; /* the memory of all the rest, latest first */
    const nnport_file_outline *outline;
    const nnport_file_graph **graphs; /* NULL for those not read yet */
} file_tables;

int nnport_tflite_read_outline(model_source *source, file_tables *tables);
/* One of those that the outline counts. */
int nnport_tflite_read_graph(model_source *source, file_tables *tables, uint32_t index);
int nnport_tflite_copy_constant(model_source *source, uint32_t graph, int32_t tensor, void *bytes);
/* A reading of a variable tensor, in the form that the file gives it. */
int nnport_tflite_find_variable(model_source *source, uint32_t graph, int32_t tensor,
                                variable_use *use);
/* The ends of a graph, by its number, with the `kept` tensors as further outputs. */
int nnport_tflite_read_graph_ends(model_source *source, uint32_t graph, nnport_numbers kept,
                                  signature_ends *ends);

/* Frees the blocks that are later than `last_kept`; all, if that is NULL. */
void nnport_tables_free_blocks(file_tables *tables, const struct table_block *last_kept);

#endif
