/* From a file to a model: the walk over a subgraph's operators, and what their lowerings see. */
#ifndef NNPORT_TFLITE_IMPORT_H
#define NNPORT_TFLITE_IMPORT_H

#include "import/tflite/file.h"

/* A variable, as one import sees it. */
struct variable {
    variable *next;
    /* A resource has two names. Any other variable is known by the table in the file that
     * it belongs to. */
    const char *container, *name;
    uint64_t table;
    bool follows_seed; /* see module_variable */
    module_variable *shared;
    value *initial;  /* a constant; NULL for zeros */
    value *entering; /* NULL until it is used */
    value *current;
    bool suits_unset;       /* see variable_use */
    bool assigned_anywhere; /* by any signature, outside CALL_ONCE */
    bool done;              /* for the subgraph of a CALL_ONCE: it has run during the import */
};

typedef struct {
    const model_file *file;
    const import_request *request;
    imported *result;
    net *main;
    value ***constants; /* by subgraph and tensor, as they are met: as they are, and then packed */
    variable *variables;
    uint32_t depth;
    /* Whether the sizes that the file declares for computed tensors can be trusted. */
    bool sizes_hold;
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
    value **tensors; /* what the subgraph's inputs and results hold, by index */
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
    nnport_lower_signal[];

/* Whether the operator's lowering takes weights that an operation unpacks, in place
 * of a constant. */
static inline bool takes_packed(const site *op) {
    enum { QUANT_SPEC = 5 };
    const int32_t code = op->row->builtin;
    if (code == TFL_FULLY_CONNECTED) return !nnport_flat_vector(op->options, QUANT_SPEC, 1).count;
    return code == TFL_BATCH_MATMUL || code == TFL_CONV_2D || code == TFL_EMBEDDING_LOOKUP ||
           code == TFL_GATHER || code == TFL_DEQUANTIZE;
}

/* The row of an entry of the file's operator codes, or NULL; and its name either way. */
const operator_row *nnport_operator_row(flat_table code, const char **name);
/* Refuses, with one list, every operator and type that is not supported in a subgraph and those
 * that it calls. */
void nnport_survey(const model_file *file, uint32_t entry);
/* The subgraphs that an operator calls: at most two. */
uint32_t nnport_callees(const operator_row *row, flat_table options, int32_t *callees);

/* Lowers a subgraph into `n`, and returns as many values as it has outputs. */
value **nnport_import_subgraph(importer *im, net *n, int32_t index, value *const *inputs,
                               uint32_t input_count);

/* Finds or adds the variable with the names or table of `key`. */
variable *nnport_variable(importer *im, variable key);
/* `form` gives the type and shape of one that has no value yet. */
value *nnport_variable_read(importer *im, net *n, variable *v, const value *form);
void nnport_variable_write(importer *im, net *n, variable *v, value *content);
/* Computes the first values that a CALL_ONCE's subgraph gives. */
void nnport_initialise_variables(importer *im, int32_t subgraph_index);
/* What the file's other signatures mean for the variables: before this one is
 * lowered, and after. */
void nnport_borrow_initial_values(importer *im);
void nnport_find_assignments(importer *im);
/* Stores the new content of an input that is a variable tensor. */
void nnport_update_input(net *n, const site *op, uint32_t index, value *content);

/* The variable that a VAR_HANDLE's options name. */
static inline variable *resource_of(importer *im, flat_table options) {
    return nnport_variable(im, (variable){.container = nnport_flat_string(options, 0),
                                          .name = nnport_flat_string(options, 1)});
}

static inline bool has_input(const site *op, uint32_t i) { return i < op->in_count && op->in[i]; }

static inline flat_table input_tensor(const site *op, uint32_t i) {
    return tensor_at(op->subgraph, flat_int_at(flat_list(op->table, OPERATOR_INPUTS), i));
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

/* For an operator whose data decides the size of its first output. A file that fixes that size was
 * written with no means of leaving sizes open, so none of them can be trusted. */
static inline void note_open_size(net *n, const site *op) {
    const flat_table output =
        tensor_at(op->subgraph, flat_int_at(flat_list(op->table, OPERATOR_OUTPUTS), 0));
    const nnport_shape declared = nnport_tensor_signature(n->scope, output);
    if (shape_is_known(&declared)) op->importer->sizes_hold = false;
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
