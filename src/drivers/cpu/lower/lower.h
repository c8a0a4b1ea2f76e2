/* Lowering: from the graph's operations to a program's nodes. */
#ifndef NNPORT_CPU_LOWER_H
#define NNPORT_CPU_LOWER_H

#include "drivers/cpu/lower/view.h"
#include "ops/common/operands.h"

void nnport_cpu_judge(const nnport_graph *graph, const nnport_operation *operation,
                      nnport_verdict *verdict);
void nnport_lower(program *p, const nnport_graph *graph);

/* ---- For the files of rules. ---- */

/* The floats of `rounded` are those of `exact`, in the same places, as multiples of `size`. */
typedef struct {
    value *size, *exact, *rounded;
} rounding_step;

/* What lowering knows of an operand. */
typedef struct {
    view view;
    view as_float;                  /* of a quantised operand, once asked for */
    bool converted;                 /* to the form in which programs hold its type */
    bool may_round;                 /* ALLOW_ROUNDING made it */
    const rounding_step *step;      /* if that had one */
    const nnport_operation *padded; /* the PAD with zeros that made it */
} binding;

/* The operation in hand. */
typedef struct {
    program *p;
    const nnport_graph *graph;
    binding *bindings;
    const nnport_operation *operation;
    int variant;            /* from its rule */
    const formula *formula; /* likewise */
} op;

#define TYPE_BIT(type) (1u << (type))
enum {
    FLOATS = TYPE_BIT(F32) | TYPE_BIT(F16),
    INTEGERS = TYPE_BIT(I32) | TYPE_BIT(I64),
    NUMBERS = FLOATS | TYPE_BIT(U8) | TYPE_BIT(S8),
    ANYTHING = NUMBERS | TYPE_BIT(I32) | TYPE_BIT(I64) | TYPE_BIT(B8) | TYPE_BIT(SYM8) |
               TYPE_BIT(SYM16) | TYPE_BIT(U16),
};

/* Each file has an array of these that ends with {0}. Rules for one code differ in their types. */
typedef struct rule {
    int32_t code;
    uint32_t types; /* of the first output */
    void (*lower)(const op *o);
    int variant;
    const char *(*why_not)(const op *o); /* optional; `o` has neither program nor bindings */
    const formula *formula;
} rule;

extern const rule nnport_elementwise_rules[], nnport_convolution_rules[], nnport_resample_rules[],
    nnport_product_rules[], nnport_movement_rules[], nnport_gather_rules[],
    nnport_reduction_rules[], nnport_recurrent_rules[], nnport_recurrence_rules[],
    nnport_fixed_point_rules[], nnport_fourier_rules[], nnport_transformer_rules[];

static inline uint32_t in_index(const op *o, uint32_t i) {
    return nnport_inputs_of(o->graph, o->operation)[i];
}
static inline const nnport_operand *in_operand(const op *o, uint32_t i) {
    return &o->graph->operands[in_index(o, i)];
}
static inline const nnport_operand *out_operand(const op *o, uint32_t i) {
    return &o->graph->operands[nnport_outputs_of(o->graph, o->operation)[i]];
}
static inline bool has_input(const op *o, uint32_t i) {
    return i < o->operation->input_count && in_operand(o, i)->lifetime != NNPORT_OMITTED;
}

/* Element `at` of a constant of any integer or boolean type, and a constant's first float. */
int64_t nnport_int_at(const op *o, uint32_t i, size_t at);
float nnport_float_param(const op *o, uint32_t i);
static inline int32_t int_param(const op *o, uint32_t i) { return (int32_t)nnport_int_at(o, i, 0); }
static inline uint32_t axis_at(const op *o, uint32_t i, size_t at, uint32_t rank) {
    const int64_t given = nnport_int_at(o, i, at);
    return (uint32_t)(given < 0 ? given + rank : given);
}

/* A bit for each axis that a constant input lists. */
uint32_t nnport_listed_axes(const op *o, uint32_t i, uint32_t rank);

static inline bool is_of(const nnport_operand *t, uint32_t types) {
    return (uint32_t)t->type < 32 && types & TYPE_BIT(t->type);
}
static inline bool is_signed_byte(int32_t type) {
    return type == S8 || type == SYM8 || type == PC8;
}
static inline bool is_byte(int32_t type) { return type == U8 || is_signed_byte(type); }
/* What a stored 0, and the zero point, of a byte operand are once it is unsigned. */
static inline int32_t origin_of(const nnport_operand *t) {
    return is_signed_byte(t->type) ? 128 : 0;
}
static inline int32_t zero_of(const nnport_operand *t) { return t->zero_point + origin_of(t); }
static inline bool same_quantisation(const nnport_operand *a, const nnport_operand *b) {
    return a->scale == b->scale && zero_of(a) == zero_of(b);
}
/* Finite, so that 0 stays 0. */
static inline float requantising_scale(float a, float b, float out) {
    return (float)fmin((double)a * b / out, 1e30);
}
/* The limits of a fused activation, for a float or quantised output. */
limits nnport_limits(const nnport_operand *out, int32_t activation);

/* From the form that a type has in memory to that in which a program holds it, or back. */
view nnport_view_convert(program *p, view v, int32_t type, bool inward);
/* An input as the program holds it, and as floats whatever its type. */
view nnport_input(const op *o, uint32_t i);
view nnport_float_input(const op *o, uint32_t i);
/* Halves are held as floats, unrounded. An operation that jumps at some values reads this, which
 * rounds them first. */
view nnport_rounded_input(const op *o, uint32_t i);
/* With the scale and zero point of `t`, which has its type. */
view nnport_requantised_input(const op *o, uint32_t i, const nnport_operand *t);
view nnport_operand_view(const op *o, uint32_t operand);
/* The same, whole and in the given order. Later readers of the operand get the copy, if one
 * had to be made. */
view nnport_arranged_operand(const op *o, uint32_t operand, order wanted);
view nnport_quantise(program *p, view floats, const nnport_operand *t);
/* Not for a per-channel type. */
view nnport_dequantise(program *p, view stored, const nnport_operand *t);
/* Gives an output its value, reshaped to the output's shape; the second takes floats
 * whatever its type. */
void nnport_set_output(const op *o, uint32_t i, view v);
void nnport_set_float_output(const op *o, uint32_t i, view floats);

/* A rule's `lower` for a formula of the operation's first inputs. Quantised ones come as floats. */
void nnport_lower_formula(const op *o);

/* Whether a rule that needs a value of this many elements should hand its operation
 * over instead. */
bool nnport_out_of_proportion(const op *o, uint64_t elements);
/* Has the reference compute the operation, as one node of the program. */
void nnport_hand_over(const op *o);
/* For a rule that makes many nodes or large tables. Once the program has too many, it hands over
 * and returns false. */
bool nnport_claim_memory(const op *o, uint64_t bytes);

/* What a product does besides multiplying. */
typedef struct {
    limits limits;
    int32_t in_zero, weight_zero;
    bool may_round;            /* its rows of floats */
    bool may_halve;            /* its arithmetic */
    const rounding_step *step; /* may be NULL */
    value *scales;             /* quantised: a float for each column */
} product_form;

#define FLOAT_PRODUCT ((product_form){NO_LIMITS})
/* For a product of inputs 0 and 1. */
product_form nnport_product_form(const op *o, int32_t activation, uint32_t columns);
/* x [rows, depth] times the transpose of weights [columns, depth], plus a bias if it
 * has a value. */
view nnport_dense(program *p, view x, view weights, view bias, product_form form);
/* Input 1 of a product: as floats, unless input 0 is bytes. */
view nnport_weights_input(const op *o);
/* To a mean of 0 and a variance of 1, over the dimensions whose bits are set. */
view nnport_standardise(program *p, view x, uint32_t dims, float epsilon);
/* `operation` is blamed for an index out of range; NULL if there can be none. */
view nnport_gather_along(program *p, view x, uint32_t dim, view indices, const char *operation);
/* For each tuple of indices into `shape`, the int64_t number of its slice. With `skips_negative` a
 * negative index gives -1, and otherwise fails the run as one that is too large does. */
view nnport_locate(program *p, const nnport_shape *shape, view indices, bool skips_negative,
                   const char *operation);

#endif
