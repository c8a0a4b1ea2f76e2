/* One pass over a file that nobody vouches for. The pass allocates only from its scope, so it can
 * give up from any depth by a jump, and the code in between needs no error paths. */
#ifndef NNPORT_BASE_SCOPE_H
#define NNPORT_BASE_SCOPE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/last_error.h"

typedef struct scope scope;

/* Runs `pass`, then frees what the scope owns. A failure is reported under the name `subject`. */
int nnport_scope_run(const char *subject, void (*pass)(scope *, void *), void *argument);

/* Zeroed, and aligned for any type. */
void *nnport_scope_alloc(scope *s, size_t count, size_t size);
#define NEW(s, type, count) ((type *)nnport_scope_alloc(s, count, sizeof(type)))
/* A place for an object, which the scope releases unless the place is NULL by then. */
void **nnport_scope_own(scope *s, void (*release)(void *object));
/* Counts steps, and gives up past a limit: tables that overlap, or loops that nest, can ask for any
 * amount of work. */
void nnport_scope_spend(scope *s, uint64_t steps);

/* The operator that failures are blamed on; none while `name` is NULL. */
typedef struct {
    const char *name;
    uint32_t subgraph, position;
} blame;
blame *nnport_scope_blame(scope *s);
/* Writes what a reason starts with, such as "operator 3 (DIV): ", and returns its length. */
size_t nnport_scope_blame_text(const scope *s, char *text, size_t size);

_Noreturn void nnport_scope_fail(scope *s, int code, const char *format, ...) PRINTF_LIKE(3);
#define REFUSE(s, ...) nnport_scope_fail(s, ANEURALNETWORKS_BAD_DATA, __VA_ARGS__)

/* Gives up if a call that has filled `st` failed. */
static inline void must(scope *s, int code, const nnport_status *st) {
    if (code) nnport_scope_fail(s, code, "%s", st->why);
}

/* Checks an allocation that is to outlive the scope. */
static inline void *lasting(scope *s, void *memory) {
    if (!memory) nnport_scope_fail(s, ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for the model");
    return memory;
}

/* Adds a name to a list for a message, as far as there is room. */
static inline void list_name(char *list, size_t size, const char *name) {
    const size_t length = strlen(list);
    snprintf(list + length, size - length, "%s\"%s\"", length ? ", " : "", name);
}

#endif
