/* A subgraph, as the walk reads it. */
#include "import/tflite/import.h"

#include "import/dtype.h"

typedef struct {
    subgraph subgraph;
    value **constants;  /* by tensor */
    variable **handles; /* likewise; NULL until an operator is asked what it touches */
} frame;

static const subgraph *subgraph_of(const walk *w) { return &((const frame *)w->own)->subgraph; }

static flat_table operator_of(const walk *w) {
    return flat_table_at(subgraph_of(w)->operators, w->position, "operator");
}

static value *read_tensor(walk *w, int32_t index, bool may_stay_packed) {
    importer *im = w->pass->file;
    net *n = w->net;
    const frame *f = w->own;
    const flat_table tensor = tensor_at(&f->subgraph, index);
    if (w->tensors[index]) return w->tensors[index];
    variable *v = nnport_tensor_variable(im, n, &f->subgraph, tensor);
    if (v) return nnport_variable_read(w->pass, n, v, nnport_tensor_form(n, tensor));
    value **constant = &f->constants[2 * (size_t)index + may_stay_packed];
    if (!*constant || ((*constant)->maker && (*constant)->maker != n))
        *constant = nnport_tensor_constant(n, im->file, &f->subgraph, tensor, may_stay_packed);
    if (*constant) return *constant;
    REFUSE(n->scope,
           "damaged: tensor %d (\"%.80s\") has no data, and nothing writes it before it is read",
           index, nnport_flat_string(tensor, TENSOR_NAME));
}

/* A variable tensor that was read before it is written carries its content to the next run. */
static void write_tensor(walk *w, int32_t index, value *content) {
    const flat_table tensor = tensor_at(subgraph_of(w), index);
    variable *v = nnport_tensor_variable(w->pass->file, w->net, subgraph_of(w), tensor);
    if (v && v->current)
        nnport_variable_write(w->pass, w->net, v, content);
    else
        w->tensors[index] = content;
}

static bool has_one_8_bit_type(const site *op) {
    int32_t type = 0;
    for (uint32_t i = 0; i < op->in_count + op->out_count; i++) {
        const value *v = i < op->in_count ? op->in[i] : op->declared[i - op->in_count];
        if (!v || is_integer(v) || v->type == B8 || (v->type == PC8 && i)) continue;
        if (!type_is_q8(v->type) || (type && v->type != type)) return false;
        type = v->type;
    }
    return type && has_input(op, 0) && op->out_count;
}

static bool is_native(const site *op) {
    const treatment how = op->row->treatment;
    if (how == MOVES || how == AS_STORED) return true;
    if (how == REAL || !has_one_8_bit_type(op)) return false;
    const value *y = op->declared[0];
    const int32_t above_lowest = y->zero_point + (y->type == S8 ? 128 : 0);
    switch (how) {
    case SAME_SCALE: return same_form(op->in[0], y);
    case UNIT: return y->scale == 0x1p-8f && above_lowest == 0;
    case SIGNED_UNIT: return y->scale == 0x1p-7f && above_lowest == 128;
    default: return true;
    }
}

static void lower(net *n, site *op) {
    op->results = NEW(n->scope, value *, MAX(op->out_count, 1));
    op->form = op->out_count ? op->declared[0] : OF_TYPE(F32);
    if (op->form->type == COMPLEX) op->form = nnport_net_value(n, OF_TYPE(op->form->part_type));
    op->native = is_native(op);
    if (!op->native) compute_in_float(op);
    value *first = op->row->lower(n, op);
    op->results[0] = first;
    for (uint32_t i = 0; i < op->out_count; i++)
        if (!op->results[i])
            REFUSE(n->scope, "damaged: expected %u outputs, found %u", i, op->out_count);
}

static void lower_each_part(net *n, site *op) {
    bool has_parts = false;
    for (uint32_t i = 0; i < op->in_count; i++)
        has_parts |= op->in[i] && (op->in[i]->type == COMPLEX || op->in[i]->type == HANDLE);
    if (!has_parts) REFUSE(n->scope, "damaged: it has a complex output, but no complex input");
    site parts[2] = {*op, *op};
    for (int part = 0; part < 2; part++) {
        value **in = parts[part].in = NEW(n->scope, value *, op->in_count);
        for (uint32_t i = 0; i < op->in_count; i++)
            in[i] = op->in[i] && op->in[i]->type == COMPLEX ? op->in[i]->parts[part] : op->in[i];
        lower(n, &parts[part]);
    }
    op->results = parts[0].results;
    for (uint32_t i = 0; i < op->out_count; i++)
        op->results[i] = complex_of(n, parts[0].results[i], parts[1].results[i]);
}

static value *as_declared(net *n, const site *op, value *result, const value *declared) {
    if (op->row->treatment != MOVES || result->type != declared->type || result->type == COMPLEX)
        return nnport_convert(n, result, declared);
    return declared->file_scale != 0 ? nnport_cast(n, result, declared) : result;
}

/* A graph holds some types in wider ones. */
static value *as_stored(net *n, const site *op, value *result, flat_table tensor) {
    if (op->row->treatment == MOVES) return result;
    return nnport_round_to(n, result, nnport_tensor_dtype(tensor));
}

static void lower_operator(walk *w) {
    importer *im = w->pass->file;
    net *n = w->net;
    const subgraph *g = subgraph_of(w);
    const flat_table table = operator_of(w), code = code_of(im->file, table);
    const operator_row *row = nnport_operator_row(code, &nnport_scope_blame(n->scope)->name);
    if (!row) REFUSE(n->scope, "not supported");
    const flat_vector inputs = flat_list(table, OPERATOR_INPUTS);
    const flat_vector outputs = flat_list(table, OPERATOR_OUTPUTS);
    nnport_schema_check_operator(table, code, row->builtin);
    site op = {
        .importer = im,
        .row = row,
        .subgraph = g,
        .walk = w,
        .table = table,
        .options = nnport_schema_options(table, row->builtin),
        .in_count = inputs.count,
        .out_count = outputs.count,
    };
    op.in = NEW(n->scope, value *, inputs.count);
    op.declared = NEW(n->scope, value *, outputs.count);
    const bool may_stay_packed = takes_packed(&op) && im->file->source->keeps_narrow;
    for (uint32_t i = 0; i < inputs.count; i++)
        if (flat_int_at(inputs, i) != -1)
            op.in[i] = read_tensor(w, flat_int_at(inputs, i), may_stay_packed);
    for (uint32_t i = 0; i < outputs.count; i++)
        op.declared[i] = nnport_tensor_form(n, tensor_at(g, flat_int_at(outputs, i)));

    const bool moves_inputs = row->treatment == MOVES && row->builtin != TFL_READ_VARIABLE;
    if (moves_inputs && op.out_count && op.declared[0]->type == COMPLEX)
        lower_each_part(n, &op);
    else
        lower(n, &op);

    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t index = flat_int_at(outputs, i);
        value *result = as_declared(n, &op, op.results[i], op.declared[i]);
        write_tensor(w, index, as_stored(n, &op, result, tensor_at(g, index)));
    }
}

/* ---- The reader. ---- */

static int32_t *numbers_of(scope *s, flat_vector list, uint32_t more) {
    nnport_scope_spend(s, list.count / 8);
    int32_t *numbers = NEW(s, int32_t, (size_t)list.count + more);
    for (uint32_t i = 0; i < list.count; i++) numbers[i] = flat_int_at(list, i);
    return numbers;
}

static tensor_list list_of(const walk *w, flat_vector list) {
    return (tensor_list){numbers_of(w->net->scope, list, 0), list.count};
}

static tensor_list inputs_of(walk *w) {
    return list_of(w, flat_list(operator_of(w), OPERATOR_INPUTS));
}

/* A recurrent layer also writes the inputs that hold its state. */
static tensor_list outputs_of(walk *w) {
    const flat_vector inputs = flat_list(operator_of(w), OPERATOR_INPUTS);
    const flat_vector outputs = flat_list(operator_of(w), OPERATOR_OUTPUTS);
    int32_t *numbers = numbers_of(w->net->scope, outputs, inputs.count);
    uint32_t count = outputs.count;
    for (uint32_t i = 0; i < inputs.count; i++) {
        const int32_t index = flat_int_at(inputs, i);
        if (index < 0 || !flat_byte(tensor_at(subgraph_of(w), index), TENSOR_IS_VARIABLE)) continue;
        if (w->tensors[index]) numbers[count++] = index;
    }
    return (tensor_list){numbers, count};
}

static void touch_variables(walk *w) {
    frame *f = w->own;
    if (!f->handles) f->handles = NEW(w->net->scope, variable *, w->tensor_count);
    nnport_touch_operator(w, &f->subgraph, f->handles);
}

static value *form_of(walk *w, int32_t index) {
    return nnport_tensor_form(w->net, tensor_at(subgraph_of(w), index));
}

static value *read_output(walk *w, int32_t index) { return read_tensor(w, index, false); }

static value *dequantise_input(walk *w, int32_t index, value *stored) {
    return nnport_tensor_dequantise(w->net, tensor_at(subgraph_of(w), index), stored);
}

static value *quantise_output(walk *w, int32_t index, value *real) {
    return nnport_tensor_quantise(w->net, tensor_at(subgraph_of(w), index), real);
}

static void open_subgraph(walk *w) {
    importer *im = w->pass->file;
    scope *s = w->net->scope;
    const subgraph g = subgraph_at(im->file, w->graph);
    value ***constants = &im->constants[w->graph];
    if (!*constants) *constants = NEW(s, value *, 2 * (size_t)g.tensors.count);
    frame *f = NEW(s, frame, 1);
    *f = (frame){g, *constants};
    w->own = f;
    w->tensor_count = g.tensors.count;
    w->operator_count = g.operators.count;
    w->inputs = list_of(w, g.inputs);
    w->outputs = list_of(w, g.outputs);
}

static void begin(import_pass *pass) {
    scope *s = pass->main->scope;
    const model_file *file = nnport_file_read(s, pass->source);
    importer *im = NEW(s, importer, 1);
    *im = (importer){pass, file, NEW(s, value **, file->subgraphs.count)};
    pass->file = im;
    if (pass->request) nnport_borrow_initial_values(im);
}

static const graph_reader reader = {
    .begin = begin,
    .open = open_subgraph,
    .form = form_of,
    .read = read_output,
    .inputs = inputs_of,
    .outputs = outputs_of,
    .lower = lower_operator,
    .touch = touch_variables,
    .dequantise = dequantise_input,
    .quantise = quantise_output,
};

int nnport_tflite_import(model_source *source, const import_request *request, imported *result) {
    return nnport_import_signature(&reader, source, request, result);
}
