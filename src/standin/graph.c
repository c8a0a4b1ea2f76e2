#include "graph.h"

#include <string.h>

#include "copies.h"
#include "description.h"

static nnport_module *module_of(const TfLiteInterpreter *interpreter) {
    return nnport_session_module(interpreter->session);
}
static TfLiteStatus checked(const graph *g, int code) {
    return nnport_checked(reporter_of(g), code);
}
static uint32_t input_count(const graph *g) { return g->file->inputs.count; }
static tensor *input_at(graph *g, uint32_t i) { return &g->tensors[g->file->inputs.items[i]]; }

/* ---- Opening. ---- */

static void add_output(graph *g, tensor *t) {
    if (t->output == NOT_AN_OUTPUT) t->output = (int32_t)g->output_count;
    g->outputs[g->output_count++] = t;
}

static bool describe_tensors(graph *g) {
    const nnport_file_graph *file = g->file;
    const size_t most_outputs = (size_t)file->outputs.count + file->tensor_count + 1;
    g->outputs = calloc(most_outputs, sizeof *g->outputs);
    g->arguments = calloc(input_count(g) + most_outputs, sizeof *g->arguments);
    if (!g->outputs || !g->arguments) return false;
    for (uint32_t i = 0; i < file->tensor_count; i++) {
        g->tensors[i] = (tensor){.graph = g, .output = NOT_AN_OUTPUT};
        if (!nnport_tensor_describe(&g->tensors[i], &file->tensors[i])) return false;
    }
    for (uint32_t i = 0; i < input_count(g); i++) input_at(g, i)->is_input = true;
    for (uint32_t i = 0; i < file->outputs.count; i++)
        add_output(g, &g->tensors[file->outputs.items[i]]);
    return true;
}

graph *nnport_graph_at(TfLiteInterpreter *interpreter, uint32_t index) {
    if (interpreter->graphs[index]) return interpreter->graphs[index];
    const nnport_file_graph *file;
    const int code = nnport_module_get_graph(module_of(interpreter), index, &file);
    if (nnport_checked(interpreter->reporter, code)) return NULL;
    graph *g = calloc(1, sizeof *g + file->tensor_count * sizeof *g->tensors);
    if (g) *g = (graph){interpreter, index, file};
    if (!g || !describe_tensors(g)) {
        nnport_graph_free(g);
        nnport_refuse(interpreter->reporter, "no memory for a graph's tensors");
        return NULL;
    }
    pthread_mutex_lock(&interpreter->lock);
    interpreter->graphs[index] = g;
    pthread_mutex_unlock(&interpreter->lock);
    return g;
}

void nnport_graph_free(graph *g) {
    if (!g) return;
    nnport_signature_free(g->signature);
    for (uint32_t i = 0; i < g->file->tensor_count; i++) nnport_tensor_free(&g->tensors[i]);
    free(g->arguments);
    free(g->outputs);
    free(g);
}

static TfLiteStatus load_constant(tensor *t) {
    const graph *g = t->graph;
    TRY(nnport_tensor_use_memory(t));
    nnport_module *module = module_of(g->interpreter);
    const int code = nnport_module_copy_constant(module, g->index, index_of(t), t->memory.data);
    if (code) t->shown.data.data = NULL;
    return checked(g, code);
}

TfLiteTensor *nnport_graph_tensor(graph *g, int32_t index) {
    if (index < 0 || (uint32_t)index >= g->file->tensor_count) return NULL;
    tensor *t = &g->tensors[index];
    if (is_constant(t) && !t->shown.data.data && load_constant(t)) return NULL;
    if (is_state(t) && !t->is_watched) {
        if (g->signature && nnport_load_variable(t)) return NULL;
        t->is_watched = g->has_watched = true;
    }
    return &t->shown;
}

/* ---- Showing the signature's inputs and outputs. ---- */

static TfLiteStatus show_end(tensor *t, const nnport_signature_tensor *end, bool is_open) {
    nnport_tensor_reshape(t, (const int *)end->shape.dim, (int)end->shape.rank);
    if (t->shown.bytes != (is_packed(t) ? (end->length + 1) / 2 : end->length)) {
        t->shown.data.data = NULL;
        return nnport_refuse(reporter_of(t->graph), "\"%s\": this interface has no type %s",
                             t->shown.name, t->graph->file->tensors[index_of(t)].type);
    }
    if (is_open || is_packed(t) || is_custom(t)) return nnport_tensor_use_memory(t);
    t->shown.data.data = end->data;
    return kTfLiteOk;
}

/* An input, a variable or a constant that is also an output shows its own data. */
static bool shows_output(const graph *g, uint32_t i) {
    const tensor *t = g->outputs[i];
    return t->output == (int32_t)i && !t->is_input && !t->shown.is_variable && !is_constant(t);
}

static bool is_copied_out(const graph *g, uint32_t i) {
    return is_packed(g->outputs[i]) || nnport_signature_output_is_open(g->signature, i);
}

/* An output whose shape depends on data keeps the shape that it had, until a run. */
static TfLiteStatus show_outputs(graph *g) {
    for (uint32_t i = 0; i < g->output_count; i++) {
        tensor *t = g->outputs[i];
        if (!shows_output(g, i)) continue;
        if (nnport_signature_output_is_open(g->signature, i)) {
            if (!is_custom(t)) t->shown.allocation_type = kTfLiteDynamic;
            TRY(nnport_tensor_use_memory(t));
        } else {
            TRY(show_end(t, nnport_signature_output(g->signature, i), false));
        }
    }
    return kTfLiteOk;
}

/* Nothing may show the signature's memory once that may have moved. */
static TfLiteStatus withdraw(graph *g) {
    for (uint32_t i = 0; i < g->output_count; i++) {
        tensor *t = g->outputs[i];
        if (shows_output(g, i) && !is_custom(t)) t->shown.data.data = NULL;
    }
    g->ready = false;
    return kTfLiteError;
}

static TfLiteStatus prepare(graph *g) {
    if (checked(g, nnport_signature_prepare(g->signature)) || show_outputs(g)) return withdraw(g);
    return kTfLiteOk;
}

/* A client may also have pointed a tensor's `data` at memory of its own. */
static TfLiteStatus gather_arguments(graph *g) {
    for (uint32_t i = 0; i < input_count(g); i++) {
        tensor *t = input_at(g, i);
        if (is_custom(t)) TRY(nnport_tensor_use_memory(t));
        if (is_packed(t)) nnport_unpack_to_end(t, nnport_signature_input(g->signature, i));
        g->arguments[i] = is_packed(t) ? NULL : t->shown.data.data;
    }
    for (uint32_t i = 0; i < g->output_count; i++) {
        tensor *t = g->outputs[i];
        const bool in_place = shows_output(g, i) && !is_copied_out(g, i);
        if (in_place && is_custom(t)) TRY(nnport_tensor_use_memory(t));
        g->arguments[input_count(g) + i] = in_place ? t->shown.data.data : NULL;
    }
    return kTfLiteOk;
}

/* ---- Allocating. ---- */

TfLiteStatus nnport_graph_resize(tensor *input, const int *sizes, int32_t rank) {
    graph *g = input->graph;
    TfLiteTensor *shown = &input->shown;
    if (rank < 0 || rank > NNPORT_MAX_RANK || (rank && !sizes))
        return nnport_refuse(reporter_of(g), "\"%s\": expected 0 to %d sizes, found %d",
                             shown->name, NNPORT_MAX_RANK, sizes ? rank : -1);
    if (shown->data.data && TfLiteIntArrayEqualsArray(shown->dims, rank, sizes)) return kTfLiteOk;
    if (is_constant(input))
        return nnport_refuse(reporter_of(g), "\"%s\" is a constant", shown->name);
    if (!nnport_tensor_reshape(input, sizes, rank))
        return nnport_refuse(reporter_of(g), "\"%s\": a size is negative, or far too large",
                             shown->name);
    if (!is_custom(input) || shown->bytes > input->memory.bytes) shown->data.data = NULL;
    g->ready = false;
    g->was_resized = true;
    return kTfLiteOk;
}

static void replace_signature(graph *g, nnport_signature *next) {
    nnport_signature *old = g->signature;
    pthread_mutex_lock(&g->interpreter->lock);
    g->signature = next;
    pthread_mutex_unlock(&g->interpreter->lock);
    nnport_signature_free(old);
}

/* It keeps the tensor only if the graph can then be prepared: what a graph computes need not all be
 * fit for an output. */
static TfLiteStatus extend_signature(graph *g, tensor *t) {
    const int32_t index = index_of(t);
    nnport_signature *next;
    int code = nnport_signature_keep_tensors(g->signature, (nnport_numbers){1, &index}, &next);
    if (!code) code = nnport_signature_prepare(next);
    if (checked(g, code)) {
        nnport_signature_free(next);
        return kTfLiteError;
    }
    replace_signature(g, next);
    add_output(g, t);
    return prepare(g);
}

static TfLiteStatus pass_input(graph *g, uint32_t i) {
    tensor *t = input_at(g, i);
    const TfLiteIntArray *dims = t->shown.dims;
    nnport_shape shape = {(uint32_t)dims->size};
    for (int d = 0; d < dims->size && d < NNPORT_MAX_RANK; d++)
        shape.dim[d] = (uint32_t)dims->data[d];
    TRY(checked(g, nnport_signature_resize(g->signature, i, &shape)));
    if (is_constant(t)) return load_constant(t);
    return show_end(t, nnport_signature_input(g->signature, i), false);
}

/* Open sizes are stored as 1, with which a graph may not run. Clients allocate before they resize
 * such a one, and the real library may object only in a run. */
static bool awaits_resize(graph *g) {
    if (g->was_resized) return false;
    for (uint32_t i = 0; i < input_count(g); i++)
        if (nnport_signature_input(g->signature, i)->dynamic_dims)
            return nnport_signature_prepare(g->signature) == ANEURALNETWORKS_OP_FAILED;
    return false;
}

/* An input that is a variable gets its next value from each run. */
static TfLiteStatus keep_variable_inputs(graph *g) {
    for (uint32_t i = 0; i < input_count(g); i++) {
        tensor *t = input_at(g, i);
        if (t->shown.is_variable && t->output == NOT_AN_OUTPUT) TRY(extend_signature(g, t));
    }
    return kTfLiteOk;
}

TfLiteStatus nnport_graph_allocate(graph *g) {
    if (g->ready) return gather_arguments(g); /* which checks the custom allocations */
    if (!g->signature) {
        nnport_signature *first;
        nnport_session *session = g->interpreter->session;
        TRY(checked(g, nnport_signature_create_for_graph(session, g->index, &first)));
        replace_signature(g, first);
    }
    for (uint32_t i = 0; i < input_count(g); i++) TRY(pass_input(g, i));
    TRY(nnport_graph_reset(g));
    if (!awaits_resize(g)) {
        TRY(prepare(g));
        TRY(keep_variable_inputs(g));
    }
    g->ready = true;
    return kTfLiteOk;
}

TfLiteStatus nnport_graph_reset(graph *g) {
    for (uint32_t i = 0; i < input_count(g); i++) {
        const TfLiteTensor *t = &input_at(g, i)->shown;
        const int zero = t->type == kTfLiteInt8 ? t->params.zero_point : 0;
        if (t->is_variable && t->data.data) memset(t->data.data, zero, t->bytes);
    }
    g->has_run = false;
    TRY(checked(g, nnport_session_reset_graph(g->interpreter->session, g->index)));
    return nnport_load_variables(g);
}

/* ---- Running. ---- */

static int run(graph *g) {
    const void *const *inputs = (const void *const *)g->arguments;
    return nnport_signature_run(g->signature, inputs, g->arguments + input_count(g));
}

static TfLiteStatus collect_output(graph *g, uint32_t i) {
    tensor *t = g->outputs[i];
    const nnport_signature_tensor *end = nnport_signature_output(g->signature, i);
    const bool is_copied = shows_output(g, i) && is_copied_out(g, i);
    const bool is_carried = t->is_input && t->shown.is_variable && end->length == t->shown.bytes;
    if (is_copied) TRY(show_end(t, end, true));
    if (is_copied || is_carried) nnport_copy_from_end(t, end);
    return kTfLiteOk;
}

TfLiteStatus nnport_graph_invoke(graph *g) {
    TfLiteInterpreter *interpreter = g->interpreter;
    if (!g->ready)
        return nnport_refuse(reporter_of(g),
                             "cannot run: tensors have not been allocated for the inputs' shapes");
    atomic_store_explicit(&interpreter->cancelled, false, memory_order_relaxed);
    if (!nnport_signature_is_prepared(g->signature)) TRY(prepare(g)); /* a variable has changed */
    TRY(nnport_store_variables(g));
    TRY(gather_arguments(g));
    const int code = run(g);
    if (code && interpreter->cancelled) {
        nnport_refuse(reporter_of(g), "the run was cancelled");
        return kTfLiteCancelled;
    }
    TRY(checked(g, code));
    g->has_run = true;
    g->computed_count = g->output_count;
    for (uint32_t i = 0; i < g->output_count; i++) TRY(collect_output(g, i));
    return nnport_load_variables(g);
}

/* Runs again for the tensors that have been kept since. The other outputs go to memory that is
 * thrown away, as the client may have written to them, or to the inputs. */
static TfLiteStatus compute_new_outputs(graph *g) {
    void **outputs = g->arguments + input_count(g);
    TRY(gather_arguments(g));
    bool has_room = true;
    for (uint32_t i = 0; i < g->computed_count; i++) {
        if (!outputs[i]) continue;
        outputs[i] = malloc(g->outputs[i]->shown.bytes + 1);
        has_room &= outputs[i] != NULL;
    }
    const int code = has_room ? run(g) : 0;
    for (uint32_t i = 0; i < g->computed_count; i++) free(outputs[i]);
    if (!has_room) return nnport_refuse(reporter_of(g), "no memory for a run");
    TRY(checked(g, code));
    for (; g->computed_count < g->output_count; g->computed_count++)
        TRY(collect_output(g, g->computed_count));
    return kTfLiteOk;
}

TfLiteStatus nnport_graph_keep(tensor *t) {
    graph *g = t->graph;
    if (!g->ready || t->is_input || t->shown.is_variable || is_constant(t)) return kTfLiteOk;
    if (t->output == NOT_AN_OUTPUT) TRY(extend_signature(g, t));
    if (!g->has_run || (uint32_t)t->output < g->computed_count) return kTfLiteOk;
    if (!nnport_signature_writes_variables(g->signature)) return compute_new_outputs(g);
    return nnport_refuse(reporter_of(g),
                         "\"%s\" was not kept by the last run, which changed variables and so "
                         "cannot be repeated; later runs will keep it",
                         t->shown.name);
}
