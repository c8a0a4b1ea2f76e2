/* A whole driver, to copy from: element-wise float32 arithmetic on the calling thread.
 * docs/drivers.md explains it. */
#include <math.h>
#include <nnport/driver.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "example_audio.h"

enum { SOFT_CLIP = NNPORT_VENDOR_CODE(0, EXAMPLE_SOFT_CLIP) };

static const nnport_host *host;

static int fail(nnport_status *status, int code, const char *why) {
    snprintf(status->why, sizeof status->why, "%s", why);
    return status->code = code;
}

static int allocate(size_t length, void **memory, nnport_status *status) {
    *memory = host->allocate(length ? length : 1);
    return *memory ? 0 : fail(status, ANEURALNETWORKS_OUT_OF_MEMORY, "out of memory");
}

static void deallocate(void *memory) { host->deallocate(memory); }

static size_t element_count(const nnport_shape *shape) {
    size_t count = 1;
    for (uint32_t d = 0; d < shape->rank; d++) count *= shape->dim[d];
    return count;
}

/* ---- What the device is, and what it takes. ---- */

static int describe(void *context, const nnport_host *offered, nnport_device_info *info,
                    nnport_status *status) {
    static const nnport_extension audio = {.name = EXAMPLE_AUDIO};
    const nnport_figures slow = {.time = 2, .power = 2};
    (void)context;
    (void)status;
    host = offered;
    info->name = "example";
    info->version = "1";
    info->description = "element-wise float32 arithmetic, as a model for other drivers";
    info->feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8;
    info->type = ANEURALNETWORKS_DEVICE_OTHER;
    info->float32 = info->float16 = info->quantised = info->other = slow;
    info->extension_count = 1;
    info->extensions = &audio;
    return 0;
}

static float add(float a, float b) { return a + b; }
static float subtract(float a, float b) { return a - b; }
static float multiply(float a, float b) { return a * b; }
static float prelu(float x, float alpha) { return x >= 0 ? x : x * alpha; }
static float soft_clip(float x, float limit) { return x / (1 + fabsf(x) / limit); }

typedef float (*kernel)(float, float);

static kernel kernel_of(int32_t code) {
    switch (code) {
    case ANEURALNETWORKS_ADD: return add;
    case ANEURALNETWORKS_SUB: return subtract;
    case ANEURALNETWORKS_MUL: return multiply;
    case ANEURALNETWORKS_PRELU: return prelu;
    case SOFT_CLIP: return soft_clip;
    default: return NULL;
    }
}

static const char *why_not(const nnport_graph *g, const nnport_operation *op) {
    const uint32_t *in = nnport_inputs_of(g, op), *out = nnport_outputs_of(g, op);
    if (!kernel_of(op->code)) return "it has only ADD, SUB, MUL, PRELU and SOFT_CLIP";
    /* The runtime has checked the operands of NNAPI's operations. Those of an extension are
     * ours to check. */
    if (op->code == SOFT_CLIP && (op->input_count != 2 || op->output_count != 1 ||
                                  g->operands[in[1]].type != ANEURALNETWORKS_FLOAT32 ||
                                  g->operands[out[0]].type != g->operands[in[0]].type))
        return "SOFT_CLIP takes a tensor and a FLOAT32 limit, and gives a tensor of the same type";
    return g->operands[in[0]].type == ANEURALNETWORKS_TENSOR_FLOAT32 ? NULL
                                                                     : "it has only TENSOR_FLOAT32";
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *status) {
    (void)context;
    (void)status;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const char *why = why_not(graph, &graph->operations[i]);
        verdicts[i].taken = !why;
        snprintf(verdicts[i].why_not, sizeof verdicts[i].why_not, "%s", why ? why : "");
    }
    return 0;
}

/* ---- Compiling, which here is only to give each operand its place. ---- */

typedef struct {
    const nnport_graph *graph;
    /* For an input or output, its position in the request; for a temporary, its offset in the
     * scratch memory, in floats. One more entry at the end holds the size of that memory. */
    size_t place[];
} program;

static size_t places_length(const nnport_graph *g) {
    return (g->operand_count + (size_t)1) * sizeof(size_t);
}

static int check_soft_clip(const nnport_graph *g, const nnport_operation *op,
                           nnport_status *status) {
    const uint32_t *in = nnport_inputs_of(g, op);
    const nnport_operand *x = &g->operands[in[0]], *y = &g->operands[*nnport_outputs_of(g, op)];
    if (x->lifetime == NNPORT_OMITTED || g->operands[in[1]].lifetime == NNPORT_OMITTED)
        return fail(status, ANEURALNETWORKS_BAD_DATA, "an input of SOFT_CLIP has no value");
    if (memcmp(&x->shape, &y->shape, sizeof x->shape))
        return fail(status, ANEURALNETWORKS_BAD_DATA,
                    "the output of SOFT_CLIP must have the shape of its input");
    return 0;
}

static int prepare(void *context, const nnport_graph *g, const nnport_prepare_options *options,
                   void **prepared, nnport_status *status) {
    (void)context;
    (void)options;
    for (const nnport_operation *op = g->operations; op < g->operations + g->operation_count; op++)
        if (op->code == SOFT_CLIP && check_soft_clip(g, op, status)) return status->code;
    if (allocate(sizeof(program) + places_length(g), prepared, status)) return status->code;
    program *p = *prepared;
    p->graph = g;
    p->place[0] = 0;
    for (uint32_t i = 0; i < g->operand_count; i++) {
        const nnport_operand *o = &g->operands[i];
        p->place[i + 1] =
            p->place[i] + (o->lifetime == NNPORT_TEMPORARY ? element_count(&o->shape) : 0);
    }
    for (uint32_t i = 0; i < g->input_count; i++) p->place[g->inputs[i]] = i;
    for (uint32_t i = 0; i < g->output_count; i++) p->place[g->outputs[i]] = i;
    return 0;
}

/* Optional: the result of compiling as bytes, and back. */
static int save(void *prepared, void **data, size_t *length, nnport_status *status) {
    const program *p = prepared;
    if (allocate(*length = places_length(p->graph), data, status)) return status->code;
    memcpy(*data, p->place, *length);
    return 0;
}

/* The bytes have passed a checksum, which anyone can forge. No place in them may lead
 * outside our memory. */
static bool places_fit(const nnport_graph *g, const size_t *place) {
    const size_t total = place[g->operand_count];
    size_t needed = 0;
    for (uint32_t i = 0; i < g->operand_count; i++) {
        const nnport_operand *o = &g->operands[i];
        if (o->lifetime != NNPORT_TEMPORARY) continue;
        if (place[i] > total || element_count(&o->shape) > total - place[i]) return false;
        needed += element_count(&o->shape);
    }
    for (uint32_t i = 0; i < g->input_count; i++)
        if (place[g->inputs[i]] != i) return false;
    for (uint32_t i = 0; i < g->output_count; i++)
        if (place[g->outputs[i]] != i) return false;
    return total == needed;
}

static int restore(void *context, const nnport_graph *g, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *status) {
    (void)context;
    (void)options;
    if (length != places_length(g) || !places_fit(g, data))
        return fail(status, ANEURALNETWORKS_BAD_DATA, "the saved places do not fit the graph");
    if (allocate(sizeof(program) + length, prepared, status)) return status->code;
    program *p = *prepared;
    p->graph = g;
    memcpy(p->place, data, length);
    return 0;
}

/* ---- Running. ---- */

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static float *memory_of(const nnport_argument *a) { return a->buffer ? a->buffer : a->data; }

static float *data_of(const program *p, const nnport_request *request, float *scratch,
                      uint32_t operand) {
    const nnport_operand *o = &p->graph->operands[operand];
    switch (o->lifetime) {
    case NNPORT_INPUT: return memory_of(&request->inputs[p->place[operand]]);
    case NNPORT_OUTPUT: return memory_of(&request->outputs[p->place[operand]]);
    case NNPORT_TEMPORARY: return scratch + p->place[operand];
    default: return (float *)nnport_span_data(p->graph, o->value);
    }
}

/* The element of `from` that broadcasting takes to element `index` of `to`. */
static size_t source_of(size_t index, const nnport_shape *from, const nnport_shape *to) {
    size_t source = 0, stride = 1;
    for (uint32_t f = from->rank, t = to->rank; f-- && t--;
         index /= to->dim[t], stride *= from->dim[f])
        source += index % to->dim[t] % from->dim[f] * stride;
    return source;
}

static void compute(const program *p, const nnport_operation *op, const nnport_request *request,
                    float *scratch) {
    /* By FuseCode. */
    static const float low[] = {-INFINITY, 0, -1, 0}, high[] = {INFINITY, INFINITY, 1, 6};
    const nnport_operand *operands = p->graph->operands;
    const uint32_t *in = nnport_inputs_of(p->graph, op), out = *nnport_outputs_of(p->graph, op);
    const int32_t fuse = op->input_count > 2
                             ? *(const int32_t *)nnport_span_data(p->graph, operands[in[2]].value)
                             : 0;
    const float *a = data_of(p, request, scratch, in[0]), *b = data_of(p, request, scratch, in[1]);
    float *y = data_of(p, request, scratch, out);
    const nnport_shape *shape = &operands[out].shape;
    const kernel apply = kernel_of(op->code);
    for (size_t i = 0, count = element_count(shape); i < count; i++) {
        const float v = apply(a[source_of(i, &operands[in[0]].shape, shape)],
                              b[source_of(i, &operands[in[1]].shape, shape)]);
        y[i] = v < low[fuse] ? low[fuse] : v > high[fuse] ? high[fuse] : v;
    }
}

/* Optional: a session is our scratch memory, kept from one run to the next. */
static int open_session(void *prepared, void **session, nnport_status *status) {
    const program *p = prepared;
    return allocate(p->place[p->graph->operand_count] * sizeof(float), session, status);
}

static int execute(void *prepared, nnport_request *request, nnport_status *status) {
    const program *p = prepared;
    const uint64_t start = now_ns();
    void *scratch = request->session; /* never the program's: several threads may be running that */
    if (!scratch && open_session(prepared, &scratch, status)) return status->code;
    int code = 0;
    for (uint32_t i = 0; i < p->graph->operation_count && !code; i++) {
        if (request->deadline_ns && now_ns() > request->deadline_ns)
            code =
                fail(status, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, "the deadline has passed");
        else
            compute(p, &p->graph->operations[i], request, scratch);
    }
    if (!request->session) deallocate(scratch);
    if (request->measure && !code) request->hardware_ns = request->driver_ns = now_ns() - start;
    return code;
}

/* Optional: a run that ends later. A thread plays the part of the hardware's queue
 * and interrupt. */
typedef struct {
    void *prepared;
    nnport_request *request;
    nnport_done done;
    void *user;
    nnport_status *status;
} job;

static void *run_job(void *memory) {
    const job j = *(job *)memory;
    deallocate(memory);
    j.done(j.user, execute(j.prepared, j.request, j.status));
    return NULL;
}

static int submit(void *prepared, nnport_request *request, nnport_done done, void *user,
                  nnport_status *status) {
    void *memory;
    if (allocate(sizeof(job), &memory, status)) return status->code;
    *(job *)memory = (job){prepared, request, done, user, status};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job, memory)) {
        deallocate(memory);
        return fail(status, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT, "cannot start a thread");
    }
    pthread_detach(thread);
    return 0;
}

/* Optional: device buffers. This device's memory is the host's. */
static int create_buffer(void *context, size_t length, void **buffer, nnport_status *status) {
    (void)context;
    return allocate(length, buffer, status);
}

static int read_buffer(void *buffer, void *data, size_t length, nnport_status *status) {
    (void)status;
    memcpy(data, buffer, length);
    return 0;
}

static int write_buffer(void *buffer, const void *data, size_t length, nnport_status *status) {
    (void)status;
    memcpy(buffer, data, length);
    return 0;
}

const nnport_driver *nnport_plugin(void) {
    static const nnport_driver driver = {
        .size = sizeof driver,
        .version = NNPORT_DRIVER_VERSION,
        .describe = describe,
        .supports = supports,
        .prepare = prepare,
        .execute = execute,
        .release = deallocate,
        .open_session = open_session,
        .close_session = deallocate,
        .submit = submit,
        .create_buffer = create_buffer,
        .read_buffer = read_buffer,
        .write_buffer = write_buffer,
        .free_buffer = deallocate,
        .save = save,
        .restore = restore,
    };
    return &driver;
}
