/* Turns what a recipe drafts into a case: shapes from the table, and a seeded choice of
 * what is constant. */
#include <stdlib.h>

#include "conform/recipes/recipe.h"
#include "graph/infer.h"
#include "graph/lone.h"
#include "graph/signature.h"

enum { MAX_DRAWS = 500, MAX_OUTPUT_ELEMENTS = 20000 };

static void make_alike(draft *m) {
    const nnport_shape shape = nnport_some_shape(m, 1, 2000);
    while (next_entry(m)->name) {
        const int32_t type = type_for(m->kind, next_entry(m));
        if (type_is_scalar(type))
            nnport_put_scalar(m,
                              type == SCALAR_BOOL ? one_in(m->d, 2) : real_between(m->d, 0.25, 2));
        else
            nnport_put(m, shape);
    }
}

static recipe recipe_for(const op_row *row) {
    static const recipe *const families[] = {nnport_tensor_recipes, nnport_window_recipes,
                                             nnport_sequence_recipes};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const recipe *r = families[i]; r->make; r++)
            if (r->code == row->code) return *r;
    return (recipe){row->code, make_alike};
}

bool nnport_can_be_invalid(const op_row *row) {
    return row->code == ANEURALNETWORKS_WHILE || recipe_for(row).has_indices;
}

static void declare_outputs(draft *m) {
    const op_operand *list = m->kind->row->out;
    m->out_count = nnport_list_length(list);
    for (uint32_t i = 0; i < MAX_RECIPE_OUTPUTS; i++) {
        tensor *y = &m->out[i];
        y->type = type_for(m->kind, &list[MIN(i, m->out_count - 1)]);
        y->shape.rank = type_is_scalar(y->type) ? 0 : NNPORT_UNKNOWN;
        if (y->type != PC8) nnport_cover(m, y, -3, 3);
    }
}

/* Leaves off the inputs at the end that only repeat their defaults, as clients of
 * older levels do. */
static void shorten(draft *m) {
    for (uint32_t i = m->in_count; i-- && !m->planned;) {
        const tensor *t = &m->in[i];
        if (!t->omitted && !(type_is_scalar(t->type) && load_stored(t, 0) == m->list[i].fallback))
            return;
        if (m->list[i].flags & MAY_END) m->in_count = i;
    }
}

static int infer_outputs(draft *m, nnport_status *st) {
    nnport_graph *graph;
    normal_form form;
    TRY(nnport_lone_operation(
        &(op_call){m->code, m->in_count, m->out_count, m->in, m->out, st, m->kind->extended},
        &graph));
    const int rc = nnport_infer(graph, graph->operations, m->in, m->out, &form, st);
    free(graph);
    if (rc) return rc;
    const uint64_t count = shape_count(&m->out->shape);
    if (m->out->type == PC8) nnport_cover(m, m->out, -2, 2);
    return count && count <= MAX_OUTPUT_ELEMENTS
               ? 0
               : refuse(st, "the output has shape %s", SHAPE_TEXT(&m->out->shape));
}

static index_list new_list(test_case *c, uint32_t room) {
    return (index_list){0, nnport_case_alloc(c, room, sizeof(uint32_t))};
}

static uint32_t add_operand(case_model *model, const tensor *t, nnport_lifetime lifetime,
                            index_list *user) {
    const uint32_t index = model->operand_count++;
    const size_t length = t->data && !t->omitted ? tensor_bytes(t) : 0;
    model->operands[index] =
        (case_operand){*t, length, lifetime, t->type == PC8 ? t->shape.dim[t->channel_dim] : 0};
    if (lifetime == NNPORT_INPUT) model->in.at[model->in.count++] = index;
    if (lifetime == NNPORT_OUTPUT) model->out.at[model->out.count++] = index;
    return user->at[user->count++] = index;
}

/* The first tensor of data is an input. The others are mostly constants, as weights are, and so
 * are parameters. */
static void add_inputs(draft *m, case_model *model) {
    const uint32_t odds_of_input = one_in(m->d, 2) ? 1000 : (uint32_t)between(m->d, 1, 2);
    const bool late_parameters = one_in(m->d, 12), in_memory = one_in(m->d, 3);
    for (uint32_t i = 0; i < m->in_count; i++) {
        const tensor *t = &m->in[i];
        const bool parameter = type_is_scalar(t->type) ||
                               nnport_operand_at(m->list, m->in_count, i)->flags & PARAMETER;
        const bool input = (!model->in.count && (!parameter || i + 1 == m->in_count)) ||
                           (parameter ? late_parameters : one_in(m->d, odds_of_input));
        const nnport_lifetime lifetime = t->omitted ? NNPORT_OMITTED
                                         : input    ? NNPORT_INPUT
                                                    : NNPORT_CONSTANT;
        add_operand(model, t, lifetime, &model->operations->in);
        model->operands[i].in_memory = in_memory && lifetime == NNPORT_CONSTANT && !parameter;
    }
}

/* Some cases end in a RELU, so that the driver has a temporary to keep or to fuse away. It
 * widens no error. */
static void assemble(draft *m) {
    test_case *c = m->c;
    const tensor *y = m->out;
    const bool followed = one_in(m->d, 6) && m->out_count == 1 &&
                          (1 << y->type) & (T_FLOAT | T_Q8) && y->shape.rank &&
                          y->shape.rank <= 4 && !(m->kind->row->flags & DATA_SHAPES);
    case_model *model = c->models = nnport_case_alloc(c, c->model_count = 1, sizeof *model);
    *model =
        (case_model){0,
                     1 + followed,
                     nnport_case_alloc(c, m->in_count + m->out_count + 1, sizeof(case_operand)),
                     nnport_case_alloc(c, 2, sizeof(case_operation)),
                     new_list(c, m->in_count),
                     new_list(c, m->out_count)};
    case_operation *op = model->operations;
    op[0] = (case_operation){m->code, new_list(c, m->in_count), new_list(c, m->out_count)};
    add_inputs(m, model);
    for (uint32_t i = 0; i < m->out_count; i++) {
        const uint32_t index =
            add_operand(model, &m->out[i], followed ? NNPORT_TEMPORARY : NNPORT_OUTPUT, &op->out);
        model->operands[index].ignored = m->code == ANEURALNETWORKS_LSTM && !i;
    }
    if (!followed) return;
    op[1] = (case_operation){ANEURALNETWORKS_RELU, op->out, new_list(c, 1)};
    add_operand(model, y, NNPORT_OUTPUT, &op[1].out);
}

int nnport_generate(const case_kind *kind, dice *d, test_case *c, nnport_status *st) {
    *c = (test_case){0};
    const op_row *row = kind->row;
    const bool relaxed = kind->types[0] == F32 && !kind->extended && one_in(d, 8);
    for (int draw = 0; draw < MAX_DRAWS; draw++) {
        nnport_case_free(c);
        *c =
            (test_case){.relaxed = relaxed, .extended = kind->extended, .must_fail = kind->invalid};
        if (row->flags & CONTROL_FLOW) return nnport_generate_control_flow(kind, d, c), 0;
        draft m = {kind, row->code, d, c, row->in};
        declare_outputs(&m);
        recipe_for(row).make(&m);
        if (!one_in(d, 3)) shorten(&m);
        if (!infer_outputs(&m, st)) return assemble(&m), 0;
    }
    nnport_status_prefix(st, "no valid case came up");
    return st->code;
}
