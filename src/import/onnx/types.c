/* The types of outputs that a file leaves undeclared. They are needed before any size is known, and
 * so before the lowerings run, which then check them. */
#include "import/onnx/lower/quantisation.h"
#include "import/onnx/reader.h"

/* A result's type is the first of these that there is: an attribute's, an input's, or
 * `otherwise`. */
typedef struct {
    const char *operators;
    uint32_t output;
    const char *attribute;
    int32_t input; /* or OMITTED */
    int32_t otherwise;
} type_rule;

/* Any other result has the type of its operator's first input. */
static const type_rule rules[] = {
    {"Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual", 0, NULL, OMITTED, ONNX_BOOL},
    {"Dropout", 1, NULL, OMITTED, ONNX_BOOL},
    {"ArgMax ArgMin NonMaxSuppression NonZero Shape Size", 0, NULL, OMITTED, ONNX_INT64},
    {"MaxPool TopK", 1, NULL, OMITTED, ONNX_INT64},
    {"ConvInteger MatMulInteger", 0, NULL, OMITTED, ONNX_INT32},
    {"BitCast Cast", 0, "to", 0},
    {"ConstantOfShape", 0, "value", OMITTED, ONNX_FLOAT},
    {"Bernoulli EyeLike RandomNormal RandomNormalLike RandomUniform RandomUniformLike", 0, "dtype",
     0, ONNX_FLOAT},
    {"BlackmanWindow HammingWindow HannWindow", 0, "output_datatype", OMITTED, ONNX_FLOAT},
    {"CastLike QLinearConcat QLinearWhere Where", 0, NULL, 1},
    {"EmbedLayerNormalization GatherBlockQuantized MatMulIntegerToFloat OneHot QAttention", 0, NULL,
     2},
    {"EmbedLayerNormalization", 1, NULL, OMITTED, ONNX_INT32},
    {"EmbedLayerNormalization", 2, NULL, 2},
    {"QAttention", 1, NULL, 2},
    {"QuantizeLinear", 0, "output_dtype", 2, ONNX_UINT8},
    {"DequantizeLinear", 0, "output_dtype", 1},
    {"DynamicQuantizeLinear", 0, NULL, OMITTED, ONNX_UINT8},
    {"DynamicQuantizeLinear", 2, NULL, OMITTED, ONNX_UINT8},
    {"QLinearConv QLinearMatMul", 0, NULL, 7, ONNX_UINT8},
    {"QGemm", 0, NULL, 8, ONNX_FLOAT},
};

static type_rule rule_for(const onnx_operator *op, uint32_t output) {
    const bool is_joined =
        op->row == &nnport_dynamic_matmul_row || op->row == &nnport_dynamic_convolution_row;
    for (size_t i = 0; i < COUNT_OF(rules) && !is_joined; i++)
        if (rules[i].output == output && has_word(rules[i].operators, op->row->name))
            return rules[i];
    return (type_rule){.input = 0};
}

/* What the graph of an If, Loop or Scan declares for that output, or NULL. */
static const element_type *nested_type(const onnx_operator *op, const onnx_graph *g,
                                       uint32_t output) {
    output += is_operator(op, "Loop"); /* its condition comes first */
    return output < g->outputs.count ? g->tensors[g->outputs.numbers[output]].declared->type : NULL;
}

static const element_type *result_type(const onnx_operator *op, uint32_t output,
                                       const element_type *const *types) {
    for (uint32_t i = 0; i < op->attribute_count; i++)
        if (op->attributes[i].graph) return nested_type(op, op->attributes[i].graph, output);
    const type_rule rule = rule_for(op, output);
    const attribute *a = rule.attribute ? attribute_of(op, rule.attribute) : NULL;
    if (a && a->tensor) return a->tensor->type;
    if (a && a->ints && a->count && a->ints[0]) return nnport_onnx_type(a->ints[0]);
    const int32_t like =
        (uint32_t)rule.input < op->inputs.count ? op->inputs.numbers[rule.input] : OMITTED;
    return like == OMITTED ? nnport_onnx_type(rule.otherwise) : types[like];
}

void nnport_onnx_infer_outputs(reader *r, const onnx_graph *g) {
    const element_type **types = NEW(r->scope, const element_type *, g->tensor_count);
    for (uint32_t i = 0; i < g->tensor_count; i++) {
        const onnx_tensor *t = &g->tensors[i];
        types[i] = t->constant ? t->constant->type : t->declared ? t->declared->type : NULL;
    }
    for (const onnx_operator *op = g->operators; op < g->operators + g->operator_count; op++)
        for (uint32_t i = 0; i < op->outputs.count; i++) {
            const int32_t number = op->outputs.numbers[i];
            if (number != OMITTED && !types[number]) types[number] = result_type(op, i, types);
        }
    for (uint32_t i = 0; i < g->outputs.count; i++) {
        onnx_tensor *t = &g->tensors[g->outputs.numbers[i]];
        if (t->declared->type) continue;
        const element_type *type = types[g->outputs.numbers[i]];
        if (!type || type->bits < 8) type = nnport_onnx_type(ONNX_FLOAT);
        declaration *guess = KEEP(r, declaration, 1);
        *guess = (declaration){type, t->declared->sizes, .is_guess = true};
        t->declared = guess;
    }
}
