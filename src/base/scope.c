#include "base/scope.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"

enum { BLOCK_SIZE = 1 << 16, MAX_STEPS = 1 << 23 };

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

typedef struct owned {
    struct owned *next;
    void (*release)(void *object);
    void *object;
} owned;

struct scope {
    jmp_buf escape;
    const char *subject;
    int code;
    blame blame;
    uint64_t steps;
    block *blocks;
    char *free_space;
    size_t free_size;
    owned *owned;
};

/* Apart from its caller, whose locals would not survive the jump. */
static __attribute__((noinline)) void attempt(scope *s, void (*pass)(scope *, void *),
                                              void *argument) {
    if (!setjmp(s->escape)) pass(s, argument);
}

int nnport_scope_run(const char *subject, void (*pass)(scope *, void *), void *argument) {
    scope s = {.subject = subject};
    attempt(&s, pass, argument);
    for (const owned *o = s.owned; o; o = o->next)
        if (o->object) o->release(o->object);
    for (block *b = s.blocks, *next; b; b = next) {
        next = b->next;
        free(b);
    }
    return s.code;
}

static char *add_block(scope *s, size_t size) {
    block *b = calloc(1, sizeof *b + size);
    if (!b) nnport_scope_fail(s, ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for %zu bytes", size);
    b->next = s->blocks;
    s->blocks = b;
    return (char *)b->data;
}

void *nnport_scope_alloc(scope *s, size_t count, size_t size) {
    const uint64_t wanted = saturating_mul(count, size);
    if (wanted > MIN(UINT32_MAX, SIZE_MAX / 2))
        REFUSE(s, "expected tensors under 4 GiB, found %zu elements", count);
    nnport_scope_spend(s, 1 + wanted / 4096);
#ifdef SEPARATE_BLOCKS /* so that a sanitizer sees each allocation's end */
    return add_block(s, wanted);
#endif
    const size_t length = round_up(MAX(wanted, 1), _Alignof(max_align_t));
    if (length > BLOCK_SIZE / 8) return add_block(s, length);
    if (length > s->free_size) {
        s->free_space = add_block(s, BLOCK_SIZE);
        s->free_size = BLOCK_SIZE;
    }
    s->free_size -= length;
    return s->free_space + s->free_size;
}

void **nnport_scope_own(scope *s, void (*release)(void *object)) {
    owned *o = NEW(s, owned, 1);
    *o = (owned){s->owned, release};
    s->owned = o;
    return &o->object;
}

void nnport_scope_spend(scope *s, uint64_t steps) {
    s->steps = saturating_add(s->steps, steps);
    if (s->steps > MAX_STEPS)
        REFUSE(s, "the model is too large: importing it takes more than %d steps", MAX_STEPS);
}

blame *nnport_scope_blame(scope *s) { return &s->blame; }

size_t nnport_scope_blame_text(const scope *s, char *text, size_t size) {
    const blame *b = &s->blame;
    *text = 0;
    if (b->name && b->subgraph)
        snprintf(text, size, "operator %u of subgraph %u (%s): ", b->position, b->subgraph,
                 b->name);
    else if (b->name)
        snprintf(text, size, "operator %u (%s): ", b->position, b->name);
    return strlen(text);
}

void nnport_scope_fail(scope *s, int code, const char *format, ...) {
    char why[LAST_ERROR_SIZE], where[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    nnport_scope_blame_text(s, where, sizeof where);
    s->code = nnport_report_failure(code, "%s: %s%s", s->subject, where, why);
    longjmp(s->escape, 1);
}
