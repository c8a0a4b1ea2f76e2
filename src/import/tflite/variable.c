/* State between runs. Within a run a variable is only a name for its latest value. */
#include "import/tflite/import.h"

static bool is_same(const variable *a, const variable *b) {
    if (!a->name || !b->name) return a->table == b->table;
    return !strcmp(a->name, b->name) && !strcmp(a->container, b->container);
}

variable *nnport_variable(importer *im, variable key) {
    variable **at = &im->variables;
    uint64_t passed = 0;
    for (; *at && !is_same(*at, &key); passed++) at = &(*at)->next;
    nnport_scope_spend(im->main->scope,
                       passed * (1 + (key.name ? strlen(key.name) + strlen(key.container) : 0) / 256) / 16);
    if (!*at) *(*at = NEW(im->main->scope, variable, 1)) = key;
    return *at;
}

value *nnport_variable_read(importer *im, net *n, variable *v, const value *form) {
    if (n->fold_all && v->initial) return v->initial;
    if (v->current) return v->current;
    if (n != im->main) REFUSE(n->scope, "state that first appears inside a loop or branch is not supported");
    if (v->initial) form = v->initial;
    if (v->initial && !v->initial->data) REFUSE(n->scope, "expected a constant as a variable's first value");
    if (!type_size(form->type) || form->type == PC8 || !shape_is_known(&form->shape) || is_empty(form))
        REFUSE(n->scope, "expected state of real numbers with a fixed shape that is not empty");
    v->current = v->entering = nnport_net_value(n, form);
    v->entering->shape = form->shape;
    return v->current;
}

void nnport_variable_write(importer *im, net *n, variable *v, value *content) {
    if (n->fold_all) {
        if (!content->data) REFUSE(n->scope, "expected a constant as a variable's first value");
        v->initial = content;
        return;
    }
    const value *old = nnport_variable_read(im, n, v, content);
    if (shape_is_known(&content->shape) && !shape_equal(&content->shape, &v->entering->shape))
        REFUSE(n->scope, "a variable that changes its shape is not supported");
    v->current = nnport_convert(n, content, old);
    v->current->shape = v->entering->shape;
}
