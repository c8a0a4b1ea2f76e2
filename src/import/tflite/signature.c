#include "import/tflite/program.h"

#include "import/tflite/import.h"

typedef struct {
    const mapped_file *file;
    const interface *face;
    program *result;
} request;

/* A model's inputs or outputs. */
typedef struct {
    value **items;
    uint32_t count;
} value_list;

/* The values of the ports that are not empty, with room for `more`. */
static value_list bound_values(scope *s, value *const *values, uint32_t count, uint32_t more) {
    value_list list = {NEW(s, value *, (size_t)count + more)};
    for (uint32_t i = 0; i < count; i++)
        if (!is_empty(values[i])) list.items[list.count++] = values[i];
    return list;
}

static value **import_inputs(importer *im, const subgraph *g, const interface *face) {
    net *n = im->main;
    value **inputs = NEW(n->scope, value *, face->input_count);
    for (uint32_t i = 0; i < face->input_count; i++) {
        const flat_table tensor = tensor_at(g, flat_int_at(g->inputs, i));
        const nnport_shape declared = nnport_tensor_signature(n->scope, tensor), shape = face->ports[i].tensor.shape;
        for (uint32_t d = 0; d < NNPORT_MAX_RANK; d++)
            if (declared.dim[d] != NNPORT_UNKNOWN && declared.dim[d] != shape.dim[d]) im->sizes_hold = false;
        inputs[i] = nnport_tensor_form(n, tensor);
        inputs[i]->shape = shape;
        if (is_empty(inputs[i])) inputs[i] = nnport_constant(n, inputs[i], shape, NULL);
    }
    return inputs;
}

/* A variable that nothing writes is a constant, whose weights a driver can pack. */
static void add_state(net *n, const variable *v, value_list *in, value_list *out, program *p) {
    if (!v->entering) return;
    const value *initial = v->initial ? v->initial : nnport_constant(n, v->entering, v->entering->shape, NULL);
    const size_t length = length_of(initial);
    if (!v->initial && type_is_q8(initial->type)) memset((void *)initial->data, initial->zero_point, length);
    if (v->current == v->entering) {
        v->entering->data = initial->data;
        return;
    }
    in->items[in->count++] = v->entering;
    out->items[out->count++] = v->current;
    state *kept = &p->states[p->state_count++];
    kept->length = length;
    kept->follows_seed = v->follows_seed;
    kept->initial = memcpy(lasting(n->scope, malloc(length)), initial->data, length);
    kept->now = memcpy(lasting(n->scope, malloc(length)), initial->data, length);
    kept->next = lasting(n->scope, malloc(length));
}

static void import(scope *s, void *argument) {
    const request *r = argument;
    const interface *face = r->face;
    program *p = r->result;
    const model_file *file = nnport_file_read(s, r->file);
    net n = {s};
    importer im = {r->file, file, &n, NEW(s, value **, file->subgraphs.count)};
    /* The first converter had no way to say that a size is open. */
    im.sizes_hold = !strstr(nnport_flat_string(file->root, MODEL_DESCRIPTION), "TOCO");
    const subgraph g = subgraph_at(file, face->subgraph);
    value **inputs = import_inputs(&im, &g, face);
    value **outputs = nnport_import_subgraph(&im, &n, (int32_t)face->subgraph, inputs, face->input_count);

    p->output_shapes = lasting(s, calloc(face->output_count + 1ULL, sizeof *p->output_shapes));
    for (uint32_t i = 0; i < face->output_count; i++) p->output_shapes[i] = outputs[i]->shape;
    uint32_t variable_count = 0;
    for (const variable *v = im.variables; v; v = v->next) variable_count++;
    value_list in = bound_values(s, inputs, face->input_count, variable_count);
    value_list out = bound_values(s, outputs, face->output_count, variable_count);
    p->states = lasting(s, calloc(variable_count + 1ULL, sizeof *p->states));
    for (const variable *v = im.variables; v; v = v->next) add_state(&n, v, &in, &out, p);
    if (!out.count) return;
    p->model = nnport_net_build(&n, r->file, in.items, in.count, out.items, out.count);
    nnport_scope_keep(s, p->model);
}

int nnport_program_import(const mapped_file *file, const char *name, const interface *face, program *result) {
    return nnport_scope_run(name, import, &(request){file, face, result});
}

void nnport_program_free(program *p) {
    ANeuralNetworksModel_free(p->model);
    for (uint32_t i = 0; i < p->state_count; i++) {
        free(p->states[i].initial);
        free(p->states[i].now);
        free(p->states[i].next);
    }
    free(p->states);
    free(p->output_shapes);
}
