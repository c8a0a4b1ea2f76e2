/* Temporaries share buffers: each takes a free one of its size class, a power of two, and frees it
 * when last read. */
#include "drivers/reference/plan.h"

#include "base/alloc.h"
#include "ops/table.h"

typedef struct {
    uint64_t length, offset;
    uint32_t next_free;
} buffer;

typedef struct {
    uint32_t last_use; /* an operation */
    uint32_t buffer;
    bool live;
} temporary;

/* Buffers count from 1, so that 0 ends a list. */
typedef struct {
    temporary *temporaries; /* by operand */
    buffer *buffers;
    uint32_t buffer_count;
    uint32_t first_free[64]; /* by size class */
} allocator;

static int size_class(uint64_t length) { return __builtin_clzll(length | 1); }

static void acquire(allocator *a, temporary *t, uint64_t length) {
    uint32_t *first_free = &a->first_free[size_class(length)];
    t->buffer = *first_free ? *first_free : ++a->buffer_count;
    t->live = true;
    buffer *b = &a->buffers[t->buffer];
    *first_free = b->next_free;
    b->length = MAX(b->length, length);
}

static void release(allocator *a, temporary *t) {
    buffer *b = &a->buffers[t->buffer];
    uint32_t *first_free = &a->first_free[size_class(b->length)];
    b->next_free = *first_free;
    *first_free = t->buffer;
    t->live = false;
}

static void assign_buffers(const nnport_graph *graph, allocator *a) {
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *op = &graph->operations[i];
        for (uint32_t j = 0; j < op->input_count + op->output_count; j++)
            a->temporaries[graph->indices[op->first + j]].last_use = i;
    }
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *op = &graph->operations[i];
        const uint32_t *outputs = nnport_outputs_of(graph, op);
        for (uint32_t j = 0; j < op->output_count; j++) {
            const nnport_operand *o = &graph->operands[outputs[j]];
            if (o->lifetime == NNPORT_TEMPORARY)
                acquire(a, &a->temporaries[outputs[j]],
                        saturating_mul(shape_count(&o->shape), type_size(o->type)));
        }
        for (uint32_t j = 0; j < op->input_count + op->output_count; j++) {
            temporary *t = &a->temporaries[graph->indices[op->first + j]];
            if (t->live && t->last_use == i) release(a, t);
        }
    }
}

static uint64_t most_operands(const nnport_graph *graph) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        most = MAX(most, graph->operations[i].input_count + graph->operations[i].output_count);
    return most;
}

static int place_operands(reference_plan *plan, allocator *a, nnport_status *st) {
    const nnport_graph *graph = plan->graph;
    assign_buffers(graph, a);
    uint64_t end = most_operands(graph) * sizeof(tensor);
    for (buffer *b = a->buffers + 1; b <= a->buffers + a->buffer_count; b++) {
        b->offset = round_up(end, CACHE_LINE);
        end = saturating_add(b->offset, b->length);
        if (end > PTRDIFF_MAX) return nnport_out_of_memory(st, "the temporaries");
    }
    plan->workspace_length = end;
    for (uint32_t i = 0; i < graph->operand_count; i++)
        plan->places[i] = a->buffers[a->temporaries[i].buffer].offset;
    for (uint32_t i = 0; i < graph->input_count; i++) plan->places[graph->inputs[i]] = i;
    for (uint32_t i = 0; i < graph->output_count; i++) plan->places[graph->outputs[i]] = i;
    return 0;
}

static int fill_plan(reference_plan *plan, const nnport_graph *graph, allocator *a,
                     nnport_status *st) {
    if (!plan) return nnport_out_of_memory(st, "a plan");
    plan->graph = graph;
    plan->places = alloc_array(graph->operand_count, sizeof *plan->places);
    if (!plan->places || !a->temporaries || !a->buffers) return nnport_out_of_memory(st, "a plan");
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const int32_t code = graph->operations[i].code;
        const op_row *row = nnport_op_row(code);
        if (!row || !row->compute)
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "no kernel has code %d", code);
    }
    return place_operands(plan, a, st);
}

int nnport_reference_plan_create(const nnport_graph *graph, reference_plan **out,
                                 nnport_status *st) {
    reference_plan *plan = calloc(1, sizeof *plan);
    allocator a = {.temporaries = alloc_array(graph->operand_count, sizeof(temporary)),
                   .buffers = alloc_array((size_t)graph->operand_count + 1, sizeof(buffer))};
    const int rc = fill_plan(plan, graph, &a, st);
    if (rc) nnport_reference_plan_free(plan);
    *out = rc ? NULL : plan;
    free(a.temporaries);
    free(a.buffers);
    return rc;
}

void nnport_reference_plan_free(reference_plan *plan) {
    if (!plan) return;
    nnport_free_arenas(&plan->own_arenas);
    free(plan->places);
    free(plan);
}
