/* State between runs. Within a run a variable is only a name for its latest value. */
#include "import/tflite/import.h"

static bool is_same(const variable *a, const variable *b) {
    if (!a->name || !b->name) return a->table == b->table;
    return !strcmp(a->name, b->name) && !strcmp(a->container, b->container);
}

static module_variable *shared_variable(importer *im, const variable *v) {
    scope *s = im->main->scope;
    const size_t size = 32 + (v->name ? strlen(v->container) + strlen(v->name) : 0);
    char *name = NEW(s, char, size);
    if (v->name)
        snprintf(name, size, "%zu %s%s", strlen(v->container), v->container, v->name);
    else
        snprintf(name, size, "at %llu", (unsigned long long)v->table);
    module_variable *shared = nnport_module_variable(s, im->file->source, name);
    if (v->follows_seed && !shared->follows_seed) shared->follows_seed = true;
    return shared;
}

variable *nnport_variable(importer *im, variable key) {
    variable **at = &im->variables;
    uint64_t passed = 0;
    for (; *at && !is_same(*at, &key); passed++) at = &(*at)->next;
    nnport_scope_spend(
        im->main->scope,
        passed * (1 + (key.name ? strlen(key.name) + strlen(key.container) : 0) / 256) / 16);
    if (*at) return *at;
    key.shared = shared_variable(im, &key);
    *at = NEW(im->main->scope, variable, 1);
    **at = key;
    return *at;
}

/* It is as the session holds it. If that has no value yet, it is like its initial value, or else as
 * `form` expects. */
static value *entering_value(importer *im, net *n, variable *v, const value *form) {
    const value *unset = v->initial ? v->initial : form;
    const variable_form *held = im->request->form_of(im->request->session, v->shared->number);
    value *entering = nnport_net_value(n, unset);
    entering->shape = unset->shape;
    if (held) {
        entering->type = held->type;
        entering->scale = held->scale;
        entering->zero_point = held->zero_point;
        entering->shape = held->shape;
    }
    v->suits_unset = same_form(entering, unset) && shape_equal(&entering->shape, &unset->shape);
    im->result->guessed_variable |=
        !held && !v->initial && v->name && im->file->signatures.count > 1;
    return entering;
}

value *nnport_variable_read(importer *im, net *n, variable *v, const value *form) {
    if (n->fold_all && v->initial) return v->initial;
    if (v->current) return v->current;
    if (n != im->main)
        REFUSE(n->scope, "state that first appears inside a loop or branch is not supported");
    if (v->initial && !v->initial->data)
        REFUSE(n->scope, "expected a constant as a variable's first value");
    value *x = entering_value(im, n, v, form);
    if (!type_size(x->type) || x->type == PC8 || !shape_is_known(&x->shape) || is_empty(x))
        REFUSE(n->scope, "expected state of real numbers with a fixed shape that is not empty");
    v->current = v->entering = x;
    return x;
}

void nnport_variable_write(importer *im, net *n, variable *v, value *content) {
    if (n->fold_all) {
        if (!content->data) REFUSE(n->scope, "expected a constant as a variable's first value");
        v->initial = content;
        return;
    }
    const value *old = nnport_variable_read(im, n, v, content);
    if (is_empty(content)) REFUSE(n->scope, "expected state that is not empty");
    v->current = nnport_convert(n, content, old);
    if (!shape_is_known(&content->shape)) v->current->shape = v->entering->shape;
}

void nnport_initialise_variables(importer *im, int32_t subgraph_index) {
    scope *s = im->main->scope;
    const flat_table target = flat_table_at(im->file->subgraphs, subgraph_index, "subgraph");
    variable *called = nnport_variable(im, (variable){.table = target.at});
    if (called->done) return;
    if (subgraph_at(im->file, subgraph_index).outputs.count)
        REFUSE(s, "damaged: expected no outputs of subgraph %d, which sets variables",
               subgraph_index);
    net *start = NEW(s, net, 1);
    *start = (net){s, .fold_all = true};
    nnport_import_subgraph(im, start, subgraph_index, NULL, 0);
    called->done = true;
}
