/* Gives each operation to the device with the best figure among those that take it, and
 * keeps the reason. */
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "ops/infer.h"
#include "ops/signature.h"
#include "runtime/offer.h"

static bool knows_extensions(const rt_device *d, const nnport_graph *graph,
                             const nnport_operation *op) {
    bool known = nnport_device_code(d, op->code) != UNKNOWN_TO_DEVICE;
    for (uint32_t k = 0; k < op->input_count + op->output_count; k++)
        known &= nnport_device_code(d, graph->operands[nnport_inputs_of(graph, op)[k]].type) !=
                 UNKNOWN_TO_DEVICE;
    return known;
}

static bool has_rare_type(const nnport_graph *graph, const nnport_operation *op) {
    for (uint32_t i = 0; i < op->input_count + op->output_count; i++)
        if (type_is_rare(graph->operands[graph->indices[op->first + i]].type)) return true;
    return false;
}

/* NULL if the device may be shown the operation. */
static const char *why_hidden(const rt_device *d, const nnport_graph *graph, uint32_t operation,
                              int64_t level) {
    const nnport_operation *op = &graph->operations[operation];
    if (is_control_flow(op)) return "control flow";
    if (op->code >= OEM_OPERATION && !knows_extensions(d, graph, op))
        return "it lacks the extension";
    if (level == INT64_MAX && !(d->info.flags & NNPORT_TAKES_EXTENDED))
        return "it takes no extended operations";
    if (level == INT64_MAX && !(d->info.flags & NNPORT_TAKES_ALL_TYPES) && has_rare_type(graph, op))
        return "it does not take the type of an operand";
    if (level != INT64_MAX && level > d->info.feature_level) return "its feature level is too low";
    if (!(d->info.flags & NNPORT_TAKES_DATA_SHAPES) && has_data_shapes(op))
        return "it takes no shapes that depend on data";
    return NULL;
}

static bool hides_types(const rt_device *d, const nnport_graph *graph) {
    for (uint32_t i = 0; i < graph->operand_count; i++)
        if (type_is_rare(graph->operands[i].type)) return !(d->info.flags & NNPORT_TAKES_ALL_TYPES);
    return false;
}

/* No operation that the device is shown has these operands, but it may look through them all. */
static void hide_types(nnport_operand *operands, uint32_t count) {
    for (nnport_operand *o = operands; o < operands + count; o++)
        if (type_is_rare(o->type))
            *o = (nnport_operand){
                F32, o->lifetime == NNPORT_CONSTANT ? NNPORT_OMITTED : o->lifetime, o->shape};
}

static int call_supports(const rt_device *d, nnport_graph view, nnport_verdict *verdicts,
                         nnport_status *st) {
    nnport_operand *translated = NULL;
    const bool hides = hides_types(d, &view);
    if (d->info.extension_count || hides) {
        if (!(translated = alloc_array(view.operand_count, sizeof *translated)))
            return nnport_out_of_memory(st, "placement");
        view.operands = memcpy(translated, view.operands, view.operand_count * sizeof *translated);
        if (hides) hide_types(translated, view.operand_count);
        if (d->info.extension_count) nnport_translate_graph(d, &view);
    }
    const int rc = d->driver.supports(d->driver.context, &view, verdicts, blank(st));
    free(translated);
    return rc;
}

/* A driver that cannot answer takes nothing. `shown` has room for every operation. */
static void ask(partition *p, const offer *o, const nnport_graph *graph, const int64_t *levels,
                nnport_operation *shown) {
    const rt_device *d = o->device;
    nnport_graph view = *graph;
    view.operations = shown;
    view.operation_count = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (!why_hidden(d, graph, i, levels[i]))
            shown[view.operation_count++] = graph->operations[i];

    nnport_status st;
    const int rc = view.operation_count ? call_supports(d, view, o->verdicts, &st) : 0;
    if (rc) {
        nnport_device_failure(d, rc, &st);
        nnport_log(NNPORT_LOG_ERROR, "a device cannot say which operations it takes: %s", st.why);
        p->mute = d;
        p->why_mute = st;
    }

    /* Spreads the answers out over all operations, from the end so that none is overwritten. */
    for (uint32_t i = graph->operation_count, answer = view.operation_count; i--;) {
        nnport_verdict *v = &o->verdicts[i];
        const char *why = why_hidden(d, graph, i, levels[i]);
        if (!why && !rc) {
            memmove(v, &o->verdicts[--answer], sizeof *v);
            v->why_not[sizeof v->why_not - 1] = 0;
        } else {
            v->taken = false;
            snprintf(v->why_not, sizeof v->why_not, "%.126s", why ? why : st.why);
        }
    }
}

float nnport_figure(const market *m, const rt_device *d, uint32_t operation) {
    const nnport_graph *graph = m->graph;
    const nnport_operation *op = &graph->operations[operation];
    const int32_t type = graph->operands[nnport_inputs_of(graph, op)[0]].type;
    const bool single = type == F32 || type == SCALAR_F32;
    const bool half =
        type == F16 || type == SCALAR_F16 || (single && graph->flags & NNPORT_GRAPH_RELAXED);
    const nnport_figures *f = half                      ? &d->info.float16
                              : single                  ? &d->info.float32
                              : type_is_quantised(type) ? &d->info.quantised
                                                        : &d->info.other;
    return m->power ? f->power : f->time;
}

uint32_t nnport_best_device(const market *m, uint32_t operation, uint32_t except) {
    uint32_t where = UNSUPPORTED;
    float best = INFINITY;
    for (const offer *o = m->offers; o < m->offers + m->count; o++) {
        if (!o->verdicts[operation].taken || o->index == except) continue;
        const float cost = nnport_figure(m, o->device, operation);
        if (where == UNSUPPORTED || cost < best) {
            best = cost;
            where = o->index;
        }
    }
    return where;
}

static int keep_reason(routine *r, uint32_t operation, const char *why, nnport_status *st) {
    const uint32_t previous = operation ? r->placements[operation - 1].why : NONE,
                   length = strlen(why) + 1;
    if (previous != NONE && !strcmp(r->reasons + previous, why)) {
        r->placements[operation].why = previous;
        return 0;
    }
    if (!RESERVE(r->reasons, r->reasons_capacity, (uint64_t)r->reasons_length + length))
        return nnport_out_of_memory(st, "the reasons of placement");
    memcpy(r->reasons + r->reasons_length, why, length);
    r->placements[operation].why = r->reasons_length;
    r->reasons_length += length;
    return 0;
}

static const char *why_chosen(const market *m, uint32_t i, uint32_t where) {
    if (where == UNSUPPORTED) return "no device takes it";
    if (nnport_best_device(m, i, where) == UNSUPPORTED) return "the only device that takes it";
    if (nnport_best_device(m, i, NONE) != where)
        return "beside its neighbours, which saves a boundary";
    return m->power ? "the device that needs the least power for it"
                    : "the fastest device that takes it";
}

static bool is_declined(const market *m, uint32_t i) {
    for (const offer *o = m->offers; o < m->offers + m->count; o++)
        if (!o->verdicts[i].taken) return true;
    return false;
}

static int explain(const partition *p, routine *r, const market *m, uint32_t i, nnport_status *st) {
    const char *choice = why_chosen(m, i, r->placements[i].where);
    const char *failure = p->options.fell_back_from;
    if (!failure && !is_declined(m, i)) return keep_reason(r, i, choice, st);
    char why[512];
    size_t length = snprintf(why, sizeof why, "%s%s%s%s", failure ? "fell back from " : "",
                             failure ? failure : "", failure ? "; " : "", choice);
    for (const offer *o = m->offers; o < m->offers + m->count && length < sizeof why; o++)
        if (!o->verdicts[i].taken)
            length += snprintf(
                why + length, sizeof why - length, "; %s declines: %s", o->device->info.name,
                o->verdicts[i].why_not[0] ? o->verdicts[i].why_not : "no reason given");
    return keep_reason(r, i, why, st);
}

/* The callees have been placed already. */
static int place_control_flow(routine *r, uint32_t i, nnport_status *st) {
    placement *p = &r->placements[i];
    if (!has_callees(&r->graph->operations[i])) {
        p->where = IN_RUNTIME;
        return keep_reason(r, i, "its operators depend on data, and are placed as it runs", st);
    }
    const routine *stuck = p->callees[p->callees[0]->unsupported == NONE];
    p->where = stuck->unsupported == NONE ? IN_RUNTIME : UNSUPPORTED;
    if (p->where == IN_RUNTIME)
        return keep_reason(r, i, "the runtime runs control flow, and places what is inside", st);
    char why[400];
    const nnport_operation *inner = &stuck->graph->operations[stuck->unsupported];
    snprintf(why, sizeof why, "in a referenced model, operation %u (%s): %s", inner->source,
             nnport_op_name(inner->code),
             stuck->reasons + stuck->placements[stuck->unsupported].why);
    return keep_reason(r, i, why, st);
}

/* Marks the operations that compute parameters from nothing but constants and shapes. Left to a
 * device, each would end a part. */
static int mark_folded(routine *r, nnport_status *st) {
    enum { KNOWN_EARLY = 1, NEEDED_EARLY = 2 };
    const nnport_graph *g = r->graph;
    uint8_t *marks = alloc_array(g->operand_count, 1);
    if (!marks) return nnport_out_of_memory(st, "placement");
    for (const nnport_operation *op = g->operations; op < g->operations + g->operation_count;
         op++) {
        bool known = nnport_op_row(op->code) && !is_control_flow(op) && !has_data_shapes(op);
        for (uint32_t k = 0; k < op->input_count && known; k++) {
            const uint32_t operand = nnport_inputs_of(g, op)[k],
                           lifetime = g->operands[operand].lifetime;
            known = lifetime == NNPORT_CONSTANT || lifetime == NNPORT_OMITTED || marks[operand] ||
                    !nnport_input_is_read(g, op, k);
        }
        for (uint32_t k = 0; k < op->output_count; k++)
            marks[nnport_outputs_of(g, op)[k]] = known ? KNOWN_EARLY : 0;
    }
    int rc = 0;
    for (uint32_t i = g->operation_count; i-- && !rc;) {
        const nnport_operation *op = &g->operations[i];
        if (is_control_flow(op)) continue;
        bool folded = false;
        for (uint32_t k = 0; k < op->output_count; k++)
            folded |= marks[nnport_outputs_of(g, op)[k]] == (KNOWN_EARLY | NEEDED_EARLY);
        for (uint32_t k = 0; k < op->input_count; k++)
            if (folded ? nnport_input_is_read(g, op, k) : nnport_input_is_parameter(g, op, k))
                marks[nnport_inputs_of(g, op)[k]] |= NEEDED_EARLY;
        if (!folded) continue;
        r->placements[i].where = FOLDED;
        rc = keep_reason(
            r, i, "it computes a parameter, which the runtime works out before any device runs",
            st);
    }
    free(marks);
    return rc;
}

static int take_updates(routine *r, nnport_status *st) {
    TRY(nnport_routine_tie(r, st));
    for (uint32_t i = 0; i < r->graph->operation_count; i++)
        if (is_update(r, i)) TRY(keep_reason(r, i, "the runtime writes the slice in place", st));
    return 0;
}

/* Whether an operation's feature level could hide it from one of the devices. */
static bool levels_matter(device_set devices) {
    for (; devices; devices &= devices - 1) {
        const nnport_device_info *info = &nnport_device_at(__builtin_ctzll(devices))->info;
        if (!(info->flags & NNPORT_TAKES_EXTENDED) ||
            info->feature_level < ANEURALNETWORKS_FEATURE_LEVEL_8)
            return true;
    }
    return false;
}

int nnport_routine_place(partition *p, routine *r, nnport_status *st) {
    const partition_options *options = &p->options;
    const nnport_graph *g = r->graph;
    const size_t device_count = (size_t)__builtin_popcountll(options->devices);
    nnport_operation *shown = alloc_array(g->operation_count, sizeof *shown);
    nnport_verdict *verdicts = alloc_array(g->operation_count * device_count, sizeof *verdicts);
    int64_t *levels = alloc_array(g->operation_count, sizeof *levels);
    int rc = shown && verdicts && levels ? 0 : nnport_out_of_memory(st, "placement");
    const bool by_level = levels_matter(options->devices);
    for (uint32_t i = 0; i < g->operation_count && !rc; i++) {
        levels[i] = by_level ? nnport_operation_level(g, &g->operations[i]) : INT64_MAX;
        if (!levels[i]) rc = nnport_out_of_memory(st, "placement");
    }

    market m = {g, options->preference == ANEURALNETWORKS_PREFER_LOW_POWER};
    for (uint32_t i = 0; i < MAX_DEVICES && !rc; i++) {
        if (!(options->devices >> i & 1)) continue;
        m.offers[m.count] =
            (offer){i, nnport_device_at(i), verdicts + (size_t)m.count * g->operation_count};
        ask(p, &m.offers[m.count++], g, levels, shown);
    }
    for (uint32_t i = 0; i < g->operation_count && !rc; i++)
        r->placements[i].where = nnport_best_device(&m, i, NONE);
    if (!rc) rc = nnport_weigh_boundaries(&m, r->placements, st);
    r->unsupported = NONE;
    for (uint32_t i = 0; i < g->operation_count && !rc; i++) {
        rc = is_control_flow(&g->operations[i]) ? place_control_flow(r, i, st)
                                                : explain(p, r, &m, i, st);
        if (r->placements[i].where == UNSUPPORTED && r->unsupported == NONE) r->unsupported = i;
    }
    free(shown);
    free(verdicts);
    free(levels);
    if (rc || r->unsupported != NONE) return rc;
    TRY(mark_folded(r, st));
    return options->updates_in_place ? take_updates(r, st) : 0;
}
