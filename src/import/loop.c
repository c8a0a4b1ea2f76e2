#include "import/loop.h"

#include "import/variable.h"

value *nnport_unroll(net *n, const loop *l, value *truth) {
    for (uint32_t turn = 0; truth->data; turn++) {
        if (nnport_number_at(n, truth, 0, "the condition") == 0) return NULL;
        if (!n->fold_all && (turn == MAX_UNROLLED_TURNS || nnport_net_size(n) > MAX_UNROLLED_NODES))
            break;
        truth = l->turn(n, l->values, l->user);
    }
    return truth;
}

/* What passes into the models of a WHILE, each known by the place that holds its value. Those that
 * a turn changes come first. A complex value passes as two operands. */
typedef struct {
    value ***places;
    uint32_t count, carried;
    uint32_t operand_count, carried_operands;
} crossing;

static uint32_t part_count(const value *v) { return v->type == COMPLEX ? 2 : 1; }

static void cross(net *n, crossing *c, value **place) {
    if ((*place)->type == PC8) *place = nnport_real(n, *place);
    c->places[c->count++] = place;
    c->operand_count += part_count(*place);
}

/* Any net may use a constant or a handle, and can repeat the conversion of weights. */
static bool needs_passing(const value *v) {
    return v->type != HANDLE && !v->omitted && !nnport_is_of_constants(v);
}

static crossing find_crossing(walk *w, const loop *l, value **again) {
    net *n = w->net;
    const touch *touches = nnport_touches(w);
    size_t most = l->count + 1ULL;
    for (const touch *t = touches; t; t = t->next) most++;
    crossing c = {NEW(n->scope, value **, most)};
    cross(n, &c, again);
    for (uint32_t i = 0; i < l->count; i++)
        if (l->changes[i]) cross(n, &c, &l->values[i]);
    for (const touch *t = touches; t; t = t->next)
        if (t->writes) cross(n, &c, &t->variable->current);
    c.carried = c.count;
    c.carried_operands = c.operand_count;
    for (uint32_t i = 0; i < l->count; i++)
        if (!l->changes[i] && needs_passing(l->values[i])) cross(n, &c, &l->values[i]);
    for (const touch *t = touches; t; t = t->next)
        if (!t->writes) cross(n, &c, &t->variable->current);
    return c;
}

/* What the places hold now. */
static value **operands_of(scope *s, const crossing *c) {
    value **operands = NEW(s, value *, c->operand_count), **next = operands;
    for (uint32_t i = 0; i < c->count; i++) {
        value *v = *c->places[i];
        for (uint32_t k = 0; k < part_count(v); k++) *next++ = v->type == COMPLEX ? v->parts[k] : v;
    }
    return operands;
}

static void fill_places(net *n, const crossing *c, uint32_t count, value *const *operands) {
    for (uint32_t i = 0; i < count; i++) {
        const bool is_complex = (*c->places[i])->type == COMPLEX;
        *c->places[i] = is_complex ? complex_of(n, operands[0], operands[1]) : operands[0];
        operands += 1 + is_complex;
    }
}

static value **values_like(net *n, value *const *forms, uint32_t count) {
    value **values = NEW(n->scope, value *, count);
    for (uint32_t i = 0; i < count; i++) {
        values[i] = nnport_net_value(n, forms[i]);
        values[i]->shape = forms[i]->shape;
    }
    return values;
}

static value *as_condition(net *n, value *truth) {
    value *condition = RESHAPE(n, truth, 1);
    condition->shape = SHAPE(1);
    return condition;
}

typedef struct {
    net *net;
    value **inputs, **outputs;
} nested;

static nested new_nested(const net *outer, const crossing *c, value *const *forms) {
    net *inner = NEW(outer->scope, net, 1);
    inner->scope = outer->scope;
    inner->constants = outer->constants;
    inner->rewrite = outer->rewrite;
    return (nested){inner, values_like(inner, forms, c->operand_count)};
}

static value *finish_nested(const nested *m, const crossing *c, uint32_t count) {
    value *model = nnport_net_value(m->net, OF_TYPE(NN(MODEL)));
    nnport_net_choose_outputs(m->net, m->outputs, count);
    nnport_net_finish(m->net, m->inputs, c->operand_count, m->outputs, count);
    model->callee = m->net;
    return model;
}

/* It leaves the values and the variables as they were. */
static nested lower_turn(walk *w, const loop *l, const crossing *c, value *const *forms) {
    scope *s = w->net->scope;
    const size_t size = l->count * sizeof(value *);
    value **before = memcpy(NEW(s, value *, l->count), l->values, size);
    value **outside = operands_of(s, c);
    struct change *const changes = w->pass->changes;
    nested body = new_nested(w->net, c, forms);
    fill_places(body.net, c, c->count, body.inputs);
    for (uint32_t i = 0; i < l->count; i++)
        if (!l->changes[i] && !needs_passing(before[i]))
            l->values[i] = nnport_repeat_in(body.net, before[i]);
    *c->places[0] = as_condition(body.net, l->turn(body.net, l->values, l->user));
    for (uint32_t i = 0; i < l->count; i++)
        l->values[i] =
            l->changes[i] ? nnport_convert(body.net, l->values[i], before[i]) : before[i];
    body.outputs = operands_of(s, c);
    w->pass->changes = changes;
    fill_places(w->net, c, c->count, outside);
    return body;
}

/* Keeps of `shape` what `other` has too, and returns whether that changed it. */
static bool generalise(nnport_shape *shape, const nnport_shape *other) {
    const nnport_shape before = *shape;
    if (shape->rank != other->rank) *shape = (nnport_shape){NNPORT_UNKNOWN};
    for (uint32_t i = 0; shape->rank != NNPORT_UNKNOWN && i < shape->rank; i++)
        if (shape->dim[i] != other->dim[i]) shape->dim[i] = NNPORT_UNKNOWN;
    return !shape_equal(shape, &before);
}

/* A file's condition may write variables, which NNAPI's cannot. So it is computed at the end of
 * each turn, and its result is carried like any other value. */
void nnport_loop_at_run_time(walk *w, const loop *l, value *truth) {
    enum { CONDITION, BODY, FIRST_DATA };
    net *n = w->net;
    value *again = as_condition(n, truth);
    const crossing c = find_crossing(w, l, &again);
    if (c.carried == 1)
        REFUSE(n->scope, "the loop changes nothing, so it never runs or never ends");
    value **given = operands_of(n->scope, &c), **forms = values_like(n, given, c.operand_count);

    /* A shape that a turn changes is left open, which may open others. */
    nested body;
    for (bool opened = true; opened;) {
        body = lower_turn(w, l, &c, forms);
        opened = false;
        for (uint32_t i = 0; i < c.carried_operands; i++)
            opened |= generalise(&forms[i]->shape, &body.outputs[i]->shape);
    }
    value **in = NEW(n->scope, value *, (size_t)FIRST_DATA + c.operand_count);
    in[BODY] = finish_nested(&body, &c, c.carried_operands);
    nested test = new_nested(n, &c, forms);
    test.outputs = (value *[]){test.inputs[0]};
    in[CONDITION] = finish_nested(&test, &c, 1);
    memcpy(in + FIRST_DATA, given, c.operand_count * sizeof(value *));
    nnport_net_append(n, NN(WHILE), in, FIRST_DATA + c.operand_count, forms, c.carried_operands);
    fill_places(n, &c, c.carried, forms);
}
