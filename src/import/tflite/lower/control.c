/* Calls, branches, loops and resource variables. What the constants decide is unrolled, which
 * leaves drivers one static graph; the rest becomes NNAPI's IF and WHILE. */
#include "import/tflite/lower/sequence.h"

uint32_t nnport_callees(const operator_row *row, flat_table options, int32_t *callees) {
    const int32_t code = row->builtin;
    const uint32_t count =
        code == TFL_IF || code == TFL_WHILE
            ? 2
            : code == TFL_CALL || code == TFL_CALL_ONCE || code == TFL_STABLEHLO_COMPOSITE;
    for (uint32_t i = 0; i < count; i++)
        callees[i] = flat_int(options, i + (code == TFL_STABLEHLO_COMPOSITE));
    return count;
}

static int32_t callee(const site *op, uint32_t which) {
    int32_t callees[2] = {0};
    nnport_callees(op->row, op->options, callees);
    return callees[which];
}

/* The operator's inputs from `first` on. */
typedef struct {
    value **values;
    uint32_t count;
} arguments;

static arguments arguments_of(net *n, const site *op, uint32_t first) {
    for (uint32_t i = 0; i < MAX(op->in_count, first); i++) stored_input(n, op, i);
    return (arguments){op->in + first, op->in_count - first};
}

static value **call(net *n, const site *op, uint32_t which, arguments a, uint32_t result_count) {
    const uint32_t found = subgraph_at(op->importer->file, callee(op, which)).outputs.count;
    if (found != result_count)
        REFUSE(n->scope, "damaged: expected %u outputs of subgraph %d, found %u", result_count,
               callee(op, which), found);
    return nnport_import_subgraph(op->importer, n, callee(op, which), a.values, a.count);
}

static value *yield(site *op, value *const *results) {
    for (uint32_t i = 0; i < op->out_count; i++) op->results[i] = results[i];
    return op->results[0];
}

static value *call_inline(net *n, site *op) {
    return yield(op, call(n, op, 0, arguments_of(n, op, 0), op->out_count));
}

/* ---- Models of their own. ---- */

/* What passes into a nested model: arguments and variables, each known by the place that holds its
 * value. Constants and handles need not pass, as any net may use them. */
typedef struct {
    value ***places;
    value **forms; /* as the nested model sees them */
    uint32_t count;
} crossing;

static crossing new_crossing(net *n, const site *op) {
    size_t most = op->in_count + 1ULL;
    for (const variable *v = op->importer->variables; v; v = v->next) most++;
    return (crossing){NEW(n->scope, value **, most), NEW(n->scope, value *, most)};
}

static void cross(net *n, crossing *c, value **place) {
    if ((*place)->type == COMPLEX)
        REFUSE(n->scope, "complex numbers in a loop or branch are not supported");
    *place = (*place)->type == PC8 ? nnport_real(n, *place) : *place;
    c->places[c->count] = place;
    c->forms[c->count] = nnport_net_value(n, *place);
    c->forms[c->count++]->shape = (*place)->shape;
}

static void cross_variables(net *n, const site *op, crossing *c) {
    for (variable *v = op->importer->variables; v; v = v->next)
        if (v->current || v->initial) {
            nnport_variable_read(op->importer, n, v, NULL);
            cross(n, c, &v->current);
        }
}

static void cross_if_computed(net *n, crossing *c, value **place) {
    if (!(*place)->data && (*place)->type != HANDLE) cross(n, c, place);
}

typedef struct {
    net *net;
    value **inputs;
    value **outside; /* what each place held before */
    value **after;   /* and at the end */
} nested;

/* Until it is left, the places hold the inputs of a new net. */
static nested enter_nested(net *n, const crossing *c) {
    scope *s = n->scope;
    nested m = {NEW(s, net, 1), NEW(s, value *, c->count), NEW(s, value *, c->count),
                NEW(s, value *, c->count)};
    m.net->scope = s;
    for (uint32_t i = 0; i < c->count; i++) {
        m.outside[i] = *c->places[i];
        m.inputs[i] = *c->places[i] = nnport_net_value(m.net, c->forms[i]);
        m.inputs[i]->shape = c->forms[i]->shape;
    }
    return m;
}

static void leave_nested(const nested *m, const crossing *c) {
    for (uint32_t i = 0; i < c->count; i++) {
        m->after[i] = *c->places[i];
        *c->places[i] = m->outside[i];
    }
}

static value *build_nested(const site *op, const nested *m, const crossing *c,
                           value *const *outputs, uint32_t count) {
    value *v = nnport_net_value(m->net, OF_TYPE(NN(MODEL)));
    value **results = memcpy(NEW(m->net->scope, value *, count), outputs, count * sizeof(value *));
    nnport_net_choose_outputs(m->net, results, count);
    nnport_net_finish(m->net, &op->importer->file->source->constants, m->inputs, c->count, results,
                      count);
    v->callee = m->net;
    return v;
}

/* Keeps of `shape` what `other` has too, and returns whether that changed it. */
static bool generalise(nnport_shape *shape, const nnport_shape *other) {
    const nnport_shape before = *shape;
    if (shape->rank != other->rank) *shape = (nnport_shape){NNPORT_UNKNOWN};
    for (uint32_t i = 0; shape->rank != NNPORT_UNKNOWN && i < shape->rank; i++)
        if (shape->dim[i] != other->dim[i]) shape->dim[i] = NNPORT_UNKNOWN;
    return !shape_equal(shape, &before);
}

/* Adds an IF or WHILE, whose first inputs are `head`. */
static void append_control(net *n, int32_t code, value *const *head, uint32_t head_count,
                           const crossing *c, value *const *out, uint32_t out_count) {
    value **in = NEW(n->scope, value *, (size_t)head_count + c->count);
    for (uint32_t i = 0; i < head_count + c->count; i++)
        in[i] = i < head_count ? head[i] : *c->places[i - head_count];
    nnport_net_append(n, code, in, head_count + c->count, out, out_count);
}

static value *as_condition(net *n, value *truth) {
    value *condition = RESHAPE(n, truth, 1);
    condition->shape = SHAPE(1);
    return condition;
}

static value *branch(net *n, site *op) {
    value *truth = stored_input(n, op, 0);
    const arguments a = arguments_of(n, op, 1);
    if (truth->data)
        return yield(
            op, call(n, op, nnport_number_at(n, truth, 0, "the condition") == 0, a, op->out_count));

    crossing c = new_crossing(n, op);
    cross_variables(n, op, &c);
    const uint32_t variable_count = c.count, count = op->out_count + variable_count;
    if (!count) return NULL;
    for (uint32_t i = 0; i < a.count; i++) cross_if_computed(n, &c, &a.values[i]);
    if (!c.count) cross(n, &c, &op->in[0]); /* NNAPI wants one */

    value **out = NEW(n->scope, value *, count), *models[2];
    for (uint32_t side = 0; side < 2; side++) {
        const nested m = enter_nested(n, &c);
        value **given = call(m.net, op, side, a, op->out_count);
        leave_nested(&m, &c);
        value **results = NEW(n->scope, value *, count);
        for (uint32_t i = 0; i < count; i++) {
            results[i] = i < op->out_count ? nnport_convert(m.net, given[i], op->declared[i])
                                           : m.after[i - op->out_count];
            if (!side) (out[i] = nnport_net_value(n, results[i]))->shape = results[i]->shape;
            generalise(&out[i]->shape, &results[i]->shape);
        }
        models[side] = build_nested(op, &m, &c, results, count);
    }
    append_control(n, NN(IF), VALUES(as_condition(n, truth), models[0], models[1]), &c, out, count);
    for (uint32_t i = 0; i < variable_count; i++) *c.places[i] = out[op->out_count + i];
    return yield(op, out);
}

enum { CONDITION, BODY };

/* Lowers the turns that remain as a WHILE, and leaves its results in the arguments. The condition
 * may write variables, which NNAPI's cannot, so it is computed at the end of each turn, and its
 * result is carried like an argument. */
static void loop_at_run_time(net *n, const site *op, arguments a, value *truth) {
    const subgraph body_graph = subgraph_at(op->importer->file, callee(op, BODY));
    bool *changes = NEW(n->scope, bool, a.count);
    crossing c = new_crossing(n, op);
    value **again = NEW(n->scope, value *, 1);
    *again = as_condition(n, truth);
    cross(n, &c, again);
    for (uint32_t i = 0; i < a.count; i++) {
        changes[i] = a.values[i]->type != HANDLE &&
                     flat_int_at(body_graph.inputs, i) != flat_int_at(body_graph.outputs, i);
        if (changes[i]) cross(n, &c, &a.values[i]);
    }
    cross_variables(n, op, &c);
    const uint32_t carried = c.count;
    if (carried == 1) REFUSE(n->scope, "the loop changes nothing, so it never runs or never ends");
    for (uint32_t i = 0; i < a.count; i++)
        if (!changes[i]) cross_if_computed(n, &c, &a.values[i]);

    /* A shape that a turn changes is left open, which may open others. */
    nested body;
    for (bool opened = true; opened;) {
        body = enter_nested(n, &c);
        value **results = call(body.net, op, BODY, a, a.count);
        for (uint32_t i = 0; i < a.count; i++)
            if (changes[i]) a.values[i] = nnport_convert(body.net, results[i], a.values[i]);
        *again = as_condition(body.net, call(body.net, op, CONDITION, a, 1)[0]);
        leave_nested(&body, &c);
        opened = false;
        for (uint32_t k = 0; k < carried; k++)
            opened |= generalise(&c.forms[k]->shape, &body.after[k]->shape);
    }
    value *body_model = build_nested(op, &body, &c, body.after, carried);
    const nested test = enter_nested(n, &c);
    leave_nested(&test, &c);
    value *test_model = build_nested(op, &test, &c, test.inputs, 1);
    append_control(n, NN(WHILE), VALUES(test_model, body_model), &c, c.forms, carried);
    for (uint32_t k = 0; k < carried; k++) *c.places[k] = c.forms[k];
}

/* Lowers turns for as long as constants decide them. Returns NULL if the loop ended, or else the
 * last condition. */
static value *unroll(net *n, const site *op, arguments *a) {
    for (uint32_t turn = 0;; turn++) {
        value *truth = call(n, op, CONDITION, *a, 1)[0];
        if (!truth->data) return truth;
        if (nnport_number_at(n, truth, 0, "the condition") == 0) return NULL;
        if (!n->fold_all && (turn == MAX_UNROLLED_TURNS || nnport_net_size(n) > MAX_UNROLLED_NODES))
            return truth;
        a->values = call(n, op, BODY, *a, a->count);
    }
}

static value *loop(net *n, site *op) {
    arguments a = arguments_of(n, op, 0);
    expect_outputs(n, op, a.count);
    value *undecided = unroll(n, op, &a);
    for (uint32_t i = 0; i < a.count; i++)
        if (a.values[i] != op->in[i]) a.values[i] = nnport_flatten_rows(n, a.values[i]);
    if (undecided) loop_at_run_time(n, op, a, undecided);
    return yield(op, a.values);
}

/* ---- Resource variables. ---- */

/* Lowers the subgraph in its place, and keeps what it writes only in the first run. */
static void call_in_first_run(net *n, const site *op, variable *called) {
    importer *im = op->importer;
    value *was_called =
        nnport_variable_read(im, n, called, &(value){.type = B8, .shape = SHAPE(1)});
    size_t count = 0;
    for (const variable *v = im->variables; v; v = v->next) count++;
    value **before = NEW(n->scope, value *, count);
    size_t i = 0;
    for (const variable *v = im->variables; v; v = v->next) before[i++] = v->current;
    call(n, op, 0, (arguments){0}, 0);
    i = 0;
    for (variable *v = im->variables; v; v = v->next, i++) {
        value *kept = i < count && before[i] ? before[i] : v->entering;
        if (v->current == kept) continue;
        value *condition = EMIT(n, NN(SQUEEZE), was_called, INTS(n, 0));
        nnport_variable_write(im, n, v, choose(n, condition, kept, v->current));
    }
    nnport_variable_write(im, n, called, filled(n, was_called, INTS(n, 1), true));
}

/* Before any variable is used it runs now, as all that it can compute is their first values. */
static value *call_once(net *n, site *op) {
    importer *im = op->importer;
    const flat_table target = flat_table_at(im->file->subgraphs, callee(op, 0), "subgraph");
    variable *called = nnport_variable(im, (variable){.table = target.at});
    if (called->done) return NULL;
    for (const variable *v = im->variables; v; v = v->next) {
        if (!v->current) continue;
        call_in_first_run(n, op, called);
        return NULL;
    }
    nnport_initialise_variables(im, callee(op, 0));
    return NULL;
}

static value *handle(net *n, site *op) {
    value *v = nnport_net_value(n, OF_TYPE(HANDLE));
    v->variable = resource_of(op->importer, op->options);
    return v;
}

static variable *variable_input(net *n, const site *op) {
    const value *v = stored_input(n, op, 0);
    if (v->type != HANDLE) REFUSE(n->scope, "damaged: expected a RESOURCE tensor as input 0");
    return v->variable;
}

static value *read_variable(net *n, site *op) {
    expect_outputs(n, op, 1);
    return nnport_variable_read(op->importer, n, variable_input(n, op), op->declared[0]);
}

static value *assign_variable(net *n, site *op) {
    nnport_variable_write(op->importer, n, variable_input(n, op), input(n, op, 1));
    return NULL;
}

const operator_row nnport_lower_control[] = {
    {TFL_CALL, call_inline, AS_STORED},
    {TFL_STABLEHLO_COMPOSITE, call_inline, AS_STORED},
    {TFL_IF, branch, AS_STORED},
    {TFL_WHILE, loop, AS_STORED},
    {TFL_CALL_ONCE, call_once, AS_STORED},
    {TFL_VAR_HANDLE, handle, AS_STORED},
    {TFL_READ_VARIABLE, read_variable, MOVES},
    {TFL_ASSIGN_VARIABLE, assign_variable, AS_STORED},
    {0},
};
