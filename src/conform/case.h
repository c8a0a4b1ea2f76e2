/* A model with its inputs and the outputs that it must give. Vector files and the generator
 * both make these. */
#ifndef NNPORT_CONFORM_CASE_H
#define NNPORT_CONFORM_CASE_H

#include <nnport/nnport.h>

#include "graph/tensor.h"

enum { MAX_CASE_MODELS = 64 };

typedef struct {
    /* The shape is as the API has it: 0 is an unknown size, or in an output an empty one. */
    tensor t;
    size_t length; /* of `t.data`: a value, or what an output must hold */
    nnport_lifetime lifetime;
    uint32_t channel_count, subgraph;
    bool in_memory; /* a constant for setOperandValueFromMemory */
    bool ignored;   /* an output whose contents mean nothing */
} case_operand;

typedef struct {
    uint32_t count, *at;
} index_list;

typedef struct {
    int32_t code;
    index_list in, out;
} case_operation;

typedef struct {
    uint32_t operand_count, operation_count;
    case_operand *operands;
    case_operation *operations;
    index_list in, out;
} case_model;

typedef struct test_case {
    const char *title; /* a vector's own name; NULL for a generated case */
    bool relaxed, extended, must_fail;
    /* If not 0, output 0 is samples of the distribution in operand `logits`. */
    double multinomial_tolerance;
    uint32_t logits;
    uint32_t model_count;
    case_model *models; /* the main one first */
    struct allocation *allocations;
} test_case;

/* Zeroed, and freed with the case. The kit's worker ends, with a reason, when memory runs out. */
void *nnport_case_alloc(test_case *c, size_t count, size_t size) __attribute__((returns_nonnull));
void nnport_case_free(test_case *c);

static inline size_t tensor_bytes(const tensor *t) {
    return shape_count(&t->shape) * type_size(t->type);
}
static inline case_operand *case_input(const test_case *c, uint32_t i) {
    return &c->models->operands[c->models->in.at[i]];
}
static inline case_operand *case_output(const test_case *c, uint32_t i) {
    return &c->models->operands[c->models->out.at[i]];
}

bool nnport_case_has_operation(const test_case *c, int32_t code);
bool nnport_case_has_type(const test_case *c, int32_t type);
/* Whether the case means the same once each QUANT8_ASYMM operand is QUANT8_ASYMM_SIGNED. */
bool nnport_case_has_signed_twin(const test_case *c);
/* Makes operands of one of those types the other, with the same real values. */
void nnport_case_convert(test_case *c, int32_t from, int32_t to);

/* The case as objects of the API. Free it after a failure too. */
typedef struct {
    ANeuralNetworksModel *models[MAX_CASE_MODELS];
    ANeuralNetworksMemory *constants[MAX_CASE_MODELS];
} built_case;

/* With `open_outputs`, the main model declares the rank of each output and none of its sizes. */
int nnport_case_build(const test_case *c, bool open_outputs, built_case *b, nnport_status *st);
void nnport_built_free(built_case *b);

/* Yields the result of an API call, and keeps its reason. */
static inline int api(int result, nnport_status *st) {
    return result ? nnport_fail(st, result, "%s", nnport_last_error()) : 0;
}

/* What the kit returns when something breaks a rule, as opposed to the code of a call
 * that failed. */
enum { BROKEN_RULE = -1 };
#define broken(st, ...) nnport_fail(st, BROKEN_RULE, __VA_ARGS__)

#endif
