/* The functions that take an interpreter. Clients often ignore a failure to make one, so NULL is
 * taken as an interpreter that has no tensors and cannot run. */
#include "graph.h"
#include "model.h"
#include "options.h"

#define NEED(interpreter) \
    if (!(interpreter)) return nnport_refuse((reporter){0}, "%s: the interpreter is NULL", __func__)

/* Takes the session. */
static TfLiteInterpreter *interpreter_of(nnport_session *session,
                                         const TfLiteInterpreterOptions *options) {
    const nnport_file_outline *outline;
    const int code = nnport_module_get_outline(nnport_session_module(session), &outline);
    TfLiteInterpreter *interpreter = NULL;
    if (!nnport_checked(options->reporter, code))
        interpreter = calloc(1, sizeof *interpreter + outline->graph_count * sizeof(graph *));
    if (!interpreter) {
        if (!code) nnport_refuse(options->reporter, "no memory for an interpreter");
        nnport_session_free(session);
        return NULL;
    }
    *interpreter = (TfLiteInterpreter){options->reporter, session, outline, options->cancellable,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    return interpreter;
}

static void ignore(void *user, const char *format, va_list arguments) {
    (void)user;
    (void)format;
    (void)arguments;
}

/* As in the real library, the NNAPI delegate allocates. A failure is left for the client's own
 * allocation to find. */
static void allocate_quietly(TfLiteInterpreter *interpreter) {
    const reporter given = interpreter->reporter;
    interpreter->reporter = (reporter){ignore};
    nnport_graph_allocate(interpreter->graphs[0]);
    interpreter->reporter = given;
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options) {
    const TfLiteInterpreterOptions defaults = DEFAULT_OPTIONS;
    if (!options) options = &defaults;
    if (!model || *options->refusal) {
        nnport_refuse(options->reporter, "%s", model ? options->refusal : "the model is NULL");
        return NULL;
    }
    nnport_session *session;
    if (nnport_model_session((TfLiteModel *)model, nnport_thread_count(options),
                             options->delegates.device, options->reporter, &session))
        return NULL;
    TfLiteInterpreter *interpreter = interpreter_of(session, options);
    if (!interpreter || !nnport_graph_at(interpreter, 0)) {
        TfLiteInterpreterDelete(interpreter);
        return NULL;
    }
    if (options->uses_nnapi || options->delegates.is_nnapi) allocate_quietly(interpreter);
    return interpreter;
}

TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
                                                          const TfLiteInterpreterOptions *options) {
    return TfLiteInterpreterCreate(model, options);
}

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter) {
    if (!interpreter) return;
    for (uint32_t i = 0; i < interpreter->outline->graph_count; i++)
        nnport_graph_free(interpreter->graphs[i]);
    nnport_session_free(interpreter->session);
    free(interpreter);
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter,
                                                      TfLiteDelegate *delegate) {
    NEED(interpreter);
    const char *refusal = nnport_delegate_refusal(delegate);
    if (!refusal && *delegate->device) refusal = "a device must be named in the options";
    if (refusal) return nnport_refuse(interpreter->reporter, "%s", refusal);
    if (delegate->is_nnapi) allocate_quietly((TfLiteInterpreter *)interpreter);
    return kTfLiteOk;
}

/* ---- Finding tensors. ---- */

static const nnport_file_graph *file_of(const TfLiteInterpreter *interpreter) {
    static const nnport_file_graph empty;
    return interpreter ? interpreter->graphs[0]->file : &empty;
}

static int32_t item_at(nnport_numbers list, int32_t position) {
    return position >= 0 && (uint32_t)position < list.count ? list.items[position] : -1;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)file_of(interpreter)->inputs.count;
}

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter) {
    return file_of(interpreter)->inputs.items;
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter,
                                             int32_t position) {
    return item_at(file_of(interpreter)->inputs, position);
}

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter,
                                              int32_t position) {
    const int32_t index = TfLiteInterpreterGetInputTensorIndex(interpreter, position);
    return TfLiteInterpreterGetTensor(interpreter, index);
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)file_of(interpreter)->outputs.count;
}

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter) {
    return file_of(interpreter)->outputs.items;
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter,
                                              int32_t position) {
    return item_at(file_of(interpreter)->outputs, position);
}

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter,
                                                     int32_t position) {
    const int32_t index = TfLiteInterpreterGetOutputTensorIndex(interpreter, position);
    return TfLiteInterpreterGetTensor(interpreter, index);
}

TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index) {
    return interpreter ? nnport_graph_tensor(interpreter->graphs[0], index) : NULL;
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter) {
    const nnport_file_graph *file = file_of(interpreter);
    int32_t count = 0;
    for (uint32_t i = 0; i < file->tensor_count; i++) count += file->tensors[i].is_variable;
    return count;
}

TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter,
                                                 int32_t position) {
    const nnport_file_graph *file = file_of(interpreter);
    int32_t seen = 0;
    for (uint32_t i = 0; i < file->tensor_count; i++)
        if (file->tensors[i].is_variable && seen++ == position)
            return TfLiteInterpreterGetTensor(interpreter, (int)i);
    return NULL;
}

/* ---- Memory. ---- */

TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter *interpreter,
                                                         int index) {
    NEED(interpreter);
    if (TfLiteInterpreterGetTensor(interpreter, index)) return kTfLiteOk;
    return nnport_refuse(interpreter->reporter, "no tensor %d; the graph has %u", index,
                         file_of(interpreter)->tensor_count);
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter,
                                                           int index,
                                                           const TfLiteCustomAllocation *allocation,
                                                           int64_t flags) {
    TRY(TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, index));
    tensor *t = &interpreter->graphs[0]->tensors[index];
    const char *name = t->shown.name;
    const bool may_be_misaligned = flags & kTfLiteCustomAllocationFlagsSkipAlignCheck;
    if (is_constant(t) || (!t->is_input && t->output == NOT_AN_OUTPUT))
        return nnport_refuse(interpreter->reporter, "\"%s\" is no input or output", name);
    if (!allocation || !allocation->data)
        return nnport_refuse(interpreter->reporter, "\"%s\": the allocation is NULL", name);
    if (!may_be_misaligned && (uintptr_t)allocation->data % TENSOR_ALIGNMENT)
        return nnport_refuse(interpreter->reporter, "\"%s\": expected memory aligned to %d bytes",
                             name, TENSOR_ALIGNMENT);
    if (!is_custom(t)) free(t->memory.data);
    t->memory = *allocation;
    t->shown.allocation_type = kTfLiteCustom;
    t->shown.data.data = allocation->bytes >= t->shown.bytes ? allocation->data : NULL;
    return kTfLiteOk;
}

/* ---- Running. ---- */

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t position,
                                                const int *sizes, int32_t rank) {
    NEED(interpreter);
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, position);
    if (input) return nnport_graph_resize((tensor *)input, sizes, rank);
    return nnport_refuse(interpreter->reporter, "no input %d; the graph has %u", position,
                         file_of(interpreter)->inputs.count);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter) {
    NEED(interpreter);
    return nnport_graph_allocate(interpreter->graphs[0]);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter) {
    NEED(interpreter);
    return nnport_graph_invoke(interpreter->graphs[0]);
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter) {
    NEED(interpreter);
    return nnport_graph_reset(interpreter->graphs[0]);
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter) {
    NEED(interpreter);
    TfLiteInterpreter *shared = (TfLiteInterpreter *)interpreter;
    if (!interpreter->cancellable)
        return nnport_refuse(interpreter->reporter, "the options did not enable cancellation");
    shared->cancelled = true;
    pthread_mutex_lock(&shared->lock);
    for (uint32_t i = 0; i < interpreter->outline->graph_count; i++)
        if (interpreter->graphs[i]) nnport_signature_interrupt(interpreter->graphs[i]->signature);
    pthread_mutex_unlock(&shared->lock);
    return kTfLiteOk;
}
