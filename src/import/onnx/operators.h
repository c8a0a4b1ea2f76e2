/* The table of operators, and what their lowerings see. */
#ifndef NNPORT_ONNX_OPERATORS_H
#define NNPORT_ONNX_OPERATORS_H

#include "import/onnx/file.h"

/* One operator being lowered. Its inputs' shapes are known. */
typedef struct {
    walk *walk;
    const onnx_operator *source;
    int32_t code; /* its row's */
    uint32_t in_count, out_count;
    value **in; /* NULL where omitted */
    value **results;
    /* Set if the result is only to be quantised to this form, so that it may be made in it. */
    const value *quantised_as;
} site;

enum {
    /* Its lowering sees halves as float32 and narrow integers as int32. Results of the type of its
     * first input are narrowed again. */
    WIDENS = 1 << 0,
    /* It only picks elements of its first input, so it may pick them before they are
     * dequantised. */
    PICKS = 1 << 1,
    HAS_8_BIT_FORM = 1 << 2, /* see `quantised_as` */
    READS_NO_ELEMENTS = 1 << 3,
    UNPACKS = 1 << 4,   /* it takes constants of under 8 bits, as bytes */
    DRAWS = 1 << 5,     /* random numbers */
    MICROSOFT = 1 << 6, /* its domain is com.microsoft */
};
enum { ANY_NUMBER = INT32_MAX };

typedef struct operator_row {
    const char *name;
    /* Returns the first result, and puts any others in `op->results`. Identity has none. */
    value *(*lower)(net *n, site *op);
    uint32_t most_inputs;
    uint32_t flags;
    const char *attributes; /* all that it understands, with spaces between; any other is refused */
    int32_t code;           /* for a lowering that serves several operators */
} operator_row;

/* Each ends with a row that has no name, and the list with NULL. */
extern const operator_row *const nnport_onnx_families[];
extern const operator_row nnport_onnx_arithmetic[], nnport_onnx_attention[], nnport_onnx_control[],
    nnport_onnx_convolution[], nnport_onnx_detection[], nnport_onnx_einsum[],
    nnport_onnx_functions[], nnport_onnx_generation[], nnport_onnx_indexing[],
    nnport_onnx_movement[], nnport_onnx_normalisation[], nnport_onnx_pooling[],
    nnport_onnx_product[], nnport_onnx_quantisation[], nnport_onnx_quantised[],
    nnport_onnx_recurrent[], nnport_onnx_reduction[], nnport_onnx_resize[], nnport_onnx_sampling[],
    nnport_onnx_signal[];

/* ---- Inputs and outputs. ---- */

static inline value *optional_input(const site *op, uint32_t i) {
    return i < op->in_count ? op->in[i] : NULL;
}

static inline value *input(net *n, const site *op, uint32_t i) {
    if (!optional_input(op, i)) REFUSE(n->scope, "damaged: input %u is missing", i);
    return op->in[i];
}

static inline bool wants_output(const site *op, uint32_t i) {
    return i < op->out_count && op->source->outputs.numbers[i] != OMITTED;
}

static inline void set_result(site *op, uint32_t i, value *result) {
    if (i < op->out_count) op->results[i] = result;
}

static inline const onnx_graph *graph_of(const walk *w) { return w->own; }

static inline bool is_needed(const site *op, uint32_t output) {
    return wants_output(op, output) &&
           graph_of(op->walk)->tensors[op->source->outputs.numbers[output]].needed;
}

/* The one operator that reads the first output of another, or NULL. */
static inline const onnx_operator *only_reader(const site *op, const onnx_operator *writer) {
    const int32_t number = writer->outputs.numbers[0];
    const onnx_tensor *t = number == OMITTED ? NULL : &graph_of(op->walk)->tensors[number];
    return t && t->readers == 1 ? t->reader : NULL;
}

static inline bool is_operator(const onnx_operator *op, const char *name) {
    return op && !strcmp(op->row->name, name);
}

static inline lasting_constants *constants_of(const site *op) {
    return &op->walk->pass->source->constants;
}

value *nnport_onnx_constant_value(net *n, const onnx_constant *c);
/* The variable that holds the position in a stream of random numbers, and its form. */
variable *nnport_onnx_stream(import_pass *pass, uint32_t stream);
#define STREAM_FORM (&(const value){.type = I64, .shape = SHAPE(1)})

/* ---- Attributes. One of the wrong kind is refused. ---- */

static inline const attribute *attribute_of(const onnx_operator *op, const char *name) {
    for (uint32_t i = 0; i < op->attribute_count; i++)
        if (!strcmp(op->attributes[i].name, name)) return &op->attributes[i];
    return NULL;
}

static inline bool has_attribute(const site *op, const char *name) {
    return attribute_of(op->source, name);
}

/* `at` is NULL if the list is not given. */
typedef struct {
    const int64_t *at;
    uint32_t count;
} int_list;

int_list nnport_int_attributes(const site *op, const char *name);
int64_t nnport_int_attribute(const site *op, const char *name, int64_t otherwise);
/* One that must be given, and from 1 to 2^31 - 1. */
uint32_t nnport_size_attribute(const site *op, const char *name);
float nnport_float_attribute(const site *op, const char *name, float otherwise);
const char *nnport_text_attribute(const site *op, const char *name, const char *otherwise);
/* The place of its text among `choices`, which end with NULL. The first is the default. */
uint32_t nnport_choice_attribute(const site *op, const char *name, const char *const *choices);
#define CHOICE(op, name, ...) \
    nnport_choice_attribute(op, name, (const char *const[]){__VA_ARGS__, NULL})

static inline bool flag_attribute(const site *op, const char *name) {
    return nnport_int_attribute(op, name, 0);
}

static inline uint32_t axis_attribute(net *n, const site *op, int64_t otherwise, uint32_t rank) {
    return nnport_axis(n, nnport_int_attribute(op, "axis", otherwise), rank);
}

/* Integers that older opsets have as the attribute `name`, and newer ones as input `i`. */
int_list nnport_int_parameter(net *n, const site *op, uint32_t i, const char *name);

#endif
