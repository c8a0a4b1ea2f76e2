/* nnport profile: the time of each step of a run. */
#include <inttypes.h>

#include "files.h"
#include "model.h"
#include "timing.h"

enum { RUNS = 'n', TRACE = 0x200 };
enum { WARMUP_RUNS = 3, MAX_TIMES = 1 << 24 };

/* A step, or the sum of several. */
typedef struct {
    char *kernel, *device;
    uint32_t *sources, source_count, step_count;
    double ms, multiplies;
    double ideal_ms; /* for those multiplies at the threads' peak */
    bool quantised;
    uint64_t tiles;   /* 0 if unknown, and for a sum */
    double serial_ms; /* in steps of one tile */
    double *times;    /* one per run */
} step;

typedef struct {
    model model;
    uint32_t runs;
    const char *trace_path;
    listing list;
    step *steps;
    size_t step_count, room;
    uint32_t run;
    size_t next;    /* the step that this run has reached */
    double peak[2]; /* one core's multiply-adds per second: float32, 8-bit */
} profile;

static const struct argp_option options[] = {
    {"runs", RUNS, "N", 0, "Take each step's median over N runs (default 21)"},
    {"trace", TRACE, "FILE", 0, "Write the steps as a trace that Perfetto opens"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    profile *p = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &p->model; return 0;
    case RUNS: p->runs = count_option(state, "--runs", argument, 1, 100000); return 0;
    case TRACE: p->trace_path = path_option(state, "--trace", argument); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static int compare_sources(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void describe_step(void *user, const nnport_step_profile *seen) {
    profile *p = user;
    if (++p->next > MAX_TIMES / p->runs) return;
    if (p->step_count == p->room)
        p->steps = must(reallocarray(p->steps, p->room = 2 * p->room + 64, sizeof(step)));
    step *s = &p->steps[p->step_count++];
    *s = (step){.kernel = must(strdup(seen->kernel)),
                .device = must(strdup(seen->device)),
                .step_count = 1};
    s->multiplies = (double)seen->multiplies;
    s->quantised = seen->quantised;
    if (seen->size > offsetof(nnport_step_profile, tiles)) s->tiles = seen->tiles;
    s->times = zeroed(p->runs, sizeof *s->times);
    s->sources = zeroed(seen->source_count, sizeof *s->sources);
    for (uint32_t i = 0; i < seen->source_count; i++)
        if (seen->sources[i] < p->list.graph->operation_count)
            s->sources[s->source_count++] = seen->sources[i];
    qsort(s->sources, s->source_count, sizeof *s->sources, compare_sources);
}

static void time_step(void *user, const nnport_step_profile *seen) {
    profile *p = user;
    if (p->next < p->step_count) p->steps[p->next].times[p->run] = (double)seen->nanoseconds * 1e-6;
    p->next++;
}

/* The state is reset, so that a model with loops takes the same steps each time. */
static bool run_with(profile *p, nnport_profiler profiler) {
    const model *m = &p->model;
    p->next = 0;
    return model_check(m, nnport_runner_reset(m->runner)) &&
           model_check(m, nnport_runner_set_profiler(m->runner, profiler, p)) &&
           model_check(m, nnport_runner_run(m->runner));
}

static bool measure(profile *p) {
    model *m = &p->model;
    if (!model_open(m) || !model_check(m, nnport_measure_peak(&p->peak[0], &p->peak[1])))
        return false;
    model_randomise(m);
    for (int i = 0; i < WARMUP_RUNS; i++)
        if (!run_with(p, NULL)) return false;
    if (!model_list(m, &p->list) || !run_with(p, describe_step)) return false;
    if (p->next > p->step_count)
        return fail("%s: %zu steps are too many to time %u times: lower --runs", m->path, p->next,
                    p->runs);
    for (p->run = 0; p->run < p->runs; p->run++) {
        if (!run_with(p, time_step)) return false;
        if (p->next != p->step_count)
            return fail("%s: expected %zu steps in every run, found %zu", m->path, p->step_count,
                        p->next);
    }
    for (size_t i = 0; i < p->step_count; i++) {
        step *s = &p->steps[i];
        s->ms = quantile(s->times, p->runs, 0.5);
        s->serial_ms = s->tiles == 1 ? s->ms : 0;
        s->ideal_ms = 1e3 * s->multiplies / (p->peak[s->quantised] * model_threads(m));
    }
    return true;
}

static void add_step(step *sum, const step *s) {
    sum->step_count++;
    sum->ms += s->ms;
    sum->multiplies += s->multiplies;
    sum->serial_ms += s->serial_ms;
    sum->ideal_ms += s->ideal_ms;
}

static int slowest_first(const void *a, const void *b) {
    return compare_times(&((const step *)b)->ms, &((const step *)a)->ms);
}

/* Sums of the steps, ended by one that counts none. They borrow the steps' names. */
static step *totals(const profile *p, bool by_kernel) {
    step *sums = zeroed(p->step_count + 1, sizeof *sums);
    size_t count = 0;
    for (size_t i = 0; i < p->step_count; i++) {
        const step *s = &p->steps[i];
        size_t j = 0;
        while (j < count && (strcmp(sums[j].device, s->device) ||
                             (by_kernel && strcmp(sums[j].kernel, s->kernel))))
            j++;
        if (j == count)
            sums[count++] = (step){.kernel = by_kernel ? s->kernel : NULL, .device = s->device};
        add_step(&sums[j], s);
    }
    qsort(sums, count, sizeof *sums, slowest_first);
    return sums;
}

static json_t *step_json(const profile *p, const step *s) {
    json_t *row =
        json_pack("{so* so sf sI so}", "kernel", s->kernel ? json_text(s->kernel) : NULL, "device",
                  json_text(s->device), "median_ms", s->ms, "multiplies", (json_int_t)s->multiplies,
                  "share_of_peak", json_figure(s->ideal_ms / s->ms));
    if (!s->sources) {
        json_object_set_new(row, "steps", json_integer(s->step_count));
        return row;
    }
    json_object_set_new(row, "tiles", s->tiles ? json_integer((json_int_t)s->tiles) : json_null());
    json_t *operations = json_array();
    for (uint32_t i = 0; i < s->source_count; i++)
        json_array_append_new(
            operations, json_pack("{si ss}", "index", (int)s->sources[i], "name",
                                  nnport_operation_name(p->list.operations[s->sources[i]].code)));
    json_object_set_new(row, "operations", operations);
    return row;
}

static json_t *steps_json(const profile *p, const step *steps) {
    json_t *rows = json_array();
    for (size_t i = 0; i < p->step_count && steps[i].step_count; i++)
        json_array_append_new(rows, step_json(p, &steps[i]));
    return rows;
}

/* The Trace Event format, with the median times laid end to end. */
static bool write_trace(const profile *p) {
    FILE *file = files_stage(p->trace_path);
    if (!file) return false;
    json_t *events = json_array();
    double start_us = 0;
    for (size_t i = 0; i < p->step_count; i++) {
        const step *s = &p->steps[i];
        json_array_append_new(events, json_pack("{so so ss sf sf si si so}", "name",
                                                json_text(s->kernel), "cat", json_text(s->device),
                                                "ph", "X", "ts", start_us, "dur", s->ms * 1e3,
                                                "pid", 1, "tid", 1, "args", step_json(p, s)));
        start_us += s->ms * 1e3;
    }
    json_say(file, json_pack("{so}", "traceEvents", events));
    return files_commit();
}

/* "#3 CONV_2D ADD [1,56,56,144] -> [1,56,56,24]", cut short if it is long. */
static void name_sources(const profile *p, const step *s, char *text, size_t size) {
    if (!s->source_count) return;
    FILE *to = must(fmemopen(text, size - 1, "w"));
    const nnport_graph *graph = p->list.graph;
    const nnport_operation *first = &p->list.operations[s->sources[0]], *last = first;
    fprintf(to, "#%u", s->sources[0]);
    for (uint32_t i = 0; i < s->source_count; i++) {
        last = &p->list.operations[s->sources[i]];
        fprintf(to, " %s", nnport_operation_name(last->code));
    }
    if (first->input_count && last->output_count)
        fprintf(to, " %s -> %s",
                shape_phrase(&graph->operands[nnport_inputs_of(graph, first)[0]].shape, 0).text,
                shape_phrase(&graph->operands[nnport_outputs_of(graph, last)[0]].shape, 0).text);
    fclose(to);
}

static void print_row(size_t number, const step *s, double total_ms, int width, const char *name,
                      const char *rest) {
    char rate[64] = "", tiles[32] = "";
    if (s->tiles) snprintf(tiles, sizeof tiles, "%" PRIu64, s->tiles);
    if (s->multiplies && s->ms)
        snprintf(rate, sizeof rate, "%8.1f %5.1f%%", s->multiplies / s->ms * 1e-6,
                 100 * s->ideal_ms / s->ms);
    say(stdout, "%5zu %10.1f %5.1f%% %15s %6s  %-*s%s%s", number, s->ms * 1e3,
        total_ms ? 100 * s->ms / total_ms : 0, rate, tiles, *rest ? width : 0, name,
        *rest ? "  " : "", rest);
}

static void print_heading(const char *number, int width, const char *name, const char *rest) {
    fputc('\n', stdout);
    say(stdout, "%5s %10s %6s %8s %6s %6s  %-*s%s%s", number, "us", "time", "GMAC/s", "peak",
        strcmp(number, "step") ? "" : "tiles", *rest ? width : 0, name, *rest ? "  " : "", rest);
}

static void print_tables(const profile *p, const step *kernels, const step *devices,
                         const step *total) {
    int width = (int)strlen("kernel");
    for (const step *s = kernels; s->step_count; s++)
        if ((int)strlen(s->kernel) > width) width = (int)strlen(s->kernel);
    say(stdout,
        "%s: runs %u, threads %u, %s; one core's peak is %.1f GMAC/s in float32 and %.1f in 8 bits",
        p->model.path, p->runs, model_threads(&p->model), nnport_get_isa(), p->peak[0] * 1e-9,
        p->peak[1] * 1e-9);
    print_heading("step", width, "kernel", "operations");
    for (size_t i = 0; i < p->step_count; i++) {
        char sources[160] = "";
        name_sources(p, &p->steps[i], sources, sizeof sources);
        print_row(i, &p->steps[i], total->ms, width, p->steps[i].kernel, sources);
    }
    print_heading("steps", width, "kernel", "device");
    for (const step *s = kernels; s->step_count; s++)
        print_row(s->step_count, s, total->ms, width, s->kernel, s->device);
    print_heading("steps", width, "device", "");
    for (const step *s = devices; s->step_count; s++)
        print_row(s->step_count, s, total->ms, width, s->device, "");
    print_row(total->step_count, total, total->ms, width, "total", "");
    say(stdout, "serial share: %.1f%% of the time is in steps of one tile",
        total->ms ? 100 * total->serial_ms / total->ms : 0);
}

static void report(const profile *p) {
    step *kernels = totals(p, true), *devices = totals(p, false), total = {0};
    for (size_t i = 0; i < p->step_count; i++) add_step(&total, &p->steps[i]);
    if (p->model.json)
        json_say(stdout,
                 json_pack("{so ss si si s{so so} sf so so so so so}", "model",
                           json_text(p->model.path), "isa", nnport_get_isa(), "threads",
                           (int)model_threads(&p->model), "runs", (int)p->runs, "core_peak",
                           "float32", json_figure(p->peak[0]), "int8", json_figure(p->peak[1]),
                           "total_ms", total.ms, "serial_share",
                           json_figure(total.serial_ms / total.ms), "share_of_peak",
                           json_figure(total.ideal_ms / total.ms), "steps", steps_json(p, p->steps),
                           "kernels", steps_json(p, kernels), "devices", steps_json(p, devices)));
    else
        print_tables(p, kernels, devices, &total);
    free(kernels);
    free(devices);
}

bool command_profile(int argc, char **argv) {
    static const struct argp parser = {
        options, parse, NULL,
        "Times each step of a model on seeded random input, and shows its kernel, its "
        "operations, its share of the threads' measured peak, and the tiles that they can share.\v"
        "Example:\n  nnport profile mobilenet.tflite --threads 1 --trace trace.json",
        model_arguments};
    profile p = {.runs = 21};
    argp_parse(&parser, argc, argv, 0, NULL, &p);
    bool ok = measure(&p) && (!p.trace_path || write_trace(&p));
    if (ok) report(&p);
    for (size_t i = 0; i < p.step_count; i++) {
        free(p.steps[i].kernel);
        free(p.steps[i].device);
        free(p.steps[i].sources);
        free(p.steps[i].times);
    }
    free(p.steps);
    free(p.list.operations);
    model_close(&p.model);
    return ok;
}
