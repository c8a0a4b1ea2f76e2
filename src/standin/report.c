#include "report.h"

#include <nnport/nnport.h>
#include <stdio.h>

TfLiteStatus nnport_refuse(reporter to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (to.function) {
        to.function(to.user, format, arguments);
    } else {
        char why[1024];
        vsnprintf(why, sizeof why, format, arguments);
        fprintf(stderr, "ERROR: nnport: %s\n", why);
    }
    va_end(arguments);
    return kTfLiteError;
}

TfLiteStatus nnport_checked(reporter to, int code) {
    return code ? nnport_refuse(to, "%s", nnport_last_error()) : kTfLiteOk;
}
