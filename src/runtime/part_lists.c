#include "runtime/part_lists.h"

#include "ops/infer.h"

enum { MOST_REPEATED = 8 }; /* operations behind one operand */

typedef struct {
    uint32_t next;     /* the operation that follows it in its own part */
    uint32_t listed;   /* the last part that it was repeated in, counted from 1 */
    uint32_t size;     /* of the conversion that it ends, or 0 if it ends none */
    bool read, pinned; /* at all; by another device, or as a parameter */
} member;

typedef struct {
    routine *r;
    const uint32_t *producers;
    part_lists *lists;
    member *members;
    uint32_t count, capacity;
} listing;

static uint32_t conversion_size(const listing *l, uint32_t position) {
    const nnport_graph *g = l->r->graph;
    const nnport_operation *op = &g->operations[position];
    const member *m = &l->members[position];
    if (l->r->placements[position].where >= MAX_DEVICES || !m->read || m->pinned ||
        op->output_count != 1 || !nnport_op_row(op->code) || has_data_shapes(op) ||
        op->code == ANEURALNETWORKS_RANDOM_MULTINOMIAL ||
        g->operands[*nnport_outputs_of(g, op)].lifetime != NNPORT_TEMPORARY)
        return 0;
    uint32_t size = 1;
    for (uint32_t k = 0; k < op->input_count; k++) {
        const uint32_t operand = nnport_inputs_of(g, op)[k], producer = l->producers[operand];
        if (producer == NONE ? g->operands[operand].lifetime == NNPORT_INPUT
                             : !l->members[producer].size)
            return 0;
        if (producer != NONE) size += l->members[producer].size;
    }
    return size <= MOST_REPEATED ? size : 0;
}

static void find_conversions(listing *l) {
    const routine *r = l->r;
    const nnport_graph *g = r->graph;
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const nnport_operation *op = &g->operations[i];
        for (uint32_t k = 0; k < op->input_count; k++) {
            const uint32_t producer = l->producers[nnport_inputs_of(g, op)[k]];
            if (producer == NONE) continue;
            l->members[producer].read = true;
            l->members[producer].pinned |=
                r->placements[producer].where != r->placements[i].where ||
                nnport_input_is_parameter(g, op, k);
        }
    }
    for (uint32_t i = 0; i < g->operation_count; i++) {
        l->members[i].size = conversion_size(l, i);
        if (l->members[i].size) l->lists->repeated[*nnport_outputs_of(g, &g->operations[i])] = true;
    }
}

/* Lists an operation in part `at`, after the conversions that it reads. Returns false if there
 * is no memory. */
static bool list(listing *l, uint32_t at, uint32_t position) {
    routine *r = l->r;
    const nnport_operation *op = &r->graph->operations[position];
    for (uint32_t k = 0; k < op->input_count; k++) {
        const uint32_t producer = l->producers[nnport_inputs_of(r->graph, op)[k]];
        if (producer == NONE || !l->members[producer].size || l->members[producer].listed == at + 1)
            continue;
        l->members[producer].listed = at + 1;
        if (!list(l, at, producer)) return false;
    }
    if (!RESERVE(r->part_operations, l->capacity, l->count + 1ULL)) return false;
    r->part_operations[l->count++] = position;
    l->lists->index_count += op->input_count + op->output_count;
    r->parts[at].operation_count++;
    if (r->placements[position].where < MAX_DEVICES)
        r->parts[at].device = nnport_device_at(r->placements[position].where);
    return true;
}

static bool list_all(listing *l, uint32_t *firsts) {
    routine *r = l->r;
    if (r->part_count > 1) find_conversions(l);
    memset(firsts, 0xff, r->part_count * sizeof *firsts);
    for (uint32_t i = r->graph->operation_count; i--;) {
        if (l->members[i].size) continue;
        l->members[i].next = firsts[l->lists->part_of[i]];
        firsts[l->lists->part_of[i]] = i;
    }
    for (uint32_t at = 0; at < r->part_count; at++)
        for (uint32_t i = firsts[at]; i != NONE; i = l->members[i].next)
            if (!list(l, at, i)) return false;
    const uint32_t *next = r->part_operations;
    for (part *pt = r->parts; pt < r->parts + r->part_count; next += pt++->operation_count)
        pt->operations = next;
    return true;
}

int nnport_list_parts(routine *r, uint32_t part_count, const uint32_t *producers, part_lists *lists,
                      nnport_status *st) {
    listing l = {r, producers, lists, alloc_array(r->graph->operation_count, sizeof(member))};
    uint32_t *firsts = alloc_array(part_count, sizeof *firsts);
    r->parts = alloc_array(part_count, sizeof(part));
    r->part_count = r->parts ? part_count : 0;
    const bool listed = l.members && firsts && r->parts && list_all(&l, firsts);
    free(l.members);
    free(firsts);
    return listed ? 0 : nnport_out_of_memory(st, "the parts of a model");
}
