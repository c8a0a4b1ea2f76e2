/* The functions of nnport/tflite.h. A model is imported for the shapes that its inputs have, and again after a resize,
 * so that drivers see static shapes and a run is one reusable execution. */
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "import/tflite/file.h"
#include "import/tflite/program.h"

struct nnport_runner {
    char *name;
    mapped_file file;
    ANeuralNetworksDevice *device;
    uint32_t threads;
    interface face;
    bool loaded; /* there is a whole program, for the inputs' `imported` shapes */
    bool stale;  /* the program is not for the inputs' shapes */
    program program;
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksExecution *execution; /* NULL until a run binds it */
    nnport_profiler profiler;
    void *profiler_user;
    uint64_t seed, time_limit_ns;
    atomic_bool interrupted;
};

#define NEED(pointer) \
    if (!(pointer)) return nnport_report_failure(NN(UNEXPECTED_NULL), "%s: " #pointer " is NULL", __func__)

static int out_of_memory(void) { return nnport_report_failure(NN(OUT_OF_MEMORY), "no memory for a runner"); }

/* Puts the file's name in front of the library's reason. */
static int named(const nnport_runner *r, int code) {
    return code ? nnport_report_failure(code, "%s: %s", r->name, nnport_last_error()) : 0;
}

static port *output_at(const nnport_runner *r, uint32_t index) { return &r->face.ports[r->face.input_count + index]; }

static void unbind(nnport_runner *r) {
    ANeuralNetworksExecution_free(r->execution);
    r->execution = NULL;
}

/* New room is zeroed, and the old content is lost. On failure nothing changes. */
static int reserve(nnport_runner *r, port *p, uint64_t length) {
    if (length > UINT32_MAX)
        return nnport_report_failure(NN(BAD_DATA), "\"%.80s\": expected under 4 GiB, found %" PRIu64 " bytes",
                                    p->tensor.name, length);
    if (p->tensor.data && length <= p->capacity) return 0;
    void *memory = nnport_data_create(length);
    if (!memory) return out_of_memory();
    unbind(r);
    nnport_runner_release_data(p->memory);
    p->tensor.data = p->memory = memory;
    p->capacity = length;
    return 0;
}

static int set_shape(nnport_runner *r, port *p, const nnport_shape *shape) {
    const uint64_t count = shape_is_known(shape) ? shape_count(shape) : 0;
    const uint64_t length = saturating_mul(count, nnport_dtype_size(p->tensor.dtype));
    TRY(reserve(r, p, length));
    p->tensor.shape = *shape;
    p->tensor.length = length;
    return 0;
}

static int compile(const nnport_runner *r, ANeuralNetworksModel *model, ANeuralNetworksCompilation **compilation) {
    if (!model) return 0;
    TRY(r->device ? ANeuralNetworksCompilation_createForDevices(model, (const ANeuralNetworksDevice **)&r->device, 1,
                                                                compilation)
                  : ANeuralNetworksCompilation_create(model, compilation));
    TRY(nnport_compilation_set_threads(*compilation, r->threads));
    return ANeuralNetworksCompilation_finish(*compilation);
}

/* State outlives a resize that leaves its size alone. */
static void inherit_state(program *to, const program *from) {
    for (uint32_t i = 0; to->state_count == from->state_count && i < to->state_count; i++)
        if (to->states[i].length == from->states[i].length)
            memcpy(to->states[i].now, from->states[i].now, to->states[i].length);
}

/* The golden ratio puts near seeds far apart, and the shift leaves room to count on. */
static void start_random_streams(const program *p, uint64_t seed) {
    const uint64_t position = seed * UINT64_C(0x9e3779b97f4a7c15) >> 2;
    for (uint32_t i = 0; i < p->state_count; i++) {
        if (!p->states[i].follows_seed) continue;
        memcpy(p->states[i].initial, &position, sizeof position);
        memcpy(p->states[i].now, &position, sizeof position);
    }
}

static int import_and_compile(nnport_runner *r, program *fresh, ANeuralNetworksCompilation **compilation) {
    TRY(nnport_file_begin_reading(&r->file, r->name));
    int code = nnport_program_import(&r->file, r->name, &r->face, fresh);
    nnport_file_drop_pages(&r->file);
    if (!code) code = named(r, compile(r, fresh->model, compilation));
    return nnport_file_end_reading(&r->file, r->name, code);
}

static int load(nnport_runner *r) {
    program fresh = {0};
    ANeuralNetworksCompilation *compilation = NULL;
    const int code = import_and_compile(r, &fresh, &compilation);
    if (code) {
        ANeuralNetworksCompilation_free(compilation);
        nnport_program_free(&fresh);
        return code;
    }
    start_random_streams(&fresh, r->seed);
    inherit_state(&fresh, &r->program);
    unbind(r);
    ANeuralNetworksCompilation_free(r->compilation);
    nnport_program_free(&r->program);
    r->loaded = false;
    r->program = fresh;
    r->compilation = compilation;
    for (uint32_t i = 0; i < r->face.output_count; i++) {
        port *p = output_at(r, i);
        p->open = !shape_is_known(&fresh.output_shapes[i]);
        TRY(named(r, set_shape(r, p, &fresh.output_shapes[i])));
        if (p->open) TRY(named(r, reserve(r, p, CACHE_LINE)));
    }
    for (port *p = r->face.ports; p < output_at(r, 0); p++) p->imported = p->tensor.shape;
    r->loaded = true;
    r->stale = false;
    return 0;
}

/* A file gives an open size as 1. That suits a batch, but a picture or sequence of that size may be too small. */
static bool awaits_sizes(const interface *face) {
    for (uint32_t i = 0; i < face->input_count; i++) {
        const nnport_runner_tensor *t = &face->ports[i].tensor;
        if (t->dynamic_dims >> (t->shape.rank > 1)) return true;
    }
    return false;
}

static int start(nnport_runner *r, const nnport_runner_options *given) {
    nnport_runner_options options = {0};
    if (given && given->size < sizeof options)
        return nnport_report_failure(NN(BAD_DATA), "options: expected a size of %zu, found %u", sizeof options,
                                    given->size);
    if (given) options = *given;
    r->threads = options.threads;
    r->stale = true;
    if (getentropy(&r->seed, sizeof r->seed)) return nnport_report_failure(NN(OP_FAILED), "cannot draw a seed: %m");
    if (options.device) TRY(nnport_find_device(options.device, &r->device));
    TRY(nnport_file_begin_reading(&r->file, r->name));
    TRY(nnport_file_end_reading(&r->file, r->name,
                                nnport_interface_read(&r->file, r->name, options.signature, &r->face)));
    for (port *p = r->face.ports; p < output_at(r, 0); p++) TRY(named(r, set_shape(r, p, &p->tensor.shape)));
    const int code = load(r);
    if (code != NN(OP_FAILED) || !awaits_sizes(&r->face)) return code;
    for (uint32_t i = 0; i < r->face.output_count; i++)
        TRY(set_shape(r, output_at(r, i), &(nnport_shape){NNPORT_UNKNOWN}));
    return 0;
}

static int open_runner(const char *path, const void *bytes, size_t length, const nnport_runner_options *options,
                       nnport_runner **runner) {
    nnport_runner *r = calloc(1, sizeof *r);
    if (!r) return out_of_memory();
    int code = (r->name = strdup(path ? path : "the model")) ? 0 : out_of_memory();
    if (!code) code = path ? nnport_file_map(path, &r->file) : nnport_file_map_copy(bytes, length, &r->file);
    if (!code) code = start(r, options);
    if (code)
        nnport_runner_close(r);
    else
        *runner = r;
    return code;
}

int nnport_runner_open(const char *path, const nnport_runner_options *options, nnport_runner **runner) {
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

void nnport_runner_close(nnport_runner *runner) {
    if (!runner) return;
    unbind(runner);
    ANeuralNetworksCompilation_free(runner->compilation);
    nnport_program_free(&runner->program);
    nnport_interface_free(&runner->face);
    nnport_file_unmap(&runner->file);
    free(runner->name);
    free(runner);
}

uint32_t nnport_runner_input_count(const nnport_runner *runner) { return runner ? runner->face.input_count : 0; }
uint32_t nnport_runner_output_count(const nnport_runner *runner) { return runner ? runner->face.output_count : 0; }
uint32_t nnport_runner_signature_count(const nnport_runner *runner) {
    return runner ? runner->face.signature_count : 0;
}

const nnport_runner_tensor *nnport_runner_input(const nnport_runner *runner, uint32_t index) {
    return index < nnport_runner_input_count(runner) ? &runner->face.ports[index].tensor : NULL;
}

const nnport_runner_tensor *nnport_runner_output(const nnport_runner *runner, uint32_t index) {
    return index < nnport_runner_output_count(runner) ? &output_at(runner, index)->tensor : NULL;
}

const char *nnport_runner_signature_name(const nnport_runner *runner, uint32_t index) {
    return index < nnport_runner_signature_count(runner) ? runner->face.signatures[index] : NULL;
}

ANeuralNetworksModel *nnport_runner_model(const nnport_runner *runner) { return runner ? runner->program.model : NULL; }
ANeuralNetworksCompilation *nnport_runner_compilation(const nnport_runner *runner) {
    return runner ? runner->compilation : NULL;
}

static int read_metadata(const nnport_runner *r, uint32_t index, nnport_tensor_metadata *found) {
    mapped_file file = r->file;
    TRY(nnport_file_begin_reading(&file, r->name));
    int code = nnport_metadata_read(&file, r->name, &r->face, index, found);
    port *p = &r->face.ports[index];
    if (!code && found->label_file) {
        if (!p->label_file) p->label_file = strdup(found->label_file);
        if (!p->label_file) code = out_of_memory();
        found->label_file = p->label_file;
    }
    return nnport_file_end_reading(&file, r->name, code);
}

int nnport_runner_get_metadata(const nnport_runner *runner, const nnport_runner_tensor *tensor,
                               nnport_tensor_metadata *metadata) {
    NEED(runner);
    NEED(tensor);
    NEED(metadata);
    nnport_tensor_metadata found = {sizeof found};
    if (metadata->size < sizeof found)
        return nnport_report_failure(NN(BAD_DATA), "metadata: expected a size of %zu, found %u", sizeof found,
                                    metadata->size);
    for (uint32_t i = 0; i < runner->face.input_count + runner->face.output_count; i++) {
        if (tensor != &runner->face.ports[i].tensor) continue;
        TRY(read_metadata(runner, i, &found));
        *metadata = found;
        return 0;
    }
    return nnport_report_failure(NN(BAD_DATA), "%s: the tensor is not one of its inputs or outputs", runner->name);
}

size_t nnport_runner_file_size(const nnport_runner *runner) { return runner ? runner->file.size : 0; }

int nnport_runner_copy_file(const nnport_runner *runner, void *bytes) {
    NEED(runner);
    NEED(bytes);
    mapped_file file = runner->file;
    TRY(nnport_file_begin_reading(&file, runner->name));
    memcpy(bytes, file.data, file.size);
    return nnport_file_end_reading(&file, runner->name, 0);
}

int nnport_runner_resize(nnport_runner *runner, uint32_t input, const nnport_shape *shape) {
    NEED(runner);
    NEED(shape);
    if (input >= runner->face.input_count)
        return nnport_report_failure(NN(BAD_DATA), "%s: no input %u; it has %u", runner->name, input,
                                    runner->face.input_count);
    if (shape->rank > NNPORT_MAX_RANK)
        return nnport_report_failure(NN(BAD_DATA), "expected a rank of at most %d, found %u", NNPORT_MAX_RANK,
                                    shape->rank);
    nnport_shape wanted = {shape->rank};
    for (uint32_t i = 0; i < shape->rank; i++)
        if ((wanted.dim[i] = shape->dim[i]) > INT32_MAX)
            return nnport_report_failure(NN(BAD_DATA), "dimension %u: expected under 2^31, found %u", i, shape->dim[i]);
    port *p = &runner->face.ports[input];
    if (shape_equal(&wanted, &p->tensor.shape)) return 0;
    TRY(named(runner, set_shape(runner, p, &wanted)));
    runner->stale = !runner->loaded;
    for (p = runner->face.ports; p < output_at(runner, 0); p++)
        runner->stale |= !shape_equal(&p->imported, &p->tensor.shape);
    return 0;
}

static bool is_interrupted(void *runner) { return ((nnport_runner *)runner)->interrupted; }

static int bind(nnport_runner *r, ANeuralNetworksExecution *e) {
    TRY(ANeuralNetworksExecution_setReusable(e, true));
    TRY(nnport_execution_set_time_limit(e, r->time_limit_ns));
    TRY(nnport_execution_set_stop_check(e, is_interrupted, r));
    TRY(nnport_execution_set_profiler(e, r->profiler, r->profiler_user));
    int32_t in = 0, out = 0;
    for (const port *p = r->face.ports; p < output_at(r, r->face.output_count); p++) {
        const size_t length = p->open ? p->capacity : p->tensor.length;
        if (!length) continue;
        TRY(p < output_at(r, 0) ? ANeuralNetworksExecution_setInput(e, in++, NULL, p->source, length)
                                : ANeuralNetworksExecution_setOutput(e, out++, NULL, p->tensor.data, length));
    }
    for (const state *s = r->program.states; s < r->program.states + r->program.state_count; s++) {
        TRY(ANeuralNetworksExecution_setInput(e, in++, NULL, s->now, s->length));
        TRY(ANeuralNetworksExecution_setOutput(e, out++, NULL, s->next, s->length));
    }
    return 0;
}

static int compute(nnport_runner *r) {
    if (!r->execution) {
        TRY(ANeuralNetworksExecution_create(r->compilation, &r->execution));
        const int code = bind(r, r->execution);
        if (code) unbind(r);
        TRY(code);
    }
    return ANeuralNetworksExecution_compute(r->execution);
}

/* Takes the shapes of the open outputs from a compute. The first that did not fit gets room, which unbinds. */
static int collect_shapes(nnport_runner *r, bool complete) {
    int32_t index = -1;
    for (uint32_t i = 0; r->execution && i < r->face.output_count; i++) {
        port *p = output_at(r, i);
        index += p->open || p->tensor.length;
        if (!p->open) continue;
        nnport_shape shape = {0};
        const int fit = ANeuralNetworksExecution_getOutputOperandRank(r->execution, index, &shape.rank);
        if (fit && fit != NN(OUTPUT_INSUFFICIENT_SIZE)) return fit;
        if (shape.rank) ANeuralNetworksExecution_getOutputOperandDimensions(r->execution, index, shape.dim);
        if (complete || fit) TRY(set_shape(r, p, &shape));
    }
    return 0;
}

static bool is_past_limit(const nnport_runner *r, int code) {
    const bool late = code == NN(MISSED_DEADLINE_TRANSIENT) || code == NN(MISSED_DEADLINE_PERSISTENT);
    return late && r->time_limit_ns && !r->interrupted;
}

static int run(nnport_runner *runner, const void *const *inputs) {
    atomic_store_explicit(&runner->interrupted, false, memory_order_relaxed);
    if (runner->stale) TRY(load(runner));
    if (!runner->compilation) return 0;
    for (uint32_t i = 0; i < runner->face.input_count; i++) {
        port *p = &runner->face.ports[i];
        const void *source = inputs && inputs[i] ? inputs[i] : p->tensor.data;
        if (source != p->source) unbind(runner);
        p->source = source;
    }
    int code;
    while ((code = compute(runner)) == NN(OUTPUT_INSUFFICIENT_SIZE)) {
        TRY(named(runner, collect_shapes(runner, false)));
        if (runner->execution) break;
    }
    if (is_past_limit(runner, code))
        return nnport_report_failure(NN(MISSED_DEADLINE_TRANSIENT), "%s: the run has passed its time limit of %g s",
                                    runner->name, 1e-9 * (double)runner->time_limit_ns);
    TRY(named(runner, code ? code : collect_shapes(runner, true)));
    for (uint32_t i = 0; i < runner->program.state_count; i++) {
        const state *s = &runner->program.states[i];
        memcpy(s->now, s->next, s->length);
    }
    return 0;
}

int nnport_runner_run(nnport_runner *runner) {
    NEED(runner);
    return run(runner, NULL);
}

int nnport_runner_run_from(nnport_runner *runner, const void *const *inputs) {
    NEED(runner);
    NEED(inputs);
    return run(runner, inputs);
}

int nnport_runner_reset(nnport_runner *runner) {
    NEED(runner);
    for (uint32_t i = 0; i < runner->program.state_count; i++) {
        const state *s = &runner->program.states[i];
        memcpy(s->now, s->initial, s->length);
    }
    return 0;
}

int nnport_runner_set_profiler(nnport_runner *runner, nnport_profiler profiler, void *user) {
    NEED(runner);
    runner->profiler = profiler;
    runner->profiler_user = user;
    return runner->execution ? nnport_execution_set_profiler(runner->execution, profiler, user) : 0;
}

int nnport_runner_set_seed(nnport_runner *runner, uint64_t seed) {
    NEED(runner);
    runner->seed = seed;
    start_random_streams(&runner->program, seed);
    return 0;
}

int nnport_runner_set_time_limit(nnport_runner *runner, uint64_t nanoseconds) {
    NEED(runner);
    runner->time_limit_ns = nanoseconds;
    return runner->execution ? nnport_execution_set_time_limit(runner->execution, nanoseconds) : 0;
}

void nnport_runner_interrupt(nnport_runner *runner) {
    if (runner) runner->interrupted = true;
}
