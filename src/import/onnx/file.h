/* An ONNX file as it is kept from one import to the next: graphs of numbered tensors, in running
 * order, with functions written out and names resolved. It is immutable once it is read. */
#ifndef NNPORT_ONNX_FILE_H
#define NNPORT_ONNX_FILE_H

#include "import/onnx/schema.h"
#include "import/walk.h"

typedef struct {
    const char *name;
    uint32_t bits;   /* 0 if it is not supported; under 8, only as weights */
    int32_t operand; /* the type that holds it */
    nnport_dtype dtype;
    uint32_t field; /* that has a tensor's elements, unless they are raw */
} element_type;

/* Never NULL. */
const element_type *nnport_onnx_type(int64_t code);

/* Its bytes stay where they are as long as the module lives. Those of a large one lie in a file,
 * at any alignment. */
typedef struct {
    const element_type *type;
    nnport_shape shape;
    const void *data;
} onnx_constant;

typedef struct onnx_graph onnx_graph;

/* A single number or text is a list of one. Only the list of its own kind is not NULL. */
typedef struct {
    const char *name;
    uint32_t count;
    const int64_t *ints;
    const float *floats;
    const char *const *texts;
    const onnx_constant *tensor;
    const onnx_graph *graph;
} attribute;

enum { OMITTED = -1 };

/* Random operators count on from a position that a session keeps. */
enum { UNSEEDED_STREAM, SEEDED_STREAM, STREAM_COUNT };

typedef struct {
    const struct operator_row *row;
    uint32_t position; /* in the file's graph, for messages */
    uint32_t opset;
    /* After the file's own inputs come the tensors that its graphs capture. */
    tensor_list inputs, outputs;
    uint32_t own_input_count;
    uint32_t streams; /* a bit for each that it, or a graph of its own, draws from */
    uint32_t attribute_count;
    const attribute *attributes;
} onnx_operator;

/* What a graph says of an input or output. */
typedef struct {
    const element_type *type; /* NULL if it does not say */
    nnport_declaration sizes;
    bool is_guess; /* the type is not the file's */
} declaration;

typedef struct {
    const onnx_constant *constant; /* NULL if it is an input or a result */
    const declaration *declared;   /* NULL unless it is an input or output */
    uint32_t readers;              /* of its elements */
    const onnx_operator *reader;   /* one of those; NULL if it is an output */
    bool needed;                   /* if only for its shape */
} onnx_tensor;

struct onnx_graph {
    uint32_t number; /* 0 for the main one */
    tensor_list inputs, outputs;
    /* Its last inputs are what it captures. They are its operator's from `first_captured` on. */
    uint32_t captured_count, first_captured;
    uint32_t tensor_count, operator_count;
    onnx_tensor *tensors;
    onnx_operator *operators;
};

typedef struct {
    struct index_block *blocks;
    uint32_t graph_count;
    const onnx_graph **graphs; /* by number */
    const char **end_names;    /* of the main graph's inputs, and then its outputs */
} onnx_file;

/* The entries of nnport_onnx_format. */
int nnport_onnx_read_ends(model_source *source, const char *signature, signature_ends *ends);
int nnport_onnx_import(model_source *source, const import_request *request, imported *result);

#endif
