#include "conform/verify.h"

#include <nnport/ops.h>
#include <stdlib.h>

#include "conform/compare.h"
#include "conform/part.h"
#include "ops/common/element.h"
#include "ops/signature.h"

/* The body of a loop is compared on its first turns only. */
enum { COMPARED_RUNS = 2 };

typedef struct {
    const nnport_graph *graph;
    uint32_t runs;
} plan;

static const nnport_driver *reference, *driver;
static const nnport_device_info *reference_info, *driver_info;
static verification *found;
static const char verifier_name[] = "the reference";

static bool has_operand(const nnport_graph *graph, uint32_t types) {
    for (uint32_t i = 0; i < graph->operand_count; i++)
        if (graph->operands[i].type <= I64 && types >> graph->operands[i].type & 1 &&
            graph->operands[i].lifetime != NNPORT_CONSTANT)
            return true;
    return false;
}

static bool is_quantised_graph(const nnport_graph *graph) {
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (graph->operations[i].code == NNPORT_OP_ALLOW_ROUNDING) return true;
    return has_operand(graph, T_Q8);
}

static bool is_half(const nnport_graph *graph) {
    return graph->flags & NNPORT_GRAPH_RELAXED || has_operand(graph, T_F16);
}

/* Asks only what the runtime would ask. */
static bool is_taken(const nnport_graph *lone) {
    const int64_t level = nnport_operation_level(lone, lone->operations);
    nnport_verdict verdict = {0};
    if (level == INT64_MAX ? !(driver_info->flags & NNPORT_TAKES_EXTENDED)
                           : level > driver_info->feature_level)
        return false;
    for (uint32_t i = 0; i < lone->operand_count; i++)
        if (type_is_rare(lone->operands[i].type) && !(driver_info->flags & NNPORT_TAKES_ALL_TYPES))
            return false;
    if (nnport_op_row(lone->operations->code)->flags & DATA_SHAPES &&
        !(driver_info->flags & NNPORT_TAKES_DATA_SHAPES))
        return false;
    return !driver->supports(driver->context, lone, &verdict, &(nnport_status){0}) && verdict.taken;
}

/* ---- Comparing a part. ---- */

/* The root mean square of the error over that of the values. One step of a quantised value is
 * forgiven, and for other integers, such as classes, it is the share that differ. */
static double drift_of(const tensor *expected, void *data) {
    tensor actual = *expected;
    actual.data = data;
    const bool counted = !holds_floats(expected) && !holds_quantised(expected);
    double error = 0, size = 0;
    for (size_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        const double e = load_stored(expected, i), a = load_stored(&actual, i);
        if (isfinite(e)) size += counted ? 1 : pow(e - expected->zero_point, 2);
        if (a != e && !(isnan(a) && isnan(e)))
            error += counted ? 1 : pow(fabs(a - e) - holds_quantised(expected), 2);
    }
    const double ratio = error / fmax(size, holds_floats(expected) ? 1e-12 : 1);
    return isnan(ratio) ? INFINITY : counted ? ratio : sqrt(ratio);
}

/* Each rounding moves the values after it, so a long run is held to much less than one
 * operation is. */
static int compare_drift(const nnport_graph *graph, const tensor *expected, void *actual,
                         nnport_status *st) {
    const double allowed = is_quantised_graph(graph)                   ? 0.25
                           : is_half(graph) || !holds_floats(expected) ? 0.05
                                                                       : 0.002;
    const double drift = drift_of(expected, actual);
    if (drift > allowed)
        return broken(st, "the error is %.3g of the result's size, expected at most %g", drift,
                      allowed);
    found->worst_drift = fmax(found->worst_drift, drift);
    return 0;
}

static int compare_result(const whole *w, const part *p, uint32_t i, nnport_status *st) {
    const tensor *expected = &w->values[p->origin[p->outputs[i]]];
    const nnport_argument *actual = &p->results[i];
    if (actual->shape.rank != expected->shape.rank ||
        !shape_equal(&actual->shape, &expected->shape))
        return broken(st, "its shape is not %s", SHAPE_TEXT(&expected->shape));
    if (p->graph.operation_count > 1) return compare_drift(&p->graph, expected, actual->data, st);
    return nnport_compare(expected, actual->data,
                          nnport_tolerance_against_reference(expected, is_half(&p->graph)), st);
}

/* Whether an operand has no one right value: LSTM's scratch, random samples, or a fine state that
 * every coarse rounding of a sequence moves. */
static bool is_arbitrary(const nnport_graph *graph, uint32_t operand) {
    for (const nnport_operation *op = graph->operations;
         op < graph->operations + graph->operation_count; op++) {
        const uint32_t *outputs = nnport_outputs_of(graph, op);
        if (outputs[0] == operand)
            return op->code == ANEURALNETWORKS_LSTM ||
                   op->code == ANEURALNETWORKS_RANDOM_MULTINOMIAL;
        if (op->code == NNPORT_OP_ROUNDING_LSTM && outputs[2] == operand) return true;
    }
    return false;
}

/* Runs operations [from, to) on the device, from the reference's values. */
static bool differs(const whole *w, uint32_t from, uint32_t to, nnport_status *st) {
    part p;
    int rc = nnport_part_cut(w, from, to, &p, st);
    if (!rc && (rc = nnport_part_run(w, &p, driver, st))) nnport_status_prefix(st, "it failed");
    for (uint32_t i = 0; !rc && i < p.graph.output_count; i++) {
        if (compare_result(w, &p, i, st) && !is_arbitrary(&p.graph, p.outputs[i])) rc = BROKEN_RULE;
        if (rc && to - from == 1) nnport_status_prefix(st, "output %u", i);
    }
    nnport_part_free(&p);
    return rc;
}

static void blame(const whole *w, uint32_t position, bool together, const nnport_status *st) {
    found->differs = true;
    found->together = together;
    found->operation = w->graph->operations[position].source;
    found->code = w->graph->operations[position].code;
    memcpy(found->why, st->why, sizeof found->why - 1);
}

/* Finds what only fusion or the sharing of memory gets wrong, by halving: the last operation of a
 * start of the run that differs, when the start that is one shorter does not. */
static void compare_together(const whole *w, uint32_t from, uint32_t to) {
    nnport_status shortest, st;
    if (to - from < 2 || found->differs || !differs(w, from, to, &shortest)) return;
    for (uint32_t good = from + 1; good + 1 < to;) {
        const uint32_t middle = good + (to - good) / 2;
        if (differs(w, from, middle, &st)) {
            to = middle;
            shortest = st;
        } else {
            good = middle;
        }
    }
    blame(w, to - 1, true, &shortest);
}

/* ---- The device. ---- */

/* Keeps the results in `w`. */
static int run_on_reference(whole *w, uint32_t position, bool *taken, nnport_status *st) {
    part p;
    int rc = nnport_part_cut(w, position, position + 1, &p, st);
    if (!rc) rc = nnport_part_run(w, &p, reference, st);
    for (uint32_t i = 0; !rc && i < p.graph.output_count; i++) {
        tensor *y = &w->values[p.origin[p.outputs[i]]];
        y->data = p.results[i].data;
        y->shape = p.results[i].shape;
        p.results[i].data = NULL;
    }
    if (!rc && taken) *taken = is_taken(&p.graph);
    nnport_part_free(&p);
    return rc;
}

static int run_and_compare(whole *w, uint32_t run, nnport_status *st) {
    const bool comparing = run < COMPARED_RUNS;
    uint32_t first_taken = 0;
    for (uint32_t i = 0; i < w->graph->operation_count; i++) {
        bool taken = false;
        TRY(run_on_reference(w, i, comparing ? &taken : NULL, st));
        if (!comparing || found->differs) continue;
        if (!run) ++*(taken ? &found->compared : &found->declined);
        if (taken && differs(w, i, i + 1, st)) blame(w, i, false, st);
        if (!taken) {
            compare_together(w, first_taken, i);
            first_taken = i + 1;
        }
    }
    if (comparing) compare_together(w, first_taken, w->graph->operation_count);
    return 0;
}

static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    plan *p = prepared;
    whole w;
    int rc = nnport_whole_open(&w, p->graph, request, st);
    if (!rc) rc = run_and_compare(&w, p->runs++, st);
    for (uint32_t i = 0; !rc && i < p->graph->output_count; i++) {
        const tensor *y = &w.values[p->graph->outputs[i]];
        if (tensor_bytes(y)) memcpy(request->outputs[i].data, y->data, tensor_bytes(y));
        request->outputs[i].shape = y->shape;
    }
    nnport_whole_close(&w);
    return rc;
}

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)context;
    (void)host;
    (void)st;
    *info = *reference_info;
    info->name = verifier_name;
    return 0;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    (void)options;
    plan *p = *prepared = malloc(sizeof *p);
    if (!p) return nnport_out_of_memory(st, "a plan");
    *p = (plan){graph};
    return 0;
}

static int open_device(const char *name, const nnport_driver **table,
                       const nnport_device_info **info) {
    ANeuralNetworksDevice *device;
    TRY(nnport_find_device(name, &device));
    TRY(nnport_device_get_driver(device, table));
    return nnport_device_get_info(device, info);
}

int nnport_verifier_open(const char *device, verification *result, const char **name,
                         nnport_status *st) {
    *(found = result) = (verification){0};
    *name = verifier_name;
    TRY(api(open_device(device, &driver, &driver_info), st));
    TRY(api(open_device("nnapi-reference", &reference, &reference_info), st));
    const nnport_driver table = {sizeof table,
                                 NNPORT_DRIVER_VERSION,
                                 reference->context,
                                 describe,
                                 reference->supports,
                                 prepare,
                                 execute,
                                 free};
    return api(nnport_register_driver(&table), st);
}
