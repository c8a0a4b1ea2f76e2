/* The checks that need the whole model, and the step from a draft to a graph. */
#include "base/alloc.h"
#include "builder/draft.h"
#include "ops/signature.h"

#define NO_WRITER UINT32_MAX

static bool is_computed(const nnport_operand *o) {
    return o->lifetime == NNPORT_TEMPORARY || o->lifetime == NNPORT_OUTPUT;
}

static int check_ends(const nnport_graph *graph, nnport_lifetime role, uint32_t count,
                      const uint32_t *list, nnport_status *st) {
    for (uint32_t i = 0; i < count; i++)
        if (graph->operands[list[i]].lifetime != role)
            return refuse(st, "operand %u was listed as %s, but is now %s", list[i],
                          nnport_lifetime_text(role),
                          nnport_lifetime_text(graph->operands[list[i]].lifetime));
    uint32_t marked = 0;
    for (uint32_t i = 0; i < graph->operand_count; i++)
        marked += graph->operands[i].lifetime == role;
    if (marked == count) return 0;
    return refuse(st, "%u operands have been identified as %s, but the latest call lists %u",
                  marked, nnport_lifetime_text(role), count);
}

static int find_writers(const nnport_graph *graph, uint32_t *writers, nnport_status *st) {
    for (uint32_t i = 0; i < graph->operand_count; i++) writers[i] = NO_WRITER;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *operation = &graph->operations[i];
        for (uint32_t j = 0; j < operation->output_count; j++) {
            const uint32_t index = nnport_outputs_of(graph, operation)[j];
            if (!is_computed(&graph->operands[index]))
                return refuse(st, "operation %u (%s) writes operand %u, which is %s", i,
                              nnport_op_name(operation->code), index,
                              nnport_lifetime_text(graph->operands[index].lifetime));
            if (writers[index] != NO_WRITER)
                return refuse(st,
                              "operation %u (%s) writes operand %u, which operation %u also writes",
                              i, nnport_op_name(operation->code), index, writers[index]);
            writers[index] = i;
        }
    }
    return 0;
}

static int check_operand(const nnport_operand *o, uint32_t index, uint32_t writer,
                         nnport_status *st) {
    if ((o->type == ANEURALNETWORKS_MODEL) != (o->lifetime == NNPORT_SUBGRAPH))
        return refuse(
            st, "operand %u is %s of type %s, but type MODEL and a referenced model go together",
            index, nnport_lifetime_text(o->lifetime), nnport_type_name(o->type));
    if (is_computed(o) && writer == NO_WRITER)
        return refuse(st, "operand %u is %s that no operation writes%s", index,
                      nnport_lifetime_text(o->lifetime),
                      o->lifetime == NNPORT_TEMPORARY ? ": give it a value or list it as an input"
                                                      : "");
    if (o->type == PC8 && !o->extra.length)
        return refuse(st, "operand %u is quantised per channel, but its scales were never set",
                      index);
    if (o->type == I32 && (!(o->scale >= 0) || o->zero_point))
        return refuse(st,
                      "operand %u, a TENSOR_INT32, must have a scale of 0 or more and zero point "
                      "0, not %g and %d",
                      index, o->scale, o->zero_point);
    return 0;
}

static int check_graph(const nnport_builder *b, uint32_t *writers, nnport_status *st) {
    const nnport_graph *graph = &b->graph;
    TRY(check_ends(graph, NNPORT_INPUT, graph->input_count, graph->inputs, st));
    TRY(check_ends(graph, NNPORT_OUTPUT, graph->output_count, graph->outputs, st));
    TRY(find_writers(graph, writers, st));
    for (uint32_t i = 0; i < graph->operand_count; i++)
        TRY(check_operand(&graph->operands[i], i, writers[i], st));
    for (uint32_t i = 0; i < graph->operation_count && !b->operands_settled; i++)
        TRY(nnport_check_signature(graph, b->referenced, &graph->operations[i], st));
    return 0;
}

/* An operation during the depth-first walk. The chain of `reader`s is the walk's stack. */
typedef struct {
    enum { UNSEEN, WAITING, PLACED } state;
    uint32_t next_input, reader;
} visit;

/* Places each operation after the writers of its inputs. An order that can already run is kept. */
static int sort_operations(const nnport_graph *graph, const uint32_t *writers, visit *visits,
                           nnport_operation *sorted, nnport_status *st) {
    for (uint32_t root = 0; root < graph->operation_count; root++) {
        if (visits[root].state == PLACED) continue;
        visits[root] = (visit){WAITING, 0, NO_WRITER};
        for (uint32_t at = root; at != NO_WRITER;) {
            const nnport_operation *operation = &graph->operations[at];
            if (visits[at].next_input == operation->input_count) {
                *sorted++ = *operation;
                visits[at].state = PLACED;
                at = visits[at].reader;
                continue;
            }
            const uint32_t index = nnport_inputs_of(graph, operation)[visits[at].next_input++],
                           writer = writers[index];
            if (writer == NO_WRITER || visits[writer].state == PLACED) continue;
            if (visits[writer].state == WAITING)
                return refuse(
                    st,
                    "operation %u (%s) is in a cycle: its input, operand %u, depends on its output",
                    at, nnport_op_name(operation->code), index);
            visits[writer] = (visit){WAITING, 0, at};
            at = writer;
        }
    }
    return 0;
}

static bool is_uncopied(const nnport_operand *o) {
    return o->lifetime == NNPORT_CONSTANT && o->value.pool == POOL_OF_LARGE_VALUES;
}

static int copy_large_values(nnport_builder *b, nnport_status *st) {
    nnport_pool *pool = &b->pools[POOL_OF_LARGE_VALUES];
    for (uint32_t i = 0; i < b->graph.operand_count; i++) {
        if (!is_uncopied(&b->operands[i])) continue;
        b->operands[i].value.offset = pool->length;
        pool->length += round_up(b->operands[i].value.length, CACHE_LINE);
    }
    pool->data = b->large_values = nnport_alloc_aligned(pool->length);
    if (!pool->data) return nnport_out_of_memory(st, "the model's constants");
    for (uint32_t i = 0; i < b->graph.operand_count; i++) {
        if (!is_uncopied(&b->operands[i])) continue;
        const nnport_span value = b->operands[i].value;
        memcpy(b->large_values + value.offset, b->uncopied[i], value.length);
        memset(b->large_values + value.offset + value.length, 0,
               round_up(value.length, CACHE_LINE) - value.length);
    }
    return 0;
}

/* Gives back the room for more, as a module may keep many graphs. */
static void trim(nnport_builder *b) {
    free((void *)b->uncopied);
    b->uncopied = NULL;
    nnport_operand *operands = realloc(b->operands, b->graph.operand_count * sizeof *operands);
    if (operands) b->graph.operands = b->operands = operands;
    nnport_operation *operations =
        realloc(b->operations, b->graph.operation_count * sizeof *operations);
    if (operations) b->graph.operations = b->operations = operations;
    uint32_t *indices = realloc(b->indices, b->graph.index_count * sizeof *indices);
    if (indices) b->graph.indices = b->indices = indices;
}

int nnport_builder_finish(nnport_builder *b, const nnport_graph **graph, nnport_status *st) {
    *graph = NULL;
    if (!b->graph.operation_count) return refuse(st, "a model needs at least one operation");
    uint32_t *writers = alloc_array(b->graph.operand_count, sizeof *writers);
    visit *visits = alloc_array(b->graph.operation_count, sizeof *visits);
    nnport_operation *sorted = alloc_array(b->graph.operation_count, sizeof *sorted);
    int rc = writers && visits && sorted ? check_graph(b, writers, st)
                                         : nnport_out_of_memory(st, "sorting operations");
    if (!rc) rc = sort_operations(&b->graph, writers, visits, sorted, st);
    if (!rc) rc = copy_large_values(b, st);
    if (!rc) {
        memcpy(b->operations, sorted, b->graph.operation_count * sizeof *sorted);
        trim(b);
        *graph = &b->graph;
    }
    free(writers);
    free(visits);
    free(sorted);
    return rc;
}
