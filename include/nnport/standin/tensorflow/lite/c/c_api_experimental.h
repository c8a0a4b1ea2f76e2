/* The part of TensorFlow Lite's C interface that it calls experimental. */
#ifndef NNPORT_STANDIN_C_API_EXPERIMENTAL_H
#define NNPORT_STANDIN_C_API_EXPERIMENTAL_H

#include "c_api.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* nnport has no place for a caller's kernels. After any of these, no interpreter can be made with
 * the options, and the attempt says why. */
void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *options, int code,
                                          const TfLiteRegistration *kernel, int32_t first_version,
                                          int32_t last_version);
void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions *options, const char *name,
                                         const TfLiteRegistration *kernel, int32_t first_version,
                                         int32_t last_version);
void TfLiteInterpreterOptionsSetOpResolver(
    TfLiteInterpreterOptions *options,
    const TfLiteRegistration *(*find_builtin)(void *user, int code, int version),
    const TfLiteRegistration *(*find_custom)(void *user, const char *name, int version),
    void *user);

/* Like adding an NNAPI delegate with its default options. */
void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable);
/* These two have no effect: nnport falls back by itself, and sends no telemetry. */
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options,
                                                       bool enable);
struct TfLiteTelemetryProfilerStruct;
void TfLiteInterpreterOptionsSetTelemetryProfiler(TfLiteInterpreterOptions *options,
                                                  struct TfLiteTelemetryProfilerStruct *profiler);

/* The same as TfLiteInterpreterCreate. */
TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
                                                          const TfLiteInterpreterOptions *options);
/* Takes a delegate of this library's that names no device. The thread count stays as it is. */
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter,
                                                      TfLiteDelegate *delegate);

/* -1 if there is none at that position. */
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter,
                                             int32_t position);
int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter,
                                              int32_t position);

/* These concern the main graph's tensors that have `is_variable`, and no resource variables. */
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter);
TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter,
                                                 int32_t position);
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter);

/* Puts an input or output in the caller's memory, which is aligned to 64 bytes unless `flags` say
 * otherwise. Its size is checked when tensors are allocated, and before each run. */
TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter,
                                                           int index,
                                                           const TfLiteCustomAllocation *allocation,
                                                           int64_t flags);
/* Every tensor is in the host's memory, so this only checks the index. */
TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter *interpreter, int index);

/* As TfLiteInterpreterCancel. */
TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
