/* Cuts a placed routine into as few parts as it can, and wires them together through slots. */
#include "base/alloc.h"
#include "ops/infer.h"
#include "runtime/part_lists.h"

/* ---- Which part each operation is in. ----
 *
 * Parts are formed from the end of the graph. Each takes every operation of its device that only
 * finished parts or itself read, so that work on constants lands beside its reader, where a driver
 * can do it once. With two devices, trying both for the last part finds the fewest
 * parts possible. */

typedef struct {
    uint32_t readers; /* reads of its outputs by operations that have no part yet */
    uint32_t barred;  /* the latest part that cannot be planned until this operation has run */
    uint32_t next;    /* in its list */
    uint32_t part;    /* counted from the end */
    bool ends_part;   /* its readers must be in a later one */
    bool alone;       /* in its part, as an operation in the runtime is */
    bool taken;
    /* Of an update in place: a list of those that read what it overwrites, and are
     * otherwise ready. */
    uint32_t held_back;
} node;

typedef struct {
    const routine *r;
    const uint32_t *producers; /* for each operand, or NONE */
    const uint32_t *updaters;  /* likewise: the operation that overwrites it */
    node *nodes;
    uint32_t ready[FOLDED + 1]; /* a list for each place */
    uint32_t deferred;          /* a list of those that are ready once the present part is closed */
    uint32_t part_count, left;
} schedule;

static void push(schedule *s, uint32_t *list, uint32_t operation) {
    s->nodes[operation].next = *list;
    *list = operation;
}

static uint32_t pop(schedule *s, uint32_t *list) {
    const uint32_t operation = *list;
    if (operation != NONE) *list = s->nodes[operation].next;
    return operation;
}

static void make_ready(schedule *s, uint32_t operation) {
    const nnport_graph *g = s->r->graph;
    const nnport_operation *op = &g->operations[operation];
    for (uint32_t k = 0; s->r->ties && k < op->input_count; k++) {
        const uint32_t updater = s->updaters[nnport_inputs_of(g, op)[k]];
        if (updater == NONE || updater == operation || s->nodes[updater].taken) continue;
        push(s, &s->nodes[updater].held_back, operation);
        return;
    }
    const uint32_t where = s->r->placements[operation].where;
    push(s, &s->ready[s->nodes[operation].alone ? IN_RUNTIME : where], operation);
}

static bool value_shapes_plan(const routine *r, uint32_t operation, uint32_t position) {
    const nnport_operation *op = &r->graph->operations[operation];
    if (is_in_runtime(r, operation)) return false;
    if (r->placements[operation].where == FOLDED)
        return nnport_input_is_read(r->graph, op, position);
    return nnport_input_is_parameter(r->graph, op, position);
}

/* In a loop, a parameter such as the start of a slice may differ on every iteration. In an imported
 * model it may in every run. Such an operation gets a part of its own, so that nothing else is
 * planned again with it. */
static bool has_varying_parameter(const schedule *s, uint32_t operation) {
    const nnport_graph *g = s->r->graph;
    const nnport_operation *op = &g->operations[operation];
    const bool may_vary = s->r->in_loop || s->r->model->origin;
    for (uint32_t k = 0; may_vary && k < op->input_count; k++) {
        const uint32_t operand = nnport_inputs_of(g, op)[k], producer = s->producers[operand];
        const bool varies = producer == NONE ? g->operands[operand].lifetime == NNPORT_INPUT
                                             : s->r->placements[producer].where != FOLDED;
        if (varies && value_shapes_plan(s->r, operation, k)) return true;
    }
    return false;
}

static void take(schedule *s, uint32_t operation) {
    const nnport_graph *g = s->r->graph;
    const nnport_operation *op = &g->operations[operation];
    s->nodes[operation].part = s->part_count;
    s->nodes[operation].taken = true;
    s->left--;
    for (uint32_t i; (i = pop(s, &s->nodes[operation].held_back)) != NONE;) make_ready(s, i);
    for (uint32_t k = 0; k < op->input_count; k++) {
        const uint32_t producer = s->producers[nnport_inputs_of(g, op)[k]];
        if (producer == NONE) continue;
        node *n = &s->nodes[producer];
        if (n->ends_part ||
            (s->r->placements[producer].where != FOLDED && value_shapes_plan(s->r, operation, k)))
            n->barred = s->part_count;
        if (--n->readers) continue;
        if (n->barred == s->part_count)
            push(s, &s->deferred, producer);
        else
            make_ready(s, producer);
    }
}

/* Folded operations join any device's part. */
static void form_part(schedule *s, uint32_t where) {
    if (where == IN_RUNTIME)
        take(s, pop(s, &s->ready[where]));
    else
        for (uint32_t i;
             (i = pop(s, &s->ready[FOLDED])) != NONE || (i = pop(s, &s->ready[where])) != NONE;)
            take(s, i);
    s->part_count++;
    for (uint32_t i; (i = pop(s, &s->deferred)) != NONE;) make_ready(s, i);
}

static void form_parts(schedule *s, uint32_t last_place) {
    const nnport_graph *g = s->r->graph;
    memset(s->ready, 0xff, sizeof s->ready);
    s->deferred = NONE;
    s->part_count = 0;
    s->left = g->operation_count;
    for (uint32_t i = 0; i < g->operation_count; i++)
        s->nodes[i] = (node){.barred = NONE,
                             .ends_part = has_data_shapes(&g->operations[i]),
                             .alone = has_varying_parameter(s, i),
                             .held_back = NONE};
    for (uint32_t i = g->operation_count; i--;) {
        const nnport_operation *op = &g->operations[i];
        if (!s->nodes[i].readers) make_ready(s, i);
        for (uint32_t k = 0; k < op->input_count; k++) {
            const uint32_t producer = s->producers[nnport_inputs_of(g, op)[k]];
            if (producer != NONE) s->nodes[producer].readers++;
        }
    }
    /* Control flow goes first, as it is a part anyway and may let more join the others.
     * Devices take turns. */
    for (uint32_t turn = last_place; s->left;) {
        uint32_t tried = 0;
        while (tried < MAX_DEVICES && s->ready[(turn + tried) % MAX_DEVICES] == NONE) tried++;
        if (s->ready[IN_RUNTIME] != NONE) {
            form_part(s, IN_RUNTIME);
        } else {
            form_part(s, tried < MAX_DEVICES ? (turn + tried) % MAX_DEVICES : FOLDED);
            turn = (turn + tried + 1) % MAX_DEVICES;
        }
    }
}

static void form_fewest_parts(schedule *s) {
    device_set used = 0;
    for (uint32_t i = 0; i < s->r->graph->operation_count; i++)
        if (s->r->placements[i].where < MAX_DEVICES)
            used |= (device_set)1 << s->r->placements[i].where;
    uint32_t best = 0, fewest = NONE;
    for (uint32_t place = 0; place < MAX_DEVICES && used & (used - 1); place++) {
        if (!(used >> place & 1)) continue;
        form_parts(s, place);
        if (s->part_count < fewest) {
            fewest = s->part_count;
            best = place;
        }
    }
    form_parts(s, best);
}

/* ---- What each part reads and writes. ---- */

typedef struct {
    uint32_t last_reader; /* a part, or NONE */
    uint32_t seen_in;     /* the part that `local` and `port` are for, or NONE */
    uint32_t local, port, slot;
    bool repeated; /* each part that reads it computes it */
} use;

typedef struct {
    routine *r;
    use *uses; /* for each operand */
    uint32_t *next_local, *next_operand;
    port *next_port;
    uint32_t *free_slots, free_count;
} wiring;

/* Returns whether the operand is new to the part. */
static bool note_operand(wiring *w, uint32_t at, uint32_t operand) {
    use *u = &w->uses[operand];
    const bool is_new = u->seen_in != at;
    if (is_new) {
        u->seen_in = at;
        u->local = w->r->parts[at].operand_count++;
        u->port = NONE;
        *w->next_operand++ = operand;
    }
    *w->next_local++ = u->local;
    return is_new;
}

static void wire_inputs(wiring *w, uint32_t at, port *ports) {
    part *pt = &w->r->parts[at];
    const nnport_graph *g = w->r->graph;
    for (uint32_t i = 0; i < pt->operation_count; i++) {
        const nnport_operation *op = &g->operations[pt->operations[i]];
        for (uint32_t k = 0; k < op->input_count; k++) {
            use *u = &w->uses[nnport_inputs_of(g, op)[k]];
            const bool is_new = note_operand(w, at, nnport_inputs_of(g, op)[k]);
            if (is_in_runtime(w->r, pt->operations[i]) || (is_new && u->slot != NONE))
                ports[u->port = pt->input_count++] = (port){u->slot, u->local};
            if (u->port != NONE && value_shapes_plan(w->r, pt->operations[i], k))
                ports[u->port].parameter = true;
        }
        for (uint32_t k = 0; k < op->output_count; k++)
            note_operand(w, at, nnport_outputs_of(g, op)[k]);
    }
}

static void wire_outputs(wiring *w, uint32_t at, port *ports) {
    part *pt = &w->r->parts[at];
    const nnport_graph *g = w->r->graph;
    for (uint32_t i = 0; i < pt->operation_count; i++) {
        const nnport_operation *op = &g->operations[pt->operations[i]];
        for (uint32_t k = 0; k < op->output_count; k++) {
            use *u = &w->uses[nnport_outputs_of(g, op)[k]];
            if (u->last_reader == NONE) u->last_reader = at;
            if (u->repeated || (u->slot == NONE && u->last_reader == at &&
                                !is_in_runtime(w->r, pt->operations[i])))
                continue;
            if (u->slot == NONE)
                u->slot = w->free_count ? w->free_slots[--w->free_count] : w->r->slot_count++;
            ports[pt->output_count++] = (port){u->slot, u->local};
        }
    }
}

/* A slot, and so its buffer, is used again once its last reader has run. */
static void wire_part(wiring *w, uint32_t at) {
    part *pt = &w->r->parts[at];
    const nnport_graph *g = w->r->graph;
    pt->operands = w->next_operand;
    pt->locals = w->next_local;
    pt->ports = w->next_port;
    wire_inputs(w, at, w->next_port);
    wire_outputs(w, at, w->next_port + pt->input_count);
    w->next_port += pt->input_count + pt->output_count;
    w->r->max_ports = MAX(w->r->max_ports, pt->input_count + pt->output_count);
    for (uint32_t i = 0; i < pt->operand_count; i++) {
        const use *u = &w->uses[pt->operands[i]];
        if (u->slot != NONE && u->slot >= g->input_count + g->output_count && u->last_reader == at)
            w->free_slots[w->free_count++] = u->slot;
    }
}

/* Parts come in order, so the last to note an operand is its last reader. Updates all write into
 * their output's slot. */
static void note_part(wiring *w, uint32_t at) {
    const routine *r = w->r;
    const nnport_graph *g = r->graph;
    for (uint32_t i = 0; i < r->parts[at].operation_count; i++) {
        const uint32_t position = r->parts[at].operations[i];
        const nnport_operation *op = &g->operations[position];
        for (uint32_t k = 0; k < op->input_count; k++)
            w->uses[nnport_inputs_of(g, op)[k]].last_reader = at;
        if (is_update(r, position))
            w->uses[*nnport_outputs_of(g, op)].slot =
                g->input_count + r->placements[position].updates;
    }
}

static int wire_parts(routine *r, const part_lists *lists, nnport_status *st) {
    const nnport_graph *g = r->graph;
    wiring w = {r, alloc_array(g->operand_count, sizeof(use)),
                .free_slots = alloc_array(g->operand_count, 4)};
    r->part_locals = alloc_array(2 * lists->index_count, sizeof(uint32_t));
    r->part_ports = alloc_array(lists->index_count, sizeof(port));
    const bool allocated = w.uses && w.free_slots && r->part_locals && r->part_ports;
    if (allocated) {
        for (uint32_t i = 0; i < g->operand_count; i++)
            w.uses[i] = (use){NONE, NONE, NONE, NONE, NONE, lists->repeated[i]};
        for (uint32_t i = 0; i < g->input_count; i++) w.uses[g->inputs[i]].slot = r->slot_count++;
        for (uint32_t i = 0; i < g->output_count; i++) w.uses[g->outputs[i]].slot = r->slot_count++;
        for (uint32_t at = 0; at < r->part_count; at++) note_part(&w, at);
        w.next_local = r->part_locals;
        w.next_operand = w.next_local + lists->index_count;
        w.next_port = r->part_ports;
        for (uint32_t at = 0; at < r->part_count; at++) wire_part(&w, at);
    }
    free(w.uses);
    free(w.free_slots);
    return allocated ? 0 : nnport_out_of_memory(st, "the parts of a model");
}

static int cut(routine *r, schedule *s, part_lists *lists, nnport_status *st) {
    form_fewest_parts(s);
    for (uint32_t i = 0; i < r->graph->operation_count; i++)
        lists->part_of[i] = s->part_count - 1 - s->nodes[i].part;
    TRY(nnport_list_parts(r, s->part_count, s->producers, lists, st));
    return wire_parts(r, lists, st);
}

int nnport_routine_cut(routine *r, nnport_status *st) {
    const nnport_graph *g = r->graph;
    uint32_t *producers = alloc_array(2 * (size_t)g->operand_count, sizeof *producers);
    schedule s = {r, producers, .nodes = alloc_array(g->operation_count, sizeof(node))};
    part_lists lists = {alloc_array(g->operation_count, sizeof(uint32_t)),
                        alloc_array(g->operand_count, sizeof(bool))};
    int rc = producers && s.nodes && lists.part_of && lists.repeated
                 ? 0
                 : nnport_out_of_memory(st, "partitioning");
    if (!rc) {
        uint32_t *updaters = producers + g->operand_count;
        memset(producers, 0xff, 2 * (size_t)g->operand_count * sizeof *producers);
        for (uint32_t i = 0; i < g->operation_count; i++) {
            const nnport_operation *op = &g->operations[i];
            for (uint32_t k = 0; k < op->output_count; k++)
                producers[nnport_outputs_of(g, op)[k]] = i;
            if (is_update(r, i)) updaters[nnport_inputs_of(g, op)[UPDATED]] = i;
        }
        s.updaters = updaters;
        rc = cut(r, &s, &lists, st);
    }
    free(producers);
    free(s.nodes);
    free(lists.part_of);
    free(lists.repeated);
    return rc;
}
