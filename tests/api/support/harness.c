#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

#include "puppet.h"

enum { MAX_TESTS = 64, MAX_KEPT = 4096 };

typedef struct {
    void *object;
    enum kept kind;
    uint32_t counter;
} entry;

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;
static _Thread_local entry kept[MAX_KEPT];
static _Thread_local size_t kept_count;

void check_result(int actual, int expected, const char *expression, const char *file, int line) {
    const char *reason = nnport_last_error();
    if (actual == expected && (actual == ANEURALNETWORKS_NO_ERROR || *reason)) return;
    fprintf(stderr, "%s:%d: %s gave %d, expected %d; reason: \"%s\"\n", file, line, expression,
            actual, expected, reason);
    _fail(file, line);
}

void check_reason(const char *text, const char *file, int line) {
    if (strstr(nnport_last_error(), text)) return;
    fprintf(stderr, "%s:%d: \"%s\" is not in the reason \"%s\"\n", file, line, text,
            nnport_last_error());
    _fail(file, line);
}

void *keep(void *object, enum kept kind) {
    assert_non_null(object);
    assert_true(kept_count < MAX_KEPT);
    kept[kept_count++] = (entry){object, kind};
    return object;
}

static entry *entry_of(const void *object) {
    size_t i = kept_count;
    while (i && kept[i - 1].object != object) i--;
    if (!i) abort();
    return &kept[i - 1];
}

uint32_t *counter_of(const void *object) { return &entry_of(object)->counter; }

void drop(void *object) {
    entry *found = entry_of(object);
    const enum kept kind = found->kind;
    memmove(found, found + 1, (size_t)(kept + --kept_count - found) * sizeof *found);
    kept[kept_count].object = NULL; /* or a leak checker would find the object here */
    switch (kind) {
    case KEPT_MODEL: ANeuralNetworksModel_free(object); break;
    case KEPT_COMPILATION: ANeuralNetworksCompilation_free(object); break;
    case KEPT_EXECUTION: ANeuralNetworksExecution_free(object); break;
    case KEPT_BURST: ANeuralNetworksBurst_free(object); break;
    case KEPT_EVENT: ANeuralNetworksEvent_free(object); break;
    case KEPT_MEMORY: ANeuralNetworksMemory_free(object); break;
    case KEPT_DESC: ANeuralNetworksMemoryDesc_free(object); break;
    case KEPT_BYTES: free(object); break;
    }
}

void drop_all(void) {
    while (kept_count) drop(kept[kept_count - 1].object);
}

void *scratch(size_t length) { return keep(calloc(1, length), KEPT_BYTES); }

static int set_up(void **state __attribute__((unused))) {
    alarm(HANG_SECONDS);
    puppet_reset();
    return 0;
}

/* Waiting for the puppet's plans shows that the test's objects were really freed, and not
 * only let go of. */
static int tear_down(void **state __attribute__((unused))) {
    puppet_resume();
    drop_all();
    puppet_await_release();
    return 0;
}

void add_test(const char *name, CMUnitTestFunction function) {
    if (test_count == MAX_TESTS) abort();
    tests[test_count++] = (struct CMUnitTest){name, function, set_up, tear_down, NULL};
}

int main(int argc, char **argv) {
    const nnport_driver driver = puppet_driver("puppet");
    if (nnport_register_driver(&driver)) {
        fprintf(stderr, "%s\n", nnport_last_error());
        return 1;
    }
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL);
}
