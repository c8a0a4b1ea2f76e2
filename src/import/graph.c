/* A whole import: a signature, for the shapes that its inputs and variables have, or operators that
 * were deferred, as a graph. */
#include "import/deferral.h"
#include "import/dtype.h"
#include "rewrite/rewrite.h"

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

static bool has_several_scales(const value *form, nnport_dtype dtype) {
    return form->type == F32 && nnport_dtype_get_info(dtype)->kind != 'f';
}

static value **import_inputs(walk *w) {
    const import_request *request = w->pass->request;
    const signature_ends *ends = request->ends;
    value **inputs = NEW(w->net->scope, value *, ends->input_count);
    for (uint32_t i = 0; i < ends->input_count; i++) {
        const int32_t number = ends->numbers[i];
        const nnport_dtype dtype = ends->tensors[i].dtype;
        const value *form = w->pass->reader->form(w, number);
        value *x = nnport_stored_form(w->net, form, dtype);
        x->shape = request->inputs[i].shape;
        inputs[i] = is_empty(x) ? nnport_constant(w->net, x, x->shape, NULL) : x;
        x = nnport_from_stored(w->net, inputs[i], dtype);
        if (has_several_scales(form, dtype)) x = w->pass->reader->dequantise(w, number, x);
        nnport_walk_give(w, number, x);
    }
    return inputs;
}

static void store_outputs(walk *w, value **outputs) {
    const signature_ends *ends = w->pass->request->ends;
    for (uint32_t i = 0, end = ends->input_count; i < ends->output_count; i++, end++) {
        const nnport_dtype dtype = ends->tensors[end].dtype;
        if (has_several_scales(outputs[i], dtype) && w->pass->reader->quantise)
            outputs[i] = w->pass->reader->quantise(w, ends->numbers[end], outputs[i]);
        outputs[i] = nnport_to_stored(w->net, outputs[i], dtype);
    }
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

/* Until something writes it, a variable is a constant, whose weights a driver can pack. */
static void add_variable(net *n, const variable *v, bool has_graph, imported *result,
                         value_list *in) {
    value *x = v->entering;
    const bool needed = has_graph && !is_empty(x) && nnport_net_needs(n, x);
    const bool folded = needed && v->initial && !v->is_held && !is_written(v);
    const bool read = needed && !folded;
    if (folded) x->data = v->initial->data;
    if (read) {
        share_initial(n->scope, v);
        in->items[in->count++] = x;
    }
    result->uses[result->use_count++] = (variable_use){
        .variable = v->shared,
        .before = {x->type, x->scale, x->zero_point, x->shape},
        .after = v->current->shape,
        .observed = v->observed,
        .read = read,
        .written = is_written(v),
        .suits_unset = v->suits_unset,
        .folded = folded,
    };
}

static void finish_signature(import_pass *pass, value **inputs, value **outputs, imported *result) {
    net *n = pass->main;
    scope *s = n->scope;
    const signature_ends *ends = pass->request->ends;
    result->output_shapes = lasting(s, calloc(ends->output_count + 1ULL, sizeof(nnport_shape)));
    for (uint32_t i = 0; i < ends->output_count; i++) result->output_shapes[i] = outputs[i]->shape;
    uint32_t used = 0;
    for (const variable *v = pass->variables; v; v = v->next) used += v->entering != NULL;
    value_list in = not_empty(s, inputs, ends->input_count, used);
    value_list out = not_empty(s, outputs, ends->output_count, used);
    for (const variable *v = pass->variables; v; v = v->next)
        if (is_written(v) && !is_empty(v->current)) out.items[out.count++] = v->current;

    if (out.count) nnport_net_choose_outputs(n, out.items, out.count);
    result->uses = lasting(s, calloc(used + 1ULL, sizeof *result->uses));
    for (const variable *v = pass->variables; v; v = v->next)
        if (v->entering) add_variable(n, v, out.count, result, &in);
    if (!out.count) return;
    nnport_net_finish(n, in.items, in.count, out.items, out.count);
    result->graph = nnport_net_take(n);
}

typedef struct {
    import_pass pass;
    imported *result;
    const deferred_input *in; /* of a DEFERRED operation */
    uint32_t in_count;
} task;

/* Plug-ins get the file's own operations. */
static net *new_main_net(scope *s, const model_source *source) {
    net *n = NEW(s, net, 1);
    n->scope = s;
    n->constants = &source->constants;
    n->rewrite = source->keeps_narrow ? nnport_rewrite : NULL;
    return n;
}

static void import_signature(scope *s, void *argument) {
    task *t = argument;
    import_pass *pass = &t->pass;
    const signature_ends *ends = pass->request->ends;
    pass->main = new_main_net(s, pass->source);
    pass->reader->begin(pass);
    walk *w = nnport_walk_begin(pass, pass->main, ends->entry);
    value **inputs = import_inputs(w);
    for (uint32_t i = 0; i < w->operator_count; i++) nnport_walk_operator(w, i);
    const tensor_list wanted = {ends->numbers + ends->input_count, ends->output_count};
    value **outputs = nnport_walk_end(w, wanted);
    store_outputs(w, outputs);
    finish_signature(pass, inputs, outputs, t->result);
}

int nnport_import_signature(const graph_reader *reader, model_source *source,
                            const import_request *request, imported *result) {
    task t = {{reader, source, .request = request}, result};
    const int code = nnport_scope_run(source->name, import_signature, &t);
    result->guessed_variable = t.pass.guessed_variable;
    return code;
}

/* Carries out the orders, and returns the results. */
static value_list follow_orders(import_pass *pass, const deferral *d) {
    net *n = pass->main;
    walk *w = nnport_walk_begin(pass, n, d->graph);
    const order *o = d->orders, *end = o + d->order_count;
    for (; o->action <= LOWER_OPERATOR; o++) {
        if (o->action == GIVE_TENSOR) nnport_walk_give(w, (int32_t)o->number, o->value);
        if (o->action == GIVE_VARIABLE)
            nnport_shared_variable(pass, o->variable)->current = o->value;
        if (o->action == LOWER_OPERATOR) nnport_walk_operator(w, o->number);
    }
    int32_t *numbers = NEW(n->scope, int32_t, (size_t)(end - o));
    uint32_t count = 0;
    for (; o + count < end && o[count].action == TAKE_TENSOR; count++)
        numbers[count] = (int32_t)o[count].number;
    value **tensors = nnport_walk_end(w, (tensor_list){numbers, count});

    value_list out = {NEW(n->scope, value *, 2 * (size_t)(end - o))};
    for (uint32_t i = 0; o + i < end; i++) {
        value *v = i < count ? tensors[i] : nnport_shared_variable(pass, o[i].variable)->current;
        v = nnport_convert(n, v, o[i].value);
        out.items[out.count++] = v->type == COMPLEX ? v->parts[0] : v;
        if (v->type == COMPLEX) out.items[out.count++] = v->parts[1];
    }
    return out;
}

static void import_deferred(scope *s, void *argument) {
    task *t = argument;
    import_pass *pass = &t->pass;
    net *n = pass->main = new_main_net(s, pass->source);
    value **inputs = NEW(s, value *, t->in_count);
    const deferral *d = nnport_read_deferral(pass, t->in, t->in_count, inputs);
    pass->reader = d->reader;
    pass->depth = d->depth - 1;
    pass->reader->begin(pass);
    const value_list out = follow_orders(pass, d);
    nnport_net_choose_outputs(n, out.items, out.count);
    nnport_net_finish(n, inputs, t->in_count - 1, out.items, out.count);
    t->result->graph = nnport_net_take(n);
}

int nnport_import_deferred(model_source *source, const deferred_input *in, uint32_t in_count,
                           imported *result) {
    task t = {{.source = source}, result, in, in_count};
    return nnport_scope_run(source->name, import_deferred, &t);
}
