/* TensorFlow Lite's C interface, answered by nnport. Link with -ltensorflowlite_c.
 *
 * A call that fails gives kTfLiteError or NULL, and tells the reason to the error reporter, or to
 * standard error if there is none. Any number of threads may make interpreters of one model. One
 * thread at a time may use an interpreter, its runners and its tensors. Each `Delete`
 * takes NULL. */
#ifndef NNPORT_STANDIN_C_API_H
#define NNPORT_STANDIN_C_API_H

#include <stdarg.h>
#include <stdlib.h>

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;

typedef void (*TfLiteErrorReporter)(void *user, const char *format, va_list arguments);

/* Both name the release whose interface this is. */
const char *TfLiteVersion(void);
const char *TfLiteExtensionApisVersion(void);
int TfLiteSchemaVersion(void);

/* ---- Models. ---- */

TfLiteModel *TfLiteModelCreate(const void *bytes, size_t length);
TfLiteModel *TfLiteModelCreateFromFile(const char *path);
/* The reporter serves this call only. */
TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *bytes, size_t length,
                                                TfLiteErrorReporter function, void *user);
TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path,
                                                        TfLiteErrorReporter function, void *user);
void TfLiteModelDelete(TfLiteModel *model);

/* ---- Options. ---- */

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void);
TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options);
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options);
/* 0 means 1. The default, -1, leaves it to nnport. */
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads);
/* Unless this library made the delegate, no interpreter can be made with these options. */
void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteOpaqueDelegate *delegate);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              TfLiteErrorReporter function, void *user);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable);

/* ---- Interpreters. One runs the file's main graph. ---- */

/* `options` may be NULL. Both they and the model may be deleted at once. */
TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options);
void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter);

/* A `position` counts the inputs or the outputs, and an `index` all of the graph's tensors. One out
 * of range gives NULL. A tensor keeps its address for as long as the interpreter lives. */
int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter);
TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter,
                                              int32_t position);
const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter,
                                                     int32_t position);
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index);
const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter);
const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter);

/* If the shape is new, the input has no data and nothing can run until tensors are allocated. */
TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t position,
                                                const int *sizes, int32_t rank);
/* Compiles for the inputs' shapes, and resets the variable tensors. It does nothing if no shape has
 * changed since. */
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter);
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter);
/* From any thread, if the options enabled it: a run in progress gives kTfLiteCancelled at the next
 * turn of a loop. */
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter);

/* ---- Signature runners. They share their interpreter's variables, and a graph's tensors with
 * whatever else runs that graph. Inputs and outputs are counted in the order of their
 * names. ---- */

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter);
const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter,
                                             int32_t position);
/* The interpreter must outlive every use of the runner. */
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
                                                           const char *key);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner);

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner);
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner,
                                              int32_t position);
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner,
                                               int32_t position);
TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name);
const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *name);

/* Unlike an interpreter, it changes only the sizes that the file leaves open. */
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *sizes, int32_t rank);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner);

/* ---- Tensors. ---- */

TfLiteType TfLiteTensorType(const TfLiteTensor *t);
int32_t TfLiteTensorNumDims(const TfLiteTensor *t);
/* -1 if there is no such dimension. */
int32_t TfLiteTensorDim(const TfLiteTensor *t, int32_t dimension);
size_t TfLiteTensorByteSize(const TfLiteTensor *t);
const char *TfLiteTensorName(const TfLiteTensor *t);
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *t);
/* Aligned to 64 bytes; NULL until tensors are allocated. Allocating after a resize may move it, as
 * may a run if the shape depends on data. */
void *TfLiteTensorData(const TfLiteTensor *t);
/* `length` must be the tensor's size in bytes. */
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *t, const void *bytes, size_t length);
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *t, void *bytes, size_t length);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
