/* From a file's nodes and names to numbered tensors and operators in running order. Every name is
 * declared first, as files are not all sorted. The operators are then those that the outputs need,
 * each placed just before the first that reads it. */
#include "import/onnx/operators.h"
#include "import/onnx/reader.h"

typedef struct {
    wire message;
    const context *where;
    enum { UNSEEN, ENTERED, PLACED } state;
    int32_t *inputs;     /* those of `made` */
    uint32_t next_input; /* to be placed */
    onnx_operator made;
} node;

typedef struct {
    onnx_tensor made;
    node *writer;
    int32_t same_as; /* another tensor, once an Identity is placed; else itself */
} drafted_tensor;

typedef struct {
    int32_t outside, inside;
} capture;

typedef LIST(int32_t) number_list;

typedef struct draft {
    struct draft *parent;
    uint32_t streams;
    LIST(drafted_tensor) tensors;
    number_list inputs;
    LIST(wire) end_names;
    LIST(capture) captures;
    LIST(node *) placed;
} draft;

/* A name is that of a tensor of its context's graph, or stands for another name. */
typedef struct {
    int32_t tensor;
    qualified_name other;
} meaning;

/* ---- Names. ---- */

static int32_t add_tensor(scope *s, draft *g, const onnx_constant *constant, node *writer) {
    const int32_t number = (int32_t)g->tensors.count;
    APPEND(s, g->tensors, (drafted_tensor){{constant}, writer, number});
    return number;
}

static void define(reader *r, const context *where, wire name, meaning m) {
    if (!name.length) return;
    meaning *kept = NEW(r->scope, meaning, 1);
    *kept = m;
    if (nnport_name_define(r->scope, &r->names, (qualified_name){where, name}, kept))
        REFUSE(r->scope, "damaged: \"%.*s\" is defined twice", WIRE_TEXT(name));
}

static int32_t define_tensor(reader *r, const context *where, wire name,
                             const onnx_constant *constant, node *writer) {
    const int32_t number = add_tensor(r->scope, where->graph, constant, writer);
    define(r, where, name, (meaning){number});
    return number;
}

/* The number in `g` of a tensor of `owner`, which is `g` or lies around it. */
static int32_t bring_in(scope *s, draft *g, const draft *owner, int32_t number) {
    if (g == owner) return number;
    const onnx_constant *constant = owner->tensors.items[number].made.constant;
    if (constant) return add_tensor(s, g, constant, NULL);
    const int32_t outside = bring_in(s, g->parent, owner, number);
    nnport_scope_spend(s, g->captures.count / 64);
    for (uint32_t i = 0; i < g->captures.count; i++)
        if (g->captures.items[i].outside == outside) return g->captures.items[i].inside;
    const int32_t inside = add_tensor(s, g, NULL, NULL);
    APPEND(s, g->captures, (capture){outside, inside});
    return inside;
}

static int32_t tensor_named(reader *r, const context *where, wire name) {
    draft *g = where->graph;
    while (name.length) {
        nnport_scope_spend(r->scope, 1);
        const meaning *m = nnport_name_find(r->scope, &r->names, (qualified_name){where, name});
        if (m && !m->other.owner) return bring_in(r->scope, g, where->graph, m->tensor);
        if (!m && !where->outer)
            REFUSE(r->scope, "damaged: nothing defines \"%.*s\"", WIRE_TEXT(name));
        where = m ? m->other.owner : where->outer;
        if (m) name = m->other.name;
    }
    return OMITTED;
}

/* ---- Declaring. ---- */

static void declare_node(reader *r, const context *where, wire message, uint32_t position);

static context *inner_context(scope *s, const context *around, context fields) {
    if (around->depth >= MOST_NESTING)
        REFUSE(s, "its graphs and functions nest more than %d deep", MOST_NESTING);
    context *c = NEW(s, context, 1);
    *c = fields;
    c->depth = around->depth + 1;
    return c;
}

/* They own the names of their operators. */
static const char standard_domain[] = "", microsoft_domain[] = "com.microsoft";

static void declare_operators(reader *r) {
    for (const operator_row *const *family = nnport_onnx_families; *family; family++)
        for (const operator_row *row = *family; row->name; row++) {
            const qualified_name name = {row->flags & MICROSOFT ? microsoft_domain
                                                                : standard_domain,
                                         {(const uint8_t *)row->name, strlen(row->name)}};
            nnport_name_define(r->scope, &r->names, name, (void *)row);
        }
}

static const operator_row *row_for(reader *r, wire domain, wire name) {
    const char *owner = is_standard_domain(domain) ? standard_domain : microsoft_domain;
    if (owner == microsoft_domain && !wire_is(domain, owner)) return NULL;
    return nnport_name_find(r->scope, &r->names, (qualified_name){owner, name});
}

/* The file's functions that have one name. */
typedef struct overload {
    wire function;
    const struct overload *next;
} overload;

static void declare_functions(reader *r) {
    EACH_FIELD (r->scope, field, r->model) {
        if (field.number != MODEL_FUNCTION) continue;
        overload *o = NEW(r->scope, overload, 1);
        const qualified_name name = {&r->model, wire_bytes(r->scope, field.bytes, FUNCTION_NAME)};
        *o = (overload){field.bytes, nnport_name_define(r->scope, &r->names, name, o)};
    }
}

static wire function_for(reader *r, wire node_message, wire name, wire domain) {
    scope *s = r->scope;
    const overload *o = nnport_name_find(s, &r->names, (qualified_name){&r->model, name});
    for (; o; o = o->next)
        if (wire_equal(wire_bytes(s, o->function, FUNCTION_DOMAIN), domain) &&
            wire_equal(wire_bytes(s, o->function, FUNCTION_OVERLOAD),
                       wire_bytes(s, node_message, NODE_OVERLOAD)))
            return o->function;
    return (wire){0};
}

/* Makes each name of one list stand for the name at its place in another, or else for none. */
static void pair_names(reader *r, const context *from, wire names, uint32_t field,
                       const context *to, wire others, uint32_t other_field) {
    wire_field other = {others};
    EACH_FIELD (r->scope, name, names) {
        if (name.number != field) continue;
        bool found = false;
        while (!found && nnport_wire_next(r->scope, &other)) found = other.number == other_field;
        define(r, from, name.bytes, (meaning){.other = {to, found ? other.bytes : (wire){0}}});
    }
}

static void declare_call(reader *r, function_call call, uint32_t position) {
    scope *s = r->scope;
    const context *caller = call.caller;
    function_call *kept = NEW(s, function_call, 1);
    *kept = call;
    const uint32_t opset = nnport_onnx_opset(s, call.function, FUNCTION_OPSET, caller->opset);
    const context *body = inner_context(s, caller, (context){caller->graph, NULL, kept, opset});
    pair_names(r, body, call.function, FUNCTION_INPUT, caller, call.node, NODE_INPUT);
    pair_names(r, caller, call.node, NODE_OUTPUT, body, call.function, FUNCTION_OUTPUT);
    EACH_FIELD (s, field, call.function)
        if (field.number == FUNCTION_NODE) declare_node(r, body, field.bytes, position);
}

static void declare_constant(reader *r, const context *where, wire message) {
    found_attribute found = {0};
    EACH_FIELD (r->scope, field, message)
        if (field.number == NODE_ATTRIBUTE && !found.message.at)
            found = nnport_onnx_find_attribute(r, where, field.bytes);
    const attribute content = nnport_onnx_read_attribute(r, &found);
    define_tensor(r, where, wire_bytes(r->scope, message, NODE_OUTPUT),
                  nnport_onnx_constant_of(r, &content), NULL);
}

static void declare_node(reader *r, const context *where, wire message, uint32_t position) {
    scope *s = r->scope;
    wire name = {0}, domain = {0};
    uint32_t output_count = 0;
    EACH_FIELD (s, field, message) {
        if (field.number == NODE_OPERATOR) name = field.bytes;
        if (field.number == NODE_DOMAIN) domain = field.bytes;
        output_count += field.number == NODE_OUTPUT;
    }
    if (is_standard_domain(domain) && wire_is(name, "Constant")) {
        declare_constant(r, where, message);
        return;
    }
    const operator_row *row = row_for(r, domain, name);
    const wire function = row ? (wire){0} : function_for(r, message, name, domain);
    if (function.at) {
        declare_call(r, (function_call){function, message, where}, position);
        return;
    }
    node *n = NEW(s, node, 1);
    *n = (node){message, where, .made = {row, position, where->opset}};
    int32_t *next = KEEP(r, int32_t, output_count);
    n->made.outputs = (tensor_list){next, output_count};
    EACH_FIELD (s, field, message)
        if (field.number == NODE_OUTPUT)
            *next++ = field.bytes.length ? define_tensor(r, where, field.bytes, NULL, n) : OMITTED;
}

static void declare_all(reader *r, const context *where, wire message) {
    scope *s = r->scope;
    draft *g = where->graph;
    EACH_FIELD (s, field, message) {
        if (field.number == GRAPH_SPARSE_INITIALISER) REFUSE(s, "not supported: sparse tensors");
        if (field.number != GRAPH_INITIALISER) continue;
        /* Of two with one name, the later counts. */
        meaning *m = NEW(s, meaning, 1);
        m->tensor = add_tensor(s, g, nnport_onnx_read_constant(r, field.bytes), NULL);
        nnport_name_define(s, &r->names,
                           (qualified_name){where, wire_bytes(s, field.bytes, TENSOR_NAME)}, m);
    }
    EACH_FIELD (s, field, message) {
        if (field.number != GRAPH_INPUT) continue;
        const wire name = wire_bytes(s, field.bytes, VALUE_NAME);
        const meaning *m = nnport_name_find(s, &r->names, (qualified_name){where, name});
        if (m && g->tensors.items[m->tensor].made.constant) continue;
        const int32_t input = define_tensor(r, where, name, NULL, NULL);
        g->tensors.items[input].made.declared = nnport_onnx_read_declaration(r, field.bytes);
        APPEND(s, g->inputs, input);
        APPEND(s, g->end_names, name);
    }
    uint32_t position = 0;
    EACH_FIELD (s, field, message)
        if (field.number == GRAPH_NODE) declare_node(r, where, field.bytes, position++);
}

/* ---- Operators. ---- */

static onnx_graph *read_graph(reader *r, const context *where, wire message);

static const onnx_graph *read_nested_graph(reader *r, node *n, const found_attribute *found,
                                           wire message, number_list *inputs) {
    scope *s = r->scope;
    draft *g = NEW(s, draft, 1);
    g->parent = n->where->graph;
    const context *outer = found->where;
    const context *inside =
        inner_context(s, n->where, (context){g, outer, outer->call, outer->opset});
    onnx_graph *graph = read_graph(r, inside, message);
    n->made.streams |= g->streams;
    graph->first_captured = inputs->count;
    for (uint32_t i = 0; i < g->captures.count; i++)
        APPEND(s, *inputs, g->captures.items[i].outside);
    return graph;
}

static void read_attributes(reader *r, node *n, number_list *inputs) {
    scope *s = r->scope;
    const operator_row *row = n->made.row;
    attribute *all = KEEP(r, attribute, nnport_wire_count(s, n->message, NODE_ATTRIBUTE));
    n->made.attributes = all;
    EACH_FIELD (s, field, n->message) {
        if (field.number != NODE_ATTRIBUTE) continue;
        const found_attribute found = nnport_onnx_find_attribute(r, n->where, field.bytes);
        if (!found.message.at) continue;
        attribute *a = &all[n->made.attribute_count++];
        *a = nnport_onnx_read_attribute(r, &found);
        const wire graph = wire_bytes(s, found.message, ATTRIBUTE_GRAPH);
        if (graph.at) a->graph = read_nested_graph(r, n, &found, graph, inputs);
        if (row && !has_word(row->attributes, a->name))
            nnport_onnx_lack(r, "%s with \"%.40s\"", row->name, a->name);
    }
}

static void lack_operator(reader *r, const node *n) {
    const wire domain = wire_bytes(r->scope, n->message, NODE_DOMAIN);
    const wire name = wire_bytes(r->scope, n->message, NODE_OPERATOR);
    if (!name.length || !*name.at) REFUSE(r->scope, "damaged: a node names no operator");
    nnport_onnx_lack(r, "%.*s%s%.*s", WIRE_TEXT(domain), domain.length ? "." : "", WIRE_TEXT(name));
}

static int32_t *kept_numbers(reader *r, number_list list) {
    int32_t *numbers = KEEP(r, int32_t, list.count);
    for (uint32_t i = 0; i < list.count; i++) numbers[i] = list.items[i];
    return numbers;
}

static void enter(reader *r, node *n) {
    scope *s = r->scope;
    const operator_row *row = n->made.row;
    n->state = ENTERED;
    number_list inputs = {0};
    EACH_FIELD (s, field, n->message) {
        if (field.number != NODE_INPUT) continue;
        const int32_t input = tensor_named(r, n->where, field.bytes);
        if (row && input != OMITTED && inputs.count >= row->most_inputs)
            nnport_onnx_lack(r, "%s with more than %u inputs", row->name, row->most_inputs);
        APPEND(s, inputs, input);
    }
    n->made.own_input_count = inputs.count;
    read_attributes(r, n, &inputs);
    if (!row) lack_operator(r, n);
    if (row && !n->where->opset && !(row->flags & MICROSOFT))
        REFUSE(s, "damaged: it names no opset");
    if (row && row->flags & DRAWS)
        n->made.streams = 1 << (attribute_of(&n->made, "seed") ? SEEDED_STREAM : UNSEEDED_STREAM);
    n->where->graph->streams |= n->made.streams;
    n->inputs = kept_numbers(r, inputs);
    n->made.inputs = (tensor_list){n->inputs, inputs.count};
}

static void place(reader *r, draft *g, node *n) {
    const operator_row *row = n->made.row;
    const tensor_list outputs = n->made.outputs;
    n->state = PLACED;
    for (uint32_t i = 0; row && i < n->made.inputs.count; i++) {
        if (n->inputs[i] == OMITTED) continue;
        n->inputs[i] = g->tensors.items[n->inputs[i]].same_as;
        const onnx_constant *c = g->tensors.items[n->inputs[i]].made.constant;
        if (c && c->type->bits % 8 && row->lower && !(row->flags & UNPACKS))
            nnport_onnx_lack(r, "%s of %s", row->name, c->type->name);
    }
    if (!row || row->lower) {
        APPEND(r->scope, g->placed, n);
        return;
    }
    if (!n->made.inputs.count || n->inputs[0] == OMITTED || outputs.count != 1)
        REFUSE(r->scope, "damaged: expected one input and one output of an Identity");
    g->tensors.items[outputs.numbers[0]].same_as = n->inputs[0];
}

/* Places what a tensor needs. A graph may be far deeper than the stack, so this has its own. */
static void place_writers(reader *r, draft *g, int32_t number) {
    LIST(node *) path = {0};
    for (;;) {
        node *writer = number == OMITTED ? NULL : g->tensors.items[number].writer;
        if (writer && writer->state == ENTERED)
            REFUSE(r->scope, "damaged: node %u needs its own result", writer->made.position);
        if (writer && writer->state == UNSEEN) {
            enter(r, writer);
            APPEND(r->scope, path, writer);
        }
        if (!path.count) return;
        node *last = path.items[path.count - 1];
        const bool has_more = last->next_input < last->made.inputs.count;
        number = has_more ? last->inputs[last->next_input++] : OMITTED;
        if (has_more) continue;
        place(r, g, last);
        path.count--;
    }
}

/* ---- Graphs. ---- */

static tensor_list read_outputs(reader *r, const context *where, wire message) {
    scope *s = r->scope;
    draft *g = where->graph;
    number_list outputs = {0};
    EACH_FIELD (s, field, message) {
        if (field.number != GRAPH_OUTPUT) continue;
        const wire name = wire_bytes(s, field.bytes, VALUE_NAME);
        int32_t number = tensor_named(r, where, name);
        if (number == OMITTED) REFUSE(s, "damaged: nothing defines output %u", outputs.count);
        place_writers(r, g, number);
        number = g->tensors.items[number].same_as;
        onnx_tensor *t = &g->tensors.items[number].made;
        if (!t->declared) t->declared = nnport_onnx_read_declaration(r, field.bytes);
        APPEND(s, outputs, number);
        APPEND(s, g->end_names, name);
    }
    return (tensor_list){kept_numbers(r, outputs), outputs.count};
}

/* Also drops the operators whose results nothing needs any more. */
static void count_readers(onnx_graph *graph) {
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        graph->tensors[graph->outputs.numbers[i]].needed = true;
        graph->tensors[graph->outputs.numbers[i]].readers++;
    }
    onnx_operator *const end = graph->operators + graph->operator_count, *first = end;
    for (const onnx_operator *op = end; op != graph->operators;) {
        op--;
        bool is_needed = false;
        for (uint32_t i = 0; i < op->outputs.count; i++)
            is_needed |=
                op->outputs.numbers[i] != OMITTED && graph->tensors[op->outputs.numbers[i]].needed;
        if (!is_needed) continue;
        *--first = *op;
        for (uint32_t i = 0; i < first->inputs.count; i++) {
            const int32_t number = first->inputs.numbers[i];
            if (number == OMITTED) continue;
            onnx_tensor *t = &graph->tensors[number];
            t->needed = true;
            if (!(first->row->flags & READS_NO_ELEMENTS) && !t->readers++) t->reader = first;
        }
    }
    graph->operators = first;
    graph->operator_count = (uint32_t)(end - first);
}

static onnx_graph *read_graph(reader *r, const context *where, wire message) {
    scope *s = r->scope;
    draft *g = where->graph;
    onnx_graph *graph = KEEP(r, onnx_graph, 1);
    graph->number = r->graphs.count;
    APPEND(s, r->graphs, graph);
    declare_all(r, where, message);
    graph->outputs = read_outputs(r, where, message);

    graph->captured_count = g->captures.count;
    for (uint32_t i = 0; i < g->captures.count; i++)
        APPEND(s, g->inputs, g->captures.items[i].inside);
    graph->inputs = (tensor_list){kept_numbers(r, g->inputs), g->inputs.count};
    graph->tensor_count = g->tensors.count;
    graph->tensors = KEEP(r, onnx_tensor, graph->tensor_count);
    for (uint32_t i = 0; i < graph->tensor_count; i++) graph->tensors[i] = g->tensors.items[i].made;
    graph->operator_count = g->placed.count;
    graph->operators = KEEP(r, onnx_operator, graph->operator_count);
    for (uint32_t i = 0; i < graph->operator_count; i++)
        graph->operators[i] = g->placed.items[i]->made;
    if (*r->lacking) return graph;
    nnport_onnx_join_dynamic_products(r, graph);
    count_readers(graph);
    return graph;
}

void nnport_onnx_read_graphs(reader *r, wire main_graph, uint32_t opset) {
    onnx_file *file = r->file;
    draft g = {0};
    declare_operators(r);
    declare_functions(r);
    read_graph(r, &(context){.graph = &g, .opset = opset}, main_graph);
    file->graph_count = r->graphs.count;
    file->graphs = KEEP(r, const onnx_graph *, file->graph_count);
    for (uint32_t i = 0; i < file->graph_count; i++) file->graphs[i] = r->graphs.items[i];
    file->end_names = KEEP(r, const char *, g.end_names.count);
    for (uint32_t i = 0; i < g.end_names.count; i++)
        file->end_names[i] = nnport_onnx_keep_text(r, g.end_names.items[i]);
}
