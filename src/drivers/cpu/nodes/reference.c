/* An operation that the runtime's reference computes. Its computed inputs lie in one value, and its
 * outputs in another. */
#include "drivers/cpu/nodes/nodes.h"

static void plan(program *p, node *n) {
    (void)p;
    const nnport_operation *operation = n->handed_over.operation;
    n->kernel = "reference";
    n->units = 1;
    n->scratch = ((size_t)operation->input_count + operation->output_count) * sizeof(void *);
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    (void)begin;
    (void)end;
    const handed_over *h = &n->handed_over;
    const uint32_t inputs = h->operation->input_count;
    void **buffers = (void **)w->scratch;
    for (uint32_t i = 0; i < inputs + h->operation->output_count; i++)
        buffers[i] = address_of(w, i < inputs ? n->in[IN_DATA] : n->out) + h->offsets[i];
    w->status.code = h->host->evaluate(h->graph, (uint32_t)(h->operation - h->graph->operations),
                                       (const void *const *)buffers, buffers + inputs, &w->status);
}

const node_kind nnport_reference_kind = {plan, run, .can_fail = true};
