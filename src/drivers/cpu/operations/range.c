/* RANGE. Its inputs are constants by the time that it is compiled, and so is its result. */
#include "drivers/cpu/operations/operation.h"
#include "ops/families/generate.h"

typedef struct {
    uint64_t start, step;
    double real_start, real_step;
    size_t size; /* of an integer; 0 for floats */
} progression;

static void plan(program *p, node *n) {
    (void)p;
    n->kernel = "range";
    n->units = n->cycles = n->out->bytes / MAX(((const progression *)n->parameters)->size, 4);
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const progression s = *(const progression *)n->parameters;
    void *y = address_of(w, n->out);
    for (size_t i = begin; i < end; i++)
        if (s.size == 8)
            ((uint64_t *)y)[i] = s.start + i * s.step;
        else if (s.size == 4)
            ((uint32_t *)y)[i] = (uint32_t)(s.start + i * s.step);
        else
            ((float *)y)[i] = (float)(s.real_start + (double)i * s.real_step);
}

static const node_kind range_kind = {plan, run, .parameter_size = sizeof(progression),
                                     .folds = true};

static void lower_range(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    const size_t size = y->type == I64 ? 8 : 4;
    node *n = nnport_new_node(o->p, &range_kind, NULL, shape_count(&y->shape) * size);
    progression *s = n->parameters;
    if (is_of(y, FLOATS)) {
        s->real_start = nnport_float_param(o, RANGE_START);
        s->real_step = nnport_float_param(o, RANGE_STEP);
    } else {
        s->start = (uint64_t)nnport_int_at(o, RANGE_START, 0);
        s->step = (uint64_t)nnport_int_at(o, RANGE_STEP, 0);
        s->size = size;
    }
    nnport_set_output(o, OUTPUT,
                      nnport_view(nnport_add_node(o->p, n), size, y->shape, PLAIN_ORDER));
}

RULES(range) = {
    {NNPORT_OP_RANGE, FLOATS | INTEGERS, lower_range},
    {0},
};
