/* nnport conform: the driver conformance kit's options and reports. */
#include "conform/conform.h"
#include "command.h"
#include "files.h"
#include "junit.h"

#include <errno.h>
#include <nnport/nnport.h>
#include <unistd.h>

enum { DEVICE = 'd', THREADS = 't' };
enum { VECTORS = 0x100, CASE, SEED, SAMPLE, ROUNDS, TRIALS, TIMEOUT, MAX_FAILURES, JUNIT, JSON };
enum { DEFAULT_ROUNDS = 6, DEFAULT_TRIALS = 8, DEFAULT_TIMEOUT_S = 60 };

static const struct argp_option options[] = {
    {"device", DEVICE, "NAME", 0, "The device to test (nnport-cpu)"},
    {"vectors", VECTORS, "PATH", 0, "Also run the vectors in this folder or file"},
    {"case", CASE, "PATTERN", 0,
     "Run only the cases of this name, such as CONV_2D or '*/FLOAT16/*'"},
    {"sample", SAMPLE, "N", 0, "Run only N of the cases"},
    {"seed", SEED, "N", 0, "Seed for the cases, the sample and the trials (0)"},
    {"rounds", ROUNDS, "N", 0, "Generate N cases for each operation and choice of types (6)"},
    {"trials", TRIALS, "N", 0, "Run each case in N ways (8)"},
    {"threads", THREADS, "N", 0, "Offer the driver N threads (default, or 0: from 1 to 3)"},
    {"timeout", TIMEOUT, "SECONDS", 0, "Fail a trial that takes longer (60)"},
    {"max-failures", MAX_FAILURES, "N", 0, "Stop after N failures"},
    {"junit", JUNIT, "FILE", 0, "Write JUnit XML"},
    {"json", JSON, NULL, 0, "Print JSON"},
    {0},
};

typedef struct {
    conform_options options;
    const char *junit_path;
    uint32_t max_failures;
    bool json, terminal;
    uint32_t done, accepted, counts[OUTCOME_COUNT];
    uint64_t trials[MAX_FEATURES][OUTCOME_COUNT];
    char first_failure[1024]; /* for the error line, which may be all that a log keeps */
    json_t *operations;       /* by name: the counts of its cases */
    json_t *cases;            /* as junit.h has them */
} report;

static const char *const outcomes[] = {"passed", "failed", "skipped"};

static error_t parse(int key, char *argument, struct argp_state *state) {
    report *r = state->input;
    conform_options *o = &r->options;
    switch (key) {
    case DEVICE: o->device = argument; return 0;
    case VECTORS: o->vectors = path_option(state, "--vectors", argument); return 0;
    case CASE: o->pattern = argument; return 0;
    case SAMPLE: o->sample = count_option(state, "--sample", argument, 1, UINT32_MAX); return 0;
    case SEED: o->seed = count_option(state, "--seed", argument, 0, UINT32_MAX); return 0;
    case ROUNDS: o->rounds = count_option(state, "--rounds", argument, 0, 1000); return 0;
    case TRIALS: o->trials = count_option(state, "--trials", argument, 1, 100000); return 0;
    case THREADS: o->threads = count_option(state, "--threads", argument, 0, 64); return 0;
    case TIMEOUT:
        o->timeout_s = number_option(state, "--timeout", argument, 0.001, 86400);
        return 0;
    case MAX_FAILURES:
        r->max_failures = count_option(state, "--max-failures", argument, 1, UINT32_MAX);
        return 0;
    case JUNIT: r->junit_path = path_option(state, "--junit", argument); return 0;
    case JSON: r->json = true; return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

/* ---- The command that repeats a case. ---- */

static void put_word(FILE *to, const char *before, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    fprintf(to, "%s%s", before, quote);
    for (; *word; word++) *word == '\'' ? fputs("'\\''", to) : fputc(*word, to);
    fputs(quote, to);
}

static char *repeat_command(const conform_options *o, const char *name) {
    char *text = NULL;
    size_t length;
    FILE *to = must(open_memstream(&text, &length));
    for (char **setting = environ; *setting; setting++) {
        if (strncmp(*setting, "NNPORT_", strlen("NNPORT_")) != 0 || !strchr(*setting, '='))
            continue;
        fwrite(*setting, 1, strcspn(*setting, "="), to);
        put_word(to, "=", strchr(*setting, '=') + 1);
        fputc(' ', to);
    }
    put_word(to, "", program_invocation_name);
    put_word(to, " conform --device ", o->device);
    put_word(to, " --case ", name);
    if (o->vectors && strchr(name, ':')) put_word(to, " --vectors ", o->vectors);
    if (o->seed) fprintf(to, " --seed %u", o->seed);
    if (o->rounds > DEFAULT_ROUNDS) fprintf(to, " --rounds %u", o->rounds);
    if (o->trials > DEFAULT_TRIALS) fprintf(to, " --trials %u", o->trials);
    if (o->threads) fprintf(to, " --threads %u", o->threads);
    if (o->timeout_s != DEFAULT_TIMEOUT_S) fprintf(to, " --timeout %g", o->timeout_s);
    return must(fclose(to) ? NULL : text);
}

/* ---- As the cases come. ---- */

static void increase(json_t *counts, const char *key, bool by) {
    json_object_set_new(counts, key,
                        json_integer(json_integer_value(json_object_get(counts, key)) + by));
}

static void count(report *r, const char *operation, const case_result *result) {
    r->done++;
    r->accepted += result->accepted;
    r->counts[result->outcome]++;
    for (int f = 0; f < MAX_FEATURES; f++)
        for (int o = 0; o < OUTCOME_COUNT; o++) r->trials[f][o] += result->trials[f][o];
    if (!json_object_get(r->operations, operation))
        json_object_set_new(r->operations, operation, json_object());
    json_t *counts = json_object_get(r->operations, operation);
    increase(counts, "accepted", result->accepted);
    for (outcome o = 0; o < OUTCOME_COUNT; o++) increase(counts, outcomes[o], o == result->outcome);
}

static void note_failure(report *r, const char *name, const case_result *result, json_t *record) {
    if (!r->counts[FAILED])
        snprintf(r->first_failure, sizeof r->first_failure, "%s: %s", name, result->why);
    char *command = repeat_command(&r->options, name);
    json_object_set_new(record, "way", json_text(result->way));
    json_object_set_new(record, "repeat", json_text(command));
    if (!r->json) {
        say(stdout, "FAILED %s%s%s", name, *result->title ? " " : "", result->title);
        say(stdout, "  %s", result->why);
        if (*result->way) say(stdout, "  trial: %s", result->way);
        say(stdout, "  repeat: %s", command);
        fflush(stdout);
    }
    free(command);
}

static void clear_progress(const report *r) {
    if (r->terminal) fputs("\r\033[K", stderr);
}

/* One line that changes on a terminal, and otherwise a line for each tenth. */
static void show_progress(const report *r, uint32_t total) {
    const uint64_t steps = r->terminal ? 500 : total < 500 ? 0 : 10;
    if (r->done * steps / total == (r->done - 1) * steps / total) return;
    clear_progress(r);
    fprintf(stderr, "%u of %u cases, %u failed%s", r->done, total, r->counts[FAILED],
            r->terminal ? "" : "\n");
}

static bool hear(void *user, const char *name, const case_result *result, uint32_t total) {
    report *r = user;
    const char *operation = nnport_operation_name(result->operation);
    json_t *record =
        json_pack("{so ss ss sf}", "name", json_text(name), "operation", operation, "outcome",
                  outcomes[result->outcome], "seconds", (double)result->nanoseconds / 1e9);
    if (*result->title) json_object_set_new(record, "title", json_text(result->title));
    if (result->outcome != PASSED) json_object_set_new(record, "why", json_text(result->why));
    if (result->outcome == FAILED) {
        clear_progress(r);
        note_failure(r, name, result, record);
    }
    json_array_append_new(r->cases, record);
    count(r, operation, result);
    show_progress(r, total);
    return !r->max_failures || r->counts[FAILED] < r->max_failures;
}

/* ---- At the end. ---- */

static json_t *features_json(const report *r) {
    json_t *features = json_object();
    for (uint32_t f = 0; nnport_feature_name(f); f++) {
        json_t *counts = json_object();
        for (int o = 0; o < OUTCOME_COUNT; o++)
            json_object_set_new(counts, outcomes[o], json_integer((json_int_t)r->trials[f][o]));
        json_object_set_new(features, nnport_feature_name(f), counts);
    }
    return features;
}

static void print_table(const char *title, json_t *rows) {
    const char *name, *column;
    json_t *row, *number;
    printf("\n%-30s", title);
    json_object_foreach(json_object_iter_value(json_object_iter(rows)), column, number)
        printf(" %8s", column);
    json_object_foreach(rows, name, row) {
        printf("\n%-30s", name);
        json_object_foreach(row, column, number) printf(" %8lld", json_integer_value(number));
    }
    putchar('\n');
}

static void print_summary(const report *r) {
    json_t *features = features_json(r), *failures = json_array(), *record;
    size_t i;
    json_array_foreach(r->cases, i, record) if (json_object_get(record, "repeat"))
        json_array_append(failures, record);
    if (r->json) {
        json_say(stdout,
                 json_pack("{so si si si si sO sO sO}", "device", json_text(r->options.device),
                           "passed", r->counts[PASSED], "failed", r->counts[FAILED], "skipped",
                           r->counts[SKIPPED], "accepted", r->accepted, "operations", r->operations,
                           "features", features, "failures", failures));
    } else {
        print_table("Cases of", r->operations);
        print_table("Trials with", features);
        say(stdout, "%s", "");
        say(stdout, "%u passed, %u failed, %u skipped", r->counts[PASSED], r->counts[FAILED],
            r->counts[SKIPPED]);
    }
    json_decref(features);
    json_decref(failures);
}

static bool run_kit(report *r) {
    nnport_status st;
    const int rc = nnport_conform(&r->options, hear, r, &st);
    clear_progress(r);
    if (r->done) print_summary(r);
    if (r->done && r->junit_path) {
        FILE *file = files_stage(r->junit_path);
        if (file) junit_write(file, r->options.device, r->cases);
        if (!file || !files_commit()) return false;
    }
    if (rc) return fail("%s", st.why);
    if (r->counts[FAILED])
        return fail("%s failed %u of %u cases; first %s", r->options.device, r->counts[FAILED],
                    r->done, r->first_failure);
    if (r->accepted) return true;
    const char *why = json_string_value(json_object_get(json_array_get(r->cases, 0), "why"));
    return fail("%s ran none of the %u cases%s%s", r->options.device, r->done,
                why ? "; of the first, " : "", why ? why : "");
}

bool command_conform(int argc, char **argv) {
    static const struct argp parser = {
        options, parse, NULL,
        "Tests a driver on generated cases, and on folders of conformance vectors.\v"
        "Examples:\n"
        "  nnport conform --device example\n"
        "  nnport conform --device armnn --vectors cts/ --junit report.xml"};
    report r = {{"nnport-cpu", .rounds = DEFAULT_ROUNDS, .trials = DEFAULT_TRIALS,
                 .timeout_s = DEFAULT_TIMEOUT_S},
                .terminal = isatty(STDERR_FILENO)};
    argp_parse(&parser, argc, argv, 0, NULL, &r);
    r.operations = json_object();
    r.cases = json_array();
    const bool ok = run_kit(&r);
    json_decref(r.operations);
    json_decref(r.cases);
    return ok;
}
