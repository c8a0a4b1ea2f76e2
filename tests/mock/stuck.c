/* A plug-in that wins every operation, and never returns from the entry that STUCK_IN names. It
 * first writes a line. */
#include <nnport/driver.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void enter(const char *entry) {
    const char *wanted = getenv("STUCK_IN");
    if (!wanted || strcmp(wanted, entry) != 0 || write(STDOUT_FILENO, "busy\n", 5) < 0) return;
    for (;;) pause();
}

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    (void)context, (void)host, (void)st;
    enter("describe");
    info->flags = NNPORT_TAKES_EXTENDED;
    info->name = "stuck";
    info->version = "1";
    info->feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8;
    info->float32 = info->float16 = info->quantised = info->other = (nnport_figures){1e-6f, 1e-6f};
    return 0;
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context, (void)st;
    for (uint32_t i = 0; i < graph->operation_count; i++) verdicts[i].taken = true;
    return 0;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context, (void)options, (void)st;
    enter("prepare");
    *prepared = (void *)graph;
    return 0;
}

/* The first run is quick. */
static int execute(void *prepared, nnport_request *request, nnport_status *st) {
    (void)prepared, (void)request, (void)st;
    static int runs;
    if (runs++) enter("execute");
    return 0;
}

static void release(void *prepared) { (void)prepared; }

const nnport_driver *nnport_plugin(void) {
    static const nnport_driver driver = {
        sizeof driver, NNPORT_DRIVER_VERSION, NULL, describe, supports, prepare, execute, release};
    return &driver;
}
