/* Why this thread's last call into the library failed. */
#ifndef NNPORT_BASE_LAST_ERROR_H
#define NNPORT_BASE_LAST_ERROR_H

#include "base/status.h"

enum { LAST_ERROR_SIZE = 1024 };

char *nnport_last_error_text(void);
/* Sets it, with control characters escaped, and returns `code`. The arguments may include the last
 * error itself. */
int nnport_report_failure(int code, const char *format, ...) PRINTF_LIKE(2) __attribute__((cold));

#endif
