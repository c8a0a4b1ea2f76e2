#include "mock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAVED_TEXT "the mock's own compilation"

typedef struct {
    const nnport_graph *graph;
    float bias;
    atomic_uint sessions;
} model;

typedef struct {
    model *model;
    const void *first_output;
    atomic_bool busy;
} session;

static mock_board *board;
static mock_script *script;
static const nnport_host *host;

__attribute__((constructor)) static void find_board(void) {
    const char *path = getenv(MOCK_VARIABLE);
    const int fd = path ? open(path, O_RDWR) : -1;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED) abort();
    close(fd);
    script = &board->script;
    board->pid = getpid();
}

/* A promise of driver.h. */
static void rely_on(bool kept) {
    if (!kept) abort();
}

static int obey(mock_entry entry, nnport_status *status) {
    script->calls[entry]++;
    if (entry < RELEASE) board->pid = getpid();
    int order = script->orders[entry];
    if (order == MOCK_HOLDS) {
        script->held++;
        while ((order = script->orders[entry]) == MOCK_HOLDS) usleep(200);
        script->held--;
    }
    if (order == MOCK_DIES) raise(SIGTERM);
    if (order && status) snprintf(status->why, sizeof status->why, MOCK_EXCUSE);
    return order;
}

static int describe(void *context, const nnport_host *given, nnport_device_info *info,
                    nnport_status *status) {
    static char name[64], version[8] = "1";
    static nnport_extension_type types[] = {{POINTS, true, 12}, {FACTOR, false, 4}};
    static nnport_extension extensions[] = {{"com.example.unused"}, {MOCK_EXTENSION, 2, types}};
    Dl_info file;
    (void)context;
    rely_on(dladdr(name, &file) && sscanf(strrchr(file.dli_fname, '/'), "/%63[^.]", name) == 1);
    if (script->build == BAD_EXTENSION) extensions[0].name = "Undotted";
    if (script->build == RIVAL_EXTENSION) types[0].element_size = 8;
    const nnport_figures f = script->build == BAD_FIGURE ? (nnport_figures){0} : script->figures;
    *info = (nnport_device_info){sizeof *info,
                                 0,
                                 name,
                                 version,
                                 "does as the test tells it",
                                 ANEURALNETWORKS_FEATURE_LEVEL_8,
                                 ANEURALNETWORKS_DEVICE_ACCELERATOR,
                                 f,
                                 f,
                                 f,
                                 f,
                                 script->run_ns,
                                 script->byte_ns,
                                 2,
                                 extensions};
    host = given;
    return obey(DESCRIBE, status);
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *status) {
    (void)context;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const nnport_operation *op = &graph->operations[i];
        const bool points =
            graph->operands[*nnport_inputs_of(graph, op)].type == NNPORT_VENDOR_CODE(1, POINTS);
        verdicts[i] =
            (nnport_verdict){op->code == ANEURALNETWORKS_ADD || op->code == ANEURALNETWORKS_MUL ||
                                 op->code == ANEURALNETWORKS_FULLY_CONNECTED ||
                                 (op->code == NNPORT_VENDOR_CODE(1, SUM_POINTS) && points),
                             "not the mock's trade"};
    }
    return obey(SUPPORTS, status);
}

static float bias_in(const nnport_attribute *attributes, uint32_t count) {
    rely_on(count <= 1 && (!count || (attributes->code == NNPORT_VENDOR_CODE(1, BIAS) &&
                                      attributes->length == 4)));
    return count ? *(const float *)attributes->data : 0;
}

static int make_model(const nnport_graph *graph, const nnport_prepare_options *options,
                      void **prepared) {
    for (const nnport_operand *o = graph->operands; o < graph->operands + graph->operand_count; o++)
        script->constants_in_files +=
            o->lifetime == NNPORT_CONSTANT && graph->pools[o->value.pool].discardable;
    model *m = *prepared = malloc(sizeof *m);
    *m = (model){graph, bias_in(options->attributes, options->attribute_count)};
    return 0;
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *status) {
    (void)context;
    const int rc = obey(PREPARE, status);
    return rc ? rc : make_model(graph, options, prepared);
}

static void release(void *prepared) {
    obey(RELEASE, NULL);
    rely_on(!((model *)prepared)->sessions);
    free(prepared);
}

/* ---- Runs. All tensors that it computes hold floats, and a buffer is plain memory. ---- */

static size_t count_of(const nnport_operand *o) {
    size_t count = 1;
    for (uint32_t i = 0; i < o->shape.rank; i++) count *= o->shape.dim[i];
    return count;
}

static void *bytes_of(const nnport_argument *a) {
    rely_on(!a->data != !a->buffer);
    script->buffer_arguments += !a->data;
    return a->data ? a->data : a->buffer;
}

static void sum_points(const nnport_graph *g, const nnport_operand *x, const void *const *in,
                       float *out, float bias) {
    const float *points = in[0], *offset = nnport_span_data(g, x->extra);
    rely_on(x->type == NNPORT_VENDOR_CODE(1, POINTS) && points && in[1]);
    for (size_t i = 0; i < count_of(x); i++, points += 3)
        out[i] = (points[0] + points[1] + points[2]) * *(const float *)in[1] +
                 (offset ? *offset : 0) + bias;
}

static int compute(const model *m, const nnport_request *request, nnport_status *status) {
    const nnport_graph *g = m->graph;
    void **data = calloc(g->operand_count, sizeof *data);
    for (uint32_t i = 0; i < g->operand_count; i++) {
        const nnport_operand *o = &g->operands[i];
        data[i] = o->lifetime == NNPORT_TEMPORARY ? malloc(4 * count_of(o))
                                                  : (void *)nnport_span_data(g, o->value);
    }
    for (uint32_t i = 0; i < g->input_count; i++)
        data[g->inputs[i]] = bytes_of(&request->inputs[i]);
    for (uint32_t i = 0; i < g->output_count; i++)
        data[g->outputs[i]] = bytes_of(&request->outputs[i]);
    int rc = 0;
    for (uint32_t i = 0; i < g->operation_count && !rc; i++) {
        const nnport_operation *op = &g->operations[i];
        const void *in[4] = {0};
        for (uint32_t k = 0; k < op->input_count; k++) in[k] = data[nnport_inputs_of(g, op)[k]];
        void **out = &data[*nnport_outputs_of(g, op)];
        if (op->code == NNPORT_VENDOR_CODE(1, SUM_POINTS))
            sum_points(g, &g->operands[*nnport_inputs_of(g, op)], in, *out,
                       m->bias + bias_in(request->attributes, request->attribute_count));
        else
            rc = host->evaluate(g, i, in, out, status);
        if (request->profiler)
            request->profiler(request->profiler_user,
                              &(nnport_step_profile){sizeof(nnport_step_profile), 1, &op->source,
                                                     "mock", MOCK_KERNEL, 7});
    }
    for (uint32_t i = 0; i < g->operand_count; i++)
        if (g->operands[i].lifetime == NNPORT_TEMPORARY) free(data[i]);
    free(data);
    return rc;
}

static int execute(void *prepared, nnport_request *request, nnport_status *status) {
    session *s = request->session;
    rely_on(s ? s->model == prepared && !atomic_exchange(&s->busy, true)
              : !request->same_arguments);
    rely_on(!request->same_arguments || s->first_output == request->outputs->data);
    script->with_session += s != NULL;
    script->with_same_arguments += request->same_arguments;
    int rc = obey(EXECUTE, status);
    if (!rc) rc = compute(prepared, request, status);
    if (request->measure)
        request->hardware_ns = script->hardware_ns, request->driver_ns = script->driver_ns;
    if (script->reshapes) request->outputs->shape.dim[0]--;
    if (s) s->first_output = request->outputs->data, s->busy = false;
    return rc;
}

static int open_session(void *prepared, void **opened, nnport_status *status) {
    const int rc = obey(OPEN_SESSION, status);
    if (rc) return rc;
    session *s = *opened = calloc(1, sizeof *s);
    s->model = prepared;
    s->model->sessions++;
    return 0;
}

static void close_session(void *s) {
    obey(CLOSE_SESSION, NULL);
    ((session *)s)->model->sessions--;
    free(s);
}

typedef struct {
    void *prepared;
    nnport_request *request;
    nnport_done done;
    void *user;
    nnport_status *status;
} submission;

static void *run_submitted(void *argument) {
    const submission s = *(submission *)argument;
    free(argument);
    s.done(s.user, execute(s.prepared, s.request, s.status));
    return NULL;
}

/* Every third run that is not to be held is done before `submit` returns. */
static int submit(void *prepared, nnport_request *request, nnport_done done, void *user,
                  nnport_status *status) {
    const int rc = obey(SUBMIT, status);
    if (rc) return rc;
    submission *s = malloc(sizeof *s);
    *s = (submission){prepared, request, done, user, status};
    pthread_t thread;
    if (script->calls[SUBMIT] % 3 == 0 && !script->orders[EXECUTE])
        run_submitted(s);
    else
        rely_on(!pthread_create(&thread, NULL, run_submitted, s) && !pthread_detach(thread));
    return 0;
}

static int create_buffer(void *context, size_t length, void **buffer, nnport_status *status) {
    (void)context;
    const int rc = obey(CREATE_BUFFER, status);
    if (!rc) *buffer = calloc(1, length);
    return rc;
}

static int read_buffer(void *buffer, void *data, size_t length, nnport_status *status) {
    memcpy(data, buffer, length);
    return obey(READ_BUFFER, status);
}

static int write_buffer(void *buffer, const void *data, size_t length, nnport_status *status) {
    memcpy(buffer, data, length);
    return obey(WRITE_BUFFER, status);
}

static void free_buffer(void *buffer) {
    obey(FREE_BUFFER, NULL);
    free(buffer);
}

static int save(void *prepared, void **data, size_t *length, nnport_status *status) {
    (void)prepared;
    const int rc = obey(SAVE, status);
    if (!rc)
        *data = memcpy(host->allocate(*length = sizeof SAVED_TEXT), SAVED_TEXT, sizeof SAVED_TEXT);
    return rc;
}

static int restore(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *status) {
    (void)context;
    rely_on(length == sizeof SAVED_TEXT && !memcmp(data, SAVED_TEXT, length));
    const int rc = obey(RESTORE, status);
    return rc ? rc : make_model(graph, options, prepared);
}

static int wait_until_ready(void *context, nnport_status *status) {
    return (void)context, obey(WAIT, status);
}

const nnport_driver *nnport_plugin(void) {
    static nnport_driver table = {sizeof table, NNPORT_DRIVER_VERSION,
                                  NULL,         describe,
                                  supports,     prepare,
                                  execute,      release,
                                  open_session, close_session,
                                  submit,       create_buffer,
                                  read_buffer,  write_buffer,
                                  free_buffer,  save,
                                  restore,      wait_until_ready};
    if (script->build == OTHER_VERSION) table.version = NNPORT_DRIVER_VERSION + 1;
    if (script->build == HALF_A_GROUP) table.read_buffer = NULL;
    if (script->build == REQUIRED_ONLY) table.size = offsetof(nnport_driver, open_session);
    return script->build == NO_TABLE ? NULL : &table;
}
