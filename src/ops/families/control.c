/* IF and WHILE. Every rule of theirs is checked at addOperation, and the runtime runs them. */
#include "ops/families/control.h"

#include "ops/table.h"

#define refuse(st, ...) nnport_fail(st, ANEURALNETWORKS_BAD_DATA, __VA_ARGS__)

/* A run of operands of one graph. */
typedef struct {
    const nnport_graph *graph;
    const uint32_t *indices;
    uint32_t count;
    const char *name;
} run;

static run inputs_of(const nnport_graph *graph, const char *name) {
    return (run){graph, graph->inputs, graph->input_count, name};
}

static run outputs_of(const nnport_graph *graph, const char *name) {
    return (run){graph, graph->outputs, graph->output_count, name};
}

static bool same_extra(const nnport_graph *ga, const nnport_operand *a, const nnport_graph *gb,
                       const nnport_operand *b) {
    const void *da = nnport_span_data(ga, a->extra), *db = nnport_span_data(gb, b->extra);
    return a->channel_dim == b->channel_dim && a->extra.length == b->extra.length &&
           (!da || !db || !memcmp(da, db, a->extra.length));
}

/* Over the operands that both runs have. */
static int check_compatible(run wanted, run given, nnport_status *st) {
    for (uint32_t i = 0; i < MIN(wanted.count, given.count); i++) {
        const nnport_operand *a = &wanted.graph->operands[wanted.indices[i]];
        const nnport_operand *b = &given.graph->operands[given.indices[i]];
        if (a->type != b->type || !nnport_shapes_agree(&a->shape, &b->shape))
            return refuse(st, "%s %u must be a %s of shape %s like %s %u, not a %s of shape %s",
                          given.name, i, nnport_type_name(a->type), SHAPE_TEXT(&a->shape),
                          wanted.name, i, nnport_type_name(b->type), SHAPE_TEXT(&b->shape));
        if (a->scale != b->scale || a->zero_point != b->zero_point)
            return refuse(
                st, "%s %u must have scale %g and zero point %d like %s %u, not %g and %d",
                given.name, i, a->scale, a->zero_point, wanted.name, i, b->scale, b->zero_point);
        if (!same_extra(wanted.graph, a, given.graph, b))
            return refuse(st, "%s %u must have the per-channel scales of %s %u", given.name, i,
                          wanted.name, i);
    }
    return 0;
}

static int check_same(run wanted, run given, nnport_status *st) {
    if (wanted.count == given.count) return check_compatible(wanted, given, st);
    return refuse(st, "the number of %ss must be %u, as of %ss, not %u", given.name, wanted.count,
                  wanted.name, given.count);
}

static int check_condition(const nnport_graph *graph, uint32_t index, bool extended,
                           nnport_status *st) {
    const nnport_operand *o = &graph->operands[index];
    if (o->type == B8 &&
        ((o->shape.rank == 1 && o->shape.dim[0] == 1) || (extended && !o->shape.rank)))
        return 0;
    return refuse(st, "the condition must be a TENSOR_BOOL8 of shape [1], not a %s of shape %s",
                  nnport_type_name(o->type), SHAPE_TEXT(&o->shape));
}

static int check_while(const nnport_graph *condition, const nnport_graph *body, run data,
                       run results, bool extended, nnport_status *st) {
    const run body_inputs = inputs_of(body, "body input");
    const run body_outputs = outputs_of(body, "body output");
    TRY(check_same(data, inputs_of(condition, "condition input"), st));
    TRY(check_same(data, body_inputs, st));
    if (condition->output_count != 1)
        return refuse(st, "the condition model must have 1 output, not %u",
                      condition->output_count);
    TRY(check_condition(condition, condition->outputs[0], extended, st));
    if (body->output_count < results.count || body->output_count > data.count)
        return refuse(
            st,
            "the body must have an output for each of the %u results and at most %u in all, not %u",
            results.count, data.count, body->output_count);
    TRY(check_compatible(body_inputs, body_outputs, st));
    return check_compatible(results, body_outputs, st);
}

static int check_models(const nnport_graph *graph, const nnport_graph *const *referenced,
                        const nnport_operation *operation, nnport_status *st) {
    const bool is_if = operation->code == ANEURALNETWORKS_IF;
    const bool extended = graph->flags & NNPORT_GRAPH_EXTENDED;
    const uint32_t *inputs = nnport_inputs_of(graph, operation);
    const uint32_t first_model = is_if ? IF_THEN : WHILE_CONDITION;
    const uint32_t first_data = is_if ? IF_FIRST_DATA : WHILE_FIRST_DATA;
    const nnport_graph *models[2];
    for (uint32_t i = 0; i < 2; i++) {
        const nnport_operand *o = &graph->operands[inputs[first_model + i]];
        if (o->lifetime != NNPORT_SUBGRAPH)
            return refuse(st, "input %u (operand %u) must be given its model first",
                          first_model + i, inputs[first_model + i]);
        models[i] = referenced[o->value.offset];
    }
    const run data = {graph, inputs + first_data, operation->input_count - first_data,
                      "data input"};
    const run results = {graph, nnport_outputs_of(graph, operation), operation->output_count,
                         "result"};
    if (!is_if) return check_while(models[0], models[1], data, results, extended, st);
    TRY(check_condition(graph, inputs[IF_CONDITION], extended, st));
    TRY(check_same(data, inputs_of(models[0], "then-branch input"), st));
    TRY(check_same(data, inputs_of(models[1], "else-branch input"), st));
    TRY(check_same(results, outputs_of(models[0], "then-branch output"), st));
    return check_same(results, outputs_of(models[1], "else-branch output"), st);
}

static const op_operand any_results[] = {{"result", TYPE_ANY, REPEATS}, {0}};

const op_row nnport_control_rows[] = {
    {
        OP(IF),
        .in = OPERANDS({"condition", B8}, {"then", ANEURALNETWORKS_MODEL},
                       {"else", ANEURALNETWORKS_MODEL}, {"data", TYPE_ANY, MAY_END | REPEATS}),
        .out = any_results,
        .flags = CONTROL_FLOW,
        .check_models = check_models,
    },
    {
        OP(WHILE),
        .in = OPERANDS({"condition", ANEURALNETWORKS_MODEL}, {"body", ANEURALNETWORKS_MODEL},
                       {"data", TYPE_ANY, REPEATS}),
        .out = any_results,
        .flags = CONTROL_FLOW,
        .check_models = check_models,
    },
    {0},
};
