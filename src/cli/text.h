/* Failures, memory, and text on its way to a terminal or to JSON. */
#ifndef NNPORT_CLI_TEXT_H
#define NNPORT_CLI_TEXT_H

#include "base/arith.h"
#include "base/status.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Records why something failed, and is false. The arguments may include failure(), to put a
 * name before it. */
#define fail(...) (failure_set(__VA_ARGS__), false)
void failure_set(const char *format, ...) PRINTF_LIKE(1);
const char *failure(void);
/* Prints the last failure as one that the command goes on from. */
void warn_of_failure(void);

/* Names a guess, or something that was averaged or left out. It waits until the run has a result,
 * so that a failure stays one line, and is printed once however many files it holds for. */
void remark(const char *format, ...) PRINTF_LIKE(1);
void remarks_print(void);
void remarks_discard(void);

/* These end the command with status 1 when memory runs out. */
void *must(void *memory) __attribute__((returns_nonnull));
void *zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
char *formatted(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* The first byte that is not UTF-8, or NULL. */
const char *text_first_invalid(const char *text);
/* Prints one line. Control characters and bytes that are not UTF-8 become \xNN. */
void say(FILE *to, const char *format, ...) PRINTF_LIKE(2);
/* A JSON string, in which bytes that are not UTF-8 have become U+FFFD. */
json_t *json_text(const char *text);
/* A JSON number, or null for what JSON cannot hold. */
json_t *json_figure(double value);
/* Prints a value on one line, and releases it. */
void json_say(FILE *to, json_t *value);

#endif
