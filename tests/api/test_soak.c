/* A million mixed executions on compilations that stay alive throughout. The first half fills the
 * caches of plans and scratch, and starts the threads. In the second half nothing may grow by more
 * than those can still add. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/crowd.h"

enum { EXECUTIONS = 1000000, STAGES = 10, KIB = 1024 };
enum { HEAP, DATA, RESIDENT, THREADS, MEASURES };

/* A leak of the smallest block in one execution of thirty would exceed the heap's allowance. Data
 * includes the stacks of the threads. */
static const size_t allowance[MEASURES] = {
    [HEAP] = 512, [DATA] = 256 * KIB, [RESIDENT] = 8 * KIB, [THREADS] = 16};

static size_t kib_of(const char *field) {
    FILE *status = fopen("/proc/self/status", "re");
    size_t kib = 0;
    assert_non_null(status);
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, field, strlen(field))) kib = strtoul(line + strlen(field), NULL, 10);
    fclose(status);
    assert_true(kib);
    return kib;
}

API_TEST(nothing_grows) {
    const size_t descriptors = descriptor_count(), mappings = mapping_count();
    size_t executions = 0, most[MEASURES] = {0};
    gather_crowd();
    print_message("executions  heap KiB    data KiB  resident KiB  threads  descriptors\n");
    for (size_t stage = 1; stage <= STAGES; stage++) {
        for (; executions < stage * (EXECUTIONS / STAGES); executions = run_crowd(500))
            alarm(HANG_SECONDS);
        check_counts_return_to(descriptors, mappings);
        const struct mallinfo2 heap = mallinfo2();
        const size_t now[MEASURES] = {(heap.uordblks + heap.hblkhd) / KIB, kib_of("VmData:"),
                                      kib_of("VmRSS:"), thread_count()};
        print_message("%10zu%10zu%12zu%14zu%9zu%13zu\n", executions, now[HEAP], now[DATA],
                      now[RESIDENT], now[THREADS], descriptor_count());
        for (int i = 0; i < MEASURES; i++) {
            if (stage <= STAGES / 2 && now[i] > most[i]) most[i] = now[i];
            assert_in_range(now[i], 0, most[i] + allowance[i]);
        }
    }
    dismiss_crowd();
}
