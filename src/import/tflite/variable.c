/* The kinds of variable that a file has, and which operators use them. */
#include "import/tflite/import.h"

variable *nnport_resource(importer *im, flat_table options) {
    const char *container = nnport_flat_string(options, 0), *name = nnport_flat_string(options, 1);
    const size_t size = 32 + strlen(container) + strlen(name);
    char *joined = NEW(im->pass->main->scope, char, size);
    snprintf(joined, size, "%zu %s%s", strlen(container), container, name);
    variable *v = nnport_variable(im->pass, joined);
    v->is_public = im->file->signatures.count > 1;
    return v;
}

const value *nnport_held_form(net *n, const value *form) {
    if (form->type != COMPLEX) return form;
    value *pairs = nnport_net_value(n, OF_TYPE(form->part_type));
    pairs->shape = form->shape;
    if (pairs->shape.rank < NNPORT_MAX_RANK) pairs->shape.dim[pairs->shape.rank++] = 2;
    return pairs;
}

module_variable *nnport_module_variable_at(scope *s, model_source *source, flat_table table) {
    char name[32];
    snprintf(name, sizeof name, "at %llu", (unsigned long long)table.at);
    return nnport_module_variable(s, source, name);
}

variable *nnport_variable_at(importer *im, flat_table table) {
    import_pass *pass = im->pass;
    return nnport_shared_variable(
        pass, nnport_module_variable_at(pass->main->scope, pass->source, table));
}

variable *nnport_tensor_variable(importer *im, net *n, const subgraph *g, flat_table tensor) {
    if (!flat_byte(tensor, TENSOR_IS_VARIABLE)) return NULL;
    variable *v = nnport_variable_at(im, tensor);
    if (!v->current) v->initial = nnport_tensor_constant(n, im->file, g, tensor, false);
    return v;
}

void nnport_update_input(net *n, const site *op, uint32_t index, value *content) {
    variable *v = nnport_tensor_variable(op->importer, n, op->subgraph, input_tensor(op, index));
    if (!v) return;
    content = nnport_reshape(n, content, nnport_shape_of(n, op->in[index]));
    content = nnport_convert(n, content, op->in[index]);
    value **given = &op->walk->tensors[flat_int_at(flat_list(op->table, OPERATOR_INPUTS), index)];
    if (*given)
        *given = content; /* each pass sets it before it is read, so nothing need last */
    else
        nnport_variable_write(op->importer->pass, n, v, content);
}

variable *nnport_stream_of(importer *im, flat_table operator_table, flat_table options) {
    variable *v = nnport_variable_at(im, operator_table);
    const bool unseeded = !flat_unsigned(options, 0, 8, 0) && !flat_unsigned(options, 1, 8, 0);
    if (unseeded && !v->shared->follows_seed) v->shared->follows_seed = true;
    return v;
}

void nnport_initialise_variables(importer *im, int32_t subgraph_index) {
    scope *s = im->pass->main->scope;
    variable *called =
        nnport_variable_at(im, flat_table_at(im->file->subgraphs, subgraph_index, "subgraph"));
    if (called->done) return;
    if (subgraph_at(im->file, subgraph_index).outputs.count)
        REFUSE(s, "damaged: expected no outputs of subgraph %d, which sets variables",
               subgraph_index);
    net *start = NEW(s, net, 1);
    *start = (net){s, .fold_all = true};
    nnport_walk_graph(im->pass, start, (uint32_t)subgraph_index, NULL, 0);
    called->done = true;
}

/* ---- What an operator touches. ---- */

/* A subgraph that is read, but not lowered. */
typedef struct {
    walk *walk;
    const subgraph *subgraph;
    variable **handles;  /* by tensor */
    value *const *given; /* likewise, or NULL */
    uint32_t depth;
} scan;

static variable *handle_at(const scan *sc, flat_vector list, uint32_t position) {
    const int32_t index = position < list.count ? flat_int_at(list, position) : -1;
    if ((uint32_t)index >= sc->subgraph->tensors.count) return NULL;
    const value *given = sc->given ? sc->given[index] : NULL;
    return given && given->type == HANDLE ? given->variable : sc->handles[index];
}

static void set_handle(const scan *sc, flat_vector list, uint32_t position, variable *v) {
    const int32_t index = position < list.count ? flat_int_at(list, position) : -1;
    if ((uint32_t)index < sc->subgraph->tensors.count) sc->handles[index] = v;
}

static void touch_resource(const scan *sc, variable *v, flat_vector list, uint32_t at,
                           bool writes) {
    if (!v || at >= list.count) return;
    const flat_table tensor = tensor_at(sc->subgraph, flat_int_at(list, at));
    net *n = sc->walk->net;
    nnport_touch_variable(sc->walk, v, nnport_held_form(n, nnport_tensor_form(n, tensor)), writes);
}

/* One that an operator writes before any reads it is no variable: see write_tensor. */
static void touch_tensors(const scan *sc, flat_vector list, bool written) {
    net *n = sc->walk->net;
    for (uint32_t i = 0; i < list.count; i++) {
        const int32_t index = flat_int_at(list, i);
        if (index < 0) continue;
        const flat_table tensor = tensor_at(sc->subgraph, index);
        variable *v = nnport_tensor_variable(sc->walk->pass->file, n, sc->subgraph, tensor);
        if (!v || (sc->given && sc->given[index]) || (written && !v->current)) continue;
        nnport_touch_variable(sc->walk, v, nnport_tensor_form(n, tensor), true);
    }
}

static void scan_operator(const scan *sc, flat_table table);

/* A callee's inputs are the operator's last, and its outputs the operator's. */
static void scan_callee(const scan *sc, int32_t index, flat_vector inputs, flat_vector outputs) {
    enum { MOST_DEEP = 32 };
    const importer *im = sc->walk->pass->file;
    scope *s = sc->walk->net->scope;
    const subgraph g = subgraph_at(im->file, index);
    if (sc->depth == MOST_DEEP)
        REFUSE(s, "its subgraphs call each other more than %d deep", MOST_DEEP);
    const scan inner = {sc->walk, &g, NEW(s, variable *, g.tensors.count), NULL, sc->depth + 1};
    nnport_scope_spend(s, ((uint64_t)g.inputs.count + g.outputs.count) / 8);
    for (uint32_t i = 0; i < g.inputs.count && g.inputs.count <= inputs.count; i++)
        set_handle(&inner, g.inputs, i, handle_at(sc, inputs, inputs.count - g.inputs.count + i));
    for (uint32_t i = 0; i < g.operators.count; i++)
        scan_operator(&inner, flat_table_at(g.operators, i, "operator"));
    touch_tensors(&inner, g.outputs, false);
    for (uint32_t i = 0; i < g.outputs.count; i++)
        if (handle_at(&inner, g.outputs, i))
            set_handle(sc, outputs, i, handle_at(&inner, g.outputs, i));
}

static void scan_operator(const scan *sc, flat_table table) {
    walk *w = sc->walk;
    importer *im = w->pass->file;
    const char *name;
    const operator_row *row = nnport_operator_row(code_of(im->file, table), &name);
    if (!row) return;
    const flat_table options = nnport_schema_options(table, row->builtin);
    const flat_vector inputs = flat_list(table, OPERATOR_INPUTS);
    const flat_vector outputs = flat_list(table, OPERATOR_OUTPUTS);
    nnport_scope_spend(w->net->scope, 1 + ((uint64_t)inputs.count + outputs.count) / 8);
    touch_tensors(sc, inputs, false);
    touch_tensors(sc, outputs, true);
    switch (row->builtin) {
    case TFL_VAR_HANDLE: set_handle(sc, outputs, 0, nnport_resource(im, options)); break;
    case TFL_READ_VARIABLE: touch_resource(sc, handle_at(sc, inputs, 0), outputs, 0, false); break;
    case TFL_ASSIGN_VARIABLE: touch_resource(sc, handle_at(sc, inputs, 0), inputs, 1, true); break;
    case TFL_RANDOM_UNIFORM:
    case TFL_RANDOM_STANDARD_NORMAL:
    case TFL_MULTINOMIAL:
        nnport_touch_variable(w, nnport_stream_of(im, table, options), STREAM_FORM, true);
        break;
    case TFL_CALL_ONCE: {
        const int32_t callee = nnport_callee(row, options, 0);
        variable *called =
            nnport_variable_at(im, flat_table_at(im->file->subgraphs, callee, "subgraph"));
        if (called->done) return;
        nnport_touch_variable(w, called, FLAG_FORM, true);
    }
    }
    for (uint32_t i = 0; i < nnport_callee_count(row, options); i++)
        scan_callee(sc, nnport_callee(row, options, i), inputs, outputs);
}

void nnport_touch_operator(walk *w, const subgraph *g, variable **handles) {
    scan_operator(&(scan){w, g, handles, w->tensors},
                  flat_table_at(g->operators, w->position, "operator"));
}
