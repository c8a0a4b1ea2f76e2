/* nnport verify: the first operation that a device gets wrong. */
#include "conform/verify.h"
#include "input.h"

typedef struct {
    model model;
    input_options inputs;
    input_sources sources;
    verification found;
} job;

static error_t parse(int key, char *argument, struct argp_state *state) {
    (void)argument;
    job *j = state->input;
    if (key != ARGP_KEY_INIT) return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = &j->model;
    state->child_inputs[1] = &j->inputs;
    return 0;
}

static bool run(job *j, const char *device) {
    model *m = &j->model;
    nnport_status st;
    if (nnport_verifier_open(device, &j->found, &m->options.device, &st)) return fail("%s", st.why);
    if (!model_open(m) || !bindings_resolve(m, &j->inputs.files) ||
        !input_load_all(m, &j->inputs, &j->sources))
        return false;
    size_t windows = input_window_count(&j->sources);
    if (windows > 1) remark("only the first of the sound's %zu windows is compared", windows);
    if (!model_check(m, nnport_runner_run(m->runner))) return false;
    remarks_print();
    return true;
}

static bool conclude(const model *m, const char *device, const verification *v) {
    const char *name = nnport_operation_name(v->code);
    if (m->json) {
        json_t *first = v->differs
                            ? json_pack("{si ss sb so}", "operation", v->operation, "name", name,
                                        "together", v->together, "why", json_text(v->why))
                            : json_null();
        json_say(stdout,
                 json_pack("{so so si si so so}", "model", json_text(m->path), "device",
                           json_text(device), "compared", v->compared, "declined", v->declined,
                           "drift", json_figure(v->worst_drift), "difference", first));
    }
    if (v->differs)
        return fail("%s: operation %u (%s) differs on %s%s: %s", m->path, v->operation, name,
                    device, v->together ? " when it runs with those before it" : "", v->why);
    if (!v->compared)
        return fail("%s: %s takes none of its %u operations", m->path, device, v->declined);
    if (!m->json)
        say(stdout,
            "%s: %s agrees with the reference on %u operations, and declines %u; run together, "
            "they drift by %.2g",
            m->path, device, v->compared, v->declined, v->worst_drift);
    return true;
}

bool command_verify(int argc, char **argv) {
    static const struct argp_child children[] = {
        {&model_parser, 0, "The model:", 100},
        {&input_arguments, 0, "Inputs; the rest are random:", 1},
        {0}};
    static const struct argp parser = {
        NULL, parse, NULL,
        "Names the first operation whose result on a device (nnport-cpu, unless one is "
        "chosen) differs from the reference's.\v"
        "Example:\n  nnport verify mobilenet.tflite --device armnn -i parrot.jpg",
        children};
    job j = {.model = {.options.device = "nnport-cpu", .seeded = true}};
    argp_parse(&parser, argc, argv, 0, NULL, &j);
    const char *device = j.model.options.device;
    const bool ok = run(&j, device) && conclude(&j.model, device, &j.found);
    input_sources_free(&j.sources);
    model_close(&j.model);
    return ok;
}
