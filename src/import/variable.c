#include "import/variable.h"

typedef struct change {
    struct change *earlier;
    variable *variable;
    value *before;
} change;

variable *nnport_shared_variable(import_pass *pass, module_variable *shared) {
    scope *s = pass->main->scope;
    variable **at = &pass->variables;
    uint64_t passed = 0;
    for (; *at && (*at)->shared != shared; passed++) at = &(*at)->next;
    nnport_scope_spend(s, passed / 16);
    if (!*at) {
        *at = NEW(s, variable, 1);
        (*at)->shared = shared;
    }
    return *at;
}

variable *nnport_variable(import_pass *pass, const char *name) {
    scope *s = pass->main->scope;
    return nnport_shared_variable(pass, nnport_module_variable(s, pass->source, name));
}

/* It is as the session holds it. If that has no value yet, it is like its initial value, or else as
 * `form` expects. */
static value *entering_value(import_pass *pass, variable *v, const value *form) {
    const import_request *request = pass->request;
    const value *unset = v->initial ? v->initial : form;
    const variable_form *held = request->form_of(request->session, v->shared->number);
    value *x = nnport_net_value(pass->main, unset);
    x->shape = unset->shape;
    if (held) {
        x->type = held->type;
        x->scale = held->scale;
        x->zero_point = held->zero_point;
        x->shape = held->shape;
    }
    v->is_held = held;
    v->suits_unset = same_form(x, unset) && shape_equal(&x->shape, &unset->shape);
    pass->guessed_variable |= !held && !v->initial && v->is_public;
    if (x->type == HANDLE || x->type == COMPLEX || x->type == PC8 || !shape_is_known(&x->shape))
        REFUSE(pass->main->scope, "expected a variable of real numbers with one scale at most");
    return is_empty(x) ? nnport_constant(pass->main, x, x->shape, NULL) : x;
}

static value *current_value(import_pass *pass, net *n, variable *v, const value *form) {
    if (v->current) return v->current;
    if (n != pass->main || !pass->request)
        REFUSE(n->scope, "damaged: a variable is used where it was not passed");
    if (v->initial && !v->initial->data)
        REFUSE(n->scope, "expected a constant as a variable's first value");
    v->entering = entering_value(pass, v, form);
    v->current = v->entering;
    return v->current;
}

value *nnport_variable_read(import_pass *pass, net *n, variable *v, const value *form) {
    if (n->fold_all && v->initial) return v->initial;
    value *x = current_value(pass, n, v, form);
    v->observed |= x == v->entering;
    return x;
}

void nnport_variable_write(import_pass *pass, net *n, variable *v, value *content) {
    if (n->fold_all) {
        if (!content->data) REFUSE(n->scope, "expected a constant as a variable's first value");
        v->initial = content;
        return;
    }
    change *c = NEW(n->scope, change, 1);
    *c = (change){pass->changes, v, current_value(pass, n, v, content)};
    pass->changes = c;
    v->current = nnport_convert(n, content, c->before);
}

void nnport_variables_rewind(import_pass *pass, change *changes) {
    for (; pass->changes != changes; pass->changes = pass->changes->earlier)
        pass->changes->variable->current = pass->changes->before;
}

void nnport_touch_variable(walk *w, variable *v, const value *form, bool writes) {
    scope *s = w->net->scope;
    if (w->net->fold_all) return;
    nnport_variable_read(w->pass, w->net, v, form);
    touch **at = &w->pass->touches;
    uint64_t passed = 0;
    for (; *at && (*at)->variable != v; passed++) at = &(*at)->next;
    nnport_scope_spend(s, passed / 16);
    if (!*at) *at = NEW(s, touch, 1);
    (*at)->variable = v;
    (*at)->writes |= writes;
}

const touch *nnport_touches(walk *w) {
    import_pass *pass = w->pass;
    pass->touches = NULL;
    if (pass->reader->touch) pass->reader->touch(w);
    return pass->touches;
}
