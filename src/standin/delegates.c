/* The delegates that come with the real library. Here they only carry choices to the options. */
#include <stdio.h>
#include <string.h>
#include <tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h>
#include <tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h>

#include "options.h"

/* No pointer has this value. */
#define DELEGATE_MARK UINT64_C(0x6e6e706f72742164)

const char *nnport_delegate_refusal(const TfLiteDelegate *delegate) {
    if (!delegate) return "the delegate is NULL";
    if (delegate->mark == DELEGATE_MARK) return NULL;
    return "cannot use a delegate from another library: nnport reaches devices through its drivers";
}

static TfLiteDelegate *new_delegate(int32_t threads, bool is_nnapi, const char *device) {
    TfLiteDelegate *delegate = malloc(sizeof *delegate);
    if (!delegate) return NULL;
    *delegate = (TfLiteDelegate){DELEGATE_MARK, threads, is_nnapi};
    snprintf(delegate->device, sizeof delegate->device, "%s", device ? device : "");
    return delegate;
}

/* ---- NNAPI. ---- */

TfLiteNnapiDelegateOptions TfLiteNnapiDelegateOptionsDefault(void) {
    return (TfLiteNnapiDelegateOptions){
        .execution_preference = -1, .disallow_nnapi_cpu = 1, .max_number_delegated_partitions = 3};
}

TfLiteDelegate *TfLiteNnapiDelegateCreate(const TfLiteNnapiDelegateOptions *options) {
    return new_delegate(0, true, options ? options->accelerator_name : NULL);
}

void TfLiteNnapiDelegateDelete(TfLiteDelegate *delegate) { free(delegate); }

/* ---- XNNPACK. ---- */

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void) {
    TfLiteXNNPackDelegateOptions options;
    memset(&options, 0, sizeof options); /* a later release has fields where this has padding */
    options.flags = TFLITE_XNNPACK_DELEGATE_FLAG_QS8 | TFLITE_XNNPACK_DELEGATE_FLAG_QU8;
    return options;
}

/* Some bindings declare shorter options, so no later field may be read. */
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options) {
    return new_delegate(options ? options->num_threads : 0, false, NULL);
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate) { free(delegate); }

TfLiteXNNPackDelegateWeightsCache *TfLiteXNNPackDelegateWeightsCacheCreate(void) {
    return malloc(1);
}

TfLiteXNNPackDelegateWeightsCache *TfLiteXNNPackDelegateWeightsCacheCreateWithSize(size_t size) {
    (void)size;
    return TfLiteXNNPackDelegateWeightsCacheCreate();
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(TfLiteXNNPackDelegateWeightsCache *cache) {
    return cache;
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(TfLiteXNNPackDelegateWeightsCache *cache) {
    return cache;
}

void TfLiteXNNPackDelegateWeightsCacheDelete(TfLiteXNNPackDelegateWeightsCache *cache) {
    free(cache);
}
