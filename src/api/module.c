/* The functions of nnport/module.h. */
#include "api/api.h"
#include "session/session.h"

static int open_module(module_file file, const nnport_module_options *options,
                       nnport_module **module) {
    const nnport_module_options given =
        options && options->size >= sizeof given ? *options : (nnport_module_options){0};
    if (options && !given.size)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "options: expected a size of %zu, found %u", sizeof given,
                                     options->size);
    if (given.threads > MAX_THREADS)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA, "%u threads, expected at most %d",
                                     given.threads, MAX_THREADS);
    nnport_api_start();
    ANeuralNetworksDevice *device = NULL;
    if (given.device) TRY(nnport_find_device(given.device, &device));
    return nnport_module_load(file, device, given.threads, module);
}

int nnport_module_open(const char *path, const nnport_module_options *options,
                       nnport_module **module) {
    NEED_CLEARED(module);
    NEED(path);
    return open_module((module_file){.path = path}, options, module);
}

int nnport_module_open_bytes(const void *bytes, size_t length, const nnport_module_options *options,
                             nnport_module **module) {
    NEED_CLEARED(module);
    NEED(bytes);
    return open_module((module_file){.bytes = bytes, .length = length}, options, module);
}

int nnport_module_reopen(nnport_module *module, const nnport_module_options *options,
                         nnport_module **other) {
    NEED_CLEARED(other);
    NEED(module);
    const module_file file = {.path = module->source.name, .mapped = module->origin.file};
    return open_module(file, options, other);
}

void nnport_module_free(nnport_module *module) { nnport_module_release(module); }

uint32_t nnport_module_signature_count(const nnport_module *module) {
    return module ? module->source.signature_count : 0;
}

const char *nnport_module_signature_name(const nnport_module *module, uint32_t index) {
    return index < nnport_module_signature_count(module) ? module->source.signatures[index] : NULL;
}

size_t nnport_module_file_size(const nnport_module *module) {
    return module ? module->origin.file->pool.length : 0;
}

int nnport_module_copy_file(nnport_module *module, void *bytes) {
    NEED(module);
    NEED(bytes);
    TRY(nnport_module_begin_reading(module));
    memcpy(bytes, module->origin.file->pool.data, module->origin.file->pool.length);
    return nnport_module_end_reading(module, 0);
}

/* ---- Sessions. ---- */

int nnport_session_create(nnport_module *module, nnport_session **session) {
    NEED_CLEARED(session);
    NEED(module);
    return nnport_session_open(module, session);
}

void nnport_session_free(nnport_session *session) { nnport_session_release(session); }
nnport_module *nnport_session_module(const nnport_session *session) {
    return session ? session->module : NULL;
}

int nnport_session_reset(nnport_session *session) {
    NEED(session);
    nnport_session_unset(session, false);
    return 0;
}

int nnport_session_set_seed(nnport_session *session, uint64_t seed) {
    NEED(session);
    session->seed = seed;
    nnport_session_unset(session, true);
    return 0;
}

/* ---- Signatures. ---- */

int nnport_signature_create(nnport_session *session, const char *name,
                            nnport_signature **signature) {
    NEED_CLEARED(signature);
    NEED(session);
    return nnport_signature_open(session, name, signature);
}

void nnport_signature_free(nnport_signature *signature) { nnport_signature_close(signature); }
nnport_session *nnport_signature_session(const nnport_signature *signature) {
    return signature ? signature->session : NULL;
}

uint32_t nnport_signature_input_count(const nnport_signature *signature) {
    return signature ? input_count_of(signature) : 0;
}
uint32_t nnport_signature_output_count(const nnport_signature *signature) {
    return signature ? signature->entry->ends.output_count : 0;
}

const nnport_signature_tensor *nnport_signature_input(const nnport_signature *signature,
                                                      uint32_t index) {
    return index < nnport_signature_input_count(signature) ? &signature->tensors[index] : NULL;
}

const nnport_signature_tensor *nnport_signature_output(const nnport_signature *signature,
                                                       uint32_t index) {
    return index < nnport_signature_output_count(signature)
               ? &signature->tensors[input_count_of(signature) + index]
               : NULL;
}

void *nnport_hold_data(const nnport_signature_tensor *t) {
    if (!t || !t->data) return NULL;
    nnport_buffer_hold(t->data);
    return t->data;
}

void nnport_release_data(void *data) { nnport_buffer_release(data); }

int nnport_signature_resize(nnport_signature *signature, uint32_t input,
                            const nnport_shape *shape) {
    NEED(signature);
    NEED(shape);
    if (input >= input_count_of(signature))
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA, "%s: no input %u; it has %u",
                                     signature->session->module->source.name, input,
                                     input_count_of(signature));
    if (shape->rank > NNPORT_MAX_RANK)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "expected a rank of at most %d, found %u", NNPORT_MAX_RANK,
                                     shape->rank);
    nnport_shape wanted = {shape->rank};
    for (uint32_t i = 0; i < shape->rank; i++) {
        if (shape->dim[i] > INT32_MAX)
            return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                         "dimension %u: expected under 2^31, found %u", i,
                                         shape->dim[i]);
        wanted.dim[i] = shape->dim[i];
    }
    if (shape_equal(&wanted, &signature->tensors[input].shape)) return 0;
    signature->resized = true;
    return nnport_signature_set_shape(signature, input, &wanted);
}

int nnport_signature_prepare(nnport_signature *signature) {
    NEED(signature);
    return nnport_signature_update(signature);
}

bool nnport_signature_is_prepared(const nnport_signature *signature) {
    return signature && is_up_to_date(signature);
}

bool nnport_signature_output_is_open(const nnport_signature *signature, uint32_t index) {
    return index < nnport_signature_output_count(signature) &&
           signature->ends[input_count_of(signature) + index].open;
}

bool nnport_signature_writes_variables(const nnport_signature *signature) {
    const imported *made = signature && signature->variant ? &signature->variant->made : NULL;
    for (uint32_t i = 0; made && i < made->use_count; i++)
        if (made->uses[i].written) return true;
    return false;
}

int nnport_signature_run(nnport_signature *signature, const void *const *inputs,
                         void *const *outputs) {
    NEED(signature);
    return nnport_signature_execute(signature, inputs, outputs);
}

int nnport_signature_set_profiler(nnport_signature *signature, nnport_profiler profiler,
                                  void *user) {
    NEED(signature);
    signature->profiler = profiler;
    signature->profiler_user = user;
    return 0;
}

int nnport_signature_set_time_limit(nnport_signature *signature, uint64_t nanoseconds) {
    NEED(signature);
    signature->time_limit_ns = nanoseconds;
    return 0;
}

void nnport_signature_interrupt(nnport_signature *signature) {
    if (signature) signature->interrupted = true;
}

const nnport_description *nnport_module_description(const nnport_module *module) {
    return module ? module->source.description : NULL;
}

const nnport_declaration *nnport_signature_declaration(const nnport_signature *signature,
                                                       const nnport_signature_tensor *t) {
    if (!signature || !signature->entry->ends.declarations) return NULL;
    for (uint32_t i = 0; i < end_count_of(signature); i++)
        if (t == &signature->tensors[i]) return signature->entry->ends.declarations[i];
    return NULL;
}

int nnport_signature_get_metadata(const nnport_signature *signature,
                                  const nnport_signature_tensor *t,
                                  nnport_tensor_metadata *metadata) {
    NEED(signature);
    NEED(t);
    NEED(metadata);
    nnport_module *m = signature->session->module;
    nnport_tensor_metadata found = {sizeof found};
    if (metadata->size < sizeof found)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "metadata: expected a size of %zu, found %u", sizeof found,
                                     metadata->size);
    uint32_t index = 0;
    while (index < end_count_of(signature) && t != &signature->tensors[index]) index++;
    if (index == end_count_of(signature))
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "%s: the tensor is not one of its inputs or outputs",
                                     m->source.name);
    TRY(nnport_module_begin_reading(m));
    take_turn(&m->turn);
    const model_format *format = m->source.format;
    const int code = format->read_metadata
                         ? format->read_metadata(&m->source, &signature->entry->ends, index, &found)
                         : 0;
    end_turn(&m->turn);
    TRY(nnport_module_end_reading(m, code));
    *metadata = found;
    return 0;
}

ANeuralNetworksCompilation *nnport_signature_compilation(const nnport_signature *signature) {
    return signature && signature->variant ? signature->variant->compilation : NULL;
}

ANeuralNetworksModel *nnport_signature_model(const nnport_signature *signature) {
    const rt_compilation *c = nnport_signature_compilation(signature);
    return c ? c->model : NULL;
}
