/* The driver table of nnapi-reference, and the loop that runs a plan. */
#include "base/alloc.h"
#include "base/clock.h"
#include "drivers/reference/plan.h"
#include "drivers/reference/reference.h"
#include "ops/table.h"

static const char device_name[] = "nnapi-reference";

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)context;
    (void)host;
    (void)st;
    const nnport_figures unit = {.time = 1, .power = 1};
    *info = (nnport_device_info){
        .size = sizeof *info,
        .flags = NNPORT_TAKES_EXTENDED | NNPORT_TAKES_ALL_TYPES | NNPORT_TAKES_DATA_SHAPES,
        .name = device_name,
        .version = NNPORT_VERSION,
        .description = "every operation as plain loops, on one thread",
        .feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8,
        .type = ANEURALNETWORKS_DEVICE_CPU,
        .float32 = unit,
        .float16 = unit,
        .quantised = unit,
        .other = unit,
    };
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context;
    (void)st;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const op_row *row = nnport_op_row(graph->operations[i].code);
        verdicts[i] = row && row->compute
                          ? (nnport_verdict){.taken = true}
                          : (nnport_verdict){.why_not = "it has no kernel for this operation"};
    }
    return 0;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    if (deadline_passed(options->deadline_ns))
        return nnport_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT,
                           "the deadline passed before preparing");
    reference_plan *plan;
    TRY(nnport_reference_plan_create(graph, &plan, st));
    plan->arenas = options->store ? options->store : &plan->own_arenas;
    *prepared = plan;
    return 0;
}

static void release(void *prepared) { nnport_reference_plan_free(prepared); }

/* Fills `tensors` with the operation's inputs and then its outputs. Only constants have
 * their data yet. */
static op_call load_call(const nnport_graph *graph, const nnport_operation *op, tensor *tensors,
                         nnport_status *st) {
    for (uint32_t i = 0; i < op->input_count + op->output_count; i++)
        tensors[i] = tensor_of(graph, graph->indices[op->first + i]);
    return call_of(graph, op, tensors, tensors + op->input_count, st);
}

static void report(const nnport_request *request, const nnport_operation *op, const op_call *call,
                   uint64_t elapsed) {
    const op_row *row = nnport_op_row(op->code);
    const nnport_step_profile step = {
        .size = sizeof step,
        .tiles = 1,
        .source_count = 1,
        .sources = &op->source,
        .device = device_name,
        .kernel = row->name,
        .nanoseconds = elapsed,
        .multiplies = row->multiplies ? row->multiplies(call) : 0,
        .quantised = type_is_q8(call->in[0].type),
    };
    request->profiler(request->profiler_user, &step);
}

static int run_step(const reference_plan *plan, uint32_t step, void *workspace,
                    const nnport_request *request, nnport_status *st) {
    const nnport_graph *graph = plan->graph;
    const nnport_operation *op = &graph->operations[step];
    const uint32_t *operands = nnport_inputs_of(graph, op), *outputs = nnport_outputs_of(graph, op);
    tensor *tensors = workspace;
    const op_call call = load_call(graph, op, tensors, st);
    for (uint32_t i = 0; i < op->input_count + op->output_count; i++) {
        const size_t place = plan->places[operands[i]];
        switch (graph->operands[operands[i]].lifetime) {
        case NNPORT_TEMPORARY: tensors[i].data = (char *)workspace + place; break;
        case NNPORT_INPUT: tensors[i].data = request->inputs[place].data; break;
        case NNPORT_OUTPUT: tensors[i].data = request->outputs[place].data; break;
        default: break;
        }
    }
    const uint64_t start = request->profiler ? now_ns() : 0;
    if (nnport_compute(&call)) return nnport_blame_operation(op, st);
    if (request->profiler) report(request, op, &call, now_ns() - start);
    for (uint32_t i = 0; i < op->output_count; i++)
        if (graph->operands[outputs[i]].lifetime == NNPORT_OUTPUT)
            request->outputs[plan->places[outputs[i]]].shape = call.out[i].shape;
    return 0;
}

static int run_steps(const reference_plan *plan, void *workspace, const nnport_request *request,
                     nnport_status *st) {
    for (uint32_t i = 0, count = plan->graph->operation_count; i < count; i++) {
        if (deadline_passed(request->deadline_ns)) {
            const int code = i ? ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT
                               : ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
            return nnport_fail(st, code, "the deadline passed after %u of %u operations", i, count);
        }
        TRY(run_step(plan, i, workspace, request, st));
    }
    return 0;
}

static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    reference_plan *plan = prepared;
    const uint64_t entered = request->measure ? now_ns() : 0;
    arena *workspace = nnport_borrow_arena(plan->arenas, plan->workspace_length, 0);
    if (!workspace)
        return nnport_fail(st, ANEURALNETWORKS_OUT_OF_MEMORY,
                           "no memory for %zu bytes of temporaries", plan->workspace_length);
    const uint64_t started = request->measure ? now_ns() : 0;
    const int rc = run_steps(plan, workspace->data, request, st);
    nnport_return_arena(plan->arenas, workspace);
    if (request->measure) {
        const uint64_t ended = now_ns();
        request->hardware_ns = ended - started;
        request->driver_ns = ended - entered;
    }
    return rc;
}

static int create_store(void *context, void **store, nnport_status *st) {
    (void)context;
    *store = calloc(1, sizeof(arenas));
    return *store ? 0 : nnport_out_of_memory(st, "a store");
}

static void release_store(void *store) {
    nnport_free_arenas(store);
    free(store);
}

static size_t footprint(void *prepared) {
    const reference_plan *plan = prepared;
    return sizeof *plan + plan->graph->operand_count * sizeof *plan->places;
}

const nnport_driver nnport_reference_driver = {
    .size = sizeof(nnport_driver),
    .version = NNPORT_DRIVER_VERSION,
    .describe = describe,
    .supports = supports,
    .prepare = prepare,
    .execute = execute,
    .release = release,
    .create_store = create_store,
    .release_store = release_store,
    .footprint = footprint,
};

int nnport_reference_evaluate(const nnport_graph *graph, uint32_t operation,
                              const void *const *inputs, void *const *outputs, nnport_status *st) {
    const nnport_operation *op = &graph->operations[operation];
    tensor *tensors = alloc_array(op->input_count + op->output_count, sizeof *tensors);
    if (!tensors) return nnport_out_of_memory(st, "the operands of an operation");
    const op_call call = load_call(graph, op, tensors, st);
    for (uint32_t i = 0; i < op->input_count; i++) {
        const uint32_t lifetime = graph->operands[nnport_inputs_of(graph, op)[i]].lifetime;
        if (lifetime != NNPORT_CONSTANT && lifetime != NNPORT_OMITTED)
            tensors[i].data = (void *)inputs[i];
    }
    for (uint32_t i = 0; i < op->output_count; i++) call.out[i].data = outputs[i];
    const int rc = nnport_compute(&call) ? nnport_blame_operation(op, st) : 0;
    free(tensors);
    return rc;
}
