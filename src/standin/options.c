#include "options.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_THREADS = 64 };

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options) {
    TfLiteInterpreterOptions *copy = malloc(sizeof *copy);
    if (copy) *copy = options ? *options : DEFAULT_OPTIONS;
    return copy;
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void) {
    return TfLiteInterpreterOptionsCopy(NULL);
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options) { free(options); }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads) {
    options->threads = threads;
}

uint32_t nnport_thread_count(const TfLiteInterpreterOptions *options) {
    const int32_t own = options->threads ? options->threads : 1;
    const int32_t asked = MAX(own, options->delegates.threads);
    return (uint32_t)MIN(asked, MOST_THREADS);
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              TfLiteErrorReporter function, void *user) {
    options->reporter = (reporter){function, user};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable) {
    options->cancellable = enable;
    return kTfLiteOk;
}

void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options,
                                                       bool enable) {
    (void)options;
    (void)enable;
}

void TfLiteInterpreterOptionsSetTelemetryProfiler(TfLiteInterpreterOptions *options,
                                                  struct TfLiteTelemetryProfilerStruct *profiler) {
    (void)options;
    (void)profiler;
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable) {
    options->uses_nnapi = enable;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteOpaqueDelegate *delegate) {
    const char *refusal = nnport_delegate_refusal(delegate);
    TfLiteDelegate *all = &options->delegates;
    if (refusal) {
        snprintf(options->refusal, sizeof options->refusal, "%s", refusal);
        return;
    }
    all->threads = MAX(all->threads, delegate->threads);
    all->is_nnapi |= delegate->is_nnapi;
    if (!*all->device) memcpy(all->device, delegate->device, sizeof all->device);
}

/* ---- Kernels. ---- */

#define UNUSED __attribute__((unused))

static void refuse_kernel(TfLiteInterpreterOptions *options, const char *what) {
    snprintf(options->refusal, sizeof options->refusal,
             "cannot register a kernel for %.60s: nnport runs only its own, and those of drivers",
             what);
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *options, int code,
                                          const TfLiteRegistration *kernel UNUSED,
                                          int32_t first_version UNUSED,
                                          int32_t last_version UNUSED) {
    char what[40];
    snprintf(what, sizeof what, "built-in operator %d", code);
    refuse_kernel(options, what);
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions *options, const char *name,
                                         const TfLiteRegistration *kernel UNUSED,
                                         int32_t first_version UNUSED,
                                         int32_t last_version UNUSED) {
    refuse_kernel(options, name ? name : "a custom operator");
}

void TfLiteInterpreterOptionsSetOpResolver(
    TfLiteInterpreterOptions *options,
    const TfLiteRegistration *(*find_builtin)(void *user, int code, int version),
    const TfLiteRegistration *(*find_custom)(void *user, const char *name, int version),
    void *user UNUSED) {
    if (find_builtin || find_custom) refuse_kernel(options, "a resolver's operators");
}
