/* The driver table of nnport-cpu, and the order of its compiler's stages. */
#include <stdlib.h>

#include "base/clock.h"
#include "drivers/cpu/cpu.h"
#include "drivers/cpu/isa.h"
#include "drivers/cpu/lower/lower.h"
#include "drivers/cpu/passes/passes.h"
#include "drivers/cpu/schedule/schedule.h"

static const nnport_host *runtime;

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)context;
    (void)st;
    runtime = host;
    const nnport_figures fast = {.time = 0.01f, .power = 0.01f};
    *info = (nnport_device_info){.size = sizeof *info,
                                 .flags = NNPORT_TAKES_EXTENDED | NNPORT_KEEPS_CONSTANTS,
                                 .name = "nnport-cpu",
                                 .version = NNPORT_VERSION,
                                 .description =
                                     "compiles whole graphs into vector kernels, on all cores",
                                 .feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8,
                                 .type = ANEURALNETWORKS_DEVICE_CPU,
                                 .float32 = fast,
                                 .float16 = fast,
                                 .quantised = fast,
                                 .other = fast};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context;
    (void)st;
    for (uint32_t i = 0; i < graph->operation_count; i++)
        nnport_cpu_judge(graph, &graph->operations[i], &verdicts[i]);
    return 0;
}

static uint32_t switched_off(void) {
    const char *names = getenv("NNPORT_CPU_OFF");
    return !names ? 0
                  : (strstr(names, "winograd") ? OFF_WINOGRAD : 0) |
                        (strstr(names, "fusion") ? OFF_FUSION : 0);
}

static void run_pass(program *p, void (*pass)(program *p)) {
    pass(p);
    nnport_prune(p);
}

static int compile(program *p, const nnport_graph *graph, const nnport_prepare_options *options,
                   nnport_status *st) {
    if (setjmp(p->out_of_memory)) return nnport_out_of_memory(st, "compiling for nnport-cpu");
    nnport_lower(p, graph);
    nnport_prune(p);
    run_pass(p, nnport_keep_sums_quantised);
    run_pass(p, nnport_make_tables);
    run_pass(p, nnport_split_folds);
    if (!(p->off & OFF_FUSION)) {
        run_pass(p, nnport_match_functions);
        run_pass(p, nnport_fuse_epilogues);
        run_pass(p, nnport_hoist_strides);
        run_pass(p, nnport_absorb_flips);
        run_pass(p, nnport_write_pieces_in_place);
        run_pass(p, nnport_chain_scalings);
    }
    run_pass(p, nnport_elide_output_copies);
    run_pass(p, nnport_plan_nodes);
    if (deadline_passed(options->deadline_ns))
        return nnport_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                           "the deadline passed before the weights were packed");
    nnport_store_constants(p);
    nnport_keep_constants(p, options);
    if (!(p->off & OFF_FUSION)) {
        nnport_join_siblings(p);
        nnport_make_chains(p);
        nnport_make_strips(p);
    }
    nnport_place_values(p);
    nnport_cut_tiles(p);
    nnport_settle(p);
    return 0;
}

static void release(void *prepared) {
    program *p = prepared;
    nnport_release_constants(p);
    if (p->owns_store) nnport_store_free(p->store);
    nnport_free_program(p);
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    program *p = calloc(1, sizeof *p);
    if (p) p->store = options->store ? options->store : nnport_store_create();
    if (!p || !p->store) {
        free(p);
        return nnport_out_of_memory(st, "a program");
    }
    p->owns_store = !options->store;
    p->threads = MAX(options->threads, 1);
    p->own_pools = options->own_pools;
    p->host = runtime;
    p->k = nnport_best_kernels();
    p->off = switched_off();
    const int rc = compile(p, graph, options, st);
    if (rc) {
        release(p);
        return rc;
    }
    nnport_free_temporaries(p);
    *prepared = p;
    return 0;
}

static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    return nnport_run(prepared, request, st);
}

static int create_store(void *context, void **made, nnport_status *st) {
    (void)context;
    *made = nnport_store_create();
    return *made ? 0 : nnport_out_of_memory(st, "a store");
}

static void release_store(void *made) { nnport_store_free(made); }

static size_t footprint(void *prepared) { return ((const program *)prepared)->footprint; }

const nnport_driver nnport_cpu_driver = {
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
