/* A model's signatures, and the inputs and outputs of the chosen one. */
#include "import/tables.h"
#include "import/tflite/import.h"

static void read_signatures(scope *s, void *argument) {
    model_source *source = argument;
    const flat_vector signatures = nnport_file_read(s, source)->signatures;
    nnport_scope_spend(s, signatures.count);
    source->signatures = lasting(s, calloc(signatures.count + 1ULL, sizeof *source->signatures));
    for (uint32_t i = 0; i < signatures.count; i++) {
        const char *key =
            nnport_flat_string(flat_table_at(signatures, i, "signature"), SIGNATURE_KEY);
        source->signatures[i] = lasting(s, strdup(key));
        source->signature_count++;
    }
}

int nnport_tflite_read_signatures(model_source *source) {
    return nnport_scope_run(source->name, read_signatures, source);
}

/* An absent table, which names subgraph 0, stands for no name. */
static flat_table find_signature(scope *s, const model_file *file, const char *name) {
    if (!name) return (flat_table){&file->bytes};
    char known[256] = "";
    for (uint32_t i = 0; i < file->source->signature_count; i++) {
        if (!strcmp(file->source->signatures[i], name))
            return flat_table_at(file->signatures, i, "signature");
        list_name(known, sizeof known, file->source->signatures[i]);
    }
    REFUSE(s, "no signature \"%s\"; it has %s", name, *known ? known : "none");
}

static void read_end(net *n, const subgraph *g, int32_t index, flat_vector aliases,
                     nnport_signature_tensor *t) {
    scope *s = n->scope;
    const flat_table tensor = tensor_at(g, index);
    const char *name = nnport_flat_string(tensor, TENSOR_NAME);
    nnport_scope_spend(s, aliases.count / 8);
    for (uint32_t i = 0; i < aliases.count; i++) {
        const flat_table alias = flat_table_at(aliases, i, "name");
        if (flat_int(alias, ALIAS_TENSOR) == index) name = nnport_flat_string(alias, ALIAS_NAME);
    }
    const value *form = nnport_tensor_form(n, tensor);
    if (form->type == HANDLE)
        REFUSE(s, "\"%.80s\" is RESOURCE, which is not supported for inputs and outputs", name);
    *t = (nnport_signature_tensor){
        .name = lasting(s, strdup(name)),
        .dtype = nnport_tensor_dtype(tensor),
        .shape = form->shape,
        .scale = form->file_scale,
        .zero_point = is_integer(form) ? form->file_zero_point : form->zero_point,
    };
    const nnport_shape signature = nnport_tensor_signature(s, tensor);
    for (uint32_t i = 0; i < MIN(signature.rank, form->shape.rank); i++)
        t->dynamic_dims |= (uint32_t)(signature.dim[i] == NNPORT_UNKNOWN) << i;
    if (!form->shape.rank && !flat_byte(tensor, TENSOR_HAS_RANK))
        t->dynamic_dims = NNPORT_OPEN_RANK;
}

typedef struct {
    model_source *source;
    const char *signature;
    signature_ends *ends;
    uint32_t graph; /* if there is no signature */
    nnport_numbers kept;
} request;

static void read_ends(scope *s, void *argument) {
    const request *r = argument;
    signature_ends *ends = r->ends;
    const model_file *file = nnport_file_read(s, r->source);
    const flat_table signature = find_signature(s, file, r->signature);
    ends->entry = !r->signature ? r->graph : (uint32_t)flat_int(signature, SIGNATURE_SUBGRAPH);
    nnport_survey(file, ends->entry);

    const subgraph g = subgraph_at(file, ends->entry);
    const size_t count = (size_t)g.inputs.count + g.outputs.count + r->kept.count;
    net n = {s};
    nnport_signature_tensor *next = ends->tensors =
        lasting(s, calloc(count + 1, sizeof *ends->tensors));
    ends->label_files = lasting(s, calloc(count + 1, sizeof *ends->label_files));
    ends->numbers = lasting(s, calloc(count + 1, sizeof *ends->numbers));
    int32_t *number = ends->numbers;
    for (uint32_t i = 0; i < g.inputs.count; i++) *number++ = flat_int_at(g.inputs, i);
    for (uint32_t i = 0; i < g.outputs.count; i++) *number++ = flat_int_at(g.outputs, i);
    for (uint32_t i = 0; i < r->kept.count; i++) *number++ = r->kept.items[i];
    ends->input_count = g.inputs.count;
    ends->output_count = g.outputs.count + r->kept.count;
    ends->kept_count = r->kept.count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t side = i < g.inputs.count ? SIGNATURE_INPUTS : SIGNATURE_OUTPUTS;
        read_end(&n, &g, ends->numbers[i], flat_list(signature, side), next++);
    }
}

int nnport_tflite_read_ends(model_source *source, const char *signature, signature_ends *ends) {
    return nnport_scope_run(source->name, read_ends, &(request){source, signature, ends});
}

int nnport_tflite_read_graph_ends(model_source *source, uint32_t graph, nnport_numbers kept,
                                  signature_ends *ends) {
    return nnport_scope_run(source->name, read_ends, &(request){source, NULL, ends, graph, kept});
}
