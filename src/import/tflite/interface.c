/* A model's signatures, and the inputs and outputs of the chosen one. */
#include "import/tflite/import.h"
#include "import/tflite/program.h"

static const struct {
    const char *name;
    uint8_t size, file_type;
} dtypes[] = {
    [NNPORT_DTYPE_FLOAT32] = {"float32", 4, TYPE_FLOAT32}, [NNPORT_DTYPE_FLOAT16] = {"float16", 2, TYPE_FLOAT16},
    [NNPORT_DTYPE_INT8] = {"int8", 1, TYPE_INT8},          [NNPORT_DTYPE_UINT8] = {"uint8", 1, TYPE_UINT8},
    [NNPORT_DTYPE_INT16] = {"int16", 2, TYPE_INT16},       [NNPORT_DTYPE_INT32] = {"int32", 4, TYPE_INT32},
    [NNPORT_DTYPE_INT64] = {"int64", 8, TYPE_INT64},       [NNPORT_DTYPE_BOOL] = {"bool", 1, TYPE_BOOL},
};

const char *nnport_dtype_name(nnport_dtype dtype) {
    return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : "unknown";
}

size_t nnport_dtype_size(nnport_dtype dtype) { return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0; }

typedef struct {
    const mapped_file *file;
    const char *signature;
    interface *face;
} request;

/* Lists the signatures, and returns the one that was asked for. */
static flat_table read_signatures(scope *s, const model_file *file, const request *r) {
    interface *face = r->face;
    flat_table chosen = {&file->bytes};
    char known[256] = "";
    nnport_scope_spend(s, file->signatures.count);
    face->signatures = lasting(s, calloc(file->signatures.count + 1ULL, sizeof *face->signatures));
    for (uint32_t i = 0; i < file->signatures.count; i++) {
        const flat_table signature = flat_table_at(file->signatures, i, "signature");
        const char *key = nnport_flat_string(signature, SIGNATURE_KEY);
        face->signatures[i] = lasting(s, strdup(key));
        face->signature_count++;
        if (r->signature && !strcmp(key, r->signature)) chosen = signature;
        list_name(known, sizeof known, key);
    }
    if (r->signature && !chosen.at) REFUSE(s, "no signature \"%s\"; it has %s", r->signature, *known ? known : "none");
    return chosen;
}

static void read_port(net *n, const subgraph *g, int32_t index, flat_vector aliases, nnport_runner_tensor *t) {
    scope *s = n->scope;
    const flat_table tensor = tensor_at(g, index);
    const char *name = nnport_flat_string(tensor, TENSOR_NAME);
    nnport_scope_spend(s, aliases.count / 8);
    for (uint32_t i = 0; i < aliases.count; i++) {
        const flat_table alias = flat_table_at(aliases, i, "name");
        if (flat_int(alias, ALIAS_TENSOR) == index) name = nnport_flat_string(alias, ALIAS_NAME);
    }
    const value *form = nnport_tensor_form(n, tensor);
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    size_t dtype = 0;
    while (dtype < COUNT_OF(dtypes) && dtypes[dtype].file_type != type) dtype++;
    if (dtype == COUNT_OF(dtypes))
        REFUSE(s, "\"%.80s\" is %s, which is not supported for inputs and outputs", name, nnport_file_type_name(type));
    if (dtypes[dtype].size != type_size(form->type))
        REFUSE(s, "\"%.80s\" has a scale for each channel, which is not supported for inputs and outputs", name);
    *t = (nnport_runner_tensor){lasting(s, strdup(name)), (nnport_dtype)dtype, form->shape, 0,
                                form->file_scale,         form->zero_point};
    const nnport_shape signature = nnport_tensor_signature(s, tensor);
    for (uint32_t i = 0; i < MIN(signature.rank, form->shape.rank); i++)
        t->dynamic_dims |= (uint32_t)(signature.dim[i] == NNPORT_UNKNOWN) << i;
}

static void read_interface(scope *s, void *argument) {
    const request *r = argument;
    interface *face = r->face;
    const model_file *file = nnport_file_read(s, r->file);
    const flat_table signature = read_signatures(s, file, r);
    face->subgraph = (uint32_t)flat_int(signature, SIGNATURE_SUBGRAPH);
    nnport_survey(file, face->subgraph);

    const subgraph g = subgraph_at(file, face->subgraph);
    net n = {s};
    face->ports = lasting(s, calloc(1ULL + g.inputs.count + g.outputs.count, sizeof *face->ports));
    face->input_count = g.inputs.count;
    face->output_count = g.outputs.count;
    port *next = face->ports;
    for (uint32_t i = 0; i < g.inputs.count; i++)
        read_port(&n, &g, flat_int_at(g.inputs, i), flat_list(signature, SIGNATURE_INPUTS), &next++->tensor);
    for (uint32_t i = 0; i < g.outputs.count; i++)
        read_port(&n, &g, flat_int_at(g.outputs, i), flat_list(signature, SIGNATURE_OUTPUTS), &next++->tensor);
}

int nnport_interface_read(const mapped_file *file, const char *name, const char *signature, interface *face) {
    return nnport_scope_run(name, read_interface, &(request){file, signature, face});
}

void nnport_interface_free(interface *face) {
    for (uint32_t i = 0; i < face->input_count + face->output_count; i++) {
        free((void *)face->ports[i].tensor.name);
        free(face->ports[i].label_file);
        nnport_runner_release_data(face->ports[i].memory);
    }
    for (uint32_t i = 0; i < face->signature_count; i++) free(face->signatures[i]);
    free(face->ports);
    free((void *)face->signatures);
}
