/* Weighs the cost of reaching a device against the time that it saves.
 *
 * The unit of decision is an island: a connected group of operations that would move together. For
 * each device that costs anything to reach, islands beside it that it could take join it if that
 * saves boundaries; then each of its own islands leaves unless it pays for the boundary that
 * remains. Where a size is unknown, the figures alone decide. */
#include <math.h>

#include "base/alloc.h"
#include "runtime/offer.h"
#include "runtime/slot.h"

/* Roughly what the reference, to which all figures relate, takes for a multiply-add and for any
 * other element. */
#define PRODUCT_NS 1.0
#define ELEMENT_NS 10.0

typedef struct {
    uint32_t parent; /* towards the island's root; NONE for an operation that stays where it is */
    uint32_t target;
    /* Of a root: */
    /* What moving the island adds to a run; NaN if that is unknown or it cannot move. */
    double change_ns;
    bool fed, feeds; /* whether it reads from the device, and whether the device reads from it */
} member;

typedef struct {
    uint32_t producer;   /* NONE for an input or a constant */
    uint32_t counted[2]; /* the last island that paid for it, as an input and as an output */
} link;

typedef struct {
    const market *m;
    const offer *offer;
    placement *placements;
    member *members;
    link *links;
} survey;

static double elements(const nnport_operand *o) {
    return o->lifetime == NNPORT_OMITTED ? 0
           : shape_is_known(&o->shape)   ? (double)shape_count(&o->shape)
                                         : NAN;
}

static double reference_ns(const nnport_graph *g, const nnport_operation *op) {
    const uint32_t *in = nnport_inputs_of(g, op);
    const nnport_operand *x = &g->operands[in[0]], *weights = &g->operands[in[op->input_count > 1]];
    const double results = elements(&g->operands[nnport_outputs_of(g, op)[0]]);
    double most = results;
    for (uint32_t k = 0; k < op->input_count; k++) {
        const double count = elements(&g->operands[in[k]]);
        if (count > most || isnan(count)) most = count;
    }
    if (isnan(most)) return NAN;
    const uint32_t *filter = weights->shape.dim;
    switch (op->code) {
    case ANEURALNETWORKS_CONV_2D:
    case ANEURALNETWORKS_GROUPED_CONV_2D:
    case ANEURALNETWORKS_FULLY_CONNECTED:
        return PRODUCT_NS * results * elements(weights) / filter[0];
    case ANEURALNETWORKS_TRANSPOSE_CONV_2D:
        return PRODUCT_NS * elements(x) * elements(weights) / filter[3];
    case ANEURALNETWORKS_DEPTHWISE_CONV_2D: return PRODUCT_NS * results * filter[1] * filter[2];
    /* Exact for one product, whichever way its factors are turned, and a little high
     * for a batch. */
    case ANEURALNETWORKS_BATCH_MATMUL:
        return PRODUCT_NS * sqrt(elements(x) * elements(weights) * results);
    default: return ELEMENT_NS * most;
    }
}

static uint32_t root(member *members, uint32_t i) {
    if (i == NONE || members[i].parent == NONE) return NONE;
    while (members[i].parent != i) i = members[i].parent = members[members[i].parent].parent;
    return i;
}

static void form_islands(const survey *s, bool joining) {
    const nnport_graph *g = s->m->graph;
    const uint32_t device = s->offer->index;
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const uint32_t where = s->placements[i].where;
        const bool moves =
            joining ? where != device && where < MAX_DEVICES && s->offer->verdicts[i].taken
                    : where == device;
        s->members[i] = (member){moves ? i : NONE,
                                 joining || !moves ? device : nnport_best_device(s->m, i, device)};
        for (uint32_t k = 0; moves && k < g->operations[i].input_count; k++) {
            const uint32_t other =
                root(s->members, s->links[nnport_inputs_of(g, &g->operations[i])[k]].producer);
            if (other != NONE) s->members[root(s->members, i)].parent = other;
        }
    }
    for (uint32_t i = 0; i < g->operand_count; i++)
        s->links[i].counted[0] = s->links[i].counted[1] = NONE;
}

/* A tensor passes between an island and an operation outside it, or the client (NONE). */
static void count_crossing(const survey *s, uint32_t island, uint32_t operand, uint32_t outside,
                           bool output) {
    const nnport_operand *o = &s->m->graph->operands[operand];
    if (island == NONE || o->lifetime == NNPORT_CONSTANT) return;
    member *at = &s->members[island];
    const bool to_device = outside != NONE && s->placements[outside].where == s->offer->index;
    *(output ? &at->feeds : &at->fed) |= to_device;
    if (s->links[operand].counted[output] == island) return;
    s->links[operand].counted[output] = island;
    const double cost =
        elements(o) * (double)element_size(o->type) * s->offer->device->info.byte_ns;
    at->change_ns += to_device || at->target != s->offer->index ? -cost : cost;
}

static void price_islands(const survey *s) {
    const nnport_graph *g = s->m->graph;
    for (uint32_t i = 0; i < g->operation_count; i++) {
        const nnport_operation *op = &g->operations[i];
        const uint32_t island = root(s->members, i), target = s->members[i].target;
        for (uint32_t k = 0; k < op->input_count; k++) {
            const uint32_t operand = nnport_inputs_of(g, op)[k],
                           producer = s->links[operand].producer;
            if (root(s->members, producer) == island) continue;
            count_crossing(s, island, operand, producer, false);
            count_crossing(s, root(s->members, producer), operand, i, true);
        }
        if (island == NONE) continue;
        s->members[island].change_ns +=
            target == UNSUPPORTED
                ? NAN
                : reference_ns(g, op) *
                      (nnport_figure(s->m, nnport_device_at(target), i) -
                       nnport_figure(s->m, nnport_device_at(s->placements[i].where), i));
    }
    for (uint32_t i = 0; i < g->output_count; i++)
        count_crossing(s, root(s->members, s->links[g->outputs[i]].producer), g->outputs[i], NONE,
                       true);
}

static void move_islands(const survey *s, bool joining) {
    form_islands(s, joining);
    price_islands(s);
    for (uint32_t i = 0; i < s->m->graph->operation_count; i++) {
        if (s->members[i].parent == NONE) continue;
        const member *island = &s->members[root(s->members, i)];
        const double runs = joining ? 1 - island->fed - island->feeds : -1;
        if (island->change_ns + runs * s->offer->device->info.run_ns < 0)
            s->placements[i].where = s->members[i].target;
    }
}

static bool costs_to_reach(const offer *o) {
    return o->device->info.run_ns > 0 || o->device->info.byte_ns > 0;
}

int nnport_weigh_boundaries(const market *m, placement *placements, nnport_status *st) {
    const nnport_graph *g = m->graph;
    uint32_t costly = 0;
    for (uint32_t i = 0; i < m->count; i++) costly += costs_to_reach(&m->offers[i]);
    if (!costly || m->count == 1) return 0;

    survey s = {m, NULL, placements, alloc_array(g->operation_count, sizeof(member)),
                alloc_array(g->operand_count, sizeof(link))};
    const int rc = s.members && s.links ? 0 : nnport_out_of_memory(st, "placement");
    for (uint32_t i = 0; !rc && i < g->operand_count; i++) s.links[i].producer = NONE;
    for (uint32_t i = 0; !rc && i < g->operation_count; i++)
        for (uint32_t k = 0; k < g->operations[i].output_count; k++)
            s.links[nnport_outputs_of(g, &g->operations[i])[k]].producer = i;
    /* What leaves one costly device may land on another, so each gets as many turns as there are of
     * them. A device withdraws its offer for what it has lost. */
    for (uint32_t turn = 0; !rc && turn < costly * m->count; turn++) {
        s.offer = &m->offers[turn % m->count];
        if (!costs_to_reach(s.offer)) continue;
        move_islands(&s, true);
        move_islands(&s, false);
        for (uint32_t i = 0; i < g->operation_count; i++) {
            if (s.members[i].parent == NONE || placements[i].where == s.offer->index) continue;
            s.offer->verdicts[i] =
                (nnport_verdict){false, "reaching it would cost more time than it saves"};
        }
    }
    free(s.members);
    free(s.links);
    return rc;
}
