/* A .tflite file: its tables, and its tensors as values. */
#ifndef NNPORT_TFLITE_FILE_H
#define NNPORT_TFLITE_FILE_H

#include "builder/algebra.h"
#include "import/import.h"
#include "import/tflite/flatbuffer.h"
#include "import/tflite/schema.h"

typedef struct {
    model_source *source;
    flat_bytes bytes;
    flat_table root;
    flat_vector codes, subgraphs, buffers, signatures;
} model_file;

typedef struct {
    flat_vector tensors, inputs, outputs, operators;
} subgraph;

/* The entries of nnport_tflite_format. */
int nnport_tflite_read_signatures(model_source *source);
int nnport_tflite_read_ends(model_source *source, const char *signature, signature_ends *ends);
int nnport_tflite_import(model_source *source, const import_request *request, imported *result);
int nnport_tflite_read_metadata(model_source *source, const signature_ends *ends, uint32_t tensor,
                                nnport_tensor_metadata *result);

/* Refuses what is not a .tflite file. */
const model_file *nnport_file_read(scope *s, model_source *source);

static inline subgraph subgraph_at(const model_file *file, int64_t index) {
    const flat_table g = flat_table_at(file->subgraphs, index, "subgraph");
    return (subgraph){flat_list(g, SUBGRAPH_TENSORS), flat_list(g, SUBGRAPH_INPUTS),
                      flat_list(g, SUBGRAPH_OUTPUTS), flat_list(g, SUBGRAPH_OPERATORS)};
}

static inline flat_table tensor_at(const subgraph *g, int32_t index) {
    return flat_table_at(g->tensors, index, "tensor");
}

static inline flat_table code_of(const model_file *file, flat_table operator_table) {
    return flat_table_at(file->codes, (uint32_t)flat_int(operator_table, OPERATOR_CODE),
                         "operator code");
}

/* An operator's options; an absent table if they are not of the kind that it takes. */
flat_table nnport_schema_options(flat_table operator_table, int32_t builtin);
/* Each refuses the fields and values, of a table and those in it, that the known schema lacks or
 * that are not read. */
void nnport_schema_check_model(const model_file *file);
void nnport_schema_check_subgraph(const model_file *file, int32_t index);
void nnport_schema_check_operator(flat_table operator_table, flat_table code, int32_t builtin);
void nnport_schema_check_tensor(flat_table tensor);
void nnport_schema_check_buffer(flat_table buffer);

const char *nnport_file_type_name(uint8_t type);
flat_bytes nnport_buffer_bytes(const model_file *file, uint32_t index);
/* Whether a tensor has a type that can be imported. */
bool nnport_tensor_is_supported(flat_table tensor);
/* Of a supported tensor of numbers. */
nnport_dtype nnport_tensor_dtype(flat_table tensor);
/* A new value with the tensor's type, quantisation and shape. */
value *nnport_tensor_form(net *n, flat_table tensor);
/* The shape with NNPORT_UNKNOWN for what the file leaves open. */
nnport_shape nnport_tensor_signature(scope *s, flat_table tensor);
/* NULL if the tensor has no data. If it `may_stay_packed`, numbers of under 8 bits are the result
 * of an operation. */
value *nnport_tensor_constant(net *n, const model_file *file, const subgraph *g, flat_table tensor,
                              bool may_stay_packed);
/* Its scales as floats, shaped to broadcast along its quantised dimension; NULL if it has none,
 * or has blocks. */
value *nnport_tensor_scales(net *n, flat_table tensor);
/* The floats that an int32 or int64 tensor stands for; NULL if it has no scales. */
value *nnport_tensor_dequantise(net *n, flat_table tensor, value *integers);
/* The reverse, for a tensor with a scale for each channel. */
value *nnport_tensor_quantise(net *n, flat_table tensor, value *real);
/* A sparse dimension's segments or indices, by the slot of their kind. */
flat_vector nnport_sparse_indices(flat_table about, uint32_t kind_slot);
/* Spreads the `count` stored elements of a sparse tensor, of `size` bytes each, over its
 * whole shape. */
void *nnport_densify(flat_table sparsity, const nnport_shape *shape, const void *elements,
                     size_t count, size_t size);

#endif
