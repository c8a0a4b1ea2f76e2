/* The parts that the runtime runs itself: updates in place, IF, WHILE and DEFERRED. The models of
 * those are routines like any other, so they run on the best device for each operation. */
#include "base/clock.h"
#include "runtime/compilation.h"
#include "runtime/run.h"

/* The value at one of the part's ports. */
static slot *argument(frame *f, const part *pt, uint32_t position) {
    const port *at = &pt->ports[position];
    if (at->slot != NONE) return f->slots[at->slot];
    const nnport_graph *g = f->routine->graph;
    const nnport_operand *o = &g->operands[pt->operands[at->local]];
    f->borrowed[position] = (slot){layout_of(o), .data = (void *)at->constant};
    return &f->borrowed[position];
}

static int call(frame *callee, context *c) {
    const nnport_graph *g = callee->routine->graph;
    for (uint32_t i = 0; i < g->input_count; i++) {
        const layout *given = &callee->slots[i]->layout;
        const nnport_shape *declared = &g->operands[g->inputs[i]].shape;
        if (!given->omitted && !nnport_shapes_agree(&given->shape, declared))
            return nnport_fail(
                c->st, ANEURALNETWORKS_OP_FAILED,
                "input %u of a referenced model gets the shape %s, but is declared as %s", i,
                SHAPE_TEXT(&given->shape), SHAPE_TEXT(declared));
    }
    return nnport_frame_run(callee, c);
}

/* Passes the part's ports from `first` on. */
static int call_once(frame *f, const part *pt, uint32_t first, routine *r, context *c) {
    frame *callee = nnport_frame_acquire(r);
    if (!callee) return nnport_out_of_memory(c->st, "a referenced model");
    for (uint32_t i = first; i < pt->input_count + pt->output_count; i++)
        callee->slots[i - first] = argument(f, pt, i);
    const int rc = call(callee, c);
    nnport_frame_release(callee);
    return rc;
}

static int run_if(frame *f, const part *pt, routine *const *branches, context *c) {
    enum { FIRST_DATA = 3 };
    const slot *condition = argument(f, pt, 0);
    if (condition->layout.omitted)
        return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED, "the condition has no value");
    return call_once(f, pt, FIRST_DATA, branches[!*(const uint8_t *)condition->data], c);
}

/* Apart from its caller, which recurses. */
static __attribute__((noinline)) int compile_deferred(frame *f, const part *pt, const context *c,
                                                      rt_compilation **out) {
    deferred_input few[8] = {0};
    deferred_input *in =
        pt->input_count <= COUNT_OF(few) ? few : alloc_array(pt->input_count, sizeof *in);
    if (!in) return nnport_out_of_memory(c->st, "deferred operators");
    for (uint32_t i = 0; i < pt->input_count; i++) {
        const slot *given = argument(f, pt, i);
        in[i].type = f->routine->graph->operands[pt->operands[pt->ports[i].local]].type;
        in[i].shape = given->layout.shape;
        in[i].data = given->data;
    }
    model_origin *origin = f->routine->model->origin;
    const deferred_call wanted = {in, pt->input_count, c->options->devices, c->deferrals_met};
    const int rc = origin->compile_deferred(origin, &wanted, out, c->st);
    if (in != few) free(in);
    return rc;
}

typedef struct {
    nnport_profiler profiler;
    void *user;
    uint32_t source;
} relay;

/* The client knows no operation of a sequel's graph, but only the one that stands for it. */
static void relay_step(void *user, const nnport_step_profile *step) {
    const relay *to = user;
    nnport_step_profile shown = {0};
    memcpy(&shown, step, MIN(step->size, sizeof shown));
    shown.source_count = 1;
    shown.sources = &to->source;
    to->profiler(to->user, &shown);
}

static int run_deferred(frame *f, const part *pt, const nnport_operation *op, context *c) {
    if (c->deferrals == MAX_DEFERRALS)
        return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED,
                           "more than %d sizes or branches in a row depend on data", MAX_DEFERRALS);
    rt_compilation *compiled;
    c->deferrals_met++;
    TRY(compile_deferred(f, pt, c, &compiled));
    const partition_options *outer = c->options;
    c->options = &compiled->partition->options;
    relay to = {c->request.profiler, c->request.profiler_user, op->source};
    if (to.profiler) {
        c->request.profiler = relay_step;
        c->request.profiler_user = &to;
    }
    c->deferrals++;
    const int rc = call_once(f, pt, 1, compiled->partition->routines, c);
    c->deferrals--;
    c->request.profiler = to.profiler;
    c->request.profiler_user = to.user;
    c->options = outer;
    nnport_compilation_release(compiled);
    return rc;
}

/* The body writes to two sets of buffers in turn, and each time the loop's inputs are pointed at
 * the fresh set. What it only updates stays where the first turn put it. */
static int iterate(frame *test, frame *body, context *c) {
    const uint32_t inputs = body->routine->graph->input_count,
                   carried = body->routine->graph->output_count;
    const uint32_t *ties = body->routine->ties;
    const uint64_t start = now_ns();
    bool has_turned = false;
    for (uint32_t turn = 0;; turn = carried - turn) {
        memcpy(test->slots, body->slots, inputs * sizeof(slot *));
        slot *again = test->slots[inputs] = test->carried;
        TRY(call(test, c));
        if (!*(const uint8_t *)again->data) return 0;
        if (now_ns() - start > c->loop->timeout_ns)
            return nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                               "the loop has run for longer than its timeout of %g s",
                               1e-9 * (double)c->loop->timeout_ns);
        if (c->loop->stop && c->loop->stop(c->loop->stop_user))
            return nnport_fail(c->st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                               "the loop was interrupted");
        for (uint32_t i = 0; i < carried; i++) {
            const bool in_place = has_turned && ties && ties[i] == i;
            body->slots[inputs + i] = in_place ? body->slots[i] : &body->carried[turn + i];
        }
        has_turned = true;
        TRY(call(body, c));
        memcpy(body->slots, body->slots + inputs, carried * sizeof(slot *));
    }
}

static int copy_results(frame *f, const part *pt, slot *const *results, context *c) {
    for (uint32_t i = 0; i < pt->output_count; i++) {
        const port *output = &pt->ports[pt->input_count + i];
        slot *v = f->slots[output->slot];
        if (v->layout.omitted || results[i]->layout.omitted)
            return nnport_fail(c->st, ANEURALNETWORKS_OP_FAILED, "result %u is omitted", i);
        v->layout = results[i]->layout;
        const int32_t type = f->routine->graph->operands[pt->operands[output->local]].type;
        TRY(slot_store(v, results[i]->data, byte_size(type, &v->layout.shape), c->st));
    }
    return 0;
}

static int run_while(frame *f, const part *pt, routine *const *callees, context *c) {
    enum { FIRST_DATA = 2 };
    frame *test = nnport_frame_acquire(callees[0]), *body = nnport_frame_acquire(callees[1]);
    int rc = test && body ? 0 : nnport_out_of_memory(c->st, "a loop");
    if (!rc) {
        for (uint32_t i = FIRST_DATA; i < pt->input_count; i++)
            body->slots[i - FIRST_DATA] = argument(f, pt, i);
        if (!(rc = iterate(test, body, c))) rc = copy_results(f, pt, body->slots, c);
    }
    nnport_frame_release(test);
    nnport_frame_release(body);
    return rc;
}

static int run_update(frame *f, const part *pt, const nnport_operation *op, context *c) {
    const uint64_t start = c->request.profiler ? now_ns() : 0;
    const nnport_graph *g = f->routine->graph;
    tensor in[UPDATE_INPUTS];
    slot *values[UPDATE_INPUTS];
    for (uint32_t i = 0; i < UPDATE_INPUTS; i++) {
        in[i] = declared_tensor(g, nnport_inputs_of(g, op)[i]);
        values[i] = argument(f, pt, i);
    }
    TRY(nnport_update_slice(in, values, argument(f, pt, UPDATE_INPUTS), c->undo, c->st));
    if (!c->request.profiler) return 0;
    const nnport_step_profile profile = {
        sizeof profile, 1, &op->source, "runtime", "update in place", now_ns() - start};
    c->request.profiler(c->request.profiler_user, &profile);
    return 0;
}

int nnport_run_in_runtime(frame *f, const part *pt, context *c) {
    const nnport_operation *op = &f->routine->graph->operations[pt->operations[0]];
    if (op->code == DEFERRED_OPERATION) return run_deferred(f, pt, op, c);
    routine *const *callees = f->routine->placements[pt->operations[0]].callees;
    int rc = op->code == ANEURALNETWORKS_IF      ? run_if(f, pt, callees, c)
             : op->code == ANEURALNETWORKS_WHILE ? run_while(f, pt, callees, c)
                                                 : run_update(f, pt, op, c);
    for (uint32_t i = 0; i < pt->output_count && !rc; i++)
        rc = nnport_check_declared(f, pt, &pt->ports[pt->input_count + i], c->st);
    if (rc) nnport_blame_operation(op, c->st);
    return rc;
}
