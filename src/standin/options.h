/* What a program asks of an interpreter, by options and by delegates. */
#ifndef NNPORT_STANDIN_OPTIONS_H
#define NNPORT_STANDIN_OPTIONS_H

#include "report.h"

struct TfLiteDelegate {
    uint64_t mark; /* where another library's delegate has a pointer */
    int32_t threads;
    bool is_nnapi;
    char device[128];
};

struct TfLiteInterpreterOptions {
    reporter reporter;
    int32_t threads;
    bool cancellable, uses_nnapi;
    TfLiteDelegate delegates; /* what all that were added ask for */
    char refusal[160];        /* why no interpreter can be made; empty if one can */
};

#define DEFAULT_OPTIONS ((TfLiteInterpreterOptions){.threads = -1})

/* NULL if the delegate is one of ours. */
const char *nnport_delegate_refusal(const TfLiteDelegate *delegate);
/* As a module takes it. */
uint32_t nnport_thread_count(const TfLiteInterpreterOptions *options);

#endif
