/* What programs ask of the NNAPI delegate. Here it chooses one of nnport's devices. An interpreter
 * that has it allocates its tensors at once. */
#ifndef NNPORT_STANDIN_NNAPI_DELEGATE_C_API_H
#define NNPORT_STANDIN_NNAPI_DELEGATE_C_API_H

#include "../../c/common.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Only `accelerator_name` is read; NULL lets nnport choose for each operation. */
typedef struct TfLiteNnapiDelegateOptions {
    int execution_preference;
    const char *accelerator_name;
    const char *cache_dir;
    const char *model_token;
    int disallow_nnapi_cpu;
    int allow_fp16;
    int max_number_delegated_partitions;
    void *nnapi_support_library_handle;
} TfLiteNnapiDelegateOptions;

TfLiteNnapiDelegateOptions TfLiteNnapiDelegateOptionsDefault(void);
/* `options` may be NULL. */
TfLiteDelegate *TfLiteNnapiDelegateCreate(const TfLiteNnapiDelegateOptions *options);
void TfLiteNnapiDelegateDelete(TfLiteDelegate *delegate);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
