/* nnport run: a model on one set of files, or on each file of a folder. */
#include "draw.h"
#include "interrupts.h"
#include "npy.h"
#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT = 'o', LABELS = 'l', RANDOM = 'r' };
enum { DRAW = 0x200, TOP, THRESHOLD, CHANNELS, EACH_WINDOW, PLAIN };

typedef struct {
    model model;
    const char *output_folder, *labels_path, *draw_path;
    bool random, each, plain;
    input_options inputs;
    findings_options findings_options;
    labels labels;
} job;

static const struct argp_option options[] = {
    {"random", RANDOM, NULL, 0, "Fill the inputs that have no file with seeded values", 2},
    {.doc = "Results:", .group = 3},
    {"output", OUTPUT, "DIR", 0, "Write DIR/output_0.npy and so on"},
    {"labels", LABELS, "FILE", 0,
     "The classes' names, one a line or in a table (default: those in the model)"},
    {"top", TOP, "N", 0, "Print the best N classes (default 5)"},
    {"threshold", THRESHOLD, "SCORE", 0,
     "The least score of a box or of a mask's foreground (default 0.5)"},
    {"channels", CHANNELS, "first|last", 0,
     "Where a mask has its classes (default: by the input's shape)"},
    {"each", EACH_WINDOW, NULL, 0,
     "Give the classes of each window of a long sound, not their mean"},
    {"plain", PLAIN, NULL, 0, "Print the outputs as they are, not as classes, boxes or a mask"},
    {"draw", DRAW, "FILE", 0, "Write the picture with its boxes, mask or classes, as PNG or JPEG"},
    {0},
};

static channel_place channels_option(const struct argp_state *state, const char *text) {
    if (!strcmp(text, "first")) return CHANNELS_FIRST;
    if (strcmp(text, "last") != 0)
        argp_error(state, "--channels: expected first or last, found '%s'", text);
    return CHANNELS_LAST;
}

static error_t parse(int key, char *argument, struct argp_state *state) {
    job *j = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &j->model;
        state->child_inputs[1] = &j->inputs;
        return 0;
    case RANDOM: j->random = true; return 0;
    case OUTPUT: j->output_folder = path_option(state, "--output", argument); return 0;
    case LABELS: j->labels_path = argument; return 0;
    case TOP:
        j->findings_options.top = count_option(state, "--top", argument, 1, INT32_MAX);
        return 0;
    case THRESHOLD:
        j->findings_options.threshold = number_option(state, "--threshold", argument, -1e6, 1e6);
        return 0;
    case CHANNELS: j->findings_options.mask_channels = channels_option(state, argument); return 0;
    case EACH_WINDOW: j->each = true; return 0;
    case PLAIN: j->plain = true; return 0;
    case DRAW: j->draw_path = path_option(state, "--draw", argument); return 0;
    case ARGP_KEY_END:
        if (j->plain && (j->labels_path || j->draw_path))
            argp_error(state, "--plain goes with neither --labels nor --draw");
        return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

/* Labels that the model packs are a convenience: a fault in them does not stop the run. */
static bool read_labels(job *j) {
    if (j->labels_path) return labels_read(j->labels_path, &j->labels);
    const tensor *t;
    for (uint32_t i = 0;
         !j->plain && !j->labels.count && (t = nnport_runner_output(j->model.runner, i)); i++) {
        const char *name = model_metadata(&j->model, t).label_file;
        if (!name) continue;
        j->findings_options.labelled_output = i;
        if (labels_read_packed(j->model.path, name, &j->labels)) continue;
        warn_of_failure();
        labels_free(&j->labels);
    }
    return true;
}

/* ---- One set of inputs. ---- */

typedef struct {
    input_sources sources;
    results results;
    findings *findings; /* for each window of the results */
} outcome;

static bool interpret(const job *j, const outcome *o, size_t window, findings *f) {
    if (j->plain) return true;
    findings_options how = j->findings_options;
    how.labels = &j->labels;
    /* A picture of features has the shape of a mask, so it is read as one only on some
     * sign that it is. */
    how.expect_mask = j->draw_path || j->labels.count || how.mask_channels;
    how.average_rows = o->sources.sound.samples && !j->each;
    outputs from = results_window(&o->results, window);
    bool ok =
        findings_read(&j->model, from, &how, f) || fail("%s: %s", j->labels.source, failure());
    free(from.tensors);
    if (!ok && j->labels.packed) remark("%s", failure());
    return ok || j->labels.packed;
}

/* The mean of a classifier's scores says what a sound holds. Any other mean is likely to
 * say nothing. */
static bool run_other_windows(const job *j, outcome *o) {
    findings first = {0};
    bool ok = interpret(j, o, 0, &first), averaged = first.kind == FOUND_CLASSES && !j->each;
    findings_free(&first);
    if (!ok) return false;
    if (!averaged) return results_stack_windows(&j->model, &o->sources, &o->results);
    remark("a sound is longer than the input, so the outputs are averaged over its windows; --each "
           "gives those of each");
    return results_average_windows(&j->model, &o->sources, &o->results);
}

static bool compute(const job *j, outcome *o) {
    if (!input_load_all(&j->model, &j->inputs, &o->sources) ||
        !results_compute(&j->model, &o->results))
        return false;
    if (input_window_count(&o->sources) > 1 && !run_other_windows(j, o)) return false;
    o->findings = zeroed(o->results.windows, sizeof *o->findings);
    for (size_t window = 0; window < o->results.windows; window++)
        if (!interpret(j, o, window, &o->findings[window])) return false;
    return true;
}

static bool stage_outputs(outputs all, const char *folder) {
    for (uint32_t i = 0; i < all.count; i++) {
        char *path = formatted("%s/output_%u.npy", folder, i);
        FILE *file = files_stage(path);
        free(path);
        if (!file) return false;
        npy_write(file, &all.tensors[i]);
    }
    return true;
}

static bool write_files(const outcome *o, const char *output_folder, const char *draw_path) {
    if (draw_path && o->results.windows > 1)
        return fail("--draw: expected one result, found one for each window");
    return (!output_folder || stage_outputs(o->results.all, output_folder)) &&
           (!draw_path || draw_findings(&o->sources.picture, o->findings, draw_path)) &&
           files_commit();
}

/* In seconds. */
static double start_of(const outcome *o, size_t window) {
    return (double)(window * o->sources.window_length) / o->sources.sound.rate;
}

static void print_text(const outcome *o) {
    for (size_t window = 0; window < o->results.windows; window++) {
        outputs part = results_window(&o->results, window);
        if (o->results.windows > 1)
            say(stdout, "window %zu, from %.3f s:", window, start_of(o, window));
        report_print(part, &o->findings[window]);
        free(part.tensors);
    }
}

static void print_json(const job *j, const outcome *o) {
    const bindings *files = &j->inputs.files;
    json_t *line = json_pack("{so*}", "file", files->count ? json_text(files->paths[0]) : NULL);
    bool stacked = o->results.windows > 1;
    report_add_json(o->results.all, stacked ? &(findings){0} : o->findings, line);
    if (stacked) json_object_set_new(line, "windows", json_array());
    for (size_t window = 0; stacked && window < o->results.windows; window++) {
        outputs part = results_window(&o->results, window);
        json_t *entry = json_pack("{sf}", "start", start_of(o, window));
        report_add_json(part, &o->findings[window], entry);
        json_array_append_new(json_object_get(line, "windows"), entry);
        free(part.tensors);
    }
    json_say(stdout, line);
}

/* Holds interrupts once there is a result. */
static bool run_once(const job *j, const char *output_folder, const char *draw_path) {
    outcome o = {0};
    bool ok = compute(j, &o);
    interrupts_hold();
    ok = ok && write_files(&o, output_folder, draw_path);
    if (ok) {
        remarks_print();
        if (j->model.json)
            print_json(j, &o);
        else
            print_text(&o);
    }
    files_discard();
    for (size_t window = 0; o.findings && window < o.results.windows; window++)
        findings_free(&o.findings[window]);
    free(o.findings);
    results_free(&o.results);
    input_sources_free(&o.sources);
    return ok;
}

/* ---- Folders. ---- */

/* What cannot be looked at counts as a plain file, so that opening it gives the reason. */
static mode_t mode_of(const char *path) {
    struct stat status;
    return stat(path, &status) ? S_IFREG : status.st_mode;
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

/* The cursor is left at the bar's start, so that a line of results on the same terminal
 * replaces it. */
static void show_progress(int done, int count) {
    static const char bar[] = "##############################";
    if (!isatty(STDERR_FILENO)) return;
    fputs("\r\033[K", stderr);
    int width = sizeof bar - 1;
    if (done < count)
        fprintf(stderr, "[%-*.*s] %d/%d\r", width, (int)((int64_t)width * done / count), bar, done,
                count);
}

static bool run_entry(job *j, const char *path, const char *name) {
    char *output_folder = j->output_folder ? formatted("%s/%s", j->output_folder, name) : NULL;
    char *draw_path = j->draw_path ? formatted("%s/%s.png", j->draw_path, name) : NULL;
    j->inputs.files.paths[0] = path;
    bool ok = model_check(&j->model, nnport_runner_reset(j->model.runner)) &&
              run_once(j, output_folder, draw_path);
    if (!ok)
        json_say(stdout,
                 json_pack("{so so}", "file", json_text(path), "error", json_text(failure())));
    remarks_discard();
    fflush(stdout);
    interrupts_release();
    free(output_folder);
    free(draw_path);
    return ok;
}

static bool run_folder(job *j) {
    const char *folder = j->inputs.files.paths[0];
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort), tried = 0, failed = 0;
    if (count < 0) return fail("%s: cannot open: %s", folder, strerror(errno));
    j->model.json = true;
    remarks_print(); /* those about the labels and the order, which hold for every file */
    for (int i = 0; i < count; i++) {
        char *path = formatted("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                               entries[i]->d_name);
        show_progress(i, count);
        if (S_ISREG(mode_of(path))) {
            tried++;
            failed += !run_entry(j, path, entries[i]->d_name);
        }
        free(path);
        free(entries[i]);
    }
    show_progress(count, count);
    free(entries);
    if (!tried) return fail("%s: expected files, found none", folder);
    return !failed || fail("%s: %d of %d files failed", folder, failed, tried);
}

static bool run_job(job *j) {
    if (!model_open(&j->model)) return false;
    bindings *files = &j->inputs.files;
    uint32_t inputs = nnport_runner_input_count(j->model.runner);
    if (files->count > inputs || (files->count < inputs && !j->random))
        return fail("%s: expected %u input%s, found %u: give -i FILE for each, or --random",
                    j->model.path, inputs, inputs == 1 ? "" : "s", files->count);
    if (!bindings_resolve(&j->model, files) || !read_labels(j)) return false;
    if (files->count && S_ISDIR(mode_of(files->paths[0]))) return run_folder(j);
    return run_once(j, j->output_folder, j->draw_path);
}

bool command_run(int argc, char **argv) {
    static const struct argp_child children[] = {
        {&model_parser, 0, "The model:", 100},
        {&input_arguments, 0, "Inputs; the first may be a folder:", 1},
        {0}};
    static const struct argp parser = {
        options, parse, NULL,
        "Runs a model on one file for each of its inputs, or on each file of a folder.\v"
        "Examples:\n"
        "  nnport run mobilenet.tflite -i parrot.jpg --labels labels.txt\n"
        "  nnport run ssd.tflite -i street.jpg --draw boxes.png\n"
        "  nnport run yamnet.tflite -i bark.wav\n"
        "  nnport run mobilenet.tflite -i photos/ > results.jsonl\n"
        "  nnport run encoder.tflite -i ids.npy -i mask.npy -o results",
        children};
    job j = {.findings_options = {.top = 5, .threshold = 0.5}};
    argp_parse(&parser, argc, argv, 0, NULL, &j);
    bool ok = run_job(&j);
    labels_free(&j.labels);
    model_close(&j.model);
    return ok;
}
