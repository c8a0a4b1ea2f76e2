/* The messages between the library and a helper, with both ends on one thread of this process.
 *
 * The helper trusts the library, so calls are well formed. The input chooses their order and all
 * that they carry, and the plug-in must be given just that. The library trusts nothing, so the
 * input may also overwrite any reply, and the stand-in must then keep the promises that its
 * caller's memory rests on. */
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/remote/remote.h"
#include "drivers/remote/wire.h"
#include "messages/rig.h"

enum { MOST = 4, MOST_OPERANDS = 24 };

tape input;
_Alignas(uint32_t) uint8_t noise[NOISE_BYTES];
bool overrun;
struct sent sent;

typedef struct {
    nnport_graph graph;
    nnport_operand operands[MOST_OPERANDS];
    nnport_operation operations[MOST];
    nnport_pool pools[MOST_OPERANDS];
    void *prepared, *session;
} model;

static int noise_file; /* holds the same as `noise` */
static nnport_driver proxy;
static nnport_status status;
static model models[2];
static nnport_argument buffers[2];

static void check_text(const char *text, size_t size) {
    REQUIRE(strnlen(text, size) < size);
    for (; *text; text++) REQUIRE((unsigned char)*text >= ' ' && *text != 0x7f);
}

static bool succeeded(int rc) {
    if (rc) check_text(status.why, sizeof status.why);
    return !rc;
}

static nnport_span some_span(const nnport_graph *g) {
    const uint32_t pool = below(g->pool_count), length = below(4) ? some_length() : 0;
    return (nnport_span){pool, length, 4 * below(256)};
}

static void invent_graph(model *m) {
    const uint32_t *words = (const void *)noise;
    nnport_graph *g = &m->graph;
    *g = (nnport_graph){
        sizeof *g, .operands = m->operands, m->operations, words, words + 1, words + 2, m->pools};
    g->operand_count = below(MOST_OPERANDS + 1);
    g->operation_count = 1 + below(MOST);
    g->index_count = below(256);
    g->input_count = below(MOST_OPERANDS);
    g->output_count = 1 + below(MOST);
    g->pool_count = MOST_OPERANDS;
    for (uint32_t i = 0; i < g->pool_count; i++)
        m->pools[i] = (nnport_pool){noise + 400 * i, NOISE_BYTES - 400 * i, 400 * (uint64_t)i,
                                    noise_file, i > 1};
    for (uint32_t i = 0; i < g->operation_count; i++)
        m->operations[i] = (nnport_operation){(int)i, .source = SOURCE};
    for (nnport_operand *o = m->operands; o < m->operands + g->operand_count; o++) {
        *o = (nnport_operand){next_byte(&input), below(2) ? NNPORT_CONSTANT : NNPORT_TEMPORARY};
        if (o->lifetime == NNPORT_CONSTANT) o->value = some_span(g);
        o->extra = some_span(g);
    }
    sent.graph = g;
}

static uint32_t invent_attributes(nnport_attribute *list) {
    const uint32_t count = below(MOST + 1);
    for (uint32_t i = 0; i < count; i++)
        list[i] = (nnport_attribute){(int32_t)i, some_length(), noise + i};
    return count;
}

static uint64_t some_deadline(void) { return (uint64_t[]){0, UINT64_MAX, UINT64_MAX, 1}[below(4)]; }

static void release_model(model *m) {
    if (m->session) proxy.close_session(m->session);
    if (m->prepared) proxy.release(m->prepared);
    m->prepared = m->session = NULL;
}

static void call_supports(model *m) {
    release_model(m);
    invent_graph(m);
    nnport_verdict *verdicts = malloc(m->graph.operation_count * sizeof *verdicts);
    const bool answered = succeeded(proxy.supports(proxy.context, &m->graph, verdicts, &status));
    for (uint32_t i = 0; answered && i < m->graph.operation_count; i++) {
        REQUIRE(verdicts[i].taken == i % 2 || overrun);
        check_text(verdicts[i].why_not, sizeof verdicts[i].why_not);
    }
    free(verdicts);
}

static void call_prepare(model *m) {
    nnport_attribute attributes[MOST];
    nnport_prepare_options options = {sizeof options, next_byte(&input), .attributes = attributes};
    options.deadline_ns = some_deadline();
    options.attribute_count = invent_attributes(attributes);
    release_model(m);
    invent_graph(m);
    sent.options = &options;
    sent.length = some_length();
    const int rc = proxy.restore && below(2)
                       ? proxy.restore(proxy.context, &m->graph, &options, noise, sent.length,
                                       &m->prepared, &status)
                       : proxy.prepare(proxy.context, &m->graph, &options, &m->prepared, &status);
    REQUIRE(succeeded(rc) == (m->prepared != NULL));
    if (!rc && proxy.open_session && below(2))
        REQUIRE(!proxy.open_session(m->prepared, &m->session, &status));
}

static void call_save(model *m) {
    void *saved;
    size_t length;
    sent.length = some_length();
    if (!m->prepared || !proxy.save ||
        !succeeded(proxy.save(m->prepared, &saved, &length, &status)))
        return;
    REQUIRE(overrun || (length == sent.length && same(saved, noise, length)));
    free(saved);
}

static void check_step(void *user, const nnport_step_profile *step) {
    (void)user;
    check_text(step->kernel, sizeof(wire_step));
    for (uint32_t i = 0; i < step->source_count; i++) REQUIRE(step->sources[i] <= SOURCE);
}

static void call_execute(model *m) {
    if (!m->prepared) return;
    const uint32_t inputs = m->graph.input_count, count = inputs + m->graph.output_count;
    nnport_argument arguments[MOST_OPERANDS + MOST];
    nnport_attribute attributes[MOST];
    for (uint32_t i = 0; i < count; i++) {
        nnport_argument *a = &arguments[i];
        *a = buffers[i % 2].buffer && below(2) ? buffers[i % 2]
                                               : (nnport_argument){.length = some_length()};
        a->shape = (nnport_shape){1, {i}};
        if (!a->buffer) a->data = i < inputs ? noise : nnport_alloc_aligned(a->length);
    }
    const uint8_t flags = next_byte(&input);
    nnport_request request = {sizeof request,
                              flags,
                              arguments,
                              arguments + inputs,
                              some_deadline(),
                              flags & 1 ? check_step : NULL,
                              .measure = flags & 2,
                              .session = m->session,
                              .same_arguments = flags & 4,
                              .attributes = attributes};
    request.attribute_count = invent_attributes(attributes);
    sent.graph = &m->graph;
    sent.request = &request;
    const bool ran = succeeded(proxy.execute(m->prepared, &request, &status));
    for (const nnport_argument *a = arguments + inputs; a < arguments + count; a++) {
        REQUIRE(!ran || a->shape.rank <= NNPORT_MAX_RANK);
        REQUIRE(!ran || overrun || !a->data || same(a->data, noise, a->length));
        free(a->data);
    }
}

static void free_buffer(nnport_argument *b) {
    if (b->buffer) proxy.free_buffer(b->buffer);
    b->buffer = NULL;
}

static void use_buffer(nnport_argument *b) {
    if (!proxy.create_buffer) return;
    if (!b->buffer || below(2)) {
        free_buffer(b);
        if (!succeeded(
                proxy.create_buffer(proxy.context, b->length = some_length(), &b->buffer, &status)))
            return;
    }
    void *copy = nnport_alloc_aligned(b->length);
    if (succeeded(proxy.write_buffer(b->buffer, noise, b->length, &status)) &&
        succeeded(proxy.read_buffer(b->buffer, copy, b->length, &status)))
        REQUIRE(overrun || same(copy, noise, b->length));
    free(copy);
}

static void check_description(void) {
    nnport_device_info info;
    REQUIRE(!proxy.describe(proxy.context, NULL, &info, &status) &&
            info.extension_count <= NNPORT_MAX_EXTENSIONS);
    REQUIRE(overrun || (!strcmp(info.name, "echo") && info.extensions->types[1].element_size == 4));
    check_text(info.name, 128);
    check_text(info.version, 512);
    check_text(info.description, 512);
    for (const nnport_extension *e = info.extensions; e < info.extensions + info.extension_count;
         e++) {
        check_text(e->name, 128);
        REQUIRE(e->type_count <= NNPORT_MAX_EXTENSION_TYPES);
    }
}

static void make_calls(void) {
    static void (*const on_model[])(model *) = {call_supports, call_prepare, call_execute,
                                                call_save, release_model};
    check_description();
    for (int calls = 0; calls < MAX_CALLS && input.left; calls++) {
        const uint32_t which = below(2), kind = below(COUNT_OF(on_model) + 2);
        if (kind < COUNT_OF(on_model))
            on_model[kind](&models[which]);
        else if (kind == COUNT_OF(on_model))
            use_buffer(&buffers[which]);
        else
            succeeded(proxy.wait(proxy.context, &status));
    }
    for (int i = 0; i < 2; i++) release_model(&models[i]), free_buffer(&buffers[i]);
    nnport_remote_close(&proxy);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    for (uint32_t i = 0; i < NOISE_BYTES; i++) noise[i] = (uint8_t)(i * 2654435761u >> 24);
    noise_file = memfd_create("noise", 0);
    REQUIRE(write(noise_file, noise, sizeof noise) == sizeof noise);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input = (tape){data, size};
    overrun = false;
    if (succeeded(nnport_remote_open("nnport-host", "echo", &proxy, &status))) make_calls();
    end_helpers();
    return 0;
}
