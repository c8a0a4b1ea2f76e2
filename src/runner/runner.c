/* The functions of nnport/tflite.h. A runner is a signature under another name. */
#include <nnport/tflite.h>
#include <stdio.h>

const char *nnport_dtype_name(nnport_dtype dtype) { return nnport_dtype_get_info(dtype)->name; }
size_t nnport_dtype_size(nnport_dtype dtype) { return nnport_dtype_get_info(dtype)->size; }

static int missing(const char *function, const char *argument) {
    char why[128];
    snprintf(why, sizeof why, "%s: %s is NULL", function, argument);
    nnport_set_last_error(why);
    return ANEURALNETWORKS_UNEXPECTED_NULL;
}

#define NEED(pointer) \
    if (!(pointer)) return missing(__func__, #pointer)

static int open_runner(const char *path, const void *bytes, size_t length,
                       const nnport_runner_options *given, nnport_runner **runner) {
    if (given && given->size < sizeof *given) {
        char why[64];
        snprintf(why, sizeof why, "options: expected a size of %zu, found %u", sizeof *given,
                 given->size);
        nnport_set_last_error(why);
        return ANEURALNETWORKS_BAD_DATA;
    }
    const nnport_runner_options chosen = given ? *given : (nnport_runner_options){0};
    const nnport_module_options options = {sizeof options, chosen.threads, chosen.device};
    nnport_module *module;
    nnport_session *session = NULL;
    nnport_signature *signature = NULL;
    int code = path ? nnport_module_open(path, &options, &module)
                    : nnport_module_open_bytes(bytes, length, &options, &module);
    if (!code) code = nnport_session_create(module, &session);
    if (!code) code = nnport_signature_create(session, chosen.signature, &signature);
    nnport_session_free(session);
    nnport_module_free(module);
    *runner = (nnport_runner *)signature;
    return code;
}

int nnport_runner_open(const char *path, const nnport_runner_options *options,
                       nnport_runner **runner) {
    NEED(runner);
    *runner = NULL;
    NEED(path);
    return open_runner(path, NULL, 0, options, runner);
}

int nnport_runner_open_bytes(const void *bytes, size_t length, const nnport_runner_options *options,
                             nnport_runner **runner) {
    NEED(runner);
    *runner = NULL;
    NEED(bytes);
    return open_runner(NULL, bytes, length, options, runner);
}

static nnport_signature *signature_of(const nnport_runner *runner) {
    return (nnport_signature *)runner;
}
static nnport_session *session_of(const nnport_runner *runner) {
    return nnport_signature_session(signature_of(runner));
}
static nnport_module *module_of(const nnport_runner *runner) {
    return nnport_session_module(session_of(runner));
}

void nnport_runner_close(nnport_runner *runner) { nnport_signature_free(signature_of(runner)); }
nnport_signature *nnport_runner_signature(const nnport_runner *runner) {
    return signature_of(runner);
}

uint32_t nnport_runner_input_count(const nnport_runner *runner) {
    return nnport_signature_input_count(signature_of(runner));
}
uint32_t nnport_runner_output_count(const nnport_runner *runner) {
    return nnport_signature_output_count(signature_of(runner));
}
uint32_t nnport_runner_signature_count(const nnport_runner *runner) {
    return nnport_module_signature_count(module_of(runner));
}

const nnport_runner_tensor *nnport_runner_input(const nnport_runner *runner, uint32_t index) {
    return nnport_signature_input(signature_of(runner), index);
}

const nnport_runner_tensor *nnport_runner_output(const nnport_runner *runner, uint32_t index) {
    return nnport_signature_output(signature_of(runner), index);
}

const char *nnport_runner_signature_name(const nnport_runner *runner, uint32_t index) {
    return nnport_module_signature_name(module_of(runner), index);
}

ANeuralNetworksModel *nnport_runner_model(const nnport_runner *runner) {
    return nnport_signature_model(signature_of(runner));
}
ANeuralNetworksCompilation *nnport_runner_compilation(const nnport_runner *runner) {
    return nnport_signature_compilation(signature_of(runner));
}

int nnport_runner_get_metadata(const nnport_runner *runner, const nnport_runner_tensor *tensor,
                               nnport_tensor_metadata *metadata) {
    NEED(runner);
    return nnport_signature_get_metadata(signature_of(runner), tensor, metadata);
}

int nnport_runner_resize(nnport_runner *runner, uint32_t input, const nnport_shape *shape) {
    NEED(runner);
    return nnport_signature_resize(signature_of(runner), input, shape);
}

int nnport_runner_run(nnport_runner *runner) {
    NEED(runner);
    return nnport_signature_run(signature_of(runner), NULL, NULL);
}

int nnport_runner_run_from(nnport_runner *runner, const void *const *inputs) {
    NEED(runner);
    NEED(inputs);
    return nnport_signature_run(signature_of(runner), inputs, NULL);
}

int nnport_runner_reset(nnport_runner *runner) {
    NEED(runner);
    return nnport_session_reset(session_of(runner));
}

int nnport_runner_set_profiler(nnport_runner *runner, nnport_profiler profiler, void *user) {
    NEED(runner);
    return nnport_signature_set_profiler(signature_of(runner), profiler, user);
}
