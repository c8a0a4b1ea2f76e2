/* IF and WHILE. Their models are routines like any other, so they run on the best device for each operation. */
#include "base/clock.h"
#include "runtime/run.h"

/* The value at one of the step's ports. */
static value *argument(frame *f, const step *s, uint32_t position) {
    const port *at = &s->ports[position];
    if (at->slot != NONE) return f->slots[at->slot];
    const nnport_graph *g = f->routine->graph;
    const nnport_operand *o = &g->operands[s->operands[at->local]];
    f->borrowed[position] = (value){layout_of(o), .data = (void *)at->constant};
    return &f->borrowed[position];
}

static int call(frame *callee, context *c) {
    const nnport_graph *g = callee->routine->graph;
    for (uint32_t i = 0; i < g->input_count; i++) {
        const layout *given = &callee->slots[i]->layout;
        const nnport_shape *declared = &g->operands[g->inputs[i]].shape;
        if (!given->omitted && !nnport_shapes_agree(&given->shape, declared))
            return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED,
                               "input %u of a referenced model gets the shape %s, but is declared as %s", i,
                               SHAPE_TEXT(&given->shape), SHAPE_TEXT(declared));
    }
    return nnport_frame_run(callee, c);
}

static int run_if(frame *f, const step *s, routine *const *branches, context *c) {
    enum { FIRST_DATA = 3 };
    const value *condition = argument(f, s, 0);
    if (condition->layout.omitted) return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED, "the condition has no value");
    frame *branch = nnport_frame_acquire(branches[!*(const uint8_t *)condition->data]);
    if (!branch) return nnport_out_of_memory(c->st, "a branch");
    for (uint32_t i = FIRST_DATA; i < s->input_count + s->output_count; i++)
        branch->slots[i - FIRST_DATA] = argument(f, s, i);
    const int rc = call(branch, c);
    nnport_frame_release(branch);
    return rc;
}

/* The body writes to two sets of buffers in turn, and each time the loop's inputs are pointed at the fresh set. */
static int iterate(frame *test, frame *body, context *c) {
    const uint32_t inputs = body->routine->graph->input_count, carried = body->routine->graph->output_count;
    const uint64_t start = now_ns();
    for (uint32_t turn = 0;; turn = carried - turn) {
        memcpy(test->slots, body->slots, inputs * sizeof(value *));
        value *again = test->slots[inputs] = test->carried;
        TRY(call(test, c));
        if (!*(const uint8_t *)again->data) return 0;
        if (now_ns() - start > c->loop->timeout_ns)
            return nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                               "the loop has run for longer than its timeout of %g s",
                               1e-9 * (double)c->loop->timeout_ns);
        if (c->loop->stop && c->loop->stop(c->loop->stop_user))
            return nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, "the loop was interrupted");
        for (uint32_t i = 0; i < carried; i++) body->slots[inputs + i] = &body->carried[turn + i];
        TRY(call(body, c));
        memcpy(body->slots, body->slots + inputs, carried * sizeof(value *));
    }
}

static int copy_results(frame *f, const step *s, value *const *results, context *c) {
    for (uint32_t i = 0; i < s->output_count; i++) {
        const port *output = &s->ports[s->input_count + i];
        value *v = f->slots[output->slot];
        if (v->layout.omitted || results[i]->layout.omitted)
            return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED, "result %u is omitted", i);
        v->layout = results[i]->layout;
        const int32_t type = f->routine->graph->operands[s->operands[output->local]].type;
        TRY(value_store(v, results[i]->data, byte_size(type, &v->layout.shape), c->st));
    }
    return 0;
}

static int run_while(frame *f, const step *s, routine *const *callees, context *c) {
    enum { FIRST_DATA = 2 };
    frame *test = nnport_frame_acquire(callees[0]), *body = nnport_frame_acquire(callees[1]);
    int rc = test && body ? 0 : nnport_out_of_memory(c->st, "a loop");
    if (!rc) {
        for (uint32_t i = FIRST_DATA; i < s->input_count; i++) body->slots[i - FIRST_DATA] = argument(f, s, i);
        if (!(rc = iterate(test, body, c))) rc = copy_results(f, s, body->slots, c);
    }
    nnport_frame_release(test);
    nnport_frame_release(body);
    return rc;
}

int nnport_run_control_flow(frame *f, const step *s, context *c) {
    const nnport_operation *op = &f->routine->graph->operations[s->operations[0]];
    routine *const *callees = f->routine->placements[s->operations[0]].callees;
    int rc = (op->code == ANEURALNETWORKS_IF ? run_if : run_while)(f, s, callees, c);
    for (uint32_t i = 0; i < s->output_count && !rc; i++)
        rc = nnport_check_declared(f, s, &s->ports[s->input_count + i], c->st);
    if (rc) nnport_blame_operation(op, c->st);
    return rc;
}
