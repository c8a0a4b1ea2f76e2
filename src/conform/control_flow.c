#include "conform/control_flow.h"

#include "ops/common/element.h"

static index_list list_of(test_case *c, uint32_t first, uint32_t count) {
    const index_list list = {count, nnport_case_alloc(c, count, sizeof *list.at)};
    for (uint32_t i = 0; i < count; i++) list.at[i] = first + i;
    return list;
}

static case_operand number(test_case *c, int32_t type, nnport_lifetime lifetime, double value) {
    const tensor t = {type, .shape = {!type_is_scalar(type), {!type_is_scalar(type)}},
                      .data = nnport_case_alloc(c, 1, type_size(type))};
    store_stored(&t, 0, value);
    return (case_operand){t, type_size(type), lifetime};
}

/* A model of one operation, which writes the last operand and reads `read` others from
 * operand `first` on. */
static case_model model_of(test_case *c, int32_t code, uint32_t first, uint32_t read,
                           const case_operand *operands) {
    const uint32_t last = first + read;
    case_model m = {last + 1,
                    1,
                    nnport_case_alloc(c, last + 1, sizeof *operands),
                    nnport_case_alloc(c, 1, sizeof(case_operation)),
                    list_of(c, 0, last),
                    list_of(c, last, 1)};
    memcpy(m.operands, operands, (last + 1) * sizeof *operands);
    *m.operations = (case_operation){code, list_of(c, first, read), m.out};
    m.in.count = 0;
    for (uint32_t i = 0; i < last; i++)
        if (operands[i].lifetime == NNPORT_INPUT) m.in.at[m.in.count++] = i;
    return m;
}

void nnport_generate_control_flow(const case_kind *kind, dice *d, test_case *c) {
    const int32_t type = kind->types[0];
    const case_operand x = number(c, type, NNPORT_INPUT, between(d, 1, 4));
    const case_operand y = number(c, type, NNPORT_OUTPUT, 0);
    const case_operand limit = number(c, type, NNPORT_INPUT, between(d, 5, 12));
    const case_operand step =
        number(c, type, NNPORT_CONSTANT, kind->invalid ? 0 : between(d, 1, 3));
    const case_operand none = number(c, SCALAR_I32, NNPORT_CONSTANT, ANEURALNETWORKS_FUSED_NONE);
    const case_operand first = {{ANEURALNETWORKS_MODEL}, 0, NNPORT_SUBGRAPH, .subgraph = 1};
    const case_operand second = {{ANEURALNETWORKS_MODEL}, 0, NNPORT_SUBGRAPH, .subgraph = 2};
    c->model_count = 3;
    c->models = nnport_case_alloc(c, c->model_count, sizeof *c->models);
    case_model *m = c->models;
    if (kind->row->code == ANEURALNETWORKS_IF) {
        const case_operand condition = number(c, B8, NNPORT_INPUT, one_in(d, 2));
        m[0] =
            model_of(c, ANEURALNETWORKS_IF, 0, 4, (case_operand[]){condition, first, second, x, y});
        m[1] = model_of(c, ANEURALNETWORKS_ADD, 0, 3, (case_operand[]){x, step, none, y});
        m[2] = model_of(c, ANEURALNETWORKS_SUB, 0, 3, (case_operand[]){x, step, none, y});
        return;
    }
    m[0] = model_of(c, ANEURALNETWORKS_WHILE, 0, 4, (case_operand[]){first, second, x, limit, y});
    m[1] = model_of(c, ANEURALNETWORKS_LESS, 0, 2,
                    (case_operand[]){x, limit, number(c, B8, NNPORT_OUTPUT, 0)});
    /* The body takes the limit too, and does not read it. */
    m[2] = model_of(c, ANEURALNETWORKS_ADD, 1, 3, (case_operand[]){limit, x, step, none, y});
    m[2].in.at[0] = 1;
    m[2].in.at[1] = 0;
}
