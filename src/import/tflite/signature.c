/* One signature, for the shapes that its inputs and variables have, as a graph. */
#include "import/tflite/import.h"

typedef struct {
    model_source *source;
    const import_request *request;
    imported *result;
} task;

/* A graph's inputs or outputs. */
typedef struct {
    value **items;
    uint32_t count;
} value_list;

/* The values that are not empty, with room for `more`. */
static value_list not_empty(scope *s, value *const *values, uint32_t count, uint32_t more) {
    value_list list = {NEW(s, value *, (size_t)count + more)};
    for (uint32_t i = 0; i < count; i++)
        if (!is_empty(values[i])) list.items[list.count++] = values[i];
    return list;
}

static value **import_inputs(importer *im) {
    net *n = im->main;
    const signature_ends *ends = im->request->ends;
    const subgraph g = subgraph_at(im->file, ends->entry);
    value **inputs = NEW(n->scope, value *, ends->input_count);
    for (uint32_t i = 0; i < ends->input_count; i++) {
        const flat_table tensor = tensor_at(&g, flat_int_at(g.inputs, i));
        const nnport_shape declared = nnport_tensor_signature(n->scope, tensor),
                           shape = im->request->inputs[i].shape;
        for (uint32_t d = 0; d < NNPORT_MAX_RANK; d++)
            if (declared.dim[d] != NNPORT_UNKNOWN && declared.dim[d] != shape.dim[d])
                im->sizes_hold = false;
        inputs[i] = nnport_tensor_form(n, tensor);
        inputs[i]->shape = shape;
        if (is_empty(inputs[i])) inputs[i] = nnport_constant(n, inputs[i], shape, NULL);
    }
    return inputs;
}

static uint8_t zero_byte(const value *v) {
    return type_is_q8(v->type) ? (uint8_t)v->zero_point : 0;
}

/* Zeros are not kept, as a large variable mostly starts with them. */
static void share_initial(scope *s, const variable *v) {
    if (!v->initial || v->shared->initial) return;
    const uint8_t *bytes = v->initial->data;
    const size_t length = length_of(v->initial);
    if (!length || (*bytes == zero_byte(v->initial) && !memcmp(bytes, bytes + 1, length - 1)))
        return;
    v->shared->initial = memcpy(lasting(s, malloc(length)), bytes, length);
    v->shared->initial_length = length;
}

static bool is_written(const variable *v) { return v->current != v->entering; }

/* A variable that nothing ever writes is a constant, whose weights a driver can pack. */
static void make_constant(net *n, const variable *v) {
    void *zeros;
    if (!v->initial) nnport_constant(n, v->entering, v->entering->shape, (void *)&zeros);
    v->entering->data = v->initial ? v->initial->data
                                   : memset(zeros, zero_byte(v->entering), length_of(v->entering));
}

static void add_variable(importer *im, const variable *v, value_list *in) {
    net *n = im->main;
    const value *x = v->entering;
    const bool read = nnport_net_needs(n, x);
    if (!read && !is_written(v)) return;
    if (!is_written(v) && !v->assigned_anywhere && v->suits_unset) {
        make_constant(n, v);
        return;
    }
    share_initial(n->scope, v);
    if (read) in->items[in->count++] = v->entering;
    im->result->uses[im->result->use_count++] = (variable_use){
        .variable = v->shared,
        .before = {x->type, x->scale, x->zero_point, x->shape},
        .after = v->current->shape,
        .read = read,
        .written = is_written(v),
        .suits_unset = v->suits_unset,
    };
}

static void import(scope *s, void *argument) {
    const task *t = argument;
    const signature_ends *ends = t->request->ends;
    imported *result = t->result;
    const model_file *file = nnport_file_read(s, t->source);
    net n = {s};
    importer im = {file, t->request, result, &n, NEW(s, value **, file->subgraphs.count)};
    /* The first converter had no way to say that a size is open. */
    im.sizes_hold = !strstr(nnport_flat_string(file->root, MODEL_DESCRIPTION), "TOCO");
    value **inputs = import_inputs(&im);
    nnport_borrow_initial_values(&im);
    value **outputs =
        nnport_import_subgraph(&im, &n, (int32_t)ends->entry, inputs, ends->input_count);
    nnport_find_assignments(&im);

    result->output_shapes =
        lasting(s, calloc(ends->output_count + 1ULL, sizeof *result->output_shapes));
    for (uint32_t i = 0; i < ends->output_count; i++) result->output_shapes[i] = outputs[i]->shape;
    uint32_t used = 0;
    for (const variable *v = im.variables; v; v = v->next) used += v->entering != NULL;
    value_list in = not_empty(s, inputs, ends->input_count, used);
    value_list out = not_empty(s, outputs, ends->output_count, used);
    for (const variable *v = im.variables; v; v = v->next)
        if (is_written(v)) out.items[out.count++] = v->current;
    if (!out.count) return;

    nnport_net_choose_outputs(&n, out.items, out.count);
    result->uses = lasting(s, calloc(used + 1ULL, sizeof *result->uses));
    for (const variable *v = im.variables; v; v = v->next)
        if (v->entering) add_variable(&im, v, &in);
    nnport_net_finish(&n, &t->source->constants, in.items, in.count, out.items, out.count);
    result->graph = nnport_net_take(&n);
}

int nnport_tflite_import(model_source *source, const import_request *request, imported *result) {
    return nnport_scope_run(source->name, import, &(task){source, request, result});
}
