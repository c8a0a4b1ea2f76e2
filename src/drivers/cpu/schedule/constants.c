/* A model's file may change once it has been compiled, so runs read the runtime's copies of
 * its constants. */
#include "drivers/cpu/nodes/nodes.h"
#include "drivers/cpu/schedule/schedule.h"

static const void *keep(program *p, const nnport_prepare_options *options, const void *data,
                        size_t length) {
    const void *kept = options->keep(options->keeper, data, length);
    if (!kept) longjmp(p->out_of_memory, 1);
    return kept;
}

/* The reference reads constants through a graph. This gives it one of the operation alone, with a
 * pool for each. */
static void keep_operands(program *p, const nnport_prepare_options *options, handed_over *h) {
    const uint32_t count = h->operation->input_count + h->operation->output_count;
    nnport_graph *alone = NEW(p, nnport_graph, 1);
    nnport_operation *operation = NEW(p, nnport_operation, 1);
    nnport_operand *operands = NEW(p, nnport_operand, count);
    nnport_pool *pools = NEW(p, nnport_pool, 2 * (size_t)count);
    uint32_t *indices = NEW(p, uint32_t, count), pool_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        indices[i] = i;
        operands[i] = h->graph->operands[nnport_inputs_of(h->graph, h->operation)[i]];
        nnport_span *const spans[] = {&operands[i].value, &operands[i].extra};
        for (size_t k = 0; k < COUNT_OF(spans); k++) {
            const uint32_t length = spans[k]->length;
            if (!length) continue;
            const void *data = keep(p, options, nnport_span_data(h->graph, *spans[k]), length);
            pools[pool_count] = (nnport_pool){data, length, .fd = -1};
            *spans[k] = (nnport_span){pool_count++, length};
        }
    }
    *operation = *h->operation;
    operation->first = 0;
    *alone = (nnport_graph){.size = sizeof *alone,
                            .flags = h->graph->flags,
                            .operand_count = count,
                            .operation_count = 1,
                            .index_count = count,
                            .pool_count = pool_count,
                            .operands = operands,
                            .operations = operation,
                            .indices = indices,
                            .pools = pools};
    h->graph = alone;
    h->operation = operation;
}

void nnport_keep_constants(program *p, const nnport_prepare_options *options) {
    if (!options->keep) return;
    for (value *v = p->newest; v; v = v->older) {
        if (!v->pool || !v->uses) continue;
        v->data = (char *)keep(p, options, v->data, v->bytes);
        v->pool = NULL;
    }
    for (node *n = p->first; n; n = n->next)
        if (n->kind == &nnport_reference_kind) keep_operands(p, options, &n->handed_over);
}
