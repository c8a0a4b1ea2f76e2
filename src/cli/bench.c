/* nnport bench: the time of whole runs. */
#include "files.h"
#include "model.h"
#include "timing.h"

enum { RUNS = 'n', SECONDS = 's', WARMUP = 'w' };
enum { MIN_TIMED_RUNS = 5, MAX_RUNS = 1000000 };

typedef struct {
    model model;
    uint32_t runs, warmup; /* no runs: as many as fit in `seconds` */
    double seconds;
} bench;

static const struct argp_option options[] = {
    {"runs", RUNS, "N", 0, "Time exactly N runs"},
    {"seconds", SECONDS, "S", 0, "Otherwise, time runs for this long (default 1)"},
    {"warmup", WARMUP, "N", 0, "Runs to leave out, after the first (default 2)"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    bench *b = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &b->model; return 0;
    case RUNS: b->runs = count_option(state, "--runs", argument, 1, MAX_RUNS); return 0;
    case SECONDS: b->seconds = number_option(state, "--seconds", argument, 0, 86400); return 0;
    case WARMUP: b->warmup = count_option(state, "--warmup", argument, 0, MAX_RUNS); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

/* getrusage() would not do: its peak starts at that of the process which started this one. */
static bool peak_resident_mb(double *megabytes) {
    bytes status;
    const char *field = file_read("/proc/self/status", 1 << 20, &status)
                            ? strstr((char *)status.data, "VmHWM:")
                            : NULL;
    bool found = field;
    if (found) *megabytes = strtod(field + strlen("VmHWM:"), NULL) / 1024;
    free(status.data);
    return found || fail("/proc/self/status: cannot read the peak of resident memory");
}

static bool time_run(const model *m, double *ms) {
    double start = now_ms();
    int result = nnport_runner_run(m->runner);
    *ms = now_ms() - start;
    return model_check(m, result);
}

static bool measure(bench *b, double *times) {
    model *m = &b->model;
    double start = now_ms(), first_run_ms, rss_mb;
    if (!model_open(m)) return false;
    double open_ms = now_ms() - start;
    model_randomise(m);
    if (!time_run(m, &first_run_ms)) return false;
    for (uint32_t i = 0; i < b->warmup; i++)
        if (!time_run(m, times)) return false;
    if (!peak_resident_mb(&rss_mb)) return false; /* before the list of times can add to it */

    uint32_t runs = 0;
    double end = now_ms() + b->seconds * 1e3;
    while (b->runs ? runs < b->runs : runs < MIN_TIMED_RUNS || (runs < MAX_RUNS && now_ms() < end))
        if (!time_run(m, &times[runs++])) return false;

    double median = quantile(times, runs, 0.5), p90 = quantile(times, runs, 0.9),
           least = quantile(times, runs, 0);
    if (m->json) {
        json_say(stdout,
                 json_pack("{so ss? ss si si sf sf sf sf sf sf}", "model", json_text(m->path),
                           "device", m->options.device, "isa", nnport_get_isa(), "threads",
                           (int)model_threads(m), "runs", (int)runs, "median_ms", median, "p90_ms",
                           p90, "min_ms", least, "open_ms", open_ms, "first_result_ms",
                           open_ms + first_run_ms, "peak_rss_mb", rss_mb));
        return true;
    }
    say(stdout, "%s: runs %u, threads %u, %s", m->path, runs, model_threads(m), nnport_get_isa());
    say(stdout, "median        %10.3f ms", median);
    say(stdout, "p90           %10.3f ms", p90);
    say(stdout, "min           %10.3f ms", least);
    say(stdout, "first result  %10.3f ms (%.3f to open)", open_ms + first_run_ms, open_ms);
    say(stdout, "peak RSS      %10.1f MB", rss_mb);
    return true;
}

bool command_bench(int argc, char **argv) {
    static const struct argp parser = {
        options, parse, NULL,
        "Times whole runs of a model on seeded random input.\v"
        "Example:\n  nnport bench mobilenet.tflite --threads 1 --json",
        model_arguments};
    bench b = {.seconds = 1, .warmup = 2};
    argp_parse(&parser, argc, argv, 0, NULL, &b);
    double *times = zeroed(MAX_RUNS, sizeof *times);
    bool ok = measure(&b, times);
    free(times);
    model_close(&b.model);
    return ok;
}
