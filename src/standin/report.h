/* Where the reasons for failures go. */
#ifndef NNPORT_STANDIN_REPORT_H
#define NNPORT_STANDIN_REPORT_H

#include <tensorflow/lite/c/c_api_experimental.h>

typedef struct {
    TfLiteErrorReporter function; /* NULL for standard error */
    void *user;
} reporter;

/* Returns kTfLiteError. */
TfLiteStatus nnport_refuse(reporter to, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
/* Takes the result of a call of nnport/module.h, and passes on the reason for a failure. */
TfLiteStatus nnport_checked(reporter to, int code);

#define TRY(call)                           \
    do {                                    \
        const TfLiteStatus status = (call); \
        if (status) return status;          \
    } while (0)

#endif
