/* Turns a row's sample into a case, with a seeded choice of what is constant. */
#include "conform/generate.h"

#include "conform/control_flow.h"
#include "ops/families/recurrent.h"
#include "ops/sample.h"

enum { MAX_DRAWS = 500 };

bool nnport_can_be_invalid(const op_row *row) {
    return row->code == ANEURALNETWORKS_WHILE || row->flags & CHECKS_INDICES;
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
    user->at[user->count++] = index;
    return index;
}

/* The first tensor of data is an input. The others are mostly constants, as weights are, and so
 * are parameters. */
static void add_inputs(sampler *s, case_model *model) {
    const uint32_t odds_of_input = one_in(s->dice, 2) ? 1000 : (uint32_t)between(s->dice, 1, 2);
    const bool late_parameters = one_in(s->dice, 12), in_memory = one_in(s->dice, 3);
    for (uint32_t i = 0; i < s->in_count; i++) {
        const tensor *t = &s->in[i];
        const bool parameter = type_is_scalar(t->type) ||
                               nnport_operand_at(s->list, s->in_count, i)->flags & PARAMETER;
        const bool input = (!model->in.count && (!parameter || i + 1 == s->in_count)) ||
                           (parameter ? late_parameters : one_in(s->dice, odds_of_input));
        const nnport_lifetime lifetime = t->omitted ? NNPORT_OMITTED
                                         : input    ? NNPORT_INPUT
                                                    : NNPORT_CONSTANT;
        add_operand(model, t, lifetime, &model->operations->in);
        model->operands[i].in_memory = in_memory && lifetime == NNPORT_CONSTANT && !parameter;
    }
}

/* Some cases end in a RELU, so that the driver has a temporary to keep or to fuse away. It
 * widens no error. */
static void assemble(sampler *s, test_case *c) {
    const tensor *y = s->out;
    const bool followed = one_in(s->dice, 6) && s->out_count == 1 &&
                          (1 << y->type) & (T_FLOAT | T_Q8) && y->shape.rank &&
                          y->shape.rank <= 4 && !(s->row->flags & DATA_SHAPES);
    case_model *model = nnport_case_alloc(c, 1, sizeof *model);
    c->models = model;
    c->model_count = 1;
    *model =
        (case_model){0,
                     1 + followed,
                     nnport_case_alloc(c, s->in_count + s->out_count + 1, sizeof(case_operand)),
                     nnport_case_alloc(c, 2, sizeof(case_operation)),
                     new_list(c, s->in_count),
                     new_list(c, s->out_count)};
    case_operation *op = model->operations;
    op[0] = (case_operation){s->row->code, new_list(c, s->in_count), new_list(c, s->out_count)};
    add_inputs(s, model);
    for (uint32_t i = 0; i < s->out_count; i++) {
        const uint32_t index =
            add_operand(model, &s->out[i], followed ? NNPORT_TEMPORARY : NNPORT_OUTPUT, &op->out);
        model->operands[index].ignored =
            s->row->code == ANEURALNETWORKS_LSTM && i == LSTM_OUT_SCRATCH;
    }
    if (!followed) return;
    op[1] = (case_operation){ANEURALNETWORKS_RELU, op->out, new_list(c, 1)};
    add_operand(model, y, NNPORT_OUTPUT, &op[1].out);
}

static void *allocate_in_case(void *c, size_t count, size_t size) {
    return nnport_case_alloc(c, count, size);
}

int nnport_generate(const case_kind *kind, dice *d, test_case *c, nnport_status *st) {
    const test_case blank = {.relaxed = kind->types[0] == F32 && !kind->extended && one_in(d, 8),
                             .extended = kind->extended,
                             .must_fail = kind->invalid};
    *c = blank;
    if (kind->row->flags & CONTROL_FLOW) {
        nnport_generate_control_flow(kind, d, c);
        return 0;
    }
    for (int draw = 0; draw < MAX_DRAWS; draw++) {
        nnport_case_free(c);
        *c = blank;
        sampler s = {.row = kind->row,
                     .types = kind->types,
                     .extended = c->extended,
                     .invalid = c->must_fail,
                     .relaxed = c->relaxed,
                     .dice = d,
                     .allocate = allocate_in_case,
                     .owner = c};
        if (nnport_draw_sample(&s, st)) continue;
        c->relaxed = s.relaxed;
        c->multinomial_tolerance = s.share_tolerance;
        assemble(&s, c);
        return 0;
    }
    nnport_status_prefix(st, "no valid case came up");
    return st->code;
}
