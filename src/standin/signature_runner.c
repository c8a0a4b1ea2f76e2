/* A signature runner gives names to the inputs and outputs of one of its interpreter's graphs. */
#include <string.h>

#include "graph.h"

#define NEED(runner) \
    if (!(runner)) return nnport_refuse((reporter){0}, "%s: the runner is NULL", __func__)

typedef enum { INPUTS, OUTPUTS } side;

struct TfLiteSignatureRunner {
    graph *graph;
    uint32_t counts[2]; /* by side */
    /* The inputs, then the outputs, each in the order of their names. */
    nnport_file_alias aliases[];
};

static size_t count_of(const TfLiteSignatureRunner *runner, side s) {
    return runner ? runner->counts[s] : 0;
}

static const nnport_file_alias *aliases_of(const TfLiteSignatureRunner *runner, side s) {
    return runner->aliases + (s == OUTPUTS ? runner->counts[INPUTS] : 0);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const nnport_file_alias *)a)->name, ((const nnport_file_alias *)b)->name);
}

static void copy_sorted(nnport_file_alias *to, const nnport_file_alias *from, uint32_t count) {
    if (count) qsort(memcpy(to, from, count * sizeof *to), count, sizeof *to, by_name);
}

/* ---- Finding signatures. ---- */

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter) {
    return interpreter ? (int32_t)interpreter->outline->signature_count : 0;
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter,
                                             int32_t position) {
    if (position < 0 || position >= TfLiteInterpreterGetSignatureCount(interpreter)) return NULL;
    return interpreter->outline->signatures[position].key;
}

static TfLiteSignatureRunner *runner_of(TfLiteInterpreter *interpreter,
                                        const nnport_file_signature *s) {
    graph *g = nnport_graph_at(interpreter, s->graph);
    if (!g) return NULL;
    const size_t count = (size_t)s->input_count + s->output_count;
    TfLiteSignatureRunner *runner = malloc(sizeof *runner + count * sizeof *runner->aliases);
    if (!runner) {
        nnport_refuse(interpreter->reporter, "no memory for a signature runner");
        return NULL;
    }
    *runner = (TfLiteSignatureRunner){g, {s->input_count, s->output_count}};
    copy_sorted(runner->aliases, s->inputs, s->input_count);
    copy_sorted(runner->aliases + s->input_count, s->outputs, s->output_count);
    return runner;
}

TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
                                                           const char *key) {
    if (!interpreter) return NULL;
    const nnport_file_outline *outline = interpreter->outline;
    for (uint32_t i = 0; key && i < outline->signature_count; i++)
        if (!strcmp(outline->signatures[i].key, key))
            return runner_of((TfLiteInterpreter *)interpreter, &outline->signatures[i]);
    nnport_refuse(interpreter->reporter, "the model has no signature \"%s\"", key ? key : "");
    return NULL;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner) { free(runner); }

/* ---- Finding tensors. ---- */

static const char *name_at(const TfLiteSignatureRunner *runner, side s, int32_t position) {
    if (position < 0 || (size_t)position >= count_of(runner, s)) return NULL;
    return aliases_of(runner, s)[position].name;
}

static TfLiteTensor *tensor_named(const TfLiteSignatureRunner *runner, side s, const char *name) {
    if (!runner) return NULL;
    const nnport_file_alias wanted = {name ? name : ""};
    const nnport_file_alias *found =
        bsearch(&wanted, aliases_of(runner, s), runner->counts[s], sizeof wanted, by_name);
    if (found) return nnport_graph_tensor(runner->graph, found->tensor);
    nnport_refuse(reporter_of(runner->graph), "the signature has no %s \"%s\"",
                  s == INPUTS ? "input" : "output", wanted.name);
    return NULL;
}

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner) {
    return count_of(runner, INPUTS);
}

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner,
                                              int32_t position) {
    return name_at(runner, INPUTS, position);
}

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name) {
    return tensor_named(runner, INPUTS, name);
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner) {
    return count_of(runner, OUTPUTS);
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner,
                                               int32_t position) {
    return name_at(runner, OUTPUTS, position);
}

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *name) {
    return tensor_named(runner, OUTPUTS, name);
}

/* ---- Running. ---- */

static TfLiteStatus check_open_sizes(const tensor *input, const char *name, const int *sizes,
                                     int32_t rank) {
    const reporter to = reporter_of(input->graph);
    const TfLiteIntArray *now = input->shown.dims, *declared = input->shown.dims_signature;
    const TfLiteIntArray *allowed = declared && declared->size == rank ? declared : now;
    if (rank != now->size)
        return nnport_refuse(to, "\"%s\": expected %d sizes, found %d", name, now->size, rank);
    for (int32_t i = 0; sizes && i < rank; i++)
        if (allowed->data[i] != -1 && allowed->data[i] != sizes[i])
            return nnport_refuse(to,
                                 "\"%s\": the model fixes dimension %d at %d, so it cannot be %d",
                                 name, i, allowed->data[i], sizes[i]);
    return kTfLiteOk;
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *sizes, int32_t rank) {
    NEED(runner);
    tensor *input = (tensor *)tensor_named(runner, INPUTS, name);
    if (!input) return kTfLiteError;
    if (!input->is_input)
        return nnport_refuse(reporter_of(runner->graph),
                             "damaged: the signature's input is none of its graph's");
    TRY(check_open_sizes(input, name, sizes, rank));
    return nnport_graph_resize(input, sizes, rank);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner) {
    NEED(runner);
    return nnport_graph_allocate(runner->graph);
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner) {
    NEED(runner);
    return nnport_graph_invoke(runner->graph);
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner) {
    NEED(runner);
    return TfLiteInterpreterCancel(runner->graph->interpreter);
}
