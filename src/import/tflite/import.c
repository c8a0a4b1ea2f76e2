#include "import/tflite/import.h"

enum { MAX_NESTING = 32 };

/* One pass through a subgraph. A loop makes many. */
typedef struct {
    importer *importer;
    net *net;
    subgraph subgraph;
    value **values, **constants; /* by tensor */
} frame;

static variable *variable_of(importer *im, flat_table tensor) {
    return flat_byte(tensor, TENSOR_IS_VARIABLE)
               ? nnport_variable(im, (variable){.table = tensor.at})
               : NULL;
}

static value *read_tensor(const frame *f, int32_t index, bool may_stay_packed) {
    const flat_table tensor = tensor_at(&f->subgraph, index);
    if (f->values[index]) return f->values[index];
    variable *state = variable_of(f->importer, tensor);
    if (state) {
        if (!state->entering)
            state->initial =
                nnport_tensor_constant(f->net, f->importer->file, &f->subgraph, tensor, false);
        return nnport_variable_read(f->importer, f->net, state, nnport_tensor_form(f->net, tensor));
    }
    value **constant = &f->constants[2 * (size_t)index + may_stay_packed];
    if (!*constant || ((*constant)->maker && (*constant)->maker != f->net))
        *constant = nnport_tensor_constant(f->net, f->importer->file, &f->subgraph, tensor,
                                           may_stay_packed);
    if (!*constant)
        REFUSE(
            f->net->scope,
            "damaged: tensor %d (\"%.80s\") has no data, and nothing writes it before it is read",
            index, nnport_flat_string(tensor, TENSOR_NAME));
    return *constant;
}

void nnport_update_input(net *n, const site *op, uint32_t index, value *content) {
    variable *state = variable_of(op->importer, input_tensor(op, index));
    if (!state) return;
    content = nnport_convert(n, nnport_reshape(n, content, nnport_shape_of(n, op->in[index])),
                             op->in[index]);
    value **given = &op->tensors[flat_int_at(flat_list(op->table, OPERATOR_INPUTS), index)];
    if (*given)
        *given = content; /* each pass sets it before it is read, so nothing need last */
    else
        nnport_variable_write(op->importer, n, state, content);
}

/* A variable tensor that was read before it is written carries its content to the next run. */
static void write_tensor(const frame *f, int32_t index, value *content) {
    variable *state = variable_of(f->importer, tensor_at(&f->subgraph, index));
    if (state && state->current)
        nnport_variable_write(f->importer, f->net, state, content);
    else
        f->values[index] = content;
}

/* Where a shape depends on data, the file may still say part of it. */
static void apply_signature(const frame *f, flat_table tensor, value *v) {
    if (v->type == HANDLE || shape_is_known(&v->shape)) return;
    const nnport_shape declared = nnport_tensor_signature(f->net->scope, tensor);
    if (!declared.rank && !flat_byte(tensor, TENSOR_HAS_RANK)) return;
    if (v->shape.rank == NNPORT_UNKNOWN) {
        v->shape.rank = declared.rank;
        for (uint32_t i = 0; i < declared.rank; i++) v->shape.dim[i] = NNPORT_UNKNOWN;
    }
    for (uint32_t i = 0;
         f->importer->sizes_hold && v->shape.rank == declared.rank && i < declared.rank; i++)
        if (v->shape.dim[i] == NNPORT_UNKNOWN && declared.dim[i]) v->shape.dim[i] = declared.dim[i];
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
    op->form = op->out_count && op->declared[0]->type != COMPLEX ? op->declared[0] : OF_TYPE(F32);
    op->native = is_native(op);
    if (!op->native) compute_in_float(op);
    value *first = op->row->lower(n, op);
    op->results[0] = first;
    for (uint32_t i = 0; i < op->out_count; i++)
        if (!op->results[i])
            REFUSE(n->scope, "damaged: expected %u outputs, found %u", i, op->out_count);
}

static void lower_each_part(net *n, site *op) {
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
    if (op->row->treatment != MOVES || result->type != declared->type)
        return nnport_convert(n, result, declared);
    return declared->file_scale != 0 ? nnport_cast(n, result, declared) : result;
}

static void import_operator(const frame *f, flat_table table, const operator_row *row) {
    net *n = f->net;
    const flat_vector inputs = flat_list(table, OPERATOR_INPUTS),
                      outputs = flat_list(table, OPERATOR_OUTPUTS);
    nnport_scope_spend(n->scope, inputs.count / 8);
    nnport_schema_check_operator(table, code_of(f->importer->file, table), row->builtin);
    site op = {
        .importer = f->importer,
        .row = row,
        .subgraph = &f->subgraph,
        .tensors = f->values,
        .table = table,
        .options = nnport_schema_options(table, row->builtin),
        .in_count = inputs.count,
        .out_count = outputs.count,
    };
    op.in = NEW(n->scope, value *, inputs.count);
    op.declared = NEW(n->scope, value *, outputs.count);
    const bool may_stay_packed = takes_packed(&op) && f->importer->file->source->keeps_narrow;
    for (uint32_t i = 0; i < inputs.count; i++)
        if (flat_int_at(inputs, i) != -1)
            op.in[i] = read_tensor(f, flat_int_at(inputs, i), may_stay_packed);
    for (uint32_t i = 0; i < outputs.count; i++)
        op.declared[i] = nnport_tensor_form(n, tensor_at(&f->subgraph, flat_int_at(outputs, i)));

    if (row->treatment == MOVES && op.out_count && op.declared[0]->type == COMPLEX)
        lower_each_part(n, &op);
    else
        lower(n, &op);

    for (uint32_t i = 0; i < outputs.count; i++) {
        const int32_t index = flat_int_at(outputs, i);
        value *v = as_declared(n, &op, op.results[i], op.declared[i]);
        apply_signature(f, tensor_at(&f->subgraph, index), v);
        if (v->type == COMPLEX) v->parts[0]->shape = v->parts[1]->shape = v->shape;
        write_tensor(f, index, v);
    }
}

value **nnport_import_subgraph(importer *im, net *n, int32_t index, value *const *inputs,
                               uint32_t input_count) {
    scope *s = n->scope;
    frame f = {im, n, subgraph_at(im->file, index)};
    const subgraph *g = &f.subgraph;
    if (++im->depth > MAX_NESTING)
        REFUSE(s, "its subgraphs call each other more than %d deep", MAX_NESTING);
    if (input_count != g->inputs.count)
        REFUSE(s, "damaged: subgraph %d takes %u inputs, but is given %u", index, g->inputs.count,
               input_count);
    if (!im->constants[index]) im->constants[index] = NEW(s, value *, 2 * (size_t)g->tensors.count);
    f.constants = im->constants[index];
    f.values = NEW(s, value *, g->tensors.count);
    nnport_scope_spend(s, 64 + ((uint64_t)input_count + g->outputs.count) / 8);
    for (uint32_t i = 0; i < input_count; i++) {
        tensor_at(g, flat_int_at(g->inputs, i));
        f.values[flat_int_at(g->inputs, i)] = inputs[i];
    }

    blame *at = nnport_scope_blame(s);
    const blame caller = *at;
    for (uint32_t i = 0; i < g->operators.count; i++) {
        const flat_table table = flat_table_at(g->operators, i, "operator");
        *at = (blame){NULL, (uint32_t)index, i};
        const operator_row *row = nnport_operator_row(code_of(im->file, table), &at->name);
        if (!row) REFUSE(s, "not supported");
        import_operator(&f, table, row);
    }
    *at = caller;

    value **outputs = NEW(s, value *, g->outputs.count);
    for (uint32_t i = 0; i < g->outputs.count; i++)
        outputs[i] = read_tensor(&f, flat_int_at(g->outputs, i), false);
    im->depth--;
    return outputs;
}
