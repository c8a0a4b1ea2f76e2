/* A plug-in that compares what arrives with what was sent, and fails when the input says so. */
#include "rig.h"

static int outcome(nnport_status *st) {
    return below(16) == 15 ? nnport_fail(st, (int)below(15) + 1, "no") : 0;
}

static int make(void **made, size_t length, nnport_status *st) {
    TRY(outcome(st));
    *made = memcpy(nnport_alloc_aligned(length), noise, length);
    return 0;
}

static void check_span(const nnport_graph *g, nnport_span span, nnport_span original) {
    REQUIRE(span.length == original.length && span.offset % 4 == 0 && span.pool < g->pool_count);
    REQUIRE(span.offset + span.length <= g->pools[span.pool].length);
    REQUIRE(same(nnport_span_data(g, span), nnport_span_data(sent.graph, original), span.length));
}

static void check_graph(const nnport_graph *g) {
    const nnport_graph *original = sent.graph;
    REQUIRE(same(g, original, offsetof(nnport_graph, pool_count)));
    REQUIRE(same(g->operations, original->operations, g->operation_count * sizeof *g->operations));
    REQUIRE(same(g->indices, original->indices, g->index_count * sizeof *g->indices));
    REQUIRE(same(g->inputs, original->inputs, g->input_count * sizeof *g->inputs));
    REQUIRE(same(g->outputs, original->outputs, g->output_count * sizeof *g->outputs));
    for (uint32_t i = 0; i < g->operand_count; i++) {
        REQUIRE(same(&g->operands[i], &original->operands[i], offsetof(nnport_operand, value)));
        check_span(g, g->operands[i].value, original->operands[i].value);
        check_span(g, g->operands[i].extra, original->operands[i].extra);
    }
}

static void check_attributes(const nnport_attribute *a, const nnport_attribute *original,
                             uint32_t count) {
    for (; count--; a++, original++)
        REQUIRE(a->code == original->code && a->length == original->length &&
                same(a->data, original->data, a->length));
}

static int describe(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *st) {
    static const nnport_extension_type types[] = {{1, true, 12}, {2, false, 4}};
    static const nnport_extension extension = {"com.example.echo", COUNT_OF(types), types};
    (void)context, (void)host;
    *info = (nnport_device_info){
        sizeof *info, 0, "echo", "1", .extension_count = 1, .extensions = &extension};
    return outcome(st);
}

static int supports(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *st) {
    (void)context;
    check_graph(graph);
    for (uint32_t i = 0; i < graph->operation_count; i++) verdicts[i].taken = i % 2;
    return outcome(st);
}

static int prepare(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *st) {
    (void)context;
    check_graph(graph);
    REQUIRE(options->preference == sent.options->preference &&
            options->priority == sent.options->priority);
    REQUIRE(options->attribute_count == sent.options->attribute_count);
    check_attributes(options->attributes, sent.options->attributes, options->attribute_count);
    return make(prepared, 1, st);
}

static int restore(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *st) {
    REQUIRE(length == sent.length && same(data, noise, length));
    return prepare(context, graph, options, prepared, st);
}

static void *bytes_of(const nnport_argument *a) { return a->buffer ? a->buffer : a->data; }

static int execute(void *prepared, nnport_request *r, nnport_status *st) {
    const nnport_request *original = sent.request;
    REQUIRE(same(prepared, noise, 1) &&
            (r->session ? same(r->session, noise, 2) : !r->same_arguments));
    REQUIRE(r->threads == original->threads && r->measure == original->measure &&
            !r->profiler == !original->profiler);
    REQUIRE(r->attribute_count == original->attribute_count);
    check_attributes(r->attributes, original->attributes, r->attribute_count);
    for (uint32_t i = 0; i < sent.graph->input_count; i++) {
        const nnport_argument *a = &r->inputs[i];
        REQUIRE(a->length == original->inputs[i].length && same(bytes_of(a), noise, a->length));
        REQUIRE(same(&a->shape, &original->inputs[i].shape, sizeof a->shape));
    }
    for (uint32_t i = 0; i < sent.graph->output_count; i++) {
        REQUIRE(r->outputs[i].length == original->outputs[i].length);
        memcpy(bytes_of(&r->outputs[i]), noise, r->outputs[i].length);
    }
    const nnport_step_profile step = {sizeof step, 1, &(uint32_t){SOURCE}, "echo", "kernel"};
    for (uint32_t i = r->profiler ? below(3) : 0; i--;) r->profiler(r->profiler_user, &step);
    return outcome(st);
}

static int open_session(void *prepared, void **opened, nnport_status *st) {
    return (void)prepared, make(opened, 2, st);
}

static int create_buffer(void *context, size_t length, void **buffer, nnport_status *st) {
    return (void)context, make(buffer, length, st);
}

static int read_buffer(void *buffer, void *data, size_t length, nnport_status *st) {
    return memcpy(data, buffer, length), outcome(st);
}

static int write_buffer(void *buffer, const void *data, size_t length, nnport_status *st) {
    return memcpy(buffer, data, length), outcome(st);
}

static int save(void *prepared, void **data, size_t *length, nnport_status *st) {
    return (void)prepared, make(data, *length = sent.length, st);
}

const nnport_driver echo = {sizeof echo,  NNPORT_DRIVER_VERSION,
                            NULL,         describe,
                            supports,     prepare,
                            execute,      free,
                            open_session, free,
                            NULL,         create_buffer,
                            read_buffer,  write_buffer,
                            free,         save,
                            restore};
