#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const level_names[] = {"off", "error", "info", "debug"};
static atomic_int threshold = -1;

static int level_from_environment(void) {
    const char *text = getenv("NNPORT_LOG");
    if (!text || !*text) return NNPORT_LOG_OFF;
    for (int level = NNPORT_LOG_OFF; level <= NNPORT_LOG_DEBUG; level++)
        if (!strcmp(text, level_names[level]) || (text[0] == '0' + level && !text[1])) return level;
    return NNPORT_LOG_INFO;
}

void nnport_log_set_level(nnport_log_level level) { atomic_store(&threshold, (int)level); }

void nnport_log(nnport_log_level level, const char *format, ...) {
    int unset = -1;
    if (atomic_load(&threshold) == unset)
        atomic_compare_exchange_strong(&threshold, &unset, level_from_environment());
    if (level < NNPORT_LOG_ERROR || level > NNPORT_LOG_DEBUG ||
        (int)level > atomic_load(&threshold))
        return;

    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Names come from files, and must not steer a terminal. */
    for (char *c = message; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n' && *c != '\t') || *c == 0x7f) *c = '?';
    fprintf(stderr, "nnport %s: %s\n", level_names[level], message);
}
