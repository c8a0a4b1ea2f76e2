/* The walk over a graph's operators, which all formats share.
 *
 * A lowering sees only inputs whose shapes are known, and may ask for any of them as a constant
 * (nnport_number_at). Where a shape, or a value that is asked for, depends on data, the walk puts
 * the operator off, with all that depend on it. They become one DEFERRED operation, and are
 * imported when a run gets there and has the facts. So a branch needs no help either: its lowering
 * asks for the condition, and walks that side. */
#ifndef NNPORT_IMPORT_WALK_H
#define NNPORT_IMPORT_WALK_H

#include "builder/algebra.h"
#include "import/import.h"

typedef struct graph_reader graph_reader;
typedef struct walk walk;

/* One import: of a signature, or of operators that were deferred. */
typedef struct {
    const graph_reader *reader;
    model_source *source;
    void *file;                    /* the reader's own */
    const import_request *request; /* NULL for deferred operators */
    net *main;
    uint32_t depth; /* of the walk in hand; 1 in a signature's own graph */

    variable *variables;
    struct change *changes; /* to those, the latest first */
    struct touch *touches;  /* of the operator in hand */
    bool guessed_variable;
} import_pass;

/* The numbers of tensors. One that is negative is left out; the walk checks the rest. */
typedef struct {
    const int32_t *numbers;
    uint32_t count;
} tensor_list;

/* One pass through a graph. A loop makes many. */
struct walk {
    import_pass *pass;
    net *net;
    uint32_t graph;
    uint32_t position;         /* of the operator in hand */
    value **tensors;           /* by number: the graph's inputs, and what operators have written */
    struct deferral *deferral; /* NULL until an operator has to wait */

    /* The reader's `open` sets these. */
    uint32_t tensor_count, operator_count;
    tensor_list inputs, outputs;
    void *own;
};

/* What the walk needs of a format. */
struct graph_reader {
    /* Sets `file`. */
    void (*begin)(import_pass *pass);
    void (*open)(walk *w);

    /* A new value with the type and quantisation of one of the graph's inputs or outputs. */
    value *(*form)(walk *w, int32_t number);
    /* An output that is not among `tensors`, such as a constant. */
    value *(*read)(walk *w, int32_t number);

    /* The rest are about the operator in hand. Its inputs include what its nested
     * graphs capture. */
    tensor_list (*inputs)(walk *w);
    tensor_list (*outputs)(walk *w);
    /* Names it in the scope's blame, and puts its results among `tensors`. It may be left by a
     * jump, and called again in a later pass. */
    void (*lower)(walk *w);
    /* Optional: calls nnport_touch_variable for all that it, or a nested graph, may use. */
    void (*touch)(walk *w);
    /* Optional: for an input or output of integers whose form is F32, since it has several scales.
     * They turn the stored integers into the real numbers, and back. */
    value *(*dequantise)(walk *w, int32_t number, value *stored);
    value *(*quantise)(walk *w, int32_t number, value *real);
};

/* For a format's entry point. The ends' `numbers` say which tensors are inputs and outputs. */
int nnport_import_signature(const graph_reader *reader, model_source *source,
                            const import_request *request, imported *result);

/* Lowers a graph into `n`, and returns its outputs, whose shapes may depend on data. */
value **nnport_walk_graph(import_pass *pass, net *n, uint32_t graph, value *const *inputs,
                          uint32_t input_count);

/* The same, in stages. */
walk *nnport_walk_begin(import_pass *pass, net *n, uint32_t graph);
void nnport_walk_give(walk *w, int32_t number, value *content);
void nnport_walk_operator(walk *w, uint32_t position);
value **nnport_walk_end(walk *w, tensor_list outputs);

#endif
