/* nnport inspect: what a model holds, and which device takes each operation. */
#include "files.h"
#include "model.h"

enum { ALL = 'a', DOT = 0x200 };

typedef struct {
    const char *operation, *device, *why;
} placement;

typedef struct {
    model model;
    bool all;
    const char *dot_path;
    listing list;
    placement *placements; /* one per operation */
} inspection;

static const struct argp_option options[] = {
    {"all", ALL, NULL, 0, "List every operation, not a count of each kind"},
    {"dot", DOT, "FILE", 0, "Write the graph for Graphviz"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    inspection *in = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &in->model; return 0;
    case ALL: in->all = true; return 0;
    case DOT: in->dot_path = path_option(state, "--dot", argument); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static bool find_placements(inspection *in) {
    const model *m = &in->model;
    if (m->shape_count && !model_check(m, nnport_runner_run(m->runner))) return false;
    if (!model_list(m, &in->list)) return false;
    in->placements = zeroed(in->list.graph->operation_count, sizeof *in->placements);
    for (uint32_t i = 0; i < in->list.graph->operation_count; i++) {
        placement *p = &in->placements[i];
        p->operation = nnport_operation_name(in->list.operations[i].code);
        if (!model_check(m, nnport_compilation_get_placement(nnport_runner_compilation(m->runner),
                                                             i, &p->device, &p->why)))
            return false;
    }
    return true;
}

static const nnport_shape *result_shape(const inspection *in, uint32_t operation) {
    const nnport_graph *graph = in->list.graph;
    return &graph->operands[nnport_outputs_of(graph, &in->list.operations[operation])[0]].shape;
}

/* ---- Graphviz. ---- */

static void write_node(FILE *file, const char *kind, uint32_t index, const char *title,
                       const char *detail) {
    const char *lines[] = {title, detail};
    fprintf(file, "  %s%u [%slabel=\"", kind, index, strcmp(kind, "op") ? "shape=ellipse, " : "");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        json_auto_t *valid = json_text(lines[i]);
        for (const char *c = json_string_value(valid); *c; c++) {
            bool markup = strchr("\"&", *c), control = (unsigned char)*c < ' ' || *c == 0x7f;
            if (markup) fprintf(file, "&#%d;", *c);
            if (control) fprintf(file, "\\\\x%02x", *c);
            if (*c == '\\') fputc('\\', file);
            if (!markup && !control) fputc(*c, file);
        }
        fputs(i ? "\"];\n" : "\\n", file);
    }
}

typedef struct {
    const char *kind; /* NULL for a constant */
    uint32_t index;
} node;

static void write_edge(FILE *file, const nnport_graph *graph, const node *writers, uint32_t operand,
                       node to) {
    if (writers[operand].kind)
        fprintf(file, "  %s%u -> %s%u [label=\"%s\"];\n", writers[operand].kind,
                writers[operand].index, to.kind, to.index,
                shape_phrase(&graph->operands[operand].shape, 0).text);
}

/* The graph's inputs and outputs past the runner's carry state between runs. */
static void write_end(FILE *file, node end, const tensor *t) {
    write_node(file, end.kind, end.index, t ? t->name : "state", t ? tensor_phrase(t).text : "");
}

static bool write_dot(const inspection *in) {
    FILE *file = files_stage(in->dot_path);
    if (!file) return false;
    const nnport_graph *graph = in->list.graph;
    node *writers = zeroed(graph->operand_count, sizeof *writers);
    fputs("digraph model {\n  node [shape=box];\n", file);
    for (uint32_t i = 0; i < graph->input_count; i++)
        write_end(file, writers[graph->inputs[i]] = (node){"in", i},
                  nnport_runner_input(in->model.runner, i));
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *op = &graph->operations[i];
        node self = {"op", op->source};
        write_node(file, self.kind, self.index, in->placements[op->source].operation,
                   in->placements[op->source].device);
        for (uint32_t j = 0; j < op->input_count; j++)
            write_edge(file, graph, writers, nnport_inputs_of(graph, op)[j], self);
        for (uint32_t j = 0; j < op->output_count; j++)
            writers[nnport_outputs_of(graph, op)[j]] = self;
    }
    for (uint32_t i = 0; i < graph->output_count; i++) {
        write_end(file, (node){"out", i}, nnport_runner_output(in->model.runner, i));
        write_edge(file, graph, writers, graph->outputs[i], (node){"out", i});
    }
    fputs("}\n", file);
    free(writers);
    return files_commit();
}

/* ---- JSON and text. ---- */

typedef const tensor *tensor_getter(const nnport_runner *runner, uint32_t index);

static json_t *tensors_json(const nnport_runner *runner, tensor_getter *get) {
    json_t *list = json_array();
    const tensor *t;
    for (uint32_t i = 0; (t = get(runner, i)); i++) {
        json_t *entry = tensor_json(t), *open = json_array();
        for (uint32_t axis = 0; axis < NNPORT_MAX_RANK; axis++)
            if (tensor_is_open(t, axis)) json_array_append_new(open, json_integer(axis));
        json_object_set_new(entry, "dynamic_dims", open);
        json_array_append_new(list, entry);
    }
    return list;
}

static void print_json(const inspection *in) {
    const nnport_runner *runner = in->model.runner;
    json_t *signatures = json_array(), *operations = json_array();
    for (uint32_t i = 0; i < nnport_runner_signature_count(runner); i++)
        json_array_append_new(signatures, json_text(nnport_runner_signature_name(runner, i)));
    for (uint32_t i = 0; i < in->list.graph->operation_count; i++) {
        const placement *p = &in->placements[i];
        json_array_append_new(operations,
                              json_pack("{si ss so so so}", "index", (int)i, "name", p->operation,
                                        "shape", shape_json(result_shape(in, i)), "device",
                                        json_text(p->device), "why", json_text(p->why)));
    }
    json_say(stdout, json_pack("{so so so so so}", "model", json_text(in->model.path), "inputs",
                               tensors_json(runner, nnport_runner_input), "outputs",
                               tensors_json(runner, nnport_runner_output), "signatures", signatures,
                               "operations", operations));
}

static void print_tensors(const nnport_runner *runner, const char *role, tensor_getter *get) {
    const tensor *t;
    for (uint32_t i = 0; (t = get(runner, i)); i++) {
        char quantisation[64] = "";
        if (t->scale)
            snprintf(quantisation, sizeof quantisation, ", scale %g, zero point %d", t->scale,
                     t->zero_point);
        say(stdout, "%s %u: %s, %s%s", role, i, t->name, tensor_phrase(t).text, quantisation);
    }
}

static int compare_placements(const void *left, const void *right) {
    const placement *a = left, *b = right;
    int order = strcmp(a->device, b->device);
    if (!order) order = strcmp(a->operation, b->operation);
    return order ? order : strcmp(a->why, b->why);
}

static void print_text(inspection *in) {
    const nnport_runner *runner = in->model.runner;
    uint32_t count = in->list.graph->operation_count;
    placement *p = in->placements;
    print_tensors(runner, "input", nnport_runner_input);
    print_tensors(runner, "output", nnport_runner_output);
    for (uint32_t i = 0; i < nnport_runner_signature_count(runner); i++)
        say(stdout, "signature: %s", nnport_runner_signature_name(runner, i));
    say(stdout, "operations: %u%s", count,
        count ? "" : " (a model with open dimensions may need --shape)");
    if (in->all) {
        for (uint32_t i = 0; i < count; i++)
            say(stdout, "%7u  %-24s %-20s %-16s %s", i, p[i].operation,
                shape_phrase(result_shape(in, i), 0).text, p[i].device, p[i].why);
        return;
    }
    qsort(p, count, sizeof *p, compare_placements);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_placements(&p[first], &p[end])) end++;
        say(stdout, "%7u x %-24s %-16s %s", end - first, p[first].operation, p[first].device,
            p[first].why);
    }
}

bool command_inspect(int argc, char **argv) {
    static const struct argp parser = {
        options, parse, NULL,
        "Shows a model's inputs, outputs, signatures and operations, and which device "
        "takes each operation and why.\v"
        "Example:\n  nnport inspect mobilenet.tflite --dot graph.dot",
        model_arguments};
    inspection in = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &in);
    bool ok = model_open(&in.model) && find_placements(&in) && (!in.dot_path || write_dot(&in));
    if (ok && in.model.json) print_json(&in);
    if (ok && !in.model.json) print_text(&in);
    free(in.placements);
    free(in.list.operations);
    model_close(&in.model);
    return ok;
}
