/* From a file to a model: the walk over a subgraph's operators, and what their lowerings see. */
#ifndef NNPORT_TFLITE_IMPORT_H
#define NNPORT_TFLITE_IMPORT_H

#include "import/tflite/file.h"
#include "import/variable.h"

/* What one pass keeps of the file. */
typedef struct {
    import_pass *pass;
    const model_file *file;
    value ***constants; /* by subgraph and tensor, as they are met: as they are, and then packed */
} importer;

/* One operator being lowered. */
typedef struct site site;

/* How an operator treats quantised tensors. Where it does not qualify as native, its inputs are
 * dequantised and its results quantised. */
typedef enum {
    REAL,        /* never native */
    ANY_SCALE,   /* native if all are of one 8-bit type */
    SAME_SCALE,  /* ... and the output's quantisation is the first input's */
    UNIT,        /* ... and the output's is NNAPI's for [0, 1] */
    SIGNED_UNIT, /* ... and the output's is NNAPI's for [-1, 1] */
    MOVES,    /* it only moves stored elements, so is lowered once for each part of complex ones */
    AS_STORED /* its lowering sees to them */
} treatment;

typedef struct {
    int32_t builtin;
    /* Returns the first result, and puts any others in `op->results`. */
    value *(*lower)(net *n, site *op);
    treatment treatment;
    int32_t code; /* for a lowering that serves several operators */
    const char *custom;
} operator_row;

struct site {
    importer *importer;
    const operator_row *row;
    const subgraph *subgraph;
    walk *walk;
    flat_table table, options;
    uint32_t in_count, out_count;
    value **in;       /* as stored; NULL where omitted */
    value **declared; /* the forms of the outputs */
    value **results;
    /* Of the first result, as it is computed: float32 in place of quantised unless native. */
    const value *form;
    bool native;
};

/* Ends with a row that has no `lower`. */
extern const operator_row nnport_lower_arithmetic[], nnport_lower_control[],
    nnport_lower_convolution[], nnport_lower_custom[], nnport_lower_indexing[],
    nnport_lower_movement[], nnport_lower_recurrent[], nnport_lower_reduction[],
    nnport_lower_signal[], nnport_lower_audio[], nnport_lower_stablehlo[];

/* Whether the operator's lowering takes weights that an operation unpacks, in place
 * of a constant. */
static inline bool takes_packed(const site *op) {
    enum { QUANT_SPEC = 5 };
    const int32_t code = op->row->builtin;
    if (code == TFL_FULLY_CONNECTED) return !nnport_flat_vector(op->options, QUANT_SPEC, 1).count;
    return code == TFL_BATCH_MATMUL || code == TFL_CONV_2D || code == TFL_EMBEDDING_LOOKUP ||
           code == TFL_GATHER || code == TFL_DEQUANTIZE;
}

int32_t nnport_builtin_of(flat_table code);
/* The row of an entry of the file's operator codes, or NULL; and its name either way. */
const operator_row *nnport_operator_row(flat_table code, const char **name);
/* Refuses, with one list, every operator and type that is not supported in a subgraph and those
 * that it calls. */
void nnport_survey(const model_file *file, uint32_t entry);
/* The subgraphs that an operator calls: how many, and each. */
uint32_t nnport_callee_count(const operator_row *row, flat_table options);
int32_t nnport_callee(const operator_row *row, flat_table options, uint32_t which);

/* A resource has two names, which a VAR_HANDLE's options give. Any other variable is known by the
 * table in the file that it belongs to. */
variable *nnport_resource(importer *im, flat_table options);
module_variable *nnport_module_variable_at(scope *s, model_source *source, flat_table table);
variable *nnport_variable_at(importer *im, flat_table table);
/* NULL unless the tensor is marked as a variable. */
variable *nnport_tensor_variable(importer *im, net *n, const subgraph *g, flat_table tensor);
/* How a resource holds a tensor of this form: complex numbers are pairs. */
const value *nnport_held_form(net *n, const value *form);
/* Stores the new content of an input that is such a tensor. */
void nnport_update_input(net *n, const site *op, uint32_t index, value *content);
/* Where a random operator is in its stream. */
variable *nnport_stream_of(importer *im, flat_table operator_table, flat_table options);
/* Computes the first values that a CALL_ONCE's subgraph gives. */
void nnport_initialise_variables(importer *im, int32_t subgraph_index);
/* As a graph_reader's `touch`. `handles` has the resources that its earlier calls have traced. */
void nnport_touch_operator(walk *w, const subgraph *g, variable **handles);
/* For a signature that has no CALL_ONCE, those of the file's other signatures. */
void nnport_borrow_initial_values(importer *im);

#define STREAM_FORM (&(const value){.type = I64, .shape = SHAPE(1)})
#define FLAG_FORM (&(const value){.type = B8, .shape = SHAPE(1)})

static inline bool has_input(const site *op, uint32_t i) { return i < op->in_count && op->in[i]; }

static inline flat_table input_tensor(const site *op, uint32_t i) {
    return tensor_at(op->subgraph, flat_int_at(flat_list(op->table, OPERATOR_INPUTS), i));
}

static inline flat_table output_tensor(const site *op, uint32_t i) {
    return tensor_at(op->subgraph, flat_int_at(flat_list(op->table, OPERATOR_OUTPUTS), i));
}

static inline value *stored_input(net *n, const site *op, uint32_t i) {
    if (!has_input(op, i)) REFUSE(n->scope, "damaged: input %u is missing", i);
    return op->in[i];
}

static inline value *input(net *n, const site *op, uint32_t i) {
    value *x = stored_input(n, op, i);
    return op->native && x->type != PC8 ? x : nnport_real(n, x);
}

static inline value *int_input(net *n, const site *op, uint32_t i) {
    return as_int32(n, stored_input(n, op, i));
}

static inline void expect_outputs(net *n, const site *op, uint32_t count) {
    if (op->out_count != count)
        REFUSE(n->scope, "damaged: expected %u outputs, found %u", count, op->out_count);
}

/* The activation in a slot of the options, as a FuseCode, whose numbers TFLite shares. */
static inline value *fused(net *n, const site *op, uint32_t slot) {
    const uint8_t code = flat_byte(op->options, slot);
    if (code > NN(FUSED_RELU6))
        REFUSE(n->scope, "expected a fused activation from 0 to 3, found %u", code);
    return int_scalar(n, code);
}

/* The same, for an operation that cannot fuse it. */
static inline value *activated(net *n, const site *op, uint32_t slot, value *x) {
    const int32_t code = *(const int32_t *)fused(n, op, slot)->data;
    if (code == NN(FUSED_NONE)) return x;
    x = nnport_real(n, x);
    if (code == NN(FUSED_RELU)) return EMIT(n, NN(MAXIMUM), x, nnport_literal(n, x, 0));
    return code == NN(FUSED_RELU1) ? clamp(n, x, -1, 1) : clamp(n, x, 0, 6);
}

/* Constant weights that are symmetric int8, labelled so. Old converters labelled them uint8 if
 * `x` is a float. */
static inline value *weights_for(net *n, value *w, const value *x) {
    if (!w->data || w->zero_point || !(w->type == S8 || (w->type == U8 && x->type == F32)))
        return w;
    if (!w->as_symmetric) {
        w->as_symmetric = NEW(n->scope, value, 1);
        *w->as_symmetric =
            (value){.type = SYM8, .shape = w->shape, .scale = w->scale, .data = w->data};
    }
    return w->as_symmetric;
}

/* For a lowering that finds NNAPI's 8-bit operation lacking. */
static inline void compute_in_float(site *op) {
    static const value real = {.type = F32};
    op->native = false;
    if (is_quantised(op->form) || op->form->type == F16) op->form = &real;
}

#endif
