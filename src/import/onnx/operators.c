#include "import/onnx/operators.h"

#include <inttypes.h>

const operator_row *const nnport_onnx_families[] = {
    nnport_onnx_arithmetic,  nnport_onnx_attention,     nnport_onnx_control,
    nnport_onnx_convolution, nnport_onnx_detection,     nnport_onnx_einsum,
    nnport_onnx_functions,   nnport_onnx_generation,    nnport_onnx_indexing,
    nnport_onnx_movement,    nnport_onnx_normalisation, nnport_onnx_pooling,
    nnport_onnx_product,     nnport_onnx_quantisation,  nnport_onnx_quantised,
    nnport_onnx_recurrent,   nnport_onnx_reduction,     nnport_onnx_resize,
    nnport_onnx_sampling,    nnport_onnx_signal,        NULL,
};

static _Noreturn void refuse_kind(const site *op, const char *name, const char *kind) {
    REFUSE(op->walk->net->scope, "damaged: expected %s as \"%s\"", kind, name);
}

int_list nnport_int_attributes(const site *op, const char *name) {
    static const int64_t none[1];
    const attribute *a = attribute_of(op->source, name);
    if (!a) return (int_list){0};
    if (a->count && !a->ints) refuse_kind(op, name, "integers");
    return (int_list){a->count ? a->ints : none, a->count};
}

int64_t nnport_int_attribute(const site *op, const char *name, int64_t otherwise) {
    const int_list list = nnport_int_attributes(op, name);
    if (list.at && list.count != 1) refuse_kind(op, name, "one integer");
    return list.at ? list.at[0] : otherwise;
}

uint32_t nnport_size_attribute(const site *op, const char *name) {
    const int64_t size = nnport_int_attribute(op, name, 0);
    if (size < 1 || size > INT32_MAX)
        REFUSE(op->walk->net->scope, "expected \"%s\" from 1 to 2^31 - 1, found %" PRId64, name,
               size);
    return (uint32_t)size;
}

float nnport_float_attribute(const site *op, const char *name, float otherwise) {
    const attribute *a = attribute_of(op->source, name);
    if (a && (!a->floats || a->count != 1)) refuse_kind(op, name, "one float");
    return a ? a->floats[0] : otherwise;
}

const char *nnport_text_attribute(const site *op, const char *name, const char *otherwise) {
    const attribute *a = attribute_of(op->source, name);
    if (a && a->count && !a->texts) refuse_kind(op, name, "a text");
    return a && a->count && *a->texts[0] ? a->texts[0] : otherwise;
}

uint32_t nnport_choice_attribute(const site *op, const char *name, const char *const *choices) {
    const char *text = nnport_text_attribute(op, name, choices[0]);
    for (uint32_t i = 0; choices[i]; i++)
        if (!strcmp(choices[i], text)) return i;
    REFUSE(op->walk->net->scope, "the %s \"%.80s\" is not supported", name, text);
}

int_list nnport_int_parameter(net *n, const site *op, uint32_t i, const char *name) {
    const value *v = optional_input(op, i);
    if (!v) return nnport_int_attributes(op, name);
    if (!is_index(v)) REFUSE(n->scope, "%s: expected int32 or int64", name);
    const void *data = nnport_data_of(n, v, name);
    const uint32_t count = (uint32_t)shape_count(&v->shape);
    if (v->type == I64) return (int_list){data, count};
    int64_t *wide = NEW(n->scope, int64_t, count);
    for (uint32_t k = 0; k < count; k++) wide[k] = ((const int32_t *)data)[k];
    return (int_list){wide, count};
}
