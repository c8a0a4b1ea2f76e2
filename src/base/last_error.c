#include "base/last_error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

static _Thread_local char last_error[LAST_ERROR_SIZE];

char *nnport_last_error_text(void) { return last_error; }

int nnport_report_failure(int code, const char *format, ...) {
    enum { ESCAPE_SIZE = sizeof "\\x00" };
    char raw[LAST_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)raw;
         *c && length + ESCAPE_SIZE < sizeof last_error; c++)
        length += (size_t)snprintf(last_error + length, ESCAPE_SIZE,
                                   *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
    last_error[length] = 0;
    nnport_log(NNPORT_LOG_ERROR, "%s", last_error);
    return code;
}
