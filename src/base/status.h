/* A result code with its reason. The caller owns the status, so failing never allocates. */
#ifndef NNPORT_BASE_STATUS_H
#define NNPORT_BASE_STATUS_H

#include <errno.h>
#include <nnport/driver.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void nnport_status_set(nnport_status *st, int code, const char *format, ...) PRINTF_LIKE(3)
    __attribute__((cold));
/* Puts "context: " in front of the reason. */
void nnport_status_prefix(nnport_status *st, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((cold));

/* Fills `st` and yields `code`. A macro, so that compilers and analysers see which value a
 * failure returns. */
#define nnport_fail(st, code, ...) (nnport_status_set(st, code, __VA_ARGS__), (int)(code))
#define nnport_out_of_memory(st, what) \
    nnport_fail(st, ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for %s", what)

/* The code for `errno` if that tells of a shortage, which a later try may not meet. */
static inline int shortage_or(int code) {
    if (errno == ENOMEM) return ANEURALNETWORKS_OUT_OF_MEMORY;
    return errno == EAGAIN || errno == EMFILE || errno == ENFILE
               ? ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT
               : code;
}

/* Returns from the calling function if `call` fails. Only where nothing is left to clean up. */
#define TRY(call)                  \
    do {                           \
        const int try_rc = (call); \
        if (try_rc) return try_rc; \
    } while (0)

#endif
