/* What the walk needs of an ONNX file: its graphs, and the lowering of one operator. */
#include "import/onnx/lower/quantisation.h"
#include "import/variable.h"

static const onnx_operator *operator_of(const walk *w) {
    return &graph_of(w)->operators[w->position];
}

static void begin(import_pass *pass) { pass->file = pass->source->index; }

static void open_graph(walk *w) {
    const onnx_graph *g = ((const onnx_file *)w->pass->file)->graphs[w->graph];
    w->own = (void *)g;
    w->tensor_count = g->tensor_count;
    w->operator_count = g->operator_count;
    w->inputs = g->inputs;
    w->outputs = g->outputs;
}

static tensor_list inputs_of(walk *w) { return operator_of(w)->inputs; }
static tensor_list outputs_of(walk *w) { return operator_of(w)->outputs; }

static value *form_of(walk *w, int32_t number) {
    const declaration *d = graph_of(w)->tensors[number].declared;
    if (!d || !d->type)
        REFUSE(w->net->scope,
               "subgraph %u must declare the types of its outputs, as they depend on data",
               w->graph);
    return nnport_net_value(w->net, PLAIN(d->type->operand));
}

static value *stored_bytes(net *n, const void *data, nnport_shape shape) {
    value *v = nnport_net_value(n, PLAIN(U8));
    v->shape = shape;
    v->data = data;
    return v;
}

value *nnport_onnx_constant_value(net *n, const onnx_constant *c) {
    const value *form = PLAIN(c->type->operand);
    const uint32_t bits = c->type->bits, size = bits / 8;
    const uint64_t count = shape_count(&c->shape);
    if (count && bits < 8) {
        value *packed = stored_bytes(n, c->data, SHAPE((uint32_t)div_up(count * bits, 8)));
        return EMIT_AS(n, form, NNPORT_OP_UNPACK, packed, sizes_of(n, &c->shape),
                       int_scalar(n, bits));
    }
    /* A driver aligns these as it packs them, so that no copy has to be kept. */
    if (count && (uintptr_t)c->data % size) {
        nnport_shape shape = c->shape.rank < NNPORT_MAX_RANK ? c->shape : SHAPE((uint32_t)count);
        shape.dim[shape.rank++] = size;
        value *bytes = stored_bytes(n, c->data, shape);
        return nnport_reshaped(n, EMIT_AS(n, form, NNPORT_OP_BITCAST, bytes), c->shape);
    }
    value *v = nnport_net_value(n, form);
    v->shape = c->shape;
    v->data = c->data;
    return v;
}

static value *read_tensor(walk *w, int32_t number) {
    if (w->tensors[number]) return w->tensors[number];
    const onnx_constant *c = graph_of(w)->tensors[number].constant;
    if (!c) REFUSE(w->net->scope, "an input is an optional output that is not supported");
    return nnport_onnx_constant_value(w->net, c);
}

variable *nnport_onnx_stream(import_pass *pass, uint32_t stream) {
    variable *v = nnport_variable(pass, stream == SEEDED_STREAM ? "seeded" : "unseeded");
    if (stream == UNSEEDED_STREAM && !v->shared->follows_seed) v->shared->follows_seed = true;
    return v;
}

static void touch_streams(walk *w) {
    for (uint32_t stream = 0; stream < STREAM_COUNT; stream++)
        if (operator_of(w)->streams >> stream & 1)
            nnport_touch_variable(w, nnport_onnx_stream(w->pass, stream), STREAM_FORM, true);
}

/* ---- One operator. ---- */

static void lower_as_given(net *n, site *op) {
    value *first = op->source->row->lower(n, op);
    set_result(op, 0, first);
}

static void lower_widened(net *n, site *op) {
    const value *given = input(n, op, 0);
    for (uint32_t i = 0; i < op->in_count; i++)
        if (op->in[i]) op->in[i] = nnport_widened(n, op->in[i]);
    const int32_t wide = op->in[0]->type;
    lower_as_given(n, op);
    for (uint32_t i = 0; i < op->out_count && wide != given->type; i++)
        if (op->results[i] && op->results[i]->type == wide)
            op->results[i] = nnport_narrowed(n, op->results[i], given->type);
}

static void lower_before_dequantising(net *n, site *op, value *stored) {
    op->in[0] = stored;
    lower_as_given(n, op);
    for (uint32_t i = 0; i < op->out_count; i++)
        if (op->results[i] && op->results[i]->type == stored->type)
            op->results[i] = nnport_dequantised(n, op->results[i]);
}

static void write_results(walk *w, const site *op) {
    for (uint32_t i = 0; i < op->out_count; i++) {
        const int32_t number = op->source->outputs.numbers[i];
        if (number == OMITTED) continue;
        const onnx_tensor *t = &graph_of(w)->tensors[number];
        value *result = op->results[i];
        if (!result && t->readers) REFUSE(w->net->scope, "its output %u is not supported", i);
        if (!result) continue;
        if (t->declared && t->declared->type && t->declared->type->operand != result->type)
            REFUSE(w->net->scope,
                   t->declared->is_guess ? "output %u must have its type declared, as it is not %s"
                                         : "output %u is declared as %s, but is not",
                   i, t->declared->type->name);
        result->shared |= t->readers > 1;
        w->tensors[number] = result;
    }
}

static void lower(walk *w) {
    net *n = w->net;
    const onnx_operator *source = operator_of(w);
    const operator_row *row = source->row;
    const tensor_list inputs = source->inputs;
    *nnport_scope_blame(n->scope) = (blame){row->name, w->graph, source->position};
    nnport_scope_spend(n->scope, (inputs.count + source->outputs.count) / 8);
    site op = {w, source, row->code, source->own_input_count, source->outputs.count};
    op.in = NEW(n->scope, value *, (size_t)inputs.count + op.out_count);
    op.results = op.in + inputs.count;
    for (uint32_t i = 0; i < inputs.count; i++)
        if (inputs.numbers[i] != OMITTED) op.in[i] = read_tensor(w, inputs.numbers[i]);

    if (row->flags & HAS_8_BIT_FORM) op.quantised_as = nnport_coming_quantisation(n, &op);
    value *stored = row->flags & PICKS ? stored_bytes_of(input(n, &op, 0)) : NULL;
    if (stored)
        lower_before_dequantising(n, &op, stored);
    else if (row->flags & WIDENS)
        lower_widened(n, &op);
    else
        lower_as_given(n, &op);
    write_results(w, &op);
}

int nnport_onnx_import(model_source *source, const import_request *request, imported *result) {
    static const graph_reader onnx_reader = {
        .begin = begin,
        .open = open_graph,
        .form = form_of,
        .read = read_tensor,
        .inputs = inputs_of,
        .outputs = outputs_of,
        .lower = lower,
        .touch = touch_streams,
    };
    return nnport_import_signature(&onnx_reader, source, request, result);
}
