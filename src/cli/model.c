#include "model.h"

#include <math.h>

enum { DEVICE = 'd', THREADS = 't', JSON = 0x100, SIGNATURE, SHAPE, SEED, TIME_LIMIT };

static const struct argp_option options[] = {
    {"device", DEVICE, "NAME", 0, "Use this device alone (see `nnport devices`)"},
    {"threads", THREADS, "N", 0, "Use at most N threads (default, or 0: one per physical core)"},
    {"signature", SIGNATURE, "NAME", 0, "Use this signature, not the model's main graph"},
    {"shape", SHAPE, "D,D,...", 0, "Size the next input, where the model leaves dimensions open"},
    {"seed", SEED, "N", 0,
     "Seed for random inputs (default 0), and for the model's random operators"},
    {"time-limit", TIME_LIMIT, "SECONDS", 0,
     "Fail a run of the model that takes longer (default, or 0: no limit)"},
    {"json", JSON, NULL, 0, "Print JSON"},
    {0},
};

static void parse_shape(const struct argp_state *state, char *text, nnport_shape *shape) {
    for (const char *size; (size = strsep(&text, ",x"));) {
        if (shape->rank == NNPORT_MAX_RANK)
            argp_error(state, "--shape: expected at most %d dimensions, found more",
                       NNPORT_MAX_RANK);
        shape->dim[shape->rank++] = count_option(state, "--shape", size, 0, INT32_MAX);
    }
}

static error_t parse(int key, char *argument, struct argp_state *state) {
    model *m = state->input;
    switch (key) {
    case DEVICE: m->options.device = argument; return 0;
    case THREADS:
        m->options.threads = count_option(state, "--threads", argument, 0, 1024);
        return 0;
    case SIGNATURE: m->options.signature = argument; return 0;
    case SEED:
        m->seed = count_option(state, "--seed", argument, 0, UINT32_MAX);
        m->seeded = true;
        return 0;
    case TIME_LIMIT:
        m->time_limit = number_option(state, "--time-limit", argument, 0, 1e9);
        return 0;
    case JSON: m->json = true; return 0;
    case SHAPE:
        if (m->shape_count == MAX_INPUT_OPTIONS)
            argp_error(state, "expected at most %d shapes", MAX_INPUT_OPTIONS);
        parse_shape(state, argument, &m->shapes[m->shape_count++]);
        return 0;
    case ARGP_KEY_ARG:
        if (m->path) argp_error(state, "expected one model, found '%s' too", argument);
        m->path = argument;
        return 0;
    case ARGP_KEY_NO_ARGS: argp_error(state, "expected a model, found none"); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

const struct argp model_parser = {options, parse, "MODEL"};
const struct argp_child model_arguments[] = {{&model_parser, 0, "The model:", 100}, {0}};

bool model_check(const model *m, int result) {
    if (result == ANEURALNETWORKS_NO_ERROR) return true;
    const char *why = nnport_last_error();
    return strstr(why, m->path) ? fail("%s", why) : fail("%s: %s", m->path, why);
}

bool model_open(model *m) {
    m->options.size = sizeof m->options;
    if (!model_check(m, nnport_runner_open(m->path, &m->options, &m->runner))) return false;
    nnport_signature *signature = nnport_runner_signature(m->runner);
    if (m->seeded &&
        !model_check(m, nnport_session_set_seed(nnport_signature_session(signature), m->seed)))
        return false;
    if (!model_check(
            m, nnport_signature_set_time_limit(signature, (uint64_t)ceil(m->time_limit * 1e9))))
        return false;
    uint32_t inputs = nnport_runner_input_count(m->runner);
    if (m->shape_count > inputs)
        return fail("--shape: expected at most %u shapes, found %u", inputs, m->shape_count);
    for (uint32_t i = 0; i < m->shape_count; i++)
        if (!model_fit_input(m, i, &m->shapes[i])) return fail("--shape: %s", failure());
    return true;
}

bool model_fit_input(const model *m, uint32_t input, const nnport_shape *shape) {
    const tensor *t = nnport_runner_input(m->runner, input);
    bool fits = shape->rank == t->shape.rank, same = true;
    for (uint32_t i = 0; fits && i < shape->rank; i++) {
        same &= shape->dim[i] == t->shape.dim[i];
        fits = shape->dim[i] == t->shape.dim[i] || tensor_is_open(t, i);
    }
    if (!fits && t->dynamic_dims & NNPORT_OPEN_RANK)
        return model_check(m, nnport_runner_resize(m->runner, input, shape));
    if (!fits)
        return fail("expected shape %s for input %u (%s), found %s",
                    shape_phrase(&t->shape, t->dynamic_dims).text, input, t->name,
                    shape_phrase(shape, 0).text);
    return same || model_check(m, nnport_runner_resize(m->runner, input, shape));
}

void model_randomise_input(const model *m, uint32_t input) {
    tensor_randomise(nnport_runner_input(m->runner, input), ((uint64_t)m->seed << 16) + input + 1);
}

void model_randomise(const model *m) {
    for (uint32_t i = 0; i < nnport_runner_input_count(m->runner); i++) model_randomise_input(m, i);
}

void model_close(const model *m) {
    const ANeuralNetworksCompilation *compilation = nnport_runner_compilation(m->runner);
    nnport_report report = {sizeof report};
    if (compilation && !nnport_compilation_get_report(compilation, &report) && report.fallbacks)
        say(stderr, "nnport: warning: %s: fell back from %s", m->path, report.last_fallback.why);
    nnport_runner_close(m->runner);
}

nnport_tensor_metadata model_metadata(const model *m, const tensor *t) {
    nnport_tensor_metadata metadata = {sizeof metadata};
    if (!model_check(m, nnport_runner_get_metadata(m->runner, t, &metadata))) warn_of_failure();
    return metadata;
}

uint32_t model_threads(const model *m) {
    return m->options.threads ? m->options.threads : nnport_get_threads();
}

bool model_list(const model *m, listing *list) {
    static const nnport_graph empty = {sizeof empty};
    const ANeuralNetworksModel *imported = nnport_runner_model(m->runner);
    list->graph = &empty;
    if (imported && !model_check(m, nnport_model_get_graph(imported, &list->graph))) return false;
    list->operations = zeroed(list->graph->operation_count, sizeof *list->operations);
    for (uint32_t i = 0; i < list->graph->operation_count; i++)
        list->operations[list->graph->operations[i].source] = list->graph->operations[i];
    return true;
}
