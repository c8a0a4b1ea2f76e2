#include <setjmp.h>

#include "import/deferral.h"

enum { MAX_WALK_DEPTH = 32 };

static void check_number(const walk *w, int32_t number) {
    if ((uint32_t)number >= w->tensor_count)
        REFUSE(w->net->scope, "damaged: there is no tensor %d among %u", number, w->tensor_count);
}

/* NULL if it is left out, or only the reader knows it. */
static value *content_of(const walk *w, int32_t number) {
    if (number < 0) return NULL;
    check_number(w, number);
    return w->tensors[number];
}

static bool has_open_shape(const value *v) {
    if (!v || v->omitted || v->type == HANDLE) return false;
    return !shape_is_known(v->type == COMPLEX ? &v->parts[0]->shape : &v->shape);
}

/* ---- Putting operators off. ---- */

static bool must_wait(walk *w, tensor_list inputs) {
    for (uint32_t i = 0; i < inputs.count; i++) {
        const int32_t number = inputs.numbers[i];
        if (has_open_shape(content_of(w, number))) return true;
        if (number >= 0 && w->deferral && w->deferral->waits[number]) return true;
    }
    bool may_wait = w->deferral;
    for (const variable *v = w->pass->variables; v && !may_wait; v = v->next)
        may_wait = has_open_shape(v->current);
    for (const touch *t = may_wait ? nnport_touches(w) : NULL; t; t = t->next)
        if (t->variable->waits_in == w || has_open_shape(t->variable->current)) return true;
    return false;
}

static deferral *deferral_of(walk *w) {
    scope *s = w->net->scope;
    if (w->deferral) return w->deferral;
    w->deferral = NEW(s, deferral, 1);
    *w->deferral = (deferral){w->pass->reader, w->graph, w->pass->depth,
                              .waits = NEW(s, bool, w->tensor_count),
                              .given = NEW(s, const value *, w->tensor_count)};
    return w->deferral;
}

static void defer(walk *w, tensor_list inputs) {
    scope *s = w->net->scope;
    deferral *d = deferral_of(w);
    for (uint32_t i = 0; i < inputs.count; i++) {
        const int32_t number = inputs.numbers[i];
        value *content = content_of(w, number);
        if (!content || d->waits[number] || d->given[number] == content) continue;
        d->given[number] = content;
        nnport_add_order(s, d, (order){GIVE_TENSOR, (uint32_t)number, .value = content});
    }
    for (const touch *t = nnport_touches(w); t; t = t->next) {
        variable *v = t->variable;
        if (v->waits_in != w)
            nnport_add_order(s, d, (order){GIVE_VARIABLE, 0, v->shared, v->current});
        if (t->writes) v->waits_in = w;
    }
    nnport_add_order(s, d, (order){LOWER_OPERATOR, w->position});
    const tensor_list outputs = w->pass->reader->outputs(w);
    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t number = outputs.numbers[i];
        if (number < 0) continue;
        check_number(w, number);
        d->waits[number] = true;
        d->given[number] = NULL;
    }
}

static value *result_like(net *n, const value *form) {
    if (form->type == HANDLE)
        REFUSE(n->scope, "which variable a handle stands for must not depend on data");
    if (form->type != COMPLEX) return nnport_net_value(n, form);
    const value *part = OF_TYPE(form->part_type == F64 ? F64 : F32);
    return complex_of(n, nnport_net_value(n, part), nnport_net_value(n, part));
}

/* Only the graph's outputs and the variables leave a deferral: all else that reads it is in it. */
static void end_deferral(walk *w, tensor_list outputs) {
    net *n = w->net;
    deferral *d = w->deferral;
    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t number = outputs.numbers[i];
        if (!d->waits[number]) continue;
        value *result = result_like(n, w->pass->reader->form(w, number));
        nnport_walk_give(w, number, result);
        nnport_add_order(n->scope, d, (order){TAKE_TENSOR, (uint32_t)number, .value = result});
    }
    for (variable *v = w->pass->variables; v; v = v->next) {
        if (v->waits_in != w) continue;
        v->waits_in = NULL;
        nnport_variable_write(w->pass, n, v, result_like(n, v->current));
        nnport_add_order(n->scope, d, (order){TAKE_VARIABLE, 0, v->shared, v->current});
    }
    nnport_emit_deferral(n, &w->pass->source->constants, d);
}

/* ---- Finding out what a lowering lacks. ---- */

typedef struct {
    lack_handler handler;
    walk *walk;
    tensor_list inputs;
    jmp_buf escape;
} attempt;

static bool is_or_holds(const value *whole, const value *v) {
    if (whole == v) return true;
    return whole && whole->type == COMPLEX && (whole->parts[0] == v || whole->parts[1] == v);
}

static bool is_given(const attempt *a, const value *v) {
    nnport_scope_spend(a->walk->net->scope, 1 + a->inputs.count / 8);
    for (uint32_t i = 0; i < a->inputs.count; i++)
        if (is_or_holds(content_of(a->walk, a->inputs.numbers[i]), v)) return true;
    for (const variable *each = a->walk->pass->variables; each; each = each->next)
        if (each->current == v) return true;
    return false;
}

/* Asks for the data of the operator's inputs that decide the shape of `v`, or its `data`. Returns
 * whether there are any. */
static bool trace(const attempt *a, value *v, bool data, uint32_t depth) {
    enum { MOST_STEPS_BACK = 64 };
    if (v->data || v->omitted || !(data || has_open_shape(v))) return false;
    if (is_given(a, v)) {
        v->asked_for = true;
        return true;
    }
    const producer made = nnport_producer_of(v);
    bool found = false;
    for (uint32_t i = 0; made.code >= 0 && i < made.input_count && depth < MOST_STEPS_BACK; i++)
        found |=
            trace(a, nnport_producer_input(v, i), nnport_producer_needs(v, i, data), depth + 1);
    return found;
}

static void on_lack(lack_handler *handler, const value *v, bool data) {
    attempt *a = (attempt *)handler;
    if (trace(a, (value *)v, data, 0)) longjmp(a->escape, 1);
}

/* Apart from its caller, whose locals would not survive the jump. */
static __attribute__((noinline)) bool lower_or_give_up(attempt *a) {
    if (setjmp(a->escape)) return false;
    a->walk->pass->reader->lower(a->walk);
    return true;
}

/* What a lowering that gives up has added is dropped with all else that no output needs. */
static bool try_to_lower(walk *w, tensor_list inputs) {
    net *n = w->net;
    lack_handler *const outer = n->on_lack;
    struct change *const changes = w->pass->changes;
    attempt a;
    a.handler.call = on_lack;
    a.walk = w;
    a.inputs = inputs;
    n->on_lack = &a.handler;
    const bool lowered = lower_or_give_up(&a);
    n->on_lack = outer;
    if (!lowered) nnport_variables_rewind(w->pass, changes);
    return lowered;
}

/* ---- The walk. ---- */

walk *nnport_walk_begin(import_pass *pass, net *n, uint32_t graph) {
    if (++pass->depth > MAX_WALK_DEPTH)
        REFUSE(n->scope, "its subgraphs call each other more than %d deep", MAX_WALK_DEPTH);
    walk *w = NEW(n->scope, walk, 1);
    *w = (walk){pass, n, graph};
    pass->reader->open(w);
    w->tensors = NEW(n->scope, value *, w->tensor_count);
    nnport_scope_spend(n->scope, 64 + ((uint64_t)w->inputs.count + w->outputs.count) / 8);
    return w;
}

void nnport_walk_give(walk *w, int32_t number, value *content) {
    check_number(w, number);
    w->tensors[number] = content;
    if (w->deferral) w->deferral->waits[number] = false;
}

void nnport_walk_operator(walk *w, uint32_t position) {
    blame *at = nnport_scope_blame(w->net->scope);
    const blame caller = *at;
    *at = (blame){NULL, w->graph, position};
    w->position = position;
    const tensor_list inputs = w->pass->reader->inputs(w);
    if (must_wait(w, inputs) || !try_to_lower(w, inputs)) {
        defer(w, inputs);
    } else if (w->deferral) {
        const tensor_list outputs = w->pass->reader->outputs(w);
        for (uint32_t i = 0; i < outputs.count; i++)
            if (content_of(w, outputs.numbers[i])) w->deferral->waits[outputs.numbers[i]] = false;
    }
    *at = caller;
}

value **nnport_walk_end(walk *w, tensor_list outputs) {
    for (uint32_t i = 0; i < outputs.count; i++) check_number(w, outputs.numbers[i]);
    if (w->deferral) end_deferral(w, outputs);
    value **results = NEW(w->net->scope, value *, outputs.count);
    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t number = outputs.numbers[i];
        results[i] = w->tensors[number] ? w->tensors[number] : w->pass->reader->read(w, number);
    }
    w->pass->depth--;
    return results;
}

value **nnport_walk_graph(import_pass *pass, net *n, uint32_t graph, value *const *inputs,
                          uint32_t input_count) {
    walk *w = nnport_walk_begin(pass, n, graph);
    if (input_count != w->inputs.count)
        REFUSE(n->scope, "damaged: subgraph %u takes %u inputs, but is given %u", graph,
               w->inputs.count, input_count);
    for (uint32_t i = 0; i < input_count; i++) nnport_walk_give(w, w->inputs.numbers[i], inputs[i]);
    for (uint32_t i = 0; i < w->operator_count; i++) nnport_walk_operator(w, i);
    return nnport_walk_end(w, w->outputs);
}
