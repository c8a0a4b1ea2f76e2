/* Calls, branches, loops and resource variables. */
#include "import/dtype.h"
#include "import/loop.h"
#include "import/tflite/lower/sequence.h"

uint32_t nnport_callee_count(const operator_row *row, flat_table options) {
    switch (row->builtin) {
    case TFL_CALL:
    case TFL_CALL_ONCE:
    case TFL_STABLEHLO_COMPOSITE: return 1;
    case TFL_IF:
    case TFL_WHILE: return 2;
    case TFL_STABLEHLO_CASE: return flat_list(options, 0).count;
    default: return 0;
    }
}

int32_t nnport_callee(const operator_row *row, flat_table options, uint32_t which) {
    if (row->builtin == TFL_STABLEHLO_CASE) return flat_int_at(flat_list(options, 0), which);
    return flat_int(options, which + (row->builtin == TFL_STABLEHLO_COMPOSITE));
}

static int32_t callee(const site *op, uint32_t which) {
    return nnport_callee(op->row, op->options, which);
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
    return nnport_walk_graph(op->importer->pass, n, (uint32_t)callee(op, which), a.values, a.count);
}

static value *yield(site *op, value *const *results) {
    for (uint32_t i = 0; i < op->out_count; i++) op->results[i] = results[i];
    return op->results[0];
}

static value *call_inline(net *n, site *op) {
    return yield(op, call(n, op, 0, arguments_of(n, op, 0), op->out_count));
}

static value *branch(net *n, site *op) {
    const bool truth = nnport_number_at(n, stored_input(n, op, 0), 0, "the condition") != 0;
    return yield(op, call(n, op, !truth, arguments_of(n, op, 1), op->out_count));
}

/* An index that is out of range takes the last branch. */
static value *choose_case(net *n, site *op) {
    const uint32_t count = nnport_callee_count(op->row, op->options);
    if (!count) REFUSE(n->scope, "damaged: it has no branches");
    const uint32_t index = (uint32_t)int_at(n, stored_input(n, op, 0), 0, "the index");
    return yield(op, call(n, op, MIN(index, count - 1), arguments_of(n, op, 1), op->out_count));
}

enum { CONDITION, BODY };

static value *take_turn(net *n, value **values, void *user) {
    const site *op = user;
    const arguments a = {values, op->in_count};
    memcpy(values, call(n, op, BODY, a, a.count), a.count * sizeof(value *));
    return call(n, op, CONDITION, a, 1)[0];
}

static value *repeat(net *n, site *op) {
    const arguments a = arguments_of(n, op, 0);
    expect_outputs(n, op, a.count);
    const subgraph body = subgraph_at(op->importer->file, callee(op, BODY));
    bool *changes = NEW(n->scope, bool, a.count);
    for (uint32_t i = 0; i < a.count; i++) {
        const bool passed_on = flat_int_at(body.inputs, i) == flat_int_at(body.outputs, i);
        changes[i] = a.values[i]->type != HANDLE && !passed_on;
        op->results[i] = a.values[i];
    }
    const loop l = {op->results, changes, a.count, take_turn, op};
    value *undecided = nnport_unroll(n, &l, call(n, op, CONDITION, a, 1)[0]);
    for (uint32_t i = 0; i < a.count; i++)
        if (l.values[i] != a.values[i]) l.values[i] = nnport_flatten_rows(n, l.values[i]);
    if (undecided) nnport_loop_at_run_time(op->walk, &l, undecided);
    return op->results[0];
}

/* ---- Resource variables. ---- */

static void call_in_first_run(net *n, const site *op, variable *called) {
    import_pass *pass = op->importer->pass;
    value *was_called = nnport_variable_read(pass, n, called, FLAG_FORM);
    if (nnport_number_at(n, was_called, 0, "whether it has run") != 0) return;
    call(n, op, 0, (arguments){0}, 0);
    nnport_variable_write(pass, n, called, filled(n, was_called, INTS(n, 1), true));
}

/* Before any variable is used it runs now, as all that it can compute is their first values. */
static value *call_once(net *n, site *op) {
    importer *im = op->importer;
    const flat_table target = flat_table_at(im->file->subgraphs, callee(op, 0), "subgraph");
    variable *called = nnport_variable_at(im, target);
    if (called->done) return NULL;
    for (const variable *v = im->pass->variables; v; v = v->next) {
        if (!v->current) continue;
        call_in_first_run(n, op, called);
        return NULL;
    }
    nnport_initialise_variables(im, callee(op, 0));
    return NULL;
}

static value *handle(net *n, site *op) {
    value *v = nnport_net_value(n, OF_TYPE(HANDLE));
    v->variable = nnport_resource(op->importer, op->options);
    return v;
}

static variable *variable_input(net *n, const site *op) {
    const value *v = stored_input(n, op, 0);
    if (v->type != HANDLE) REFUSE(n->scope, "damaged: expected a RESOURCE tensor as input 0");
    return v->variable;
}

static value *read_variable(net *n, site *op) {
    expect_outputs(n, op, 1);
    const value *form = op->declared[0];
    variable *v = variable_input(n, op);
    value *x = nnport_variable_read(op->importer->pass, n, v, nnport_held_form(n, form));
    return form->type == COMPLEX ? nnport_from_pairs(n, x) : x;
}

static value *assign_variable(net *n, site *op) {
    value *x = input(n, op, 1);
    if (x->type == COMPLEX) x = nnport_to_pairs(n, x);
    nnport_variable_write(op->importer->pass, n, variable_input(n, op), x);
    return NULL;
}

const operator_row nnport_lower_control[] = {
    {TFL_CALL, call_inline, AS_STORED},
    {TFL_STABLEHLO_COMPOSITE, call_inline, AS_STORED},
    {TFL_IF, branch, AS_STORED},
    {TFL_STABLEHLO_CASE, choose_case, AS_STORED},
    {TFL_WHILE, repeat, AS_STORED},
    {TFL_CALL_ONCE, call_once, AS_STORED},
    {TFL_VAR_HANDLE, handle, AS_STORED},
    {TFL_READ_VARIABLE, read_variable, MOVES},
    {TFL_ASSIGN_VARIABLE, assign_variable, AS_STORED},
    {0},
};
